//! Typed ffprobe output.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};

use super::{FfmpegCommand, FfmpegInput};
use crate::{MediaError, SampleFormat};

pub(crate) type Tags = BTreeMap<String, String>;

const LOSSLESS_CODECS: [&str; 12] = [
    "alac",
    "ape",
    "flac",
    "mlp",
    "mp4als",
    "ralf",
    "shorten",
    "tak",
    "truehd",
    "tta",
    "wavpack",
    "wmalossless",
];
/// Formats whose duration is a field of the header, or follows from one. In other formats it is
/// an estimate, and a shorter stream is no evidence of damage.
const EXACT_DURATION_FORMATS: [&str; 14] = [
    "aiff", "ape", "asf", "au", "avi", "caf", "flac", "matroska", "mov", "mp3", "ogg", "tak",
    "tta", "wv",
];

#[derive(Debug, Deserialize)]
pub(crate) struct Probe {
    pub format: Format,
    #[serde(default)]
    pub streams: Vec<Stream>,
    #[serde(default)]
    pub chapters: Vec<Chapter>,
    #[serde(default)]
    library_versions: Vec<LibraryVersion>,
    #[serde(skip)]
    is_duration_estimated: bool,
    /// The messages from reading the header, the tags and the first packets of every stream.
    #[serde(skip)]
    pub(super) log: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct LibraryVersion {
    name: String,
    major: u32,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Format {
    format_name: String,
    #[serde(deserialize_with = "parse_string")]
    pub duration: Option<f64>,
    pub tags: Tags,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Stream {
    pub index: usize,
    pub codec_type: StreamType,
    pub codec_name: String,
    pub codec_tag_string: String,
    pub profile: String,
    sample_fmt: String,
    #[serde(deserialize_with = "parse_string")]
    pub sample_rate: Option<u32>,
    pub channels: usize,
    pub width: u32,
    bits_per_sample: u32,
    #[serde(deserialize_with = "parse_string")]
    bits_per_raw_sample: Option<u32>,
    #[serde(deserialize_with = "parse_string")]
    pub bit_rate: Option<u32>,
    #[serde(deserialize_with = "parse_string")]
    pub start_time: Option<f64>,
    #[serde(deserialize_with = "parse_string")]
    pub duration: Option<f64>,
    pub disposition: BTreeMap<String, u8>,
    pub tags: Tags,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StreamType {
    Audio,
    Video,
    Subtitle,
    Attachment,
    #[default]
    #[serde(other)]
    Data,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Chapter {
    #[serde(deserialize_with = "parse_string")]
    pub start_time: Option<f64>,
    #[serde(deserialize_with = "parse_string")]
    pub end_time: Option<f64>,
    pub tags: Tags,
}

/// ffprobe writes most numbers as strings, and an unknown value as `N/A`.
fn parse_string<'de, D: Deserializer<'de>, T: FromStr>(input: D) -> Result<Option<T>, D::Error> {
    Ok(String::deserialize(input)?.parse().ok())
}

impl Probe {
    pub fn run(input: &FfmpegInput) -> Result<Self, MediaError> {
        let name = input.name.clone();
        let mut command = FfmpegCommand::new_ffprobe(&name);
        command.add_arguments([
            "-show_format",
            "-show_streams",
            "-show_chapters",
            "-show_library_versions",
            "-of",
            "json",
        ]);
        input.add_to(&mut command)?;
        let (json, exit) = command
            .spawn()?
            .collect_output()
            .map_err(MediaError::wrap_read(&name))?;
        if let Some(line) = exit.find_line("not on whitelist") {
            let format = line.split(':').next().unwrap_or_default().into();
            return Err(MediaError::ForbiddenFormat { name, format });
        }
        if !exit.is_success {
            // The first lines are warnings about the detection. The last ones state the cause.
            let log = exit.log[exit.log.len().saturating_sub(2)..].join("; ");
            return Err(MediaError::UnrecognizedFormat { name, log });
        }
        let mut probe: Self = serde_json::from_str(&String::from_utf8_lossy(&json))
            .map_err(|error| MediaError::wrap_read(&name)(error.into()))?;
        probe.is_duration_estimated = exit.find_line("Estimating duration").is_some();
        probe.log = exit.log;
        Ok(probe)
    }

    /// The first of the demuxer's names, such as `mov` or `matroska`.
    pub fn demuxer(&self) -> &str {
        self.format
            .format_name
            .split(',')
            .next()
            .unwrap_or_default()
    }

    pub fn is_ffmpeg_older_than_6(&self) -> bool {
        self.library_versions
            .iter()
            .any(|library| library.name == "libavformat" && library.major < 60)
    }

    pub fn audio_streams(&self) -> impl Iterator<Item = &Stream> {
        self.streams
            .iter()
            .filter(|stream| stream.codec_type == StreamType::Audio)
    }

    pub fn has_video(&self) -> bool {
        self.streams.iter().any(Stream::is_moving_picture)
    }

    /// The earliest start of the streams that `is_selected` accepts. A negative start is only
    /// codec delay, so it counts as 0.
    pub fn find_start_seconds(&self, is_selected: impl Fn(&Stream) -> bool) -> Option<f64> {
        self.streams
            .iter()
            .filter(|stream| is_selected(stream))
            .filter_map(|stream| Some(stream.start_time?.max(0.0)))
            .reduce(f64::min)
    }

    /// The duration of `stream` that the file declares, if it declares one.
    pub fn get_declared_seconds(&self, stream: &Stream) -> Option<f64> {
        if self.is_duration_estimated || !EXACT_DURATION_FORMATS.contains(&self.demuxer()) {
            return None;
        }
        let is_only_stream = self
            .streams
            .iter()
            .filter(|other| !other.is_cover_art())
            .count()
            == 1;
        let start_seconds = stream.start_time.unwrap_or(0.0).max(0.0);
        match self.demuxer() {
            // These declare the end time, and only for the whole file or in a tag.
            "matroska" | "asf" => {
                let tag_seconds = stream.find_tag("duration").and_then(parse_clock_time);
                let file_seconds = self.format.duration;
                let end_seconds = match (tag_seconds, file_seconds) {
                    // An editor may have copied the tag from a longer file.
                    (Some(tag_seconds), Some(file_seconds)) => tag_seconds.min(file_seconds),
                    _ => file_seconds.filter(|_| is_only_stream)?,
                };
                Some(end_seconds - start_seconds)
            }
            // The duration of a live capture includes the time before the capture.
            "ogg" | "flac" if start_seconds > 0.0 => Some(stream.duration? - start_seconds),
            _ => stream.duration,
        }
    }
}

impl Stream {
    pub fn has_disposition(&self, name: &str) -> bool {
        self.disposition.get(name) == Some(&1)
    }

    pub fn is_cover_art(&self) -> bool {
        self.has_disposition("attached_pic")
    }

    pub fn is_moving_picture(&self) -> bool {
        self.codec_type == StreamType::Video && !self.is_cover_art()
    }

    pub fn find_tag(&self, key: &str) -> Option<&str> {
        let (_, value) = self
            .tags
            .iter()
            .find(|(other, _)| other.eq_ignore_ascii_case(key))?;
        Some(value)
    }

    pub fn is_linear_pcm(&self) -> bool {
        self.codec_name.starts_with("pcm_") && !self.codec_name.ends_with("law")
    }

    pub fn is_lossless(&self) -> bool {
        self.is_linear_pcm() || LOSSLESS_CODECS.contains(&self.codec_name.as_str())
    }

    /// The narrowest format that holds the stream's samples.
    pub fn get_sample_format(&self) -> SampleFormat {
        if self.codec_name.starts_with("dsd_") || self.codec_name == "dst" {
            return SampleFormat::S24;
        }
        if !self.is_lossless() {
            return SampleFormat::S16;
        }
        let bit_count = self.bits_per_raw_sample.unwrap_or(self.bits_per_sample);
        match (self.sample_fmt.trim_end_matches('p'), bit_count) {
            ("flt", _) => SampleFormat::F32,
            ("dbl", _) => SampleFormat::F64,
            ("u8", _) => SampleFormat::U8,
            ("s16", _) => SampleFormat::S16,
            ("s64", _) => SampleFormat::S64,
            (_, 1..=24) => SampleFormat::S24,
            _ => SampleFormat::S32,
        }
    }
}

/// Parses `HH:MM:SS.fraction`.
fn parse_clock_time(text: &str) -> Option<f64> {
    text.split(':').try_fold(0.0, |seconds, field| {
        Some(60.0 * seconds + field.parse::<f64>().ok()?)
    })
}
