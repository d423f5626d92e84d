//! `wienerdenoise clean`: its arguments, and the run over all of its files.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser};
use rayon::prelude::*;
use wienerdenoise_dsp::{DenoiserConfig, Settings};
use wienerdenoise_media::MediaError;

use super::clean_job::JobRunner;
use crate::args::noise_source::NoiseSource;
use crate::args::output::OutputArgs;
use crate::args::output_paths::{Job, Plan, describe_existing_output, plan_jobs};
use crate::args::settings::SettingsArgs;
use crate::args::time_range::parse_time_range;
use crate::args::track_selection::TrackSelection;
use crate::diagnostics::{print_error, print_message, print_warning};
use crate::progress::Progress;

const EXAMPLES: &str = "Examples:
  # Clean a recording
  wienerdenoise clean noisy.wav clean.wav
  # Clean a video's audio, and copy everything else
  wienerdenoise clean talk.mp4 talk-clean.mp4
  # Remove at most 12 dB of noise, keep the intro music, and normalize for a podcast
  wienerdenoise clean episode.wav episode.mp3 --max-reduction 12 --keep 0-0:25 --loudness -16
  # Mirror a directory tree, and resume an interrupted run
  wienerdenoise clean recordings/ cleaned/ --skip-existing
  # Filter a pipe
  arecord -f cd | wienerdenoise clean - - --format flac > live.flac";

/// Remove the noise from recordings and videos
#[derive(clap::Args)]
#[command(override_usage = "wienerdenoise clean [OPTIONS] <IN>... <OUT>", after_long_help = EXAMPLES)]
pub struct Args {
    /// Audio files, videos or directories, then OUT: a file, whose extension selects its format, or
    /// a directory. End a new directory's name with /. Use - for standard input or output
    // With two lists, clap would reject a flag between the paths.
    #[arg(value_name = "IN... OUT", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    settings: SettingsArgs,
    /// Leave a range unchanged, such as 0-25, 1:02-1:30 or 58:00- (to the end). Repeatable
    #[arg(long, value_name = "START-END", value_parser = parse_keep_range, help_heading = "Input")]
    pub(super) keep: Vec<Range<f64>>,
    /// Measure the noise in a pause, such as 0-1.5 or 1:02-1:04, or in another recording
    #[arg(long, value_name = "START-END|FILE", help_heading = "Input")]
    #[arg(value_parser = OsStringValueParser::new().map(<NoiseSource as From<OsString>>::from))]
    pub(super) noise_from: Option<NoiseSource>,
    /// The audio track to clean, counted from 1, or all [default: the file's default track]
    #[arg(long, value_name = "N|all", help_heading = "Input")]
    pub(super) track: Option<TrackSelection>,
    #[command(flatten)]
    pub(super) output: OutputArgs,
    /// Skip each input whose output exists, to resume an interrupted run
    #[arg(long, conflicts_with = "force", help_heading = "Output")]
    skip_existing: bool,
    /// Draw the recording before and after
    #[arg(long, value_name = "PNG", help_heading = "Output")]
    pub(super) spectrogram: Option<PathBuf>,
}

fn parse_keep_range(text: &str) -> Result<Range<f64>> {
    let range = parse_time_range(text).context("expected START-END, such as 0-25 or 1:02-1:30")?;
    ensure!(!range.is_empty(), "the range must end after it starts");
    Ok(range)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Cleaned,
    OutputExists,
    NoAudio,
    Failed,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let plan = plan_jobs(&self.paths, &self.output)?;
        let settings = self.settings.apply_overrides(Settings::default());
        let config = DenoiserConfig::load(settings, self.settings.model_path.as_deref())?;
        config.warnings().into_iter().for_each(print_warning);
        ensure!(
            plan.jobs.len() == 1 || self.spectrogram.is_none(),
            "--spectrogram takes one input at a time"
        );

        let core_count = std::thread::available_parallelism().map_or(1, usize::from);
        let runner = JobRunner {
            args: &self,
            config: &config,
            progress: Progress::new("Cleaning", plan.jobs.len()),
            creates_directories: plan.has_output_directory,
            thread_count: core_count.div_ceil(plan.jobs.len().max(1)),
        };
        match &plan.jobs[..] {
            [job] if !plan.has_input_directory => self.run_single_job(job, &runner),
            _ => self.run_batch(&plan, runner),
        }
    }

    fn is_skipped(&self, job: &Job) -> bool {
        self.skip_existing && job.output.path().is_some_and(|path| path.exists())
    }

    fn run_single_job(&self, job: &Job, runner: &JobRunner) -> Result<()> {
        if self.is_skipped(job) {
            print_message(format_args!(
                "skipped {}: {} exists",
                job.input.input_name(),
                job.output.output_name()
            ));
            return Ok(());
        }
        if let (Some(input), Some(output)) = (job.input.path(), job.output.path())
            && !self.output.force
            && !runner.creates_directories
            && input != output
            && input.is_file()
            && output.is_file()
        {
            bail!(describe_existing_output(input, output));
        }
        runner.clean_file(job)
    }

    /// A failure of one file is reported, and does not stop the others.
    fn run_batch(&self, plan: &Plan, runner: JobRunner) -> Result<()> {
        plan.listing_errors.iter().for_each(print_error);
        let run_job = |job: &Job| {
            if self.is_skipped(job) {
                drop(runner.progress.start_task());
                return Outcome::OutputExists;
            }
            let Err(error) = runner.clean_file(job) else {
                return Outcome::Cleaned;
            };
            if job.is_discovered
                && matches!(error.downcast_ref(), Some(MediaError::NoAudioTrack { .. }))
            {
                return Outcome::NoAudio;
            }
            runner.progress.suspend_bar(|| print_error(&error));
            Outcome::Failed
        };
        let outcomes: Vec<Outcome> = plan.jobs.iter().par_bridge().map(run_job).collect();
        drop(runner);

        let count = |expected| {
            outcomes
                .iter()
                .filter(|outcome| **outcome == expected)
                .count()
        };
        let failure_count = count(Outcome::Failed) + plan.listing_errors.len();
        let mut summary = format!("{} cleaned", count(Outcome::Cleaned));
        for (skipped_count, reason) in [
            (count(Outcome::OutputExists), "output exists"),
            (count(Outcome::NoAudio) + plan.other_file_count, "not audio"),
        ] {
            if skipped_count > 0 {
                summary += &format!(", {skipped_count} skipped ({reason})");
            }
        }
        let total_count = outcomes.len() + plan.listing_errors.len();
        ensure!(
            failure_count == 0,
            "{failure_count} of {total_count} files failed, {summary}"
        );
        if plan.has_input_directory || self.skip_existing {
            print_message(summary);
        }
        Ok(())
    }
}
