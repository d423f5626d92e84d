//! Settings together with a model that their method can use.

use std::path::Path;
use std::sync::Arc;

use crate::model::{self, BandGruNetwork, DualPathNetwork, Gmm, Model, ModelError, ModelFileError};
use crate::params::{Method, Param};
use crate::settings::{GainSettings, MethodDefaults, Settings, StreamSettings};
use crate::stft::Framing;

/// Everything that a [`Denoiser`](crate::Denoiser) needs, except the sample rate and channel count.
#[derive(Clone, Debug, Default)]
pub struct DenoiserConfig {
    settings: Settings,
    custom_model: Option<Arc<Model>>,
}

impl DenoiserConfig {
    /// Checks that the method can use `custom_model`. `None` selects the built-in models.
    pub fn new(settings: Settings, custom_model: Option<Arc<Model>>) -> Result<Self, ModelError> {
        if let Some(model) = custom_model.as_deref() {
            let method = settings.method();
            let is_compatible = match model {
                Model::Gmm(_) => matches!(
                    method,
                    Method::Auto | Method::Gmm | Method::DecisionDirected
                ),
                Model::BandGru(_) => {
                    matches!(method, Method::Auto | Method::Neural | Method::NeuralLight)
                }
                Model::DualPath(_) => matches!(method, Method::Auto | Method::Neural),
            };
            if !is_compatible {
                return Err(ModelError::IncompatibleMethod {
                    model_type: model.type_name(),
                    method: method.name(),
                });
            }
        }
        Ok(Self {
            settings,
            custom_model,
        })
    }

    /// Reads the model from `model_path`. `None` or an empty path selects the built-in models.
    pub fn load(settings: Settings, model_path: Option<&Path>) -> Result<Self, ModelFileError> {
        let Some(path) = model_path.filter(|path| !path.as_os_str().is_empty()) else {
            return Ok(Self {
                settings,
                custom_model: None,
            });
        };
        Self::new(settings, Some(model::load_model(path)?)).map_err(|cause| ModelFileError {
            path: path.into(),
            cause,
        })
    }

    /// The settings as they were given.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The settings with `auto` and negative values replaced by the values that they select.
    pub fn effective_settings(&self) -> Settings {
        let gain_settings = GainSettings::from(&self.settings);
        let defaults = self.method_defaults();
        let smoothing = gain_settings.smoothing.unwrap_or(defaults.smoothing);
        let max_reduction_db = gain_settings
            .max_reduction_db
            .unwrap_or(defaults.max_reduction_db);
        self.settings
            .with_method(self.method())
            .with_value(Param::Smoothing, smoothing)
            .with_value(Param::MaxReduction, max_reduction_db)
    }

    /// The method that runs. It is never [`Method::Auto`], and it is [`Method::NeuralLight`] for
    /// every model of the small network.
    pub fn method(&self) -> Method {
        match (self.settings.method(), self.custom_model.as_deref()) {
            (_, Some(Model::BandGru(_))) => Method::NeuralLight,
            (Method::Auto, Some(Model::Gmm(_))) => Method::Gmm,
            (Method::Auto, Some(Model::DualPath(_))) => Method::Neural,
            _ => self.settings.built_in_method(),
        }
    }

    /// The [latency](crate::Denoiser::latency_samples) of a denoiser at a supported sample rate.
    pub fn latency_samples(&self, sample_rate_hz: u32) -> usize {
        self.create_framing(sample_rate_hz).latency_samples()
    }

    /// A message for each setting that differs from its default, but that the method ignores or
    /// the model was not trained for.
    pub fn warnings(&self) -> Vec<String> {
        let method = self.method();
        let requirements = [
            (Param::Stages, Method::Gmm),
            (Param::Solver, Method::Gmm),
            (Param::IsolateVoice, Method::Neural),
            (Param::Dereverb, Method::Neural),
        ];
        let method_source = match self.custom_model.as_deref() {
            Some(Model::BandGru(_)) => "the model file's method",
            _ => "the method",
        };
        let mut warnings = Vec::new();
        for (param, required_method) in requirements {
            if method != required_method && self.settings.value(param) != param.spec().default {
                warnings.push(format!(
                    "{} has no effect: it requires method {}, and {method_source} is {}",
                    param.spec().name,
                    required_method.name(),
                    method.name()
                ));
            }
        }
        let has_low_latency_network = match self.custom_model.as_deref() {
            Some(Model::BandGru(networks)) => networks.has_low_latency_network(),
            Some(Model::DualPath(networks)) => networks.has_low_latency_network(),
            _ => true,
        };
        if self.settings.is_enabled(Param::LowLatency) && !has_low_latency_network {
            warnings.push(
                "low-latency lowers the quality: the model has no network that was trained for it"
                    .into(),
            );
        }
        warnings
    }

    pub(crate) fn stream_settings(&self) -> StreamSettings {
        StreamSettings::from(&self.settings.with_method(self.method()))
    }

    pub(crate) fn method_defaults(&self) -> MethodDefaults {
        MethodDefaults::for_method(self.method(), self.settings.solver())
    }

    pub(crate) fn create_framing(&self, sample_rate_hz: u32) -> Framing {
        Framing::for_rate(sample_rate_hz, self.stream_settings().low_latency)
    }

    pub(crate) fn custom_gmm(&self) -> Option<&Gmm> {
        match self.custom_model.as_deref() {
            Some(Model::Gmm(gmm)) => Some(gmm),
            _ => None,
        }
    }

    pub(crate) fn gmm(&self) -> &Gmm {
        self.custom_gmm().unwrap_or_else(|| model::built_in_gmm())
    }

    pub(crate) fn band_gru_network(&self) -> Arc<BandGruNetwork> {
        let model = match self.custom_model.as_deref() {
            Some(Model::BandGru(model)) => model,
            _ => model::built_in_band_gru(),
        };
        model.select_network(self.stream_settings().low_latency)
    }

    pub(crate) fn dual_path_network(&self) -> Arc<DualPathNetwork> {
        let model = match self.custom_model.as_deref() {
            Some(Model::DualPath(model)) => model,
            _ => model::built_in_dual_path(),
        };
        model.select_network(self.stream_settings().low_latency)
    }
}
