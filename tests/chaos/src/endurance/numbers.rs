//! A source of consecutive integers.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use stream_job::Result;
use stream_job::io::{ConnectorContext, Source, SourceOutput, SourceReader, SplitState, Supply};

const MAX_BATCH_RECORD_COUNT: u64 = 1000;

/// Emits the numbers in `0..end`.
#[derive(Clone, Copy)]
pub struct NumberSource {
    pub end: u64,
    /// The rate limit of each split. A split does not catch up after a period in which it was not read.
    pub max_per_second: Option<u64>,
}

/// The numbers `next`, `next + step` and so on. The first run creates one split for each worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct Split {
    next: u64,
    step: u64,
}

pub struct Reader {
    source: NumberSource,
    splits: Vec<Split>,
    next_read_at: Instant,
}

impl Source for NumberSource {
    type Record = u64;
    type Position = Split;
    type Reader = Reader;

    fn open(&self, context: &ConnectorContext, mut splits: Vec<Split>) -> Result<Reader> {
        if splits.is_empty() {
            let step = context.workers as u64;
            splits.extend((0..step).map(|next| Split { next, step }));
        }
        let splits = splits.into_iter().skip(context.worker).step_by(context.workers).collect();
        Ok(Reader { source: *self, splits, next_read_at: Instant::now() })
    }
}

impl SourceReader for Reader {
    type Record = u64;
    type Position = Split;

    fn read(&mut self, out: &mut SourceOutput<u64>) -> Result<Supply> {
        if Instant::now() < self.next_read_at {
            return Ok(Supply::Waiting);
        }
        if let Some(max_per_second) = self.source.max_per_second {
            self.next_read_at = Instant::now() + Duration::from_millis(1000 * MAX_BATCH_RECORD_COUNT / max_per_second);
        }
        for split in &mut self.splits {
            let split_id = split.next % split.step;
            if !out.is_paused(split_id) {
                let batch_end = self.source.end.min(split.next + MAX_BATCH_RECORD_COUNT * split.step);
                while split.next < batch_end {
                    out.push(split_id, split.next);
                    split.next += split.step;
                }
            }
            let state = if split.next < self.source.end { SplitState::Backlog } else { SplitState::Stopped };
            out.set_split(split_id, format!("split {split_id}"), state);
        }
        Ok(if self.splits.iter().any(|split| split.next < self.source.end) { Supply::More } else { Supply::Ended })
    }

    fn positions(&mut self) -> Result<Vec<Split>> {
        Ok(self.splits.clone())
    }
}
