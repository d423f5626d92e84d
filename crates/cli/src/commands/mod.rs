//! The commands that work on files.

pub mod clean;
mod clean_job;
pub mod deconvolve;
pub mod generate;
pub mod train;
