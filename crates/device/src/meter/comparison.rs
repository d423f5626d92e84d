//! `mic test`: records the microphone, and plays the recording before and after cleaning. The audio
//! stays in memory.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use super::{BLOCKS_PER_SECOND, MeterStream, build_pw_cat_command, compute_level_db};
use crate::default_device::PreviousDefault;
use crate::device_kind::DeviceKind;
use crate::process::{OwnedProcess, poll_until};
use crate::status::{DeviceState, get_status};
use crate::{DeviceError, Result, SAMPLE_RATE_HZ, print_line, pw_tools, routing};

/// Separates the two recordings, and lets `pw-cat` play its last buffer.
const PAUSE_SAMPLES: usize = SAMPLE_RATE_HZ as usize / 2;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

pub fn run_comparison(seconds: u8) -> Result<()> {
    match get_status(DeviceKind::Source)?.state {
        DeviceState::Off => return Err(DeviceError::NotRunning(DeviceKind::Source)),
        DeviceState::Muted => return Err(DeviceError::Muted),
        DeviceState::Failed | DeviceState::Waiting => return Err(DeviceError::NoAudio),
        DeviceState::Bypassed | DeviceState::Cleaning => {}
    }
    let speaker_name = find_hardware_speaker()?;
    let stream = MeterStream::open()?;
    print_line(format_args!("Recording for {seconds} s. Speak now."));
    let mut before = Vec::new();
    let mut after = Vec::new();
    for _ in 0..usize::from(seconds) * BLOCKS_PER_SECOND {
        let block = stream.read_block()?;
        before.extend(block.input);
        after.extend(block.output);
    }
    drop(stream);
    for (label, samples) in [("before", before), ("after", after)] {
        print_line(format_args!(
            "Playing {label} cleaning ({:.0} dBFS)",
            compute_level_db(&samples)
        ));
        play_samples(&samples, &speaker_name)?;
    }
    Ok(())
}

/// The virtual speaker would clean the first recording too.
fn find_hardware_speaker() -> Result<String> {
    let kind = DeviceKind::Sink;
    let graph = pw_tools::query_graph()?;
    let status = get_status(kind)?;
    let required_name = status
        .device
        .filter(|_| status.is_default)
        .map(|device| device.name);
    let speaker = routing::select_device(
        kind,
        &graph,
        required_name.as_deref(),
        &PreviousDefault::default(),
        None,
    );
    Ok(speaker.ok_or(DeviceError::NoSpeaker)?.name().into())
}

fn play_samples(samples: &[f32], speaker_name: &str) -> Result<()> {
    let mut command =
        build_pw_cat_command(&["--playback", "--channels=1", "--target", speaker_name])?;
    let mut process = OwnedProcess::spawn(command.stdin(Stdio::piped()))?;
    let padded = samples.iter().chain(&[0.0; PAUSE_SAMPLES]);
    let bytes: Vec<u8> = padded.flat_map(|sample| sample.to_ne_bytes()).collect();
    if let Some(mut stdin) = process.0.stdin.take() {
        stdin
            .write_all(&bytes)
            .map_err(DeviceError::for_action("play the recording with pw-cat"))?;
    }
    let poll = || {
        process
            .0
            .try_wait()
            .map_err(DeviceError::for_action("wait for pw-cat"))
    };
    poll_until(DRAIN_TIMEOUT, poll).map(drop)
}
