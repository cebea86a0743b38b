//! The route for calls that can be settled from the model alone.
//!
//! Everything here is inlined into entry points whose effect is a constant, so each keeps only its own arm.
//! A call that is sent to the general route has changed and counted nothing.

use super::Pipeline;
use crate::gl::enums::GPU_DISJOINT_EXT;
use crate::gl::{Args, Command, Effect, Entry, Setter, UniformSetter};
use crate::optimize::Deferred;
use crate::state::{Knowledge, Slot, UniformWrite, Value};

pub enum Route {
    Forward(Entry),
    /// Dropped or deferred. Only commands that return nothing are withheld.
    Withheld,
    Slow,
}

/// `None` sends the call to the general route; otherwise, whether to forward it.
type Verdict = Option<bool>;

impl Pipeline {
    /// # Safety
    /// `args` must be those of a call to `command`, whose effect is `effect`.
    #[inline(always)]
    pub unsafe fn quick(&mut self, command: Command, effect: Effect, args: Args) -> Route {
        let Some(entry) = self.quick_entries[command.index()] else { return Route::Slow };
        let holding = self.batcher.is_holding();
        let verdict = match effect {
            Effect::Set(setter) => self.set(setter, args),
            // SAFETY: passed on to the caller.
            Effect::Uniform(setter) => unsafe { self.set_uniform(setter, args) },
            Effect::TexParameter if self.state.repeats_texture_parameter(args) => Some(self.repeat(true)),
            Effect::Draw(form) if !self.optimize.batch => {
                // SAFETY: passed on to the caller.
                unsafe { self.tally.work.add_draw(form, args, &self.state.modes) };
                Some(true)
            }
            Effect::Lookup if self.state.programs.find(args.uint(0)).is_some() => Some(true),
            Effect::GetState if !holding && args.uint(0) != GPU_DISJOINT_EXT => Some(true),
            Effect::Read | Effect::Neutral | Effect::Vertex | Effect::CurrentAttribute if !holding => {
                Some(true)
            }
            _ => None,
        };
        let Some(forward) = verdict else { return Route::Slow };
        self.tally.asked.add(command);
        if forward {
            Route::Forward(entry)
        } else {
            self.tally.withheld.add(command);
            Route::Withheld
        }
    }

    /// Counts a call that repeats the current value, and tells whether to forward it.
    /// While a draw is held, the driver's state is not the program's, so forwarding would not be a repeat.
    #[inline(always)]
    fn repeat(&mut self, droppable: bool) -> bool {
        self.tally.redundant += 1;
        let withheld = droppable && (self.optimize.cache || self.batcher.is_holding());
        if withheld {
            self.tally.redundant_withheld += 1;
        }
        !withheld
    }

    /// How well the model knows that a slot has this value already.
    #[inline(always)]
    fn sameness(&self, slot: Slot, value: Value) -> Knowledge {
        let cell = &self.state[slot];
        if cell.value == value { cell.knowledge } else { Knowledge::Unknown }
    }

    #[inline(always)]
    fn set(&mut self, setter: Setter, args: Args) -> Verdict {
        let setting = self.state.decode(setter, args).filter(|setting| setting.proved)?;
        let (slot, value) = (setting.slot, setting.value);
        let sameness = self.sameness(slot, value);
        let sameness =
            setting.also.map_or(sameness, |(slot, value)| sameness.min(self.sameness(slot, value)));
        if sameness == Knowledge::Set {
            return Some(self.repeat(true));
        }
        let holding = self.batcher.is_holding();
        if holding {
            (setting.also.is_none()
                && self.state[slot].knowledge == Knowledge::Set
                && Deferred::can_send(slot))
            .then_some(())?;
            self.deferred.keep_slot(&mut self.state, slot);
        } else if sameness == Knowledge::Stale {
            self.repeat(false);
        }
        self.state.store(setter, setting);
        Some(!holding)
    }

    #[inline(always)]
    unsafe fn set_uniform(&mut self, setter: UniformSetter, args: Args) -> Verdict {
        let mut scratch = [0; 16];
        // SAFETY: passed on to the caller.
        let write = unsafe { self.state.decode_uniform(setter, args, &mut scratch) }?;
        if write.count == 1 {
            // With the length spelled out, comparing and copying are a few vector moves.
            self.store_uniform(UniformWrite {
                count: 1,
                bytes: &write.bytes[..setter.shape.words() * 4],
                ..write
            })
        } else {
            self.store_uniform_array(write)
        }
    }

    #[inline(never)]
    fn store_uniform_array(&mut self, write: UniformWrite) -> Verdict {
        if write.count == 0 {
            Some(!self.optimize.cache && !self.batcher.is_holding())
        } else {
            self.store_uniform(write)
        }
    }

    #[inline(always)]
    fn store_uniform(&mut self, write: UniformWrite) -> Verdict {
        let program = &mut self.state.programs[write.program];
        let elements = write.element..write.element + write.count;
        let start = program.elements[write.element].offset as usize * 4;
        let knowledge = program.elements[elements.clone()].iter().map(|element| element.knowledge).min()?;
        let stored: &[u8] = &bytemuck::cast_slice(&program.words)[start..][..write.bytes.len()];
        if knowledge == Knowledge::Set && stored == write.bytes {
            return Some(self.repeat(true));
        }
        let holding = self.batcher.is_holding();
        if holding {
            (write.count == 1 && knowledge >= Knowledge::Learned).then_some(())?;
            self.deferred.keep_uniform(program, write.program, write.element);
        }
        bytemuck::cast_slice_mut(&mut program.words)[start..][..write.bytes.len()]
            .copy_from_slice(write.bytes);
        program.elements[elements].iter_mut().for_each(|element| element.knowledge = Knowledge::Set);
        Some(!holding)
    }
}
