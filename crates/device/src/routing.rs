//! Which hardware device the filter uses, and which links it needs. All functions are pure.

use std::collections::BTreeSet;

use crate::default_device::PreviousDefault;
use crate::device_kind::DeviceKind;
use crate::filter_chain::{self, FilterNodes};
use crate::graph::{Direction, Graph, Node, ObjectId, Port};
use crate::{DeviceError, Result, meter};

/// The direction of the ports that face the applications, on hardware and virtual nodes alike.
fn get_client_direction(kind: DeviceKind) -> Direction {
    match kind {
        DeviceKind::Source => Direction::Output,
        DeviceKind::Sink => Direction::Input,
    }
}

/// The applications that record from the virtual source, or play into the virtual sink.
pub fn list_clients(kind: DeviceKind, graph: &Graph) -> Vec<&Node> {
    let virtual_node = graph.find_node(kind.node_name());
    virtual_node.map_or_else(Vec::new, |node| {
        graph.list_peers(node, get_client_direction(kind))
    })
}

/// The virtual node, and all nodes that depend on it through links and link groups: those that it
/// feeds if it is a source, or that feed it if it is a sink. Using one would create a loop.
fn find_dependent_nodes(kind: DeviceKind, graph: &Graph) -> BTreeSet<ObjectId> {
    let mut visited = BTreeSet::new();
    let mut pending = Vec::from_iter(graph.find_node(kind.node_name()));
    while let Some(node) = pending.pop() {
        if !visited.insert(node.id) {
            continue;
        }
        pending.extend(graph.list_peers(node, get_client_direction(kind)));
        // The search stops at this crate's filters, so that it does not follow the echo reference.
        let is_own_group = |group| DeviceKind::ALL.iter().any(|kind| kind.node_name() == group);
        if let Some(group) = node.link_group().filter(|group| !is_own_group(*group)) {
            pending.extend(
                graph
                    .nodes()
                    .filter(|other| other.link_group() == Some(group)),
            );
        }
    }
    visited
}

/// The devices that the filter can use.
pub fn list_hardware_devices(kind: DeviceKind, graph: &Graph) -> Vec<&Node> {
    let dependent_nodes = find_dependent_nodes(kind, graph);
    graph
        .nodes()
        .filter(|node| kind.hardware_media_classes().contains(&node.media_class()))
        .filter(|node| !dependent_nodes.contains(&node.id))
        .filter(|node| {
            !graph
                .list_ports(node, get_client_direction(kind))
                .is_empty()
        })
        .collect()
}

/// Returns the node name of the hardware device that has this name or description.
pub fn resolve_device_name(kind: DeviceKind, graph: &Graph, name: &str) -> Result<String> {
    let devices = list_hardware_devices(kind, graph);
    let by_name = devices.iter().find(|node| node.name() == name);
    let by_description = devices.iter().find(|node| node.description() == name);
    let names = std::iter::once("auto").chain(devices.iter().map(|node| node.name()));
    let device = by_name
        .or(by_description)
        .ok_or_else(|| DeviceError::UnknownDevice {
            kind,
            name: name.into(),
            choices: names.map(String::from).collect(),
        })?;
    Ok(device.name().into())
}

/// Selects the hardware device. A `required` device has no substitute. Otherwise the first device
/// that is present wins: the default, the previous default, the `current` one, then the highest
/// priority, with Bluetooth last.
pub fn select_device<'a>(
    kind: DeviceKind,
    graph: &'a Graph,
    required: Option<&str>,
    previous_default: &PreviousDefault,
    current: Option<&str>,
) -> Option<&'a Node> {
    let devices = list_hardware_devices(kind, graph);
    let find_device = |name| devices.iter().copied().find(|node| node.name() == name);
    if let Some(name) = required {
        return find_device(name);
    }
    // The effective default lags behind the configured one when the virtual node appears.
    let is_virtual_node_configured = graph.get_configured_default(kind) == Some(kind.node_name());
    let preferences = [
        graph
            .get_effective_default(kind)
            .filter(|_| !is_virtual_node_configured),
        previous_default.configured.as_deref(),
        previous_default.effective.as_deref(),
        current,
    ];
    let fallback = devices
        .iter()
        .copied()
        .max_by_key(|node| (!node.is_bluetooth(), node.priority()));
    preferences
        .into_iter()
        .flatten()
        .find_map(find_device)
        .or(fallback)
}

/// The ports of a hardware device that the filter uses: all of a microphone's, and a speaker's
/// front pair or first two.
pub fn list_device_ports<'a>(kind: DeviceKind, graph: &'a Graph, device: &Node) -> Vec<&'a Port> {
    let mut ports = graph.list_ports(device, get_client_direction(kind));
    match kind {
        DeviceKind::Source => ports.truncate(filter_chain::MAX_INPUT_COUNT),
        DeviceKind::Sink => {
            let positions = kind.channel_positions();
            ports.sort_by_key(|port| {
                let index = positions
                    .iter()
                    .position(|position| port.channel() == Some(position));
                index.unwrap_or(positions.len())
            });
            ports.truncate(positions.len());
        }
    }
    ports
}

/// The hardware speakers whose sound can reach the microphone: the default one, and the one behind
/// the virtual speaker.
pub fn list_echo_sinks(graph: &Graph) -> Vec<&Node> {
    let kind = DeviceKind::Sink;
    let is_behind_virtual_speaker = |sink: &Node| {
        let peers = graph.list_peers(sink, Direction::Input);
        peers
            .iter()
            .any(|peer| peer.link_group() == Some(kind.node_name()))
    };
    let mut sinks = list_hardware_devices(kind, graph);
    sinks.retain(|sink| {
        graph.get_effective_default(kind) == Some(sink.name()) || is_behind_virtual_speaker(sink)
    });
    sinks
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlannedLink {
    pub output_port_id: ObjectId,
    pub input_port_id: ObjectId,
    pub is_passive: bool,
}

fn pair_ports(outputs: &[&Port], inputs: &[&Port], is_passive: bool) -> Vec<PlannedLink> {
    let pairs = outputs.iter().zip(inputs);
    pairs
        .map(|(output, input)| PlannedLink {
            output_port_id: output.id,
            input_port_id: input.id,
            is_passive,
        })
        .collect()
}

/// Lists every link that the filter must have. With no `device`, the filter's output is silence.
pub fn plan_links(
    kind: DeviceKind,
    graph: &Graph,
    filter: &FilterNodes,
    device: Option<&Node>,
    echo_cancel: bool,
) -> Vec<PlannedLink> {
    let Some(virtual_node) = graph.find_node(kind.node_name()) else {
        return Vec::new();
    };
    let virtual_inputs = graph.list_ports(virtual_node, Direction::Input);
    let virtual_outputs = graph.list_ports(virtual_node, Direction::Output);
    let device_ports =
        device.map_or_else(Vec::new, |device| list_device_ports(kind, graph, device));
    let (upstream_ports, downstream_ports) = match kind {
        DeviceKind::Source => (&device_ports, &virtual_inputs),
        DeviceKind::Sink => (&virtual_outputs, &device_ports),
    };
    let mut links = pair_ports(upstream_ports, &filter.audio_inputs, true);
    links.extend(pair_ports(&filter.audio_outputs, downstream_ports, true));

    // A permanent reference link would start the microphone whenever the speaker plays.
    if echo_cancel && !list_clients(kind, graph).is_empty() {
        for sink in list_echo_sinks(graph) {
            for monitor_port in graph.list_ports(sink, Direction::Output) {
                links.extend(pair_ports(&[monitor_port], &[filter.reference_input], true));
            }
        }
    }
    if kind == DeviceKind::Source {
        let signals = [virtual_outputs.as_slice(), &filter.meter_outputs].concat();
        for meter_node in graph.nodes().filter(|node| node.name() == meter::NODE_NAME) {
            links.extend(pair_ports(
                &signals,
                &graph.list_ports(meter_node, Direction::Input),
                false,
            ));
        }
    }
    links
}
