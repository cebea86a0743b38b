//! What the driver has, wherever that differs from what the program has asked for.
//!
//! The two differ only while a draw is pending. Both the program's deferred calls and the batcher's own changes are
//! noted here, so one [`DriverAccess::settle`] brings the driver back in line.

use std::ops::Range;

use crate::gl::enums::*;
use crate::gl::{Args, BufferOp, Command, Driver, Fill, Owner, Row, Scalar, Shape, Slot, Value};
use crate::state::{Knowledge, Notice, Program, ProgramId, SetterCall, State, VertexArray};

/// All the writes to one buffer since the driver was last given it.
pub struct Upload {
    buffer: u32,
    /// The usage, if the storage was replaced, which covers all of it.
    usage: Option<u32>,
    written: Range<usize>,
}

#[derive(Default)]
pub struct Journal {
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

impl Journal {
    /// Notes the driver's value before the shadow state's changes. The slot must be known.
    #[inline(always)]
    pub fn keep_slot(&mut self, state: &mut State, slot: Slot) {
        self.arrays_changed |= slot.row.owner == Owner::VertexArray || slot.row == Row::VERTEX_ARRAY;
        let cell = &mut state[slot];
        if cell.pending == 0 {
            self.slots.push((slot, cell.value));
            cell.pending = self.slots.len() as u32;
        }
    }

    /// Notes the driver's value before the shadow state's changes. The element must be known.
    #[inline(always)]
    pub fn keep_uniform(&mut self, program: &mut Program, id: ProgramId, at: usize) {
        let element = &mut program.elements[at];
        if !element.pending {
            element.pending = true;
            program.driver_words[element.words()].copy_from_slice(&program.words[element.words()]);
            self.uniforms.push((id, at));
        }
    }

    /// Whether the driver's answer to a query of this name is untouched by what is journal.
    pub fn leaves_answer(&self, state: &State, name: u32) -> bool {
        let is_answered = |slot: Slot| slot.row.info().queries[0].contains(&Some(name));
        let is_sent =
            |&(slot, in_driver): &(Slot, Value)| state[slot].value == in_driver || !is_answered(slot);
        // No selector decides these answers, and no row is asked for under a second name.
        let stands_alone = matches!(
            name,
            CURRENT_PROGRAM
                | ACTIVE_TEXTURE
                | VIEWPORT
                | SCISSOR_BOX
                | ARRAY_BUFFER_BINDING
                | VERTEX_ARRAY_BINDING
                | DRAW_FRAMEBUFFER_BINDING
                | MAX_TEXTURE_SIZE
        );
        stands_alone && self.slots.iter().all(is_sent)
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

/// The shadow state, the driver, and the difference between them.
pub struct DriverAccess<'a> {
    pub state: &'a mut State,
    pub driver: &'a mut Driver,
    pub journal: &'a mut Journal,
}

impl DriverAccess<'_> {
    /// The driver's value for a slot, if it is known.
    #[inline]
    pub fn driver_value(&self, slot: Slot) -> Option<Value> {
        match self.state[slot].pending {
            0 => self.state[slot].known(),
            pending => Some(self.journal.slots[pending as usize - 1].1),
        }
    }

    /// Gives the driver a value that is certain to be accepted, unless it has it. The slot must be known,
    /// or belong to the batcher's own vertex array.
    pub fn send(&mut self, slot: Slot, value: Value) {
        if self.driver_value(slot) == Some(value) {
            return;
        }
        self.call_setter(slot, value);
        if slot.row.owner == Owner::VertexArray && self.journal.own_array == Some(VertexArray(slot.owner)) {
            (self.state[slot].value, self.state[slot].knowledge) = (value, Knowledge::Set);
        } else {
            self.journal.keep_slot(self.state, slot);
            self.journal.slots[self.state[slot].pending as usize - 1].1 = value;
        }
    }

    /// Gives the driver the program's value for one slot.
    pub fn send_asked(&mut self, slot: Slot) {
        self.send(slot, self.state[slot].value);
    }

    /// Makes the driver's state what the program has asked for.
    pub fn settle(&mut self) {
        while let Some(Upload { buffer, usage, written }) = self.journal.uploads.pop() {
            self.send(Row::ARRAY_BUFFER.slot(), Value::one(buffer));
            let objects = self.state.share.objects();
            let contents = objects.buffers.last_contents(buffer);
            match (usage, contents.get(written.clone())) {
                (Some(usage), _) => self.driver.upload(ARRAY_BUFFER, Fill::Replace { usage }, contents),
                (None, Some(bytes)) => {
                    self.driver.upload(ARRAY_BUFFER, Fill::At { offset: written.start }, bytes)
                }
                // Another context has given the buffer new storage since.
                (None, None) => {}
            }
            self.state.share.tell_others(Notice::Edited);
        }
        for at in 0..self.journal.uniforms.len() {
            let (id, element) = self.journal.uniforms[at];
            let program = &self.state.programs[id];
            let words = program.elements[element].words();
            if program.words[words.clone()] != program.driver_words[words.clone()] {
                self.send(Row::PROGRAM.slot(), id.binding(program.name));
                let program = &self.state.programs[id];
                let element = &program.elements[element];
                let shape = element.shape.expect("only tracked uniforms are deferred");
                upload_uniform(self.driver, element.location, shape, &program.words[words]);
            }
        }
        // Setting the others moves the selectors, so those come last.
        let selectors =
            [Row::ACTIVE_TEXTURE, Row::CLIENT_ACTIVE_TEXTURE, Row::VERTEX_ARRAY, Row::ARRAY_BUFFER]
                .map(Row::slot);
        for at in 0..self.journal.slots.len() {
            let (slot, _) = self.journal.slots[at];
            if !selectors.contains(&slot) {
                self.send_asked(slot);
            }
        }
        for slot in selectors {
            if self.state[slot].pending != 0 {
                self.send_asked(slot);
            }
        }
        self.journal.discard(self.state);
    }

    fn call_setter(&mut self, slot: Slot, value: Value) {
        let fields = value.unpack(slot.row.info().fields);
        let call = SetterCall::new(self.driver, &self.state.device, slot, &fields);
        let call =
            call.unwrap_or_else(|| panic!("the loader gave no address for a setter of {:?}", slot.row));
        if slot.row.owner == Owner::VertexArray {
            self.send(Row::VERTEX_ARRAY.slot(), self.state.arrays.binding(VertexArray(slot.owner)));
        }
        for (selector, selected) in call.needs.into_iter().flatten() {
            self.send(selector.slot(), Value::one(selected));
        }
        call.make(self.driver);
    }
}

/// Sets as many elements as `words` holds, of a uniform of this shape in the program that is in use.
pub fn upload_uniform(driver: &mut Driver, location: i32, shape: Shape, words: &[u32]) {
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
