//! What a replay needs of a pipeline, beside making calls.

use super::Pipeline;
use crate::gl::enums::*;
use crate::gl::{Args, Command, Device, Row};
use crate::optimize::Sampled;
use crate::record::Inspect;
use crate::state::State;

impl Pipeline {
    /// Identifies the context ahead of its first call, whose pointers are checked against its state.
    pub fn identify(&mut self) {
        if !self.is_probed() {
            self.probe();
        }
    }

    pub fn device(&self) -> &Device {
        &self.gl.state.device
    }

    /// For asking how much memory a call needs, as the recorder does.
    pub fn inspect(&mut self) -> &mut impl Inspect {
        &mut self.gl
    }

    /// Forgets the calls since the counts were last handed over.
    pub fn drop_counts(&mut self) {
        let last_frame_ms = crate::lock(&self.exchange.history).last().map_or(0.0, |last| last.frame_ms);
        self.settle_times(last_frame_ms);
        self.tally.clear();
    }

    pub fn state(&self) -> &State {
        &self.gl.state
    }

    /// Those since the counts were last handed over.
    pub fn primitives(&self) -> u64 {
        self.tally.work.primitives
    }

    pub fn sampled_textures(&mut self) -> Vec<Sampled> {
        self.overrides.sampled_textures(&mut self.gl.driver, &self.gl.state.device)
    }

    /// The set of texture coordinates that an array pointer would go to.
    pub fn client_texture_set(&mut self) -> u32 {
        let slot = Row::CLIENT_ACTIVE_TEXTURE.slot();
        let learn = |gl: &mut super::Backend| {
            let (state, driver) = gl.settled()?;
            Some(state.learn(driver, slot)?.first())
        };
        self.gl.state.get(slot).or_else(|| learn(&mut self.gl)).unwrap_or(0)
    }

    /// # Safety
    /// `generator` must be one of the `glGen*` commands that take a count and an array.
    pub unsafe fn generate_name(&mut self, generator: Command) -> Option<u32> {
        let mut name = 0_u32;
        // SAFETY: there is room for one name.
        unsafe { self.gl.driver.call(generator, Args(&[1, &raw mut name as u64])) };
        (name != 0).then_some(name)
    }

    /// # Safety
    /// The fence must be one that the driver gave.
    pub unsafe fn wait_for_fence(&mut self, fence: u64, nanoseconds: u64) {
        let words = [fence, SYNC_FLUSH_COMMANDS_BIT.into(), nanoseconds];
        // SAFETY: the caller vouches for the fence.
        unsafe { self.gl.driver.call(Command::ClientWaitSync, Args(&words)) };
    }
}

impl Pipeline {
    /// Asks the driver something on the replay's own behalf, unless it is between Begin and End.
    pub fn ask<R>(&mut self, work: impl FnOnce(&mut crate::gl::Driver) -> R) -> Option<R> {
        Some(work(self.gl.settled()?.1))
    }
}
