//! The element type.

mod imp;
mod meta_queue;
mod properties;
mod shared_settings;
mod stats;
mod stream;
mod timestamps;

use gst::prelude::*;

glib::wrapper! {
    pub struct WienerDenoise(ObjectSubclass<imp::WienerDenoise>)
        @extends gst_audio::AudioFilter, gst_base::BaseTransform, gst::Element, gst::Object;
}

pub fn register_element(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(
        Some(plugin),
        "wienerdenoise",
        gst::Rank::NONE,
        WienerDenoise::static_type(),
    )
}
