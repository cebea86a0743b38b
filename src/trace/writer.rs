//! Takes a recording's records and notes from any thread, for a file or for another process.

use std::sync::Mutex;

use rustc_hash::FxHashSet;

use super::{Gap, Note, TraceError};
use crate::lock;
use crate::stats::SourceLine;

/// Looks up the source lines of one stack.
pub type FindLines = Box<dyn FnOnce() -> Vec<SourceLine> + Send>;

/// Where a recording goes. Once it is closed, it ignores what it is given.
pub trait Destination: Send + Sync {
    /// Takes whole records of one context, and leaves `records` empty.
    fn append(&self, context: u32, records: &mut Vec<u8>);

    fn note(&self, note: Note);

    fn call_site(&self, id: u64, stack: FindLines);

    fn is_closed(&self) -> bool;

    /// Marks the recording as whole, and does not wait.
    fn close(&self);

    /// Waits until all that came before it was closed has arrived.
    fn wait(&self) {}

    fn error(&self) -> Option<TraceError> {
        None
    }
}

pub struct Writer {
    destination: Box<dyn Destination>,
    gaps: Mutex<FxHashSet<Gap>>,
}

impl Writer {
    pub fn new(destination: impl Destination + 'static) -> Self {
        Self { destination: Box::new(destination), gaps: Mutex::default() }
    }

    /// Takes whole records of one context, and leaves `records` empty.
    pub fn append(&self, context: u32, records: &mut Vec<u8>) {
        self.destination.append(context, records);
    }

    pub fn note(&self, note: Note) {
        if !matches!(&note, Note::Gap(gap) if !lock(&self.gaps).insert(gap.clone())) {
            self.destination.note(note);
        }
    }

    pub fn call_site(&self, id: u64, stack: FindLines) {
        self.destination.call_site(id, stack);
    }

    pub fn gap(&self, what: impl Into<String>) {
        self.note(Note::Gap(Gap { what: what.into(), prevents_replay: false }));
    }

    pub fn error(&self) -> Option<TraceError> {
        self.destination.error()
    }

    pub fn is_closed(&self) -> bool {
        self.destination.is_closed()
    }

    /// Takes nothing more, and lets the writing finish in its own time.
    pub fn close(&self) {
        self.destination.close();
    }

    /// Closes, and waits until everything is in the file.
    pub fn finish(&self) -> Result<(), TraceError> {
        self.close();
        self.destination.wait();
        self.error().map_or(Ok(()), Err)
    }
}
