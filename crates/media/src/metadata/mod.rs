//! Tags, chapters and cover art, and their form in each container.

mod ffmetadata;
mod id3_tag;
mod mp4_tags;
mod picture;
mod wav_chunks;

pub(crate) use ffmetadata::encode_ffmetadata;
pub(crate) use id3_tag::build_id3_tag;
pub(crate) use mp4_tags::{add_freeform_tags, find_custom_tags};
pub(crate) use picture::{Picture, extract_pictures};
pub(crate) use wav_chunks::build_wav_chunks;

use crate::ffmpeg::{Stream, Tags};
use crate::{MediaError, Source};

/// Lowercase prefixes of keys that describe the old encoding or its level, not the recording.
const STALE_KEY_PREFIXES: [&str; 13] = [
    "_statistics_",
    "compatible_brands",
    "itunnorm",
    "itunsmpb",
    "major_brand",
    "minor_version",
    "number_of_bytes",
    "number_of_frames",
    "r128_",
    "replaygain_",
    "mp3gain_",
    "vendor_id",
    "waveformatextensible_channel_mask",
];
const STALE_KEYS: [&str; 6] = [
    "bps",
    "bps-eng",
    "duration",
    "duration-eng",
    "encoder",
    "tlen",
];

/// The metadata of a recording, under ffmpeg's key names.
#[derive(Default)]
pub(crate) struct Metadata {
    pub tags: Vec<Tag>,
    pub chapters: Vec<Chapter>,
}

#[derive(Clone)]
pub(crate) struct Tag {
    pub key: String,
    pub value: String,
}

pub(crate) struct Chapter {
    pub start_ms: u64,
    pub end_ms: u64,
    pub title: Option<String>,
}

impl Metadata {
    /// Chapter times become relative to `origin_seconds`.
    pub fn collect(
        source: &Source,
        stream: &Stream,
        origin_seconds: f64,
    ) -> Result<Self, MediaError> {
        let probe = source.probe()?;
        let mut tags = filter_tags(&probe.format.tags);
        if probe.demuxer() == "ogg" {
            // Ogg has no tags for the whole file.
            tags.extend(filter_tags(&stream.tags));
        }
        for tag in &mut tags {
            // ffmpeg appends ID3's language code, as in `lyrics-eng`.
            if tag.key.starts_with("lyrics-") {
                tag.key = "lyrics".into();
            }
        }
        for tag in id3_tag::read_wav_id3_tags(source) {
            if !tags.iter().any(|other| other.has_key(&tag.key)) {
                tags.push(tag);
            }
        }
        let convert_to_ms = |seconds: Option<f64>| {
            (1000.0 * (seconds.unwrap_or(0.0) - origin_seconds)).round() as u64
        };
        let chapters = probe.chapters.iter().map(|chapter| Chapter {
            start_ms: convert_to_ms(chapter.start_time),
            end_ms: convert_to_ms(chapter.end_time).max(convert_to_ms(chapter.start_time)),
            title: filter_tags(&chapter.tags)
                .into_iter()
                .find(|tag| tag.has_key("title"))
                .map(|tag| tag.value),
        });
        Ok(Self {
            tags,
            chapters: chapters.collect(),
        })
    }
}

impl Tag {
    pub fn has_key(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }
}

/// The tags that remain true after the audio has been processed and encoded again.
pub(crate) fn filter_tags(tags: &Tags) -> Vec<Tag> {
    tags.iter()
        .filter(|(key, _)| !is_stale_key(key))
        .map(|(key, value)| Tag {
            key: key.clone(),
            value: value.clone(),
        })
        .collect()
}

fn is_stale_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    STALE_KEYS.contains(&key.as_str())
        || STALE_KEY_PREFIXES
            .iter()
            .any(|prefix| key.starts_with(prefix))
}
