//! Whole pipelines: a file, a seek, a pull-mode parser and a call.

use std::net::UdpSocket;
use std::sync::{Arc, Mutex};

use gst::ClockTime;
use gst::prelude::*;
use gst_app::AppSink;
use wienerdenoise_testkit::*;

use crate::harness::*;

fn parse_pipeline(description: &str) -> gst::Pipeline {
    register_plugin();
    gst::parse::launch(description).unwrap().downcast().unwrap()
}

fn run_until_eos(pipeline: &gst::Pipeline) {
    pipeline.set_state(gst::State::Playing).unwrap();
    let message_types = [gst::MessageType::Eos, gst::MessageType::Error];
    let message = pipeline
        .bus()
        .unwrap()
        .timed_pop_filtered(ClockTime::from_seconds(120), &message_types)
        .unwrap();
    pipeline.set_state(gst::State::Null).unwrap();
    assert_eq!(message.type_(), gst::MessageType::Eos, "{message:?}");
}

#[test]
fn gst_launch_loads_the_plugin_and_denoises_a_recording() {
    let directory = tempfile::tempdir().unwrap();
    let NoisySpeech {
        clean: voice,
        noisy,
    } = load_noisy_speech(44_100);
    write_wav(directory.path().join("noisy.wav"), &noisy, 44_100, 1);
    let description = "filesrc location=noisy.wav ! decodebin ! audioconvert ! wienerdenoise ! audioconvert ! wavenc ! filesink location=clean.wav";
    let status = std::process::Command::new("gst-launch-1.0")
        .arg(format!(
            "--gst-plugin-load={}",
            find_build_artifact("libgstwienerdenoise.so").display()
        ))
        .arg("-q")
        .args(description.split(' '))
        .env("GST_REGISTRY", directory.path().join("registry"))
        .current_dir(&directory)
        .status();
    assert!(status.unwrap().success());
    let (denoised, _) = read_wav(directory.path().join("clean.wav"));
    assert!(measure_snr_db(&voice, &denoised) > measure_snr_db(&voice, &noisy) + 4.0);
}

#[test]
fn seek_is_sample_accurate() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let noisy = load_noisy_speech(SAMPLE_RATE_HZ).noisy;
    write_wav(&file, &noisy, SAMPLE_RATE_HZ, 1);
    let source = format!("filesrc location={}", file.path().display());
    let pipeline = parse_pipeline(&format!(
        "{source} ! wavparse ! wienerdenoise max-reduction=0 ! appsink name=out sync=false"
    ));
    pipeline.set_state(gst::State::Paused).unwrap();
    pipeline.state(None).0.unwrap();
    pipeline
        .seek_simple(
            gst::SeekFlags::FLUSH | gst::SeekFlags::ACCURATE,
            ClockTime::from_seconds(2),
        )
        .unwrap();
    pipeline.set_state(gst::State::Playing).unwrap();
    let sink: AppSink = pipeline.by_name("out").unwrap().downcast().unwrap();
    let buffers: Vec<_> = std::iter::from_fn(|| sink.pull_sample().ok()?.buffer_owned()).collect();
    pipeline.set_state(gst::State::Null).unwrap();
    assert_eq!(buffers[0].pts(), Some(ClockTime::from_seconds(2)));
    assert!(collect_samples::<f32>(&buffers) == noisy[96_000..]);
}

/// Two seconds of a live call, in which a word starts with the 26th video frame.
#[test]
fn rtp_call_stays_synchronized_with_video_and_carries_the_voice_flag() {
    let word = [
        generate_silence(1.0, SAMPLE_RATE_HZ),
        generate_vowel(1.0, SAMPLE_RATE_HZ, -20.0, |_| 150.0),
    ]
    .concat();
    let file = tempfile::NamedTempFile::new().unwrap();
    write_wav(
        &file,
        &add_signals(
            &word,
            &generate_pink_noise(1, word.len(), SAMPLE_RATE_HZ, -50.0),
        ),
        SAMPLE_RATE_HZ,
        1,
    );
    let sockets = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let [audio_port, video_port] = sockets
        .each_ref()
        .map(|socket| socket.local_addr().unwrap().port());
    let level_extension =
        "extmap-1=(string)<\"\",urn:ietf:params:rtp-hdrext:ssrc-audio-level,\"vad=on\">";
    let sender = parse_pipeline(&format!(
        "filesrc location={} ! wavparse ! clocksync ! audioconvert ! wienerdenoise max-reduction=6 ! audioconvert ! opusenc \
         ! rtpopuspay timestamp-offset=0 ! capsfilter name=caps ! udpsink host=127.0.0.1 port={audio_port} async=false \
         videotestsrc is-live=true num-buffers=50 ! video/x-raw,format=RGB,width=16,height=16,framerate=25/1 \
         ! rtpvrawpay timestamp-offset=0 ! udpsink host=127.0.0.1 port={video_port} async=false",
        file.path().display()
    ));
    let caps: gst::Caps = format!("application/x-rtp,{level_extension}")
        .parse()
        .unwrap();
    sender.by_name("caps").unwrap().set_property("caps", caps);
    let packets = sockets.map(|socket| {
        let packets = Arc::new(Mutex::new(Vec::new()));
        let received = packets.clone();
        let mut bytes = [0; 2048];
        std::thread::spawn(move || {
            while let Ok(len) = socket.recv(&mut bytes) {
                received.lock().unwrap().push(bytes[..len].to_vec());
            }
        });
        packets
    });
    run_until_eos(&sender);
    let [audio, video] = packets.map(|packets| packets.lock().unwrap().clone());
    let seconds = |packet: &[u8], sample_rate_hz: f32| {
        u32::from_be_bytes(packet[4..8].try_into().unwrap()) as f32 / sample_rate_hz
    };

    let mut receiver = gst_check::Harness::new_parse(
        "rtpopusdepay ! opusdec ! audioconvert ! capsfilter caps=audio/x-raw,format=F32LE,channels=1",
    );
    receiver.set_src_caps_str(
        "application/x-rtp,media=audio,encoding-name=OPUS,clock-rate=48000,payload=96",
    );
    for packet in &audio {
        receiver
            .push(create_buffer(
                packet,
                Some(ClockTime::from_seconds_f32(seconds(packet, 48_000.0))),
            ))
            .unwrap();
    }
    let received: Vec<_> = std::iter::from_fn(|| receiver.try_pull()).collect();
    let onset = collect_samples::<f32>(&received)
        .iter()
        .position(|sample| sample.abs() > 0.08)
        .unwrap();
    let word_seconds =
        (received[0].pts().unwrap() + compute_duration(onset, SAMPLE_RATE_HZ)).seconds_f32();
    let video_frame_seconds = seconds(&video[25], 90_000.0) - seconds(&video[0], 90_000.0);
    // Opus has a look-ahead of 6.5 ms. An uncorrected hop would add 10 ms more.
    assert!(
        (-0.002..0.009).contains(&(word_seconds - video_frame_seconds)),
        "{word_seconds} against {video_frame_seconds}"
    );

    // The one-byte extension follows the 12-byte header, the extension's 4-byte header, and its id.
    let has_voice = |index: usize| audio[index][0] & 0x10 != 0 && audio[index][17] & 0x80 != 0;
    assert!(!(25..45).any(has_voice) && (55..65).all(has_voice));
}

#[test]
fn parser_that_prefers_pull_mode_receives_every_sample() {
    let samples = apply_gain_db(&generate_white_noise(1, 10_123), -20.0);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytemuck::cast_slice(&samples)).unwrap();
    let pipeline = parse_pipeline(&format!(
        "filesrc location={} ! audio/x-raw,format=F32LE,rate=48000,channels=1,layout=interleaved \
         ! wienerdenoise max-reduction=0 ! rawaudioparse use-sink-caps=true \
         ! fakesink name=sink signal-handoffs=true",
        file.path().display()
    ));
    let buffers = Arc::new(Mutex::new(Vec::new()));
    let received = buffers.clone();
    pipeline
        .by_name("sink")
        .unwrap()
        .connect("handoff", false, move |arguments| {
            received
                .lock()
                .unwrap()
                .push(arguments[1].get::<gst::Buffer>().unwrap());
            None
        });
    run_until_eos(&pipeline);
    assert!(collect_samples::<f32>(&buffers.lock().unwrap()) == samples);
}
