//! Every supported kernel against a scalar reference.

use super::{CHUNK_LENGTH, InputRange, InputRows, Kernel, PackedMatrix, QuantizedMatrix};

/// A linear congruential generator: this module has no dependencies.
struct Generator(u64);

impl Generator {
    /// An integer within ±`limit`.
    fn sample(&mut self, limit: i32) -> i32 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) as i32 % (2 * limit + 1) - limit
    }

    /// Values within ±`limit`, scaled down so that each `block_length` has at most `max_norm`.
    fn sample_blocks(
        &mut self,
        count: usize,
        limit: i32,
        block_length: usize,
        max_norm: i32,
    ) -> Vec<i32> {
        let mut values: Vec<i32> = (0..count).map(|_| self.sample(limit)).collect();
        for block in values.chunks_mut(block_length) {
            let norm = f64::from(block.iter().map(|value| value * value).sum::<i32>()).sqrt();
            let scale = (f64::from(max_norm) / norm).min(1.0);
            for value in block {
                *value = (f64::from(*value) * scale) as i32;
            }
        }
        values
    }
}

/// Steps, scales and biases are small binary fractions, so every float operation is exact.
fn assert_kernels_match_reference(
    input_range: InputRange,
    weight_rows: &[Vec<i32>],
    input_rows: &[Vec<i32>],
) {
    let weights: Vec<i8> = weight_rows
        .concat()
        .into_iter()
        .map(|weight| weight as i8)
        .collect();
    let input_count = input_rows[0].len();
    assert!(
        weights
            .chunks(input_count)
            .all(|row| input_range.admits_weights(row))
    );
    let scales: Vec<f32> = (0..weight_rows.len())
        .map(|index| [1.0, 0.5, 2.0][index % 3])
        .collect();
    let biases: Vec<f32> = (0..weight_rows.len()).map(|index| index as f32).collect();
    let steps: Vec<f32> = (0..input_rows.len())
        .map(|index| [1.0, 0.5][index % 2])
        .collect();
    let bytes: Vec<u8> = input_rows
        .concat()
        .into_iter()
        .map(|input| (input + input_range.zero_point()) as u8)
        .collect();
    let inputs = InputRows {
        chunks: bytes.as_chunks().0,
        steps: &steps,
    };
    let matrix = QuantizedMatrix {
        input_count,
        weights: &weights,
        scales: &scales,
        biases: &biases,
    };
    let matrix = PackedMatrix::new(matrix, input_range);

    for kernel in Kernel::list_supported() {
        let mut output =
            vec![[f32::NAN; CHUNK_LENGTH]; input_rows.len() * matrix.output_chunk_count()];
        kernel.multiply(&matrix, inputs, &mut output);
        for (row, output_row) in output.chunks(matrix.output_chunk_count()).enumerate() {
            for (index, weights) in weight_rows.iter().enumerate() {
                let sum: i32 = weights
                    .iter()
                    .zip(&input_rows[row])
                    .map(|(weight, input)| weight * input)
                    .sum();
                let expected = sum as f32 * steps[row] * scales[index] + biases[index];
                let actual = output_row.as_flattened()[index];
                assert_eq!(
                    actual, expected,
                    "{kernel:?}, {input_range:?}, row {row}, output {index} of {input_count} inputs"
                );
            }
        }
    }
}

#[test]
fn random_products_equal_the_reference() {
    println!(
        "kernels: {:?}",
        Kernel::list_supported().collect::<Vec<_>>()
    );
    let mut generator = Generator(1);
    for (row_count, input_count, output_count) in [
        (1, 160, 289),
        (32, 80, 64),
        (7, 16, 8),
        (9, 192, 112),
        (1, 256, 80),
    ] {
        let mut sample_rows = |count, limit, max_norm| -> Vec<Vec<i32>> {
            (0..count)
                .map(|_| {
                    generator.sample_blocks(input_count, limit, InputRange::BLOCK_LENGTH, max_norm)
                })
                .collect()
        };
        let weights = sample_rows(output_count, 63, i32::MAX);
        assert_kernels_match_reference(
            InputRange::SevenBit,
            &weights,
            &sample_rows(row_count, 63, i32::MAX),
        );
        let weights = sample_rows(output_count, 63, InputRange::MAX_WEIGHT_NORM);
        let inputs = sample_rows(row_count, 127, InputRange::MAX_INPUT_NORM);
        assert_kernels_match_reference(InputRange::BoundedNorm, &weights, &inputs);
    }
}

#[test]
fn the_largest_sums_do_not_overflow() {
    // 128 values, repeating `quad`, and their negatives.
    let create_rows = |quad: [i32; 4]| [quad.repeat(32), quad.map(|value| -value).repeat(32)];
    assert_kernels_match_reference(
        InputRange::SevenBit,
        &create_rows([63; 4]),
        &create_rows([63; 4]),
    );
    // One 16-bit lane receives 16 * (29 * 35 + 28 * 35) = 31,920.
    assert_kernels_match_reference(
        InputRange::BoundedNorm,
        &create_rows([29, 28, 29, 28]),
        &create_rows([35, 35, 0, 0]),
    );
    // The largest pair of products.
    let create_pair = |value| [[value; 2].as_slice(), &[0; 14]].concat();
    assert_kernels_match_reference(
        InputRange::BoundedNorm,
        &[63, -63].map(create_pair),
        &[127, -127].map(create_pair),
    );
}

#[test]
fn weights_that_could_overflow_are_not_admitted() {
    assert!(!InputRange::SevenBit.admits_weights(&[64; 16]));
    assert!(InputRange::BoundedNorm.admits_weights(&[28; 64]));
    assert!(!InputRange::BoundedNorm.admits_weights(&[29; 64]));
}
