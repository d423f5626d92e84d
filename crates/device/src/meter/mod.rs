//! The signals before and after the microphone's filter, for `mic monitor` and `mic test`.
//!
//! A three-channel `pw-cat` recorder named [`NODE_NAME`] receives them. The supervisor links it, and
//! links it again when it replaces the filter.

mod comparison;
mod monitor;

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde_json::json;

pub use self::comparison::run_comparison;
pub use self::monitor::run_monitor;
use crate::device_kind::DeviceKind;
use crate::instance_lock::find_supervisor_pid;
use crate::process::OwnedProcess;
use crate::{DeviceError, Result, SAMPLE_RATE_HZ, pw_tools};

pub const NODE_NAME: &str = "wienerdenoise.meter";
const BLOCKS_PER_SECOND: usize = 10;
const BLOCK_SAMPLES: usize = SAMPLE_RATE_HZ as usize / BLOCKS_PER_SECOND;
const BLOCK_TIMEOUT: Duration = Duration::from_secs(10);
const CHANNEL_COUNT: usize = 3;
const MIN_LEVEL_DB: f32 = -99.0;

/// 100 ms of the three signals, aligned in time.
struct MeterBlock {
    /// What applications receive, after the mute state and the volume.
    output: Vec<f32>,
    /// The microphone's channels, mixed to mono.
    input: Vec<f32>,
    voice_probability: Vec<f32>,
}

/// The RMS level in dBFS.
fn compute_level_db(samples: &[f32]) -> f32 {
    let power = samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len() as f32;
    (10.0 * power.log10()).max(MIN_LEVEL_DB)
}

/// A `pw-cat` command that carries raw 32-bit floats on stdin or stdout.
fn build_pw_cat_command(arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new("pw-cat");
    // PipeWire 0.3.65 has no --raw option, and always uses raw samples on a pipe.
    if pw_tools::run_tool("pw-cat", &["--help"])?.contains("--raw") {
        command.arg("--raw");
    }
    command
        .args(["--format", "f32", "--rate", &SAMPLE_RATE_HZ.to_string()])
        .args(arguments)
        .arg("-");
    Ok(command)
}

struct MeterStream {
    blocks: Receiver<MeterBlock>,
    _process: OwnedProcess,
}

impl MeterStream {
    fn open() -> Result<Self> {
        find_supervisor_pid(DeviceKind::Source)
            .ok_or(DeviceError::NotRunning(DeviceKind::Source))?;
        let properties = json!({
            "node.name": NODE_NAME,
            "application.name": "wienerdenoise meter",
            "state.restore-props": false,
        });
        let mut command = build_pw_cat_command(&[
            "--record",
            "--target=0",
            &format!("--channels={CHANNEL_COUNT}"),
            &format!("--properties={properties:#}"),
        ])?;
        let mut process = OwnedProcess::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()))?;
        let mut stdout = process.0.stdout.take().ok_or(DeviceError::NoAudio)?;
        let (sender, blocks) = mpsc::channel();
        thread::spawn(move || {
            let mut bytes = vec![0; BLOCK_SAMPLES * CHANNEL_COUNT * size_of::<f32>()];
            while stdout.read_exact(&mut bytes).is_ok() && sender.send(decode_block(&bytes)).is_ok()
            {
            }
        });
        let stream = Self {
            blocks,
            _process: process,
        };
        // The first blocks are incomplete: the links are created one by one, and the filter starts.
        for _ in 0..3 {
            stream.read_block()?;
        }
        Ok(stream)
    }

    fn read_block(&self) -> Result<MeterBlock> {
        self.blocks
            .recv_timeout(BLOCK_TIMEOUT)
            .map_err(|_| DeviceError::NoAudio)
    }
}

fn decode_block(bytes: &[u8]) -> MeterBlock {
    let decode_channel = |index| {
        let samples = bytes
            .as_chunks()
            .0
            .iter()
            .skip(index)
            .step_by(CHANNEL_COUNT);
        samples.copied().map(f32::from_ne_bytes).collect()
    };
    MeterBlock {
        output: decode_channel(0),
        input: decode_channel(1),
        voice_probability: decode_channel(2),
    }
}
