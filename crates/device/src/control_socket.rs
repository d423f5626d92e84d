//! The Unix socket on which the supervisor takes requests. A connection carries one JSON request
//! and one JSON response.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::DeviceConfig;
use crate::device_kind::DeviceKind;
use crate::instance_lock::find_supervisor_pid;
use crate::{DeviceError, Result, paths};

/// Longer than the replacement of a filter can take.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    GetReport,
    /// Answered when the configuration is in effect, or has been rejected.
    ApplyConfig {
        config_toml: String,
        /// Replace the filter even if `model-path` is unchanged, since the file may be new.
        reload_model: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SupervisorReport {
    /// The configuration in effect, which includes the flags of `run`.
    pub config_toml: String,
    /// The node name of the hardware device that is linked.
    pub device_name: Option<String>,
    /// Why the device does not work, while the supervisor retries.
    pub error: Option<String>,
}

impl SupervisorReport {
    pub fn parse_config(&self, kind: DeviceKind) -> Result<DeviceConfig> {
        DeviceConfig::parse(kind, &self.config_toml).map_err(DeviceError::Supervisor)
    }
}

pub type Response = Result<SupervisorReport, String>;

fn write_message(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&serde_json::to_vec(message)?)?;
    stream.shutdown(Shutdown::Write)
}

fn read_message<T: DeserializeOwned>(mut stream: &UnixStream, timeout: Duration) -> io::Result<T> {
    let mut bytes = Vec::new();
    stream.set_read_timeout(Some(timeout))?;
    stream.read_to_end(&mut bytes)?;
    Ok(serde_json::from_slice(&bytes)?)
}

pub fn send_request(kind: DeviceKind, request: &Request) -> Result<SupervisorReport> {
    let path = paths::get_runtime_path(kind, "socket")?;
    let exchange = || {
        let stream = UnixStream::connect(&path)?;
        write_message(&stream, request)?;
        read_message::<Response>(&stream, RESPONSE_TIMEOUT)
    };
    exchange()
        .map_err(|cause| DeviceError::SupervisorUnreachable { kind, cause })?
        .map_err(DeviceError::Supervisor)
}

/// Returns `None` if no supervisor runs.
pub fn query_supervisor(kind: DeviceKind) -> Result<Option<SupervisorReport>> {
    find_supervisor_pid(kind)
        .map(|_| send_request(kind, &Request::GetReport))
        .transpose()
}

/// The connection of a request that has not been answered yet.
pub struct Responder(UnixStream);

impl Responder {
    pub fn respond(self, response: &Response) {
        // The client may have been interrupted. The supervisor has nothing to do about that.
        _ = write_message(&self.0, response);
    }
}

/// Removes the socket file when it is dropped.
pub struct ControlServer {
    path: PathBuf,
}

impl ControlServer {
    /// Calls `on_request` on another thread. The caller must hold the instance lock.
    pub fn start(
        kind: DeviceKind,
        on_request: impl Fn(Request, Responder) + Send + 'static,
    ) -> Result<Self> {
        let path = paths::get_runtime_path(kind, "socket")?;
        paths::remove_file(&path)?;
        let listener =
            UnixListener::bind(&path).map_err(DeviceError::for_file("listen on", &path))?;
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                match read_message(&stream, REQUEST_TIMEOUT) {
                    Ok(request) => on_request(request, Responder(stream)),
                    Err(error) => {
                        Responder(stream).respond(&Err(format!("invalid request: {error}")))
                    }
                }
            }
        });
        Ok(Self { path })
    }
}

impl Drop for ControlServer {
    fn drop(&mut self) {
        // The next supervisor replaces a file that remains.
        _ = paths::remove_file(&self.path);
    }
}
