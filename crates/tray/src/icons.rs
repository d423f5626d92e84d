//! The icon of each state.

use std::path::Path;
use std::{fs, io};

use wienerdenoise_device::DeviceState;

struct Icon {
    name: &'static str,
    svg: &'static str,
}

macro_rules! include_icon {
    ($name:literal) => {
        Icon {
            name: $name,
            svg: include_str!(concat!("../data/icons/", $name, ".svg")),
        }
    };
}

const CLEANING: Icon = include_icon!("wienerdenoise");
const BYPASSED: Icon = include_icon!("wienerdenoise-bypassed");
const MUTED: Icon = include_icon!("wienerdenoise-muted");
const OFF: Icon = include_icon!("wienerdenoise-off");
const WARNING: Icon = include_icon!("wienerdenoise-warning");

pub fn get_icon_name(state: DeviceState) -> &'static str {
    match state {
        DeviceState::Cleaning => CLEANING.name,
        DeviceState::Bypassed => BYPASSED.name,
        DeviceState::Muted => MUTED.name,
        DeviceState::Off => OFF.name,
        DeviceState::Failed | DeviceState::Waiting => WARNING.name,
    }
}

/// Writes the icons for the panel, which does not search every installation prefix.
pub fn write_icons(directory: &Path) -> io::Result<()> {
    [CLEANING, BYPASSED, MUTED, OFF, WARNING]
        .iter()
        .try_for_each(|icon| fs::write(directory.join(icon.name).with_extension("svg"), icon.svg))
}
