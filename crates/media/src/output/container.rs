//! The containers that can be written.

use std::path::Path;

/// The streams that a container can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Capacity {
    OneAudioTrack,
    AudioTracks,
    Video,
}

/// An output format.
#[derive(Debug, PartialEq, Eq)]
pub struct Container {
    extensions: &'static [&'static str],
    pub(super) muxer: &'static str,
    /// ffprobe's name for the format.
    pub(super) demuxer: &'static str,
    pub(super) capacity: Capacity,
    /// The codecs that players expect in it. The first is the default. `pcm_le` and `pcm_be`
    /// stand for linear PCM at the input's depth.
    pub(super) codecs: &'static [&'static str],
}

const fn define(
    extensions: &'static [&'static str],
    muxer: &'static str,
    demuxer: &'static str,
    capacity: Capacity,
    codecs: &'static [&'static str],
) -> Container {
    Container {
        extensions,
        muxer,
        demuxer,
        capacity,
        codecs,
    }
}

const MATROSKA_CODECS: &[&str] = &[
    "flac", "pcm_le", "alac", "aac", "opus", "vorbis", "mp3", "ac3", "eac3",
];

#[rustfmt::skip]
static CONTAINERS: [Container; 32] = {
    use Capacity::{AudioTracks, OneAudioTrack, Video};
    [
        define(&["wav", "wave", "bwf"], "wav", "wav", OneAudioTrack, &["pcm_le"]),
        define(&["rf64"], "wav", "wav", OneAudioTrack, &["pcm_le"]),
        define(&["w64"], "w64", "w64", OneAudioTrack, &["pcm_le"]),
        define(&["aiff", "aif", "aifc"], "aiff", "aiff", OneAudioTrack, &["pcm_be"]),
        define(&["au"], "au", "au", OneAudioTrack, &["pcm_be"]),
        define(&["caf"], "caf", "caf", OneAudioTrack, &["pcm_le"]),
        define(&["flac"], "flac", "flac", OneAudioTrack, &["flac"]),
        define(&["wv"], "wv", "wv", OneAudioTrack, &["wavpack"]),
        define(&["tta"], "tta", "tta", OneAudioTrack, &["tta"]),
        define(&["mp3"], "mp3", "mp3", OneAudioTrack, &["mp3"]),
        define(&["mp2"], "mp2", "mp3", OneAudioTrack, &["mp2"]),
        define(&["aac"], "adts", "aac", OneAudioTrack, &["aac"]),
        define(&["ac3"], "ac3", "ac3", OneAudioTrack, &["ac3"]),
        define(&["eac3", "ec3"], "eac3", "eac3", OneAudioTrack, &["eac3"]),
        define(&["gsm"], "gsm", "gsm", OneAudioTrack, &["gsm"]),
        define(&["opus"], "ogg", "ogg", AudioTracks, &["opus"]),
        define(&["ogg", "oga"], "ogg", "ogg", AudioTracks, &["vorbis", "flac"]),
        define(&["spx"], "ogg", "ogg", AudioTracks, &["speex"]),
        define(&["m4a", "m4b", "m4r"], "ipod", "mov", AudioTracks, &["aac", "alac"]),
        define(&["mka"], "matroska", "matroska", AudioTracks, MATROSKA_CODECS),
        define(&["wma"], "asf", "asf", AudioTracks, &["wmav2"]),
        define(&["mp4", "m4v"], "mp4", "mov", Video, &["aac", "alac", "mp3", "ac3", "eac3"]),
        define(&["mov"], "mov", "mov", Video, &["aac", "pcm_le", "alac", "ac3"]),
        define(&["3gp", "3g2"], "3gp", "mov", Video, &["aac"]),
        define(&["mkv"], "matroska", "matroska", Video, MATROSKA_CODECS),
        define(&["webm", "weba"], "webm", "matroska", Video, &["opus", "vorbis"]),
        define(&["ogv"], "ogg", "ogg", Video, &["vorbis", "opus", "flac"]),
        define(&["avi"], "avi", "avi", Video, &["pcm_le", "mp3", "ac3"]),
        define(&["flv"], "flv", "flv", Video, &["aac", "mp3"]),
        define(&["ts", "mts", "m2ts"], "mpegts", "mpegts", Video, &["aac", "mp2", "mp3", "ac3", "eac3"]),
        define(&["mpg", "mpeg"], "vob", "mpeg", Video, &["mp2", "mp3", "ac3"]),
        define(&["wmv", "asf"], "asf", "asf", Video, &["wmav2"]),
    ]
};

impl Container {
    pub const WAV: &Self = &CONTAINERS[0];

    /// Ignores case.
    pub fn find_by_extension(extension: &str) -> Option<&'static Self> {
        CONTAINERS.iter().find(|container| {
            container
                .extensions
                .iter()
                .any(|known| known.eq_ignore_ascii_case(extension))
        })
    }

    pub fn find_by_path(path: &Path) -> Option<&'static Self> {
        Self::find_by_extension(path.extension()?.to_str()?)
    }

    /// The main extension of each container, separated by commas.
    pub fn list_extensions() -> String {
        CONTAINERS
            .iter()
            .map(Self::extension)
            .collect::<Vec<_>>()
            .join(", ")
    }

    pub fn extension(&self) -> &'static str {
        self.extensions[0]
    }

    /// Whether the muxer writes a usable file without seeking.
    pub(super) fn is_streamable(&self) -> bool {
        [
            "wav", "au", "flac", "mp3", "mp2", "adts", "ac3", "eac3", "gsm", "ogg", "matroska",
            "webm", "flv", "mpegts", "vob",
        ]
        .contains(&self.muxer)
    }

    /// Whether the file records the encoder's delay, or a start time that compensates for it.
    pub(super) fn compensates_encoder_delay(&self) -> bool {
        !["mp2", "adts", "ac3", "eac3", "avi", "wav"].contains(&self.muxer)
    }
}
