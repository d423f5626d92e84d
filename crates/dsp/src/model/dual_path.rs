//! The schema of a `dual_path` model. Each type checks its own shape when it is deserialized.

use std::ops::Deref;
use std::sync::Arc;

use serde::Deserialize;

use super::BandGruNetwork;
use super::stored_layer::{LayerLimits, StoredLayer, validate_shape};
use super::validation::validate_values;
use crate::kernels::InputRange;
use crate::layers::Linear;
use crate::simd::{AlignedBuffer, LANES};

pub(crate) const SUBBAND_COUNT: usize = 32;
pub(crate) const BANDS_PER_SUBBAND: usize = 4;
pub(crate) const BAND_COUNT: usize = SUBBAND_COUNT * BANDS_PER_SUBBAND;
pub(crate) const FEATURES_PER_BAND: usize = 12;
pub(crate) const OUTPUTS_PER_BAND: usize = 12;
pub(crate) const CHANNEL_COUNT: usize = 64;
pub(crate) const BLOCK_COUNT: usize = 3;
/// A sub-band's embedding reads its own bands and two more on each side.
pub(crate) const EMBEDDING_INPUT_COUNT: usize = 2 * BANDS_PER_SUBBAND * FEATURES_PER_BAND;
pub(crate) const GRU_PROJECTION_SIZE: usize = 3 * CHANNEL_COUNT;
/// Each mixer group is one chunk of channels.
pub(crate) const MIXER_GROUP_COUNT: usize = CHANNEL_COUNT / LANES;
pub(crate) const FULLBAND_CHANNEL_COUNT: usize = 8;
pub(crate) const FULLBAND_GROUP_COUNT: usize = 4;
pub(crate) const FULLBAND_SIZE: usize = SUBBAND_COUNT * FULLBAND_CHANNEL_COUNT;

const LIMITS: LayerLimits = LayerLimits {
    input_range: InputRange::BoundedNorm,
    max_scale: 1.0,
    max_bias: 100.0,
};

/// The weights of `method=neural`.
#[derive(Debug, PartialEq, Deserialize)]
pub struct DualPathNetwork {
    /// The small network, whose estimate this one corrects.
    pub(crate) first_stage: Arc<BandGruNetwork>,
    pub(crate) embedding: Layer<CHANNEL_COUNT, EMBEDDING_INPUT_COUNT>,
    pub(crate) position_bias: Floats<{ SUBBAND_COUNT * CHANNEL_COUNT }>,
    pub(crate) convolution: Layer<CHANNEL_COUNT, { 3 * CHANNEL_COUNT }>,
    pub(crate) blocks: [Block; BLOCK_COUNT],
    pub(crate) fullband_gru: FullbandGru,
    pub(crate) decoder: Layer<{ 2 * CHANNEL_COUNT }, { 2 * CHANNEL_COUNT }>,
    pub(crate) head: Layer<{ BANDS_PER_SUBBAND * OUTPUTS_PER_BAND }, CHANNEL_COUNT>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct Block {
    pub dereverb_bias: Floats<CHANNEL_COUNT>,
    pub isolate_voice_bias: Floats<CHANNEL_COUNT>,
    pub time_gru: TimeGru,
    pub mixer: FrequencyMixer,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct TimeGru {
    pub input: Layer<GRU_PROJECTION_SIZE, CHANNEL_COUNT>,
    pub hidden: Layer<GRU_PROJECTION_SIZE, CHANNEL_COUNT>,
    pub output_scale: Floats<CHANNEL_COUNT>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct FrequencyMixer {
    /// Gates, then values.
    pub input: Layer<{ 2 * CHANNEL_COUNT }, CHANNEL_COUNT>,
    /// By group, then by output sub-band, then by input sub-band.
    pub mixing: Floats<{ MIXER_GROUP_COUNT * SUBBAND_COUNT * SUBBAND_COUNT }>,
    pub output: Layer<CHANNEL_COUNT, CHANNEL_COUNT>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct FullbandGru {
    pub compress: Layer<FULLBAND_CHANNEL_COUNT, CHANNEL_COUNT>,
    pub input: Layer<{ FULLBAND_GROUP_COUNT * GRU_PROJECTION_SIZE }, FULLBAND_SIZE>,
    pub hidden: [Layer<GRU_PROJECTION_SIZE, CHANNEL_COUNT>; FULLBAND_GROUP_COUNT],
    pub output: Layer<FULLBAND_SIZE, { FULLBAND_GROUP_COUNT * CHANNEL_COUNT }>,
    /// By input, then by output.
    pub expand: Floats<{ FULLBAND_CHANNEL_COUNT * CHANNEL_COUNT }>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "StoredLayer")]
pub(crate) struct Layer<const OUTPUT_COUNT: usize, const INPUT_COUNT: usize>(Linear);

impl<const OUTPUT_COUNT: usize, const INPUT_COUNT: usize> TryFrom<StoredLayer>
    for Layer<OUTPUT_COUNT, INPUT_COUNT>
{
    type Error = String;

    fn try_from(stored: StoredLayer) -> Result<Self, String> {
        let layer = stored.into_linear(&LIMITS)?;
        validate_shape("of dual_path", &layer, [OUTPUT_COUNT, INPUT_COUNT])?;
        Ok(Self(layer))
    }
}

impl<const OUTPUT_COUNT: usize, const INPUT_COUNT: usize> Deref
    for Layer<OUTPUT_COUNT, INPUT_COUNT>
{
    type Target = Linear;

    #[inline(always)]
    fn deref(&self) -> &Linear {
        &self.0
    }
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "Vec<f32>")]
pub(crate) struct Floats<const COUNT: usize>(AlignedBuffer);

impl<const COUNT: usize> TryFrom<Vec<f32>> for Floats<COUNT> {
    type Error = String;

    fn try_from(values: Vec<f32>) -> Result<Self, String> {
        validate_values(
            "array of dual_path",
            &values,
            COUNT,
            -LIMITS.max_bias..=LIMITS.max_bias,
        )?;
        Ok(Self(AlignedBuffer::from_floats(&values)))
    }
}

impl<const COUNT: usize> Deref for Floats<COUNT> {
    type Target = AlignedBuffer;

    #[inline(always)]
    fn deref(&self) -> &AlignedBuffer {
        &self.0
    }
}
