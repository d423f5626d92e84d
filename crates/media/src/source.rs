//! An opened input: its format, its audio tracks, and readers for them.

use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read, Seek};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::ffmpeg::{Decoder, DecoderConfig, FfmpegInput, Probe, Stream};
use crate::file_cursor::{FileCursor, create_memory_file};
use crate::reader::Backend;
use crate::wav::{self, DataExtent, WavError, WavHeader, WavReader};
use crate::{AudioReader, Container, Diagnostic, Endpoint, MediaError};

/// How much of a compressed pipe is buffered to detect its format.
const PIPE_PROBE_BYTES: u64 = 32 << 10;
/// The limit on the header of a piped WAV stream, which is kept in memory.
const MAX_PIPE_HEADER_BYTES: u64 = 32 << 20;
/// Demuxers that need no seeking. A pipe in another format is copied to a temporary file.
const STREAMABLE_DEMUXERS: [&str; 13] = [
    "aac", "ac3", "aiff", "amr", "au", "eac3", "flac", "matroska", "mp3", "mpegts", "ogg", "sox",
    "wav",
];
/// Extensions of formats that can be read but not written.
const READ_ONLY_EXTENSIONS: &str =
    "3ga amr ape awb dff dsf dss dts dv mlp mp1 mpc mxf oma ra rm rmvb shn sph tak thd vob voc";

/// Whether the extension is that of an audio or video format.
pub fn has_media_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    Container::find_by_path(path).is_some()
        || READ_ONLY_EXTENSIONS
            .split(' ')
            .any(|known| extension.eq_ignore_ascii_case(known))
}

#[derive(Clone, Debug)]
pub struct AudioTrack {
    pub sample_rate_hz: u32,
    pub is_default: bool,
    /// The codec, and the language and title if the file has them.
    pub description: String,
}

pub struct Source {
    /// The whole file, or the beginning of a pipe.
    pub(crate) input: FfmpegInput,
    /// The rest of a pipe, until a reader takes it.
    pipe: Option<Mutex<Option<File>>>,
    pub(crate) wav_header: Option<WavHeader>,
    /// Only for a seekable WAV file.
    pub(crate) wav_extent: Option<DataExtent>,
    /// A PCM WAV file is probed only if another format needs its metadata.
    probe: OnceLock<Probe>,
    tracks: Vec<AudioTrack>,
}

impl Source {
    pub fn open(endpoint: &Endpoint) -> Result<Self, MediaError> {
        let name = endpoint.input_name();
        let wrap_error = MediaError::wrap_read(&name);
        let mut file = match endpoint {
            Endpoint::Path(path) => File::open(path),
            Endpoint::Standard => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        }
        .map_err(&wrap_error)?;
        if file.is_terminal() {
            return Err(wrap_error(io::Error::other(
                "it is a terminal, not a file or a pipe",
            )));
        }
        let is_regular = file.metadata().map_err(&wrap_error)?.is_file();
        if !is_regular || file.stream_position().map_err(&wrap_error)? != 0 {
            return Self::open_pipe(&name, file);
        }
        // A path such as /dev/stdin or /dev/fd/3 would mean another file in the child process.
        let path = endpoint
            .path()
            .and_then(|path| std::path::absolute(path).ok());
        let path = path.filter(|path| !path.starts_with("/dev") && !path.starts_with("/proc"));
        let input = FfmpegInput {
            name: name.clone(),
            file: Arc::new(file),
            path,
        };
        Self::identify(input, true)
    }

    fn open_pipe(name: &str, mut pipe: File) -> Result<Self, MediaError> {
        let wrap_error = MediaError::wrap_read(name);
        let mut recorder = RecordingReader {
            input: (&mut pipe).take(MAX_PIPE_HEADER_BYTES),
            recorded: Vec::new(),
        };
        let header = wav::parse_header(&mut BufReader::new(&mut recorder));
        let mut beginning = recorder.recorded;
        if let Err(WavError::Io(error)) = header {
            return Err(wrap_error(error));
        }
        if !header.is_ok_and(|header| header.is_linear_pcm) {
            (&mut pipe)
                .take(PIPE_PROBE_BYTES)
                .read_to_end(&mut beginning)
                .map_err(&wrap_error)?;
        }
        let input = FfmpegInput {
            name: name.into(),
            file: Arc::new(create_memory_file(&beginning).map_err(&wrap_error)?),
            path: None,
        };
        match Self::identify(input.clone(), false) {
            Ok(mut source) if source.is_streamable() => {
                source.pipe = Some(Mutex::new(Some(pipe)));
                Ok(source)
            }
            Err(
                error @ (MediaError::FfmpegMissing { .. } | MediaError::ForbiddenFormat { .. }),
            ) => Err(error),
            _ => Self::spool_pipe(input, pipe),
        }
    }

    /// Copies the `beginning` of a pipe and its `remainder` to a temporary file.
    fn spool_pipe(beginning: FfmpegInput, remainder: File) -> Result<Self, MediaError> {
        let copy_name = format!(
            "a temporary copy of {} in {}",
            beginning.name,
            std::env::temp_dir().display()
        );
        let wrap_error = MediaError::wrap_write(&copy_name);
        let mut copy = tempfile::tempfile().map_err(&wrap_error)?;
        io::copy(
            &mut FileCursor::new(&beginning.file, 0).chain(remainder),
            &mut copy,
        )
        .map_err(&wrap_error)?;
        let input = FfmpegInput {
            file: Arc::new(copy),
            ..beginning
        };
        Self::identify(input, true)
    }

    /// Detects the format and lists the tracks. `is_complete` is false for the beginning of a pipe.
    fn identify(input: FfmpegInput, is_complete: bool) -> Result<Self, MediaError> {
        let name = input.name.clone();
        let wrap_error = MediaError::wrap_read(&name);
        if input.file.metadata().map_err(&wrap_error)?.len() == 0 {
            return Err(MediaError::EmptyInput { name: input.name });
        }
        let mut cursor = FileCursor::new(&input.file, 0);
        let mut source = Self {
            input,
            pipe: None,
            wav_header: None,
            wav_extent: None,
            probe: OnceLock::new(),
            tracks: Vec::new(),
        };
        match wav::parse_header(&mut BufReader::new(&mut cursor)) {
            Ok(header) => {
                if is_complete {
                    source.wav_extent =
                        Some(wav::locate_data(&mut cursor, &header).map_err(&wrap_error)?);
                }
                source.wav_header = Some(header);
            }
            Err(WavError::InvalidSignature) => {}
            Err(WavError::Io(error)) => return Err(wrap_error(error)),
            // ffmpeg accepts some layouts that violate the specification.
            Err(_) if source.probe().is_ok() => {}
            Err(error) => {
                return Err(MediaError::InvalidWav {
                    name: source.input.name,
                    source: error,
                });
            }
        }
        source.tracks = match source.pcm_wav_header() {
            Some(header) => vec![AudioTrack {
                sample_rate_hz: header.info.sample_rate_hz,
                is_default: true,
                description: "pcm".into(),
            }],
            None => source
                .probe()?
                .audio_streams()
                .map(describe_track)
                .collect(),
        };
        if source.tracks.is_empty() {
            return Err(MediaError::NoAudioTrack {
                name: source.input.name,
            });
        }
        Ok(source)
    }

    fn is_streamable(&self) -> bool {
        self.probe.get().is_none_or(|probe| {
            STREAMABLE_DEMUXERS.contains(&probe.demuxer())
                && probe
                    .streams
                    .iter()
                    .filter(|stream| !stream.is_cover_art())
                    .count()
                    == 1
                && self.tracks[0].sample_rate_hz > 0
        })
    }

    pub fn name(&self) -> &str {
        &self.input.name
    }

    /// There is at least one.
    pub fn tracks(&self) -> &[AudioTrack] {
        &self.tracks
    }

    /// The first track that is marked as the default, or else the first track.
    pub fn find_default_track(&self) -> usize {
        self.tracks
            .iter()
            .position(|track| track.is_default)
            .unwrap_or(0)
    }

    /// Whether more than one reader can be opened.
    pub fn is_seekable(&self) -> bool {
        self.pipe.is_none()
    }

    /// Copies a pipe to a temporary file, so that it can be read more than once.
    pub fn into_seekable(self) -> Result<Self, MediaError> {
        match self.take_pipe()? {
            Some(remainder) => Self::spool_pipe(self.input, remainder),
            None => Ok(self),
        }
    }

    /// Opens the track at `track_index` in [`tracks`](Self::tracks), optionally at another rate.
    pub fn open_reader(
        &self,
        track_index: usize,
        resample_to_hz: Option<u32>,
    ) -> Result<AudioReader, MediaError> {
        let resample_to_hz =
            resample_to_hz.filter(|hz| *hz != self.tracks[track_index].sample_rate_hz);
        let remainder = self.take_pipe()?;
        let is_pipe = remainder.is_some();
        let open_stream = |position| -> Box<dyn Read + Send> {
            let cursor = FileCursor::new(&self.input.file, position);
            match remainder {
                Some(remainder) => Box::new(cursor.chain(remainder)),
                None => Box::new(cursor),
            }
        };
        let data_bytes = self.wav_extent.as_ref().map(|extent| extent.data_bytes);
        let header_diagnostic = self
            .wav_extent
            .as_ref()
            .and_then(|extent| extent.diagnostic.clone());

        if let Some(header) = self.pcm_wav_header()
            && resample_to_hz.is_none()
        {
            let frame_count = data_bytes.map(|size| size / header.info.bytes_per_frame() as u64);
            return Ok(AudioReader {
                name: self.name().into(),
                backend: Backend::Wav(WavReader::new(
                    open_stream(header.data_offset),
                    header,
                    data_bytes,
                )),
                info: header.info,
                track_index,
                frame_count,
                estimated_seconds: frame_count
                    .map(|count| header.info.convert_frames_to_seconds(count)),
                header_diagnostic,
                position: 0,
            });
        }

        let probe = self.probe()?;
        let stream = self.get_audio_stream(track_index)?;
        let decoder = Decoder::start(DecoderConfig {
            input: &self.input,
            pipe: is_pipe.then(|| open_stream(0)),
            probe,
            stream,
            resample_to_hz,
            ignores_wav_size: matches!(
                header_diagnostic,
                Some(Diagnostic::UnderstatedLength { .. })
            ),
        })?;
        Ok(AudioReader {
            name: self.name().into(),
            info: *decoder.info(),
            backend: Backend::Ffmpeg(Box::new(decoder)),
            track_index,
            frame_count: None,
            estimated_seconds: stream
                .duration
                .or(probe.format.duration)
                .filter(|_| !is_pipe),
            header_diagnostic,
            position: 0,
        })
    }

    /// Opens the default track at its own rate.
    pub fn open_default_reader(&self) -> Result<AudioReader, MediaError> {
        self.open_reader(self.find_default_track(), None)
    }

    pub(crate) fn probe(&self) -> Result<&Probe, MediaError> {
        if let Some(probe) = self.probe.get() {
            return Ok(probe);
        }
        let probe = Probe::run(&self.input)?;
        Ok(self.probe.get_or_init(|| probe))
    }

    pub(crate) fn get_audio_stream(&self, track_index: usize) -> Result<&Stream, MediaError> {
        let stream = self.probe()?.audio_streams().nth(track_index);
        stream.ok_or_else(|| MediaError::NoAudioTrack {
            name: self.name().into(),
        })
    }

    pub(crate) fn pcm_wav_header(&self) -> Option<&WavHeader> {
        self.wav_header
            .as_ref()
            .filter(|header| header.is_linear_pcm)
    }

    fn take_pipe(&self) -> Result<Option<File>, MediaError> {
        let Some(pipe) = &self.pipe else {
            return Ok(None);
        };
        let remainder = pipe.lock().unwrap_or_else(PoisonError::into_inner).take();
        remainder.map(Some).ok_or_else(|| MediaError::PipeConsumed {
            name: self.name().into(),
        })
    }
}

fn describe_track(stream: &Stream) -> AudioTrack {
    let language = stream
        .find_tag("language")
        .filter(|language| *language != "und");
    let fields = [
        Some(stream.codec_name.as_str()),
        language,
        stream.find_tag("title"),
    ];
    AudioTrack {
        sample_rate_hz: stream.sample_rate.unwrap_or(0),
        is_default: stream.has_disposition("default"),
        description: fields.into_iter().flatten().collect::<Vec<_>>().join(", "),
    }
}

/// Keeps a copy of everything that is read.
struct RecordingReader<R> {
    input: R,
    recorded: Vec<u8>,
}

impl<R: Read> Read for RecordingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.input.read(buffer)?;
        self.recorded.extend(&buffer[..byte_count]);
        Ok(byte_count)
    }
}
