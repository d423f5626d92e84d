//! The name, range, default and help text of every setting. All hosts use this table.

use std::ops::RangeInclusive;

/// A setting. The order is that of the LADSPA control ports, so new settings are appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Param {
    Method,
    Smoothing,
    Floor,
    Beta,
    Gamma,
    MaxReduction,
    Stages,
    Solver,
    Bypass,
    OutputRemoved,
    LowLatency,
    IsolateVoice,
    Dereverb,
    PerChannel,
}

/// One value of an enumerated setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The spelling in pipelines, flags and configuration files.
    pub name: &'static str,
    /// A one-line description.
    pub help: &'static str,
}

/// The type and range of a setting. Every value is stored as a number: a boolean as 0 or 1, and a
/// choice as its index.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum ParamType {
    Float { min: f64, max: f64 },
    Integer { min: u32, max: u32 },
    Boolean,
    Choice(&'static [Choice]),
}

/// The description of a setting.
#[derive(Clone, Copy, Debug)]
pub struct ParamSpec {
    /// The name of the property, flag, port and configuration key.
    pub name: &'static str,
    /// The type and range.
    pub param_type: ParamType,
    /// The default value.
    pub default: f64,
    /// Whether it can change during a stream. The others, the structural settings, are read when a
    /// denoiser is created.
    pub is_runtime_mutable: bool,
    /// A description for `--help` and `gst-inspect-1.0`.
    pub help: &'static str,
}

/// A setting's name or value is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum SettingsError {
    #[error("{name} must be {expected}, not {value:?}")]
    InvalidValue {
        name: &'static str,
        expected: String,
        value: String,
    },
    #[error("there is no setting named {0:?}")]
    UnknownName(String),
}

/// The name of the model file setting. It is not a [`Param`], because LADSPA has no string ports.
pub const MODEL_PATH: &str = "model-path";
/// The help text of [`MODEL_PATH`].
pub const MODEL_PATH_HELP: &str = "A trained model file to use instead of the built-in model";

/// The estimator of the prior SNR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The type of the custom model. Without one, see
    /// [`Settings::built_in_method`](crate::Settings::built_in_method).
    Auto,
    /// The classical estimator of Ephraim and Malah.
    DecisionDirected,
    /// Multi-stage Gaussian mixture models.
    Gmm,
    /// The neural network with the highest quality.
    Neural,
    /// The small neural network.
    NeuralLight,
}

const METHOD_CHOICES: [Choice; Method::ALL.len()] = [
    Choice {
        name: "auto",
        help: "The type of the model in model-path. Without one, neural, or neural-light for low-latency unless isolate-voice or dereverb is set",
    },
    Choice {
        name: "decision-directed",
        help: "The classical estimator: lowest CPU use, for stationary noise",
    },
    Choice {
        name: "gmm",
        help: "Multi-stage Gaussian mixture model, for noise recorded in advance",
    },
    Choice {
        name: "neural",
        help: "Neural network: highest quality",
    },
    Choice {
        name: "neural-light",
        help: "Small neural network: lower CPU use",
    },
];

impl Method {
    /// Every method, by its numeric value.
    pub const ALL: [Self; 5] = [
        Self::Auto,
        Self::DecisionDirected,
        Self::Gmm,
        Self::Neural,
        Self::NeuralLight,
    ];

    /// The value's name, such as `decision-directed`.
    pub fn name(self) -> &'static str {
        METHOD_CHOICES[self as usize].name
    }
}

/// The algorithm that fits the weights of [`Method::Gmm`] to a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Solver {
    /// Non-negative matrix factorization.
    NonNegative,
    /// Least squares.
    PseudoInverse,
}

const SOLVER_CHOICES: [Choice; Solver::ALL.len()] = [
    Choice {
        name: "non-negative",
        help: "Itakura-Saito matrix factorization, combined with noise tracking",
    },
    Choice {
        name: "pseudo-inverse",
        help: "Least squares, exactly as in arXiv 2206.09298",
    },
];

impl Solver {
    /// Every solver, by its numeric value.
    pub const ALL: [Self; 2] = [Self::NonNegative, Self::PseudoInverse];
}

impl Param {
    /// Every setting, in declaration order.
    pub const ALL: [Self; 14] = [
        Self::Method,
        Self::Smoothing,
        Self::Floor,
        Self::Beta,
        Self::Gamma,
        Self::MaxReduction,
        Self::Stages,
        Self::Solver,
        Self::Bypass,
        Self::OutputRemoved,
        Self::LowLatency,
        Self::IsolateVoice,
        Self::Dereverb,
        Self::PerChannel,
    ];

    /// The setting's name, type, default and help text.
    pub const fn spec(self) -> ParamSpec {
        match self {
            Self::Method => ParamSpec {
                name: "method",
                param_type: ParamType::Choice(&METHOD_CHOICES),
                default: 0.0,
                is_runtime_mutable: false,
                help: "The algorithm that separates speech from noise",
            },
            Self::Smoothing => ParamSpec {
                name: "smoothing",
                param_type: ParamType::Float {
                    min: -1.0,
                    max: 0.999,
                },
                default: -1.0,
                is_runtime_mutable: true,
                help: "Weight of the previous frame in the prior SNR. Higher values reduce gain \
                       fluctuation and attenuate onsets. A negative value selects the method's \
                       default",
            },
            Self::Floor => ParamSpec {
                name: "floor",
                param_type: ParamType::Float {
                    min: -60.0,
                    max: 0.0,
                },
                default: -30.0,
                is_runtime_mutable: true,
                help: "Lower bound on the prior SNR, in dB. floor and max-reduction each set a \
                       minimum gain; the higher minimum applies",
            },
            Self::Beta => ParamSpec {
                name: "beta",
                param_type: ParamType::Float {
                    min: 0.1,
                    max: 10.0,
                },
                default: 1.0,
                is_runtime_mutable: true,
                help: "Noise overestimation factor. Higher values remove more noise",
            },
            Self::Gamma => ParamSpec {
                name: "gamma",
                param_type: ParamType::Float { min: 0.1, max: 4.0 },
                default: 1.0,
                is_runtime_mutable: true,
                help: "Exponent of the gain. 0.5 gives the gain curve of power subtraction",
            },
            Self::MaxReduction => ParamSpec {
                name: "max-reduction",
                param_type: ParamType::Float {
                    min: -1.0,
                    max: 100.0,
                },
                default: -1.0,
                is_runtime_mutable: true,
                help: "Strength: the maximum attenuation per frequency bin, in dB. 0 disables \
                       denoising. A negative value selects the method's default",
            },
            Self::Stages => ParamSpec {
                name: "stages",
                param_type: ParamType::Integer { min: 1, max: 4 },
                default: 2.0,
                is_runtime_mutable: false,
                help: "Number of stages of the gmm method",
            },
            Self::Solver => ParamSpec {
                name: "solver",
                param_type: ParamType::Choice(&SOLVER_CHOICES),
                default: 0.0,
                is_runtime_mutable: false,
                help: "The algorithm that fits the weights of the gmm method",
            },
            Self::Bypass => ParamSpec {
                name: "bypass",
                param_type: ParamType::Boolean,
                default: 0.0,
                is_runtime_mutable: true,
                help: "Output the input unchanged, with the same latency",
            },
            Self::OutputRemoved => ParamSpec {
                name: "output-removed",
                param_type: ParamType::Boolean,
                default: 0.0,
                is_runtime_mutable: true,
                help: "Output the removed signal instead of the denoised signal",
            },
            Self::LowLatency => ParamSpec {
                name: "low-latency",
                param_type: ParamType::Boolean,
                default: 0.0,
                is_runtime_mutable: false,
                help: "Reduce the latency from 20 ms to 8 ms",
            },
            Self::IsolateVoice => ParamSpec {
                name: "isolate-voice",
                param_type: ParamType::Boolean,
                default: 0.0,
                is_runtime_mutable: true,
                help: "Also remove quieter, more distant talkers. Requires method neural",
            },
            Self::Dereverb => ParamSpec {
                name: "dereverb",
                param_type: ParamType::Boolean,
                default: 0.0,
                is_runtime_mutable: true,
                help: "Also remove room reverberation. Requires method neural",
            },
            Self::PerChannel => ParamSpec {
                name: "per-channel",
                param_type: ParamType::Boolean,
                default: 0.0,
                is_runtime_mutable: false,
                help: "Filter each channel independently, for recordings with one microphone per \
                       channel. By default all channels share one filter",
            },
        }
    }

    /// Finds a setting by its [`ParamSpec::name`].
    pub fn find_by_name(name: &str) -> Result<Self, SettingsError> {
        Self::ALL
            .into_iter()
            .find(|param| param.spec().name == name)
            .ok_or_else(|| SettingsError::UnknownName(name.into()))
    }

    /// Parses a number, `true`, `false` or the name of a choice, and checks its range.
    pub fn parse_value(self, text: &str) -> Result<f64, SettingsError> {
        let spec = self.spec();
        let value = match spec.param_type {
            ParamType::Float { .. } => text.parse().ok(),
            ParamType::Integer { .. } => text.parse::<u32>().ok().map(f64::from),
            ParamType::Boolean => text.parse::<bool>().ok().map(f64::from),
            ParamType::Choice(choices) => choices
                .iter()
                .position(|choice| choice.name == text)
                .map(|index| index as f64),
        };
        value
            .filter(|value| spec.param_type.range().contains(value))
            .ok_or_else(|| SettingsError::InvalidValue {
                name: spec.name,
                expected: spec.param_type.describe_values(),
                value: text.into(),
            })
    }

    /// The inverse of [`parse_value`](Self::parse_value), for a valid `value`.
    pub fn format_value(self, value: f64) -> String {
        match self.spec().param_type {
            ParamType::Float { .. } | ParamType::Integer { .. } => value.to_string(),
            ParamType::Boolean => (value != 0.0).to_string(),
            ParamType::Choice(choices) => choices[value as usize].name.into(),
        }
    }
}

impl ParamType {
    /// The range of the stored number.
    pub const fn range(self) -> RangeInclusive<f64> {
        match self {
            Self::Float { min, max } => min..=max,
            Self::Integer { min, max } => min as f64..=max as f64,
            Self::Boolean => 0.0..=1.0,
            Self::Choice(choices) => 0.0..=(choices.len() - 1) as f64,
        }
    }

    fn describe_values(self) -> String {
        match self {
            Self::Float { min, max } => format!("a number from {min} to {max}"),
            Self::Integer { min, max } => format!("an integer from {min} to {max}"),
            Self::Boolean => "true or false".into(),
            Self::Choice(choices) => {
                let names: Vec<_> = choices.iter().map(|choice| choice.name).collect();
                format!("one of {}", names.join(", "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_and_bounds_round_trip_through_text() {
        for (index, param) in Param::ALL.into_iter().enumerate() {
            assert_eq!(param as usize, index);
            let range = param.spec().param_type.range();
            for value in [*range.start(), param.spec().default, *range.end()] {
                assert_eq!(param.parse_value(&param.format_value(value)), Ok(value));
            }
        }
    }
}
