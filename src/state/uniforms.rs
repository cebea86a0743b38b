//! Turns a `glUniform*` call into the elements that it writes, and proves that it will succeed.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Program, ProgramId, State};
use crate::gl::{Args, Length, LiveCall, Scalar, Shape, Since, UniformSetter};

/// A call that is certain to succeed.
pub struct UniformWrite<'a> {
    pub program: ProgramId,
    /// The position of the first element. It means nothing when `count` is 0.
    pub element: usize,
    /// 0 for a call that GL ignores, such as one with location -1.
    pub count: usize,
    pub bytes: &'a [u8],
}

impl State {
    #[inline(always)]
    pub fn uniform_target(&self, named: bool, args: Args) -> Option<ProgramId> {
        if named { self.programs.find(args.uint(0)) } else { self.program() }
    }

    /// `scratch` holds a value that is not in the program's memory in the form that GL stores.
    /// Unless it `converts`, a boolean must be given as 0 or 1 in integers.
    #[inline(always)]
    pub fn decode_uniform<'a>(
        &self,
        setter: UniformSetter,
        call: LiveCall<'a>,
        scratch: &'a mut [u32; 16],
        converts: bool,
    ) -> Option<UniformWrite<'a>> {
        let args = call.args();
        let id = self.uniform_target(setter.named, args)?;
        let program = &self.programs[id];
        let shape = setter.shape;
        let first = usize::from(setter.named);
        let location = args.int(first);
        let given = if setter.by_pointer { u32::try_from(args.int(first + 1)).ok()? } else { 1 };
        let transposed = shape.columns > 1 && args.get::<u8>(first + 2) != 0;
        if transposed && (given != 1 || !self.device.is(Since::both(20, 30))) || program.contested {
            return None;
        }
        let Some(at) = program.element_at(location) else {
            return (location == -1).then_some(UniformWrite {
                program: id,
                element: 0,
                count: 0,
                bytes: &[],
            });
        };
        let element = &program.elements[at];
        if converts && element.is_boolean && given == 1 && shape.columns == 1 {
            let is_as_long = element.shape == Some(Shape::vector(Scalar::Int, shape.rows));
            let bytes = if is_as_long { booleans(setter, call, scratch)? } else { return None };
            return Some(UniformWrite { program: id, element: at, count: 1, bytes });
        }
        if element.shape != Some(shape) || given != 1 && element.remaining == 0 {
            return None;
        }
        let count = if given == 1 { 1 } else { given.min(element.remaining) as usize };
        let bytes = if setter.by_pointer {
            // SAFETY: the call is valid, so the driver would read as much.
            let bytes = unsafe { args.bytes(args.0.len() - 1, count * shape.words() * 4) }?;
            if transposed { transpose(shape, bytes, scratch) } else { bytes }
        } else {
            for (at, word) in scratch[..shape.words()].iter_mut().enumerate() {
                *word = args.uint(first + 1 + at);
            }
            bytemuck::cast_slice(&scratch[..shape.words()])
        };
        if transposed && flips_a_zero(&program.words[element.words()], bytes) {
            // Mesa compares a transposed matrix as numbers, and so may keep a zero's old sign.
            return None;
        }
        let in_range = |word: &[u8; 4]| u32::from_ne_bytes(*word) <= element.highest;
        let valid = shape.scalar != Scalar::Int || bytes.as_chunks().0.iter().all(in_range);
        valid.then_some(UniformWrite { program: id, element: at, count, bytes })
    }

    /// Forgets what a call that could not be proved may have written.
    pub fn forget_uniform(&mut self, setter: UniformSetter, args: Args) {
        let Some(id) = self.uniform_target(setter.named, args) else {
            // With no program in use, the call goes to a pipeline's active program, which is not tracked.
            return self.forget_uniform_values();
        };
        let program: &mut Program = &mut self.programs[id];
        match program.element_at(args.int(setter.named.into())) {
            Some(at) => program.forget_values(at..at + program.elements[at].remaining.max(1) as usize),
            None => program.forget_all_values(),
        }
    }

    pub(super) fn forget_uniform_values(&mut self) {
        self.programs.forget_all_values();
        if let Some(id) = self.program() {
            self.programs.refresh(self.programs[id].name);
        }
    }

    /// After a call that sets doubles, 64-bit integers or handles. Tells whether it repeats the last value.
    pub fn follow_wide_uniform(&mut self, call: LiveCall, named: bool) -> bool {
        let args = call.args();
        let Some(id) = self.uniform_target(named, args) else {
            self.forget_uniform_values();
            return false;
        };
        let (program, location) = (&mut self.programs[id], args.int(named.into()));
        let is_wide = program.element_at(location).is_some_and(|at| program.elements[at].shape.is_none());
        let last = args.0.len() - 1;
        let parameter = call.command().parameters()[last];
        let digest = match parameter.length {
            _ if !is_wide || program.contested => None,
            None => Some(FxBuildHasher.hash_one((call.command(), args.0))),
            Some(Length::Times(count, each)) if args.int(count.into()) == 1 => {
                // SAFETY: the registry gives the array that length.
                let bytes = unsafe { args.bytes(last, each as usize * parameter.kind.size()) };
                Some(FxBuildHasher.hash_one((call.command(), &args.0[..last], bytes)))
            }
            Some(_) => None,
        };
        match digest {
            Some(digest) => program.digests.insert(location, digest) == Some(digest),
            None => {
                program.forget_all_values();
                false
            }
        }
    }
}

/// One value of any scalar type, as GL stores it in a boolean uniform.
#[inline(never)]
fn booleans<'a>(setter: UniformSetter, call: LiveCall, scratch: &'a mut [u32; 16]) -> Option<&'a [u8]> {
    let (args, rows) = (call.args(), setter.shape.words());
    let significant = if setter.shape.scalar == Scalar::Float { u32::MAX >> 1 } else { u32::MAX };
    for (at, stored) in scratch[..rows].iter_mut().enumerate() {
        let word = if setter.by_pointer {
            // SAFETY: the call is valid, so the driver would read as much.
            u32::from_ne_bytes(unsafe { args.bytes(args.0.len() - 1, rows * 4) }?.as_chunks().0[at])
        } else {
            args.uint(args.0.len() - rows + at)
        };
        *stored = (word & significant != 0).into();
    }
    Some(bytemuck::cast_slice(&scratch[..rows]))
}

#[inline(never)]
fn transpose<'a>(shape: Shape, row_major: &[u8], scratch: &'a mut [u32; 16]) -> &'a [u8] {
    let (columns, rows) = (usize::from(shape.columns), usize::from(shape.rows));
    for (at, word) in row_major.as_chunks().0.iter().enumerate() {
        scratch[at % columns * rows + at / columns] = u32::from_ne_bytes(*word);
    }
    bytemuck::cast_slice(&scratch[..shape.words()])
}

#[inline(never)]
fn flips_a_zero(stored: &[u32], given: &[u8]) -> bool {
    let mut pairs = stored.iter().zip(given.as_chunks().0);
    pairs.any(|(&old, new)| old << 1 == 0 && old ^ u32::from_ne_bytes(*new) == 1 << 31)
}
