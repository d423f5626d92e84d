//! Turns a device on and off, and changes its configuration.

use std::fs::File;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Signal, kill_process};
use wienerdenoise_dsp::Param;

use crate::config::{ConfigChanges, DeviceConfig};
use crate::control_socket::{self, Request};
use crate::device_kind::DeviceKind;
use crate::instance_lock::{InstanceLock, find_supervisor_pid};
use crate::process::{poll_until, spawn_detached};
use crate::{
    DeviceError, Result, autostart, default_device, filter_chain, paths, print_warning, pw_tools,
    virtual_node,
};

const START_TIMEOUT: Duration = Duration::from_secs(15);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const CLEANUP_RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// About an hour, since an attempt on a frozen daemon takes 4 s.
const MAX_CLEANUP_ATTEMPT_COUNT: usize = 720;

/// Serializes the commands that read, change and write the configuration, such as two key presses.
fn lock_config_directory(kind: DeviceKind) -> Result<File> {
    let directory = paths::get_config_path(kind)?.with_file_name("");
    paths::create_directory(&directory)?;
    let file = File::open(&directory).map_err(DeviceError::for_file("open", &directory))?;
    file.lock()
        .map_err(DeviceError::for_file("lock", &directory))?;
    Ok(file)
}

/// Returns the saved configuration with `changes` applied and validated.
///
/// A model that the changes make unusable is an error. One that was already unusable, because its
/// file was moved, is a warning: the plugin then uses the built-in model.
pub fn load_changed_config(kind: DeviceKind, changes: &ConfigChanges) -> Result<DeviceConfig> {
    let saved = if changes.reset {
        DeviceConfig::load_for_reset(kind)?
    } else {
        DeviceConfig::load(kind)?
    };
    let changed = changes.apply_to(&saved)?;
    match changed.load_denoiser_config() {
        Ok(denoiser_config) => denoiser_config
            .warnings()
            .into_iter()
            .for_each(print_warning),
        Err(error)
            if changes.overrides.model_path.is_some() || saved.load_denoiser_config().is_ok() =>
        {
            return Err(error);
        }
        Err(error) => print_warning(format!("using the built-in model: {error}")),
    }
    Ok(changed)
}

/// Applies `changes` to the running device, if there is one, and then saves them.
pub fn update_device(kind: DeviceKind, changes: &ConfigChanges) -> Result<()> {
    let _lock = lock_config_directory(kind)?;
    let changed = load_changed_config(kind, changes)?;
    if let Some(report) = control_socket::query_supervisor(kind)? {
        let running = changes.apply_to(&report.parse_config(kind)?)?;
        apply_config(kind, &running, changes.overrides.model_path.is_some())?;
    }
    changed.save(kind)
}

fn apply_config(kind: DeviceKind, config: &DeviceConfig, reload_model: bool) -> Result<()> {
    let config_toml = config.update_text(kind, "");
    control_socket::send_request(
        kind,
        &Request::ApplyConfig {
            config_toml,
            reload_model,
        },
    )
    .map(drop)
}

/// Inverts `bypass` on the running device, saves it, and returns the new value.
pub fn toggle_bypass(kind: DeviceKind) -> Result<bool> {
    let _lock = lock_config_directory(kind)?;
    let report = control_socket::query_supervisor(kind)?.ok_or(DeviceError::NotRunning(kind))?;
    let mut running = report.parse_config(kind)?;
    let mut saved = DeviceConfig::load(kind)?;
    let is_bypassed = !running.settings.is_enabled(Param::Bypass);
    for config in [&mut running, &mut saved] {
        config.settings.set_value(Param::Bypass, is_bypassed.into());
    }
    apply_config(kind, &running, false)?;
    saved.save(kind)?;
    Ok(is_bypassed)
}

pub fn enable_device(kind: DeviceKind, changes: &ConfigChanges, as_default: bool) -> Result<()> {
    pw_tools::query_graph()?;
    paths::find_plugin()?;
    if let Err(DeviceError::SupervisorUnreachable { .. }) = control_socket::query_supervisor(kind) {
        // It hangs, or belongs to a version without the control socket.
        stop_supervisor(kind, STOP_TIMEOUT)?;
    }
    update_device(kind, changes)?;
    autostart::enable(kind)?;
    if find_supervisor_pid(kind).is_none()
        && let Err(error) = autostart::start(kind).and_then(|()| wait_for_start(kind))
    {
        disable_device(kind).unwrap_or_else(print_warning);
        return Err(error);
    }
    if as_default {
        default_device::set_virtual_node_as_default(kind)?;
    }
    Ok(())
}

fn wait_for_start(kind: DeviceKind) -> Result<()> {
    // The supervisor answers after its first attempt. Until it listens, the query fails.
    let poll = || Ok(control_socket::query_supervisor(kind).ok().flatten());
    let report = poll_until(START_TIMEOUT, poll)?.ok_or(DeviceError::StartTimeout(kind))?;
    report
        .error
        .map_or(Ok(()), |message| Err(DeviceError::Supervisor(message)))
}

/// Sends SIGTERM, and SIGKILL after `timeout`.
fn stop_supervisor(kind: DeviceKind, timeout: Duration) -> Result<()> {
    for (signal, timeout) in [(Signal::TERM, timeout), (Signal::KILL, STOP_TIMEOUT)] {
        let Some(pid) = find_supervisor_pid(kind) else {
            break;
        };
        match kill_process(pid, signal) {
            Ok(()) | Err(rustix::io::Errno::SRCH) => {}
            Err(cause) => return Err(DeviceError::for_action("stop the supervisor")(cause.into())),
        }
        poll_until(timeout, || {
            Ok(find_supervisor_pid(kind).is_none().then_some(()))
        })?;
    }
    Ok(())
}

pub fn disable_device(kind: DeviceKind) -> Result<()> {
    // The default is restored first, so that applications move to the right hardware device.
    let restored = restore_default(kind);
    let is_daemon_frozen = matches!(restored, Err(DeviceError::DaemonTimeout { .. }));
    autostart::disable(kind)?;
    stop_supervisor(
        kind,
        if is_daemon_frozen {
            Duration::ZERO
        } else {
            STOP_TIMEOUT
        },
    )?;
    remove_runtime_files(kind)?;
    if is_daemon_frozen {
        spawn_detached(&[kind.subcommand(), "finish-off"], Stdio::null())?;
        print_warning(format!(
            "PipeWire does not respond; the clean {} will be removed when it does",
            kind.noun()
        ));
        return Ok(());
    }
    remove_virtual_node(kind).and(restored)
}

/// The rest of [`disable_device`], run in the background until a frozen daemon responds or exits.
pub fn finish_disabling(kind: DeviceKind) -> Result<()> {
    for _ in 0..MAX_CLEANUP_ATTEMPT_COUNT {
        let is_daemon_frozen = matches!(
            pw_tools::query_graph(),
            Err(DeviceError::DaemonTimeout { .. })
        );
        if autostart::is_enabled(kind)? || find_supervisor_pid(kind).is_some() {
            break;
        }
        if !is_daemon_frozen {
            return restore_default(kind).and_then(|()| remove_virtual_node(kind));
        }
        sleep(CLEANUP_RETRY_INTERVAL);
    }
    Ok(())
}

fn restore_default(kind: DeviceKind) -> Result<()> {
    match pw_tools::query_graph() {
        Err(DeviceError::DaemonNotRunning { .. }) => default_device::restore_default_offline(kind),
        graph => default_device::restore_default(kind, &graph?),
    }
}

/// The supervisor removes the node when it exits, but not when it is killed.
fn remove_virtual_node(kind: DeviceKind) -> Result<()> {
    match pw_tools::query_graph() {
        Err(DeviceError::DaemonNotRunning { .. }) => Ok(()),
        graph => virtual_node::destroy(kind, &graph?),
    }
}

fn remove_runtime_files(kind: DeviceKind) -> Result<()> {
    let _lock = InstanceLock::acquire(kind)?;
    filter_chain::remove_stale_directories(kind)?;
    paths::remove_file(&paths::get_runtime_path(kind, "socket")?)?;
    paths::remove_file(&paths::get_runtime_path(kind, "log")?)
}
