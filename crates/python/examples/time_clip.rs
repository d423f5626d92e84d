//! Prints the CPU seconds of the Rust equivalent of `wienerdenoise.denoise`, as the baseline of
//! `scripts/evaluate interfaces`.
//!
//! Usage: `time_clip SETTINGS SAMPLE_RATE CHANNEL_COUNT FILE`, where FILE has raw 32-bit floats.

use std::error::Error;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use wienerdenoise_dsp::{Denoiser, DenoiserConfig};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [settings, sample_rate_hz, channel_count, path] = &arguments[..] else {
        return Err("usage: time_clip SETTINGS SAMPLE_RATE CHANNEL_COUNT FILE".into());
    };
    let bytes = std::fs::read(path)?;
    let samples: Vec<f32> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|bytes| f32::from_ne_bytes(*bytes))
        .collect();
    let config = DenoiserConfig::new(settings.parse()?, None)?;
    // A process parses its built-in model once, which is not part of a call.
    Denoiser::new(&config, sample_rate_hz.parse()?, 1)?;

    let start = clock_gettime(ClockId::ThreadCPUTime);
    let mut denoiser = Denoiser::new(&config, sample_rate_hz.parse()?, channel_count.parse()?)?;
    std::hint::black_box(denoiser.denoise_clip(&samples));
    let duration = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime) - start)?;
    println!("{}", duration.as_secs_f64());
    Ok(())
}
