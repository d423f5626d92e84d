//! The schema of a `neural` model: the weights of the band GRU network.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::stored_layer::{LayerLimits, StoredLayer, validate_shape};
use super::validation::validate_values;
use crate::kernels::InputRange;
use crate::layers::Linear;
use crate::simd::{AlignedChunk, LANES};

/// The number of bands.
pub const BAND_COUNT: usize = 96;
/// The number of inputs per frame.
pub const FEATURE_COUNT: usize = 2 * BAND_COUNT;
pub(crate) const BAND_CHUNK_COUNT: usize = BAND_COUNT / LANES;
/// For each band an SNR estimate and two feature weights, then the voice logit.
const OUTPUT_COUNT: usize = 3 * BAND_COUNT + 1;
pub(crate) const TAP_COUNT: usize = 5;
const MAX_GRU_COUNT: usize = 8;
const MAX_MAGNITUDE: f32 = 1000.0;
const LIMITS: LayerLimits = LayerLimits {
    input_range: InputRange::SevenBit,
    max_scale: MAX_MAGNITUDE,
    max_bias: MAX_MAGNITUDE,
};

/// One value for each band.
pub(crate) type BandValues = [AlignedChunk; BAND_CHUNK_COUNT];

/// The weights of `method=neural-light`.
#[derive(Debug, PartialEq, Deserialize)]
pub struct BandGruNetwork {
    #[serde(deserialize_with = "deserialize_layer")]
    pub(crate) input: Linear,
    pub(crate) grus: Vec<GruWeights>,
    #[serde(deserialize_with = "deserialize_layer")]
    pub(crate) output: Linear,
    /// Each band's fixed weights for five of its own features.
    #[serde(deserialize_with = "deserialize_taps")]
    pub(crate) taps: [BandValues; TAP_COUNT],
}

/// Each layer has the rows of the reset gate, the update gate and the candidate, in that order.
#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct GruWeights {
    #[serde(deserialize_with = "deserialize_layer")]
    pub(crate) input: Linear,
    #[serde(rename = "state", deserialize_with = "deserialize_layer")]
    pub(crate) hidden: Linear,
}

impl BandGruNetwork {
    pub(crate) fn hidden_size(&self) -> usize {
        self.input.output_count
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if !(1..=MAX_GRU_COUNT).contains(&self.grus.len()) {
            return Err(format!(
                "grus: expected 1 to {MAX_GRU_COUNT} layers, found {}",
                self.grus.len()
            ));
        }
        let hidden_size = self.hidden_size();
        validate_shape("input", &self.input, [hidden_size, FEATURE_COUNT])?;
        validate_shape("output", &self.output, [OUTPUT_COUNT, hidden_size])?;
        for gru in &self.grus {
            validate_shape("grus.input", &gru.input, [3 * hidden_size, hidden_size])?;
            validate_shape("grus.state", &gru.hidden, [3 * hidden_size, hidden_size])?;
        }
        Ok(())
    }
}

fn deserialize_layer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Linear, D::Error> {
    StoredLayer::deserialize(deserializer)?
        .into_linear(&LIMITS)
        .map_err(D::Error::custom)
}

fn deserialize_taps<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<[BandValues; TAP_COUNT], D::Error> {
    let values = Vec::deserialize(deserializer)?;
    validate_values(
        "taps",
        &values,
        TAP_COUNT * BAND_COUNT,
        -MAX_MAGNITUDE..=MAX_MAGNITUDE,
    )
    .map_err(D::Error::custom)?;
    Ok(bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values)))
}
