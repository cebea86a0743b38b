//! What the driver holds, wherever that differs from what the program has asked for.
//!
//! The two differ only while a draw is held. Both the program's deferred calls and the batcher's own changes are
//! noted here, so one [`Link::settle`] brings the driver back in line.

use std::ops::Range;

use crate::gl::enums::*;
use crate::gl::{Args, BufferOp, Command, Driver, Fill, Pointer, Scalar, Shape};
use crate::state::{
    AttributePointer, Described, Knowledge, Notice, Program, ProgramId, Slot, State, Value, VertexArray,
};

/// All the writes to one buffer since the driver was last given it.
pub struct Upload {
    buffer: u32,
    /// The usage, if the storage was replaced, which covers all of it.
    usage: Option<u32>,
    written: Range<usize>,
}

#[derive(Default)]
pub struct Deferred {
    /// Slots with the driver's value.
    pub slots: Vec<(Slot, Value)>,
    /// Uniform elements whose value in the driver is in [`Program::driver_words`].
    pub uniforms: Vec<(ProgramId, usize)>,
    /// Buffers whose copy is ahead of the driver's contents.
    pub uploads: Vec<Upload>,
    /// A vertex array, or which one is bound, has changed since the batch last looked.
    pub arrays_changed: bool,
    /// The batcher's own vertex array. The program never asks anything of it, so it has nothing to be restored to.
    pub own_array: Option<VertexArray>,
}

impl Deferred {
    /// Whether [`Link::send`] can set this slot.
    #[inline(always)]
    pub fn can_send(slot: Slot) -> bool {
        if slot >= Slot::CONTEXT_END {
            return !matches!(slot.describe(), Described::Divisor(..));
        }
        slot < Slot::DEPTH_RANGE
            || (Slot::PROGRAM..Slot::UNIFORM_BUFFER).contains(&slot)
            || slot == Slot::ARRAY_BUFFER
            || slot == Slot::VERTEX_ARRAY
    }

    /// Notes the driver's value before the model's changes. The slot must be known.
    #[inline(always)]
    pub fn keep_slot(&mut self, state: &mut State, slot: Slot) {
        self.arrays_changed |= slot >= Slot::VERTEX_ARRAY;
        let cell = &mut state[slot];
        if cell.pending == 0 {
            self.slots.push((slot, cell.value));
            cell.pending = self.slots.len() as u32;
        }
    }

    /// Notes the driver's value before the model's changes. The element must be known.
    #[inline(always)]
    pub fn keep_uniform(&mut self, program: &mut Program, id: ProgramId, at: usize) {
        let element = &mut program.elements[at];
        if !element.pending {
            element.pending = true;
            program.driver_words[element.words()].copy_from_slice(&program.words[element.words()]);
            self.uniforms.push((id, at));
        }
    }

    /// Whether the driver's answer to a query of this name is untouched by what is deferred.
    pub fn leaves_answer(&self, state: &State, name: u32) -> bool {
        let is_sent = |slot: Slot| {
            state[slot].pending.checked_sub(1).is_none_or(|at| self.slots[at as usize].1 == state[slot].value)
        };
        match name {
            CURRENT_PROGRAM => is_sent(Slot::PROGRAM),
            ACTIVE_TEXTURE => is_sent(Slot::ACTIVE_TEXTURE),
            VIEWPORT => is_sent(Slot::VIEWPORT),
            SCISSOR_BOX => is_sent(Slot::SCISSOR),
            ARRAY_BUFFER_BINDING => is_sent(Slot::ARRAY_BUFFER),
            VERTEX_ARRAY_BINDING => is_sent(Slot::VERTEX_ARRAY),
            DRAW_FRAMEBUFFER_BINDING | MAX_TEXTURE_SIZE => true,
            _ => false,
        }
    }

    /// Keeps the search through them short.
    #[inline]
    pub fn has_room_for_upload(&self) -> bool {
        self.uploads.len() < 64
    }

    /// Notes an upload that the buffer's copy has taken in the driver's stead.
    #[inline]
    pub fn keep_upload(&mut self, op: BufferOp, buffer: u32, args: Args) {
        let (usage, written) = match op {
            BufferOp::Data => (Some(args.uint(3)), 0..0),
            _ => (None, args.get(1)..args.get::<usize>(1) + args.get::<usize>(2)),
        };
        match self.uploads.iter_mut().find(|upload| upload.buffer == buffer) {
            Some(upload) => {
                upload.usage = usage.or(upload.usage);
                upload.written = upload.written.start.min(written.start)..upload.written.end.max(written.end);
            }
            None => self.uploads.push(Upload { buffer, usage, written }),
        }
    }

    fn discard(&mut self, state: &mut State) {
        for (slot, _) in self.slots.drain(..) {
            state[slot].pending = 0;
        }
        for (id, at) in self.uniforms.drain(..) {
            state.programs[id].elements[at].pending = false;
        }
    }
}

/// The model, the driver, and the difference between them.
///
/// Whoever makes one vouches that the driver's context is current for as long as it lives.
pub struct Link<'a> {
    pub state: &'a mut State,
    pub driver: &'a mut Driver,
    pub deferred: &'a mut Deferred,
}

impl Link<'_> {
    /// The driver's value for a slot, if it is known.
    #[inline]
    pub fn held(&self, slot: Slot) -> Option<Value> {
        match self.state[slot].pending {
            0 => self.state[slot].known(),
            pending => Some(self.deferred.slots[pending as usize - 1].1),
        }
    }

    /// Gives the driver a value that is certain to be accepted, unless it has it. The slot must be known,
    /// or belong to the batcher's own vertex array.
    pub fn send(&mut self, slot: Slot, value: Value) {
        if self.held(slot) == Some(value) {
            return;
        }
        self.call_setter(slot, value);
        if self.deferred.own_array.is_some_and(|array| array.slots().contains(&slot)) {
            (self.state[slot].value, self.state[slot].knowledge) = (value, Knowledge::Set);
        } else {
            self.deferred.keep_slot(self.state, slot);
            self.deferred.slots[self.state[slot].pending as usize - 1].1 = value;
        }
    }

    /// Gives the driver the program's value for one slot.
    pub fn send_asked(&mut self, slot: Slot) {
        self.send(slot, self.state[slot].value);
    }

    /// Makes the driver's state what the program has asked for.
    pub fn settle(&mut self) {
        while let Some(Upload { buffer, usage, written }) = self.deferred.uploads.pop() {
            self.send(Slot::ARRAY_BUFFER, Value::one(buffer));
            let contents =
                self.state.buffers.contents(buffer).expect("only a copied buffer has deferred uploads");
            let bytes = if usage.is_some() { contents } else { &contents[written.clone()] };
            // SAFETY: the buffer is bound, and the length is the slice's.
            unsafe {
                self.driver.upload(
                    ARRAY_BUFFER,
                    usage.map_or(Fill::At { offset: written.start }, |usage| Fill::Replace { usage }),
                    bytes,
                )
            };
            self.state.share.tell_others(Notice::BufferWritten(buffer));
        }
        for at in 0..self.deferred.uniforms.len() {
            let (id, element) = self.deferred.uniforms[at];
            let program = &self.state.programs[id];
            let words = program.elements[element].words();
            if program.words[words.clone()] != program.driver_words[words.clone()] {
                self.send(Slot::PROGRAM, id.binding(program.name));
                let program = &self.state.programs[id];
                let element = &program.elements[element];
                let shape = element.shape.expect("only modelled uniforms are deferred");
                // SAFETY: the program is in use, and the value has its uniform's shape.
                unsafe { upload_uniform(self.driver, element.location, shape, &program.words[words]) };
            }
        }
        // Setting the others moves the selectors, so those come last.
        let selectors = [Slot::ACTIVE_TEXTURE, Slot::VERTEX_ARRAY, Slot::ARRAY_BUFFER];
        for at in 0..self.deferred.slots.len() {
            let (slot, _) = self.deferred.slots[at];
            if !selectors.contains(&slot) {
                self.send_asked(slot);
            }
        }
        for slot in selectors {
            if self.state[slot].pending != 0 {
                self.send_asked(slot);
            }
        }
        self.deferred.discard(self.state);
    }

    fn select_array(&mut self, array: VertexArray) {
        self.send(Slot::VERTEX_ARRAY, self.state.vertex_array_binding(array));
    }

    fn call_setter(&mut self, slot: Slot, value: Value) {
        let [first, second, third, fourth] = value.fields();
        // SAFETY: the context is current, and no call here reads memory.
        unsafe {
            match slot.describe() {
                Described::Capability(name) if first != 0 => self.driver.Enable(name),
                Described::Capability(name) => self.driver.Disable(name),
                Described::Sampler { unit } => self.driver.BindSampler(unit, first),
                Described::Texture { unit, target } => {
                    self.send(Slot::ACTIVE_TEXTURE, Value::one(unit));
                    self.driver.BindTexture(target.name, first);
                }
                Described::Buffer(target) => self.driver.BindBuffer(target.name, first),
                Described::Elements(array) => {
                    self.select_array(array);
                    self.driver.BindBuffer(ELEMENT_ARRAY_BUFFER, first);
                }
                Described::Enabled(array, index) => {
                    self.select_array(array);
                    if first != 0 {
                        self.driver.EnableVertexAttribArray(index);
                    } else {
                        self.driver.DisableVertexAttribArray(index);
                    }
                }
                Described::Pointer(array, index) => {
                    let AttributePointer { buffer, format, stride, offset } = AttributePointer::unpack(value);
                    self.select_array(array);
                    self.send(Slot::ARRAY_BUFFER, Value::one(buffer));
                    let (size, scalar) = (format.components.into(), format.scalar.into());
                    let (stride, offset) = (stride as i32, offset as Pointer);
                    if format.integer {
                        self.driver.VertexAttribIPointer(index, size, scalar, stride, offset);
                    } else {
                        self.driver.VertexAttribPointer(
                            index,
                            size,
                            scalar,
                            format.normalized.into(),
                            stride,
                            offset,
                        );
                    }
                }
                Described::Divisor(..) => unreachable!("divisors are never deferred"),
                Described::Single => {
                    let [a, b, c, d] = value.fields().map(|field| field as i32);
                    let [red, green, blue, alpha] = value.fields().map(f32::from_bits);
                    match slot {
                        Slot::BLEND_FUNC => self.driver.BlendFuncSeparate(first, second, third, fourth),
                        Slot::BLEND_EQUATION => self.driver.BlendEquationSeparate(first, second),
                        Slot::BLEND_COLOR => self.driver.BlendColor(red, green, blue, alpha),
                        Slot::COLOR_MASK => self.driver.ColorMask(a as u8, b as u8, c as u8, d as u8),
                        Slot::DEPTH_FUNC => self.driver.DepthFunc(first),
                        Slot::DEPTH_MASK => self.driver.DepthMask(first as u8),
                        Slot::CULL_FACE => self.driver.CullFace(first),
                        Slot::FRONT_FACE => self.driver.FrontFace(first),
                        Slot::VIEWPORT => self.driver.Viewport(a, b, c, d),
                        Slot::SCISSOR => self.driver.Scissor(a, b, c, d),
                        Slot::PROGRAM => self.driver.UseProgram(first),
                        Slot::ACTIVE_TEXTURE => self.driver.ActiveTexture(TEXTURE0 + first),
                        Slot::VERTEX_ARRAY => self.driver.BindVertexArray(first),
                        _ => unreachable!("{slot:?} is never deferred"),
                    }
                }
            }
        }
    }
}

/// Sets as many elements as `words` holds.
///
/// # Safety
/// The context must be current, and the program in use must have a uniform of this shape at `location`.
pub unsafe fn upload_uniform(driver: &mut Driver, location: i32, shape: Shape, words: &[u32]) {
    let (location, count, values) =
        (location as u64, (words.len() / shape.words()) as u64, words.as_ptr() as u64);
    let (vector, matrix) = ([location, count, values], [location, count, 0, values]);
    // SAFETY: `count` elements are within `words`.
    unsafe { driver.call(uniform_setter(shape), Args(if shape.columns == 1 { &vector } else { &matrix })) };
}

/// The command that takes an array of values of this shape.
pub fn uniform_setter(shape: Shape) -> Command {
    use Command as C;
    let (rows, columns) = (usize::from(shape.rows) - 1, usize::from(shape.columns) - 1);
    match shape.scalar {
        Scalar::Int => [C::Uniform1iv, C::Uniform2iv, C::Uniform3iv, C::Uniform4iv][rows],
        Scalar::Uint => [C::Uniform1uiv, C::Uniform2uiv, C::Uniform3uiv, C::Uniform4uiv][rows],
        Scalar::Float if columns == 0 => [C::Uniform1fv, C::Uniform2fv, C::Uniform3fv, C::Uniform4fv][rows],
        Scalar::Float => [
            [C::UniformMatrix2fv, C::UniformMatrix2x3fv, C::UniformMatrix2x4fv],
            [C::UniformMatrix3x2fv, C::UniformMatrix3fv, C::UniformMatrix3x4fv],
            [C::UniformMatrix4x2fv, C::UniformMatrix4x3fv, C::UniformMatrix4fv],
        ][columns - 1][rows - 1],
    }
}
