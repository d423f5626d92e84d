//! A device's settings, and their file: `mic.toml` or `speaker.toml`.

use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item, TableLike, Value};
use wienerdenoise_dsp::{DenoiserConfig, Param, ParamType, Settings};

use crate::device_kind::DeviceKind;
use crate::{DeviceError, Result, paths};

const VERSION: i64 = 1;
const VERSION_KEY: &str = "version";
const MODEL_PATH_KEY: &str = "model-path";
const ECHO_CANCEL_KEY: &str = "echo-cancel";
const SETTINGS_TABLE: &str = "sound";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeviceConfig {
    /// The hardware device's node name. `None` follows the user's default device.
    pub device_name: Option<String>,
    pub model_path: Option<String>,
    pub echo_cancel: bool,
    pub settings: Settings,
}

/// The denoiser settings that were given as flags.
#[derive(Clone, Debug, Default)]
pub struct SettingOverrides {
    pub values: Vec<(Param, f64)>,
    /// An empty path selects the built-in model.
    pub model_path: Option<PathBuf>,
}

/// What one command changes in a [`DeviceConfig`].
#[derive(Clone, Debug, Default)]
pub struct ConfigChanges {
    /// Start from the default settings. The hardware device is kept.
    pub reset: bool,
    /// `Some(None)` selects `auto`.
    pub device_name: Option<Option<String>>,
    pub echo_cancel: Option<bool>,
    pub overrides: SettingOverrides,
}

impl ConfigChanges {
    pub fn apply_to(&self, original: &DeviceConfig) -> Result<DeviceConfig> {
        let mut config = if self.reset {
            DeviceConfig::default()
        } else {
            original.clone()
        };
        config.device_name = self
            .device_name
            .as_ref()
            .unwrap_or(&original.device_name)
            .clone();
        config.echo_cancel = self.echo_cancel.unwrap_or(config.echo_cancel);
        for (param, value) in &self.overrides.values {
            config.settings.set_value(*param, *value);
        }
        match &self.overrides.model_path {
            Some(path) if path.as_os_str().is_empty() => config.model_path = None,
            Some(path) => {
                let path =
                    std::path::absolute(path).map_err(DeviceError::for_file("resolve", path))?;
                let text = path
                    .to_str()
                    .ok_or_else(|| DeviceError::NonUnicodePath(path.clone()))?;
                config.model_path = Some(text.into());
            }
            None => {}
        }
        Ok(config)
    }
}

impl DeviceConfig {
    /// Reads the saved configuration. A missing file gives the defaults.
    pub fn load(kind: DeviceKind) -> Result<Self> {
        let path = paths::get_config_path(kind)?;
        let text = paths::read_optional_file(&path)?.unwrap_or_default();
        Self::parse(kind, &text).map_err(|cause| DeviceError::InvalidConfig { kind, path, cause })
    }

    /// Like [`load`](Self::load), but takes only the hardware device from an invalid file.
    pub fn load_for_reset(kind: DeviceKind) -> Result<Self> {
        let text = paths::read_optional_file(&paths::get_config_path(kind)?)?.unwrap_or_default();
        let parse_device_name = |line: &str| Self::parse(kind, line).ok()?.device_name;
        Ok(Self::parse(kind, &text).unwrap_or_else(|_| Self {
            device_name: text.lines().find_map(parse_device_name),
            ..Self::default()
        }))
    }

    /// Updates the file, and keeps its comments and layout.
    pub fn save(&self, kind: DeviceKind) -> Result<()> {
        let path = paths::get_config_path(kind)?;
        let old_text = paths::read_optional_file(&path)?;
        let new_text = self.update_text(kind, old_text.as_deref().unwrap_or_default());
        if old_text.as_ref() == Some(&new_text) {
            return Ok(());
        }
        paths::write_file(&path, &new_text)
    }

    /// The values of the settings that a running filter cannot change.
    pub fn list_structural_values(&self) -> Vec<f64> {
        let params = Param::ALL
            .into_iter()
            .filter(|param| !param.spec().is_runtime_mutable);
        // With `method=auto`, the network also depends on `isolate-voice` and `dereverb`.
        let method = f64::from(self.settings.built_in_method() as u8);
        params
            .map(|param| self.settings.value(param))
            .chain([method])
            .collect()
    }

    /// Whether a filter that runs with `self` can change to `other` without being replaced.
    pub fn has_same_structure(&self, other: &Self) -> bool {
        let with_other_settings = Self {
            settings: other.settings,
            ..self.clone()
        };
        with_other_settings == *other
            && self.list_structural_values() == other.list_structural_values()
    }

    /// Loads the model, and checks it against the settings.
    pub fn load_denoiser_config(&self) -> Result<DenoiserConfig> {
        DenoiserConfig::load(self.settings, self.model_path.as_deref().map(Path::new))
            .map_err(|error| DeviceError::InvalidModel(error.to_string()))
    }

    pub fn parse(kind: DeviceKind, text: &str) -> Result<Self, String> {
        let document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
            let offset = error.span().map_or(0, |span| span.start);
            let line_number = text
                .bytes()
                .take(offset)
                .filter(|byte| *byte == b'\n')
                .count()
                + 1;
            format!("line {line_number}: {}", error.message())
        })?;
        if let Some(item) = document.get(VERSION_KEY)
            && item.as_integer() != Some(VERSION)
        {
            let version = format_item(item);
            return Err(format!("unsupported version {version} (maximum {VERSION})"));
        }
        let mut config = Self::default();
        for (key, item) in document.iter() {
            let expect =
                |type_name| format!("{key}: expected {type_name}, found {}", item.type_name());
            let get_string = || {
                item.as_str()
                    .map(String::from)
                    .ok_or_else(|| expect("string"))
            };
            match key {
                VERSION_KEY => {}
                MODEL_PATH_KEY => config.model_path = Some(get_string()?),
                ECHO_CANCEL_KEY if kind == DeviceKind::Source => {
                    config.echo_cancel = item.as_bool().ok_or_else(|| expect("boolean"))?;
                }
                SETTINGS_TABLE => {
                    let table = item.as_table_like().ok_or_else(|| expect("table"))?;
                    config.settings = parse_settings(table)?;
                }
                _ if key == kind.device_key() => config.device_name = Some(get_string()?),
                _ => return Err(format!("unknown key {key}")),
            }
        }
        Ok(config)
    }

    /// Returns `old_text` with the values that differ replaced. Invalid text is discarded. A
    /// setting at its default is not written, so that a later release can improve the default.
    pub fn update_text(&self, kind: DeviceKind, old_text: &str) -> String {
        let (old, mut document) = match (Self::parse(kind, old_text), old_text.parse()) {
            (Ok(old), Ok(document)) => (old, document),
            _ => (Self::default(), DocumentMut::new()),
        };
        let mut orphaned_comments = String::new();
        let mut update = |table: &mut dyn TableLike, key, value| {
            orphaned_comments += &update_entry(table, key, value);
        };
        let root = document.as_table_mut();
        update(root, VERSION_KEY, Some(VERSION.into()));
        if self.device_name != old.device_name {
            update(
                root,
                kind.device_key(),
                self.device_name.as_ref().map(Value::from),
            );
        }
        if self.model_path != old.model_path {
            update(
                root,
                MODEL_PATH_KEY,
                self.model_path.as_ref().map(Value::from),
            );
        }
        if self.echo_cancel != old.echo_cancel {
            update(root, ECHO_CANCEL_KEY, self.echo_cancel.then(|| true.into()));
        }
        if let Some(table) = root
            .entry(SETTINGS_TABLE)
            .or_insert(toml_edit::table())
            .as_table_like_mut()
        {
            for param in Param::ALL {
                let value = self.settings.value(param);
                if value != old.settings.value(param) {
                    let is_default = value == param.spec().default;
                    update(
                        table,
                        param.spec().name,
                        (!is_default).then(|| convert_to_toml(param, value)),
                    );
                }
            }
        }
        document.to_string() + &orphaned_comments
    }
}

fn format_item(item: &Item) -> String {
    match item.as_value() {
        Some(Value::String(text)) => text.value().clone(),
        Some(Value::Integer(number)) => number.value().to_string(),
        Some(Value::Float(number)) => number.value().to_string(),
        Some(Value::Boolean(flag)) => flag.value().to_string(),
        _ => item.type_name().into(),
    }
}

fn parse_settings(table: &dyn TableLike) -> Result<Settings, String> {
    let mut settings = Settings::default();
    for (name, item) in table.iter() {
        let param = Param::find_by_name(name).map_err(|error| error.to_string())?;
        let value = param
            .parse_value(&format_item(item))
            .map_err(|error| error.to_string())?;
        settings.set_value(param, value);
    }
    Ok(settings)
}

fn convert_to_toml(param: Param, value: f64) -> Value {
    match param.spec().param_type {
        ParamType::Float { .. } => value.into(),
        ParamType::Integer { .. } => (value as i64).into(),
        ParamType::Boolean => (value != 0.0).into(),
        ParamType::Choice(_) => param.format_value(value).into(),
    }
}

/// Sets or removes `key`. Returns the comment lines of a removed key.
fn update_entry(table: &mut dyn TableLike, key: &str, value: Option<Value>) -> String {
    match (table.get_mut(key).and_then(Item::as_value_mut), value) {
        (Some(old), Some(mut new)) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        (None, Some(new)) => _ = table.insert(key, Item::Value(new)),
        (Some(old), None) => {
            let suffix = old.decor().suffix().cloned();
            let prefix = table
                .key(key)
                .and_then(|key| key.leaf_decor().prefix().cloned());
            table.remove(key);
            let texts = prefix.iter().chain(&suffix).filter_map(|raw| raw.as_str());
            let lines = texts
                .flat_map(str::lines)
                .map(str::trim)
                .filter(|line| !line.is_empty());
            return lines.map(|line| format!("{line}\n")).collect();
        }
        (None, None) => {}
    }
    String::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    const KIND: DeviceKind = DeviceKind::Source;
    const VERSION_1_TEXT: &str = include_str!("../tests/fixtures/mic-v1.toml");

    #[test]
    fn a_switch_needs_a_new_filter_only_if_it_changes_the_network() {
        let create_config = |settings: &str| DeviceConfig {
            settings: settings.parse().unwrap(),
            ..DeviceConfig::default()
        };
        assert!(create_config("").has_same_structure(&create_config("dereverb=true")));
        let with_switch = create_config("low-latency=true dereverb=true");
        assert!(!create_config("low-latency=true").has_same_structure(&with_switch));
    }

    #[test]
    fn version_1_file_is_read_completely_and_round_trips() {
        let config = DeviceConfig::parse(KIND, VERSION_1_TEXT).unwrap();
        let expected = DeviceConfig {
            device_name: Some("alsa_input.usb-\"Café\" mic".into()),
            model_path: Some("/models/my fan.model".into()),
            echo_cancel: false,
            settings: "method=gmm beta=2 max-reduction=12.5 stages=3 low-latency=true"
                .parse()
                .unwrap(),
        };
        assert_eq!(config, expected);
        assert_eq!(config.update_text(KIND, VERSION_1_TEXT), VERSION_1_TEXT);
        assert_eq!(
            DeviceConfig::parse(KIND, &config.update_text(KIND, "")),
            Ok(expected)
        );
    }

    #[test]
    fn comments_survive_changing_and_removing_their_keys() {
        let text = "# header\nversion = 1\nsource = 'a' # desk\n\n[sound]\n# above beta\n\
                    beta = 2 # after beta\n# above gamma\ngamma = 2 # after gamma\n# footer\n";
        let config = DeviceConfig {
            device_name: Some("b".into()),
            echo_cancel: true,
            settings: "beta=3 bypass=true".parse().unwrap(),
            ..DeviceConfig::default()
        };
        let updated = config.update_text(KIND, text);
        assert_eq!(DeviceConfig::parse(KIND, &updated), Ok(config));
        assert!(
            updated.contains("# above beta\nbeta = 3.0 # after beta\n"),
            "{updated}"
        );
        for comment in [
            "# header",
            "# desk",
            "# above gamma",
            "# after gamma",
            "# footer",
        ] {
            assert_eq!(updated.matches(comment).count(), 1, "{updated}");
        }
    }

    #[test]
    fn byte_order_mark_and_crlf_are_accepted() {
        let text = format!("\u{feff}{}", VERSION_1_TEXT.replace('\n', "\r\n"));
        assert_eq!(
            DeviceConfig::parse(KIND, &text),
            DeviceConfig::parse(KIND, VERSION_1_TEXT)
        );
    }

    #[test]
    fn reset_keeps_only_the_hardware_device() {
        let original = DeviceConfig::parse(KIND, VERSION_1_TEXT).unwrap();
        let changes = ConfigChanges {
            reset: true,
            ..ConfigChanges::default()
        };
        let expected = DeviceConfig {
            device_name: original.device_name.clone(),
            ..DeviceConfig::default()
        };
        assert_eq!(changes.apply_to(&original).unwrap(), expected);
    }

    #[test]
    fn invalid_files_are_rejected_with_their_cause() {
        for (text, expected) in [
            ("version = 2\nnew-key = 1", "unsupported version 2"),
            ("version = 1\n[sound\n", "line 2"),
            ("sink = 'a'", "unknown key sink"),
            ("source = 3", "expected string"),
            ("[sound]\nstrength = 3", "strength"),
            ("[sound]\nbeta = 0", "beta"),
        ] {
            let message = DeviceConfig::parse(KIND, text).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
