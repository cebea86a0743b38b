//! The route for calls that can be settled from the model alone.
//!
//! Everything here is inlined into entry points whose effect is a constant, so each keeps only its own arm.
//! A call that is sent to the general route has changed and counted nothing.

use super::Pipeline;
use crate::gl::enums::GPU_DISJOINT_EXT;
use crate::gl::{Args, Command, DrawForm, Effect, Entry, Setter, UniformSetter};
use crate::optimize::Deferred;
use crate::state::{Knowledge, Slot, Value};

/// How much a caller wants tried. Each step adds code, and so registers to save, to an entry point.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// Only while nothing is optimised, and only what needs no hash lookup.
    Observing,
    /// Any call that sets a single value.
    SingleValues,
    Everything,
}

/// Which of the quick route's entrances is open.
#[derive(Clone, Copy)]
pub enum Lane {
    Observing,
    Optimizing,
    #[cfg_attr(not(feature = "trace"), allow(dead_code))]
    Recording,
}

pub enum Route {
    Forward(Entry),
    /// Dropped or deferred. Only commands that return nothing are withheld.
    Withheld,
    Slow,
}

impl Route {
    /// Keeps the ways out from between the instructions of the usual way through.
    #[inline(always)]
    pub fn declined() -> Self {
        std::hint::cold_path();
        Self::Slow
    }
}

/// `None` sends the call to the general route; otherwise, whether to forward it.
type Verdict = Option<bool>;

impl Pipeline {
    /// `None` while every call must take the general route.
    pub fn lane(&self) -> Option<Lane> {
        match self.optimize {
            _ if self.is_suspended() || self.watch.is_some() => None,
            #[cfg(feature = "trace")]
            _ if self.is_recording() => Some(Lane::Recording),
            optimize if optimize.cache || optimize.batch => Some(Lane::Optimizing),
            _ => Some(Lane::Observing),
        }
    }

    /// # Safety
    /// `args` must be those of a call to `command`, whose effect is `effect`.
    #[inline(always)]
    pub unsafe fn quick(&mut self, command: Command, effect: Effect, args: Args, effort: Effort) -> Route {
        let Some(entry) = self.quick_entries[command.index()] else { return Route::declined() };
        let holding = self.is_holding(effort);
        let verdict = match effect {
            Effect::Set(setter) => self.set(setter, args, effort),
            // SAFETY: passed on to the caller.
            Effect::Uniform(setter) => unsafe { self.set_uniform(setter, args, effort) },
            Effect::TexParameter if self.state.repeats_texture_parameter(args) => {
                Some(self.repeat(true, effort))
            }
            Effect::Draw(form) if effort == Effort::Observing || !self.optimize.batch => {
                // SAFETY: passed on to the caller.
                unsafe { self.tally.work.add_draw(form, args, &self.state.modes) };
                Some(true)
            }
            // SAFETY: passed on to the caller.
            Effect::Draw(form) if holding => unsafe { self.join_batch(form, args) },
            // Its answer may be known, and only the general route can give one.
            Effect::Lookup if effort > Effort::Observing && self.optimize.cache => None,
            Effect::Lookup
                if effort > Effort::Observing && self.state.programs.find(args.uint(0)).is_some() =>
            {
                Some(true)
            }
            Effect::GetState if !holding && args.uint(0) != GPU_DISJOINT_EXT => Some(true),
            // The recorder must know of arrays that the model does not cover.
            Effect::Neutral
                if command == Command::EnableClientState || command == Command::InterleavedArrays =>
            {
                None
            }
            Effect::GetState if holding && self.deferred.leaves_answer(&self.state, args.uint(0)) => {
                Some(true)
            }
            // The batcher follows these.
            Effect::CurrentAttribute if self.optimize.batch => None,
            Effect::Read | Effect::Neutral | Effect::Vertex | Effect::CurrentAttribute if !holding => {
                Some(true)
            }
            _ => None,
        };
        let Some(forward) = verdict else { return Route::declined() };
        self.tally.asked.add(command);
        if forward {
            Route::Forward(entry)
        } else {
            self.tally.withheld.add(command);
            Route::Withheld
        }
    }

    /// The one copy that is not specialised for a command.
    ///
    /// # Safety
    /// As for [`Self::quick`].
    #[inline(never)]
    pub unsafe fn quick_in_full(&mut self, command: Command, effect: Effect, args: Args) -> Route {
        // SAFETY: passed on to the caller.
        unsafe { self.quick(command, effect, args, Effort::Everything) }
    }

    #[inline(always)]
    unsafe fn join_batch(&mut self, form: DrawForm, args: Args) -> Verdict {
        // SAFETY: passed on to the caller.
        unsafe {
            self.batcher.join(&self.state, &mut self.deferred, form, args).ok()?;
            self.tally.work.add_draw(form, args, &self.state.modes);
        }
        Some(false)
    }

    #[inline(always)]
    fn is_holding(&self, effort: Effort) -> bool {
        effort > Effort::Observing && self.batcher.is_holding()
    }

    #[inline(always)]
    fn withholds(&self, effort: Effort) -> bool {
        effort > Effort::Observing && (self.batcher.is_holding() || self.optimize.cache)
    }

    /// Counts a call that repeats the current value, and tells whether to forward it.
    /// While a draw is held, the driver's state is not the program's, so forwarding would not be a repeat.
    #[inline(always)]
    fn repeat(&mut self, droppable: bool, effort: Effort) -> bool {
        self.tally.redundant += 1;
        let withheld = droppable && self.withholds(effort);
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
    fn set(&mut self, setter: Setter, args: Args, effort: Effort) -> Verdict {
        let setting =
            self.state.decode(setter, args, effort > Effort::Observing).filter(|setting| setting.proved)?;
        let (slot, value) = (setting.slot, setting.value);
        let sameness = self.sameness(slot, value);
        let sameness =
            setting.also.map_or(sameness, |(slot, value)| sameness.min(self.sameness(slot, value)));
        if sameness == Knowledge::Set {
            return Some(self.repeat(true, effort));
        }
        let holding = self.is_holding(effort);
        if holding {
            (setting.also.is_none()
                && self.state[slot].knowledge == Knowledge::Set
                && Deferred::can_send(slot))
            .then_some(())?;
            self.deferred.keep_slot(&mut self.state, slot);
        } else if sameness == Knowledge::Stale {
            self.repeat(false, effort);
        }
        self.state.store(setter, setting);
        Some(!holding)
    }

    #[inline(always)]
    unsafe fn set_uniform(&mut self, setter: UniformSetter, args: Args, effort: Effort) -> Verdict {
        let mut scratch = [0; 16];
        if effort < Effort::Everything && !setter.is_one_plain_value(args) {
            return None;
        }
        // SAFETY: passed on to the caller.
        let write = unsafe { self.state.decode_uniform(setter, args, &mut scratch) }?;
        if write.count == 0 {
            return Some(!self.withholds(effort));
        }
        let holding = self.is_holding(effort);
        let program = &mut self.state.programs[write.program];
        let elements = write.element..write.element + write.count;
        let start = program.elements[write.element].offset as usize * 4;
        let knowledge = program.elements[elements.clone()].iter().map(|element| element.knowledge).min()?;
        let stored: &[u8] = &bytemuck::cast_slice(&program.words)[start..][..write.bytes.len()];
        if knowledge == Knowledge::Set && same_words(stored, write.bytes) {
            return Some(self.repeat(true, effort));
        }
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

/// Unlike `==`, this is never a call to `memcmp`, which costs more than comparing a matrix does.
#[inline(always)]
fn same_words(a: &[u8], b: &[u8]) -> bool {
    let words = a.as_chunks().0.iter().zip(b.as_chunks().0);
    words.fold(0, |differences, (a, b)| differences | u32::from_ne_bytes(*a) ^ u32::from_ne_bytes(*b)) == 0
}
