//! NumPy arrays as the denoiser's buffers.

use numpy::prelude::*;
use numpy::{Element, PyArrayDyn, PyUntypedArray, dtype};
use pyo3::prelude::*;
use wienerdenoise_dsp::{
    BufferError, BufferFormat, CHANNEL_COUNTS, InputBuffer, OutputBuffer, SampleFormat,
    SampleLayout,
};

use crate::arguments::create_value_error;

/// The denoiser replaces larger samples with zeros. They usually mean integer-scaled floats.
const MAX_AMPLITUDE: f32 = 256.0;

/// The supported dtypes.
#[derive(Clone, Copy)]
pub enum SampleType {
    Float32,
    Float64,
    Int16,
    Int32,
}

/// Calls the generic `$function` with the Rust type of a [`SampleType`].
macro_rules! dispatch_sample_type {
    ($sample_type:expr, $function:ident($($argument:expr),*)) => {
        match $sample_type {
            SampleType::Float32 => $function::<f32>($($argument),*),
            SampleType::Float64 => $function::<f64>($($argument),*),
            SampleType::Int16 => $function::<i16>($($argument),*),
            SampleType::Int32 => $function::<i32>($($argument),*),
        }
    };
}
pub(crate) use dispatch_sample_type;

/// The dtype and the shape of audio, apart from its length.
#[derive(Clone, Copy)]
pub struct ArrayLayout {
    pub sample_type: SampleType,
    pub channel_count: usize,
    pub has_channel_axis: bool,
}

impl ArrayLayout {
    pub fn allocate_array<'py, T: Sample>(
        self,
        py: Python<'py>,
        sample_count: usize,
    ) -> Bound<'py, PyArrayDyn<T>> {
        let shape = [sample_count, self.channel_count];
        PyArrayDyn::zeros(py, &shape[..1 + usize::from(self.has_channel_axis)], false)
    }
}

/// A C-contiguous, aligned array of shape `(samples,)` or `(samples, channels)`.
pub struct AudioArray<'py> {
    pub array: Bound<'py, PyUntypedArray>,
    pub layout: ArrayLayout,
}

impl<'py> AudioArray<'py> {
    /// Copies `samples` only if it is not such an array.
    pub fn new(samples: &Bound<'py, PyAny>) -> PyResult<Self> {
        let py = samples.py();
        let array = match samples.cast::<PyUntypedArray>() {
            Ok(array) if array.is_c_contiguous() && array.is_aligned() => array.clone(),
            _ => py
                .import("numpy")?
                .call_method1("require", (samples, py.None(), "CA"))?
                .cast_into()?,
        };
        let channel_count = match *array.shape() {
            [_] => 1,
            [_, channel_count] if CHANNEL_COUNTS.contains(&channel_count) => channel_count,
            ref shape => {
                return Err(create_value_error(format!(
                    "samples must have the shape (samples,) or (samples, channels) with 1 to {} \
                     channels, not {shape:?}; transpose a channels-first array",
                    CHANNEL_COUNTS.end()
                )));
            }
        };
        let candidates = [
            (SampleType::Float32, dtype::<f32>(py)),
            (SampleType::Float64, dtype::<f64>(py)),
            (SampleType::Int16, dtype::<i16>(py)),
            (SampleType::Int32, dtype::<i32>(py)),
        ];
        let Some((sample_type, _)) = candidates
            .iter()
            .find(|(_, candidate)| array.dtype().is_equiv_to(candidate))
        else {
            return Err(create_value_error(format!(
                "samples must have the dtype float32, float64, int16 or int32, not {}",
                array.dtype()
            )));
        };
        let layout = ArrayLayout {
            sample_type: *sample_type,
            channel_count,
            has_channel_axis: array.ndim() == 2,
        };
        Ok(Self { array, layout })
    }
}

/// An element type that the denoiser reads and writes, directly or through a conversion.
pub trait Sample: Element + bytemuck::Pod {
    const FORMAT: SampleFormat;

    fn exceeds_max_amplitude(self) -> bool {
        false
    }

    /// Calls `operation` with views of the interleaved `input` and `output`.
    fn with_buffers(
        input: &[Self],
        output: &mut [Self],
        channel_count: usize,
        operation: impl FnOnce(&InputBuffer, &mut OutputBuffer) -> Result<(), BufferError>,
    ) -> Result<(), BufferError> {
        let describe_buffer = |samples: &[Self]| BufferFormat {
            sample_format: Self::FORMAT,
            layout: SampleLayout::Interleaved,
            channel_count,
            sample_count: samples.len() / channel_count,
        };
        let output_format = describe_buffer(output);
        operation(
            &InputBuffer::from_bytes(bytemuck::cast_slice(input), describe_buffer(input))?,
            &mut OutputBuffer::from_bytes(bytemuck::cast_slice_mut(output), output_format)?,
        )
    }
}

impl Sample for i16 {
    const FORMAT: SampleFormat = SampleFormat::S16;
}

impl Sample for i32 {
    const FORMAT: SampleFormat = SampleFormat::S32;
}

impl Sample for f32 {
    const FORMAT: SampleFormat = SampleFormat::F32;

    fn exceeds_max_amplitude(self) -> bool {
        (self.abs() > MAX_AMPLITUDE) & self.is_finite()
    }
}

impl Sample for f64 {
    const FORMAT: SampleFormat = SampleFormat::F32;

    fn exceeds_max_amplitude(self) -> bool {
        (self as f32).exceeds_max_amplitude()
    }

    fn with_buffers(
        input: &[f64],
        output: &mut [f64],
        channel_count: usize,
        operation: impl FnOnce(&InputBuffer, &mut OutputBuffer) -> Result<(), BufferError>,
    ) -> Result<(), BufferError> {
        let narrow_input: Vec<f32> = input.iter().map(|sample| *sample as f32).collect();
        let mut narrow_output = vec![0.0; output.len()];
        f32::with_buffers(&narrow_input, &mut narrow_output, channel_count, operation)?;
        for (wide, narrow) in output.iter_mut().zip(narrow_output) {
            *wide = narrow.into();
        }
        Ok(())
    }
}

pub fn check_amplitude<T: Sample>(samples: &[T]) -> PyResult<()> {
    // `fold` vectorizes, and `any` does not.
    if samples.iter().fold(false, |exceeds, sample| {
        exceeds | sample.exceeds_max_amplitude()
    }) {
        return Err(create_value_error(format!(
            "float samples have full scale at 1.0, but a sample's magnitude exceeds \
             {MAX_AMPLITUDE}; scale the array, or convert it to int16 or int32"
        )));
    }
    Ok(())
}
