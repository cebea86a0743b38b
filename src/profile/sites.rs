//! Finds where in the program a draw is made. Only a sample of calls have their own site, so the rest borrow that of
//! a call like them in an earlier frame.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::survey::Item;
use crate::analysis::{CallSite, SiteId};
use crate::gl::{Category, Command};
use crate::replay::Outline;
use crate::trace::{Argument, Event};

/// Ways in which two calls can be alike, from the surest. All need the same function and program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Likeness {
    /// Which of the frame's draws it is, and a hash of its arguments.
    PlaceAndArguments(u64, u64),
    /// How many programs the frame had bound before it.
    AfterBinds(u64),
    Arguments(u64),
    Function,
}

type Key = (Command, u32, Likeness);

#[derive(Default)]
pub struct Sites {
    /// `None` where calls that are alike come from different places.
    known: FxHashMap<Key, Option<SiteId>>,
    /// The site of the call that comes next.
    next: Option<SiteId>,
    /// As the trace names it.
    program: u32,
    draws: u64,
    program_binds: u64,
    position: u64,
    /// By position: the latest frame's draws and transfers, with the sites of those that were sampled.
    frame: FxHashMap<u64, ([Key; 4], Option<SiteId>)>,
    frame_has_ended: bool,
}

impl Sites {
    /// Must be given each event from the trace's start to the frame's end.
    #[inline]
    pub fn follow(&mut self, event: &Event) {
        let call = match event {
            Event::Call(call) => call,
            &Event::CallSite { id, .. } => return self.next = Some(id),
            Event::FrameEnd { .. } => {
                return (self.draws, self.program_binds, self.frame_has_ended) = (0, 0, true);
            }
            _ => return,
        };
        let (site, position) = (self.next.take(), self.position);
        self.position += 1;
        let Some(command) = call.command.filter(|_| site.is_some() || !self.known.is_empty()) else { return };
        let value = |argument| if let Argument::Value(value) = argument { value } else { 0 };
        match command.category() {
            Category::ProgramBind => {
                self.program = call.arguments().next().map_or(0, value) as u32;
                return self.program_binds += 1;
            }
            Category::Draw => self.draws += 1,
            Category::Upload | Category::Sync | Category::Clear | Category::Other => {}
            _ => return,
        }
        if std::mem::take(&mut self.frame_has_ended) {
            self.frame.clear();
        }
        let arguments =
            call.arguments().map(value).fold(0, |hash, value| FxBuildHasher.hash_one((hash, value)));
        let likenesses = [
            Likeness::PlaceAndArguments(self.draws, arguments),
            Likeness::AfterBinds(self.program_binds),
            Likeness::Arguments(arguments),
            Likeness::Function,
        ];
        let keys = likenesses.map(|likeness| (command, self.program, likeness));
        self.frame.insert(position, (keys, site));
        if site.is_some() {
            for key in keys {
                let known = self.known.entry(key).or_insert(site);
                // What a scene's own frames show is surer than what loading did.
                *known = if *known == site || key == keys[0] { site } else { None };
            }
        }
    }

    pub fn of(&self, item: &Item, outline: &Outline) -> Option<CallSite> {
        let (keys, own) = self.frame.get(&item.call.position)?;
        let site = own.or_else(|| keys.iter().find_map(|key| *self.known.get(key)?))?;
        let stack = outline.call_sites.get(&site).filter(|stack| !stack.is_empty())?;
        Some(CallSite { share: 1.0, stack: stack.clone() })
    }
}
