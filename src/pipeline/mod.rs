//! The way of one call: count it, track its state, and forward, drop or defer it.
//!
//! Most calls take the [`fast`] path, which never calls the driver and is inlined into the hottest entry points.
//! The rest take the [`slow`] one.

mod backend;
mod check;
mod context;
mod experiments;
mod fast;
mod follow;
mod frame;
mod history;
mod immediate;
#[cfg(feature = "cli")]
mod playback;
#[cfg(feature = "trace")]
mod recording;
mod scopes;
mod slow;
mod stopwatch;
mod tally;
mod timer;
mod timing;
mod watch;

use std::sync::{Arc, Mutex, Weak};

use backend::Backend;
pub use fast::{Action, FastPath, Tier};
pub use history::History;

use crate::gl::{COMMAND_COUNT, Command, Driver, Entries, Entry, Setter};
use crate::state::{Change, Mailbox, Membership};
use crate::stats::{Experiment, Optimize};

/// What the user wants. The pipeline picks it up between frames.
#[derive(Clone)]
pub struct Controls {
    pub optimize: Optimize,
    pub experiment: Option<Experiment>,
    /// Merge whatever can be merged, whether or not it pays.
    pub is_eager: bool,
    pub label: Arc<str>,
    pub gpu_timing: bool,
    /// Only count from now on: calls may pass the proxy by, or nobody is left to end frames.
    pub retired: bool,
    #[cfg(feature = "trace")]
    pub recording: Option<Arc<crate::trace::Session>>,
    #[cfg(feature = "trace")]
    pub call_sites: bool,
    /// A recording may start at any frame, so what a snapshot needs and the driver cannot give back is kept.
    #[cfg(feature = "trace")]
    pub may_capture: bool,
}

impl Default for Controls {
    fn default() -> Self {
        Self {
            optimize: Optimize::OFF,
            experiment: None,
            is_eager: std::env::var_os("GLOWSCOPE_EAGER").is_some(),
            label: "".into(),
            gpu_timing: true,
            retired: false,
            #[cfg(feature = "trace")]
            recording: None,
            #[cfg(feature = "trace")]
            call_sites: false,
            #[cfg(feature = "trace")]
            may_capture: false,
        }
    }
}

/// What a pipeline shares with the threads that steer it and read it. Several pipelines may share one, and a frame
/// that any of them ends then has the calls of them all.
#[derive(Default)]
pub struct Exchange {
    pub controls: Mutex<Controls>,
    pub history: Mutex<History>,
    pub mailboxes: Mutex<Vec<Weak<Mailbox>>>,
}

impl Exchange {
    pub fn mark_dirty(&self) {
        for mailbox in crate::lock(&self.mailboxes).iter().filter_map(Weak::upgrade) {
            mailbox.mark_dirty();
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// No call has been seen with a context current.
    Unprobed,
    /// The loader was wrapped again: for another library, or for a context that replaces this one.
    Rewrapped,
    Tracking,
    /// The context is lost, or too old to track.
    Counting,
}

/// Everything that the proxy keeps for one context. Its methods may call GL, so it is lent out only to the thread on
/// which that context is current.
pub struct Pipeline {
    gl: Backend,
    tally: tally::Tally,
    /// The entry of each command that has been called, is offered by the context and suits the fast path.
    fast_entries: [Option<Entry>; COMMAND_COUNT],
    /// Whether the context offers each command, once that has been looked up.
    offered: Box<[Option<bool>; COMMAND_COUNT]>,
    /// Room for what one call does to several slots.
    changes: Vec<(Change, &'static Setter)>,
    optimize: Optimize,
    experiment: Option<Experiment>,
    overrides: crate::optimize::Overrides,
    is_eager: bool,
    phase: Phase,
    is_newly_identified: bool,
    frame: frame::Frame,
    timer: timer::GpuTimer,
    stopwatch: stopwatch::Stopwatch,
    timing: timing::FrameTiming,
    exchange: Arc<Exchange>,
    #[cfg(feature = "trace")]
    recorder: Option<Box<crate::record::Recorder>>,
    #[cfg(feature = "trace")]
    surfaces: crate::record::Surfaces,
    #[cfg(feature = "trace")]
    keeper: crate::record::Keeper,
    watch: Option<Box<watch::Watch>>,
    /// The names of the scopes that the program is in, each ending in a NUL.
    open_scopes: String,
    /// Each command that the program has called in this context.
    ever_called: std::collections::BTreeSet<Command>,
    /// A call between Begin and End may have changed objects.
    doubts_objects: bool,
    /// An error of the program's that the proxy had to read in order to check for its own.
    saved_error: u32,
    /// Some call has failed, so a value that the program gave may not be the driver's.
    has_seen_an_error: bool,
    /// The result of the call in progress, once the driver has had it.
    pub forwarded: Option<u64>,
}

impl Pipeline {
    /// # Safety
    /// Its methods must be called only while the context that `entries` serves is current, unless they say that they
    /// make no GL call.
    pub unsafe fn new(entries: Arc<Entries>, share: Membership, exchange: Arc<Exchange>) -> Self {
        Self {
            // SAFETY: the caller vouches for every use.
            gl: Backend::new(unsafe { Driver::new(entries) }, share),
            tally: tally::Tally::default(),
            fast_entries: [None; COMMAND_COUNT],
            offered: Box::new([None; COMMAND_COUNT]),
            changes: Vec::new(),
            optimize: Optimize::OFF,
            experiment: None,
            overrides: Default::default(),
            is_eager: false,
            phase: Phase::Unprobed,
            is_newly_identified: false,
            frame: frame::Frame::default(),
            timer: timer::GpuTimer::default(),
            stopwatch: Default::default(),
            timing: Default::default(),
            exchange,
            #[cfg(feature = "trace")]
            recorder: None,
            #[cfg(feature = "trace")]
            surfaces: Default::default(),
            #[cfg(feature = "trace")]
            keeper: Default::default(),
            watch: None,
            open_scopes: String::new(),
            ever_called: Default::default(),
            doubts_objects: false,
            saved_error: 0,
            has_seen_an_error: false,
            forwarded: None,
        }
    }

    /// After a panic, sends what can still be sent.
    pub fn restore_driver(&mut self) {
        self.end_experiment();
        self.gl.send_pending();
        self.gl.with_batcher(|_, gl| gl.settle());
        self.timer.retire(&mut self.gl.driver);
    }

    /// Between Begin and End, or while a display list is compiled, nothing is optimised and no timer is touched.
    #[inline(always)]
    pub fn is_suspended(&self) -> bool {
        self.gl.state.immediate.is_active()
    }
}
