//! The crate's error type.

use std::io;

use crate::wav::WavError;

/// A failure to read or write a media file. `name` is the path, or the standard stream's name.
#[derive(Debug, thiserror::Error)]
pub enum MediaError {
    #[error("failed to read {name}")]
    Read { name: String, source: io::Error },
    #[error("failed to write {name}")]
    Write { name: String, source: io::Error },
    #[error("{name} is empty")]
    EmptyInput { name: String },
    #[error("{name} is not a valid WAV file")]
    InvalidWav { name: String, source: WavError },
    #[error("{name} is not a recognized audio or video file, or its header is damaged ({log})")]
    UnrecognizedFormat { name: String, log: String },
    #[error(
        "{name} has the format {format}, which is not a self-contained audio or video format; \
         playlists are never followed"
    )]
    ForbiddenFormat { name: String, format: String },
    #[error("{name} has no audio track")]
    NoAudioTrack { name: String },
    #[error("{name} contains no audio samples")]
    NoSamples { name: String },
    #[error("{name} is a pipe, and can be read only once")]
    PipeConsumed { name: String },
    #[error("{name} needs the program {program}, which is not on PATH; install the package ffmpeg")]
    FfmpegMissing { name: String, program: String },
    #[error("failed to run {program} for {name}")]
    Spawn {
        name: String,
        program: String,
        source: io::Error,
    },
    #[error("ffmpeg failed to decode {name}: {log}")]
    Decode { name: String, log: String },
    #[error("ffmpeg failed to write {name}: {log}")]
    Encode { name: String, log: String },
    #[error("{name} exists; add --force to replace it")]
    OutputExists { name: String },
    #[error("cannot write {name}: {reason}")]
    UnsupportedOutput { name: String, reason: String },
}

impl MediaError {
    /// An adapter for `map_err` on reads from `name`.
    pub(crate) fn wrap_read(name: &str) -> impl Fn(io::Error) -> Self {
        move |source| Self::Read {
            name: name.into(),
            source,
        }
    }

    /// An adapter for `map_err` on writes to `name`.
    pub(crate) fn wrap_write(name: &str) -> impl Fn(io::Error) -> Self {
        move |source| Self::Write {
            name: name.into(),
            source,
        }
    }

    /// Whether the reader of the output pipe has exited.
    pub fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Write { source, .. } if source.kind() == io::ErrorKind::BrokenPipe)
    }
}
