//! A sink that measures the latency of its rows.

use stream_job::Result;
use stream_job::io::{ConnectorContext, Sink, SinkWriter, Staging};

use crate::numbers::now_nanos;

const BUCKET_MICROS: usize = 50;

/// A key, its count, and the scheduled emission time in nanoseconds if the row is measured.
type Row = (u64, u64, Option<u64>);

/// When the job ends, each writer prints `late UPPER_BOUND_MICROS ROW_COUNT` for each non-empty histogram bucket.
pub struct LatencySink;

struct Histogram {
    row_counts: Vec<u64>,
}

impl Sink<Row> for LatencySink {
    fn writer(&self, _context: &ConnectorContext) -> Result<Box<dyn SinkWriter<Row>>> {
        Ok(Box::new(Histogram { row_counts: Vec::new() }))
    }
}

impl SinkWriter<Row> for Histogram {
    fn write(&mut self, rows: &[Row], _timestamps: &[i64], _staging: &mut Staging) -> Result<()> {
        let arrival_nanos = now_nanos();
        for scheduled_nanos in rows.iter().filter_map(|(_, _, scheduled_nanos)| *scheduled_nanos) {
            let bucket_index = arrival_nanos.saturating_sub(scheduled_nanos) as usize / 1000 / BUCKET_MICROS;
            if bucket_index >= self.row_counts.len() {
                self.row_counts.resize(bucket_index + 1, 0);
            }
            self.row_counts[bucket_index] += 1;
        }
        Ok(())
    }
}

impl Drop for Histogram {
    fn drop(&mut self) {
        for (bucket_index, row_count) in self.row_counts.iter().enumerate().filter(|(_, row_count)| **row_count > 0) {
            println!("late {} {row_count}", (bucket_index + 1) * BUCKET_MICROS);
        }
    }
}
