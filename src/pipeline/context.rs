//! The life of a context: identifying it, losing it, and whatever reaches it from outside the program's calls.

use super::timer::GpuTimer;
use super::{Phase, Pipeline};
use crate::gl::enums::NO_ERROR;
use crate::gl::{Device, Since};
use crate::lock;
use crate::optimize::{Batcher, Deferred};
use crate::state::{Notice, State};
use crate::stats::{DeviceInfo, Optimize};

impl Pipeline {
    pub fn is_probed(&self) -> bool {
        matches!(self.phase, Phase::Tracking | Phase::Counting)
    }

    pub(super) fn can_ask_driver(&self) -> bool {
        self.phase == Phase::Tracking && !self.is_suspended()
    }

    pub fn rewrap(&mut self) {
        if self.phase == Phase::Tracking {
            self.phase = Phase::Rewrapped;
        } else if self.phase == Phase::Counting {
            self.phase = Phase::Unprobed;
        }
        self.quick_entries.fill(None);
        self.offered.fill(None);
    }

    pub(super) unsafe fn probe(&mut self) {
        // SAFETY: passed on to the caller.
        unsafe {
            let Some(device) = Device::probe(&mut self.driver) else { return };
            // A new context has no objects yet, so finding them shows that only the library is new.
            let survives = self.phase == Phase::Rewrapped
                && device.version_text == self.state.device.version_text
                && (self.state.programs.names().any(|name| self.driver.IsProgram(name) != 0)
                    || self.timer.belongs_to(&mut self.driver));
            if survives {
                self.phase = Phase::Tracking;
                self.send_held();
                return self.forget_values();
            }
            lock(&self.exchange.history).device =
                Some(DeviceInfo { renderer: device.renderer.clone(), version: device.version_text.clone() });
            let modelled = device.is(Since::ALWAYS);
            if self.phase == Phase::Rewrapped && self.state.share.is_alone() {
                self.state.share.forget_sources();
            }
            self.reset(if modelled { Phase::Tracking } else { Phase::Counting });
            if modelled {
                // Drivers do not always take all that their extensions promise, so the timer is tried once, unseen.
                self.saved_error = self.driver.GetError();
                self.timer = GpuTimer::new(&mut self.driver, &device);
                self.timer.rehearse(&mut self.driver);
                if self.driver.GetError() != NO_ERROR {
                    self.timer.retire(&mut self.driver);
                }
            }
            self.state = State::new(device, self.state.share.clone());
            #[cfg(feature = "trace")]
            if modelled {
                self.probe_surface();
                self.driver.GetError();
            }
            self.use_optimizations(self.optimize);
        }
    }

    /// Drops all that belongs to the context, without calling it.
    fn reset(&mut self, phase: Phase) {
        self.phase = phase;
        self.deferred = Deferred::default();
        self.batcher = Batcher::default();
        self.timer = GpuTimer::default();
        self.legacy = Default::default();
        self.ever_called.clear();
        #[cfg(feature = "trace")]
        {
            // To a trace, a context that replaces another is one more.
            self.commit_recording();
            self.recorder = None;
        }
        self.quick_entries.fill(None);
        self.offered.fill(None);
    }

    pub(super) fn lose_context(&mut self) {
        self.reset(Phase::Counting);
        self.optimize = Optimize::OFF;
    }

    pub(super) unsafe fn read_notices(&mut self) {
        let notices: Vec<Notice> = self.state.share.mailbox.take();
        if notices.is_empty() || self.phase != Phase::Tracking {
            return;
        }
        // SAFETY: passed on to the caller.
        unsafe {
            self.send_held();
            notices.into_iter().for_each(|notice| self.state.receive(notice));
            self.state.expect_rebinds();
            self.batcher.targets.forget();
            self.batcher.constants.keep_only(0);
            if self.can_ask_driver() {
                self.with_batcher(Batcher::drop_dead_plans);
            }
        }
    }

    /// Before GL is used behind the proxy's back, or another context is made current.
    ///
    /// # Safety
    /// The context must be current.
    pub unsafe fn flush(&mut self) {
        if self.phase == Phase::Tracking {
            // SAFETY: passed on to the caller.
            unsafe {
                self.send_held();
                self.collect_gpu_times();
                #[cfg(feature = "trace")]
                self.commit_recording();
            }
        }
    }

    /// After GL was used behind the proxy's back.
    ///
    /// # Safety
    /// The context must be current.
    pub unsafe fn forget_state(&mut self) {
        // SAFETY: passed on to the caller.
        unsafe { self.flush() };
        self.forget_values();
        self.mark_unseen_use();
    }

    /// Before a function that the command table does not have.
    ///
    /// # Safety
    /// The context must be current.
    pub unsafe fn note_unregistered_call(&mut self) {
        // SAFETY: passed on to the caller.
        unsafe { self.send_held() };
        self.forget_values();
        self.state.buffers.drop_copies();
        self.tally.unregistered_calls += 1;
        self.mark_unseen_use();
        #[cfg(feature = "trace")]
        self.note_gap("calls to functions that are not in the GL registry");
    }
}

/// What the window system's functions need. Each is called before the driver's, with the context current.
#[cfg(any(can_preload, feature = "cli"))]
impl Pipeline {
    pub unsafe fn meet_window_system(&mut self) {
        // SAFETY: passed on to the caller.
        unsafe { self.send_held() };
        self.state.expect_rebinds();
        self.hand_over_unless_presenting();
        self.commit_recording();
    }

    /// The context may come back on another surface, or never.
    pub unsafe fn leave_thread(&mut self) {
        // SAFETY: passed on to the caller.
        unsafe { self.meet_window_system() };
        self.state.expect_viewport();
        self.batcher.targets.forget();
        self.hand_over();
    }

    #[cfg(can_preload)]
    pub unsafe fn share_storage(&mut self) {
        // SAFETY: passed on to the caller.
        unsafe { self.meet_window_system() };
        self.state.shared_storage = true;
        self.mark_unseen_use();
        self.note_gap("the contents of images that the window system shares");
        self.batcher.targets.forget();
    }
}
