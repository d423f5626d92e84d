//! The plugins and their ports: audio inputs, audio outputs, one control for each setting, then
//! `latency`.

use std::ffi::{CStr, c_int, c_ulong};

use wienerdenoise_dsp::{Param, ParamSpec, ParamType};

use crate::abi::*;

/// Hosts store controls by position, so a label's ports never change. New settings get new labels.
const VERSION_1_PARAM_COUNT: usize = 11;
const VERSION_2_PARAM_COUNT: usize = 14;

#[derive(Clone, Copy)]
pub struct Plugin {
    pub id: c_ulong,
    pub label: &'static CStr,
    pub name: &'static CStr,
    pub inputs: &'static [&'static str],
    pub outputs: &'static [&'static str],
    /// The plugin has a control for this many settings from the start of [`Param::ALL`].
    pub param_count: usize,
}

const MONO: Plugin = Plugin {
    id: 0x57_4401,
    label: c"wienerdenoise_mono",
    name: c"wienerdenoise (mono)",
    inputs: &["input"],
    outputs: &["output"],
    param_count: VERSION_1_PARAM_COUNT,
};

const STEREO: Plugin = Plugin {
    id: 0x57_4402,
    label: c"wienerdenoise_stereo",
    name: c"wienerdenoise (stereo)",
    inputs: &["input-left", "input-right"],
    outputs: &["output-left", "output-right"],
    param_count: VERSION_1_PARAM_COUNT,
};

const MIX: Plugin = Plugin {
    id: 0x57_4403,
    label: c"wienerdenoise_mix",
    name: c"wienerdenoise (stereo to mono)",
    inputs: &["input-left", "input-right"],
    outputs: &["output"],
    param_count: VERSION_1_PARAM_COUNT,
};

pub const MONO_V2: Plugin = Plugin {
    id: 0x57_4404,
    label: c"wienerdenoise_mono_v2",
    name: c"wienerdenoise (mono, all settings)",
    param_count: VERSION_2_PARAM_COUNT,
    ..MONO
};

pub const STEREO_V2: Plugin = Plugin {
    id: 0x57_4405,
    label: c"wienerdenoise_stereo_v2",
    name: c"wienerdenoise (stereo, all settings)",
    param_count: VERSION_2_PARAM_COUNT,
    ..STEREO
};

const MIX_V2: Plugin = Plugin {
    id: 0x57_4406,
    label: c"wienerdenoise_mix_v2",
    name: c"wienerdenoise (stereo to mono, all settings)",
    param_count: VERSION_2_PARAM_COUNT,
    ..MIX
};

pub static PLUGINS: [Plugin; 6] = [MONO, STEREO, MIX, MONO_V2, STEREO_V2, MIX_V2];

pub struct Port {
    pub name: &'static str,
    pub kind: c_int,
    pub hint: RangeHint,
}

impl From<ParamSpec> for Port {
    fn from(spec: ParamSpec) -> Self {
        Self {
            name: spec.name,
            kind: PORT_INPUT | PORT_CONTROL,
            hint: create_range_hint(spec),
        }
    }
}

impl Plugin {
    pub fn params(&self) -> &'static [Param] {
        &Param::ALL[..self.param_count]
    }

    pub fn ports(&self) -> impl Iterator<Item = Port> {
        let create_audio_port = |direction: c_int| {
            move |name: &&'static str| Port {
                name,
                kind: direction | PORT_AUDIO,
                hint: RangeHint::default(),
            }
        };
        let controls = self.params().iter().map(|param| Port::from(param.spec()));
        // SoX requires a default for every control port, including outputs.
        let latency = Port {
            name: "latency",
            kind: PORT_OUTPUT | PORT_CONTROL,
            hint: RangeHint {
                flags: HINT_DEFAULT_0,
                ..RangeHint::default()
            },
        };
        let inputs = self.inputs.iter().map(create_audio_port(PORT_INPUT));
        let outputs = self.outputs.iter().map(create_audio_port(PORT_OUTPUT));
        inputs.chain(outputs).chain(controls).chain([latency])
    }

    /// `param` must be one of [`Self::params`].
    pub fn control_port(&self, param: Param) -> usize {
        self.inputs.len() + self.outputs.len() + param as usize
    }

    pub fn latency_port(&self) -> usize {
        self.inputs.len() + self.outputs.len() + self.param_count
    }
}

/// LADSPA has no default values, only flags that derive one from the bounds.
fn create_range_hint(spec: ParamSpec) -> RangeHint {
    let (lower, upper) = spec.param_type.range().into_inner();
    let candidates = [
        (0.0, HINT_DEFAULT_0),
        (1.0, HINT_DEFAULT_1),
        (lower, HINT_DEFAULT_MINIMUM),
        ((lower + upper) / 2.0, HINT_DEFAULT_MIDDLE),
        (
            (lower * upper).sqrt(),
            HINT_DEFAULT_MIDDLE | HINT_LOGARITHMIC,
        ),
    ];
    let default_flags = candidates
        .into_iter()
        .find(|(value, _)| *value == spec.default)
        .map_or(0, |(_, flags)| flags);
    let type_flags = match spec.param_type {
        ParamType::Float { .. } => HINT_BOUNDED,
        ParamType::Integer { .. } | ParamType::Choice(_) => HINT_BOUNDED | HINT_INTEGER,
        ParamType::Boolean => HINT_TOGGLED,
    };
    RangeHint {
        flags: default_flags | type_flags,
        lower: lower as f32,
        upper: upper as f32,
    }
}
