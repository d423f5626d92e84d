//! Input clocks that drift, jitter and jump.

use gst::prelude::*;
use gst::{Buffer, BufferFlags, ClockTime};

use crate::harness::*;

/// Pushes silent buffers of `block_samples` with `timestamps`, and returns the output.
fn push_with_timestamps(block_samples: usize, timestamps: &[ClockTime]) -> Vec<Buffer> {
    let mut element = ElementHarness::new_mono("");
    for timestamp in timestamps {
        element.push_buffer(create_buffer(&vec![0f32; block_samples], Some(*timestamp)));
    }
    element.finish_stream()
}

fn assert_contiguous(buffers: &[Buffer]) {
    for [previous, next] in buffers.array_windows() {
        assert_eq!(previous.pts().opt_add(previous.duration()), next.pts());
    }
}

#[test]
fn output_follows_drift_and_jitter_within_one_millisecond_and_is_contiguous() {
    for (drift_ppm, jitter_us) in [(200.0, 0), (-200.0, 0), (10_000.0, 1000)] {
        for block_samples in [441, 480, 48_000] {
            let block_seconds =
                block_samples as f64 / f64::from(SAMPLE_RATE_HZ) * (1.0 + drift_ppm / 1e6);
            let timestamps: Vec<ClockTime> = (0..(30.0 / block_seconds) as u64)
                .map(|index| {
                    ClockTime::from_seconds_f64(index as f64 * block_seconds)
                        + ClockTime::from_useconds(index % 4 * jitter_us)
                })
                .collect();
            let buffers = push_with_timestamps(block_samples, &timestamps);
            assert_contiguous(&buffers);
            let mut sample_index = 0;
            for buffer in buffers {
                let expected = timestamps[sample_index / block_samples]
                    + compute_duration(sample_index % block_samples, SAMPLE_RATE_HZ);
                let error = buffer.pts().unwrap().absdiff(expected);
                assert!(
                    error < ClockTime::MSECOND,
                    "{drift_ppm} ppm, {block_samples} samples: {error}"
                );
                sample_index += buffer.size() / size_of::<f32>();
            }
        }
    }
}

#[test]
fn output_never_goes_back_when_jitter_exceeds_a_buffer() {
    let timestamps: Vec<ClockTime> = (0..100)
        .map(|index| ClockTime::from_mseconds(10 * index + index % 2 * 30))
        .collect();
    assert_contiguous(&push_with_timestamps(480, &timestamps));
}

#[test]
fn timeline_jump_is_followed_and_flagged() {
    let timestamps: Vec<ClockTime> = (0..20)
        .map(|index| ClockTime::from_mseconds(10 * index + index / 10 * 5000))
        .collect();
    let buffers = push_with_timestamps(480, &timestamps);
    let jump_index = buffers
        .iter()
        .position(|buffer| buffer.flags().contains(BufferFlags::RESYNC))
        .unwrap();
    assert_contiguous(&buffers[..jump_index]);
    assert_contiguous(&buffers[jump_index..]);
    assert_eq!(buffers[19].pts(), Some(timestamps[19]));
}
