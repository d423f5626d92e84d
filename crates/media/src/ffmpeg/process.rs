//! Runs ffmpeg or ffprobe, and collects its log.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::JoinHandle;

use crate::MediaError;

/// Later lines of a log repeat the first ones, or are their consequences.
const MAX_LOG_LINES: usize = 32;
const MAX_SUMMARY_LINES: usize = 3;
/// Fewer context switches than with the default of 64 KiB. This is the unprivileged maximum.
const PIPE_BYTES: usize = 1 << 20;

/// A command line. No shell interprets it.
pub(crate) struct FfmpegCommand {
    command: Command,
    /// The name of the file that the command works on, for messages.
    name: String,
    inherited: Vec<OwnedFd>,
}

impl FfmpegCommand {
    pub fn new_ffmpeg(name: &str) -> Self {
        let mut command = Self::new("ffmpeg", name);
        command.add_arguments(["-nostdin", "-v", "repeat+error"]);
        command
    }

    pub fn new_ffprobe(name: &str) -> Self {
        let mut command = Self::new("ffprobe", name);
        command.add_arguments(["-v", "repeat+warning"]);
        command
    }

    fn new(program: &str, name: &str) -> Self {
        let mut command = Command::new(program);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .env_remove("FFREPORT")
            .env("AV_LOG_FORCE_NOCOLOR", "1")
            // ffmpeg handles SIGINT even where this process ignores it, and then ends its output
            // early. In its own group it gets no terminal signals, and exits when its pipes close.
            .process_group(0);
        Self {
            command,
            name: name.into(),
            inherited: Vec::new(),
        }
    }

    pub fn add_arguments(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) {
        self.command.args(arguments);
    }

    pub fn add_option(&mut self, name: impl AsRef<OsStr>, value: impl ToString) {
        self.command.arg(name).arg(value.to_string());
    }

    pub fn set_stdin(&mut self, stdin: impl Into<Stdio>) {
        self.command.stdin(stdin);
    }

    pub fn set_stdout(&mut self, stdout: impl Into<Stdio>) {
        self.command.stdout(stdout);
    }

    /// Passes an open file to the child, and returns the path at which the child finds it.
    pub fn inherit_file(&mut self, file: impl AsFd) -> io::Result<String> {
        let descriptor = file.as_fd().try_clone_to_owned()?;
        let path = format!("file:/proc/self/fd/{}", descriptor.as_raw_fd());
        self.inherited.push(descriptor);
        Ok(path)
    }

    /// Passes the read end of a new pipe to the child. Returns its URL and the write end.
    pub fn inherit_pipe(&mut self) -> io::Result<(OsString, io::PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        enlarge_pipe(&writer);
        let url = format!("pipe:{}", reader.as_raw_fd());
        self.inherited.push(reader.into());
        Ok((url.into(), writer))
    }

    #[allow(unsafe_code)]
    pub fn spawn(mut self) -> Result<Process, MediaError> {
        let inherited = self.inherited;
        let clear_close_on_exec = move || {
            for descriptor in &inherited {
                rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::empty())?;
            }
            Ok(())
        };
        // SAFETY: the closure only calls `fcntl`, which is async-signal-safe, and does not allocate.
        unsafe { self.command.pre_exec(clear_close_on_exec) };

        let program = self.command.get_program().to_string_lossy().into_owned();
        let name = self.name;
        let mut child = self.command.spawn().map_err(|source| match source.kind() {
            io::ErrorKind::NotFound => MediaError::FfmpegMissing { name, program },
            _ => MediaError::Spawn {
                name,
                program,
                source,
            },
        })?;
        let stderr = child.stderr.take().expect("stderr is piped");
        Ok(Process {
            child,
            log_thread: Some(std::thread::spawn(|| collect_log(stderr))),
            log: Vec::new(),
        })
    }
}

fn enlarge_pipe(pipe: impl AsFd) {
    // This fails above the user's quota, where the default size works too.
    _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES);
}

/// A child process, which is killed if it is still running when this is dropped.
pub(crate) struct Process {
    child: Child,
    log_thread: Option<JoinHandle<Vec<String>>>,
    log: Vec<String>,
}

/// The result of a process.
pub(crate) struct Exit {
    pub is_success: bool,
    pub log: Vec<String>,
}

impl Process {
    /// May be called once, unless stdout was redirected.
    pub fn take_stdout(&mut self) -> ChildStdout {
        let stdout = self.child.stdout.take().expect("stdout is piped");
        enlarge_pipe(&stdout);
        stdout
    }

    pub fn wait(&mut self) -> io::Result<Exit> {
        let status = self.child.wait()?;
        if let Some(thread) = self.log_thread.take() {
            self.log = thread.join().unwrap_or_default();
            if !status.success() && self.log.is_empty() {
                self.log.push(status.to_string());
            }
        }
        Ok(Exit {
            is_success: status.success(),
            log: self.log.clone(),
        })
    }

    /// Reads all of stdout, and waits.
    pub fn collect_output(mut self) -> io::Result<(Vec<u8>, Exit)> {
        let mut output = Vec::new();
        self.take_stdout().read_to_end(&mut output)?;
        Ok((output, self.wait()?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both calls fail only if the child has already been reaped.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Exit {
    pub fn find_line(&self, text: &str) -> Option<&str> {
        self.log
            .iter()
            .map(String::as_str)
            .find(|line| line.contains(text))
    }

    /// The first lines of the log as one line.
    pub fn summarize_log(&self) -> String {
        self.log[..self.log.len().min(MAX_SUMMARY_LINES)].join("; ")
    }
}

/// Returns the first distinct lines, and the last line.
fn collect_log(stderr: impl Read) -> Vec<String> {
    let mut log = Vec::new();
    for bytes in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
        let line = simplify_log_line(&String::from_utf8_lossy(&bytes));
        if !line.is_empty() && !log.contains(&line) {
            log.truncate(MAX_LOG_LINES - 1);
            log.push(line);
        }
    }
    log
}

/// Rewrites `[mp3 @ 0x55d0] text` as `mp3: text`, and removes a leading URL.
fn simplify_log_line(line: &str) -> String {
    let line = line.trim().trim_end_matches('.');
    if let Some((context, text)) = line
        .strip_prefix('[')
        .and_then(|rest| rest.split_once("] "))
    {
        let component = context.split(" @ ").next().unwrap_or(context);
        return format!("{component}: {}", simplify_log_line(text));
    }
    match line.rsplit_once(": ") {
        Some((_, text)) if line.starts_with("file:") || line.starts_with("pipe:") => text.into(),
        _ => line.into(),
    }
}
