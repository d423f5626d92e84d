//! The frequency bands of the non-negative solver.

use crate::simd::AlignedBuffer;

/// The limits lie between the bins at 50 and 100 Hz, and at 3950 and 4000 Hz.
const MIN_SPEECH_HZ: f32 = 90.0;
const MAX_VOICE_HZ: f32 = 3990.0;

/// Each mask is 1 inside its band and 0 elsewhere, including the padding.
pub(super) struct BandMasks {
    /// All bins up to the model's bandwidth.
    pub model: AlignedBuffer,
    /// From 100 Hz to the model's bandwidth.
    pub speech: AlignedBuffer,
    /// From 100 Hz to 4 kHz.
    pub voice: AlignedBuffer,
}

impl BandMasks {
    pub fn new(bin_count: usize, bin_hz: f32) -> Self {
        let create_mask = |is_in_band: fn(f32) -> bool| {
            let values: Vec<f32> = (0..bin_count)
                .map(|bin| f32::from(is_in_band(bin as f32 * bin_hz)))
                .collect();
            AlignedBuffer::from_floats(&values)
        };
        Self {
            model: create_mask(|_| true),
            speech: create_mask(|hz| hz > MIN_SPEECH_HZ),
            voice: create_mask(|hz| hz > MIN_SPEECH_HZ && hz < MAX_VOICE_HZ),
        }
    }
}
