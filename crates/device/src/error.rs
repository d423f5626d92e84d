//! The error type of this crate. Each message is complete, and includes its cause.

use std::io;
use std::path::{Path, PathBuf};

use crate::device_kind::DeviceKind;

#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    #[error(
        "PipeWire is not running for this user ({}: {cause}); install the packages pipewire and \
         wireplumber, then run `systemctl --user start pipewire wireplumber`",
        socket_path.display()
    )]
    DaemonNotRunning {
        socket_path: PathBuf,
        cause: io::Error,
    },
    #[error(
        "PipeWire does not respond ({program} timed out); run `systemctl --user restart pipewire`"
    )]
    DaemonTimeout { program: &'static str },
    #[error("cannot run {program}: {cause}; install the package {package}")]
    ProgramNotStarted {
        program: String,
        package: &'static str,
        cause: io::Error,
    },
    #[error("`{command}` failed: {message}")]
    ProgramFailed { command: String, message: String },
    #[error("cannot parse the output of pw-dump: {0}")]
    InvalidDump(serde_json::Error),
    #[error("PipeWire did not apply the change of {property}")]
    ChangeNotApplied { property: String },
    #[error(
        "the node {node_name} has no ports after {timeout_seconds} s; check that WirePlumber is \
         running with `systemctl --user status wireplumber`"
    )]
    PortsTimeout {
        node_name: String,
        timeout_seconds: u64,
    },
    #[error("the filter process ended ({status}): {log}")]
    FilterExited {
        status: std::process::ExitStatus,
        log: String,
    },
    #[error("the filter process lost its connection to PipeWire")]
    FilterDisconnected,
    #[error(
        "libwienerdenoise_ladspa.so was not found beside the program, in LADSPA_PATH or in a \
         ladspa directory; install wienerdenoise from its .deb or with `scripts/install`"
    )]
    PluginNotFound,
    #[error("there is no {} named {name:?}; choose one of: {}", kind.noun(), choices.join(", "))]
    UnknownDevice {
        kind: DeviceKind,
        name: String,
        choices: Vec<String>,
    },
    #[error("{0}; choose another model, or the built-in one with --model-path ''")]
    InvalidModel(String),
    #[error(
        "invalid configuration {}: {cause}; correct the file, or run `wienerdenoise {} on --reset`",
        path.display(),
        kind.subcommand()
    )]
    InvalidConfig {
        kind: DeviceKind,
        path: PathBuf,
        cause: String,
    },
    #[error("cannot store the path {}: it is not valid UTF-8", .0.display())]
    NonUnicodePath(PathBuf),
    #[error(
        "cannot start {} at login: its path contains a quote, a control character, \\ or $; move \
         the program",
        .0.display()
    )]
    UnsupportedProgramPath(PathBuf),
    #[error("{0} is not set; run this command in a login session")]
    MissingVariable(&'static str),
    #[error("the {} is already running; `wienerdenoise {} off` stops it", .0.noun(), .0.subcommand())]
    AlreadyRunning(DeviceKind),
    #[error("the {} is off; `wienerdenoise {} on` starts it", .0.noun(), .0.subcommand())]
    NotRunning(DeviceKind),
    #[error("the microphone is muted; run `wienerdenoise mic unmute`")]
    Muted,
    #[error("no audio arrives from the microphone; see `wienerdenoise mic status`")]
    NoAudio,
    #[error("there is no speaker to play the recording on")]
    NoSpeaker,
    #[error("the {} did not start; `wienerdenoise {} run` shows the cause", .0.noun(), .0.subcommand())]
    StartTimeout(DeviceKind),
    #[error(
        "the {}'s supervisor does not answer ({cause}); `wienerdenoise {} on` restarts it",
        kind.noun(),
        kind.subcommand()
    )]
    SupervisorUnreachable { kind: DeviceKind, cause: io::Error },
    /// The message of an error in the supervisor's process.
    #[error("{0}")]
    Supervisor(String),
    #[error("failed checks: {0}")]
    ChecksFailed(usize),
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("cannot {action}: {cause}")]
    System {
        action: &'static str,
        cause: io::Error,
    },
}

impl DeviceError {
    /// Returns a function for `map_err` that names the failed `action` and its `path`.
    pub(crate) fn for_file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File {
            action,
            path: path.into(),
            cause,
        }
    }

    /// Returns a function for `map_err` that names the failed `action`.
    pub(crate) fn for_action(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::System { action, cause }
    }
}
