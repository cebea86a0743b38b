//! The clock of traces and analyses.

use std::sync::LazyLock;
use std::time::Instant;

/// From the first time that it was read.
pub fn nanoseconds() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}
