//! Writes processed tracks in any container, with the rest of the source.

mod codec;
mod container;
mod destination;
mod muxer;
mod stream_copy;

use std::io;
use std::sync::{Arc, Mutex};

use self::codec::{BitRate, Codec, Compression};
use self::container::Capacity;
pub use self::container::Container;
use self::destination::Destination;
use self::muxer::{Muxer, MuxerConfig, TrackEncoding};
use crate::ffmpeg::{Stream, measure_bit_rate};
use crate::metadata::{Metadata, build_wav_chunks};
use crate::wav::{WavLayout, WavWriter};
use crate::{AudioReader, AudioStreamInfo, Diagnostic, Endpoint, MediaError, Source};

#[derive(Clone, Copy, Debug)]
pub struct OutputOptions {
    pub container: &'static Container,
    pub may_replace: bool,
    /// In bit/s, for a lossy codec. By default it follows the input.
    pub bit_rate: Option<u32>,
    /// Whether a compressed WAV input, such as ADPCM, keeps its codec in a WAV output.
    pub keeps_wav_codec: bool,
}

/// An output that is being written. Dropping it leaves no file.
pub struct Output {
    muxer: Option<Arc<Mutex<Muxer>>>,
    destination: Destination,
    diagnostics: Vec<Diagnostic>,
}

/// A complete output that does not have its name yet.
pub struct FinishedOutput(Destination);

/// Receives the samples of one track. The writers of one output must run concurrently, because
/// the muxer interleaves their tracks.
pub struct AudioWriter {
    name: String,
    writer: WavWriter,
    muxer: Option<Arc<Mutex<Muxer>>>,
    preserves_float_range: bool,
    /// Samples that are still to be dropped, to compensate for the encoder's delay.
    skipped_sample_count: usize,
}

impl Output {
    /// Starts an output in which one new track replaces the track of each of the `readers`.
    /// Returns a writer for each reader, which expects the same format and number of frames.
    pub fn create(
        endpoint: &Endpoint,
        options: &OutputOptions,
        source: &Source,
        readers: &[&AudioReader],
    ) -> Result<(Self, Vec<AudioWriter>), MediaError> {
        let container = options.container;
        let destination = Destination::open(endpoint, container, options.may_replace)?;
        if readers.len() > 1 && container.capacity == Capacity::OneAudioTrack {
            return Err(destination.reject(format!(
                "{} holds one audio track, not {}; use mka, mkv or mp4, or select one track",
                container.extension(),
                readers.len()
            )));
        }
        let mut output = Self {
            muxer: None,
            destination,
            diagnostics: Vec::new(),
        };
        let is_compressed_wav = source
            .wav_header
            .as_ref()
            .is_some_and(|header| !header.is_linear_pcm);
        let writers = if container.muxer == "wav" && !(is_compressed_wav && options.keeps_wav_codec)
        {
            vec![output.start_wav(options, source, readers[0])?]
        } else {
            output.start_muxer(options, source, readers)?
        };
        Ok((output, writers))
    }

    /// What the output could not keep.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Completes the file. Call this after [`AudioWriter::finish`] for every track.
    pub fn finish(self) -> Result<FinishedOutput, MediaError> {
        if let Some(muxer) = &self.muxer {
            muxer::lock(muxer).finish(self.destination.file())?;
        }
        Ok(FinishedOutput(self.destination))
    }

    fn start_wav(
        &mut self,
        options: &OutputOptions,
        source: &Source,
        reader: &AudioReader,
    ) -> Result<AudioWriter, MediaError> {
        self.check_bit_rate(options, Codec::get_default(options.container))?;
        let mut layout = WavLayout::new(reader.info);
        layout.frame_count = reader.frame_count;
        layout.is_rf64_required = options.container.extension() == "rf64";
        if let Some(header) = &source.wav_header {
            layout.is_rf64_required |= header.is_rf64 && options.keeps_wav_codec;
            layout.leading_chunks = header.chunks.clone();
            layout.trailing_chunks.extend(
                source
                    .wav_extent
                    .iter()
                    .flat_map(|extent| extent.trailing_chunks.clone()),
            );
            if header.has_oversized_chunk {
                let description = "a metadata chunk larger than 32 MiB".into();
                self.diagnostics.push(Diagnostic::Omitted { description });
            }
        } else {
            let metadata =
                Metadata::collect(source, source.get_audio_stream(reader.track_index)?, 0.0)?;
            layout.trailing_chunks = build_wav_chunks(source, &metadata)?;
        }
        let name = self.destination.name();
        let writer = self
            .destination
            .file()
            .try_clone()
            .and_then(|file| WavWriter::new(file, layout, self.destination.is_seekable()))
            .map_err(MediaError::wrap_write(name))?;
        Ok(AudioWriter {
            name: name.into(),
            writer,
            muxer: None,
            preserves_float_range: reader.info.sample_format.is_float(),
            skipped_sample_count: 0,
        })
    }

    fn start_muxer(
        &mut self,
        options: &OutputOptions,
        source: &Source,
        readers: &[&AudioReader],
    ) -> Result<Vec<AudioWriter>, MediaError> {
        let container = options.container;
        // `.ogg` and `.opus` share a demuxer but promise different codecs, and a file's extension
        // can be wrong, so both have to match.
        let input_container = source
            .input
            .path
            .as_deref()
            .and_then(Container::find_by_path);
        let has_same_container = source.probe()?.demuxer() == container.demuxer
            && input_container.is_none_or(|input| input == container);
        let mut tracks = Vec::new();
        for reader in readers {
            tracks.push(self.plan_encoding(options, source, reader, has_same_container)?);
        }
        let config = MuxerConfig {
            container,
            destination: &self.destination,
            source,
            tracks: &tracks,
            has_same_container,
        };
        let (muxer, pipes) = Muxer::start(&config, &mut self.diagnostics)?;
        let muxer = self.muxer.insert(Arc::new(Mutex::new(muxer)));

        let name = self.destination.name();
        let compensates_delay = container.compensates_encoder_delay()
            && (container.muxer != "mp3" || self.destination.is_seekable());
        let mut writers = Vec::new();
        for (track, pipe) in tracks.iter().zip(pipes) {
            // Where the delay cannot be declared, each generation would start later. The skipped
            // frames are the previous encoder's delay, or are needed to keep a video in sync.
            let skips_delay = !compensates_delay
                && (has_same_container && container.muxer != "mp3"
                    || container.capacity == Capacity::Video);
            writers.push(AudioWriter {
                name: name.into(),
                writer: WavWriter::new(pipe, WavLayout::new(track.info), false)
                    .map_err(|error| explain_write_error(name, Some(muxer), error))?,
                muxer: Some(Arc::clone(muxer)),
                preserves_float_range: track.codec.is_lossless()
                    && track.info.sample_format.is_float(),
                skipped_sample_count: usize::from(skips_delay)
                    * track.codec.delay_frames
                    * track.info.channel_count,
            });
        }
        Ok(writers)
    }

    fn plan_encoding<'a>(
        &mut self,
        options: &OutputOptions,
        source: &'a Source,
        reader: &AudioReader,
        has_same_container: bool,
    ) -> Result<TrackEncoding<'a>, MediaError> {
        let container = options.container;
        let stream = source.get_audio_stream(reader.track_index)?;
        let codec = if has_same_container
            || container.capacity == Capacity::Video
            || container.muxer == "matroska"
        {
            Codec::select(container, stream, has_same_container)
        } else {
            Codec::get_default(container)
        };
        self.check_bit_rate(options, codec)?;
        if reader.info.channel_count > codec.max_channel_count {
            return Err(self.destination.reject(format!(
                "{} holds at most {} channels, and the input has {}; use wav",
                codec.name, codec.max_channel_count, reader.info.channel_count
            )));
        }
        if has_same_container && !codec.matches_stream(stream) {
            self.diagnostics.push(Diagnostic::CodecChanged {
                input: stream.codec_name.clone(),
                output: if codec.compression == Compression::Pcm {
                    "pcm"
                } else {
                    codec.name
                }
                .into(),
            });
        }
        let info = AudioStreamInfo {
            sample_format: codec.select_sample_format(reader.info.sample_format),
            channel_mask: codec.select_channel_mask(&reader.info),
            is_ambisonic: false,
            ..reader.info
        };
        let bit_rate = match options.bit_rate {
            Some(bits_per_second) => BitRate::Requested(bits_per_second),
            None => inherit_bit_rate(source, stream, codec)?,
        };
        Ok(TrackEncoding {
            stream,
            codec,
            info,
            bit_rate,
            origin_seconds: reader.origin_seconds(),
        })
    }

    fn check_bit_rate(&self, options: &OutputOptions, codec: &Codec) -> Result<(), MediaError> {
        if options.bit_rate.is_some()
            && !matches!(codec.compression, Compression::Perceptual { .. })
        {
            let name = if codec.compression == Compression::Pcm {
                "pcm"
            } else {
                codec.name
            };
            return Err(self
                .destination
                .reject(format!("the codec {name} has no adjustable bit rate")));
        }
        Ok(())
    }
}

fn inherit_bit_rate(
    source: &Source,
    stream: &Stream,
    codec: &Codec,
) -> Result<BitRate, MediaError> {
    let is_lossy_input = !stream.is_lossless()
        && !stream.codec_name.contains("pcm")
        && !stream.codec_name.starts_with("ds");
    if !is_lossy_input || !matches!(codec.compression, Compression::Perceptual { .. }) {
        return Ok(BitRate::OtherCodec(0));
    }
    // Without a header that declares the duration, the declared bit rate is that of the first frames.
    let is_estimated = stream.codec_name == "mp3"
        && source.probe()?.get_declared_seconds(stream).is_none()
        || source.probe()?.demuxer() == "aac";
    let bit_rate = match stream
        .bit_rate
        .filter(|bit_rate| *bit_rate > 0 && !is_estimated)
    {
        Some(bit_rate) => Some(bit_rate),
        None => measure_bit_rate(&source.input, stream)?,
    };
    Ok(match bit_rate {
        // ffmpeg encodes only AAC-LC, which needs about twice the bit rate of HE-AAC.
        Some(bit_rate) if codec.matches_stream(stream) && stream.profile.starts_with("HE-AAC") => {
            BitRate::SameCodec(bit_rate.saturating_mul(2))
        }
        Some(bit_rate) if codec.matches_stream(stream) => BitRate::SameCodec(bit_rate),
        bit_rate => BitRate::OtherCodec(bit_rate.unwrap_or(0)),
    })
}

impl FinishedOutput {
    pub fn commit(self) -> Result<(), MediaError> {
        self.0.commit()
    }
}

impl AudioWriter {
    /// Whether samples beyond ±1 are stored without clipping.
    pub fn preserves_float_range(&self) -> bool {
        self.preserves_float_range
    }

    /// Takes whole interleaved frames.
    pub fn write_block(&mut self, samples: &[f32]) -> Result<(), MediaError> {
        let skipped_count = self.skipped_sample_count.min(samples.len());
        self.skipped_sample_count -= skipped_count;
        self.writer
            .write_block(&samples[skipped_count..])
            .map_err(|error| explain_write_error(&self.name, self.muxer.as_ref(), error))
    }

    pub fn finish(self) -> Result<(), MediaError> {
        self.writer
            .finish()
            .map_err(|error| explain_write_error(&self.name, self.muxer.as_ref(), error))
    }
}

/// A broken pipe to ffmpeg means that it has exited, and its log has the cause.
fn explain_write_error(
    name: &str,
    muxer: Option<&Arc<Mutex<Muxer>>>,
    error: io::Error,
) -> MediaError {
    muxer
        .filter(|_| error.kind() == io::ErrorKind::BrokenPipe)
        .and_then(|muxer| muxer::lock(muxer).wait().err())
        .unwrap_or_else(|| MediaError::wrap_write(name)(error))
}
