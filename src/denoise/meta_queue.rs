//! Carries each input buffer's metas to the output buffers that contain its samples.

use std::collections::VecDeque;
use std::ops::Range;

use gst::ReferenceTimestampMeta;
use gst::prelude::*;
use gst_audio::AudioLevelMeta;

use super::timestamps::Anchor;

struct QueuedMetas {
    sample_indices: Range<u64>,
    /// An empty buffer, so that the input's memory can return to its pool.
    carrier: gst::Buffer,
}

#[derive(Default)]
pub struct MetaQueue {
    entries: VecDeque<QueuedMetas>,
}

impl MetaQueue {
    /// Queues the metas of `input` that do not describe its samples' values or layout.
    pub fn push_metas(&mut self, input: &gst::BufferRef, sample_indices: Range<u64>) {
        let mut carrier = None;
        for meta in input.iter_meta::<gst::Meta>() {
            if meta.tags().is_empty() && meta.api() != AudioLevelMeta::meta_api() {
                copy_meta(
                    &meta,
                    carrier.get_or_insert_with(gst::Buffer::new).make_mut(),
                );
            }
        }
        if let Some(carrier) = carrier {
            self.entries.push_back(QueuedMetas {
                sample_indices,
                carrier,
            });
        }
    }

    /// Adds the queued metas to `output`. A reference timestamp is converted to the time of
    /// `output`'s first sample. Any other meta goes to the output that has its buffer's first sample.
    pub fn attach_metas(
        &mut self,
        output: &mut gst::BufferRef,
        sample_indices: Range<u64>,
        sample_rate_hz: u32,
    ) {
        let Range { start, end } = sample_indices;
        for entry in self
            .entries
            .iter()
            .take_while(|entry| entry.sample_indices.start < end)
        {
            for meta in entry.carrier.iter_meta::<gst::Meta>() {
                if let Some(meta) = meta.downcast_ref::<ReferenceTimestampMeta>() {
                    let anchor = Anchor {
                        sample_index: entry.sample_indices.start,
                        time: meta.timestamp(),
                    };
                    add_reference_timestamp(
                        output,
                        meta,
                        anchor.compute_time(start, sample_rate_hz),
                    );
                } else if entry.sample_indices.start >= start {
                    copy_meta(&meta, output);
                }
            }
        }
        self.entries
            .retain(|entry| entry.sample_indices.end > end || entry.sample_indices.start >= end);
    }

    pub fn clear_metas(&mut self) {
        self.entries.clear();
    }
}

/// Does nothing if `output` already has a timestamp of the same reference clock.
fn add_reference_timestamp(
    output: &mut gst::BufferRef,
    source: &ReferenceTimestampMeta,
    timestamp: gst::ClockTime,
) {
    let has_reference = output
        .iter_meta::<ReferenceTimestampMeta>()
        .any(|meta| meta.reference() == source.reference());
    if !has_reference {
        let duration = source.duration().and(output.duration());
        ReferenceTimestampMeta::add(output, &source.reference_owned(), timestamp, duration);
    }
}

/// A meta that does not support copying is dropped, as in GStreamer's base classes.
fn copy_meta(meta: &gst::MetaRef<gst::Meta>, destination: &mut gst::BufferRef) {
    let _ = meta.transform(destination, &gst::meta::MetaTransformCopy::new(..));
}
