//! A minimal LADSPA host. It finds plugins by label and ports by name.

use std::cell::Cell;
use std::ffi::CStr;

use wienerdenoise_dsp::{Param, Settings};
use wienerdenoise_ladspa::abi::{Descriptor, Handle, PORT_AUDIO, PORT_INPUT};
use wienerdenoise_ladspa::ladspa_descriptor;

pub fn find_descriptor(label: &str) -> &'static Descriptor {
    // SAFETY: descriptors and their labels are static.
    unsafe {
        (0..)
            .map_while(|index| ladspa_descriptor(index).as_ref())
            .find(|descriptor| CStr::from_ptr(descriptor.label).to_str() == Ok(label))
            .unwrap()
    }
}

pub fn list_port_names(descriptor: &'static Descriptor) -> Vec<&'static str> {
    // SAFETY: a descriptor has `port_count` static names.
    let get_name = |index| unsafe { CStr::from_ptr(*descriptor.port_names.add(index)) };
    (0..descriptor.port_count as usize)
        .map(|index| get_name(index).to_str().unwrap())
        .collect()
}

pub struct Host {
    descriptor: &'static Descriptor,
    handle: Handle,
    port_kinds: &'static [i32],
    port_names: Vec<&'static str>,
    /// A value for every port. Those of the audio ports are unused.
    controls: Box<[Cell<f32>]>,
}

impl Host {
    /// Instantiates a plugin, and connects nothing.
    pub fn instantiate(label: &str, sample_rate_hz: u32, settings: &str) -> Self {
        let descriptor = find_descriptor(label);
        let port_names = list_port_names(descriptor);
        let host = Self {
            descriptor,
            // SAFETY: the descriptor is the plugin's own.
            handle: unsafe { (descriptor.instantiate)(descriptor, sample_rate_hz.into()) },
            // SAFETY: a descriptor has `port_count` static port kinds.
            port_kinds: unsafe {
                std::slice::from_raw_parts(descriptor.port_kinds, port_names.len())
            },
            controls: vec![Cell::new(0.0); port_names.len()].into(),
            port_names,
        };
        let settings: Settings = settings.parse().unwrap();
        host.set_controls(|param| settings.value(param) as f32);
        host
    }

    /// Instantiates a plugin, connects its controls and activates it.
    pub fn start(label: &str, sample_rate_hz: u32, settings: &str) -> Self {
        let host = Self::instantiate(label, sample_rate_hz, settings);
        host.connect_controls();
        host.activate_plugin();
        host
    }

    pub fn set_controls(&self, get_value: impl Fn(Param) -> f32) {
        for (name, control) in self.port_names.iter().zip(&self.controls) {
            if let Ok(param) = Param::find_by_name(name) {
                control.set(get_value(param));
            }
        }
    }

    pub fn connect_controls(&self) {
        for (port, control) in self.controls.iter().enumerate() {
            if self.port_kinds[port] & PORT_AUDIO == 0 {
                // SAFETY: the controls outlive the instance.
                unsafe { (self.descriptor.connect_port)(self.handle, port as _, control.as_ptr()) };
            }
        }
    }

    pub fn activate_plugin(&self) {
        // SAFETY: every connected control is valid.
        unsafe { (self.descriptor.activate)(self.handle) };
    }

    pub fn latency_samples(&self) -> usize {
        let port = self.port_names.iter().position(|name| *name == "latency");
        self.controls[port.unwrap()].get() as usize
    }

    /// Processes `channels` in place. Audio ports beyond them stay unconnected.
    pub fn run_plugin(&self, channels: &mut [&mut [f32]]) {
        let pointers = [0, 1].map(|index| {
            channels
                .get_mut(index)
                .map_or(std::ptr::null_mut(), |channel| channel.as_mut_ptr())
        });
        for is_input in [true, false] {
            let ports = (0..).zip(self.port_kinds).filter(|(_, kind)| {
                *kind & PORT_AUDIO != 0 && (*kind & PORT_INPUT != 0) == is_input
            });
            for ((port, _), pointer) in ports.zip(pointers) {
                // SAFETY: the pointer is null or valid for the following `run`.
                unsafe { (self.descriptor.connect_port)(self.handle, port, pointer) };
            }
        }
        // SAFETY: the channels have equal lengths.
        unsafe { (self.descriptor.run)(self.handle, channels[0].len() as _) };
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        unsafe { (self.descriptor.cleanup)(self.handle) };
    }
}
