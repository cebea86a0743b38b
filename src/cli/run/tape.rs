//! Turns a process's tape into a trace file.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::Ordering;

use super::named_file::{NamedFile, ProcessNumber};
use super::symbols::Symbols;
use crate::gl::{Command, Type};
use crate::preload::protocol::TapeEntry;
use crate::preload::transport::Tape;
use crate::stats::FrameStats;
use crate::trace::encoder::Encoder;
use crate::trace::file_writer::FileWriter;
use crate::trace::writer::Destination;
use crate::trace::{Gap, Note};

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

/// Records of which the last is not whole yet.
#[derive(Default)]
struct Unwritten {
    bytes: Vec<u8>,
    /// How many bytes of that context's came before them.
    place: u64,
}

pub struct TapeReader {
    state: State,
    wanted_frames: Range<u64>,
    /// By context.
    records: BTreeMap<u32, Unwritten>,
    symbols: Option<Symbols>,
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
            symbols: None,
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
        while tape.entries.progress() < end
            && let Some(head) = tape.entries.peek()
        {
            let kind = TapeEntry::from_number(head.kind);
            if let Some(TapeEntry::Calls | TapeEntry::PartOfCalls) = kind {
                let records = self.records.entry(head.tag).or_default();
                tape.entries.take(head, &mut records.bytes);
                if kind == Some(TapeEntry::Calls) {
                    self.has_calls = true;
                    records.place += records.bytes.len() as u64;
                    writer.take(head.tag, &mut records.bytes);
                }
                continue;
            }
            text.clear();
            tape.entries.take(head, &mut text);
            if kind == Some(TapeEntry::CallSite) {
                if let Ok(site) = serde_json::from_slice(&text) {
                    self.symbols.get_or_insert_with(Symbols::start).look_up(site);
                }
                continue;
            }
            match serde_json::from_slice(&text) {
                Ok(Note::End) => {
                    self.has_ended = true;
                    close(writer, self.symbols.take());
                }
                Ok(note) => {
                    if let Note::Frame(frame) = &note {
                        self.noted = frame.frame.saturating_add(1);
                    } else if let Note::Gap(gap @ Gap { prevents_replay: false, .. }) = &note {
                        crate::warn(format!("{} lacks {}", named.given.display(), gap.what.escape_debug()));
                    }
                    writer.note(note);
                }
                Err(_) => {}
            }
        }
        for note in self.symbols.iter().flat_map(Symbols::ready) {
            writer.note(note);
        }
        tape.entries.progress() >= end
    }

    /// Writes what the process had not handed over when it died. Gives the call that it was inside.
    fn salvage(&mut self, writer: &FileWriter, tape: &Tape) -> Option<Command> {
        let mut stages: Vec<_> =
            tape.stages.iter().filter_map(|stage| Some((stage.context()?, stage))).collect();
        stages.sort_by_key(|(_, stage)| stage.running_call().is_some());
        let mut unfinished = None;
        for (context, stage) in stages {
            let Unwritten { mut bytes, place } = self.records.remove(&context).unwrap_or_default();
            stage.complete(&mut bytes, place);
            if let Some((command, arguments)) = stage.running_call() {
                bytes.extend(unfinished_call(command, &arguments));
                unfinished = Some(command);
            }
            if !bytes.is_empty() {
                writer.take(context, &mut bytes);
            }
        }
        unfinished
    }

    /// Ends the file. Gives the call that the process ended inside, or why the file is not whole.
    pub fn finish(mut self, tape: &Tape, is_running: bool) -> Result<Option<&'static str>, String> {
        let writer = match std::mem::replace(&mut self.state, State::Unwanted) {
            State::Open(writer) => writer,
            State::Failed(failure) => return Err(failure),
            State::Unopened | State::Unwanted => return Ok(None),
        };
        let (is_abandoned, mut unfinished) = (tape.is_abandoned.load(Ordering::Relaxed), None);
        if is_abandoned || is_running || self.has_ended {
            writer.cut_off();
        } else {
            unfinished = self.salvage(&writer, tape).map(|command| command.name());
            if let Some(name) = unfinished {
                let what = format!(
                    "the data and the result of its last call, {name}, inside which the program ended"
                );
                writer.note(Note::Gap(Gap { what, prevents_replay: false }));
            }
            for frame in self.unnoted.into_iter().filter(|frame| self.has_calls && frame.frame >= self.noted)
            {
                writer.note(Note::Frame(frame.into()));
            }
            close(&writer, self.symbols);
        }
        writer.wait();
        if let Some(error) = writer.error() {
            return Err(error.to_string());
        }
        if is_abandoned {
            return Err(
                "the trace is cut off, as glowscope was stopped or its file took no more for too long".into(),
            );
        }
        Ok(unfinished)
    }
}

fn close(writer: &FileWriter, symbols: Option<Symbols>) {
    for note in symbols.into_iter().flat_map(Symbols::finish) {
        writer.note(note);
    }
    writer.close();
}

/// The record of a call that never returned. Its pointers are bare addresses, as one of them may be the cause.
fn unfinished_call(command: Command, arguments: &[u64]) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new());
    encoder.describe(command);
    encoder.call(command, 0);
    for (parameter, &word) in command.parameters().iter().zip(arguments) {
        match parameter.length {
            None => encoder.value(parameter.kind, word),
            Some(_) => encoder.address(word),
        }
    }
    match command.result().0 {
        Type::Void => {}
        Type::Address => encoder.address(0),
        kind => encoder.value(kind, 0),
    }
    encoder.output
}
