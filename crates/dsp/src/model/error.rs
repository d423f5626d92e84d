//! Why a model cannot be used.

use std::path::PathBuf;

/// A model is unreadable, invalid, or not usable by the selected method.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ModelError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the path is not a regular file")]
    NotRegularFile,
    #[error("the file is not a wienerdenoise model")]
    InvalidMagic,
    #[error(
        "the file has format version {version}, which is newer than the supported version {max_version}; upgrade wienerdenoise"
    )]
    UnsupportedVersion { version: u32, max_version: u32 },
    #[error("the file is too large: the limit is {} MiB", max_bytes >> 20)]
    TooLarge { max_bytes: usize },
    #[error("the file is truncated: expected {expected_bytes} bytes, found {actual_bytes}")]
    Truncated {
        expected_bytes: usize,
        actual_bytes: usize,
    },
    #[error(
        "the file is corrupt: the version, length or checksum in its header does not match its contents"
    )]
    HeaderMismatch,
    #[error("the model is invalid: {0}")]
    InvalidContents(String),
    #[error("method {method} cannot use a {model_type} model; use method auto")]
    IncompatibleMethod {
        model_type: &'static str,
        method: &'static str,
    },
}

/// A [`ModelError`] with the path of its file. The message includes the cause.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the model {}: {cause}", path.display())]
#[allow(missing_docs)]
pub struct ModelFileError {
    pub path: PathBuf,
    pub cause: ModelError,
}
