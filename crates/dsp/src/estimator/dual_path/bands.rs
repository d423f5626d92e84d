//! The network's 128 bands: 96 single bins to 4.8 kHz, 16 of 4 bins to 8 kHz, and 16 of 10 bins to
//! 16 kHz.

use crate::model::dual_path::BAND_COUNT;
use crate::simd::{AlignedChunk, LANES};

/// The bins that have a band of their own, and a pre-filter.
pub(super) const FILTER_BIN_COUNT: usize = 96;
pub(super) const MIDDLE_END_BIN: usize = 160;
pub(super) const BIN_COUNT: usize = 320;
const MIDDLE_BAND_BINS: usize = 4;
const HIGH_BAND_BINS: usize = 10;

pub(super) const FILTER_CHUNK_COUNT: usize = FILTER_BIN_COUNT / LANES;
pub(super) const BAND_CHUNK_COUNT: usize = BAND_COUNT / LANES;

pub(super) type BinValues = [AlignedChunk; BIN_COUNT / LANES];
pub(super) type BandValues = [AlignedChunk; BAND_CHUNK_COUNT];

/// Each band's mean.
#[inline(always)]
pub(super) fn pool_bins_to_bands(bins: &BinValues, bands: &mut BandValues) {
    let values: &[f32] = bytemuck::cast_slice(bins);
    bands[..FILTER_CHUNK_COUNT].copy_from_slice(&bins[..FILTER_CHUNK_COUNT]);
    bands[FILTER_CHUNK_COUNT] =
        average_groups::<MIDDLE_BAND_BINS>(&values[FILTER_BIN_COUNT..MIDDLE_END_BIN]);
    bands[FILTER_CHUNK_COUNT + 1] = average_groups::<HIGH_BAND_BINS>(&values[MIDDLE_END_BIN..]);
}

#[inline(always)]
fn average_groups<const WIDTH: usize>(values: &[f32]) -> AlignedChunk {
    let mut means = AlignedChunk::default();
    for (mean, group) in means.0.iter_mut().zip(values.as_chunks::<WIDTH>().0) {
        *mean = group
            .iter()
            .fold(0.0, |sum: f32, value| sum.algebraic_add(*value))
            * (1.0 / WIDTH as f32);
    }
    means
}

/// Gives each of the first `bin_count` bins its band's value. Later bins repeat the last of them.
#[inline(always)]
pub(super) fn expand_bands_to_bins(
    bands: &BandValues,
    bin_count: usize,
    bins: &mut [AlignedChunk],
) {
    let bins: &mut [f32] = bytemuck::cast_slice_mut(bins);
    bins[..FILTER_BIN_COUNT].copy_from_slice(bytemuck::cast_slice(&bands[..FILTER_CHUNK_COUNT]));
    repeat_values::<MIDDLE_BAND_BINS>(
        &bands[FILTER_CHUNK_COUNT],
        &mut bins[FILTER_BIN_COUNT..MIDDLE_END_BIN],
    );
    repeat_values::<HIGH_BAND_BINS>(
        &bands[FILTER_CHUNK_COUNT + 1],
        &mut bins[MIDDLE_END_BIN..BIN_COUNT],
    );
    let last_value = bins[bin_count - 1];
    bins[bin_count..].fill(last_value);
}

#[inline(always)]
fn repeat_values<const WIDTH: usize>(values: &AlignedChunk, bins: &mut [f32]) {
    for (group, value) in bins.as_chunks_mut::<WIDTH>().0.iter_mut().zip(values.0) {
        *group = [value; WIDTH];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::AlignedBuffer;

    #[test]
    fn pooling_and_expansion_give_each_bin_the_mean_of_its_band() {
        let ramp: [f32; BIN_COUNT] = std::array::from_fn(|bin| bin as f32);
        let mut bands = BandValues::default();
        let mut bins = AlignedBuffer::zeros(481);
        pool_bins_to_bands(&bytemuck::cast(ramp), &mut bands);
        expand_bands_to_bins(&bands, BIN_COUNT, &mut bins);
        let expected = [
            (0, 0.0),
            (95, 95.0),
            (96, 97.5),
            (159, 157.5),
            (160, 164.5),
            (319, 314.5),
            (480, 314.5),
        ];
        for (bin, value) in expected {
            assert!((bins.floats()[bin] - value).abs() < 1e-3, "bin {bin}");
        }
    }
}
