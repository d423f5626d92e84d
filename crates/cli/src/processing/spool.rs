//! Temporary storage for a processed track.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use wienerdenoise_media::{AudioStreamInfo, Endpoint};

use super::apply_gain;

const SPOOL_BLOCK_FRAMES: usize = 8192;

/// An unnamed temporary file that holds a track until its gain is known.
pub struct Spool {
    file: File,
    description: String,
    block_samples: usize,
    sample_count: usize,
}

impl Spool {
    /// The output's directory is preferred, because the temporary directory may be in memory.
    pub fn create(output: &Endpoint, info: &AudioStreamInfo) -> Result<Self> {
        let output_path = output.path().map(std::path::absolute).transpose()?;
        let directory = output_path
            .as_deref()
            .and_then(Path::parent)
            .map_or_else(std::env::temp_dir, Into::into);
        let description = format!("a temporary file in {}", directory.display());
        Ok(Self {
            file: tempfile::tempfile_in(directory)
                .with_context(|| format!("failed to create {description}"))?,
            description,
            block_samples: SPOOL_BLOCK_FRAMES * info.channel_count,
            sample_count: 0,
        })
    }

    pub fn append_block(&mut self, samples: &[f32]) -> Result<()> {
        self.sample_count += samples.len();
        self.file
            .write_all(bytemuck::cast_slice(samples))
            .with_context(|| format!("failed to write {}", self.description))
    }

    /// Passes all samples, multiplied by `gain`, to `write_block`.
    pub fn replay(
        &mut self,
        gain: f32,
        mut write_block: impl FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        let describe_failure = || format!("failed to read {}", self.description);
        self.file.rewind().with_context(describe_failure)?;
        let mut buffer = vec![0.0f32; self.block_samples];
        for start in (0..self.sample_count).step_by(self.block_samples) {
            let block = &mut buffer[..self.block_samples.min(self.sample_count - start)];
            self.file
                .read_exact(bytemuck::cast_slice_mut(block))
                .with_context(describe_failure)?;
            apply_gain(block, gain);
            write_block(block)?;
        }
        Ok(())
    }
}
