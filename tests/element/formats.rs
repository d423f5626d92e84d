//! Sample formats, layouts, buffer sizes and timestamps.

use gst::ClockTime;
use gst::prelude::*;
use gst_audio::{
    AUDIO_FORMAT_F32, AUDIO_FORMAT_S16, AUDIO_FORMAT_S32, AudioInfo, AudioLayout, AudioMeta,
};
use wienerdenoise_testkit::*;

use crate::harness::*;

#[test]
fn buffer_size_does_not_change_samples_or_timestamps() {
    for (sample_rate_hz, settings) in [
        (48_000, ""),
        (44_100, "method=gmm"),
        (8000, "method=decision-directed low-latency=true"),
    ] {
        let noisy = &load_noisy_speech(sample_rate_hz).noisy[..20_011];
        for block_samples in [1, 441, 480, 512, 4096, 100_000] {
            let mut element = ElementHarness::new(settings, create_float_info(sample_rate_hz, 1));
            element.set_next_timestamp(ClockTime::from_seconds(7));
            element.push_blocks(noisy, block_samples);
            let buffers = element.finish_stream();
            let mut position = 0;
            assert!(
                collect_samples::<f32>(&buffers)
                    == compute_expected_output(settings, sample_rate_hz, 1, noisy),
                "{sample_rate_hz} Hz in {block_samples}s"
            );
            for buffer in buffers {
                assert_eq!(
                    buffer.pts(),
                    Some(element.start_time + compute_duration(position, sample_rate_hz))
                );
                position += buffer.size() / 4;
                assert_eq!(
                    buffer.pts().opt_add(buffer.duration()),
                    Some(element.start_time + compute_duration(position, sample_rate_hz))
                );
            }
        }
    }
}

#[test]
fn integer_output_is_the_rounded_float_output() {
    register_plugin();
    let noisy = load_noisy_speech(SAMPLE_RATE_HZ).noisy;
    let shorts: Vec<i16> = interleave_channels(&[&noisy, &apply_gain_db(&noisy, -6.0)])
        .iter()
        .map(|sample| (sample * 32_768.0) as i16)
        .collect();
    let expected = compute_expected_output(
        "",
        SAMPLE_RATE_HZ,
        2,
        &shorts
            .iter()
            .map(|sample| f32::from(*sample) / 32_768.0)
            .collect::<Vec<_>>(),
    );

    let mut element = ElementHarness::new(
        "",
        AudioInfo::builder(AUDIO_FORMAT_S16, SAMPLE_RATE_HZ, 2)
            .build()
            .unwrap(),
    );
    element.push_blocks(&shorts, 1000);
    let rounded = expected
        .iter()
        .map(|sample| (sample * 32_768.0).round_ties_even() as i16);
    assert!(rounded.eq(collect_samples::<i16>(&element.finish_stream())));

    let mut element = ElementHarness::new(
        "",
        AudioInfo::builder(AUDIO_FORMAT_S32, SAMPLE_RATE_HZ, 2)
            .build()
            .unwrap(),
    );
    element.push_blocks(
        &shorts
            .iter()
            .map(|sample| i32::from(*sample) << 16)
            .collect::<Vec<_>>(),
        1000,
    );
    let rounded = expected
        .iter()
        .map(|sample| (sample * 2_147_483_648.0).round_ties_even() as i32);
    assert!(rounded.eq(collect_samples::<i32>(&element.finish_stream())));
}

#[test]
fn planar_output_matches_interleaved_output_for_any_plane_offsets() {
    register_plugin();
    let left = &load_noisy_speech(SAMPLE_RATE_HZ).noisy[..20_000];
    let right = &load_wideband_speech(SAMPLE_RATE_HZ)[..20_000];
    let info = AudioInfo::builder(AUDIO_FORMAT_F32, SAMPLE_RATE_HZ, 2)
        .layout(AudioLayout::NonInterleaved)
        .build()
        .unwrap();
    let mut element = ElementHarness::new("", info.clone());
    for (left, right) in left.chunks(1000).zip(right.chunks(1000)) {
        let mut buffer = create_buffer(&[right, &[9.0; 3], left].concat(), None);
        AudioMeta::add(buffer.make_mut(), &info, 1000, &[4012, 0]).unwrap();
        element.harness.push(buffer).unwrap();
    }
    let interleaved = |buffer: gst::Buffer| {
        assert_eq!(
            buffer.meta::<AudioMeta>().unwrap().samples() * 8,
            buffer.size()
        );
        let planes = collect_samples::<f32>(&[buffer]);
        interleave_channels(&planes.chunks(planes.len() / 2).collect::<Vec<_>>())
    };
    let denoised: Vec<f32> = element
        .finish_stream()
        .into_iter()
        .flat_map(interleaved)
        .collect();
    assert!(
        denoised
            == compute_expected_output("", SAMPLE_RATE_HZ, 2, &interleave_channels(&[left, right]))
    );
}

#[test]
fn maximum_channel_count_and_sample_rate_are_supported() {
    let mut element = ElementHarness::new("", create_float_info(192_000, 64));
    let noise = apply_gain_db(&generate_white_noise(1, 64 * 9000), -30.0);
    element.push_blocks(&noise, 777);
    assert!(
        collect_samples::<f32>(&element.finish_stream())
            == compute_expected_output("", 192_000, 64, &noise)
    );
}

#[test]
fn reported_latency_equals_the_maximum_buffered_duration() {
    for sample_rate_hz in [8000, 16_000, 22_050, 44_100, 48_000, 96_000, 192_000] {
        for (settings, max_latency_ms) in [("", 20), ("low-latency=true", 8)] {
            let mut element = ElementHarness::new(settings, create_float_info(sample_rate_hz, 1));
            element
                .harness
                .set_upstream_latency(ClockTime::from_mseconds(5));
            let mut output_count = 0;
            let mut max_buffered_count = 0;
            for sample in generate_white_noise(1, sample_rate_hz as usize / 20) {
                element.push_blocks(&[sample], 1);
                output_count += collect_samples::<f32>(&element.pull_buffers()).len();
                max_buffered_count =
                    max_buffered_count.max(element.pushed_sample_count - output_count);
            }
            let latency = element.harness.query_latency().unwrap() - ClockTime::from_mseconds(5);
            assert_eq!(
                latency,
                compute_duration(max_buffered_count, sample_rate_hz)
            );
            assert!(latency <= ClockTime::from_mseconds(max_latency_ms));
        }
    }
}

#[test]
fn unsupported_caps_fail_negotiation() {
    for (sample_rate_hz, channels, format) in [
        (7999, 1, "F32LE"),
        (192_001, 1, "F32LE"),
        (48_000, 65, "S16LE"),
        (48_000, 1, "U8"),
    ] {
        let mut element = ElementHarness::new_mono("");
        let caps = format!(
            "audio/x-raw,layout=interleaved,rate={sample_rate_hz},channels={channels},format={format}"
        );
        element
            .harness
            .push_event(gst::event::Caps::new(&caps.parse().unwrap()));
        assert_eq!(
            element.harness.push(create_buffer(&[0f32; 650], None)),
            Err(gst::FlowError::NotNegotiated)
        );
    }
}

#[test]
fn buffer_with_a_partial_sample_is_a_flow_error() {
    assert_eq!(
        ElementHarness::new_mono("")
            .harness
            .push(create_buffer(&[0u8; 5], None)),
        Err(gst::FlowError::Error)
    );
}
