//! Child processes: with a timeout, tied to this process, or detached from it.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal, setsid};

use crate::{DeviceError, Result, paths};

const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Calls `poll` until it returns a value or an error. Returns `None` after `timeout`.
pub fn poll_until<T>(
    timeout: Duration,
    mut poll: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let deadline = Instant::now() + timeout;
    loop {
        let value = poll()?;
        if value.is_some() || Instant::now() >= deadline {
            return Ok(value);
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// Runs `command` and captures its output. After `timeout`, kills it and returns `None`.
pub fn run_with_timeout(command: &mut Command, timeout: Duration) -> io::Result<Option<Output>> {
    let child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let pid = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait_with_output()));
    match receiver.recv_timeout(timeout) {
        Ok(output) => output.map(Some),
        Err(_) => {
            // This fails only if the process has ended in the meantime.
            _ = kill_process(pid, Signal::KILL);
            Ok(None)
        }
    }
}

/// Returns the error for a `command` that ended with `output`.
pub fn describe_failure(command: &Command, output: &Output) -> DeviceError {
    let words: Vec<_> = std::iter::once(command.get_program())
        .chain(command.get_args())
        .map(|word| word.to_string_lossy())
        .collect();
    let stderr = String::from_utf8_lossy(&output.stderr);
    DeviceError::ProgramFailed {
        command: words.join(" "),
        message: match stderr.trim() {
            "" => output.status.to_string(),
            message => message.into(),
        },
    }
}

/// A child process that is killed when this value is dropped, or when the spawning thread ends.
pub struct OwnedProcess(pub Child);

impl OwnedProcess {
    /// Spawns one of PipeWire's programs.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        // In a process group of its own, the child does not receive the terminal's Ctrl-C.
        command.process_group(0);
        // SAFETY: the closure makes one system call and does not allocate.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
        let child = command
            .spawn()
            .map_err(|cause| DeviceError::ProgramNotStarted {
                program: command.get_program().to_string_lossy().into(),
                package: "pipewire-bin",
                cause,
            })?;
        Ok(Self(child))
    }
}

impl Drop for OwnedProcess {
    fn drop(&mut self) {
        // Both calls fail only if the process has already been reaped.
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Runs this program with `arguments` in a new session, so that it outlives the terminal.
pub fn spawn_detached(arguments: &[&str], stderr: Stdio) -> Result<Child> {
    let program = paths::get_program_path()?;
    let mut command = Command::new(&program);
    command
        .args(arguments)
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(stderr);
    // SAFETY: the closure makes one system call and does not allocate.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
    command
        .spawn()
        .map_err(DeviceError::for_file("run", &program))
}

/// Replaces this process with `wienerdenoise-tray`. The tray is a separate program so that the
/// other commands do not load a D-Bus library.
pub fn run_tray() -> Result<()> {
    let program = paths::get_program_path()?.with_file_name("wienerdenoise-tray");
    let cause = Command::new(&program).exec();
    Err(DeviceError::for_file("run", &program)(cause))
}
