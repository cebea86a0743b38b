//! Plain data that every other part passes around: a frame's counts and times, and the optimiser's settings.

mod break_reason;
mod choice;
mod clock;
mod experiment;
mod frame;
mod optimize;
mod source_line;
#[cfg(feature = "cli")]
mod table;
mod text;
mod time_split;
mod typical;
#[cfg(feature = "cli")]
mod unmerged;
mod verdict;

pub use break_reason::BreakReason;
pub use choice::{Choice, Trial};
pub use clock::{nanoseconds, thread_cpu_time};
pub use experiment::Experiment;
#[cfg(feature = "panel")]
pub use frame::Counter;
pub use frame::{
    Counts, DeviceInfo, FrameDetail, FrameSink, FrameStats, FunctionCount, is_software_renderer,
};
pub use optimize::{Optimize, ParseOptimizeError};
pub use source_line::SourceLine;
#[cfg(feature = "cli")]
pub use table::{Table, figure};
#[cfg(feature = "cli")]
pub use text::Bytes;
pub use text::{Grouped, Milliseconds, printable};
#[cfg(feature = "cli")]
pub use text::{is_unprintable, with_causes};
pub use time_split::{MemoryUse, TimeSplit};
#[cfg(feature = "cli")]
pub use typical::quantile;
pub use typical::{FrameSample, typical_frames};
#[cfg(feature = "cli")]
pub use unmerged::Unmerged;
#[cfg(all(can_preload, feature = "cli"))]
pub use verdict::VerdictBuilder;
#[cfg(feature = "panel")]
pub use verdict::refresh_rate;
#[cfg(feature = "cli")]
pub use verdict::steady_rate;
pub use verdict::{Bound, Verdict};
