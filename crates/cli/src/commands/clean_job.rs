//! Cleans one file.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use wienerdenoise_dsp::{Denoiser, DenoiserConfig, Method};
use wienerdenoise_media::{AtomicOutputFile, Output, Source};

use super::clean::Args;
use crate::args::noise_source::NoiseSource;
use crate::args::output_paths::Job;
use crate::args::track_selection::select_tracks;
use crate::processing::{
    KeepRanges, LevelPolicy, SegmentConfig, TrackInput, TrackOutput, denoise_in_segments,
};
use crate::progress::{Progress, ProgressTask};
use crate::spectrogram::{Spectrogram, render_comparison};

/// What the jobs of one run share.
pub struct JobRunner<'a> {
    pub args: &'a Args,
    pub config: &'a DenoiserConfig,
    pub progress: Progress,
    pub creates_directories: bool,
    /// The number of cores for each file.
    pub thread_count: usize,
}

/// One track, ready to be processed.
struct TrackTask<'a> {
    input: TrackInput,
    output: TrackOutput,
    noise: Option<Vec<f32>>,
    /// The first track reports the progress, and is the one that is drawn.
    progress_task: Option<ProgressTask<'a>>,
    is_drawn: bool,
}

struct TrackResult {
    input_warnings: Vec<String>,
    output_warnings: Vec<String>,
    png: Option<Vec<u8>>,
}

impl JobRunner<'_> {
    pub fn clean_file(&self, job: &Job) -> Result<()> {
        let mut progress_task = Some(self.progress.start_task());
        let mut source = Source::open(&job.input)?;
        if matches!(self.args.noise_from, Some(NoiseSource::Seconds(_))) {
            source = source.into_seekable()?;
        }
        let track_indices = select_tracks(self.args.track, &source, &self.progress)?;
        let inputs = track_indices
            .iter()
            .map(|index| TrackInput::open(&source, *index))
            .collect::<Result<Vec<_>>>()?;

        if self.creates_directories
            && let Some(directory) = job.output.path().and_then(Path::parent)
        {
            std::fs::create_dir_all(directory)
                .with_context(|| format!("failed to create {}", directory.display()))?;
        }
        let picture_file = self
            .args
            .spectrogram
            .as_deref()
            .map(|path| self.create_picture_file(path))
            .transpose()?;
        let readers: Vec<_> = inputs.iter().map(TrackInput::reader).collect();
        let (output, writers) = Output::create(&job.output, &job.options, &source, &readers)?;
        self.progress
            .print_warnings(source.name(), output.diagnostics());

        let policy = self
            .args
            .output
            .loudness
            .map_or(LevelPolicy::LimitPeaks, LevelPolicy::Loudness);
        let mut tasks = Vec::new();
        for ((input, writer), track_index) in inputs.into_iter().zip(writers).zip(&track_indices) {
            tasks.push(TrackTask {
                output: TrackOutput::new(writer, &job.output, &input, policy)?,
                noise: self.read_noise(&source, *track_index, &input)?,
                input,
                progress_task: progress_task.take(),
                is_drawn: picture_file.is_some() && tasks.is_empty(),
            });
        }
        let results = self.clean_tracks(tasks)?;
        let finished_output = output.finish()?;

        for (result, track_index) in results.iter().zip(&track_indices) {
            let suffix = if results.len() > 1 {
                format!(", audio track {}", track_index + 1)
            } else {
                String::new()
            };
            self.progress.print_warnings(
                &format!("{}{suffix}", source.name()),
                &result.input_warnings,
            );
            self.progress.print_warnings(
                &format!("{}{suffix}", job.output.output_name()),
                &result.output_warnings,
            );
        }
        if let Some((file, png)) = picture_file.zip(results[0].png.as_ref()) {
            file.commit_bytes(png)?;
        }
        Ok(finished_output.commit()?)
    }

    fn create_picture_file(&self, path: &Path) -> Result<AtomicOutputFile> {
        let is_png = path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("png"));
        ensure!(
            is_png,
            "cannot write {}: a spectrogram's extension must be png",
            path.display()
        );
        Ok(AtomicOutputFile::create(path, self.args.output.force)?)
    }

    fn read_noise(
        &self,
        source: &Source,
        track_index: usize,
        input: &TrackInput,
    ) -> Result<Option<Vec<f32>>> {
        let Some(noise_source) = &self.args.noise_from else {
            return Ok(None);
        };
        let mut noise = noise_source
            .read_samples(source, track_index, input.info())
            .with_context(|| describe_noise_failure(input.name(), noise_source))?;
        noise.iter_mut().for_each(|sample| *sample *= input.scale());
        Ok(Some(noise))
    }

    /// The muxer interleaves the tracks, so they have to run at the same time.
    fn clean_tracks(&self, tasks: Vec<TrackTask>) -> Result<Vec<TrackResult>> {
        let thread_count = self.thread_count.div_ceil(tasks.len());
        std::thread::scope(|scope| {
            let threads: Vec<_> = tasks
                .into_iter()
                .map(|task| scope.spawn(move || self.clean_track(task, thread_count)))
                .collect();
            threads
                .into_iter()
                .map(|thread| {
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        })
    }

    fn clean_track(&self, mut task: TrackTask, thread_count: usize) -> Result<TrackResult> {
        let info = *task.input.info();
        let name = task.input.name().to_owned();
        // A network only starts from the measured noise, so later segments do not need it.
        let uses_noise_profile =
            matches!(self.config.method(), Method::DecisionDirected | Method::Gmm);
        let create_denoiser = |segment_index| {
            let mut denoiser = Denoiser::new(self.config, info.sample_rate_hz, info.channel_count)?;
            if let Some((noise, noise_source)) =
                task.noise.as_ref().zip(self.args.noise_from.as_ref())
                && (segment_index == 0 || uses_noise_profile)
            {
                denoiser
                    .learn_noise(noise)
                    .with_context(|| describe_noise_failure(&name, noise_source))?;
            }
            Ok(denoiser)
        };
        let segment_config = SegmentConfig {
            info,
            create_denoiser: &create_denoiser,
            needs_priming: task.noise.is_none(),
            keep_ranges: &KeepRanges::new(&self.args.keep, &info),
            thread_count,
        };

        let mut before = task.is_drawn.then(|| Spectrogram::new(&info));
        let mut after = task.is_drawn.then(|| Spectrogram::new(&info));
        let read_block = || {
            let block = task.input.read_block()?;
            if let Some((spectrogram, block)) = before.as_mut().zip(block.as_ref()) {
                spectrogram.add_block(block);
            }
            if let Some(progress_task) = &mut task.progress_task {
                progress_task.set_fraction(task.input.reader().estimate_progress());
            }
            Ok(block)
        };
        let write_block = |mut block: Vec<f32>| {
            if let Some(spectrogram) = &mut after {
                spectrogram.add_block(&block);
            }
            task.output.write_block(&mut block)
        };
        denoise_in_segments(&segment_config, read_block, write_block)?;

        let mut input_warnings = task.input.collect_warnings();
        let seconds = info.convert_frames_to_seconds(task.input.reader().position());
        for range in self.args.keep.iter().filter(|range| range.start >= seconds) {
            input_warnings.push(format!(
                "--keep starts at {} s, after the end at {seconds:.2} s",
                range.start
            ));
        }
        Ok(TrackResult {
            input_warnings,
            output_warnings: task.output.finish()?,
            png: before
                .zip(after)
                .map(|(before, after)| render_comparison(&before, &after))
                .transpose()?,
        })
    }
}

fn describe_noise_failure(input_name: &str, noise_source: &NoiseSource) -> String {
    format!("cannot clean {input_name} with the noise from {noise_source}")
}
