//! Arguments of the commands that work on files.

pub mod discovery;
pub mod noise_source;
pub mod output;
pub mod output_paths;
pub mod settings;
pub mod time_range;
pub mod track_selection;
