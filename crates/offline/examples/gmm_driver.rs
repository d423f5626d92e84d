//! Trains and applies noise models for `training/tools/fit_gmm_coefficients.py`.
//!
//! ```text
//! gmm_driver train RATE NOISE MODEL
//! gmm_driver denoise [RATE MODEL SETTINGS INPUT]...
//! ```
//!
//! Audio is mono raw `f32`. `denoise` concatenates its results on standard output. An empty `MODEL`
//! selects the built-in model.

use std::error::Error;
use std::io::Write;
use std::path::Path;
use std::{env, fs, io};

use wienerdenoise_dsp::model::serialize_gmm;
use wienerdenoise_dsp::{Denoiser, DenoiserConfig};
use wienerdenoise_offline::gmm_training::*;

fn read_samples(path: &str) -> io::Result<Vec<f32>> {
    let bytes = fs::read(path)?;
    let mut samples = vec![0.0; bytes.len() / size_of::<f32>()];
    bytemuck::cast_slice_mut(&mut samples).copy_from_slice(&bytes);
    Ok(samples)
}

/// Does the same as `wienerdenoise train --noise`.
fn train_model(sample_rate_hz: u32, noise: &[f32]) -> Result<Vec<u8>, Box<dyn Error>> {
    let config = GmmTrainingConfig::default();
    let mut collector = FrameCollector::new(&config, 0, sample_rate_hz, 1)?;
    let mut reservoir = FrameReservoir::default();
    collector.analyze_block(noise);
    reservoir.take_frames(&mut collector);
    let noise_model = fit_noise_model(&config, &reservoir)?;
    let speech_means = interpolate_built_in_speech_means(&config);
    Ok(serialize_gmm(add_speech_means(noise_model, speech_means)))
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["train", rate, noise_path, model_path] => {
            let model = train_model(rate.parse()?, &read_samples(noise_path)?)?;
            fs::write(model_path, model)?;
        }
        ["denoise", jobs @ ..] if jobs.len().is_multiple_of(4) => {
            for [rate, model_path, settings, input_path] in jobs.as_chunks().0 {
                let config = DenoiserConfig::load(settings.parse()?, Some(Path::new(model_path)))?;
                let mut denoiser = Denoiser::new(&config, rate.parse()?, 1)?;
                let denoised = denoiser.denoise_clip(&read_samples(input_path)?);
                io::stdout().write_all(bytemuck::cast_slice(&denoised))?;
            }
        }
        _ => return Err("invalid arguments; see the top of examples/gmm_driver.rs".into()),
    }
    Ok(())
}
