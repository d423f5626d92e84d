//! Levels, attenuations and delays.

use std::ops::Range;

pub fn count_samples(seconds: f32, sample_rate_hz: u32) -> usize {
    (f64::from(seconds) * f64::from(sample_rate_hz)).round() as usize
}

pub fn to_sample_range(seconds: Range<f32>, sample_rate_hz: u32) -> Range<usize> {
    count_samples(seconds.start, sample_rate_hz)..count_samples(seconds.end, sample_rate_hz)
}

fn compute_dot_product(first: &[f32], second: &[f32]) -> f64 {
    assert_eq!(first.len(), second.len());
    first
        .iter()
        .zip(second)
        .map(|(a, b)| f64::from(*a) * f64::from(*b))
        .sum()
}

/// The RMS level in dBFS.
pub fn measure_level_db(samples: &[f32]) -> f32 {
    10.0 * (compute_dot_product(samples, samples) / samples.len() as f64).log10() as f32
}

/// The level of `input` minus the level of `output`.
pub fn measure_reduction_db(input: &[f32], output: &[f32]) -> f32 {
    measure_level_db(input) - measure_level_db(output)
}

/// The attenuation of the projection of `output` on `reference`.
pub fn measure_loss_db(reference: &[f32], output: &[f32]) -> f32 {
    let gain = compute_dot_product(reference, output) / compute_dot_product(reference, reference);
    -20.0 * gain.max(1e-9).log10() as f32
}

/// The level of `reference` minus the level of its difference from `output`.
pub fn measure_snr_db(reference: &[f32], output: &[f32]) -> f32 {
    assert_eq!(reference.len(), output.len());
    let error: Vec<f32> = reference.iter().zip(output).map(|(a, b)| a - b).collect();
    measure_level_db(reference) - measure_level_db(&error)
}

/// The delay, up to `max_lag`, that maximizes the cross-correlation of `delayed` with `reference`.
pub fn measure_lag(reference: &[f32], delayed: &[f32], max_lag: usize) -> usize {
    let correlate = |lag: usize| {
        reference
            .iter()
            .zip(&delayed[lag..])
            .map(|(a, b)| a * b)
            .sum::<f32>()
    };
    let correlations: Vec<f32> = (0..=max_lag.min(delayed.len())).map(correlate).collect();
    (0..correlations.len())
        .max_by(|a, b| correlations[*a].total_cmp(&correlations[*b]))
        .unwrap()
}
