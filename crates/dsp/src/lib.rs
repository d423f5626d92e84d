//! Real-time speech denoising: the signal processing of wienerdenoise, with its models built in.
//!
//! ```
//! use wienerdenoise_dsp::{Denoiser, DenoiserConfig};
//!
//! let config = DenoiserConfig::load("max-reduction=20".parse()?, None)?;
//! let mut denoiser = Denoiser::new(&config, 48_000, 1)?;
//! let denoised = denoiser.denoise_clip(&[0.0; 4800]);
//! assert_eq!(denoised.len(), 4800);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Settings`] holds a value for each [`Param`], [`DenoiserConfig`] adds the model, and
//! [`Denoiser`] processes one stream.
//!
//! # Signal path
//!
//! ```text
//! samples → DC removal → STFT → power → estimator → filter → limit and mix → inverse STFT → samples
//! ```
//!
//! `FrameProcessor::process_frame` in `frame_processor.rs` makes one call for each stage. The
//! methods differ only in the estimator.

#![warn(missing_docs)]

mod audio_buffer;
mod config;
mod dc_offset;
mod denoiser;
mod downmix;
mod estimator;
mod frame_processor;
mod gain;
mod input_frame;
mod kernels;
mod layers;
pub mod model;
mod noise_profile;
mod noise_tracker;
mod params;
mod sample_conversion;
mod settings;
mod simd;
mod smoothing;
mod spectral_filter;
mod spectrum_analyzer;
mod statistics;
mod stft;
mod stream_format;
mod vad;

pub use audio_buffer::{
    AudioBuffer, BufferError, BufferFormat, InputBuffer, OutputBuffer, SampleLayout,
};
pub use config::DenoiserConfig;
pub use denoiser::Denoiser;
pub use downmix::AdaptiveDownmixer;
#[doc(hidden)]
pub use estimator::{band_gru, dual_path};
pub use noise_profile::NoiseProfileError;
pub use params::{
    Choice, MODEL_PATH, MODEL_PATH_HELP, Method, Param, ParamSpec, ParamType, SettingsError, Solver,
};
pub use sample_conversion::SampleFormat;
pub use settings::Settings;
#[doc(hidden)]
pub use simd::InstructionSet;
pub use statistics::Statistics;
pub use stream_format::{
    CHANNEL_COUNTS, SAMPLE_RATES_HZ, StreamFormatError, validate_stream_format,
};

/// The denoiser's own spectral analysis, for training, measurement and visualization.
pub mod analysis {
    pub use crate::noise_profile::{NoiseProfile, interpolate_spectrum};
    pub use crate::sample_conversion::sanitize_sample;
    pub use crate::spectrum_analyzer::SpectrumAnalyzer;
    pub use crate::stft::{BIN_HZ, Framing, FramingError};
}

/// Compiles and runs the examples of the manual.
#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct ManualExamples;
