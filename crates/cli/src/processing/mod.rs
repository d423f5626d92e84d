//! The stages between a decoder and an encoder. They pass blocks of interleaved samples.
//!
//! ```text
//! TrackInput → denoise_in_segments (with KeepRanges), or the deconvolver → TrackOutput
//! ```

mod float_range;
mod keep_ranges;
mod limiter;
mod loudness;
mod segments;
mod spool;
mod track_input;
mod track_output;

pub use keep_ranges::KeepRanges;
pub use segments::{SegmentConfig, denoise_in_segments};
pub use track_input::TrackInput;
pub use track_output::{LevelPolicy, TrackOutput};

fn convert_to_db(amplitude: f32) -> f32 {
    20.0 * amplitude.log10()
}

fn convert_to_amplitude(db: f64) -> f32 {
    10f64.powf(db / 20.0) as f32
}

fn apply_gain(samples: &mut [f32], gain: f32) {
    if gain != 1.0 {
        samples.iter_mut().for_each(|sample| *sample *= gain);
    }
}

/// The largest magnitude. Magnitudes order as their bit patterns do, and that comparison vectorizes.
fn measure_peak(samples: &[f32]) -> f32 {
    let bits = samples
        .iter()
        .map(|sample| sample.abs().to_bits() as i32)
        .max();
    f32::from_bits(bits.unwrap_or(0) as u32)
}

/// A raised cosine from 0 to 1, for `position` from 0 to 1.
fn compute_fade_weight(position: f32) -> f32 {
    0.5 - 0.5 * (std::f32::consts::PI * position.clamp(0.0, 1.0)).cos()
}
