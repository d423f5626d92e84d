//! wienerdenoise as a LADSPA library, for PipeWire's filter-chain and other hosts.
//!
//! A panic must not unwind into the host, so every entry point catches it.

#![allow(unsafe_code)]

pub mod abi;
mod denoiser_bank;
mod device;
mod instance;
mod ports;

use std::ffi::{CString, c_ulong};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use wienerdenoise_dsp::ParamSpec;

use crate::abi::{Descriptor, Handle, PROPERTY_HARD_RT_CAPABLE};
use crate::device::DeviceInstance;
use crate::instance::{Instance, print_warning};
use crate::ports::{PLUGINS, Plugin, Port};

/// One running plugin, as the entry points drive it.
trait PluginInstance: Sized {
    fn new(plugin: &'static Plugin, sample_rate_hz: u32) -> Result<Self, String>;

    fn connect(&mut self, port: usize, data: *mut f32);

    /// Starts a new stream with the current values of the structural controls.
    ///
    /// # Safety
    /// Each connected control port points to a float.
    unsafe fn activate(&mut self);

    /// # Safety
    /// Each connected control port points to a float, and each connected audio port to
    /// `sample_count` floats.
    unsafe fn run(&mut self, sample_count: usize);

    /// Called after one of the other methods has panicked.
    fn recover_from_panic(&mut self);
}

#[unsafe(no_mangle)]
pub extern "C" fn ladspa_descriptor(index: c_ulong) -> *const Descriptor {
    static DESCRIPTORS: LazyLock<Vec<Descriptor>> = LazyLock::new(|| {
        let public = PLUGINS
            .iter()
            .map(|plugin| create_descriptor::<Instance>(plugin, &[]));
        let internal = create_descriptor::<DeviceInstance>(&device::PLUGIN, &device::CONTROLS);
        public.chain([internal]).collect()
    });
    catch_unwind(|| {
        DESCRIPTORS
            .get(index as usize)
            .map_or(null(), std::ptr::from_ref)
    })
    .unwrap_or(null())
}

fn create_descriptor<I: PluginInstance>(
    plugin: &'static Plugin,
    extra_controls: &[ParamSpec],
) -> Descriptor {
    fn leak_array<T>(items: impl Iterator<Item = T>) -> *const T {
        Vec::leak(items.collect()).as_ptr()
    }
    let ports: Vec<Port> = plugin
        .ports()
        .chain(extra_controls.iter().copied().map(Port::from))
        .collect();
    Descriptor {
        unique_id: plugin.id,
        label: plugin.label.as_ptr(),
        properties: PROPERTY_HARD_RT_CAPABLE,
        name: plugin.name.as_ptr(),
        maker: c"The wienerdenoise authors".as_ptr(),
        copyright: c"MIT".as_ptr(),
        port_count: ports.len() as c_ulong,
        port_kinds: leak_array(ports.iter().map(|port| port.kind)),
        port_names: leak_array(ports.iter().map(|port| {
            CString::new(port.name)
                .unwrap_or_default()
                .into_raw()
                .cast_const()
        })),
        port_hints: leak_array(ports.iter().map(|port| port.hint)),
        implementation_data: std::ptr::from_ref(plugin).cast(),
        instantiate: instantiate::<I>,
        connect_port: connect_port::<I>,
        activate: activate::<I>,
        run: run::<I>,
        run_adding: None,
        set_run_adding_gain: None,
        deactivate: None,
        cleanup: cleanup::<I>,
    }
}

unsafe extern "C" fn instantiate<I: PluginInstance>(
    descriptor: *const Descriptor,
    sample_rate_hz: c_ulong,
) -> Handle {
    // SAFETY: the host passes one of our descriptors, which points to its plugin.
    let plugin = unsafe { &*(*descriptor).implementation_data.cast::<Plugin>() };
    let instance = catch_unwind(|| {
        I::new(plugin, sample_rate_hz.try_into().unwrap_or(u32::MAX)).map_err(print_warning)
    });
    match instance {
        Ok(Ok(instance)) => Box::into_raw(Box::new(instance)).cast(),
        _ => null_mut(),
    }
}

/// # Safety
/// `handle` is null or came from `instantiate`, and no other thread is using it.
unsafe fn with_instance<I: PluginInstance>(handle: Handle, operation: impl FnOnce(&mut I)) {
    // SAFETY: guaranteed by the caller.
    if let Some(instance) = unsafe { handle.cast::<I>().as_mut() }
        && catch_unwind(AssertUnwindSafe(|| operation(instance))).is_err()
    {
        instance.recover_from_panic();
    }
}

unsafe extern "C" fn connect_port<I: PluginInstance>(
    handle: Handle,
    port: c_ulong,
    data: *mut f32,
) {
    // SAFETY: the LADSPA specification requires this of the host.
    unsafe { with_instance::<I>(handle, |instance| instance.connect(port as usize, data)) }
}

unsafe extern "C" fn activate<I: PluginInstance>(handle: Handle) {
    // SAFETY: the LADSPA specification requires this of the host.
    unsafe { with_instance::<I>(handle, |instance| instance.activate()) }
}

unsafe extern "C" fn run<I: PluginInstance>(handle: Handle, sample_count: c_ulong) {
    // SAFETY: the LADSPA specification requires this of the host.
    unsafe { with_instance::<I>(handle, |instance| instance.run(sample_count as usize)) }
}

unsafe extern "C" fn cleanup<I: PluginInstance>(handle: Handle) {
    if !handle.is_null() {
        // SAFETY: the handle came from `instantiate`, and the host does not use it again.
        let instance = unsafe { Box::from_raw(handle.cast::<I>()) };
        let _ = catch_unwind(AssertUnwindSafe(|| drop(instance)));
    }
}
