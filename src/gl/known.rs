//! What an entry point knows of its command when it is compiled.
//!
//! The fast path is written once and inlined into each busy entry point. Given the command as a type, the compiler
//! drops what other commands need before it inlines. Given it as a value, a release build takes ten times as long.

use super::setter::{Source, Values};
use super::{Check, Effect, Field, Fields, Setter};

pub trait Known {
    /// `None` if the command may be any.
    const EFFECT: Option<Effect>;

    const SETTER: Option<&'static Setter> = match Self::EFFECT {
        Some(Effect::Set(setters)) => Some(&setters.all[0]),
        _ => None,
    };

    /// The most fields that the value which it sets may have.
    const FIELDS: usize = match Self::SETTER {
        Some(Setter { values: Values::Each(sources), .. }) => sources.len(),
        _ => size_of::<Fields>() / size_of::<u64>(),
    };
}

pub struct AnyCommand;

impl Known for AnyCommand {
    const EFFECT: Option<Effect> = None;
}

const fn nth<T: Copy>(items: Option<&[T]>, at: usize) -> Option<T> {
    match items {
        Some(items) if at < items.len() => Some(items[at]),
        _ => None,
    }
}

pub(super) const fn source<K: Known>(at: usize) -> Option<Source> {
    match K::SETTER {
        Some(Setter { values: Values::Each(sources), .. }) => nth(Some(sources), at),
        _ => None,
    }
}

pub(super) const fn field<K: Known>(at: usize) -> Option<Field> {
    match K::SETTER {
        Some(setter) => nth(setter.fields, at),
        None => None,
    }
}

pub const fn check<K: Known>(at: usize) -> Option<Check> {
    match K::SETTER {
        Some(setter) => nth(setter.checks, at),
        None => None,
    }
}

/// `Option::unwrap_or` for a constant. A function would not be folded until too late.
macro_rules! known_or {
    ($constant:expr, $otherwise:expr) => {
        match const { $constant } {
            Some(known) => known,
            None => $otherwise,
        }
    };
}

/// A loop over [`Fields`], written out, in which the position is a constant.
macro_rules! each_field {
    ($at:ident in $known:ty => $body:block) => {
        each_field!(@each $at, $known, $body, 0 1 2 3 4 5 6)
    };
    (@each $at:ident, $known:ty, $body:block, $($position:literal)*) => {{
        $(if const { <$known>::FIELDS > $position } {
            const $at: usize = $position;
            $body
        })*
    }};
}

pub(crate) use {each_field, known_or};
