//! The scopes that the program names, and other marks for a recording or an analysis. Nothing here calls GL.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Pipeline;
use crate::state::Mailbox;
use crate::stats::nanoseconds;

impl Pipeline {
    /// Gives where to say that it has ended.
    pub fn begin_scope(&mut self, name: &str) -> Arc<Mailbox> {
        self.end_owed_scopes();
        self.open_scopes.extend([name.split('\0').next().unwrap_or_default(), "\0"]);
        self.mark_scope(Some(name));
        self.gl.state.share.mailbox.clone()
    }

    pub fn end_owed_scopes(&mut self) {
        for _ in 0..self.gl.state.share.mailbox.ended_scopes.swap(0, Ordering::Relaxed) {
            self.open_scopes.pop();
            self.open_scopes.truncate(self.open_scopes.rfind('\0').map_or(0, |at| at + 1));
            self.mark_scope(None);
        }
    }

    /// Something other than a GL call that the proxy knows may have used the state.
    pub(super) fn mark_unseen_use(&mut self) {
        #[cfg(feature = "trace")]
        if let Some(recorder) = &mut self.recorder {
            recorder.mark_unseen_use();
        }
        if let Some(watch) = &mut self.watch {
            watch.analysis.tracker().use_all();
        }
    }

    fn mark_scope(&mut self, begins: Option<&str>) {
        #[cfg(feature = "trace")]
        if let Some(recorder) = &mut self.recorder {
            recorder.mark_scope(begins);
        }
        if let Some(watch) = &mut self.watch {
            watch.analysis.set_time(nanoseconds());
            match begins {
                Some(name) => watch.analysis.begin_scope(name),
                None => watch.analysis.end_scope(),
            }
        }
    }
}
