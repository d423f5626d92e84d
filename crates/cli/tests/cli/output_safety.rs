//! Existing files, file names, signals and write errors.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use wienerdenoise_testkit::*;

use crate::test_directory::*;

#[test]
fn nothing_is_replaced_without_force() {
    let directory = TestDirectory::with_noisy_speech();
    let original = directory.read_bytes("noisy.wav");
    directory.write_bytes("old.png", "old");
    directory.write_bytes("clean.wav", "old");
    directory.assert_command_fails("clean noisy.wav noisy.wav", &["noisy.wav", "--force"]);
    directory.assert_command_fails("clean noisy.wav clean.wav", &["clean.wav", "--force"]);
    directory.assert_command_fails("clean noisy.wav .", &["--force"]);
    directory.assert_command_fails(
        "clean noisy.wav new.wav --spectrogram old.png",
        &["old.png", "--force"],
    );
    assert!(directory.read_bytes("noisy.wav") == original);

    directory.run_without_messages("clean --force noisy.wav noisy.wav --spectrogram old.png");
    assert!(
        measure_snr_db(
            &load_fullband_speech(RATE_HZ),
            &directory.read_wav("noisy.wav")
        ) > 14.0
    );
    assert!(directory.read_bytes("old.png").starts_with(b"\x89PNG"));
}

#[test]
fn glob_without_a_directory_shows_the_directory_form_and_not_force() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_shell("cp noisy.wav take1.wav; mv noisy.wav take2.wav");
    let expected_texts = ["last path", "is the output", "take1.wav take2.wav cleaned/"];
    assert!(
        !directory
            .assert_command_fails("clean *.wav", &expected_texts)
            .contains("--force")
    );
    directory.run_shell("cp take1.wav take3.wav");
    directory.assert_command_fails(
        "clean --force *.wav",
        &["take3.wav, is the output", "cleaned/"],
    );
}

#[test]
fn any_file_name_is_only_a_name() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_ffmpeg("-t 1 -i noisy.wav in.flac");
    for name in [
        &b"a ! b=\"c\" %d #?|.flac"[..],
        b"-\n$(x)\xff.FLAC",
        b"concat:missing.flac",
        b"pipe:0",
    ] {
        let input = OsStr::from_bytes(name);
        let output = OsStr::from_bytes(&[name, b".mp3"].concat()).to_owned();
        fs::copy(directory.join("in.flac"), directory.join(input)).unwrap();
        let mut command = Command::new(PROGRAM);
        command
            .current_dir(directory.join("."))
            .args(["clean", "--"])
            .arg(input)
            .arg(&output);
        assert!(command.status().unwrap().success(), "{input:?}");
        assert!(directory.join(output).metadata().unwrap().len() > 10_000);
    }
}

/// Starts `script`, which reads a WAV stream, and returns when its temporary file exists. The
/// program then waits for the end of its standard input.
fn start_unfinished_run(directory: &TestDirectory, script: &str) -> Child {
    let stream = directory.run_ffmpeg("-t 0.5 -i noisy.wav -f wav -");
    let names = directory.list_names();
    let mut child = directory
        .build_command(script)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.as_mut().unwrap().write_all(&stream).unwrap();
    while directory.list_names() == names && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    child
}

#[test]
fn termination_leaves_no_partial_file() {
    let directory = TestDirectory::with_noisy_speech();
    let mut child = start_unfinished_run(&directory, "exec wienerdenoise clean - out.flac");
    // `wait` would close the pipe, and the run could then complete before the signal is handled.
    let _stdin = child.stdin.take();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert!(!child.wait().unwrap().success());
    assert_eq!(directory.list_names(), ["noisy.wav"]);
}

#[test]
fn nohup_protects_a_run_from_sighup() {
    let directory = TestDirectory::with_noisy_speech();
    let mut child = start_unfinished_run(
        &directory,
        "exec nohup wienerdenoise clean - out.flac 2> /dev/null",
    );
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(directory.decode_independently("out.flac").len(), 24_000);
}

#[test]
fn write_error_is_reported_with_the_system_error() {
    let directory = TestDirectory::with_noisy_speech();
    for format in ["wav", "flac", "m4a"] {
        let mut command = directory.build_command(&format!(
            "wienerdenoise clean {UNITY} noisy.wav - --format {format}"
        ));
        let output = command
            .stdout(File::create("/dev/full").unwrap())
            .output()
            .unwrap();
        assert_error_line(&output, &["standard output", "No space left on device"]);
    }
    for name in ["out.wav", "out.flac"] {
        let script =
            format!("trap '' XFSZ; ulimit -f 64; wienerdenoise clean {UNITY} noisy.wav {name}");
        assert_error_line(
            &directory.build_command(&script).output().unwrap(),
            &[name, "File too large"],
        );
        assert_eq!(directory.list_names(), ["noisy.wav"]);
    }
}
