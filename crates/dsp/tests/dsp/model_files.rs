//! Released model formats load, and invalid files are rejected with their cause.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use proptest::prelude::*;
use wienerdenoise_dsp::model::{MAX_FILE_BYTES, Model, load_model, serialize_gmm};
use wienerdenoise_dsp::{Denoiser, DenoiserConfig, Method, Settings};
use wienerdenoise_testkit::*;

const GMM: &[u8] = include_bytes!("fixtures/gmm-v1.model");
const NEURAL: &[u8] = include_bytes!("fixtures/neural-v1.model");
const DUAL_PATH: &[u8] = include_bytes!("../../models/dual_path.model");

fn update_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = crc32fast::hash(&bytes[20..]);
    bytes[16..20].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

fn create_auto_config(model: Model) -> DenoiserConfig {
    DenoiserConfig::new(Settings::default(), Some(Arc::new(model))).unwrap()
}

/// `golden.rs` checks the output of these files.
#[test]
fn version_1_files_load_completely_and_select_their_method() {
    for (bytes, method) in [(GMM, Method::Gmm), (NEURAL, Method::NeuralLight)] {
        assert_eq!(
            create_auto_config(Model::from_bytes(bytes).unwrap()).method(),
            method
        );
    }
    let Model::Gmm(gmm) = Model::from_bytes(GMM).unwrap() else {
        panic!("expected a GMM");
    };
    assert_eq!(gmm.speech_means.len(), 8);
    assert_eq!(gmm.noise_means.len(), 3);
    assert_eq!(gmm.bandwidth_hz(), 4000.0);
    assert!(serialize_gmm(gmm) == GMM);
}

#[test]
fn invalid_file_is_rejected_with_its_path_and_cause() {
    let patch_gmm = |offset: usize, bytes: &[u8]| {
        [&GMM[..offset], bytes, &GMM[offset + bytes.len()..]].concat()
    };
    let assert_rejected = |settings: &str, path: &Path, cause: &str| {
        let message = DenoiserConfig::load(settings.parse().unwrap(), Some(path))
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(path.to_str().unwrap()) && message.contains(cause),
            "{message}"
        );
    };
    let non_finite = patch_gmm(GMM.len() - 4, &f32::NAN.to_be_bytes());
    let directory = tempfile::tempdir().unwrap();
    for (bytes, settings, cause) in [
        (vec![], "", "truncated"),
        (GMM[..GMM.len() - 1].to_vec(), "", "truncated"),
        (NEURAL[..NEURAL.len() / 2].to_vec(), "", "truncated"),
        (
            b"RIFF....WAVEfmt and so on".to_vec(),
            "",
            "not a wienerdenoise model",
        ),
        (patch_gmm(8, &[99]), "", "newer"),
        ([GMM, &vec![0; MAX_FILE_BYTES]].concat(), "", "too large"),
        (update_checksum(non_finite.clone()), "", "non-finite"),
        (non_finite, "", "checksum"),
        (GMM.to_vec(), "method=neural", "gmm model"),
        (NEURAL.to_vec(), "method=gmm", "neural model"),
        (DUAL_PATH.to_vec(), "method=neural-light", "dual_path model"),
    ] {
        let path = directory.path().join("my.model");
        fs::write(&path, bytes).unwrap();
        assert_rejected(settings, &path, cause);
    }
    assert_rejected("", &directory.path().join("missing"), "No such file");
    assert_rejected("", directory.path(), "not a regular file");
}

#[test]
fn settings_that_the_model_was_not_trained_for_cause_a_warning() {
    let model = Arc::new(Model::from_bytes(NEURAL).unwrap());
    for (settings, expected) in [
        ("method=neural dereverb=true", "dereverb has no effect"),
        ("low-latency=true", "no network"),
    ] {
        let config = DenoiserConfig::new(settings.parse().unwrap(), Some(model.clone())).unwrap();
        assert!(
            config.warnings().concat().contains(expected),
            "{settings}: {:?}",
            config.warnings()
        );
    }
}

#[test]
fn auto_selects_the_small_network_only_for_plain_low_latency() {
    let dual_path = Arc::new(Model::from_bytes(DUAL_PATH).unwrap());
    for (settings, model, expected) in [
        ("", None, Method::Neural),
        ("low-latency=true", None, Method::NeuralLight),
        ("low-latency=true method=neural", None, Method::Neural),
        ("low-latency=true dereverb=true", None, Method::Neural),
        ("low-latency=true", Some(dual_path), Method::Neural),
    ] {
        let config = DenoiserConfig::new(settings.parse().unwrap(), model).unwrap();
        assert_eq!(config.method(), expected, "{settings}");
    }
}

#[test]
fn equal_models_share_their_memory() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, NEURAL).unwrap();
    assert!(Arc::ptr_eq(
        &load_model(file.path()).unwrap(),
        &load_model(file.path()).unwrap()
    ));
}

proptest! {
    #![proptest_config(create_seeded_config(200))]

    #[test]
    fn mutated_model_is_rejected_or_gives_finite_output(
        file_index in 0..3usize,
        mutations in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let mut bytes = [GMM, NEURAL, DUAL_PATH][file_index].to_vec();
        for (index, value) in mutations {
            *index.get_mut(&mut bytes[20..]) = value;
        }
        if let Ok(model) = Model::from_bytes(&update_checksum(bytes)) {
            let mut denoiser = Denoiser::new(&create_auto_config(model), 16_000, 1).unwrap();
            let denoised = denoiser.denoise_clip(&generate_white_noise(1, 3000));
            prop_assert!(denoised.iter().all(|sample| sample.is_finite()));
        }
    }
}
