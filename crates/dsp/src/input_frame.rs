//! The sliding analysis frame of every channel.

use fearless_simd::prelude::*;

use crate::audio_buffer::InputBuffer;
use crate::dc_offset::DcOffsetTracker;
use crate::simd::AlignedBuffer;
use crate::stft::{Framing, SpectrumHistory, Stft, StftResolution};

#[derive(Clone)]
struct InputChannel {
    /// One analysis window of samples. The last hop is the one being filled.
    samples: AlignedBuffer,
    dc_tracker: DcOffsetTracker,
}

pub(crate) struct InputFrame {
    channels: Box<[InputChannel]>,
    window_samples: usize,
    hop_samples: usize,
    filled_sample_count: usize,
}

impl InputFrame {
    pub fn new(framing: &Framing, resolution: &StftResolution, channel_count: usize) -> Self {
        let window_samples = framing.analysis_window().len();
        let channel = InputChannel {
            samples: AlignedBuffer::zeros(window_samples),
            dc_tracker: DcOffsetTracker::new(resolution),
        };
        Self {
            channels: vec![channel; channel_count].into(),
            window_samples,
            hop_samples: framing.hop_samples(),
            filled_sample_count: 0,
        }
    }

    pub fn channel_count(&self) -> usize {
        self.channels.len()
    }

    /// The samples of the current hop that have been read.
    pub fn filled_sample_count(&self) -> usize {
        self.filled_sample_count
    }

    pub fn is_complete(&self) -> bool {
        self.filled_sample_count == self.hop_samples
    }

    #[inline(always)]
    pub fn samples(&self, channel: usize) -> &[f32] {
        &self.channels[channel].samples.floats()[..self.window_samples]
    }

    #[inline(always)]
    pub fn dc_offset(&self, channel: usize) -> f32 {
        self.channels[channel].dc_tracker.dc_offset()
    }

    /// Consumes `input` until the frame is complete. Returns the samples read per channel.
    #[inline(always)]
    pub fn read_samples(&mut self, input: &mut InputBuffer) -> usize {
        let input = input.take_samples(self.hop_samples - self.filled_sample_count);
        let sample_count = input.sample_count();
        let start = self.window_samples - self.hop_samples + self.filled_sample_count;
        for (index, channel) in self.channels.iter_mut().enumerate() {
            input.read_channel(
                index,
                &mut channel.samples.floats_mut()[start..][..sample_count],
            );
        }
        self.filled_sample_count += sample_count;
        sample_count
    }

    /// Completes the frame with silence at each channel's DC offset.
    pub fn pad_with_silence(&mut self) {
        let hop_range = self.window_samples - self.hop_samples..self.window_samples;
        for channel in &mut self.channels {
            let hop = &mut channel.samples.floats_mut()[hop_range.clone()];
            let (filled, padding) = hop.split_at_mut(self.filled_sample_count);
            padding.fill(channel.dc_tracker.compute_padding_value(filled));
        }
        self.filled_sample_count = self.hop_samples;
    }

    #[inline(always)]
    pub fn update_dc_offsets<S: Simd>(&mut self, simd: S) {
        for channel in &mut self.channels {
            let frame = &mut channel.samples.floats_mut()[..self.window_samples];
            channel
                .dc_tracker
                .update_offset(simd, frame, self.hop_samples);
        }
    }

    /// Adds each channel's spectrum, without its DC offset, to that channel's history.
    #[inline(always)]
    pub fn compute_spectra<S: Simd>(
        &self,
        simd: S,
        stft: &mut Stft,
        spectra: &mut [SpectrumHistory],
    ) {
        for (channel, history) in self.channels.iter().zip(spectra) {
            history.advance_frame();
            history.is_active = channel.dc_tracker.is_active();
            if history.is_active {
                let dc_offset = channel.dc_tracker.dc_offset();
                stft.compute_spectrum(
                    simd,
                    channel.samples.floats(),
                    dc_offset,
                    &mut history.current,
                );
            } else {
                history.current.fill_zeros();
            }
        }
    }

    /// Shifts the frame by one hop.
    pub fn advance_hop(&mut self) {
        self.filled_sample_count = 0;
        for channel in &mut self.channels {
            channel
                .samples
                .floats_mut()
                .copy_within(self.hop_samples..self.window_samples, 0);
        }
    }

    /// Discards the samples, and keeps the DC offsets.
    pub fn clear_buffers(&mut self) {
        self.filled_sample_count = 0;
        for channel in &mut self.channels {
            channel.dc_tracker.restart_stream();
        }
    }

    pub fn reset_state(&mut self) {
        self.filled_sample_count = 0;
        for channel in &mut self.channels {
            channel.dc_tracker.reset_state();
        }
    }
}
