//! The public names, and the output of release 0.1.0.
//!
//! Each file in `fixtures/golden` has every 97th sample of that release's output for
//! [`create_input`], as little-endian `f32`. A fixture changes only if its method's sound is meant
//! to change.

use std::path::Path;

use wienerdenoise_dsp::{Denoiser, DenoiserConfig, InstructionSet, Param, ParamType};
use wienerdenoise_testkit::*;

const FIXTURE_STRIDE: usize = 97;
/// Instruction sets differ in the rounding of multiply-adds.
const MIN_FLOAT_AGREEMENT_DB: f32 = 110.0;
/// Such a rounding difference can change a quantized activation by one step.
const MIN_NETWORK_AGREEMENT_DB: f32 = 60.0;

struct GoldenCase {
    fixture: &'static str,
    settings: &'static str,
    model: Option<&'static str>,
    sample_rate_hz: u32,
    channel_count: usize,
}

impl GoldenCase {
    fn new(
        fixture: &'static str,
        settings: &'static str,
        sample_rate_hz: u32,
        channel_count: usize,
    ) -> Self {
        Self {
            fixture,
            settings,
            model: None,
            sample_rate_hz,
            channel_count,
        }
    }

    fn with_model(self, file_name: &'static str) -> Self {
        Self {
            model: Some(file_name),
            ..self
        }
    }

    fn assert_agreement(&self, min_agreement_db: f32) {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/dsp/fixtures");
        let bytes = std::fs::read(directory.join(format!("golden/{}.f32", self.fixture))).unwrap();
        let expected: Vec<f32> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|bytes| f32::from_le_bytes(*bytes))
            .collect();
        let model_path = self.model.map(|file_name| directory.join(file_name));
        let config =
            DenoiserConfig::load(self.settings.parse().unwrap(), model_path.as_deref()).unwrap();
        let input = create_input(self.sample_rate_hz, self.channel_count);
        for instruction_set in InstructionSet::list_supported() {
            let mut denoiser =
                Denoiser::new(&config, self.sample_rate_hz, self.channel_count).unwrap();
            denoiser.set_instruction_set(instruction_set);
            let actual: Vec<f32> = denoiser
                .denoise_clip(&input)
                .into_iter()
                .step_by(FIXTURE_STRIDE)
                .collect();
            let agreement_db = measure_snr_db(&expected, &actual);
            println!(
                "{} on {}: {agreement_db:.1} dB",
                self.fixture, instruction_set.name
            );
            assert!(
                agreement_db > min_agreement_db,
                "{} on {}: {agreement_db} dB",
                self.fixture,
                instruction_set.name
            );
        }
    }
}

/// Recorded speech in recorded noise. It uses no random numbers or filters, so that it cannot
/// change with a dependency. The second channel is the first one reversed.
fn create_input(sample_rate_hz: u32, channel_count: usize) -> Vec<f32> {
    let read_recording = |name| read_wav(format!("/usr/share/sounds/alsa/{name}.wav")).0;
    let speech = [read_recording("Front_Center"), read_recording("Side_Left")].concat();
    let noisy: Vec<f32> = speech
        .iter()
        .zip(read_recording("Noise").iter().cycle())
        .map(|(speech, noise)| speech + 0.5 * noise)
        .step_by(48_000 / sample_rate_hz as usize)
        .collect();
    let reversed: Vec<f32> = noisy.iter().rev().copied().collect();
    interleave_channels(&[&noisy[..], &reversed][..channel_count])
}

#[test]
fn decision_directed_output_matches_the_release() {
    let custom = "method=decision-directed smoothing=0.9 floor=-20 beta=2 gamma=0.5 max-reduction=9 output-removed=true low-latency=true";
    for case in [
        GoldenCase::new("decision-directed", "method=decision-directed", 48_000, 1),
        GoldenCase::new("decision-directed-custom", custom, 44_100, 2),
        GoldenCase::new(
            "decision-directed-v1-model",
            "method=decision-directed",
            16_000,
            1,
        )
        .with_model("gmm-v1.model"),
    ] {
        case.assert_agreement(MIN_FLOAT_AGREEMENT_DB);
    }
}

#[test]
fn pseudo_inverse_output_matches_the_release() {
    for case in [
        GoldenCase::new(
            "pseudo-inverse",
            "method=gmm solver=pseudo-inverse",
            48_000,
            1,
        ),
        GoldenCase::new(
            "pseudo-inverse-v1-model",
            "solver=pseudo-inverse stages=3",
            16_000,
            1,
        )
        .with_model("gmm-v1.model"),
    ] {
        case.assert_agreement(MIN_FLOAT_AGREEMENT_DB);
    }
}

#[test]
fn non_negative_output_matches_its_fixtures() {
    for case in [
        GoldenCase::new("non-negative", "method=gmm", 48_000, 1),
        GoldenCase::new(
            "non-negative-v1-model",
            "stages=3 low-latency=true",
            16_000,
            2,
        )
        .with_model("gmm-v1.model"),
    ] {
        case.assert_agreement(MIN_FLOAT_AGREEMENT_DB);
    }
}

#[test]
fn band_gru_output_matches_the_release() {
    for case in [
        GoldenCase::new("band-gru", "method=neural-light", 48_000, 1),
        GoldenCase::new(
            "band-gru-low-latency",
            "method=neural-light low-latency=true",
            44_100,
            2,
        ),
        GoldenCase::new("band-gru-v1-model", "method=neural", 16_000, 1)
            .with_model("neural-v1.model"),
    ] {
        case.assert_agreement(MIN_NETWORK_AGREEMENT_DB);
    }
}

#[test]
fn setting_names_ranges_defaults_and_order_are_stable() {
    let describe_param = |param: Param| {
        let spec = param.spec();
        let values = match spec.param_type {
            ParamType::Float { min, max } => format!("float {min}..{max}"),
            ParamType::Integer { min, max } => format!("integer {min}..{max}"),
            ParamType::Boolean => "boolean".into(),
            ParamType::Choice(choices) => choices
                .iter()
                .map(|choice| choice.name)
                .collect::<Vec<_>>()
                .join("|"),
        };
        let mutability = if spec.is_runtime_mutable {
            "runtime"
        } else {
            "structural"
        };
        format!(
            "{}={} {values} {mutability}",
            spec.name,
            param.format_value(spec.default)
        )
    };
    assert_eq!(
        Param::ALL.map(describe_param),
        [
            "method=auto auto|decision-directed|gmm|neural|neural-light structural",
            "smoothing=-1 float -1..0.999 runtime",
            "floor=-30 float -60..0 runtime",
            "beta=1 float 0.1..10 runtime",
            "gamma=1 float 0.1..4 runtime",
            "max-reduction=-1 float -1..100 runtime",
            "stages=2 integer 1..4 structural",
            "solver=non-negative non-negative|pseudo-inverse structural",
            "bypass=false boolean runtime",
            "output-removed=false boolean runtime",
            "low-latency=false boolean structural",
            "isolate-voice=false boolean runtime",
            "dereverb=false boolean runtime",
            "per-channel=false boolean structural",
        ]
    );
}
