//! The parameters of GMM training.

use wienerdenoise_dsp::analysis::BIN_HZ;

/// The representation in which frames are clustered. The means are always power spectra.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusteringDomain {
    /// Log spectra, in which quiet bins have the same weight as loud ones.
    Log,
    /// Power spectra, as in arXiv 2206.09298.
    Power,
}

#[derive(Clone, Copy, Debug)]
pub struct GmmTrainingConfig {
    /// The model's bandwidth is half of this, or half of the recordings' lowest sample rate.
    pub sample_rate_hz: u32,
    pub bin_hz: f32,
    pub speech_component_count: usize,
    pub noise_component_count: usize,
    pub domain: ClusteringDomain,
    pub seed: u64,
}

impl Default for GmmTrainingConfig {
    fn default() -> Self {
        Self {
            sample_rate_hz: 16_000,
            bin_hz: BIN_HZ as f32,
            speech_component_count: 64,
            noise_component_count: 9,
            domain: ClusteringDomain::Log,
            seed: 0,
        }
    }
}

impl GmmTrainingConfig {
    pub(super) fn max_bin_count(&self) -> usize {
        (self.sample_rate_hz as f32 / 2.0 / self.bin_hz) as usize + 1
    }
}
