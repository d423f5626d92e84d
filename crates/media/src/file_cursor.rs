//! Independent read positions in one open file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// Reads with `pread`, so that several cursors on several threads can share a descriptor.
pub(crate) struct FileCursor {
    file: Arc<File>,
    position: u64,
}

impl FileCursor {
    pub fn new(file: &Arc<File>, position: u64) -> Self {
        Self {
            file: Arc::clone(file),
            position,
        }
    }
}

impl Read for FileCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.file.read_at(buffer, self.position)?;
        self.position += byte_count as u64;
        Ok(byte_count)
    }
}

impl Seek for FileCursor {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.file.metadata()?.len().checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Reads `max_byte_count` bytes from `position`, or fewer at the end of the file.
pub(crate) fn read_range(
    reader: &mut (impl Read + Seek),
    position: u64,
    max_byte_count: u64,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(max_byte_count.min(1 << 16) as usize);
    reader.seek(SeekFrom::Start(position))?;
    reader.take(max_byte_count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Creates an anonymous file in memory that contains `bytes`.
pub(crate) fn create_memory_file(bytes: &[u8]) -> io::Result<File> {
    let descriptor = rustix::fs::memfd_create("wienerdenoise", rustix::fs::MemfdFlags::CLOEXEC)?;
    let mut file = File::from(descriptor);
    file.write_all(bytes)?;
    Ok(file)
}
