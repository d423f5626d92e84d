//! `wienerdenoise._native`. The package in `python/` re-exports its public names, and has their
//! type stubs.

mod arguments;
mod arrays;
mod denoiser;
mod training;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
fn initialize_module(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(denoiser::denoise, module)?)?;
    module.add_class::<denoiser::PyDenoiser>()?;
    module.add_wrapped(pyo3::wrap_pymodule!(training::training_module))?;
    Ok(())
}
