//! Makes a [`Tape`] of the calls that the player is making.
//!
//! Play the frames twice, and keep the second tape. That pass starts from the state in which the frames end, as every
//! later one does, so what the player has checked of each pointer stays true.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::arguments::{ANSWER_BYTES, PADDING, Scratch};
use super::tape::{Made, Op, Place, Tape};
use crate::gl::{Args, BufferOp, Command, Effect, Entries, Length, ObjectKind, Role};
use crate::trace::{Call, Event};

/// Longer frames are played from the file.
pub const MAX_TAPE_BYTES: usize = 1 << 30;
const BLOCK_BYTES: usize = 1 << 20;

/// What a call can make for later ones to name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Handle {
    Object(ObjectKind, u32),
    Fence(u64),
    /// By its address.
    Mapping(u64),
}

pub struct Taping {
    tape: Tape,
    context: u32,
    /// Positions in the tape's list of what is made, for all that has not been deleted.
    alive: FxHashMap<(Option<u32>, Handle), usize>,
    /// The writes to mappings that are older than the tape: each one's op, buffer and base.
    older_mappings: Vec<(usize, u32, u64)>,
    commands: FxHashSet<Command>,
    /// Every query's answer goes to the same place.
    answers: u64,
    bytes: usize,
}

/// The arguments that name objects which the registry does not mark, each with the argument that gives its kind.
pub fn untyped_names(command: Command) -> &'static [(usize, usize)] {
    match command.core() {
        Command::ObjectLabel | Command::GetObjectLabel | Command::LabelObjectEXT => &[(1, 0)],
        Command::CopyImageSubData | Command::CopyImageSubDataNV => &[(0, 1), (6, 7)],
        _ => &[],
    }
}

/// Whether an event at the start of a frame may be a part of a snapshot, which a loop must not play again.
pub fn is_set_up(event: &Event) -> bool {
    matches!(
        event,
        Event::Context(_)
            | Event::Surface(_)
            | Event::ClientArray { .. }
            | Event::MappedWrite { .. }
            | Event::Call(Call { synthetic: true, .. })
    )
}

/// Whether an argument is an array of pointers to strings, or to lists of indices in client memory.
fn points_into_texts(length: Length, starts: &[u8], texts: &[u8]) -> bool {
    let first = starts.first_chunk().map(|&first| usize::from_ne_bytes(first));
    matches!(length, Length::Texts { .. })
        || matches!(length, Length::IndexLists { .. }) && first == Some(texts.as_ptr() as usize)
}

fn deletes(command: Command) -> bool {
    command.role() == Role::Deletes
}

fn deleter_for(maker: Command) -> Option<Command> {
    if maker.core() == Command::FenceSync {
        return Some(Command::DeleteSync);
    }
    let kind = ["glGen", "glCreate"].into_iter().find_map(|start| maker.name().strip_prefix(start))?;
    Command::find(format!("glDelete{kind}").as_bytes())
}

impl Taping {
    pub fn new(entries: Arc<Entries>, context: u32) -> Self {
        let entries = [entries, Arc::new(Entries::new())];
        let tape = Tape { ops: Vec::new(), words: Vec::new(), memory: Vec::new(), made: Vec::new(), entries };
        let mut taping = Self {
            tape,
            context,
            alive: FxHashMap::default(),
            older_mappings: Vec::new(),
            commands: FxHashSet::default(),
            answers: 0,
            bytes: 0,
        };
        taping.answers = taping.keep(&vec![0; ANSWER_BYTES]);
        taping
    }

    pub fn len(&self) -> usize {
        self.tape.len()
    }

    fn is_full(&self) -> bool {
        self.bytes > MAX_TAPE_BYTES
    }

    /// Copies `bytes` to where they will stay, and gives their address.
    fn keep(&mut self, bytes: &[u8]) -> u64 {
        let length = bytes.len() / 8 + 1;
        self.bytes += length * 8;
        if self.is_full() {
            return 0;
        }
        // A driver may read a little past a value that it knows to be longer than the table does.
        let needed = length + PADDING / 8;
        if self.tape.memory.last().is_none_or(|block| block.capacity() - block.len() < needed) {
            self.tape.memory.push(Vec::with_capacity(needed.max(BLOCK_BYTES / 8)));
        }
        let block = self.tape.memory.last_mut().expect("one has just been added");
        let start = block.len();
        block.resize(start + length, 0);
        let address = block.as_mut_ptr().wrapping_add(start).cast::<u8>();
        // SAFETY: the block has just been given room for them.
        unsafe { address.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        address as u64
    }

    fn push(&mut self, op: Op, words: &[u64]) {
        self.bytes += size_of::<Op>() + size_of_val(words);
        if !self.is_full() {
            self.tape.ops.push(op);
            self.tape.words.extend(words);
        }
    }

    fn key(&self, handle: Handle) -> (Option<u32>, Handle) {
        match handle {
            Handle::Object(kind, name) if super::names::is_shared(kind) => {
                (None, Handle::Object(kind.namespace(), name))
            }
            Handle::Object(..) => (Some(self.context), handle),
            Handle::Fence(_) | Handle::Mapping(_) => (None, handle),
        }
    }

    fn note_use(&mut self, handle: Handle, place: Place, is_deleted: bool) {
        let key = self.key(handle);
        let Some(&at) = self.alive.get(&key) else { return };
        if !self.is_full() {
            self.tape.made[at].uses.push(place);
        }
        if is_deleted {
            self.tape.made[at].deleter = None;
            self.alive.remove(&key);
        }
    }

    fn note_made(&mut self, handle: Handle, maker: Command, name: u64, written_to: Option<*const u32>) {
        self.alive.insert(self.key(handle), self.tape.made.len());
        let (op, context, deleter) = (self.len(), self.context, deleter_for(maker));
        self.commands.extend(deleter);
        let first = if let Handle::Object(kind, name) = handle { Some((kind, name)) } else { None };
        self.tape.made.push(Made {
            op,
            first,
            written_to,
            uses: Vec::new(),
            deleter,
            context,
            names: [name, 0],
        });
    }

    /// Turns the deletion of what an earlier frame made into that of nothing, as the next pass will use it again.
    pub fn spare_older_objects(&self, command: Command, words: &mut [u64], scratch: &mut Scratch) {
        let Some(last) = words.len().checked_sub(1).filter(|_| deletes(command)) else { return };
        let is_older = |handle| !self.alive.contains_key(&self.key(handle));
        let parameter = command.parameters()[last];
        match (parameter.object, parameter.length) {
            (Some(kind), Some(_)) => {
                for name in scratch.names(last, Args(words).int(0).max(0) as usize) {
                    if is_older(Handle::Object(kind, *name)) {
                        *name = 0;
                    }
                }
            }
            (Some(kind), None) if is_older(Handle::Object(kind, words[last] as u32)) => words[last] = 0,
            (None, Some(Length::Sync)) if is_older(Handle::Fence(words[last])) => words[last] = 0,
            _ => {}
        }
    }

    /// Adds a call that has just been made.
    pub fn add_call(&mut self, command: Command, words: &mut [u64], result: u64, scratch: &mut Scratch) {
        let (start, first_made) = (self.tape.words.len() as u32, self.tape.made.len());
        let (is_deleted, makes) = (deletes(command), !command.effect().only_reads());
        self.commands.insert(command);
        for &(name, kind) in untyped_names(command) {
            let handle = Handle::Object(ObjectKind::identified(words[kind] as u32), words[name] as u32);
            self.note_use(handle, Place::Word(start + name as u32), false);
        }
        for (at, (parameter, word)) in command.parameters().iter().zip(words.iter_mut()).enumerate() {
            let place = Place::Word(start + at as u32);
            match (parameter.object, parameter.length, scratch.behind(at, *word)) {
                (Some(kind), None, _) => self.note_use(Handle::Object(kind, *word as u32), place, is_deleted),
                (_, Some(Length::Sync), _) => self.note_use(Handle::Fence(*word), place, is_deleted),
                (_, None, _) | (_, _, None) => {}
                (_, Some(Length::Answer), _) => *word = self.answers,
                (_, Some(length), Some(starts)) if points_into_texts(length, starts, &scratch.texts) => {
                    let shift =
                        self.keep(&scratch.texts).wrapping_sub(scratch.texts.as_ptr() as u64) as usize;
                    let moved =
                        |start: &[u8; size_of::<usize>()]| usize::from_ne_bytes(*start).wrapping_add(shift);
                    *word = self.keep(bytemuck::cast_slice(
                        &starts.as_chunks().0.iter().map(moved).collect::<Vec<_>>(),
                    ));
                }
                (None, _, Some(bytes)) => *word = self.keep(bytes),
                (Some(kind), _, Some(bytes)) => {
                    *word = self.keep(bytes);
                    for (index, name) in
                        bytes.as_chunks().0.iter().map(|&name| u32::from_ne_bytes(name)).enumerate()
                    {
                        let (handle, element) =
                            (Handle::Object(kind, name), (*word as *mut u32).wrapping_add(index));
                        if !parameter.written {
                            self.note_use(handle, Place::Element(element), is_deleted);
                        } else if makes {
                            self.note_made(handle, command, name.into(), Some(element));
                        }
                    }
                }
            }
        }
        let returned = match (command.result().1, command.effect()) {
            (Some(kind), _) => Some(Handle::Object(kind, result as u32)),
            (_, Effect::Buffer(BufferOp::Map | BufferOp::MapRange, _)) => Some(Handle::Mapping(result)),
            _ if command.core() == Command::FenceSync => Some(Handle::Fence(result)),
            _ => None,
        };
        if let Some(handle) = returned.filter(|_| makes && result != 0) {
            self.note_made(handle, command, result, None);
        }
        if self.tape.made.len() == first_made {
            self.push(Op::Call { command, count: words.len() as u8, words: start }, words);
        } else {
            self.push(Op::Make { command, words: start, made: first_made as u32 }, words);
        }
    }

    /// Adds a write to a client array, or to the mapping of `buffer`, which starts at `base`.
    pub fn add_write(&mut self, buffer: Option<u32>, base: *const u8, offset: u64, bytes: &[u8]) {
        let (words, base) = (self.tape.words.len() as u32, base as u64);
        match buffer {
            Some(_) if self.alive.contains_key(&(None, Handle::Mapping(base))) => {
                self.note_use(Handle::Mapping(base), Place::Word(words), false)
            }
            Some(buffer) => self.older_mappings.push((self.len(), buffer, base)),
            None => {}
        }
        let source = self.keep(bytes);
        self.push(Op::Copy { words }, &[base, offset, source, bytes.len() as u64]);
    }

    pub fn add_context_switch(&mut self, id: u32) {
        if std::mem::replace(&mut self.context, id) != id {
            self.push(Op::Context(id), &[]);
        }
    }

    pub fn add_surface_switch(&mut self, id: u32) {
        self.push(Op::Surface(id), &[]);
    }

    pub fn add_frame_end(&mut self) {
        self.push(Op::FrameEnd, &[]);
    }

    /// The commands that the tape may call.
    pub fn commands(&self) -> Vec<Command> {
        self.commands.iter().copied().collect()
    }

    /// Gives none if it would be too large. `base_of` gives where a buffer is mapped now.
    pub fn finish(mut self, mut base_of: impl FnMut(u32) -> Option<u64>) -> Option<Tape> {
        if self.is_full() {
            return None;
        }
        let mut bases = FxHashMap::default();
        for &(op, buffer, base) in &self.older_mappings {
            let is_mapped_anew = self.alive.contains_key(&(None, Handle::Mapping(base)));
            if is_mapped_anew || *bases.entry(buffer).or_insert_with(|| base_of(buffer)) != Some(base) {
                self.tape.ops[op] = Op::Nothing;
            }
        }
        let [driver, proxy] = &self.tape.entries;
        for &command in self.commands.iter().filter(|&&command| driver.get(command).is_some()) {
            proxy.set(command, crate::intercept::entry_point(command));
        }
        Some(self.tape)
    }
}
