//! Frames that are ready to be played again and again, at little more than the cost of their calls.
//!
//! The player decodes, renames and checks each call, which takes longer than most calls do. A tape holds the
//! outcome: this process's arguments, with copies of their memory. Only the objects that the frames make themselves
//! differ from one pass to the next, so a call that makes one writes its name into the calls that use it.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::Player;
use crate::gl::{Args, Command, Entries, ObjectKind};
use crate::surfaces::Surfaces;

/// Where a tape's calls go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Straight to the driver, as they do without glowscope.
    Driver,
    /// Through the proxy's entry points, which count and optimise them.
    Proxy,
}

/// `words` is where its arguments start among the tape's.
#[derive(Clone, Copy)]
pub(super) enum Op {
    Call {
        command: Command,
        count: u8,
        words: u32,
    },
    /// A call that makes objects or a mapping, which start at `made` among the tape's.
    Make {
        command: Command,
        words: u32,
        made: u32,
    },
    /// Writes to a client array or a mapping. Its words are the base, an offset, the source and the length.
    Copy {
        words: u32,
    },
    Context(u32),
    Surface(u32),
    FrameEnd,
    Nothing,
}

/// Where a name is kept.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Word(u32),
    /// In an array among the tape's memory.
    Element(*mut u32),
}

/// An object, a fence or a mapping that each pass makes anew.
pub(super) struct Made {
    /// The position of the op that makes it.
    pub op: usize,
    /// What it was while the tape was made, if it is an object.
    pub first: Option<(ObjectKind, u32)>,
    /// Where the call writes its name, if it does not return it.
    pub written_to: Option<*const u32>,
    pub uses: Vec<Place>,
    /// What deletes it, if the frames leave that to a later one.
    pub deleter: Option<Command>,
    pub context: u32,
    /// Its name in the latest pass, and in the one before.
    pub names: [u64; 2],
}

pub struct Tape {
    pub(super) ops: Vec<Op>,
    pub(super) words: Vec<u64>,
    /// What the words point to. No block ever moves.
    pub(super) memory: Vec<Vec<u64>>,
    pub(super) made: Vec<Made>,
    /// By [`Route`].
    pub(super) entries: [Arc<Entries>; 2],
}

/// Playing needs the player that made the tape, whose client arrays it points to, and that player's surfaces. A pass
/// must play every op in order, except that it may leave out or cut short the calls that only make pixels.
impl Tape {
    pub fn len(&self) -> usize {
        self.ops.len()
    }

    pub fn makes_objects(&self) -> bool {
        !self.made.is_empty()
    }

    /// Whether an object of this name was made while the tape was, so that each pass has another in its place.
    pub fn makes(&self, kind: ObjectKind, name: u32) -> bool {
        self.made.iter().any(|made| made.first == Some((kind, name)))
    }

    pub fn calls(&self, wanted: Command) -> bool {
        self.ops.iter().any(|op| matches!(*op, Op::Call { command, .. } if command.core() == wanted))
    }

    /// Each frame's ops.
    pub fn frames(&self) -> Vec<Range<usize>> {
        let ends = (1..=self.len()).filter(|&end| matches!(self.ops[end - 1], Op::FrameEnd));
        ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).collect()
    }

    pub fn call(&self, at: usize) -> Option<(Command, &[u64])> {
        let Op::Call { command, count, words } = self.ops[at] else { return None };
        Some((command, &self.words[words as usize..][..count.into()]))
    }

    /// Takes out the calls to some commands. They must be ones that no other call's memory depends on.
    pub fn remove(&mut self, is_unwanted: impl Fn(Command) -> bool) {
        for op in &mut self.ops {
            if matches!(*op, Op::Call { command, .. } if is_unwanted(command)) {
                *op = Op::Nothing;
            }
        }
    }

    /// Makes one of the tape's calls with other arguments.
    ///
    /// # Safety
    /// The call must read no memory that the tape's own does not.
    pub unsafe fn call_with(&self, command: Command, words: &[u64]) {
        if let Some(entry) = self.entries[Route::Driver as usize].get(command) {
            // SAFETY: passed on to the caller.
            unsafe { entry.invoke(command, Args(words)) };
        }
    }

    pub fn play(
        &mut self,
        ops: Range<usize>,
        route: Route,
        player: &mut Player,
        surfaces: &mut Surfaces,
    ) -> Result<()> {
        let entries: &Entries = &self.entries[route as usize];
        let invoke = |command, words: &[u64]| match entries.get(command) {
            // SAFETY: the player checked this call in a pass that started from the same state as every later one.
            Some(entry) => unsafe { entry.invoke(command, Args(words)) },
            None => 0,
        };
        for (at, &op) in ops.clone().zip(&self.ops[ops]) {
            match op {
                Op::Call { command, count, words } => {
                    invoke(command, &self.words[words as usize..][..count.into()]);
                }
                Op::Make { command, words, made } => {
                    let result = invoke(command, &self.words[words as usize..][..command.parameters().len()]);
                    for made in self.made[made as usize..].iter_mut().take_while(|made| made.op == at) {
                        made.rename(result, &mut self.words);
                    }
                }
                Op::Copy { words } => {
                    let [base, offset, source, length] =
                        [0, 1, 2, 3].map(|at| self.words[words as usize + at]);
                    if base != 0 {
                        let target = (base + offset) as *mut u8;
                        // SAFETY: the player made this write, to memory that lasts or that this pass has mapped alike.
                        unsafe { target.copy_from_nonoverlapping(source as *const u8, length as usize) };
                    }
                }
                Op::Context(id) => player.switch_to(id, surfaces)?,
                Op::Surface(id) => player.use_surface(id, surfaces)?,
                Op::FrameEnd if route == Route::Proxy => player.end_frame(),
                Op::FrameEnd | Op::Nothing => {}
            }
        }
        Ok(())
    }

    /// Deletes what the pass before this one left behind, to which nothing is bound any more.
    pub fn end_pass(&mut self, route: Route, player: &mut Player) {
        let entries = &self.entries[route as usize];
        for made in &mut self.made {
            let name = std::mem::take(&mut made.names[1]);
            let Some(deleter) =
                made.deleter.filter(|_| name != 0 && Some(made.context) == player.context_id())
            else {
                continue;
            };
            let array = [name as u32];
            let words: &[u64] = if made.written_to.is_some() { &[1, array.as_ptr() as u64] } else { &[name] };
            if let Some(entry) = entries.get(deleter) {
                // SAFETY: the context is current, and this is the one name that the call reads.
                player.uncounted(|| unsafe { entry.invoke(deleter, Args(words)) });
            }
        }
    }
}

impl Made {
    fn rename(&mut self, result: u64, words: &mut [u64]) {
        // SAFETY: the pointers are into the tape's memory.
        let name = self.written_to.map_or(result, |source| unsafe { source.read() }.into());
        self.names = [name, self.names[0]];
        for &place in &self.uses {
            match place {
                Place::Word(at) => words[at as usize] = name,
                // SAFETY: as above.
                Place::Element(element) => unsafe { element.write(name as u32) },
            }
        }
    }
}
