//! What a frame is made of: its draws, clears and transfers, and the passes and groups that they are in.

use std::ops::Range;

use anyhow::Result;
use glow::HasContext;
use rustc_hash::FxHashMap;

use super::frame::CallPosition;
use crate::gl::enums::*;
use crate::gl::{Category, Command, DrawForm, Effect, ObjectKind, Role};
use crate::optimize::Sampled;
use crate::replay::{Player, Step};
use crate::stats::printable;
use crate::surfaces::{Format, Surfaces};
use crate::trace::{Argument, Call, Event};

/// A smaller upload is counted with the draw that follows it.
const MIN_TRANSFER_BYTES: usize = 32 << 10;
/// Deeper groups count toward the one that they are in.
const MAX_GROUP_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Draw,
    /// `of_color` is whether it replaces all the colour of its target.
    Clear {
        of_color: bool,
    },
    Invalidate,
    /// An upload, copy, readback, compile or dispatch.
    Transfer,
}

/// A piece of work that is measured by itself. Names are this driver's.
pub struct Item {
    pub work: Work,
    /// On the tape. Only a draw between Begin and End has several.
    pub ops: Range<usize>,
    pub command: Command,
    pub call: CallPosition,
    pub pass: Option<usize>,
    pub group: Option<usize>,
    pub program: u32,
    pub primitives: u64,
    /// The primitive mode and the count, if the call has just one range of vertices.
    pub vertices: Option<(u32, u64)>,
    pub is_blended: bool,
    /// Nothing since the item before it has touched the viewport, the scissor or whether blending is on.
    pub keeps_raster_state: bool,
    pub textures: Vec<Sampled>,
    /// What a transfer carries.
    pub bytes: usize,
}

/// An image that is attached to a framebuffer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Attachment {
    pub kind: ObjectKind,
    pub name: u32,
    pub level: u32,
    /// Its face or layer.
    pub layer: u32,
}

/// What is drawn into. Framebuffer 0 is the window.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    pub context: u32,
    pub framebuffer: u32,
    pub color: Option<Attachment>,
    pub depth: Option<Attachment>,
    pub stencil: Option<Attachment>,
}

/// An unbroken run of work on one target.
pub struct Pass {
    pub target: Target,
    pub size: [u32; 2],
    pub samples: u32,
    pub items: Vec<usize>,
}

impl Pass {
    pub fn area(&self) -> u64 {
        u64::from(self.size[0]) * u64::from(self.size[1])
    }
}

/// A debug group or a scope, over all the times that it is entered from one parent.
pub struct Group {
    pub name: String,
    pub parent: Option<usize>,
}

#[derive(Default)]
pub struct Survey {
    pub items: Vec<Item>,
    pub passes: Vec<Pass>,
    pub groups: Vec<Group>,
}

impl Survey {
    /// The indices of the draws.
    pub fn draws(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.items.len()).filter(|&index| self.items[index].work == Work::Draw)
    }

    /// A group, then those that it is in.
    pub fn ancestry(&self, group: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(group, |&group| self.groups[group].parent)
    }
}

/// Watches the pass in which the frame is taped.
pub struct Surveyor {
    survey: Survey,
    window: ([u32; 2], Format),
    open_groups: Vec<usize>,
    groups_by_name: FxHashMap<(Option<usize>, String), usize>,
    /// A draw that has begun and not ended, with the primitives that had been counted before it.
    unfinished: Option<(Item, u64)>,
    is_compiling_list: bool,
    keeps_raster_state: bool,
}

fn integer(gl: &glow::Context, name: u32) -> u32 {
    // SAFETY: the player keeps its context current.
    unsafe { gl.get_parameter_i32(name) as u32 }
}

fn rectangle(gl: &glow::Context, name: u32) -> [i32; 4] {
    let mut rectangle = [0; 4];
    // SAFETY: the player keeps its context current, and the name has four values.
    unsafe { gl.get_parameter_i32_slice(name, &mut rectangle) };
    rectangle
}

fn is_enabled(gl: &glow::Context, capability: u32) -> bool {
    // SAFETY: the player keeps its context current.
    unsafe { gl.is_enabled(capability) }
}

fn attachment(gl: &glow::Context, point: u32) -> Option<Attachment> {
    // SAFETY: the player keeps its context current.
    let value =
        |name| unsafe { gl.get_framebuffer_attachment_parameter_i32(FRAMEBUFFER, point, name) as u32 };
    let kind = match value(FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) {
        TEXTURE => ObjectKind::Texture,
        RENDERBUFFER => ObjectKind::Renderbuffer,
        _ => return None,
    };
    let mut attachment =
        Attachment { kind, name: value(FRAMEBUFFER_ATTACHMENT_OBJECT_NAME), level: 0, layer: 0 };
    if kind == ObjectKind::Texture {
        attachment.level = value(FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL);
        attachment.layer = value(FRAMEBUFFER_ATTACHMENT_TEXTURE_CUBE_MAP_FACE);
        if gl.version().major >= 3 {
            attachment.layer += value(FRAMEBUFFER_ATTACHMENT_TEXTURE_LAYER);
        }
    }
    Some(attachment)
}

fn value_of(call: &Call, parameter: &str) -> Option<u64> {
    let at = call.signature.parameters.iter().position(|each| each.name == parameter)?;
    if let Some(Argument::Value(value)) = call.arguments().nth(at) { Some(value) } else { None }
}

fn data_of<'a>(call: &Call<'a>) -> &'a [u8] {
    call.arguments()
        .filter_map(|each| if let Argument::Data(data) = each { Some(data) } else { None })
        .last()
        .unwrap_or(&[])
}

fn may_set_raster_state(command: Command, call: &Call) -> bool {
    let capability = value_of(call, "cap").or(value_of(call, "target")).map(|capability| capability as u32);
    matches!(capability, Some(BLEND | SCISSOR_TEST))
        || ["glViewport", "glScissor", "glPushAttrib", "glPopAttrib", "glCallList"]
            .iter()
            .any(|start| command.name().starts_with(start))
}

fn work_of(command: Command, call: &Call) -> Option<Work> {
    let starts = |starts: &[&str]| starts.iter().any(|start| command.name().starts_with(start));
    Some(match command.role() {
        _ if command.category() == Category::Draw || starts(&["glCallList"]) => Work::Draw,
        _ if command.category() == Category::Clear => Work::Clear { of_color: false },
        _ if starts(&["glInvalidateFramebuffer", "glDiscardFramebuffer"]) => Work::Invalidate,
        Role::Image | Role::WritesBuffer if data_of(call).len() >= MIN_TRANSFER_BYTES => Work::Transfer,
        Role::Readback | Role::Compile | Role::Link => Work::Transfer,
        _ if starts(&["glGenerate", "glCopy", "glBlit", "glDispatch", "glDrawPixels"]) => Work::Transfer,
        _ => return None,
    })
}

impl Surveyor {
    pub fn new(size: [u32; 2], format: Format) -> Self {
        Self {
            survey: Survey::default(),
            window: (size, format),
            open_groups: Vec::new(),
            groups_by_name: FxHashMap::default(),
            unfinished: None,
            is_compiling_list: false,
            keeps_raster_state: false,
        }
    }

    pub fn finish(self) -> Survey {
        self.survey
    }

    /// Plays an event, and gives whether it ended the frame.
    pub fn play(
        &mut self,
        event: Event,
        at: CallPosition,
        player: &mut Player,
        surfaces: &mut Surfaces,
        gl: &glow::Context,
    ) -> Result<bool> {
        match &event {
            Event::ScopeBegin(name) => self.open_group(name),
            Event::Context(_) => self.keeps_raster_state = false,
            Event::ScopeEnd => _ = self.open_groups.pop(),
            Event::Call(call @ Call { command: Some(command), .. }) => {
                self.before_call(*command, call, at, player, gl)
            }
            _ => {}
        }
        let step = player.play(event, surfaces)?;
        if let Some((mut item, primitives_before)) = self.unfinished.take_if(|_| !player.is_suspended()) {
            item.ops.end = player.tape_len();
            item.primitives = player.primitives().saturating_sub(primitives_before);
            let is_list_without_draws = item.command.category() != Category::Draw && item.primitives == 0;
            if !item.ops.is_empty() && (item.work != Work::Draw || !is_list_without_draws) {
                self.add(item, player, gl);
            }
        }
        Ok(matches!(step, Step::Frame { .. }))
    }

    fn open_group(&mut self, name: &str) {
        let (parent, groups) = (self.open_groups.last().copied(), &mut self.survey.groups);
        let group = match parent {
            Some(parent) if self.open_groups.len() >= MAX_GROUP_DEPTH => parent,
            _ => *self.groups_by_name.entry((parent, name.into())).or_insert_with(|| {
                groups.push(Group { name: printable(name), parent });
                groups.len() - 1
            }),
        };
        self.open_groups.push(group);
    }

    fn before_call(
        &mut self,
        command: Command,
        call: &Call,
        at: CallPosition,
        player: &mut Player,
        gl: &glow::Context,
    ) {
        match (command.role(), command.core()) {
            (Role::PushGroup, _) => {
                self.open_group(String::from_utf8_lossy(data_of(call)).trim_end_matches('\0'))
            }
            (Role::PopGroup, _) => _ = self.open_groups.pop(),
            (_, Command::NewList) => self.is_compiling_list = true,
            (_, Command::EndList) => self.is_compiling_list = false,
            _ => {}
        }
        self.keeps_raster_state &= !may_set_raster_state(command, call);
        if self.unfinished.is_some() || self.is_compiling_list {
            return;
        }
        let Some(work) = work_of(command, call) else { return };
        let has_one_range = matches!(command.effect(), Effect::Draw(DrawForm::Direct(_)));
        let vertices = value_of(call, "mode").zip(value_of(call, "count")).filter(|_| has_one_range);
        let mut item = Item {
            work,
            ops: player.tape_len()..0,
            command,
            call: at,
            pass: None,
            group: self.open_groups.last().copied(),
            program: 0,
            primitives: 0,
            vertices: vertices.map(|(mode, count)| (mode as u32, (count as i32).max(0) as u64)),
            is_blended: false,
            keeps_raster_state: self.keeps_raster_state,
            textures: Vec::new(),
            bytes: if work == Work::Transfer { data_of(call).len() } else { 0 },
        };
        if let Work::Clear { of_color } = &mut item.work {
            *of_color = value_of(call, "mask").is_some_and(|mask| mask as u32 & COLOR_BUFFER_BIT != 0)
                || value_of(call, "buffer") == Some(COLOR.into());
        }
        if work == Work::Draw {
            item.program = integer(gl, CURRENT_PROGRAM);
            item.is_blended = is_enabled(gl, BLEND);
            item.textures = player.sampled_textures();
        }
        self.unfinished = Some((item, player.primitives()));
    }

    fn add(&mut self, mut item: Item, player: &mut Player, gl: &glow::Context) {
        if item.work != Work::Transfer {
            let target = self.target(player, gl);
            let size = self.size_of(target, player, gl);
            let passes = &mut self.survey.passes;
            if passes.last().is_none_or(|pass| pass.target != target) {
                passes.push(Pass { target, size, samples: integer(gl, SAMPLES).max(1), items: Vec::new() });
            }
            item.pass = Some(passes.len() - 1);
            let pass = passes.last_mut().expect("one has just been added");
            pass.size = [0, 1].map(|axis| pass.size[axis].max(size[axis]));
            pass.items.push(self.survey.items.len());
            if let Work::Clear { of_color } = &mut item.work {
                let [x, y, width, height] = rectangle(gl, SCISSOR_BOX).map(i64::from);
                let is_covered =
                    x <= 0 && y <= 0 && x + width >= size[0].into() && y + height >= size[1].into();
                *of_color &= is_covered || !is_enabled(gl, SCISSOR_TEST);
            }
        }
        self.keeps_raster_state = !item.command.name().starts_with("glCallList");
        self.survey.items.push(item);
    }

    fn target(&self, player: &Player, gl: &glow::Context) -> Target {
        let (context, framebuffer) =
            (player.context_id().unwrap_or(0), integer(gl, DRAW_FRAMEBUFFER_BINDING));
        let [color, depth, stencil] = if framebuffer == 0 {
            let own = Attachment { kind: ObjectKind::Framebuffer, name: 0, level: 0, layer: 0 };
            let Format { depth, stencil, .. } = self.window.1;
            [true, depth > 0, stencil > 0].map(|exists| exists.then_some(own))
        } else {
            [COLOR_ATTACHMENT0, DEPTH_ATTACHMENT, STENCIL_ATTACHMENT].map(|point| attachment(gl, point))
        };
        Target { context, framebuffer, color, depth, stencil }
    }

    /// ES 2 cannot be asked a texture's size, so it comes from the call that gave it one, or else from the viewport.
    fn size_of(&self, target: Target, player: &Player, gl: &glow::Context) -> [u32; 2] {
        if target.framebuffer == 0 {
            return self.window.0;
        }
        let size_of = |image: Attachment| {
            let size = player.with_objects(|objects| {
                objects.inventory.get(image.kind, image.name).map(|found| found.size)
            })??;
            Some([0, 1].map(|axis| size[axis] >> image.level.min(31))).filter(|size| !size.contains(&0))
        };
        [target.color, target.depth, target.stencil].into_iter().flatten().find_map(size_of).unwrap_or_else(
            || {
                let viewport = rectangle(gl, VIEWPORT);
                [0, 1].map(|axis| viewport[axis].saturating_add(viewport[axis + 2]).clamp(1, 8192) as u32)
            },
        )
    }
}
