//! A denoiser for each value that the unconnected structural controls can take.
//!
//! A host can connect controls after `activate`, and `run` must not allocate. Most hosts connect
//! them first, and then the bank has one denoiser.

use std::sync::Arc;

use wienerdenoise_dsp::model::Model;
use wienerdenoise_dsp::{Denoiser, DenoiserConfig, Method, Param, Settings};

struct PreparedDenoiser {
    structural_settings: Settings,
    denoiser: Denoiser,
}

#[derive(Default)]
pub struct DenoiserBank {
    entries: Vec<PreparedDenoiser>,
    selected_index: usize,
    channel_count: usize,
    /// The method that `auto` selects, if there is a custom model.
    model_method: Option<Method>,
}

impl DenoiserBank {
    /// Prepares `settings`, which is selected, and its variations in the structural `open_params`.
    /// A method that cannot use `model` gets the built-in one.
    pub fn new(
        settings: Settings,
        open_params: &[Param],
        model: Option<&Arc<Model>>,
        sample_rate_hz: u32,
        channel_count: usize,
    ) -> Self {
        let create_config = |settings| {
            DenoiserConfig::new(settings, model.cloned())
                .or_else(|_| DenoiserConfig::new(settings, None))
                .ok()
        };
        let mut bank = Self {
            channel_count,
            model_method: model
                .and_then(|_| create_config(Settings::default()))
                .map(|config| config.method()),
            ..Self::default()
        };
        for variation in list_variations(settings, open_params) {
            let structural_settings = bank.extract_structural_settings(&variation);
            if bank.find_entry(&structural_settings).is_none()
                && let Some(config) = create_config(variation)
                && let Ok(denoiser) = Denoiser::new(&config, sample_rate_hz, channel_count)
            {
                bank.entries.push(PreparedDenoiser {
                    structural_settings,
                    denoiser,
                });
            }
        }
        bank
    }

    /// `None` for an empty bank.
    pub fn selected(&self) -> Option<&Denoiser> {
        self.entries
            .get(self.selected_index)
            .map(|entry| &entry.denoiser)
    }

    pub fn selected_mut(&mut self) -> Option<&mut Denoiser> {
        self.entries
            .get_mut(self.selected_index)
            .map(|entry| &mut entry.denoiser)
    }

    /// Switches to the denoiser for `settings` if one is prepared, and applies the other settings.
    pub fn update_settings(&mut self, settings: &Settings) {
        if let Some(index) = self.find_entry(&self.extract_structural_settings(settings))
            && index != self.selected_index
        {
            self.selected_index = index;
            self.entries[index].denoiser.reset_state();
        }
        if let Some(denoiser) = self.selected_mut() {
            denoiser.update_settings(settings);
        }
    }

    fn find_entry(&self, structural_settings: &Settings) -> Option<usize> {
        self.entries
            .iter()
            .position(|entry| entry.structural_settings == *structural_settings)
    }

    /// Keeps only the settings that distinguish one denoiser from another.
    fn extract_structural_settings(&self, settings: &Settings) -> Settings {
        let method = match (settings.method(), self.model_method) {
            (Method::Auto, Some(method)) => method,
            _ => settings.built_in_method(),
        };
        let mut structural_settings = Settings::default().with_method(method);
        for param in Param::ALL {
            let is_relevant = match param {
                Param::Method => false,
                Param::Stages | Param::Solver => method == Method::Gmm,
                Param::PerChannel => self.channel_count > 1,
                _ => !param.spec().is_runtime_mutable,
            };
            if is_relevant {
                structural_settings.set_value(param, settings.value(param));
            }
        }
        structural_settings
    }
}

/// Lists `settings`, then every combination of values of the integer-valued `params`.
fn list_variations(settings: Settings, params: &[Param]) -> Vec<Settings> {
    let mut variations = vec![settings];
    for &param in params {
        let (min, max) = param.spec().param_type.range().into_inner();
        for base in variations.clone() {
            variations.extend((min as u32..=max as u32).map(|value| base.with_value(param, value)));
        }
    }
    variations
}
