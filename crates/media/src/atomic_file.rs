//! Output files that appear complete or not at all, even after a signal.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::NamedTempFile;

use crate::MediaError;

/// A hidden temporary file in the destination's directory. It is removed unless it is committed.
pub struct AtomicOutputFile {
    temporary: NamedTempFile,
    destination: PathBuf,
    name: String,
    may_replace: bool,
    _registration: Registration,
}

impl AtomicOutputFile {
    pub fn create(path: &Path, may_replace: bool) -> Result<Self, MediaError> {
        static SIGNAL_HANDLER: Once = Once::new();
        SIGNAL_HANDLER.call_once(install_signal_handler);

        let name = path.display().to_string();
        if !may_replace && path.symlink_metadata().is_ok() {
            return Err(MediaError::OutputExists { name });
        }
        let reject = |reason: String| MediaError::UnsupportedOutput {
            name: name.clone(),
            reason,
        };
        let replaced = path.metadata().ok();
        if replaced.as_ref().is_some_and(|file| !file.is_file()) {
            return Err(reject("it is not a regular file".into()));
        }
        // Resolving the path keeps a symbolic link pointing to the new file.
        let destination = path
            .canonicalize()
            .or_else(|_| std::path::absolute(path))
            .map_err(MediaError::wrap_write(&name))?;
        let directory = destination.parent().unwrap_or(Path::new("/"));
        if !directory.is_dir() {
            let reason = format!("the directory {} does not exist", directory.display());
            return Err(reject(reason));
        }

        let mut temporary_paths = lock_temporary_paths();
        let temporary = tempfile::Builder::new()
            .prefix(".wienerdenoise-")
            .make_in(directory, |path| File::create_new(path))
            .map_err(MediaError::wrap_write(&name))?;
        if let Some(replaced) = replaced {
            let permissions = Permissions::from_mode(replaced.permissions().mode() | 0o600);
            temporary
                .as_file()
                .set_permissions(permissions)
                .map_err(MediaError::wrap_write(&name))?;
        }
        temporary_paths.insert(temporary.path().into());
        Ok(Self {
            _registration: Registration(temporary.path().into()),
            temporary,
            destination,
            name,
            may_replace,
        })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// Renames the temporary file to the destination.
    pub fn commit(self) -> Result<(), MediaError> {
        let wrap_error = MediaError::wrap_write(&self.name);
        if self.destination.exists() {
            // After a crash, either the old or the new contents must be on the disk.
            self.temporary.as_file().sync_data().map_err(&wrap_error)?;
        }
        let result = if self.may_replace {
            self.temporary.persist(&self.destination)
        } else {
            self.temporary.persist_noclobber(&self.destination)
        };
        result.map(drop).map_err(|error| wrap_error(error.error))
    }

    /// Writes `bytes`, and commits.
    pub fn commit_bytes(self, bytes: &[u8]) -> Result<(), MediaError> {
        self.file()
            .write_all(bytes)
            .map_err(MediaError::wrap_write(&self.name))?;
        self.commit()
    }
}

/// Removes a path from the signal handler's list when it is dropped.
struct Registration(PathBuf);

impl Drop for Registration {
    fn drop(&mut self) {
        lock_temporary_paths().remove(&self.0);
    }
}

fn lock_temporary_paths() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the temporary files before a signal terminates the process. A signal that the parent
/// ignores, as `nohup` ignores SIGHUP, stays ignored.
fn install_signal_handler() {
    let ignored_mask = read_ignored_signal_mask().unwrap_or(0);
    let handled = [SIGHUP, SIGINT, SIGTERM]
        .into_iter()
        .filter(|signal| ignored_mask & (1 << (signal - 1)) == 0);
    // Without the handler, a signal only leaves a hidden file behind.
    let Ok(mut signals) = Signals::new(handled) else {
        return;
    };
    std::thread::spawn(move || {
        for signal in signals.forever() {
            // The lock stays held, so that no other thread creates a file before the exit.
            let paths = lock_temporary_paths();
            for path in paths.iter() {
                // The file no longer exists if it has just been committed.
                _ = fs::remove_file(path);
            }
            if signal_hook::low_level::emulate_default_handler(signal).is_err() {
                std::process::exit(128 + signal);
            }
        }
    });
}

/// Bit `n - 1` is set if signal `n` is ignored.
fn read_ignored_signal_mask() -> io::Result<u64> {
    fs::read_to_string("/proc/self/status")?
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok())
        .ok_or(io::ErrorKind::InvalidData.into())
}
