//! The network's bands: single bins where the harmonics of a voice are resolved, wider ones above.

use fearless_simd::prelude::*;

use crate::model::band_gru::BandValues;
use crate::simd::{AlignedChunk, LANES, Vector, splat};

/// Consecutive bands of equal width.
#[derive(Clone, Copy, Debug)]
pub struct BandGroup {
    /// The width of each band.
    pub bins_per_band: usize,
    /// The number of bands.
    pub band_count: usize,
}

impl BandGroup {
    const fn new(bins_per_band: usize, band_count: usize) -> Self {
        Self {
            bins_per_band,
            band_count,
        }
    }

    const fn bin_chunk_count(self) -> usize {
        self.bins_per_band * self.band_count / LANES
    }
}

/// The groups end at 3.2, 4.8, 8 and 14.4 kHz.
pub const BAND_GROUPS: [BandGroup; 4] = [
    BandGroup::new(1, 64),
    BandGroup::new(2, 16),
    BandGroup::new(8, 8),
    BandGroup::new(16, 8),
];

/// The first chunk of bins in the groups of 2, 8 and 16 bins per band, and the end of the last.
const WIDTH_2_START: usize = BAND_GROUPS[0].bin_chunk_count();
const WIDTH_8_START: usize = WIDTH_2_START + BAND_GROUPS[1].bin_chunk_count();
const WIDTH_16_START: usize = WIDTH_8_START + BAND_GROUPS[2].bin_chunk_count();
const BIN_CHUNK_COUNT: usize = WIDTH_16_START + BAND_GROUPS[3].bin_chunk_count();
/// The chunk of bands that holds the group of width 2, and the one that holds both wider groups.
const NARROW_BAND_CHUNK: usize = WIDTH_2_START;
const WIDE_BAND_CHUNK: usize = NARROW_BAND_CHUNK + 1;

/// Computes the mean of each band. Bins above the Nyquist frequency are zero.
#[inline(always)]
pub(crate) fn pool_bins_to_bands<S: Simd>(simd: S, bins: &[AlignedChunk], bands: &mut BandValues) {
    let mut chunks = [splat(simd, 0.0); BIN_CHUNK_COUNT];
    for (chunk, source) in chunks.iter_mut().zip(bins) {
        *chunk = source.load(simd);
    }
    for index in 0..WIDTH_2_START {
        bands[index].store(chunks[index]);
    }
    bands[NARROW_BAND_CHUNK].store(average_pairs(
        chunks[WIDTH_2_START],
        chunks[WIDTH_2_START + 1],
    ));

    // One pass reduces the last group to 8 values per band, and three more reduce both wide groups.
    for index in 0..BAND_GROUPS[3].bin_chunk_count() / 2 {
        let source = WIDTH_16_START + 2 * index;
        chunks[WIDTH_16_START + index] = average_pairs(chunks[source], chunks[source + 1]);
    }
    let wide = &mut chunks[WIDTH_8_START..];
    for chunk_count in [4, 2, 1] {
        for index in 0..chunk_count {
            wide[index] = average_pairs(wide[2 * index], wide[2 * index + 1]);
        }
    }
    bands[WIDE_BAND_CHUNK].store(wide[0]);
}

/// Averages adjacent lanes of the concatenation of `low` and `high`.
#[inline(always)]
fn average_pairs<S: Simd>(low: Vector<S>, high: Vector<S>) -> Vector<S> {
    let (even, odd) = low.deinterleave(high);
    (even + odd) * 0.5
}

/// Gives each bin the value of its band. Bins above the last band get that band's value.
#[inline(always)]
pub(crate) fn expand_bands_to_bins<S: Simd>(
    simd: S,
    bands: &BandValues,
    bins: &mut [AlignedChunk],
) {
    let narrow = bands[NARROW_BAND_CHUNK].load(simd);
    let wide = &bands[WIDE_BAND_CHUNK].0;
    for (index, chunk) in bins.iter_mut().enumerate() {
        match index {
            0..WIDTH_2_START => *chunk = bands[index],
            WIDTH_2_START => chunk.store(narrow.zip_low(narrow)),
            _ if index < WIDTH_8_START => chunk.store(narrow.zip_high(narrow)),
            WIDTH_8_START..WIDTH_16_START => {
                let band = 2 * (index - WIDTH_8_START);
                chunk.0[..LANES / 2].fill(wide[band]);
                chunk.0[LANES / 2..].fill(wide[band + 1]);
            }
            _ => {
                let band = BAND_GROUPS[2].band_count + index - WIDTH_16_START;
                chunk.0.fill(wide[band.min(LANES - 1)]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::simd::AlignedBuffer;

    #[test]
    fn pooling_and_expansion_follow_the_band_groups() {
        let ramp: Vec<f32> = (0..481).map(|bin| bin as f32).collect();
        let mut bins = AlignedBuffer::from_floats(&ramp);
        let mut bands = BandValues::default();
        dispatch!(Level::new(), simd => {
            pool_bins_to_bands(simd, &bins, &mut bands);
            expand_bands_to_bins(simd, &bands, &mut bins);
        });
        let mut expected = Vec::new();
        for group in BAND_GROUPS {
            for _ in 0..group.band_count {
                let center = expected.len() as f32 + (group.bins_per_band - 1) as f32 / 2.0;
                expected.extend(vec![center; group.bins_per_band]);
            }
        }
        expected.resize(481, 279.5);
        assert_eq!(bins.floats()[..481], expected);
    }
}
