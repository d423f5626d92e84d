//! The flags that describe an output file.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};
use wienerdenoise_media::{Container, Endpoint, OutputOptions};

const BIT_RATES_KBPS: RangeInclusive<f64> = 6.0..=2048.0;
const LOUDNESS_TARGETS_LUFS: RangeInclusive<f64> = -70.0..=-5.0;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Replace files that exist
    #[arg(short, long)]
    pub force: bool,
    /// The format for a directory or standard output, as an extension: wav, flac, mp3, opus, m4a,
    /// mkv, ... [default: each input's own in a directory; wav on standard output]
    #[arg(long, value_name = "EXTENSION", value_parser = parse_format)]
    pub format: Option<String>,
    /// The bit rate of a lossy codec, such as 128k [default: at least the input's]
    #[arg(long, value_name = "KBIT/S", value_parser = parse_bit_rate)]
    bitrate: Option<u32>,
    /// Normalize to this EBU R 128 loudness, such as -16, with true peaks below -1 dBTP
    #[arg(long, value_name = "LUFS", allow_negative_numbers = true, value_parser = parse_loudness)]
    pub loudness: Option<f64>,
}

impl OutputArgs {
    /// The options for an output that the user has named.
    pub fn build_options(&self, output: &Endpoint) -> Result<OutputOptions> {
        let requested = self
            .format
            .as_deref()
            .and_then(Container::find_by_extension);
        let container = match output.path() {
            None => requested.unwrap_or(Container::WAV),
            Some(path) => {
                let container = Container::find_by_path(path).with_context(|| {
                    format!(
                        "cannot write {}: its extension must be one of {}",
                        path.display(),
                        Container::list_extensions()
                    )
                })?;
                ensure!(
                    requested.is_none_or(|requested| requested == container),
                    "--format conflicts with the extension of {}; it is for a directory or standard output",
                    path.display()
                );
                container
            }
        };
        Ok(OutputOptions {
            container,
            may_replace: self.force,
            bit_rate: self.bitrate,
            keeps_wav_codec: false,
        })
    }
}

fn parse_format(text: &str) -> Result<String> {
    Container::find_by_extension(text)
        .map(|_| text.to_ascii_lowercase())
        .with_context(|| format!("expected one of {}", Container::list_extensions()))
}

/// Parses `128`, `128k` or `128000` to bit/s.
fn parse_bit_rate(text: &str) -> Result<u32> {
    let kbps = match text.strip_suffix(['k', 'K']) {
        Some(number) => number.parse().ok(),
        None => text.parse::<f64>().ok().map(|value| {
            if value > *BIT_RATES_KBPS.end() {
                value / 1000.0
            } else {
                value
            }
        }),
    };
    kbps.filter(|kbps| BIT_RATES_KBPS.contains(kbps))
        .map(|kbps| (1000.0 * kbps).round() as u32)
        .with_context(|| {
            format!(
                "expected {}k to {}k",
                BIT_RATES_KBPS.start(),
                BIT_RATES_KBPS.end()
            )
        })
}

fn parse_loudness(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|lufs| LOUDNESS_TARGETS_LUFS.contains(lufs))
        .with_context(|| {
            format!(
                "expected a number from {} to {}",
                LOUDNESS_TARGETS_LUFS.start(),
                LOUDNESS_TARGETS_LUFS.end()
            )
        })
}
