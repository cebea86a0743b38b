//! Takes records from any thread, and compresses and writes them on its own.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::chunks::ChunkWriter;
use super::error::{Cause, TraceError};
use super::format::*;
use super::{Gap, Note};
use crate::lock;
use crate::stats::SourceLine;

const CHUNK_BYTES: usize = 2 << 20;
/// With this much waiting, whoever has more waits too. Nothing is ever dropped.
const MAX_WAITING_BYTES: usize = 4 * CHUNK_BYTES;
/// A buffer keeps this much room, so that a program which streams does not make it grow anew in every frame.
const MAX_IDLE_BYTES: usize = 2 * MAX_WAITING_BYTES;
/// A crash loses what came in the last two of these.
const TICK: Duration = Duration::from_millis(250);

/// Looks up the source lines of one stack.
pub type FindLines = Box<dyn FnOnce() -> Vec<SourceLine> + Send>;

#[derive(Default)]
struct Queue {
    calls: Vec<u8>,
    notes: Vec<Note>,
    /// Their source lines are looked up on the writer's thread, as that is slow.
    stacks: Vec<(u64, FindLines)>,
    /// Whose calls came last.
    context: Option<u32>,
    gaps: FxHashSet<Gap>,
    closed: bool,
    error: Option<TraceError>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

pub struct Writer {
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Writer {
    /// `tick` is called a few times a second, to ask for the records that have not been handed in.
    pub fn create(path: &Path, tick: impl Fn() + Send + 'static) -> Result<Self, TraceError> {
        let failed = |error: std::io::Error| TraceError::new(path, Cause::Write(error.into()));
        let (file, shared) = (ChunkWriter::create(path).map_err(failed)?, Arc::<Shared>::default());
        let (for_thread, path) = (shared.clone(), path.to_owned());
        let thread = without_signals(|| {
            std::thread::Builder::new()
                .name("glowscope-trace".into())
                .spawn(move || for_thread.work(file, path, tick))
        });
        Ok(Self { shared, thread: Some(thread.map_err(failed)?).into() })
    }

    /// Takes whole records of one context, and leaves `records` empty.
    pub fn append(&self, context: u32, records: &mut Vec<u8>) {
        let is_full = |queue: &mut Queue| {
            !queue.closed && !queue.calls.is_empty() && queue.calls.len() + records.len() > MAX_WAITING_BYTES
        };
        let mut queue = lock(&self.shared.queue);
        while is_full(&mut queue) {
            self.shared.changed.notify_all();
            queue = self.shared.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
        if !queue.closed {
            if queue.context.replace(context) != Some(context) {
                push_other(&mut queue.calls, CONTEXT, &[&context.to_le_bytes()]);
            }
            let before = queue.calls.len();
            // A frame of streamed pixels is worth not copying again.
            if before == 0 && records.len() >= CHUNK_BYTES {
                std::mem::swap(&mut queue.calls, records);
            } else {
                queue.calls.append(records);
            }
            if before < CHUNK_BYTES && queue.calls.len() >= CHUNK_BYTES {
                self.shared.changed.notify_all();
            }
        }
        records.clear();
        records.shrink_to(MAX_IDLE_BYTES);
    }

    pub fn note(&self, note: Note) {
        let mut queue = lock(&self.shared.queue);
        let is_repeat = matches!(&note, Note::Gap(gap) if !queue.gaps.insert(gap.clone()));
        if !queue.closed && !is_repeat {
            queue.notes.push(note);
        }
    }

    pub fn call_site(&self, id: u64, stack: FindLines) {
        lock(&self.shared.queue).stacks.push((id, stack));
    }

    pub fn gap(&self, what: impl Into<String>) {
        self.note(Note::Gap(Gap { what: what.into(), prevents_replay: false }));
    }

    pub fn error(&self) -> Option<TraceError> {
        lock(&self.shared.queue).error.clone()
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.shared.queue).closed
    }

    /// Takes nothing more, and lets the thread finish in its own time.
    pub fn close(&self) {
        self.note(Note::End);
        lock(&self.shared.queue).closed = true;
        self.shared.changed.notify_all();
    }

    /// Closes, and waits until everything is in the file.
    pub fn finish(&self) -> Result<(), TraceError> {
        self.close();
        _ = lock(&self.thread).take().map(JoinHandle::join);
        self.error().map_or(Ok(()), Err)
    }
}

impl Shared {
    fn work(&self, mut file: ChunkWriter, path: PathBuf, tick: impl Fn()) {
        let (mut calls, mut lines) = (Vec::new(), Vec::new());
        loop {
            let mut queue = lock(&self.queue);
            let mut is_due = false;
            if !queue.closed && queue.calls.len() < CHUNK_BYTES {
                let waited = self.changed.wait_timeout(queue, TICK).unwrap_or_else(PoisonError::into_inner);
                (queue, is_due) = (waited.0, waited.1.timed_out());
            }
            calls.clear();
            calls.shrink_to(MAX_IDLE_BYTES);
            std::mem::swap(&mut calls, &mut queue.calls);
            let (mut notes, stacks) = (std::mem::take(&mut queue.notes), std::mem::take(&mut queue.stacks));
            let closed = queue.closed;
            drop(queue);
            self.changed.notify_all();
            notes.extend(stacks.into_iter().map(|(id, stack)| Note::CallSite { id, stack: stack() }));
            // Notes go first, so that a cut-off file describes every context that it has calls of. The end goes last.
            let (end, notes): (Vec<_>, Vec<_>) = notes.into_iter().partition(|note| *note == Note::End);
            let mut write_notes = |file: &mut ChunkWriter, notes: Vec<Note>| {
                lines.clear();
                for note in notes {
                    serde_json::to_writer(&mut lines, &note)?;
                    lines.push(b'\n');
                }
                file.write(NOTES, &lines)
            };
            let written = write_notes(&mut file, notes)
                .and_then(|()| file.write(CALLS, &calls))
                .and_then(|()| write_notes(&mut file, end));
            if let Err(error) = written {
                let error = TraceError::new(&path, Cause::Write(error.into()));
                crate::warn(format!("{error}; the recording ends here"));
                *lock(&self.queue) = Queue { closed: true, error: Some(error), ..Queue::default() };
                self.changed.notify_all();
                return tick();
            }
            if closed {
                return;
            }
            if is_due {
                tick();
            }
        }
    }
}

/// A thread starts with its parent's mask, and the program's signals must go to the program's own threads.
fn without_signals<R>(spawn: impl FnOnce() -> R) -> R {
    #[cfg(unix)]
    // SAFETY: both sets are valid, and the mask is put back.
    unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let spawned = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        spawned
    }
    #[cfg(not(unix))]
    spawn()
}
