//! Algorithms that need a whole recording and allocate freely. The real-time plugins do not link
//! this crate.

pub mod deconvolution;
pub mod gmm_training;
