//! The library, called as hosts call it.

#![allow(unsafe_code)]

mod host;

use std::process::Command;

use wienerdenoise_dsp::{Denoiser, DenoiserConfig, Settings};
use wienerdenoise_testkit::*;

use self::host::{Host, find_descriptor, list_port_names};

const SAMPLE_RATE_HZ: u32 = 48_000;

#[test]
fn labels_ids_and_port_order_are_stable() {
    let version_1 = "method smoothing floor beta gamma max-reduction stages solver bypass output-removed low-latency";
    let version_2 = &format!("{version_1} isolate-voice dereverb per-channel");
    let mono = "input output";
    let stereo = "input-left input-right output-left output-right";
    let mix = "input-left input-right output";
    for (label, id, audio_ports, controls) in [
        ("wienerdenoise_mono", 0x57_4401, mono, version_1),
        ("wienerdenoise_stereo", 0x57_4402, stereo, version_1),
        ("wienerdenoise_mix", 0x57_4403, mix, version_1),
        ("wienerdenoise_mono_v2", 0x57_4404, mono, version_2),
        ("wienerdenoise_stereo_v2", 0x57_4405, stereo, version_2),
        ("wienerdenoise_mix_v2", 0x57_4406, mix, version_2),
    ] {
        let descriptor = find_descriptor(label);
        assert_eq!(descriptor.unique_id, id);
        assert_eq!(
            list_port_names(descriptor).join(" "),
            format!("{audio_ports} {controls} latency")
        );
    }
}

/// Checks that the stereo plugin of `host` gives the DSP crate's output without allocating.
fn assert_stereo_output(host: &Host, settings: &str, block_samples: usize) {
    let mut left = load_noisy_speech(SAMPLE_RATE_HZ).noisy[..48_000].to_vec();
    let mut right = load_wideband_speech(SAMPLE_RATE_HZ)[..48_000].to_vec();
    let config = DenoiserConfig::new(settings.parse().unwrap(), None).unwrap();
    let mut denoiser = Denoiser::new(&config, SAMPLE_RATE_HZ, 2).unwrap();
    let expected = denoiser.denoise_clip(&interleave_channels(&[&left, &right]));

    let allocations = allocation_counter::measure(|| {
        for (left, right) in left
            .chunks_mut(block_samples)
            .zip(right.chunks_mut(block_samples))
        {
            host.run_plugin(&mut [left, right]);
        }
    });
    assert_eq!(allocations.count_total, 0, "{settings}");
    let latency = host.latency_samples();
    assert_eq!(latency, denoiser.latency_samples());
    assert!(
        expected.starts_with(&interleave_channels(&[&left[latency..], &right[latency..]])),
        "{settings}"
    );
}

#[test]
fn output_matches_the_dsp_crate_at_the_reported_latency() {
    for (label, settings, block_samples) in [
        ("wienerdenoise_stereo", "", 64),
        ("wienerdenoise_stereo", "method=gmm beta=2", 4096),
        ("wienerdenoise_stereo", "low-latency=true", 1),
        (
            "wienerdenoise_stereo_v2",
            "method=decision-directed per-channel=true",
            441,
        ),
        (
            "wienerdenoise_stereo_v2",
            "dereverb=true isolate-voice=true",
            480,
        ),
    ] {
        assert_stereo_output(
            &Host::start(label, SAMPLE_RATE_HZ, settings),
            settings,
            block_samples,
        );
    }
}

#[test]
fn structural_controls_can_be_connected_after_activation() {
    let host = Host::instantiate("wienerdenoise_stereo_v2", SAMPLE_RATE_HZ, "");
    host.activate_plugin();
    host.connect_controls();
    for text in [
        "method=gmm stages=3 solver=pseudo-inverse beta=2",
        "method=decision-directed low-latency=true per-channel=true",
        "stages=4 max-reduction=10",
    ] {
        let settings: Settings = text.parse().unwrap();
        host.set_controls(|param| settings.value(param) as f32);
        assert_stereo_output(&host, text, 256);
    }
}

#[test]
fn unconnected_controls_have_their_defaults_and_unconnected_inputs_are_silent() {
    let noisy = load_noisy_speech(SAMPLE_RATE_HZ).noisy;
    let mut expected = noisy.clone();
    Host::start("wienerdenoise_mono", SAMPLE_RATE_HZ, "").run_plugin(&mut [&mut expected]);
    let host = Host::instantiate("wienerdenoise_stereo", SAMPLE_RATE_HZ, "bypass=true");
    host.activate_plugin();
    let mut actual = noisy;
    host.run_plugin(&mut [&mut actual]);
    assert!(actual == expected);
}

#[test]
fn invalid_controls_are_clamped_and_activation_resets_the_state() {
    let noisy = load_noisy_speech(SAMPLE_RATE_HZ).noisy;
    let host = Host::start("wienerdenoise_mono", SAMPLE_RATE_HZ, "");
    let denoise_clip = || {
        let mut samples = noisy.clone();
        host.run_plugin(&mut [&mut samples]);
        samples
    };
    let expected = denoise_clip();
    for value in [f32::NAN, 1e30, -1e30, f32::INFINITY] {
        host.set_controls(|_| value);
        assert!(
            denoise_clip().iter().all(|sample| sample.abs() < 1.0),
            "{value}"
        );
    }
    host.set_controls(|param| param.spec().default as f32);
    host.activate_plugin();
    assert!(denoise_clip() == expected);
}

#[test]
fn mix_keeps_the_level_of_a_single_active_channel() {
    let NoisySpeech { clean, noisy } = load_noisy_speech(SAMPLE_RATE_HZ);
    for active_channel in 0..2 {
        let host = Host::start("wienerdenoise_mix", SAMPLE_RATE_HZ, "");
        let mut channels = [vec![0.0; noisy.len()], vec![0.0; noisy.len()]];
        channels[active_channel] = noisy.clone();
        let [left, right] = &mut channels;
        host.run_plugin(&mut [left, right]);
        let output = &left[host.latency_samples()..];
        assert!(measure_loss_db(&clean[..output.len()], output) < 1.5);
    }
}

#[test]
fn analyseplugin_shows_the_documented_defaults() {
    let library = find_build_artifact("libwienerdenoise_ladspa.so");
    let output = Command::new("analyseplugin")
        .arg(library)
        .arg("wienerdenoise_mono_v2")
        .output()
        .unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    let defaults: Vec<&str> = report
        .lines()
        .filter_map(|line| line.split_once("default ")?.1.split(',').next())
        .collect();
    assert_eq!(
        defaults.join(" "),
        "0 -1 -30 1 1 -1 2 0 0 0 0 0 0 0 0",
        "{report}"
    );
}

#[test]
fn applyplugin_with_an_invalid_model_warns_and_uses_the_built_in_one() {
    let input_path = "/usr/share/sounds/alsa/Noise.wav";
    let directory = tempfile::tempdir().unwrap();
    let output_path = directory.path().join("out.wav");
    let output = Command::new("applyplugin")
        .arg(input_path)
        .arg(&output_path)
        .arg(find_build_artifact("libwienerdenoise_ladspa.so"))
        .args("wienerdenoise_mono 0 -1 -30 1 1 -1 2 0 0 0 0".split(' '))
        .env("WIENERDENOISE_MODEL", input_path)
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        stderr.contains("not a wienerdenoise model; using the built-in model"),
        "{stderr}"
    );
    assert!(
        measure_reduction_db(
            &read_wav(input_path).0[24_000..],
            &read_wav(output_path).0[24_000..]
        ) > 10.0
    );
}
