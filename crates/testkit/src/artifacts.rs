//! The files that `cargo build` produces.

use std::path::PathBuf;

/// Returns the path of a program or library in Cargo's profile directory, such as `target/debug`.
pub fn find_build_artifact(file_name: &str) -> PathBuf {
    let test_executable = std::env::current_exe().unwrap();
    // Cargo keeps its lock file in the profile directory, at whatever depth it puts tests.
    let profile_directory = test_executable
        .ancestors()
        .find(|directory| directory.join(".cargo-lock").exists())
        .expect("the test executable is not in a Cargo target directory");
    let path = profile_directory.join(file_name);
    assert!(
        path.exists(),
        "{} is missing: run `cargo build` first, as scripts/test does",
        path.display()
    );
    path
}
