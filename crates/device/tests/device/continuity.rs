//! The virtual node, its mute state and its sound across changes, crashes and restarts.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use wienerdenoise_testkit::*;

use crate::session::*;

const MIC_PORT: &str = "test-mic:input_MONO";

#[test]
fn speech_is_cleaned_and_the_hardware_is_idle_without_a_recorder() {
    let session = Session::start();
    assert!(
        session
            .run_program("mic on")
            .starts_with("Microphone: cleaning\nFed by: test-mic\n")
    );
    assert!(!session.is_node_running("test-mic"));
    let voice = [
        &load_fullband_speech(RATE)[..140_000],
        &generate_silence(1.5, RATE),
    ]
    .concat();
    let noisy = add_signals(
        &voice,
        &generate_pink_noise(1, voice.len(), RATE, SPEECH_DB - 10.0),
    );
    let recording = session.record("wienerdenoise");
    recording.read_next(0.1);
    assert!(
        session
            .play(&noisy, &[MIC_PORT])
            .0
            .wait()
            .unwrap()
            .success()
    );
    recording.read_next(0.5);

    // A busy machine may drop a block, so only levels are compared.
    let samples = recording.read_samples();
    let cleaned = &samples[samples
        .iter()
        .position(|sample| sample.abs() > 1e-6)
        .unwrap()..];
    assert!(measure_reduction_db(&voice[..140_000], &cleaned[..140_000]).abs() < 1.5);
    assert!(measure_reduction_db(&noisy[160_000..175_000], &cleaned[160_000..175_000]) > 15.0);
    drop(recording);
    wait_until("the microphone is idle", || {
        !session.is_node_running("test-mic")
    });
}

#[test]
fn a_muted_microphone_stays_silent_through_changes_and_crashes() {
    let session = Session::start();
    let _pulse_server = session.start_pulse_server();
    session.run_program("mic on --default --max-reduction 0");
    session.run_tool("pactl", &["set-source-volume", "wienerdenoise", "0.5"]);
    session.run_tool("pactl", &["set-source-mute", "wienerdenoise", "1"]);
    wait_until("the status shows the mute", || {
        session.get_status("mic")["state"] == "muted"
    });
    let _player = session.play_noise(&[MIC_PORT]);
    let recording = session.record_default_input();
    recording.read_next(0.2);

    session.run_program("mic set --low-latency");
    recording.read_next(0.2);

    let filter_pid = session.find_filter_pid().unwrap();
    kill_process(filter_pid, Signal::KILL).unwrap();
    wait_until("a new filter runs", || {
        session
            .find_filter_pid()
            .is_some_and(|pid| pid != filter_pid)
    });
    recording.read_next(0.5);

    kill_process(session.find_supervisor_pid(), Signal::KILL).unwrap();
    recording.read_next(0.5);
    assert_eq!(session.get_status("mic")["state"], "failed");
    assert!(
        session
            .run_program("mic on")
            .starts_with("Microphone: muted\n")
    );
    recording.read_next(0.2);
    assert!(is_silent(&recording.read_samples()));

    // The same recorder gets sound again, at the volume that was set.
    assert_eq!(session.run_program("mic unmute"), "Microphone: unmuted\n");
    recording.wait_for_level(NOISE_DB - 6.0);
    assert_eq!(session.run_program("mic mute"), "Microphone: muted\n");
    assert_eq!(
        session.run_tool("pactl", &["get-source-mute", "wienerdenoise"]),
        "Mute: yes\n"
    );
    recording.wait_for_silence();
}

#[test]
fn structural_changes_during_a_recording_lose_no_sound() {
    let session = Session::start();
    session.add_microphone("second-mic", "audio.position=[FL FR]");
    session.run_program("mic on --max-reduction 0");
    let _player = session.play_noise(&[MIC_PORT, "second-mic:input_FR"]);
    let recording = session.record("wienerdenoise");
    recording.wait_for_level(NOISE_DB);
    let start = recording.read_samples().len();
    for change in [
        "--low-latency",
        "--method decision-directed",
        "--source second-mic",
    ] {
        let filter_pid = session.find_filter_pid();
        session.run_program(&format!("mic set {change}"));
        assert_ne!(session.find_filter_pid(), filter_pid);
    }
    recording.wait_for_level(NOISE_DB);

    let samples = recording.read_samples();
    let levels_db: Vec<f32> = samples[start..]
        .as_chunks::<480>()
        .0
        .iter()
        .map(|block| measure_level_db(block))
        .collect();
    let is_silent: Vec<bool> = levels_db
        .iter()
        .map(|level_db| *level_db < NOISE_DB - 10.0)
        .collect();
    let silent_runs = is_silent.chunk_by(|a, b| a == b).filter(|run| run[0]);
    let longest_gap_ms = 10 * silent_runs.map(<[bool]>::len).max().unwrap_or(0);
    // A restart of the filter leaves a gap of over 100 ms. A busy machine may drop a 21 ms cycle.
    assert!(longest_gap_ms < 70, "{longest_gap_ms}");
    let max_level_db = levels_db.iter().copied().fold(f32::MIN, f32::max);
    assert!(max_level_db < NOISE_DB + 7.0, "{max_level_db}");
}

#[test]
fn settings_apply_at_once_and_survive_a_restart_of_pipewire() {
    let session = Session::start();
    session.run_program("mic on --max-reduction 0");
    let filter_pid = session.find_filter_pid();
    let player = session.play_noise(&[MIC_PORT]);
    let recording = session.record("wienerdenoise");
    recording.wait_for_level(NOISE_DB);
    session.run_program("mic on");
    session.run_program("mic set --max-reduction 12");
    recording.wait_for_level(NOISE_DB - 12.0);
    assert_eq!(session.run_program("mic toggle"), "Microphone: bypassed\n");
    recording.wait_for_level(NOISE_DB);
    assert_eq!(session.run_program("mic toggle"), "Microphone: cleaning\n");
    recording.wait_for_level(NOISE_DB - 12.0);
    assert_eq!(session.find_filter_pid(), filter_pid);

    drop((player, recording));
    session.restart_daemon();
    wait_until("the virtual node is back", || {
        session.find_node("wienerdenoise").is_some()
    });
    session.wait_for_device("mic", "test-mic");
    let _player = session.play_noise(&[MIC_PORT]);
    session
        .record("wienerdenoise")
        .wait_for_level(NOISE_DB - 12.0);
}

#[test]
fn off_does_not_wait_for_a_frozen_daemon_and_finishes_when_it_resumes() {
    let session = Session::start();
    session.set_default("source", "test-mic");
    session.run_program("mic on --default");
    let daemon_pid = session.list_daemon_pids()[0];
    kill_process(daemon_pid, Signal::STOP).unwrap();
    let status_output = session.try_program("mic status");
    let off_output = session.try_program("mic off");
    kill_process(daemon_pid, Signal::CONT).unwrap();
    assert_error_line(&status_output, &["does not respond"]);
    assert_eq!(expect_success(off_output), "Microphone: off\n");
    session.wait_for_default("default.configured.audio.source", "test-mic");
    wait_until("the virtual node is gone", || {
        session.find_node("wienerdenoise").is_none()
    });
    assert_eq!(
        session.list_program_files(),
        "./config/wienerdenoise/mic.toml\n"
    );
}

#[test]
fn off_restores_the_default_while_the_daemon_is_stopped() {
    let session = Session::start();
    session.set_default("source", "test-mic");
    session.run_program("mic on --default");
    let state_path = session.get_path("state/wireplumber/default-nodes");
    wait_until("WirePlumber has saved the default", || {
        fs::read_to_string(&state_path).is_ok_and(|text| text.contains("source=wienerdenoise"))
    });
    for pid in session.list_daemon_pids().into_iter().rev() {
        kill_process(pid, Signal::TERM).unwrap();
        let stat_path = format!("/proc/{}/stat", pid.as_raw_nonzero());
        wait_until("the process has ended", || {
            !fs::read_to_string(&stat_path).is_ok_and(|stat| !stat.contains(") Z "))
        });
    }
    fs::remove_file(session.get_path("pids")).unwrap();
    session.run_program("mic off");
    session.restart_daemon();
    session.wait_for_default("default.configured.audio.source", "test-mic");
}

#[test]
fn run_leaves_no_node_and_no_file_after_a_signal() {
    let session = Session::start();
    for signal in [Signal::INT, Signal::TERM] {
        let mut supervisor = session.build_program("mic run --beta 2").spawn().unwrap();
        session.run_tool("wait-for-node", &["wienerdenoise"]);
        assert_eq!(session.get_status("mic")["settings"]["beta"], 2.0);
        assert_error_line(&session.try_program("mic run"), &["already running"]);
        kill_process(Pid::from_child(&supervisor), signal).unwrap();
        assert!(supervisor.wait().unwrap().success());
        assert!(session.find_node("wienerdenoise").is_none());
        assert_eq!(session.list_program_files(), "");
    }
}
