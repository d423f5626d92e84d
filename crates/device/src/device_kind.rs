//! Every name in which the microphone and the speaker differ.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Source,
    Sink,
}

impl DeviceKind {
    pub const ALL: [Self; 2] = [Self::Source, Self::Sink];

    fn select<T>(self, for_source: T, for_sink: T) -> T {
        match self {
            Self::Source => for_source,
            Self::Sink => for_sink,
        }
    }

    pub fn subcommand(self) -> &'static str {
        self.select("mic", "speaker")
    }

    pub fn noun(self) -> &'static str {
        self.select("microphone", "speaker")
    }

    /// The name of the virtual node, and the stem of the unit and the autostart entry.
    pub fn node_name(self) -> &'static str {
        self.select("wienerdenoise", "wienerdenoise-speaker")
    }

    /// PipeWire's term, which is also the flag and the configuration key for the hardware device.
    pub fn device_key(self) -> &'static str {
        self.select("source", "sink")
    }

    /// The desktop's term, as in "default input".
    pub fn direction(self) -> &'static str {
        self.select("input", "output")
    }

    pub fn virtual_media_class(self) -> &'static str {
        self.select("Audio/Source/Virtual", "Audio/Sink")
    }

    pub fn hardware_media_classes(self) -> &'static [&'static str] {
        self.select(
            &["Audio/Source", "Audio/Source/Virtual", "Audio/Duplex"],
            &["Audio/Sink", "Audio/Duplex"],
        )
    }

    pub fn channel_positions(self) -> &'static [&'static str] {
        self.select(&["MONO"], &["FL", "FR"])
    }

    /// The metadata key of the default device that is in effect.
    pub fn effective_default_key(self) -> &'static str {
        self.select("default.audio.source", "default.audio.sink")
    }

    /// The metadata key of the default device that the user selected.
    pub fn configured_default_key(self) -> &'static str {
        self.select(
            "default.configured.audio.source",
            "default.configured.audio.sink",
        )
    }

    /// The name of the lock file. The microphone's is that of version 0.1.0, so that `mic off` also
    /// finds a supervisor that was started before an upgrade.
    pub fn lock_file_name(self) -> &'static str {
        self.select("lock", "speaker.lock")
    }
}
