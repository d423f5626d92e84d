//! ID3v2 tags. ffmpeg writes comments and lyrics as `TXXX` frames, which players do not show,
//! and drops the frames that it does not know.

use std::io::{self, BufReader};

use id3::frame::{Chapter, Comment, ExtendedText, Lyrics, PictureType, TableOfContents};
use id3::{Content, Frame, TagLike, Version};

use super::{Metadata, Picture, Tag, extract_pictures, is_stale_key};
use crate::file_cursor::FileCursor;
use crate::{MediaError, Source};

const TEXT_FRAME_IDS: [(&str, &str); 15] = [
    ("album", "TALB"),
    ("album_artist", "TPE2"),
    ("artist", "TPE1"),
    ("compilation", "TCMP"),
    ("composer", "TCOM"),
    ("copyright", "TCOP"),
    ("date", "TDRC"),
    ("disc", "TPOS"),
    ("encoded_by", "TENC"),
    ("genre", "TCON"),
    ("grouping", "TIT1"),
    ("performer", "TPE3"),
    ("publisher", "TPUB"),
    ("title", "TIT2"),
    ("track", "TRCK"),
];
/// ID3's code for an unknown language.
const UNKNOWN_LANGUAGE: &str = "XXX";
/// A chapter's byte offset when only its time is valid.
const NO_OFFSET: u32 = u32::MAX;

/// The source's own ID3v2 tag if it has one, or else a tag made of `metadata` and the cover art.
pub(crate) fn build_id3_tag(source: &Source, metadata: &Metadata) -> Result<id3::Tag, MediaError> {
    match copy_source_tag(source) {
        Some(tag) => Ok(tag),
        None => Ok(convert_metadata(metadata, extract_pictures(source)?)),
    }
}

/// The text tags of a WAV file's `id3 ` chunk, which ffmpeg ignores if there is a `LIST` chunk too.
pub(super) fn read_wav_id3_tags(source: &Source) -> Vec<Tag> {
    let leading = source.wav_header.iter().flat_map(|header| &header.chunks);
    let trailing = source
        .wav_extent
        .iter()
        .flat_map(|extent| &extent.trailing_chunks);
    let id3_tag = leading
        .chain(trailing)
        .find(|chunk| chunk.id.eq_ignore_ascii_case(b"id3 "))
        .and_then(|chunk| id3::Tag::read_from2(io::Cursor::new(&chunk.body)).ok());
    id3_tag
        .iter()
        .flat_map(id3::Tag::frames)
        .filter_map(convert_frame)
        .filter(|tag| !is_stale_key(&tag.key))
        .collect()
}

fn convert_frame(frame: &Frame) -> Option<Tag> {
    let (key, value) = match frame.content() {
        Content::Text(text) => (
            TEXT_FRAME_IDS.iter().find(|(_, id)| *id == frame.id())?.0,
            text,
        ),
        Content::ExtendedText(text) => (text.description.as_str(), &text.value),
        Content::Comment(comment) if comment.description.is_empty() => ("comment", &comment.text),
        Content::Lyrics(lyrics) => ("lyrics", &lyrics.text),
        _ => return None,
    };
    // ID3v2.4 separates multiple values with NUL.
    Some(Tag {
        key: key.into(),
        value: value.trim_end_matches('\0').replace('\0', ";"),
    })
}

fn copy_source_tag(source: &Source) -> Option<id3::Tag> {
    let original =
        id3::Tag::read_from2(BufReader::new(FileCursor::new(&source.input.file, 0))).ok()?;
    // Only MP3 and AIFF files keep all of their metadata in this tag.
    let is_complete = ["mp3", "aac", "aiff"].contains(&source.probe().ok()?.demuxer());
    let mut tag = id3::Tag::with_version(original.version().max(Version::Id3v23));
    for frame in original.frames() {
        let key = match frame.content() {
            Content::ExtendedText(text) => &text.description,
            Content::Comment(comment) => &comment.description,
            _ => frame.id(),
        };
        // `TSSE` names the old encoder.
        if !is_stale_key(key) && key != "TSSE" {
            tag.add_frame(frame.clone());
        }
    }
    let is_encodable = tag.write_to(io::sink(), tag.version()).is_ok();
    (is_complete && is_encodable && tag.frames().next().is_some()).then_some(tag)
}

fn convert_metadata(metadata: &Metadata, pictures: Vec<Picture>) -> id3::Tag {
    let mut id3_tag = id3::Tag::with_version(Version::Id3v24);
    for tag in &metadata.tags {
        id3_tag.add_frame(convert_tag(tag));
    }
    let mut element_ids = Vec::new();
    for (index, chapter) in metadata.chapters.iter().enumerate() {
        element_ids.push(format!("chapter{index}"));
        id3_tag.add_frame(Chapter {
            element_id: element_ids[index].clone(),
            start_time: chapter.start_ms as u32,
            end_time: chapter.end_ms as u32,
            start_offset: NO_OFFSET,
            end_offset: NO_OFFSET,
            frames: chapter
                .title
                .iter()
                .map(|title| Frame::text("TIT2", title))
                .collect(),
        });
    }
    if !element_ids.is_empty() {
        // The table stores its entry count in one byte.
        element_ids.truncate(u8::MAX.into());
        id3_tag.add_frame(TableOfContents {
            element_id: "contents".into(),
            top_level: true,
            ordered: true,
            elements: element_ids,
            frames: Vec::new(),
        });
    }
    // A tag holds one picture of each type.
    let picture_types = [
        PictureType::CoverFront,
        PictureType::CoverBack,
        PictureType::Other,
    ];
    for (picture, picture_type) in pictures.into_iter().zip(picture_types) {
        id3_tag.add_frame(id3::frame::Picture {
            mime_type: picture.mime_type,
            picture_type,
            description: picture.file_name,
            data: picture.data,
        });
    }
    id3_tag
}

fn convert_tag(tag: &Tag) -> Frame {
    let text = tag.value.clone();
    if let Some((_, id)) = TEXT_FRAME_IDS.iter().find(|(key, _)| tag.has_key(key)) {
        Frame::text(id, text)
    } else if tag.has_key("comment") {
        Frame::from(Comment {
            lang: UNKNOWN_LANGUAGE.into(),
            description: String::new(),
            text,
        })
    } else if tag.has_key("lyrics") {
        Frame::from(Lyrics {
            lang: UNKNOWN_LANGUAGE.into(),
            description: String::new(),
            text,
        })
    } else {
        Frame::from(ExtendedText {
            description: tag.key.clone(),
            value: text,
        })
    }
}
