//! XDG directories, the search for the LADSPA library, and small file operations.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::device_kind::DeviceKind;
use crate::{DeviceError, Result};

pub const PLUGIN_NAME: &str = "libwienerdenoise_ladspa";

pub fn get_config_home() -> Result<PathBuf> {
    dirs::config_dir().ok_or(DeviceError::MissingVariable("HOME"))
}

pub fn get_state_home() -> Result<PathBuf> {
    dirs::state_dir().ok_or(DeviceError::MissingVariable("HOME"))
}

pub fn get_config_path(kind: DeviceKind) -> Result<PathBuf> {
    Ok(get_config_home()?.join(format!("wienerdenoise/{}.toml", kind.subcommand())))
}

/// The directory that holds the lock, the socket and the log of both devices.
pub fn get_runtime_directory() -> Result<PathBuf> {
    let parent = dirs::runtime_dir().ok_or(DeviceError::MissingVariable("XDG_RUNTIME_DIR"))?;
    Ok(parent.join("wienerdenoise"))
}

pub fn get_runtime_path(kind: DeviceKind, extension: &str) -> Result<PathBuf> {
    Ok(get_runtime_directory()?.join(format!("{}.{extension}", kind.subcommand())))
}

pub fn get_program_path() -> Result<PathBuf> {
    env::current_exe().map_err(DeviceError::for_action("find the program's path"))
}

pub fn find_plugin() -> Result<PathBuf> {
    // After a package upgrade, a running program's file name ends in " (deleted)". Its directory
    // is still valid.
    let program = get_program_path()?;
    let program_directory = program.parent().unwrap_or(Path::new("/"));
    let ladspa_path = env::var_os("LADSPA_PATH").unwrap_or_default();
    find_plugin_from(program_directory, env::split_paths(&ladspa_path))
        .ok_or(DeviceError::PluginNotFound)
}

/// Searches the program's directory (a build tree), its prefix, `ladspa_path`, then the system.
fn find_plugin_from(
    program_directory: &Path,
    ladspa_path: impl Iterator<Item = PathBuf>,
) -> Option<PathBuf> {
    let list_under = |prefix: &Path| ["lib/ladspa", "lib64/ladspa"].map(|name| prefix.join(name));
    std::iter::once(program_directory.to_owned())
        .chain(list_under(&program_directory.join("..")))
        .chain(ladspa_path.filter(|directory| directory.is_absolute()))
        .chain(list_under(Path::new("/usr/local")))
        .chain(list_under(Path::new("/usr")))
        .map(|directory| directory.join(PLUGIN_NAME).with_extension("so"))
        .find(|library| library.is_file())
}

pub fn create_directory(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(DeviceError::for_file("create", path))
}

/// Returns `None` if the file does not exist.
pub fn read_optional_file(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(DeviceError::for_file("read", path)(error)),
    }
}

/// Replaces the file atomically. A symbolic link keeps pointing to it, and its mode is kept.
pub fn write_file(path: &Path, text: &str) -> Result<()> {
    let destination = path.canonicalize().unwrap_or_else(|_| path.into());
    let directory = destination.parent().unwrap_or(Path::new("/"));
    create_directory(directory)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(text.as_bytes())?;
        if let Ok(metadata) = destination.metadata() {
            file.as_file().set_permissions(metadata.permissions())?;
        }
        file.as_file().sync_data()?;
        file.persist(&destination)?;
        Ok(())
    };
    write().map_err(DeviceError::for_file("write", path))
}

/// Succeeds if the file does not exist.
pub fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(DeviceError::for_file("remove", path)(error))
        }
        _ => Ok(()),
    }
}

/// Removes the file, and its directory if that is then empty.
pub fn remove_file_and_empty_directory(path: &Path) -> Result<()> {
    remove_file(path)?;
    if let Some(directory) = path.parent() {
        // This fails, as intended, while the other device has files there.
        _ = fs::remove_dir(directory);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plugin_is_found_under_lib_and_lib64_of_the_prefix() {
        for directory in ["bin", "lib/ladspa", "lib64/ladspa"] {
            let prefix = tempfile::tempdir().unwrap();
            let expected = prefix
                .path()
                .join(directory)
                .join(format!("{PLUGIN_NAME}.so"));
            create_directory(&prefix.path().join("bin")).unwrap();
            write_file(&expected, "").unwrap();
            let found = find_plugin_from(&prefix.path().join("bin"), std::iter::empty()).unwrap();
            assert_eq!(
                found.canonicalize().unwrap(),
                expected.canonicalize().unwrap()
            );
        }
    }

    #[test]
    fn write_file_keeps_a_symbolic_link() {
        let directory = tempfile::tempdir().unwrap();
        let target = directory.path().join("dotfiles/mic.toml");
        let link = directory.path().join("mic.toml");
        write_file(&target, "old").unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        write_file(&link, "new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(target).unwrap(), "new");
    }
}
