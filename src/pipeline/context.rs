//! The life of a context: identifying it, losing it, and whatever reaches it from outside the program's calls.

use super::timer::GpuTimer;
use super::{Phase, Pipeline};
use crate::gl::enums::{NO_ERROR, VERSION};
use crate::gl::{Device, Since};
use crate::lock;
use crate::optimize::{Batcher, Journal};
use crate::state::{Notice, State};
use crate::stats::{DeviceInfo, Optimize};

impl Pipeline {
    pub fn is_probed(&self) -> bool {
        matches!(self.phase, Phase::Tracking | Phase::Counting)
    }

    pub(super) fn can_ask_driver(&self) -> bool {
        self.phase == Phase::Tracking && !self.is_suspended()
    }

    /// Whether the context has been identified since this was last asked.
    pub fn take_identified(&mut self) -> bool {
        std::mem::take(&mut self.is_newly_identified)
    }

    /// Whether the driver answers, which it does only while some context is current.
    pub fn driver_answers(&mut self) -> bool {
        !self.can_ask_driver() || !self.gl.driver.GetString(VERSION).is_null()
    }

    pub fn rewrap(&mut self) {
        if self.phase == Phase::Tracking {
            self.phase = Phase::Rewrapped;
        } else if self.phase == Phase::Counting {
            self.phase = Phase::Unprobed;
        }
        self.fast_entries.fill(None);
        self.offered.fill(None);
    }

    pub(super) fn probe(&mut self) {
        let Some(device) = Device::probe(&mut self.gl.driver) else { return };
        // A new context has no objects yet, so finding them shows that only the library is new.
        let driver = &mut self.gl.driver;
        let survives = self.phase == Phase::Rewrapped
            && device.version_text == self.gl.state.device.version_text
            && (self.gl.state.programs.iter().any(|program| driver.IsProgram(program.name) != 0)
                || self.timer.belongs_to(driver));
        self.is_newly_identified = true;
        if survives {
            self.phase = Phase::Tracking;
            self.gl.send_pending();
            return self.forget_values();
        }
        lock(&self.exchange.history).device =
            Some(DeviceInfo { renderer: device.renderer.clone(), version: device.version_text.clone() });
        let is_tracked = device.is(Since::ALWAYS);
        if self.phase == Phase::Rewrapped && self.gl.state.share.is_alone() {
            self.gl.state.share.objects().clear();
            #[cfg(feature = "trace")]
            self.keeper.forget_group(&self.gl.state);
        }
        self.reset(if is_tracked { Phase::Tracking } else { Phase::Counting });
        if is_tracked {
            // Drivers do not always take all that their extensions promise, so the timer is tried once, unseen.
            self.saved_error = self.gl.driver.GetError();
            self.timer = GpuTimer::new(&mut self.gl.driver, &device);
            self.timer.rehearse(&mut self.gl.driver);
            if self.gl.driver.GetError() != NO_ERROR {
                self.timer.retire(&mut self.gl.driver);
            }
        }
        self.stopwatch.is_software = crate::stats::is_software_renderer(&device.renderer);
        self.gl.state = State::new(device, self.gl.state.share.clone());
        #[cfg(feature = "trace")]
        if is_tracked {
            self.surfaces.current.probe(&mut self.gl.driver, &self.gl.state.device);
            self.gl.driver.GetError();
        }
        self.use_optimizations(self.optimize);
    }

    /// Drops all that belongs to the context, without calling it.
    fn reset(&mut self, phase: Phase) {
        self.phase = phase;
        self.gl.journal = Journal::default();
        self.gl.state.share.mailbox.end_holding();
        self.gl.batcher = Batcher::default();
        self.timer = GpuTimer::default();
        self.gl.state.immediate = Default::default();
        self.ever_called.clear();
        #[cfg(feature = "trace")]
        {
            // To a trace, a context that replaces another is one more.
            self.end_context_in_trace();
            self.keeper.reset();
        }
        self.fast_entries.fill(None);
        self.offered.fill(None);
    }

    pub(super) fn lose_context(&mut self) {
        self.reset(Phase::Counting);
        self.optimize = Optimize::OFF;
    }

    pub(super) fn read_notices(&mut self) {
        let notices: Vec<Notice> = self.gl.state.share.mailbox.take();
        if notices.is_empty() || self.phase != Phase::Tracking {
            return;
        }
        for &notice in &notices {
            if let Notice::Deleted(kind, name) = notice {
                self.gl.journal.drop_deleted(&mut self.gl.state, kind, name);
            }
        }
        self.gl.send_pending();
        for notice in notices {
            self.gl.state.receive(notice);
        }
        self.gl.state.expect_rebinds();
        self.gl.batcher.targets.forget();
        self.gl.batcher.constants.keep_only(0);
        if self.can_ask_driver() {
            self.gl.with_batcher(Batcher::drop_dead_plans);
        }
    }

    /// Before GL is used behind the proxy's back, or another context is made current.
    pub fn flush(&mut self) {
        if self.phase == Phase::Tracking {
            self.gl.send_pending();
            self.collect_gpu_times();
            #[cfg(feature = "trace")]
            self.commit_recording();
        }
    }

    /// After GL was used behind the proxy's back.
    pub fn forget_state(&mut self) {
        self.flush();
        self.forget_values();
        self.mark_unseen_use();
    }

    /// Before a function that the command table does not have.
    pub fn note_unregistered_call(&mut self) {
        self.gl.send_pending();
        self.forget_values();
        self.gl.state.share.objects().buffers.drop_copies();
        self.tally.unregistered_calls += 1;
        self.mark_unseen_use();
        #[cfg(feature = "trace")]
        self.note_gap("calls to functions that are not in the GL registry");
    }
}

/// What the window system's functions need. Each is called before the driver's.
#[cfg(any(can_preload, feature = "cli"))]
impl Pipeline {
    pub fn meet_window_system(&mut self) {
        self.gl.send_pending();
        self.gl.state.expect_rebinds();
        self.hand_over_unless_presenting();
        self.commit_recording();
    }

    /// The context may come back on another surface, or never.
    pub fn leave_thread(&mut self) {
        self.meet_window_system();
        self.gl.state.expect_viewport();
        self.gl.batcher.targets.forget();
        self.hand_over();
    }

    #[cfg(can_preload)]
    pub fn share_storage(&mut self) {
        self.meet_window_system();
        self.gl.state.shared_storage = true;
        self.mark_unseen_use();
        self.gl.batcher.targets.forget();
    }
}
