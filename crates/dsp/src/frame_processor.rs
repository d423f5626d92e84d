//! The signal path of one frame.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};

use crate::audio_buffer::{InputBuffer, OutputBuffer};
use crate::config::DenoiserConfig;
use crate::estimator::{Estimator, FrameInput};
use crate::gain::GainRule;
use crate::input_frame::InputFrame;
use crate::noise_profile::NoiseProfile;
use crate::params::Method;
use crate::settings::{Conditions, GainSettings, MethodDefaults};
use crate::simd::{AlignedBuffer, compute_sum_of_squares};
use crate::spectral_filter::OutputMix;
use crate::statistics::Statistics;
use crate::stft::{Framing, Spectrum, SpectrumHistory, Stft, StftResolution, compute_power};
use crate::vad::VoiceActivityDetector;

/// Channels that share one filter: all of them, which preserves a stereo image, or one with
/// `per-channel`.
pub(crate) struct ChannelGroup {
    pub channels: Range<usize>,
    estimator: Estimator,
}

pub(crate) struct FrameProcessor {
    pub simd_level: Level,
    pub input: InputFrame,
    framing: Framing,
    resolution: StftResolution,
    stft: Stft,
    spectra: Box<[SpectrumHistory]>,
    power: AlignedBuffer,
    groups: Box<[ChannelGroup]>,
    filtered_spectrum: Spectrum,
    /// Each channel's overlap-add accumulator. Its first hop is the output of the last frame.
    outputs: Box<[AlignedBuffer]>,
    voice_detector: VoiceActivityDetector,
    method_defaults: MethodDefaults,
    gain_rule: GainRule,
    mix: OutputMix,
    conditions: Conditions,
    /// The number of trailing samples in `outputs` to which only unity-gain frames have contributed.
    unity_gain_sample_count: usize,
}

impl FrameProcessor {
    pub fn new(
        config: &DenoiserConfig,
        framing: Framing,
        sample_rate_hz: u32,
        channel_count: usize,
    ) -> Self {
        let resolution = StftResolution::new(&framing, sample_rate_hz);
        let group_size = if config.stream_settings().per_channel {
            1
        } else {
            channel_count
        };
        let groups = (0..channel_count)
            .step_by(group_size)
            .map(|start| ChannelGroup {
                channels: start..start + group_size,
                estimator: Estimator::new(config, &framing, &resolution),
            });
        let mut history = SpectrumHistory::zeros(resolution.bin_count);
        history.keeps_previous_frames = config.method() == Method::Neural;
        let settings = GainSettings::from(config.settings());
        let method_defaults = config.method_defaults();
        Self {
            simd_level: Level::new(),
            input: InputFrame::new(&framing, &resolution, channel_count),
            stft: Stft::new(&framing),
            spectra: vec![history; channel_count].into(),
            power: AlignedBuffer::zeros(resolution.bin_count),
            groups: groups.collect(),
            filtered_spectrum: Spectrum::zeros(resolution.bin_count),
            outputs: vec![AlignedBuffer::zeros(framing.synthesis_window().len()); channel_count]
                .into(),
            voice_detector: VoiceActivityDetector::new(&resolution),
            method_defaults,
            gain_rule: GainRule::new(&settings, method_defaults),
            mix: OutputMix::new(&settings, method_defaults),
            conditions: settings.conditions,
            unity_gain_sample_count: framing.latency_samples(),
            framing,
            resolution,
        }
    }

    /// Turns the complete input frame into one hop of output.
    pub fn process_frame(&mut self) {
        dispatch!(self.simd_level, simd => self.run_signal_path(simd));
    }

    #[inline(always)]
    fn run_signal_path<S: Simd>(&mut self, simd: S) {
        self.input.update_dc_offsets(simd);
        self.input
            .compute_spectra(simd, &mut self.stft, &mut self.spectra);

        let mut voice_probability = 0f32;
        for group in &mut self.groups {
            let spectra = &self.spectra[group.channels.clone()];
            let active_channel_count = compute_power(simd, spectra, &mut self.power);
            let frame = FrameInput {
                spectra,
                power: &self.power,
                active_channel_count,
                gain_rule: self.gain_rule,
                conditions: self.conditions,
            };
            // Digital silence would drive the noise estimate to zero, so it skips the estimator.
            let estimate = (active_channel_count > 0)
                .then(|| group.estimator.estimate_filter(self.simd_level, &frame));

            for (channel, history) in group.channels.clone().zip(spectra) {
                let mut filtered = None;
                if let Some(estimate) = &estimate
                    && history.is_active
                {
                    estimate.filter.apply_to_spectrum(
                        simd,
                        self.mix,
                        history,
                        &mut self.filtered_spectrum,
                    );
                    filtered = Some(&self.filtered_spectrum);
                    voice_probability = voice_probability.max(estimate.voice_probability);
                }
                let dc_offset = self.input.dc_offset(channel) * self.mix.dc_gain();
                self.stft
                    .overlap_add(simd, filtered, dc_offset, &mut self.outputs[channel]);
            }
        }
        self.voice_detector.update_decision(voice_probability);
        self.copy_input_at_unity_gain();
    }

    /// Replaces the output hop with the input if their only difference is rounding error. This makes
    /// `bypass` and `max-reduction=0` bit-exact.
    fn copy_input_at_unity_gain(&mut self) {
        if !self.mix.is_unity_gain() {
            self.unity_gain_sample_count = 0;
            return;
        }
        let hop_samples = self.framing.hop_samples();
        self.unity_gain_sample_count = self.unity_gain_sample_count.saturating_add(hop_samples);
        if self.unity_gain_sample_count > self.framing.latency_samples() {
            let start = self.output_hop_start();
            for (channel, output) in self.outputs.iter_mut().enumerate() {
                let input = &self.input.samples(channel)[start..][..hop_samples];
                output.floats_mut()[..hop_samples].copy_from_slice(input);
            }
        }
    }

    /// The index in the input frame of the sample that the output hop starts with.
    fn output_hop_start(&self) -> usize {
        self.framing.analysis_window().len() - self.framing.synthesis_window().len()
    }

    /// Consumes `input` until the frame is complete. Returns the samples read per channel.
    pub fn read_input(&mut self, input: &mut InputBuffer) -> usize {
        dispatch!(self.simd_level, _ => self.input.read_samples(input))
    }

    /// Appends `range` of the output hop to `output`.
    pub fn write_output(&self, range: Range<usize>, output: &mut OutputBuffer) {
        if range.is_empty() {
            return;
        }
        dispatch!(self.simd_level, _ => {
            for (channel, samples) in self.outputs.iter().enumerate() {
                output.write_channel(channel, &samples.floats()[range.clone()]);
            }
        });
        output.advance_write_position(range.len());
    }

    /// Measures `range` of the output hop. The input frame must not have advanced since
    /// [`Self::process_frame`].
    pub fn measure_output(&self, range: Range<usize>) -> Statistics {
        let sample_count = (range.len() * self.outputs.len()) as u64;
        let mut statistics = Statistics {
            sample_count,
            voice_probability_sum: f64::from(self.voice_probability()) * sample_count as f64,
            voice_active_sample_count: u64::from(self.voice_detector.is_voice_active())
                * sample_count,
            ..Statistics::default()
        };
        dispatch!(self.simd_level, simd => {
            for (channel, output) in self.outputs.iter().enumerate() {
                let input = &self.input.samples(channel)[self.output_hop_start()..][range.clone()];
                let output = &output.floats()[range.clone()];
                statistics.input_energy += f64::from(compute_sum_of_squares(simd, input));
                statistics.output_energy += f64::from(compute_sum_of_squares(simd, output));
            }
        });
        statistics
    }

    pub fn framing(&self) -> &Framing {
        &self.framing
    }

    pub fn sample_rate_hz(&self) -> u32 {
        self.resolution.sample_rate_hz
    }

    pub fn groups(&self) -> &[ChannelGroup] {
        &self.groups
    }

    /// The highest voice probability of the groups in the last frame.
    pub fn voice_probability(&self) -> f32 {
        self.voice_detector.probability()
    }

    pub fn update_settings(&mut self, settings: &GainSettings) {
        self.gain_rule = GainRule::new(settings, self.method_defaults);
        self.mix = OutputMix::new(settings, self.method_defaults);
        self.conditions = settings.conditions;
    }

    pub fn set_noise_profile(&mut self, group_index: usize, profile: &NoiseProfile) {
        self.groups[group_index]
            .estimator
            .set_noise_profile(profile, &self.resolution);
    }

    /// Discards all audio, and keeps the state of the estimators.
    pub fn clear_buffers(&mut self) {
        self.input.clear_buffers();
        self.spectra
            .iter_mut()
            .for_each(SpectrumHistory::fill_zeros);
        self.outputs.iter_mut().for_each(AlignedBuffer::fill_zeros);
        self.unity_gain_sample_count = self.framing.latency_samples();
    }

    /// Resets everything that [`Self::clear_buffers`] keeps, except noise profiles.
    pub fn reset_estimators(&mut self) {
        self.input.reset_state();
        self.voice_detector.reset_state();
        for group in &mut self.groups {
            group.estimator.reset_state();
        }
    }
}
