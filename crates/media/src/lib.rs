//! Audio and video files, read and written as interleaved `f32` samples.
//!
//! PCM WAV is handled in process. Every other format is converted by the `ffmpeg` executable,
//! over pipes. The crate never prints: it returns a [`Diagnostic`] for each recoverable problem.
//!
//! ```text
//! Source ──open_reader──▶ AudioReader ──▶ caller ──▶ AudioWriter ──▶ Output ──finish──▶ commit
//! ```
//!
//! In this crate a *frame* is one sample for each channel.

mod atomic_file;
mod diagnostic;
mod endpoint;
mod error;
mod ffmpeg;
mod file_cursor;
mod metadata;
mod output;
mod reader;
mod source;
mod stream_info;
pub mod wav;

pub use atomic_file::AtomicOutputFile;
pub use diagnostic::Diagnostic;
pub use endpoint::Endpoint;
pub use error::MediaError;
pub use output::{AudioWriter, Container, FinishedOutput, Output, OutputOptions};
pub use reader::AudioReader;
pub use source::{AudioTrack, Source, has_media_extension};
pub use stream_info::{AudioStreamInfo, SampleFormat};
