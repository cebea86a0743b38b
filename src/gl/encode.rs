//! Turns a slot's value back into a call that sets it.

use super::enums::*;
use super::setter::{Indices, Source, Values, first_index};
use super::{Args, Command, Field, Owner, Per, Rows, Setter, Slot, Type};

/// A call with one of [`Setter::encode`]'s values. Its pointer, if it has one, leads to `data`.
pub struct Encoded {
    words: [u64; 8],
    count: usize,
    pointer: Option<usize>,
    data: [u64; 8],
}

impl Encoded {
    pub fn set_argument(&mut self, at: usize, word: u64) {
        self.words[at] = word;
    }

    pub fn with_args<R>(&self, work: impl FnOnce(Args) -> R) -> R {
        let mut words = self.words;
        if let Some(at) = self.pointer {
            words[at] = self.data.as_ptr() as u64;
        }
        work(Args(&words[..self.count]))
    }
}

impl Setter {
    /// The call that gives a slot these fields, once its unit is selected and its owner is bound.
    /// Gives `None` if this setter cannot. With `roughly`, a value may be rounded to the argument's type.
    pub fn encode(&self, command: Command, slot: Slot, fields: &[u64], roughly: bool) -> Option<Encoded> {
        let (row, info) = (slot.row, slot.row.info());
        let mut call =
            Encoded { words: [0; 8], count: command.parameters().len(), pointer: None, data: [0; 8] };
        let index = u32::from(slot.index);
        match self.indices {
            Indices::Implied if row.per.starts_with_all() && index != 0 => return None,
            Indices::Implied => {}
            Indices::At(_) if row.per.starts_with_all() && index == 0 => return None,
            Indices::At(_) if row.per == Per::One || row.per == Per::FixedUnit => return None,
            Indices::At(at) if row.per == Per::Coordinate => {
                call.words[usize::from(at)] = (S + index % 4).into()
            }
            Indices::At(at) => call.words[usize::from(at)] = index.wrapping_add(first_index(row.per)).into(),
            Indices::Unit(at) => call.words[usize::from(at)] = (TEXTURE0 + index).into(),
            Indices::Face(at) => {
                call.words[usize::from(at)] = [FRONT, BACK, FRONT_AND_BACK][index as usize].into()
            }
            Indices::Range { .. } => return None,
        }
        if let Rows::ByKey(_, at) = self.rows {
            call.words[usize::from(at)] = info.key.into();
        }
        if let Some(at) = self.target {
            // For a texture's parameter, the slot's owner stands in for the target that it is bound to.
            call.words[usize::from(at)] =
                if row.owner == Owner::Texture { slot.owner } else { info.target }.into();
        }
        if let Some(at) = self.owner {
            call.words[usize::from(at)] = slot.owner.into();
        }
        match self.values {
            Values::Each(sources) if sources.len() == info.fields.len() => {
                let mut filled = 0_u8;
                for ((&source, &kind), &bits) in sources.iter().zip(info.fields).zip(fields) {
                    match source {
                        Source::Argument(at, to) => {
                            let (word, before) = (kind.argument(bits, to), call.words[usize::from(at)]);
                            let is_rounded = kind != Field::Double && kind.convert(word, to).0 != bits;
                            // A float field takes a float argument, even for a value that happens to be whole.
                            let is_narrowed =
                                kind.real(bits).is_some() && to == Type::I32 && self.fields.is_none();
                            if filled & 1 << at != 0 && before != word
                                || is_rounded && !roughly
                                || is_narrowed
                            {
                                return None;
                            }
                            (call.words[usize::from(at)], filled) = (word, filled | 1 << at);
                        }
                        Source::Constant(constant) if constant != bits => return None,
                        _ => {}
                    }
                }
            }
            Values::Each(_) => return None,
            Values::Array { at, .. } | Values::Digest { pointer: Some(at), .. } => {
                let to = command.parameters()[usize::from(at)].kind;
                if to == Type::I32 && info.fields[0].real(0).is_some() {
                    return None;
                }
                for ((bytes, &kind), &bits) in
                    bytemuck::bytes_of_mut(&mut call.data).chunks_mut(to.size()).zip(info.fields).zip(fields)
                {
                    match kind.argument(bits, to) {
                        word if to.size() == 4 => bytes.copy_from_slice(&(word as u32).to_ne_bytes()),
                        word => bytes.copy_from_slice(&word.to_ne_bytes()),
                    }
                }
                call.pointer = Some(at.into());
            }
            Values::Digest { .. } => return None,
        }
        Some(call)
    }
}
