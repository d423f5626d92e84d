//! Any number of microphone channels to mono, at the level of the channel that a sound is on.
//!
//! A plain average attenuates a talker who is on one of n channels by a factor of n, and a plain sum
//! amplifies one who is on all of them. So channels are summed, and each is divided by the number of
//! channels that carry the same signal:
//!
//! ```text
//! weight[i] = polarity[i] / Σⱼ similarity(i, j)
//! ```
//!
//! The weights do not depend on the levels of independent channels, so a loud channel never
//! attenuates a quiet one.

use crate::sample_conversion::sanitize_sample;

/// Channels are compared on the first difference of their means over this many samples. At 48 kHz
/// that passes about 300 Hz to 2 kHz, where speech is strong and hum and hiss are weak.
const DECIMATION_SAMPLES: usize = 16;
const DECIMATED_SAMPLES_PER_BLOCK: usize = 16;
/// The weights are recomputed after each block of this many samples.
const BLOCK_SAMPLES: usize = DECIMATION_SAMPLES * DECIMATED_SAMPLES_PER_BLOCK;
const COVARIANCE_TIME_CONSTANT_SECONDS: f32 = 1.0;
/// A block that is quieter than the average adapts the covariances more slowly, so that a pause does
/// not erase what speech has shown. This is the lowest relative speed.
const MIN_ADAPTATION_SPEED: f32 = 0.05;
/// The time constant of the weights, in samples.
const RAMP_SAMPLES: f32 = 512.0;
/// Ratios of covariance to the larger power. Up to the first, two channels count as independent.
const INDEPENDENT_RATIO: f32 = 0.2;
const DUPLICATE_RATIO: f32 = 0.6;
/// Channels with a stronger correlation than this are given the same polarity.
const MIN_POLARITY_CORRELATION: f32 = 0.8;
/// A channel that holds one non-zero value for this many blocks is stuck, and is left out.
const STUCK_BLOCK_COUNT: u32 = 4;
/// Added to each block's covariances, so that they do not become denormal.
const MIN_BLOCK_POWER: f32 = 1e-18;

#[derive(Clone, Debug)]
struct DownmixChannel {
    block: [f32; BLOCK_SAMPLES],
    /// The block in the comparison band, and the last mean before it.
    filtered: [f32; DECIMATED_SAMPLES_PER_BLOCK],
    previous_mean: f32,
    constant_block_count: u32,
    polarity: f32,
    /// The weight at the start of the block, and its change per sample.
    weight: f32,
    weight_slope: f32,
}

impl DownmixChannel {
    /// Stores `input` at `offset` of the block, and adds it to `output`, weighted.
    fn add_weighted(&mut self, input: &[f32], offset: usize, output: &mut [f32]) {
        let stored = &mut self.block[offset..][..output.len()];
        let input = &input[..output.len()];
        for index in 0..output.len() {
            stored[index] = sanitize_sample(input[index]);
            let weight = self.weight + self.weight_slope * (offset + index) as i32 as f32;
            output[index] += weight * stored[index];
        }
    }

    fn analyze_block(&mut self) {
        let groups = self.block.as_chunks::<DECIMATION_SAMPLES>().0;
        for (filtered, group) in self.filtered.iter_mut().zip(groups) {
            let mean = group.iter().sum::<f32>() / DECIMATION_SAMPLES as f32;
            *filtered = mean - self.previous_mean;
            self.previous_mean = mean;
        }
        let first_sample = self.block[0];
        let is_constant =
            first_sample != 0.0 && self.block.iter().all(|sample| *sample == first_sample);
        if is_constant {
            self.constant_block_count = self.constant_block_count.saturating_add(1);
            // The step from silence to the stuck value is not a signal.
            self.filtered.fill(0.0);
        } else {
            self.constant_block_count = 0;
        }
    }

    fn compute_block_covariance(&self, other: &Self) -> f32 {
        let products = self
            .filtered
            .iter()
            .zip(&other.filtered)
            .map(|(a, b)| a * b);
        products.sum::<f32>() + MIN_BLOCK_POWER
    }

    fn ramp_weight_to(&mut self, target: f32) {
        self.weight = sanitize_sample(self.weight + self.weight_slope * BLOCK_SAMPLES as f32);
        self.weight_slope = sanitize_sample(target - self.weight) / RAMP_SAMPLES;
    }
}

/// Mixes a microphone's channels to mono. Identical channels are averaged, independent ones are
/// summed, an inverted copy is inverted back, and a channel that is stuck at one value is left out.
///
/// Only [`new`](Self::new) allocates. The output does not depend on the block size.
#[derive(Clone, Debug)]
pub struct AdaptiveDownmixer {
    channels: Vec<DownmixChannel>,
    /// The smoothed covariance matrix of the filtered channels, in row-major order.
    covariances: Vec<f32>,
    smoothing_coefficient: f32,
    buffered_sample_count: usize,
}

impl AdaptiveDownmixer {
    /// Creates a downmixer that starts as a plain average.
    pub fn new(sample_rate_hz: u32, channel_count: usize) -> Self {
        let channel = DownmixChannel {
            block: [0.0; BLOCK_SAMPLES],
            filtered: [0.0; DECIMATED_SAMPLES_PER_BLOCK],
            previous_mean: 0.0,
            constant_block_count: 0,
            polarity: 1.0,
            weight: 1.0 / channel_count as f32,
            weight_slope: 0.0,
        };
        Self {
            channels: vec![channel; channel_count],
            covariances: vec![MIN_BLOCK_POWER; channel_count * channel_count],
            smoothing_coefficient: BLOCK_SAMPLES as f32
                / (COVARIANCE_TIME_CONSTANT_SECONDS * sample_rate_hz as f32),
            buffered_sample_count: 0,
        }
    }

    /// Fills `output` from the start of each input channel.
    ///
    /// # Panics
    /// If a channel is shorter than `output`.
    pub fn mix_channels(&mut self, inputs: &[impl AsRef<[f32]>], output: &mut [f32]) {
        output.fill(0.0);
        let mut start = 0;
        while start < output.len() {
            let offset = self.buffered_sample_count;
            let end = output.len().min(start + BLOCK_SAMPLES - offset);
            for (channel, input) in self.channels.iter_mut().zip(inputs) {
                channel.add_weighted(&input.as_ref()[start..end], offset, &mut output[start..end]);
            }
            self.buffered_sample_count = (offset + end - start) % BLOCK_SAMPLES;
            start = end;
            // A single channel keeps its weight of 1.
            if self.buffered_sample_count == 0 && self.channels.len() > 1 {
                self.channels
                    .iter_mut()
                    .for_each(DownmixChannel::analyze_block);
                self.update_covariances();
                self.update_weights();
            }
        }
    }

    fn get_covariance(&self, row: usize, column: usize) -> f32 {
        self.covariances[row * self.channels.len() + column]
    }

    fn update_covariances(&mut self) {
        let channel_count = self.channels.len();
        let block_power: f32 = self
            .channels
            .iter()
            .map(|channel| channel.compute_block_covariance(channel))
            .sum();
        let mean_power: f32 = (0..channel_count)
            .map(|index| self.get_covariance(index, index))
            .sum();
        let speed = (block_power / mean_power).clamp(MIN_ADAPTATION_SPEED, 1.0);
        let coefficient = speed * self.smoothing_coefficient;
        for row in 0..channel_count {
            for column in row..channel_count {
                let old = self.get_covariance(row, column);
                let block_covariance =
                    self.channels[row].compute_block_covariance(&self.channels[column]);
                let new = old + coefficient * (block_covariance - old);
                self.covariances[row * channel_count + column] = new;
                self.covariances[column * channel_count + row] = new;
            }
        }
    }

    fn update_weights(&mut self) {
        for index in 0..self.channels.len() {
            let polarity = self.find_polarity(index);
            let copy_count: f32 = (0..self.channels.len())
                .map(|other| self.compute_similarity(index, other))
                .sum();
            let channel = &mut self.channels[index];
            let is_stuck = channel.constant_block_count >= STUCK_BLOCK_COUNT;
            channel.polarity = polarity;
            channel.ramp_weight_to(if is_stuck { 0.0 } else { polarity / copy_count });
        }
    }

    /// 1 for the same signal at the same level, and 0 for an independent signal or weak crosstalk.
    fn compute_similarity(&self, first: usize, second: usize) -> f32 {
        let max_power = self
            .get_covariance(first, first)
            .max(self.get_covariance(second, second));
        let ratio = self.get_covariance(first, second).abs() / max_power;
        ratio
            * ((ratio - INDEPENDENT_RATIO) / (DUPLICATE_RATIO - INDEPENDENT_RATIO)).clamp(0.0, 1.0)
    }

    /// Follows the loudest correlated channel that is at least as loud. Without one, the polarity stays.
    fn find_polarity(&self, index: usize) -> f32 {
        let power = self.get_covariance(index, index);
        let mut polarity = self.channels[index].polarity;
        let mut leader_power = power;
        for (other, channel) in self.channels.iter().enumerate() {
            let other_power = self.get_covariance(other, other);
            let is_louder =
                other_power > leader_power || (other_power == leader_power && other < index);
            let covariance = self.get_covariance(index, other);
            if is_louder
                && covariance.abs() > MIN_POLARITY_CORRELATION * power.sqrt() * other_power.sqrt()
            {
                polarity = channel.polarity * covariance.signum();
                leader_power = other_power;
            }
        }
        polarity
    }
}

#[cfg(test)]
mod tests {
    use wienerdenoise_testkit::*;

    use super::*;

    const RATE: u32 = 48_000;
    const SECOND: usize = RATE as usize;

    fn mix(channels: &[&[f32]]) -> Vec<f32> {
        let mut output = vec![0.0; channels[0].len()];
        AdaptiveDownmixer::new(RATE, channels.len()).mix_channels(channels, &mut output);
        output
    }

    /// The gain of `signal` in `output`, with either polarity.
    fn measure_gain_db(signal: &[f32], output: &[f32]) -> f32 {
        let dot = |other: &[f32]| {
            signal
                .iter()
                .zip(other)
                .map(|(a, b)| f64::from(a * b))
                .sum::<f64>()
        };
        20.0 * (dot(output) / dot(signal)).abs().log10() as f32
    }

    fn generate_hiss(seed: u64, sample_count: usize) -> Vec<f32> {
        scale_to_level(&generate_white_noise(seed, sample_count), -80.0)
    }

    #[test]
    fn speech_keeps_its_level_whatever_the_other_channel_holds() {
        let NoisySpeech { clean, noisy } = load_noisy_speech(RATE);
        let count = noisy.len();
        let hum = scale_to_level(
            &add_signals(
                &generate_tone(50.0, count, RATE),
                &generate_tone(150.0, count, RATE),
            ),
            SPEECH_DB + 10.0,
        );
        let others = [
            ("copy", noisy.clone()),
            (
                "inverted copy",
                noisy.iter().map(|sample| -sample).collect(),
            ),
            ("silence", vec![0.0; count]),
            ("NaN", vec![f32::NAN; count]),
            ("stuck", vec![0.9; count]),
            ("hiss", generate_hiss(2, count)),
            ("hum", hum),
        ];
        for (name, other) in &others {
            for channels in [[noisy.as_slice(), other], [other, noisy.as_slice()]] {
                let output = mix(&channels);
                let gain_db = measure_gain_db(&clean, &output);
                println!("{name}: {gain_db:.2} dB");
                assert!(gain_db.abs() < 0.5, "{name}: {gain_db} dB");
                assert!(
                    *name == "hum"
                        || measure_level_db(&output[SECOND..])
                            < measure_level_db(&noisy[SECOND..]) + 0.5,
                    "{name}"
                );
            }
        }
    }

    #[test]
    fn a_quieter_second_talker_on_the_other_channel_loses_under_1_db() {
        let first = &load_wideband_speech(RATE)[..4 * SECOND];
        let second = &trim_to_mid_word(&load_fullband_speech(RATE))[..2 * SECOND].to_vec();
        for level_db in [-10.0, -20.0] {
            for crosstalk_db in [-200.0, -20.0, -12.0] {
                let second = apply_gain_db(second, level_db);
                let left = [first, &apply_gain_db(&second, crosstalk_db)].concat();
                let right = [apply_gain_db(first, crosstalk_db), second.clone()].concat();
                let output = mix(&[
                    &add_signals(&left, &generate_hiss(1, left.len())),
                    &add_signals(&right, &generate_hiss(2, left.len())),
                ]);
                let gains_db = [
                    measure_gain_db(first, &output),
                    measure_gain_db(&second[..SECOND], &output[first.len()..]),
                ];
                println!("level {level_db} dB, crosstalk {crosstalk_db} dB: {gains_db:.2?}");
                assert!(
                    gains_db.iter().all(|gain_db| (-1.0..2.0).contains(gain_db)),
                    "{gains_db:?}"
                );
            }
        }
    }

    #[test]
    fn simultaneous_talkers_on_separate_channels_keep_their_levels() {
        let first = &load_wideband_speech(RATE)[..5 * SECOND];
        let second = &load_fullband_speech(RATE)[..5 * SECOND];
        let output = mix(&[first, second]);
        for talker in [first, second] {
            assert!(measure_gain_db(talker, &output).abs() < 0.5);
        }
    }

    #[test]
    fn speech_keeps_its_level_on_one_several_or_all_of_eight_channels() {
        let voice = &load_fullband_speech(RATE)[..2 * SECOND];
        for active_channels in [7..8, 2..5, 0..8] {
            let channels: Vec<Vec<f32>> = (0..8)
                .map(|index| {
                    let gain_db = if active_channels.contains(&index) {
                        0.0
                    } else {
                        -200.0
                    };
                    add_signals(
                        &apply_gain_db(voice, gain_db),
                        &generate_hiss(index, voice.len()),
                    )
                })
                .collect();
            let output = mix(&channels.iter().map(Vec::as_slice).collect::<Vec<_>>());
            let gain_db = measure_gain_db(voice, &output);
            assert!(gain_db.abs() < 0.5, "{active_channels:?}: {gain_db} dB");
        }
    }

    #[test]
    fn one_channel_passes_unchanged_and_block_size_does_not_change_the_output() {
        let left = generate_pink_noise(1, 5000, RATE, -20.0);
        assert_eq!(mix(&[&left]), left);
        let right = add_signals(&left, &generate_pink_noise(2, 5000, RATE, -20.0));
        for block_samples in [1, 7, 256, 441] {
            let mut downmixer = AdaptiveDownmixer::new(RATE, 2);
            let mut output = vec![0.0; left.len()];
            for (index, block) in output.chunks_mut(block_samples).enumerate() {
                let start = index * block_samples;
                downmixer.mix_channels(&[&left[start..], &right[start..]], block);
            }
            assert_eq!(output, mix(&[&left, &right]));
        }
    }
}
