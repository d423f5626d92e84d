//! The level meta, reference timestamps and other metas.

use gst::meta::CustomMeta;
use gst::{ClockTime, ReferenceTimestampMeta};
use gst_audio::AudioLevelMeta;
use wienerdenoise_testkit::*;

use crate::harness::*;

#[test]
fn level_meta_is_measured_on_the_output_and_flags_voice() {
    let speech = [
        &generate_silence(2.0, SAMPLE_RATE_HZ),
        &load_wideband_speech(SAMPLE_RATE_HZ)[..144_000],
    ]
    .concat();
    let noisy = add_signals(
        &speech,
        &generate_pink_noise(1, speech.len(), SAMPLE_RATE_HZ, -36.0),
    );
    let mut element = ElementHarness::new_mono("");
    for block in noisy.chunks(960) {
        let mut buffer = create_buffer(block, None);
        AudioLevelMeta::add(buffer.make_mut(), 1, true);
        element.push_buffer(buffer);
    }
    let mut voice_flags = Vec::new();
    for buffer in element.pull_buffers() {
        assert_eq!(buffer.iter_meta::<AudioLevelMeta>().count(), 1);
        let meta = buffer.meta::<AudioLevelMeta>().unwrap();
        let level_db = measure_level_db(&collect_samples(std::slice::from_ref(&buffer)));
        assert!((f32::from(meta.level()) + level_db).abs() < 0.51);
        voice_flags.push(meta.voice_activity());
    }
    assert!(!voice_flags[30..100].contains(&true));
    assert!(voice_flags[120..].iter().filter(|flag| **flag).count() > 115);
}

#[test]
fn reference_timestamps_give_the_capture_time_of_each_outputs_first_sample() {
    register_plugin();
    let clocks = [("timestamp/x-ntp", 1000), ("timestamp/x-ptp", 2000)].map(|(name, seconds)| {
        (
            gst::Caps::new_empty_simple(name),
            ClockTime::from_seconds(seconds),
        )
    });
    for block_samples in [48, 441, 480, 4096] {
        let mut element = ElementHarness::new_mono("");
        for block in [0f32; 10_000].chunks(block_samples) {
            let timestamp = element.next_timestamp();
            let mut buffer = create_buffer(block, Some(timestamp));
            for (clock, epoch) in &clocks {
                ReferenceTimestampMeta::add(buffer.make_mut(), clock, *epoch + timestamp, None);
            }
            element.push_buffer(buffer);
        }
        for buffer in element.finish_stream() {
            let metas: Vec<_> = buffer.iter_meta::<ReferenceTimestampMeta>().collect();
            assert_eq!(metas.len(), clocks.len());
            for (clock, epoch) in &clocks {
                let meta = metas
                    .iter()
                    .find(|meta| meta.reference() == clock.as_ref())
                    .unwrap();
                let error = meta.timestamp().absdiff(*epoch + buffer.pts().unwrap());
                assert!(
                    error < ClockTime::USECOND,
                    "{block_samples} samples: {error}"
                );
            }
        }
    }
}

#[test]
fn every_meta_reaches_the_output_that_contains_its_buffers_first_sample() {
    const META_NAME: &str = "TestSampleIndexMeta";
    register_plugin();
    CustomMeta::register(META_NAME, &[]);
    let mut element = ElementHarness::new_mono("");
    for sample_index in (0..3000u64).step_by(100) {
        let mut buffer = create_buffer(&[0f32; 100], None);
        CustomMeta::add(buffer.make_mut(), META_NAME)
            .unwrap()
            .mut_structure()
            .set("index", sample_index);
        element.push_buffer(buffer);
    }
    let mut start = 0;
    for buffer in element.finish_stream() {
        let end = start + (buffer.size() / size_of::<f32>()) as u64;
        let mut indices: Vec<u64> = buffer
            .iter_meta::<gst::Meta>()
            .filter_map(|meta| meta.try_as_custom_meta()?.structure().get("index").ok())
            .collect();
        indices.sort_unstable();
        assert_eq!(
            indices,
            (start.next_multiple_of(100)..end)
                .step_by(100)
                .collect::<Vec<_>>()
        );
        start = end;
    }
    assert_eq!(start, 3000);
}
