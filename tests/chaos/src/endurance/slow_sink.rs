//! An exactly-once sink with limited throughput.

use std::time::Duration;

use stream_job::Result;
use stream_job::io::{ConnectorContext, Publisher, Segment, Sink, SinkWriter, Staging};

/// Publishes each segment by reading it at `bytes_per_second` and discarding it.
#[derive(Clone, Copy)]
pub struct SlowSink {
    pub bytes_per_second: u64,
}

impl Sink<String> for SlowSink {
    fn writer(&self, _context: &ConnectorContext) -> Result<Box<dyn SinkWriter<String>>> {
        Ok(Box::new(*self))
    }

    fn publisher(&self, _context: &ConnectorContext) -> Result<Option<Box<dyn Publisher>>> {
        Ok(Some(Box::new(*self)))
    }
}

impl SinkWriter<String> for SlowSink {
    fn write(&mut self, rows: &[String], _timestamps: &[i64], staging: &mut Staging) -> Result<()> {
        let buffer = staging.buffer("");
        for row in rows {
            buffer.extend_from_slice(row.as_bytes());
        }
        Ok(())
    }
}

impl Publisher for SlowSink {
    fn publish(&mut self, segment: &Segment) -> Result<()> {
        let byte_count = std::io::copy(&mut segment.open(), &mut std::io::sink())?;
        std::thread::sleep(Duration::from_millis(byte_count * 1000 / self.bytes_per_second));
        Ok(())
    }
}
