//! The virtual speaker, alone and together with the microphone.

use crate::session::*;

const VIRTUAL_PORTS: [&str; 2] = [
    "wienerdenoise-speaker:playback_FL",
    "wienerdenoise-speaker:playback_FR",
];

#[test]
fn the_speaker_cleans_playback_and_feeds_neither_itself_nor_the_microphone() {
    let session = Session::start();
    session.add_speaker("hdmi", "audio.position=[FL FR] priority.session=2000");
    session.add_speaker("headphones", "audio.position=[FL FR] priority.session=100");
    session.set_default("sink", "headphones");
    session.run_program("mic on --default --bypass");
    let status = session.run_program("speaker on --default --max-reduction 12");
    assert!(
        status.starts_with("Speaker: cleaning\nPlays to: headphones\n"),
        "{status}"
    );
    assert!(!session.is_node_running("headphones"));

    let microphone = session.record("wienerdenoise");
    let headphones = session.record("headphones");
    let _player = session.play_noise(&VIRTUAL_PORTS);
    // The recorder's own downmix adds up to 3 dB, so levels are relative to the bypassed one.
    session.run_program("speaker toggle");
    headphones.read_next(0.5);
    let bypassed_db = wienerdenoise_testkit::measure_level_db(&headphones.read_next(0.5));
    assert!((bypassed_db - NOISE_DB).abs() < 3.5, "{bypassed_db}");
    session.run_program("speaker set --bypass=false --low-latency");
    headphones.wait_for_level(bypassed_db - 12.0);
    assert_eq!(
        session.get_status("speaker")["applications"],
        serde_json::json!(["player"])
    );
    assert_error_line(
        &session.try_program("speaker set --sink wienerdenoise-speaker"),
        &["headphones"],
    );
    assert_error_line(
        &session.try_program("mic set --source wienerdenoise-speaker"),
        &["test-mic"],
    );
    session.run_program("doctor");

    drop(headphones);
    for name in ["headphones", "hdmi"] {
        session.unplug(name);
    }
    wait_until("the speaker has no device", || {
        session.get_status("speaker")["state"] == "waiting"
    });
    session.add_speaker("headphones", "audio.position=[MONO]");
    session.record("headphones").wait_for_level(NOISE_DB - 12.0);
    assert!(is_silent(&microphone.read_samples()));

    session.run_program("speaker off");
    session.wait_for_default("default.configured.audio.sink", "headphones");
    assert!(session.find_node("wienerdenoise-speaker").is_none());
    assert_eq!(session.get_status("mic")["state"], "bypassed");
}
