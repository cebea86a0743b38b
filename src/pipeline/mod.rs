//! The route of one call: count it, track its state, and forward, drop or hold it.
//!
//! Most calls take the [`quick`] route, which never calls the driver and is inlined into the hottest entry points.
//! The rest take the [`general`] one.

mod context;
mod frame;
mod general;
mod history;
mod legacy;
mod quick;
#[cfg(feature = "trace")]
mod record;
#[cfg(feature = "trace")]
mod sites;
mod tally;
mod timer;
mod watch;

use std::sync::{Arc, Mutex, Weak};

pub use history::History;
pub use quick::{Effort, Lane, Route};
#[cfg(feature = "cli")]
pub use record::{ARRAY_COUNT, Extent, array_set_by};

use crate::gl::{COMMAND_COUNT, Command, Device, Driver, Entries, Entry};
use crate::optimize::{Batcher, Deferred, Link};
use crate::state::{Mailbox, Membership, State};
use crate::stats::Optimize;

/// What the user wants. The pipeline picks it up between frames.
#[derive(Clone)]
pub struct Controls {
    pub optimize: Optimize,
    pub label: Arc<str>,
    pub gpu_timing: bool,
    /// Only count from now on: calls may pass the proxy by, or nobody is left to end frames.
    pub retired: bool,
    #[cfg(feature = "trace")]
    pub recording: Option<Arc<crate::trace::Session>>,
    #[cfg(feature = "trace")]
    pub call_sites: bool,
}

impl Default for Controls {
    fn default() -> Self {
        Self {
            optimize: Optimize::OFF,
            label: "".into(),
            gpu_timing: true,
            retired: false,
            #[cfg(feature = "trace")]
            recording: None,
            #[cfg(feature = "trace")]
            call_sites: false,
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
    pub fn ring(&self) {
        crate::lock(&self.mailboxes).iter().filter_map(Weak::upgrade).for_each(|mailbox| mailbox.ring());
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// No call has been seen with a context current.
    Unprobed,
    /// The loader was wrapped again: for another library, or for a context that replaces this one.
    Rewrapped,
    Tracking,
    /// The context is lost, or too old to model.
    Counting,
}

/// Everything that the proxy keeps for one context.
pub struct Pipeline {
    state: State,
    driver: Driver,
    deferred: Deferred,
    batcher: Batcher,
    tally: tally::Tally,
    /// The entry of each command that has been called, is offered by the context and suits the quick route.
    quick_entries: [Option<Entry>; COMMAND_COUNT],
    /// Whether the context offers each command, once that has been looked up.
    offered: Box<[Option<bool>; COMMAND_COUNT]>,
    optimize: Optimize,
    phase: Phase,
    frame: frame::Frame,
    timer: timer::GpuTimer,
    legacy: legacy::Legacy,
    exchange: Arc<Exchange>,
    #[cfg(feature = "trace")]
    recorder: Option<Box<record::Recorder>>,
    #[cfg(feature = "trace")]
    surface: record::Surface,
    watch: Option<Box<watch::Watch>>,
    /// The names of the scopes that the program is in, each ending in a NUL.
    open_scopes: String,
    /// Each command that the program has called in this context.
    ever_called: std::collections::BTreeSet<Command>,
    /// It has enabled a vertex array that the model does not cover.
    #[cfg(feature = "trace")]
    uses_other_arrays: bool,
    /// An error of the program's that the proxy had to read in order to check for its own.
    saved_error: u32,
    /// The result of the call in progress, once the driver has had it.
    pub forwarded: Option<u64>,
}

impl Pipeline {
    pub fn new(entries: Arc<Entries>, share: Membership, exchange: Arc<Exchange>) -> Self {
        Self {
            state: State::new(Device::default(), share),
            driver: Driver::new(entries),
            deferred: Deferred::default(),
            batcher: Batcher::default(),
            tally: tally::Tally::default(),
            quick_entries: [None; COMMAND_COUNT],
            offered: Box::new([None; COMMAND_COUNT]),
            optimize: Optimize::OFF,
            phase: Phase::Unprobed,
            frame: frame::Frame::default(),
            timer: timer::GpuTimer::default(),
            legacy: legacy::Legacy::default(),
            exchange,
            #[cfg(feature = "trace")]
            recorder: None,
            #[cfg(feature = "trace")]
            surface: record::Surface::default(),
            watch: None,
            open_scopes: String::new(),
            ever_called: Default::default(),
            #[cfg(feature = "trace")]
            uses_other_arrays: false,
            saved_error: 0,
            forwarded: None,
        }
    }

    /// Runs the batcher, counting its calls as calls that the driver received.
    ///
    /// # Safety
    /// The context must be current.
    #[inline(always)]
    unsafe fn with_batcher<R>(&mut self, work: impl FnOnce(&mut Batcher, &mut Link) -> R) -> R {
        self.driver.counting = true;
        let mut link =
            Link { state: &mut self.state, driver: &mut self.driver, deferred: &mut self.deferred };
        let result = work(&mut self.batcher, &mut link);
        self.driver.counting = false;
        result
    }

    /// Brings the driver up to date with the program.
    ///
    /// # Safety
    /// The context must be current.
    #[inline]
    pub unsafe fn send_held(&mut self) {
        if self.batcher.is_holding() {
            // SAFETY: passed on to the caller.
            unsafe { self.with_batcher(Batcher::send) };
        }
    }

    /// After a panic, sends what can still be sent.
    ///
    /// # Safety
    /// The context must be current.
    pub unsafe fn restore_driver(&mut self) {
        // SAFETY: passed on to the caller.
        unsafe {
            self.send_held();
            self.with_batcher(|_, link| link.settle());
            self.timer.retire(&mut self.driver);
        }
    }

    /// Between Begin and End, or while a display list is compiled, no call may take the quick route.
    #[inline(always)]
    pub fn is_suspended(&self) -> bool {
        self.legacy.is_active()
    }
}
