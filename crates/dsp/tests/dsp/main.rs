//! The integration tests of the DSP crate. They are one executable, so that they link once.

mod allocation;
mod channels;
mod endurance;
mod golden;
mod model_files;
mod noise_profile;
mod reference;
mod robustness;
mod scenarios;
mod streaming;

use wienerdenoise_dsp::{Denoiser, DenoiserConfig, InputBuffer, OutputBuffer};

const SAMPLE_RATE_HZ: u32 = 48_000;
const METHODS: [&str; 5] = [
    "method=decision-directed",
    "method=gmm",
    "method=gmm solver=pseudo-inverse",
    "method=neural-light",
    "method=neural",
];

/// Lists the settings of every method at both latencies.
fn list_modes() -> impl Iterator<Item = String> {
    METHODS
        .into_iter()
        .flat_map(|method| [method.into(), format!("{method} low-latency=true")])
}

fn create_config(settings: &str) -> DenoiserConfig {
    DenoiserConfig::new(settings.parse().unwrap(), None).unwrap()
}

fn create_denoiser(settings: &str, sample_rate_hz: u32, channel_count: usize) -> Denoiser {
    Denoiser::new(&create_config(settings), sample_rate_hz, channel_count).unwrap()
}

fn denoise_mono(settings: &str, sample_rate_hz: u32, samples: &[f32]) -> Vec<f32> {
    create_denoiser(settings, sample_rate_hz, 1).denoise_clip(samples)
}

/// Returns the delayed output for mono `samples`.
fn denoise_delayed(denoiser: &mut Denoiser, samples: &[f32], block_samples: usize) -> Vec<f32> {
    let mut denoised = vec![0.0; samples.len()];
    let mut output = OutputBuffer::interleaved(&mut denoised, 1);
    for block in samples.chunks(block_samples) {
        denoiser
            .process_delayed_block(&InputBuffer::interleaved(block, 1), &mut output)
            .unwrap();
    }
    denoised
}
