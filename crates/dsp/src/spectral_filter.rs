//! Applies an estimator's filter to a spectrum. This is the only place where `max-reduction`,
//! `bypass` and `output-removed` act.

use fearless_simd::prelude::*;

use crate::settings::{GainSettings, MethodDefaults};
use crate::simd::{AlignedChunk, LANES, Vector, splat};
use crate::stft::{ComplexChunk, ComplexVector, MIN_POWER, Spectrum, SpectrumHistory};

/// The complex weights of X[t, k], X[t − 1, k], X[t − 2, k], X[t, k − 1] and X[t, k + 1], in that
/// order, for sixteen bins k. Their weighted sum is the pre-filtered spectrum X̃. Any phase
/// correction between frames or bins is part of the weights.
pub(crate) type PrefilterTaps = [ComplexChunk; 5];

/// The output of an estimator, before the limit and the mix.
#[derive(Clone, Copy)]
pub(crate) enum SpectralFilter<'a> {
    /// A gain G for every bin.
    RealGain(&'a [AlignedChunk]),
    /// A complex pre-filter on the lowest `taps.len()` chunks of bins, then a gain for every bin.
    Complex {
        gains: &'a [AlignedChunk],
        taps: &'a [PrefilterTaps],
    },
}

/// The attenuation limit, and the mix of the input with the denoised signal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OutputMix {
    /// g = 10^(−`max-reduction`/20).
    min_gain: f32,
    /// The weight of the input in the output.
    dry: f32,
    /// The weight of the denoised signal in the output.
    wet: f32,
}

impl OutputMix {
    pub fn new(settings: &GainSettings, defaults: MethodDefaults) -> Self {
        let max_reduction_db = settings
            .max_reduction_db
            .unwrap_or(defaults.max_reduction_db);
        let wet = if settings.bypass {
            0.0
        } else if settings.output_removed {
            -1.0
        } else {
            1.0
        };
        Self {
            min_gain: 10f64.powf(-max_reduction_db / 20.0) as f32,
            dry: f32::from(settings.bypass || settings.output_removed),
            wet,
        }
    }

    /// Whether the output equals the input for every filter.
    pub fn is_unity_gain(&self) -> bool {
        self.dc_gain() == 1.0 && (self.wet == 0.0 || self.min_gain == 1.0)
    }

    /// The gain of the DC offset, which is never speech and so has the maximum attenuation.
    pub fn dc_gain(&self) -> f32 {
        self.dry + self.wet * self.min_gain
    }

    /// dry + wet·max(G, g).
    #[inline(always)]
    fn apply_to_gain<S: Simd>(&self, gain: Vector<S>) -> Vector<S> {
        gain.max(self.min_gain)
            .mul_add(self.wet, splat(gain.simd, self.dry))
    }

    /// dry·X + wet·Y, where Y = max(G, g)·(g·X + (1 − g)·X̃), scaled up to a magnitude of at least
    /// g·|X|. For g = 1, Y = X.
    #[inline(always)]
    fn apply_to_prefiltered<S: Simd>(
        &self,
        gain: Vector<S>,
        input: ComplexVector<S>,
        prefiltered: ComplexVector<S>,
    ) -> ComplexVector<S> {
        let g = self.min_gain;
        let blended = ComplexVector {
            re: input.re.mul_add(g, prefiltered.re * (1.0 - g)),
            im: input.im.mul_add(g, prefiltered.im * (1.0 - g)),
        };
        let magnitude_ratio = (input.norm_sqr() / (blended.norm_sqr() + MIN_POWER)).sqrt();
        let wet_gain = gain.max(g).max(magnitude_ratio * g) * self.wet;
        ComplexVector {
            re: blended.re.mul_add(wet_gain, input.re * self.dry),
            im: blended.im.mul_add(wet_gain, input.im * self.dry),
        }
    }
}

impl SpectralFilter<'_> {
    /// Writes the filtered, limited and mixed spectrum of one channel to `output`.
    #[inline(always)]
    pub fn apply_to_spectrum<S: Simd>(
        self,
        simd: S,
        mix: OutputMix,
        input: &SpectrumHistory,
        output: &mut Spectrum,
    ) {
        let (gains, taps) = match self {
            Self::RealGain(gains) => (gains, &[][..]),
            Self::Complex { gains, taps } => (gains, taps),
        };
        let gains = &gains[..output.chunk_count()];
        for (index, (gain, taps)) in gains.iter().zip(taps).enumerate() {
            let bins = input.current.load_chunk(simd, index);
            let prefiltered = apply_prefilter(simd, taps, input, index);
            output.store_chunk(
                index,
                mix.apply_to_prefiltered(gain.load(simd), bins, prefiltered),
            );
        }
        for (index, gain) in gains.iter().enumerate().skip(taps.len()) {
            let bins = input.current.load_chunk(simd, index);
            output.store_chunk(index, bins.scale(mix.apply_to_gain(gain.load(simd))));
        }
    }
}

#[inline(always)]
fn apply_prefilter<S: Simd>(
    simd: S,
    taps: &PrefilterTaps,
    input: &SpectrumHistory,
    chunk_index: usize,
) -> ComplexVector<S> {
    let first_bin = (chunk_index * LANES) as isize;
    let tap_inputs = [
        input.current.load_chunk(simd, chunk_index),
        input.lag1.load_chunk(simd, chunk_index),
        input.lag2.load_chunk(simd, chunk_index),
        input.current.load_bins(simd, first_bin - 1),
        input.current.load_bins(simd, first_bin + 1),
    ];
    let mut sum = ComplexChunk::default().load(simd);
    for (tap, bins) in taps.iter().zip(tap_inputs) {
        sum = bins.mul_add(tap.load(simd), sum);
    }
    sum
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use num_complex::Complex32;
    use wienerdenoise_testkit::generate_white_noise;

    use super::*;
    use crate::settings::Settings;

    const CHUNK_COUNT: usize = 3;

    fn create_mix(settings: &str) -> OutputMix {
        let settings: Settings = settings.parse().unwrap();
        OutputMix::new(
            &GainSettings::from(&settings),
            MethodDefaults::DECISION_DIRECTED,
        )
    }

    fn generate_chunk(seed: u64) -> ComplexChunk {
        let values = generate_white_noise(seed, 2 * LANES);
        ComplexChunk {
            re: AlignedChunk(values[..LANES].try_into().unwrap()),
            im: AlignedChunk(values[LANES..].try_into().unwrap()),
        }
    }

    fn generate_history() -> SpectrumHistory {
        let mut history = SpectrumHistory::zeros(CHUNK_COUNT * LANES);
        for frame in 0..3 {
            history.advance_frame();
            for index in 0..CHUNK_COUNT {
                let chunk = generate_chunk(10 * frame + index as u64);
                dispatch!(Level::new(), simd => history.current.store_chunk(index, chunk.load(simd)));
            }
        }
        history
    }

    fn apply_filter(filter: SpectralFilter, settings: &str, input: &SpectrumHistory) -> Spectrum {
        let mut output = Spectrum::zeros(CHUNK_COUNT * LANES);
        let mix = create_mix(settings);
        dispatch!(Level::new(), simd => filter.apply_to_spectrum(simd, mix, input, &mut output));
        output
    }

    #[test]
    fn real_gains_are_limited_and_mixed() {
        let input = generate_history();
        for (settings, gain, expected) in [
            ("max-reduction=6", 0.1, 0.501),
            ("max-reduction=40", 0.1, 0.1),
            ("output-removed=true", 0.75, 0.25),
            ("output-removed=true bypass=true", 0.75, 1.0),
        ] {
            let gains = [AlignedChunk([gain; LANES]); CHUNK_COUNT];
            let output = apply_filter(SpectralFilter::RealGain(&gains), settings, &input);
            let ratio = output.bin(20) / input.current.bin(20);
            assert!((ratio - expected).norm() < 5e-4, "{settings}: {ratio}");
        }
    }

    #[test]
    fn complex_filter_matches_its_equation() {
        let input = generate_history();
        let gains = [AlignedChunk([0.3; LANES]); CHUNK_COUNT];
        let taps: [PrefilterTaps; 2] =
            [100, 200].map(|seed| std::array::from_fn(|tap| generate_chunk(seed + tap as u64)));
        for max_reduction_db in [0.0f32, 6.0, 30.0] {
            let filter = SpectralFilter::Complex {
                gains: &gains,
                taps: &taps,
            };
            let output = apply_filter(filter, &format!("max-reduction={max_reduction_db}"), &input);
            let g = 10f32.powf(-max_reduction_db / 20.0);
            for bin in 0..CHUNK_COUNT * LANES {
                let current = input.current.bin(bin);
                let prefiltered = taps.get(bin / LANES).map_or(current, |taps| {
                    let lower = bin
                        .checked_sub(1)
                        .map_or(Complex32::ZERO, |bin| input.current.bin(bin));
                    let upper = input.current.bin(bin + 1);
                    let lane = bin % LANES;
                    taps.iter()
                        .zip([
                            current,
                            input.lag1.bin(bin),
                            input.lag2.bin(bin),
                            lower,
                            upper,
                        ])
                        .map(|(tap, value)| Complex32::new(tap.re.0[lane], tap.im.0[lane]) * value)
                        .sum()
                });
                let unlimited = g.max(0.3) * (g * current + (1.0 - g) * prefiltered);
                let expected = unlimited * (g * current.norm() / unlimited.norm()).max(1.0);
                assert!((output.bin(bin) - expected).norm() < 1e-4, "bin {bin}");
            }
        }
    }
}
