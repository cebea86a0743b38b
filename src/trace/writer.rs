//! Takes a recording's records and notes from any thread, for a file or for another process.

use std::sync::Mutex;

use rustc_hash::FxHashSet;

use super::records::Stage;
use super::{Gap, Note, TraceError};
use crate::lock;
use crate::stats::SourceLine;

/// Looks up the source lines of a stack of this process's return addresses.
pub type FindLines = fn(&[usize]) -> Vec<SourceLine>;

/// Where a recording goes. Once it is closed, it ignores what it is given.
pub trait Destination: Send + Sync {
    /// Takes one context's records. Unless they are whole, more follow, and they take their place with the last.
    fn append(&self, context: u32, records: &[u8], is_whole: bool);

    /// Memory in which that context's records outlive this process.
    fn shared_stage(&self, _context: u32) -> Option<&'static Stage> {
        None
    }

    fn note(&self, note: Note);

    fn call_site(&self, id: u64, stack: Vec<usize>, find_lines: FindLines);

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

    pub(super) fn append(&self, context: u32, records: &[u8], is_whole: bool) {
        self.destination.append(context, records, is_whole);
    }

    pub(super) fn shared_stage(&self, context: u32) -> Option<&'static Stage> {
        self.destination.shared_stage(context)
    }

    pub fn note(&self, note: Note) {
        if !matches!(&note, Note::Gap(gap) if !lock(&self.gaps).insert(gap.clone())) {
            self.destination.note(note);
        }
    }

    pub fn call_site(&self, id: u64, stack: Vec<usize>, find_lines: FindLines) {
        self.destination.call_site(id, stack, find_lines);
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
