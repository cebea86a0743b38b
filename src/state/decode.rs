//! Turns a state-setting call into the slots that it writes, and proves that it will succeed.

use super::slot::*;
use super::{ProgramId, State};
use crate::gl::enums::*;
use crate::gl::{Api, Args, Setter, Since};

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub slot: Slot,
    pub value: Value,
    /// A second slot that the same call writes.
    pub also: Option<(Slot, Value)>,
    /// The call cannot raise an error, and does nothing but write these slots.
    pub proved: bool,
}

#[inline(always)]
fn setting(slot: Slot, value: Value, proved: bool) -> Option<Setting> {
    Some(Setting { slot, value, also: None, proved })
}

#[inline(always)]
fn is_blend_factor(factor: u32) -> bool {
    matches!(factor, ZERO | ONE | SRC_COLOR..=ONE_MINUS_DST_COLOR | CONSTANT_COLOR..=ONE_MINUS_CONSTANT_ALPHA)
}

#[inline(always)]
fn are_blend_factors([source, target, source_alpha, target_alpha]: [u32; 4]) -> bool {
    let is_source = |factor| is_blend_factor(factor) || factor == SRC_ALPHA_SATURATE;
    is_source(source) && is_blend_factor(target) && is_source(source_alpha) && is_blend_factor(target_alpha)
}

/// Neither dual-source nor advanced, under which a draw can fail or need a barrier.
pub fn is_plain_blend(factors: Value, equations: Value) -> bool {
    let plain =
        |equation: &u32| matches!(*equation, FUNC_ADD | FUNC_SUBTRACT | FUNC_REVERSE_SUBTRACT | MIN | MAX);
    are_blend_factors(factors.fields()) && equations.fields()[..2].iter().all(plain)
}

fn is_comparison(function: u32) -> bool {
    (NEVER..=ALWAYS).contains(&function)
}

fn is_stencil_op(op: u32) -> bool {
    matches!(op, KEEP | ZERO | REPLACE | INCR | DECR | INVERT | INCR_WRAP | DECR_WRAP)
}

/// `front` and the slot after it hold the two faces.
fn stencil(front: Slot, face: u32, value: Value, proved: bool) -> Option<Setting> {
    match face {
        FRONT => setting(front, value, proved),
        BACK => setting(front.plus(1), value, proved),
        FRONT_AND_BACK => Some(Setting { slot: front, value, also: Some((front.plus(1), value)), proved }),
        _ => None,
    }
}

impl State {
    /// `None` means that the call writes no slot, or that a binding which picks the slot is unknown.
    /// Unless it `looks_up` objects in hash tables, some binds are left unproved.
    #[inline(always)]
    pub fn decode(&self, setter: Setter, args: Args, looks_up: bool) -> Option<Setting> {
        let arg = |at| args.uint(at);
        let flag = |at| u32::from(args.get::<u8>(at) != 0);
        let four = || Value::of([arg(0), arg(1), arg(2), arg(3)]);
        let three = |from| Value::of([arg(from), arg(from + 1), arg(from + 2), 0]);
        let widened = |at| f64::from(args.get::<f32>(at)).to_bits();
        let stencil_ops = |from: usize| (from..from + 3).all(|at| is_stencil_op(arg(at)));
        match setter {
            Setter::Enable | Setter::Disable => {
                let (at, valid) = Family::CAPABILITIES.find(arg(0), &self.device)?;
                setting(Slot::CAPABILITY.plus(at), Value::one((setter == Setter::Enable).into()), valid)
            }
            Setter::BlendFunc => self.blend_func([arg(0), arg(1), arg(0), arg(1)]),
            Setter::BlendFuncSeparate => self.blend_func([arg(0), arg(1), arg(2), arg(3)]),
            Setter::BlendEquation => self.blend_equation(arg(0), arg(0)),
            Setter::BlendEquationSeparate => self.blend_equation(arg(0), arg(1)),
            Setter::BlendColor => setting(Slot::BLEND_COLOR, four(), true),
            Setter::ColorMask => {
                setting(Slot::COLOR_MASK, Value::of([flag(0), flag(1), flag(2), flag(3)]), true)
            }
            Setter::DepthFunc => setting(Slot::DEPTH_FUNC, Value::one(arg(0)), is_comparison(arg(0))),
            Setter::DepthMask => setting(Slot::DEPTH_MASK, Value::one(flag(0)), true),
            Setter::DepthRange => setting(Slot::DEPTH_RANGE, Value(args.get(0), args.get(1)), true),
            Setter::DepthRangef => setting(Slot::DEPTH_RANGE, Value(widened(0), widened(1)), true),
            Setter::CullFace => {
                setting(Slot::CULL_FACE, Value::one(arg(0)), matches!(arg(0), FRONT | BACK | FRONT_AND_BACK))
            }
            Setter::FrontFace => setting(Slot::FRONT_FACE, Value::one(arg(0)), matches!(arg(0), CW | CCW)),
            Setter::Viewport => setting(Slot::VIEWPORT, four(), args.int(2) >= 0 && args.int(3) >= 0),
            Setter::Scissor => setting(Slot::SCISSOR, four(), args.int(2) >= 0 && args.int(3) >= 0),
            Setter::LineWidth => {
                let width: f32 = args.get(0);
                let valid = width > 0.0 && (width <= 1.0 || self.device.api != Api::Core);
                setting(Slot::LINE_WIDTH, Value::one(arg(0)), valid)
            }
            Setter::PolygonOffset => setting(Slot::POLYGON_OFFSET, Value::of([arg(0), arg(1), 0, 0]), true),
            Setter::StencilFunc => {
                stencil(Slot::STENCIL_FUNC, FRONT_AND_BACK, three(0), is_comparison(arg(0)))
            }
            Setter::StencilFuncSeparate => {
                stencil(Slot::STENCIL_FUNC, arg(0), three(1), is_comparison(arg(1)))
            }
            Setter::StencilOp => stencil(Slot::STENCIL_OP, FRONT_AND_BACK, three(0), stencil_ops(0)),
            Setter::StencilOpSeparate => stencil(Slot::STENCIL_OP, arg(0), three(1), stencil_ops(1)),
            Setter::StencilMask => stencil(Slot::STENCIL_MASK, FRONT_AND_BACK, Value::one(arg(0)), true),
            Setter::StencilMaskSeparate => stencil(Slot::STENCIL_MASK, arg(0), Value::one(arg(1)), true),
            Setter::ClearColor => setting(Slot::CLEAR_COLOR, four(), true),
            Setter::ClearDepth => setting(Slot::CLEAR_DEPTH, Value(args.get(0), 0), true),
            Setter::ClearDepthf => setting(Slot::CLEAR_DEPTH, Value(widened(0), 0), true),
            Setter::ClearStencil => setting(Slot::CLEAR_STENCIL, Value::one(arg(0)), true),
            Setter::PixelStorei => {
                let (at, valid) = Family::PIXEL_STORES.find(arg(0), &self.device)?;
                let is_alignment = matches!(arg(0), PACK_ALIGNMENT | UNPACK_ALIGNMENT);
                let in_range = if is_alignment { matches!(arg(1), 1 | 2 | 4 | 8) } else { args.int(1) >= 0 };
                setting(Slot::PIXEL_STORE.plus(at), Value::one(arg(1)), valid && in_range)
            }
            Setter::ActiveTexture => {
                let unit = arg(0).wrapping_sub(TEXTURE0);
                setting(Slot::ACTIVE_TEXTURE, Value::one(unit), unit < self.device.texture_units)
            }
            Setter::BindTexture => {
                let (slot, target, valid) = self.texture_slot(arg(0))?;
                self.bind(slot, arg(1), valid, |name| self.textures.get(name, looks_up) == Some(target))
            }
            Setter::BindSampler if arg(0) < TRACKED_UNITS => {
                let valid = arg(0) < self.device.texture_units;
                self.bind(Slot::SAMPLER.plus(arg(0)), arg(1), valid, |name| {
                    looks_up && self.samplers.contains(&name)
                })
            }
            Setter::BindSampler => None,
            Setter::BindBuffer => {
                let (slot, valid) = self.buffer_slot(arg(0))?;
                self.bind(slot, arg(1), valid, |name| looks_up && self.buffers.can_bind(name, arg(0)))
            }
            Setter::BindBufferBase => self.bind_indexed_buffer(args, Some((0, u64::MAX))),
            Setter::BindBufferRange => {
                let (offset, size) = (u32::try_from(args.get::<isize>(3)).ok(), args.get::<isize>(4));
                let aligned = offset.filter(|offset| offset % self.device.uniform_buffer_alignment == 0);
                self.bind_indexed_buffer(
                    args,
                    aligned.filter(|_| size > 0).map(|offset| (offset, size as u64)),
                )
            }
            Setter::BindFramebuffer => {
                let value = Value::one(arg(1));
                let exists = arg(1) == 0 || self.framebuffers.contains(&arg(1));
                let proved = exists && (arg(0) == FRAMEBUFFER || self.device.version >= 30);
                let slot =
                    if arg(0) == READ_FRAMEBUFFER { Slot::READ_FRAMEBUFFER } else { Slot::DRAW_FRAMEBUFFER };
                let also = (arg(0) == FRAMEBUFFER).then_some((Slot::READ_FRAMEBUFFER, value));
                matches!(arg(0), FRAMEBUFFER | READ_FRAMEBUFFER | DRAW_FRAMEBUFFER).then_some(Setting {
                    slot,
                    value,
                    also,
                    proved,
                })
            }
            Setter::BindRenderbuffer => {
                self.bind(Slot::RENDERBUFFER, arg(1), arg(0) == RENDERBUFFER, |name| {
                    self.renderbuffers.contains(&name)
                })
            }
            Setter::BindVertexArray => self.bind_with_index(Slot::VERTEX_ARRAY, arg(0), |name| {
                looks_up.then(|| self.vertex_arrays.get(&name))?.map(|&array| Value::indexed(name, array.0))
            }),
            Setter::UseProgram => self.use_program(arg(0), looks_up),
            Setter::EnableVertexAttribArray | Setter::DisableVertexAttribArray => {
                let (array, valid) = self.attribute(arg(0))?;
                setting(
                    array.enabled(arg(0)),
                    Value::one((setter == Setter::EnableVertexAttribArray).into()),
                    valid,
                )
            }
            Setter::VertexAttribDivisor => {
                let (array, valid) = self.attribute(arg(0))?;
                setting(array.divisor(arg(0)), Value::one(arg(1)), valid)
            }
            Setter::VertexAttribPointer => self.attribute_pointer(args, flag(3) != 0, false),
            Setter::VertexAttribIPointer => self.attribute_pointer(args, false, true),
        }
    }

    /// Records a setting that has been proved.
    #[inline(always)]
    pub fn store(&mut self, setter: Setter, setting: Setting) {
        // Binding an image-backed texture again is how its new contents are picked up, so no such bind is dropped.
        let knowledge = if setter == Setter::BindTexture && self.shared_storage {
            Knowledge::Stale
        } else {
            Knowledge::Set
        };
        let mut write =
            |(slot, value): (Slot, Value)| (self[slot].value, self[slot].knowledge) = (value, knowledge);
        write((setting.slot, setting.value));
        setting.also.into_iter().for_each(write);
        if setter == Setter::BindFramebuffer {
            self.expect_viewport();
        }
    }

    #[inline(always)]
    fn blend_func(&self, factors: [u32; 4]) -> Option<Setting> {
        let value = Value::of(factors);
        setting(Slot::BLEND_FUNC, value, self.repeats(Slot::BLEND_FUNC, value) || are_blend_factors(factors))
    }

    #[inline(always)]
    fn blend_equation(&self, color: u32, alpha: u32) -> Option<Setting> {
        let valid = |equation| match equation {
            FUNC_ADD | FUNC_SUBTRACT | FUNC_REVERSE_SUBTRACT => true,
            MIN | MAX => self.device.is(Since::both(20, 30)),
            _ => false,
        };
        setting(Slot::BLEND_EQUATION, Value::of([color, alpha, 0, 0]), valid(color) && valid(alpha))
    }

    /// A value that the program has set was proved then, and whatever could undo the proof forgets the slot.
    #[inline(always)]
    fn repeats(&self, slot: Slot, value: Value) -> bool {
        self[slot].knowledge == Knowledge::Set && self[slot].value == value
    }

    #[inline(always)]
    fn bind(&self, slot: Slot, name: u32, valid: bool, exists: impl FnOnce(u32) -> bool) -> Option<Setting> {
        let value = Value::one(name);
        setting(slot, value, valid && (name == 0 || self.repeats(slot, value) || exists(name)))
    }

    #[inline(always)]
    fn bind_with_index(
        &self,
        slot: Slot,
        name: u32,
        find: impl FnOnce(u32) -> Option<Value>,
    ) -> Option<Setting> {
        let cell = &self[slot];
        let value = match name {
            _ if cell.knowledge == Knowledge::Set && cell.value.first() == name => Some(cell.value),
            0 => Some(Value::one(0)),
            _ => find(name),
        };
        setting(slot, value.unwrap_or(Value::one(name)), value.is_some())
    }

    #[inline(always)]
    fn use_program(&self, name: u32, looks_up: bool) -> Option<Setting> {
        // While primitives are captured, even a repeat is an error.
        if self.modes.capturing_primitives() {
            return setting(Slot::PROGRAM, Value::one(name), false);
        }
        self.bind_with_index(Slot::PROGRAM, name, |name| {
            looks_up.then(|| self.programs.find(name))?.map(|id| ProgramId::binding(id, name))
        })
    }

    /// The active unit's slot for a target, the target's position, and whether the context accepts it.
    #[inline(always)]
    pub(super) fn texture_slot(&self, target: u32) -> Option<(Slot, u32, bool)> {
        let unit = self[Slot::ACTIVE_TEXTURE].known()?.first();
        let (at, valid) = Family::TEXTURE_TARGETS.find(target, &self.device)?;
        // Compatibility contexts can select units that have coordinates but no image.
        (unit < TRACKED_UNITS).then_some((
            Slot::texture(unit, at),
            at,
            valid && unit < self.device.texture_units,
        ))
    }

    /// The slot of a buffer target, and whether the context accepts it.
    #[inline(always)]
    pub fn buffer_slot(&self, target: u32) -> Option<(Slot, bool)> {
        if target == ELEMENT_ARRAY_BUFFER {
            let array = self.vertex_array()?;
            return Some((array.elements(), self.is_editable(array)));
        }
        Family::BUFFER_TARGETS
            .find(target, &self.device)
            .map(|(at, valid)| (Slot::ARRAY_BUFFER.plus(at), valid))
    }

    /// `range` is the offset and size, if they are valid.
    fn bind_indexed_buffer(&self, args: Args, range: Option<(u32, u64)>) -> Option<Setting> {
        let (target, index, name) = (args.uint(0), args.uint(1), args.uint(2));
        let (slot, _) = self.buffer_slot(target)?;
        let tracked = target == UNIFORM_BUFFER && index < TRACKED_UNIFORM_BUFFERS;
        let (offset, size) = range.unwrap_or_default();
        let indexed = Value(Value::of([name, offset, 0, 0]).0, size);
        let proved = tracked
            && range.is_some()
            && index < self.device.uniform_buffer_bindings
            && (name == 0 || self.buffers.can_bind(name, target));
        let also = tracked.then(|| (Slot::UNIFORM_BUFFER.plus(index), indexed));
        Some(Setting { slot, value: Value::one(name), also, proved })
    }

    /// A core profile has no default vertex array.
    #[inline(always)]
    pub fn is_editable(&self, array: VertexArray) -> bool {
        array != VertexArray::DEFAULT || self.device.api != Api::Core
    }

    #[inline(always)]
    fn attribute(&self, index: u32) -> Option<(VertexArray, bool)> {
        let array = self.vertex_array().filter(|_| index < TRACKED_ATTRIBUTES)?;
        Some((array, index < self.device.vertex_attributes && self.is_editable(array)))
    }

    #[inline(always)]
    fn attribute_pointer(&self, args: Args, normalized: bool, integer: bool) -> Option<Setting> {
        let (index, components, scalar) = (args.uint(0), args.uint(1), args.uint(2));
        let stride_at = if integer { 3 } else { 4 };
        let (stride, offset) = (args.uint(stride_at), args.get(stride_at + 1));
        let (array, valid) = self.attribute(index)?;
        let buffer = self[Slot::ARRAY_BUFFER].known().map(Value::first);
        let has_source = buffer.is_some_and(|buffer| buffer != 0 || array == VertexArray::DEFAULT);
        let format =
            AttributeFormat { scalar: scalar as u16, components: components as u8, normalized, integer };
        let pointer = AttributePointer { buffer: buffer.unwrap_or(0), format, stride, offset };
        let proved = valid && has_source && self.is_attribute_layout(components, scalar, integer, stride);
        setting(array.pointer(index), pointer.pack(), proved)
    }

    #[inline(always)]
    pub(super) fn is_attribute_layout(
        &self,
        components: u32,
        scalar: u32,
        integer: bool,
        stride: u32,
    ) -> bool {
        // A mask, because a `match` would be a second indirect jump in every call.
        let bit = |scalar: u32, valid: bool| u32::from(valid) << (scalar - BYTE);
        let wide = self.device.is(Since::both(20, 30));
        let narrow =
            bit(BYTE, true) | bit(UNSIGNED_BYTE, true) | bit(SHORT, true) | bit(UNSIGNED_SHORT, true);
        let integers = narrow | bit(INT, wide) | bit(UNSIGNED_INT, wide);
        let others = bit(FLOAT, true)
            | bit(HALF_FLOAT, self.device.is(Since::both(30, 30)))
            | bit(FIXED, self.device.is(Since::both(41, 20)));
        let accepted = if integer { integers } else { integers | others };
        let scalar_is_valid =
            accepted.checked_shr(scalar.wrapping_sub(BYTE)).is_some_and(|mask| mask & 1 != 0);
        scalar_is_valid && (1..=4).contains(&components) && stride <= AttributePointer::MAX_STRIDE
    }

    /// The texture that a `glTexParameteri` edits and the parameter's position, if the call is certain to succeed.
    #[inline(always)]
    fn texture_parameter(&self, args: Args) -> Option<(u32, usize)> {
        let (slot, _, valid) = self.texture_slot(args.uint(0))?;
        let has_sampler_state =
            matches!(args.uint(0), TEXTURE_2D | TEXTURE_CUBE_MAP | TEXTURE_2D_ARRAY | TEXTURE_3D);
        let texture = self[slot].known()?.first();
        let at = match (args.uint(1), args.uint(2)) {
            (TEXTURE_MIN_FILTER, NEAREST | LINEAR | NEAREST_MIPMAP_NEAREST..=LINEAR_MIPMAP_LINEAR) => 0,
            (TEXTURE_MAG_FILTER, NEAREST | LINEAR) => 1,
            (TEXTURE_WRAP_S, REPEAT | CLAMP_TO_EDGE | MIRRORED_REPEAT) => 2,
            (TEXTURE_WRAP_T, REPEAT | CLAMP_TO_EDGE | MIRRORED_REPEAT) => 3,
            _ => return None,
        };
        // Each target has its own texture 0.
        (valid && has_sampler_state && texture != 0).then_some((texture, at))
    }

    /// Whether a `glTexParameteri` gives a texture the value that it has.
    #[inline(always)]
    pub fn repeats_texture_parameter(&self, args: Args) -> bool {
        self.texture_parameter(args).is_some_and(|(texture, at)| {
            self.texture_parameters.get(&texture).is_some_and(|parameters| parameters[at] == args.uint(2))
        })
    }

    pub fn set_texture_parameter(&mut self, args: Args) {
        if let Some((texture, at)) = self.texture_parameter(args) {
            self.texture_parameters.entry(texture).or_default()[at] = args.uint(2);
        } else if matches!(args.uint(1), TEXTURE_MAG_FILTER..=TEXTURE_WRAP_T) {
            self.texture_parameters.clear();
        }
    }
}
