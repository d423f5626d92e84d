//! The estimators. Each turns a frame's spectra into a filter.

pub mod band_gru;
mod decision_directed;
pub mod dual_path;
mod gmm;

use fearless_simd::{Level, dispatch};

use self::band_gru::BandGruEstimator;
use self::decision_directed::DecisionDirected;
use self::dual_path::DualPathEstimator;
use self::gmm::{NonNegative, PseudoInverse};
use crate::config::DenoiserConfig;
use crate::gain::GainRule;
use crate::noise_profile::NoiseProfile;
use crate::params::{Method, Solver};
use crate::settings::Conditions;
use crate::simd::AlignedChunk;
use crate::spectral_filter::SpectralFilter;
use crate::stft::{Framing, SpectrumHistory, StftResolution};

/// One frame of the channels that share a filter. At least one of them is active.
pub(crate) struct FrameInput<'a> {
    /// The current and the two previous spectra of each channel.
    pub spectra: &'a [SpectrumHistory],
    /// The current power, summed over the channels.
    pub power: &'a [AlignedChunk],
    pub active_channel_count: usize,
    pub gain_rule: GainRule,
    pub conditions: Conditions,
}

/// An estimator's result for one frame.
pub(crate) struct Estimate<'a> {
    pub filter: SpectralFilter<'a>,
    pub voice_probability: f32,
}

pub(crate) enum Estimator {
    DecisionDirected(Box<DecisionDirected>),
    NonNegative(Box<NonNegative>),
    PseudoInverse(Box<PseudoInverse>),
    BandGru(Box<BandGruEstimator>),
    DualPath(Box<DualPathEstimator>),
}

/// Evaluates `$body` with `$estimator` bound to the variant's contents.
macro_rules! with_estimator {
    ($self:ident, $estimator:ident => $body:expr) => {
        match $self {
            Self::DecisionDirected($estimator) => $body,
            Self::NonNegative($estimator) => $body,
            Self::PseudoInverse($estimator) => $body,
            Self::BandGru($estimator) => $body,
            Self::DualPath($estimator) => $body,
        }
    };
}

impl Estimator {
    pub fn new(config: &DenoiserConfig, framing: &Framing, resolution: &StftResolution) -> Self {
        let settings = config.stream_settings();
        match (settings.method, settings.solver) {
            (Method::DecisionDirected, _) => {
                let mut estimator = DecisionDirected::new(resolution);
                if let Some(gmm) = config.custom_gmm() {
                    estimator.set_noise_profile(&gmm.noise_profile, resolution);
                }
                Self::DecisionDirected(Box::new(estimator))
            }
            (Method::Gmm, Solver::NonNegative) => {
                let is_custom = config.custom_gmm().is_some();
                let estimator =
                    NonNegative::new(config.gmm(), resolution, settings.stage_count, is_custom);
                Self::NonNegative(Box::new(estimator))
            }
            (Method::Gmm, Solver::PseudoInverse) => {
                let estimator = PseudoInverse::new(config.gmm(), resolution, settings.stage_count);
                Self::PseudoInverse(Box::new(estimator))
            }
            (Method::Auto | Method::Neural, _) => {
                let estimator =
                    DualPathEstimator::new(config.dual_path_network(), framing, resolution);
                Self::DualPath(Box::new(estimator))
            }
            (Method::NeuralLight, _) => {
                let estimator = BandGruEstimator::new(config.band_gru_network(), resolution);
                Self::BandGru(Box::new(estimator))
            }
        }
    }

    pub fn reset_state(&mut self) {
        with_estimator!(self, estimator => estimator.reset_state())
    }

    /// Replaces the tracked noise power with `profile`. The networks ignore it.
    pub fn set_noise_profile(&mut self, profile: &NoiseProfile, resolution: &StftResolution) {
        match self {
            Self::DecisionDirected(estimator) => estimator.set_noise_profile(profile, resolution),
            Self::NonNegative(estimator) => {
                estimator.fallback.set_noise_profile(profile, resolution)
            }
            Self::PseudoInverse(estimator) => {
                estimator.fallback.set_noise_profile(profile, resolution)
            }
            Self::BandGru(_) | Self::DualPath(_) => {}
        }
    }

    /// Each estimator has its own dispatch, so that it is compiled as a separate function.
    #[inline(never)]
    pub fn estimate_filter(&mut self, level: Level, frame: &FrameInput) -> Estimate<'_> {
        with_estimator!(self, estimator => dispatch!(level, simd => estimator.estimate_filter(simd, frame)))
    }
}
