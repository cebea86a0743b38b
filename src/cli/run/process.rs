//! Reads one process's channel, and writes its files.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::collector::{POLL, Shared};
use super::named_file::{NamedFile, ProcessNumber};
use super::summary::Summary;
use super::tape::TapeReader;
use crate::export::CsvWriter;
use crate::preload::name_of_call;
use crate::preload::protocol::Message;
use crate::preload::transport::{Channel, NO_SEGMENT, Segment, Tape};
use crate::stats::{FrameStats, printable};

/// A probe draws a frame or two.
const CONVINCING_FRAMES: u64 = 10;
/// A row waits this long for its GPU time, or for three frames like it.
const GPU_PATIENCE: Duration = Duration::from_millis(500);
/// So many are read between two looks at the tape.
const MAX_MESSAGES_A_TURN: usize = 1024;

pub struct Memory {
    pub channel: Segment<Channel>,
    pub tape: Option<Segment<Tape>>,
}

impl Memory {
    pub fn create(records: bool) -> io::Result<Self> {
        let (channel, tape) = (Segment::<Channel>::create()?, records.then(Segment::create).transpose()?);
        channel.tape.store(tape.as_ref().map_or(NO_SEGMENT, Segment::id), Ordering::Relaxed);
        Ok(Self { channel, tape })
    }

    /// It no longer is once its process has ended, or has become another program.
    pub fn is_in_use(&self) -> bool {
        self.channel.is_shared()
    }
}

/// How much a process has rendered. Earlier fields count first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    /// Frames and their draws, without the draws of the first frame, in which a probe may try many things.
    rendered: u64,
    frames: u64,
    calls: u64,
}

impl Score {
    pub fn has_frames(self) -> bool {
        self.frames > 0
    }

    pub fn is_convincing(self) -> bool {
        self.frames >= CONVINCING_FRAMES
    }

    /// Two processes that keep pace must not keep swapping their files' names.
    pub fn clearly_beats(self, other: Self) -> bool {
        self.rendered > other.rendered.saturating_mul(2)
    }
}

enum Csv {
    /// With the frames so far, until the process has a file.
    Unopened(Vec<FrameStats>),
    Open(CsvWriter),
    Closed,
}

pub struct Process {
    pub number: ProcessNumber,
    pub summary: Summary,
    pub score: Score,
    /// Why a file is not whole.
    pub failures: Vec<String>,
    /// `None` once nothing more is needed from it.
    memory: Option<Arc<Memory>>,
    shared: Arc<Shared>,
    /// Frames that are not final, each with when to stop waiting.
    provisional: VecDeque<(FrameStats, Instant)>,
    /// The frames before this one have been written.
    next_frame: u64,
    csv: Csv,
    tape: Option<TapeReader>,
    is_shown: bool,
    /// It was still running when the run ended.
    pub has_outlived: bool,
    pub last_call: Option<&'static str>,
    /// Known only from a recording.
    pub unfinished_call: Option<&'static str>,
    lost_frames: u64,
}

impl Process {
    pub fn new(number: ProcessNumber, memory: Arc<Memory>, shared: Arc<Shared>) -> Self {
        Self {
            number,
            summary: Summary::default(),
            score: Score::default(),
            failures: Vec::new(),
            provisional: VecDeque::new(),
            next_frame: 0,
            csv: if shared.outputs.csv.is_some() { Csv::Unopened(Vec::new()) } else { Csv::Closed },
            tape: shared.outputs.trace.as_ref().map(|(_, options)| TapeReader::new(options.frames.clone())),
            memory: Some(memory),
            shared,
            is_shown: false,
            has_outlived: false,
            last_call: None,
            unfinished_call: None,
            lost_frames: 0,
        }
    }

    /// Returns when the process has ended, or the run has.
    pub fn read(mut self) -> Self {
        let Some(memory) = self.memory.clone() else { return self };
        let mut scratch = Vec::new();
        loop {
            // Asked first, so that all that came before the end is read after it.
            let (is_over, is_running) = (self.shared.is_over.load(Ordering::SeqCst), memory.is_in_use());
            if is_over {
                memory.channel.is_closed.store(true, Ordering::SeqCst);
            }
            self.is_shown = self.shared.is_shown(self.number);
            let mut messages = 0;
            while messages < MAX_MESSAGES_A_TURN
                && let Some(message) = memory.channel.messages.receive(&mut scratch)
            {
                self.take(message);
                messages += 1;
            }
            let is_behind = self.write_files(false) || messages == MAX_MESSAGES_A_TURN;
            if is_behind {
                continue;
            }
            if is_over || !is_running {
                self.has_outlived = is_running;
                break;
            }
            let now = Instant::now();
            self.settle_while(|_, deadline| deadline < now);
            std::thread::park_timeout(POLL);
        }
        self.wind_up(&memory.channel);
        self.shared.note_ended(self.number);
        if !self.awaits_file() {
            self.close_files();
        }
        self
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Started { name, id } => (self.summary.name, self.summary.id) = (name, id),
            Message::Device(device) => self.summary.device = Some(device),
            Message::Unframed { calls, draws } => {
                self.summary.unframed = Some((calls, draws));
                self.score.calls = self.score.calls.max(calls);
            }
            Message::Warning(text) => {
                let lines: Vec<String> = text.lines().map(printable).collect();
                crate::warn(format!("{}: {}", self.summary.title(), lines.join(" ")));
            }
            Message::Frame { stats, is_final } => {
                let (frame, patience) = (stats.frame, Duration::try_from_secs_f64(stats.frame_ms * 3e-3));
                let deadline =
                    Instant::now() + patience.unwrap_or_default().clamp(GPU_PATIENCE, 60 * GPU_PATIENCE);
                match self.provisional.iter_mut().find(|(waiting, _)| waiting.frame == frame) {
                    Some((waiting, _)) => *waiting = *stats,
                    None if frame >= self.next_frame => self.add_frame(*stats, deadline),
                    None => {}
                }
                if is_final {
                    self.settle_while(|waiting, _| waiting <= frame);
                }
            }
            Message::GpuTime { frame, milliseconds } => {
                if let Some((waiting, _)) =
                    self.provisional.iter_mut().find(|(waiting, _)| waiting.frame == frame)
                {
                    waiting.gpu_ms = milliseconds;
                }
                self.settle_while(|waiting, _| waiting <= frame);
            }
            Message::Detail(detail) => {
                self.summary.add_detail(&detail);
                if self.is_shown {
                    self.shared.profiler.history().mirrored_detail = Some(detail);
                }
            }
            Message::Findings(report) if self.is_shown => {
                self.shared.profiler.history().report = Some(report)
            }
            Message::Findings(_) => {}
        }
    }

    fn add_frame(&mut self, stats: FrameStats, deadline: Instant) {
        let draws = if self.score.has_frames() { stats.asked.draws } else { 0 };
        self.score = Score {
            rendered: self.score.rendered.saturating_add(draws).saturating_add(1),
            frames: self.score.frames + 1,
            calls: self.score.calls.saturating_add(stats.asked.calls),
        };
        self.provisional.push_back((stats, deadline));
    }

    /// Takes frames as final, for as long as `is_final` says so of a frame's number and deadline.
    fn settle_while(&mut self, is_final: impl Fn(u64, Instant) -> bool) {
        while let Some((frame, _)) =
            self.provisional.pop_front_if(|(frame, deadline)| is_final(frame.frame, *deadline))
        {
            self.next_frame = frame.frame.saturating_add(1);
            self.summary.add_frame(&frame);
            self.write_csv(|csv| csv.push(&frame));
            if let Csv::Unopened(frames) = &mut self.csv {
                frames.push(frame.clone());
            }
            if let Some(tape) = &mut self.tape {
                tape.add_frame(&frame);
            }
            if self.is_shown {
                self.shared.profiler.history().mirror(frame);
            }
        }
    }

    fn fail_csv(&mut self, error: io::Error) {
        let path = self.shared.outputs.csv.as_ref().map(|file| file.given.display().to_string());
        self.failures.push(format!("cannot write {}: {error}", path.unwrap_or_default()));
        self.csv = Csv::Closed;
    }

    fn write_csv(&mut self, write: impl FnOnce(&mut CsvWriter) -> io::Result<()>) {
        if let Csv::Open(writer) = &mut self.csv
            && let Err(error) = write(writer)
        {
            self.fail_csv(error);
        }
    }

    fn open_csv(&mut self, named: &NamedFile, is_convincing: bool) {
        let Csv::Unopened(frames) = &mut self.csv else { return };
        if named.is_lost_to(self.number) {
            self.csv = Csv::Closed;
        } else if self.score.has_frames()
            && let Some(file) = named.open(self.number, self.summary.id, is_convincing)
        {
            let frames = std::mem::take(frames);
            match file.and_then(|file| CsvWriter::to_file(file, &named.given)) {
                Ok(writer) => self.csv = Csv::Open(writer),
                Err(error) => self.fail_csv(error),
            }
            self.write_csv(|csv| frames.iter().try_for_each(|frame| csv.push(frame)));
        }
    }

    /// Gives whether the tape has more to be read. `is_chosen` says that this is known to be the renderer.
    fn write_files(&mut self, is_chosen: bool) -> bool {
        let (shared, is_convincing) = (self.shared.clone(), is_chosen || self.score.is_convincing());
        if let Some(named) = &shared.outputs.csv {
            self.open_csv(named, is_convincing);
            self.write_csv(CsvWriter::flush);
        }
        let mut is_behind = false;
        if let (Some(reader), Some(tape), Some((named, _))) = (
            &mut self.tape,
            self.memory.as_ref().and_then(|memory| memory.tape.as_deref()),
            &shared.outputs.trace,
        ) {
            is_behind = reader.read(tape, named, (self.number, self.summary.id), is_convincing);
        }
        shared.rank(self.number, self.summary.title(), self.score);
        is_behind
    }

    /// Takes what the process has left in its channel.
    fn wind_up(&mut self, channel: &Channel) {
        self.settle_while(|_, _| true);
        self.last_call = name_of_call(channel.last_call.load(Ordering::Relaxed));
        self.lost_frames = channel.lost_frames.load(Ordering::Relaxed);
        let [windows, swaps] =
            [&channel.other_windows, &channel.other_swaps].map(|count| count.load(Ordering::Relaxed));
        if windows > 0 {
            self.summary.remarks.push(format!(
                "frames are the main window's; they include the calls for {windows} other window{}, with {swaps} swap{}",
                if windows == 1 { "" } else { "s" },
                if swaps == 1 { "" } else { "s" },
            ));
        }
        if self.lost_frames > 0 {
            self.failures.push(format!(
                "{} frames were lost, as glowscope was stopped or fell behind",
                self.lost_frames
            ));
        }
    }

    /// Whether it has something for a pipe or a device that it may yet be given.
    fn awaits_file(&self) -> bool {
        let tape = self.memory.as_ref().and_then(|memory| memory.tape.as_deref());
        matches!(&self.csv, Csv::Unopened(frames) if !frames.is_empty())
            || self.tape.as_ref().zip(tape).is_some_and(|(reader, tape)| reader.awaits_file(tape))
    }

    fn close_files(&mut self) {
        let Some(memory) = self.memory.take() else { return };
        if let Csv::Open(writer) = std::mem::replace(&mut self.csv, Csv::Closed)
            && let Err(error) = writer.finish(self.lost_frames == 0 && !self.has_outlived)
        {
            self.fail_csv(error);
        }
        if let (Some(reader), Some(tape)) = (self.tape.take(), &memory.tape) {
            match reader.finish(tape, self.has_outlived) {
                Ok(call) => self.unfinished_call = call,
                Err(failure) => self.failures.push(failure),
            }
        }
    }

    /// Writes whatever has waited to learn whether this is the process that renders.
    pub fn finish(&mut self, is_renderer: bool) {
        while is_renderer && self.memory.is_some() && self.write_files(true) {}
        self.close_files();
    }
}
