//! The `wienerdenoise` program: parse, dispatch, report errors.

mod args;
mod commands;
mod diagnostics;
mod processing;
mod progress;
mod spectrogram;

use std::process::ExitCode;

use clap::Parser;
use wienerdenoise_device::{MicCommand, SpeakerCommand};
use wienerdenoise_media::MediaError;

use crate::args::settings::{SettingsArgs, move_expert_flags_last};
use crate::diagnostics::print_error;

/// The status that a shell reports for a program that SIGPIPE has terminated.
const BROKEN_PIPE_STATUS: u8 = 141;

const EXAMPLES: &str = "Examples:
  # Clean a recording or a video
  wienerdenoise clean noisy.wav clean.wav
  # Add a denoised microphone to the desktop
  wienerdenoise mic on";

/// Removes background noise from speech, in files and on your microphone
#[derive(Parser)]
#[command(name = "wienerdenoise", version, max_term_width = 110, after_help = EXAMPLES)]
#[command(mut_subcommand("clean", move_expert_flags_last))]
enum Command {
    Clean(commands::clean::Args),
    /// Control the clean microphone, a PipeWire source for calls and recordings
    #[command(subcommand, after_long_help = wienerdenoise_device::MIC_EXAMPLES)]
    Mic(MicCommand<SettingsArgs>),
    /// Control the clean speaker, a PipeWire sink that cleans the other side of a call
    #[command(subcommand, after_long_help = wienerdenoise_device::SPEAKER_EXAMPLES)]
    Speaker(SpeakerCommand<SettingsArgs>),
    /// Show the microphone's state and controls as an icon in the desktop's panel
    Tray,
    /// Check PipeWire, the plugin, the autostart and the routing, and name the fix for each failure
    Doctor,
    Train(commands::train::Args),
    Deconvolve(commands::deconvolve::Args),
    #[command(hide = true)]
    Generate(commands::generate::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Clean(args) => args.run(),
        Command::Mic(command) => command.run().map_err(Into::into),
        Command::Speaker(command) => command.run().map_err(Into::into),
        Command::Tray => wienerdenoise_device::run_tray().map_err(Into::into),
        Command::Doctor => wienerdenoise_device::run_doctor().map_err(Into::into),
        Command::Train(args) => args.run(),
        Command::Deconvolve(args) => args.run(),
        Command::Generate(args) => args.run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.downcast_ref().is_some_and(MediaError::is_broken_pipe) => {
            ExitCode::from(BROKEN_PIPE_STATUS)
        }
        Err(error) => {
            print_error(&error);
            ExitCode::FAILURE
        }
    }
}
