//! What a snapshot could not save. Each becomes a gap only if the recorded frames use it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ask::ask;
use super::{Inspect, Recorder};
use crate::gl::enums::*;
use crate::gl::{Category, Command, Driver, Effect, ListOp, LiveCall, ObjectKind, Role, StackOp};
use crate::state::State;

pub type Object = (ObjectKind, u32);

/// The default framebuffer's colours, and its depth and stencil.
pub const WINDOW_COLOR: Object = (ObjectKind::Renderbuffer, 0);
pub const WINDOW_DEPTH: Object = (ObjectKind::Renderbuffer, u32::MAX);

#[derive(Clone, Default)]
pub struct Missing {
    /// Each with what is missing of it, as a phrase.
    pub objects: FxHashMap<Object, String>,
    pub lists: FxHashSet<u32>,
    /// Those that would use something from before the snapshot.
    pub commands: FxHashMap<Command, &'static str>,
    /// For each attribute stack: the levels that have been pushed above the highest that is lost, if one is.
    pub levels_above_lost: [Option<usize>; 2],
    /// The objects that have been bound or named, so that the next draw may use them.
    named: FxHashSet<Object>,
}

impl Missing {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
            && self.lists.is_empty()
            && self.commands.is_empty()
            && self.levels_above_lost == [None; 2]
    }

    /// The part that the other contexts of the share group have in common.
    pub fn shared(&self) -> Self {
        let mut objects = self.objects.clone();
        objects.retain(|object, _| object.0.is_shared() && ![WINDOW_COLOR, WINDOW_DEPTH].contains(object));
        Self { objects, lists: self.lists.clone(), ..Self::default() }
    }

    pub fn name(&mut self, (kind, name): Object) {
        // A renderbuffer is used only through a framebuffer.
        if kind != ObjectKind::Renderbuffer && self.objects.contains_key(&(kind, name)) {
            self.named.insert((kind, name));
        }
    }

    /// Gives what a call that is about to be made uses of it.
    fn uses(&mut self, gl: &mut impl Inspect, call: LiveCall) -> Vec<String> {
        let (command, args, mut used) = (call.command(), call.args(), Vec::new());
        used.extend(self.commands.remove(&command.core()).map(String::from));
        match command.effect() {
            Effect::List(ListOp::NewList) => _ = self.lists.remove(&args.uint(0)),
            Effect::List(ListOp::CallList) if !self.lists.contains(&args.uint(0)) => {}
            Effect::List(ListOp::CallList | ListOp::CallLists) if !self.lists.is_empty() => {
                self.lists.clear();
                used.push("display lists".into());
            }
            Effect::Stack(op) => used.extend(self.follow_stack(op)),
            Effect::Feedback { active: false } => {
                self.commands.retain(|command, _| command.role() != Role::Draw)
            }
            _ if command.role() == Role::Deletes => {
                call.for_each_object(|kind, name| _ = self.objects.remove(&(kind.namespace(), name)))
            }
            effect if !effect.only_reads() => {
                call.for_each_object(|kind, name| self.name((kind.namespace(), name)))
            }
            _ => {}
        }
        let draws = command.role() == Role::Draw || command.core() == Command::CallList;
        let copies = ["glBlit", "glCopy", "glDispatch"].iter().any(|start| command.name().starts_with(start));
        if draws || copies {
            used.extend(self.named.drain().filter_map(|object| self.objects.remove(&object)));
        }
        let is_image = |object: &Object| matches!(object.0, ObjectKind::Texture | ObjectKind::Renderbuffer);
        if (draws || copies || command.category() == Category::Clear)
            && self.objects.keys().any(is_image)
            && !gl.state().immediate.only_compiles()
            && let Some((state, driver)) = gl.settled()
        {
            used.extend(self.follow_framebuffer(state, driver, call, copies));
        }
        used
    }

    fn follow_stack(&mut self, op: StackOp) -> Option<String> {
        let is_client = matches!(op, StackOp::PushClientAttrib | StackOp::PopClientAttrib);
        let above = &mut self.levels_above_lost[usize::from(is_client)];
        match (op, *above) {
            (StackOp::PushAttrib | StackOp::PushClientAttrib, Some(levels)) => *above = Some(levels + 1),
            (StackOp::PopAttrib | StackOp::PopClientAttrib, Some(levels)) => {
                *above = levels.checked_sub(1);
                return above.is_none().then(|| "attributes that were pushed".into());
            }
            _ => {}
        }
        None
    }

    /// A clear makes up for an attachment's lost contents. Whatever else touches it first uses them.
    fn follow_framebuffer(
        &mut self,
        state: &State,
        driver: &mut Driver,
        call: LiveCall,
        copies: bool,
    ) -> Vec<String> {
        let (command, args, mut used) = (call.command(), call.args(), Vec::new());
        let is_clear = command.category() == Category::Clear;
        let (target, binding) = if copies && state.device.has_row(crate::gl::Row::READ_FRAMEBUFFER) {
            (READ_FRAMEBUFFER, READ_FRAMEBUFFER_BINDING)
        } else {
            (FRAMEBUFFER, DRAW_FRAMEBUFFER_BINDING)
        };
        let is_window =
            !state.device.has_row(crate::gl::Row::DRAW_FRAMEBUFFER) || driver.integer(binding) == 0;
        let colors =
            COLOR_ATTACHMENT0..COLOR_ATTACHMENT0 + if is_window { 1 } else { state.device.color_attachments };
        for point in colors.chain([DEPTH_ATTACHMENT, STENCIL_ATTACHMENT]) {
            let (bit, buffer, test) = match point {
                DEPTH_ATTACHMENT => (DEPTH_BUFFER_BIT, DEPTH, Some(DEPTH_TEST)),
                STENCIL_ATTACHMENT => (STENCIL_BUFFER_BIT, STENCIL, Some(STENCIL_TEST)),
                _ => (COLOR_BUFFER_BIT, COLOR, None),
            };
            let is_touched = match command.core() {
                Command::Clear => args.uint(0) & bit != 0,
                Command::ClearBufferfi => test.is_some(),
                _ if is_clear => args.uint(0) == buffer,
                Command::BlitFramebuffer => args.uint(8) & bit != 0,
                _ => test.is_none_or(|test| !copies && driver.IsEnabled(test) != 0),
            };
            let mut attachment = |name| {
                ask::<1>(driver, Command::GetFramebufferAttachmentParameteriv, &[target, point, name])[0]
            };
            let object = match test {
                _ if !is_touched => continue,
                None if is_window => WINDOW_COLOR,
                Some(_) if is_window => WINDOW_DEPTH,
                _ => match attachment(FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) {
                    NONE => continue,
                    kind => (ObjectKind::identified(kind), attachment(FRAMEBUFFER_ATTACHMENT_OBJECT_NAME)),
                },
            };
            used.extend(self.objects.remove(&object).filter(|_| !is_clear));
        }
        used
    }
}

impl Recorder {
    /// Before a call.
    pub(super) fn name_missing_uses(&mut self, gl: &mut impl Inspect, call: LiveCall) {
        if !self.missing.is_empty() {
            for what in self.missing.uses(gl, call) {
                self.gap_from_before(&what);
            }
        }
    }

    pub(super) fn gap_from_before(&self, what: &str) {
        self.gap(format!("{what} from before its first frame"));
    }
}
