//! The virtual PipeWire devices: a microphone (source) and a speaker (sink).
//!
//! ```text
//! source:  hardware microphone → filter → virtual node → applications
//! sink:    applications → virtual node → filter → hardware speaker
//! ```
//!
//! - The *virtual node* is what applications see. It lives in the PipeWire daemon and holds the
//!   mute state and the volume, so it outlives every process of this crate.
//! - The *filter* is a `pipewire` process that hosts the LADSPA plugin. It is replaced after a crash,
//!   and, with a cross-fade, when a structural setting or the hardware device changes.
//! - The *supervisor* (`mic run`, `speaker run`) starts the filter and creates all of its links. The
//!   session manager creates none, so it cannot substitute another hardware device.
//! - The other commands send requests to the supervisor over a Unix socket.

mod autostart;
mod command;
mod config;
mod control_socket;
mod default_device;
mod device_kind;
mod doctor;
mod error;
mod filter_chain;
mod graph;
mod graph_watcher;
mod instance_lock;
mod lifecycle;
mod meter;
mod paths;
mod process;
mod pw_tools;
mod routing;
mod status;
mod supervisor;
mod virtual_node;

pub use command::{MIC_EXAMPLES, MicCommand, SPEAKER_EXAMPLES, SpeakerCommand};
pub use config::SettingOverrides;
pub use doctor::run_doctor;
pub use error::DeviceError;
pub use graph_watcher::{GraphEvent, GraphWatcher};
pub use process::run_tray;
pub use status::{DeviceName, DeviceState, DeviceStatus};

type Result<T, E = DeviceError> = std::result::Result<T, E>;

/// The sample rate of the filter. PipeWire resamples hardware and applications to it.
const SAMPLE_RATE_HZ: u32 = 48_000;

/// Writes one line to stdout. A closed pipe, as in `mic status | head -1`, is not an error.
fn print_line(line: impl std::fmt::Display) {
    use std::io::Write;
    _ = writeln!(std::io::stdout(), "{line}");
}

/// Writes one line to stderr. The supervisor must keep running when its terminal or log is gone.
fn print_warning(message: impl std::fmt::Display) {
    use std::io::Write;
    _ = writeln!(std::io::stderr(), "wienerdenoise: warning: {message}");
}
