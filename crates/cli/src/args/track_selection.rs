//! `--track`.

use std::str::FromStr;

use anyhow::{Result, ensure};
use wienerdenoise_media::Source;

use crate::diagnostics::print_message;
use crate::progress::Progress;

#[derive(Clone, Copy, Debug)]
pub enum TrackSelection {
    All,
    /// Counted from 1, over the audio tracks only.
    Number(usize),
}

impl FromStr for TrackSelection {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(number @ 1..) => Ok(Self::Number(number)),
            _ if text == "all" => Ok(Self::All),
            _ => Err("expected `all` or an audio track number, counted from 1"),
        }
    }
}

/// The indices of the selected tracks. If the choice is the file's, the user is told of it.
pub fn select_tracks(
    selection: Option<TrackSelection>,
    source: &Source,
    progress: &Progress,
) -> Result<Vec<usize>> {
    let name = source.name();
    let track_count = source.tracks().len();
    match selection {
        Some(TrackSelection::All) => Ok((0..track_count).collect()),
        Some(TrackSelection::Number(number)) => {
            ensure!(
                number <= track_count,
                "{name} has no audio track {number}; the last one is {track_count}"
            );
            Ok(vec![number - 1])
        }
        None => {
            let index = source.find_default_track();
            if track_count > 1 {
                let message = format!(
                    "{name}: using audio track {} of {track_count} ({}); select another with --track",
                    index + 1,
                    source.tracks()[index].description
                );
                progress.suspend_bar(|| print_message(message));
            }
            Ok(vec![index])
        }
    }
}
