//! A process's end of the memory that it shares with `glowscope run`.
//!
//! Sending is a copy and no system call. A process waits only for a reader that is visibly catching up, and
//! otherwise gives up the data, which `glowscope run` then reports.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use super::libraries::{self, Side};
use super::protocol::{self, CallSite, Message, Order, TapeEntry};
use super::transport::{Channel, Hub, NO_SEGMENT, Producer, Queue, Segment, Tape, hash_of_name};
use crate::lock;
use crate::stats::{FrameSink, FrameStats};
use crate::trace::Note;
use crate::trace::records::Stage;
use crate::trace::writer::{Destination, FindLines};

/// With more than this unread, a process lets a busy reader catch up rather than take more memory.
const COMFORTABLE_BACKLOG: usize = 24 << 20;
/// How long that reader may go without reading, while the queue has room and once it is full.
const SHORT_PATIENCE: Duration = Duration::from_millis(50);
const LONG_PATIENCE: Duration = Duration::from_secs(3);
/// With no heartbeat for this long, `glowscope run` is stopped or dead.
const MAX_SILENCE: Duration = Duration::from_millis(750);
const NAP: Duration = Duration::from_micros(250);
const MAX_ENTRY_BYTES: usize = 1 << 20;
const MAX_WARNINGS: usize = 32;

/// Never freed, as a context may hold on to it.
static LINK: AtomicPtr<Link> = AtomicPtr::new(std::ptr::null_mut());
/// Each is sent once for each link.
static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

#[derive(Default)]
struct Sender {
    producer: Producer,
    scratch: Vec<u8>,
    /// Where the reader was when it was last found to be behind, and since when.
    stall: Option<(u64, Instant)>,
}

pub struct Link {
    hub: Segment<Hub>,
    pub channel: Segment<Channel>,
    tape: Option<Segment<Tape>>,
    /// `glowscope run` has gone, or this is a forked child's copy.
    is_broken: AtomicBool,
    messages: Mutex<Sender>,
    calls: Mutex<Sender>,
    has_ended_recording: AtomicBool,
    /// The frames that have been sent but are not final, and the first that has not been sent.
    provisional: Mutex<(Vec<FrameStats>, u64)>,
}

pub fn current() -> Option<&'static Link> {
    // SAFETY: a link is never freed.
    unsafe { LINK.load(Ordering::Acquire).as_ref() }
}

pub fn report_loaded() {
    let Some(hub) = protocol::settings().and_then(|settings| Hub::attach(settings.hub)) else { return };
    let mut name = [0_u8; 16];
    // SAFETY: a name has at most 16 bytes, with its NUL.
    let parent = unsafe {
        libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
        libc::getppid()
    };
    if parent == hub.parent.load(Ordering::Relaxed) {
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        hub.loaded_as.store(hash_of_name(name), Ordering::Relaxed);
    }
}

/// Has `glowscope run` say something, as the program's standard error is not the proxy's to write to.
pub fn warn(message: impl Display) {
    let (message, mut warnings) = (message.to_string(), lock(&WARNINGS));
    if warnings.len() < MAX_WARNINGS && !warnings.contains(&message) {
        warnings.push(message.clone());
        drop(warnings);
        // This may be a panic from inside `send`.
        if let Some(link) =
            current().filter(|link| !std::thread::panicking() || link.messages.try_lock().is_ok())
        {
            link.send(&Message::Warning(message));
        }
    }
}

/// The child gets a link of its own if it goes on to use GL.
extern "C" fn leave_to_parent() {
    // SAFETY: a link is never freed.
    if let Some(link) = unsafe { LINK.swap(std::ptr::null_mut(), Ordering::AcqRel).as_ref() } {
        link.is_broken.store(true, Ordering::Relaxed);
        link.channel.disown();
        if let Some(tape) = &link.tape {
            tape.disown();
        }
    }
    super::process::note_fork();
    crate::intercept::note_fork();
}

/// A channel and any tape that goes with it.
fn take_offer(hub: &Hub, records: bool) -> Option<(Segment<Channel>, Option<Segment<Tape>>)> {
    hub.offers.iter().find_map(|offer| {
        let id = offer.load(Ordering::Acquire);
        let channel = Segment::<Channel>::attach(id).ok()?;
        let tape =
            if records { Some(Segment::attach(channel.tape.load(Ordering::Relaxed)).ok()?) } else { None };
        offer.compare_exchange(id, NO_SEGMENT, Ordering::AcqRel, Ordering::Relaxed).ok()?;
        Some((channel, tape))
    })
}

impl Link {
    /// Makes the process's link, for the frames from `first_frame` on. Gives `None` if its run is over.
    pub fn connect(first_frame: u64) -> Option<&'static Self> {
        static FORK_HANDLER: Once = Once::new();
        let settings = protocol::settings()?;
        let (hub, started) = (Hub::attach(settings.hub)?, Instant::now());
        let (channel, tape) = loop {
            if let Some(taken) = take_offer(&hub, settings.record.is_some()) {
                break taken;
            }
            if hub.silence() > MAX_SILENCE || started.elapsed() > LONG_PATIENCE {
                hub.missed.fetch_add(1, Ordering::Relaxed);
                return None;
            }
            std::thread::sleep(NAP);
        };
        let link: &'static Self = Box::leak(Box::new(Self {
            hub,
            channel,
            tape,
            is_broken: false.into(),
            messages: Mutex::default(),
            calls: Mutex::default(),
            has_ended_recording: false.into(),
            provisional: Mutex::new((Vec::new(), first_frame)),
        }));
        let path = std::env::current_exe().unwrap_or_default();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        link.send(&Message::Started { name, id: std::process::id() });
        let warnings = lock(&WARNINGS).clone();
        for warning in warnings {
            link.send(&Message::Warning(warning));
        }
        // SAFETY: the handler takes no lock, and this library is never unloaded.
        FORK_HANDLER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(leave_to_parent)) });
        crate::intercept::report_calls_to(&link.channel.last_call);
        LINK.store(std::ptr::from_ref(link).cast_mut(), Ordering::Release);
        Some(link)
    }

    pub fn is_open(&self) -> bool {
        !self.is_broken.load(Ordering::Relaxed) && !self.channel.is_closed.load(Ordering::Relaxed)
    }

    /// Waits while the reader is far behind, but catching up.
    fn pace<const BLOCKS: usize>(&self, sender: &mut Sender, queue: &Queue<BLOCKS>, bytes: usize) {
        while queue.backlog() > COMFORTABLE_BACKLOG && self.is_open() {
            let progress = queue.progress();
            sender.stall.take_if(|(at, _)| *at != progress);
            let (_, since) = sender.stall.get_or_insert_with(|| (progress, Instant::now()));
            let patience = if queue.has_room_for(bytes) { SHORT_PATIENCE } else { LONG_PATIENCE };
            if since.elapsed() > patience || self.hub.silence() > MAX_SILENCE {
                return;
            }
            std::thread::sleep(NAP);
        }
    }

    fn push<const BLOCKS: usize>(
        &self,
        sender: &mut Sender,
        queue: &Queue<BLOCKS>,
        (kind, tag): (u32, u32),
        bytes: &[u8],
    ) -> bool {
        self.pace(sender, queue, bytes.len());
        let used = sender.producer.used;
        let is_sent = sender.producer.push(queue, kind, tag, bytes);
        // A queue that grows may have lost its reader for good.
        if sender.producer.used > used && !self.channel.is_shared() {
            self.is_broken.store(true, Ordering::Relaxed);
        }
        is_sent
    }

    /// Gives `false` if it could not be sent.
    pub fn send(&self, message: &Message) -> bool {
        if !self.is_open() {
            return false;
        }
        let mut sender = lock(&self.messages);
        let mut text = std::mem::take(&mut sender.scratch);
        text.clear();
        let is_sent = serde_json::to_writer(&mut text, message).is_ok()
            && self.push(&mut sender, &self.channel.messages, (0, 0), &text);
        sender.scratch = text;
        is_sent
    }

    /// The next order that has come. Only one thread at a time may ask.
    pub fn receive(&self) -> Option<Order> {
        self.channel.orders.receive(&mut Vec::new())
    }

    fn send_frame(&self, stats: &FrameStats, is_final: bool) -> bool {
        self.send(&Message::Frame { stats: stats.clone().into(), is_final })
    }

    /// Sends a frame that has just ended, unless it has been sent as final already.
    pub fn send_provisional(&self, stats: &FrameStats) {
        let (waiting, unsent) = &mut *lock(&self.provisional);
        if stats.frame >= *unsent {
            *unsent = stats.frame + 1;
            if self.send_frame(stats, false) {
                waiting.push(stats.clone());
            } else {
                self.channel.lost_frames.fetch_add(1, Ordering::Relaxed);
            }
        }
    }

    /// The tape, while it is being recorded on.
    fn open_tape(&self) -> Option<&Tape> {
        let tape = self.tape.as_deref()?;
        let stops = [&tape.is_closed, &tape.is_abandoned, &self.has_ended_recording];
        (self.is_open() && !stops.iter().any(|stop| stop.load(Ordering::Relaxed))).then_some(tape)
    }

    fn record(&self, kind: TapeEntry, tag: u32, bytes: &[u8]) {
        if self.open_tape().is_none() {
            return;
        }
        let mut sender = lock(&self.calls);
        // Calls after a hole would mean nothing, so the first that is lost ends the recording.
        if let Some(tape) = self.open_tape()
            && !self.push(&mut sender, &tape.entries, (kind as u32, tag), bytes)
        {
            tape.is_abandoned.store(true, Ordering::Relaxed);
        }
    }
}

impl FrameSink for &'static Link {
    fn accept(&mut self, stats: &FrameStats) -> bool {
        if !self.is_open() {
            return false;
        }
        let (waiting, unsent) = &mut *lock(&self.provisional);
        match waiting.iter().position(|sent| sent.frame == stats.frame).map(|at| waiting.remove(at)) {
            Some(sent) if (FrameStats { gpu_ms: stats.gpu_ms, ..sent.clone() }) == *stats => {
                self.send(&Message::GpuTime { frame: stats.frame, milliseconds: stats.gpu_ms });
            }
            Some(_) => _ = self.send_frame(stats, true),
            None if stats.frame < *unsent => {}
            None => {
                *unsent = stats.frame + 1;
                if !self.send_frame(stats, true) {
                    self.channel.lost_frames.fetch_add(1, Ordering::Relaxed);
                }
            }
        }
        true
    }
}

impl Destination for &'static Link {
    fn append(&self, context: u32, mut records: &[u8], is_whole: bool) {
        while let Some(piece) = records.split_off(..MAX_ENTRY_BYTES) {
            self.record(TapeEntry::PartOfCalls, context, piece);
        }
        self.record(if is_whole { TapeEntry::Calls } else { TapeEntry::PartOfCalls }, context, records);
    }

    fn shared_stage(&self, context: u32) -> Option<&'static Stage> {
        let link: &'static Link = self;
        link.tape.as_deref()?.stages.iter().find(|stage| stage.claim(context))
    }

    fn note(&self, note: Note) {
        if let Ok(text) = serde_json::to_vec(&note) {
            self.record(TapeEntry::Note, 0, &text);
        }
    }

    fn call_site(&self, id: u64, stack: Vec<usize>, _: FindLines) {
        let frames = libraries::with(|libraries| {
            let frames = stack
                .iter()
                .filter_map(|&address| Some((&libraries.all[libraries.position_of(address)?], address)));
            // What calls `main` is of no interest, and its debug info is large.
            frames
                .filter(|(library, _)| library.side != Side::Proxy)
                .take_while(|(library, _)| !library.object.names().any(|name| name.starts_with(b"libc.so")))
                .map(|(library, address)| (library.file().into(), (address - library.object.base) as u64))
                .collect()
        });
        if let Ok(text) = serde_json::to_vec(&CallSite { id, frames: frames.unwrap_or_default() }) {
            self.record(TapeEntry::CallSite, 0, &text);
        }
    }

    fn is_closed(&self) -> bool {
        self.open_tape().is_none()
    }

    fn close(&self) {
        self.note(Note::End);
        self.has_ended_recording.store(true, Ordering::Relaxed);
    }
}
