//! Problems that do not prevent a result.

use std::fmt;

/// A recoverable problem. The caller adds the file's name.
#[derive(Clone, Debug, PartialEq)]
pub enum Diagnostic {
    /// Audio is missing inside the stream, and silence was inserted to keep the alignment.
    Gap { start_seconds: f64, seconds: f64 },
    /// Further gaps, beyond those that are reported individually.
    MoreGaps { count: usize, seconds: f64 },
    /// The timestamps jump too far to be a gap, and no silence was inserted.
    TimestampJump { start_seconds: f64, seconds: f64 },
    /// A video's audio packets overlap in time, so the continuous result ends late.
    TimestampOverlap { seconds: f64 },
    /// The stream ends before its declared duration.
    Truncated {
        declared_seconds: f64,
        actual_seconds: f64,
    },
    /// A WAV file has more audio than its header declares.
    UnderstatedLength {
        declared_seconds: f64,
        actual_seconds: f64,
    },
    /// The decoder reported errors, but no missing audio was located.
    DecodeErrors { log: String },
    /// A stream or metadata that the output cannot store.
    Omitted { description: String },
    /// The output has another codec than the input, although it has the same container.
    CodecChanged { input: String, output: String },
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Gap {
                start_seconds,
                seconds,
            } => write!(
                formatter,
                "{seconds:.3} s of audio is missing at {start_seconds:.3} s; filled with silence"
            ),
            Self::MoreGaps { count, seconds } => write!(
                formatter,
                "another {seconds:.3} s of audio is missing in {count} gaps; filled with silence"
            ),
            Self::TimestampJump {
                start_seconds,
                seconds,
            } => write!(
                formatter,
                "the timestamps jump by {seconds:.0} s at {start_seconds:.3} s; \
                 no silence was inserted"
            ),
            Self::TimestampOverlap { seconds } => write!(
                formatter,
                "the audio timestamps overlap by {seconds:.3} s in total; \
                 all samples were kept, so the audio ends that much later"
            ),
            Self::Truncated {
                declared_seconds,
                actual_seconds,
            } => write!(
                formatter,
                "truncated: the header declares {declared_seconds:.3} s, but the audio ends at \
                 {actual_seconds:.3} s; {:.3} s is missing",
                declared_seconds - actual_seconds
            ),
            Self::UnderstatedLength {
                declared_seconds,
                actual_seconds,
            } => write!(
                formatter,
                "the header declares {declared_seconds:.3} s, but the file contains \
                 {actual_seconds:.3} s; all of it was read"
            ),
            Self::DecodeErrors { log } => write!(
                formatter,
                "the decoder reported errors, so some audio may be damaged ({log})"
            ),
            Self::Omitted { description } => {
                write!(formatter, "{description} was not copied to the output")
            }
            Self::CodecChanged { input, output } => write!(
                formatter,
                "the codec {input} cannot be encoded in this container; the output uses {output}"
            ),
        }
    }
}
