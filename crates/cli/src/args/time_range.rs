//! Time ranges on the command line.

use std::ops::Range;

/// Parses `START-END` to seconds. Without `END`, the range ends at infinity.
pub fn parse_time_range(text: &str) -> Option<Range<f64>> {
    let (start, end) = text.split_once('-')?;
    let end_seconds = if end.is_empty() {
        f64::INFINITY
    } else {
        parse_seconds(end)?
    };
    Some(parse_seconds(start)?..end_seconds)
}

/// Parses `75.5`, `1:15.5` or `0:01:15.5`.
fn parse_seconds(text: &str) -> Option<f64> {
    text.split(':').try_fold(0.0, |seconds, field| {
        let value = field
            .parse::<f64>()
            .ok()
            .filter(|value| value.is_finite() && *value >= 0.0)?;
        Some(60.0 * seconds + value)
    })
}
