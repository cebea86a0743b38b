//! Brings the shadow state up to date with a call that the fast path could not settle, once it has been forwarded.

use super::parameters::Parameter;
use super::{
    Buffers, Change, Inventory, Knowledge, Notice, Objects, Repeat, State, VertexArray, current_matrix, query,
};
use crate::gl::enums::{self, *};
use crate::gl::{
    AnyCommand, BufferOp, BufferRef, Check, Command, Driver, Family, Known, LiveCall, ObjectKind, Owner, Row,
    Setter, Setters, StackOp, Write, first_level,
};

impl State {
    /// Tells whether the call repeated what the program had last given.
    pub fn follow_setter(&mut self, driver: &mut Driver, call: LiveCall, setters: Setters) -> bool {
        let mut writes = std::mem::take(&mut self.writes);
        let visit = |write, setter| writes.push((write, setter));
        setters.for_each_write(call.command(), call.args(), &call, &self.selectors(), visit);
        self.note_named_buffers(call, &writes);
        self.has_untracked_attributes |= setters.all[0].possible_row() == Some(Row::ATTRIBUTE_ENABLED)
            && writes.iter().any(|(write, _)| write.is_err());
        let mut is_proved = true;
        for (write, setter) in &writes {
            if let Ok(write) = write {
                self.prepare_for(driver, setter, write);
            }
            is_proved &= write.is_ok_and(|write| self.is_proved(setter, &write, call));
        }
        let mut is_repeat = !writes.is_empty();
        for (write, setter) in &writes {
            is_repeat &= match write {
                Ok(write) => self.follow_write(setter, write, is_proved, call),
                Err(row) => {
                    self.forget_row(*row);
                    false
                }
            };
        }
        self.follow_modes(call, setters, &writes);
        writes.clear();
        self.writes = writes;
        is_repeat
    }

    /// Whatever is handed a buffer that is not bound to a plain target may write it, now or later.
    fn note_named_buffers(&mut self, call: LiveCall, writes: &[(Result<Write, Row>, &Setter)]) {
        let row_of =
            |(write, _): &(Result<Write, Row>, _)| write.map_or_else(|row| row, |write| write.slot.row);
        if writes.is_empty() || writes.iter().any(|write| row_of(write).info().gpu_writes) {
            self.make_named_buffers_volatile(call);
        }
    }

    pub fn make_named_buffers_volatile(&mut self, call: LiveCall) {
        call.for_each_object(|kind, name| {
            if kind == ObjectKind::Buffer && name != 0 {
                self.share.objects().buffers.make_volatile(name);
                self.share.tell_others(Notice::Edited);
            }
        });
    }

    /// Finds out what the checks need. A bind that turns out to have worked shows that its object exists, which
    /// proves every later bind of it.
    fn prepare_for(&mut self, driver: &mut Driver, setter: &Setter, write: &Write) {
        let (slot, name) = (write.slot, write.value.first());
        self.mark_used(slot);
        let Some(kind) = slot.row.info().object.filter(|_| !write.value.is_digest()) else { return };
        match kind {
            ObjectKind::Buffer if name == 0 => self.reads_program_memory |= setter.reads_array_buffer(),
            _ if name == 0 => {}
            ObjectKind::Buffer => _ = self.confirm_buffer(driver, name),
            ObjectKind::Texture
                if slot.row != Row::IMAGE_UNIT && self.share.texture_target(name, true).is_none() =>
            {
                let is_selected = self.get(Row::ACTIVE_TEXTURE.slot()) == Some(slot.index.into());
                let is_bound = is_selected
                    && query(driver, &self.device, slot).is_some_and(|bound| bound[0] == u64::from(name));
                if is_bound && driver.IsTexture(name) != 0 {
                    self.share.objects().add_texture(name, slot.row);
                }
            }
            ObjectKind::Sampler if driver.IsSampler(name) != 0 => {
                _ = self.share.objects().samplers.insert(name)
            }
            ObjectKind::Renderbuffer if driver.IsRenderbuffer(name) != 0 => {
                self.share.objects().renderbuffers.insert(name);
            }
            ObjectKind::Framebuffer if driver.IsFramebuffer(name) != 0 => _ = self.framebuffers.insert(name),
            ObjectKind::VertexArray if driver.IsVertexArray(name) != 0 => _ = self.arrays.find_or_add(name),
            _ => {}
        }
    }

    fn is_proved(&self, setter: &Setter, write: &Write, call: LiveCall) -> bool {
        let row = write.slot.row;
        let has_its_owner = match row.owner {
            // The other targets take only some of the values.
            Owner::Texture => {
                let plain = [Row::TEXTURE_2D, Row::TEXTURE_CUBE_MAP, Row::TEXTURE_2D_ARRAY, Row::TEXTURE_3D];
                self.share
                    .texture_target(write.slot.owner, true)
                    .is_some_and(|target| plain.contains(&target))
            }
            Owner::Sampler => self.share.objects().samplers.contains(&write.slot.owner),
            _ => true,
        };
        setter.is_provable
            && write.is_exact
            && has_its_owner
            && !setter.checks(row).is_empty()
            && !self.may_refuse_a_repeat(setter, row, call.args())
            && self.failed_check::<AnyCommand>(setter, write, true).is_none()
    }

    /// Whether a call that was not proved has probably failed. The checks know only the usual enums.
    fn seems_refused(&self, setter: &Setter, write: &Write, call: LiveCall) -> bool {
        let is_refused = |(check, value)| match check {
            Check::Stride => (value as i32) < 0,
            Check::OneOf(_)
            | Check::BlendFactor
            | Check::SourceFactor
            | Check::BlendEquation
            | Check::AttributeType
            | Check::MatrixMode => value < NEVER || enums::name(value).is_none(),
            // A compatibility context takes client memory in any vertex array.
            Check::Source => !self.is_editable(VertexArray(write.slot.owner)),
            _ => true,
        };
        self.may_refuse_a_repeat(setter, write.slot.row, call.args())
            || !write.value.is_digest()
                && self.failed_check::<AnyCommand>(setter, write, true).is_some_and(is_refused)
    }

    /// Tells whether it is a repeat.
    fn follow_write(&mut self, setter: &Setter, write: &Write, is_proved: bool, call: LiveCall) -> bool {
        let (slot, row) = (write.slot, write.slot.row);
        let object = row.info().object;
        let value = self.stored_value(object, write.value, true);
        let knowledge = match value {
            Some(_) if is_proved && object == Some(ObjectKind::Texture) && self.shared_storage => {
                Knowledge::Stale
            }
            Some(_) if is_proved => Knowledge::Set,
            Some(_) if !self.seems_refused(setter, write, call) => Knowledge::Claimed,
            _ => Knowledge::Unknown,
        };
        if !matches!(row.owner, Owner::Context | Owner::VertexArray) {
            let is_repeat = self.parameter_repeat(setter, write) != Repeat::No;
            self.set_parameter(Parameter { slot, value: write.value, knowledge });
            return is_repeat;
        }
        let Some(value) = value.filter(|_| knowledge >= Knowledge::Claimed) else {
            self[slot].limit(Knowledge::Unknown);
            if row.per.starts_with_all() && slot.index > 0 {
                self[row.slot()].limit(Knowledge::Lost);
            }
            self.undo_tags(slot);
            return false;
        };
        let is_indexed = row.per.starts_with_all() && slot.index > 0;
        let all = self[row.slot().of(slot.owner)];
        let old = if is_indexed && all.knowledge != Knowledge::Lost { all } else { self[slot] };
        let is_repeat = old.value == value && old.knowledge.is_from_the_program();
        if is_repeat && write.is_exact && old.knowledge > knowledge {
            return true;
        }
        if is_indexed && all.knowledge != Knowledge::Lost {
            self.mark_used(row.at(u32::from(self.device.indices(row)) - 1));
            for index in 1..self.used_indices(row) {
                self[row.at(index)] = all;
            }
            self[row.slot()].knowledge = Knowledge::Lost;
        }
        if !is_repeat {
            self.undo_tags(slot);
        }
        // This makes room for a rare row of a vertex array.
        self[slot].value = value;
        self.store(setter, Change { slot, value, knowledge, repeat: Repeat::No, is_proved });
        is_repeat
    }

    /// A mode goes off only when a call is seen to give all of its row the default.
    fn follow_modes(&mut self, call: LiveCall, setters: Setters, writes: &[(Result<Write, Row>, &Setter)]) {
        for row in setters.possible_rows(call.args()) {
            let Some(mode) = row.info().mode else { continue };
            let is_default = |(write, _): &&(Result<Write, Row>, _)| {
                write.is_ok_and(|write| {
                    write.slot.row == row && Some(&write.fields[..1]) == row.info().default
                })
            };
            let defaults = writes.iter().filter(is_default).count();
            if defaults < writes.len() || writes.is_empty() {
                self.modes.set(mode, true);
            } else if defaults == usize::from(self.device.indices(row)) {
                self.modes.set(mode, false);
            }
        }
    }

    /// Between Begin and End, a call gives one vertex its value and leaves that as the current one.
    #[inline(always)]
    pub fn follow_vertex_attribute<K: Known>(&mut self, call: LiveCall, setter: &Setter) {
        let slot = setter.sole_slot::<K>(call.args(), &self.used_selectors(false));
        if let Some(slot) = slot {
            self[slot].knowledge = Knowledge::Unknown;
        }
    }

    pub fn follow_stack(&mut self, op: StackOp) {
        match op {
            StackOp::PushMatrix | StackOp::PopMatrix => {
                let matrix = current_matrix(&self.selectors());
                if let Some(matrix) = matrix {
                    self.mark_used(matrix);
                    self.move_matrix_stack(op, matrix);
                }
            }
            StackOp::PopAttrib => self.forget_server_rows(),
            StackOp::PopClientAttrib => self.forget_client_rows(),
            StackOp::PushAttrib | StackOp::PushClientAttrib => {}
        }
    }

    /// `result` is what the call returned. Gives the length and the access of a mapping that it made.
    pub fn follow_buffer(
        &mut self,
        driver: &mut Driver,
        call: LiveCall,
        (op, which): (BufferOp, BufferRef),
        result: u64,
    ) -> Option<(usize, u32)> {
        let args = call.args();
        let name = match which {
            BufferRef::Bound(at)
                if Family::BUFFER.row(args.uint(at.into())).is_none_or(|row| !self.device.has_row(row)) =>
            {
                // No buffer that the proxy has a copy of was bound to such a target.
                Some(0)
            }
            BufferRef::Bound(at) => self.learn_bound_buffer(driver, args.uint(at.into())),
            BufferRef::Named(at) => Some(args.uint(at.into())),
        };
        self.follow_upload(call, op, name, result != 0);
        let name = name
            .filter(|&name| name != 0 && result != 0 && matches!(op, BufferOp::Map | BufferOp::MapRange))?;
        let size_of = |driver: &mut Driver| Some(driver.buffer_value(ARRAY_BUFFER, BUFFER_SIZE) as usize);
        let size = if op == BufferOp::Map { with_buffer(driver, name, size_of).unwrap_or(0) } else { 0 };
        let mut objects = self.share.objects();
        objects.buffers.note_mapping(name, op, args, result as usize, size);
        let mapping = &objects.buffers.mappings[&name];
        if mapping.is_streamed() {
            (self.reads_program_memory, self.has_streams) = (true, true);
            self.share.tell_others(Notice::Streamed);
        }
        Some((mapping.length, mapping.access))
    }

    /// `name` is `None` if the target's binding is not known.
    #[inline]
    pub fn follow_upload(&mut self, call: LiveCall, op: BufferOp, name: Option<u32>, succeeded: bool) {
        // Counting primitives and bytes can take reading a draw's indices.
        let counts_indices = (self.reads_program_memory || self.modes.has_ever_restarted())
            && call.args().uint(0) == ELEMENT_ARRAY_BUFFER;
        let keeps_copy = self.keeps_copies || counts_indices;
        let Objects { buffers, inventory, .. } = &mut *self.share.objects();
        if let Some(name) = name.filter(|_| matches!(op, BufferOp::Data | BufferOp::Storage)) {
            inventory.follow_buffer(name, call.args());
        }
        // Where a buffer cannot be read back, recording needs every copy.
        let is_idle =
            |name| !counts_indices && Buffers::can_read_back(&self.device) && buffers.has_idle_copy(name);
        let keeps_copy = keeps_copy && !name.is_some_and(is_idle);
        if !name.is_some_and(|name| keeps_copy && buffers.copy_upload(op, name, call)) {
            buffers.note_uncopied(op, name, succeeded);
            if let Some(name) = name.filter(|_| !self.keeps_copies && !counts_indices) {
                buffers.allow_readback(name);
            }
        }
        self.share.tell_others(Notice::Edited);
    }

    /// Keeps what a call gives a texture or a renderbuffer.
    pub fn follow_texture_storage(&mut self, driver: &mut Driver, call: LiveCall) {
        if call.args().0.iter().any(|&word| matches!(word as u32, BGRA | BGR | BGRA8_EXT)) {
            self.share.objects().has_bgra_textures = true;
        }
        if Inventory::follows(call.command(), call.args()) {
            let name = Inventory::subject(call.command(), call.args(), |kind, target| match kind {
                ObjectKind::Renderbuffer => Some(self.learn(driver, Row::RENDERBUFFER.slot())?.first()),
                _ => self.learn_bound_texture(driver, Family::TEXTURE.row(target)?),
            });
            self.share.objects().inventory.follow(call.command(), call.args(), name);
        }
        let Some(level) = first_level(call.command(), call.args()) else { return };
        let target = match call.args().uint(0) {
            name if call.command().core() == Command::TextureStorage2D => {
                return self.set_first_level(name, level);
            }
            TEXTURE_2D => Row::TEXTURE_2D,
            TEXTURE_CUBE_MAP | TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z => {
                Row::TEXTURE_CUBE_MAP
            }
            _ => return,
        };
        if let Some(name) = self.learn_bound_texture(driver, target) {
            self.set_first_level(name, level);
        }
    }

    fn set_first_level(&mut self, name: u32, level: [u32; 3]) {
        if let Some(texture) = self.share.objects().textures.get_mut(&name) {
            texture.first_level = Some(level);
        }
    }

    /// After `glCreateVertexArrays`, whose arrays can be edited by name at once.
    pub fn follow_new_arrays(&mut self, call: LiveCall) {
        let args = call.args();
        // SAFETY: the call has just written this many names there.
        for name in unsafe { args.array(1, args.int(0)) } {
            self.arrays.find_or_add(name);
        }
    }

    /// After `glCreateTextures`, which gives them their target at once.
    pub fn follow_new_textures(&mut self, driver: &mut Driver, call: LiveCall) {
        let args = call.args();
        let Some(target) = Family::TEXTURE.row(args.uint(0)).filter(|&row| self.device.has_row(row)) else {
            return;
        };
        // SAFETY: the call has just written this many names there.
        for name in unsafe { args.array(2, args.int(1)) } {
            if driver.IsTexture(name) != 0 {
                self.share.objects().add_texture(name, target);
            }
        }
    }
}

/// Works with a buffer bound to `GL_ARRAY_BUFFER`, if it is a buffer. The driver must be up to date.
pub fn with_buffer<R>(
    driver: &mut Driver,
    name: u32,
    work: impl FnOnce(&mut Driver) -> Option<R>,
) -> Option<R> {
    if driver.IsBuffer(name) == 0 {
        return None;
    }
    let before = driver.integer(ARRAY_BUFFER_BINDING);
    driver.BindBuffer(ARRAY_BUFFER, name);
    let result = work(driver);
    driver.BindBuffer(ARRAY_BUFFER, before);
    result
}
