//! `wienerdenoise_device`: the plugin behind `wienerdenoise mic` and `wienerdenoise speaker`.
//!
//! It is internal to those commands, so its ports can change between releases.

mod echo_canceller;
mod processor;

use std::path::PathBuf;
use std::sync::LazyLock;

use wienerdenoise_dsp::{DenoiserConfig, ParamSpec, ParamType, Settings};

use self::echo_canceller::SAMPLE_RATE_HZ;
use self::processor::{CHUNK_SAMPLES, DeviceLayout, DeviceProcessor, MAX_OUTPUT_COUNT};
use crate::PluginInstance;
use crate::instance::{MODEL_VARIABLE, print_warning};
use crate::ports::{MONO_V2, Plugin};

const MAX_INPUT_COUNT: usize = 63;
const REFERENCE_PORT: usize = MAX_INPUT_COUNT;
const FIRST_OUTPUT_PORT: usize = REFERENCE_PORT + 1;
const UNPROCESSED_PORT: usize = FIRST_OUTPUT_PORT + MAX_OUTPUT_COUNT;
const VOICE_PORT: usize = UNPROCESSED_PORT + 1;

pub static PLUGIN: LazyLock<Plugin> = LazyLock::new(|| {
    let numbered_inputs = (1..=MAX_INPUT_COUNT).map(|number| &*format!("input-{number}").leak());
    Plugin {
        id: 0x57_4410,
        label: c"wienerdenoise_device",
        name: c"wienerdenoise (internal to the virtual devices)",
        inputs: Vec::leak(numbered_inputs.chain(["reference"]).collect()),
        // `voice` carries the voice probability as a signal, since not every PipeWire version
        // exposes control outputs.
        outputs: &["output-1", "output-2", "unprocessed", "voice"],
        ..MONO_V2
    }
});

/// The controls after `latency`. Only `audible` can change after `activate`.
pub const CONTROLS: [ParamSpec; 4] = [
    define_control(
        "input-count",
        ParamType::Integer {
            min: 1,
            max: MAX_INPUT_COUNT as u32,
        },
        1.0,
    ),
    define_control(
        "output-count",
        ParamType::Integer {
            min: 1,
            max: MAX_OUTPUT_COUNT as u32,
        },
        1.0,
    ),
    define_control("echo-cancel", ParamType::Boolean, 0.0),
    define_control("audible", ParamType::Boolean, 1.0),
];

const fn define_control(name: &'static str, param_type: ParamType, default: f64) -> ParamSpec {
    ParamSpec {
        name,
        param_type,
        default,
        is_runtime_mutable: false,
        help: "",
    }
}

struct Controls {
    settings: Settings,
    layout: DeviceLayout,
    is_audible: bool,
}

pub struct DeviceInstance {
    plugin: &'static Plugin,
    ports: Box<[*mut f32]>,
    processor: Option<DeviceProcessor>,
}

impl DeviceInstance {
    /// # Safety
    /// Each connected control port points to a float.
    unsafe fn read_controls(&self) -> Controls {
        // SAFETY: guaranteed by the caller.
        let read_port =
            |index: usize| unsafe { self.ports[index].as_ref() }.map(|value| f64::from(*value));
        let mut settings = Settings::default();
        for param in self.plugin.params() {
            if let Some(value) = read_port(self.plugin.control_port(*param)) {
                settings.set_value(*param, value);
            }
        }
        let [input_count, output_count, echo_cancel, audible] = std::array::from_fn(|index| {
            read_port(self.plugin.latency_port() + 1 + index).unwrap_or(CONTROLS[index].default)
        });
        Controls {
            settings,
            layout: DeviceLayout {
                input_count: (input_count as usize).clamp(1, MAX_INPUT_COUNT),
                output_count: (output_count as usize).clamp(1, MAX_OUTPUT_COUNT),
                echo_cancel: echo_cancel > 0.0,
            },
            is_audible: audible > 0.0,
        }
    }

    /// # Safety
    /// The `latency` port, if connected, points to a float.
    unsafe fn write_latency(&self) {
        // SAFETY: guaranteed by the caller.
        if let Some(port) = unsafe { self.ports[self.plugin.latency_port()].as_mut() } {
            *port = self
                .processor
                .as_ref()
                .map_or(0, DeviceProcessor::latency_samples) as f32;
        }
    }
}

/// A model file that is missing or invalid must not leave the user without a microphone.
fn load_config(settings: Settings) -> DenoiserConfig {
    let model_path = std::env::var_os(MODEL_VARIABLE).map(PathBuf::from);
    DenoiserConfig::load(settings, model_path.as_deref())
        .inspect_err(|error| print_warning(format!("{error}; using the built-in model")))
        .or_else(|_| DenoiserConfig::load(settings, None))
        .unwrap_or_default()
}

/// # Safety
/// `port` is null, or points to `start + samples.len()` floats.
unsafe fn read_audio_port(port: *const f32, start: usize, samples: &mut [f32]) {
    if port.is_null() {
        samples.fill(0.0);
    } else {
        // SAFETY: guaranteed by the caller.
        unsafe {
            port.add(start)
                .copy_to_nonoverlapping(samples.as_mut_ptr(), samples.len())
        };
    }
}

/// # Safety
/// `port` is null, or points to `start + samples.len()` floats.
unsafe fn write_audio_port(port: *mut f32, start: usize, samples: &[f32]) {
    if !port.is_null() {
        // SAFETY: guaranteed by the caller.
        unsafe {
            port.add(start)
                .copy_from_nonoverlapping(samples.as_ptr(), samples.len())
        };
    }
}

impl PluginInstance for DeviceInstance {
    fn new(plugin: &'static Plugin, sample_rate_hz: u32) -> Result<Self, String> {
        if sample_rate_hz != SAMPLE_RATE_HZ {
            return Err(format!(
                "wienerdenoise_device requires {SAMPLE_RATE_HZ} Hz, not {sample_rate_hz} Hz"
            ));
        }
        Ok(Self {
            plugin,
            ports: vec![std::ptr::null_mut(); plugin.latency_port() + 1 + CONTROLS.len()].into(),
            processor: None,
        })
    }

    fn connect(&mut self, port: usize, data: *mut f32) {
        if let Some(port) = self.ports.get_mut(port) {
            *port = data;
        }
    }

    unsafe fn activate(&mut self) {
        // SAFETY: guaranteed by the caller.
        let controls = unsafe { self.read_controls() };
        let processor = DeviceProcessor::new(
            &load_config(controls.settings),
            controls.layout,
            controls.is_audible,
        );
        self.processor = processor.map_err(print_warning).ok();
        // SAFETY: guaranteed by the caller.
        unsafe { self.write_latency() };
    }

    unsafe fn run(&mut self, sample_count: usize) {
        // SAFETY: guaranteed by the caller.
        let controls = unsafe { self.read_controls() };
        let Some(processor) = &mut self.processor else {
            return;
        };
        processor.update_controls(&controls.settings, controls.is_audible);
        for start in (0..sample_count).step_by(CHUNK_SAMPLES) {
            let count = CHUNK_SAMPLES.min(sample_count - start);
            // SAFETY: the caller guarantees `sample_count` floats at each connected audio port.
            unsafe {
                for (port, chunk) in self.ports.iter().zip(&mut processor.inputs) {
                    read_audio_port(*port, start, &mut chunk[..count]);
                }
                read_audio_port(
                    self.ports[REFERENCE_PORT],
                    start,
                    &mut processor.reference[..count],
                );
                processor.process_chunk(count);
                for (port, chunk) in self.ports[FIRST_OUTPUT_PORT..]
                    .iter()
                    .zip(&processor.outputs)
                {
                    write_audio_port(*port, start, &chunk[..count]);
                }
                write_audio_port(
                    self.ports[UNPROCESSED_PORT],
                    start,
                    &processor.unprocessed[..count],
                );
                write_audio_port(
                    self.ports[VOICE_PORT],
                    start,
                    &[processor.voice_probability(); CHUNK_SAMPLES][..count],
                );
            }
        }
    }

    /// The host is a process of its own, which the supervisor restarts with a working denoiser.
    fn recover_from_panic(&mut self) {
        std::process::abort();
    }
}
