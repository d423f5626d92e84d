//! Makes the virtual node the default device, and restores the user's previous default.

use std::path::PathBuf;
use std::time::Duration;

use crate::device_kind::DeviceKind;
use crate::graph::Graph;
use crate::process::poll_until;
use crate::{DeviceError, Result, paths, pw_tools};

const DEFAULT_CHANGE_TIMEOUT: Duration = Duration::from_secs(5);

/// The user's default device before the virtual node became the default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PreviousDefault {
    /// What the user had selected, if anything.
    pub configured: Option<String>,
    /// What was in effect: the configured device, or the session manager's choice.
    pub effective: Option<String>,
}

/// The files of `configured` and `effective`. Each holds a node name or is empty.
fn get_state_paths(kind: DeviceKind) -> Result<[PathBuf; 2]> {
    let directory = paths::get_state_home()?.join("wienerdenoise");
    let direction = kind.direction();
    Ok([
        directory.join(format!("previous-{direction}")),
        directory.join(format!("previous-effective-{direction}")),
    ])
}

impl PreviousDefault {
    pub fn load(kind: DeviceKind) -> Result<Self> {
        let read_name = |path| Ok(paths::read_optional_file(path)?.filter(|name| !name.is_empty()));
        let [configured_path, effective_path] = &get_state_paths(kind)?;
        Ok(Self {
            configured: read_name(configured_path)?,
            effective: read_name(effective_path)?,
        })
    }

    pub fn save(&self, kind: DeviceKind) -> Result<()> {
        for (path, name) in get_state_paths(kind)?
            .iter()
            .zip([&self.configured, &self.effective])
        {
            paths::write_file(path, name.as_deref().unwrap_or_default())?;
        }
        Ok(())
    }

    /// Takes the graph's defaults, except those that name the virtual node.
    pub fn update(&mut self, kind: DeviceKind, graph: &Graph) {
        let configured = graph.get_configured_default(kind);
        // While the virtual node is configured but absent, as at login, the effective default is a
        // fallback and not the user's choice. With no effective default, the session manager has
        // not loaded its state yet.
        if configured == Some(kind.node_name()) {
            return;
        }
        if let Some(effective) = graph.get_effective_default(kind) {
            self.configured = configured.map(String::from);
            if effective != kind.node_name() {
                self.effective = Some(effective.into());
            }
        }
    }
}

pub fn set_virtual_node_as_default(kind: DeviceKind) -> Result<()> {
    let mut previous = PreviousDefault::load(kind)?;
    previous.update(kind, &pw_tools::query_graph()?);
    previous.save(kind)?;
    pw_tools::set_default_metadata(kind.configured_default_key(), Some(kind.node_name()))?;
    wait_for_default(kind, |graph| {
        graph.get_effective_default(kind) == Some(kind.node_name())
    })
}

fn wait_for_default(kind: DeviceKind, is_applied: impl Fn(&Graph) -> bool) -> Result<()> {
    let poll = || Ok(is_applied(&pw_tools::query_graph()?).then_some(()));
    poll_until(DEFAULT_CHANGE_TIMEOUT, poll)?.ok_or_else(|| DeviceError::ChangeNotApplied {
        property: format!("the default {}", kind.direction()),
    })
}

/// Restores the previous default, unless the user has selected another device since.
pub fn restore_default(kind: DeviceKind, graph: &Graph) -> Result<()> {
    if !graph.has_session_manager {
        return restore_default_offline(kind);
    }
    let is_configured =
        |graph: &Graph| graph.get_configured_default(kind) == Some(kind.node_name());
    if is_configured(graph) {
        let previous = PreviousDefault::load(kind)?;
        pw_tools::set_default_metadata(
            kind.configured_default_key(),
            previous.configured.as_deref(),
        )?;
        wait_for_default(kind, |graph| !is_configured(graph))?;
    }
    remove_state_files(kind)
}

/// Restores the previous default in WirePlumber's state file, which it reads when it next starts.
pub fn restore_default_offline(kind: DeviceKind) -> Result<()> {
    let path = paths::get_state_home()?.join("wireplumber/default-nodes");
    let key = kind.configured_default_key();
    let virtual_entry = format!("{key}={}", kind.node_name());
    if let Some(text) = paths::read_optional_file(&path)?
        && text.lines().any(|line| line == virtual_entry)
    {
        // The file has GLib's key file format.
        let escape = |name: String| name.replace('\\', "\\\\").replace('\n', "\\n");
        let previous_name = PreviousDefault::load(kind)?.configured.map(escape);
        let previous_entry = previous_name.map(|name| format!("{key}={name}"));
        let restored: String = text
            .lines()
            .filter_map(|line| {
                if line == virtual_entry {
                    previous_entry.as_deref()
                } else {
                    Some(line)
                }
            })
            .map(|line| format!("{line}\n"))
            .collect();
        paths::write_file(&path, &restored)?;
    }
    remove_state_files(kind)
}

fn remove_state_files(kind: DeviceKind) -> Result<()> {
    let state_paths = get_state_paths(kind)?;
    state_paths
        .iter()
        .try_for_each(|path| paths::remove_file_and_empty_directory(path))
}
