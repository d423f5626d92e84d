//! ffmpeg's metadata file format, which has no size limit, unlike a command-line argument.

use super::{Metadata, Picture, Tag};

impl Metadata {
    /// Stores the chapters and `pictures` as Vorbis comments. ffmpeg writes no pictures to Ogg
    /// and no chapters to FLAC, and version 5 rounds the times of Ogg chapters incorrectly.
    pub fn convert_to_vorbis_comments(&mut self, pictures: &[Picture]) {
        for (index, chapter) in self.chapters.drain(..).enumerate() {
            let seconds = chapter.start_ms / 1000;
            self.tags.push(Tag {
                key: format!("CHAPTER{index:03}"),
                value: format!(
                    "{:02}:{:02}:{:02}.{:03}",
                    seconds / 3600,
                    seconds / 60 % 60,
                    seconds % 60,
                    chapter.start_ms % 1000
                ),
            });
            self.tags.extend(chapter.title.map(|value| Tag {
                key: format!("CHAPTER{index:03}NAME"),
                value,
            }));
        }
        // ffmpeg keeps one value for each key.
        self.tags.extend(pictures.first().map(|picture| Tag {
            key: "METADATA_BLOCK_PICTURE".into(),
            value: picture.encode_vorbis_comment(),
        }));
    }
}

pub(crate) fn encode_ffmetadata(metadata: &Metadata) -> String {
    let mut text = String::from(";FFMETADATA1\n");
    for tag in &metadata.tags {
        append_entry(&mut text, &tag.key, &tag.value);
    }
    for chapter in &metadata.chapters {
        text += &format!(
            "[CHAPTER]\nTIMEBASE=1/1000\nSTART={}\nEND={}\n",
            chapter.start_ms, chapter.end_ms
        );
        if let Some(title) = &chapter.title {
            append_entry(&mut text, "title", title);
        }
    }
    text
}

fn append_entry(text: &mut String, key: &str, value: &str) {
    append_escaped(text, key);
    text.push('=');
    append_escaped(text, value);
    if value.ends_with('\\') {
        // ffmpeg would take the line break after an escaped backslash as escaped too.
        text.push(' ');
    }
    text.push('\n');
}

fn append_escaped(text: &mut String, unescaped: &str) {
    for character in unescaped.chars() {
        if "=;#[\\\n\r".contains(character) {
            text.push('\\');
        }
        text.push(character);
    }
}
