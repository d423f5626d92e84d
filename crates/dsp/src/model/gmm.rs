//! The schema of a `gmm` model.

use serde::{Deserialize, Serialize};

use super::validation::validate_values;
use crate::noise_profile::NoiseProfile;

const MAX_BIN_COUNT: usize = 8193;
/// A model covers at least the telephone band.
const MIN_BANDWIDTH_HZ: f32 = 3000.0;

/// The component means of a speech mixture and a noise mixture. Each mean is a power spectrum with
/// the bins of `noise_profile`, and sums to one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gmm {
    /// The means of the speech components.
    pub speech_means: Vec<Vec<f32>>,
    /// The means of the noise components.
    pub noise_means: Vec<Vec<f32>>,
    /// Each noise component's fraction of the training noise's energy.
    #[serde(rename = "noise_energy_shares")]
    pub noise_energy_fractions: Vec<f32>,
    /// The mean spectrum of the training noise.
    pub noise_profile: NoiseProfile,
}

impl Gmm {
    /// The maximum number of components in each mixture.
    pub const MAX_COMPONENT_COUNT: usize = 256;
    /// The lower bound of each bin of a normalized mean, which prevents division by zero.
    pub const MIN_BIN_FRACTION: f32 = 1e-10;

    /// The frequency of the last bin.
    pub fn bandwidth_hz(&self) -> f32 {
        (self.noise_profile.density.len() as f32 - 1.0) * self.noise_profile.bin_hz
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let NoiseProfile { bin_hz, density } = &self.noise_profile;
        let bin_count = density.len();
        validate_values("bin_hz", &[*bin_hz], 1, 1.0..=500.0)?;
        if bin_count > MAX_BIN_COUNT || self.bandwidth_hz() < MIN_BANDWIDTH_HZ {
            return Err(format!(
                "density: expected at most {MAX_BIN_COUNT} bins that cover at least \
                 {MIN_BANDWIDTH_HZ} Hz, found {bin_count} bins of {bin_hz} Hz"
            ));
        }
        validate_values("density", density, bin_count, 0.0..=1e6)?;
        validate_values(
            "noise_energy_shares",
            &self.noise_energy_fractions,
            self.noise_means.len(),
            0.0..=1.0,
        )?;
        for (field, means) in [
            ("speech_means", &self.speech_means),
            ("noise_means", &self.noise_means),
        ] {
            if !(1..=Self::MAX_COMPONENT_COUNT).contains(&means.len()) {
                return Err(format!(
                    "{field}: expected 1 to {} components, found {}",
                    Self::MAX_COMPONENT_COUNT,
                    means.len()
                ));
            }
            for mean in means {
                validate_values(field, mean, bin_count, 0.0..=1.0)?;
            }
        }
        Ok(())
    }
}
