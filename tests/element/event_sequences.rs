//! Buffers, events, caps and property changes in any order.

use gst::prelude::*;
use gst::{BufferFlags, ClockTime};
use gst_audio::AudioInfo;
use proptest::prelude::*;
use wienerdenoise_dsp::{Param, Settings};
use wienerdenoise_testkit::*;

use crate::harness::*;

#[derive(Clone, Debug)]
enum Step {
    Buffer {
        sample_count: usize,
    },
    InvalidSamples {
        value: f32,
    },
    GapBuffer {
        sample_count: usize,
    },
    Discontinuity {
        gap: ClockTime,
    },
    GapEvent {
        gap: ClockTime,
    },
    Segment,
    Flush,
    Caps {
        sample_rate_hz: u32,
        channel_count: u32,
    },
    SetProperty {
        param: Param,
        range_fraction: f64,
    },
}

fn generate_steps() -> impl Strategy<Value = Vec<Step>> {
    let sample_rates = prop::sample::select(&[8000, 11_025, 44_100, 48_000][..]);
    let invalid_values = prop::sample::select(&[f32::NAN, f32::INFINITY, -1e30, 1e-40][..]);
    let params = prop::sample::select(&Param::ALL[..]);
    let step = prop_oneof![
        8 => prop_oneof![0..4usize, 0..2000usize]
            .prop_map(|sample_count| Step::Buffer { sample_count }),
        1 => invalid_values.prop_map(|value| Step::InvalidSamples { value }),
        1 => (1..3000usize).prop_map(|sample_count| Step::GapBuffer { sample_count }),
        1 => (0..500u64).prop_map(|ms| Step::Discontinuity { gap: ClockTime::from_mseconds(ms) }),
        1 => (1..500u64).prop_map(|ms| Step::GapEvent { gap: ClockTime::from_mseconds(ms) }),
        1 => Just(Step::Segment),
        1 => Just(Step::Flush),
        1 => (sample_rates, 1..4u32).prop_map(|(sample_rate_hz, channel_count)| {
            Step::Caps { sample_rate_hz, channel_count }
        }),
        3 => (params, 0.0..=1.0).prop_map(|(param, range_fraction)| {
            Step::SetProperty { param, range_fraction }
        }),
    ];
    prop::collection::vec(step, 1..40)
}

struct TimedSample {
    time: ClockTime,
    value: f32,
}

fn assign_times(samples: &[f32], start_time: ClockTime, info: &AudioInfo) -> Vec<TimedSample> {
    let create_sample = |(index, value): (usize, &f32)| TimedSample {
        time: start_time + compute_duration(index / info.channels() as usize, info.rate()),
        value: *value,
    };
    samples.iter().enumerate().map(create_sample).collect()
}

struct SequenceRun {
    element: ElementHarness,
    /// The output that `bypass` should give.
    expected: Vec<TimedSample>,
    actual: Vec<TimedSample>,
}

impl SequenceRun {
    /// Runs `steps`, except those that set `fixed_param`.
    fn run_steps(settings: &str, steps: &[Step], fixed_param: Option<Param>) -> Self {
        let mut run = Self {
            element: ElementHarness::new_mono(settings),
            expected: Vec::new(),
            actual: Vec::new(),
        };
        for (seed, step) in (0..).zip(steps) {
            // The tail that a caps change drains has the previous caps.
            let info = run.element.info.clone();
            if !matches!(step, Step::SetProperty { param, .. } if Some(*param) == fixed_param) {
                run.run_step(step, seed);
            }
            run.collect_output(&info);
        }
        run.element.push_event(gst::event::Eos::new());
        run.collect_output(&run.element.info.clone());
        run
    }

    fn run_step(&mut self, step: &Step, seed: u64) {
        let channel_count = self.element.info.channels() as usize;
        let generate_noise =
            |sample_count| generate_white_noise(seed, sample_count * channel_count);
        let timestamp = self.element.next_timestamp();
        match *step {
            Step::Buffer { sample_count } => {
                self.push_samples(&generate_noise(sample_count), false, BufferFlags::empty())
            }
            Step::InvalidSamples { value } => {
                self.push_samples(&vec![value; 5 * channel_count], true, BufferFlags::empty())
            }
            Step::GapBuffer { sample_count } => {
                self.push_samples(&generate_noise(sample_count), true, BufferFlags::GAP)
            }
            Step::Discontinuity { gap } => {
                self.element.set_next_timestamp(timestamp + gap);
                self.push_samples(&generate_noise(50), false, BufferFlags::DISCONT);
            }
            Step::GapEvent { gap } => {
                self.element
                    .push_event(gst::event::Gap::new(timestamp, gap));
                self.element.set_next_timestamp(timestamp + gap);
            }
            Step::Segment => self.element.push_event(create_segment_event()),
            Step::Flush => {
                self.element.flush_stream();
                let max_buffered_count = channel_count * self.element.info.rate() as usize / 50;
                assert!(self.expected.len() - self.actual.len() <= max_buffered_count);
                self.expected.truncate(self.actual.len());
            }
            Step::Caps {
                sample_rate_hz,
                channel_count,
            } => self
                .element
                .change_caps(create_float_info(sample_rate_hz, channel_count)),
            Step::SetProperty {
                param,
                range_fraction,
            } => {
                let (min, max) = param.spec().param_type.range().into_inner();
                // The offset lets a boolean be false.
                let settings =
                    Settings::default().with_value(param, min + (max - min) * range_fraction - 0.3);
                self.element.element.set_property_from_str(
                    param.spec().name,
                    &param.format_value(settings.value(param)),
                );
            }
        }
    }

    fn push_samples(&mut self, samples: &[f32], expects_zeros: bool, flags: BufferFlags) {
        let mut expected = samples.to_vec();
        if expects_zeros {
            expected.fill(0.0);
        }
        self.expected.extend(assign_times(
            &expected,
            self.element.next_timestamp(),
            &self.element.info,
        ));
        self.element.push_samples(samples, flags);
    }

    fn collect_output(&mut self, info: &AudioInfo) {
        for buffer in self.element.pull_buffers() {
            let start_time = buffer.pts().unwrap();
            self.actual
                .extend(assign_times(&collect_samples(&[buffer]), start_time, info));
        }
    }
}

proptest! {
    #![proptest_config(create_seeded_config(100))]

    #[test]
    fn no_sample_is_lost_shifted_or_non_finite(
        steps in generate_steps(),
        method in prop::sample::select(&["neural", "gmm", "decision-directed"][..]),
        low_latency: bool,
        per_channel: bool,
    ) {
        let settings =
            format!("method={method} low-latency={low_latency} per-channel={per_channel}");
        let run = SequenceRun::run_steps(&settings, &steps, None);
        prop_assert_eq!(run.expected.len(), run.actual.len());
        for (expected, actual) in run.expected.iter().zip(&run.actual) {
            prop_assert!(expected.time.absdiff(actual.time) < ClockTime::from_nseconds(20));
            prop_assert!(actual.value.is_finite());
        }

        let settings = format!("{settings} bypass=true");
        let run = SequenceRun::run_steps(&settings, &steps, Some(Param::Bypass));
        let get_value = |sample: &TimedSample| sample.value;
        prop_assert!(run.expected.iter().map(get_value).eq(run.actual.iter().map(get_value)));
    }
}
