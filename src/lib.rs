//! The GStreamer plugin, with its one element, `wienerdenoise`.

mod denoise;

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    denoise::register_element(plugin)
}

gst::plugin_define!(
    wienerdenoise,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    concat!(env!("CARGO_PKG_VERSION"), "-", env!("COMMIT_ID")),
    "MIT/X11",
    env!("CARGO_PKG_NAME"),
    env!("CARGO_PKG_NAME"),
    "file:///usr/share/doc/wienerdenoise/README.md",
    env!("BUILD_REL_DATE")
);
