//! A private login session: a PipeWire daemon, WirePlumber, the stand-in microphone `test-mic` and
//! empty configuration directories.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use wienerdenoise_testkit::*;

pub const RATE: u32 = 48_000;
/// The level of the signal that [`Session::play_noise`] plays, in dBFS.
pub const NOISE_DB: f32 = -20.0;

#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(
            Instant::now() < deadline,
            "timed out waiting until {description}"
        );
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn expect_success(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_error_line(output: &Output, expected_parts: &[&str]) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && stderr.lines().count() == 1,
        "{output:?}"
    );
    for part in expected_parts {
        assert!(stderr.contains(part), "{part:?} is not in {stderr:?}");
    }
}

/// Gets SIGTERM when it is dropped.
pub struct BackgroundProcess(pub Child);

impl Drop for BackgroundProcess {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
            self.0.wait().unwrap();
        }
    }
}

/// A mono recording in progress. The file holds a header of unknown length, then 32-bit floats.
pub struct Recording {
    path: PathBuf,
    _process: BackgroundProcess,
}

impl Recording {
    pub fn read_samples(&self) -> Vec<f32> {
        const MAX_HEADER_SAMPLES: usize = 256;
        let bytes = fs::read(&self.path).unwrap_or_default();
        let samples = bytes.as_chunks().0.iter().skip(MAX_HEADER_SAMPLES);
        samples.copied().map(f32::from_ne_bytes).collect()
    }

    /// Waits for the next `seconds` of audio, and returns them.
    #[track_caller]
    pub fn read_next(&self, seconds: f32) -> Vec<f32> {
        let start = self.read_samples().len();
        let end = start + count_samples(seconds, RATE);
        wait_until("the recording grows", || self.read_samples().len() >= end);
        self.read_samples()[start..end].to_vec()
    }

    #[track_caller]
    pub fn wait_for_level(&self, expected_db: f32) {
        wait_until(&format!("the level is {expected_db} dBFS"), || {
            (measure_level_db(&self.read_next(0.3)) - expected_db).abs() < 1.0
        });
    }

    #[track_caller]
    pub fn wait_for_silence(&self) {
        wait_until("the recording is silent", || {
            is_silent(&self.read_next(0.3))
        });
    }
}

pub fn is_silent(samples: &[f32]) -> bool {
    samples.iter().all(|sample| sample.abs() < 1e-6)
}

pub struct Session {
    script: Child,
    environment: Vec<(String, String)>,
    next_file_number: AtomicUsize,
    /// Several daemons at once would drop audio on a small machine.
    _exclusive: MutexGuard<'static, ()>,
}

impl Session {
    pub fn start() -> Self {
        static EXCLUSIVE: Mutex<()> = Mutex::new(());
        let exclusive = EXCLUSIVE.lock().unwrap_or_else(PoisonError::into_inner);
        find_build_artifact("libwienerdenoise_ladspa.so");
        let mut script = Command::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../scripts/pipewire-headless"
        ))
        .args(["sh", "-c", "env -0; printf '\\0'; exec cat"])
        .env("QUANTUM", "1024")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
        let entries = BufReader::new(script.stdout.take().unwrap())
            .split(0)
            .map(Result::unwrap);
        let parse_entry = |entry: Vec<u8>| {
            let entry = String::from_utf8_lossy(&entry);
            entry
                .split_once('=')
                .map(|(name, value)| (name.into(), value.into()))
        };
        Self {
            environment: entries.map_while(parse_entry).collect(),
            script,
            next_file_number: AtomicUsize::new(0),
            _exclusive: exclusive,
        }
    }

    /// A path in the session's directory, which holds `config`, `state` and `run`.
    pub fn get_path(&self, name: &str) -> PathBuf {
        let (_, directory) = self
            .environment
            .iter()
            .find(|(name, _)| name == "HEADLESS_DIR")
            .unwrap();
        PathBuf::from(directory).join(name)
    }

    fn create_file_name(&self) -> String {
        format!(
            "audio-{}.wav",
            self.next_file_number.fetch_add(1, Ordering::Relaxed)
        )
    }

    pub fn build_command(
        &self,
        program: impl AsRef<std::ffi::OsStr>,
        arguments: &[&str],
    ) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .env_clear()
            .envs(self.environment.iter().cloned());
        command
            .env("HOME", self.get_path(""))
            .current_dir(self.get_path(""));
        command
    }

    #[track_caller]
    pub fn run_tool(&self, program: &str, arguments: &[&str]) -> String {
        expect_success(self.build_command(program, arguments).output().unwrap())
    }

    pub fn spawn_tool(&self, program: &str, arguments: &[&str]) -> BackgroundProcess {
        BackgroundProcess(self.build_command(program, arguments).spawn().unwrap())
    }

    /// A `wienerdenoise` command. `arguments` is split at spaces.
    pub fn build_program(&self, arguments: &str) -> Command {
        self.build_command(
            find_build_artifact("wienerdenoise"),
            &arguments.split(' ').collect::<Vec<_>>(),
        )
    }

    pub fn try_program(&self, arguments: &str) -> Output {
        self.build_program(arguments).output().unwrap()
    }

    #[track_caller]
    pub fn run_program(&self, arguments: &str) -> String {
        expect_success(self.try_program(arguments))
    }

    /// The JSON status of `mic` or `speaker`.
    #[track_caller]
    pub fn get_status(&self, subcommand: &str) -> Value {
        serde_json::from_str(&self.run_program(&format!("{subcommand} status --json"))).unwrap()
    }

    #[track_caller]
    pub fn wait_for_device(&self, subcommand: &str, name: &str) {
        wait_until(&format!("{subcommand} uses {name}"), || {
            self.get_status(subcommand)["device"]["name"] == name
        });
    }

    pub fn list_nodes(&self) -> Vec<Value> {
        let dump = self.run_tool("pw-dump", &[]);
        let arrays = serde_json::Deserializer::from_str(&dump).into_iter::<Vec<Value>>();
        arrays
            .flat_map(Result::unwrap)
            .filter(|object| object["type"] == "PipeWire:Interface:Node")
            .collect()
    }

    pub fn find_node(&self, name: &str) -> Option<Value> {
        self.list_nodes()
            .into_iter()
            .find(|node| node["info"]["props"]["node.name"] == name)
    }

    pub fn is_node_running(&self, name: &str) -> bool {
        self.find_node(name).unwrap()["info"]["state"] == "running"
    }

    fn add_node(&self, media_class: &str, name: &str, properties: &str) {
        let properties = format!(
            "{{ factory.name=support.null-audio-sink media.class={media_class} object.linger=true \
             session.suspend-timeout-seconds=0 node.name={} {properties} }}",
            Value::from(name)
        );
        self.run_tool("pw-cli", &["create-node", "adapter", &properties]);
        self.run_tool("wait-for-node", &[name]);
    }

    pub fn add_microphone(&self, name: &str, properties: &str) {
        self.add_node("Audio/Source/Virtual", name, properties);
    }

    pub fn add_speaker(&self, name: &str, properties: &str) {
        self.add_node("Audio/Sink", name, properties);
    }

    pub fn unplug(&self, name: &str) {
        self.run_tool(
            "pw-cli",
            &["destroy", &self.find_node(name).unwrap()["id"].to_string()],
        );
    }

    /// Selects a default `source` or `sink`, as the desktop's settings do.
    pub fn set_default(&self, device_type: &str, name: &str) {
        let value = serde_json::json!({ "name": name }).to_string();
        let key = format!("default.configured.audio.{device_type}");
        self.run_tool("pw-metadata", &["0", &key, &value, "Spa:String:JSON"]);
        self.wait_for_default(&key, name);
        self.wait_for_default(&format!("default.audio.{device_type}"), name);
    }

    #[track_caller]
    pub fn wait_for_default(&self, key: &str, name: &str) {
        let quoted_name = format!("\"{name}\"");
        wait_until(&format!("{key} is {name}"), || {
            self.run_tool("pw-metadata", &["0", key])
                .contains(&quoted_name)
        });
    }

    /// Records a node as an application does. A sink is recorded from its monitor.
    pub fn record(&self, name: &str) -> Recording {
        let is_sink = self.find_node(name).unwrap()["info"]["props"]["media.class"] == "Audio/Sink";
        let properties = format!("{{ application.name=recorder stream.capture.sink={is_sink} }}");
        let file_name = self.create_file_name();
        let arguments = [
            "--record",
            "--target",
            name,
            "-P",
            &properties,
            "--format=f32",
            "--channels=1",
            &file_name,
        ];
        Recording {
            _process: self.spawn_tool("pw-cat-rt", &arguments),
            path: self.get_path(&file_name),
        }
    }

    pub fn start_pulse_server(&self) -> BackgroundProcess {
        let server = BackgroundProcess(
            self.build_command("pipewire-pulse", &[])
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        wait_until("pipewire-pulse listens", || {
            self.get_path("run/pulse/native").exists()
        });
        server
    }

    /// Records the default input through the PulseAudio protocol, as browsers do.
    pub fn record_default_input(&self) -> Recording {
        let path = self.get_path(&self.create_file_name());
        let arguments = [
            "--format=float32le",
            "--channels=1",
            "--rate=48000",
            "--latency-msec=50",
        ];
        let process = self
            .build_command("parec", &arguments)
            .stdout(fs::File::create(&path).unwrap())
            .spawn();
        Recording {
            path,
            _process: BackgroundProcess(process.unwrap()),
        }
    }

    /// Plays mono `samples` into each of `ports`, such as `test-mic:input_MONO`.
    pub fn play(&self, samples: &[f32], ports: &[&str]) -> BackgroundProcess {
        self.play_channels(&[samples], &[ports])
    }

    /// Plays each channel into its own list of ports.
    pub fn play_channels(&self, channels: &[&[f32]], port_lists: &[&[&str]]) -> BackgroundProcess {
        let name = self.create_file_name();
        write_wav(
            self.get_path(&name),
            &interleave_channels(channels),
            RATE,
            channels.len() as u16,
        );
        let properties = format!("{{ node.name={name} application.name=player }}");
        let player = self.spawn_tool(
            "pw-cat-rt",
            &["--playback", "--target=0", "-P", &properties, &name],
        );
        self.run_tool("wait-for-node", &[&name]);
        let outputs = self.run_tool("pw-link", &["--output"]);
        let mut output_ports: Vec<&str> = outputs
            .lines()
            .filter(|port| port.starts_with(&name))
            .collect();
        output_ports.sort_unstable();
        for (output_port, ports) in output_ports.into_iter().zip(port_lists) {
            for port in *ports {
                self.run_tool("pw-link", &[output_port, port]);
            }
        }
        player
    }

    /// Plays 90 s of noise at [`NOISE_DB`].
    pub fn play_noise(&self, ports: &[&str]) -> BackgroundProcess {
        self.play(
            &scale_to_level(&generate_white_noise(1, RATE as usize), NOISE_DB).repeat(90),
            ports,
        )
    }

    /// The process that hosts the microphone's filter.
    pub fn find_filter_pid(&self) -> Option<Pid> {
        let pattern = format!(
            "{}.*/filter-chain.conf",
            self.get_path("run/wienerdenoise/mic-").display()
        );
        let output = Command::new("pgrep")
            .args(["--full", &pattern])
            .output()
            .unwrap();
        parse_pid(String::from_utf8_lossy(&output.stdout).lines().next()?)
    }

    pub fn find_supervisor_pid(&self) -> Pid {
        let filter_pid = self.find_filter_pid().unwrap().as_raw_nonzero().to_string();
        parse_pid(&self.run_tool("ps", &["-o", "ppid=", &filter_pid])).unwrap()
    }

    /// The daemon, then the session manager.
    pub fn list_daemon_pids(&self) -> Vec<Pid> {
        fs::read_to_string(self.get_path("pids"))
            .unwrap()
            .lines()
            .filter_map(parse_pid)
            .collect()
    }

    /// The files that the program has left in the session's directory.
    pub fn list_program_files(&self) -> String {
        self.run_tool(
            "find",
            &[".", "-ipath", "*wienerdenoise*", "!", "-type", "d"],
        )
    }

    pub fn restart_daemon(&self) {
        assert!(
            self.build_command("restart-pipewire", &[])
                .status()
                .unwrap()
                .success()
        );
    }
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.trim().parse().ok()?)
}

impl Drop for Session {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let diagnostics =
                "pw-link -l; tail -n 5 *.log run/wienerdenoise/*.log run/wienerdenoise/*/*.log";
            let output = self
                .build_command("timeout", &["5", "sh", "-c", diagnostics])
                .output()
                .unwrap();
            eprintln!("{}", String::from_utf8_lossy(&output.stdout));
        }
        self.try_program("mic off");
        self.try_program("speaker off");
        drop(self.script.stdin.take());
        self.script.wait().unwrap();
    }
}
