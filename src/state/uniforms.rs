//! Turns a `glUniform*` call into the elements that it writes, and proves that it will succeed.

use super::{Program, ProgramId, State};
use crate::gl::{Args, Scalar, Shape, Since, UniformSetter};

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
    pub fn uniform_target(&self, setter: UniformSetter, args: Args) -> Option<ProgramId> {
        if setter.named { self.programs.find(args.uint(0)) } else { self.program() }
    }

    /// `scratch` holds a value that is not in the program's memory in the form that GL stores.
    ///
    /// # Safety
    /// `args` must be those of a call to `setter`.
    #[inline(always)]
    pub unsafe fn decode_uniform<'a>(
        &self,
        setter: UniformSetter,
        args: Args<'a>,
        scratch: &'a mut [u32; 16],
    ) -> Option<UniformWrite<'a>> {
        let id = self.uniform_target(setter, args)?;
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
        let Some(id) = self.uniform_target(setter, args) else {
            // With no program in use, the call goes to a pipeline's active program, which is not modelled.
            return self.programs.forget_all_values();
        };
        let program: &mut Program = &mut self.programs[id];
        match program.element_at(args.int(setter.named.into())) {
            Some(at) => program.forget_values(at..at + program.elements[at].remaining.max(1) as usize),
            None => program.forget_all_values(),
        }
    }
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
