//! `wienerdenoise train`.

use wienerdenoise_testkit::*;

use crate::test_directory::*;

#[test]
fn same_input_and_seed_give_the_same_model_on_any_number_of_threads() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_shell("mkdir -p speech/more; echo text > speech/notes.txt");
    write_wav(
        directory.join("speech/a.wav"),
        &load_fullband_speech(44_100),
        44_100,
        1,
    );
    write_wav(
        directory.join("speech/more/b.wav"),
        &load_wideband_speech(16_000),
        16_000,
        1,
    );
    directory.write_mono("fan.wav", &generate_pink_noise(2, 240_000, RATE_HZ, -36.0));
    directory.run_ffmpeg("-i fan.wav fan.flac");
    let train_model = |thread_count: u32, seed: u32| {
        directory.run_shell(&format!(
            "RAYON_NUM_THREADS={thread_count} wienerdenoise train -f --speech speech --noise fan.flac \
             --speech-components 12 -o my.model --seed {seed}"
        ));
        directory.read_bytes("my.model")
    };
    let model = train_model(1, 1);
    assert!(model == train_model(3, 1));
    assert!(model != train_model(1, 2));
    directory.run_without_messages("clean noisy.wav out.wav --model-path my.model");
    assert!(
        measure_snr_db(
            &load_fullband_speech(RATE_HZ),
            &directory.read_wav("out.wav")
        ) > 13.0
    );
}

#[test]
fn existing_model_is_replaced_only_with_force_and_usable_recordings() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_shell("wienerdenoise train --noise noisy.wav -o my.model; mkdir nothing");
    let model = directory.read_bytes("my.model");
    directory.assert_command_fails(
        "train --noise noisy.wav --seed 1 -o my.model",
        &["my.model", "--force"],
    );

    directory.write_bytes("text.wav", "This file contains text, and no recording.");
    directory.write_mono("zeros.wav", &generate_silence(5.0, RATE_HZ));
    directory.write_mono(
        "short.wav",
        &apply_gain_db(&generate_white_noise(1, 9600), -20.0),
    );
    for (name, cause) in [
        ("nothing", "no audio"),
        ("text.wav", "not a recognized"),
        ("zeros.wav", "silen"),
        ("short.wav", "at least"),
    ] {
        directory.assert_command_fails(
            &format!("train -f --noise {name} -o my.model"),
            &[name, cause],
        );
        directory.assert_command_fails(
            &format!("train --noise noisy.wav --speech {name} -o new.model"),
            &[name, cause],
        );
    }
    assert!(directory.read_bytes("my.model") == model);
}
