//! A source and a sink of one's own, exactly once: fixed-width meter readings in, running totals out.
//!
//! ```sh
//! cargo run --example custom_connectors -- --folder totals/
//! ```

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use stream_job::io::{
    CheckpointId, ConnectorContext, Publisher, Segment, SegmentId, Sink, SinkWriter, Source, SourceOutput,
    SourceReader, Staging, Supply,
};
use stream_job::prelude::*;
use stream_job::{Error, Result};

/// Eight bytes of a meter's name, seven of an amount, and a line feed.
const WIDTH: usize = 16;

type Reading = (Text, u64);

#[derive(JobConfig)]
struct Config {
    /// The file of readings.
    #[config(default = "examples/data/meters.txt")]
    file: PathBuf,
    /// The folder for the totals.
    folder: PathBuf,
}

#[stream_job(name = "meters")]
fn main(job: &Job, config: &Config) {
    job.add_source("readings", Meters(config.file.clone()))
        .key_by(|(meter, _)| meter.clone())
        .fold("totals", |total: &mut u64, (_, amount)| *total += amount)
        .add_sink("folder", Folder(config.folder.clone()));
}

struct Meters(PathBuf);

/// The file and how far it has been read. Only worker 0 has one.
struct MeterReader(Option<(File, u64)>);

impl Source for Meters {
    type Record = Reading;
    type Position = u64;
    type Reader = MeterReader;

    fn open(&self, context: &ConnectorContext, saved: Vec<u64>) -> Result<MeterReader> {
        if context.worker != 0 {
            return Ok(MeterReader(None));
        }
        let mut file = File::open(&self.0).map_err(|error| Error::input(error).context(self.0.display()))?;
        let offset = file.seek(SeekFrom::Start(saved.first().copied().unwrap_or(0)))?;
        Ok(MeterReader(Some((file, offset))))
    }
}

impl SourceReader for MeterReader {
    type Record = Reading;
    type Position = u64;

    fn read(&mut self, out: &mut SourceOutput<Reading>) -> Result<Supply> {
        let Some((file, offset)) = &mut self.0 else { return Ok(Supply::Ended) };
        let mut bytes = Vec::new();
        file.take(1024 * WIDTH as u64).read_to_end(&mut bytes)?;
        for record in bytes.chunks(WIDTH) {
            let bad =
                || Error::input(format!("the reading at byte {offset} is not a name of 8 bytes and a number of 7"));
            out.push(0, parse(record).ok_or_else(bad)?);
            *offset += WIDTH as u64;
        }
        Ok(if bytes.is_empty() { Supply::Ended } else { Supply::More })
    }

    fn positions(&mut self) -> Result<Vec<u64>> {
        Ok(self.0.iter().map(|(_, offset)| *offset).collect())
    }
}

fn parse(record: &[u8]) -> Option<Reading> {
    let text = str::from_utf8(record).ok().filter(|text| text.len() == WIDTH)?.strip_suffix('\n')?;
    let (meter, amount) = text.split_at_checked(8)?;
    Some((meter.trim().into(), amount.trim().parse().ok()?))
}

#[derive(Clone)]
struct Folder(PathBuf);

impl Sink<Reading> for Folder {
    fn writer(&self, _context: &ConnectorContext) -> Result<Box<dyn SinkWriter<Reading>>> {
        Ok(Box::new(self.clone()))
    }

    fn publisher(&self, _context: &ConnectorContext) -> Result<Option<Box<dyn Publisher>>> {
        Ok(Some(Box::new(self.clone())))
    }
}

impl SinkWriter<Reading> for Folder {
    /// Staged bytes become part of the next checkpoint, and nobody sees them yet.
    fn write(&mut self, totals: &[Reading], _times: &[i64], staging: &mut Staging) -> Result<()> {
        let buffer = staging.buffer("");
        Ok(totals.iter().try_for_each(|(meter, total)| writeln!(buffer, "{meter} {total}"))?)
    }
}

impl Publisher for Folder {
    /// After a crash a segment may come again. It has the same id and bytes, so it only replaces itself.
    fn publish(&mut self, segment: &Segment) -> Result<()> {
        fs::create_dir_all(&self.0)?;
        let unfinished = self.0.join(format!(".{}", segment.id()));
        let mut file = File::create(&unfinished)?;
        io::copy(&mut segment.open(), &mut file)?;
        file.sync_all()?;
        fs::rename(unfinished, self.0.join(segment.id().to_string()))?;
        #[cfg(unix)]
        File::open(&self.0)?.sync_all()?;
        Ok(())
    }

    /// This lets a job that has lost its checkpoints stop, instead of writing everything again.
    fn newest_published(&mut self) -> Result<Option<CheckpointId>> {
        let files = if self.0.exists() { fs::read_dir(&self.0)?.collect::<io::Result<_>>()? } else { Vec::new() };
        let segments = files.iter().filter_map(|file| file.file_name().to_str()?.parse::<SegmentId>().ok());
        Ok(segments.map(|segment| segment.checkpoint).max())
    }
}
