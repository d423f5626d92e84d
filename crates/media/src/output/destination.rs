//! The file or the standard output that receives an output's bytes.

use std::fs::File;
use std::io::{self, IsTerminal, Seek};
use std::os::fd::AsFd;

use rustix::fs::{OFlags, fcntl_getfl};

use super::Container;
use crate::{AtomicOutputFile, Endpoint, MediaError};

pub(super) struct Destination {
    name: String,
    kind: DestinationKind,
}

enum DestinationKind {
    File(AtomicOutputFile),
    Stdout {
        file: File,
        is_seekable: bool,
    },
    /// A container that needs seeking is completed in a temporary file, and then copied.
    SpooledStdout {
        spool: File,
        stdout: File,
    },
}

impl Destination {
    pub fn open(
        endpoint: &Endpoint,
        container: &Container,
        may_replace: bool,
    ) -> Result<Self, MediaError> {
        let name = endpoint.output_name();
        let kind = match endpoint {
            Endpoint::Path(path) => {
                DestinationKind::File(AtomicOutputFile::create(path, may_replace)?)
            }
            Endpoint::Standard => open_stdout(container).map_err(MediaError::wrap_write(&name))?,
        };
        Ok(Self { name, kind })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn file(&self) -> &File {
        match &self.kind {
            DestinationKind::File(output) => output.file(),
            DestinationKind::Stdout { file, .. } => file,
            DestinationKind::SpooledStdout { spool, .. } => spool,
        }
    }

    pub fn is_seekable(&self) -> bool {
        !matches!(
            self.kind,
            DestinationKind::Stdout {
                is_seekable: false,
                ..
            }
        )
    }

    pub fn reject(&self, reason: String) -> MediaError {
        MediaError::UnsupportedOutput {
            name: self.name.clone(),
            reason,
        }
    }

    pub fn commit(self) -> Result<(), MediaError> {
        match self.kind {
            DestinationKind::File(output) => output.commit(),
            DestinationKind::Stdout { .. } => Ok(()),
            DestinationKind::SpooledStdout {
                mut spool,
                mut stdout,
            } => spool
                .rewind()
                .and_then(|()| io::copy(&mut spool, &mut stdout))
                .map(drop)
                .map_err(MediaError::wrap_write(&self.name)),
        }
    }
}

fn open_stdout(container: &Container) -> io::Result<DestinationKind> {
    let mut stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    if stdout.is_terminal() {
        return Err(io::Error::other(
            "it is a terminal; redirect it to a file or a pipe",
        ));
    }
    let is_regular = stdout.metadata()?.is_file();
    if container.muxer == "wav" {
        let is_seekable = is_regular
            && stdout.stream_position()? == 0
            && !fcntl_getfl(&stdout)?.contains(OFlags::APPEND);
        Ok(DestinationKind::Stdout {
            file: stdout,
            is_seekable,
        })
    } else if container.is_streamable() && !is_regular {
        Ok(DestinationKind::Stdout {
            file: stdout,
            is_seekable: false,
        })
    } else {
        // A redirection to a file gets a complete header too.
        let spool = tempfile::tempfile()?;
        Ok(DestinationKind::SpooledStdout { spool, stdout })
    }
}
