//! Draws two spectrograms, with axes and a common color scale, as a PNG.

use std::io::Cursor;

use anyhow::Result;
use image::{ImageFormat, Rgb, RgbImage};
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use super::Spectrogram;

pub const PLOT_WIDTH: u32 = 1100;
pub const PLOT_HEIGHT: u32 = 280;
const LEFT_MARGIN: u32 = 80;
const RIGHT_MARGIN: u32 = 130;
const TITLE_HEIGHT: u32 = 36;
const AXIS_HEIGHT: u32 = 40;
const PANEL_HEIGHT: u32 = TITLE_HEIGHT + PLOT_HEIGHT + AXIS_HEIGHT;
const TICK_LENGTH: u32 = 5;
const RANGE_DB: f32 = 70.0;
const FOREGROUND: Rgb<u8> = Rgb([30; 3]);
const BACKGROUND: Rgb<u8> = Rgb([255; 3]);

/// The fraction of a label's width that lies left of its position.
const ALIGN_LEFT: f32 = 0.0;
const ALIGN_CENTER: f32 = 0.5;
const ALIGN_RIGHT: f32 = 1.0;

pub fn render_comparison(before: &Spectrogram, after: &Spectrogram) -> Result<Vec<u8>> {
    let mut image = RgbImage::from_pixel(
        LEFT_MARGIN + PLOT_WIDTH + RIGHT_MARGIN,
        2 * PANEL_HEIGHT,
        BACKGROUND,
    );
    let peak_power = before
        .columns
        .iter()
        .flatten()
        .copied()
        .fold(1e-20, f32::max);
    for (top, title, spectrogram) in [
        (TITLE_HEIGHT, "Before", before),
        (PANEL_HEIGHT + TITLE_HEIGHT, "After", after),
    ] {
        draw_text(&mut image, title, LEFT_MARGIN, top - 16, ALIGN_LEFT);
        draw_plot(&mut image, spectrogram, top, peak_power);
        draw_axes(&mut image, spectrogram, top);
        draw_color_scale(&mut image, top);
    }
    let mut png = Cursor::new(Vec::new());
    image.write_to(&mut png, ImageFormat::Png)?;
    Ok(png.into_inner())
}

fn map_color(fraction: f32) -> Rgb<u8> {
    Rgb(colorous::MAGMA.eval_continuous(fraction.into()).as_array())
}

fn draw_plot(image: &mut RgbImage, spectrogram: &Spectrogram, top: u32, peak_power: f32) {
    for row in 0..PLOT_HEIGHT {
        for x in 0..PLOT_WIDTH {
            let db = 10.0 * (spectrogram.get_pixel_power(x, row as usize) / peak_power).log10();
            image.put_pixel(
                LEFT_MARGIN + x,
                top + PLOT_HEIGHT - 1 - row,
                map_color(1.0 + db / RANGE_DB),
            );
        }
    }
}

fn draw_axes(image: &mut RgbImage, spectrogram: &Spectrogram, top: u32) {
    let bottom = top + PLOT_HEIGHT;
    for tick in compute_ticks(spectrogram.nyquist_hz / 1000.0, 5.0) {
        let y = bottom - (tick.fraction * PLOT_HEIGHT as f32) as u32;
        for x in LEFT_MARGIN - TICK_LENGTH..LEFT_MARGIN {
            image.put_pixel(x, y, FOREGROUND);
        }
        draw_text(
            image,
            &format!("{} kHz", tick.value),
            LEFT_MARGIN - 8,
            y,
            ALIGN_RIGHT,
        );
    }
    let seconds = spectrogram.compute_duration_seconds();
    let (duration, unit) = if seconds > 300.0 {
        (seconds / 60.0, "min")
    } else {
        (seconds, "s")
    };
    for tick in compute_ticks(duration, 10.0) {
        let x = LEFT_MARGIN + (tick.fraction * PLOT_WIDTH as f32) as u32;
        for y in bottom..bottom + TICK_LENGTH {
            image.put_pixel(x, y, FOREGROUND);
        }
        draw_text(
            image,
            &format!("{} {unit}", tick.value),
            x,
            bottom + 18,
            ALIGN_CENTER,
        );
    }
}

fn draw_color_scale(image: &mut RgbImage, top: u32) {
    let left = LEFT_MARGIN + PLOT_WIDTH + 20;
    for row in 0..PLOT_HEIGHT {
        for x in left..left + 20 {
            image.put_pixel(
                x,
                top + PLOT_HEIGHT - 1 - row,
                map_color(row as f32 / PLOT_HEIGHT as f32),
            );
        }
    }
    for tick in compute_ticks(RANGE_DB, 4.0) {
        let y = top + (tick.fraction * PLOT_HEIGHT as f32) as u32;
        // Negation would print 0 as "-0".
        draw_text(
            image,
            &format!("{} dB", 0.0 - tick.value),
            left + 28,
            y,
            ALIGN_LEFT,
        );
    }
}

struct Tick {
    value: f32,
    /// The position on the axis, from 0 to 1.
    fraction: f32,
}

/// Multiples of 1, 2 or 5 times a power of ten, from 0 to `end`.
fn compute_ticks(end: f32, max_interval_count: f32) -> impl Iterator<Item = Tick> {
    let end = end.max(0.01);
    let decade = 10f32.powf((end / max_interval_count).log10().floor());
    let step = [decade, 2.0 * decade, 5.0 * decade]
        .into_iter()
        .find(|step| end / step <= max_interval_count)
        .unwrap_or(10.0 * decade);
    (0..=(end / step) as u32).map(move |index| Tick {
        value: (index as f32 * step * 1000.0).round() / 1000.0,
        fraction: index as f32 * step / end,
    })
}

/// Draws `text` centered vertically on `y`.
fn draw_text(image: &mut RgbImage, text: &str, x: u32, y: u32, alignment: f32) {
    const WEIGHT: FontWeight = FontWeight::Regular;
    const SIZE: RasterHeight = RasterHeight::Size20;
    let advance = get_raster_width(WEIGHT, SIZE) as u32;
    let left = x.saturating_sub((alignment * advance as f32 * text.len() as f32) as u32);
    let top = y - SIZE.val() as u32 / 2;
    let glyphs = text
        .chars()
        .filter_map(|character| get_raster(character, WEIGHT, SIZE));
    for (glyph_left, glyph) in (left..).step_by(advance as usize).zip(glyphs) {
        for (pixel_y, coverages) in (top..).zip(glyph.rows()) {
            for (pixel_x, coverage) in (glyph_left..).zip(coverages) {
                if let Some(pixel) = image.get_pixel_mut_checked(pixel_x, pixel_y) {
                    pixel.0 = pixel
                        .0
                        .map(|value| value.min((255 - coverage).max(FOREGROUND[0])));
                }
            }
        }
    }
}
