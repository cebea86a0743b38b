//! A GL draw-call profiler and optimising proxy.
//!
//! A [`Profiler`] wraps the loader that a `glow::Context` is built from. It counts and times every call, and can
//! [drop repeats and merge draws](Optimize) without changing what the program draws or observes.
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | (none) | [`Profiler`], with its stats, [findings](Report) and CSV export, and [`Budget`] |
//! | `panel` | `Panel`, the before-and-after view, for a program that has egui |
//! | `overlay` | `Overlay`, which paints the panel over a program that has no egui |
//! | `trace` | `Profiler::record`, source lines in findings, and the `trace` module, which reads traces |
//! | `toml` | `Budget::from_toml` |
//! | `sprites` | `sprites`, a sprite batcher that does not need the profiler |
//! | `headless` | `Headless`, a context that needs no display |
//! | `cli` (default) | All of these, and the `glowscope` command |

mod analysis;
mod budget;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod demo;
mod export;
mod files;
mod gl;
#[cfg(feature = "headless")]
mod headless;
mod intercept;
mod optimize;
#[cfg(feature = "panel")]
mod overlay;
#[cfg(all(test, feature = "cli"))]
mod panic_tests;
mod pipeline;
#[cfg(can_preload)]
mod preload;
#[cfg(feature = "cli")]
mod profile;
#[cfg(feature = "trace")]
mod record;
#[cfg(feature = "cli")]
mod replay;
#[cfg(feature = "sprites")]
pub mod sprites;
mod state;
mod stats;
#[cfg(feature = "headless")]
mod surfaces;
#[cfg(feature = "trace")]
pub mod trace;
#[cfg(feature = "cli")]
mod viewer;
#[cfg(feature = "cli")]
mod window;

#[cfg(all(doctest, feature = "cli"))]
#[doc = include_str!("../README.md")]
struct Readme;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use analysis::{CallSite, Culprit, Finding, FindingKind, Report, ScopeCounts, ScopeStats};
pub use budget::{Budget, BudgetError, BudgetErrorKind};
/// The version of egui that [`Panel`] draws with.
#[cfg(feature = "panel")]
pub use egui;
pub use export::{CsvError, CsvErrorKind, CsvFile};
/// The version of glow that the `sprites` module and the overlay use. [`Profiler`] itself serves any version.
#[cfg(any(feature = "overlay", feature = "sprites", feature = "headless"))]
pub use glow;
#[cfg(feature = "headless")]
pub use headless::{Headless, HeadlessBuilder};
pub use intercept::{Profiler, Scope};
#[cfg(feature = "panel")]
pub use overlay::Panel;
#[cfg(feature = "overlay")]
pub use overlay::{Input, Overlay, OverlayError, OverlayErrorKind};
pub use stats::{
    Bound, BreakReason, Choice, Counts, DeviceInfo, Experiment, FrameDetail, FrameStats, FunctionCount,
    MemoryUse, Optimize, ParseOptimizeError, SourceLine, TimeSplit, Trial, Verdict,
};
#[cfg(feature = "headless")]
pub use surfaces::{GlApi, HeadlessError, HeadlessErrorKind};

/// A panic elsewhere must not spread to the host program through a lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Unlike `eprintln!`, this does not panic when standard error is closed.
fn warn(message: impl std::fmt::Display) {
    cfg_select! {
        glowscope_preload => { preload::warn(message) }
        _ => { _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("glowscope: {message}\n")) }
    }
}
