//! The running word count on Renoir, set up like Renoir's own examples: `renoir-peer INPUT OUTPUT WORKERS`.

use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use renoir::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output, worker_count] = &arguments[..] else {
        return Err("usage: renoir-peer INPUT_DIRECTORY discard|OUTPUT_DIRECTORY WORKERS".into());
    };
    let mut files = fs::read_dir(input)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();

    let context = StreamContext::new(RuntimeConfig::local(worker_count.parse()?)?);
    let counts = context
        // Renoir's file source takes a single file, and reads it in the same way.
        .stream_par_iter(move |worker_index, worker_count| {
            files.clone().into_iter().skip(worker_index as usize).step_by(worker_count as usize).flat_map(read_lines)
        })
        .batch_mode(BatchMode::fixed(1024))
        .flat_map(split_words)
        .group_by(String::clone)
        // A keyed `fold` emits only at the end of the input. This closure is cloned for each key.
        .rich_map({
            let mut count = 0_u64;
            move |_| {
                count += 1;
                count
            }
        });

    if output == "discard" {
        counts.for_each(|row| drop(black_box(row)));
        context.execute_blocking();
        return Ok(());
    }
    let rows = counts.collect_vec();
    context.execute_blocking();
    fs::create_dir_all(output)?;
    let mut file = BufWriter::new(File::create(Path::new(output).join("counts.csv"))?);
    for (word, count) in rows.get().ok_or("the job produced no result")? {
        writeln!(file, "{word},{count}")?;
    }
    Ok(file.flush()?)
}

fn read_lines(path: PathBuf) -> impl Iterator<Item = String> + Send {
    let file = File::open(&path).unwrap_or_else(|error| panic!("cannot open {}: {error}", path.display()));
    BufReader::new(file)
        .lines()
        .map(move |line| line.unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display())))
}

fn split_words(line: String) -> Vec<String> {
    line.split(|c: char| c == ',' || c.is_ascii_whitespace())
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}
