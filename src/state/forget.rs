//! Drops what can no longer be proved.

use super::{Cell, Executed, Knowledge, Notice, State, VertexArray};
use crate::gl::{Family, LiveCall, ObjectKind, Owner, Row, Setters, Slot};

impl State {
    /// Visits the context's used cells, in the rows that `wanted` picks.
    fn for_each_cell(&mut self, wanted: impl Fn(Row) -> bool, mut visit: impl FnMut(&mut Cell)) {
        for &row in self.used_rows.iter().filter(|&&row| row.owner == Owner::Context && wanted(row)) {
            self.cells[row.first_cell.into()..][..self.used[row.id()].into()].iter_mut().for_each(&mut visit);
        }
    }

    #[inline]
    fn limit_row(&mut self, row: Row, level: Knowledge) {
        for cell in &mut self.cells[row.first_cell.into()..][..self.used[row.id()].into()] {
            cell.limit(level);
        }
    }

    /// After a call that may have written any of a row's slots.
    pub fn forget_row(&mut self, row: Row) {
        match row.owner {
            Owner::Context => {
                self.limit_row(row, Knowledge::Unknown);
                self.undo_tags(row.slot());
            }
            Owner::VertexArray => {
                self.mark_used(row.at(u32::from(row.per.capacity()) - 1));
                self.live_tags |= row.tag;
                self.forget_arrays();
            }
            _ => self.forget_parameters(),
        }
        if let Some(mode) = row.info().mode {
            self.modes.set(mode, true);
        }
    }

    /// After a setter that may have been compiled, executed, both or neither.
    pub fn forget_setter(&mut self, call: LiveCall, setters: Setters) {
        let mut is_plain = false;
        for row in setters.possible_rows(call.args()) {
            self.forget_row(row);
            is_plain = !row.info().gpu_writes;
        }
        self.reads_program_memory |= setters.all[0].reads_array_buffer();
        if !is_plain {
            self.make_named_buffers_volatile(call);
        }
    }

    /// Forgets the rows that a write to this slot changes too.
    pub(super) fn undo_tags(&mut self, slot: Slot) {
        let tags = slot.row.undoes & self.live_tags;
        let is_undone = |row: Row| row.tag & tags != 0;
        if tags == 0 {
            return;
        }
        if slot.row.owner == Owner::VertexArray {
            self.for_each_array_cell(VertexArray(slot.owner), is_undone, |cell| {
                cell.limit(Knowledge::Unknown)
            });
        } else {
            self.for_each_cell(is_undone, |cell| cell.limit(Knowledge::Unknown));
            self.live_tags &= !tags;
        }
    }

    /// Materials can be set between Begin and End, and can follow the colour.
    #[inline(always)]
    pub fn forget_materials(&mut self) {
        if self.live_tags & Family::MATERIAL.rows[0].tag != 0 {
            self.undo_tags(Row::CURRENT_COLOR.slot());
        }
    }

    /// What `glPopAttrib` can restore.
    pub fn forget_server_rows(&mut self) {
        // Neither does it restore the program.
        self.for_each_cell(
            |row| !row.info().is_client && row != Row::PROGRAM,
            |cell| cell.limit(Knowledge::Unknown),
        );
        self.forget_parameters();
        self.modes.doubt();
    }

    /// What `glPopClientAttrib` can restore.
    pub fn forget_client_rows(&mut self) {
        let is_restored =
            |row: Row| row.info().client_bits != 0 || row.info().is_client && row.info().mode.is_some();
        self.for_each_cell(is_restored, |cell| cell.limit(Knowledge::Unknown));
        self.forget_arrays();
        self.modes.doubt();
    }

    pub fn forget_arrays(&mut self) {
        self.arrays.forget_all();
        self.arrays_are_stale = true;
        if let Some(array) = self.vertex_array() {
            self.refresh_array(array);
        }
    }

    /// After a call that is not in the table of state, and that may have enabled fixed-function arrays.
    pub fn expect_fixed_arrays(&mut self) {
        for &row in Family::CLIENT_ARRAY.rows {
            self.mark_used(row.at(u32::from(row.per.capacity()) - 1));
        }
        self.reads_program_memory = true;
        self.forget_arrays();
    }

    /// After display lists have run.
    pub fn forget_what_lists_set(&mut self, executed: &Executed) {
        if executed.sets_anything {
            return self.forget_values();
        }
        if executed.pops_attributes {
            self.forget_server_rows();
        }
        for &row in &executed.rows {
            self.forget_row(row);
        }
    }

    /// After a call that is not modelled. Objects still exist, because every call that deletes one is modelled.
    pub fn forget_values(&mut self) {
        self.for_each_cell(|_| true, |cell| cell.limit(Knowledge::Unknown));
        self.forget_arrays();
        self.forget_uniform_values();
        self.forget_parameters();
        self.modes.doubt();
    }

    /// After calls that went unseen.
    pub fn forget_objects(&mut self) {
        self.forget_values();
        self.programs.clear();
        self.share.objects().doubt();
        self.framebuffers = Default::default();
        self.arrays.remove_all();
        self[Row::VERTEX_ARRAY.slot()].value = self.arrays.binding(VertexArray::DEFAULT);
    }

    /// Lets the next bind of each object through, since that is what makes another context's edit visible.
    pub fn expect_rebinds(&mut self) {
        let is_binding = |row: Row| row.info().object.is_some();
        self.for_each_cell(is_binding, |cell| cell.limit(Knowledge::Stale));
        if let Some(array) = self.vertex_array() {
            self.for_each_array_cell(array, is_binding, |cell| cell.limit(Knowledge::Stale));
        }
    }

    /// Programs repeat these after a resize or a change of framebuffer, to work around drivers.
    pub fn expect_viewport(&mut self) {
        self[Row::VIEWPORT.slot()].limit(Knowledge::Stale);
        self[Row::SCISSOR.slot()].limit(Knowledge::Stale);
    }

    /// After this context deletes an object.
    pub fn delete_object(&mut self, kind: ObjectKind, name: u32) {
        if name == 0 {
            return;
        }
        self.share.objects().remove(kind, name);
        self.parameters.remove(kind, name);
        match kind {
            ObjectKind::Framebuffer => _ = self.framebuffers.remove(&name),
            ObjectKind::VertexArray => self.arrays.remove(name),
            ObjectKind::TransformFeedback => self.undo_tags(Row::TRANSFORM_FEEDBACK.slot()),
            _ => {}
        }
        self.forget_bindings(kind, name, false);
        if kind.is_shared() {
            self.share.tell_others(Notice::Deleted(kind, name));
        }
    }

    /// Forgets the slots that may hold `name`. Where another context has deleted the object, it `lingers` here,
    /// while its name can be given to a new one.
    fn forget_bindings(&mut self, kind: ObjectKind, name: u32, lingers: bool) {
        let level = if lingers { Knowledge::Lost } else { Knowledge::Unknown };
        self.for_each_cell(
            |row| row.info().object == Some(kind),
            |cell| {
                if cell.knowledge < Knowledge::Claimed || cell.value.first() == name || cell.value.is_digest()
                {
                    cell.limit(level);
                }
            },
        );
        match kind {
            ObjectKind::Buffer => self.note_buffer_deletion(!lingers),
            ObjectKind::VertexArray => self.arrays_are_stale = true,
            _ => {}
        }
    }

    /// After this context links or deletes a program.
    pub fn forget_program(&mut self, name: u32) {
        let mut objects = self.share.objects();
        objects.programs.remove(&name);
        objects.parameters.remove(ObjectKind::Program, name);
        drop(objects);
        self.share.tell_others(Notice::ProgramReplaced(name));
        self.receive(Notice::ProgramReplaced(name));
    }

    pub fn receive(&mut self, notice: Notice) {
        match notice {
            Notice::Edited => {}
            Notice::Streamed => (self.reads_program_memory, self.has_streams) = (true, true),
            Notice::Deleted(kind, name) => self.forget_bindings(kind, name, true),
            Notice::ProgramReplaced(name) => {
                self.programs.remove(name);
                self.forget_bindings(ObjectKind::Program, name, false);
            }
            Notice::ProgramContested(name) => {
                if let Some(id) = self.programs.refresh(name) {
                    self.programs[id].contested = true;
                    self.programs[id].forget_all_values();
                }
            }
            Notice::Overflowed => {
                self.for_each_cell(
                    |row| row.info().object.is_some_and(ObjectKind::is_shared),
                    |cell| {
                        if cell.value.first() != 0 || cell.knowledge < Knowledge::Claimed {
                            cell.limit(Knowledge::Lost);
                        }
                    },
                );
                self.note_buffer_deletion(false);
                self.programs.clear();
                self[Row::PROGRAM.slot()].knowledge = Knowledge::Unknown;
                self.reads_program_memory = true;
            }
            Notice::Everything => self.forget_objects(),
        }
    }
}
