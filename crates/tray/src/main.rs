//! `wienerdenoise tray`: a StatusNotifier icon for the clean microphone.
//!
//! Each menu item runs a `wienerdenoise` command, and the state comes from `status --json`. The
//! state is read again after a command or a change in the PipeWire graph, and never polled.

mod icons;
mod menu;

use std::fs::{self, File};
use std::process::{Command, ExitCode};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ksni::blocking::{Handle, TrayMethods};
use wienerdenoise_device::{DeviceState, DeviceStatus, GraphEvent, GraphWatcher};

use crate::menu::TrayItem;

/// Graph changes within this time cause one refresh.
const DEBOUNCE_TIME: Duration = Duration::from_millis(150);
const RECONNECT_INTERVAL: Duration = Duration::from_secs(10);

enum Event {
    Graph(GraphEvent),
    /// Runs `wienerdenoise` with these arguments.
    Command(Vec<String>),
    Refresh,
    Quit,
}

/// Returns the command's stdout, or its error message.
fn run_program(arguments: &[impl AsRef<std::ffi::OsStr>]) -> Result<Vec<u8>> {
    let program = std::env::current_exe()?.with_file_name("wienerdenoise");
    let output = Command::new(&program).args(arguments).output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        bail!("{}", message.trim().trim_start_matches("wienerdenoise: "));
    }
    Ok(output.stdout)
}

fn query_status(subcommand: &str) -> DeviceStatus {
    let query = || {
        Ok(serde_json::from_slice(&run_program(&[
            subcommand, "status", "--json",
        ])?)?)
    };
    query().unwrap_or_else(|error: anyhow::Error| DeviceStatus {
        state: DeviceState::Failed,
        error: Some(format!("{error:#}")),
        ..DeviceStatus::default()
    })
}

fn refresh_status(tray: &Handle<TrayItem>) {
    let microphone = query_status("mic");
    let is_speaker_on = query_status("speaker").state != DeviceState::Off;
    tray.update(|item| {
        item.microphone = microphone;
        item.is_speaker_on = is_speaker_on;
    });
}

fn handle_events(
    tray: &Handle<TrayItem>,
    sender: &Sender<Event>,
    events: &Receiver<Event>,
) -> Result<()> {
    let mut watcher = None;
    let mut refresh_time = Some(Instant::now());
    loop {
        let event = match refresh_time {
            Some(time) => events
                .recv_timeout(time.saturating_duration_since(Instant::now()))
                .ok(),
            None => events.recv().ok(),
        };
        let delay = match event {
            None => {
                refresh_time = None;
                if watcher.is_none() {
                    let sender = sender.clone();
                    watcher = Some(GraphWatcher::start(move |event| {
                        _ = sender.send(Event::Graph(event))
                    })?);
                }
                refresh_status(tray);
                continue;
            }
            Some(Event::Graph(GraphEvent::Changed)) => DEBOUNCE_TIME,
            Some(Event::Graph(GraphEvent::Disconnected)) => {
                watcher = None;
                refresh_status(tray);
                RECONNECT_INTERVAL
            }
            Some(Event::Command(arguments)) => {
                let error = run_program(&arguments)
                    .err()
                    .map(|error| format!("{error:#}"));
                tray.update(|item| item.command_error = error);
                Duration::ZERO
            }
            Some(Event::Refresh) => Duration::ZERO,
            Some(Event::Quit) => return Ok(()),
        };
        let time = Instant::now() + delay;
        refresh_time = Some(refresh_time.map_or(time, |scheduled| scheduled.min(time)));
    }
}

fn run_tray() -> Result<()> {
    let runtime_directory = dirs::runtime_dir()
        .context("XDG_RUNTIME_DIR is not set; run this command in a login session")?;
    let icon_directory = runtime_directory.join("wienerdenoise-tray");
    let lock = fs::create_dir_all(&icon_directory)
        .and_then(|()| icons::write_icons(&icon_directory))
        .and_then(|()| File::open(&icon_directory))
        .with_context(|| format!("cannot write to {}", icon_directory.display()))?;
    ensure!(lock.try_lock().is_ok(), "the tray icon is already running");

    let (sender, events) = mpsc::channel();
    let item = TrayItem {
        microphone: query_status("mic"),
        is_speaker_on: false,
        command_error: None,
        icon_directory: icon_directory.to_string_lossy().into(),
        sender: sender.clone(),
    };
    // At login, the panel may start after this program.
    let tray = item
        .assume_sni_available(true)
        .spawn()
        .context("cannot show the tray icon on the session's D-Bus")?;
    handle_events(&tray, &sender, &events)
}

fn main() -> ExitCode {
    match run_tray() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("wienerdenoise: {error:#}");
            ExitCode::FAILURE
        }
    }
}
