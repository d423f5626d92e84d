//! The duration of the plugin's calls: the mean and the 99.9th percentile of `run`, and the start.

#![allow(unsafe_code)]

#[path = "../tests/host/mod.rs"]
#[allow(dead_code)]
mod host;

use std::time::Instant;

use wienerdenoise_testkit::{load_noisy_speech, load_wideband_speech};

use self::host::Host;

const SECONDS: usize = 60;

fn print_row(settings: &str, sample_rate_hz: u32, variant: &str, block_samples: usize) {
    let samples = [
        load_noisy_speech(sample_rate_hz).noisy,
        load_wideband_speech(sample_rate_hz),
    ]
    .concat();
    let start = Instant::now();
    let host = Host::start(
        &format!("wienerdenoise_{variant}"),
        sample_rate_hz,
        settings,
    );
    let start_ms = start.elapsed().as_secs_f64() * 1e3;
    let time_block = |block: &[f32]| {
        let mut left = block.to_vec();
        let mut right = block.to_vec();
        let start = Instant::now();
        host.run_plugin(&mut [&mut left, &mut right]);
        start.elapsed().as_secs_f64()
    };
    let block_count = SECONDS * sample_rate_hz as usize / block_samples;
    let mut durations: Vec<f64> = samples
        .chunks_exact(block_samples)
        .cycle()
        .take(block_count)
        .map(time_block)
        .collect();
    durations.sort_by(f64::total_cmp);
    let mean_us = durations.iter().sum::<f64>() * 1e6 / SECONDS as f64;
    let block_seconds = block_samples as f64 / f64::from(sample_rate_hz);
    let tail_percent = 100.0 * durations[block_count * 999 / 1000] / block_seconds;
    println!(
        "| {settings} | {variant} | {sample_rate_hz} | {block_samples} | {mean_us:.0} \
         | {tail_percent:.2} | {start_ms:.2} |"
    );
}

fn main() {
    println!(
        "| Settings | Label | Sample rate, Hz | Block, samples | µs per second of audio \
         | 99.9th percentile, % of a block | Start, ms |"
    );
    println!("|---|---|---|---|---|---|---|");
    for settings in [
        "method=neural",
        "method=neural-light",
        "method=gmm",
        "method=decision-directed",
        "low-latency=true",
    ] {
        for block_samples in [32, 64, 256, 1024] {
            print_row(settings, 48_000, "mix", block_samples);
        }
        print_row(settings, 48_000, "stereo", 256);
    }
}
