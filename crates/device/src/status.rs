//! `mic status` and `speaker status`, as text and as JSON.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wienerdenoise_dsp::{Param, ParamType};

use crate::config::DeviceConfig;
use crate::device_kind::DeviceKind;
use crate::graph::{Graph, Node};
use crate::{Result, SAMPLE_RATE_HZ, autostart, control_socket, pw_tools, routing};

/// If several states apply, the first one is reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceState {
    #[default]
    Off,
    /// The filter or the supervisor is not running. The virtual node is silent.
    Failed,
    Muted,
    /// The hardware device is absent. The virtual node is silent.
    Waiting,
    Bypassed,
    Cleaning,
}

impl DeviceState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Failed => "failed",
            Self::Muted => "muted",
            Self::Waiting => "waiting",
            Self::Bypassed => "bypassed",
            Self::Cleaning => "cleaning",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceName {
    pub name: String,
    pub description: String,
}

impl From<&Node> for DeviceName {
    fn from(node: &Node) -> Self {
        Self {
            name: node.name().into(),
            description: node.description().into(),
        }
    }
}

/// The document that `status --json` prints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct DeviceStatus {
    pub state: DeviceState,
    /// The cause of the state `failed`.
    pub error: Option<String>,
    pub muted: bool,
    /// The hardware device in use.
    pub device: Option<DeviceName>,
    /// The node name given with `--source` or `--sink`. `None` is `auto`.
    pub selected_device: Option<String>,
    pub available_devices: Vec<DeviceName>,
    /// The applications that record from the virtual source, or play into the virtual sink.
    pub applications: Vec<String>,
    pub is_default: bool,
    pub starts_at_login: bool,
    pub delay_ms: f64,
    pub echo_cancel: bool,
    pub model_path: Option<String>,
    /// Why the built-in model is used in place of `model_path`.
    pub model_error: Option<String>,
    /// The value in effect of each setting, with the method's defaults resolved.
    pub settings: Map<String, Value>,
}

/// The delay that the plugin's echo canceller adds.
const ECHO_CANCELLER_DELAY_SAMPLES: usize = 910;

pub fn get_status(kind: DeviceKind) -> Result<DeviceStatus> {
    let report = control_socket::query_supervisor(kind)?;
    let (config, graph) = match &report {
        Some(report) => (report.parse_config(kind)?, pw_tools::query_graph()?),
        // A device that is off has a status even without PipeWire.
        None => (
            DeviceConfig::load(kind)?,
            pw_tools::query_graph().unwrap_or_default(),
        ),
    };
    let mut status = describe_config(&config)?;
    status.starts_at_login = autostart::is_enabled(kind)?;
    add_graph_details(&mut status, kind, &graph);

    let has_virtual_node = graph.find_node(kind.node_name()).is_some();
    match report {
        Some(report) => {
            status.error = report.error;
            status.device = report
                .device_name
                .and_then(|name| graph.find_node(&name))
                .map(DeviceName::from);
        }
        None if has_virtual_node => {
            let subcommand = kind.subcommand();
            status.error = Some(format!(
                "the supervisor has ended; run `wienerdenoise {subcommand} on`"
            ));
        }
        None => return Ok(status),
    }
    status.state = if status.error.is_some() {
        DeviceState::Failed
    } else if status.muted {
        DeviceState::Muted
    } else if status.device.is_none() {
        DeviceState::Waiting
    } else if config.settings.is_enabled(Param::Bypass) {
        DeviceState::Bypassed
    } else {
        DeviceState::Cleaning
    };
    Ok(status)
}

fn describe_config(config: &DeviceConfig) -> Result<DeviceStatus> {
    let loaded = config.load_denoiser_config();
    let model_error = loaded.as_ref().err().map(ToString::to_string);
    let denoiser_config = loaded.or_else(|_| {
        DeviceConfig {
            model_path: None,
            ..config.clone()
        }
        .load_denoiser_config()
    })?;
    let settings = denoiser_config.effective_settings();
    let echo_delay_samples = if config.echo_cancel {
        ECHO_CANCELLER_DELAY_SAMPLES
    } else {
        0
    };
    let delay_samples = denoiser_config.latency_samples(SAMPLE_RATE_HZ) + echo_delay_samples;
    let delay_ms = delay_samples as f64 * 1000.0 / f64::from(SAMPLE_RATE_HZ);
    Ok(DeviceStatus {
        selected_device: config.device_name.clone(),
        delay_ms: (delay_ms * 10.0).round() / 10.0,
        echo_cancel: config.echo_cancel,
        model_path: config.model_path.clone(),
        model_error,
        settings: Param::ALL
            .into_iter()
            .map(|param| {
                (
                    param.spec().name.into(),
                    convert_to_json(param, settings.value(param)),
                )
            })
            .collect(),
        ..DeviceStatus::default()
    })
}

fn convert_to_json(param: Param, value: f64) -> Value {
    match param.spec().param_type {
        ParamType::Float { .. } => value.into(),
        ParamType::Integer { .. } => (value as i64).into(),
        ParamType::Boolean => (value != 0.0).into(),
        ParamType::Choice(_) => param.format_value(value).into(),
    }
}

fn add_graph_details(status: &mut DeviceStatus, kind: DeviceKind, graph: &Graph) {
    let clients = routing::list_clients(kind, graph);
    let names: BTreeSet<&str> = clients.iter().map(|node| node.application_name()).collect();
    status.applications = names.into_iter().map(String::from).collect();
    status.available_devices = routing::list_hardware_devices(kind, graph)
        .into_iter()
        .map(DeviceName::from)
        .collect();
    status.muted = graph
        .find_node(kind.node_name())
        .is_some_and(Node::is_muted);
    status.is_default = graph.get_effective_default(kind) == Some(kind.node_name());
}

/// The first line of the status, which is also the output of the hotkey commands.
pub fn format_headline(kind: DeviceKind, state: &str) -> String {
    match kind {
        DeviceKind::Source => format!("Microphone: {state}"),
        DeviceKind::Sink => format!("Speaker: {state}"),
    }
}

impl DeviceStatus {
    /// The state, with its cause or its remedy.
    pub(crate) fn describe_state(&self, kind: DeviceKind) -> String {
        let name = self.state.name();
        match self.state {
            DeviceState::Off => {
                format!("{name}; `wienerdenoise {} on` starts it", kind.subcommand())
            }
            DeviceState::Failed => format!("{name}: {}", self.error.as_deref().unwrap_or_default()),
            DeviceState::Waiting => match &self.selected_device {
                Some(device_name) => {
                    format!("{name} for {device_name}, which is not connected; silent until then")
                }
                None => format!(
                    "{name} for a {} to be connected; silent until then",
                    kind.noun()
                ),
            },
            DeviceState::Muted | DeviceState::Bypassed | DeviceState::Cleaning => name.into(),
        }
    }

    pub(crate) fn format_text(&self, kind: DeviceKind) -> String {
        let format_flag = |flag| if flag { "yes" } else { "no" };
        let (device_label, applications_label) = match kind {
            DeviceKind::Source => ("Fed by", "Recording"),
            DeviceKind::Sink => ("Plays to", "Playing"),
        };
        let mut text = format_headline(kind, &self.describe_state(kind));
        let mut add_row = |label: &str, value: &str| {
            // Device and application names come from other programs, and must not control the terminal.
            let value = value.replace(char::is_control, " ");
            _ = write!(text, "\n{label}: {value}");
        };
        if self.state != DeviceState::Off {
            let device = match &self.device {
                Some(DeviceName { name, description }) if name != description => {
                    format!("{description} ({name})")
                }
                Some(device) => device.name.clone(),
                None => "nothing".into(),
            };
            add_row(device_label, &device);
            let applications = self.applications.join(", ");
            add_row(
                applications_label,
                if applications.is_empty() {
                    "no application"
                } else {
                    &applications
                },
            );
            add_row(
                &format!("Default {}", kind.direction()),
                format_flag(self.is_default),
            );
        }
        add_row("Starts at login", format_flag(self.starts_at_login));
        add_row("Delay", &format!("{:.1} ms", self.delay_ms));

        let mut add_setting = |name: &str, value: &str| add_row(&format!("  {name}"), value);
        add_setting(
            kind.device_key(),
            self.selected_device.as_deref().unwrap_or("auto"),
        );
        if kind == DeviceKind::Source {
            add_setting("echo-cancel", &self.echo_cancel.to_string());
        }
        match &self.model_error {
            Some(error) => add_setting("model-path", &format!("built-in ({error})")),
            None => add_setting(
                "model-path",
                self.model_path.as_deref().unwrap_or("built-in"),
            ),
        }
        for name in Param::ALL.map(|param| param.spec().name) {
            match &self.settings[name] {
                Value::String(value) => add_setting(name, value),
                Value::Number(value) => {
                    add_setting(name, &value.as_f64().unwrap_or_default().to_string())
                }
                value => add_setting(name, &value.to_string()),
            }
        }
        text
    }
}
