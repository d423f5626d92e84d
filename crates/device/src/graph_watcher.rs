//! Notifications of changes in the PipeWire graph, from `pw-dump --monitor`. An idle graph costs no
//! CPU time.

use std::collections::BTreeSet;
use std::io::{BufReader, Read};
use std::process::{Command, Stdio};
use std::thread;

use serde::Deserialize;

use crate::Result;
use crate::graph::ObjectId;
use crate::process::OwnedProcess;

/// Clients are not listed: each query of the graph creates one, which would trigger another query.
const WATCHED_INTERFACES: [&str; 4] = ["Node", "Port", "Link", "Metadata"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphEvent {
    Changed,
    /// The watcher has ended, usually because the daemon did. This is its last event.
    Disconnected,
}

/// Stops watching when it is dropped, or when the thread that started it ends.
pub struct GraphWatcher {
    _process: OwnedProcess,
}

impl GraphWatcher {
    /// Calls `notify` on another thread. The first event reports the initial graph.
    pub fn start(notify: impl Fn(GraphEvent) + Send + 'static) -> Result<Self> {
        let mut process = OwnedProcess::spawn(
            Command::new("pw-dump")
                .args(["--monitor", "--no-colors"])
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::null()),
        )?;
        let stdout = process.0.stdout.take();
        thread::spawn(move || {
            if let Some(stdout) = stdout {
                read_updates(stdout, || notify(GraphEvent::Changed));
            }
            notify(GraphEvent::Disconnected);
        });
        Ok(Self { _process: process })
    }
}

/// A removed object has no `type`.
#[derive(Deserialize)]
struct ObjectHeader {
    id: ObjectId,
    #[serde(rename = "type")]
    interface: Option<String>,
}

fn read_updates(input: impl Read, on_change: impl Fn()) {
    let mut watched_ids = BTreeSet::new();
    let updates = serde_json::Deserializer::from_reader(BufReader::new(input));
    for objects in updates
        .into_iter::<Vec<ObjectHeader>>()
        .map_while(Result::ok)
    {
        let mut has_changed = false;
        for object in objects {
            match object.interface {
                Some(interface)
                    if WATCHED_INTERFACES
                        .iter()
                        .any(|name| interface.ends_with(name)) =>
                {
                    watched_ids.insert(object.id);
                    has_changed = true;
                }
                _ => has_changed |= watched_ids.remove(&object.id),
            }
        }
        if has_changed {
            on_change();
        }
    }
}
