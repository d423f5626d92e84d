//! The values of the settings: as a table for hosts, and as typed structs for the signal path.

use crate::params::{Method, Param, ParamType, SettingsError, Solver};

/// A valid value for every [`Param`].
///
/// ```
/// use wienerdenoise_dsp::{Method, Param, Settings};
///
/// let settings = Settings::default().with_method(Method::Gmm).with_value(Param::Beta, 2.0);
/// assert_eq!("method=gmm beta=2".parse(), Ok(settings));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings([f64; Param::ALL.len()]);

impl Default for Settings {
    fn default() -> Self {
        Self(Param::ALL.map(|param| param.spec().default))
    }
}

impl Settings {
    /// The value of `param`. A boolean is 0 or 1, and a choice is its index.
    pub fn value(&self, param: Param) -> f64 {
        self.0[param as usize]
    }

    /// Stores the valid value that is nearest to `value`. NaN is ignored.
    pub fn set_value(&mut self, param: Param, value: f64) {
        if value.is_nan() {
            return;
        }
        let param_type = param.spec().param_type;
        let (min, max) = param_type.range().into_inner();
        self.0[param as usize] = match param_type {
            ParamType::Float { .. } => value.clamp(min, max),
            ParamType::Boolean => f64::from(value > 0.0),
            ParamType::Integer { .. } | ParamType::Choice(_) => value.round().clamp(min, max),
        };
    }

    /// The builder form of [`set_value`](Self::set_value).
    #[must_use]
    pub fn with_value(mut self, param: Param, value: impl Into<f64>) -> Self {
        self.set_value(param, value.into());
        self
    }

    /// Sets [`Param::Method`].
    #[must_use]
    pub fn with_method(self, method: Method) -> Self {
        self.with_value(Param::Method, method as u8)
    }

    /// The value of a boolean setting.
    pub fn is_enabled(&self, param: Param) -> bool {
        self.value(param) != 0.0
    }

    /// The value of [`Param::Method`].
    pub fn method(&self) -> Method {
        Method::ALL[self.value(Param::Method) as usize]
    }

    /// The method that these settings select without a custom model.
    ///
    /// [`Method::Auto`] becomes [`Method::Neural`]. At the 4 ms hop that network can attenuate the
    /// first second of speech, so `low-latency` selects it only for `isolate-voice` or `dereverb`,
    /// and otherwise [`Method::NeuralLight`].
    pub fn built_in_method(&self) -> Method {
        let needs_second_stage =
            self.is_enabled(Param::IsolateVoice) || self.is_enabled(Param::Dereverb);
        match self.method() {
            Method::Auto if self.is_enabled(Param::LowLatency) && !needs_second_stage => {
                Method::NeuralLight
            }
            Method::Auto => Method::Neural,
            method => method,
        }
    }

    /// The value of [`Param::Solver`].
    pub fn solver(&self) -> Solver {
        Solver::ALL[self.value(Param::Solver) as usize]
    }
}

/// Parses `name=value` pairs that are separated by whitespace, as in a GStreamer pipeline.
impl std::str::FromStr for Settings {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        for pair in text.split_whitespace() {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let param = Param::find_by_name(name)?;
            settings.set_value(param, param.parse_value(value)?);
        }
        Ok(settings)
    }
}

/// The structural settings, which are fixed for a denoiser's lifetime.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StreamSettings {
    pub method: Method,
    pub solver: Solver,
    pub stage_count: usize,
    pub low_latency: bool,
    pub per_channel: bool,
}

impl From<&Settings> for StreamSettings {
    fn from(settings: &Settings) -> Self {
        Self {
            method: settings.method(),
            solver: settings.solver(),
            stage_count: settings.value(Param::Stages) as usize,
            low_latency: settings.is_enabled(Param::LowLatency),
            per_channel: settings.is_enabled(Param::PerChannel),
        }
    }
}

/// The settings that can change on any frame. `None` selects the [`MethodDefaults`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct GainSettings {
    pub smoothing: Option<f64>,
    pub floor_db: f64,
    pub beta: f64,
    pub gamma: f64,
    pub max_reduction_db: Option<f64>,
    pub bypass: bool,
    pub output_removed: bool,
    pub conditions: Conditions,
}

/// What the network removes in addition to noise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Conditions {
    pub isolate_voice: bool,
    pub dereverb: bool,
}

impl From<&Settings> for GainSettings {
    fn from(settings: &Settings) -> Self {
        let get_non_negative = |param| Some(settings.value(param)).filter(|value| *value >= 0.0);
        Self {
            smoothing: get_non_negative(Param::Smoothing),
            floor_db: settings.value(Param::Floor),
            beta: settings.value(Param::Beta),
            gamma: settings.value(Param::Gamma),
            max_reduction_db: get_non_negative(Param::MaxReduction),
            bypass: settings.is_enabled(Param::Bypass),
            output_removed: settings.is_enabled(Param::OutputRemoved),
            conditions: Conditions {
                isolate_voice: settings.is_enabled(Param::IsolateVoice),
                dereverb: settings.is_enabled(Param::Dereverb),
            },
        }
    }
}

/// The values that a negative `smoothing` or `max-reduction` selects.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MethodDefaults {
    pub smoothing: f64,
    pub max_reduction_db: f64,
}

impl MethodDefaults {
    pub const DECISION_DIRECTED: Self = Self {
        smoothing: 0.98,
        max_reduction_db: 16.0,
    };

    pub fn for_method(method: Method, solver: Solver) -> Self {
        let max_reduction_db = match (method, solver) {
            (Method::DecisionDirected, _) => return Self::DECISION_DIRECTED,
            (Method::Gmm, Solver::NonNegative) => 25.0,
            (Method::Gmm, Solver::PseudoInverse) => 16.0,
            (Method::Auto | Method::Neural | Method::NeuralLight, _) => 30.0,
        };
        Self {
            smoothing: 0.0,
            max_reduction_db,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_text_is_rejected() {
        for text in [
            "beta=0",
            "beta=NaN",
            "stages=1.5",
            "method=best",
            "bypass=2",
            "strength=3",
        ] {
            assert!(text.parse::<Settings>().is_err(), "{text}");
        }
    }

    #[test]
    fn numbers_are_clamped_and_nan_is_ignored() {
        let settings = Settings::default()
            .with_value(Param::Beta, 1e9)
            .with_value(Param::Beta, f64::NAN);
        assert_eq!(settings.value(Param::Beta), 10.0);
        assert_eq!(
            settings.with_value(Param::Method, 99).method(),
            Method::NeuralLight
        );
    }
}
