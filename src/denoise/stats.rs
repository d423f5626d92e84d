//! The value of the `stats` property.

use wienerdenoise_dsp::Statistics;

/// The current levels are measured over intervals of at least this duration.
const INTERVAL: gst::ClockTime = gst::ClockTime::from_mseconds(100);

#[derive(Clone, Copy, Default)]
pub struct StreamStats {
    total: Statistics,
    last_interval: Statistics,
    current_interval: Statistics,
    current_duration: gst::ClockTime,
}

impl StreamStats {
    pub fn add_buffer(&mut self, statistics: Statistics, duration: gst::ClockTime) {
        self.total += statistics;
        self.current_interval += statistics;
        self.current_duration += duration;
        if self.current_duration >= INTERVAL {
            self.last_interval = std::mem::take(&mut self.current_interval);
            self.current_duration = gst::ClockTime::ZERO;
        }
    }

    pub fn to_structure(self) -> gst::Structure {
        let mut structure = gst::Structure::new_empty("application/x-wienerdenoise-stats");
        for (prefix, statistics) in [("", self.last_interval), ("average-", self.total)] {
            for (name, value) in [
                ("input-level", statistics.input_level_db()),
                ("output-level", statistics.output_level_db()),
                ("reduction", statistics.reduction_db()),
                ("voice-probability", statistics.voice_probability()),
            ] {
                structure.set(format!("{prefix}{name}"), value);
            }
        }
        structure
    }
}
