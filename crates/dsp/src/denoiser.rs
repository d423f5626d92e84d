//! Block processing: any block size in, and aligned or delayed samples out.

use crate::audio_buffer::{BufferError, InputBuffer, OutputBuffer};
use crate::config::DenoiserConfig;
use crate::frame_processor::FrameProcessor;
use crate::noise_profile::{NoiseProfile, NoiseProfileError};
use crate::settings::{GainSettings, Settings};
use crate::simd::InstructionSet;
use crate::statistics::Statistics;
use crate::stft::Framing;
use crate::stream_format::{StreamFormatError, validate_stream_format};

/// The denoiser of one stream. The output does not depend on the block sizes.
///
/// | Use | Methods | Output |
/// |---|---|---|
/// | A clip in memory | [`denoise_clip`](Self::denoise_clip) | Aligned with the input |
/// | A file or a pipe | [`denoise_block`](Self::denoise_block), then [`denoise_remainder`](Self::denoise_remainder) | Aligned, in whole hops |
/// | The same in any sample format, without allocation | [`process_aligned_block`](Self::process_aligned_block), then [`drain_buffers`](Self::drain_buffers) | Aligned, in whole hops |
/// | An audio callback | [`process_delayed_block`](Self::process_delayed_block), then [`drain_delayed_buffers`](Self::drain_delayed_buffers) | As long as the input, and delayed |
///
/// Call [`clear_buffers`](Self::clear_buffers) before changing between aligned and delayed output.
/// Only the constructors, [`learn_noise`](Self::learn_noise) and the methods that fill a `Vec`
/// allocate. No method locks or does I/O. Sample counts are per channel.
pub struct Denoiser {
    processor: FrameProcessor,
    settings: Settings,
    statistics: Statistics,
    /// The remaining output samples that precede the stream's first sample, and are discarded.
    lead_in_sample_count: usize,
    buffered_sample_count: usize,
}

impl Denoiser {
    /// Creates a denoiser and allocates all of its memory.
    pub fn new(
        config: &DenoiserConfig,
        sample_rate_hz: u32,
        channel_count: usize,
    ) -> Result<Self, StreamFormatError> {
        validate_stream_format(sample_rate_hz, channel_count)?;
        Self::with_framing(
            config,
            config.create_framing(sample_rate_hz),
            sample_rate_hz,
            channel_count,
        )
    }

    /// Creates a denoiser with custom STFT parameters, for experiments. The networks are trained
    /// only for [`Framing::for_rate`].
    pub fn with_framing(
        config: &DenoiserConfig,
        framing: Framing,
        sample_rate_hz: u32,
        channel_count: usize,
    ) -> Result<Self, StreamFormatError> {
        validate_stream_format(sample_rate_hz, channel_count)?;
        let mut denoiser = Self {
            processor: FrameProcessor::new(config, framing, sample_rate_hz, channel_count),
            settings: *config.settings(),
            statistics: Statistics::default(),
            lead_in_sample_count: 0,
            buffered_sample_count: 0,
        };
        denoiser.clear_buffers();
        Ok(denoiser)
    }

    /// Overrides the instruction set, for tests and benchmarks.
    #[doc(hidden)]
    pub fn set_instruction_set(&mut self, instruction_set: InstructionSet) {
        self.processor.simd_level = instruction_set.level;
    }

    /// Applies the runtime-mutable settings from the next frame, and ignores the structural ones.
    pub fn update_settings(&mut self, settings: &Settings) {
        if *settings != self.settings {
            self.settings = *settings;
            self.processor
                .update_settings(&GainSettings::from(settings));
        }
    }

    /// The number of channels.
    pub fn channel_count(&self) -> usize {
        self.processor.input.channel_count()
    }

    /// The distance between consecutive frames.
    pub fn hop_samples(&self) -> usize {
        self.processor.framing().hop_samples()
    }

    /// The delay of the delayed output, which is also the maximum
    /// [`buffered_sample_count`](Self::buffered_sample_count) of the aligned output.
    pub fn latency_samples(&self) -> usize {
        self.processor.framing().latency_samples()
    }

    /// The input samples that complete the next frame.
    pub fn samples_to_next_frame(&self) -> usize {
        self.hop_samples() - self.processor.input.filled_sample_count()
    }

    /// The input samples whose aligned output has not been written.
    pub fn buffered_sample_count(&self) -> usize {
        self.buffered_sample_count
    }

    /// Computes how many aligned samples the next `input_sample_count` input samples produce.
    pub fn count_output_samples(&self, input_sample_count: usize) -> usize {
        let available = self.processor.input.filled_sample_count() + input_sample_count;
        (available - available % self.hop_samples()).saturating_sub(self.lead_in_sample_count)
    }

    /// The probability that the last frame contains a voice, in any channel.
    pub fn voice_probability(&self) -> f32 {
        self.processor.voice_probability()
    }

    /// Returns the statistics of the output since the previous call.
    pub fn take_statistics(&mut self) -> Statistics {
        std::mem::take(&mut self.statistics)
    }

    /// Appends [`count_output_samples`](Self::count_output_samples) samples to `output`. Output
    /// sample n of the stream corresponds to input sample n.
    pub fn process_aligned_block(
        &mut self,
        input: &InputBuffer,
        output: &mut OutputBuffer,
    ) -> Result<(), BufferError> {
        input.check_channel_count(self.channel_count())?;
        output.check_channel_count(self.channel_count())?;
        output.check_capacity(self.count_output_samples(input.sample_count()))?;
        self.write_aligned_output(input.clone(), output);
        Ok(())
    }

    /// Ends a stream of aligned output: appends the
    /// [`buffered_sample_count`](Self::buffered_sample_count) remaining samples to `output`, then
    /// calls [`clear_buffers`](Self::clear_buffers).
    pub fn drain_buffers(&mut self, output: &mut OutputBuffer) -> Result<(), BufferError> {
        output.check_channel_count(self.channel_count())?;
        output.check_capacity(self.buffered_sample_count)?;
        self.write_buffered_output(output);
        Ok(())
    }

    /// Appends as many samples to `output` as `input` has, delayed by
    /// [`latency_samples`](Self::latency_samples).
    pub fn process_delayed_block(
        &mut self,
        input: &InputBuffer,
        output: &mut OutputBuffer,
    ) -> Result<(), BufferError> {
        input.check_channel_count(self.channel_count())?;
        output.check_channel_count(self.channel_count())?;
        output.check_capacity(input.sample_count())?;
        let hop_samples = self.hop_samples();
        let mut input = input.clone();
        while input.sample_count() > 0 {
            // The input sample that completes a frame gets the first sample of that frame's output,
            // so the read position in the output hop is one ahead of the input's.
            let start = self.processor.input.filled_sample_count() + 1;
            let end = start + self.processor.read_input(&mut input);
            self.processor
                .write_output(start..end.min(hop_samples), output);
            if self.processor.input.is_complete() {
                self.processor.process_frame();
                self.processor.write_output(0..1, output);
                self.statistics += self.processor.measure_output(0..hop_samples);
                self.processor.input.advance_hop();
            }
        }
        Ok(())
    }

    /// Ends a stream of delayed output: appends the last [`latency_samples`](Self::latency_samples)
    /// samples to `output`, then calls [`clear_buffers`](Self::clear_buffers).
    pub fn drain_delayed_buffers(&mut self, output: &mut OutputBuffer) -> Result<(), BufferError> {
        output.check_channel_count(self.channel_count())?;
        output.check_capacity(self.latency_samples())?;
        let unwritten = self.processor.input.filled_sample_count() + 1..self.hop_samples();
        self.lead_in_sample_count = 0;
        self.buffered_sample_count = self.latency_samples() - unwritten.len();
        self.processor.write_output(unwritten, output);
        self.write_buffered_output(output);
        Ok(())
    }

    /// Denoises interleaved `samples`, and appends the aligned output that is ready to `output`.
    pub fn denoise_block(&mut self, samples: &[f32], output: &mut Vec<f32>) {
        let input = InputBuffer::interleaved(samples, self.channel_count());
        let mut output =
            self.extend_output(output, self.count_output_samples(input.sample_count()));
        self.write_aligned_output(input, &mut output);
    }

    /// Ends a stream of [`denoise_block`](Self::denoise_block) calls, and appends the remaining
    /// samples to `output`.
    pub fn denoise_remainder(&mut self, output: &mut Vec<f32>) {
        let mut output = self.extend_output(output, self.buffered_sample_count);
        self.write_buffered_output(&mut output);
    }

    /// Denoises a complete interleaved clip. The noise estimate of earlier calls is kept.
    pub fn denoise_clip(&mut self, samples: &[f32]) -> Vec<f32> {
        let mut denoised = vec![0.0; samples.len()];
        let mut output = OutputBuffer::interleaved(&mut denoised, self.channel_count());
        self.clear_buffers();
        self.write_aligned_output(
            InputBuffer::interleaved(samples, self.channel_count()),
            &mut output,
        );
        self.write_buffered_output(&mut output);
        denoised
    }

    /// Adapts the estimator to interleaved `samples` without producing output or statistics, then
    /// calls [`clear_buffers`](Self::clear_buffers). The next stream starts with a converged noise
    /// estimate. The samples can contain speech.
    pub fn prime_estimator(&mut self, samples: &[f32]) {
        let mut input = InputBuffer::interleaved(samples, self.channel_count());
        self.clear_buffers();
        while input.sample_count() > 0 {
            self.processor.read_input(&mut input);
            if self.processor.input.is_complete() {
                self.processor.process_frame();
                self.processor.input.advance_hop();
            }
        }
        self.clear_buffers();
    }

    /// Measures interleaved `samples` that contain only noise, before a stream. The classical
    /// methods use their mean spectrum instead of tracking the noise. The networks are primed.
    pub fn learn_noise(&mut self, samples: &[f32]) -> Result<(), NoiseProfileError> {
        // A silent group keeps tracking the noise, if another group has a profile.
        let mut result = Err(NoiseProfileError::Silent);
        for group_index in 0..self.processor.groups().len() {
            let channels = self.processor.groups()[group_index].channels.clone();
            let group_samples: Vec<f32> = samples
                .chunks_exact(self.channel_count())
                .flat_map(|all_channels| &all_channels[channels.clone()])
                .copied()
                .collect();
            let framing = self.processor.framing();
            let sample_rate_hz = self.processor.sample_rate_hz();
            match NoiseProfile::measure(framing, sample_rate_hz, channels.len(), &group_samples) {
                Ok(profile) => {
                    self.processor.set_noise_profile(group_index, &profile);
                    result = Ok(());
                }
                Err(NoiseProfileError::Silent) => {}
                Err(error) => return Err(error),
            }
        }
        result?;
        self.denoise_clip(samples);
        self.take_statistics();
        Ok(())
    }

    /// Discards the buffered audio and keeps the noise estimate, as is right for a seek or a gap.
    pub fn clear_buffers(&mut self) {
        self.processor.clear_buffers();
        self.lead_in_sample_count = self.latency_samples() + 1 - self.hop_samples();
        self.buffered_sample_count = 0;
    }

    /// Restores the initial state. The settings and the profile from
    /// [`learn_noise`](Self::learn_noise) are kept.
    pub fn reset_state(&mut self) {
        self.clear_buffers();
        self.processor.reset_estimators();
        self.take_statistics();
    }

    fn extend_output<'a>(&self, output: &'a mut Vec<f32>, sample_count: usize) -> OutputBuffer<'a> {
        let start = output.len();
        output.resize(start + sample_count * self.channel_count(), 0.0);
        OutputBuffer::interleaved(&mut output[start..], self.channel_count())
    }

    fn write_aligned_output(&mut self, mut input: InputBuffer, output: &mut OutputBuffer) {
        while input.sample_count() > 0 {
            self.buffered_sample_count += self.processor.read_input(&mut input);
            if self.processor.input.is_complete() {
                self.write_aligned_hop(output);
            }
        }
    }

    fn write_buffered_output(&mut self, output: &mut OutputBuffer) {
        while self.buffered_sample_count > 0 {
            self.processor.input.pad_with_silence();
            self.write_aligned_hop(output);
        }
        self.clear_buffers();
    }

    /// Processes the complete frame, and writes the part of its hop that is within the stream.
    fn write_aligned_hop(&mut self, output: &mut OutputBuffer) {
        self.processor.process_frame();
        let start = self.lead_in_sample_count.min(self.hop_samples());
        let end = self.hop_samples().min(start + self.buffered_sample_count);
        self.lead_in_sample_count -= start;
        self.buffered_sample_count -= end - start;
        self.processor.write_output(start..end, output);
        self.statistics += self.processor.measure_output(start..end);
        self.processor.input.advance_hop();
    }
}
