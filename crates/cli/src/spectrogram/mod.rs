//! Power spectra over time, in bounded memory.

mod render;

use wienerdenoise_dsp::analysis::{Framing, SpectrumAnalyzer};
use wienerdenoise_media::AudioStreamInfo;

pub use self::render::render_comparison;

/// At this count, each pair of columns is merged. It is twice the width of the plot.
const MAX_COLUMN_COUNT: usize = 2 * render::PLOT_WIDTH as usize;
/// One row for each pixel of the plot.
const ROW_COUNT: usize = render::PLOT_HEIGHT as usize;

/// The power in each row, from 0 Hz to the Nyquist frequency.
type Column = [f32; ROW_COUNT];

pub struct Spectrogram {
    analyzer: SpectrumAnalyzer,
    nyquist_hz: f32,
    hop_seconds: f32,
    columns: Vec<Column>,
    frames_per_column: usize,
    frame_count: usize,
}

impl Spectrogram {
    pub fn new(info: &AudioStreamInfo) -> Self {
        let framing = Framing::for_rate(info.sample_rate_hz, false);
        Self {
            analyzer: SpectrumAnalyzer::new(&framing, info.sample_rate_hz, info.channel_count),
            nyquist_hz: info.sample_rate_hz as f32 / 2.0,
            hop_seconds: framing.hop_samples() as f32 / info.sample_rate_hz as f32,
            columns: Vec::new(),
            frames_per_column: 1,
            frame_count: 0,
        }
    }

    pub fn add_block(&mut self, samples: &[f32]) {
        self.analyzer.analyze_block(samples, |frame| {
            if self.frame_count == self.frames_per_column * MAX_COLUMN_COUNT {
                let merge = |[first, second]: &[Column; 2]| {
                    std::array::from_fn(|row| (first[row] + second[row]) / 2.0)
                };
                self.columns = self.columns.as_chunks().0.iter().map(merge).collect();
                self.frames_per_column *= 2;
            }
            let column_index = self.frame_count / self.frames_per_column;
            self.columns.resize(column_index + 1, [0.0; ROW_COUNT]);
            let weight = 1.0 / (self.frame_count % self.frames_per_column + 1) as f32;
            for (row, mean) in self.columns[column_index].iter_mut().enumerate() {
                *mean += weight
                    * (find_peak_in_cell(frame.power(), row, ROW_COUNT, |power| *power) - *mean);
            }
            self.frame_count += 1;
        });
    }

    fn compute_duration_seconds(&self) -> f32 {
        self.frame_count as f32 * self.hop_seconds
    }

    /// The power at pixel `x` of the plot, in `row`.
    fn get_pixel_power(&self, x: u32, row: usize) -> f32 {
        find_peak_in_cell(
            &self.columns,
            x as usize,
            render::PLOT_WIDTH as usize,
            |column| column[row],
        )
    }
}

/// Divides `items` into `cell_count` cells of at least one item, and returns the highest power in
/// one of them. A narrow tone or a short click therefore stays visible.
fn find_peak_in_cell<T>(
    items: &[T],
    cell_index: usize,
    cell_count: usize,
    get_power: impl Fn(&T) -> f32,
) -> f32 {
    let start = cell_index * items.len() / cell_count;
    let end = ((cell_index + 1) * items.len() / cell_count).max(start + 1);
    items
        .get(start..end)
        .unwrap_or_default()
        .iter()
        .map(get_power)
        .fold(0.0, f32::max)
}
