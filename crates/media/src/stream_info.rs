//! The format of an audio stream.

/// How a file stores its samples. Lossy codecs count as `S16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleFormat {
    U8,
    S16,
    S24,
    S32,
    S64,
    F32,
    F64,
}

impl SampleFormat {
    pub fn byte_count(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::S16 => 2,
            Self::S24 => 3,
            Self::S32 | Self::F32 => 4,
            Self::S64 | Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// The properties of a stream that its output keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AudioStreamInfo {
    pub sample_rate_hz: u32,
    pub channel_count: usize,
    /// Speaker positions, as in `WAVEFORMATEXTENSIBLE`. `None` if the file declares none.
    pub channel_mask: Option<u32>,
    /// Whether the channels are Ambisonic B-format components.
    pub is_ambisonic: bool,
    pub sample_format: SampleFormat,
}

impl AudioStreamInfo {
    pub(crate) fn bytes_per_frame(&self) -> usize {
        self.channel_count * self.sample_format.byte_count()
    }

    pub fn convert_frames_to_seconds(&self, frame_count: u64) -> f64 {
        frame_count as f64 / f64::from(self.sample_rate_hz)
    }

    /// Rounds to the nearest frame, and saturates.
    pub fn convert_seconds_to_frames(&self, seconds: f64) -> u64 {
        (seconds * f64::from(self.sample_rate_hz)).round() as u64
    }
}
