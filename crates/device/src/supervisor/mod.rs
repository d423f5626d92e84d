//! `mic run` and `speaker run`: the event loop that keeps one device working.
//!
//! The loop sleeps until the graph changes, a request or a signal arrives, or a retry is due.

mod reconciler;
mod state;

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use self::reconciler::Reconciler;
use self::state::{Outcome, SupervisorState};
use crate::config::DeviceConfig;
use crate::control_socket::{ControlServer, Request, Responder, Response, SupervisorReport};
use crate::device_kind::DeviceKind;
use crate::graph_watcher::{GraphEvent, GraphWatcher};
use crate::instance_lock::InstanceLock;
use crate::{DeviceError, Result, filter_chain, print_warning, pw_tools, virtual_node};

/// Graph changes within this time, such as a new node and its ports, are handled together.
const DEBOUNCE_TIME: Duration = Duration::from_millis(20);
const RECONNECT_DELAY: Duration = Duration::from_millis(200);
/// A filter that fails after running this long is restarted without a delay.
const MIN_STABLE_FILTER_AGE: Duration = Duration::from_secs(5);

enum Event {
    Graph(GraphEvent),
    Request(Request, Responder),
    Terminate,
}

struct Supervisor {
    kind: DeviceKind,
    config: DeviceConfig,
    state: SupervisorState,
    reconciler: Reconciler,
    watcher: Option<GraphWatcher>,
    sender: Sender<Event>,
    next_attempt_time: Option<Instant>,
    last_error: Option<DeviceError>,
    /// Whether the current series of failures has been logged.
    has_reported_error: bool,
}

/// Runs until SIGHUP, SIGINT or SIGTERM, or until the first start has failed.
pub fn run_supervisor(kind: DeviceKind, config: DeviceConfig) -> Result<()> {
    let (sender, events) = mpsc::channel();
    forward_signals(sender.clone())?;
    let _lock = InstanceLock::acquire(kind)?;
    let request_sender = sender.clone();
    let _server = ControlServer::start(kind, move |request, responder| {
        // Sending fails only while the process exits.
        _ = request_sender.send(Event::Request(request, responder));
    })?;
    filter_chain::remove_stale_directories(kind)?;

    // A virtual node that exists was left by a supervisor that crashed, and may be in use.
    let has_virtual_node =
        pw_tools::query_graph().is_ok_and(|graph| graph.find_node(kind.node_name()).is_some());
    let mut supervisor = Supervisor {
        kind,
        config,
        state: if has_virtual_node {
            SupervisorState::Recovering { failure_count: 0 }
        } else {
            SupervisorState::Starting { failure_count: 0 }
        },
        reconciler: Reconciler::new(kind)?,
        watcher: None,
        sender,
        next_attempt_time: Some(Instant::now()),
        last_error: None,
        has_reported_error: false,
    };
    let result = supervisor.handle_events(&events);
    drop(supervisor);
    match pw_tools::query_graph().and_then(|graph| virtual_node::destroy(kind, &graph)) {
        Ok(()) | Err(DeviceError::DaemonNotRunning { .. }) => result,
        Err(error) => result.and(Err(error)),
    }
}

fn forward_signals(sender: Sender<Event>) -> Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])
        .map_err(DeviceError::for_action("handle signals"))?;
    thread::spawn(move || {
        signals
            .forever()
            .try_for_each(|_| sender.send(Event::Terminate))
    });
    Ok(())
}

impl Supervisor {
    fn handle_events(&mut self, events: &Receiver<Event>) -> Result<()> {
        self.attempt_reconciliation();
        while self.state != SupervisorState::StartFailed {
            let event = match self.next_attempt_time {
                Some(time) => events
                    .recv_timeout(time.saturating_duration_since(Instant::now()))
                    .ok(),
                None => events.recv().ok(),
            };
            match event {
                None => self.attempt_reconciliation(),
                Some(Event::Graph(GraphEvent::Changed)) => self.schedule_attempt(DEBOUNCE_TIME),
                Some(Event::Graph(GraphEvent::Disconnected)) => {
                    self.watcher = None;
                    self.schedule_attempt(RECONNECT_DELAY);
                }
                Some(Event::Request(request, responder)) => {
                    responder.respond(&self.handle_request(request))
                }
                Some(Event::Terminate) => return Ok(()),
            }
        }
        self.last_error.take().map_or(Ok(()), Err)
    }

    /// An attempt that is already scheduled keeps its time, so graph changes do not shorten a backoff.
    fn schedule_attempt(&mut self, delay: Duration) {
        self.next_attempt_time.get_or_insert(Instant::now() + delay);
    }

    fn reconcile(&mut self, config: &DeviceConfig, reload_model: bool) -> Result<()> {
        self.reconciler.reconcile(config, reload_model)?;
        // The watcher's first event triggers another pass, which covers changes made until then.
        if self.watcher.is_none() {
            let sender = self.sender.clone();
            self.watcher = Some(GraphWatcher::start(move |event| {
                _ = sender.send(Event::Graph(event))
            })?);
        }
        Ok(())
    }

    fn attempt_reconciliation(&mut self) {
        let was_stable = self.reconciler.get_filter_age() >= Some(MIN_STABLE_FILTER_AGE);
        let was_running = matches!(self.state, SupervisorState::Running { .. });
        let result = self.reconcile(&self.config.clone(), false);
        let outcome = match &result {
            Ok(()) => Outcome::Succeeded,
            Err(DeviceError::DaemonNotRunning { .. }) => {
                // The filter's process outlives the daemon, but does not reconnect.
                self.reconciler.stop_filter();
                Outcome::DaemonNotRunning
            }
            Err(_) => Outcome::Failed {
                was_stable: was_stable && was_running,
            },
        };
        self.record_outcome(outcome, result.err());
    }

    fn record_outcome(&mut self, outcome: Outcome, error: Option<DeviceError>) {
        let is_starting = matches!(self.state, SupervisorState::Starting { .. });
        self.state = self.state.compute_next_state(outcome);
        self.next_attempt_time = self
            .state
            .get_retry_delay()
            .map(|delay| Instant::now() + delay);
        // A failed start is reported as the supervisor's result. A link to a node that has just been
        // removed fails once, and needs no report.
        let is_first_tool_failure = matches!(error, Some(DeviceError::ProgramFailed { .. }))
            && self.state.get_retry_delay() == Some(Duration::ZERO);
        match &error {
            None => self.has_reported_error = false,
            Some(_) if self.has_reported_error || is_starting || is_first_tool_failure => {}
            Some(error) => {
                print_warning(format!("{error}; retrying"));
                self.has_reported_error = true;
            }
        }
        self.last_error = error;
    }

    fn apply_config(&mut self, config: DeviceConfig, reload_model: bool) -> Result<()> {
        let is_running = matches!(self.state, SupervisorState::Running { .. });
        if is_running && !reload_model && self.config.has_same_structure(&config) {
            self.reconciler.update_settings(&config.settings)?;
        } else {
            self.reconcile(&config, reload_model)?;
            self.record_outcome(Outcome::Succeeded, None);
        }
        self.config = config;
        Ok(())
    }

    fn handle_request(&mut self, request: Request) -> Response {
        match request {
            Request::ApplyConfig {
                config_toml,
                reload_model,
            } => {
                let config = DeviceConfig::parse(self.kind, &config_toml)?;
                if let Err(error) = self.apply_config(config, reload_model) {
                    // The next pass restores whatever was changed before the error.
                    self.schedule_attempt(Duration::ZERO);
                    return Err(error.to_string());
                }
            }
            // A single failure, such as linking a device that was just unplugged, is not reported.
            Request::GetReport if self.state.get_retry_delay() == Some(Duration::ZERO) => {
                self.attempt_reconciliation()
            }
            Request::GetReport => {}
        }
        Ok(SupervisorReport {
            config_toml: self.config.update_text(self.kind, ""),
            device_name: self.reconciler.device_name.clone(),
            error: self.last_error.as_ref().map(ToString::to_string),
        })
    }
}
