//! One ffmpeg process that encodes the processed tracks, and copies everything else.
//!
//! Its inputs are, in order: one WAV pipe for each processed track, the metadata file, and the
//! source if any of its streams is copied.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::OwnedFd;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Container;
use super::codec::{BitRate, Codec};
use super::container::Capacity;
use super::destination::Destination;
use super::stream_copy::{StreamAction, describe_stream, select_action};
use crate::ffmpeg::{FfmpegCommand, Probe, Process, Stream, StreamType};
use crate::file_cursor::create_memory_file;
use crate::metadata::{self, Metadata, Tag};
use crate::{AudioStreamInfo, Diagnostic, MediaError, Source};

/// ffmpeg 5 logs these failures, and exits with status 0.
const FATAL_LOG_TEXTS: [&str; 3] = [
    "Error writing trailer",
    "Error closing file",
    "No space left",
];

const OPUS_DELAY_SECONDS: f64 = 0.0065;

pub(super) struct TrackEncoding<'a> {
    /// The stream that the track replaces.
    pub stream: &'a Stream,
    pub codec: &'static Codec,
    pub info: AudioStreamInfo,
    pub bit_rate: BitRate,
    /// The source's timestamp at the first frame.
    pub origin_seconds: f64,
}

pub(super) struct MuxerConfig<'a> {
    pub container: &'static Container,
    pub destination: &'a Destination,
    pub source: &'a Source,
    pub tracks: &'a [TrackEncoding<'a>],
    pub has_same_container: bool,
}

/// Metadata that ffmpeg cannot write, and that is added to the finished file.
enum DeferredTags {
    None,
    Id3(id3::Tag),
    Mp4Freeform(Vec<Tag>),
}

pub(super) struct Muxer {
    name: String,
    process: Process,
    deferred_tags: DeferredTags,
}

pub(super) fn lock(muxer: &Mutex<Muxer>) -> MutexGuard<'_, Muxer> {
    muxer.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Muxer {
    /// Returns the muxer, and a pipe for each track.
    pub fn start(
        config: &MuxerConfig,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<(Self, Vec<File>), MediaError> {
        let name = config.destination.name();
        let mut builder = CommandBuilder::new(config, diagnostics)?;
        let pipes = builder
            .add_track_inputs()
            .map_err(MediaError::wrap_write(name))?;
        let metadata = builder.add_metadata_input()?;
        builder.add_source_input()?;
        builder.add_streams();

        let deferred_tags = builder.add_metadata_options(&metadata)?;
        builder.add_output().map_err(MediaError::wrap_write(name))?;
        let muxer = Self {
            name: name.into(),
            process: builder.command.spawn()?,
            deferred_tags,
        };
        Ok((muxer, pipes))
    }

    /// Waits for ffmpeg to exit, and reports its failure.
    pub fn wait(&mut self) -> Result<(), MediaError> {
        let wrap_error = MediaError::wrap_write(&self.name);
        let exit = self.process.wait().map_err(&wrap_error)?;
        if exit.find_line("Broken pipe").is_some() {
            return Err(wrap_error(io::ErrorKind::BrokenPipe.into()));
        }
        if !exit.is_success
            || FATAL_LOG_TEXTS
                .iter()
                .any(|text| exit.find_line(text).is_some())
        {
            return Err(MediaError::Encode {
                name: self.name.clone(),
                log: exit.summarize_log(),
            });
        }
        Ok(())
    }

    /// Completes `file` after the pipes have been closed.
    pub fn finish(&mut self, mut file: &File) -> Result<(), MediaError> {
        self.wait()?;
        match &self.deferred_tags {
            DeferredTags::None => Ok(()),
            DeferredTags::Id3(tag) => file.rewind().and_then(|()| {
                tag.write_to_file(file.try_clone()?, tag.version())
                    .map_err(io::Error::other)
            }),
            DeferredTags::Mp4Freeform(tags) => metadata::add_freeform_tags(file, tags),
        }
        .map_err(MediaError::wrap_write(&self.name))
    }
}

/// A stream of the output.
struct OutputStream<'a> {
    stream: &'a Stream,
    origin: StreamOrigin,
}

#[derive(Clone, Copy)]
enum StreamOrigin {
    /// The index of a processed track, and of its input.
    Track(usize),
    /// The source, through this encoder.
    Source(&'static str),
}

struct CommandBuilder<'a> {
    command: FfmpegCommand,
    config: &'a MuxerConfig<'a>,
    probe: &'a Probe,
    streams: Vec<OutputStream<'a>>,
    /// The source's timestamp that becomes 0. `None` if there is only one timed stream.
    origin_seconds: Option<f64>,
}

impl<'a> CommandBuilder<'a> {
    fn new(
        config: &'a MuxerConfig<'a>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Self, MediaError> {
        let probe = config.source.probe()?;
        let mut streams = Vec::new();
        for stream in &probe.streams {
            let track_index = config
                .tracks
                .iter()
                .position(|track| track.stream.index == stream.index);
            let origin = match (
                track_index,
                select_action(stream, config.container, config.has_same_container),
            ) {
                (Some(index), _) => StreamOrigin::Track(index),
                (None, StreamAction::Copy) => StreamOrigin::Source("copy"),
                (None, StreamAction::Convert(encoder)) => StreamOrigin::Source(encoder),
                (None, StreamAction::Skip) => continue,
                (None, StreamAction::Omit) => {
                    let description = describe_stream(stream);
                    diagnostics.push(Diagnostic::Omitted { description });
                    continue;
                }
            };
            streams.push(OutputStream { stream, origin });
        }

        let timed_count = streams
            .iter()
            .filter(|output| !output.stream.is_cover_art())
            .count();
        let copied_start_seconds = probe.find_start_seconds(|stream| {
            let is_copied = |output: &OutputStream| {
                output.stream.index == stream.index
                    && matches!(output.origin, StreamOrigin::Source(_))
            };
            (stream.is_moving_picture() || stream.codec_type == StreamType::Audio)
                && streams.iter().any(is_copied)
        });
        let track_origins = config
            .tracks
            .iter()
            .map(|track| track.origin_seconds.max(0.0));
        let origin_seconds = track_origins.chain(copied_start_seconds).reduce(f64::min);

        let mut command = FfmpegCommand::new_ffmpeg(config.destination.name());
        command.add_arguments(["-y", "-copyts"]);
        Ok(Self {
            command,
            config,
            probe,
            streams,
            origin_seconds: origin_seconds.filter(|_| timed_count > 1),
        })
    }

    fn add_track_inputs(&mut self) -> io::Result<Vec<File>> {
        let mut pipes = Vec::new();
        for track in self.config.tracks {
            let (url, pipe) = self.command.inherit_pipe()?;
            pipes.push(File::from(OwnedFd::from(pipe)));
            let offset_seconds = self
                .origin_seconds
                .map_or(0.0, |origin| track.origin_seconds - origin);
            let is_delayed = track.codec.name == "opus" && self.needs_opus_delay();
            let offset_seconds = offset_seconds + if is_delayed { OPUS_DELAY_SECONDS } else { 0.0 };
            self.command
                .add_option("-itsoffset", format!("{offset_seconds:.6}"));
            self.command.add_arguments([
                "-f",
                "wav",
                "-ignore_length",
                "1",
                "-max_size",
                "65536",
                "-probesize",
                "32",
            ]);
            self.command.add_arguments(["-i".into(), url]);
        }
        Ok(pipes)
    }

    fn add_metadata_input(&mut self) -> Result<Metadata, MediaError> {
        let config = self.config;
        let mut metadata = Metadata::collect(
            config.source,
            config.tracks[0].stream,
            self.origin_seconds.unwrap_or(0.0),
        )?;
        match config.container.muxer {
            "ogg" => {
                metadata.convert_to_vorbis_comments(&metadata::extract_pictures(config.source)?)
            }
            "flac" => metadata.convert_to_vorbis_comments(&[]),
            _ => {}
        }
        let url = self.inherit_bytes(metadata::encode_ffmetadata(&metadata).as_bytes())?;
        self.command.add_arguments(["-f", "ffmetadata", "-i", &url]);
        Ok(metadata)
    }

    fn add_source_input(&mut self) -> Result<(), MediaError> {
        if self
            .streams
            .iter()
            .any(|output| matches!(output.origin, StreamOrigin::Source(_)))
        {
            self.command.add_option(
                "-itsoffset",
                format!("{:.6}", -self.origin_seconds.unwrap_or(0.0)),
            );
            // Some containers store only decoding timestamps, and most muxers need both kinds.
            self.command.add_option("-fflags", "+genpts");
            self.config.source.input.add_to(&mut self.command)?;
        }
        Ok(())
    }

    fn add_streams(&mut self) {
        let source_input_index = self.config.tracks.len() + 1;
        let needs_opus_delay = self.needs_opus_delay();
        let command = &mut self.command;
        for (index, OutputStream { stream, origin }) in self.streams.iter().enumerate() {
            match *origin {
                StreamOrigin::Track(track_index) => {
                    let track = &self.config.tracks[track_index];
                    command.add_option("-map", format!("{track_index}:0"));
                    for (name, value) in track.codec.build_options(
                        self.config.container,
                        &track.info,
                        track.bit_rate,
                    ) {
                        command.add_option(format!("{name}:{index}"), value);
                    }
                    // The tags of an Ogg stream are passed as the file's tags.
                    if self.probe.demuxer() != "ogg"
                        && self.config.container.capacity != Capacity::OneAudioTrack
                    {
                        for tag in metadata::filter_tags(&stream.tags) {
                            let is_mp4_only = ["handler_name", "creation_time"]
                                .iter()
                                .any(|key| tag.has_key(key));
                            if !is_mp4_only || self.config.container.demuxer == "mov" {
                                command.add_option(
                                    format!("-metadata:s:{index}"),
                                    format!("{}={}", tag.key, tag.value),
                                );
                            }
                        }
                    }
                }
                StreamOrigin::Source(encoder) => {
                    command.add_option("-map", format!("{source_input_index}:{}", stream.index));
                    command.add_option(format!("-c:{index}"), encoder);
                    let start_ms = (1000.0 * stream.start_time.unwrap_or(0.0)).round();
                    if needs_opus_delay && stream.codec_name == "opus" && start_ms < 0.0 {
                        // Matroska's time base is 1 ms.
                        command.add_option(
                            format!("-bsf:{index}"),
                            format!("setts=ts=TS+{}", -start_ms),
                        );
                    }
                }
            }
            let flags: Vec<&str> = stream
                .disposition
                .keys()
                .map(String::as_str)
                .filter(|flag| stream.has_disposition(flag))
                .collect();
            let disposition = if flags.is_empty() {
                "0".into()
            } else {
                flags.join("+")
            };
            if self.origin_seconds.is_some() || stream.is_cover_art() {
                command.add_option(format!("-disposition:{index}"), disposition);
            }
        }
        // Keep the packets before the first keyframe, and allow FLAC and Dolby Vision in MP4.
        command.add_arguments(["-copyinkf", "-strict", "experimental"]);
    }

    /// Matroska readers subtract an Opus track's delay from its timestamps. Before version 6, ffmpeg
    /// does not add it when writing, so the track would be 6.5 ms early.
    fn needs_opus_delay(&self) -> bool {
        self.config.container.demuxer == "matroska" && self.probe.is_ffmpeg_older_than_6()
    }

    fn add_metadata_options(&mut self, metadata: &Metadata) -> Result<DeferredTags, MediaError> {
        let config = self.config;
        let metadata_input_index = config.tracks.len();
        self.command
            .add_option("-map_metadata:g", format!("{metadata_input_index}:g"));
        self.command
            .add_option("-map_chapters", metadata_input_index);
        let is_seekable = config.destination.is_seekable();
        match config.container.muxer {
            "mp3" | "mp2" | "adts" | "aiff" if is_seekable => {
                if config.container.muxer == "mp3" {
                    self.command.add_option("-id3v2_version", 0);
                }
                let tag = metadata::build_id3_tag(config.source, metadata)?;
                if tag.frames().next().is_some() {
                    return Ok(DeferredTags::Id3(tag));
                }
            }
            "matroska" => self.attach_pictures()?,
            "ipod" | "mp4" | "mov" => return Ok(self.add_mp4_options(metadata)),
            _ => {}
        }
        Ok(DeferredTags::None)
    }

    fn attach_pictures(&mut self) -> Result<(), MediaError> {
        let pictures = metadata::extract_pictures(self.config.source)?;
        for (index, picture) in (self.streams.len()..).zip(pictures) {
            let url = self.inherit_bytes(&picture.data)?;
            self.command.add_option("-attach", url);
            let option = format!("-metadata:s:{index}");
            self.command
                .add_option(&option, format!("mimetype={}", picture.mime_type));
            self.command
                .add_option(&option, format!("filename={}", picture.file_name));
        }
        Ok(())
    }

    fn add_mp4_options(&mut self, metadata: &Metadata) -> DeferredTags {
        let muxer = self.config.container.muxer;
        // The edit list then states the length in samples, not in milliseconds.
        self.command.add_option(
            "-movie_timescale",
            self.config.tracks[0].info.sample_rate_hz,
        );
        let custom_tags = metadata::find_custom_tags(metadata, muxer);
        let has_quicktime_keys = custom_tags.iter().any(|tag| tag.key.starts_with("com."));
        let has_video = self
            .streams
            .iter()
            .any(|output| output.stream.is_moving_picture());
        if custom_tags.is_empty() {
            self.command.add_option("-movflags", "+faststart");
            DeferredTags::None
        } else if muxer == "mov" || (has_video && has_quicktime_keys) {
            self.command
                .add_option("-movflags", "+faststart+use_metadata_tags");
            DeferredTags::None
        } else {
            // The index stays at the end, so that adding the tags moves no media data.
            DeferredTags::Mp4Freeform(custom_tags)
        }
    }

    fn add_output(&mut self) -> io::Result<()> {
        let destination = self.config.destination;
        // The `ipod` muxer, which writes the M4A brand, accepts only Apple's codecs.
        let is_apple_stream = |output: &OutputStream| match output.origin {
            StreamOrigin::Track(index) => {
                ["aac", "alac"].contains(&self.config.tracks[index].codec.name)
            }
            StreamOrigin::Source(_) => output.stream.is_cover_art(),
        };
        let muxer = match self.config.container.muxer {
            "ipod" if !self.streams.iter().all(is_apple_stream) => "mp4",
            muxer => muxer,
        };
        self.command.add_option("-f", muxer);
        let url = if destination.is_seekable() {
            self.command.inherit_file(destination.file())?
        } else {
            self.command.set_stdout(destination.file().try_clone()?);
            "pipe:1".into()
        };
        self.command.add_arguments([url]);
        Ok(())
    }

    /// Returns a URL from which ffmpeg can read `bytes`.
    fn inherit_bytes(&mut self, bytes: &[u8]) -> Result<String, MediaError> {
        create_memory_file(bytes)
            .and_then(|file| self.command.inherit_file(file))
            .map_err(MediaError::wrap_write(self.config.destination.name()))
    }
}
