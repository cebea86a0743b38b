//! Keeps what a snapshot will need and the driver cannot give back.

mod calls;
mod lists;
mod programs;
mod spill;
mod uploads;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

#[cfg(can_preload)]
pub use calls::Calls;
pub use calls::{Kept, Settings, tightly_packed};
use lists::OpenList;
pub use programs::Shader;
use programs::Sources;
use rustc_hash::FxHashMap;
pub use spill::Spilled;
use uploads::Uploads;
pub use uploads::{Definition, KeptTexture, faces_of, named};

use super::Inspect;
use super::coverage::{Coverage, coverage};
use super::mappings::edited_buffer;
use super::missing::Missing;
use crate::gl::enums::*;
use crate::gl::{
    Api, Category, Command, Effect, Family, Length, ListOp, LiveCall, ObjectKind, Owner, Role, Row, Setters,
    StackOp,
};
use crate::lock;
use crate::state::{Buffers, Saved, ShareGroup, State};

/// Saving the state costs a thousand queries, so after this many pushes it is done only for those that outlast frames.
const FIRST_PUSHES: u32 = 32;
/// No driver has deeper attribute stacks.
const MAX_PUSHES: usize = 128;

/// How much is kept, beside the settings that have no row, which always are.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keeping {
    #[default]
    Nothing,
    /// Enough to record a program's source in place of its binary.
    Sources,
    Everything,
}

/// What is kept for a share group.
#[derive(Default)]
pub struct Archive {
    /// The objects that have been made, of the kinds that are shared.
    pub names: BTreeSet<(ObjectKind, u32)>,
    pub lists: BTreeMap<u32, Kept>,
    pub sources: Sources,
    pub textures: FxHashMap<u32, KeptTexture>,
    pub buffers: FxHashMap<u32, Uploads>,
    pub settings: FxHashMap<(ObjectKind, u32), Settings>,
    /// The arguments of each view's `glTextureView`, while its original has that name.
    pub views: BTreeMap<u32, [u32; 8]>,
    /// The textures whose storage is the window system's, each with its target and a digest of what was last recorded.
    pub imports: BTreeMap<u32, (u32, Option<u64>)>,
    /// By texture: the buffer, and the part of it, that it reads.
    pub texel_buffers: FxHashMap<u32, (u32, Range<usize>)>,
    /// The commands that any of the contexts has called.
    pub called: BTreeSet<Command>,
    /// What the latest snapshot lacks of these objects, for the contexts that join it later.
    pub missing: Missing,
    pub spill: spill::Spill,
}

impl Archive {
    /// For the start of a recording, which has nothing of what an earlier one had.
    pub fn forget_recording(&mut self) {
        self.missing = Missing::default();
        for (_, digest) in self.imports.values_mut() {
            *digest = None;
        }
    }
}

/// Held while a snapshot is taken, so that no other context records the use of an object before its making.
#[derive(Default)]
struct Attachment {
    archive: Mutex<Archive>,
    joining: Mutex<()>,
}

fn attachment(group: &ShareGroup) -> &Attachment {
    let attachment = group.attachment.get_or_init(|| Box::<Attachment>::default());
    attachment.downcast_ref().expect("only the recorder attaches anything")
}

pub fn archive(state: &State) -> MutexGuard<'_, Archive> {
    lock(&attachment(&state.share.group).archive)
}

pub fn archive_of(group: &ShareGroup) -> MutexGuard<'_, Archive> {
    lock(&attachment(group).archive)
}

pub fn joining(group: &ShareGroup) -> MutexGuard<'_, ()> {
    lock(&attachment(group).joining)
}

/// One level of an attribute stack.
pub struct Pushed {
    pub mask: u32,
    pub state: Option<Saved>,
}

#[derive(Default)]
pub struct AttributeStack {
    pub levels: Vec<Pushed>,
    /// The most levels that there have been at the end of a frame.
    lasting: usize,
    pushes: u32,
}

/// What is kept for one context.
#[derive(Default)]
pub struct Keeper {
    keeping: Keeping,
    /// Calls have been made while less than everything was kept.
    pub has_missed_calls: bool,
    /// The objects that have been made, of the kinds that are not shared.
    pub names: BTreeSet<(ObjectKind, u32)>,
    pub settings: Settings,
    /// The server's, then the client's.
    pub stacks: [AttributeStack; 2],
    list: Option<OpenList>,
}

impl Keeper {
    /// Tells whether that is a change, after which [`Self::meet`] must be asked anew.
    pub fn set_keeping(&mut self, keeping: Keeping) -> bool {
        std::mem::replace(&mut self.keeping, keeping) != keeping
    }

    /// A trace with program binaries would replay only on this driver, so the program is told that there are none.
    pub fn hides_binaries(&self) -> bool {
        self.keeping > Keeping::Nothing
    }

    /// For a context that replaces this one.
    pub fn reset(&mut self) {
        *self = Self { keeping: self.keeping, ..Self::default() };
    }

    /// For a context that replaces its group's only one.
    pub fn forget_group(&self, state: &State) {
        *archive(state) = Archive::default();
    }

    /// For a command's first call: tells whether each of its calls must be shown to [`Self::follow`].
    pub fn meet(&mut self, state: &State, command: Command) -> bool {
        archive(state).called.insert(command);
        self.has_missed_calls |= self.keeping < Keeping::Everything && !command.effect().only_reads();
        match self.keeping {
            Keeping::Nothing => false,
            Keeping::Sources => Sources::concerns(command),
            Keeping::Everything => {
                Sources::concerns(command)
                    || matches!(command.role(), Role::Creates | Role::Deletes)
                    || coverage(command) == Coverage::Repeated
            }
        }
    }

    pub fn end_frame(&mut self) {
        for stack in &mut self.stacks {
            stack.lasting = stack.lasting.max(stack.levels.len());
        }
    }

    /// After a call that has taken the slow path.
    #[inline]
    pub fn follow(&mut self, gl: &mut impl Inspect, call: LiveCall, result: u64) {
        let effect = call.command().effect();
        if self.keeping == Keeping::Everything && self.follow_list(gl, call) {
            return;
        }
        match effect {
            Effect::Set(setters) if !gl.state().immediate.is_active() => {
                self.follow_setter(gl, call, setters)
            }
            Effect::Set(_)
            | Effect::Uniform(_)
            | Effect::Draw(_)
            | Effect::Vertex
            | Effect::Begin
            | Effect::End => {}
            _ => self.follow_other(gl, call, result),
        }
    }

    /// Tells whether the call was only compiled.
    fn follow_list(&mut self, gl: &mut impl Inspect, call: LiveCall) -> bool {
        let (args, is_compiling) = (call.args(), gl.state().immediate.is_compiling());
        match (call.command().effect(), &mut self.list) {
            (Effect::List(ListOp::NewList), None) if is_compiling => {
                self.list = Some(OpenList::new(args.uint(0)))
            }
            (Effect::List(ListOp::EndList), Some(_)) if !is_compiling => {
                if let Some(list) = self.list.take() {
                    keep_list(gl, list);
                }
            }
            (Effect::List(ListOp::DeleteLists), _) => {
                let names = args.uint(0)..args.uint(0).saturating_add(args.int(1).max(0) as u32);
                archive(gl.state()).lists.extract_if(names, |_, _| true).for_each(drop);
            }
            (_, Some(list)) => {
                list.add(gl, call);
                return gl.state().immediate.only_compiles() && lists::goes_into_lists(call);
            }
            _ => {}
        }
        false
    }

    /// Keeps a call that sets something which this context has no row for.
    fn follow_setter(&mut self, gl: &mut impl Inspect, call: LiveCall, setters: Setters) {
        let (command, device) = (call.command(), &gl.state().device);
        let has_row = setters.possible_rows(call.args()).any(|row| device.has_row(row));
        let is_repeated = self.keeping == Keeping::Everything && coverage(command) == Coverage::Repeated;
        if has_row && !is_repeated || command.category() != Category::State {
            return;
        }
        let mut owner = None;
        call.for_each_object(|kind, name| owner = owner.or(Some((kind, name))));
        if let Some(target) = setters.all[0].edited_target(call.args()) {
            owner = bound_texture(gl, target.info().key).map(|name| (ObjectKind::Texture, name));
        }
        match owner {
            Some(owner) if owner.0.is_shared() => {
                let group = gl.state().share.group.clone();
                archive_of(&group).settings.entry(owner).or_default().add(gl, call, None);
            }
            Some(_) => {}
            None => self.add_setting(gl, call),
        }
    }

    fn add_setting(&mut self, gl: &mut impl Inspect, call: LiveCall) {
        let unit = gl.state().get(Row::ACTIVE_TEXTURE.slot()).filter(|&unit| unit > 0);
        self.settings.add(gl, call, unit);
    }

    fn follow_other(&mut self, gl: &mut impl Inspect, call: LiveCall, result: u64) {
        let command = call.command();
        match command.effect() {
            Effect::Delete(_) => call.for_each_object(|kind, name| self.forget(gl.state(), kind, name)),
            Effect::SharedStorage | Effect::Reconfigure => follow_shared_storage(gl, call),
            _ => {}
        }
        if self.keeping > Keeping::Nothing
            && Sources::concerns(command)
            && let Some((state, driver)) = gl.settled()
        {
            let archive = &mut *archive(state);
            archive.sources.follow(driver, call, result, &mut archive.spill);
        }
        if self.keeping < Keeping::Everything {
            return;
        }
        match command.effect() {
            Effect::Stack(op) => self.follow_stack(gl, call, op),
            _ if command.role() == Role::Creates => self.note_names(gl.state(), call, result),
            Effect::Neutral | Effect::DeleteProgram if command.role() == Role::Deletes => {
                call.for_each_object(|kind, name| self.forget(gl.state(), kind, name))
            }
            _ if coverage(command) == Coverage::Repeated => self.add_setting(gl, call),
            _ if gl.state().device.api == Api::Es => follow_es_upload(gl, call),
            _ => {}
        }
    }

    fn note_names(&mut self, state: &State, call: LiveCall, result: u64) {
        let (command, args) = (call.command(), call.args());
        let mut add = |kind: ObjectKind, name| {
            if kind.is_shared() {
                archive(state).names.insert((kind.namespace(), name));
            } else {
                self.names.insert((kind, name));
            }
        };
        if let Some(kind) = command.result().1 {
            add(kind, result as u32);
        }
        for (at, parameter) in command.parameters().iter().enumerate().filter(|(_, each)| each.written) {
            if let (Some(kind), Some(Length::Times(count, 1))) = (parameter.object, parameter.length) {
                // SAFETY: the call has just written this many names there.
                for name in unsafe { args.array(at, args.int(count.into())) } {
                    add(kind, name);
                }
            }
        }
    }

    /// A deleted shader or program that is still in use is found again through its user.
    fn forget(&mut self, state: &State, kind: ObjectKind, name: u32) {
        if name == 0 || self.names.remove(&(kind, name)) || !kind.is_shared() {
            return;
        }
        let mut archive = archive(state);
        archive.names.remove(&(kind.namespace(), name));
        archive.settings.remove(&(kind, name));
        if kind == ObjectKind::Buffer {
            archive.buffers.remove(&name);
        } else if kind == ObjectKind::Texture {
            archive.textures.remove(&name);
            archive.imports.remove(&name);
            archive.texel_buffers.remove(&name);
            archive.views.retain(|&view, made| view != name && made[2] != name);
        }
    }

    /// GL tells neither what has been pushed nor with which mask.
    fn follow_stack(&mut self, gl: &mut impl Inspect, call: LiveCall, op: StackOp) {
        let is_client = matches!(op, StackOp::PushClientAttrib | StackOp::PopClientAttrib);
        let stack = &mut self.stacks[usize::from(is_client)];
        match op {
            StackOp::PopAttrib | StackOp::PopClientAttrib => _ = stack.levels.pop(),
            StackOp::PushAttrib | StackOp::PushClientAttrib if stack.levels.len() < MAX_PUSHES => {
                let mask = call.args().uint(0);
                let is_saved = |row: &Row| {
                    let bits = if is_client { row.info().client_bits } else { row.info().attribute_bits };
                    bits & mask != 0 && matches!(row.owner, Owner::Context | Owner::VertexArray)
                };
                stack.pushes = stack.pushes.saturating_add(1);
                let is_wanted = stack.pushes <= FIRST_PUSHES || stack.levels.len() < stack.lasting;
                let can_ask = is_wanted && !gl.state().immediate.is_active();
                let state = if can_ask { gl.settled() } else { None }.map(|(state, driver)| {
                    Saved::take(
                        driver,
                        &state.device,
                        Saved::slots(&state.device, Row::all().filter(is_saved)),
                    )
                });
                stack.levels.push(Pushed { mask, state });
            }
            _ => {}
        }
    }

    /// Keeps lists that the window system has made, as calls that would make the same.
    #[cfg(can_preload)]
    pub fn keep_made_lists(&self, state: &State, lists: &[(u32, Kept)]) {
        let mut archive = archive(state);
        archive.called.insert(Command::NewList);
        archive.lists.extend(lists.iter().cloned());
    }

    #[cfg(can_preload)]
    pub fn note_unseen_lists(&self, state: &State, lists: Range<u32>) {
        let mut lost = Calls::default();
        lost.is_whole = false;
        let lost = lost.finish(&mut spill::Spill::default());
        self.keep_made_lists(state, &lists.map(|name| (name, lost.clone())).collect::<Vec<_>>());
    }
}

fn keep_list(gl: &mut impl Inspect, list: OpenList) {
    let group = gl.state().share.group.clone();
    let archive = &mut *archive_of(&group);
    archive.lists.insert(list.name, list.finish(gl, &mut archive.spill));
}

/// The active unit's texture for a target or a face.
pub fn bound_texture(gl: &mut impl Inspect, target: u32) -> Option<u32> {
    let target = if faces_of(TEXTURE_CUBE_MAP).contains(&target) { TEXTURE_CUBE_MAP } else { target };
    let row = Family::TEXTURE.row(target)?;
    let (state, driver) = gl.settled()?;
    state.learn_bound_texture(driver, row)
}

/// Follows the calls that give a texture storage which is not its own alone. They are rare, so it always does.
fn follow_shared_storage(gl: &mut impl Inspect, call: LiveCall) {
    let (command, args) = (call.command(), call.args());
    match command.core() {
        Command::TextureView => {
            archive(gl.state()).views.insert(args.uint(0), std::array::from_fn(|at| args.uint(at)));
        }
        Command::EGLImageTargetTexture2DOES | Command::EGLImageTargetTexStorageEXT => {
            note_import(gl, args.uint(0))
        }
        Command::EGLImageTargetTextureStorageEXT => {
            archive(gl.state()).imports.insert(args.uint(0), (TEXTURE_2D, None));
        }
        Command::TexBuffer
        | Command::TexBufferRange
        | Command::TextureBuffer
        | Command::TextureBufferRange => {
            let texture = named(call, "texture").or_else(|| bound_texture(gl, TEXTURE_BUFFER)).unwrap_or(0);
            let range = match *args.0 {
                [.., start, size] if args.0.len() == 5 => start as usize..start.saturating_add(size) as usize,
                _ => 0..usize::MAX,
            };
            archive(gl.state()).texel_buffers.insert(texture, (args.uint(2), range));
        }
        _ => {}
    }
}

/// The texture that is bound to a target has been given an image of the window system's.
pub fn note_import(gl: &mut impl Inspect, target: u32) {
    if let Some(name) = bound_texture(gl, target).filter(|&name| name != 0) {
        archive(gl.state()).imports.insert(name, (target, None));
    }
}

fn follow_es_upload(gl: &mut impl Inspect, call: LiveCall) {
    let (command, group) = (call.command(), gl.state().share.group.clone());
    match command.effect() {
        Effect::Buffer(op, which) if !Buffers::can_read_back(&gl.state().device) => {
            let Some(name) = edited_buffer(gl, call, which) else { return };
            let archive = &mut *archive_of(&group);
            if gl.state().share.objects().buffers.contents(name).is_some() {
                archive.buffers.remove(&name);
            } else {
                archive.buffers.entry(name).or_default().follow_buffer(gl, call, op, &mut archive.spill);
            }
        }
        Effect::Reconfigure if command.core() == Command::CopyImageSubData => {
            if let Some(texture) = archive_of(&group).textures.get_mut(&call.args().uint(6)) {
                texture.uploads.are_outdated = true;
            }
        }
        Effect::Image(_) | Effect::Reconfigure if named(call, "target").is_some() => {
            let Some(name) = bound_texture(gl, call.args().uint(0)).filter(|&name| name != 0) else { return };
            let archive = &mut *archive_of(&group);
            archive.textures.entry(name).or_default().follow(gl, call, &mut archive.spill);
        }
        _ => {}
    }
}
