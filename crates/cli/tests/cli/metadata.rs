//! Tags, chapters and cover art.

use crate::test_directory::*;

const METADATA: &str = ";FFMETADATA1
title=Café \\= \\; \\#
artist=Zoë
date=2020-03-14
comment=Second take
lyrics=First line\\
second line
PRODUCER=Custom value
[CHAPTER]
TIMEBASE=1/1000
START=0
END=1750
title=Opening
[CHAPTER]
TIMEBASE=1/1000
START=1750
END=3000
title=Closing
";

#[test]
fn tags_chapters_and_cover_art_survive_conversion_and_a_second_pass() {
    let directory = TestDirectory::with_noisy_speech();
    directory.write_bytes("metadata.txt", METADATA);
    directory.run_ffmpeg("-f lavfi -i color=red:s=32x32 -frames:v 1 cover.png");
    directory.run_ffmpeg(
        "-t 3 -i noisy.wav -i metadata.txt -map_metadata 1 -c:a flac -attach cover.png -metadata:s:t mimetype=image/png in.mka",
    );
    for extension in ["wav", "aiff", "flac", "mp3", "opus", "ogg", "m4a", "mka"] {
        directory.run_without_messages(&format!("clean {UNITY} in.mka first.{extension}"));
        directory.run_without_messages(&format!(
            "clean {UNITY} first.{extension} second.{extension}"
        ));
        // ffprobe shows only the LIST chunk of a WAV file, so that one is converted once more.
        let checked_name = if extension == "wav" {
            directory.run_without_messages(&format!("clean {UNITY} second.wav third.flac"));
            "third.flac".into()
        } else {
            format!("second.{extension}")
        };
        let entries = "format=filename:format_tags:stream_tags:chapter=start_time:chapter_tags:stream_disposition=attached_pic";
        assert_contains(
            &directory.probe_entries(&checked_name, entries),
            &[
                "=Café = ; #\n",
                "=Zoë\n",
                "=2020-03-14\n",
                "=Second take\n",
                "=First line\nsecond line\n",
                "PRODUCER=Custom value\n",
                "start_time=1.750000\n",
                "=Closing\n",
                "attached_pic=1",
            ],
        );
    }
    // Players show comments and lyrics only from these ID3 frames.
    let mp3_tags = directory.capture_text("mpg123 -t --long-tag second.mp3");
    assert_contains(&mp3_tags, &["Comment: Second take"]);
    assert!(find_bytes(&directory.read_bytes("second.mp3"), b"USLT") < 4096);
}

#[test]
fn tags_that_describe_the_old_level_are_removed() {
    let directory = TestDirectory::with_noisy_speech();
    for extension in ["flac", "mp3"] {
        directory.run_ffmpeg(&format!("-t 1 -i noisy.wav -metadata REPLAYGAIN_TRACK_GAIN=+9dB -metadata title=Kept in.{extension}"));
        directory.run_without_messages(&format!("clean {UNITY} in.{extension} out.{extension}"));
        let tags = directory.probe_entries(&format!("out.{extension}"), "format_tags");
        assert!(
            tags.contains("=Kept") && !tags.contains("REPLAYGAIN"),
            "{tags}"
        );
    }
}
