//! Input that cannot be cleaned.

use std::io::ErrorKind;
use std::net::TcpListener;

use wienerdenoise_testkit::*;

use crate::test_directory::*;

#[test]
fn invalid_input_gives_one_line_with_its_cause_and_leaves_no_file() {
    let directory = TestDirectory::with_noisy_speech();
    directory.write_bytes("empty.wav", "");
    directory.write_bytes("text.wav", "This file contains text, and no recording.\n");
    directory.write_bytes("header.wav", &directory.read_bytes("noisy.wav")[..30]);
    directory.write_mono("no-samples.wav", &[]);
    write_wav(directory.join("slow.wav"), &[0.0; 99], 100, 1);
    directory.run_ffmpeg("-f lavfi -i color=s=32x32:d=0.1 silent.mp4");
    directory.run_ffmpeg("-t 1 -i noisy.wav whole.m4a");
    directory.write_bytes("unfinished.m4a", &directory.read_bytes("whole.m4a")[..3000]);
    for (name, cause) in [
        ("missing.wav", "No such file"),
        ("empty.wav", "is empty"),
        ("text.wav", "not a recognized audio or video file"),
        ("header.wav", "header is truncated"),
        ("no-samples.wav", "no audio samples"),
        ("slow.wav", "100 Hz"),
        ("silent.mp4", "no audio track"),
        ("unfinished.m4a", "moov atom not found"),
        (".", "is a directory"),
    ] {
        directory.assert_command_fails(&format!("clean {name} out.wav"), &[name, cause]);
    }
    directory.assert_command_fails("clean noisy.wav", &["missing output path"]);
    directory.assert_command_fails("clean noisy.wav out.txt", &["out.txt", "flac"]);
    directory.assert_command_fails(
        "clean noisy.wav nowhere/out.wav",
        &["nowhere does not exist"],
    );
    directory.assert_command_fails(
        "clean noisy.wav out.wav --model-path text.wav",
        &["text.wav", "model"],
    );
}

#[test]
fn playlists_open_no_other_file_and_no_url() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_ffmpeg("-t 1 -i noisy.wav private.mp3");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("http://{}/segment.mp3", server.local_addr().unwrap());
    let build_hls = |segment: &str| {
        format!("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{segment}\n#EXT-X-ENDLIST\n")
    };
    let dash = format!(
        "<MPD profiles=\"urn:mpeg:dash:profile:isoff-on-demand:2011\" type=\"static\"><Period>\
         <AdaptationSet mimeType=\"audio/mp4\"><Representation id=\"1\"><BaseURL>{url}</BaseURL>\
         </Representation></AdaptationSet></Period></MPD>"
    );
    for playlist in [
        build_hls("private.mp3"),
        build_hls(&url),
        dash,
        "ffconcat version 1.0\nfile private.mp3\n".into(),
    ] {
        directory.write_bytes("list.wav", &playlist);
        directory.write_bytes("list.m3u8", &playlist);
        for input in ["list.wav", "list.m3u8", "- < <(cat list.wav)"] {
            let message = directory.assert_command_fails(&format!("clean {input} out.wav"), &[]);
            // Depending on its version, ffmpeg detects HLS only with the matching extension.
            assert!(
                message.contains("playlists") || message.contains("not a recognized"),
                "{message}"
            );
        }
    }
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn only_other_formats_than_wav_need_ffmpeg_and_the_error_names_its_package() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_ffmpeg("-t 1 -i noisy.wav in.m4a");
    let run_without_ffmpeg = |arguments: &str| {
        directory
            .build_command(&format!(
                "PATH=/nonexistent '{PROGRAM}' clean {UNITY} {arguments}"
            ))
            .output()
            .unwrap()
    };
    assert!(run_without_ffmpeg("noisy.wav out.wav").status.success());
    for arguments in ["in.m4a out.wav", "noisy.wav out.m4a"] {
        assert_error_line(
            &run_without_ffmpeg(arguments),
            &["install the package ffmpeg"],
        );
    }
}
