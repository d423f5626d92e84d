//! The icon's properties and its menu.

use std::sync::mpsc::Sender;

use ksni::menu::{CheckmarkItem, RadioGroup, RadioItem, StandardItem, SubMenu};
use ksni::{MenuItem, ToolTip};
use wienerdenoise_device::{DeviceState, DeviceStatus};

use crate::{Event, icons};

struct Strength {
    label: &'static str,
    /// The value of `max-reduction`. -1 selects the method's default.
    max_reduction_db: f64,
}

const STRENGTHS: [Strength; 3] = [
    Strength {
        label: "Light (12 dB)",
        max_reduction_db: 12.0,
    },
    Strength {
        label: "Medium (20 dB)",
        max_reduction_db: 20.0,
    },
    Strength {
        label: "Full (default)",
        max_reduction_db: -1.0,
    },
];

struct Switch {
    label: &'static str,
    flag: &'static str,
}

const SWITCHES: [Switch; 4] = [
    Switch {
        label: "Remove other voices",
        flag: "isolate-voice",
    },
    Switch {
        label: "Remove reverberation",
        flag: "dereverb",
    },
    Switch {
        label: "Cancel speaker echo",
        flag: "echo-cancel",
    },
    Switch {
        label: "Low latency",
        flag: "low-latency",
    },
];

pub struct TrayItem {
    pub microphone: DeviceStatus,
    pub is_speaker_on: bool,
    /// The error of the last menu command.
    pub command_error: Option<String>,
    pub icon_directory: String,
    pub sender: Sender<Event>,
}

/// In a menu label, a single underscore marks the access key.
fn escape_label(text: &str) -> String {
    text.replace('_', "__")
}

/// A disabled item. Error messages have the form "cause; fix", and get one line for each part.
fn build_text_items(text: &str) -> impl Iterator<Item = MenuItem<TrayItem>> {
    text.split("; ").map(|line| {
        StandardItem {
            label: escape_label(line),
            enabled: false,
            ..Default::default()
        }
        .into()
    })
}

fn build_checkmark(
    label: &str,
    checked: bool,
    enabled: bool,
    arguments: &str,
) -> MenuItem<TrayItem> {
    let arguments: Vec<String> = arguments.split(' ').map(String::from).collect();
    CheckmarkItem {
        label: label.into(),
        checked,
        enabled,
        activate: Box::new(move |item: &mut TrayItem| {
            item.send_event(Event::Command(arguments.clone()))
        }),
        ..Default::default()
    }
    .into()
}

struct Choice {
    label: String,
    /// A flag of `mic set`, with its value.
    argument: String,
}

fn build_choice_menu(
    label: &str,
    choices: Vec<Choice>,
    selected: Option<usize>,
) -> MenuItem<TrayItem> {
    let group = RadioGroup {
        selected: selected.unwrap_or(choices.len()),
        options: choices
            .iter()
            .map(|choice| RadioItem {
                label: escape_label(&choice.label),
                ..Default::default()
            })
            .collect(),
        select: Box::new(move |item: &mut TrayItem, index| {
            if let Some(choice) = choices.get(index) {
                item.send_event(Event::Command(vec![
                    "mic".into(),
                    "set".into(),
                    choice.argument.clone(),
                ]));
            }
        }),
    };
    SubMenu {
        label: label.into(),
        submenu: vec![group.into()],
        ..Default::default()
    }
    .into()
}

impl TrayItem {
    fn send_event(&self, event: Event) {
        // Sending fails only while the process exits.
        _ = self.sender.send(event);
    }

    fn is_flag_enabled(&self, flag: &str) -> bool {
        match flag {
            "echo-cancel" => self.microphone.echo_cancel,
            _ => self
                .microphone
                .settings
                .get(flag)
                .is_some_and(|value| value == true),
        }
    }

    fn describe_microphone(&self) -> String {
        let status = &self.microphone;
        let mut lines = vec![format!("Microphone: {}", status.state.name())];
        lines.extend(status.error.clone());
        match (&status.device, status.state) {
            (Some(device), _) => lines.push(format!("Fed by: {}", device.description)),
            (None, DeviceState::Off | DeviceState::Failed) => {}
            (None, _) => lines.push(format!(
                "Not connected: {}",
                status
                    .selected_device
                    .as_deref()
                    .unwrap_or("any microphone")
            )),
        }
        if !status.applications.is_empty() {
            lines.push(format!("Recording: {}", status.applications.join(", ")));
        }
        lines.join("; ")
    }

    fn build_strength_menu(&self) -> MenuItem<Self> {
        let effective_db = self
            .microphone
            .settings
            .get("max-reduction")
            .and_then(|value| value.as_f64());
        let is_selected = |strength: &Strength| match effective_db {
            Some(db) if strength.max_reduction_db < 0.0 => db > STRENGTHS[1].max_reduction_db,
            db => db == Some(strength.max_reduction_db),
        };
        let choices = STRENGTHS.map(|strength| Choice {
            label: strength.label.into(),
            argument: format!("--max-reduction={}", strength.max_reduction_db),
        });
        build_choice_menu(
            "Strength",
            choices.into(),
            STRENGTHS.iter().position(is_selected),
        )
    }

    fn build_microphone_menu(&self) -> MenuItem<Self> {
        let build_choice = |label: &str, name: &str| Choice {
            label: label.into(),
            argument: format!("--source={name}"),
        };
        let devices = &self.microphone.available_devices;
        let mut choices = vec![build_choice("Automatic", "auto")];
        choices.extend(
            devices
                .iter()
                .map(|device| build_choice(&device.description, &device.name)),
        );
        let selected = match &self.microphone.selected_device {
            None => Some(0),
            Some(name) => devices
                .iter()
                .position(|device| device.name == *name)
                .map(|index| index + 1),
        };
        build_choice_menu("Microphone", choices, selected)
    }

    fn get_mute_command(&self) -> &'static str {
        if self.microphone.muted {
            "unmute"
        } else {
            "mute"
        }
    }
}

impl ksni::Tray for TrayItem {
    const MENU_ON_ACTIVATE: bool = true;

    fn id(&self) -> String {
        "wienerdenoise".into()
    }

    fn title(&self) -> String {
        "wienerdenoise".into()
    }

    fn category(&self) -> ksni::Category {
        ksni::Category::Hardware
    }

    fn icon_theme_path(&self) -> String {
        self.icon_directory.clone()
    }

    fn icon_name(&self) -> String {
        icons::get_icon_name(self.microphone.state).into()
    }

    fn tool_tip(&self) -> ToolTip {
        ToolTip {
            title: format!("Microphone: {}", self.microphone.state.name()),
            ..Default::default()
        }
    }

    /// A middle click switches the mute state.
    fn secondary_activate(&mut self, _x: i32, _y: i32) {
        self.send_event(Event::Command(vec![
            "mic".into(),
            self.get_mute_command().into(),
        ]));
    }

    /// Settings that change while the device is off cause no graph event.
    fn menu_about_to_show(&mut self) {
        self.send_event(Event::Refresh);
    }

    fn watcher_offline(&self, _reason: ksni::OfflineReason) -> bool {
        eprintln!(
            "wienerdenoise: warning: no panel shows StatusNotifier icons; waiting for one (GNOME needs the AppIndicator extension)"
        );
        true
    }

    fn menu(&self) -> Vec<MenuItem<Self>> {
        let is_on = self.microphone.state != DeviceState::Off;
        let mut items: Vec<_> = build_text_items(&self.describe_microphone()).collect();
        items.extend(
            self.command_error
                .iter()
                .flat_map(|error| build_text_items(error)),
        );
        items.extend([
            MenuItem::Separator,
            build_checkmark(
                "Remove noise",
                is_on && !self.is_flag_enabled("bypass"),
                is_on,
                "mic toggle",
            ),
            build_checkmark(
                "Mute",
                self.microphone.muted,
                is_on,
                &format!("mic {}", self.get_mute_command()),
            ),
            self.build_strength_menu(),
            self.build_microphone_menu(),
            MenuItem::Separator,
        ]);
        items.extend(SWITCHES.map(|Switch { label, flag }| {
            let is_enabled = self.is_flag_enabled(flag);
            build_checkmark(
                label,
                is_enabled,
                true,
                &format!("mic set --{flag}={}", !is_enabled),
            )
        }));
        let build_device_checkmark = |label, subcommand, is_on| {
            let command = if is_on { "off" } else { "on --default" };
            build_checkmark(label, is_on, true, &format!("{subcommand} {command}"))
        };
        items.extend([
            MenuItem::Separator,
            build_device_checkmark("Clean microphone", "mic", is_on),
            build_device_checkmark("Clean speaker", "speaker", self.is_speaker_on),
            MenuItem::Separator,
            StandardItem {
                label: "Quit tray icon".into(),
                activate: Box::new(|item: &mut Self| item.send_event(Event::Quit)),
                ..Default::default()
            }
            .into(),
        ]);
        items
    }
}
