//! Undoing a known filter.

use num_complex::Complex64;
use realfft::RealFftPlanner;
use wienerdenoise_offline::deconvolution::{
    Deconvolver, ImpulseResponse, PriorSnr, PriorSnrEstimator,
};
use wienerdenoise_testkit::*;

const RATE_HZ: u32 = 16_000;

/// Multiplies by a function of the response's spectrum, in one long 64-bit transform.
fn filter_with_one_fft(
    samples: &[f32],
    response: &[f32],
    gain: impl Fn(Complex64) -> Complex64,
) -> Vec<f32> {
    let (len, mut planner) = (1 << 20, RealFftPlanner::<f64>::new());
    let [mut bins, filter] = [samples, response].map(|values| {
        let mut padded: Vec<f64> = values.iter().map(|value| f64::from(*value)).collect();
        padded.resize(len, 0.0);
        let mut bins = vec![Complex64::ZERO; len / 2 + 1];
        planner
            .plan_fft_forward(len)
            .process(&mut padded, &mut bins)
            .unwrap();
        bins
    });
    bins.iter_mut()
        .zip(filter)
        .for_each(|(bin, filter)| *bin *= gain(filter) / len as f64);
    let mut out = vec![0.0; len];
    planner
        .plan_fft_inverse(len)
        .process(&mut bins, &mut out)
        .unwrap();
    out[..samples.len()]
        .iter()
        .map(|sample| *sample as f32)
        .collect()
}

fn deconvolve_clip(samples: &[f32], response: &ImpulseResponse, snr_db: Option<f32>) -> Vec<f32> {
    let snr = snr_db.map(PriorSnr::from_constant_db).unwrap_or_else(|| {
        let mut survey = PriorSnrEstimator::new(RATE_HZ, 1).unwrap();
        survey.analyze_block(samples);
        survey.estimate_prior_snr(response)
    });
    let (mut deconvolver, mut restored) =
        (Deconvolver::new(&[(response.clone(), snr)], 1), Vec::new());
    samples
        .chunks(10_007)
        .for_each(|block| deconvolver.process_block(block, &mut restored));
    deconvolver.drain_buffers(&mut restored);
    restored
}

/// `order` cascaded one-pole low-pass filters.
fn generate_low_pass(hz: f32, order: usize) -> Vec<f32> {
    let (pole, mut response) = (
        (-std::f32::consts::TAU * hz / RATE_HZ as f32).exp(),
        vec![0.0; 400],
    );
    response[0] = 1.0;
    for _ in 0..order {
        response.iter_mut().fold(0.0, |last, value| {
            *value += pole * (last - *value);
            *value
        });
    }
    response
}

fn generate_room_response() -> Vec<f32> {
    let echoes = generate_white_noise(5, 4000)
        .into_iter()
        .enumerate()
        .map(|(n, echo)| 0.04 * echo * (-(n as f32) / 600.0).exp());
    [0.0, 0.0, 0.7].into_iter().chain(echoes).collect()
}

fn generate_responses() -> [(&'static str, Vec<f32>); 4] {
    [
        ("muffled", generate_low_pass(1000.0, 2)),
        ("wall", generate_low_pass(600.0, 4)),
        ("notches", vec![0.125; 8]),
        ("room", generate_room_response()),
    ]
}

#[test]
fn gain_matches_the_wiener_formula() {
    let noise = generate_white_noise(1, 5000);
    for (passed, restored) in [(1.0, 0.990), (0.5, 0.962), (0.1, 0.5), (0.01, 0.0099)] {
        let recorded: Vec<f32> = noise.iter().map(|sample| sample * passed).collect();
        let out = deconvolve_clip(
            &recorded,
            &ImpulseResponse::new(&[passed], RATE_HZ, RATE_HZ).unwrap(),
            Some(20.0),
        );
        assert!(
            (10f32.powf(-measure_loss_db(&noise, &out) / 20.0) - restored).abs() < 1e-3,
            "|H| = {passed}"
        );
    }
}

#[test]
fn block_processing_matches_one_long_fft() {
    for (name, response) in generate_responses() {
        let recorded = filter_with_one_fft(&load_wideband_speech(RATE_HZ), &response, |h| h);
        let recorded = add_signals(
            &recorded,
            &scale_to_level(&generate_white_noise(1, recorded.len()), -60.0),
        );
        for db in [10.0, 40.0] {
            let whole = filter_with_one_fft(&recorded, &response, |h| {
                h.conj() / (h.norm_sqr() + 10f64.powf(-db / 10.0))
            });
            let blocks = deconvolve_clip(
                &recorded,
                &ImpulseResponse::new(&response, RATE_HZ, RATE_HZ).unwrap(),
                Some(db as f32),
            );
            assert!(
                measure_snr_db(&whole, &blocks) > 60.0,
                "{name} at {db} dB: {} dB",
                measure_snr_db(&whole, &blocks)
            );
        }
    }
}

#[test]
fn estimated_snr_is_within_1_db_of_the_best_constant_snr() {
    for (name, taps) in generate_responses() {
        let response = ImpulseResponse::new(&taps, RATE_HZ, RATE_HZ).unwrap();
        for (voice, is_pink, db) in [
            (load_wideband_speech(RATE_HZ), false, 15.0),
            (load_fullband_speech(RATE_HZ), false, 35.0),
            (load_fullband_speech(RATE_HZ), true, 20.0),
        ] {
            let filtered = filter_with_one_fft(&voice, &taps, |h| h);
            let noise = if is_pink {
                generate_pink_noise(1, voice.len(), RATE_HZ, 0.0)
            } else {
                generate_white_noise(1, voice.len())
            };
            let recorded = add_signals(
                &filtered,
                &scale_to_level(&noise, measure_level_db(&filtered) - db),
            );
            let result = |snr| measure_snr_db(&voice, &deconvolve_clip(&recorded, &response, snr));
            let best = (0..24)
                .map(|step| result(Some(2.5 * step as f32)))
                .fold(f32::MIN, f32::max);
            println!(
                "{name} at {db} dB: {:.1} dB estimated, {best:.1} dB at best",
                result(None)
            );
            assert!(
                result(None) > best - 1.0,
                "{name} at {db} dB: {} against {best}",
                result(None)
            );
        }
    }
}

#[test]
fn noise_in_the_stopband_is_not_amplified() {
    let (taps, erased) = (generate_low_pass(400.0, 8), (4000.0, 8000.0));
    let filtered = filter_with_one_fft(&load_wideband_speech(RATE_HZ), &taps, |h| h);
    let recorded = add_signals(
        &filtered,
        &scale_to_level(&generate_white_noise(1, filtered.len()), -65.0),
    );
    let restored = deconvolve_clip(
        &recorded,
        &ImpulseResponse::new(&taps, RATE_HZ, RATE_HZ).unwrap(),
        None,
    );
    assert!(
        measure_reduction_db(
            &apply_band_pass(&recorded, RATE_HZ, erased),
            &apply_band_pass(&restored, RATE_HZ, erased)
        ) > 6.0
    );
}

#[test]
fn resampled_response_gives_the_same_output() {
    let taps = [vec![0.0; 200], generate_low_pass(1000.0, 2)].concat();
    let recorded = filter_with_one_fft(
        &apply_band_pass(&load_fullband_speech(RATE_HZ), RATE_HZ, (0.0, 7000.0)),
        &taps,
        |h| h,
    );
    let expected = deconvolve_clip(
        &recorded,
        &ImpulseResponse::new(&taps, RATE_HZ, RATE_HZ).unwrap(),
        Some(30.0),
    );
    let faster: Vec<f32> = resample(&taps, RATE_HZ, 44_100)
        .iter()
        .map(|tap| tap * RATE_HZ as f32 / 44_100.0)
        .collect();
    let restored = deconvolve_clip(
        &recorded,
        &ImpulseResponse::new(&faster, 44_100, RATE_HZ).unwrap(),
        Some(30.0),
    );
    assert!(
        measure_snr_db(&expected, &restored) > 40.0,
        "{} dB",
        measure_snr_db(&expected, &restored)
    );
}

#[test]
fn lower_rate_unit_impulse_passes_the_whole_band() {
    let noise = generate_white_noise(1, 32_000);
    let restored = deconvolve_clip(
        &noise,
        &ImpulseResponse::new(&[1.0], RATE_HZ / 2, RATE_HZ).unwrap(),
        Some(60.0),
    );
    assert!(measure_snr_db(&noise, &restored) > 60.0);
}

#[test]
fn invalid_response_is_rejected_with_its_cause() {
    for (taps, cause) in [
        (vec![], "empty"),
        (vec![0.0; 9], "zeros"),
        (vec![f32::NAN], "non-finite"),
        (vec![0.1; 160_001], "10 s"),
    ] {
        assert!(
            ImpulseResponse::new(&taps, RATE_HZ, RATE_HZ)
                .unwrap_err()
                .to_string()
                .contains(cause),
            "{cause}"
        );
    }
}
