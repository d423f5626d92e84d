//! Acoustic echo cancellation with WebRTC's AEC3, from the `sonora` crate.

use sonora::config::{EchoCanceller3Config, MaxProcessingRate};
use sonora::{AudioProcessing, Config, StreamConfig};

pub const SAMPLE_RATE_HZ: u32 = 48_000;
/// AEC3 processes frames of 10 ms.
const FRAME_SAMPLES: usize = 480;
/// One frame of buffering, and 430 samples in AEC3's filter bank and block processing.
pub const DELAY_SAMPLES: usize = FRAME_SAMPLES + 430;
/// The host sums the speaker's two channels into the reference port.
const REFERENCE_GAIN: f32 = 0.5;

/// AEC3's defaults attenuate the near talker by up to 8 dB while both sides talk. These values reduce
/// that. They were chosen in simulated rooms, other than those of `scripts/evaluate echo`.
fn create_aec3_config() -> EchoCanceller3Config {
    let mut config = EchoCanceller3Config::default();
    // How fast the linear filter adapts while it has converged, and while it has not.
    config.filter.refined.leakage_converged = 0.003;
    config.filter.refined.leakage_diverged = 0.2;
    // The highest echo attenuation that the linear filter is credited with, as power ratios, at low
    // and at high frequencies.
    config.erle.max_l = 8.0;
    config.erle.max_h = 4.0;
    let suppressor = &mut config.suppressor;
    // The echo-to-near-end power ratio below which the near talker dominates, and for how many
    // 4 ms blocks that state is held.
    suppressor.dominant_nearend_detection.enr_threshold = 0.1;
    suppressor.dominant_nearend_detection.hold_duration = 100;
    // The ratios between which a bin's gain falls from 1 to 0 while the near talker dominates.
    suppressor.nearend_tuning.mask_lf.enr_transparent = 8.0;
    suppressor.nearend_tuning.mask_lf.enr_suppress = 16.0;
    suppressor.nearend_tuning.mask_hf.enr_transparent = 4.0;
    suppressor.nearend_tuning.mask_hf.enr_suppress = 8.0;
    // How fast a gain may rise per block, and from what value. Both preserve the onsets of words.
    suppressor.normal_tuning.max_inc_factor = 8.0;
    suppressor.nearend_tuning.max_inc_factor = 8.0;
    suppressor.floor_first_increase = 0.001;
    config
}

pub struct EchoCanceller {
    processing: AudioProcessing,
    microphone_frame: [f32; FRAME_SAMPLES],
    reference_frame: [f32; FRAME_SAMPLES],
    output_frame: [f32; FRAME_SAMPLES],
    buffered_sample_count: usize,
}

impl EchoCanceller {
    pub fn new() -> Self {
        let mut config = Config {
            echo_canceller: Some(Default::default()),
            ..Config::default()
        };
        config.pipeline.maximum_internal_processing_rate = MaxProcessingRate::Rate48kHz;
        let stream = StreamConfig::new(SAMPLE_RATE_HZ, 1);
        let builder = AudioProcessing::builder()
            .config(config)
            .echo_canceller3_config(create_aec3_config());
        Self {
            processing: builder.capture_config(stream).render_config(stream).build(),
            microphone_frame: [0.0; FRAME_SAMPLES],
            reference_frame: [0.0; FRAME_SAMPLES],
            output_frame: [0.0; FRAME_SAMPLES],
            buffered_sample_count: 0,
        }
    }

    /// Removes the echo of `reference` from `samples`, which are delayed by [`DELAY_SAMPLES`].
    pub fn process_block(&mut self, samples: &mut [f32], reference: &[f32]) {
        for (sample, reference_sample) in samples.iter_mut().zip(reference) {
            let index = self.buffered_sample_count;
            self.microphone_frame[index] = *sample;
            self.reference_frame[index] =
                REFERENCE_GAIN * wienerdenoise_dsp::analysis::sanitize_sample(*reference_sample);
            *sample = self.output_frame[index];
            self.buffered_sample_count = (index + 1) % FRAME_SAMPLES;
            if self.buffered_sample_count == 0 {
                self.process_frame();
            }
        }
    }

    fn process_frame(&mut self) {
        let result = self
            .processing
            .process_render_f32(&[&self.reference_frame], &mut [&mut self.output_frame])
            .and_then(|()| {
                self.processing
                    .process_capture_f32(&[&self.microphone_frame], &mut [&mut self.output_frame])
            });
        // The calls fail only for an unsupported stream format. The reference must not be output.
        if result.is_err() {
            self.output_frame = self.microphone_frame;
        }
    }
}
