//! Conversion between the hosts' sample formats and `f32`, and validation of samples.

/// A sample format, in native byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleFormat {
    /// 32-bit float, with full scale at ±1.
    F32,
    /// 16-bit signed integer.
    S16,
    /// 32-bit signed integer.
    S32,
}

/// Samples with a magnitude below this (-200 dBFS) would have denormal powers.
const MIN_AMPLITUDE: f32 = 1e-10;
/// Samples with a magnitude above this (+48 dBFS) are invalid.
const MAX_AMPLITUDE: f32 = 256.0;

const S16_SCALE: f32 = 32_768.0;
const S32_SCALE: f32 = 2_147_483_648.0;

/// Returns 0 for NaN and for magnitudes below 1e-10 or above 256, and otherwise `sample`.
#[inline(always)]
pub fn sanitize_sample(sample: f32) -> f32 {
    if (sample.abs() >= MIN_AMPLITUDE) & (sample.abs() <= MAX_AMPLITUDE) {
        sample
    } else {
        0.0
    }
}

impl SampleFormat {
    /// The size of one sample.
    pub fn byte_count(self) -> usize {
        match self {
            Self::S16 => 2,
            Self::F32 | Self::S32 => 4,
        }
    }

    /// Fills `output` from every `stride`-th sample of `bytes`.
    #[inline(always)]
    pub(crate) fn decode_samples(self, bytes: &[u8], stride: usize, output: &mut [f32]) {
        match self {
            Self::F32 => gather_samples(bytes, stride, output, |sample| {
                sanitize_sample(f32::from_ne_bytes(sample))
            }),
            Self::S16 => gather_samples(bytes, stride, output, |sample| {
                f32::from(i16::from_ne_bytes(sample)) / S16_SCALE
            }),
            Self::S32 => gather_samples(bytes, stride, output, |sample| {
                i32::from_ne_bytes(sample) as f32 / S32_SCALE
            }),
        }
    }

    /// Writes `input` to every `stride`-th sample of `bytes`. Integers saturate.
    #[inline(always)]
    pub(crate) fn encode_samples(self, input: &[f32], bytes: &mut [u8], stride: usize) {
        match self {
            Self::F32 => scatter_samples(input, bytes, stride, f32::to_ne_bytes),
            Self::S16 => scatter_samples(input, bytes, stride, |sample| {
                (quantize_sample(sample, S16_SCALE, S16_SCALE - 1.0) as i16).to_ne_bytes()
            }),
            Self::S32 => scatter_samples(input, bytes, stride, |sample| {
                quantize_sample(sample, S32_SCALE, S32_SCALE.next_down()).to_ne_bytes()
            }),
        }
    }
}

/// Scales, saturates and rounds. Rust's saturating cast does not vectorize.
#[inline(always)]
#[allow(unsafe_code)]
fn quantize_sample(sample: f32, scale: f32, max_value: f32) -> i32 {
    let scaled = sample * scale;
    let scaled = if scaled > -scale { scaled } else { -scale };
    let scaled = if scaled < max_value {
        scaled
    } else {
        max_value
    };
    // SAFETY: the two comparisons exclude NaN and leave a value in the range of i32.
    unsafe { scaled.round_ties_even().to_int_unchecked() }
}

/// Mono and stereo have separate loops, because only a constant stride vectorizes.
#[inline(always)]
fn gather_samples<const N: usize>(
    bytes: &[u8],
    stride: usize,
    output: &mut [f32],
    decode: impl Fn([u8; N]) -> f32,
) {
    let samples = bytes.as_chunks::<N>().0;
    if stride == 1 {
        for (value, sample) in output.iter_mut().zip(samples) {
            *value = decode(*sample);
        }
    } else if let Some((last, leading)) = output.split_last_mut() {
        // The last stride can extend past the end of `bytes`.
        *last = decode(samples[leading.len() * stride]);
        if stride == 2 {
            for (value, pair) in leading.iter_mut().zip(samples.as_chunks::<2>().0) {
                *value = decode(pair[0]);
            }
        } else {
            for (value, group) in leading.iter_mut().zip(samples.chunks_exact(stride)) {
                *value = decode(group[0]);
            }
        }
    }
}

/// The inverse of [`gather_samples`].
#[inline(always)]
fn scatter_samples<const N: usize>(
    input: &[f32],
    bytes: &mut [u8],
    stride: usize,
    encode: impl Fn(f32) -> [u8; N],
) {
    let samples = bytes.as_chunks_mut::<N>().0;
    if stride == 1 {
        for (value, sample) in input.iter().zip(samples) {
            *sample = encode(*value);
        }
    } else if let Some((last, leading)) = input.split_last() {
        samples[leading.len() * stride] = encode(*last);
        if stride == 2 {
            for (value, pair) in leading.iter().zip(samples.as_chunks_mut::<2>().0) {
                pair[0] = encode(*value);
            }
        } else {
            for (value, group) in leading.iter().zip(samples.chunks_exact_mut(stride)) {
                group[0] = encode(*value);
            }
        }
    }
}
