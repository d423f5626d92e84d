//! The output and the errors of the commands.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;
use wienerdenoise_testkit::*;

use crate::session::*;

#[test]
fn status_shows_the_recorder_and_effective_values_and_doctor_passes_when_bypassed() {
    let session = Session::start();
    assert_eq!(session.get_status("mic")["state"], "off");
    let doctor = session.try_program("doctor");
    assert_eq!(doctor.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&doctor.stdout).contains("run `wienerdenoise mic on --default`")
    );

    let text = session.run_program("mic on --default --low-latency");
    assert!(
        text.contains("Default input: yes\nStarts at login: yes\nDelay: 8.0 ms\n"),
        "{text}"
    );
    assert!(
        !text.contains(": -1\n") && !text.contains("method: auto"),
        "{text}"
    );
    session.run_tool(
        "desktop-file-validate",
        &["config/autostart/wienerdenoise.desktop"],
    );
    let _recording = session.record("wienerdenoise");
    wait_until("the recorder is listed", || {
        session.get_status("mic")["applications"] == json!(["recorder"])
    });
    assert!(
        session.get_status("mic")["settings"]["max-reduction"]
            .as_f64()
            .unwrap()
            > 0.0
    );
    session.run_program("mic toggle");
    assert_eq!(session.get_status("mic")["state"], "bypassed");
    assert!(!session.run_program("doctor").contains("warning"));
    session.run_program("mic mute");
    assert_eq!(
        session.run_program("mic toggle"),
        "Microphone: muted (cleaning when unmuted)\n"
    );
}

#[test]
fn monitor_and_test_show_the_signal_before_and_after_cleaning() {
    let session = Session::start();
    session.add_speaker("speakers", "audio.position=[MONO]");
    session.run_program("mic on --max-reduction 20");
    let _player = session.play_noise(&["test-mic:input_MONO"]);
    let mut monitor = BackgroundProcess(
        session
            .build_program("mic monitor")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let lines = BufReader::new(monitor.0.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let has_expected_levels = |line: String| {
        ["] -20 dB  out", "] -40 dB  removed 20 dB"]
            .iter()
            .all(|part| line.contains(part))
    };
    assert!(lines.take(300).any(has_expected_levels));
    drop(monitor);

    let speakers = session.record("speakers");
    let output = session.run_program("mic test --seconds 1");
    assert_eq!(output.lines().count(), 3, "{output}");
    let levels_db: Vec<f32> = speakers
        .read_samples()
        .as_chunks::<4800>()
        .0
        .iter()
        .map(|block| measure_level_db(block))
        .collect();
    let find_blocks = |expected_db: f32| -> Vec<usize> {
        (0..levels_db.len())
            .filter(|index| (levels_db[*index] - expected_db).abs() < 2.0)
            .collect()
    };
    let before = find_blocks(NOISE_DB);
    let after = find_blocks(NOISE_DB - 20.0);
    assert!(
        before.len() >= 5 && after.len() >= 5 && before[0] < after[4],
        "{levels_db:?}"
    );
}

#[test]
fn a_moved_model_file_falls_back_to_the_built_in_model() {
    let session = Session::start();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/../../models/gmm.model");
    fs::copy(fixture, session.get_path("fan.model")).unwrap();
    session.run_program("mic set --model-path fan.model --max-reduction 12");
    fs::remove_file(session.get_path("fan.model")).unwrap();
    let _supervisor = BackgroundProcess(
        session
            .build_program("mic run")
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    session.run_tool("wait-for-node", &["wienerdenoise"]);
    let _player = session.play_noise(&["test-mic:input_MONO"]);
    session
        .record("wienerdenoise")
        .wait_for_level(NOISE_DB - 12.0);
    assert!(
        session.get_status("mic")["model-error"]
            .as_str()
            .unwrap()
            .contains("fan.model")
    );
    assert!(
        session
            .run_program("doctor")
            .contains("using the built-in model")
    );
}

#[test]
fn a_change_that_pw_cli_drops_is_an_error_and_is_not_saved() {
    let session = Session::start();
    session.run_program("mic on");
    // The session's `bin` is first on the PATH. The real pw-cli also exits with 0 after an error.
    let replacement = session.get_path("bin/pw-cli");
    fs::write(&replacement, "#!/bin/sh\n").unwrap();
    fs::set_permissions(&replacement, fs::Permissions::from_mode(0o755)).unwrap();
    assert_error_line(
        &session.try_program("mic set --beta 2"),
        &["did not apply", "beta"],
    );
    assert_error_line(
        &session.try_program("mic toggle"),
        &["did not apply", "bypass"],
    );
    assert_error_line(&session.try_program("mic mute"), &["did not apply", "mute"]);
    fs::remove_file(replacement).unwrap();
    assert_eq!(session.get_status("mic")["settings"]["beta"], 1.0);
    assert!(
        !fs::read_to_string(session.get_path("config/wienerdenoise/mic.toml"))
            .unwrap()
            .contains("beta")
    );
}

#[test]
fn on_reports_errors_and_leaves_the_hardware_microphone_usable() {
    let session = Session::start();
    assert_error_line(&session.try_program("mic toggle"), &["is off", "mic on"]);
    assert_error_line(
        &session.try_program("mic on --source typo"),
        &["typo", "test-mic"],
    );
    fs::write(session.get_path("text.model"), "text").unwrap();
    assert_error_line(
        &session.try_program("mic on --model-path text.model"),
        &["text.model", "--model-path"],
    );
    let without_daemon = session
        .build_program("mic on")
        .env("XDG_RUNTIME_DIR", session.get_path(""))
        .output();
    assert_error_line(
        &without_daemon.unwrap(),
        &["PipeWire is not running", "systemctl"],
    );

    // A copy of the program finds the invalid plugin beside it.
    fs::copy(
        find_build_artifact("wienerdenoise"),
        session.get_path("bin/copy"),
    )
    .unwrap();
    fs::write(session.get_path("bin/libwienerdenoise_ladspa.so"), "text").unwrap();
    let invalid_plugin = session
        .build_command("copy", &["mic", "on"])
        .output()
        .unwrap();
    assert_error_line(
        &invalid_plugin,
        &["filter process ended", "libwienerdenoise_ladspa"],
    );
    assert_eq!(session.get_status("mic")["starts-at-login"], false);

    let config_path = session.get_path("config/wienerdenoise/mic.toml");
    fs::write(&config_path, "version = 1\nsource = 'test-mic'\n[sound\n").unwrap();
    assert_error_line(
        &session.try_program("mic on"),
        &["mic.toml", "line 3", "--reset"],
    );
    assert!(session.find_node("wienerdenoise").is_none());
    session.record("test-mic").read_next(0.1);
    assert!(
        session
            .run_program("mic on --reset")
            .contains("\n  source: test-mic\n")
    );
}
