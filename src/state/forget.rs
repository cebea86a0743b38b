//! Drops what can no longer be proved.

use std::ops::Range;

use super::slot::*;
use super::{Notice, State};
use crate::gl::{ObjectKind, Scope};

const TEXTURE_BINDINGS: Range<Slot> = Slot::TEXTURE..Slot::UNIFORM_BUFFER;
const BUFFER_BINDINGS: Range<Slot> = Slot::UNIFORM_BUFFER..Slot::VERTEX_ARRAY;

fn only(slot: Slot) -> Range<Slot> {
    slot..slot.plus(1)
}

impl State {
    /// Lowers what is known of some slots to at most `level`.
    fn limit(&mut self, slots: Range<Slot>, level: Knowledge) {
        for cell in self.cells_in(slots) {
            cell.knowledge = cell.knowledge.min(level);
        }
    }

    pub fn forget_slot(&mut self, slot: Slot) {
        self.limit(only(slot), Knowledge::Unknown);
    }

    /// `named` is the vertex array that the call names, if it names one.
    pub fn forget(&mut self, scope: Scope, named: Option<u32>) {
        let slots = match scope {
            Scope::Capabilities => Slot::CAPABILITY..Slot::BLEND_FUNC,
            Scope::Blend => return self.limit(Slot::BLEND_FUNC..Slot::BLEND_COLOR, Knowledge::Lost),
            Scope::ColorMask => only(Slot::COLOR_MASK),
            Scope::Viewport => Slot::VIEWPORT..Slot::LINE_WIDTH,
            Scope::PolygonOffset => only(Slot::POLYGON_OFFSET),
            Scope::PixelStore => Slot::PIXEL_STORE..Slot::CONTEXT_END,
            Scope::Textures => Slot::SAMPLER..TEXTURE_BINDINGS.end,
            Scope::Buffers => BUFFER_BINDINGS,
            Scope::Program => only(Slot::PROGRAM),
            Scope::TextureParameters => return self.texture_parameters.clear(),
            Scope::Uniforms => return self.programs.forget_all_values(),
            Scope::VertexArray => {
                self.separate_formats = true;
                let array = match named {
                    Some(0) => Some(VertexArray::DEFAULT),
                    Some(name) => self.vertex_arrays.get(&name).copied(),
                    None => self.vertex_array(),
                };
                let Some(array) = array else { return };
                array.slots()
            }
            Scope::Context => {
                self.modes.doubt();
                self.texture_parameters.clear();
                Slot(0)..TEXTURE_BINDINGS.end
            }
            Scope::Client => {
                self.modes.doubt();
                self.limit(self.array_slots(), Knowledge::Unknown);
                Slot::ARRAY_BUFFER..Slot::CONTEXT_END
            }
        };
        self.limit(slots, Knowledge::Unknown);
    }

    /// After a call that is not modelled. Objects still exist, because every call that deletes one is modelled.
    pub fn forget_values(&mut self) {
        self.limit(Slot(0)..Slot::CONTEXT_END, Knowledge::Unknown);
        self.limit(self.array_slots(), Knowledge::Unknown);
        self.programs.forget_all_values();
        self.texture_parameters.clear();
        self.modes.doubt();
    }

    /// After calls that went unseen.
    pub fn forget_objects(&mut self) {
        self.forget_values();
        self.programs.clear();
        self.share.forget_sources();
        self.buffers.doubt();
        self.textures = Default::default();
        self.samplers.clear();
        self.framebuffers.clear();
        self.renderbuffers.clear();
        self.free_vertex_arrays.extend(self.vertex_arrays.drain().map(|(_, array)| array));
    }

    /// Lets the next bind of each shared object through, since that is what makes another context's edit visible.
    pub fn expect_rebinds(&mut self) {
        self.limit(Slot::DRAW_FRAMEBUFFER..Slot::ACTIVE_TEXTURE, Knowledge::Stale);
        self.limit(Slot::SAMPLER..Slot::PIXEL_STORE, Knowledge::Stale);
        if let Some(array) = self.vertex_array() {
            self.limit(array.pointer(0)..array.divisor(0), Knowledge::Stale);
            self.limit(only(array.elements()), Knowledge::Stale);
        }
    }

    /// Programs repeat these after a resize or a change of framebuffer, to work around drivers.
    pub fn expect_viewport(&mut self) {
        self.limit(Slot::VIEWPORT..Slot::DEPTH_RANGE, Knowledge::Stale);
    }

    /// After this context deletes an object.
    pub fn delete_object(&mut self, kind: ObjectKind, name: u32) {
        self.forget_object(kind, name, false);
        if !matches!(kind, ObjectKind::Framebuffer | ObjectKind::VertexArray) {
            self.share.tell_others(Notice::Deleted(kind, name));
        }
    }

    /// `elsewhere` means that another context deleted it, which leaves it bound here under its dead name.
    fn forget_object(&mut self, kind: ObjectKind, name: u32, elsewhere: bool) {
        let bindings = match kind {
            _ if name == 0 => return,
            ObjectKind::Texture => {
                self.textures.set(name, None);
                self.texture_parameters.remove(&name);
                self.texture_storage.remove(&name);
                TEXTURE_BINDINGS
            }
            ObjectKind::Sampler => {
                self.samplers.remove(&name);
                Slot::SAMPLER..Slot::TEXTURE
            }
            ObjectKind::Renderbuffer => {
                self.renderbuffers.remove(&name);
                only(Slot::RENDERBUFFER)
            }
            ObjectKind::Framebuffer => {
                self.framebuffers.remove(&name);
                Slot::DRAW_FRAMEBUFFER..Slot::RENDERBUFFER
            }
            ObjectKind::VertexArray => {
                self.free_vertex_arrays.extend(self.vertex_arrays.remove(&name));
                only(Slot::VERTEX_ARRAY)
            }
            ObjectKind::Buffer => {
                self.buffers.remove(name);
                let bound = self.vertex_array().filter(|_| !elsewhere);
                for array in (0..self.vertex_array_names.len() as u32).map(VertexArray) {
                    // Only the bound vertex array lets go of a deleted buffer.
                    self.forget_name(array.pointer(0)..array.divisor(0), name, Some(array) != bound);
                    self.forget_name(only(array.elements()), name, Some(array) != bound);
                }
                BUFFER_BINDINGS
            }
            _ => return,
        };
        self.forget_name(bindings, name, elsewhere);
    }

    /// Forgets the slots that may hold `name`. Where the object `lingers`, its name can be given to a new one.
    fn forget_name(&mut self, slots: Range<Slot>, name: u32, lingers: bool) {
        let level = if lingers { Knowledge::Lost } else { Knowledge::Unknown };
        for cell in self.cells_in(slots) {
            if cell.known().is_none_or(|value| value.first() == name) {
                cell.knowledge = cell.knowledge.min(level);
            }
        }
    }

    /// After this context links or deletes a program.
    pub fn forget_program(&mut self, name: u32) {
        self.share.forget_program(name);
        self.receive(Notice::ProgramReplaced(name));
    }

    pub fn receive(&mut self, notice: Notice) {
        match notice {
            Notice::Images => self.texture_parameters.clear(),
            Notice::BufferWritten(name) => self.buffers.drop_copy(name),
            Notice::BufferVolatile(name) => self.buffers.make_volatile(name),
            Notice::Deleted(kind, name) => self.forget_object(kind, name, true),
            Notice::ProgramReplaced(name) => {
                self.programs.remove(name);
                self.forget_name(only(Slot::PROGRAM), name, false);
            }
            Notice::ProgramContested(name) => {
                if let Some(id) = self.programs.find(name) {
                    self.programs[id].contested = true;
                    self.programs[id].forget_all_values();
                }
            }
            Notice::Everything => self.forget_objects(),
        }
    }
}
