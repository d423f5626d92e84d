//! A linear layer as a model file stores it.

use serde::Deserialize;

use super::validation::validate_values;
use crate::kernels::{InputRange, QuantizedMatrix};
use crate::layers::Linear;
use crate::simd::LANES;

const MAX_LAYER_WIDTH: usize = 2048;

/// What a network accepts in its layers. The limits keep its activations finite.
pub(super) struct LayerLimits {
    pub input_range: InputRange,
    pub max_scale: f32,
    pub max_bias: f32,
}

#[derive(Deserialize)]
pub(super) struct StoredLayer {
    #[serde(rename = "inputs")]
    input_count: usize,
    /// Signed bytes, with one row for each output.
    #[serde(with = "serde_bytes")]
    weights: Vec<u8>,
    scales: Vec<f32>,
    biases: Vec<f32>,
}

impl StoredLayer {
    pub fn into_linear(self, limits: &LayerLimits) -> Result<Linear, String> {
        let input_count = self.input_count;
        let output_count = self.scales.len();
        if !(1..=MAX_LAYER_WIDTH).contains(&output_count)
            || !(1..=MAX_LAYER_WIDTH).contains(&input_count)
            || !input_count.is_multiple_of(LANES)
        {
            return Err(format!(
                "layer: expected 1 to {MAX_LAYER_WIDTH} outputs and inputs, with inputs in multiples \
                 of {LANES}, found {output_count} outputs and {input_count} inputs"
            ));
        }
        validate_values("scales", &self.scales, output_count, 0.0..=limits.max_scale)?;
        validate_values(
            "biases",
            &self.biases,
            output_count,
            -limits.max_bias..=limits.max_bias,
        )?;
        let weights: &[i8] = bytemuck::cast_slice(&self.weights);
        if weights.len() != input_count * output_count {
            return Err(format!(
                "weights: expected {} values, found {}",
                input_count * output_count,
                weights.len()
            ));
        }
        if let Some(index) = weights
            .chunks(input_count)
            .position(|row| !limits.input_range.admits_weights(row))
        {
            return Err(format!(
                "weights: output {index} has a weight outside ±{}, or its weights' norm is too large",
                InputRange::MAX_WEIGHT
            ));
        }
        let matrix = QuantizedMatrix {
            input_count,
            weights,
            scales: &self.scales,
            biases: &self.biases,
        };
        Ok(Linear::new(matrix, limits.input_range))
    }
}

/// `expected` is the output count and the input count.
pub(super) fn validate_shape(
    name: &str,
    layer: &Linear,
    expected: [usize; 2],
) -> Result<(), String> {
    let actual = [layer.output_count, layer.input_count];
    if actual != expected {
        return Err(format!(
            "layer {name}: expected shape {expected:?}, found {actual:?}"
        ));
    }
    Ok(())
}
