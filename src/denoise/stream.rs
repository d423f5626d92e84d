//! One negotiated stream: converts between GStreamer's buffers and the denoiser's.

use gst::{BufferFlags, ClockTime};
use gst_audio::{AudioFormat, AudioInfo, AudioLayout, AudioLevelMeta, AudioMeta};
use wienerdenoise_dsp::{
    BufferError, BufferFormat, Denoiser, DenoiserConfig, InputBuffer, OutputBuffer, SampleFormat,
    SampleLayout, Settings, StreamFormatError,
};

use super::meta_queue::MetaQueue;
use super::stats::StreamStats;
use super::timestamps::{SampleClock, compute_duration};

pub const FORMATS: [(AudioFormat, SampleFormat); 3] = [
    (gst_audio::AUDIO_FORMAT_F32, SampleFormat::F32),
    (gst_audio::AUDIO_FORMAT_S16, SampleFormat::S16),
    (gst_audio::AUDIO_FORMAT_S32, SampleFormat::S32),
];

/// The contents of a buffer with the GAP flag are undefined, so these zeros replace them.
static SILENCE: [f32; 4096] = [0.0; 4096];

/// The level of silence in RFC 6464, in -dBov.
const SILENCE_LEVEL: f64 = 127.0;

/// The input flags that are copied to the next output buffer.
const FORWARDED_FLAGS: BufferFlags = BufferFlags::DISCONT
    .union(BufferFlags::RESYNC)
    .union(BufferFlags::MARKER);

/// Returns the settings for the frame that is centered on a time, if they have changed.
pub type Controller<'a> = &'a dyn Fn(ClockTime) -> Option<Settings>;

#[derive(Debug, thiserror::Error)]
pub enum StreamError {
    #[error("sample format {0} is not supported")]
    UnsupportedFormat(AudioFormat),
    #[error("buffer size {size} is not a multiple of {bytes_per_frame} bytes per frame")]
    PartialFrame { size: usize, bytes_per_frame: usize },
    #[error(transparent)]
    Format(#[from] StreamFormatError),
    #[error(transparent)]
    Buffer(#[from] BufferError),
    #[error(transparent)]
    GStreamer(#[from] glib::BoolError),
}

pub struct Stream {
    info: AudioInfo,
    sample_format: SampleFormat,
    denoiser: Denoiser,
    clock: SampleClock,
    metas: MetaQueue,
    pending_flags: BufferFlags,
    stats: StreamStats,
}

impl Stream {
    /// Keeps the noise estimate of `previous` if its sample rate and channel count are the same.
    pub fn new(
        config: &DenoiserConfig,
        info: &AudioInfo,
        previous: Option<Self>,
    ) -> Result<Self, StreamError> {
        let (_, sample_format) = FORMATS
            .into_iter()
            .find(|(format, _)| *format == info.format())
            .ok_or(StreamError::UnsupportedFormat(info.format()))?;
        Ok(match previous {
            Some(previous)
                if previous.info.rate() == info.rate()
                    && previous.info.channels() == info.channels() =>
            {
                Self {
                    info: info.clone(),
                    sample_format,
                    ..previous
                }
            }
            previous => {
                let start_time = previous
                    .as_ref()
                    .and_then(|stream| stream.clock.compute_input_time(0));
                Self {
                    info: info.clone(),
                    sample_format,
                    denoiser: Denoiser::new(config, info.rate(), info.channels() as usize)?,
                    clock: SampleClock::new(info.rate(), start_time),
                    metas: MetaQueue::default(),
                    pending_flags: BufferFlags::empty(),
                    stats: previous.map(|stream| stream.stats).unwrap_or_default(),
                }
            }
        })
    }

    pub fn latency(&self) -> ClockTime {
        compute_duration(self.denoiser.latency_samples() as u64, self.info.rate())
    }

    pub fn stats(&self) -> StreamStats {
        self.stats
    }

    pub fn update_settings(&mut self, settings: &Settings) {
        self.denoiser.update_settings(settings);
    }

    /// Returns the hops that `buffer` completes, if any.
    pub fn process_buffer(
        &mut self,
        buffer: &gst::BufferRef,
        controller: Option<Controller>,
    ) -> Result<Option<gst::Buffer>, StreamError> {
        let map = buffer.map_readable()?;
        let is_planar = self.info.layout() == AudioLayout::NonInterleaved;
        let audio_meta = is_planar.then(|| buffer.meta::<AudioMeta>()).flatten();
        let format = self.describe_input(map.len(), audio_meta.as_deref())?;
        let mut input = InputBuffer::from_bytes(map.as_slice(), format)?;

        self.pending_flags |= buffer.flags() & FORWARDED_FLAGS;
        if self.clock.observe_timestamp(buffer) {
            self.pending_flags |= BufferFlags::RESYNC;
        }
        let first_index = self.clock.input_sample_count();
        self.metas.push_metas(
            buffer,
            first_index..first_index + format.sample_count as u64,
        );

        let is_gap = buffer.flags().contains(BufferFlags::GAP);
        let output_sample_count = self.denoiser.count_output_samples(format.sample_count);
        self.produce_buffer(output_sample_count, |stream, output| {
            while input.sample_count() > 0 {
                let mut max_sample_count = usize::MAX;
                if let Some(controller) = controller {
                    stream.sync_controlled_properties(controller);
                    max_sample_count = stream.denoiser.samples_to_next_frame();
                }
                let block = if is_gap {
                    let mut silence = InputBuffer::interleaved(&SILENCE, format.channel_count);
                    let skipped = input.take_samples(max_sample_count.min(silence.sample_count()));
                    silence.take_samples(skipped.sample_count())
                } else {
                    input.take_samples(max_sample_count)
                };
                stream.denoiser.process_aligned_block(&block, output)?;
                stream.clock.advance_input(block.sample_count());
            }
            Ok(())
        })
    }

    /// Returns the buffered samples, if any. The noise estimate is kept.
    pub fn drain_buffers(&mut self) -> Result<Option<gst::Buffer>, StreamError> {
        let tail = self.produce_buffer(self.denoiser.buffered_sample_count(), |stream, output| {
            stream.denoiser.drain_buffers(output)
        });
        self.clock = SampleClock::new(self.info.rate(), self.clock.compute_input_time(0));
        self.metas.clear_metas();
        tail
    }

    /// Discards the buffered samples. The noise estimate is kept.
    pub fn clear_buffers(&mut self) {
        self.denoiser.clear_buffers();
        self.clock = SampleClock::new(self.info.rate(), None);
        self.metas.clear_metas();
        self.pending_flags = BufferFlags::empty();
    }

    fn sync_controlled_properties(&mut self, controller: Controller) {
        if let Some(frame_end) = self
            .clock
            .compute_input_time(self.denoiser.samples_to_next_frame())
            && let Some(settings) = controller(frame_end.saturating_sub(self.latency() / 2))
        {
            self.update_settings(&settings);
        }
    }

    /// Describes a buffer in the negotiated format with no `AudioMeta`.
    fn describe_buffer(&self, sample_count: usize) -> BufferFormat<'static> {
        BufferFormat {
            sample_format: self.sample_format,
            layout: match self.info.layout() {
                AudioLayout::NonInterleaved => SampleLayout::Planar,
                _ => SampleLayout::Interleaved,
            },
            channel_count: self.info.channels() as usize,
            sample_count,
        }
    }

    fn describe_input<'a>(
        &self,
        size: usize,
        audio_meta: Option<&'a AudioMeta>,
    ) -> Result<BufferFormat<'a>, StreamError> {
        if let Some(meta) = audio_meta {
            return Ok(BufferFormat {
                layout: SampleLayout::PlaneOffsets(meta.offsets()),
                ..self.describe_buffer(meta.samples())
            });
        }
        let bytes_per_frame = self.info.bpf() as usize;
        if !size.is_multiple_of(bytes_per_frame) {
            return Err(StreamError::PartialFrame {
                size,
                bytes_per_frame,
            });
        }
        Ok(self.describe_buffer(size / bytes_per_frame))
    }

    /// Calls `write_samples` with space for `sample_count` samples. Unless that is 0, returns them
    /// as a buffer with its timestamps, flags and metas.
    fn produce_buffer(
        &mut self,
        sample_count: usize,
        write_samples: impl FnOnce(&mut Self, &mut OutputBuffer) -> Result<(), BufferError>,
    ) -> Result<Option<gst::Buffer>, StreamError> {
        let format = self.describe_buffer(sample_count);
        if sample_count == 0 {
            write_samples(self, &mut OutputBuffer::from_bytes(&mut [], format)?)?;
            return Ok(None);
        }
        let mut buffer = gst::Buffer::with_size(sample_count * self.info.bpf() as usize)?;
        let output = buffer.make_mut();
        write_samples(
            self,
            &mut OutputBuffer::from_bytes(&mut output.map_writable()?, format)?,
        )?;
        if self.info.layout() == AudioLayout::NonInterleaved {
            AudioMeta::add(output, &self.info, sample_count, &[])?;
        }
        output.set_flags(std::mem::replace(
            &mut self.pending_flags,
            BufferFlags::empty(),
        ));
        let sample_indices = self.clock.stamp_output(output, sample_count);
        self.metas
            .attach_metas(output, sample_indices, self.info.rate());

        let statistics = self.denoiser.take_statistics();
        let level = (-statistics.output_level_db()).min(SILENCE_LEVEL) + 0.5;
        AudioLevelMeta::add(
            output,
            level as u8,
            statistics.voice_active_fraction() > 0.0,
        );
        self.stats
            .add_buffer(statistics, output.duration().unwrap_or_default());
        Ok(Some(buffer))
    }
}
