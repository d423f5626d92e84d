//! The filter: a `pipewire` process whose filter-chain module hosts the `wienerdenoise_device` plugin.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Map, Value, json};
use tempfile::TempDir;
use wienerdenoise_dsp::{Param, Settings};

use crate::config::DeviceConfig;
use crate::device_kind::DeviceKind;
use crate::graph::{Direction, Graph, Node, Port};
use crate::paths::{self, PLUGIN_NAME};
use crate::process::{OwnedProcess, poll_until};
use crate::virtual_node::PORTS_TIMEOUT;
use crate::{DeviceError, Result, SAMPLE_RATE_HZ, pw_tools};

/// A PipeWire stream has at most 64 channels, and the echo reference takes one.
pub const MAX_INPUT_COUNT: usize = 63;
const MODEL_VARIABLE: &str = "WIENERDENOISE_MODEL";
const GRAPH_NODE_NAME: &str = "denoise";
const METER_OUTPUTS: [&str; 2] = ["unprocessed", "voice"];
const LOG_FILE_NAME: &str = "filter.log";

/// What a running filter cannot change.
#[derive(Clone, Debug, PartialEq)]
pub struct FilterStructure {
    pub device_name: Option<String>,
    pub input_count: usize,
    pub output_count: usize,
    pub echo_cancel: bool,
    model_path: Option<String>,
    structural_values: Vec<f64>,
}

impl FilterStructure {
    pub fn new(
        kind: DeviceKind,
        config: &DeviceConfig,
        device_name: Option<&str>,
        device_channel_count: usize,
    ) -> Self {
        let virtual_channel_count = kind.channel_positions().len();
        let (input_count, output_count) = match kind {
            DeviceKind::Source => (device_channel_count, virtual_channel_count),
            DeviceKind::Sink => (virtual_channel_count, device_channel_count),
        };
        Self {
            device_name: device_name.map(String::from),
            input_count,
            output_count,
            echo_cancel: config.echo_cancel,
            model_path: config.model_path.clone(),
            structural_values: config.list_structural_values(),
        }
    }
}

/// A filter's two nodes and their ports, in one graph snapshot.
pub struct FilterNodes<'a> {
    pub input_node: &'a Node,
    pub output_node: &'a Node,
    pub audio_inputs: Vec<&'a Port>,
    pub reference_input: &'a Port,
    pub audio_outputs: Vec<&'a Port>,
    pub meter_outputs: Vec<&'a Port>,
}

pub struct Filter {
    pub structure: FilterStructure,
    pub start_time: Instant,
    settings: Option<Settings>,
    input_node_name: String,
    output_node_name: String,
    process: OwnedProcess,
    /// Holds the configuration, the log and a link to the plugin.
    directory: TempDir,
}

impl Filter {
    /// Starts the process, and waits for its ports. A filter that is not `is_audible` outputs silence.
    pub fn start(
        kind: DeviceKind,
        structure: FilterStructure,
        settings: Settings,
        is_audible: bool,
    ) -> Result<(Self, Graph)> {
        let runtime_directory = paths::get_runtime_directory()?;
        let directory = TempDir::with_prefix_in(get_directory_prefix(kind), &runtime_directory)
            .map_err(DeviceError::for_file("write to", &runtime_directory))?;
        let unique_name = directory
            .path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let input_node_name = format!("wienerdenoise.{unique_name}.input");
        let output_node_name = format!("wienerdenoise.{unique_name}.output");

        let graph = build_filter_graph(&structure, &settings, is_audible);
        let config = build_process_config(kind, graph, &input_node_name, &output_node_name);
        let process = spawn_process(&directory, &config, structure.model_path.as_deref())?;
        let mut filter = Self {
            structure,
            start_time: Instant::now(),
            settings: Some(settings),
            input_node_name,
            output_node_name,
            process,
            directory,
        };
        let poll = || {
            filter.check_process()?;
            Ok(Some(pw_tools::query_graph()?).filter(|graph| filter.find_nodes(graph).is_some()))
        };
        match poll_until(PORTS_TIMEOUT, poll)? {
            Some(graph) => Ok((filter, graph)),
            None => Err(DeviceError::PortsTimeout {
                node_name: filter.input_node_name,
                timeout_seconds: PORTS_TIMEOUT.as_secs(),
            }),
        }
    }

    /// Returns an error with the process's log if the process has ended.
    pub fn check_process(&mut self) -> Result<()> {
        let status = self.process.0.try_wait();
        let Some(status) = status.map_err(DeviceError::for_action("wait for the filter"))? else {
            return Ok(());
        };
        let log = paths::read_optional_file(&self.directory.path().join(LOG_FILE_NAME))?;
        // The first error is the cause. The later lines report its consequences.
        let first_line = log.as_deref().and_then(|log| log.lines().next());
        Err(DeviceError::FilterExited {
            status,
            log: first_line.unwrap_or("no message").into(),
        })
    }

    /// Returns `None` unless both nodes exist with all of their ports.
    pub fn find_nodes<'a>(&self, graph: &'a Graph) -> Option<FilterNodes<'a>> {
        let input_node = graph.find_node(&self.input_node_name)?;
        let output_node = graph.find_node(&self.output_node_name)?;
        let inputs = graph.list_ports(input_node, Direction::Input);
        let outputs = graph.list_ports(output_node, Direction::Output);
        let (audio_inputs, other_inputs) = inputs.split_at_checked(self.structure.input_count)?;
        let (audio_outputs, meter_outputs) =
            outputs.split_at_checked(self.structure.output_count)?;
        (meter_outputs.len() == METER_OUTPUTS.len()).then_some(FilterNodes {
            input_node,
            output_node,
            audio_inputs: audio_inputs.into(),
            reference_input: other_inputs.first()?,
            audio_outputs: audio_outputs.into(),
            meter_outputs: meter_outputs.into(),
        })
    }

    /// Applies the settings that can change while the filter runs, and reads them back.
    pub fn update_settings(&mut self, settings: &Settings) -> Result<()> {
        if self.settings != Some(*settings) {
            let controls: Vec<_> = Param::ALL
                .into_iter()
                .filter(|param| param.spec().is_runtime_mutable)
                .map(|param| (param.spec().name, settings.value(param)))
                .collect();
            // If a call fails, the values are unknown, and the next update sends them again.
            self.settings = None;
            self.send_controls(&controls)?;
            self.verify_controls(&controls)?;
            self.settings = Some(*settings);
        }
        Ok(())
    }

    /// Starts the cross-fade from `old` to this filter.
    pub fn fade_in_over(&self, old: &Self) -> Result<()> {
        let fade_in = [("audible", 1.0)];
        // In this order, the delay between the two calls causes a small overlap and never a gap.
        self.send_controls(&fade_in)?;
        old.send_controls(&[("audible", 0.0)])?;
        self.verify_controls(&fade_in)
    }

    fn send_controls(&self, controls: &[(&str, f64)]) -> Result<()> {
        let params: Vec<Value> = controls
            .iter()
            .flat_map(|(name, value)| [json!(qualify_port_name(name)), json!(value)])
            .collect();
        pw_tools::set_node_props(&self.input_node_name, &json!({ "params": params }))
    }

    fn verify_controls(&self, controls: &[(&str, f64)]) -> Result<()> {
        /// Controls are 32-bit floats, which `pw-dump` rounds to six decimals.
        const TOLERANCE: f64 = 1e-4;
        let graph = pw_tools::query_graph()?;
        let node = graph
            .find_node(&self.input_node_name)
            .ok_or(DeviceError::FilterDisconnected)?;
        for (name, expected) in controls {
            let actual = node.get_control(&qualify_port_name(name));
            if actual.is_none_or(|actual| (actual - expected).abs() > TOLERANCE) {
                return Err(DeviceError::ChangeNotApplied {
                    property: (*name).into(),
                });
            }
        }
        Ok(())
    }
}

fn get_directory_prefix(kind: DeviceKind) -> String {
    format!("{}-filter-", kind.subcommand())
}

/// Removes the directories of filters whose supervisor was killed.
pub fn remove_stale_directories(kind: DeviceKind) -> Result<()> {
    let entries = fs::read_dir(paths::get_runtime_directory()?)
        .into_iter()
        .flatten();
    for entry in entries.flatten() {
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(&get_directory_prefix(kind))
        {
            let path = entry.path();
            fs::remove_dir_all(&path).map_err(DeviceError::for_file("remove", &path))?;
        }
    }
    Ok(())
}

fn qualify_port_name(port_name: &str) -> String {
    format!("{GRAPH_NODE_NAME}:{port_name}")
}

struct FilterGraph {
    plugin_node: Value,
    inputs: Vec<String>,
    outputs: Vec<String>,
}

fn build_filter_graph(
    structure: &FilterStructure,
    settings: &Settings,
    is_audible: bool,
) -> FilterGraph {
    let device_controls = [
        ("input-count", structure.input_count as f64),
        ("output-count", structure.output_count as f64),
        ("echo-cancel", structure.echo_cancel.into()),
        ("audible", is_audible.into()),
    ];
    let controls: Map<String, Value> = Param::ALL
        .map(|param| (param.spec().name, settings.value(param)))
        .into_iter()
        .chain(device_controls)
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let list_ports = |prefix: &str, count: usize, other_names: &[&str]| {
        let numbered = (1..=count).map(|number| qualify_port_name(&format!("{prefix}-{number}")));
        numbered
            .chain(other_names.iter().copied().map(qualify_port_name))
            .collect()
    };
    FilterGraph {
        plugin_node: json!({
            "type": "ladspa",
            "name": GRAPH_NODE_NAME,
            "plugin": PLUGIN_NAME,
            "label": "wienerdenoise_device",
            "control": controls,
        }),
        inputs: list_ports("input", structure.input_count, &["reference"]),
        outputs: list_ports("output", structure.output_count, &METER_OUTPUTS),
    }
}

fn build_stream_properties(node_name: &str, channel_count: usize) -> Value {
    let positions: Vec<String> = (0..channel_count)
        .map(|index| format!("AUX{index}"))
        .collect();
    json!({
        "node.name": node_name,
        "audio.channels": channel_count,
        "audio.position": positions,
        // The filter and the hardware device run only while an application uses the virtual node.
        "node.passive": true,
        // The supervisor creates the links. A move or a volume change in a mixer is not restored.
        "node.autoconnect": false,
        "node.dont-move": true,
        "state.restore-target": false,
        "state.restore-props": false,
    })
}

fn build_process_config(
    kind: DeviceKind,
    graph: FilterGraph,
    input_node_name: &str,
    output_node_name: &str,
) -> Value {
    json!({
        "context.properties": { "log.level": 1 },
        "context.spa-libs": {
            "audio.convert.*": "audioconvert/libspa-audioconvert",
            "support.*": "support/libspa-support",
        },
        "context.modules": [
            { "name": "libpipewire-module-rt", "args": {}, "flags": ["ifexists", "nofail"] },
            { "name": "libpipewire-module-protocol-native" },
            { "name": "libpipewire-module-client-node" },
            { "name": "libpipewire-module-adapter" },
            { "name": "libpipewire-module-filter-chain", "args": {
                "node.description": format!("wienerdenoise {} filter", kind.noun()),
                "node.link-group": kind.node_name(),
                "audio.rate": SAMPLE_RATE_HZ,
                "capture.props": build_stream_properties(input_node_name, graph.inputs.len()),
                "playback.props": build_stream_properties(output_node_name, graph.outputs.len()),
                "filter.graph": {
                    "nodes": [graph.plugin_node],
                    "inputs": graph.inputs,
                    "outputs": graph.outputs,
                },
            } },
        ],
    })
}

fn spawn_process(
    directory: &TempDir,
    config: &Value,
    model_path: Option<&str>,
) -> Result<OwnedProcess> {
    // Some PipeWire versions reject an absolute plugin path, and LADSPA_PATH cannot hold a directory
    // whose name contains a colon. A symbolic link avoids both limits.
    let link_path = directory.path().join(PLUGIN_NAME).with_extension("so");
    std::os::unix::fs::symlink(paths::find_plugin()?, &link_path)
        .map_err(DeviceError::for_file("create", &link_path))?;
    let config_path = directory.path().join("filter-chain.conf");
    fs::write(&config_path, format!("{config:#}"))
        .map_err(DeviceError::for_file("write", &config_path))?;
    let log_path = directory.path().join(LOG_FILE_NAME);
    let log = File::create(&log_path).map_err(DeviceError::for_file("create", &log_path))?;
    OwnedProcess::spawn(
        Command::new("pipewire")
            .arg("-c")
            .arg(config_path)
            .env("LADSPA_PATH", directory.path())
            .env(MODEL_VARIABLE, model_path.unwrap_or_default())
            // Under systemd, PipeWire would otherwise log to the journal instead of stderr.
            .env("PIPEWIRE_LOG_SYSTEMD", "false")
            .stdin(Stdio::null())
            .stderr(log),
    )
}
