//! The scenarios that both networks pass.

use wienerdenoise_testkit::*;

use super::{BOTH_NETWORKS, run_scenario};
use crate::{METHODS, SAMPLE_RATE_HZ, create_denoiser, denoise_delayed, denoise_mono};

const PITCHES_HZ: [f32; 2] = [120.0, 220.0];

#[test]
fn initial_fricative_is_preserved() {
    run_scenario(BOTH_NETWORKS, |run| {
        let rate = run.rate;
        let band = (4000.0, 8000.0);
        let band_noise_db = measure_level_db(&apply_band_pass(
            &run.generate_noise(3.0, SPEECH_DB - 10.0),
            rate,
            band,
        ));
        let fricative = generate_band_noise(
            2,
            count_samples(0.12, rate),
            rate,
            band,
            band_noise_db + 10.0,
        );
        for pitch in PITCHES_HZ {
            let word = [
                generate_silence(2.0, rate),
                fricative.clone(),
                generate_vowel(0.4, rate, SPEECH_DB, |_| pitch),
            ]
            .concat();
            run.expect_at_most(
                "loss",
                run.measure_loss(
                    &word,
                    &run.denoise_in_noise(&word, SPEECH_DB - 10.0),
                    2.0..2.12,
                ),
                3.0,
            );
        }
    });
}

#[test]
fn initial_plosive_is_preserved() {
    run_scenario(BOTH_NETWORKS, |run| {
        let rate = run.rate;
        for (name, band) in [
            ("t", (2000.0, 7500.0)),
            ("p", (200.0, 3000.0)),
            ("broad burst", (100.0, 7900.0)),
        ] {
            let burst =
                generate_band_noise(2, count_samples(0.015, rate), rate, band, SPEECH_DB - 3.0);
            let breath = generate_band_noise(
                3,
                count_samples(0.04, rate),
                rate,
                (500.0, 6000.0),
                SPEECH_DB - 12.0,
            );
            let word = [
                generate_silence(3.0, rate),
                burst,
                breath,
                generate_vowel(0.4, rate, SPEECH_DB, |_| 150.0),
            ]
            .concat();
            run.expect_at_most(
                name,
                run.measure_loss(
                    &word,
                    &run.denoise_in_noise(&word, SPEECH_DB - 30.0),
                    3.0..3.055,
                ),
                3.0,
            );
        }
    });
}

#[test]
fn decaying_vowel_is_preserved() {
    run_scenario(BOTH_NETWORKS, |run| {
        for pitch in PITCHES_HZ {
            let mut word =
                generate_vowel(0.6, run.rate, SPEECH_DB, |time| pitch * (1.0 - 0.2 * time));
            let fading = &mut word[to_sample_range(0.3..0.6, run.rate)];
            let len = fading.len() as f32;
            fading
                .iter_mut()
                .enumerate()
                .for_each(|(index, sample)| *sample *= 0.1f32.powf(index as f32 / len));
            let word = [
                generate_silence(1.0, run.rate),
                word,
                generate_silence(0.5, run.rate),
            ]
            .concat();
            run.expect_at_most(
                "loss",
                run.measure_loss(
                    &word,
                    &run.denoise_in_noise(&word, SPEECH_DB - 30.0),
                    1.5..1.6,
                ),
                4.0,
            );
        }
    });
}

#[test]
fn quality_is_independent_of_speech_level() {
    run_scenario(BOTH_NETWORKS, |run| {
        for (name, voice) in run.load_voices() {
            let results = [-15.0, -35.0, -55.0].map(|db| {
                let voice = scale_to_level(&voice, db);
                let denoised = run.denoise_in_noise(&voice, db - 10.0);
                (
                    measure_loss_db(&voice, &denoised),
                    measure_snr_db(&voice, &denoised),
                )
            });
            for (loss, snr) in results {
                run.expect_at_most(format!("{name}'s loss"), loss, 2.0);
                run.expect_at_most(
                    format!("{name}'s change of SNR"),
                    (snr - results[0].1).abs(),
                    1.0,
                );
                run.expect_at_most(format!("{name}'s error"), -snr, -12.0);
            }
        }
    });
}

#[test]
fn clean_speech_is_not_attenuated() {
    run_scenario(BOTH_NETWORKS, |run| {
        for (name, voice) in run.load_voices() {
            run.expect_at_most(
                name,
                measure_loss_db(&voice, &run.denoise_clip(&voice)),
                0.5,
            );
            let telephone = apply_band_pass(&voice, run.rate, (300.0, 3400.0));
            run.expect_at_most(
                format!("{name} on a telephone"),
                measure_loss_db(&telephone, &run.denoise_clip(&telephone)),
                0.5,
            );
        }
    });
}

#[test]
fn sustained_vowel_is_not_attenuated() {
    run_scenario(BOTH_NETWORKS, |run| {
        for pitch in [220.0, 130.0, 440.0] {
            let note = [
                generate_silence(1.0, run.rate),
                generate_vowel(8.0, run.rate, SPEECH_DB, |_| pitch),
            ]
            .concat();
            for start in [1, 0] {
                let note = &note[(1 - start) * run.rate as usize..];
                let (denoised, start) =
                    (run.denoise_in_noise(note, SPEECH_DB - 20.0), start as f32);
                let [first, last] = [0.0, 7.0].map(|from| {
                    run.measure_loss(note, &denoised, start + from..start + from + 1.0)
                });
                run.expect_at_most(format!("{pitch} Hz from {start} s"), first.max(last), 3.0);
            }
        }
    });
}

#[test]
fn loud_pitch_glides_are_preserved() {
    run_scenario(BOTH_NETWORKS, |run| {
        for (from, octaves) in [(200.0, 2.0), (800.0, -2.0)] {
            let glide = generate_vowel(4.0, run.rate, -10.0, |time| {
                from * (octaves * time / 4.0).exp2()
            });
            let song = [generate_silence(1.0, run.rate), glide].concat();
            let denoised = run.denoise_in_noise(&song, SPEECH_DB - 10.0);
            let losses = (5..25).map(|step| {
                run.measure_loss(&song, &denoised, step as f32 / 5.0..(step + 1) as f32 / 5.0)
            });
            run.expect_at_most(format!("from {from} Hz"), losses.fold(0.0, f32::max), 3.0);
        }
    });
}

#[test]
fn speech_at_the_first_sample_is_preserved() {
    run_scenario(BOTH_NETWORKS, |run| {
        for (name, voice) in run.load_voices() {
            let voice = trim_to_mid_word(&voice);
            let denoised = run.denoise_in_noise(voice, SPEECH_DB - 10.0);
            run.expect_at_most(name, run.measure_loss(voice, &denoised, 0.0..1.0), 3.0);
        }
    });
}

#[test]
fn the_first_word_is_preserved_wherever_the_stream_starts() {
    let configurations = [
        ("method=neural", 16_000),
        ("method=neural low-latency=true", 16_000),
    ];
    run_scenario(&configurations, |run| {
        let word_length = count_samples(0.2, run.rate);
        for (name, voice) in run.load_voices() {
            let excerpts = voice.windows(2 * word_length).step_by(word_length / 2);
            for (index, excerpt) in excerpts.enumerate() {
                if measure_level_db(&excerpt[..word_length]) > SPEECH_DB {
                    let loss_db = run.measure_loss(excerpt, &run.denoise_clip(excerpt), 0.0..0.2);
                    run.expect_at_most(format!("{name}, excerpt {index}"), loss_db, 3.0);
                }
            }
        }
    });
}

#[test]
fn noise_is_attenuated_within_250_ms() {
    run_scenario(BOTH_NETWORKS, |run| {
        let noise = run.generate_noise(1.0, SPEECH_DB - 10.0);
        run.expect_at_most(
            "noise",
            -run.measure_reduction(&noise, &run.denoise_clip(&noise), 0.25..0.5),
            -10.0,
        );
    });
}

#[test]
fn keyboard_clicks_are_attenuated() {
    run_scenario(BOTH_NETWORKS, |run| {
        let rate = run.rate;
        for (name, voice) in run.load_voices() {
            let reference = [
                &voice[to_sample_range(0.0..5.0, rate)],
                &generate_silence(4.0, rate),
            ]
            .concat();
            let click = |seed| {
                let mut click = generate_band_noise(
                    seed,
                    count_samples(0.005, rate),
                    rate,
                    (300.0, 16_000.0),
                    SPEECH_DB + 6.0,
                );
                click.iter_mut().enumerate().for_each(|(index, sample)| {
                    *sample *= (-400.0 * index as f32 / rate as f32).exp()
                });
                click.resize(rate as usize / 4, 0.0);
                click.rotate_right(rate as usize / 10);
                click
            };
            let clicks: Vec<f32> = (0..36).flat_map(click).collect();
            let denoised =
                run.denoise_in_noise(&add_signals(&reference, &clicks), SPEECH_DB - 10.0);
            let without = run.denoise_in_noise(&reference, SPEECH_DB - 10.0);
            let residual: Vec<f32> = denoised.iter().zip(without).map(|(a, b)| a - b).collect();
            run.expect_at_most(
                format!("clicks after the {name}"),
                -run.measure_loss(&clicks, &residual, 5.5..9.0),
                -10.0,
            );
            run.expect_at_most(
                format!("clicks under the {name}"),
                -run.measure_loss(&clicks, &residual, 0.0..5.0),
                -3.0,
            );
        }
    });
}

#[test]
fn attenuation_is_kept_across_digital_silence() {
    run_scenario(BOTH_NETWORKS, |run| {
        let noise = run.generate_noise(7.0, SPEECH_DB - 10.0);
        let (before, after) = noise.split_at(5 * run.rate as usize);
        let noisy = [before, &generate_silence(10.0, run.rate), after].concat();
        let denoised = run.denoise_clip(&noisy);
        let before_db = run.measure_reduction(&noisy, &denoised, 4.0..5.0);
        let after_db = run.measure_reduction(&noisy, &denoised, 15.5..16.0);
        run.expect_at_most("residual noise", -after_db, -15.0);
        let change = before_db - after_db;
        run.expect_at_most("change", change, 3.0);
    });
}

#[test]
fn attenuation_recovers_after_a_noise_level_step() {
    run_scenario(BOTH_NETWORKS, |run| {
        let noisy = [
            run.generate_noise(5.0, SPEECH_DB - 20.0),
            run.generate_noise(4.0, SPEECH_DB - 5.0),
        ]
        .concat();
        let denoised = run.denoise_clip(&noisy);
        let before_db = run.measure_reduction(&noisy, &denoised, 4.0..5.0);
        let after_db = run.measure_reduction(&noisy, &denoised, 8.0..9.0);
        run.expect_at_most("residual noise", -after_db, -15.0);
        let change = before_db - after_db;
        run.expect_at_most("change", change, 3.0);
    });
}

#[test]
fn limited_reduction_causes_no_notch_in_clean_speech() {
    for voice in [
        load_fullband_speech(SAMPLE_RATE_HZ),
        load_wideband_speech(SAMPLE_RATE_HZ),
    ] {
        let denoised = denoise_mono("max-reduction=6", SAMPLE_RATE_HZ, &voice);
        for low in (0..18).map(|third| 125.0 * (third as f32 / 3.0).exp2()) {
            let [voice, denoised] = [&voice, &denoised]
                .map(|samples| apply_band_pass(samples, SAMPLE_RATE_HZ, (low, 1.26 * low)));
            assert!(
                measure_loss_db(&voice, &denoised) < 1.0,
                "{low} Hz: {} dB",
                measure_loss_db(&voice, &denoised)
            );
        }
    }
}

#[test]
fn the_band_above_8_khz_is_denoised_and_keeps_its_speech() {
    let (high_band, voice) = (
        (8000.0, 24_000.0),
        [
            load_fullband_speech(SAMPLE_RATE_HZ),
            generate_silence(2.0, SAMPLE_RATE_HZ),
        ]
        .concat(),
    );
    let noisy = add_signals(
        &voice,
        &generate_pink_noise(1, voice.len(), SAMPLE_RATE_HZ, SPEECH_DB - 20.0),
    );
    let [voice, noisy, denoised] = [&voice, &noisy, &denoise_mono("", SAMPLE_RATE_HZ, &noisy)]
        .map(|all| apply_band_pass(all, SAMPLE_RATE_HZ, high_band));
    let pause = voice.len() - 72_000..;
    assert!(
        measure_loss_db(&voice, &denoised) < 3.0,
        "{} dB",
        measure_loss_db(&voice, &denoised)
    );
    assert!(measure_reduction_db(&noisy[pause.clone()], &denoised[pause]) > 10.0);
}

#[test]
fn reduction_is_independent_of_sample_rate() {
    let noise = generate_pink_noise(1, count_samples(8.5, 192_000), 192_000, SPEECH_DB - 10.0);
    for method in METHODS
        .into_iter()
        .filter(|method| !method.contains("pseudo"))
    {
        let results = [
            48_000, 8000, 11_025, 16_000, 22_050, 32_000, 44_100, 96_000, 192_000,
        ]
        .map(|rate| {
            let voice = [load_fullband_speech(rate), generate_silence(2.0, rate)].concat();
            let noisy = add_signals(&voice, &resample(&noise, 192_000, rate)[..voice.len()]);
            let (denoised, pause) = (
                denoise_mono(method, rate, &noisy),
                voice.len() - rate as usize..,
            );
            (
                rate,
                measure_reduction_db(&noisy[pause.clone()], &denoised[pause]),
                measure_loss_db(&voice, &denoised),
            )
        });
        let is_within_bounds = |(_, reduction, loss): &(u32, f32, f32)| {
            (reduction - results[0].1).abs() < 2.0 && *loss < 2.0
        };
        assert!(
            results.iter().all(is_within_bounds) && results[0].1 > 10.0,
            "{method}: {results:?}"
        );
    }
}

#[test]
fn voice_probability_separates_speech_from_noise() {
    let voice = [
        generate_silence(2.0, SAMPLE_RATE_HZ),
        load_wideband_speech(SAMPLE_RATE_HZ),
    ]
    .concat();
    let noisy = add_signals(
        &voice,
        &generate_pink_noise(1, voice.len(), SAMPLE_RATE_HZ, SPEECH_DB - 10.0),
    );
    for method in METHODS {
        let mut denoiser = create_denoiser(method, SAMPLE_RATE_HZ, 1);
        let mut in_noise = Vec::new();
        let mut in_speech = Vec::new();
        for (index, (block, voice)) in noisy
            .as_chunks::<480>()
            .0
            .iter()
            .zip(voice.chunks(480))
            .enumerate()
        {
            denoise_delayed(&mut denoiser, block, 480);
            match index {
                50..200 => in_noise.push(denoiser.voice_probability() < 0.5),
                _ if measure_level_db(voice) > SPEECH_DB => {
                    in_speech.push(denoiser.voice_probability() > 0.5)
                }
                _ => {}
            }
        }
        for decisions in [in_noise, in_speech] {
            let correct_count = decisions.iter().filter(|is_correct| **is_correct).count();
            assert!(
                correct_count * 10 > decisions.len() * 9,
                "{method}: {correct_count} of {}",
                decisions.len()
            );
        }
    }
}
