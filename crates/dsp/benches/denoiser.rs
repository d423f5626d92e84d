//! The time to denoise one second of audio in blocks of 10 ms.

use criterion::{Criterion, criterion_group, criterion_main};
use wienerdenoise_dsp::{Denoiser, DenoiserConfig, InputBuffer, InstructionSet, OutputBuffer};
use wienerdenoise_testkit::{apply_gain_db, interleave_channels, load_noisy_speech};

const METHODS: [&str; 4] = [
    "method=decision-directed",
    "method=gmm",
    "method=neural-light",
    "method=neural",
];

fn create_denoiser(settings: &str, sample_rate_hz: u32, channel_count: usize) -> Denoiser {
    let config = DenoiserConfig::new(settings.parse().unwrap(), None).unwrap();
    Denoiser::new(&config, sample_rate_hz, channel_count).unwrap()
}

fn bench_denoiser(
    criterion: &mut Criterion,
    name: &str,
    mut denoiser: Denoiser,
    sample_rate_hz: u32,
    samples: &[f32],
) {
    let channel_count = denoiser.channel_count();
    let mut denoised = vec![0.0; sample_rate_hz as usize / 100 * channel_count];
    let mut blocks = samples.chunks_exact(denoised.len()).cycle();
    criterion.bench_function(name, |bencher| {
        bencher.iter(|| {
            for block in blocks.by_ref().take(100) {
                let input = InputBuffer::interleaved(block, channel_count);
                let mut output = OutputBuffer::interleaved(&mut denoised, channel_count);
                denoiser.process_delayed_block(&input, &mut output).unwrap();
            }
        });
    });
}

fn bench_methods(criterion: &mut Criterion) {
    let speech = load_noisy_speech(48_000).noisy;
    for method in METHODS {
        let mut bench = |case: &str, denoiser, sample_rate_hz, samples: &[f32]| {
            bench_denoiser(
                criterion,
                &format!("{method}/{case}"),
                denoiser,
                sample_rate_hz,
                samples,
            );
        };
        for sample_rate_hz in [16_000, 44_100, 48_000] {
            let denoiser = create_denoiser(method, sample_rate_hz, 1);
            bench(
                &sample_rate_hz.to_string(),
                denoiser,
                sample_rate_hz,
                &load_noisy_speech(sample_rate_hz).noisy,
            );
        }
        bench(
            "stereo",
            create_denoiser(method, 48_000, 2),
            48_000,
            &interleave_channels(&[&speech, &speech]),
        );
        let low_latency = format!("{method} low-latency=true");
        bench(
            "low-latency",
            create_denoiser(&low_latency, 48_000, 1),
            48_000,
            &speech,
        );
        for (case, samples) in [
            ("silence", vec![0.0; 480]),
            ("denormals", vec![1e-40; 480]),
            ("quiet", apply_gain_db(&speech, -165.0)),
        ] {
            bench(case, create_denoiser(method, 48_000, 1), 48_000, &samples);
        }
        for instruction_set in InstructionSet::list_supported() {
            let mut denoiser = create_denoiser(method, 48_000, 1);
            denoiser.set_instruction_set(instruction_set);
            bench(instruction_set.name, denoiser, 48_000, &speech);
        }
    }
}

criterion_group!(benches, bench_methods);
criterion_main!(benches);
