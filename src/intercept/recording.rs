//! Starts and ends traces.

use std::path::Path;
use std::sync::Arc;

use super::Profiler;
use super::current::Context;
use crate::lock;
use crate::pipeline::{Exchange, Pipeline, RecordOptions, Session};
use crate::trace::writer::Writer;
use crate::trace::{Gap, Note, TraceError};

/// A trace that is being recorded. Dropping this leaves it running until the [`Profiler`] is dropped.
pub struct Recording {
    session: Arc<Session>,
    exchange: Arc<Exchange>,
}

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
        Ok(Recording { session, exchange })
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
        if lock(&self.exchange.controls)
            .recording
            .as_ref()
            .is_some_and(|latest| Arc::ptr_eq(latest, &self.session))
        {
            self.exchange.finish_recording()?;
        }
        self.error().map_or(Ok(self.frames()), Err)
    }
}
