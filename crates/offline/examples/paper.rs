//! The denoiser with the framing and mixtures of arXiv 2206.09298, for `scripts/evaluate paper`.
//!
//! ```text
//! paper train MODEL power|log SPEECH NOISE
//! paper clean MODEL|- SETTINGS IN OUT [IN OUT]...
//! ```
//!
//! Audio files are raw 32-bit floats at 8 kHz.

use std::error::Error;
use std::f64::consts::PI;
use std::path::Path;
use std::{env, fs, io};

use wienerdenoise_dsp::analysis::Framing;
use wienerdenoise_dsp::model::serialize_gmm;
use wienerdenoise_dsp::{Denoiser, DenoiserConfig};
use wienerdenoise_offline::gmm_training::*;

const SAMPLE_RATE_HZ: u32 = 8000;
const FFT_SIZE: usize = 512;

fn read_samples(path: &str) -> io::Result<Vec<f32>> {
    Ok(fs::read(path)?
        .as_chunks()
        .0
        .iter()
        .map(|bytes| f32::from_ne_bytes(*bytes))
        .collect())
}

fn collect_frames(
    config: &GmmTrainingConfig,
    framing: &Framing,
    path: &str,
) -> io::Result<FrameReservoir> {
    let mut collector = FrameCollector::with_framing(config, 0, framing, SAMPLE_RATE_HZ, 1);
    let mut reservoir = FrameReservoir::default();
    collector.analyze_block(&read_samples(path)?);
    reservoir.take_frames(&mut collector);
    Ok(reservoir)
}

fn main() -> Result<(), Box<dyn Error>> {
    let hann: Vec<f64> = (0..160)
        .map(|index| (PI * f64::from(index) / 160.0).sin().powi(2))
        .collect();
    let framing = Framing::new(&hann, 80, FFT_SIZE)?;
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["train", model_path, domain, speech_path, noise_path] => {
            let config = GmmTrainingConfig {
                sample_rate_hz: SAMPLE_RATE_HZ,
                bin_hz: SAMPLE_RATE_HZ as f32 / FFT_SIZE as f32,
                speech_component_count: 6,
                noise_component_count: 9,
                domain: match *domain {
                    "power" => ClusteringDomain::Power,
                    _ => ClusteringDomain::Log,
                },
                seed: 0,
            };
            let noise_model =
                fit_noise_model(&config, &collect_frames(&config, &framing, noise_path)?)?;
            let speech_means =
                fit_speech_means(&config, &collect_frames(&config, &framing, speech_path)?)?;
            fs::write(
                model_path,
                serialize_gmm(add_speech_means(noise_model, speech_means)),
            )?;
        }
        ["clean", model_path, settings, paths @ ..] => {
            let model_path = (*model_path != "-").then_some(Path::new(model_path));
            let config = DenoiserConfig::load(settings.parse()?, model_path)?;
            for [input_path, output_path] in paths.as_chunks().0 {
                let mut denoiser =
                    Denoiser::with_framing(&config, framing.clone(), SAMPLE_RATE_HZ, 1)?;
                let denoised = denoiser.denoise_clip(&read_samples(input_path)?);
                fs::write(output_path, bytemuck::cast_slice(&denoised))?;
            }
        }
        _ => return Err("invalid arguments; see the top of examples/paper.rs".into()),
    }
    Ok(())
}
