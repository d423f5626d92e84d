//! The element's contract with GStreamer.

mod endurance;
mod event_sequences;
mod events;
mod formats;
mod harness;
mod metas;
mod pipelines;
mod properties;
mod timestamps;
