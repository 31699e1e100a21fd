//! The source that generates the events.

use serde::{Deserialize, Serialize};
use stream_job::Result;
use stream_job::io::{ConnectorContext, Source, SourceOutput, SourceReader, SplitState, Supply};

use crate::events::Event;

/// The maximum number of events that one call to `read` emits for each split.
const MAX_BATCH_EVENT_COUNT: usize = 8192;

pub struct Generator {
    pub event_count: u64,
}

/// The sequence numbers `next`, `next + step` and so on. The first run creates one split for each worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct Split {
    next: u64,
    step: u64,
}

pub struct Reader {
    event_count: u64,
    splits: Vec<Split>,
}

impl Source for Generator {
    type Record = Event;
    type Position = Split;
    type Reader = Reader;

    fn open(&self, context: &ConnectorContext, mut splits: Vec<Split>) -> Result<Reader> {
        if splits.is_empty() {
            let step = context.workers as u64;
            splits.extend((0..step).map(|next| Split { next, step }));
        }
        let splits = splits.into_iter().skip(context.worker).step_by(context.workers).collect();
        Ok(Reader { event_count: self.event_count, splits })
    }
}

impl SourceReader for Reader {
    type Record = Event;
    type Position = Split;

    fn read(&mut self, out: &mut SourceOutput<Event>) -> Result<Supply> {
        for split in &mut self.splits {
            let split_id = split.next % split.step;
            if !out.is_paused(split_id) {
                let count =
                    self.event_count.saturating_sub(split.next).div_ceil(split.step).min(MAX_BATCH_EVENT_COUNT as u64);
                let Split { next, step } = *split;
                out.extend(split_id, (0..count).map(|index| Event::generate(next + index * step)));
                split.next += count * step;
            }
            let state = if split.next < self.event_count { SplitState::Backlog } else { SplitState::Finished };
            out.set_split(split_id, format!("split {split_id}"), state);
        }
        Ok(if self.splits.iter().any(|split| split.next < self.event_count) { Supply::More } else { Supply::Ended })
    }

    fn positions(&mut self) -> Result<Vec<Split>> {
        Ok(self.splits.clone())
    }
}
