//! Publishes the committed segments of one sink in order.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use crate::checkpoint::{CheckpointId, Fence, PendingSegment, is_rule_disabled};
use crate::dataflow::{Clock, PlannedSink, RetryingPublisher};
use crate::error::{Error, Result};
use crate::io::{ConnectorContext, Segment};

/// The body of one sink's publisher thread.
pub struct PublishLoop<'a> {
    pub sink: &'a PlannedSink,
    pub context: ConnectorContext,
    pub fence: &'a Fence,
    pub clock: &'a dyn Clock,
}

impl<'a> PublishLoop<'a> {
    /// Publishes the segments of each checkpoint in `commits`, then calls `on_published` with the checkpoint's id.
    ///
    /// The `Guard` of a segment is dropped as soon as the segment is published.
    pub fn run<Guard>(
        &self,
        commits: impl IntoIterator<Item = (CheckpointId, Vec<(PendingSegment, Guard)>)>,
        on_published: impl Fn(CheckpointId),
    ) -> Result<()> {
        let mut publisher = self.create_publisher(&self.context)?;
        for (checkpoint_id, segments) in commits {
            if let Some(publisher) = &mut publisher {
                self.publish_segments(publisher, segments)?;
                publisher.notify_checkpoint_complete(checkpoint_id)?;
            } else if !segments.is_empty() {
                return Err(Error::settings(format!(
                    "checkpoint {checkpoint_id} has {} unpublished segments for this sink, but the sink's current \
                     output has no publisher; run the job once more with the previous output",
                    segments.len()
                )));
            }
            on_published(checkpoint_id);
        }
        Ok(())
    }

    fn create_publisher(&self, context: &ConnectorContext) -> Result<Option<RetryingPublisher<&'a dyn Clock>>> {
        let publisher = self.sink.sink.create_publisher(context)?;
        Ok(publisher.map(|publisher| RetryingPublisher::new(publisher, context, self.fence, self.clock)))
    }

    fn publish_segments<Guard>(
        &self,
        current_publisher: &mut RetryingPublisher<&'a dyn Clock>,
        mut segments: Vec<(PendingSegment, Guard)>,
    ) -> Result<()> {
        if is_rule_disabled!(SegmentsArePublishedInOrder) {
            segments.reverse();
        }
        // A segment that was written before the sink was renamed is published under the sink's original name.
        let mut publishers_by_original_name = BTreeMap::new();
        for (pending, _guard) in segments {
            let publisher = match pending.original_sink.map(|name| publishers_by_original_name.entry(name)) {
                None => &mut *current_publisher,
                Some(Entry::Occupied(entry)) => entry.into_mut(),
                Some(Entry::Vacant(entry)) => {
                    let original_name = entry.key();
                    let context = self.context.clone().with_original_name(original_name);
                    let publisher = self.create_publisher(&context)?.ok_or_else(|| {
                        Error::job(format!("the sink has no publisher under its original name `{original_name}`"))
                    })?;
                    entry.insert(publisher)
                }
            };
            let store = Arc::clone(self.fence.storage().store());
            publisher.publish_segment(&Segment::new(pending.id, pending.label, store, pending.parts))?;
        }
        Ok(())
    }
}
