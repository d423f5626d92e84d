//! WAV files, and recorded speech from Debian's packages.

use std::path::Path;

use crate::filters::filter_and_resample;
use crate::{add_signals, generate_pink_noise, scale_to_level};

/// The level of speech in the tests, in dBFS.
pub const SPEECH_DB: f32 = -26.0;

/// Returns a WAV file's interleaved samples and its format.
pub fn read_wav(path: impl AsRef<Path>) -> (Vec<f32>, hound::WavSpec) {
    let path = path.as_ref();
    let mut reader =
        hound::WavReader::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let spec = reader.spec();
    let full_scale = 2f32.powi(i32::from(spec.bits_per_sample) - 1);
    let samples = match spec.sample_format {
        hound::SampleFormat::Float => reader.samples::<f32>().map(Result::unwrap).collect(),
        hound::SampleFormat::Int => reader
            .samples::<i32>()
            .map(|sample| sample.unwrap() as f32 / full_scale)
            .collect(),
    };
    (samples, spec)
}

/// Writes interleaved samples as a 32-bit float WAV file.
pub fn write_wav(path: impl AsRef<Path>, samples: &[f32], sample_rate_hz: u32, channel_count: u16) {
    let spec = hound::WavSpec {
        channels: channel_count,
        sample_rate: sample_rate_hz,
        bits_per_sample: 32,
        sample_format: hound::SampleFormat::Float,
    };
    let mut writer = hound::WavWriter::create(path, spec).unwrap();
    for sample in samples {
        writer.write_sample(*sample).unwrap();
    }
    writer.finalize().unwrap();
}

/// Concatenates the recordings, removes their DC offset, and scales them to [`SPEECH_DB`].
fn load_recordings(paths: &[String], sample_rate_hz: u32) -> Vec<f32> {
    let (recordings, specs): (Vec<_>, Vec<_>) = paths.iter().map(read_wav).unzip();
    let high_pass = |hz| f32::from(hz > 20.0);
    let samples = filter_and_resample(
        &recordings.concat(),
        specs[0].sample_rate,
        sample_rate_hz,
        high_pass,
    );
    scale_to_level(&samples, SPEECH_DB)
}

/// About six seconds of clean, full-band female speech, from alsa-utils.
pub fn load_fullband_speech(sample_rate_hz: u32) -> Vec<f32> {
    let names = ["Front_Center", "Side_Left", "Rear_Right", "Side_Right"];
    load_recordings(
        &names.map(|name| format!("/usr/share/sounds/alsa/{name}.wav")),
        sample_rate_hz,
    )
}

/// Ten seconds of male speech with a bandwidth of 8 kHz, from pocketsphinx-testdata.
pub fn load_wideband_speech(sample_rate_hz: u32) -> Vec<f32> {
    let prefix = "/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb";
    load_recordings(
        &["0870", "0880"].map(|part| format!("{prefix}-{part}.wav")),
        sample_rate_hz,
    )
}

/// Skips to the first loud sample of `speech`, which is within a word.
pub fn trim_to_mid_word(speech: &[f32]) -> &[f32] {
    let start = speech.iter().position(|sample| sample.abs() > 0.15);
    &speech[start.expect("no sample exceeds 0.15")..]
}

pub struct NoisySpeech {
    pub clean: Vec<f32>,
    pub noisy: Vec<f32>,
}

/// Mixes [`load_fullband_speech`] with pink noise at 10 dB SNR.
pub fn load_noisy_speech(sample_rate_hz: u32) -> NoisySpeech {
    let clean = load_fullband_speech(sample_rate_hz);
    let noise = generate_pink_noise(1, clean.len(), sample_rate_hz, SPEECH_DB - 10.0);
    NoisySpeech {
        noisy: add_signals(&clean, &noise),
        clean,
    }
}
