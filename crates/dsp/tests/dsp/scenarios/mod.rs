//! Speech and noise scenarios on which denoisers commonly fail, at default settings.
//!
//! Speech is at -26 dBFS in pink noise at 10 dB SNR, unless a test says otherwise.

mod hard_noise;
mod speech_and_noise;
mod talkers_and_rooms;

use std::ops::{Range, RangeInclusive};

use wienerdenoise_testkit::*;

use crate::denoise_mono;

/// Settings and a sample rate.
type Configuration = (&'static str, u32);

const DUAL_PATH: &[Configuration] = &[
    ("method=neural", 48_000),
    ("method=neural", 16_000),
    ("method=neural", 44_100),
];
/// Every network that `method=auto` selects without a switch, and the small one at the 10 ms hop.
const BOTH_NETWORKS: &[Configuration] = &[
    ("", 48_000),
    ("", 16_000),
    ("", 44_100),
    ("low-latency=true", 48_000),
    ("method=neural-light", 48_000),
    ("method=neural-light", 16_000),
    ("method=neural-light", 44_100),
];

/// Runs `scenario` in each configuration, and reports every measurement that exceeds its bound.
fn run_scenario(configurations: &[Configuration], scenario: impl Fn(&mut ScenarioRun)) {
    let mut failures = Vec::new();
    for &(settings, rate) in configurations {
        scenario(&mut ScenarioRun {
            settings,
            rate,
            failures: &mut failures,
        });
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

struct ScenarioRun<'a> {
    settings: &'static str,
    rate: u32,
    failures: &'a mut Vec<String>,
}

impl ScenarioRun<'_> {
    fn generate_noise(&self, seconds: f32, db: f32) -> Vec<f32> {
        generate_pink_noise(1, count_samples(seconds, self.rate), self.rate, db)
    }

    fn denoise_clip(&self, samples: &[f32]) -> Vec<f32> {
        denoise_mono(self.settings, self.rate, samples)
    }

    fn denoise_in_noise(&self, reference: &[f32], noise_db: f32) -> Vec<f32> {
        self.denoise_clip(&add_signals(
            reference,
            &generate_pink_noise(1, reference.len(), self.rate, noise_db),
        ))
    }

    fn measure_loss(&self, reference: &[f32], denoised: &[f32], seconds: Range<f32>) -> f32 {
        measure_loss_db(
            &reference[to_sample_range(seconds.clone(), self.rate)],
            &denoised[to_sample_range(seconds, self.rate)],
        )
    }

    fn measure_reduction(&self, noisy: &[f32], denoised: &[f32], seconds: Range<f32>) -> f32 {
        measure_reduction_db(
            &noisy[to_sample_range(seconds.clone(), self.rate)],
            &denoised[to_sample_range(seconds, self.rate)],
        )
    }

    fn expect_at_most(&mut self, label: impl std::fmt::Display, db: f32, bound: f32) {
        self.expect_within(label, db, f32::NEG_INFINITY..=bound);
    }

    fn expect_at_least(&mut self, label: impl std::fmt::Display, db: f32, bound: f32) {
        self.expect_within(label, db, bound..=f32::INFINITY);
    }

    fn expect_within(
        &mut self,
        label: impl std::fmt::Display,
        db: f32,
        range: RangeInclusive<f32>,
    ) {
        if !range.contains(&db) {
            self.failures.push(format!(
                "{} Hz {}: {label}: {db:.1} dB, outside {range:?}",
                self.rate, self.settings
            ));
        }
    }

    fn load_voices(&self) -> [(&'static str, Vec<f32>); 2] {
        [
            ("woman", load_fullband_speech(self.rate)),
            ("man", load_wideband_speech(self.rate)),
        ]
    }
}
