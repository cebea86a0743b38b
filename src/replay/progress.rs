//! Progress bars. They show only on a terminal.

use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};

pub fn progress(length: u64) -> ProgressBar {
    ProgressBar::new(length).with_style(
        ProgressStyle::with_template("{bar:40} {percent}%, {eta} left").expect("the template is valid"),
    )
}

pub fn progress_through(file: &Path) -> ProgressBar {
    progress(file.metadata().map_or(0, |found| found.len()))
}
