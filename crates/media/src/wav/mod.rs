//! WAV, RIFX and RF64 files. Public so that the parser can be fuzzed.

mod extent;
mod header;
mod pcm;
mod reader;
mod writer;

pub use extent::{DataExtent, locate_data};
pub use header::{WavError, WavHeader, parse_header};
pub(crate) use pcm::decode_samples;
pub use reader::WavReader;
pub(crate) use writer::{WavLayout, WavWriter};

pub type ChunkId = [u8; 4];

const CHUNK_HEADER_BYTES: u64 = 8;
/// The limit on the metadata that is kept in memory, before and after the audio data each.
const MAX_METADATA_BYTES: u64 = 32 << 20;

const FORMAT_PCM: u16 = 1;
const FORMAT_FLOAT: u16 = 3;
const FORMAT_EXTENSIBLE: u16 = 0xFFFE;
/// The bytes of a subformat GUID after the format tag.
const STANDARD_GUID_SUFFIX: &[u8; 14] = b"\0\0\0\0\x10\0\x80\0\0\xAA\0\x38\x9B\x71";
const AMBISONIC_GUID_SUFFIX: &[u8; 14] = b"\0\0\x21\x07\xD3\x11\x86\x44\xC8\xC1\xCA\0\0\0";

/// Chunks that are padding, or that describe the samples and would be stale in the output.
const DISCARDED_CHUNK_IDS: [&ChunkId; 12] = [
    b"fmt ",
    b"fact",
    b"data",
    b"ds64",
    b"JUNK",
    b"junk",
    b"PAD ",
    b"FLLR",
    b"PEAK",
    b"levl",
    b"MD5 ",
    b"\0\0\0\0",
];

/// A metadata chunk, such as `bext`, `iXML`, `cue ` or `LIST`. It is copied verbatim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    pub id: ChunkId,
    pub body: Vec<u8>,
}

impl Chunk {
    /// Appends the header, the body and the pad byte.
    pub(crate) fn append_to(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.id);
        bytes.extend((self.body.len() as u32).to_le_bytes());
        bytes.extend(&self.body);
        if self.body.len() % 2 == 1 {
            bytes.push(0);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// Decodes an unsigned integer of up to 8 bytes.
    fn decode_integer(self, bytes: &[u8]) -> u64 {
        let append = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        match self {
            Self::Little => bytes.iter().rev().fold(0, append),
            Self::Big => bytes.iter().fold(0, append),
        }
    }
}

/// The first 8 bytes of a chunk.
#[derive(Clone, Copy)]
struct ChunkHeader {
    id: ChunkId,
    size: u64,
}

impl ChunkHeader {
    fn parse(bytes: &[u8], byte_order: ByteOrder) -> Option<Self> {
        Some(Self {
            id: *bytes.first_chunk()?,
            size: byte_order.decode_integer(bytes.get(4..8)?),
        })
    }

    fn has_printable_id(&self) -> bool {
        self.id.iter().all(|byte| (b' '..=b'~').contains(byte))
    }

    /// RIFX metadata is big-endian, so it is not valid in the little-endian output.
    fn is_preserved(&self, byte_order: ByteOrder) -> bool {
        byte_order == ByteOrder::Little && !DISCARDED_CHUNK_IDS.contains(&&self.id)
    }
}
