//! The lock that allows one supervisor per device, and identifies its process.

use std::fs::File;
use std::path::PathBuf;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, Pid, fcntl_getlk};

use crate::device_kind::DeviceKind;
use crate::{DeviceError, Result, paths};

fn get_lock_path(kind: DeviceKind) -> Result<PathBuf> {
    Ok(paths::get_runtime_directory()?.join(kind.lock_file_name()))
}

/// Asks the kernel which process holds the lock, so the answer is never stale.
pub fn find_supervisor_pid(kind: DeviceKind) -> Option<Pid> {
    let file = File::open(get_lock_path(kind).ok()?).ok()?;
    fcntl_getlk(&file, &Flock::from(FlockType::WriteLock))
        .ok()??
        .pid
}

/// Removes the lock file when it is dropped.
pub struct InstanceLock {
    path: PathBuf,
    _file: File,
}

impl InstanceLock {
    pub fn acquire(kind: DeviceKind) -> Result<Self> {
        paths::create_directory(&paths::get_runtime_directory()?)?;
        let path = get_lock_path(kind)?;
        let file = File::create(&path).map_err(DeviceError::for_file("create", &path))?;
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Ok(Self { path, _file: file }),
            Err(Errno::AGAIN | Errno::ACCESS) => Err(DeviceError::AlreadyRunning(kind)),
            Err(cause) => Err(DeviceError::for_file("lock", &path)(cause.into())),
        }
    }
}

impl Drop for InstanceLock {
    fn drop(&mut self) {
        // A file that remains is unlocked, and harmless.
        _ = paths::remove_file_and_empty_directory(&self.path);
    }
}
