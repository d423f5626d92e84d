//! Phase corrections that make the features and the pre-filter independent of the framing.

use std::f64::consts::TAU;

use num_complex::Complex32;

use super::bands::BIN_COUNT;
use crate::simd::LANES;
use crate::stft::{ComplexChunk, Framing};

/// For one chunk of bins, the factor of X[t − 1, k], X[t − 2, k], X[t, k − 1] and X[t, k + 1].
pub(super) type PhaseCorrections = [ComplexChunk; 4];

/// Earlier frames are advanced by the phase that the bin's center frequency gains over the lag.
/// Adjacent bins are corrected for zero padding, which moves the window's center within the FFT.
pub(super) fn compute_phase_corrections(framing: &Framing) -> Box<[PhaseCorrections]> {
    let fft_size = framing.fft_size() as f64;
    let center_shift_turns = 0.5 * (1.0 - framing.analysis_window().len() as f64 / fft_size);
    let mut corrections = vec![PhaseCorrections::default(); BIN_COUNT / LANES];
    for bin in 0..BIN_COUNT {
        let hop_turns = (bin * framing.hop_samples()) as f64 / fft_size;
        let turns = [
            hop_turns,
            2.0 * hop_turns,
            center_shift_turns,
            -center_shift_turns,
        ];
        for (correction, turns) in corrections[bin / LANES].iter_mut().zip(turns) {
            correction.set_lane(bin % LANES, Complex32::cis((TAU * turns.fract()) as f32));
        }
    }
    corrections.into()
}
