//! The progress bar of a running job, and the summary line that it logs on exit.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::dataflow::Plan;
use crate::io::Progress;

/// A job that finishes within this time shows no progress bar.
const PROGRESS_BAR_DELAY: Duration = Duration::from_millis(300);

/// The progress bar, and the totals for the summary line.
pub struct RunSummary {
    started_at: Instant,
    /// Drawn only if standard error is a terminal.
    progress_bar: Option<ProgressBar>,
    pub checkpoint_count: u64,
    pub restart_count: u32,
}

impl RunSummary {
    pub fn new(shows_progress_bar: bool) -> Self {
        let progress_bar = if shows_progress_bar { create_progress_bar() } else { None };
        Self { started_at: Instant::now(), progress_bar, checkpoint_count: 0, restart_count: 0 }
    }

    /// Redraws the progress bar, if the total size of the input is known.
    pub fn update_progress_bar(&self, progress: &Progress) {
        let (completed, total) = progress.completed_and_total();
        if let Some(progress_bar) = &self.progress_bar
            && total > 0
            && self.started_at.elapsed() > PROGRESS_BAR_DELAY
        {
            progress_bar.set_length(total);
            progress_bar.set_position(completed);
        }
    }

    /// Erases the progress bar until its next update, so that a log message can be printed.
    pub fn clear_progress_bar(&self) {
        if let Some(progress_bar) = &self.progress_bar {
            progress_bar.finish_and_clear();
            progress_bar.reset();
        }
    }

    /// Removes the progress bar and returns the summary line, which starts with `outcome`.
    pub fn into_line(self, outcome: &str, plan: &Plan) -> String {
        let input_count = plan.sources.iter().map(|source| plan.record_count(source.port_id)).sum();
        let output_count = plan.sinks.iter().map(|sink| plan.record_count(sink.port_id)).sum();
        let mut line = format!(
            "{outcome} after {:.2} s: {} in, {} out, {}, {}",
            self.started_at.elapsed().as_secs_f64(),
            format_count(input_count, "record"),
            HumanCount(output_count),
            format_count(self.checkpoint_count, "checkpoint"),
            format_count(self.restart_count.into(), "restart"),
        );
        for counter in plan.counters.iter().filter(|counter| counter.get() > 0) {
            let count = format_count(counter.get(), counter.description.trim_end_matches('s'));
            line += &format!(", {count} in `{}`", counter.operator_name);
        }
        line
    }
}

/// Formats `count` followed by `noun`, which is pluralized unless `count` is 1.
pub fn format_count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

fn create_progress_bar() -> Option<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left").ok()?;
    let progress_bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
    Some(progress_bar.with_style(style).with_finish(ProgressFinish::AndClear))
}
