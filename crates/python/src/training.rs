//! `wienerdenoise._native.training`: what the trainer in `training/` shares with the product. It is
//! not a public API.

use pyo3::prelude::*;

#[pymodule(submodule, name = "training")]
pub mod training_module {
    use numpy::prelude::*;
    use numpy::{PyArray3, PyReadonlyArray3};
    use pyo3::prelude::*;
    use wienerdenoise_dsp::analysis::Framing;
    use wienerdenoise_dsp::model::{self, Model};
    use wienerdenoise_dsp::{band_gru, dual_path, validate_stream_format};

    use crate::arguments::create_value_error;

    /// The number of bins in each band of the small network.
    #[pyfunction]
    fn get_band_gru_band_widths() -> Vec<usize> {
        band_gru::BAND_GROUPS
            .iter()
            .flat_map(|group| std::iter::repeat_n(group.bins_per_band, group.band_count))
            .collect()
    }

    /// Checks that `power` is a C-contiguous array of shape (streams, frames, bins).
    fn validate_power(
        power: &PyReadonlyArray3<f32>,
        sample_rate: u32,
        low_latency: bool,
    ) -> PyResult<Framing> {
        validate_stream_format(sample_rate, 1).map_err(create_value_error)?;
        let framing = Framing::for_rate(sample_rate, low_latency);
        if power.shape()[2] != framing.bin_count() || power.is_empty() || !power.is_c_contiguous() {
            return Err(create_value_error(format!(
                "power must be C-contiguous, not empty and have {} bins per frame, found shape {:?}",
                framing.bin_count(),
                power.shape()
            )));
        }
        Ok(framing)
    }

    /// Calls `process` on each stream of `power` and of a new array with `output_count` values per frame.
    fn map_streams<'py>(
        power: &PyReadonlyArray3<'py, f32>,
        output_count: usize,
        process: impl Fn(&[f32], &mut [f32]) + Sync,
    ) -> PyResult<Bound<'py, PyArray3<f32>>> {
        let (stream_count, frame_count, bin_count) = power.as_array().dim();
        let array = PyArray3::zeros(power.py(), [stream_count, frame_count, output_count], false);
        let mut writable = array.readwrite();
        let inputs = power.as_slice()?.chunks(frame_count * bin_count);
        let outputs = writable
            .as_slice_mut()?
            .chunks_mut(frame_count * output_count);
        power.py().detach(|| {
            inputs
                .zip(outputs)
                .for_each(|(input, output)| process(input, output))
        });
        Ok(array)
    }

    /// The small network's features for each stream of `power`, from the initial state.
    #[pyfunction]
    fn compute_band_gru_features<'py>(
        power: PyReadonlyArray3<'py, f32>,
        sample_rate: u32,
        low_latency: bool,
    ) -> PyResult<Bound<'py, PyArray3<f32>>> {
        let framing = validate_power(&power, sample_rate, low_latency)?;
        map_streams(&power, band_gru::FEATURE_COUNT, |input, output| {
            band_gru::compute_feature_sequence(&framing, sample_rate, input, output);
        })
    }

    /// The first stage's output for each stream of `power`. `model` is a file of the small network.
    #[pyfunction]
    fn run_first_stage<'py>(
        model: &[u8],
        power: PyReadonlyArray3<'py, f32>,
        sample_rate: u32,
        low_latency: bool,
    ) -> PyResult<Bound<'py, PyArray3<f32>>> {
        validate_power(&power, sample_rate, low_latency)?;
        let model = power.py().detach(|| Model::from_bytes(model));
        let Model::BandGru(networks) = model.map_err(create_value_error)? else {
            return Err(create_value_error("the first stage must be a neural model"));
        };
        let output_count = size_of::<dual_path::FirstStageOutput>() / size_of::<f32>();
        map_streams(&power, output_count, |input, output| {
            let outputs = bytemuck::cast_slice_mut(output);
            dual_path::compute_first_stage_sequence(
                &networks,
                sample_rate,
                low_latency,
                input,
                outputs,
            );
        })
    }

    /// Validates a MessagePack payload, and returns the bytes of its model file.
    #[pyfunction]
    fn create_model_file(payload: &[u8]) -> PyResult<Vec<u8>> {
        model::create_model_file(payload).map_err(create_value_error)
    }

    /// Validates the bytes of a model file, and returns its MessagePack payload.
    #[pyfunction]
    fn read_model_payload(bytes: &[u8]) -> PyResult<Vec<u8>> {
        Model::from_bytes(bytes).map_err(create_value_error)?;
        Ok(model::extract_payload(bytes)
            .map_err(create_value_error)?
            .to_vec())
    }
}
