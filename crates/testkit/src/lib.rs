//! Repeatable signals and metrics for the tests of every crate.

mod artifacts;
mod filters;
mod generators;
mod metrics;
mod recordings;

pub use artifacts::*;
pub use filters::*;
pub use generators::*;
pub use metrics::*;
use proptest::test_runner::{Config, RngSeed};
pub use recordings::*;

/// Configures a property test to run the same `case_count` cases every time and to write no files.
pub fn create_seeded_config(case_count: u32) -> Config {
    Config {
        cases: case_count,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
