//! The signal path of a virtual device: downmix, echo cancellation, denoising and fade.

use wienerdenoise_dsp::{
    AdaptiveDownmixer, BufferFormat, Denoiser, DenoiserConfig, InputBuffer, OutputBuffer,
    SampleFormat, SampleLayout, Settings, StreamFormatError,
};

use super::echo_canceller::{self, EchoCanceller, SAMPLE_RATE_HZ};

pub const CHUNK_SAMPLES: usize = 256;
pub const MAX_OUTPUT_COUNT: usize = 2;
const FADE_SAMPLES: f32 = 0.25 * SAMPLE_RATE_HZ as f32;

pub type Chunk = [f32; CHUNK_SAMPLES];

#[derive(Clone, Copy, Debug)]
pub struct DeviceLayout {
    pub input_count: usize,
    /// With one output, the inputs are mixed. With two, the first two inputs are processed as stereo.
    pub output_count: usize,
    /// Applies only with one output.
    pub echo_cancel: bool,
}

pub struct DeviceProcessor {
    pub inputs: Vec<Chunk>,
    pub reference: Chunk,
    pub outputs: [Chunk; MAX_OUTPUT_COUNT],
    /// The first channel before echo cancellation and denoising, aligned with `outputs`.
    pub unprocessed: Chunk,
    output_count: usize,
    downmixer: AdaptiveDownmixer,
    echo_canceller: Option<EchoCanceller>,
    denoiser: Denoiser,
    delay_line: Vec<f32>,
    delay_index: usize,
    gain: f32,
    target_gain: f32,
}

impl DeviceProcessor {
    pub fn new(
        config: &DenoiserConfig,
        layout: DeviceLayout,
        is_audible: bool,
    ) -> Result<Self, StreamFormatError> {
        let denoiser = Denoiser::new(config, SAMPLE_RATE_HZ, layout.output_count)?;
        let echo_canceller =
            (layout.echo_cancel && layout.output_count == 1).then(EchoCanceller::new);
        let echo_delay_samples = echo_canceller
            .as_ref()
            .map_or(0, |_| echo_canceller::DELAY_SAMPLES);
        Ok(Self {
            inputs: vec![[0.0; CHUNK_SAMPLES]; layout.input_count.max(layout.output_count)],
            reference: [0.0; CHUNK_SAMPLES],
            outputs: [[0.0; CHUNK_SAMPLES]; MAX_OUTPUT_COUNT],
            unprocessed: [0.0; CHUNK_SAMPLES],
            output_count: layout.output_count,
            downmixer: AdaptiveDownmixer::new(SAMPLE_RATE_HZ, layout.input_count),
            echo_canceller,
            delay_line: vec![0.0; denoiser.latency_samples() + echo_delay_samples],
            delay_index: 0,
            denoiser,
            gain: is_audible.into(),
            target_gain: is_audible.into(),
        })
    }

    pub fn latency_samples(&self) -> usize {
        self.delay_line.len()
    }

    pub fn voice_probability(&self) -> f32 {
        self.denoiser.voice_probability()
    }

    pub fn update_controls(&mut self, settings: &Settings, is_audible: bool) {
        self.denoiser.update_settings(settings);
        self.target_gain = is_audible.into();
    }

    /// Processes the first `sample_count` samples of `inputs` and `reference`.
    pub fn process_chunk(&mut self, sample_count: usize) {
        let mut channels = [[0.0; CHUNK_SAMPLES]; MAX_OUTPUT_COUNT];
        if self.output_count == 1 {
            self.downmixer
                .mix_channels(&self.inputs, &mut channels[0][..sample_count]);
        } else {
            channels.copy_from_slice(&self.inputs[..MAX_OUTPUT_COUNT]);
        }
        self.delay_unprocessed(&channels[0][..sample_count]);
        if let Some(echo_canceller) = &mut self.echo_canceller {
            echo_canceller.process_block(&mut channels[0][..sample_count], &self.reference);
        }
        if self.denoise_channels(&channels, sample_count).is_err() {
            self.outputs = channels;
        }
        self.apply_fade(sample_count);
    }

    fn delay_unprocessed(&mut self, samples: &[f32]) {
        for (delayed, sample) in self.unprocessed.iter_mut().zip(samples) {
            *delayed = std::mem::replace(&mut self.delay_line[self.delay_index], *sample);
            self.delay_index += 1;
            if self.delay_index == self.delay_line.len() {
                self.delay_index = 0;
            }
        }
    }

    fn denoise_channels(
        &mut self,
        channels: &[Chunk; MAX_OUTPUT_COUNT],
        sample_count: usize,
    ) -> Result<(), wienerdenoise_dsp::BufferError> {
        let format = BufferFormat {
            sample_format: SampleFormat::F32,
            layout: SampleLayout::PlaneOffsets(&[0, size_of::<Chunk>()][..self.output_count]),
            channel_count: self.output_count,
            sample_count,
        };
        let input = InputBuffer::from_bytes(bytemuck::bytes_of(channels), format)?;
        let mut output =
            OutputBuffer::from_bytes(bytemuck::bytes_of_mut(&mut self.outputs), format)?;
        self.denoiser.process_delayed_block(&input, &mut output)
    }

    /// A linear ramp, so that one filter's fade-in and another's fade-out sum to 1.
    fn apply_fade(&mut self, sample_count: usize) {
        if self.gain == 1.0 && self.target_gain == 1.0 {
            return;
        }
        let step = (2.0 * self.target_gain - 1.0) / FADE_SAMPLES;
        for index in 0..sample_count {
            self.gain = (self.gain + step).clamp(0.0, 1.0);
            for channel in &mut self.outputs {
                channel[index] *= self.gain;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use wienerdenoise_testkit::*;

    use super::*;

    const RATE: u32 = SAMPLE_RATE_HZ;
    const SECOND: usize = RATE as usize;

    fn create_processor(settings: &str, echo_cancel: bool, is_audible: bool) -> DeviceProcessor {
        let config = DenoiserConfig::load(settings.parse().unwrap(), None).unwrap();
        let layout = DeviceLayout {
            input_count: 1,
            output_count: 1,
            echo_cancel,
        };
        DeviceProcessor::new(&config, layout, is_audible).unwrap()
    }

    struct Signals {
        output: Vec<f32>,
        unprocessed: Vec<f32>,
    }

    /// Also asserts that processing does not allocate.
    fn process(processor: &mut DeviceProcessor, microphone: &[f32], reference: &[f32]) -> Signals {
        let mut output = Vec::with_capacity(microphone.len());
        let mut unprocessed = Vec::with_capacity(microphone.len());
        let allocations = allocation_counter::measure(|| {
            for (microphone, reference) in microphone.chunks(200).zip(reference.chunks(200)) {
                let count = microphone.len();
                processor.inputs[0][..count].copy_from_slice(microphone);
                processor.reference[..count].copy_from_slice(&reference[..count]);
                processor.process_chunk(count);
                output.extend(&processor.outputs[0][..count]);
                unprocessed.extend(&processor.unprocessed[..count]);
            }
        });
        assert_eq!(allocations.count_total, 0);
        Signals {
            output,
            unprocessed,
        }
    }

    #[test]
    fn both_outputs_lag_by_the_reported_latency() {
        let input = generate_band_noise(1, SECOND / 2, RATE, (1000.0, 6000.0), -20.0);
        for echo_cancel in [false, true] {
            let mut processor = create_processor("bypass=true", echo_cancel, true);
            let signals = process(&mut processor, &input, &vec![0.0; input.len()]);
            assert_eq!(
                measure_lag(&input, &signals.unprocessed, 2000),
                processor.latency_samples()
            );
            let output_lag = measure_lag(&input, &signals.output, 2000);
            assert!(
                output_lag.abs_diff(processor.latency_samples()) <= 2,
                "{output_lag}"
            );
        }
    }

    #[test]
    fn a_fade_in_and_a_fade_out_sum_to_the_unfaded_output() {
        let input = generate_pink_noise(1, SECOND / 2, RATE, -20.0);
        let [faded_in, faded_out] = [false, true].map(|was_audible| {
            let mut processor = create_processor("bypass=true", false, was_audible);
            processor.update_controls(&"bypass=true".parse().unwrap(), !was_audible);
            process(&mut processor, &input, &input)
        });
        let sum = add_signals(&faded_in.output, &faded_out.output);
        let unfaded = process(
            &mut create_processor("bypass=true", false, true),
            &input,
            &input,
        );
        let snr_db = measure_snr_db(&unfaded.output, &sum);
        assert!(snr_db > 60.0, "{snr_db}");
        assert!(
            faded_out.output[SECOND / 3..]
                .iter()
                .all(|sample| *sample == 0.0)
        );
    }

    /// A direct path after 45 ms, and sparse reflections that decay by 60 dB in 0.3 s.
    fn simulate_room(speaker: &[f32]) -> Vec<f32> {
        const DIRECT_DELAY_SAMPLES: usize = 2160;
        const REFLECTION_SPACING_SAMPLES: usize = 97;
        let mut echo = vec![0.0; speaker.len()];
        for (index, random) in generate_white_noise(3, 120).into_iter().enumerate() {
            let delay = index * REFLECTION_SPACING_SAMPLES;
            let decay = 10f32.powf(-3.0 * delay as f32 / (0.3 * RATE as f32));
            let gain = if index == 0 {
                1.0
            } else {
                0.12 * random * decay
            };
            for (echo_sample, sample) in
                echo[DIRECT_DELAY_SAMPLES + delay..].iter_mut().zip(speaker)
            {
                *echo_sample += gain * sample;
            }
        }
        scale_to_level(&echo, SPEECH_DB)
    }

    #[test]
    fn echo_is_30_db_down_after_5_s_and_the_near_talker_stays_within_3_db() {
        let far_talker =
            scale_to_level(&load_wideband_speech(RATE).repeat(2)[..12 * SECOND], -16.0);
        let near_talker = &load_fullband_speech(RATE)[..4 * SECOND];
        let echo = simulate_room(&far_talker);
        let noise = generate_pink_noise(1, echo.len(), RATE, -70.0);
        let near_signal = [&generate_silence(8.0, RATE), near_talker].concat();
        let microphone = add_signals(&add_signals(&echo, &noise), &near_signal);

        let mut processor = create_processor("bypass=true", true, true);
        let output = &process(&mut processor, &microphone, &far_talker).output
            [processor.latency_samples()..];
        let single_talk = 5 * SECOND..7 * SECOND;
        let echo_reduction_db =
            measure_reduction_db(&echo[single_talk.clone()], &output[single_talk]);
        // AEC3's high-pass filter shifts the phase, so levels are compared. The output also holds
        // residual echo, which would raise its level above the near talker's.
        let near_loss_db = measure_reduction_db(near_talker, &output[8 * SECOND..]);
        println!("echo reduction {echo_reduction_db:.1} dB, near talker loss {near_loss_db:.1} dB");
        assert!(echo_reduction_db > 30.0, "{echo_reduction_db}");
        assert!((-0.5..3.0).contains(&near_loss_db), "{near_loss_db}");
    }
}
