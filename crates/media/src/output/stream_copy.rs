//! Decides what happens to each stream of the source that is not processed.

use super::Container;
use super::container::Capacity;
use crate::ffmpeg::{Stream, StreamType};

const TEXT_SUBTITLE_CODECS: [&str; 6] = ["ass", "mov_text", "ssa", "subrip", "text", "webvtt"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StreamAction {
    Copy,
    /// Text subtitles are converted to the container's format with this encoder.
    Convert(&'static str),
    /// The stream is stored in another way, or the user asked for an audio-only file.
    Skip,
    /// The container cannot hold the stream, and the user is told so.
    Omit,
}

pub(super) fn select_action(
    stream: &Stream,
    container: &Container,
    has_same_container: bool,
) -> StreamAction {
    let muxer = container.muxer;
    if stream.is_cover_art() {
        // Other containers store pictures in their tags, or as attachments.
        let is_supported =
            ["mjpeg", "png"].contains(&stream.codec_name.as_str()) && stream.width > 0;
        return match muxer {
            "flac" | "ipod" | "mp4" if is_supported => StreamAction::Copy,
            "mp3" | "mp2" | "adts" | "aiff" | "ogg" | "matroska" => StreamAction::Skip,
            _ => StreamAction::Omit,
        };
    }
    let keeps_other_streams = match container.capacity {
        Capacity::OneAudioTrack => false,
        Capacity::AudioTracks => has_same_container,
        Capacity::Video => true,
    };
    if !keeps_other_streams {
        return StreamAction::Skip;
    }
    match stream.codec_type {
        // The muxer creates chapter and timecode tracks from the metadata.
        StreamType::Data if ["text", "tmcd"].contains(&stream.codec_tag_string.as_str()) => {
            StreamAction::Skip
        }
        // Ogg Skeleton is an index of the old file.
        StreamType::Data if muxer == "ogg" => StreamAction::Skip,
        _ if stream.codec_name.is_empty() && stream.codec_type != StreamType::Attachment => {
            StreamAction::Omit
        }
        StreamType::Video | StreamType::Audio => StreamAction::Copy,
        StreamType::Subtitle => select_subtitle_action(stream, muxer, has_same_container),
        StreamType::Attachment if muxer == "matroska" => StreamAction::Copy,
        // GoPro telemetry is the only data track that ffmpeg can write to MP4.
        StreamType::Data if stream.codec_tag_string == "gpmd" && container.demuxer == "mov" => {
            StreamAction::Copy
        }
        StreamType::Data if muxer == "mpegts" && has_same_container => StreamAction::Copy,
        StreamType::Attachment | StreamType::Data => StreamAction::Omit,
    }
}

fn select_subtitle_action(stream: &Stream, muxer: &str, has_same_container: bool) -> StreamAction {
    let codec = stream.codec_name.as_str();
    let text_codec = match muxer {
        "matroska" if codec == "mov_text" => "subrip",
        "matroska" if codec != "eia_608" => return StreamAction::Copy,
        "mov" if codec == "eia_608" => return StreamAction::Copy,
        "mp4" if codec == "dvd_subtitle" => return StreamAction::Copy,
        "mp4" | "mov" | "ipod" | "3gp" => "mov_text",
        "webm" => "webvtt",
        _ if has_same_container => return StreamAction::Copy,
        _ => return StreamAction::Omit,
    };
    if codec == text_codec {
        StreamAction::Copy
    } else if TEXT_SUBTITLE_CODECS.contains(&codec) {
        StreamAction::Convert(text_codec)
    } else {
        StreamAction::Omit
    }
}

/// Names a stream for a message.
pub(super) fn describe_stream(stream: &Stream) -> String {
    let kind = if stream.is_cover_art() {
        "cover art".into()
    } else {
        format!("{:?}", stream.codec_type).to_lowercase()
    };
    let codec = if stream.codec_name.is_empty() {
        &stream.codec_tag_string
    } else {
        &stream.codec_name
    };
    format!("stream {} ({kind}, {codec})", stream.index)
}
