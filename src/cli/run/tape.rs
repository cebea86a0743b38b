//! Turns a process's tape into a trace file.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::Ordering;

use super::named_file::{NamedFile, ProcessNumber};
use crate::preload::protocol::TapeEntry;
use crate::preload::transport::Tape;
use crate::stats::FrameStats;
use crate::trace::Note;
use crate::trace::file_writer::FileWriter;
use crate::trace::writer::Destination;

/// So much is read between two looks at the frames.
const MAX_BYTES_A_TURN: u64 = 8 << 20;
/// A process that records this much is no probe, and must not be kept waiting.
const CONVINCING_BYTES: usize = 16 << 20;

enum State {
    Unopened,
    Open(FileWriter),
    Failed(String),
    /// Another process has the pipe or the device.
    Unwanted,
}

pub struct TapeReader {
    state: State,
    wanted_frames: Range<u64>,
    /// By context: records of which the last is not whole yet.
    records: BTreeMap<u32, Vec<u8>>,
    /// Frames that have ended, but whose notes the process may not live to send.
    unnoted: VecDeque<FrameStats>,
    /// The frames before this one have their notes.
    noted: u64,
    has_calls: bool,
    /// The process has said that the recording is whole.
    has_ended: bool,
}

impl TapeReader {
    pub fn new(wanted_frames: Range<u64>) -> Self {
        Self {
            state: State::Unopened,
            wanted_frames,
            records: BTreeMap::new(),
            unnoted: VecDeque::new(),
            noted: 0,
            has_calls: false,
            has_ended: false,
        }
    }

    pub fn add_frame(&mut self, frame: &FrameStats) {
        // More than a process keeps waiting for their GPU times.
        const MAX_UNNOTED: usize = 128;
        if self.wanted_frames.contains(&frame.frame) && frame.frame >= self.noted {
            if self.unnoted.len() == MAX_UNNOTED {
                self.unnoted.pop_front();
            }
            self.unnoted.push_back(frame.clone());
        }
    }

    pub fn awaits_file(&self, tape: &Tape) -> bool {
        matches!(self.state, State::Unopened) && tape.entries.backlog() > 0
    }

    fn open(
        &mut self,
        tape: &Tape,
        named: &NamedFile,
        (number, id): (ProcessNumber, u32),
        is_convincing: bool,
    ) {
        if named.is_lost_to(number) {
            self.state = State::Unwanted;
        } else if let Some(file) =
            named.open(number, id, is_convincing || tape.entries.backlog() > CONVINCING_BYTES)
        {
            self.state = match FileWriter::start(file, &named.given, |_| {}) {
                Ok(writer) => State::Open(writer),
                Err(error) => State::Failed(error.to_string()),
            };
        }
    }

    /// Gives whether there is more to read. `process` is its number and its id.
    pub fn read(
        &mut self,
        tape: &Tape,
        named: &NamedFile,
        process: (ProcessNumber, u32),
        is_convincing: bool,
    ) -> bool {
        if self.awaits_file(tape) && process.1 != 0 {
            self.open(tape, named, process, is_convincing);
        }
        let writer = match &self.state {
            State::Unopened => return false,
            State::Open(writer) if writer.error().is_none() => writer,
            _ => {
                tape.is_closed.store(true, Ordering::Relaxed);
                return false;
            }
        };
        let (end, mut text) = (tape.entries.progress() + MAX_BYTES_A_TURN, Vec::new());
        while let Some(head) = tape.entries.peek() {
            let kind = TapeEntry::from_number(head.kind);
            if let Some(TapeEntry::Calls | TapeEntry::PartOfCalls) = kind {
                let records = self.records.entry(head.tag).or_default();
                tape.entries.take(head, records);
                if kind == Some(TapeEntry::Calls) {
                    self.has_calls = true;
                    writer.append(head.tag, records);
                }
                continue;
            }
            text.clear();
            tape.entries.take(head, &mut text);
            match serde_json::from_slice(&text) {
                Ok(Note::End) => {
                    self.has_ended = true;
                    writer.close();
                }
                Ok(note) => {
                    if let Note::Frame(frame) = &note {
                        self.noted = frame.frame.saturating_add(1);
                    }
                    writer.note(note);
                }
                Err(_) => {}
            }
            if tape.entries.progress() > end {
                return true;
            }
        }
        false
    }

    /// Ends the file. Gives anything that there is to say of it, or why it is not whole.
    pub fn finish(self, tape: &Tape, is_running: bool) -> Result<Option<String>, String> {
        let writer = match self.state {
            State::Open(writer) => writer,
            State::Failed(failure) => return Err(failure),
            State::Unopened | State::Unwanted => return Ok(None),
        };
        let is_abandoned = tape.is_abandoned.load(Ordering::Relaxed);
        if is_abandoned || is_running {
            writer.cut_off();
        } else {
            for frame in self.unnoted.into_iter().filter(|frame| self.has_calls && frame.frame >= self.noted)
            {
                writer.note(Note::Frame(frame.into()));
            }
            writer.close();
        }
        writer.wait();
        if let Some(error) = writer.error() {
            return Err(error.to_string());
        }
        if is_abandoned && !self.has_ended {
            return Err(
                "the trace is cut off, as glowscope was stopped or its file took no more for too long".into(),
            );
        }
        Ok(None)
    }
}
