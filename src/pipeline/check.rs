//! The debug check of the shadow state against the driver.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};

use super::Pipeline;
use crate::gl::enums::NO_ERROR;
use crate::state::Knowledge;
use crate::{lock, warn};

/// Whether the environment asks for the check before every draw and at the end of every frame.
pub fn is_asked_for() -> bool {
    static IS_SET: LazyLock<bool> = LazyLock::new(|| std::env::var_os("GLOWSCOPE_CHECK_STATE").is_some());
    *IS_SET
}

impl Pipeline {
    /// Each value on which the driver disagrees with the shadow state.
    pub fn check_state(&mut self) -> Vec<String> {
        if !self.can_ask_driver() {
            return Vec::new();
        }
        self.read_notices();
        self.gl.send_pending();
        let pending_error = self.gl.driver.GetError();
        if self.saved_error == NO_ERROR {
            self.saved_error = pending_error;
        }
        self.has_seen_an_error |= self.saved_error != NO_ERROR;
        let least = if self.has_seen_an_error { Knowledge::Learned } else { Knowledge::Claimed };
        let mut found = self.gl.state.disagreements(&mut self.gl.driver, least);
        if self.gl.driver.GetError() != NO_ERROR {
            found.push("asking the driver for its state raised an error".into());
        }
        found
    }

    pub(super) fn check_state_if_asked(&mut self) {
        /// A fault that comes back in every frame is named once.
        static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        const MAX_REPORTS: usize = 100;
        if !is_asked_for() {
            return;
        }
        for disagreement in self.check_state() {
            let mut reported = lock(&REPORTED);
            if reported.len() < MAX_REPORTS && reported.insert(disagreement.clone()) {
                warn(format!("state check: {disagreement}"));
            }
        }
    }
}
