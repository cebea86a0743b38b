//! Takes records from any thread, and compresses and writes them on its own.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::Note;
use super::chunks::ChunkWriter;
use super::error::{Cause, TraceError};
use super::format::*;
use super::writer::{Destination, FindLines};
use crate::lock;

const CHUNK_BYTES: usize = 2 << 20;
/// With this much waiting, whoever has more waits too. Nothing is ever dropped.
const MAX_WAITING_BYTES: usize = 4 * CHUNK_BYTES;
/// A buffer keeps this much room, so that a program which streams does not make it grow anew in every frame.
const MAX_IDLE_BYTES: usize = 2 * MAX_WAITING_BYTES;
/// If this process is killed, the file lacks what came in the last two of these.
const TICK: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Queue {
    calls: Vec<u8>,
    notes: Vec<Note>,
    /// Their source lines are looked up on the writer's thread, as that is slow.
    stacks: Vec<(u64, Vec<usize>, FindLines)>,
    /// Whose calls came last.
    context: Option<u32>,
    closed: bool,
    error: Option<TraceError>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

pub struct FileWriter {
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// By context: records that are waiting for the rest of their last one.
    parts: Mutex<BTreeMap<u32, Vec<u8>>>,
    /// A forked child has a copy of this, but not the thread, and must leave the file alone.
    process: u32,
}

impl FileWriter {
    /// `file` has been opened by `path`. `tick` is called a few times a second, to ask for the records that have not
    /// been handed in, and once with the error if writing fails.
    pub fn start(
        file: std::io::Result<File>,
        path: &Path,
        tick: impl Fn(Option<&TraceError>) + Send + 'static,
    ) -> Result<Self, TraceError> {
        let failed = |error: std::io::Error| TraceError::new(path, Cause::Write(error.into()));
        let (file, shared) = (file.and_then(ChunkWriter::new).map_err(failed)?, Arc::<Shared>::default());
        let (for_thread, path) = (shared.clone(), path.to_owned());
        let thread = with_signals_blocked(|| {
            std::thread::Builder::new()
                .name("glowscope-trace".into())
                .spawn(move || for_thread.work(file, path, tick))
        });
        Ok(Self {
            shared,
            thread: Some(thread.map_err(failed)?).into(),
            parts: Mutex::default(),
            process: std::process::id(),
        })
    }

    fn is_forked(&self) -> bool {
        self.process != std::process::id()
    }

    /// Takes nothing more, and leaves the file without the note that says that it is whole.
    pub fn cut_off(&self) {
        lock(&self.shared.queue).closed = true;
        self.shared.changed.notify_all();
    }

    /// Takes whole records of one context, and leaves `records` empty.
    pub fn take(&self, context: u32, records: &mut Vec<u8>) {
        self.enqueue(context, records.len(), |calls| {
            // A frame of streamed pixels is worth not copying again.
            if calls.is_empty() && records.len() >= CHUNK_BYTES {
                std::mem::swap(calls, records);
            } else {
                calls.append(records);
            }
        });
        records.clear();
        records.shrink_to(MAX_IDLE_BYTES);
    }

    /// Waits until there is room for so many bytes, and has `add` append them.
    fn enqueue(&self, context: u32, bytes: usize, add: impl FnOnce(&mut Vec<u8>)) {
        let mut queue = lock(&self.shared.queue);
        while !queue.closed && !queue.calls.is_empty() && queue.calls.len() + bytes > MAX_WAITING_BYTES {
            self.shared.changed.notify_all();
            queue = self.shared.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
        if queue.closed {
            return;
        }
        if queue.context.replace(context) != Some(context) {
            push_other(&mut queue.calls, CONTEXT, &[&context.to_le_bytes()]);
        }
        let before = queue.calls.len();
        add(&mut queue.calls);
        if before < CHUNK_BYTES && queue.calls.len() >= CHUNK_BYTES {
            self.shared.changed.notify_all();
        }
    }
}

impl Destination for FileWriter {
    fn append(&self, context: u32, records: &[u8], is_whole: bool) {
        if self.is_forked() {
            return;
        }
        let mut parts = lock(&self.parts).remove(&context).unwrap_or_default();
        if is_whole && parts.is_empty() {
            self.enqueue(context, records.len(), |calls| calls.extend_from_slice(records));
        } else {
            parts.extend_from_slice(records);
            if is_whole {
                self.take(context, &mut parts);
            }
        }
        if parts.capacity() > 0 {
            lock(&self.parts).insert(context, parts);
        }
    }

    fn note(&self, note: Note) {
        if !self.is_closed() {
            lock(&self.shared.queue).notes.push(note);
        }
    }

    fn call_site(&self, id: u64, stack: Vec<usize>, find_lines: FindLines) {
        if !self.is_closed() {
            lock(&self.shared.queue).stacks.push((id, stack, find_lines));
        }
    }

    fn is_closed(&self) -> bool {
        self.is_forked() || lock(&self.shared.queue).closed
    }

    fn close(&self) {
        if !self.is_closed() {
            self.note(Note::End);
            self.cut_off();
        }
    }

    fn wait(&self) {
        let thread = lock(&self.thread).take();
        if self.is_forked() {
            std::mem::forget(thread);
        } else if let Some(thread) = thread {
            _ = thread.join();
        }
    }

    fn error(&self) -> Option<TraceError> {
        if self.is_forked() { None } else { lock(&self.shared.queue).error.clone() }
    }
}

impl Shared {
    fn work(&self, mut file: ChunkWriter, path: PathBuf, tick: impl Fn(Option<&TraceError>)) {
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
            notes.extend(
                stacks
                    .into_iter()
                    .map(|(id, stack, find_lines)| Note::CallSite { id, stack: find_lines(&stack) }),
            );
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
                *lock(&self.queue) = Queue { closed: true, error: Some(error.clone()), ..Queue::default() };
                self.changed.notify_all();
                return tick(Some(&error));
            }
            if closed {
                return;
            }
            if is_due {
                tick(None);
            }
        }
    }
}

/// A thread starts with its parent's mask, and the program's signals must go to the program's own threads.
fn with_signals_blocked<R>(spawn: impl FnOnce() -> R) -> R {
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
