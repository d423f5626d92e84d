//! Starts the supervisor in the background, and at every login.
//!
//! Where systemd runs the user's PipeWire, this is a user unit. Elsewhere it is an XDG autostart entry.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::device_kind::DeviceKind;
use crate::process::{describe_failure, run_with_timeout, spawn_detached};
use crate::{DeviceError, Result, paths};

const UNIT_TEMPLATE: &str = include_str!("../data/wienerdenoise.service.in");
const SYSTEMCTL_TIMEOUT: Duration = Duration::from_secs(20);

pub fn get_unit_name(kind: DeviceKind) -> String {
    format!("{}.service", kind.node_name())
}

/// The files in the user's configuration directory that start a device at login.
pub struct AutostartPaths {
    /// Written only if no installed unit runs this program.
    pub user_unit: PathBuf,
    /// The links that `systemctl enable` creates.
    unit_links: [PathBuf; 2],
    desktop_entry: PathBuf,
}

impl AutostartPaths {
    pub fn new(kind: DeviceKind) -> Result<Self> {
        let config_home = paths::get_config_home()?;
        let unit_directory = config_home.join("systemd/user");
        let unit_name = get_unit_name(kind);
        Ok(Self {
            user_unit: unit_directory.join(&unit_name),
            unit_links: ["default.target.wants", "pipewire.service.wants"]
                .map(|directory| unit_directory.join(directory).join(&unit_name)),
            desktop_entry: config_home.join(format!("autostart/{}.desktop", kind.node_name())),
        })
    }

    fn remove_unit_files(&self) -> Result<()> {
        self.unit_links
            .iter()
            .chain([&self.user_unit])
            .try_for_each(|path| paths::remove_file(path))
    }
}

/// Returns the stdout of `systemctl --user`.
pub fn run_systemctl(arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("systemctl");
    command.arg("--user").args(arguments);
    let output = run_with_timeout(&mut command, SYSTEMCTL_TIMEOUT)
        .and_then(|output| output.ok_or(std::io::ErrorKind::TimedOut.into()))
        .map_err(DeviceError::for_action("run systemctl"))?;
    if !output.status.success() {
        return Err(describe_failure(&command, &output));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Whether systemd runs this user's PipeWire.
pub fn has_systemd() -> bool {
    run_systemctl(&["is-active", "pipewire.service"]).is_ok()
}

/// Whether the unit that systemd has loaded runs this program.
pub fn does_unit_run_this_program(kind: DeviceKind) -> Result<bool> {
    let exec_start = run_systemctl(&["show", "--property=ExecStart", &get_unit_name(kind)])?;
    Ok(exec_start.contains(&format!("path={} ;", paths::get_program_path()?.display())))
}

/// Units and desktop entries both expand `%`, but treat quotes, `\` and `$` differently.
fn escape_program_path(program: &Path) -> Result<String> {
    let is_special = |character: char| character.is_control() || "\"'`\\$".contains(character);
    let text = program.to_str().filter(|text| !text.contains(is_special));
    let text = text.ok_or_else(|| DeviceError::UnsupportedProgramPath(program.into()))?;
    Ok(text.replace('%', "%%"))
}

fn render_unit(kind: DeviceKind, program: &Path) -> Result<String> {
    Ok(UNIT_TEMPLATE
        .replace("@NOUN@", kind.noun())
        .replace("@SUBCOMMAND@", kind.subcommand())
        .replace("@PROGRAM@", &escape_program_path(program)?))
}

fn render_desktop_entry(kind: DeviceKind, program: &Path) -> Result<String> {
    Ok(format!(
        "[Desktop Entry]\nType=Application\nName=wienerdenoise {}\nTryExec={}\nExec=\"{}\" {} run\n\
         NoDisplay=true\n",
        kind.noun(),
        program.display(),
        escape_program_path(program)?,
        kind.subcommand(),
    ))
}

pub fn enable(kind: DeviceKind) -> Result<()> {
    let files = AutostartPaths::new(kind)?;
    let program = paths::get_program_path()?;
    if !has_systemd() {
        paths::write_file(&files.desktop_entry, &render_desktop_entry(kind, &program)?)?;
        return files.remove_unit_files();
    }
    paths::remove_file(&files.desktop_entry)?;
    // A user unit would shadow the packaged one, miss its upgrades and outlive its removal.
    files.remove_unit_files()?;
    run_systemctl(&["daemon-reload"])?;
    if !does_unit_run_this_program(kind)? {
        paths::write_file(&files.user_unit, &render_unit(kind, &program)?)?;
    }
    run_systemctl(&["enable", &get_unit_name(kind)]).map(drop)
}

pub fn start(kind: DeviceKind) -> Result<()> {
    if has_systemd() {
        let unit_name = get_unit_name(kind);
        // This clears the start rate limit. It fails if the unit has never been loaded.
        _ = run_systemctl(&["reset-failed", &unit_name]);
        return run_systemctl(&["restart", &unit_name]).map(drop);
    }
    paths::create_directory(&paths::get_runtime_directory()?)?;
    let log_path = paths::get_runtime_path(kind, "log")?;
    let log = File::create(&log_path).map_err(DeviceError::for_file("create", &log_path))?;
    spawn_detached(&[kind.subcommand(), "run"], log.into()).map(drop)
}

pub fn is_enabled(kind: DeviceKind) -> Result<bool> {
    let files = AutostartPaths::new(kind)?;
    Ok(files.desktop_entry.exists() || files.unit_links.iter().any(|link| link.exists()))
}

/// Removes the autostart files, and asks systemd to stop the unit. Does not wait for that.
pub fn disable(kind: DeviceKind) -> Result<()> {
    let files = AutostartPaths::new(kind)?;
    let is_unit_loaded = run_systemctl(&["stop", "--no-block", &get_unit_name(kind)]).is_ok();
    paths::remove_file(&files.desktop_entry)?;
    files.remove_unit_files()?;
    if is_unit_loaded {
        run_systemctl(&["daemon-reload"])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn program_path_is_escaped_or_rejected() {
        let unit = render_unit(DeviceKind::Sink, Path::new("/a b/100%h;é/w")).unwrap();
        assert!(
            unit.contains("\nExecStart=\"/a b/100%%h;é/w\" speaker run\n"),
            "{unit}"
        );
        assert!(!unit.contains('@'), "{unit}");
        for path in ["/a\"b", "/a\nExecStartPre=/b", "/$HOME/w", "/a\\b"] {
            assert!(
                render_unit(DeviceKind::Source, Path::new(path)).is_err(),
                "{path}"
            );
            assert!(
                render_desktop_entry(DeviceKind::Source, Path::new(path)).is_err(),
                "{path}"
            );
        }
    }
}
