//! Reads the samples of a PCM WAV stream.

use std::io::{self, Read};

use super::extent::{compare_sizes, find_trailer};
use super::{ByteOrder, CHUNK_HEADER_BYTES, WavHeader, decode_samples};
use crate::Diagnostic;
use crate::reader::BLOCK_SAMPLES;

pub struct WavReader<R> {
    input: R,
    header: WavHeader,
    /// The first `buffered_bytes` have been read and not yet decoded.
    buffer: Vec<u8>,
    buffered_bytes: usize,
    read_bytes: u64,
    end: DataEnd,
}

#[derive(Clone, Copy)]
enum DataEnd {
    /// The true size, from [`locate_data`](super::locate_data).
    Measured(u64),
    /// The declared size of a piped stream, which is verified when it is reached.
    Declared(u64),
    EndOfStream,
}

impl<R: Read> WavReader<R> {
    /// `input` starts at the first sample. `data_bytes` is `None` for a pipe.
    pub fn new(input: R, header: &WavHeader, data_bytes: Option<u64>) -> Self {
        let end = match data_bytes {
            Some(byte_count) => DataEnd::Measured(byte_count),
            None if header.has_placeholder_size() => DataEnd::EndOfStream,
            None => DataEnd::Declared(header.declared_data_bytes),
        };
        let block_frames = BLOCK_SAMPLES.div_ceil(header.info.channel_count);
        Self {
            input,
            header: WavHeader {
                chunks: Vec::new(),
                ..*header
            },
            buffer: vec![0; block_frames * header.info.bytes_per_frame()],
            buffered_bytes: 0,
            read_bytes: 0,
            end,
        }
    }

    /// Returns one or more whole frames as soon as they are available, or `None` at the end.
    pub fn read_block(&mut self) -> io::Result<Option<Vec<f32>>> {
        let frame_bytes = self.header.info.bytes_per_frame();
        while self.buffered_bytes < frame_bytes {
            if self.fill_buffer()? == 0 {
                return Ok(None);
            }
        }
        let format = self.header.info.sample_format;
        let block_bytes = self.buffered_bytes / frame_bytes * frame_bytes;
        let block = &mut self.buffer[..block_bytes];
        if self.header.byte_order == ByteOrder::Big {
            block
                .chunks_exact_mut(format.byte_count())
                .for_each(<[u8]>::reverse);
        }
        let samples = decode_samples(block, format);
        self.buffer.copy_within(block_bytes..self.buffered_bytes, 0);
        self.buffered_bytes -= block_bytes;
        Ok(Some(samples))
    }

    /// After the last block, describes a difference from the declared length.
    pub fn check_length(&self) -> Option<Diagnostic> {
        match self.end {
            DataEnd::Measured(byte_count) if byte_count == self.read_bytes => None,
            _ => compare_sizes(&self.header, self.read_bytes),
        }
    }

    /// Returns the number of bytes added, which is 0 at the end of the data.
    fn fill_buffer(&mut self) -> io::Result<usize> {
        let remaining_bytes = match self.end {
            DataEnd::Declared(size) if size == self.read_bytes => {
                return self.verify_declared_end();
            }
            DataEnd::Measured(size) | DataEnd::Declared(size) => size - self.read_bytes,
            DataEnd::EndOfStream => u64::MAX,
        };
        let free_space = &mut self.buffer[self.buffered_bytes..];
        let byte_count = self.input.by_ref().take(remaining_bytes).read(free_space)?;
        self.buffered_bytes += byte_count;
        self.read_bytes += byte_count as u64;
        Ok(byte_count)
    }

    /// Continues to the end of the stream unless metadata follows the declared data.
    fn verify_declared_end(&mut self) -> io::Result<usize> {
        let mut following = Vec::new();
        self.input
            .by_ref()
            .take(CHUNK_HEADER_BYTES + 1)
            .read_to_end(&mut following)?;
        if find_trailer(
            &following,
            self.read_bytes,
            u64::MAX,
            self.header.byte_order,
        )
        .is_some()
        {
            // Consume the rest, so that the upstream program does not receive SIGPIPE.
            io::copy(&mut self.input, &mut io::sink())?;
            self.end = DataEnd::Measured(self.read_bytes);
            return Ok(0);
        }
        self.end = DataEnd::EndOfStream;
        self.buffer.splice(
            self.buffered_bytes..self.buffered_bytes,
            following.iter().copied(),
        );
        self.buffered_bytes += following.len();
        self.read_bytes += following.len() as u64;
        Ok(following.len())
    }
}
