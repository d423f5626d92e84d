//! Voice activity detection.

use fearless_simd::prelude::*;

use crate::simd::{AlignedChunk, LANES, splat};
use crate::stft::StftResolution;

/// The probability must exceed 0.5 for this long, so that a single frame cannot trigger detection.
const ATTACK_SECONDS: f32 = 0.02;
/// Detection continues for this long afterwards, to bridge the gaps between syllables.
const HANGOVER_SECONDS: f32 = 0.2;
/// Most speech energy is below this frequency.
const VOICE_BAND_HZ: f32 = 4000.0;
/// The mean SNR over the voice band that gives a probability of 0.5.
const VAD_THRESHOLD_SNR: f32 = 0.5;
/// The limit of each bin's SNR, so that a single tone cannot trigger detection.
const MAX_BIN_SNR: f32 = 10.0;

/// Computes the voice probability for the methods that have no network.
#[inline(always)]
pub(crate) fn compute_voice_probability<S: Simd>(
    simd: S,
    resolution: &StftResolution,
    speech_power: &[AlignedChunk],
    noise_power: &[AlignedChunk],
) -> f32 {
    let chunk_count = ((VOICE_BAND_HZ / resolution.bin_hz) as usize / LANES).max(1);
    let mut snr_sum = splat(simd, 0.0);
    for (speech, noise) in speech_power.iter().zip(noise_power).take(chunk_count) {
        snr_sum += (speech.load(simd) / noise.load(simd)).min(MAX_BIN_SNR);
    }
    let mean_snr = snr_sum.reduce_sum() / (chunk_count * LANES) as f32;
    mean_snr / (mean_snr + VAD_THRESHOLD_SNR)
}

/// Turns per-frame voice probabilities into a decision with attack and hangover times.
pub(crate) struct VoiceActivityDetector {
    attack_frame_count: u32,
    hangover_frame_count: u32,
    consecutive_voiced_frames: u32,
    remaining_hangover_frames: u32,
    probability: f32,
}

impl VoiceActivityDetector {
    pub fn new(resolution: &StftResolution) -> Self {
        Self {
            attack_frame_count: resolution.count_frames(ATTACK_SECONDS).max(1),
            hangover_frame_count: resolution.count_frames(HANGOVER_SECONDS).max(1),
            consecutive_voiced_frames: 0,
            remaining_hangover_frames: 0,
            probability: 0.0,
        }
    }

    pub fn update_decision(&mut self, probability: f32) {
        self.probability = probability;
        self.consecutive_voiced_frames = if probability > 0.5 {
            self.consecutive_voiced_frames.saturating_add(1)
        } else {
            0
        };
        self.remaining_hangover_frames =
            if self.consecutive_voiced_frames >= self.attack_frame_count {
                self.hangover_frame_count
            } else {
                self.remaining_hangover_frames.saturating_sub(1)
            };
    }

    pub fn reset_state(&mut self) {
        self.consecutive_voiced_frames = 0;
        self.remaining_hangover_frames = 0;
        self.probability = 0.0;
    }

    pub fn is_voice_active(&self) -> bool {
        self.remaining_hangover_frames > 0
    }

    pub fn probability(&self) -> f32 {
        self.probability
    }
}
