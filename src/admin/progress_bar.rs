//! The progress bar of the commands that copy or verify checkpoint files.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Creates a progress bar for `total_bytes`. It is drawn only if standard error is a terminal.
pub fn create_progress_bar(total_bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}  {eta} left")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total_bytes).with_style(style).with_finish(ProgressFinish::AndClear)
}
