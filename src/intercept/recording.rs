//! Starts and ends traces.

use std::path::Path;
use std::sync::Arc;

use super::Profiler;
use super::context::Context;
use crate::files::{self, FileKind};
use crate::lock;
use crate::pipeline::{Exchange, Pipeline};
use crate::trace::file_writer::FileWriter;
use crate::trace::writer::Writer;
use crate::trace::{RecordOptions, Recording, Session, TraceError};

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
        let path = path.as_ref();
        let file = FileWriter::start(files::create(path, FileKind::Trace), path, move |error| {
            if let Some(error) = error {
                crate::warn(format!("{error}; the recording ends here"));
            }
            if let Some(exchange) = watched.upgrade() {
                exchange.mark_dirty();
            }
        })?;
        let session = self.record_to(Writer::new(file), options);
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

    /// Says that a recording may start at any later frame. Call it before the first GL call.
    ///
    /// The proxy then keeps what a driver cannot give back, such as display lists, the sources of detached shaders,
    /// and compressed or luminance images on GLES. They go to a temporary file. It also tells the program that there
    /// are no formats for program binaries. A recording whose frames are set before the first GL call needs none of this.
    pub fn keep_for_captures(&self, on: bool) {
        let exchange = self.exchange();
        lock(&exchange.controls).may_capture = on;
        exchange.mark_dirty();
    }

    /// Starts a session in place of any other.
    pub(crate) fn record_to(&self, writer: Writer, options: RecordOptions) -> Arc<Session> {
        let (exchange, session) = (self.exchange(), Arc::new(Session::new(writer, options)));
        self.history().add_sink(Box::new(session.clone()));
        lock(&exchange.controls).recording = Some(session.clone());
        exchange.mark_dirty();
        session
    }
}

impl Exchange {
    /// It calls no GL, so any thread may call it at any time.
    pub fn finish_recording(&self) -> Result<(), TraceError> {
        let Some(session) = lock(&self.controls).recording.take() else { return Ok(()) };
        // SAFETY: committing makes no GL call.
        unsafe { Context::with_current(Pipeline::commit_recording) };
        lock(&self.history).publish_before(u64::MAX);
        self.mark_dirty();
        session.writer.finish()
    }
}
