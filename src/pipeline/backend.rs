//! The driver, with the shadow state and whatever stands between the two.

use super::stopwatch::Lap;
use crate::gl::{Device, Driver};
use crate::optimize::{Batcher, Cause, DriverAccess, Journal};
use crate::state::{Membership, State};
use crate::stats::BreakReason;

pub struct Backend {
    pub state: State,
    pub driver: Driver,
    pub journal: Journal,
    pub batcher: Batcher,
    pub lap: Lap,
}

impl Backend {
    pub fn new(driver: Driver, share: Membership) -> Self {
        Self {
            state: State::new(Device::default(), share),
            driver,
            journal: Journal::default(),
            batcher: Batcher::default(),
            lap: Lap::default(),
        }
    }

    /// Runs the batcher, counting its calls as calls that the driver received.
    #[inline(always)]
    pub fn with_batcher<R>(&mut self, work: impl FnOnce(&mut Batcher, &mut DriverAccess) -> R) -> R {
        self.driver.counting = true;
        let entered = self.lap.enter_driver();
        let mut access =
            DriverAccess { state: &mut self.state, driver: &mut self.driver, journal: &mut self.journal };
        let result = work(&mut self.batcher, &mut access);
        self.lap.leave_driver(entered);
        self.driver.counting = false;
        result
    }

    /// Brings the driver up to date with the program.
    #[inline]
    pub fn send_pending(&mut self) {
        self.send_pending_for(|| Cause::Reason(BreakReason::Call));
    }

    #[inline]
    pub fn send_pending_for(&mut self, cause: impl FnOnce() -> Cause) {
        if self.batcher.has_pending_draws() {
            self.with_batcher(|batcher, gl| batcher.send(gl, Some(cause())));
        }
    }
}

#[cfg(feature = "trace")]
impl crate::record::Inspect for Backend {
    #[inline(always)]
    fn state(&self) -> &State {
        &self.state
    }

    fn driver(&self) -> &Driver {
        &self.driver
    }

    fn settled(&mut self) -> Option<(&mut State, &mut Driver)> {
        self.send_pending();
        let can_ask = self.state.device.version > 0 && !self.state.immediate.is_inside_primitive();
        can_ask.then_some((&mut self.state, &mut self.driver))
    }
}
