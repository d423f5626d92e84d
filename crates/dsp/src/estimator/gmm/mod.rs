//! The multi-stage estimator of arXiv 2206.09298. Each stage approximates a frame's power as a
//! weighted sum of basis spectra, the means of a speech mixture and a noise mixture. The two partial
//! sums are the speech power Φs and the noise power Φv.
//!
//! The solvers are [`PseudoInverse`] and [`NonNegative`].

mod band_masks;
mod basis;
mod coefficient_schema;
mod coefficients;
mod nmf;
mod noise_update;
mod non_negative;
mod pseudo_inverse;
mod snr_features;
mod snr_regression;
mod stage_spectra;

pub(crate) use self::non_negative::NonNegative;
pub(crate) use self::pseudo_inverse::PseudoInverse;
