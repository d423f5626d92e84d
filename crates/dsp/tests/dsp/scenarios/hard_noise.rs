//! Noise that resembles speech, or that starts suddenly.

use std::f32::consts::TAU;

use wienerdenoise_testkit::*;

use super::{DUAL_PATH, ScenarioRun, run_scenario};

/// Multiplies `samples` by an exponential decay.
fn apply_decay(mut samples: Vec<f32>, time_constant_seconds: f32, rate: u32) -> Vec<f32> {
    for (index, sample) in samples.iter_mut().enumerate() {
        *sample *= (-(index as f32) / (time_constant_seconds * rate as f32)).exp();
    }
    samples
}

/// Harmonics of each of `fundamentals_hz`, which drift by 2 % over a few seconds.
fn generate_rotor_hum(fundamentals_hz: &[f32], seconds: f32, rate: u32) -> Vec<f32> {
    let mut samples = generate_silence(seconds, rate);
    for (rotor, fundamental_hz) in fundamentals_hz.iter().enumerate() {
        let mut phase = 0.0;
        for (index, sample) in samples.iter_mut().enumerate() {
            let drift_phase = TAU * (0.15 + 0.1 * rotor as f32) * index as f32 / rate as f32;
            let hz = fundamental_hz * (1.0 + 0.02 * (drift_phase + 2.0 * rotor as f32).sin());
            phase = (phase + TAU * hz / rate as f32) % TAU;
            for harmonic in (1..25).map(|harmonic| harmonic as f32) {
                *sample += (harmonic * (phase + 1.7 * harmonic)).sin() / harmonic;
            }
        }
    }
    samples
}

/// Broadband noise and hum, with a metallic impact every 0.37 s.
fn generate_factory_noise(seconds: f32, rate: u32) -> Vec<f32> {
    let sample_count = count_samples(seconds, rate);
    let impact_samples = count_samples(0.37, rate);
    let impact = apply_decay(
        generate_band_noise(4, impact_samples, rate, (400.0, 5000.0), 6.0),
        0.04,
        rate,
    );
    let impacts: Vec<f32> = impact.into_iter().cycle().take(sample_count).collect();
    let hum = scale_to_level(&generate_rotor_hum(&[100.0], seconds, rate), -6.0);
    add_signals(
        &add_signals(&generate_pink_noise(5, sample_count, rate, 0.0), &impacts),
        &hum,
    )
}

#[test]
fn loud_noise_after_a_quiet_opening_is_attenuated() {
    run_scenario(DUAL_PATH, |run| {
        let factory = generate_factory_noise(6.0, run.rate);
        let narrowband = apply_band_pass(&factory, run.rate, (0.0, 4000.0));
        for (name, noise) in [("factory", factory), ("factory below 4 kHz", narrowband)] {
            let noisy = [
                run.generate_noise(3.0, -60.0),
                scale_to_level(&noise, SPEECH_DB),
            ]
            .concat();
            let reduction_db = run.measure_reduction(&noisy, &run.denoise_clip(&noisy), 6.0..9.0);
            run.expect_at_least(name, reduction_db, 15.0);
        }
    });
}

#[test]
fn typing_is_attenuated_above_8_khz_as_it_is_below() {
    run_scenario(DUAL_PATH, |run| {
        let rate = run.rate;
        if rate <= 16_000 {
            return;
        }
        let voice = [load_fullband_speech(rate), generate_silence(3.0, rate)].concat();
        let generate_stroke = |seed: u64| {
            let seconds = 0.1 + 0.03 * (seed * 7 % 5) as f32;
            apply_decay(
                generate_band_noise(
                    seed,
                    count_samples(seconds, rate),
                    rate,
                    (500.0, 18_000.0),
                    0.0,
                ),
                0.008,
                rate,
            )
        };
        let typing: Vec<f32> = (0..).flat_map(generate_stroke).take(voice.len()).collect();
        let noisy = add_signals(&voice, &scale_to_level(&typing, SPEECH_DB - 10.0));
        let denoised = run.denoise_clip(&noisy);
        let pause = voice.len() - count_samples(2.5, rate)..;
        let [low_db, high_db] = [(0.0, 8000.0), (8000.0, 24_000.0)].map(|band| {
            measure_reduction_db(
                &apply_band_pass(&noisy[pause.clone()], rate, band),
                &apply_band_pass(&denoised[pause.clone()], rate, band),
            )
        });
        run.expect_at_least("reduction below 8 kHz", low_db, 10.0);
        run.expect_at_least("reduction above 8 kHz", high_db, low_db - 6.0);
    });
}

/// Plays `impact`, which lasts 0.3 s and is given an exponential decay, after 3 s of quiet noise.
fn expect_impact_is_attenuated(run: &mut ScenarioRun, impact: Vec<f32>) {
    let rate = run.rate;
    let impact = scale_to_level(&apply_decay(impact, 0.07, rate), SPEECH_DB);
    let signal = [
        generate_silence(3.0, rate),
        impact,
        generate_silence(0.2, rate),
    ]
    .concat();
    let denoised = run.denoise_in_noise(&signal, SPEECH_DB - 25.0);
    run.expect_at_least(
        "reduction",
        run.measure_reduction(&signal, &denoised, 3.0..3.3),
        10.0,
    );
}

#[test]
fn a_lone_clink_is_attenuated() {
    run_scenario(DUAL_PATH, |run| {
        let clink = [2350.0, 3710.0, 5480.0, 7130.0]
            .map(|hz| generate_tone(hz, count_samples(0.3, run.rate), run.rate))
            .into_iter()
            .fold(generate_silence(0.3, run.rate), |sum, mode| {
                add_signals(&sum, &mode)
            });
        expect_impact_is_attenuated(run, clink);
    });
}

#[test]
#[ignore = "the built-in network does not reach this target; see the limits in docs/neural.md"]
fn a_lone_thump_is_attenuated() {
    run_scenario(DUAL_PATH, |run| {
        let thump = generate_band_noise(
            2,
            count_samples(0.3, run.rate),
            run.rate,
            (30.0, 400.0),
            0.0,
        );
        expect_impact_is_attenuated(run, thump);
    });
}

#[test]
fn rotor_hum_is_attenuated_before_anyone_speaks() {
    run_scenario(DUAL_PATH, |run| {
        let hum = scale_to_level(
            &generate_rotor_hum(&[176.0, 183.0, 191.0, 198.0], 5.0, run.rate),
            -31.0,
        );
        let denoised = run.denoise_in_noise(&hum, -41.0);
        run.expect_at_least(
            "hum",
            run.measure_reduction(&hum, &denoised, 2.0..5.0),
            10.0,
        );
    });
}
