//! Which hardware microphone feeds the virtual one.

use wienerdenoise_testkit::*;

use crate::session::*;

const HEADSET: &str = "audio.position=[MONO] priority.session=100";
const BLUETOOTH: &str = "audio.position=[MONO] priority.session=2010 device.api=bluez5";

#[test]
fn the_users_microphone_is_kept_when_the_virtual_one_becomes_the_default() {
    for is_set_by_desktop in [false, true] {
        let session = Session::start();
        session.add_microphone("headset", HEADSET);
        if is_set_by_desktop {
            session.run_program("mic on --bypass");
            session.set_default("source", "headset");
            session.wait_for_device("mic", "headset");
            session.set_default("source", "wienerdenoise");
        } else {
            session.set_default("source", "headset");
            session.run_program("mic on --bypass --default");
        }
        session.add_microphone("earbuds", BLUETOOTH);
        let player = session.play_noise(&["headset:input_MONO"]);
        let recording = session.record("wienerdenoise");
        recording.wait_for_level(NOISE_DB);
        assert_eq!(session.get_status("mic")["device"]["name"], "headset");
        drop(player);

        // Without a named source there is a fallback, and it is not the Bluetooth device.
        session.unplug("headset");
        session.wait_for_device("mic", "test-mic");
        session.add_microphone("headset", HEADSET);
        session.wait_for_device("mic", "headset");

        // A new supervisor, as at the next login, remembers the choice.
        drop(recording);
        rustix::process::kill_process(session.find_supervisor_pid(), rustix::process::Signal::TERM)
            .unwrap();
        wait_until("the supervisor has ended", || {
            !session.get_path("run/wienerdenoise/lock").exists()
        });
        assert!(session.run_program("mic on").contains("Fed by: headset\n"));

        session.run_program("mic off");
        session.wait_for_default("default.configured.audio.source", "headset");
        assert!(session.find_node("wienerdenoise").is_none());
        assert_eq!(
            session.list_program_files(),
            "./config/wienerdenoise/mic.toml\n"
        );
        session.run_program("mic off");
    }
}

#[test]
fn a_named_microphone_is_never_replaced_by_another() {
    let session = Session::start();
    session.add_microphone("headset", HEADSET);
    session.run_program("mic on --bypass --source headset");
    let _other_player = session.play_noise(&["test-mic:input_MONO"]);
    let recording = session.record("wienerdenoise");
    recording.read_next(0.2);
    session.unplug("headset");
    wait_until("the status shows the absence", || {
        session
            .run_program("mic status")
            .starts_with("Microphone: waiting for headset")
    });
    assert_eq!(session.try_program("doctor").status.code(), Some(1));
    session.run_program("mic set --reset --bypass");
    recording.read_next(0.5);
    assert!(is_silent(&recording.read_samples()));

    session.add_microphone("headset", &format!("{HEADSET} audio.rate=16000"));
    let _player = session.play(
        &generate_vowel(1.0, RATE, -30.0, |_| 160.0).repeat(60),
        &["headset:input_MONO"],
    );
    recording.wait_for_level(-30.0);
}

#[test]
fn a_move_in_a_mixer_does_not_change_the_microphone() {
    let session = Session::start();
    session.add_microphone("headset", HEADSET);
    session.run_program("mic on --bypass");
    let _player = session.play_noise(&["test-mic:input_MONO"]);
    let recording = session.record("wienerdenoise");
    recording.wait_for_level(NOISE_DB);
    let nodes = session.list_nodes();
    let is_filter_input = |node: &&serde_json::Value| {
        node["info"]["props"]["node.name"]
            .as_str()
            .unwrap()
            .ends_with(".input")
    };
    let filter_id = nodes.iter().find(is_filter_input).unwrap()["id"].to_string();
    let headset_serial =
        session.find_node("headset").unwrap()["info"]["props"]["object.serial"].to_string();
    session.run_tool(
        "pw-metadata",
        &[&filter_id, "target.object", &headset_serial, "Spa:Id"],
    );
    session.run_program("mic set --source auto --low-latency");
    recording.wait_for_level(NOISE_DB);
    assert!(!session.is_node_running("headset"));
}

#[test]
fn every_channel_of_a_microphone_is_used_whatever_its_name() {
    let session = Session::start();
    let name = "a \"b\" } ] = c é";
    session.add_microphone(name, "audio.position=[FL FR RL RR]");
    expect_success(
        session
            .build_program("mic on --bypass --source")
            .arg(name)
            .output()
            .unwrap(),
    );
    let recording = session.record("wienerdenoise");
    for channels in [&["FL", "FR", "RL", "RR"][..], &["RR"]] {
        let ports: Vec<String> = channels
            .iter()
            .map(|channel| format!("{name}:input_{channel}"))
            .collect();
        let player = session.play_noise(&ports.iter().map(String::as_str).collect::<Vec<_>>());
        recording.wait_for_level(NOISE_DB);
        drop(player);
        recording.wait_for_silence();
    }
}

#[test]
fn a_source_that_is_fed_by_the_virtual_microphone_is_not_used() {
    let session = Session::start();
    session.run_program("mic on");
    let _effect = session.spawn_tool(
        "pw-loopback",
        &[
            "--capture-props={ target.object = wienerdenoise }",
            "--playback-props={ media.class = Audio/Source node.name = effect }",
        ],
    );
    wait_until("the effect is linked", || {
        session.get_status("mic")["applications"] != serde_json::json!([])
    });
    session.set_default("source", "effect");
    assert!(
        session
            .run_program("mic set --beta 2")
            .contains("Fed by: test-mic\n")
    );
}

#[test]
fn echo_cancel_removes_the_speakers_sound_and_music_does_not_start_the_microphone() {
    let session = Session::start();
    session.add_speaker("speakers", "audio.position=[FL FR]");
    session.run_program("mic on --bypass --echo-cancel");
    let speaker_ports = ["speakers:playback_FL", "speakers:playback_FR"];
    let music = session.play_noise(&speaker_ports);
    wait_until("the speakers run", || session.is_node_running("speakers"));
    assert!(!session.is_node_running("test-mic"));
    drop(music);

    let far_talker = load_wideband_speech(RATE).repeat(6);
    let delayed = [generate_silence(0.08, RATE), far_talker.clone()].concat();
    let _player = session.play_channels(
        &[&far_talker, &delayed[..far_talker.len()]],
        &[&speaker_ports, &["test-mic:input_MONO"]],
    );
    let echo = session.record("test-mic");
    let recording = session.record("wienerdenoise");
    wait_until("the echo is 30 dB down", || {
        let residual = recording.read_next(2.0);
        let echo_samples = echo.read_samples();
        let echo_db =
            measure_level_db(&echo_samples[echo_samples.len().saturating_sub(residual.len())..]);
        echo_db > SPEECH_DB - 10.0 && measure_level_db(&residual) < echo_db - 30.0
    });
    session.run_program("mic set --echo-cancel=false");
    wait_until("the echo is back", || {
        measure_level_db(&recording.read_next(1.0)) > SPEECH_DB - 10.0
    });
}
