//! The header of a model file: magic bytes, then version, payload length and CRC-32, each a
//! little-endian `u32`.

use super::error::ModelError;

const MAGIC: &[u8; 8] = b"WIENERDN";
const MAX_VERSION: u32 = 2;
const HEADER_BYTES: usize = 20;
/// The maximum size of a model file.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// Verifies the header, and returns the MessagePack payload that follows it.
pub fn extract_payload(bytes: &[u8]) -> Result<&[u8], ModelError> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(ModelError::TooLarge {
            max_bytes: MAX_FILE_BYTES,
        });
    }
    if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(bytes) {
        return Err(ModelError::InvalidMagic);
    }
    let create_truncation_error = |expected_bytes| ModelError::Truncated {
        expected_bytes,
        actual_bytes: bytes.len(),
    };
    let (header, payload) = bytes
        .split_at_checked(HEADER_BYTES)
        .ok_or_else(|| create_truncation_error(HEADER_BYTES))?;
    let fields = header[MAGIC.len()..].as_chunks().0;
    let version = u32::from_le_bytes(fields[0]);
    let payload_bytes = u32::from_le_bytes(fields[1]) as usize;
    let checksum = u32::from_le_bytes(fields[2]);
    if version > MAX_VERSION {
        return Err(ModelError::UnsupportedVersion {
            version,
            max_version: MAX_VERSION,
        });
    }
    if payload.len() < payload_bytes {
        return Err(create_truncation_error(
            HEADER_BYTES.saturating_add(payload_bytes),
        ));
    }
    if version == 0 || payload.len() != payload_bytes || crc32fast::hash(payload) != checksum {
        return Err(ModelError::HeaderMismatch);
    }
    Ok(payload)
}

/// Prepends the header to `payload`.
pub(super) fn wrap_payload(payload: &[u8], version: u32) -> Vec<u8> {
    let fields = [version, payload.len() as u32, crc32fast::hash(payload)].map(u32::to_le_bytes);
    [MAGIC, fields.as_flattened(), payload].concat()
}
