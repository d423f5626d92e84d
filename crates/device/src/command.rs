//! The `mic` and `speaker` subcommands.
//!
//! The type parameter `S` is the program's set of denoiser flags, which `clean` has too.

use clap::{Args, Subcommand};

use crate::config::{ConfigChanges, SettingOverrides};
use crate::device_kind::DeviceKind;
use crate::status::{DeviceState, format_headline, get_status};
use crate::{Result, lifecycle, meter, print_line, pw_tools, routing, supervisor, virtual_node};

pub const MIC_EXAMPLES: &str = "\
Examples:
  # Create the clean microphone, and make it the default input
  wienerdenoise mic on --default
  # Take a call on laptop speakers
  wienerdenoise mic set --echo-cancel
  # Remove at most 12 dB of noise
  wienerdenoise mic set --max-reduction 12
  # Hear yourself before and after cleaning
  wienerdenoise mic test";

pub const SPEAKER_EXAMPLES: &str = "\
Examples:
  # Create the clean speaker, then select it as the output in the call application
  wienerdenoise speaker on
  # Always play to one device
  wienerdenoise speaker set --sink 'USB Headset'";

#[derive(Subcommand)]
pub enum MicCommand<S: Args> {
    #[command(flatten)]
    Shared(SharedCommand<MicArgs, S>),
    /// Show a live meter of the input level, output level, attenuation and voice probability
    Monitor,
    /// Record a few seconds, and play them before and after cleaning
    Test {
        /// The length of the recording
        #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=60))]
        seconds: u8,
    },
}

#[derive(Subcommand)]
pub enum SpeakerCommand<S: Args> {
    #[command(flatten)]
    Shared(SharedCommand<SpeakerArgs, S>),
}

#[derive(Subcommand)]
pub enum SharedCommand<D: Args, S: Args> {
    /// Create the device, now and at every login
    On {
        /// Make it the default device, until `off`
        #[arg(long)]
        default: bool,
        #[command(flatten)]
        changes: ChangeArgs<D, S>,
    },
    /// Remove the device, and restore the previous default. The settings are kept
    Off,
    /// Change settings now, and save them
    Set(ChangeArgs<D, S>),
    /// Show the state, the hardware device, the applications and the settings
    Status {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Switch between cleaning and bypass
    Toggle,
    /// Mute the device
    Mute,
    /// Unmute the device
    Unmute,
    /// Run in the foreground, without systemd. Flags apply to this run only
    Run(ChangeArgs<D, S>),
    /// Finish `off` when PipeWire responds again
    #[command(hide = true)]
    FinishOff,
}

#[derive(Args)]
pub struct ChangeArgs<D: Args, S: Args> {
    #[command(flatten)]
    device: D,
    /// Start from the default settings. The choice of hardware device is kept
    #[arg(long)]
    reset: bool,
    #[command(flatten)]
    settings: S,
}

#[derive(Args)]
pub struct MicArgs {
    /// The hardware microphone, by node name or description, or auto to follow the default input
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Remove the speakers' sound from the microphone. Not needed with headphones
    #[arg(long, value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    echo_cancel: Option<bool>,
}

#[derive(Args)]
pub struct SpeakerArgs {
    /// The hardware speaker, by node name or description, or auto to follow the default output
    #[arg(long, value_name = "NAME")]
    sink: Option<String>,
}

/// The flags in which the two devices differ.
trait DeviceArgs: Args {
    const KIND: DeviceKind;

    fn device_name(&self) -> Option<&str>;

    fn echo_cancel(&self) -> Option<bool>;
}

impl DeviceArgs for MicArgs {
    const KIND: DeviceKind = DeviceKind::Source;

    fn device_name(&self) -> Option<&str> {
        self.source.as_deref()
    }

    fn echo_cancel(&self) -> Option<bool> {
        self.echo_cancel
    }
}

impl DeviceArgs for SpeakerArgs {
    const KIND: DeviceKind = DeviceKind::Sink;

    fn device_name(&self) -> Option<&str> {
        self.sink.as_deref()
    }

    fn echo_cancel(&self) -> Option<bool> {
        None
    }
}

impl<S: Args + Into<SettingOverrides>> MicCommand<S> {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Shared(command) => run_shared_command(command),
            Self::Monitor => meter::run_monitor(),
            Self::Test { seconds } => meter::run_comparison(seconds),
        }
    }
}

impl<S: Args + Into<SettingOverrides>> SpeakerCommand<S> {
    pub fn run(self) -> Result<()> {
        let Self::Shared(command) = self;
        run_shared_command(command)
    }
}

fn resolve_changes<D: DeviceArgs, S: Args + Into<SettingOverrides>>(
    args: ChangeArgs<D, S>,
) -> Result<ConfigChanges> {
    let device_name = match args.device.device_name() {
        None => None,
        Some("auto") => Some(None),
        Some(name) => Some(Some(routing::resolve_device_name(
            D::KIND,
            &pw_tools::query_graph()?,
            name,
        )?)),
    };
    Ok(ConfigChanges {
        reset: args.reset,
        device_name,
        echo_cancel: args.device.echo_cancel(),
        overrides: args.settings.into(),
    })
}

fn run_shared_command<D: DeviceArgs, S: Args + Into<SettingOverrides>>(
    command: SharedCommand<D, S>,
) -> Result<()> {
    let kind = D::KIND;
    let output = match command {
        SharedCommand::On { default, changes } => {
            lifecycle::enable_device(kind, &resolve_changes(changes)?, default)?;
            get_status(kind)?.format_text(kind)
        }
        SharedCommand::Off => {
            lifecycle::disable_device(kind)?;
            format_headline(kind, DeviceState::Off.name())
        }
        SharedCommand::Set(changes) => {
            lifecycle::update_device(kind, &resolve_changes(changes)?)?;
            get_status(kind)?.format_text(kind)
        }
        SharedCommand::Status { json: false } => get_status(kind)?.format_text(kind),
        SharedCommand::Status { json: true } => {
            format!("{:#}", serde_json::json!(get_status(kind)?))
        }
        SharedCommand::Toggle => {
            let is_bypassed = lifecycle::toggle_bypass(kind)?;
            let state = if is_bypassed {
                DeviceState::Bypassed
            } else {
                DeviceState::Cleaning
            };
            if get_status(kind)?.muted {
                format_headline(kind, &format!("muted ({} when unmuted)", state.name()))
            } else {
                format_headline(kind, state.name())
            }
        }
        SharedCommand::Mute => {
            virtual_node::set_mute(kind, true)?;
            format_headline(kind, DeviceState::Muted.name())
        }
        SharedCommand::Unmute => {
            virtual_node::set_mute(kind, false)?;
            format_headline(kind, "unmuted")
        }
        SharedCommand::Run(changes) => {
            let config = lifecycle::load_changed_config(kind, &resolve_changes(changes)?)?;
            return supervisor::run_supervisor(kind, config);
        }
        SharedCommand::FinishOff => return lifecycle::finish_disabling(kind),
    };
    print_line(output);
    Ok(())
}
