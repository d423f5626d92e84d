//! The element in a test harness, and conversions between slices and buffers.

use std::sync::Once;

use gst::prelude::*;
use gst::{Buffer, ClockTime};
use gst_audio::{AUDIO_FORMAT_F32, AudioInfo};
use gst_check::Harness;
use wienerdenoise_dsp::{Denoiser, DenoiserConfig};

pub const SAMPLE_RATE_HZ: u32 = 48_000;

pub fn register_plugin() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        gst::init().unwrap();
        gstwienerdenoise::plugin_register_static().unwrap();
    });
}

pub fn create_float_info(sample_rate_hz: u32, channel_count: u32) -> AudioInfo {
    register_plugin();
    AudioInfo::builder(AUDIO_FORMAT_F32, sample_rate_hz, channel_count)
        .build()
        .unwrap()
}

pub fn create_segment_event() -> gst::Event {
    gst::event::Segment::new(&gst::FormattedSegment::<ClockTime>::new())
}

pub fn compute_duration(sample_count: usize, sample_rate_hz: u32) -> ClockTime {
    ClockTime::SECOND
        .mul_div_floor(sample_count as u64, sample_rate_hz.into())
        .unwrap()
}

pub fn create_buffer<T: bytemuck::Pod>(samples: &[T], pts: Option<ClockTime>) -> Buffer {
    let mut buffer = Buffer::from_mut_slice(bytemuck::cast_slice::<T, u8>(samples).to_vec());
    buffer.make_mut().set_pts(pts);
    buffer
}

pub fn collect_samples<T: bytemuck::Pod>(buffers: &[Buffer]) -> Vec<T> {
    let bytes: Vec<u8> = buffers
        .iter()
        .flat_map(|buffer| buffer.map_readable().unwrap().to_vec())
        .collect();
    bytes
        .chunks(size_of::<T>())
        .map(bytemuck::pod_read_unaligned)
        .collect()
}

/// Denoises interleaved samples with the DSP crate directly.
pub fn compute_expected_output(
    settings: &str,
    sample_rate_hz: u32,
    channel_count: usize,
    samples: &[f32],
) -> Vec<f32> {
    let config = DenoiserConfig::new(settings.parse().unwrap(), None).unwrap();
    Denoiser::new(&config, sample_rate_hz, channel_count)
        .unwrap()
        .denoise_clip(samples)
}

pub struct ElementHarness {
    pub harness: Harness,
    pub element: gst::Element,
    pub info: AudioInfo,
    /// The next input timestamp is `start_time` plus the duration of `pushed_sample_count`.
    pub start_time: ClockTime,
    pub pushed_sample_count: usize,
}

impl ElementHarness {
    pub fn new(settings: &str, info: AudioInfo) -> Self {
        let element = gst::parse::launch(&format!("wienerdenoise {settings}")).unwrap();
        let mut harness = Harness::with_element(&element, Some("sink"), Some("src"));
        harness.set_src_caps(info.to_caps().unwrap());
        Self {
            harness,
            element,
            info,
            start_time: ClockTime::ZERO,
            pushed_sample_count: 0,
        }
    }

    pub fn new_mono(settings: &str) -> Self {
        Self::new(settings, create_float_info(SAMPLE_RATE_HZ, 1))
    }

    pub fn next_timestamp(&self) -> ClockTime {
        self.start_time + compute_duration(self.pushed_sample_count, self.info.rate())
    }

    pub fn set_next_timestamp(&mut self, time: ClockTime) {
        self.start_time = time;
        self.pushed_sample_count = 0;
    }

    pub fn push_event(&mut self, event: gst::Event) {
        assert!(self.harness.push_event(event));
    }

    pub fn change_caps(&mut self, info: AudioInfo) {
        self.set_next_timestamp(self.next_timestamp());
        self.push_event(gst::event::Caps::new(&info.to_caps().unwrap()));
        self.info = info;
    }

    /// Pushes `buffer` without changing its timestamp.
    pub fn push_buffer(&mut self, buffer: Buffer) {
        self.pushed_sample_count += buffer.size() / self.info.bpf() as usize;
        self.harness.push(buffer).unwrap();
    }

    pub fn push_samples<T: bytemuck::Pod>(&mut self, samples: &[T], flags: gst::BufferFlags) {
        let mut buffer = create_buffer(samples, Some(self.next_timestamp()));
        buffer.make_mut().set_flags(flags);
        self.push_buffer(buffer);
    }

    pub fn push_blocks<T: bytemuck::Pod>(&mut self, samples: &[T], block_samples: usize) {
        for block in samples.chunks(block_samples * self.info.channels() as usize) {
            self.push_samples(block, gst::BufferFlags::empty());
        }
    }

    pub fn pull_buffers(&mut self) -> Vec<Buffer> {
        std::iter::from_fn(|| self.harness.try_pull()).collect()
    }

    /// Pushes EOS, and returns the output that has not been pulled.
    pub fn finish_stream(&mut self) -> Vec<Buffer> {
        self.push_event(gst::event::Eos::new());
        self.pull_buffers()
    }

    pub fn flush_stream(&mut self) {
        self.push_event(gst::event::FlushStart::new());
        self.push_event(gst::event::FlushStop::new(true));
        self.push_event(create_segment_event());
    }
}
