//! Finds the scale of a float stream. Some programs store floats in the range of 16-bit or 24-bit
//! integers, which the denoiser would reject as invalid samples.

/// The fraction of the samples that may be outliers.
const OUTLIER_FRACTION: f64 = 0.001;
/// A sample up to this many octaves above the rest is a peak of the signal, not an outlier.
const MAX_PEAK_OCTAVES: usize = 4;
/// The biased exponent of the magnitudes from 1 to 2. Smaller overshoots are left to the limiter.
const UNIT_EXPONENT: usize = 127;
/// No program scales above 2^31, so larger values are invalid.
const MAX_EXPONENT: usize = UNIT_EXPONENT + 32;

/// A histogram of the samples' binary exponents.
pub struct FloatRange {
    counts: [u64; 256],
}

impl FloatRange {
    pub fn new() -> Self {
        Self { counts: [0; 256] }
    }

    pub fn add_block(&mut self, samples: &[f32]) {
        for sample in samples {
            self.counts[usize::from((sample.to_bits() >> 23) as u8)] += 1;
        }
    }

    /// The power of two that brings the peaks below 1, or 1 if they are below 2.
    pub fn compute_scale(&self) -> f32 {
        // Exponent 0 is digital silence.
        let counts = &self.counts[..=MAX_EXPONENT];
        let max_outlier_count = (OUTLIER_FRACTION * counts[1..].iter().sum::<u64>() as f64) as u64;
        let mut larger_count = 0;
        let bulk_exponent = counts.iter().rposition(|count| {
            larger_count += count;
            larger_count > max_outlier_count
        });
        let max_peak_exponent = (bulk_exponent.unwrap_or(0) + MAX_PEAK_OCTAVES).min(MAX_EXPONENT);
        match counts[..=max_peak_exponent]
            .iter()
            .rposition(|count| *count > 0)
        {
            Some(exponent) if exponent > UNIT_EXPONENT => {
                0.5f32.powi((exponent - UNIT_EXPONENT + 1) as i32)
            }
            _ => 1.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_scale(amplitude: f32, outliers: &[f32]) -> f32 {
        let mut range = FloatRange::new();
        range.add_block(&Vec::from_iter(
            (0..10_000).map(|index| amplitude * (index as f32).sin()),
        ));
        range.add_block(outliers);
        range.compute_scale()
    }

    #[test]
    fn scale_follows_the_signal_and_ignores_outliers() {
        assert_eq!(compute_scale(0.0, &[]), 1.0);
        assert_eq!(compute_scale(1.9, &[]), 1.0);
        assert_eq!(
            compute_scale(0.5, &[1e30, f32::NAN, f32::INFINITY, 5000.0]),
            1.0
        );
        assert_eq!(compute_scale(30_000.0, &[1e30]), 1.0 / 32_768.0);
        assert_eq!(compute_scale(4000.0, &[30_000.0]), 1.0 / 32_768.0);
    }
}
