//! `wienerdenoise deconvolve`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use wienerdenoise_media::{AudioStreamInfo, Endpoint, Output, Source};
use wienerdenoise_offline::deconvolution::{
    Deconvolver, ImpulseResponse, MAX_RESPONSE_SECONDS, PriorSnr, PriorSnrEstimator,
};

use crate::args::output::OutputArgs;
use crate::args::track_selection::{TrackSelection, select_tracks};
use crate::processing::{LevelPolicy, TrackInput, TrackOutput};
use crate::progress::Progress;

const SNR_RANGE_DB: RangeInclusive<f32> = -40.0..=120.0;
/// A larger error from truncating the inverse filter gets a warning.
const MAX_TRUNCATION_DB: f32 = -60.0;

const EXAMPLES: &str = "Examples:
  # Undo the filtering of a wall, then remove the remaining noise
  wienerdenoise deconvolve muffled.wav restored.wav --response wall.wav
  wienerdenoise clean restored.wav clean.wav";

/// Undo a known filter: a muffled microphone, a wall, a room
#[derive(clap::Args)]
#[command(after_long_help = EXAMPLES)]
pub struct Args {
    /// An audio file or a video, or - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The result, whose extension selects its format, or - for standard output
    #[arg(value_name = "OUT")]
    output_path: PathBuf,
    /// The filter's impulse response, with one channel or with the recording's channel count
    #[arg(long, value_name = "FILE")]
    response: PathBuf,
    /// The ratio of the unfiltered speech to the noise, in dB [default: estimated for each frequency]
    #[arg(long, value_name = "DB", allow_negative_numbers = true, value_parser = parse_snr)]
    snr: Option<f32>,
    /// The audio track to process, counted from 1 [default: the file's default track]
    #[arg(long, value_name = "N")]
    track: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    output: OutputArgs,
}

fn parse_snr(text: &str) -> Result<f32> {
    text.parse()
        .ok()
        .filter(|db| SNR_RANGE_DB.contains(db))
        .with_context(|| {
            format!(
                "expected a number from {} to {}",
                SNR_RANGE_DB.start(),
                SNR_RANGE_DB.end()
            )
        })
}

impl Args {
    pub fn run(self) -> Result<()> {
        let endpoint = Endpoint::from_argument(&self.output_path);
        let options = self.output.build_options(&endpoint)?;
        let progress = Progress::new("Deconvolving", 1 + usize::from(self.snr.is_none()));
        let source = Source::open(&Endpoint::from_argument(&self.input))?.into_seekable()?;
        let selection = self
            .track
            .map(|number| TrackSelection::Number(number.get()));
        let track_index = select_tracks(selection, &source, &progress)?[0];
        let mut input = TrackInput::open(&source, track_index)?;
        let responses = self
            .read_responses(input.info())
            .with_context(|| format!("cannot use the response {}", self.response.display()))?;
        let (output, mut writers) =
            Output::create(&endpoint, &options, &source, &[input.reader()])?;
        progress.print_warnings(source.name(), output.diagnostics());

        let snrs = match self.snr {
            Some(db) => vec![PriorSnr::from_constant_db(db); responses.len()],
            None => estimate_snrs(
                TrackInput::open(&source, track_index)?,
                &responses,
                &progress,
            )?,
        };
        let filters: Vec<_> = responses.into_iter().zip(snrs).collect();
        let mut deconvolver = Deconvolver::new(&filters, input.info().channel_count);
        if deconvolver.truncation_db() > MAX_TRUNCATION_DB {
            let warning = format!(
                "the inverse filter is truncated (error {:.0} dB, limit {MAX_TRUNCATION_DB} dB); reduce --snr",
                deconvolver.truncation_db()
            );
            progress.print_warnings(&self.response.display().to_string(), [warning]);
        }

        let policy = self
            .output
            .loudness
            .map_or(LevelPolicy::ScaleToFit, LevelPolicy::Loudness);
        let mut track_output = TrackOutput::new(writers.remove(0), &endpoint, &input, policy)?;
        let mut progress_task = progress.start_task();
        let mut restored = Vec::new();
        while let Some(block) = input.read_block()? {
            deconvolver.process_block(&block, &mut restored);
            track_output.write_block(&mut restored)?;
            restored.clear();
            progress_task.set_fraction(input.reader().estimate_progress());
        }
        deconvolver.drain_buffers(&mut restored);
        track_output.write_block(&mut restored)?;
        progress.print_warnings(source.name(), input.collect_warnings());
        progress.print_warnings(&endpoint.output_name(), track_output.finish()?);
        Ok(output.finish()?.commit()?)
    }

    /// Returns one response for all channels, or one for each.
    fn read_responses(&self, recording: &AudioStreamInfo) -> Result<Vec<ImpulseResponse>> {
        let mut reader =
            Source::open(&Endpoint::Path(self.response.clone()))?.open_default_reader()?;
        let info = *reader.info();
        ensure!(
            [1, recording.channel_count].contains(&info.channel_count),
            "the response has {} channels; expected 1, or the recording's {}",
            info.channel_count,
            recording.channel_count
        );
        // Reading past the limit makes an overlong response an error, not a truncation.
        let samples = reader.read_at_least(f64::from(MAX_RESPONSE_SECONDS) + 0.1)?;
        (0..info.channel_count)
            .map(|channel| {
                let taps = extract_channel(&samples, channel, info.channel_count);
                Ok(ImpulseResponse::new(
                    &taps,
                    info.sample_rate_hz,
                    recording.sample_rate_hz,
                )?)
            })
            .collect()
    }
}

/// The first pass through the recording. A single response gets one estimate over all channels.
fn estimate_snrs(
    mut input: TrackInput,
    responses: &[ImpulseResponse],
    progress: &Progress,
) -> Result<Vec<PriorSnr>> {
    let info = *input.info();
    let mut progress_task = progress.start_task();
    let mut estimators = responses
        .iter()
        .map(|_| PriorSnrEstimator::new(info.sample_rate_hz, info.channel_count / responses.len()))
        .collect::<Result<Vec<_>, _>>()?;
    while let Some(block) = input.read_block()? {
        for (index, estimator) in estimators.iter_mut().enumerate() {
            estimator.analyze_block(&extract_channel(&block, index, responses.len()));
        }
        progress_task.set_fraction(input.reader().estimate_progress());
    }
    Ok(estimators
        .iter()
        .zip(responses)
        .map(|(estimator, response)| estimator.estimate_prior_snr(response))
        .collect())
}

fn extract_channel(samples: &[f32], channel: usize, channel_count: usize) -> Vec<f32> {
    samples
        .iter()
        .skip(channel)
        .step_by(channel_count)
        .copied()
        .collect()
}
