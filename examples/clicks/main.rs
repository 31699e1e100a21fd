//! Counts each page's views by the minute. `docs/tutorial.md` builds this job step by step.

use std::time::Duration;

use serde::Deserialize;
use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    /// Clicks, as JSON.
    input: Input,
    /// Where the rows of page, minute and views go.
    output: Output,
    /// How far out of order clicks may be.
    #[config(default = "5s")]
    delay: Duration,
}

#[derive(Deserialize)]
struct Click {
    page: Text,
    time: i64,
}

#[stream_job(name = "clicks", interval = "3s", profiles = "clicks.toml")]
fn main(job: &Job, config: &Config) {
    let watermarks =
        WatermarkStrategy::for_bounded_out_of_orderness(config.delay).with_idleness(Duration::from_secs(60));
    job.source("clicks", &config.input, Json)
        .assign_timestamps_and_watermarks(|click: &Click| click.time, watermarks)
        .map(|click| click.page)
        .key_by(|page| page.clone())
        .window(TumblingEventTimeWindows::of(Duration::from_secs(60)))
        .aggregate("counts", Count)
        .map(|(page, minute, views)| (page, minute.start, views))
        .sink("views", &config.output, Csv);
}

#[test]
fn a_crash_changes_no_count() {
    let click = |time: i64| format!(r#"{{"page": "/", "time": {time}}}"#);
    let mut test = stream_job::testing::TestJob::of(main).start();

    test.feed_lines("clicks", [click(1_000)]).checkpoint();
    test.feed_lines("clicks", [click(2_000)]).crash().restore();
    assert!(test.lines("views").is_empty());

    // Five seconds into the next minute, the first is complete.
    test.feed_lines("clicks", [click(65_000)]);
    assert_eq!(test.lines("views"), ["/,0,2"]);
}
