//! Conversion between PCM bytes and `f32`, in loops that the compiler vectorizes.

use crate::SampleFormat;

const S16_SCALE: f32 = 32_768.0;
const S24_SCALE: f64 = 8_388_608.0;
const S32_SCALE: f64 = 2_147_483_648.0;
const S64_SCALE: f32 = 9_223_372_036_854_775_808.0;

/// Decodes little-endian samples.
pub(crate) fn decode_samples(bytes: &[u8], format: SampleFormat) -> Vec<f32> {
    fn decode<const N: usize>(bytes: &[u8], convert: impl Fn([u8; N]) -> f32) -> Vec<f32> {
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|sample| convert(*sample))
            .collect()
    }
    let decode_s32 = |sample| i32::from_le_bytes(sample) as f32 / S32_SCALE as f32;
    match format {
        SampleFormat::U8 => decode(bytes, |[byte]| (f32::from(byte) - 128.0) / 128.0),
        SampleFormat::S16 => decode(bytes, |sample| {
            f32::from(i16::from_le_bytes(sample)) / S16_SCALE
        }),
        SampleFormat::S24 => decode(bytes, |[low, middle, high]| {
            decode_s32([0, low, middle, high])
        }),
        SampleFormat::S32 => decode(bytes, decode_s32),
        SampleFormat::S64 => decode(bytes, |sample| {
            i64::from_le_bytes(sample) as f32 / S64_SCALE
        }),
        SampleFormat::F32 => decode(bytes, f32::from_le_bytes),
        SampleFormat::F64 => decode(bytes, |sample| f64::from_le_bytes(sample) as f32),
    }
}

/// Replaces `bytes` with the little-endian encoding of `samples`. Integers round and saturate.
pub(crate) fn encode_samples(samples: &[f32], format: SampleFormat, bytes: &mut Vec<u8>) {
    fn encode<const N: usize>(samples: &[f32], bytes: &mut [u8], convert: impl Fn(f32) -> [u8; N]) {
        for (encoded, sample) in bytes.as_chunks_mut().0.iter_mut().zip(samples) {
            *encoded = convert(*sample);
        }
    }
    bytes.resize(samples.len() * format.byte_count(), 0);
    match format {
        SampleFormat::U8 => encode(samples, bytes, |sample| {
            [(quantize_narrow(sample, 128.0) + 128) as u8]
        }),
        SampleFormat::S16 => encode(samples, bytes, |sample| {
            quantize_narrow(sample, S16_SCALE).to_le_bytes()
        }),
        SampleFormat::S24 => encode(samples, bytes, |sample| {
            let [low, middle, high, _] = quantize_wide(sample, S24_SCALE).to_le_bytes();
            [low, middle, high]
        }),
        SampleFormat::S32 => encode(samples, bytes, |sample| {
            quantize_wide(sample, S32_SCALE).to_le_bytes()
        }),
        SampleFormat::S64 => encode(samples, bytes, |sample| {
            ((sample * S64_SCALE) as i64).to_le_bytes()
        }),
        SampleFormat::F32 => encode(samples, bytes, f32::to_le_bytes),
        SampleFormat::F64 => encode(samples, bytes, |sample| f64::from(sample).to_le_bytes()),
    }
}

/// Adding 1.5 × 2^23 leaves the rounded integer in the low mantissa bits. Unlike `round` and a
/// saturating cast, this vectorizes on every instruction set.
fn quantize_narrow(sample: f32, scale: f32) -> i16 {
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    ((sample * scale).clamp(-scale, scale - 1.0) + ROUNDING_BIAS).to_bits() as i16
}

/// As [`quantize_narrow`], with 1.5 × 2^52 in `f64`.
fn quantize_wide(sample: f32, scale: f64) -> i32 {
    const ROUNDING_BIAS: f64 = 6_755_399_441_055_744.0;
    ((f64::from(sample) * scale).clamp(-scale, scale - 1.0) + ROUNDING_BIAS).to_bits() as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert_round_trip(samples: &[f32], format: SampleFormat) -> Vec<f32> {
        let mut bytes = Vec::new();
        encode_samples(samples, format, &mut bytes);
        decode_samples(&bytes, format)
    }

    #[test]
    fn integers_round_to_nearest_and_saturate() {
        for format in [SampleFormat::U8, SampleFormat::S16, SampleFormat::S24] {
            let step = 0.5f32.powi(8 * format.byte_count() as i32 - 1);
            let samples = [0.4 * step, 0.6 * step, -2.6 * step, -1.0, -7.0, 1.0, 7.0];
            let expected = [0.0, step, -3.0 * step, -1.0, -1.0, 1.0 - step, 1.0 - step];
            assert_eq!(convert_round_trip(&samples, format), expected, "{format:?}");
        }
        for format in [SampleFormat::S32, SampleFormat::S64] {
            assert_eq!(
                convert_round_trip(&[0.3, -7.0, 7.0], format),
                [0.3, -1.0, 1.0]
            );
        }
    }
}
