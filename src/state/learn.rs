//! Fills gaps in the model by asking the driver, with queries that cannot raise an error.
//!
//! Everything here needs the context to be current, and the driver to hold all that the program has asked for.

use super::slot::*;
use super::{Buffers, Notice, Setting, State};
use crate::gl::enums::*;
use crate::gl::{Args, Command, Driver, Effect, Scope, Setter};

impl State {
    /// The value of a slot, asked for if need be. An attribute's slot must be in the bound vertex array.
    ///
    /// # Safety
    /// See the module's note. The slot must be one that the context's version has.
    #[inline]
    pub unsafe fn learn(&mut self, driver: &mut Driver, slot: Slot) -> Option<Value> {
        if self[slot].knowledge == Knowledge::Unknown
            // SAFETY: passed on to the caller.
            && let Some(value) = unsafe { self.ask(driver, slot) }
        {
            (self[slot].value, self[slot].knowledge) = (value, Knowledge::Learned);
        }
        self[slot].known()
    }

    #[cold]
    unsafe fn ask(&mut self, driver: &mut Driver, slot: Slot) -> Option<Value> {
        // SAFETY: every name has one value, and exists wherever its slot does.
        unsafe {
            let value = match slot.describe() {
                Described::Capability(name) => driver.IsEnabled(name).into(),
                Described::Texture { unit, .. } | Described::Sampler { unit }
                    if self.learn(driver, Slot::ACTIVE_TEXTURE)?.first() != unit =>
                {
                    return None;
                }
                // Another context may have deleted what is bound, and then it could not be bound again.
                Described::Texture { target, .. } => Some(driver.integer(target.query))
                    .filter(|&name| name == 0 || driver.IsTexture(name) != 0)?,
                Described::Sampler { .. } => Some(driver.integer(SAMPLER_BINDING))
                    .filter(|&name| name == 0 || driver.IsSampler(name) != 0)?,
                Described::Buffer(target) => {
                    let name = driver.integer(target.query);
                    self.confirm_buffer(driver, name)?
                }
                Described::Elements(_) => {
                    let name = driver.integer(ELEMENT_ARRAY_BUFFER_BINDING);
                    self.confirm_buffer(driver, name)?
                }
                Described::Enabled(_, index) => driver.attribute(index, VERTEX_ATTRIB_ARRAY_ENABLED),
                Described::Divisor(index) if driver.can_call(Command::VertexAttribDivisor) => {
                    driver.attribute(index, VERTEX_ATTRIB_ARRAY_DIVISOR)
                }
                Described::Divisor(..) => 0,
                Described::Pointer(_, index) if !self.separate_formats => {
                    let [buffer, components, scalar, normalized, stride] = driver.attribute_layout(index);
                    let integer = self.device.version >= 30
                        && driver.attribute(index, VERTEX_ATTRIB_ARRAY_INTEGER) != 0;
                    let offset: usize = driver
                        .read(|gl, to| gl.GetVertexAttribPointerv(index, VERTEX_ATTRIB_ARRAY_POINTER, to));
                    let (normalized, buffer) = (normalized != 0, self.confirm_buffer(driver, buffer)?);
                    let format = AttributeFormat {
                        scalar: scalar as u16,
                        components: components as u8,
                        normalized,
                        integer,
                    };
                    let modelled = self.is_attribute_layout(components, scalar, integer, stride);
                    return modelled.then(|| AttributePointer { buffer, format, stride, offset }.pack());
                }
                Described::Pointer(..) => return None,
                Described::Single => return self.ask_single(driver, slot),
            };
            Some(Value::one(value))
        }
    }

    unsafe fn ask_single(&mut self, driver: &mut Driver, slot: Slot) -> Option<Value> {
        // SAFETY: every name has one value, and is asked for only where the context has the matching command.
        unsafe {
            Some(match slot {
                Slot::ACTIVE_TEXTURE => Value::one(driver.integer(ACTIVE_TEXTURE).wrapping_sub(TEXTURE0)),
                Slot::BLEND_FUNC => Value::of(
                    [BLEND_SRC_RGB, BLEND_DST_RGB, BLEND_SRC_ALPHA, BLEND_DST_ALPHA]
                        .map(|name| driver.integer(name)),
                ),
                Slot::BLEND_EQUATION => Value::of([
                    driver.integer(BLEND_EQUATION_RGB),
                    driver.integer(BLEND_EQUATION_ALPHA),
                    0,
                    0,
                ]),
                Slot::DRAW_FRAMEBUFFER if !driver.can_call(Command::CheckFramebufferStatus) => Value::one(0),
                Slot::DRAW_FRAMEBUFFER => Value::one(driver.integer(DRAW_FRAMEBUFFER_BINDING)),
                Slot::PROGRAM => {
                    let name = driver.integer(CURRENT_PROGRAM);
                    let id = if name == 0 { None } else { self.introspect(driver, name) };
                    id.map_or(Value::one(name), |id| id.binding(name))
                }
                Slot::VERTEX_ARRAY => {
                    let has_arrays = driver.can_call(Command::BindVertexArray);
                    let name = if has_arrays { driver.integer(VERTEX_ARRAY_BINDING) } else { 0 };
                    let array = match self.vertex_arrays.get(&name) {
                        _ if name == 0 => VertexArray::DEFAULT,
                        Some(&array) => array,
                        None => {
                            let array = self.add_vertex_array_block(name);
                            self.vertex_arrays.insert(name, array);
                            array
                        }
                    };
                    Value::indexed(name, array.0)
                }
                _ => return None,
            })
        }
    }

    /// Learns all that the model can hold of the bound vertex array's enabled attributes.
    ///
    /// # Safety
    /// See the module's note.
    #[cfg(feature = "trace")]
    pub unsafe fn learn_vertex_array(&mut self, driver: &mut Driver) -> Option<()> {
        // SAFETY: passed on to the caller.
        unsafe {
            self.learn(driver, Slot::VERTEX_ARRAY);
            let array = self.vertex_array().filter(|&array| self.is_editable(array))?;
            for index in 0..self.device.vertex_attributes.min(TRACKED_ATTRIBUTES) {
                if self.learn(driver, array.enabled(index))?.first() != 0 {
                    self.learn(driver, array.pointer(index));
                    self.learn(driver, array.divisor(index));
                }
            }
            self.learn(driver, array.elements()).map(drop)
        }
    }

    /// Gives the name back unless it belongs to a buffer that has been deleted.
    unsafe fn confirm_buffer(&mut self, driver: &mut Driver, name: u32) -> Option<u32> {
        if name != 0 && !self.buffers.can_bind(name, ARRAY_BUFFER) {
            // SAFETY: any name may be asked about.
            (unsafe { driver.IsBuffer(name) } != 0).then(|| self.buffers.note_exists(name))?;
        }
        Some(name)
    }

    /// The buffer bound to a target, unless that target is not tracked.
    ///
    /// # Safety
    /// See the module's note.
    #[inline]
    pub unsafe fn learn_bound_buffer(&mut self, driver: &mut Driver, target: u32) -> Option<u32> {
        // SAFETY: the slot is asked for only where the context accepts its target.
        unsafe {
            if target == ELEMENT_ARRAY_BUFFER {
                self.learn(driver, Slot::VERTEX_ARRAY);
            }
            let (slot, _) = self.buffer_slot(target).filter(|&(_, valid)| valid)?;
            self.learn(driver, slot).map(Value::first)
        }
    }

    /// Learns the bindings that decide which slot or object a call writes.
    ///
    /// # Safety
    /// See the module's note.
    pub unsafe fn learn_selectors(&mut self, driver: &mut Driver, effect: Effect, args: Args) {
        use Setter::*;
        // SAFETY: every context that is tracked has these slots.
        unsafe {
            match effect {
                Effect::Set(BindTexture) => _ = self.learn(driver, Slot::ACTIVE_TEXTURE),
                Effect::TexParameter => {
                    self.learn(driver, Slot::ACTIVE_TEXTURE);
                    if let Some((slot, _, true)) = self.texture_slot(args.uint(0)) {
                        self.learn(driver, slot);
                    }
                }
                Effect::Set(VertexAttribPointer | VertexAttribIPointer) => {
                    self.learn(driver, Slot::VERTEX_ARRAY);
                    self.learn(driver, Slot::ARRAY_BUFFER);
                }
                Effect::Set(
                    BindBuffer | EnableVertexAttribArray | DisableVertexAttribArray | VertexAttribDivisor,
                )
                | Effect::Delete(_)
                | Effect::Forget(Scope::VertexArray) => _ = self.learn(driver, Slot::VERTEX_ARRAY),
                Effect::Set(UseProgram) if args.uint(0) != 0 => _ = self.introspect(driver, args.uint(0)),
                Effect::Uniform(setter) if setter.named => _ = self.introspect(driver, args.uint(0)),
                Effect::Uniform(_) => _ = self.learn(driver, Slot::PROGRAM),
                _ => {}
            }
        }
    }

    /// After forwarding a setter that could not be proved. A bind that turns out to have worked shows that
    /// its object exists, which proves every later bind of it.
    ///
    /// # Safety
    /// See the module's note.
    pub unsafe fn learn_outcome(&mut self, driver: &mut Driver, setter: Setter, args: Args) {
        if let Setter::Enable | Setter::Disable = setter {
            self.modes.switch(args.uint(0), setter == Setter::Enable);
            if args.uint(0) == DEBUG_OUTPUT {
                self.forget_slot(Slot::DEBUG_OUTPUT);
            }
        }
        if let Setter::BindBuffer | Setter::BindBufferBase | Setter::BindBufferRange = setter {
            let name = args.uint(if setter == Setter::BindBuffer { 1 } else { 2 });
            let followed =
                Buffers::is_plain_target(args.uint(0)) && self.buffer_slot(args.uint(0)).is_some_and(|s| s.1);
            if name != 0 && !followed {
                self.make_buffer_volatile(name);
            }
        }
        let Some(Setting { slot, value, also, .. }) = self.decode(setter, args, true) else { return };
        self.forget_slot(slot);
        also.into_iter().for_each(|(slot, _)| self.forget_slot(slot));
        // SAFETY: passed on to the caller.
        unsafe { self.confirm_object(driver, setter, args, slot, value.first()) };
        // Recorded as any proved call is, so that the next one like it counts as a repeat.
        if let Some(setting) = self.decode(setter, args, true).filter(|setting| setting.proved) {
            self.store(setter, setting);
        }
    }

    unsafe fn confirm_object(
        &mut self,
        driver: &mut Driver,
        setter: Setter,
        args: Args,
        slot: Slot,
        name: u32,
    ) {
        // SAFETY: each query is for a target that the context accepts.
        unsafe {
            match setter {
                _ if name == 0 => {}
                Setter::BindTexture => {
                    if let (Some((_, at, true)), Described::Texture { target, .. }) =
                        (self.texture_slot(args.uint(0)), slot.describe())
                        && driver.integer(target.query) == name
                        && driver.IsTexture(name) != 0
                    {
                        self.textures.set(name, Some(at));
                    }
                }
                Setter::BindBuffer | Setter::BindBufferBase | Setter::BindBufferRange => {
                    _ = self.confirm_buffer(driver, name)
                }
                Setter::BindSampler if driver.IsSampler(name) != 0 => _ = self.samplers.insert(name),
                Setter::BindFramebuffer if driver.IsFramebuffer(name) != 0 => {
                    _ = self.framebuffers.insert(name)
                }
                Setter::BindRenderbuffer if driver.IsRenderbuffer(name) != 0 => {
                    _ = self.renderbuffers.insert(name)
                }
                Setter::BindVertexArray => _ = self.learn(driver, Slot::VERTEX_ARRAY),
                _ => {}
            }
        }
    }

    /// Keeps the size of a texture's first level, which ES cannot be asked for before 3.1.
    ///
    /// # Safety
    /// See the module's note.
    #[cfg(feature = "trace")]
    pub unsafe fn note_texture_storage(&mut self, driver: &mut Driver, command: Command, args: Args) {
        let [internal, width, height] = match command.core() {
            _ if driver.can_call(Command::GetTexLevelParameteriv) => return,
            Command::TexImage2D | Command::CompressedTexImage2D if args.uint(1) == 0 => [2, 3, 4],
            Command::TexStorage2D => [2, 3, 4],
            Command::CopyTexImage2D if args.uint(1) == 0 => [2, 5, 6],
            _ => return,
        };
        let binding = if args.uint(0) == TEXTURE_2D { TEXTURE_BINDING_2D } else { TEXTURE_BINDING_CUBE_MAP };
        // SAFETY: every context has both names.
        self.texture_storage
            .insert(unsafe { driver.integer(binding) }, [internal, width, height].map(|at| args.uint(at)));
    }

    pub fn make_buffer_volatile(&mut self, name: u32) {
        self.buffers.make_volatile(name);
        self.share.tell_others(Notice::BufferVolatile(name));
    }
}
