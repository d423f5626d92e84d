//! Compares the graph with the configuration, and makes the changes that are needed.

use std::thread::sleep;
use std::time::Duration;

use wienerdenoise_dsp::Settings;

use crate::config::DeviceConfig;
use crate::default_device::PreviousDefault;
use crate::device_kind::DeviceKind;
use crate::filter_chain::{Filter, FilterStructure};
use crate::graph::{Direction, Graph, Link, Node};
use crate::routing::{self, PlannedLink};
use crate::{DeviceError, Result, print_warning, pw_tools, virtual_node};

/// How long a new filter processes the input before it becomes audible, to estimate the noise.
const WARM_UP_TIME: Duration = Duration::from_millis(400);
/// Longer than the plugin's 250 ms fade.
const CROSS_FADE_TIME: Duration = Duration::from_millis(350);

pub struct Reconciler {
    kind: DeviceKind,
    previous_default: PreviousDefault,
    saved_previous_default: PreviousDefault,
    filter: Option<Filter>,
    /// The node name of the hardware device that is linked.
    pub device_name: Option<String>,
}

impl Reconciler {
    pub fn new(kind: DeviceKind) -> Result<Self> {
        let previous_default = PreviousDefault::load(kind)?;
        Ok(Self {
            kind,
            saved_previous_default: previous_default.clone(),
            previous_default,
            filter: None,
            device_name: None,
        })
    }

    pub fn get_filter_age(&self) -> Option<Duration> {
        Some(self.filter.as_ref()?.start_time.elapsed())
    }

    pub fn stop_filter(&mut self) {
        self.filter = None;
        self.device_name = None;
    }

    /// Changes only the settings of the running filter. This saves a hotkey one query of the graph.
    pub fn update_settings(&mut self, settings: &Settings) -> Result<()> {
        self.filter
            .as_mut()
            .ok_or(DeviceError::FilterDisconnected)?
            .update_settings(settings)
    }

    /// If a replacement filter fails, the old one keeps running.
    pub fn reconcile(&mut self, config: &DeviceConfig, reload_model: bool) -> Result<()> {
        let kind = self.kind;
        let graph = pw_tools::query_graph()?;
        self.check_filter(&graph)
            .inspect_err(|_| self.stop_filter())?;
        let graph = virtual_node::ensure_exists(kind, graph)?;
        self.track_default_device(&graph);

        let required_name = config.device_name.as_deref();
        let current_name = self.device_name.as_deref();
        let device = routing::select_device(
            kind,
            &graph,
            required_name,
            &self.previous_default,
            current_name,
        );
        let structure = self.compute_structure(config, &graph, device);
        match &mut self.filter {
            Some(filter) if filter.structure == structure && !reload_model => {
                filter.update_settings(&config.settings)?;
                synchronize_links(kind, filter, &graph, LinkScope::All)?;
            }
            _ => self.replace_filter(config, structure, &graph)?,
        }
        self.device_name = device.map(|device| device.name().into());
        Ok(())
    }

    fn check_filter(&mut self, graph: &Graph) -> Result<()> {
        if let Some(filter) = &mut self.filter {
            filter.check_process()?;
            filter
                .find_nodes(graph)
                .ok_or(DeviceError::FilterDisconnected)?;
        }
        Ok(())
    }

    /// Remembers the user's default device, and saves it once the virtual node has replaced it.
    fn track_default_device(&mut self, graph: &Graph) {
        self.previous_default.update(self.kind, graph);
        if graph.get_configured_default(self.kind) == Some(self.kind.node_name())
            && self.previous_default != self.saved_previous_default
        {
            self.saved_previous_default = self.previous_default.clone();
            self.previous_default
                .save(self.kind)
                .unwrap_or_else(print_warning);
        }
    }

    /// With no device, a filter for the required device's name keeps the virtual node silent.
    fn compute_structure(
        &self,
        config: &DeviceConfig,
        graph: &Graph,
        device: Option<&Node>,
    ) -> FilterStructure {
        let device_name = device.map(Node::name).or(config.device_name.as_deref());
        let channel_count = device.map_or(1, |device| {
            routing::list_device_ports(self.kind, graph, device).len()
        });
        FilterStructure::new(self.kind, config, device_name, channel_count)
    }

    fn replace_filter(
        &mut self,
        config: &DeviceConfig,
        structure: FilterStructure,
        graph: &Graph,
    ) -> Result<()> {
        let is_old_filter_audible = self.filter.as_ref().is_some_and(|old| {
            let is_running = old
                .find_nodes(graph)
                .is_some_and(|nodes| nodes.input_node.is_running());
            is_running && find_device(self.kind, old, graph).is_some()
        });
        let (new, graph) = Filter::start(
            self.kind,
            structure,
            config.settings,
            !is_old_filter_audible,
        )?;
        match &self.filter {
            Some(old) if is_old_filter_audible => {
                // The outputs are linked last, because the node that they feed would wait for a
                // filter that is still starting, and lose a graph cycle.
                synchronize_links(self.kind, &new, &graph, LinkScope::Inputs)?;
                sleep(WARM_UP_TIME);
                synchronize_links(self.kind, &new, &pw_tools::query_graph()?, LinkScope::All)?;
                if let Err(error) = new.fade_in_over(old) {
                    // Neither filter's gain is known, so the next attempt starts afresh.
                    self.stop_filter();
                    return Err(error);
                }
                sleep(CROSS_FADE_TIME);
                // A process that is killed while it is linked can stall one graph cycle.
                remove_links(old).unwrap_or_else(print_warning);
                self.filter = Some(new);
                Ok(())
            }
            _ => synchronize_links(self.kind, self.filter.insert(new), &graph, LinkScope::All),
        }
    }
}

fn find_device<'a>(kind: DeviceKind, filter: &Filter, graph: &'a Graph) -> Option<&'a Node> {
    let name = filter.structure.device_name.as_deref()?;
    routing::list_hardware_devices(kind, graph)
        .into_iter()
        .find(|node| node.name() == name)
}

fn list_filter_links<'a>(filter: &Filter, graph: &'a Graph) -> Result<Vec<&'a Link>> {
    let nodes = filter
        .find_nodes(graph)
        .ok_or(DeviceError::FilterDisconnected)?;
    let is_filter_link = |link: &&Link| {
        link.input_node_id == nodes.input_node.id || link.output_node_id == nodes.output_node.id
    };
    Ok(graph.links().filter(is_filter_link).collect())
}

fn remove_links(filter: &Filter) -> Result<()> {
    let graph = pw_tools::query_graph()?;
    list_filter_links(filter, &graph)?
        .iter()
        .try_for_each(|link| pw_tools::remove_link(link))
}

#[derive(Clone, Copy, PartialEq)]
enum LinkScope {
    Inputs,
    All,
}

/// Removes the filter's links that are not planned, and creates the planned ones that are missing.
fn synchronize_links(
    kind: DeviceKind,
    filter: &Filter,
    graph: &Graph,
    scope: LinkScope,
) -> Result<()> {
    let nodes = filter
        .find_nodes(graph)
        .ok_or(DeviceError::FilterDisconnected)?;
    let device = find_device(kind, filter, graph);
    let mut planned_links =
        routing::plan_links(kind, graph, &nodes, device, filter.structure.echo_cancel);
    if scope == LinkScope::Inputs {
        let input_ports = graph.list_ports(nodes.input_node, Direction::Input);
        planned_links.retain(|link| input_ports.iter().any(|port| port.id == link.input_port_id));
    }
    let is_same = |planned: &PlannedLink, link: &Link| {
        planned.output_port_id == link.output_port_id && planned.input_port_id == link.input_port_id
    };
    for link in list_filter_links(filter, graph)? {
        if !planned_links.iter().any(|planned| is_same(planned, link)) {
            pw_tools::remove_link(link)?;
        }
    }
    for planned in &planned_links {
        if !graph.links().any(|link| is_same(planned, link)) {
            pw_tools::create_link(
                planned.output_port_id,
                planned.input_port_id,
                planned.is_passive,
            )?;
        }
    }
    Ok(())
}
