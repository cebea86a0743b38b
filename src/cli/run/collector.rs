//! Offers channels to the processes that use GL, reads each on a thread of its own, and picks the one that renders.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::named_file::{NamedFile, ProcessNumber};
use super::process::{Memory, Process, Score};
use crate::intercept::Profiler;
use crate::lock;
use crate::preload::protocol::Order;
use crate::preload::transport::{Hub, HubAddress, NO_SEGMENT, OFFERS, Producer, Segment, hash_of_name};
use crate::stats::Optimize;
use crate::trace::RecordOptions;

/// Readers look this often, so that a process never spends a system call on waking one.
pub const POLL: Duration = Duration::from_millis(10);

/// What a run is to write.
pub struct Outputs {
    pub csv: Option<NamedFile>,
    pub trace: Option<(NamedFile, RecordOptions)>,
}

impl Outputs {
    pub fn files(&self) -> impl Iterator<Item = &NamedFile> {
        self.csv.iter().chain(self.trace.as_ref().map(|(file, _)| file))
    }
}

/// What is known here of a process that is being read.
struct Member {
    /// `None` once it has ended.
    running: Option<(Arc<Memory>, Producer)>,
    title: String,
    score: Score,
}

#[derive(Default)]
struct Members {
    /// By [`ProcessNumber`].
    all: Vec<Member>,
    leader: Option<ProcessNumber>,
}

/// What the threads share.
pub struct Shared {
    pub outputs: Outputs,
    /// Mirrors the frames of the leader, for the panel.
    pub profiler: Profiler,
    pub is_over: AtomicBool,
    hub: Segment<Hub>,
    members: Mutex<Members>,
}

/// How far the program is with rendering.
pub enum Rendering {
    /// Nothing has drawn more than a probe would.
    NotYet,
    /// The process of this name is at it.
    Running(String),
    Done,
}

pub struct Collector {
    shared: Arc<Shared>,
    acceptor: JoinHandle<Vec<JoinHandle<Process>>>,
}

impl Collector {
    pub fn start(outputs: Outputs, optimize: Optimize) -> io::Result<Self> {
        let hub = Segment::<Hub>::create()?;
        hub.token.store(RandomState::new().hash_one(0), Ordering::Relaxed);
        hub.parent.store(std::process::id() as i32, Ordering::Relaxed);
        hub.beat();
        let profiler = Profiler::new();
        profiler.set_optimize(optimize);
        let shared =
            Arc::new(Shared { outputs, profiler, is_over: false.into(), hub, members: Mutex::default() });
        // One is enough to start with where address space is short.
        let mut offered = vec![Some(shared.offer(0)?)];
        offered.extend((1..OFFERS).map(|slot| shared.offer(slot).ok()));
        let for_thread = shared.clone();
        Ok(Self { shared, acceptor: thread::Builder::new().spawn(move || for_thread.accept(offered))? })
    }

    pub fn address(&self) -> HubAddress {
        HubAddress { segment: self.shared.hub.id(), token: self.shared.hub.token.load(Ordering::Relaxed) }
    }

    /// Whether the program's process, which now has this name, loaded the library under it.
    pub fn was_loaded_as(&self, name: Option<&[u8]>) -> bool {
        let loaded_as = self.shared.hub.loaded_as.load(Ordering::Relaxed);
        name.map_or(loaded_as != 0, |name| hash_of_name(name) == loaded_as)
    }

    pub fn profiler(&self) -> &Profiler {
        &self.shared.profiler
    }

    /// Tells every process.
    pub fn send(&self, order: Order) {
        for member in &mut lock(&self.shared.members).all {
            member.tell(order);
        }
    }

    pub fn rendering(&self) -> Rendering {
        let members = lock(&self.shared.members);
        let is_rendering = |member: &&Member| {
            member.score.has_frames() && member.running.as_ref().is_some_and(|(memory, _)| memory.is_in_use())
        };
        let best = (0..members.all.len()).max_by_key(|&at| members.all[at].score);
        let best = best.filter(|&at| members.all[at].score.is_convincing());
        // One that began later may be the game that a launcher with a window of its own has started.
        match members.all[best.unwrap_or(0)..].iter().find(is_rendering) {
            Some(member) => Rendering::Running(member.title.clone()),
            None if best.is_some() => Rendering::Done,
            None => Rendering::NotYet,
        }
    }

    /// Reads all that has been sent, without waiting for processes that are still running.
    pub fn finish(self) -> (Arc<Shared>, Vec<Process>) {
        self.shared.is_over.store(true, Ordering::SeqCst);
        self.acceptor.thread().unpark();
        let readers = self.acceptor.join().unwrap_or_default();
        for reader in &readers {
            reader.thread().unpark();
        }
        (self.shared, readers.into_iter().filter_map(|reader| reader.join().ok()).collect())
    }
}

impl Member {
    /// A process that takes no orders lets its queue fill up, and then misses some.
    fn tell(&mut self, order: Order) {
        if let (Some((memory, producer)), Ok(text)) = (&mut self.running, serde_json::to_vec(&order)) {
            producer.push(&memory.channel.orders, 0, 0, &text);
        }
    }
}

impl Shared {
    pub fn hub(&self) -> &Hub {
        &self.hub
    }

    fn offer(&self, slot: usize) -> io::Result<Memory> {
        let memory = Memory::create(self.outputs.trace.is_some());
        let id = memory.as_ref().map_or(NO_SEGMENT, |memory| memory.channel.id());
        self.hub.offers[slot].store(id, Ordering::Release);
        memory
    }

    fn accept(self: Arc<Self>, mut offered: Vec<Option<Memory>>) -> Vec<JoinHandle<Process>> {
        let mut readers = Vec::new();
        loop {
            self.hub.beat();
            let is_over = self.is_over.load(Ordering::SeqCst);
            for (slot, (offer, memory)) in self.hub.offers.iter().zip(&mut offered).enumerate() {
                let id = if is_over {
                    offer.swap(NO_SEGMENT, Ordering::AcqRel)
                } else {
                    offer.load(Ordering::Acquire)
                };
                if id != NO_SEGMENT {
                    continue;
                }
                readers.extend(memory.take().map(|taken| self.start_reader(taken.into())));
                if !is_over {
                    *memory = self.offer(slot).ok();
                }
            }
            if is_over {
                return readers;
            }
            thread::park_timeout(POLL);
        }
    }

    fn start_reader(self: &Arc<Self>, memory: Arc<Memory>) -> JoinHandle<Process> {
        let running = Some((memory.clone(), Producer::default()));
        let mut members = lock(&self.members);
        let process = Process::new(members.all.len(), memory, self.clone());
        let member = members.all.push_mut(Member { running, title: String::new(), score: Score::default() });
        member.tell(Order::Optimize(self.profiler.optimize()));
        thread::spawn(move || process.read())
    }

    /// Takes a process's latest score, and gives whether it is in the lead.
    pub fn rank(&self, number: ProcessNumber, title: String, score: Score) -> bool {
        let mut members = lock(&self.members);
        (members.all[number].title, members.all[number].score) = (title, score);
        let to_beat = members.leader.map(|leader| members.all[leader].score).unwrap_or_default();
        if score.clearly_beats(to_beat) {
            members.leader = Some(number);
        }
        if members.leader != Some(number) {
            return false;
        }
        for file in self.outputs.files() {
            // It is tried again at the end, and reported then.
            _ = file.give_to(number);
        }
        true
    }

    pub fn note_ended(&self, number: ProcessNumber) {
        lock(&self.members).all[number].running = None;
    }

    /// Whether the panel is to show this process: the leader, or once that has ended the best that has not.
    pub fn is_shown(&self, number: ProcessNumber) -> bool {
        let members = lock(&self.members);
        let running = || (0..members.all.len()).filter(|&at| members.all[at].running.is_some());
        let leader = running().find(|&at| Some(at) == members.leader);
        leader.or_else(|| running().max_by_key(|&at| members.all[at].score)) == Some(number)
    }
}
