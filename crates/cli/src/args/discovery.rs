//! Finds the media files in a directory tree.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};
use wienerdenoise_media::has_media_extension;

#[derive(Default)]
pub struct DirectoryListing {
    /// Sorted by path.
    pub media_files: Vec<PathBuf>,
    pub other_file_count: usize,
    /// Entries that could not be read.
    pub errors: Vec<anyhow::Error>,
}

/// Follows symbolic links. Skips hidden entries, and the subtree `excluded_directory`.
pub fn list_media_files(directory: &Path, excluded_directory: Option<&Path>) -> DirectoryListing {
    let excluded_directory = excluded_directory.and_then(|path| path.canonicalize().ok());
    let is_included = |entry: &DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_excluded = entry.file_type().is_dir()
            && excluded_directory.is_some()
            && entry.path().canonicalize().ok() == excluded_directory;
        entry.depth() == 0 || !(is_hidden || is_excluded)
    };
    let mut listing = DirectoryListing::default();
    for entry in WalkDir::new(directory)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_included)
    {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.file_type().is_file() && has_media_extension(entry.path()) => {
                listing.media_files.push(entry.into_path());
            }
            Ok(_) => listing.other_file_count += 1,
            // The files behind a link to an ancestor are listed through the ancestor.
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error)
                if error
                    .path()
                    .is_some_and(|path| path.is_symlink() && !has_media_extension(path)) =>
            {
                listing.other_file_count += 1;
            }
            Err(error) => listing
                .errors
                .push(anyhow::anyhow!("failed to read a directory entry: {error}")),
        }
    }
    listing
}

/// The files among `paths`, and the media files in the directories among them.
pub fn expand_directories(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let listing = list_media_files(path, None);
        if let Some(error) = listing.errors.into_iter().next() {
            return Err(error);
        }
        listing
            .media_files
            .first()
            .with_context(|| format!("{} contains no audio files", path.display()))?;
        files.extend(listing.media_files);
    }
    Ok(files)
}
