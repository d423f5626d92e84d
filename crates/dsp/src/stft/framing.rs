//! The windows, hop and FFT size of an STFT.

use super::window::WindowPair;

/// The approximate bin spacing at every sample rate, so that one model serves all rates.
pub const BIN_HZ: u32 = 50;

const LOW_LATENCY_HOPS_PER_SECOND: usize = 250;

/// Custom STFT parameters cannot reconstruct a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum FramingError {
    #[error(
        "expected 0 < hop_samples <= window_samples <= fft_size and an even fft_size, found \
         hop_samples={hop_samples}, window_samples={window_samples}, fft_size={fft_size}"
    )]
    InvalidSizes {
        hop_samples: usize,
        window_samples: usize,
        fft_size: usize,
    },
    #[error("the sum of the overlapping windows is zero at sample {index}")]
    ZeroWindowSum { index: usize },
}

/// The parameters of an STFT with perfect reconstruction.
#[derive(Clone, Debug)]
pub struct Framing {
    windows: WindowPair,
    hop_samples: usize,
    fft_size: usize,
}

impl Framing {
    /// Analyzes with `window`, and synthesizes with its least-squares dual.
    pub fn new(window: &[f64], hop_samples: usize, fft_size: usize) -> Result<Self, FramingError> {
        let window_samples = window.len();
        if !(1..=window_samples).contains(&hop_samples)
            || fft_size < window_samples
            || !fft_size.is_multiple_of(2)
        {
            return Err(FramingError::InvalidSizes {
                hop_samples,
                window_samples,
                fft_size,
            });
        }
        let windows = WindowPair::from_shapes(window, window, hop_samples);
        if let Some(index) = windows
            .synthesis
            .iter()
            .position(|weight| !weight.is_finite())
        {
            return Err(FramingError::ZeroWindowSum { index });
        }
        Ok(Self {
            windows,
            hop_samples,
            fft_size,
        })
    }

    /// The denoiser's framing: a 20 ms analysis window with a 10 ms hop or, for `low_latency`, a
    /// 4 ms hop and an 8 ms synthesis window.
    pub fn for_rate(sample_rate_hz: u32, low_latency: bool) -> Self {
        let window_samples = (sample_rate_hz / (2 * BIN_HZ)) as usize * 2;
        let hop_samples = if low_latency {
            sample_rate_hz as usize / LOW_LATENCY_HOPS_PER_SECOND
        } else {
            window_samples / 2
        };
        Self {
            windows: WindowPair::from_sine_ramps(window_samples, hop_samples),
            hop_samples,
            fft_size: find_fast_fft_size(window_samples),
        }
    }

    /// The analysis window, scaled to unit energy.
    pub fn analysis_window(&self) -> &[f32] {
        &self.windows.analysis
    }

    /// The synthesis window, which is aligned with the end of the analysis window.
    pub fn synthesis_window(&self) -> &[f32] {
        &self.windows.synthesis
    }

    /// The distance between consecutive frames.
    pub fn hop_samples(&self) -> usize {
        self.hop_samples
    }

    /// The transform length. Zeros follow the analysis window if it is shorter.
    pub fn fft_size(&self) -> usize {
        self.fft_size
    }

    /// The number of bins from 0 Hz to the Nyquist frequency, inclusive.
    pub fn bin_count(&self) -> usize {
        self.fft_size / 2 + 1
    }

    /// The maximum time between a sample's input and its output. Every host's latency is this.
    pub(crate) fn latency_samples(&self) -> usize {
        self.windows.synthesis.len() - 1
    }
}

/// Finds the first multiple of 16 from `min_size` that has no prime factor above 7.
fn find_fast_fft_size(min_size: usize) -> usize {
    let mut size = min_size.max(1).next_multiple_of(16);
    loop {
        let mut remainder = size;
        for prime in [2, 3, 5, 7] {
            while remainder.is_multiple_of(prime) {
                remainder /= prime;
            }
        }
        if remainder == 1 {
            return size;
        }
        size += 16;
    }
}

/// The frequency and time resolution of an STFT at one sample rate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StftResolution {
    pub bin_count: usize,
    pub bin_hz: f32,
    pub hop_seconds: f32,
    pub sample_rate_hz: u32,
}

impl StftResolution {
    pub fn new(framing: &Framing, sample_rate_hz: u32) -> Self {
        Self {
            bin_count: framing.bin_count(),
            bin_hz: sample_rate_hz as f32 / framing.fft_size as f32,
            hop_seconds: framing.hop_samples as f32 / sample_rate_hz as f32,
            sample_rate_hz,
        }
    }

    /// Computes the weight of a new frame in an exponential moving average.
    pub fn compute_smoothing_coefficient(&self, time_constant_seconds: f32) -> f32 {
        -(-self.hop_seconds / time_constant_seconds).exp_m1()
    }

    /// Converts a duration to the nearest number of frames.
    pub fn count_frames(&self, seconds: f32) -> u32 {
        (seconds / self.hop_seconds).round() as u32
    }
}
