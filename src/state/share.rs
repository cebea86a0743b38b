//! Contexts that share objects. Each keeps its own model, and tells the others what it has changed.

#[cfg(feature = "trace")]
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use rustc_hash::FxHashMap;

use crate::gl::ObjectKind;
use crate::lock;

#[cfg(feature = "trace")]
type ByName<T> = BTreeMap<u32, T>;

/// A context that is this far behind is told to forget everything instead.
const MAX_NOTICES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A texture or renderbuffer was edited.
    Images,
    BufferWritten(u32),
    /// The GPU or a mapping can now write this buffer at any time.
    BufferVolatile(u32),
    Deleted(ObjectKind, u32),
    /// Linked again, or deleted.
    ProgramReplaced(u32),
    ProgramContested(u32),
    /// Calls were made that nobody followed.
    Everything,
}

/// A flag in one thread's local storage, where reading it for every call follows no pointer.
pub struct Bell(pub *const AtomicBool);

// SAFETY: the flag is atomic, and its thread takes the bell down before the flag goes.
unsafe impl Send for Bell {}

/// How anything outside a context gets its attention.
#[derive(Default)]
pub struct Mailbox {
    /// That of the thread on which the context is current. Calls leave the quick route while it is ringing.
    pub bell: Mutex<Option<Bell>>,
    notices: Mutex<Vec<Notice>>,
    /// A scope may end while another context is current.
    pub ended_scopes: AtomicUsize,
}

impl Mailbox {
    pub fn ring(&self) {
        // SAFETY: the flag lives for as long as the bell is up, and the lock keeps it up.
        lock(&self.bell).iter().for_each(|bell| unsafe { &*bell.0 }.store(true, Ordering::SeqCst));
    }

    pub fn post(&self, notice: Notice) {
        let mut notices = lock(&self.notices);
        if notices.len() >= MAX_NOTICES {
            *notices = vec![Notice::Everything];
        } else if notices.last() != Some(&notice) {
            notices.push(notice);
        }
        self.ring();
    }

    pub fn take(&self) -> Vec<Notice> {
        std::mem::take(&mut lock(&self.notices))
    }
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

#[derive(Default)]
struct SharedProgram {
    source: Option<Arc<ProgramSource>>,
    user: Option<Weak<Mailbox>>,
    contested: bool,
}

#[derive(Default)]
struct Shared {
    members: Vec<Weak<Mailbox>>,
    shaders: FxHashMap<u32, CompiledShader>,
    /// How many shaders were alive when deleted ones were last cleared out.
    live_shaders: usize,
    programs: FxHashMap<u32, SharedProgram>,
}

pub struct ShareGroup {
    /// Differs for every group of the process.
    #[cfg_attr(not(feature = "trace"), allow(dead_code))]
    pub id: usize,
    shared: Mutex<Shared>,
    /// Lets a context that is alone skip the lock.
    size: AtomicUsize,
    pub catalog: Mutex<crate::analysis::Catalog>,
}

impl Default for ShareGroup {
    fn default() -> Self {
        static GROUPS: AtomicUsize = AtomicUsize::new(0);
        Self {
            id: GROUPS.fetch_add(1, Ordering::Relaxed),
            shared: Mutex::default(),
            size: AtomicUsize::new(0),
            catalog: Mutex::default(),
        }
    }
}

/// One context's place in a group.
#[derive(Clone)]
pub struct Membership {
    pub group: Arc<ShareGroup>,
    pub mailbox: Arc<Mailbox>,
}

impl Membership {
    pub fn join(group: Arc<ShareGroup>) -> Self {
        let mailbox = Arc::<Mailbox>::default();
        let mut shared = lock(&group.shared);
        shared.members.retain(|member| member.strong_count() > 0);
        shared.members.push(Arc::downgrade(&mailbox));
        group.size.store(shared.members.len(), Ordering::SeqCst);
        drop(shared);
        Self { group, mailbox }
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        lock(&self.group.shared)
    }

    #[inline]
    pub fn is_alone(&self) -> bool {
        self.group.size.load(Ordering::Relaxed) <= 1
    }

    #[inline]
    pub fn tell_others(&self, notice: Notice) {
        if !self.is_alone() {
            let mut shared = self.shared();
            shared.members.retain(|member| member.strong_count() > 0);
            self.group.size.store(shared.members.len(), Ordering::SeqCst);
            let members = shared.members.iter().filter_map(Weak::upgrade);
            members
                .filter(|member| !Arc::ptr_eq(member, &self.mailbox))
                .for_each(|member| member.post(notice));
        }
    }

    /// A deleted shader can still be linked while it is attached, so deletion is found by asking, now and then.
    pub fn set_shader(
        &self,
        name: u32,
        compiled: Option<CompiledShader>,
        mut exists: impl FnMut(u32) -> bool,
    ) {
        let mut shared = self.shared();
        match compiled {
            Some(compiled) => shared.shaders.insert(name, compiled),
            None => shared.shaders.remove(&name),
        };
        if shared.shaders.len() > 2 * shared.live_shaders + 16 {
            shared.shaders.retain(|&name, _| exists(name));
            shared.live_shaders = shared.shaders.len();
        }
    }

    pub fn shader(&self, name: u32) -> Option<CompiledShader> {
        self.shared().shaders.get(&name).cloned()
    }

    /// Every shader that was compiled and every program that was linked or used, by name. Some may be deleted.
    #[cfg(feature = "trace")]
    pub fn objects(&self) -> (ByName<CompiledShader>, ByName<Option<Arc<ProgramSource>>>) {
        let shared = self.shared();
        let programs = shared.programs.iter().map(|(&name, program)| (name, program.source.clone()));
        (shared.shaders.clone().into_iter().collect(), programs.collect())
    }

    pub fn forget_shaders(&self) {
        self.shared().shaders.clear();
    }

    pub fn set_program_source(&self, name: u32, source: Option<ProgramSource>) {
        self.shared().programs.entry(name).or_default().source = source.map(Arc::new);
    }

    pub fn forget_program(&self, name: u32) {
        self.shared().programs.remove(&name);
        self.tell_others(Notice::ProgramReplaced(name));
    }

    pub fn forget_sources(&self) {
        let mut shared = self.shared();
        shared.shaders.clear();
        shared.programs.values_mut().for_each(|program| program.source = None);
    }

    /// Registers this context as a user of a program. Gives its text, and whether another context uses it too.
    pub fn adopt_program(&self, name: u32) -> (Option<Arc<ProgramSource>>, bool) {
        let mut shared = self.shared();
        let program = shared.programs.entry(name).or_default();
        let earlier = program.user.replace(Arc::downgrade(&self.mailbox)).and_then(|user| user.upgrade());
        if let Some(other) = earlier.filter(|user| !Arc::ptr_eq(user, &self.mailbox)) {
            program.contested = true;
            other.post(Notice::ProgramContested(name));
        }
        (program.source.clone(), program.contested)
    }
}
