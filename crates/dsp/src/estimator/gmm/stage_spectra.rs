//! The basis spectra of each stage: a model's means, interpolated to a stream's bins.

use std::ops::Range;

use crate::model::Gmm;
use crate::noise_profile::interpolate_spectrum;
use crate::stft::StftResolution;

/// Spectra that each sum to one, up to the model's bandwidth.
pub(super) struct StageSpectra {
    /// The speech spectra, which all stages share.
    pub speech: Vec<Vec<f32>>,
    pub noise_by_stage: Vec<Vec<Vec<f32>>>,
}

impl StageSpectra {
    pub fn new(gmm: &Gmm, resolution: &StftResolution, stage_count: usize) -> Self {
        let interpolate = |mean| interpolate_mean(mean, gmm.noise_profile.bin_hz, resolution);
        let noise_by_stage = assign_components(&gmm.noise_energy_fractions, stage_count)
            .iter()
            .map(|components| {
                components
                    .iter()
                    .map(|index| interpolate(&gmm.noise_means[*index]))
                    .collect()
            })
            .collect();
        Self {
            speech: gmm
                .speech_means
                .iter()
                .map(|mean| interpolate(mean))
                .collect(),
            noise_by_stage,
        }
    }

    pub fn bin_count(&self) -> usize {
        self.speech[0].len()
    }

    pub fn truncate_bins(&mut self, bin_count: usize) {
        let noise = self.noise_by_stage.iter_mut().flatten();
        for spectrum in self.speech.iter_mut().chain(noise) {
            spectrum.truncate(bin_count);
        }
    }
}

fn interpolate_mean(mean: &[f32], mean_bin_hz: f32, resolution: &StftResolution) -> Vec<f32> {
    let spectrum = interpolate_spectrum(mean, mean_bin_hz, resolution.bin_hz, resolution.bin_count);
    let sum = spectrum.iter().sum::<f32>().max(Gmm::MIN_BIN_FRACTION);
    spectrum
        .iter()
        .map(|value| (value / sum).max(Gmm::MIN_BIN_FRACTION))
        .collect()
}

/// Returns the indices of each stage's noise components, in order of descending energy.
fn assign_components(energy_fractions: &[f32], stage_count: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..energy_fractions.len()).collect();
    order.sort_by(|a, b| energy_fractions[*b].total_cmp(&energy_fractions[*a]));
    (0..stage_count)
        .map(|stage| order[compute_stage_range(order.len(), stage, stage_count)].to_vec())
        .collect()
}

/// Divides the components evenly, with the remainder in the first stages. If `component_count` is
/// less than `stage_count`, the last stages all use the last component.
fn compute_stage_range(component_count: usize, stage: usize, stage_count: usize) -> Range<usize> {
    let compute_start = |stage: usize| {
        stage * (component_count / stage_count) + stage.min(component_count % stage_count)
    };
    compute_start(stage).min(component_count - 1)..compute_start(stage + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_components_are_assigned_in_order_of_descending_energy() {
        let energy_fractions = [0.05, 0.4, 0.1, 0.3, 0.15];
        assert_eq!(assign_components(&energy_fractions, 1), [[1, 3, 4, 2, 0]]);
        assert_eq!(
            assign_components(&energy_fractions, 2),
            [vec![1, 3, 4], vec![2, 0]]
        );
        assert_eq!(
            assign_components(&energy_fractions, 4),
            [vec![1, 3], vec![4], vec![2], vec![0]]
        );
    }

    #[test]
    fn surplus_stages_reuse_the_weakest_component() {
        assert_eq!(assign_components(&[0.3, 0.7], 3), [[1], [0], [0]]);
    }
}
