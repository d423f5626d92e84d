//! Range checks for the arrays of a model file.

use std::ops::RangeInclusive;

/// Checks that `values` has `expected_count` elements, all within `range`.
pub(super) fn validate_values(
    field: &str,
    values: &[f32],
    expected_count: usize,
    range: RangeInclusive<f32>,
) -> Result<(), String> {
    if values.len() != expected_count {
        return Err(format!(
            "{field}: expected {expected_count} values, found {}",
            values.len()
        ));
    }
    match values.iter().find(|value| !range.contains(value)) {
        Some(value) if value.is_finite() => Err(format!(
            "{field}: value {value} is outside the range {} to {}",
            range.start(),
            range.end()
        )),
        Some(value) => Err(format!("{field}: non-finite value {value}")),
        None => Ok(()),
    }
}
