//! Encodes records and stages them by partition directory and header.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Datelike, Timelike};

use super::label::encode_label;
use crate::connectors::rows;
use crate::error::{Error, Result};
use crate::io::{Encode, SinkWriter, Staging, TimePartitioning};

const HOUR_MILLIS: i64 = 3_600_000;
const DAY_MILLIS: i64 = 24 * HOUR_MILLIS;

/// The [`SinkWriter`] of the file sink.
pub struct FileSinkWriter<F> {
    format: Arc<F>,
    partitioning: Option<TimePartitioning>,
    /// A reusable buffer for the header of the records that are being staged.
    header: Vec<u8>,
}

impl<F> FileSinkWriter<F> {
    /// Creates a writer that encodes records with `format`.
    pub fn new(format: Arc<F>, partitioning: Option<TimePartitioning>) -> Self {
        Self { format, partitioning, header: Vec::new() }
    }

    fn stage_records<T>(&mut self, partition_directory: &str, mut records: &[T], staging: &mut Staging) -> Result<()>
    where
        F: Encode<T>,
    {
        while !records.is_empty() {
            let record_count = rows::count_records_with_same_header(&*self.format, records, &mut self.header)?;
            let (same_header_records, remaining_records) = records.split_at(record_count);
            let buffer = staging.buffer(&encode_label(partition_directory, &self.header));
            rows::encode_records(&*self.format, same_header_records, buffer)?;
            records = remaining_records;
        }
        Ok(())
    }
}

impl<T, F: Encode<T>> SinkWriter<T> for FileSinkWriter<F> {
    fn write(&mut self, mut records: &[T], timestamps: &[i64], staging: &mut Staging) -> Result<()> {
        let Some(partitioning) = self.partitioning else { return self.stage_records("", records, staging) };
        if timestamps.len() != records.len() {
            return Err(Error::settings(
                "the output is partitioned by event time, but its stream has no timestamps; call \
                 `assign_timestamps_and_watermarks` before the sink, or remove the partitioning",
            ));
        }
        let partition_millis = match partitioning {
            TimePartitioning::Date => DAY_MILLIS,
            TimePartitioning::Hour => HOUR_MILLIS,
        };
        let get_partition_index = |timestamp: i64| timestamp.div_euclid(partition_millis);
        let mut directories_by_partition = HashMap::new();
        for chunk in timestamps.chunk_by(|left, right| get_partition_index(*left) == get_partition_index(*right)) {
            let directory = directories_by_partition
                .entry(get_partition_index(chunk[0]))
                .or_insert_with(|| format_partition_directory(chunk[0], partitioning));
            let (partition_records, remaining_records) = records.split_at(chunk.len());
            self.stage_records(directory.as_ref().map_err(Error::clone)?, partition_records, staging)?;
            records = remaining_records;
        }
        Ok(())
    }
}

/// Returns the directory, with a trailing `/`, for records whose event time is `timestamp_millis`.
fn format_partition_directory(timestamp_millis: i64, partitioning: TimePartitioning) -> Result<String> {
    let Some(time) = DateTime::from_timestamp_millis(timestamp_millis).filter(|time| (0..=9999).contains(&time.year()))
    else {
        return Err(Error::input(format_args!(
            "cannot partition by the event time {timestamp_millis}, which is outside the years 0 to 9999; event times \
             are in milliseconds"
        )));
    };
    Ok(match partitioning {
        TimePartitioning::Date => format!("date={}/", time.date_naive()),
        TimePartitioning::Hour => format!("date={}/hour={:02}/", time.date_naive(), time.hour()),
    })
}
