//! The program's handle on a trace that is being recorded.

use std::sync::Arc;

use super::{Session, TraceError};

/// A trace that is being recorded. Dropping this leaves it running until the [`Profiler`](crate::Profiler) is dropped.
pub struct Recording {
    pub(crate) session: Arc<Session>,
    /// Collects the last calls from the profiler, and waits for the writer.
    pub(crate) end: Box<dyn FnOnce() -> Result<(), TraceError> + Send + Sync>,
}

impl Recording {
    /// How many frames it has so far.
    pub fn frames(&self) -> u64 {
        self.session.frames()
    }

    /// Whether it has stopped, at the end of its frames or on an error.
    pub fn has_ended(&self) -> bool {
        self.session.writer.is_closed()
    }

    /// Why writing has stopped, if it has failed.
    pub fn error(&self) -> Option<TraceError> {
        self.session.writer.error()
    }

    /// Ends it, waits until all is in the file, and gives the number of frames.
    pub fn finish(self) -> Result<u64, TraceError> {
        (self.end)()?;
        self.session.writer.error().map_or(Ok(self.session.frames()), Err)
    }
}
