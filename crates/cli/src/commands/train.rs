//! `wienerdenoise train`.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use clap::builder::{RangedI64ValueParser, RangedU64ValueParser};
use rayon::prelude::*;
use wienerdenoise_dsp::SAMPLE_RATES_HZ;
use wienerdenoise_dsp::model::{Gmm, serialize_gmm};
use wienerdenoise_media::{AtomicOutputFile, Endpoint, Source};
use wienerdenoise_offline::gmm_training::{
    FrameCollector, FrameReservoir, GmmTrainingConfig, add_speech_means, fit_noise_model,
    fit_speech_means, interpolate_built_in_speech_means,
};

use crate::args::discovery::expand_directories;
use crate::args::track_selection::select_tracks;
use crate::processing::TrackInput;
use crate::progress::Progress;

const EXAMPLES: &str = "Examples:
  # Learn a noise, and remove it from a recording
  wienerdenoise train --noise fan.wav -o fan.model
  wienerdenoise clean noisy.wav clean.wav --model-path fan.model";

/// Learn a noise from recordings of it, for --method gmm
#[derive(clap::Args)]
#[command(after_long_help = EXAMPLES)]
pub struct Args {
    /// Files or directories that contain only the noise. Ten seconds is enough
    #[arg(long, value_name = "PATH", num_args = 1.., required = true)]
    noise: Vec<PathBuf>,
    /// Files or directories of clean speech [default: the built-in model's speech]
    #[arg(long, value_name = "PATH", num_args = 1..)]
    speech: Vec<PathBuf>,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Replace MODEL if it exists
    #[arg(short, long)]
    force: bool,
    /// The model covers frequencies up to half of this, or half of the recordings' lowest sample
    /// rate. It works at any sample rate
    #[arg(long, value_name = "HZ", value_parser = build_rate_parser(), help_heading = "Expert settings")]
    #[arg(default_value_t = GmmTrainingConfig::default().sample_rate_hz)]
    rate: u32,
    /// The number of components of the speech mixture
    #[arg(long, value_name = "N", requires = "speech", value_parser = build_component_parser())]
    #[arg(default_value_t = GmmTrainingConfig::default().speech_component_count, help_heading = "Expert settings")]
    speech_components: usize,
    /// The number of components of the noise mixture
    #[arg(long, value_name = "N", value_parser = build_component_parser())]
    #[arg(default_value_t = GmmTrainingConfig::default().noise_component_count, help_heading = "Expert settings")]
    noise_components: usize,
    /// The random seed. The same recordings and seed give the same model
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        help_heading = "Expert settings"
    )]
    seed: u64,
}

fn build_rate_parser() -> RangedI64ValueParser<u32> {
    (i64::from(*SAMPLE_RATES_HZ.start())..=i64::from(*SAMPLE_RATES_HZ.end())).into()
}

fn build_component_parser() -> RangedU64ValueParser<usize> {
    (1..=Gmm::MAX_COMPONENT_COUNT as u64).into()
}

impl Args {
    pub fn run(self) -> Result<()> {
        let config = GmmTrainingConfig {
            sample_rate_hz: self.rate,
            speech_component_count: self.speech_components,
            noise_component_count: self.noise_components,
            seed: self.seed,
            ..GmmTrainingConfig::default()
        };
        let noise_files = expand_directories(&self.noise)?;
        let speech_files = expand_directories(&self.speech)?;
        // An empty file, such as one from `mktemp`, has nothing to lose.
        let is_empty = self.output.metadata().is_ok_and(|file| file.len() == 0);
        let output = AtomicOutputFile::create(&self.output, self.force || is_empty)?;

        let progress = Progress::new("Reading", noise_files.len() + speech_files.len() + 1);
        let noise_frames = collect_frames(&config, &noise_files, &progress)?;
        let speech_frames = collect_frames(&config, &speech_files, &progress)?;
        progress.set_message("Fitting");
        let fit_noise = || {
            fit_noise_model(&config, &noise_frames)
                .with_context(|| format!("cannot learn noise from {}", join_paths(&self.noise)))
        };
        let fit_speech = || match &self.speech[..] {
            [] => Ok(interpolate_built_in_speech_means(&config)),
            paths => fit_speech_means(&config, &speech_frames)
                .with_context(|| format!("cannot learn speech from {}", join_paths(paths))),
        };
        let (noise_model, speech_means) = rayon::join(fit_noise, fit_speech);
        let gmm = add_speech_means(noise_model?, speech_means?);

        let summary = format!(
            "Wrote {}: {} speech and {} noise components, up to {} Hz",
            self.output.display(),
            gmm.speech_means.len(),
            gmm.noise_means.len(),
            gmm.bandwidth_hz()
        );
        output.commit_bytes(&serialize_gmm(gmm))?;
        drop(progress);
        println!("{summary}");
        Ok(())
    }
}

fn join_paths(paths: &[PathBuf]) -> String {
    paths
        .iter()
        .map(|path| path.display().to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

fn collect_frames(
    config: &GmmTrainingConfig,
    files: &[PathBuf],
    progress: &Progress,
) -> Result<FrameReservoir> {
    let reservoir = Mutex::new(FrameReservoir::default());
    files
        .par_iter()
        .enumerate()
        .try_for_each(|(file_index, path)| {
            let mut progress_task = progress.start_task();
            let source = Source::open(&Endpoint::from_argument(path))?;
            let mut input = TrackInput::open(&source, select_tracks(None, &source, progress)?[0])?;
            let info = *input.info();
            let mut collector =
                FrameCollector::new(config, file_index, info.sample_rate_hz, info.channel_count)
                    .with_context(|| format!("cannot learn from {}", source.name()))?;
            while let Some(block) = input.read_block()? {
                collector.analyze_block(&block);
                reservoir
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .take_frames(&mut collector);
                progress_task.set_fraction(input.reader().estimate_progress());
            }
            progress.print_warnings(source.name(), input.collect_warnings());
            anyhow::Ok(())
        })?;
    Ok(reservoir
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner))
}
