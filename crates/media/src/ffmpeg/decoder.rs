//! Decodes one audio stream to continuous samples.
//!
//! ffmpeg's `tee` muxer writes two outputs to one pipe: `framecrc`, which is a line with each
//! packet's timestamp and size, and `wav`, which is a header and then each packet's samples.

use std::io::{self, BufRead, BufReader, Read};
use std::process::ChildStdout;
use std::sync::Arc;
use std::thread::JoinHandle;

use super::input::add_stdin_input;
use super::packet_scan::{DamagedRegion, find_damaged_regions};
use super::process::Exit;
use super::resynchronization::copy_intact_blocks;
use super::timeline::{Packet, Timeline, TimelineConfig};
use super::{FfmpegCommand, FfmpegInput, Probe, Process, Stream, StreamType};
use crate::reader::BLOCK_SAMPLES;
use crate::{AudioStreamInfo, Diagnostic, MediaError, SampleFormat, wav};

const OUTPUTS: &str = "[f=framecrc:flush_packets=1]pipe:1|[f=wav:flush_packets=1]pipe:1";
/// Codec delay and padding make an intact stream up to this much shorter than it declares.
const DURATION_TOLERANCE_SECONDS: f64 = 0.15;
/// A stream that starts later than this after the video is on an unrelated clock.
const MAX_LEAD_SECONDS: f64 = 24.0 * 3600.0;

/// What to decode.
pub(crate) struct DecoderConfig<'a> {
    pub input: &'a FfmpegInput,
    /// For a pipe, the whole stream. `input` then contains only its beginning.
    pub pipe: Option<Box<dyn Read + Send>>,
    pub probe: &'a Probe,
    pub stream: &'a Stream,
    pub resample_to_hz: Option<u32>,
    /// Whether the input is a WAV file whose declared size is too small.
    pub ignores_wav_size: bool,
}

pub(crate) struct Decoder {
    name: String,
    process: Process,
    feeder: Option<JoinHandle<io::Result<u64>>>,
    packets: PacketReader,
    timeline: Timeline,
    /// The timestamp, in frames, of the first frame returned.
    origin_frame: i64,
    declared_end_frame: Option<i64>,
    trims_padding: bool,
    probe_log: Vec<String>,
    exit: Option<Exit>,
}

impl Decoder {
    /// Starts ffmpeg, and waits for the first packet.
    pub fn start(mut config: DecoderConfig) -> Result<Self, MediaError> {
        let DecoderConfig {
            input,
            probe,
            stream,
            ..
        } = config;
        let name = input.name.clone();
        let is_pipe = config.pipe.is_some();
        let (mut process, feeder) = spawn_ffmpeg(&mut config)?;
        let damaged_regions = if is_pipe {
            Vec::new()
        } else {
            find_damaged_regions(input, probe, stream)?
        };

        let first_packet = PacketReader::new(process.take_stdout(), damaged_regions)
            .and_then(|mut packets| Some((packets.read_packet().ok()??, packets)));
        let Some((mut first_packet, mut packets)) = first_packet else {
            let exit = process.wait().map_err(MediaError::wrap_read(&name))?;
            let log = exit.summarize_log();
            return Err(if log.is_empty() {
                MediaError::NoSamples { name }
            } else {
                MediaError::Decode { name, log }
            });
        };
        packets.info.sample_format = stream.get_sample_format();

        let info = packets.info;
        let convert_to_frames =
            |seconds: f64| (seconds * f64::from(info.sample_rate_hz)).round() as i64;
        // If the beginning is damaged, the first packet is later than the declared start.
        let start_frame = stream
            .start_time
            .map(convert_to_frames)
            .filter(|start| {
                first_packet.start_frame - start > convert_to_frames(DURATION_TOLERANCE_SECONDS)
            })
            .unwrap_or(first_packet.start_frame);
        // The output starts with the video or the other tracks, so that it stays aligned with them.
        let reference_seconds = if probe.has_video() {
            probe.find_start_seconds(Stream::is_moving_picture)
        } else {
            probe.find_start_seconds(|other| {
                other.codec_type == StreamType::Audio && other.index != stream.index
            })
        };
        let lead_frames = reference_seconds
            .map(|seconds| start_frame - convert_to_frames(seconds))
            .filter(|lead| (0..convert_to_frames(MAX_LEAD_SECONDS)).contains(lead))
            .unwrap_or(0);
        let origin_frame = start_frame - lead_frames;

        let declared_seconds = probe.get_declared_seconds(stream).filter(|_| !is_pipe);
        let declared_end_frame =
            declared_seconds.map(|seconds| lead_frames.saturating_add(convert_to_frames(seconds)));
        let timeline_config = TimelineConfig {
            declared_end_frame,
            has_video: probe.has_video(),
            lead_frames: lead_frames as u64,
            mutes_isolated_packets: probe.demuxer() == "mov",
        };
        let mut timeline = Timeline::new(info.sample_rate_hz, info.channel_count, timeline_config);
        first_packet.start_frame -= origin_frame;
        timeline.push_packet(first_packet);

        Ok(Self {
            name,
            process,
            feeder,
            packets,
            timeline,
            origin_frame,
            declared_end_frame,
            // Before version 7, ffmpeg returns the whole last packet of an MP4 track.
            trims_padding: probe.demuxer() == "mov" && !stream.is_lossless(),
            probe_log: probe.log.clone(),
            exit: None,
        })
    }

    pub fn info(&self) -> &AudioStreamInfo {
        &self.packets.info
    }

    /// The input's timestamp at the first frame.
    pub fn origin_seconds(&self) -> f64 {
        self.origin_frame as f64 / f64::from(self.info().sample_rate_hz)
    }

    pub fn read_block(&mut self) -> Result<Option<Vec<f32>>, MediaError> {
        let mut block = Vec::new();
        // A block is returned early if no packet is buffered, so that live input is not delayed.
        while block.is_empty() || (block.len() < BLOCK_SAMPLES && self.packets.has_buffered_data())
        {
            while self.timeline.needs_packet() {
                self.transfer_packet()?;
            }
            match self.timeline.pop_block() {
                Some(samples) => block.extend(samples),
                None => break,
            }
        }
        Ok((!block.is_empty()).then_some(block))
    }

    /// Call this after the last block.
    pub fn collect_diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = self.timeline.collect_diagnostics();
        let actual_seconds = self
            .info()
            .convert_frames_to_seconds(self.timeline.position());
        let declared_frames = self.declared_end_frame.unwrap_or(0).max(0) as u64;
        let declared_seconds = self.info().convert_frames_to_seconds(declared_frames);
        if declared_seconds - actual_seconds > DURATION_TOLERANCE_SECONDS {
            diagnostics.push(Diagnostic::Truncated {
                declared_seconds,
                actual_seconds,
            });
        }
        if let Some(exit) = &self.exit
            && !exit.log.is_empty()
            && diagnostics.is_empty()
        {
            let log = exit.summarize_log();
            diagnostics.push(Diagnostic::DecodeErrors { log });
        }
        diagnostics
    }

    /// Moves one packet to the timeline, or ends its input.
    fn transfer_packet(&mut self) -> Result<(), MediaError> {
        let wrap_error = MediaError::wrap_read(&self.name);
        match self.packets.read_packet() {
            Ok(Some(mut packet)) => {
                packet.start_frame -= self.origin_frame;
                self.timeline.push_packet(packet);
                return Ok(());
            }
            Ok(None) => {}
            // The exit status explains a partial packet.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
            Err(error) => return Err(wrap_error(error)),
        }
        let mut exit = self.process.wait().map_err(&wrap_error)?;
        if !exit.is_success {
            return Err(MediaError::Decode {
                name: self.name.clone(),
                log: exit.log.pop().unwrap_or_default(),
            });
        }
        if let Some(feeder) = self.feeder.take_if(|feeder| feeder.is_finished())
            && let Ok(Err(error)) = feeder.join()
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            return Err(wrap_error(error));
        }
        // These concern tags, cover art or video. A failure in the audio adds lines of its own.
        exit.log.retain(|line| !self.probe_log.contains(line));
        self.exit = Some(exit);
        self.timeline
            .finish_input(self.declared_end_frame.filter(|_| self.trims_padding));
        Ok(())
    }
}

type Feeder = JoinHandle<io::Result<u64>>;

/// Returns the process and, for a pipe, the thread that copies the pipe to its standard input.
fn spawn_ffmpeg(config: &mut DecoderConfig) -> Result<(Process, Option<Feeder>), MediaError> {
    let input = config.input;
    let wrap_error = MediaError::wrap_read(&input.name);
    let mut command = FfmpegCommand::new_ffmpeg(&input.name);
    // With several decoder threads, the packet before a gap gets the timestamp of a later one.
    command.add_arguments([
        "-copyts",
        "-max_error_rate",
        "1",
        "-guess_layout_max",
        "0",
        "-threads",
        "1",
    ]);
    if config.ignores_wav_size {
        command.add_option("-ignore_length", 1);
    }
    let mut feeder = None;
    if let Some(mut pipe) = config.pipe.take() {
        let (reader, mut writer) = io::pipe().map_err(&wrap_error)?;
        command.set_stdin(reader);
        // The input has been probed already. A second analysis would only delay live input.
        command.add_option("-analyzeduration", 100_000);
        add_stdin_input(&mut command);
        feeder = Some(std::thread::spawn(move || io::copy(&mut pipe, &mut writer)));
    } else if let Some(copy) =
        copy_intact_blocks(&input.file, config.probe.demuxer()).map_err(&wrap_error)?
    {
        let intact_input = FfmpegInput {
            name: input.name.clone(),
            file: Arc::new(copy),
            path: None,
        };
        intact_input.add_to(&mut command)?;
    } else {
        input.add_to(&mut command)?;
    }
    command.add_option("-map", format!("0:{}", config.stream.index));
    if let Some(sample_rate_hz) = config.resample_to_hz {
        command.add_option("-ar", sample_rate_hz);
    }
    command.add_arguments([
        "-map_metadata",
        "-1",
        "-map_chapters",
        "-1",
        "-c:a",
        "pcm_f32le",
        "-f",
        "tee",
        OUTPUTS,
    ]);
    Ok((command.spawn()?, feeder))
}

/// Parses ffmpeg's output, and corrects the timestamps after damaged regions.
struct PacketReader {
    stdout: BufReader<ChildStdout>,
    info: AudioStreamInfo,
    /// The regions that have not been passed yet, the last one first.
    damaged_regions: Vec<DamagedRegion>,
    shift_seconds: f64,
    line: String,
    bytes: Vec<u8>,
}

impl PacketReader {
    /// Returns `None` if ffmpeg exits before it has written both headers.
    fn new(stdout: ChildStdout, mut damaged_regions: Vec<DamagedRegion>) -> Option<Self> {
        let mut stdout = BufReader::with_capacity(1 << 18, stdout);
        while stdout.fill_buf().ok()?.first() == Some(&b'#') {
            stdout.skip_until(b'\n').ok()?;
        }
        let mut info = wav::parse_header(&mut stdout).ok()?.info;
        info.channel_mask = info.channel_mask.filter(|mask| *mask != 0);
        damaged_regions.reverse();
        Some(Self {
            stdout,
            info,
            damaged_regions,
            shift_seconds: 0.0,
            line: String::new(),
            bytes: Vec::new(),
        })
    }

    fn has_buffered_data(&self) -> bool {
        !self.stdout.buffer().is_empty()
    }

    fn read_packet(&mut self) -> io::Result<Option<Packet>> {
        let sample_rate_hz = f64::from(self.info.sample_rate_hz);
        while let Some(timestamp) = self.read_payload()? {
            let samples = wav::decode_samples(&self.bytes, SampleFormat::F32);
            let frame_count = samples.len() / self.info.channel_count;
            let middle_seconds = (timestamp as f64 + frame_count as f64 / 2.0) / sample_rate_hz;
            while let Some(region) = self
                .damaged_regions
                .pop_if(|region| region.demuxed_seconds.end <= middle_seconds)
            {
                let demuxed = region.demuxed_seconds;
                self.shift_seconds += region.original_seconds - (demuxed.end - demuxed.start);
            }
            let next_region = self.damaged_regions.last();
            if !next_region.is_some_and(|region| region.demuxed_seconds.contains(&middle_seconds)) {
                return Ok(Some(Packet {
                    start_frame: timestamp + (self.shift_seconds * sample_rate_hz).round() as i64,
                    samples,
                }));
            }
        }
        Ok(None)
    }

    /// Reads one packet into `bytes`, and returns its timestamp in frames.
    fn read_payload(&mut self) -> io::Result<Option<i64>> {
        /// Keeps sums and differences of corrupt timestamps within `i64`.
        const MAX_TIMESTAMP: i64 = 1 << 56;
        self.line.clear();
        if self.stdout.read_line(&mut self.line)? == 0 {
            return Ok(None);
        }
        // The fields are stream, DTS, PTS, duration, size and checksum.
        let parse_field = |index| {
            let field = self.line.split(',').nth(index).unwrap_or_default();
            field.trim().parse::<i64>().map_err(|_| {
                io::Error::other(format!(
                    "unexpected packet header from ffmpeg: {:?}",
                    self.line
                ))
            })
        };
        let timestamp = parse_field(2)?.clamp(-MAX_TIMESTAMP, MAX_TIMESTAMP);
        self.bytes.resize(parse_field(4)? as usize, 0);
        self.stdout.read_exact(&mut self.bytes)?;
        Ok(Some(timestamp))
    }
}
