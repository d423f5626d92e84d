//! `mic monitor`: a live level meter.

use std::io::{self, IsTerminal, Write};

use super::{MeterBlock, MeterStream, compute_level_db};
use crate::Result;

/// With two bars of this width, the line fits 80 columns.
const BAR_WIDTH: usize = 12;
const BAR_RANGE_DB: f32 = 72.0;

/// Runs until Ctrl-C, or until stdout is closed. A terminal gets one line that is rewritten; a pipe
/// gets ten lines per second.
pub fn run_monitor() -> Result<()> {
    let stream = MeterStream::open()?;
    let mut stdout = io::stdout();
    let line_end = if stdout.is_terminal() { '\r' } else { '\n' };
    loop {
        let line = format_meter(&stream.read_block()?);
        if write!(stdout, "{line}{line_end}")
            .and_then(|()| stdout.flush())
            .is_err()
        {
            return Ok(());
        }
    }
}

fn format_level(level_db: f32) -> String {
    let fraction = (1.0 + level_db / BAR_RANGE_DB).clamp(0.0, 1.0);
    let bar = "#".repeat((fraction * BAR_WIDTH as f32).round() as usize);
    format!("[{bar:BAR_WIDTH$}] {level_db:3.0} dB")
}

fn format_meter(block: &MeterBlock) -> String {
    let input_db = compute_level_db(&block.input);
    let output_db = compute_level_db(&block.output);
    let voice_probability =
        block.voice_probability.iter().sum::<f32>() / block.voice_probability.len() as f32;
    format!(
        "in {}  out {}  removed {:2.0} dB  voice {:3.0}%",
        format_level(input_db),
        format_level(output_db),
        (input_db - output_db).max(0.0),
        voice_probability * 100.0,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn meter_line_shows_levels_attenuation_and_voice_within_80_columns() {
        let line = format_meter(&MeterBlock {
            input: vec![0.1; 10],
            output: vec![0.001; 10],
            voice_probability: vec![0.25; 10],
        });
        assert_eq!(
            line,
            "in [#########   ] -20 dB  out [##          ] -60 dB  removed 40 dB  voice  25%"
        );
        assert!(line.len() < 80);
    }
}
