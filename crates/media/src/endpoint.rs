//! Where a stream comes from or goes to.

use std::path::{Path, PathBuf};

/// A file, or standard input or output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Path(PathBuf),
    Standard,
}

impl Endpoint {
    /// Interprets a command-line argument: `-` is the standard stream.
    pub fn from_argument(argument: &Path) -> Self {
        if argument.as_os_str() == "-" {
            Self::Standard
        } else {
            Self::Path(argument.to_owned())
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::Standard => None,
        }
    }

    /// The name for messages about an input.
    pub fn input_name(&self) -> String {
        self.path()
            .map_or("standard input".into(), |path| path.display().to_string())
    }

    /// The name for messages about an output.
    pub fn output_name(&self) -> String {
        self.path()
            .map_or("standard output".into(), |path| path.display().to_string())
    }
}
