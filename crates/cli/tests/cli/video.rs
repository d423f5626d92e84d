//! Stream copy, synchronization and track selection.

use wienerdenoise_testkit::*;

use crate::test_directory::*;

const PICTURE: &str = "-f lavfi -i testsrc=s=32x32:r=10:d=4";
/// Three seconds of silence, with a tone from 1.5 s on.
const BURST: &str = "-f lavfi -i 'aevalsrc=0.5*cos(2*PI*1000*t)*gte(t\\,1.5):s=48000:d=3'";

fn find_onset_seconds(samples: &[f32]) -> f64 {
    samples
        .iter()
        .position(|sample| sample.abs() > 0.25)
        .unwrap() as f64
        / f64::from(RATE_HZ)
}

/// The time from the first picture to the tone, from the timestamps that a player would use.
fn measure_tone_delay_seconds(directory: &TestDirectory, name: &str) -> f64 {
    let log = directory.capture_text(&format!(
        "ffmpeg -nostdin -copyts -i {name} -map 0:a:0 -af silencedetect=n=0.25:d=0.3 -f null -"
    ));
    let (first_silence, _) = log.split_once("silence_duration").unwrap();
    parse_number_after(first_silence, "silence_end:") - probe_video_start_seconds(directory, name)
}

fn probe_video_start_seconds(directory: &TestDirectory, name: &str) -> f64 {
    let entry = directory.probe_entries(&format!("-select_streams v {name}"), "stream=start_time");
    parse_number_after(&entry, "start_time=")
}

fn hash_packets(directory: &TestDirectory, name: &str, stream: &str) -> Vec<u8> {
    directory.run_ffmpeg(&format!("-i {name} -map 0:{stream} -c copy -f md5 -"))
}

#[test]
fn other_streams_are_copied_and_the_audio_stays_within_one_millisecond() {
    let directory = TestDirectory::new();
    directory.write_bytes("in.srt", "1\n00:00:01,000 --> 00:00:02,000\nHello\n");
    directory.write_bytes(
        "chapters.txt",
        ";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1\nSTART=0\nEND=2\ntitle=Intro\n",
    );
    for (extension, codecs, audio_offset) in [
        ("mp4", "-c:v libx264 -c:a aac -c:s mov_text", 0.0),
        ("mp4", "-c:v libx264 -c:a aac -c:s mov_text", 0.7),
        ("mov", "-c:v libx264 -c:a pcm_s16le -c:s mov_text", 0.0),
        ("mkv", "-c:v libx264 -c:a aac", 0.0),
        ("mkv", "-c:v libx264 -c:a flac", 0.7),
        ("webm", "-c:v libvpx -c:a libopus", 0.0),
    ] {
        let input = format!("in.{extension}");
        let output = format!("out.{extension}");
        directory.run_ffmpeg(&format!(
            "{PICTURE} -itsoffset {audio_offset} {BURST} -f lavfi -i sine=d=3:r=48000 -i in.srt -i chapters.txt \
             -map 0 -map 1 -map 2 -map 3 {codecs} -metadata:s:a:0 language=deu {input}"
        ));
        directory.run_without_messages(&format!("clean {UNITY} {input} {output} --track 1"));
        for stream in ["v", "a:1", "s"] {
            assert_eq!(
                hash_packets(&directory, &output, stream),
                hash_packets(&directory, &input, stream),
                "{output} {stream}"
            );
        }
        let entries = "stream=codec_name:stream_tags=language:stream_disposition=default:chapter=end_time:chapter_tags";
        assert_eq!(
            directory.probe_entries(&output, entries),
            directory.probe_entries(&input, entries)
        );

        let expected_seconds = measure_tone_delay_seconds(&directory, &input);
        let error_seconds = measure_tone_delay_seconds(&directory, &output) - expected_seconds;
        assert!(error_seconds.abs() <= 0.001, "{output}: {error_seconds} s");

        directory.run_without_messages(&format!("clean {UNITY} {input} out.wav --track 1"));
        let onset_seconds = find_onset_seconds(&directory.read_wav("out.wav"));
        let error_seconds =
            onset_seconds - probe_video_start_seconds(&directory, &input) - expected_seconds;
        assert!(
            error_seconds.abs() <= 0.001,
            "{input} as WAV: {error_seconds} s"
        );
    }
}

#[test]
fn timestamp_gap_is_filled() {
    let directory = TestDirectory::new();
    directory.run_ffmpeg(&format!(
        "{PICTURE} {BURST} -af \"asetpts='PTS+gte(T,1)*0.8/TB'\" -c:v libvpx -c:a libopus in.webm"
    ));
    let messages = directory.run_program(&format!("clean {UNITY} in.webm out.wav"));
    assert!(
        (parse_number_after(&messages, "in.webm:") - 0.8).abs() < 0.002,
        "{messages}"
    );
    assert!((find_onset_seconds(&directory.read_wav("out.wav")) - 2.3).abs() <= 0.001);
}

#[test]
fn edit_list_is_applied_and_the_end_is_kept() {
    let directory = TestDirectory::new();
    directory.run_ffmpeg(&format!(
        "{PICTURE} {BURST} -c:v libx264 -g 50 -c:a aac whole.mp4"
    ));
    directory.run_ffmpeg("-ss 1 -i whole.mp4 -c copy cut.mp4");
    directory.run_without_messages(&format!("clean {UNITY} cut.mp4 out.wav"));
    assert_eq!(directory.read_wav("out.wav").len(), 2 * RATE_HZ as usize);
    directory.run_without_messages(&format!("clean {UNITY} cut.mp4 out.mp4"));
    assert!((measure_tone_delay_seconds(&directory, "out.mp4") - 0.5).abs() <= 0.001);
    let hash_pictures = |name| directory.run_ffmpeg(&format!("-i {name} -an -f md5 -"));
    assert_eq!(hash_pictures("out.mp4"), hash_pictures("cut.mp4"));
}

#[test]
fn default_track_is_announced_and_others_can_be_selected() {
    let directory = TestDirectory::new();
    directory.write_mono("noise.wav", &generate_pink_noise(1, 96_000, RATE_HZ, -30.0));
    directory.run_ffmpeg(
        "-i noise.wav -map 0 -map 0 -c:a flac -disposition:a:0 0 -disposition:a:1 default -metadata:s:a:1 title=Microphone in.mkv",
    );
    let noise = directory.read_wav("noise.wav");
    for (flag, expected) in [
        ("", [false, true]),
        ("--track 1", [true, false]),
        ("--track all", [true, true]),
    ] {
        let messages = directory.run_program(&format!(
            "clean -f in.mkv out.mkv --method decision-directed {flag}"
        ));
        assert_eq!(
            messages.contains("track 2 of 2 (flac, Microphone)"),
            flag.is_empty(),
            "{messages}"
        );
        let is_cleaned = [0, 1].map(|index| {
            measure_reduction_db(
                &noise,
                &directory.decode_with_ffmpeg(&format!("out.mkv -map 0:a:{index}")),
            ) > 6.0
        });
        assert_eq!(is_cleaned, expected, "{flag}");
    }
    directory.assert_command_fails("clean in.mkv new.mkv --track 3", &["no audio track 3"]);
    directory.assert_command_fails("clean in.mkv new.wav --track all", &["one audio track"]);
}

#[test]
fn container_change_converts_subtitles_and_names_an_unsupported_codec() {
    let directory = TestDirectory::new();
    directory.write_bytes("in.srt", "1\n00:00:01,000 --> 00:00:02,000\nHello\n");
    directory.run_ffmpeg(&format!(
        "{PICTURE} {BURST} -i in.srt -c:v libx264 -c:a flac in.mkv"
    ));
    directory.run_without_messages(&format!("clean {UNITY} in.mkv out.mp4"));
    assert_eq!(
        directory.probe_entries("out.mp4", "stream=codec_name"),
        "codec_name=h264\ncodec_name=aac\ncodec_name=mov_text\n"
    );
    assert!((measure_tone_delay_seconds(&directory, "out.mp4") - 1.5).abs() <= 0.001);
    directory.assert_command_fails("clean in.mkv out.webm", &["out.webm", "VP9"]);
}
