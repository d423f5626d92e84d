//! Containers and codecs, through the `ffmpeg` and `ffprobe` executables.

mod decoder;
mod input;
mod packet_scan;
mod probe;
mod process;
mod resynchronization;
mod timeline;

pub(crate) use decoder::{Decoder, DecoderConfig};
pub(crate) use input::FfmpegInput;
pub(crate) use packet_scan::measure_bit_rate;
pub(crate) use probe::{Probe, Stream, StreamType, Tags};
pub(crate) use process::{FfmpegCommand, Process};
