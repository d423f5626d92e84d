//! The metadata of another format as WAV chunks.

use std::io;

use super::{Metadata, Tag, build_id3_tag};
use crate::wav::{Chunk, ChunkId};
use crate::{MediaError, Source};

const INFO_IDS: [(&str, &ChunkId); 9] = [
    ("album", b"IPRD"),
    ("artist", b"IART"),
    ("comment", b"ICMT"),
    ("copyright", b"ICOP"),
    ("date", b"ICRD"),
    ("genre", b"IGNR"),
    ("language", b"ILNG"),
    ("title", b"INAM"),
    ("track", b"IPRT"),
];

/// A `LIST` chunk with the common tags, and an `id3 ` chunk with everything.
pub(crate) fn build_wav_chunks(
    source: &Source,
    metadata: &Metadata,
) -> Result<Vec<Chunk>, MediaError> {
    let mut chunks = Vec::new();
    let entries: Vec<Chunk> = metadata
        .tags
        .iter()
        .filter_map(convert_to_info_entry)
        .collect();
    if !entries.is_empty() {
        let mut body = b"INFO".to_vec();
        entries.iter().for_each(|entry| entry.append_to(&mut body));
        chunks.push(Chunk { id: *b"LIST", body });
    }
    let id3_tag = build_id3_tag(source, metadata)?;
    if id3_tag.frames().next().is_some() {
        let mut body = Vec::new();
        id3_tag
            .write_to(&mut body, id3_tag.version())
            .map_err(|error| MediaError::wrap_read(source.name())(io::Error::other(error)))?;
        chunks.push(Chunk { id: *b"id3 ", body });
    }
    Ok(chunks)
}

fn convert_to_info_entry(tag: &Tag) -> Option<Chunk> {
    let (_, id) = INFO_IDS.iter().find(|(key, _)| tag.has_key(key))?;
    Some(Chunk {
        id: **id,
        body: [tag.value.as_bytes(), b"\0"].concat(),
    })
}
