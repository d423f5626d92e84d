//! Denoises a 16-bit WAV file block by block, and prints the statistics.
//!
//! ```sh
//! cargo run --release --example denoise_wav -- noisy.wav clean.wav max-reduction=20
//! ```

use std::error::Error;

use wienerdenoise_dsp::{Denoiser, DenoiserConfig};

const FULL_SCALE: f32 = 32_768.0;
const BLOCK_SAMPLES: usize = 4096;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input_path, output_path, settings @ ..] = &arguments[..] else {
        return Err("usage: denoise_wav IN OUT [NAME=VALUE]...".into());
    };
    let mut reader = hound::WavReader::open(input_path)?;
    let spec = reader.spec();
    let noisy = reader
        .samples::<i16>()
        .map(|sample| sample.map(|sample| f32::from(sample) / FULL_SCALE))
        .collect::<Result<Vec<f32>, _>>()?;

    let config = DenoiserConfig::new(settings.join(" ").parse()?, None)?;
    let mut denoiser = Denoiser::new(&config, spec.sample_rate, spec.channels.into())?;
    let mut denoised = Vec::new();
    for block in noisy.chunks(BLOCK_SAMPLES * denoiser.channel_count()) {
        denoiser.denoise_block(block, &mut denoised);
    }
    denoiser.denoise_remainder(&mut denoised);

    let mut writer = hound::WavWriter::new(
        std::io::BufWriter::new(std::fs::File::create_new(output_path)?),
        spec,
    )?;
    for sample in denoised {
        writer.write_sample((sample * FULL_SCALE).round() as i16)?;
    }
    writer.finalize()?;
    let statistics = denoiser.take_statistics();
    println!(
        "Reduced the level by {:.1} dB. The mean voice probability is {:.2}.",
        statistics.reduction_db(),
        statistics.voice_probability()
    );
    Ok(())
}
