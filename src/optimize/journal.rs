//! What the driver has, wherever that differs from what the program has asked for.
//!
//! The two differ only while a draw is pending. Both the program's deferred calls and the batcher's own changes are
//! noted here, so one [`DriverAccess::settle`] brings the driver back in line.

use std::ops::Range;

use super::textures::Units;
use crate::gl::enums::*;
use crate::gl::{Args, BufferOp, Command, Driver, Fill, ObjectKind, Owner, Row, Scalar, Shape, Slot, Value};
use crate::state::{Knowledge, Notice, Program, ProgramId, SetterCall, State, VertexArray};
use crate::stats::BreakReason;

/// Lists that are searched or walked for each draw or batch are kept below this.
const SHORT: usize = 64;

/// Writes to one range of a buffer since the driver was last given it.
pub struct Upload {
    buffer: u32,
    /// The usage, if the storage was replaced first.
    usage: Option<u32>,
    written: Range<usize>,
}

/// What the program has changed since its last draw.
#[derive(Clone, Copy, Default)]
pub struct Changes {
    /// A bit for each position in the journal. The last stands for all the rest.
    slots: u64,
    /// A vertex array, or which one is bound.
    pub arrays: bool,
    pub uniforms: bool,
    pub contents: bool,
}

#[derive(Default)]
pub struct Journal {
    /// Slots with the driver's value.
    slots: Vec<(Slot, Value)>,
    /// Uniform elements whose value for the pending draws is in [`Program::driver_words`].
    pub uniforms: Vec<(ProgramId, usize)>,
    /// Uniform elements that were changed before the pending draws, and that the driver has not been given yet.
    unsent: Vec<(ProgramId, usize)>,
    /// Buffers whose copy is ahead of the driver's contents.
    uploads: Vec<Upload>,
    pub changes: Changes,
    /// The batcher's own vertex array. The program never asks anything of it, so it has nothing to be restored to.
    pub own_array: Option<VertexArray>,
    /// How many values the driver has been asked for, since the batcher last took the count.
    pub queries: u32,
}

impl Journal {
    /// Notes the driver's value before the program changes the shadow state's. The slot must be known.
    #[inline(always)]
    pub fn defer(&mut self, state: &mut State, slot: Slot) {
        let position = self.keep_slot(state, slot);
        if slot.row.owner == Owner::VertexArray || slot.row == Row::VERTEX_ARRAY {
            self.changes.arrays = true;
        } else if slot.row != Row::ARRAY_BUFFER && slot.row != Row::ACTIVE_TEXTURE {
            self.changes.slots |= 1 << position.min(63);
        }
    }

    #[inline(always)]
    fn keep_slot(&mut self, state: &mut State, slot: Slot) -> usize {
        let cell = &mut state[slot];
        if cell.pending == 0 {
            self.slots.push((slot, cell.value));
            cell.pending = self.slots.len() as u32;
        }
        cell.pending as usize - 1
    }

    /// Has a slot sent again, whatever its value.
    pub fn forget_driver_value(&mut self, state: &mut State, slot: Slot) {
        let position = self.keep_slot(state, slot);
        self.slots[position].1 = Value::digest(0);
    }

    /// The context's slots that the program has set since its last draw, with the driver's values.
    #[inline(always)]
    pub fn changed_slots(&self) -> impl Iterator<Item = (Slot, Value)> {
        let (mut bits, mut rest) = (self.changes.slots, 0..0);
        std::iter::from_fn(move || {
            if bits == 0 {
                return rest.next().map(|at| self.slots[at]);
            }
            let at = bits.trailing_zeros() as usize;
            bits &= bits - 1;
            if at == 63 {
                rest = 64..self.slots.len();
            }
            Some(self.slots[at])
        })
    }

    /// Notes the pending draws' value before the shadow state's changes. The element must be known.
    #[inline(always)]
    pub fn keep_uniform(&mut self, program: &mut Program, id: ProgramId, at: usize) {
        self.changes.uniforms = true;
        if !program.elements[at].pending {
            self.keep_first_value(program, id, at);
        }
    }

    #[inline(never)]
    fn keep_first_value(&mut self, program: &mut Program, id: ProgramId, at: usize) {
        let element = &mut program.elements[at];
        element.pending = true;
        program.driver_words[element.words()].copy_from_slice(&program.words[element.words()]);
        self.uniforms.push((id, at));
    }

    /// Makes the present uniform values those of the next batch, without sending them.
    pub fn start_batch(&mut self, state: &mut State) {
        self.changes = Changes::default();
        let earlier = self.unsent.len();
        for (id, at) in self.uniforms.drain(..) {
            let program = &mut state.programs[id];
            let words = program.elements[at].words();
            program.elements[at].pending = false;
            if program.words[words.clone()] != program.driver_words[words]
                && !self.unsent[..earlier].contains(&(id, at))
            {
                self.unsent.push((id, at));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.uniforms.is_empty() && self.unsent.is_empty() && self.uploads.is_empty()
    }

    /// Whether carrying it on into another batch would cost more than settling it.
    pub fn is_long(&self) -> bool {
        self.slots.len() + self.uniforms.len() + self.unsent.len() + self.uploads.len() > SHORT
    }

    /// After another context has deleted an object. Its name would now make a new object, or an error.
    pub fn drop_deleted(&mut self, state: &mut State, kind: ObjectKind, name: u32) {
        self.uploads.retain(|upload| kind != ObjectKind::Buffer || upload.buffer != name);
        for &(slot, in_driver) in &self.slots {
            let cell = &mut state[slot];
            if slot.row.info().object == Some(kind) && cell.value.first() == name && cell.value != in_driver {
                cell.value = if slot.row.info().fields.len() == 1 { Value::one(0) } else { in_driver };
            }
        }
    }

    /// Whether the driver's answer to a query of this name is untouched by what is deferred.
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

    #[inline]
    pub fn has_room_for_upload(&self) -> bool {
        self.uploads.len() < SHORT
    }

    /// Notes an upload that the buffer's copy has taken in the driver's stead. Ranges with a gap between them are kept
    /// apart, as another context may write there.
    #[inline]
    pub fn keep_upload(&mut self, op: BufferOp, buffer: u32, args: Args) {
        self.changes.contents = true;
        if op == BufferOp::Data {
            let written = 0..if args.pointer(2).is_null() { 0 } else { args.get(1) };
            self.uploads.retain(|upload| upload.buffer != buffer);
            return self.uploads.push(Upload { buffer, usage: Some(args.uint(3)), written });
        }
        let written = args.get(1)..args.get::<usize>(1) + args.get::<usize>(2);
        let touches = |upload: &&mut Upload| {
            upload.buffer == buffer
                && upload.written.start <= written.end
                && written.start <= upload.written.end
        };
        match self.uploads.iter_mut().rfind(touches) {
            Some(upload) => {
                upload.written = upload.written.start.min(written.start)..upload.written.end.max(written.end)
            }
            None => self.uploads.push(Upload { buffer, usage: None, written }),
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
            let position = self.journal.keep_slot(self.state, slot);
            self.journal.slots[position].1 = value;
        }
    }

    /// Gives the driver the program's value for one slot.
    pub fn send_asked(&mut self, slot: Slot) {
        self.send(slot, self.state[slot].value);
    }

    /// The value of a slot, asked for if need be. No draw may be pending.
    #[inline]
    pub fn learn(&mut self, slot: Slot) -> Option<Value> {
        if matches!(self.state[slot].knowledge, Knowledge::Unknown | Knowledge::Claimed) {
            self.settle();
            self.journal.queries += 1;
        }
        self.state.learn(self.driver, slot)
    }

    /// The same for a slot of any texture unit.
    #[inline]
    pub fn learn_on_unit(&mut self, slot: Slot) -> Option<Value> {
        if matches!(self.state[slot].knowledge, Knowledge::Unknown | Knowledge::Claimed) {
            self.settle();
            let (selector, unit) = (Row::ACTIVE_TEXTURE.slot(), Value::one(slot.index.into()));
            let active = self.learn(selector)?;
            // The shadow state follows the driver for a moment, so that it asks about the right unit.
            self.send(selector, unit);
            self.state[selector].value = unit;
            self.state.learn(self.driver, slot);
            self.state[selector].value = active;
            self.settle();
            self.journal.queries += 3;
        }
        self.state[slot].known()
    }

    /// Keeps the driver's remarks on the proxy's own work out of the program's callback and log.
    pub fn mute_debug_output(&mut self) {
        if self.state[Row::DEBUG_OUTPUT.slot()].known().is_some() {
            self.send(Row::DEBUG_OUTPUT.slot(), Value::one(0));
        }
    }

    pub fn unmute_debug_output(&mut self) {
        if self.state[Row::DEBUG_OUTPUT.slot()].pending != 0 {
            self.send_asked(Row::DEBUG_OUTPUT.slot());
        }
    }

    /// Sends what a batch that samples these units draws with. It brings its own vertex arrays and program.
    pub fn settle_drawing_state(&mut self, units: &Units) {
        for at in 0..self.journal.slots.len() {
            let (slot, in_driver) = self.journal.slots[at];
            if self.state[slot].value == in_driver || slot.row == Row::PROGRAM {
                continue;
            }
            let info = slot.row.info();
            let is_on_a_unit = matches!(info.object, Some(ObjectKind::Texture | ObjectKind::Sampler));
            if !matches!(info.breaks, None | Some(BreakReason::Layout))
                && (!is_on_a_unit || units.contains(slot.index.into()))
            {
                self.send_asked(slot);
            }
        }
    }

    /// Gives a program the uniform values that the pending draws have.
    pub fn send_uniforms_of(&mut self, id: ProgramId) {
        let (driver, program) = (&mut *self.driver, &self.state.programs[id]);
        for (_, at) in self.journal.unsent.extract_if(.., |&mut (owner, _)| owner == id) {
            let element = &program.elements[at];
            let shape = element.shape.expect("only tracked uniforms are deferred");
            upload_uniform(driver, element.location, shape, program.driver_value(element));
        }
    }

    fn send_uploads(&mut self) {
        let mut uploads = std::mem::take(&mut self.journal.uploads);
        for Upload { buffer, usage, written } in uploads.drain(..) {
            self.send(Row::ARRAY_BUFFER.slot(), Value::one(buffer));
            let objects = self.state.share.objects();
            let contents = objects.buffers.last_contents(buffer);
            // The range is missing if another context has given the buffer new storage since.
            let bytes = contents.get(written.clone()).unwrap_or_default();
            match usage {
                Some(usage) if bytes.len() == contents.len() => {
                    self.driver.upload(ARRAY_BUFFER, Fill::Replace { usage }, bytes)
                }
                _ => {
                    if let Some(usage) = usage {
                        self.driver.allocate(ARRAY_BUFFER, contents.len(), usage);
                    }
                    if !bytes.is_empty() {
                        self.driver.upload(ARRAY_BUFFER, Fill::At { offset: written.start }, bytes);
                    }
                }
            }
            self.state.share.tell_others(Notice::Edited);
        }
        self.journal.uploads = uploads;
    }

    /// Makes the driver's state what the program has asked for.
    #[inline]
    pub fn settle(&mut self) {
        if !self.journal.is_empty() {
            self.send_all();
        }
        self.state.share.mailbox.end_holding();
    }

    fn send_all(&mut self) {
        self.send_uploads();
        self.journal.start_batch(self.state);
        while let Some(&(id, _)) = self.journal.unsent.first() {
            self.send(Row::PROGRAM.slot(), id.binding(self.state.programs[id].name));
            self.send_uniforms_of(id);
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
        for (slot, _) in self.journal.slots.drain(..) {
            self.state[slot].pending = 0;
        }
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
