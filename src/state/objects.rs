//! What is known of the objects that the contexts of a share group have in common.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Buffers, DisplayLists, Inventory, Mailbox, Notice, Parameters};
use crate::gl::{Family, ObjectKind, Row};

const SMALL_NAMES: usize = 8192;

/// An index into [`Objects`] for the small names that drivers hand out, which a bind can read with no lock.
pub struct SmallNames {
    /// The position of each texture's target in its family, counting from 1.
    textures: [AtomicU8; SMALL_NAMES],
    /// Each buffer's [`Buffers::standing`].
    buffers: [AtomicU8; SMALL_NAMES],
}

impl Default for SmallNames {
    fn default() -> Self {
        Self {
            textures: [const { AtomicU8::new(0) }; SMALL_NAMES],
            buffers: [const { AtomicU8::new(0) }; SMALL_NAMES],
        }
    }
}

/// Each getter gives `None` for a name that is not small.
impl SmallNames {
    #[inline(always)]
    pub fn texture_target(&self, name: u32) -> Option<Option<Row>> {
        let position = self.textures.get(name as usize)?.load(Ordering::Relaxed);
        Some(Family::TEXTURE.rows.get(usize::from(position).wrapping_sub(1)).copied())
    }

    #[inline(always)]
    pub fn buffer(&self, name: u32) -> Option<u8> {
        Some(self.buffers.get(name as usize)?.load(Ordering::Relaxed))
    }

    fn set_texture_target(&self, name: u32, target: Option<Row>) {
        if let Some(entry) = self.textures.get(name as usize) {
            let position = Family::TEXTURE.rows.iter().position(|&row| Some(row) == target);
            entry.store(position.map_or(0, |at| at as u8 + 1), Ordering::Relaxed);
        }
    }

    pub(super) fn set_buffer(&self, name: u32, standing: u8) {
        if let Some(entry) = self.buffers.get(name as usize) {
            entry.store(standing, Ordering::Relaxed);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Texture {
    /// Its binding row.
    pub target: Row,
    /// Its first level's internal format, width and height, which ES cannot be asked for before 3.1.
    pub first_level: Option<[u32; 3]>,
}

#[derive(Clone)]
pub struct CompiledShader {
    pub stage: u32,
    pub text: Arc<str>,
}

/// The text of a program that was linked from one vertex and one fragment shader.
pub struct ProgramSource {
    pub vertex: Arc<str>,
    pub fragment: Arc<str>,
}

/// The context that uses a program keeps its uniforms' values, where a call reaches them with no lock.
/// Once a second context uses it, nobody keeps them.
#[derive(Default)]
pub struct SharedProgram {
    pub source: Option<Arc<ProgramSource>>,
    user: Option<Weak<Mailbox>>,
    is_contested: bool,
}

pub struct Objects {
    pub buffers: Buffers,
    /// These three have only what is known to exist.
    pub textures: FxHashMap<u32, Texture>,
    pub samplers: FxHashSet<u32>,
    pub renderbuffers: FxHashSet<u32>,
    pub(super) parameters: Parameters,
    /// Every shader that was compiled. Some may be deleted.
    pub shaders: FxHashMap<u32, CompiledShader>,
    /// How many shaders were alive when deleted ones were last cleared out.
    live_shaders: usize,
    pub programs: FxHashMap<u32, SharedProgram>,
    pub lists: DisplayLists,
    pub labels: FxHashMap<(ObjectKind, u32), String>,
    pub inventory: Inventory,
    /// The proxy's own buffers, each with the [id](super::Membership::id) of the context that streams through it.
    pub stream_buffers: FxHashMap<u32, usize>,
    /// Some texture may be stored with blue first.
    pub has_bgra_textures: bool,
    pub(super) small_names: Arc<SmallNames>,
}

impl Objects {
    pub(super) fn new(small_names: Arc<SmallNames>) -> Self {
        Self {
            buffers: Buffers::new(small_names.clone()),
            textures: FxHashMap::default(),
            samplers: FxHashSet::default(),
            renderbuffers: FxHashSet::default(),
            parameters: Parameters::default(),
            shaders: FxHashMap::default(),
            live_shaders: 0,
            programs: FxHashMap::default(),
            lists: DisplayLists::default(),
            labels: FxHashMap::default(),
            inventory: Inventory::default(),
            stream_buffers: FxHashMap::default(),
            has_bgra_textures: false,
            small_names,
        }
    }

    pub fn add_texture(&mut self, name: u32, target: Row) {
        self.textures.entry(name).or_insert(Texture { target, first_level: None }).target = target;
        self.small_names.set_texture_target(name, Some(target));
    }

    pub fn remove(&mut self, kind: ObjectKind, name: u32) {
        self.labels.remove(&(kind.namespace(), name));
        self.parameters.remove(kind, name);
        self.inventory.remove(kind, name);
        match kind {
            ObjectKind::Buffer => self.buffers.remove(name),
            ObjectKind::Texture => {
                self.textures.remove(&name);
                self.small_names.set_texture_target(name, None);
            }
            ObjectKind::Sampler => _ = self.samplers.remove(&name),
            ObjectKind::Renderbuffer => _ = self.renderbuffers.remove(&name),
            _ => {}
        }
    }

    /// Forgets what calls that went unseen could have undone.
    pub(super) fn doubt(&mut self) {
        self.buffers.doubt();
        for name in std::mem::take(&mut self.textures).into_keys() {
            self.small_names.set_texture_target(name, None);
        }
        (self.samplers, self.renderbuffers, self.shaders, self.programs) = Default::default();
    }

    /// For a context that replaces the group's only one.
    pub fn clear(&mut self) {
        self.doubt();
        *self = Self::new(self.small_names.clone());
    }

    /// A deleted shader can still be linked while it is attached, so deletion is found by asking, now and then.
    pub(super) fn set_shader(
        &mut self,
        name: u32,
        compiled: Option<CompiledShader>,
        mut exists: impl FnMut(u32) -> bool,
    ) {
        match compiled {
            Some(compiled) => self.shaders.insert(name, compiled),
            None => self.shaders.remove(&name),
        };
        if self.shaders.len() > 2 * self.live_shaders + 16 {
            self.shaders.retain(|&name, _| exists(name));
            self.live_shaders = self.shaders.len();
        }
    }

    pub(super) fn set_program_source(&mut self, name: u32, source: Option<ProgramSource>) {
        self.programs.entry(name).or_default().source = source.map(Arc::new);
    }

    /// Registers a context as a user of a program. Gives its text, and whether another context uses it too.
    pub(super) fn adopt_program(
        &mut self,
        name: u32,
        user: &Arc<Mailbox>,
    ) -> (Option<Arc<ProgramSource>>, bool) {
        let program = self.programs.entry(name).or_default();
        let earlier = program.user.replace(Arc::downgrade(user)).and_then(|earlier| earlier.upgrade());
        if let Some(other) = earlier.filter(|earlier| !Arc::ptr_eq(earlier, user)) {
            program.is_contested = true;
            other.post(Notice::ProgramContested(name));
        }
        (program.source.clone(), program.is_contested)
    }
}
