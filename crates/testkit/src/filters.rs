//! Zero-phase filtering and resampling with one long FFT.

use realfft::RealFftPlanner;

pub fn apply_band_pass(
    samples: &[f32],
    sample_rate_hz: u32,
    (low_hz, high_hz): (f32, f32),
) -> Vec<f32> {
    apply_filter(samples, sample_rate_hz, |hz| {
        f32::from((low_hz..high_hz).contains(&hz))
    })
}

/// `gain` maps a frequency in hertz to its gain.
pub fn apply_filter(samples: &[f32], sample_rate_hz: u32, gain: impl Fn(f32) -> f32) -> Vec<f32> {
    filter_and_resample(samples, sample_rate_hz, sample_rate_hz, gain)
}

pub fn resample(samples: &[f32], input_rate_hz: u32, output_rate_hz: u32) -> Vec<f32> {
    if input_rate_hz == output_rate_hz {
        return samples.to_vec();
    }
    filter_and_resample(samples, input_rate_hz, output_rate_hz, |_| 1.0)
}

/// Pads to whole seconds, transforms at the input rate, and transforms back at the output rate.
pub(crate) fn filter_and_resample(
    samples: &[f32],
    input_rate_hz: u32,
    output_rate_hz: u32,
    gain: impl Fn(f32) -> f32,
) -> Vec<f32> {
    let seconds = samples.len() / input_rate_hz as usize + 1;
    let mut planner = RealFftPlanner::new();
    let forward = planner.plan_fft_forward(seconds * input_rate_hz as usize);
    let inverse = planner.plan_fft_inverse(seconds * output_rate_hz as usize);
    let mut padded = forward.make_input_vec();
    let mut input_bins = forward.make_output_vec();
    padded[..samples.len()].copy_from_slice(samples);
    forward.process(&mut padded, &mut input_bins).unwrap();
    let mut output_bins = inverse.make_input_vec();
    for index in 0..output_bins.len().min(input_bins.len()) - 1 {
        output_bins[index] =
            input_bins[index] * gain(index as f32 / seconds as f32) / padded.len() as f32;
    }
    let mut output = inverse.make_output_vec();
    inverse.process(&mut output_bins, &mut output).unwrap();
    output.truncate(samples.len() * output_rate_hz as usize / input_rate_hz as usize);
    output
}
