//! A stream of 24 hours.

use gst::ClockTime;
use wienerdenoise_testkit::*;

use crate::harness::*;

struct Snapshot {
    samples: Vec<f32>,
    timestamp: ClockTime,
    resident_page_count: usize,
}

fn read_resident_page_count() -> usize {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    statm.split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
#[ignore = "takes minutes, and must run alone to measure memory"]
fn timestamps_output_and_memory_are_stable_for_24_hours() {
    let sample_rate_hz = 44_100;
    let mut speech = load_wideband_speech(sample_rate_hz);
    speech.truncate(count_samples(8.0, sample_rate_hz));
    speech.extend(generate_silence(2.0, sample_rate_hz));
    let noisy = add_signals(
        &speech,
        &generate_pink_noise(1, speech.len(), sample_rate_hz, SPEECH_DB - 10.0),
    );
    for method in ["neural", "neural-light", "gmm", "decision-directed"] {
        let mut element = ElementHarness::new(
            &format!("method={method}"),
            create_float_info(sample_rate_hz, 1),
        );
        let mut run_minutes = |minutes: usize| {
            let mut buffers = Vec::new();
            for _ in 0..6 * minutes {
                element.push_blocks(&noisy, 10_007);
                buffers = element.pull_buffers();
            }
            Snapshot {
                samples: collect_samples(&buffers),
                timestamp: buffers[0].pts().unwrap(),
                resident_page_count: read_resident_page_count(),
            }
        };
        let first = run_minutes(10);
        let last = run_minutes(24 * 60);
        assert_eq!(
            last.timestamp - first.timestamp,
            ClockTime::from_seconds(24 * 3600)
        );
        assert!(
            measure_snr_db(&first.samples, &last.samples) > 25.0,
            "{method}"
        );
        assert!(
            last.resident_page_count < first.resident_page_count + 2048,
            "{method}"
        );
    }
}
