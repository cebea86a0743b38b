//! Starts and ends traces.

use std::path::Path;
use std::sync::Arc;

use super::Profiler;
use super::current::Context;
use crate::lock;
use crate::pipeline::{Exchange, Pipeline};
use crate::trace::writer::Writer;
use crate::trace::{Gap, Note, RecordOptions, Recording, Session, TraceError};

impl Profiler {
    /// Records the program's calls to a trace, which by convention ends in `.gltrace`.
    ///
    /// Called before the first frame ends, it starts at once; later, with the next frame. There is one at a
    /// time. If a write fails, the error goes to standard error and to [`Recording::error`], and the program
    /// carries on.
    ///
    /// ```no_run
    /// use glowscope::trace::RecordOptions;
    ///
    /// # let profiler = glowscope::Profiler::new();
    /// let recording = profiler.record("slow.gltrace", RecordOptions { frames: 500..510, ..Default::default() })?;
    /// // Draw some frames, then:
    /// recording.finish()?;
    /// # Ok::<(), glowscope::trace::TraceError>(())
    /// ```
    pub fn record(&self, path: impl AsRef<Path>, options: RecordOptions) -> Result<Recording, TraceError> {
        let exchange = self.exchange();
        if lock(&exchange.controls).recording.as_ref().is_some_and(|running| !running.writer.is_closed()) {
            return Err(TraceError::busy(path.as_ref()));
        }
        // One that has ended by itself has reported any failure, and may still be writing.
        _ = exchange.finish_recording();
        let watched = Arc::downgrade(&exchange);
        let writer = Writer::create(path.as_ref(), move || {
            watched.upgrade().iter().for_each(|exchange| exchange.ring())
        })?;
        if !options.payloads {
            let what =
                "the contents of buffers, textures and client arrays, as it was recorded without payloads"
                    .into();
            writer.note(Note::Gap(Gap { what, prevents_replay: true }));
        }
        let session = Arc::new(Session::new(writer, options));
        self.history().add_sink(Box::new(session.clone()));
        lock(&exchange.controls).recording = Some(session.clone());
        exchange.ring();
        let own = session.clone();
        let end = move || {
            let latest = lock(&exchange.controls).recording.clone();
            if latest.is_some_and(|latest| Arc::ptr_eq(&latest, &own)) {
                exchange.finish_recording()
            } else {
                Ok(())
            }
        };
        Ok(Recording { session, end: Box::new(end) })
    }
}

impl Exchange {
    /// It calls no GL, so any thread may call it at any time.
    pub fn finish_recording(&self) -> Result<(), TraceError> {
        let Some(session) = lock(&self.controls).recording.take() else { return Ok(()) };
        Context::with_current(Pipeline::commit_recording);
        lock(&self.history).publish_before(u64::MAX);
        self.ring();
        session.writer.finish()
    }
}
