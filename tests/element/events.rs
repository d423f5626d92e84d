//! Draining, flushing, gaps and discontinuities.

use gst::{BufferFlags, ClockTime, event};
use wienerdenoise_testkit::*;

use crate::harness::*;

#[test]
fn tail_is_drained_before_each_stream_boundary_event() {
    register_plugin();
    let burst = [
        vec![0.0; 95_643],
        apply_gain_db(&generate_white_noise(1, 480), -20.0),
    ]
    .concat();
    for event in [
        event::Eos::new(),
        event::SegmentDone::new(ClockTime::from_seconds(2)),
        create_segment_event(),
        event::Gap::new(compute_duration(96_123, SAMPLE_RATE_HZ), ClockTime::SECOND),
        event::Caps::new(&create_float_info(16_000, 2).to_caps().unwrap()),
    ] {
        let mut element = ElementHarness::new_mono("max-reduction=0");
        element.push_blocks(&burst, 4096);
        element.push_event(event.clone());
        assert!(
            collect_samples::<f32>(&element.pull_buffers()) == burst,
            "{event:?}"
        );
    }
}

#[test]
fn discontinuity_drains_the_tail_and_keeps_the_noise_estimate() {
    let noise = generate_pink_noise(1, 100_000, SAMPLE_RATE_HZ, -36.0);
    let mut element = ElementHarness::new_mono("method=decision-directed");
    element.push_blocks(&noise, 1000);
    element.set_next_timestamp(ClockTime::from_seconds(60));
    // The speech starts immediately, so a tracker that was reset would treat it as noise.
    let word = generate_vowel(0.5, SAMPLE_RATE_HZ, SPEECH_DB + 6.0, |_| 150.0);
    let noisy = add_signals(&word, &noise[..word.len()]);
    element.push_samples(&noisy[..100], BufferFlags::DISCONT);
    element.push_blocks(&noisy[100..], 100);

    let buffers = element.finish_stream();
    let marked: Vec<usize> = (1..buffers.len())
        .filter(|index| buffers[*index].flags().contains(BufferFlags::DISCONT))
        .collect();
    let [first] = marked[..] else {
        panic!("marked: {marked:?}")
    };
    assert_eq!(collect_samples::<f32>(&buffers[..first]).len(), noise.len());
    assert_eq!(buffers[first].pts(), Some(ClockTime::from_seconds(60)));
    assert!(measure_loss_db(&word, &collect_samples(&buffers[first..])) < 1.0);
}

#[test]
fn flush_discards_buffered_samples() {
    let mut element = ElementHarness::new_mono("max-reduction=0");
    element.push_blocks(&generate_white_noise(1, 700), 700);
    element.flush_stream();
    element.set_next_timestamp(ClockTime::from_seconds(3));
    let after = generate_white_noise(2, 2000);
    element.push_blocks(&after, 300);
    let buffers = element.finish_stream();
    assert!(collect_samples::<f32>(&buffers) == after);
    assert_eq!(buffers[0].pts(), Some(ClockTime::from_seconds(3)));
}

#[test]
fn gap_buffer_is_processed_as_zeros_and_its_flag_is_cleared() {
    let mut element = ElementHarness::new_mono("");
    let sound = &load_noisy_speech(SAMPLE_RATE_HZ).noisy[..10_000];
    element.push_blocks(sound, 10_000);
    element.push_samples(&[0.5f32; 5000], BufferFlags::GAP);
    let buffers = element.finish_stream();
    assert!(
        buffers
            .iter()
            .all(|buffer| !buffer.flags().contains(BufferFlags::GAP))
    );
    assert!(
        collect_samples::<f32>(&buffers)
            == compute_expected_output("", SAMPLE_RATE_HZ, 1, &[sound, &[0.0; 5000]].concat())
    );
}

#[test]
fn source_stalls_do_not_increase_latency() {
    let mut element = ElementHarness::new_mono("");
    for _ in 0..10 {
        // A stalled source drops some audio, then delivers its backlog in one buffer.
        element.set_next_timestamp(element.next_timestamp() + ClockTime::from_mseconds(100));
        element.push_samples(&generate_white_noise(1, 4800), BufferFlags::DISCONT);
        element.push_blocks(&generate_white_noise(2, 9600), 480);
        let last = element.pull_buffers().pop().unwrap();
        assert_eq!(
            element.next_timestamp() - last.pts().unwrap() - last.duration().unwrap(),
            ClockTime::from_mseconds(10)
        );
    }
}

#[test]
fn caps_change_keeps_the_settings_and_the_duration() {
    let mut element = ElementHarness::new(
        "output-removed=true max-reduction=0",
        create_float_info(SAMPLE_RATE_HZ, 2),
    );
    element.push_blocks(&generate_white_noise(1, 2 * 24_000), 700);
    element.change_caps(create_float_info(16_000, 1));
    element.push_blocks(&generate_white_noise(2, 8000), 700);
    let buffers = element.finish_stream();
    assert!(collect_samples::<f32>(&buffers) == vec![0.0; 56_000]);
    assert_eq!(
        buffers
            .iter()
            .map(|buffer| buffer.duration().unwrap())
            .sum::<ClockTime>(),
        ClockTime::SECOND
    );
}
