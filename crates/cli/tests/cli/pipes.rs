//! Standard input and output.

use std::io::{Read, Write};
use std::process::Stdio;

use wienerdenoise_testkit::*;

use crate::test_directory::*;

#[test]
fn pipe_gives_the_samples_of_the_file_at_its_depth() {
    let directory = TestDirectory::with_noisy_speech();
    for (name, options) in [
        ("in.wav", "-c:a pcm_s24le"),
        ("in.flac", ""),
        ("in.m4a", "-c:a alac"),
    ] {
        directory.run_ffmpeg(&format!("-i noisy.wav {options} {name}"));
        directory.run_without_messages(&format!("clean -f {name} file.wav"));
        let messages = directory.capture_text(&format!(
            "cat {name} | wienerdenoise clean - - | cat > piped.wav"
        ));
        assert_eq!(messages, "");
        assert_eq!(
            directory.probe_entries("piped.wav", "stream=codec_name"),
            "codec_name=pcm_s24le\n"
        );
        assert!(
            directory.decode_with_ffmpeg("piped.wav") == directory.read_wav("file.wav"),
            "{name}"
        );
        // A redirection to a file gets the final sizes.
        directory.run_without_messages(&format!("clean - - < {name} > redirected.wav"));
        assert!(
            directory.read_bytes("redirected.wav") == directory.read_bytes("file.wav"),
            "{name}"
        );
    }
}

#[test]
fn format_flag_selects_the_format_of_standard_output() {
    let directory = TestDirectory::with_noisy_speech();
    let expected = directory.read_wav("noisy.wav");
    for format in ["flac", "opus", "m4a"] {
        directory.run_shell(&format!(
            "cat noisy.wav | wienerdenoise clean {UNITY} - - --format {format} | cat > out.{format}"
        ));
        let output = directory.decode_with_ffmpeg(&format!("out.{format}"));
        assert!(
            measure_snr_db(&expected, &output[..expected.len()]) > 12.0,
            "{format}"
        );
    }
}

#[test]
fn output_arrives_while_the_input_is_still_open() {
    let directory = TestDirectory::with_noisy_speech();
    for format in ["wav", "flac"] {
        let stream = directory.run_ffmpeg(&format!("-i noisy.wav -sample_fmt s16 -f {format} -"));
        let mut command =
            directory.build_command(&format!("exec timeout 120 wienerdenoise clean {UNITY} - -"));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let feeder = std::thread::spawn(move || stdin.write_all(&stream).map(|()| stdin));
        let mut stdout = child.stdout.take().unwrap();
        stdout
            .read_exact(&mut vec![0; 2 * 2 * RATE_HZ as usize])
            .unwrap();
        let drain = std::thread::spawn(move || std::io::copy(&mut stdout, &mut std::io::sink()));
        drop(feeder.join().unwrap().unwrap());
        drain.join().unwrap().unwrap();
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn closed_output_pipe_ends_the_program_without_a_message() {
    let directory = TestDirectory::with_noisy_speech();
    for format in ["wav", "flac"] {
        let script = format!(
            "wienerdenoise clean {UNITY} noisy.wav - --format {format} | head -c 10 > /dev/null"
        );
        let output = directory.build_command(&script).output().unwrap();
        assert_eq!(
            (
                output.status.code(),
                &*String::from_utf8_lossy(&output.stderr)
            ),
            (Some(141), "")
        );
    }
}

#[test]
fn options_that_need_two_passes_work_on_a_pipe() {
    let directory = TestDirectory::with_noisy_speech();
    let flags = "--method decision-directed --noise-from 0-0.2 --loudness -30";
    directory.run_without_messages(&format!("clean noisy.wav file.wav {flags}"));
    directory.run_shell(&format!(
        "cat noisy.wav | wienerdenoise clean - piped.wav {flags}"
    ));
    assert!(directory.read_bytes("piped.wav") == directory.read_bytes("file.wav"));
}
