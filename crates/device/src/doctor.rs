//! `wienerdenoise doctor`: checks everything that the devices depend on, and names each fix.

use crate::autostart::{self, AutostartPaths};
use crate::config::DeviceConfig;
use crate::device_kind::DeviceKind;
use crate::graph::{Direction, Graph, Node};
use crate::status::{DeviceState, DeviceStatus, get_status};
use crate::{DeviceError, Result, paths, print_line, pw_tools, routing};

/// Prints one line per check.
#[derive(Default)]
struct Report {
    failure_count: usize,
}

impl Report {
    fn pass(&mut self, subject: &str, message: impl std::fmt::Display) {
        print_line(format_args!("ok       {subject}: {message}"));
    }

    /// The devices work, but perhaps not as the user expects.
    fn warn(&mut self, subject: &str, message: impl std::fmt::Display) {
        print_line(format_args!("warning  {subject}: {message}"));
    }

    fn fail(&mut self, subject: &str, message: impl std::fmt::Display) {
        self.failure_count += 1;
        print_line(format_args!("FAILED   {subject}: {message}"));
    }
}

/// Returns an error if a check failed. Warnings do not count.
pub fn run_doctor() -> Result<()> {
    let mut report = Report::default();
    let graph = check_pipewire(&mut report);
    match paths::find_plugin() {
        Ok(path) => report.pass("plugin", path.display()),
        Err(error) => report.fail("plugin", error),
    }
    if let Some(graph) = graph {
        let on_count = DeviceKind::ALL
            .into_iter()
            .filter(|kind| check_device(&mut report, *kind, &graph))
            .count();
        if on_count == 0 {
            report.fail(
                "devices",
                "no device is on; run `wienerdenoise mic on --default`",
            );
        }
    }
    match report.failure_count {
        0 => Ok(()),
        failure_count => Err(DeviceError::ChecksFailed(failure_count)),
    }
}

fn check_pipewire(report: &mut Report) -> Option<Graph> {
    let graph = pw_tools::query_graph()
        .map_err(|error| report.fail("PipeWire", error))
        .ok()?;
    report.pass("PipeWire", format_args!("version {}", graph.daemon_version));
    if graph.has_session_manager {
        report.pass("session manager", "running");
    } else {
        report.fail(
            "session manager",
            "not running; install the package wireplumber, then run `systemctl --user enable --now wireplumber`",
        );
    }
    Some(graph)
}

/// Returns `false` if the device is off and is meant to be.
fn check_device(report: &mut Report, kind: DeviceKind, graph: &Graph) -> bool {
    let subject = kind.noun();
    let subcommand = kind.subcommand();
    let status = match get_status(kind) {
        Ok(status) => status,
        Err(error) => {
            report.fail(subject, error);
            return true;
        }
    };
    let description = status.describe_state(kind);
    match status.state {
        DeviceState::Off if !status.starts_at_login => {
            report.pass(subject, description);
            return false;
        }
        DeviceState::Off => report.fail(
            subject,
            format_args!("enabled but not running; run `wienerdenoise {subcommand} on`"),
        ),
        DeviceState::Failed => report.fail(subject, description),
        DeviceState::Muted => report.warn(
            subject,
            format_args!("muted; run `wienerdenoise {subcommand} unmute`"),
        ),
        DeviceState::Bypassed => report.pass(
            subject,
            format_args!("bypassed; `wienerdenoise {subcommand} toggle` resumes cleaning"),
        ),
        DeviceState::Waiting => report.pass(subject, "running"),
        DeviceState::Cleaning => report.pass(subject, description),
    }
    let subject = format!("{subject} settings");
    match (DeviceConfig::load(kind), &status.model_error) {
        (Err(error), _) => report.fail(&subject, error),
        (Ok(_), Some(error)) => {
            report.warn(&subject, format_args!("using the built-in model: {error}"))
        }
        (Ok(_), None) => report.pass(&subject, "valid"),
    }
    if let Err(error) = check_autostart(report, kind, &status) {
        report.fail(&format!("{} autostart", kind.noun()), error);
    }
    if !matches!(status.state, DeviceState::Off | DeviceState::Failed) {
        check_routing(report, kind, &status, graph);
    }
    true
}

fn check_autostart(report: &mut Report, kind: DeviceKind, status: &DeviceStatus) -> Result<()> {
    let subject = format!("{} autostart", kind.noun());
    let fix = format!("run `wienerdenoise {} on`", kind.subcommand());
    let unit_name = autostart::get_unit_name(kind);
    if !status.starts_at_login {
        report.warn(&subject, format_args!("does not start at login; {fix}"));
    } else if !autostart::has_systemd() {
        report.pass(
            &subject,
            "XDG autostart entry (systemd does not run PipeWire)",
        );
    } else if !autostart::does_unit_run_this_program(kind)? {
        report.warn(
            &subject,
            format_args!("{unit_name} does not run this program; {fix}"),
        );
    } else {
        let user_unit = AutostartPaths::new(kind)?.user_unit;
        let packaged_unit = paths::get_program_path()?
            .with_file_name("../lib/systemd/user")
            .join(&unit_name);
        if user_unit.exists() && packaged_unit.starts_with("/usr") && packaged_unit.exists() {
            report.warn(
                &subject,
                format_args!("{} shadows the packaged unit; {fix}", user_unit.display()),
            );
        } else {
            let state = autostart::run_systemctl(&[
                "show",
                "--property=ActiveState",
                "--value",
                &unit_name,
            ])?;
            report.pass(&subject, format_args!("{unit_name} is enabled and {state}"));
        }
    }
    Ok(())
}

fn check_routing(report: &mut Report, kind: DeviceKind, status: &DeviceStatus, graph: &Graph) {
    let noun = kind.noun();
    let subject = format!("{noun} routing");
    let subcommand = kind.subcommand();
    let Some(device) = status
        .device
        .as_ref()
        .and_then(|device| graph.find_node(&device.name))
    else {
        let name = status.selected_device.as_deref().unwrap_or(noun);
        let flag = kind.device_key();
        return report.fail(
            &subject,
            format_args!("no {name} is connected; connect it, or run `wienerdenoise {subcommand} set --{flag} NAME`"),
        );
    };
    let is_linked_to_filter = |node: &Node| {
        let peers = [Direction::Input, Direction::Output]
            .map(|direction| graph.list_peers(node, direction));
        peers
            .iter()
            .flatten()
            .any(|peer| peer.link_group() == Some(kind.node_name()))
    };
    let description = device.description();
    if !is_linked_to_filter(device)
        || !graph
            .find_node(kind.node_name())
            .is_some_and(is_linked_to_filter)
    {
        report.fail(
            &subject,
            format_args!(
                "the filter is not linked; run `wienerdenoise {subcommand} off`, then `on`"
            ),
        );
    } else if device.is_muted() {
        report.fail(
            &subject,
            format_args!(
                "{description} is muted; run `wpctl set-mute {} 0`",
                device.id
            ),
        );
    } else {
        report.pass(&subject, format_args!("linked to {description}"));
    }
    if !status.is_default {
        let direction = kind.direction();
        report.warn(
            &subject,
            format_args!("not the default {direction}; select it in each application, or run `wienerdenoise {subcommand} on --default`"),
        );
    }
    if status.echo_cancel && routing::list_echo_sinks(graph).is_empty() {
        report.warn(
            &subject,
            "echo-cancel has no reference; select a speaker as the default output",
        );
    }
}
