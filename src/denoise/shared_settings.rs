//! Settings that any thread can change without blocking the streaming thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use wienerdenoise_dsp::{Param, Settings};

pub struct SharedSettings {
    /// The bits of each setting's `f64` value.
    values: [AtomicU64; Param::ALL.len()],
    has_changed: AtomicBool,
}

impl Default for SharedSettings {
    fn default() -> Self {
        Self {
            values: Param::ALL.map(|param| AtomicU64::new(param.spec().default.to_bits())),
            has_changed: AtomicBool::new(false),
        }
    }
}

impl SharedSettings {
    pub fn store_value(&self, param: Param, value: f64) {
        self.values[param as usize].store(value.to_bits(), Ordering::Relaxed);
        self.has_changed.store(true, Ordering::Release);
    }

    pub fn load_value(&self, param: Param) -> f64 {
        f64::from_bits(self.values[param as usize].load(Ordering::Relaxed))
    }

    pub fn load_settings(&self) -> Settings {
        let mut settings = Settings::default();
        for param in Param::ALL {
            settings.set_value(param, self.load_value(param));
        }
        settings
    }

    /// Returns the settings if they have changed since the previous call.
    pub fn take_changed_settings(&self) -> Option<Settings> {
        // The plain load avoids an atomic write for every buffer.
        let has_changed = self.has_changed.load(Ordering::Relaxed)
            && self.has_changed.swap(false, Ordering::Acquire);
        has_changed.then(|| self.load_settings())
    }
}
