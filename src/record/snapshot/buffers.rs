//! Buffers, and the objects that hold them: vertex arrays and transform feedback objects. Queries too.

use super::Snapshot;
use crate::gl::enums::*;
use crate::gl::{Command, Family, ObjectKind, Owner, Row, Since};
use crate::record::call::{Arg, args};
use crate::record::keep::{Keeper, archive_of};
use crate::record::mappings::{is_watched, mapping_of, read_bound_buffer};
use crate::state::{Saved, VertexArray};

const UNREADABLE: &str = "the contents of buffers that this driver cannot read back";

impl Snapshot<'_> {
    pub(super) fn buffers(&mut self, keeper: &Keeper) {
        let known: Vec<_> = self.state.share.objects().buffers.names().collect();
        for name in self.names(keeper, ObjectKind::Buffer, known) {
            self.emit_name(Command::GenBuffers, name);
            self.apply(Command::BindBuffer, &[ARRAY_BUFFER, name]);
            self.buffer(name);
        }
    }

    fn buffer(&mut self, name: u32) {
        let has_storage = self.has(Command::BufferStorage);
        let mut ask = |name| self.driver.buffer_value(ARRAY_BUFFER, name);
        let (command, flags) = if has_storage && ask(BUFFER_IMMUTABLE_STORAGE) != 0 {
            (Command::BufferStorage, ask(BUFFER_STORAGE_FLAGS))
        } else {
            (Command::BufferData, ask(BUFFER_USAGE))
        };
        let size = ask(BUFFER_SIZE) as usize;
        let mapped = mapping_of(&mut (&mut *self.state, &mut *self.driver), name);
        let is_all_mapped = mapped.as_ref().is_some_and(|mapped| mapped.memory.len() == size);
        // What is used of it will be recorded then.
        let is_streamed = is_all_mapped && mapped.as_ref().is_some_and(|mapped| is_watched(mapped.access));
        let contents = if is_streamed || !self.recorder.session.options.payloads {
            None
        } else {
            self.contents(name, size)
        };
        // Outside a persistent mapping, GL can give nothing of a buffer while it is mapped.
        // SAFETY: the driver has just said that this is mapped.
        let through_mapping = mapped
            .as_ref()
            .filter(|_| is_all_mapped && !is_streamed)
            .map(|mapped| unsafe { &*mapped.memory });
        let data = contents.as_deref().or(through_mapping).filter(|_| self.recorder.session.options.payloads);
        let kept = archive_of(&self.group).buffers.get(&name).filter(|kept| !kept.are_outdated).cloned();
        match kept.filter(|_| data.is_none()) {
            Some(kept) => kept.all.iter().for_each(|upload| self.emit_kept(&upload.calls)),
            None => {
                self.emit(command, &args![ARRAY_BUFFER, size, data.map_or(Arg::Word(0), Arg::Data), flags]);
                if data.is_none() && size > 0 && !is_streamed {
                    self.lack(ObjectKind::Buffer, name, UNREADABLE);
                }
            }
        }
        match mapped {
            Some(mapped) if self.has(Command::MapBufferRange) => {
                let access = mapped.access & !(MAP_INVALIDATE_BUFFER_BIT | MAP_INVALIDATE_RANGE_BIT);
                self.emit(
                    Command::MapBufferRange,
                    &args![ARRAY_BUFFER, mapped.offset, mapped.memory.len(), access],
                );
            }
            Some(_) => self.emit(Command::MapBuffer, &args![ARRAY_BUFFER, WRITE_ONLY]),
            None => {}
        }
    }

    fn contents(&mut self, name: u32, size: usize) -> Option<Vec<u8>> {
        let copy = self
            .state
            .share
            .objects()
            .buffers
            .contents(name)
            .filter(|copy| copy.len() == size)
            .map(<[u8]>::to_vec);
        copy.or_else(|| read_bound_buffer(self.driver, &self.state.device, ARRAY_BUFFER, 0..size))
    }

    pub(super) fn vertex_arrays(&mut self, keeper: &Keeper) {
        let default = self.state.is_editable(VertexArray::DEFAULT).then_some(0);
        let known: Vec<_> = self.state.arrays.iter().map(|(name, _)| name).collect();
        for name in self.names(keeper, ObjectKind::VertexArray, known).into_iter().chain(default) {
            if name != 0 {
                self.emit_name(Command::GenVertexArrays, name);
            }
            if self.state.device.has_row(Row::VERTEX_ARRAY) {
                crate::record::ask::make(self.driver, Command::BindVertexArray, &[name]);
            }
            if name != 0 || self.moved_rows.contains(&Row::VERTEX_ARRAY) {
                self.emit(Command::BindVertexArray, &args![name]);
            }
            self.vertex_array(name);
        }
    }

    fn vertex_array(&mut self, name: u32) {
        let device = &self.state.device;
        // The separate formats say nothing new until the program has used them.
        let is_separate = |row: Row| row.tag == Row::ATTRIBUTE_FORMAT.tag;
        let has_separate_formats = self.state.used_rows().any(|(row, _)| is_separate(row))
            || ["VertexBuffer", "AttribFormat", "AttribBinding"].iter().any(|part| self.has_called(part));
        let rows = Row::all()
            .filter(|&row| row.owner == Owner::VertexArray && (has_separate_formats || !is_separate(row)));
        let mut slots: Vec<_> = Saved::slots(device, rows.clone()).collect();
        for row in rows.filter(|&row| row.per == crate::gl::Per::Attribute && device.has_row(row)) {
            slots.extend((device.indices(row).into()..device.vertex_attributes).map(|index| row.at(index)));
        }
        let saved = Saved::take(self.driver, device, slots.into_iter())
            .without_defaults(|slot| name == 0 && self.pushed_slots.contains(&slot))
            .filter(|slot, fields| match slot.row {
                // A binding with no buffer holds a client array's address, which only the classic call can give.
                row if row == Row::VERTEX_BUFFER => fields[0] != 0,
                row if row == Row::ATTRIBUTE_POINTER => !has_separate_formats || fields[0] == 0,
                row if row == Row::ATTRIBUTE_DIVISOR => {
                    !has_separate_formats || !device.has_row(Row::BINDING_DIVISOR)
                }
                row if row == Row::ATTRIBUTE_BINDING => fields[0] != u64::from(slot.index),
                _ => true,
            });
        self.emit_saved(&saved);
        self.moved_rows.insert(Row::ARRAY_BUFFER);
        for (_, fields) in saved.values().filter(|(slot, _)| slot.row.info().object.is_some()) {
            let buffer = fields[0] as u32;
            if buffer != 0 && self.driver.IsBuffer(buffer) == 0 {
                self.lack(
                    ObjectKind::VertexArray,
                    name,
                    "buffers that were deleted while a vertex array used them",
                );
            } else if self.recorder.missing.objects.contains_key(&(ObjectKind::Buffer, buffer)) {
                self.lack(ObjectKind::VertexArray, name, UNREADABLE);
            }
        }
        if self.is(Since::desktop(43))
            && (self.has_called("AttribLPointer") || self.has_called("AttribLFormat"))
        {
            self.double_attributes();
        }
    }

    /// The table cannot ask which attributes keep their doubles.
    fn double_attributes(&mut self) {
        for index in 0..self.state.device.vertex_attributes {
            let [is_long, size, offset] =
                [VERTEX_ATTRIB_ARRAY_LONG, VERTEX_ATTRIB_ARRAY_SIZE, VERTEX_ATTRIB_RELATIVE_OFFSET]
                    .map(|name| self.ask(Command::GetVertexAttribiv, &[index, name]));
            if is_long != 0 {
                self.emit(Command::VertexAttribLFormat, &args![index, size, DOUBLE, offset]);
            }
        }
    }

    pub(super) fn transform_feedbacks(&mut self, keeper: &Keeper) {
        if self.state.modes.may_be(crate::gl::Mode::TransformFeedback) {
            return self.gap("transform feedback that is still running");
        }
        if !self.state.device.has_row(Row::TRANSFORM_FEEDBACK) {
            return;
        }
        if self.has_called("BeginTransformFeedback") {
            let draws = [
                Command::DrawTransformFeedback,
                Command::DrawTransformFeedbackInstanced,
                Command::DrawTransformFeedbackStream,
                Command::DrawTransformFeedbackStreamInstanced,
            ];
            self.recorder
                .missing
                .commands
                .extend(draws.map(|draw| (draw, "the vertex count of transform feedback")));
        }
        let names = self.names(keeper, ObjectKind::TransformFeedback, []);
        let default = (!names.is_empty()).then_some(0);
        for name in names.into_iter().chain(default) {
            if name != 0 {
                self.emit_name(Command::GenTransformFeedbacks, name);
            }
            self.apply(Command::BindTransformFeedback, &[TRANSFORM_FEEDBACK, name]);
            let slots = Saved::slots(
                &self.state.device,
                Family::INDEXED_BUFFER.row(TRANSFORM_FEEDBACK_BUFFER).into_iter(),
            );
            let saved = Saved::take(self.driver, &self.state.device, slots).without_defaults(|_| false);
            self.emit_saved(&saved);
        }
    }

    /// An earlier query changes the picture only by making a conditional draw pass nothing. One that does not exist
    /// leaves the draws unconditional, as one that has passed samples does.
    pub(super) fn queries(&mut self, keeper: &Keeper) {
        if !self.has_called("BeginConditionalRender") {
            return;
        }
        let targets = [SAMPLES_PASSED, ANY_SAMPLES_PASSED, ANY_SAMPLES_PASSED_CONSERVATIVE];
        if !self.is(Since::desktop(45)) {
            self.recorder
                .missing
                .commands
                .insert(Command::BeginConditionalRender, "the results of any queries");
            return;
        }
        let running = [targets[0], targets[1], targets[2], TIME_ELAPSED, PRIMITIVES_GENERATED]
            .map(|target| self.ask(Command::GetQueryiv, &[target, CURRENT_QUERY]));
        for name in
            self.names(keeper, ObjectKind::Query, []).into_iter().filter(|name| !running.contains(name))
        {
            let target = self.ask(Command::GetQueryObjectuiv, &[name, QUERY_TARGET]);
            if targets.contains(&target) && self.ask(Command::GetQueryObjectuiv, &[name, QUERY_RESULT]) == 0 {
                self.emit_name(Command::GenQueries, name);
                self.emit(Command::BeginQuery, &args![target, name]);
                self.emit(Command::EndQuery, &args![target]);
            }
        }
    }
}
