//! Chooses the codec, the sample format and the bit rate of an output track.

use super::Container;
use crate::ffmpeg::Stream;
use crate::{AudioStreamInfo, SampleFormat};

const MP3_KBPS: [u32; 18] = [
    8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 192, 224, 256, 320,
];
const MP2_KBPS: [u32; 14] = [
    32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384,
];
const AC3_KBPS: [u32; 17] = [
    48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 448, 512, 576, 640,
];
const MIN_CONSTANT_OPUS_BPS: u32 = 32_000;
const VORBIS_QUALITY: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compression {
    Pcm,
    Lossless,
    /// Lossy, at a bit rate that the sample rate determines.
    FixedRate,
    /// Lossy. The default bit rate is for mono or stereo.
    Perceptual {
        default_kbps: u32,
    },
}

#[derive(Debug)]
pub(super) struct Codec {
    /// ffprobe's name.
    pub name: &'static str,
    encoder: &'static str,
    pub compression: Compression,
    pub max_channel_count: usize,
    /// The frames of delay that encoding and decoding add.
    pub delay_frames: usize,
}

const fn define(
    name: &'static str,
    encoder: &'static str,
    compression: Compression,
    max_channel_count: usize,
    delay_frames: usize,
) -> Codec {
    Codec {
        name,
        encoder,
        compression,
        max_channel_count,
        delay_frames,
    }
}

#[rustfmt::skip]
static CODECS: [Codec; 23] = {
    use Compression::{FixedRate, Lossless, Pcm, Perceptual};
    [
        define("pcm_le", "le", Pcm, 64, 0),
        define("pcm_be", "be", Pcm, 64, 0),
        define("flac", "flac", Lossless, 8, 0),
        define("alac", "alac", Lossless, 8, 0),
        define("wavpack", "wavpack", Lossless, 64, 0),
        define("tta", "tta", Lossless, 16, 0),
        define("pcm_mulaw", "pcm_mulaw", FixedRate, 64, 0),
        define("pcm_alaw", "pcm_alaw", FixedRate, 64, 0),
        define("adpcm_ima_wav", "adpcm_ima_wav", FixedRate, 2, 0),
        define("adpcm_ima_qt", "adpcm_ima_qt", FixedRate, 2, 0),
        define("adpcm_ms", "adpcm_ms", FixedRate, 2, 0),
        define("adpcm_yamaha", "adpcm_yamaha", FixedRate, 2, 0),
        define("gsm", "libgsm", FixedRate, 1, 0),
        define("gsm_ms", "libgsm_ms", FixedRate, 1, 0),
        define("aac", "aac", Perceptual { default_kbps: 160 }, 8, 1024),
        define("mp3", "libmp3lame", Perceptual { default_kbps: 160 }, 2, 1105),
        define("mp2", "mp2", Perceptual { default_kbps: 192 }, 2, 481),
        define("ac3", "ac3", Perceptual { default_kbps: 192 }, 6, 256),
        define("eac3", "eac3", Perceptual { default_kbps: 192 }, 6, 256),
        define("opus", "libopus", Perceptual { default_kbps: 96 }, 64, 0),
        define("vorbis", "libvorbis", Perceptual { default_kbps: 192 }, 64, 0),
        define("speex", "libspeex", Perceptual { default_kbps: 42 }, 2, 0),
        define("wmav2", "wmav2", Perceptual { default_kbps: 160 }, 2, 0),
    ]
};

impl Codec {
    fn find_by_name(name: &str) -> Option<&'static Self> {
        CODECS.iter().find(|codec| codec.name == name)
    }

    /// The container's default codec.
    pub fn get_default(container: &Container) -> &'static Self {
        Self::find_by_name(container.codecs[0]).expect("every container lists known codecs")
    }

    /// The codec of `stream` if the container can hold it, or else the closest one. If the input
    /// `has_same_container`, any codec qualifies, and a lossless stream stays lossless.
    pub fn select(
        container: &Container,
        stream: &Stream,
        has_same_container: bool,
    ) -> &'static Self {
        let listed = || {
            container
                .codecs
                .iter()
                .filter_map(|name| Self::find_by_name(name))
        };
        let same_codec = if stream.is_linear_pcm() {
            listed().find(|codec| codec.compression == Compression::Pcm)
        } else {
            Self::find_by_name(&stream.codec_name).filter(|codec| {
                // ffmpeg cannot write packets of varying size, such as AAC's, to CAF.
                let is_writable = container.muxer != "caf"
                    || !matches!(codec.compression, Compression::Perceptual { .. });
                container.codecs.contains(&codec.name) || (has_same_container && is_writable)
            })
        };
        let lossless_codec = listed()
            .find(|codec| codec.is_lossless() && has_same_container && stream.is_lossless());
        same_codec
            .or(lossless_codec)
            .unwrap_or(Self::get_default(container))
    }

    pub fn is_lossless(&self) -> bool {
        matches!(self.compression, Compression::Pcm | Compression::Lossless)
    }

    pub fn matches_stream(&self, stream: &Stream) -> bool {
        self.name == stream.codec_name
            || (self.compression == Compression::Pcm && stream.is_linear_pcm())
    }

    /// The format in which the encoder receives a stream that was stored as `format`.
    pub fn select_sample_format(&self, format: SampleFormat) -> SampleFormat {
        use SampleFormat::{F32, F64, S16, S24, S32, S64, U8};
        match (self.compression, format) {
            (Compression::FixedRate, _) => S16,
            (Compression::Perceptual { .. }, _) => F32,
            (Compression::Pcm, S64) => S32,
            (Compression::Pcm, _) => format,
            (Compression::Lossless, U8 | S16) => S16,
            (Compression::Lossless, F32 | F64) if self.name == "wavpack" => F32,
            (Compression::Lossless, S32 | S64) if self.name == "wavpack" => S32,
            (Compression::Lossless, _) => S24,
        }
    }

    /// The speaker positions to declare to the encoder. Lossy codecs and ALAC have one layout for
    /// each channel count, and ffmpeg would reject another layout or mix it into that one.
    pub fn select_channel_mask(&self, info: &AudioStreamInfo) -> Option<u32> {
        let mask = info
            .channel_mask
            .filter(|mask| mask.count_ones() as usize == info.channel_count);
        let layouts: &[u32] = match self.name {
            _ if info.channel_count <= 2 => return None,
            "opus" | "vorbis" => &[0x7, 0x33, 0x37, 0x3F, 0x70F, 0x63F],
            "aac" => &[0x7, 0x107, 0x37, 0x3F, 0x70F, 0x63F],
            "alac" => &[0x7, 0x107, 0x37, 0x3F, 0x13F, 0xFF],
            _ => return mask,
        };
        layouts.get(info.channel_count - 3).copied()
    }

    /// ffmpeg's options for this codec, without stream specifiers.
    pub fn build_options(
        &self,
        container: &Container,
        info: &AudioStreamInfo,
        bit_rate: BitRate,
    ) -> Vec<(&'static str, String)> {
        let mut options = vec![("-c", self.select_encoder(container, info.sample_format))];
        if self.compression == Compression::Lossless && info.sample_format == SampleFormat::S24 {
            options.push(("-bits_per_raw_sample", "24".into()));
        }
        match self.name {
            // Other rates would be rounded down to one of Opus's lower rates.
            "opus" if 48_000 % info.sample_rate_hz != 0 => options.push(("-ar", "48000".into())),
            "gsm" | "gsm_ms" => options.push(("-ar", "8000".into())),
            "wmav2" if info.sample_rate_hz > 48_000 => options.push(("-ar", "48000".into())),
            _ => {}
        }
        if self.name == "opus" && info.channel_count > 2 {
            // With its default mapping, ffmpeg 5 writes 5 and 7 channels in the wrong order.
            let family = if info.channel_count <= 8 { "1" } else { "255" };
            options.push(("-mapping_family", family.into()));
        }
        if self.name == "opus" && matches!(bit_rate, BitRate::SameCodec(_)) {
            // A variable bit rate falls below its target once the noise is gone.
            options.push(("-vbr", "off".into()));
        }
        let Compression::Perceptual { default_kbps } = self.compression else {
            return options;
        };
        let default_bps = 1000 * default_kbps * info.channel_count.div_ceil(2) as u32;
        let bits_per_second = match bit_rate {
            // Below this, a constant bit rate costs Opus too much quality.
            BitRate::SameCodec(bps) if self.name == "opus" => bps.max(MIN_CONSTANT_OPUS_BPS),
            BitRate::Requested(bps) | BitRate::SameCodec(bps) => bps,
            BitRate::OtherCodec(bps) => bps.max(default_bps),
        };
        let uses_quality = matches!(bit_rate, BitRate::OtherCodec(bps) if bps < default_bps / 2);
        // Vorbis has no bit rate management above 50 kHz.
        if self.name == "vorbis" && (uses_quality || info.sample_rate_hz > 50_000) {
            options.push(("-q", VORBIS_QUALITY.to_string()));
        } else {
            options.push(("-b", self.round_bit_rate(bits_per_second, info).to_string()));
        }
        options
    }

    fn select_encoder(&self, container: &Container, format: SampleFormat) -> String {
        let bit_count = 8 * format.byte_count();
        match format {
            _ if self.compression != Compression::Pcm => self.encoder.into(),
            SampleFormat::U8 if ["aiff", "au", "caf"].contains(&container.muxer) => "pcm_s8".into(),
            SampleFormat::U8 => "pcm_u8".into(),
            SampleFormat::F32 | SampleFormat::F64 => format!("pcm_f{bit_count}{}", self.encoder),
            _ => format!("pcm_s{bit_count}{}", self.encoder),
        }
    }

    /// The lowest bit rate that the encoder accepts at or above `bits_per_second`, or its highest.
    fn round_bit_rate(&self, bits_per_second: u32, info: &AudioStreamInfo) -> u32 {
        let channel_count = info.channel_count as u32;
        let is_mpeg2_rate = info.sample_rate_hz < 32_000;
        // A measured mean can exceed its nominal rate by a rounding error.
        let round_up = |table: &[u32]| {
            let sufficient = table.iter().find(|kbps| 1005 * **kbps >= bits_per_second);
            1000 * sufficient.unwrap_or(&table[table.len() - 1])
        };
        let clamp_per_channel = |min_kbps: u32, max_kbps: u32| {
            bits_per_second.clamp(
                1000 * min_kbps * channel_count,
                1000 * max_kbps * channel_count,
            )
        };
        match self.name {
            "mp3" | "mp2" if is_mpeg2_rate => round_up(&MP3_KBPS[..14]),
            "mp3" => round_up(&MP2_KBPS[..13]),
            "mp2" => round_up(&MP2_KBPS),
            "ac3" => round_up(&AC3_KBPS),
            "eac3" => clamp_per_channel(32, 500),
            "aac" => bits_per_second.min(6 * info.sample_rate_hz.min(96_000) * channel_count),
            "opus" => clamp_per_channel(6, 256),
            "wmav2" => clamp_per_channel(24, 160),
            "vorbis" => match info.sample_rate_hz {
                40_000.. => clamp_per_channel(if channel_count == 2 { 23 } else { 32 }, 240),
                26_000.. => clamp_per_channel(30, 190),
                15_000.. => clamp_per_channel(16, 86),
                9_000.. => clamp_per_channel(12, 44),
                _ => clamp_per_channel(8, 32),
            },
            _ => bits_per_second,
        }
    }
}

/// The basis for a lossy codec's bit rate, in bit/s.
#[derive(Clone, Copy)]
pub(super) enum BitRate {
    /// The user's choice.
    Requested(u32),
    /// The input's bit rate, in the codec of the output.
    SameCodec(u32),
    /// The input's bit rate in another lossy codec, or 0. The output gets at least its default.
    OtherCodec(u32),
}
