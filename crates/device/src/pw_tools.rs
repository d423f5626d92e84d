//! Calls to `pw-dump`, `pw-cli`, `pw-link` and `pw-metadata`, each with a timeout.
//!
//! `pw-cli` exits with status 0 after an error, so callers read every change back from the graph.

use std::env;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::graph::{Graph, Link, ObjectId};
use crate::process::{describe_failure, run_with_timeout};
use crate::{DeviceError, Result};

const TOOL_TIMEOUT: Duration = Duration::from_secs(4);

/// Connects to the daemon's socket, to find out why a tool failed.
fn check_daemon_socket() -> Result<()> {
    let directory = env::var_os("PIPEWIRE_RUNTIME_DIR")
        .map(PathBuf::from)
        .or_else(dirs::runtime_dir)
        .ok_or(DeviceError::MissingVariable("XDG_RUNTIME_DIR"))?;
    let socket_path = directory.join(env::var_os("PIPEWIRE_REMOTE").unwrap_or("pipewire-0".into()));
    match UnixStream::connect(&socket_path) {
        Ok(_) => Ok(()),
        Err(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => {
            Err(DeviceError::for_file("connect to", &socket_path)(cause))
        }
        Err(cause) => Err(DeviceError::DaemonNotRunning { socket_path, cause }),
    }
}

/// Returns the tool's stdout.
pub fn run_tool(program: &'static str, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(program);
    command.args(arguments);
    let output = run_with_timeout(&mut command, TOOL_TIMEOUT)
        .map_err(|cause| DeviceError::ProgramNotStarted {
            program: program.into(),
            package: "pipewire-bin",
            cause,
        })?
        .ok_or(DeviceError::DaemonTimeout { program })?;
    let reports_error = String::from_utf8_lossy(&output.stderr)
        .lines()
        .any(|line| line.starts_with("Error:"));
    if !output.status.success() || reports_error {
        check_daemon_socket()?;
        return Err(describe_failure(&command, &output));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn query_graph() -> Result<Graph> {
    Graph::parse(&run_tool("pw-dump", &["--no-colors"])?).map_err(DeviceError::InvalidDump)
}

pub fn create_node(properties: &Value) -> Result<()> {
    run_tool(
        "pw-cli",
        &["create-node", "adapter", &properties.to_string()],
    )
    .map(drop)
}

pub fn destroy_node(id: ObjectId) -> Result<()> {
    run_tool("pw-cli", &["destroy", &id.to_string()]).map(drop)
}

/// `node_name` is a glob pattern to `pw-cli`, so it must be one of this crate's own names.
pub fn set_node_props(node_name: &str, props: &Value) -> Result<()> {
    run_tool(
        "pw-cli",
        &["set-param", node_name, "Props", &props.to_string()],
    )
    .map(drop)
}

/// A passive link does not keep its nodes running. PipeWire 0.3.65 takes that from this flag, and
/// later versions from the nodes' `node.passive` property.
pub fn create_link(output_port: ObjectId, input_port: ObjectId, is_passive: bool) -> Result<()> {
    let output_port = output_port.to_string();
    let input_port = input_port.to_string();
    let mut arguments = vec![output_port.as_str(), &input_port];
    if is_passive {
        arguments.insert(0, "--passive");
    }
    run_tool("pw-link", &arguments).map(drop)
}

/// Unlike `pw-cli destroy`, this cannot affect another object that has been given the link's ID.
pub fn remove_link(link: &Link) -> Result<()> {
    let output_port = link.output_port_id.to_string();
    let input_port = link.input_port_id.to_string();
    run_tool("pw-link", &["--disconnect", &output_port, &input_port]).map(drop)
}

/// Sets a default device's metadata `key` to `node_name`, or deletes the key.
pub fn set_default_metadata(key: &str, node_name: Option<&str>) -> Result<()> {
    match node_name {
        Some(name) => {
            let value = json!({ "name": name }).to_string();
            run_tool("pw-metadata", &["0", key, &value, "Spa:String:JSON"])
        }
        None => run_tool("pw-metadata", &["--delete", "0", key]),
    }
    .map(drop)
}
