//! Custom tags in MP4 and QuickTime files, which ffmpeg drops by default.

use std::fs::File;
use std::io::{self, Seek};

use mp4ameta::{Data, DataIdent, ReadConfig, WriteConfig};

use super::{Metadata, Tag};

/// The keys that ffmpeg stores in both formats.
const COMMON_KEYS: &str = "album artist comment copyright creation_time date genre keywords location \
    location-eng timecode title";
const QUICKTIME_KEYS: &str = "author make model";
const MP4_KEYS: &str = "album_artist compilation composer description disc episode_id episode_sort \
    gapless_playback grouping hd_video lyrics media_type network season_number show synopsis tmpo track";

/// The tags for which `muxer` has no standard atom.
pub(crate) fn find_custom_tags(metadata: &Metadata, muxer: &str) -> Vec<Tag> {
    let muxer_keys = if muxer == "mov" {
        QUICKTIME_KEYS
    } else {
        MP4_KEYS
    };
    let is_standard = |tag: &Tag| {
        COMMON_KEYS
            .split(' ')
            .chain(muxer_keys.split(' '))
            .any(|key| tag.has_key(key))
    };
    metadata
        .tags
        .iter()
        .filter(|tag| !is_standard(tag))
        .cloned()
        .collect()
}

/// Adds `tags` to a finished file as iTunes freeform atoms.
pub(crate) fn add_freeform_tags(mut file: &File, tags: &[Tag]) -> io::Result<()> {
    let read_config = ReadConfig {
        read_meta_items: true,
        read_image_data: true,
        ..ReadConfig::NONE
    };
    let write_config = WriteConfig {
        write_meta_items: true,
        ..WriteConfig::NONE
    };
    file.rewind()?;
    let mut atoms = mp4ameta::Tag::read_with(&mut file, &read_config).map_err(io::Error::other)?;
    for tag in tags {
        let identifier = DataIdent::freeform(mp4ameta::ident::APPLE_ITUNES_MEAN, tag.key.clone());
        atoms.set_data(identifier, Data::Utf8(tag.value.clone()));
    }
    file.rewind()?;
    atoms
        .write_with(&mut file.try_clone()?, &write_config)
        .map_err(io::Error::other)
}
