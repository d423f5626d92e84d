//! The denoiser's settings as GObject properties.

use gst::prelude::*;
use wienerdenoise_dsp::{MODEL_PATH, MODEL_PATH_HELP, Param, ParamType};

pub const STATS: &str = "stats";
const STATS_HELP: &str = "Input level and output level in dBFS, reduction in dB, and voice \
    probability: of the last 100 ms, and as averages since the element started";

#[derive(Clone, Copy, Default, glib::Enum)]
#[enum_type(name = "GstWienerDenoiseMethod")]
enum MethodEnum {
    #[default]
    #[enum_value(
        name = "The type of the model in model-path. Without one, neural, or neural-light for low-latency unless isolate-voice or dereverb is set"
    )]
    Auto,
    #[enum_value(name = "The classical estimator: lowest CPU use, for stationary noise")]
    DecisionDirected,
    #[enum_value(name = "Multi-stage Gaussian mixture model, for noise recorded in advance")]
    Gmm,
    #[enum_value(name = "Neural network: highest quality")]
    Neural,
    #[enum_value(name = "Small neural network: lower CPU use")]
    NeuralLight,
}

#[derive(Clone, Copy, Default, glib::Enum)]
#[enum_type(name = "GstWienerDenoiseSolver")]
enum SolverEnum {
    #[default]
    #[enum_value(name = "Itakura-Saito matrix factorization, combined with noise tracking")]
    NonNegative,
    #[enum_value(name = "Least squares, exactly as in arXiv 2206.09298")]
    PseudoInverse,
}

pub fn create_specs() -> Vec<glib::ParamSpec> {
    let model_path = glib::ParamSpecString::builder(MODEL_PATH)
        .blurb(MODEL_PATH_HELP)
        .mutable_ready()
        .build();
    let stats = glib::ParamSpecBoxed::builder::<gst::Structure>(STATS)
        .blurb(STATS_HELP)
        .read_only()
        .build();
    Param::ALL
        .into_iter()
        .map(create_setting_spec)
        .chain([model_path, stats])
        .collect()
}

fn create_setting_spec(param: Param) -> glib::ParamSpec {
    let spec = param.spec();
    let mutability = if spec.is_runtime_mutable {
        gst::PARAM_FLAG_MUTABLE_PLAYING | gst::PARAM_FLAG_CONTROLLABLE
    } else {
        gst::PARAM_FLAG_MUTABLE_READY
    };
    macro_rules! build_spec {
        ($builder:expr) => {
            $builder
                .blurb(spec.help)
                .flags(glib::ParamFlags::READWRITE | mutability)
                .build()
        };
    }
    match spec.param_type {
        ParamType::Float { min, max } => build_spec!(
            glib::ParamSpecDouble::builder(spec.name)
                .minimum(min)
                .maximum(max)
                .default_value(spec.default)
        ),
        ParamType::Integer { min, max } => build_spec!(
            glib::ParamSpecUInt::builder(spec.name)
                .minimum(min)
                .maximum(max)
                .default_value(spec.default as u32)
        ),
        ParamType::Boolean => build_spec!(
            glib::ParamSpecBoolean::builder(spec.name).default_value(spec.default != 0.0)
        ),
        ParamType::Choice(_) if param == Param::Method => {
            build_spec!(glib::ParamSpecEnum::builder::<MethodEnum>(spec.name))
        }
        ParamType::Choice(_) => build_spec!(glib::ParamSpecEnum::builder::<SolverEnum>(spec.name)),
    }
}

/// Converts a property value to the number that the settings store. NaN gives `None`.
pub fn convert_to_number(param: Param, value: &glib::Value) -> Option<f64> {
    match param.spec().param_type {
        ParamType::Float { .. } => value.get::<f64>().ok().filter(|number| !number.is_nan()),
        ParamType::Integer { .. } => value.get::<u32>().ok().map(f64::from),
        ParamType::Boolean => value.get::<bool>().ok().map(f64::from),
        ParamType::Choice(_) => {
            glib::EnumValue::from_value(value).map(|(_, choice)| f64::from(choice.value()))
        }
    }
}

/// The inverse of [`convert_to_number`].
pub fn convert_to_value(param: Param, number: f64, spec: &glib::ParamSpec) -> glib::Value {
    match param.spec().param_type {
        ParamType::Float { .. } => number.to_value(),
        ParamType::Integer { .. } => (number as u32).to_value(),
        ParamType::Boolean => (number != 0.0).to_value(),
        ParamType::Choice(_) => glib::EnumClass::with_type(spec.value_type())
            .and_then(|class| class.to_value(number as i32))
            .unwrap_or_else(|| spec.default_value().clone()),
    }
}
