//! Property tests with fixed random seeds.

use std::time::Instant;

use fastrand::Rng;

use super::fixture::{SourceFixture, compress_gzip, generate_lines, parse_line_number};
use crate::formats::{Csv, Lines};
use crate::io::{Decode, Supply};

/// Rotates the file `log` as `logrotate` does, with a random choice of `create` or `copytruncate`, and of compression.
fn rotate_log(fixture: &SourceFixture, rng: &mut Rng, generation_count: &mut usize) {
    for generation in (1..=*generation_count).rev() {
        let extension = if fixture.resolve_path(&format!("log.{generation}.gz")).exists() { ".gz" } else { "" };
        fixture.rename_file(&format!("log.{generation}{extension}"), &format!("log.{}{extension}", generation + 1));
        if extension.is_empty() && rng.bool() {
            fixture.compress_file(&format!("log.{}", generation + 1));
        }
    }
    *generation_count += 1;
    if rng.bool() {
        fixture.rename_file("log", "log.1");
    } else {
        fixture.append_file("log.1", fixture.read_file("log"));
    }
    if rng.u8(..4) == 0 {
        fixture.compress_file("log.1");
    }
    fixture.overwrite_file("log", "");
}

#[test]
fn reads_each_line_once_across_random_appends_rotations_and_restarts() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut fixture = SourceFixture {
            follow: true,
            has_identities: seed % 4 < 2,
            ..SourceFixture::new(["", "log"][seed as usize % 2])
        };
        fixture.block_bytes = rng.usize(1..300);
        fixture.append_file("log", "");
        let mut reader = fixture.open_reader();
        let mut lines = Vec::new();
        let mut total_line_count = 0;
        let mut generation_count = 0;
        fixture.run_tick(&mut reader, &Lines, &mut lines).unwrap();
        let mut unflushed_bytes = Vec::new();
        for _ in 0..50 {
            match rng.u8(..10) {
                0..4 => {
                    let line_count = rng.usize(..60);
                    unflushed_bytes.extend(generate_lines(total_line_count..total_line_count + line_count).bytes());
                    total_line_count += line_count;
                    fixture.append_file(
                        "log",
                        unflushed_bytes.drain(..rng.usize(..=unflushed_bytes.len())).collect::<Vec<u8>>(),
                    );
                }
                4 => {
                    fixture.append_file("log", std::mem::take(&mut unflushed_bytes));
                    rotate_log(&fixture, &mut rng, &mut generation_count);
                }
                5 => reader = fixture.open_reader(),
                _ => {
                    reader.next_scan_time = Some(Instant::now());
                    for _ in 0..rng.usize(1..6) {
                        fixture
                            .run_tick(&mut reader, &Lines, &mut lines)
                            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                    }
                }
            }
        }
        fixture.append_file("log", unflushed_bytes);
        fixture.follow = false;
        fixture.run_job_with(&Lines, &mut lines).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        lines.sort_by_key(parse_line_number);
        assert!(
            lines == generate_lines(0..total_line_count).lines().collect::<Vec<_>>(),
            "seed {seed}: {} of {total_line_count}",
            lines.len()
        );
    }
}

/// Reads `bytes` with a random block size, BOM and compression, and restarts from the checkpoint at random ticks.
fn read_with_random_restarts<T>(bytes: &[u8], format: &impl Decode<T>, rng: &mut Rng) -> Vec<T> {
    let mut fixture = SourceFixture { block_bytes: rng.usize(1..80), ..SourceFixture::new("a") };
    let bytes = [if rng.bool() { "\u{FEFF}".as_bytes() } else { b"" }, bytes].concat();
    fixture.append_file("a", if rng.bool() { compress_gzip(&bytes) } else { bytes });
    let mut reader = fixture.open_reader_with(format, &fixture.create_context()).unwrap();
    let mut records = Vec::new();
    while fixture.run_tick(&mut reader, format, &mut records).unwrap() == Supply::More {
        if rng.u8(..4) == 0 {
            reader = fixture.open_reader_with(format, &fixture.create_context()).unwrap();
        }
    }
    records
}

fn generate_string(rng: &mut Rng, alphabet: &str) -> String {
    (0..rng.usize(..12)).map(|_| rng.choice(alphabet.chars().collect::<Vec<_>>()).unwrap()).collect()
}

#[test]
fn reads_same_lines_with_any_block_size() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let lines: Vec<String> = (0..rng.usize(..200)).map(|_| generate_string(&mut rng, "a é应\"")).collect();
        let terminator = ["\n", "\r\n", "\r"][rng.usize(..3)];
        let content: String = lines.iter().map(|line| format!("{line}{terminator}")).collect();
        assert_eq!(read_with_random_restarts(content.as_bytes(), &Lines, &mut rng), lines, "seed {seed}");
    }
}

#[test]
fn reads_rows_written_by_csv_crate_with_any_block_size() {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Row {
        first: String,
        number: i64,
        last: String,
    }
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let mut generate_row = || {
            let first = generate_string(&mut rng, "a,;|\"\n\r应");
            let last = generate_string(&mut rng, "b\"\n");
            Row { first, number: rng.i64(..), last }
        };
        let rows: Vec<Row> = (0..30).map(|_| generate_row()).collect();
        let mut writer = csv::WriterBuilder::new()
            .delimiter(b",;\t|"[rng.usize(..4)])
            .terminator(if rng.bool() { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') })
            .quote_style(if rng.bool() { csv::QuoteStyle::Always } else { csv::QuoteStyle::Necessary })
            .from_writer(Vec::new());
        for row in &rows {
            writer.serialize(row).unwrap();
        }
        assert_eq!(
            read_with_random_restarts::<Row>(&writer.into_inner().unwrap(), &Csv, &mut rng),
            rows,
            "seed {seed}"
        );
    }
}
