//! The node that applications use. It is a null sink inside the daemon, which copies its input
//! ports to its output ports within one graph cycle, and applies the mute state and the volume.

use std::time::Duration;

use serde_json::json;

use crate::device_kind::DeviceKind;
use crate::graph::{Direction, Graph};
use crate::process::poll_until;
use crate::{DeviceError, Result, pw_tools};

/// The time that the session manager gets to create a new node's ports.
pub const PORTS_TIMEOUT: Duration = Duration::from_secs(10);

fn has_all_ports(kind: DeviceKind, graph: &Graph) -> bool {
    graph.find_node(kind.node_name()).is_some_and(|node| {
        [Direction::Input, Direction::Output]
            .into_iter()
            .all(|direction| {
                graph.list_ports(node, direction).len() >= kind.channel_positions().len()
            })
    })
}

/// Creates the node unless `graph` has it. Returns a graph in which the node has its ports.
pub fn ensure_exists(kind: DeviceKind, graph: Graph) -> Result<Graph> {
    if has_all_ports(kind, &graph) {
        return Ok(graph);
    }
    if graph.find_node(kind.node_name()).is_none() {
        pw_tools::create_node(&json!({
            "factory.name": "support.null-audio-sink",
            "media.class": kind.virtual_media_class(),
            "node.name": kind.node_name(),
            "node.description": format!("Clean {} (wienerdenoise)", kind.noun()),
            "node.virtual": true,
            // Shared with the filter's nodes. WirePlumber follows the group to detect loops, and to
            // switch a Bluetooth headset to its microphone profile.
            "node.link-group": kind.node_name(),
            "audio.position": kind.channel_positions(),
            "monitor.channel-volumes": true,
            "object.linger": true,
            // Until the node first runs, PipeWire 1.4 does not invalidate its cached mute state.
            "node.cache-params": false,
            // WirePlumber 0.4.13 crashes if a node is destroyed while its suspend timer runs.
            "session.suspend-timeout-seconds": 0,
        }))?;
    }
    let poll = || Ok(Some(pw_tools::query_graph()?).filter(|graph| has_all_ports(kind, graph)));
    poll_until(PORTS_TIMEOUT, poll)?.ok_or_else(|| DeviceError::PortsTimeout {
        node_name: kind.node_name().into(),
        timeout_seconds: PORTS_TIMEOUT.as_secs(),
    })
}

pub fn destroy(kind: DeviceKind, graph: &Graph) -> Result<()> {
    match graph.find_node(kind.node_name()) {
        Some(node) => pw_tools::destroy_node(node.id),
        None => Ok(()),
    }
}

/// Sets the mute state that the desktop's mixer shows. This works without the supervisor.
pub fn set_mute(kind: DeviceKind, is_muted: bool) -> Result<()> {
    // PipeWire 1.4 tells mixers of the change only if the node has run, or if `params` is set too.
    let props = json!({ "mute": is_muted, "params": ["monitor.channel-volumes", true] });
    let result = pw_tools::set_node_props(kind.node_name(), &props);
    let graph = pw_tools::query_graph()?;
    let node = graph
        .find_node(kind.node_name())
        .ok_or(DeviceError::NotRunning(kind))?;
    if node.is_muted() != is_muted {
        result?;
        return Err(DeviceError::ChangeNotApplied {
            property: "mute".into(),
        });
    }
    Ok(())
}
