//! Seven Nexmark queries, as `benches/README.md` defines them.

mod events;
mod generator;
mod queries;

use serde::Deserialize;
use stream_job::prelude::*;

use generator::Generator;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Query {
    Q1,
    Q2,
    Q3,
    Q5,
    Q7,
    Q8,
    Q11,
}

#[derive(JobConfig)]
struct Config {
    /// q1, q2, q3, q5, q7, q8 or q11.
    query: Query,
    /// How many events to generate.
    events: u64,
    /// The output for the result rows.
    #[config(default = "discard")]
    output: Output,
}

/// Runs one Nexmark query over generated events.
#[stream_job(name = "nexmark")]
fn main(job: &Job, config: &Config) {
    let events = job.add_source("events", Generator { event_count: config.events });
    match config.query {
        Query::Q1 => queries::convert_bids_to_euros(events).sink("rows", &config.output, Csv),
        Query::Q2 => queries::select_bids(events).sink("rows", &config.output, Csv),
        Query::Q3 => queries::join_local_sellers(events).sink("rows", &config.output, Csv),
        Query::Q5 => queries::find_hottest_auction(events).sink("rows", &config.output, Csv),
        Query::Q7 => queries::find_highest_bid(events).sink("rows", &config.output, Csv),
        Query::Q8 => queries::find_new_sellers(events).sink("rows", &config.output, Csv),
        Query::Q11 => queries::count_session_bids(events).sink("rows", &config.output, Csv),
    }
}
