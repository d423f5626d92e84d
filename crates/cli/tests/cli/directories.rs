//! Several inputs, and directory trees.

use crate::test_directory::*;

const FAST: &str = "--method decision-directed";

#[test]
fn tree_is_mirrored_and_a_second_run_resumes() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_shell(
        "mkdir -p in/a/b; cp noisy.wav in/top.WAV; echo text > in/a/notes.txt; echo fork > in/._top.WAV; ln -s .. in/a/loop",
    );
    directory.run_ffmpeg("-t 1 -i noisy.wav in/a/b/deep.flac");
    directory.run_ffmpeg("-f lavfi -i color=s=32x32:d=0.1 in/silent.mp4");
    // The output lies inside the input, and must not become an input itself.
    let messages = directory.run_program(&format!("clean {FAST} in in/out"));
    assert_eq!(
        messages,
        "wienerdenoise: 2 cleaned, 2 skipped (not audio)\n"
    );
    let list_outputs = || directory.capture_text("cd in/out; find . -type f | sort");
    assert_eq!(list_outputs(), "./a/b/deep.flac\n./top.WAV\n");

    directory.run_shell("rm in/out/a/b/deep.flac; echo finished > in/out/top.WAV");
    let messages = directory.run_program(&format!("clean {FAST} in in/out --skip-existing"));
    assert_contains(&messages, &["1 cleaned, 1 skipped (output exists)"]);
    assert_eq!(list_outputs(), "./a/b/deep.flac\n./top.WAV\n");
    assert_eq!(directory.read_bytes("in/out/top.WAV"), b"finished\n");
}

#[test]
fn one_invalid_file_does_not_stop_the_others() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_ffmpeg("-i noisy.wav other.flac");
    directory.write_bytes("bad.wav", "no");
    let script =
        format!("wienerdenoise clean {FAST} bad.wav noisy.wav other.flac out/ --format wav");
    let output = directory.build_command(&script).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_contains(
        &String::from_utf8_lossy(&output.stderr),
        &["bad.wav", "1 of 3 files failed, 2 cleaned"],
    );
    assert_eq!(
        directory.capture_text("ls -A out"),
        "noisy.wav\nother.wav\n"
    );
}

#[test]
fn colliding_outputs_are_rejected_before_any_work() {
    let directory = TestDirectory::with_noisy_speech();
    directory.write_bytes("noisy.mp3", "");
    directory.assert_command_fails(
        "clean noisy.wav noisy.mp3 out/ --format flac",
        &["both be written to out/noisy.flac"],
    );
}
