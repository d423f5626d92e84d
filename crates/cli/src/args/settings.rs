//! The denoiser's settings as command-line flags of the same names.

use std::path::PathBuf;

use clap::builder::{OsStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgMatches, Command};
use wienerdenoise_device::SettingOverrides;
use wienerdenoise_dsp::{MODEL_PATH, MODEL_PATH_HELP, Param, ParamType, Settings};

const COMMON_HEADING: &str = "Denoising";
const EXPERT_HEADING: &str = "Expert settings";
/// In the order of `--help`. All other settings are expert settings, which `-h` leaves out.
const COMMON_PARAMS: [Param; 8] = [
    Param::MaxReduction,
    Param::IsolateVoice,
    Param::Dereverb,
    Param::PerChannel,
    Param::LowLatency,
    Param::Bypass,
    Param::OutputRemoved,
    Param::Method,
];

/// The flags that were given.
#[derive(Clone, Debug, Default)]
pub struct SettingsArgs {
    pub values: Vec<(Param, f64)>,
    /// An empty path selects the built-in model.
    pub model_path: Option<PathBuf>,
}

impl SettingsArgs {
    pub fn apply_overrides(&self, mut settings: Settings) -> Settings {
        for (param, value) in &self.values {
            settings.set_value(*param, *value);
        }
        settings
    }
}

impl From<SettingsArgs> for SettingOverrides {
    fn from(args: SettingsArgs) -> Self {
        Self {
            values: args.values,
            model_path: args.model_path,
        }
    }
}

/// clap orders the headings of the help by their first flag, and `mut_arg` moves a flag to the end.
pub fn move_expert_flags_last(command: Command) -> Command {
    let expert_ids: Vec<_> = command
        .get_arguments()
        .filter(|flag| flag.get_help_heading() == Some(EXPERT_HEADING))
        .map(|flag| flag.get_id().clone())
        .collect();
    expert_ids
        .iter()
        .fold(command, |command, id| command.mut_arg(id, |flag| flag))
}

fn create_flag(param: Param) -> Arg {
    let spec = param.spec();
    let help = spec.help;
    let default = param.format_value(spec.default);
    let parse = move |text: &str| param.parse_value(text);
    let flag = Arg::new(spec.name)
        .long(spec.name)
        .overrides_with(spec.name);
    match spec.param_type {
        ParamType::Float { .. } | ParamType::Integer { .. } => {
            let (min, max) = spec.param_type.range().into_inner();
            flag.help(format!("{help} [{min} to {max}; default: {default}]"))
                .value_name("N")
                .allow_negative_numbers(true)
                .value_parser(parse)
        }
        ParamType::Boolean => flag
            .help(help)
            .value_name("true|false")
            .value_parser(parse)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        ParamType::Choice(choices) => {
            let values = choices
                .iter()
                .map(|choice| PossibleValue::new(choice.name).help(choice.help));
            flag.help(format!("{help} [default: {default}]"))
                .value_name("NAME")
                .value_parser(PossibleValuesParser::new(values).try_map(move |text| parse(&text)))
        }
    }
}

impl clap::Args for SettingsArgs {
    fn augment_args(command: Command) -> Command {
        let model_path = Arg::new(MODEL_PATH)
            .long(MODEL_PATH)
            .help(MODEL_PATH_HELP)
            .value_name("MODEL")
            .value_hint(clap::ValueHint::FilePath)
            .value_parser(OsStringValueParser::new().map(PathBuf::from));
        let common_flags =
            COMMON_PARAMS.map(|param| create_flag(param).help_heading(COMMON_HEADING));
        let expert_flags = Param::ALL
            .into_iter()
            .filter(|param| !COMMON_PARAMS.contains(param))
            .map(create_flag)
            .chain([model_path])
            .map(|flag| flag.help_heading(EXPERT_HEADING).hide_short_help(true));
        command.args(common_flags).args(expert_flags)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for SettingsArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let find_value = |param: Param| Some((param, *matches.get_one(param.spec().name)?));
        Ok(Self {
            values: Param::ALL.into_iter().filter_map(find_value).collect(),
            model_path: matches.get_one(MODEL_PATH).cloned(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|args| *self = args)
    }
}
