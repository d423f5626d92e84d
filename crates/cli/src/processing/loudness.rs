//! Loudness measurement and normalization, by ITU-R BS.1770 and EBU R 128.

use anyhow::Result;
use ebur128::{Channel, EbuR128, Mode};
use wienerdenoise_media::AudioStreamInfo;

use super::convert_to_amplitude;
use super::limiter::Limiter;
use super::spool::Spool;

/// EBU R 128 allows -1 dBTP. The margin covers differences between meters.
const TRUE_PEAK_CEILING_DB: f64 = -1.1;
/// Limiting lowers the loudness, so the gain is corrected until it is this close to the target.
const LOUDNESS_TOLERANCE_LU: f64 = 0.1;
const MAX_GAIN_CORRECTION_COUNT: usize = 4;
/// A larger distance from the target gets a warning.
const MAX_LOUDNESS_ERROR_LU: f64 = 0.5;

/// Bits of a WAV channel mask.
const LOW_FREQUENCY: u32 = 0x8;
const BACK_PAIR: u32 = 0x30;
const SIDE_PAIR: u32 = 0x600;

/// A meter with constant memory. `extra_mode` selects further measurements.
pub fn create_loudness_meter(info: &AudioStreamInfo, extra_mode: Mode) -> Result<EbuR128> {
    let mode = Mode::I | Mode::HISTOGRAM | extra_mode;
    let mut meter = EbuR128::new(info.channel_count as u32, info.sample_rate_hz, mode)?;
    let mask = info.channel_mask.unwrap_or(0);
    // The surround pair has a weight of +1.5 dB. In 7.1 it is the side pair.
    let surround_pair = if mask & SIDE_PAIR == 0 {
        BACK_PAIR
    } else {
        SIDE_PAIR
    };
    let mut positions = (0..u32::BITS)
        .map(|bit| 1 << bit)
        .filter(|position| mask & position != 0);
    for channel in 0..meter.channels() {
        let weighting = match positions.next() {
            Some(LOW_FREQUENCY) => Channel::Unused,
            Some(position) if position & surround_pair != 0 => Channel::LeftSurround,
            _ => Channel::Center,
        };
        meter.set_channel(channel, weighting)?;
    }
    Ok(meter)
}

/// Writes the spooled track, which `meter` has measured, at `target_lufs`. Returns a warning if
/// the target is out of reach.
pub fn normalize_loudness(
    spool: &mut Spool,
    meter: &EbuR128,
    info: &AudioStreamInfo,
    target_lufs: f64,
    write_block: &mut dyn FnMut(&[f32]) -> Result<()>,
) -> Result<Option<String>> {
    let loudness_lufs = meter.loudness_global()?;
    let is_measurable = loudness_lufs.is_finite();
    let mut gain_db = if is_measurable {
        target_lufs - loudness_lufs
    } else {
        0.0
    };
    let mut true_peak = 0.0f64;
    for channel in 0..meter.channels() {
        true_peak = true_peak.max(meter.true_peak(channel)?);
    }

    let mut error_lu = 0.0;
    if 20.0 * true_peak.log10() + gain_db <= TRUE_PEAK_CEILING_DB {
        spool.replay(convert_to_amplitude(gain_db), write_block)?;
    } else {
        let correction_count = if is_measurable {
            MAX_GAIN_CORRECTION_COUNT
        } else {
            0
        };
        // The loudness gained for each dB, which falls as the limiter works harder.
        let mut slope = 1.0;
        let mut previous: Option<(f64, f64)> = None;
        for _ in 0..correction_count {
            let measured_lufs = replay_limited(spool, info, gain_db, &mut |_| Ok(()))?;
            if (target_lufs - measured_lufs).abs() <= LOUDNESS_TOLERANCE_LU {
                break;
            }
            if let Some((previous_gain_db, previous_lufs)) = previous {
                slope = ((measured_lufs - previous_lufs) / (gain_db - previous_gain_db))
                    .clamp(0.25, 1.0);
            }
            previous = Some((gain_db, measured_lufs));
            gain_db += (target_lufs - measured_lufs) / slope;
        }
        error_lu = replay_limited(spool, info, gain_db, write_block)? - target_lufs;
    }

    Ok(if !is_measurable {
        Some(
            "the loudness was not normalized: the audio is shorter than 0.4 s, or below -70 LUFS"
                .into(),
        )
    } else if error_lu.abs() > MAX_LOUDNESS_ERROR_LU {
        Some(format!(
            "the loudness is {:.1} LUFS, not {target_lufs}, because true peaks are limited to -1 dBTP",
            target_lufs + error_lu
        ))
    } else {
        None
    })
}

/// Passes the track through a gain and the true-peak limiter. Returns the result's loudness.
fn replay_limited(
    spool: &mut Spool,
    info: &AudioStreamInfo,
    gain_db: f64,
    write_block: &mut dyn FnMut(&[f32]) -> Result<()>,
) -> Result<f64> {
    let mut limiter = Limiter::for_true_peaks(info, convert_to_amplitude(TRUE_PEAK_CEILING_DB))?;
    let mut meter = create_loudness_meter(info, Mode::empty())?;
    let mut measure_and_write = |block: &[f32]| {
        meter.add_frames_f32(block)?;
        write_block(block)
    };
    spool.replay(convert_to_amplitude(gain_db), |block| {
        limiter.limit_block(block, &mut measure_and_write)
    })?;
    limiter.finish(measure_and_write)?;
    Ok(meter.loudness_global()?)
}
