//! Any bytes are rejected, or are a model whose output is finite.

#![no_main]

use std::sync::Arc;

use wienerdenoise_dsp::model::Model;
use wienerdenoise_dsp::{Denoiser, DenoiserConfig};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Model::from_bytes(bytes);
    // A correct length and checksum let mutations reach the parser.
    let Some((header, payload)) = bytes.split_at_checked(20) else {
        return;
    };
    let fields = [payload.len() as u32, crc32fast::hash(payload)].map(u32::to_le_bytes);
    let Ok(model) = Model::from_bytes(&[&header[..12], fields.as_flattened(), payload].concat())
    else {
        return;
    };
    let model = Arc::new(model);
    let chirp: Vec<f32> = (0..700)
        .map(|index| ((index * index) as f32).sin())
        .collect();
    for settings in [
        "",
        "solver=pseudo-inverse stages=4",
        "method=decision-directed",
    ] {
        if let Ok(config) = DenoiserConfig::new(settings.parse().unwrap(), Some(model.clone())) {
            let denoised = Denoiser::new(&config, 8000, 1)
                .unwrap()
                .denoise_clip(&chirp);
            assert!(denoised.iter().all(|sample| sample.is_finite()));
        }
    }
});
