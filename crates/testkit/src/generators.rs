//! Seeded synthetic signals, and arithmetic on signals.

use std::f32::consts::TAU;

use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use rand_pcg::Pcg64;

use crate::{apply_band_pass, apply_filter, count_samples, measure_level_db};

/// Gaussian noise with unit variance.
pub fn generate_white_noise(seed: u64, sample_count: usize) -> Vec<f32> {
    StandardNormal
        .sample_iter(Pcg64::seed_from_u64(seed))
        .take(sample_count)
        .collect()
}

pub fn generate_pink_noise(
    seed: u64,
    sample_count: usize,
    sample_rate_hz: u32,
    level_db: f32,
) -> Vec<f32> {
    let gain = |hz: f32| if hz < 20.0 { 0.0 } else { hz.powf(-0.5) };
    scale_to_level(
        &apply_filter(
            &generate_white_noise(seed, sample_count),
            sample_rate_hz,
            gain,
        ),
        level_db,
    )
}

pub fn generate_band_noise(
    seed: u64,
    sample_count: usize,
    sample_rate_hz: u32,
    band_hz: (f32, f32),
    level_db: f32,
) -> Vec<f32> {
    scale_to_level(
        &apply_band_pass(
            &generate_white_noise(seed, sample_count),
            sample_rate_hz,
            band_hz,
        ),
        level_db,
    )
}

/// A sine with an amplitude of 1.
pub fn generate_tone(frequency_hz: f32, sample_count: usize, sample_rate_hz: u32) -> Vec<f32> {
    let phase_step = std::f64::consts::TAU * f64::from(frequency_hz) / f64::from(sample_rate_hz);
    (0..sample_count)
        .map(|index| (phase_step * index as f64).sin() as f32)
        .collect()
}

/// The vowel "ah" with a slight vibrato. `pitch_hz` maps the time in seconds to the pitch.
pub fn generate_vowel(
    seconds: f32,
    sample_rate_hz: u32,
    level_db: f32,
    pitch_hz: impl Fn(f32) -> f32,
) -> Vec<f32> {
    const MAX_HZ: f32 = 5000.0;
    let compute_envelope = |hz: f32| {
        let formant = |center_hz: f32, width_hz: f32| {
            1.0 / (1.0 + ((hz - center_hz) / width_hz).powi(2)).sqrt()
        };
        (0.2 + formant(700.0, 110.0) + formant(1200.0, 130.0) + formant(2600.0, 180.0))
            * (1.0 - hz / MAX_HZ).max(0.0)
    };
    let sample_rate = sample_rate_hz as f32;
    let mut phase = 0.0;
    let mut samples = Vec::new();
    for index in 0..count_samples(seconds, sample_rate_hz) {
        let time = index as f32 / sample_rate;
        let pitch = pitch_hz(time) * (1.0 + 0.01 * (TAU * 5.5 * time).sin());
        phase = (phase + TAU * pitch / sample_rate) % TAU;
        let harmonics =
            (1..(MAX_HZ.min(sample_rate / 2.0) / pitch) as u32).map(|number| number as f32);
        samples.push(
            harmonics
                .map(|number| compute_envelope(number * pitch) / number * (number * phase).sin())
                .sum(),
        );
    }
    scale_to_level(&samples, level_db)
}

pub fn generate_silence(seconds: f32, sample_rate_hz: u32) -> Vec<f32> {
    vec![0.0; count_samples(seconds, sample_rate_hz)]
}

pub fn apply_gain_db(samples: &[f32], gain_db: f32) -> Vec<f32> {
    let gain = 10f32.powf(gain_db / 20.0);
    samples.iter().map(|sample| sample * gain).collect()
}

pub fn scale_to_level(samples: &[f32], level_db: f32) -> Vec<f32> {
    apply_gain_db(samples, level_db - measure_level_db(samples))
}

pub fn add_signals(first: &[f32], second: &[f32]) -> Vec<f32> {
    assert_eq!(first.len(), second.len());
    first.iter().zip(second).map(|(a, b)| a + b).collect()
}

pub fn interleave_channels(channels: &[&[f32]]) -> Vec<f32> {
    (0..channels[0].len())
        .flat_map(|index| channels.iter().map(move |channel| channel[index]))
        .collect()
}

pub fn extract_channel(samples: &[f32], channel_index: usize, channel_count: usize) -> Vec<f32> {
    samples
        .iter()
        .skip(channel_index)
        .step_by(channel_count)
        .copied()
        .collect()
}
