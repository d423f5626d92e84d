//! Polynomial and rational approximations of elementary functions on vectors.

use fearless_simd::{i32x16, prelude::*};

use super::Vector;

/// Adding 1.5·2²³ rounds a small float to an integer, and leaves it in the low mantissa bits.
pub(crate) const ROUNDING_BIAS: f32 = 12_582_912.0;

/// 2ˣ with a relative error below 4e-6. `x` is clamped to ±60, so that the result is normal.
#[inline(always)]
pub(crate) fn exp2<S: Simd>(x: Vector<S>) -> Vector<S> {
    let x = x.max(-60.0).min(60.0);
    let shifted = x + ROUNDING_BIAS;
    let fraction = x - (shifted - ROUNDING_BIAS);
    let mantissa = fraction
        .mul_add(0.009_582_853, 0.055_906_426)
        .mul_add(fraction, 0.240_240_99)
        .mul_add(fraction, 0.693_124_2)
        .mul_add(fraction, 1.0);
    (mantissa.bitcast::<i32x16<S>>() + (shifted.bitcast::<i32x16<S>>() << 23)).bitcast()
}

/// log₂ of a positive normal number, with an absolute error below 2e-5. It is exactly 0 at 1.
#[inline(always)]
pub(crate) fn log2<S: Simd>(x: Vector<S>) -> Vector<S> {
    let bits: i32x16<S> = x.bitcast();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let t = (bits - (exponent << 23)).bitcast::<Vector<S>>() - 1.0;
    t.mul_add(0.252_660_3, -0.394_575_4)
        .mul_add(t, 0.486_686_17)
        .mul_add(t, -0.720_241_8)
        .mul_add(t, 1.442_578)
        .mul_add(t, exponent.to_float::<Vector<S>>())
}

/// `gain`·tanh(`scale`·x) by the [5/4] Padé approximant, with an absolute
/// error below 1.1e-3. The argument is clamped before the approximant reaches ±1.
#[inline(always)]
fn approximate_tanh<S: Simd>(x: Vector<S>, scale: f32, gain: f32) -> Vector<S> {
    let x = x.max(-3.5 / scale).min(3.5 / scale);
    let square = x * x;
    let scale_2 = scale * scale;
    let scale_4 = scale_2 * scale_2;
    let numerator = (square + 105.0 / scale_2).mul_add(square, 945.0 / scale_4);
    let factor = 1.0 / (scale * gain);
    let denominator = square
        .mul_add(15.0 * factor, 420.0 / scale_2 * factor)
        .mul_add(square, 945.0 / scale_4 * factor);
    x * numerator / denominator
}

#[inline(always)]
pub(crate) fn tanh<S: Simd>(x: Vector<S>) -> Vector<S> {
    approximate_tanh(x, 1.0, 1.0)
}

/// 1 / (1 + e⁻ˣ).
#[inline(always)]
pub(crate) fn sigmoid<S: Simd>(x: Vector<S>) -> Vector<S> {
    approximate_tanh(x, 0.5, 0.5) + 0.5
}

/// x · sigmoid(x).
#[inline(always)]
pub(crate) fn silu<S: Simd>(x: Vector<S>) -> Vector<S> {
    x * sigmoid(x)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::simd::splat;

    #[test]
    fn tanh_and_sigmoid_match_the_standard_library() {
        for step in -2000..2000 {
            let x = step as f32 * 0.01;
            let tangent = dispatch!(Level::new(), simd => tanh(splat(simd, x))[0]);
            let logistic = dispatch!(Level::new(), simd => sigmoid(splat(simd, x))[0]);
            assert!((tangent - x.tanh()).abs() < 1.1e-3, "tanh({x}) = {tangent}");
            assert!(
                (logistic - 1.0 / (1.0 + (-x).exp())).abs() < 6e-4,
                "sigmoid({x}) = {logistic}"
            );
            assert!(0.0 < logistic && logistic < 1.0);
        }
    }

    #[test]
    fn exp2_and_log2_match_the_standard_library() {
        for step in -5900..5900 {
            let x = step as f32 * 0.01003;
            let power = dispatch!(Level::new(), simd => exp2(splat(simd, x))[0]);
            let logarithm = dispatch!(Level::new(), simd => log2(splat(simd, x.exp2()))[0]);
            assert!((power / x.exp2() - 1.0).abs() < 5e-6, "2^{x} = {power}");
            assert!((logarithm - x).abs() < 3e-5, "log2(2^{x}) = {logarithm}");
        }
    }
}
