//! One plugin instance: the host's port pointers, and a denoiser between them.

use std::path::PathBuf;
use std::sync::Arc;

use wienerdenoise_dsp::model::{Model, load_model};
use wienerdenoise_dsp::{
    AdaptiveDownmixer, BufferError, BufferFormat, Denoiser, DenoiserConfig, InputBuffer,
    OutputBuffer, Param, SampleFormat, SampleLayout, Settings, validate_stream_format,
};

use crate::PluginInstance;
use crate::denoiser_bank::DenoiserBank;
use crate::ports::Plugin;

/// LADSPA has no string ports, so the model's path comes from this environment variable.
pub const MODEL_VARIABLE: &str = "WIENERDENOISE_MODEL";

/// A host can use one buffer as input and output, so audio is copied in chunks of this length.
const CHUNK_SAMPLES: usize = 512;
const PLANE_OFFSETS: [usize; 2] = [0, CHUNK_SAMPLES * size_of::<f32>()];

type StereoChunk = [[f32; CHUNK_SAMPLES]; 2];

pub struct Instance {
    plugin: &'static Plugin,
    sample_rate_hz: u32,
    model: Option<Arc<Model>>,
    ports: Box<[*mut f32]>,
    /// The bits of the last value that was read from each control port.
    control_bits: [u32; Param::ALL.len()],
    settings: Settings,
    denoisers: DenoiserBank,
    downmixer: AdaptiveDownmixer,
    input: StereoChunk,
    output: StereoChunk,
}

/// LADSPA has no way to report to the host, so messages go to stderr.
pub fn print_warning(message: impl std::fmt::Display) {
    eprintln!("wienerdenoise: {message}");
}

/// An invalid model is not fatal, because the host would then have no audio at all.
fn load_custom_model() -> Option<Arc<Model>> {
    let path = PathBuf::from(std::env::var_os(MODEL_VARIABLE).filter(|path| !path.is_empty())?);
    load_model(&path)
        .map_err(|error| print_warning(format!("{error}; using the built-in model")))
        .ok()
}

impl PluginInstance for Instance {
    fn new(plugin: &'static Plugin, sample_rate_hz: u32) -> Result<Self, String> {
        validate_stream_format(sample_rate_hz, plugin.outputs.len())
            .map_err(|error| error.to_string())?;
        Ok(Self {
            plugin,
            sample_rate_hz,
            model: load_custom_model(),
            ports: vec![std::ptr::null_mut(); plugin.latency_port() + 1].into(),
            control_bits: [f32::NAN.to_bits(); Param::ALL.len()],
            settings: Settings::default(),
            denoisers: DenoiserBank::default(),
            downmixer: AdaptiveDownmixer::new(sample_rate_hz, 2),
            input: [[0.0; CHUNK_SAMPLES]; 2],
            output: [[0.0; CHUNK_SAMPLES]; 2],
        })
    }

    fn connect(&mut self, port: usize, data: *mut f32) {
        if let Some(port) = self.ports.get_mut(port) {
            *port = data;
        }
    }

    unsafe fn activate(&mut self) {
        // SAFETY: guaranteed by the caller.
        unsafe { self.read_controls() };
        match DenoiserConfig::new(self.settings, self.model.clone()) {
            Ok(config) => config.warnings().into_iter().for_each(print_warning),
            Err(error) => print_warning(format!(
                "cannot use the model in {MODEL_VARIABLE}: {error}; using the built-in model"
            )),
        }
        let mut open_params = self.plugin.params().to_vec();
        open_params.retain(|param| {
            !param.spec().is_runtime_mutable
                && self.ports[self.plugin.control_port(*param)].is_null()
        });
        self.denoisers = DenoiserBank::new(
            self.settings,
            &open_params,
            self.model.as_ref(),
            self.sample_rate_hz,
            self.plugin.outputs.len(),
        );
        self.downmixer = AdaptiveDownmixer::new(self.sample_rate_hz, 2);
        // SAFETY: guaranteed by the caller.
        unsafe { self.write_latency() };
    }

    unsafe fn run(&mut self, sample_count: usize) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            self.read_controls();
            self.write_latency();
        }
        let input_count = self.plugin.inputs.len();
        let output_ports = input_count..input_count + self.plugin.outputs.len();
        for start in (0..sample_count).step_by(CHUNK_SAMPLES) {
            let length = CHUNK_SAMPLES.min(sample_count - start);
            for (port, chunk) in self.ports[..input_count].iter().zip(&mut self.input) {
                if port.is_null() {
                    chunk.fill(0.0);
                } else {
                    // SAFETY: the port has `length` samples from `start`, and the chunk has space.
                    unsafe {
                        port.add(start)
                            .copy_to_nonoverlapping(chunk.as_mut_ptr(), length)
                    };
                }
            }
            if self.process_chunk(length).is_err() {
                self.output = self.input;
            }
            for (port, chunk) in self.ports[output_ports.clone()].iter().zip(&self.output) {
                if !port.is_null() {
                    // SAFETY: the port has space for `length` samples from `start`.
                    unsafe {
                        port.add(start)
                            .copy_from_nonoverlapping(chunk.as_ptr(), length)
                    };
                }
            }
        }
    }

    /// Copies the input to the output until the next `activate`. It is called after a panic, when
    /// the denoisers are not safe to drop.
    fn recover_from_panic(&mut self) {
        std::mem::forget(std::mem::take(&mut self.denoisers));
    }
}

impl Instance {
    fn process_chunk(&mut self, sample_count: usize) -> Result<(), BufferError> {
        let channel_count = self.plugin.outputs.len();
        if self.plugin.inputs.len() > channel_count {
            let channels = self.input;
            self.downmixer
                .mix_channels(&channels, &mut self.input[0][..sample_count]);
        }
        let Some(denoiser) = self.denoisers.selected_mut() else {
            self.output = self.input;
            return Ok(());
        };
        let format = BufferFormat {
            sample_format: SampleFormat::F32,
            layout: SampleLayout::PlaneOffsets(&PLANE_OFFSETS[..channel_count]),
            channel_count,
            sample_count,
        };
        let input = InputBuffer::from_bytes(bytemuck::bytes_of(&self.input), format)?;
        let mut output =
            OutputBuffer::from_bytes(bytemuck::bytes_of_mut(&mut self.output), format)?;
        denoiser.process_delayed_block(&input, &mut output)
    }

    unsafe fn read_controls(&mut self) {
        let mut has_changed = false;
        for (&param, bits) in self.plugin.params().iter().zip(&mut self.control_bits) {
            // SAFETY: a connected control port points to a float.
            if let Some(value) = unsafe { self.ports[self.plugin.control_port(param)].as_ref() }
                && std::mem::replace(bits, value.to_bits()) != value.to_bits()
            {
                self.settings.set_value(param, f64::from(*value));
                has_changed = true;
            }
        }
        if has_changed {
            self.denoisers.update_settings(&self.settings);
        }
    }

    unsafe fn write_latency(&self) {
        // SAFETY: a connected control port points to a float.
        if let Some(port) = unsafe { self.ports[self.plugin.latency_port()].as_mut() } {
            *port = self
                .denoisers
                .selected()
                .map_or(0, Denoiser::latency_samples) as f32;
        }
    }
}
