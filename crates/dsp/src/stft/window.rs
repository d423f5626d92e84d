//! Analysis and synthesis windows.

use std::f64::consts::FRAC_PI_2;

/// Two windows whose product sums to one under overlap-add.
#[derive(Clone, Debug)]
pub(super) struct WindowPair {
    /// Scaled to unit energy, so that a bin's power is the spectral density for any window.
    pub analysis: Vec<f32>,
    /// Aligned with the end of `analysis`.
    pub synthesis: Vec<f32>,
}

impl WindowPair {
    /// An analysis window of `window_samples`, and a synthesis window of two hops. For a hop of
    /// half a window both are sine windows. A shorter hop gives the asymmetric low-delay pair of
    /// Mauler and Martin (2007).
    pub fn from_sine_ramps(window_samples: usize, hop_samples: usize) -> Self {
        let ramp =
            |index: usize, length: usize| (FRAC_PI_2 * (index as f64 + 0.5) / length as f64).sin();
        let rise_samples = window_samples - hop_samples;
        let rise = (0..rise_samples).map(|index| ramp(index, rise_samples));
        let fall = (0..hop_samples).rev().map(|index| ramp(index, hop_samples));
        let analysis: Vec<f64> = rise.chain(fall).collect();
        // The product of the two windows is a Hann window of two hops.
        let synthesis: Vec<f64> = analysis[window_samples - 2 * hop_samples..]
            .iter()
            .enumerate()
            .map(|(index, weight)| ramp(index, hop_samples).powi(2) / weight)
            .collect();
        Self::from_shapes(&analysis, &synthesis, hop_samples)
    }

    /// Scales both shapes for perfect reconstruction.
    pub fn from_shapes(analysis: &[f64], synthesis: &[f64], hop_samples: usize) -> Self {
        let norm = analysis
            .iter()
            .map(|weight| weight * weight)
            .sum::<f64>()
            .sqrt();
        let analysis_tail = &analysis[analysis.len() - synthesis.len()..];
        let mut overlap_sums = vec![0.0; hop_samples];
        for index in 0..synthesis.len() {
            overlap_sums[index % hop_samples] += analysis_tail[index] * synthesis[index] / norm;
        }
        Self {
            analysis: analysis
                .iter()
                .map(|weight| (weight / norm) as f32)
                .collect(),
            synthesis: synthesis
                .iter()
                .zip(overlap_sums.iter().cycle())
                .map(|(weight, sum)| (weight / sum) as f32)
                .collect(),
        }
    }
}
