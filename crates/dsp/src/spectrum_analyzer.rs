//! The analysis half of the signal path.

use fearless_simd::{Level, dispatch};
use num_complex::Complex32;

use crate::audio_buffer::InputBuffer;
use crate::input_frame::InputFrame;
use crate::simd::AlignedBuffer;
use crate::stft::{Framing, SpectrumHistory, Stft, StftResolution, compute_power};

/// Computes the same spectra from a stream as the denoiser does.
pub struct SpectrumAnalyzer {
    resolution: StftResolution,
    stft: Stft,
    input: InputFrame,
    spectra: Box<[SpectrumHistory]>,
    power: AlignedBuffer,
    active_channel_count: usize,
}

impl SpectrumAnalyzer {
    /// Creates an analyzer for interleaved samples.
    pub fn new(framing: &Framing, sample_rate_hz: u32, channel_count: usize) -> Self {
        let resolution = StftResolution::new(framing, sample_rate_hz);
        Self {
            resolution,
            stft: Stft::new(framing),
            input: InputFrame::new(framing, &resolution, channel_count),
            spectra: vec![SpectrumHistory::zeros(resolution.bin_count); channel_count].into(),
            power: AlignedBuffer::zeros(resolution.bin_count),
            active_channel_count: 0,
        }
    }

    /// Takes any number of interleaved samples, and calls `on_frame` for each completed frame.
    pub fn analyze_block(&mut self, samples: &[f32], mut on_frame: impl FnMut(&Self)) {
        let mut input = InputBuffer::interleaved(samples, self.input.channel_count());
        while input.sample_count() > 0 {
            self.read_samples(&mut input);
            if self.input.is_complete() {
                self.analyze_frame();
                on_frame(self);
            }
        }
    }

    fn read_samples(&mut self, input: &mut InputBuffer) {
        dispatch!(Level::new(), _ => self.input.read_samples(input));
    }

    fn analyze_frame(&mut self) {
        dispatch!(Level::new(), simd => {
            self.input.update_dc_offsets(simd);
            self.input.compute_spectra(simd, &mut self.stft, &mut self.spectra);
            self.active_channel_count = compute_power(simd, &self.spectra, &mut self.power);
        });
        if self.active_channel_count > 1 {
            for power in self.power.floats_mut() {
                *power /= self.active_channel_count as f32;
            }
        }
        self.input.advance_hop();
    }

    /// Each bin's mean power over the active channels. For white noise it is the variance.
    pub fn power(&self) -> &[f32] {
        &self.power.floats()[..self.resolution.bin_count]
    }

    /// The bins of the first channel.
    pub fn spectrum(&self) -> impl Iterator<Item = Complex32> {
        (0..self.resolution.bin_count).map(|index| self.spectra[0].current.bin(index))
    }

    /// False if every channel of the frame is digital silence.
    pub fn is_active(&self) -> bool {
        self.active_channel_count > 0
    }

    /// The bin spacing.
    pub fn bin_hz(&self) -> f32 {
        self.resolution.bin_hz
    }
}
