//! Second talkers and reverberation, with and without `isolate-voice` and `dereverb`.

use std::ops::Range;

use wienerdenoise_testkit::*;

use super::{DUAL_PATH, ScenarioRun, run_scenario};
use crate::{SAMPLE_RATE_HZ, create_config, create_denoiser, denoise_delayed, denoise_mono};

/// Adds sparse random reflections that decay by 60 dB in `rt60_seconds`. Their energy is
/// `reflections_db` relative to the direct sound.
fn add_reverberation(
    samples: &[f32],
    rate: u32,
    rt60_seconds: f32,
    reflections_db: f32,
) -> Vec<f32> {
    const REFLECTION_COUNT: usize = 600;
    let jitters = generate_white_noise(8, REFLECTION_COUNT);
    let mut reflections = vec![0.0; samples.len()];
    for (index, amplitude) in generate_white_noise(7, REFLECTION_COUNT)
        .into_iter()
        .enumerate()
    {
        let fraction = (index as f32 + jitters[index].abs()) / REFLECTION_COUNT as f32;
        let delay = count_samples(0.005 + 0.7 * fraction * rt60_seconds, rate);
        let gain = amplitude * 1e-3f32.powf(0.7 * fraction);
        for (reflection, sample) in reflections[delay..].iter_mut().zip(samples) {
            *reflection += gain * sample;
        }
    }
    add_signals(
        samples,
        &scale_to_level(&reflections, measure_level_db(samples) + reflections_db),
    )
}

#[test]
fn a_second_quieter_talker_is_preserved() {
    run_scenario(DUAL_PATH, |run| {
        let five_seconds = ..count_samples(5.0, run.rate);
        let [(_, woman), (_, man)] = run.load_voices();
        for (first, second) in [(&woman, &man), (&man, &woman)] {
            for level_db in [-15.0, -25.0] {
                let pause = generate_silence(0.3, run.rate);
                let second = apply_gain_db(&second[five_seconds], level_db);
                let voices = [&first[five_seconds], &pause, &second].concat();
                let denoised = run.denoise_in_noise(&voices, SPEECH_DB + level_db - 20.0);
                let loss_db = run.measure_loss(&voices, &denoised, 5.3..10.2);
                run.expect_at_most(format!("loss at {level_db} dB"), loss_db, 3.0);
            }
        }
    });
}

/// A near talker for 5 s, and a reverberant one who is 15 dB quieter for 8 s.
struct DistantTalkerScene {
    near: Vec<f32>,
    noisy: Vec<f32>,
}

const NEAR_TALKER_PAUSE: Range<f32> = 5.2..8.0;

fn create_distant_talker_scene(run: &ScenarioRun) -> DistantTalkerScene {
    let rate = run.rate;
    let [(_, woman), (_, man)] = run.load_voices();
    let near = [
        &woman[..count_samples(5.0, rate)],
        &generate_silence(3.0, rate),
    ]
    .concat();
    let far = scale_to_level(
        &add_reverberation(&man[..near.len()], rate, 0.5, 6.0),
        SPEECH_DB - 15.0,
    );
    let noise = generate_pink_noise(1, near.len(), rate, SPEECH_DB - 40.0);
    let noisy = add_signals(&add_signals(&near, &far), &noise);
    DistantTalkerScene { near, noisy }
}

#[test]
fn isolate_voice_removes_a_distant_talker_and_keeps_the_near_one() {
    run_scenario(DUAL_PATH, |run| {
        let DistantTalkerScene { near, noisy } = create_distant_talker_scene(run);
        let isolated = denoise_mono("isolate-voice=true", run.rate, &noisy);
        let reduction_db = run.measure_reduction(&noisy, &isolated, NEAR_TALKER_PAUSE);
        let default_reduction_db =
            run.measure_reduction(&noisy, &run.denoise_clip(&noisy), NEAR_TALKER_PAUSE);
        run.expect_at_least("far talker's reduction", reduction_db, 15.0);
        run.expect_at_least(
            "effect of the switch",
            reduction_db - default_reduction_db,
            3.0,
        );
        run.expect_at_most("near talker's loss", measure_loss_db(&near, &isolated), 1.0);
        run.expect_at_least(
            "SNR gain",
            measure_snr_db(&near, &isolated) - measure_snr_db(&near, &noisy),
            2.0,
        );
    });
}

#[test]
#[ignore = "the built-in network does not reach this target; see the limits in docs/neural.md"]
fn a_distant_talker_is_preserved_without_isolate_voice() {
    run_scenario(DUAL_PATH, |run| {
        let noisy = create_distant_talker_scene(run).noisy;
        let reduction_db =
            run.measure_reduction(&noisy, &run.denoise_clip(&noisy), NEAR_TALKER_PAUSE);
        run.expect_at_most("far talker's reduction", reduction_db, 3.0);
    });
}

#[test]
fn isolate_voice_and_dereverb_keep_a_single_talker() {
    let configurations = [
        ("isolate-voice=true", 48_000),
        ("isolate-voice=true", 16_000),
        ("isolate-voice=true low-latency=true", 48_000),
        ("dereverb=true", 48_000),
        ("dereverb=true", 16_000),
        ("dereverb=true low-latency=true", 48_000),
    ];
    run_scenario(&configurations, |run| {
        for (name, voice) in run.load_voices() {
            let denoised = run.denoise_in_noise(&voice, SPEECH_DB - 20.0);
            run.expect_at_most(name, measure_loss_db(&voice, &denoised), 1.0);
        }
    });
}

#[test]
fn dereverb_brings_the_output_closer_to_the_direct_sound() {
    run_scenario(DUAL_PATH, |run| {
        for (name, voice) in run.load_voices() {
            let reverberant = add_reverberation(&voice, run.rate, 0.6, -3.0);
            let with_dereverb = denoise_mono(
                &format!("{} dereverb=true", run.settings),
                run.rate,
                &reverberant,
            );
            let gain_db = measure_snr_db(&voice, &with_dereverb)
                - measure_snr_db(&voice, &run.denoise_clip(&reverberant));
            run.expect_at_least(name, gain_db, 1.0);
        }
    });
}

#[test]
fn dereverb_takes_effect_while_playing() {
    let reverberant = add_reverberation(
        &load_wideband_speech(SAMPLE_RATE_HZ),
        SAMPLE_RATE_HZ,
        0.6,
        -3.0,
    );
    let (before, after) = reverberant.split_at(3 * SAMPLE_RATE_HZ as usize);
    let denoise_with_change = |first_settings, second_settings| {
        let mut denoiser = create_denoiser(first_settings, SAMPLE_RATE_HZ, 1);
        denoise_delayed(&mut denoiser, before, 480);
        denoiser.update_settings(create_config(second_settings).settings());
        denoise_delayed(&mut denoiser, after, 480).split_off(SAMPLE_RATE_HZ as usize)
    };
    let always_on = denoise_with_change("dereverb=true", "dereverb=true");
    let switched_db = measure_snr_db(&always_on, &denoise_with_change("", "dereverb=true"));
    let always_off_db = measure_snr_db(&always_on, &denoise_with_change("", ""));
    assert!(
        switched_db > always_off_db + 6.0,
        "{switched_db} dB against {always_off_db} dB"
    );
}
