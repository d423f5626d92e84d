//! Keyword arguments to settings, and errors to exceptions.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use wienerdenoise_dsp::{DenoiserConfig, Param, Settings, SettingsError};

pub fn create_value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// Accepts an integer, or a float with an integer value.
pub fn convert_to_unsigned(name: &str, value: f64) -> PyResult<u32> {
    if f64::from(value as u32) != value {
        return Err(create_value_error(format!(
            "{name} must be a positive integer, not {value}"
        )));
    }
    Ok(value as u32)
}

/// Sets the setting whose name is `keyword` with hyphens for underscores. `None` is the default.
pub fn apply_keyword(
    settings: &mut Settings,
    keyword: &str,
    value: &Bound<PyAny>,
) -> PyResult<Param> {
    let param = Param::find_by_name(&keyword.replace('_', "-"))
        .map_err(|_| create_value_error(SettingsError::UnknownName(keyword.into())))?;
    let text = if value.is_none() {
        param.format_value(param.spec().default)
    } else if let Ok(flag) = value.extract::<bool>() {
        flag.to_string()
    } else {
        value.str()?.to_string()
    };
    let number = param.parse_value(&text).map_err(|error| {
        create_value_error(error.to_string().replacen(param.spec().name, keyword, 1))
    })?;
    settings.set_value(param, number);
    Ok(param)
}

/// Loads the model, and issues a `UserWarning` for each setting that the method ignores.
pub fn load_config(py: Python, keywords: Option<&Bound<PyDict>>) -> PyResult<DenoiserConfig> {
    let mut settings = Settings::default();
    let mut model_path: Option<PathBuf> = None;
    for (keyword, value) in keywords.into_iter().flatten() {
        match keyword.extract::<&str>()? {
            "model_path" => model_path = value.extract()?,
            keyword => _ = apply_keyword(&mut settings, keyword, &value)?,
        }
    }
    let config =
        DenoiserConfig::load(settings, model_path.as_deref()).map_err(create_value_error)?;
    issue_warnings(py, &config)?;
    Ok(config)
}

pub fn issue_warnings(py: Python, config: &DenoiserConfig) -> PyResult<()> {
    for warning in config.warnings() {
        py.import("warnings")?.call_method1("warn", (warning,))?;
    }
    Ok(())
}
