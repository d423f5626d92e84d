//! Input level, output level and voice activity over an interval.

/// Sums over an interval of output and the input that it came from.
///
/// Add two with `+=` to get the statistics of both intervals.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    /// The number of samples in all channels together.
    pub(crate) sample_count: u64,
    pub(crate) input_energy: f64,
    pub(crate) output_energy: f64,
    /// The sum over the samples of their frame's voice probability.
    pub(crate) voice_probability_sum: f64,
    pub(crate) voice_active_sample_count: u64,
}

impl Statistics {
    /// The level that is reported for digital silence and for an empty interval.
    pub const MIN_LEVEL_DB: f64 = -200.0;

    /// The RMS level of the input, in dBFS.
    pub fn input_level_db(&self) -> f64 {
        self.compute_level_db(self.input_energy)
    }

    /// The RMS level of the output, in dBFS.
    pub fn output_level_db(&self) -> f64 {
        self.compute_level_db(self.output_energy)
    }

    /// The input level minus the output level.
    pub fn reduction_db(&self) -> f64 {
        self.input_level_db() - self.output_level_db()
    }

    /// The mean voice probability, from 0 to 1.
    pub fn voice_probability(&self) -> f64 {
        self.compute_mean(self.voice_probability_sum)
    }

    /// The fraction of the interval in which the voice activity detector was on. It turns on after
    /// 20 ms of voice, and off 200 ms after the voice ends.
    pub fn voice_active_fraction(&self) -> f64 {
        self.compute_mean(self.voice_active_sample_count as f64)
    }

    fn compute_mean(&self, sum: f64) -> f64 {
        sum / self.sample_count.max(1) as f64
    }

    fn compute_level_db(&self, energy: f64) -> f64 {
        (10.0 * self.compute_mean(energy).log10()).max(Self::MIN_LEVEL_DB)
    }
}

impl std::ops::AddAssign for Statistics {
    fn add_assign(&mut self, other: Self) {
        self.sample_count += other.sample_count;
        self.input_energy += other.input_energy;
        self.output_energy += other.output_energy;
        self.voice_probability_sum += other.voice_probability_sum;
        self.voice_active_sample_count += other.voice_active_sample_count;
    }
}
