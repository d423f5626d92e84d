//! Reads one audio track as blocks of interleaved samples.

use std::io::Read;

use crate::ffmpeg::Decoder;
use crate::wav::WavReader;
use crate::{AudioStreamInfo, Diagnostic, MediaError};

/// The typical number of samples in a block, over all channels. A block fits in the L2 cache.
pub(crate) const BLOCK_SAMPLES: usize = 1 << 14;

pub(crate) enum Backend {
    Wav(WavReader<Box<dyn Read + Send>>),
    Ffmpeg(Box<Decoder>),
}

/// Created by [`Source::open_reader`](crate::Source::open_reader).
pub struct AudioReader {
    pub(crate) name: String,
    pub(crate) backend: Backend,
    pub(crate) info: AudioStreamInfo,
    pub(crate) track_index: usize,
    /// The length, if it is known exactly.
    pub(crate) frame_count: Option<u64>,
    pub(crate) estimated_seconds: Option<f64>,
    pub(crate) header_diagnostic: Option<Diagnostic>,
    pub(crate) position: u64,
}

impl AudioReader {
    pub fn info(&self) -> &AudioStreamInfo {
        &self.info
    }

    /// The number of frames read.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The fraction that has been read, or `None` if the length is unknown.
    pub fn estimate_progress(&self) -> Option<f64> {
        Some(self.info.convert_frames_to_seconds(self.position) / self.estimated_seconds?)
    }

    /// Returns one or more whole frames, or `None` at the end. A track without samples is an error.
    pub fn read_block(&mut self) -> Result<Option<Vec<f32>>, MediaError> {
        let block = match &mut self.backend {
            Backend::Wav(reader) => reader
                .read_block()
                .map_err(MediaError::wrap_read(&self.name))?,
            Backend::Ffmpeg(decoder) => decoder.read_block()?,
        };
        match &block {
            Some(samples) => self.position += (samples.len() / self.info.channel_count) as u64,
            None if self.position == 0 => {
                return Err(MediaError::NoSamples {
                    name: self.name.clone(),
                });
            }
            None => {}
        }
        Ok(block)
    }

    /// Reads whole blocks until they last `seconds`, or to the end of the track.
    pub fn read_at_least(&mut self, seconds: f64) -> Result<Vec<f32>, MediaError> {
        let end_frame = self
            .position
            .saturating_add(self.info.convert_seconds_to_frames(seconds));
        let mut samples = Vec::new();
        while self.position < end_frame
            && let Some(block) = self.read_block()?
        {
            samples.extend(block);
        }
        Ok(samples)
    }

    /// The problems with the track. Call this after the last block.
    pub fn collect_diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::from_iter(self.header_diagnostic.clone());
        match &self.backend {
            Backend::Wav(reader) => diagnostics.extend(reader.check_length()),
            Backend::Ffmpeg(decoder) => diagnostics.extend(decoder.collect_diagnostics()),
        }
        diagnostics
    }

    /// The input's timestamp at the first frame.
    pub(crate) fn origin_seconds(&self) -> f64 {
        match &self.backend {
            Backend::Wav(_) => 0.0,
            Backend::Ffmpeg(decoder) => decoder.origin_seconds(),
        }
    }
}
