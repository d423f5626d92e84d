//! Trains the speech and noise mixtures of a `gmm` model on a sample of frames.

mod config;
mod em;
mod reservoir;

use nalgebra::DMatrix;
use rand::SeedableRng;
use rand_pcg::Pcg64;
use wienerdenoise_dsp::analysis::{NoiseProfile, interpolate_spectrum};
use wienerdenoise_dsp::model::{Gmm, built_in_gmm};

pub use self::config::{ClusteringDomain, GmmTrainingConfig};
pub use self::reservoir::{FrameCollector, FrameReservoir};

const MIN_FRAMES_PER_COMPONENT: usize = 10;
const MIN_FRAME_COUNT: usize = 100;
/// Speech frames below this fraction (-25 dB) of their recording's mean energy are pauses.
const PAUSE_ENERGY_FRACTION: f64 = 0.003;
/// The floor (-80 dB) of a normalized log spectrum. Lower values are rounding error.
const MIN_CLUSTERED_FRACTION: f32 = 1e-8;
const HOP_SECONDS: f32 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum GmmTrainingError {
    #[error("the training input contains only silence")]
    Silent,
    #[error(
        "the training input has {seconds:.2} s of non-silent audio, but at least {min_seconds:.2} s is required"
    )]
    TooShort { seconds: f32, min_seconds: f32 },
}

struct Mixture {
    means: Vec<Vec<f32>>,
    energy_fractions: Vec<f32>,
}

/// Fits the means of the speech mixture.
pub fn fit_speech_means(
    config: &GmmTrainingConfig,
    reservoir: &FrameReservoir,
) -> Result<Vec<Vec<f32>>, GmmTrainingError> {
    Ok(fit_mixture(
        config,
        reservoir,
        config.speech_component_count,
        PAUSE_ENERGY_FRACTION,
    )?
    .means)
}

/// Interpolates the built-in model's speech means to the bins of `config`.
pub fn interpolate_built_in_speech_means(config: &GmmTrainingConfig) -> Vec<Vec<f32>> {
    let gmm = built_in_gmm();
    gmm.speech_means
        .iter()
        .map(|mean| interpolate_spectrum(mean, gmm.noise_profile.bin_hz, config.bin_hz, usize::MAX))
        .collect()
}

/// Fits a model that has no speech means. [`add_speech_means`] completes it.
pub fn fit_noise_model(
    config: &GmmTrainingConfig,
    reservoir: &FrameReservoir,
) -> Result<Gmm, GmmTrainingError> {
    let mixture = fit_mixture(config, reservoir, config.noise_component_count, 0.0)?;
    Ok(Gmm {
        speech_means: Vec::new(),
        noise_means: mixture.means,
        noise_energy_fractions: mixture.energy_fractions,
        noise_profile: NoiseProfile {
            bin_hz: config.bin_hz,
            density: reservoir.compute_mean_density(),
        },
    })
}

/// Adds `speech_means`, and truncates the model to the bandwidth that speech and noise both cover.
pub fn add_speech_means(mut gmm: Gmm, speech_means: Vec<Vec<f32>>) -> Gmm {
    let bin_count = speech_means
        .iter()
        .map(Vec::len)
        .fold(gmm.noise_profile.density.len(), usize::min);
    gmm.speech_means = speech_means;
    gmm.noise_profile.density.truncate(bin_count);
    for mean in gmm.speech_means.iter_mut().chain(&mut gmm.noise_means) {
        *mean = normalize_sum(&mean[..bin_count]);
    }
    gmm
}

fn fit_mixture(
    config: &GmmTrainingConfig,
    reservoir: &FrameReservoir,
    component_count: usize,
    min_energy_fraction: f64,
) -> Result<Mixture, GmmTrainingError> {
    let bin_count = reservoir.bin_count();
    if bin_count == 0 {
        return Err(GmmTrainingError::Silent);
    }
    let frames = reservoir.select_frames(min_energy_fraction);
    let min_frame_count = MIN_FRAME_COUNT.max(component_count * MIN_FRAMES_PER_COMPONENT);
    if frames.len() < min_frame_count {
        return Err(GmmTrainingError::TooShort {
            seconds: frames.len() as f32 * HOP_SECONDS,
            min_seconds: min_frame_count as f32 * HOP_SECONDS,
        });
    }
    let normalize_bin =
        |bin: usize, frame: usize| frames[frame].density[bin] / frames[frame].energy;
    let points = DMatrix::from_fn(bin_count, frames.len(), |bin, frame| match config.domain {
        ClusteringDomain::Log => (normalize_bin(bin, frame) + MIN_CLUSTERED_FRACTION).ln(),
        ClusteringDomain::Power => normalize_bin(bin, frame),
    });
    let mut rng = Pcg64::seed_from_u64(config.seed);
    let responsibilities = em::run_em(points, component_count, &mut rng).responsibilities;
    let sums =
        DMatrix::from_fn(bin_count, frames.len(), normalize_bin) * responsibilities.transpose();
    let total_energy: f64 = frames.iter().map(|frame| f64::from(frame.energy)).sum();
    let energy_fractions = responsibilities.row_iter().map(|weights| {
        let energy: f64 = weights
            .iter()
            .zip(&frames)
            .map(|(weight, frame)| f64::from(*weight) * f64::from(frame.energy))
            .sum();
        ((energy / total_energy) as f32).min(1.0)
    });
    Ok(Mixture {
        means: sums
            .column_iter()
            .map(|sum| normalize_sum(sum.as_slice()))
            .collect(),
        energy_fractions: energy_fractions.collect(),
    })
}

/// Scales `values` to a sum of one.
fn normalize_sum(values: &[f32]) -> Vec<f32> {
    let sum = values.iter().sum::<f32>().max(f32::MIN_POSITIVE);
    values
        .iter()
        .map(|value| (value / sum).max(Gmm::MIN_BIN_FRACTION))
        .collect()
}
