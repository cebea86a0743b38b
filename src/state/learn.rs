//! Fills gaps in the shadow state by asking the driver, which must have all that the program has asked for.

use super::{Knowledge, State, VertexArray, query};
use crate::gl::enums::*;
use crate::gl::{
    AnyCommand, Driver, Effect, LiveCall, ObjectKind, Owner, Row, Rows, Setter, Slot, StackOp, Value,
};

impl State {
    /// The value of a slot, asked for if need be. A vertex array's slot must be in the bound one.
    #[inline]
    pub fn learn(&mut self, driver: &mut Driver, slot: Slot) -> Option<Value> {
        if matches!(self[slot].knowledge, Knowledge::Unknown | Knowledge::Claimed) {
            self.ask(driver, slot);
        }
        self[slot].known()
    }

    #[cold]
    fn ask(&mut self, driver: &mut Driver, slot: Slot) {
        let Some(value) = self.answer(driver, slot) else { return };
        let info = slot.row.info();
        self.mark_used(slot);
        self.live_tags |= slot.row.tag;
        if let Some(mode) = info.mode.filter(|_| self.device.indices(slot.row) <= 1) {
            self.modes.set(mode, info.default != Some(&[value.0]));
        }
        if slot.row == Row::ATTRIBUTE_ENABLED {
            self.enabled_attributes |= value.first() << slot.index;
        }
        let cell = &mut self[slot];
        let confirms = cell.knowledge == Knowledge::Claimed && cell.value == value;
        (cell.value, cell.knowledge) = (value, if confirms { Knowledge::Stale } else { Knowledge::Learned });
    }

    fn answer(&mut self, driver: &mut Driver, slot: Slot) -> Option<Value> {
        let info = slot.row.info();
        if !self.device.has_row(slot.row) {
            return Some(Value(*info.default?.first()?, 0));
        }
        // Once formats are set apart from their buffers, the classic queries no longer describe them.
        // A divisor is its attribute's own again once that has been given a classic pointer.
        let is_classic = slot.row == Row::ATTRIBUTE_DIVISOR
            && self[VertexArray(slot.owner).pointer(slot.index.into())].knowledge == Knowledge::Set;
        if slot.row.owner == Owner::VertexArray && slot.row.undoes & self.live_tags != 0 && !is_classic {
            return None;
        }
        if let Some((selector, unit)) = slot.selection()
            && self.learn(driver, selector.slot())?.first() != unit
        {
            return None;
        }
        let answer = query(driver, &self.device, slot)?;
        let (value, _) = Value::pack::<AnyCommand>(info.fields, answer.first_chunk()?);
        let name = value.first();
        // Another context may have deleted what is bound, and then it could not be bound again.
        let exists = match info.object {
            Some(ObjectKind::VertexArray) => {
                let array = self.arrays.find_or_add(name);
                self.refresh_array(array);
                return Some(self.arrays.binding(array));
            }
            _ if name == 0 => true,
            Some(ObjectKind::Program) => {
                return Some(self.introspect(driver, name).map_or(value, |id| id.binding(name)));
            }
            Some(ObjectKind::Texture) => driver.IsTexture(name) != 0,
            Some(ObjectKind::Sampler) => driver.IsSampler(name) != 0,
            Some(ObjectKind::Buffer) => self.confirm_buffer(driver, name),
            _ => true,
        };
        (exists && value.unpack(info.fields) == answer[..7]).then_some(value)
    }

    /// Whether a name belongs to a buffer that has not been deleted.
    pub(super) fn confirm_buffer(&mut self, driver: &mut Driver, name: u32) -> bool {
        if self.share.can_bind_buffer(name, false, true) {
            return true;
        }
        let exists = driver.IsBuffer(name) != 0;
        if exists {
            self.share.objects().buffers.note_exists(name);
        }
        exists
    }

    /// The buffer bound to a target, unless the context does not have that target.
    #[inline]
    pub fn learn_bound_buffer(&mut self, driver: &mut Driver, target: u32) -> Option<u32> {
        if target == ELEMENT_ARRAY_BUFFER {
            self.learn(driver, Row::VERTEX_ARRAY.slot());
        }
        self.learn(driver, self.buffer_slot(target)?).map(Value::first)
    }

    /// The active unit's texture for a target.
    pub fn learn_bound_texture(&mut self, driver: &mut Driver, target: Row) -> Option<u32> {
        let unit = self.learn(driver, Row::ACTIVE_TEXTURE.slot())?.first();
        if unit >= self.device.indices(target).into() {
            return None;
        }
        self.learn(driver, target.at(unit)).map(Value::first)
    }

    /// The bound vertex array, if it is one that can be drawn from.
    pub fn learn_vertex_array(&mut self, driver: &mut Driver) -> Option<VertexArray> {
        self.learn(driver, Row::VERTEX_ARRAY.slot());
        self.vertex_array().filter(|&array| self.is_editable(array))
    }

    /// Learns the bindings that decide which slot or object a call writes.
    pub fn learn_selectors(&mut self, driver: &mut Driver, call: LiveCall, effect: Effect) {
        let args = call.args();
        match effect {
            Effect::Set(setters) => {
                for row in setters.possible_rows(args).take(2) {
                    self.learn_selectors_of(driver, call, &setters.all[0], row);
                }
            }
            Effect::Stack(StackOp::PushMatrix | StackOp::PopMatrix) => self.learn_matrix_selectors(driver),
            Effect::Delete(_) => _ = self.learn(driver, Row::VERTEX_ARRAY.slot()),
            Effect::Uniform(crate::gl::UniformSetter { named, .. }) | Effect::WideUniform { named } => {
                if named {
                    self.introspect(driver, args.uint(0));
                } else {
                    self.learn(driver, Row::PROGRAM.slot());
                }
            }
            _ => {}
        }
    }

    fn learn_matrix_selectors(&mut self, driver: &mut Driver) {
        self.learn(driver, Row::ACTIVE_TEXTURE.slot());
        self.learn(driver, Row::MATRIX_MODE.slot());
    }

    fn learn_selectors_of(&mut self, driver: &mut Driver, call: LiveCall, setter: &Setter, row: Row) {
        let args = call.args();
        if let Some(selector) = row.per.selector() {
            self.learn(driver, selector.slot());
        }
        if setter.rows == Rows::ByMatrixMode || row == Row::MATRIX_MODE {
            self.learn_matrix_selectors(driver);
        }
        if let Some(target) = setter.edited_target(args) {
            self.learn_bound_texture(driver, target);
        }
        match (row.owner, setter.named_owner(args)) {
            // After `glIsVertexArray`, Mesa accepts a name that was never bound, so the driver is not asked.
            (Owner::VertexArray, Some(name)) => {
                if let Some(array) = self.arrays.find(name) {
                    self.refresh_array(array);
                }
            }
            (Owner::VertexArray, None) => {
                self.learn(driver, Row::VERTEX_ARRAY.slot());
                self.learn(driver, Row::ARRAY_BUFFER.slot());
            }
            (Owner::Sampler, Some(name)) if driver.IsSampler(name) != 0 => {
                _ = self.share.objects().samplers.insert(name)
            }
            (Owner::DrawFramebuffer, None) => _ = self.learn(driver, Row::DRAW_FRAMEBUFFER.slot()),
            (Owner::ReadFramebuffer, None) => _ = self.learn(driver, Row::READ_FRAMEBUFFER.slot()),
            _ if row == Row::PROGRAM && args.uint(0) != 0 => _ = self.introspect(driver, args.uint(0)),
            _ => {}
        }
    }
}
