//! The small parsers: settings and time ranges.

#![no_main]

#[path = "../../crates/cli/src/args/time_range.rs"]
mod time_range;

use wienerdenoise_dsp::{Param, Settings};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    assert!(
        time_range::parse_time_range(&text)
            .is_none_or(|range| range.start >= 0.0 && range.end >= 0.0)
    );
    if let Ok(settings) = text.parse::<Settings>() {
        let written = Param::ALL.map(|param| {
            format!(
                "{}={}",
                param.spec().name,
                param.format_value(settings.value(param))
            )
        });
        assert_eq!(written.join(" ").parse::<Settings>().unwrap(), settings);
    }
});
