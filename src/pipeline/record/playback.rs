//! What a replay needs of a pipeline, beside making calls. Each needs the context to be current.

use super::Pipeline;
use crate::gl::enums::*;
use crate::gl::{Args, Command, Device, Since};

impl Pipeline {
    /// Identifies the context ahead of its first call, whose pointers are checked against its state.
    pub unsafe fn identify(&mut self) {
        if !self.is_probed() {
            // SAFETY: passed on to the caller.
            unsafe { self.probe() };
        }
    }

    pub fn device(&self) -> &Device {
        &self.state.device
    }

    /// Forgets the calls since the counts were last handed over.
    pub fn drop_counts(&mut self) {
        self.tally.clear();
    }

    pub unsafe fn client_texture_set(&mut self) -> u32 {
        // SAFETY: the name exists with the deprecated features.
        let unit =
            self.state.device.is(Since::DEPRECATED).then(|| unsafe { self.ask(CLIENT_ACTIVE_TEXTURE) });
        unit.flatten().map_or(0, |unit| unit.wrapping_sub(TEXTURE0))
    }

    /// `generator` must be one of the `glGen*` commands that take a count and an array.
    pub unsafe fn generate_name(&mut self, generator: Command) -> Option<u32> {
        let mut name = 0_u32;
        // SAFETY: there is room for one name.
        unsafe { self.driver.call(generator, Args(&[1, &raw mut name as u64])) };
        (name != 0).then_some(name)
    }

    pub unsafe fn wait_for_fence(&mut self, fence: u64, nanoseconds: u64) {
        // SAFETY: passed on to the caller, who vouches for the fence.
        unsafe {
            self.driver
                .call(Command::ClientWaitSync, Args(&[fence, SYNC_FLUSH_COMMANDS_BIT.into(), nanoseconds]))
        };
    }
}
