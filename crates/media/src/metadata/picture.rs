//! Cover art, for containers to which ffmpeg cannot copy it as a stream.

use base64::Engine;

use crate::ffmpeg::{FfmpegCommand, Stream};
use crate::{MediaError, Source};

pub(crate) struct Picture {
    pub mime_type: String,
    pub file_name: String,
    pub data: Vec<u8>,
}

impl Picture {
    /// The base64 form of a FLAC picture block for a front cover of unspecified size.
    pub(super) fn encode_vorbis_comment(&self) -> String {
        const FRONT_COVER: u32 = 3;
        let mut block = Vec::new();
        block.extend(FRONT_COVER.to_be_bytes());
        block.extend((self.mime_type.len() as u32).to_be_bytes());
        block.extend(self.mime_type.as_bytes());
        // The description's length, the width, the height, the depth and the palette size.
        block.extend([0; 20]);
        block.extend((self.data.len() as u32).to_be_bytes());
        block.extend(&self.data);
        base64::engine::general_purpose::STANDARD.encode(block)
    }
}

/// Returns the source's pictures. A picture that ffmpeg cannot read is left out.
pub(crate) fn extract_pictures(source: &Source) -> Result<Vec<Picture>, MediaError> {
    let mut pictures = Vec::new();
    for stream in source
        .probe()?
        .streams
        .iter()
        .filter(|stream| stream.is_cover_art())
    {
        let mut command = FfmpegCommand::new_ffmpeg(source.name());
        source.input.add_to(&mut command)?;
        command.add_option("-map", format!("0:{}", stream.index));
        command.add_arguments(["-c", "copy", "-frames:v", "1", "-f", "data", "pipe:1"]);
        let (data, exit) = command
            .spawn()?
            .collect_output()
            .map_err(MediaError::wrap_read(source.name()))?;
        if exit.is_success && !data.is_empty() {
            pictures.push(describe_picture(stream, data));
        }
    }
    Ok(pictures)
}

fn describe_picture(stream: &Stream, data: Vec<u8>) -> Picture {
    let subtype = match stream.codec_name.as_str() {
        "mjpeg" => "jpeg",
        name => name,
    };
    Picture {
        mime_type: format!("image/{subtype}"),
        file_name: stream
            .find_tag("filename")
            .map_or(format!("cover.{subtype}"), String::from),
        data,
    }
}
