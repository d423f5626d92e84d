//! Moving averages.

/// The arithmetic mean of the first values, then an exponential moving average. It has no
/// start-up bias.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunningMean {
    mean: f32,
    /// The weight of the next value: 1/n, but at least `min_coefficient`.
    coefficient: f32,
    min_coefficient: f32,
}

impl RunningMean {
    pub fn new(min_coefficient: f32) -> Self {
        Self {
            mean: 0.0,
            coefficient: 1.0,
            min_coefficient,
        }
    }

    /// Adds `value` and returns the new mean.
    #[inline(always)]
    pub fn add_value(&mut self, value: f32) -> f32 {
        self.mean += self.coefficient * (value - self.mean);
        self.coefficient = (self.coefficient / (1.0 + self.coefficient)).max(self.min_coefficient);
        self.mean
    }

    pub fn reset_state(&mut self) {
        *self = Self::new(self.min_coefficient);
    }
}

/// The weights of an exponential moving average that is divided by the sum of its weights so far.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BiasCorrectedAverage {
    decay: f32,
    weight_sum: f32,
}

impl BiasCorrectedAverage {
    pub fn new(coefficient: f32) -> Self {
        Self {
            decay: 1.0 - coefficient,
            weight_sum: 0.0,
        }
    }

    /// Counts a value, and returns its weight w in `mean += w * (value - mean)`.
    #[inline(always)]
    pub fn compute_next_weight(&mut self) -> f32 {
        self.weight_sum = self.weight_sum * self.decay + 1.0;
        1.0 / self.weight_sum
    }

    pub fn reset_state(&mut self) {
        self.weight_sum = 0.0;
    }
}
