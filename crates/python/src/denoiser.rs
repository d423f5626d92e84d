//! `denoise` and `Denoiser`. The doc comments are the Python docstrings.

use numpy::PyArrayDyn;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use wienerdenoise_dsp::{Denoiser, DenoiserConfig, Settings};

use crate::arguments::{
    apply_keyword, convert_to_unsigned, create_value_error, issue_warnings, load_config,
};
use crate::arrays::{
    ArrayLayout, AudioArray, Sample, SampleType, check_amplitude, dispatch_sample_type,
};

/// A clip is checked and converted in chunks of about this many values, which stay in the cache.
const CHUNK_VALUES: usize = 8192;

/// Denoise a clip, and return an array of the same shape and dtype that is aligned with it.
///
/// `samples` has the shape (samples,) or (samples, channels), and the dtype float32, float64, int16
/// or int32. `settings` are the GStreamer element's properties with underscores, such as
/// `max_reduction=12`. An invalid argument raises ValueError.
#[pyfunction]
#[pyo3(signature = (samples, sample_rate, **settings))]
pub fn denoise<'py>(
    samples: &Bound<'py, PyAny>,
    sample_rate: f64,
    settings: Option<&Bound<PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let input = AudioArray::new(samples)?;
    let sample_rate_hz = convert_to_unsigned("sample_rate", sample_rate)?;
    let config = load_config(samples.py(), settings)?;
    let mut denoiser = samples
        .py()
        .detach(|| Denoiser::new(&config, sample_rate_hz, input.layout.channel_count))
        .map_err(create_value_error)?;
    dispatch_sample_type!(
        input.layout.sample_type,
        denoise_clip(&mut denoiser, &input)
    )
}

/// Denoises a stream block by block, with a fixed latency.
///
/// `settings` are as for `denoise`. Use each instance from one thread at a time.
#[pyclass(name = "Denoiser", module = "wienerdenoise")]
pub struct PyDenoiser {
    denoiser: Denoiser,
    /// Their method is the one that runs, and never `auto`.
    settings: Settings,
    /// The sample rate in hertz.
    #[pyo3(get, name = "sample_rate")]
    sample_rate_hz: u32,
    /// That of the last block, which `flush` reuses.
    layout: ArrayLayout,
}

#[pymethods]
impl PyDenoiser {
    #[new]
    #[pyo3(signature = (sample_rate, channels = 1, **settings))]
    fn new(
        py: Python,
        sample_rate: f64,
        channels: i64,
        settings: Option<&Bound<PyDict>>,
    ) -> PyResult<Self> {
        let sample_rate_hz = convert_to_unsigned("sample_rate", sample_rate)?;
        let channel_count = convert_to_unsigned("channels", channels as f64)? as usize;
        let config = load_config(py, settings)?;
        Ok(Self {
            denoiser: Denoiser::new(&config, sample_rate_hz, channel_count)
                .map_err(create_value_error)?,
            settings: config.settings().with_method(config.method()),
            sample_rate_hz,
            layout: ArrayLayout {
                sample_type: SampleType::Float32,
                channel_count,
                has_channel_axis: channel_count > 1,
            },
        })
    }

    /// Return an array of the same shape and dtype as `block`, delayed by `latency_samples`.
    fn process<'py>(&mut self, block: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let input = AudioArray::new(block)?;
        let output = dispatch_sample_type!(
            input.layout.sample_type,
            process_block(&mut self.denoiser, &input)
        )?;
        self.layout = input.layout;
        Ok(output)
    }

    /// End the stream and return its last `latency_samples` samples. The noise estimate is kept.
    fn flush<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        dispatch_sample_type!(
            self.layout.sample_type,
            drain_stream(py, &mut self.denoiser, self.layout)
        )
    }

    /// Discard the buffered audio and the noise estimate. The settings are kept.
    fn reset(&mut self) {
        self.denoiser.reset_state();
    }

    /// Change settings from the next frame. A structural setting, such as `method`, raises
    /// ValueError.
    #[pyo3(signature = (**settings))]
    fn update_settings(&mut self, py: Python, settings: Option<&Bound<PyDict>>) -> PyResult<()> {
        let mut updated = self.settings;
        for (keyword, value) in settings.into_iter().flatten() {
            let keyword: &str = keyword.extract()?;
            if keyword == "model_path"
                || !apply_keyword(&mut updated, keyword, &value)?
                    .spec()
                    .is_runtime_mutable
            {
                return Err(create_value_error(format!(
                    "{keyword} cannot change during a stream; create a new Denoiser"
                )));
            }
        }
        issue_warnings(
            py,
            &DenoiserConfig::new(updated, None).map_err(create_value_error)?,
        )?;
        self.settings = updated;
        self.denoiser.update_settings(&updated);
        Ok(())
    }

    /// The number of channels.
    #[getter]
    fn channels(&self) -> usize {
        self.denoiser.channel_count()
    }

    /// The delay of the output in samples.
    #[getter]
    fn latency_samples(&self) -> usize {
        self.denoiser.latency_samples()
    }

    /// The delay of the output in seconds.
    #[getter]
    fn latency_seconds(&self) -> f64 {
        self.denoiser.latency_samples() as f64 / f64::from(self.sample_rate_hz)
    }

    /// The probability, from 0 to 1, that the last frame contains a voice.
    #[getter]
    fn voice_probability(&self) -> f32 {
        self.denoiser.voice_probability()
    }
}

/// Allocates an array like `input`, and calls `operation` on both without the GIL.
fn map_array<'py, T: Sample>(
    input: &AudioArray<'py>,
    operation: impl FnOnce(&[T], &mut [T]) -> PyResult<()> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let py = input.array.py();
    let output = input.layout.allocate_array::<T>(py, input.array.shape()[0]);
    let input_view = input.array.cast::<PyArrayDyn<T>>()?.try_readonly()?;
    let mut output_view = output.try_readwrite()?;
    let input_samples = input_view.as_slice()?;
    let output_samples = output_view.as_slice_mut()?;
    py.detach(|| operation(input_samples, output_samples))?;
    Ok(output.into_any())
}

fn denoise_clip<'py, T: Sample>(
    denoiser: &mut Denoiser,
    input: &AudioArray<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let channel_count = input.layout.channel_count;
    map_array::<T>(input, |input, mut output| {
        for chunk in input.chunks(CHUNK_VALUES.next_multiple_of(channel_count)) {
            check_amplitude(chunk)?;
            let value_count =
                denoiser.count_output_samples(chunk.len() / channel_count) * channel_count;
            let (output_chunk, remainder) = output.split_at_mut(value_count);
            T::with_buffers(chunk, output_chunk, channel_count, |input, output| {
                denoiser.process_aligned_block(input, output)
            })
            .map_err(create_value_error)?;
            output = remainder;
        }
        T::with_buffers(&[], output, channel_count, |_, output| {
            denoiser.drain_buffers(output)
        })
        .map_err(create_value_error)
    })
}

fn process_block<'py, T: Sample>(
    denoiser: &mut Denoiser,
    input: &AudioArray<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let channel_count = input.layout.channel_count;
    map_array::<T>(input, |input, output| {
        check_amplitude(input)?;
        T::with_buffers(input, output, channel_count, |input, output| {
            denoiser.process_delayed_block(input, output)
        })
        .map_err(create_value_error)
    })
}

fn drain_stream<'py, T: Sample>(
    py: Python<'py>,
    denoiser: &mut Denoiser,
    layout: ArrayLayout,
) -> PyResult<Bound<'py, PyAny>> {
    let tail = layout.allocate_array::<T>(py, denoiser.latency_samples());
    T::with_buffers(
        &[],
        tail.try_readwrite()?.as_slice_mut()?,
        layout.channel_count,
        |_, output| denoiser.drain_delayed_buffers(output),
    )
    .map_err(create_value_error)?;
    Ok(tail.into_any())
}
