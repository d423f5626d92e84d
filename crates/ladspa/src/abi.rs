//! The C types and constants of LADSPA 1.1.

use std::ffi::{c_char, c_int, c_ulong, c_void};

pub const PROPERTY_HARD_RT_CAPABLE: c_int = 0x4;

pub const PORT_INPUT: c_int = 0x1;
pub const PORT_OUTPUT: c_int = 0x2;
pub const PORT_CONTROL: c_int = 0x4;
pub const PORT_AUDIO: c_int = 0x8;

pub const HINT_BOUNDED: c_int = 0x1 | 0x2;
pub const HINT_TOGGLED: c_int = 0x4;
pub const HINT_LOGARITHMIC: c_int = 0x10;
pub const HINT_INTEGER: c_int = 0x20;
pub const HINT_DEFAULT_MINIMUM: c_int = 0x40;
pub const HINT_DEFAULT_MIDDLE: c_int = 0xc0;
pub const HINT_DEFAULT_0: c_int = 0x200;
pub const HINT_DEFAULT_1: c_int = 0x240;

pub type Handle = *mut c_void;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct RangeHint {
    pub flags: c_int,
    pub lower: f32,
    pub upper: f32,
}

#[repr(C)]
pub struct Descriptor {
    pub unique_id: c_ulong,
    pub label: *const c_char,
    pub properties: c_int,
    pub name: *const c_char,
    pub maker: *const c_char,
    pub copyright: *const c_char,
    pub port_count: c_ulong,
    pub port_kinds: *const c_int,
    pub port_names: *const *const c_char,
    pub port_hints: *const RangeHint,
    pub implementation_data: *const c_void,
    pub instantiate: unsafe extern "C" fn(*const Descriptor, c_ulong) -> Handle,
    pub connect_port: unsafe extern "C" fn(Handle, c_ulong, *mut f32),
    pub activate: unsafe extern "C" fn(Handle),
    pub run: unsafe extern "C" fn(Handle, c_ulong),
    pub run_adding: Option<unsafe extern "C" fn(Handle, c_ulong)>,
    pub set_run_adding_gain: Option<unsafe extern "C" fn(Handle, f32)>,
    pub deactivate: Option<unsafe extern "C" fn(Handle)>,
    pub cleanup: unsafe extern "C" fn(Handle),
}

// SAFETY: a descriptor points only to data that never changes and is never freed.
unsafe impl Send for Descriptor {}
// SAFETY: as above.
unsafe impl Sync for Descriptor {}
