//! Contexts that share objects. The objects are kept once, and each context tells the others what it has changed.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::objects::SmallNames;
use super::{Mailbox, Notice, Objects};
use crate::gl::Row;
use crate::lock;

pub struct ShareGroup {
    /// Differs for every group of the process.
    #[cfg_attr(not(feature = "trace"), allow(dead_code))]
    pub id: usize,
    objects: Mutex<Objects>,
    members: Mutex<Vec<Weak<Mailbox>>>,
    /// Lets a context that is alone skip the lock.
    size: AtomicUsize,
    /// What the recorder keeps for the group.
    #[cfg(feature = "trace")]
    pub attachment: std::sync::OnceLock<Box<dyn std::any::Any + Send + Sync>>,
    /// A context has had to go ahead while another held calls back.
    is_contended: AtomicBool,
}

impl Default for ShareGroup {
    fn default() -> Self {
        static GROUPS: AtomicUsize = AtomicUsize::new(0);
        Self {
            id: GROUPS.fetch_add(1, Ordering::Relaxed),
            objects: Mutex::new(Objects::new(Arc::default())),
            members: Mutex::default(),
            size: AtomicUsize::new(0),
            #[cfg(feature = "trace")]
            attachment: Default::default(),
            is_contended: AtomicBool::new(false),
        }
    }
}

impl ShareGroup {
    #[inline]
    pub fn objects(&self) -> MutexGuard<'_, Objects> {
        lock(&self.objects)
    }
}

/// One context's place in a group.
#[derive(Clone)]
pub struct Membership {
    pub group: Arc<ShareGroup>,
    pub mailbox: Arc<Mailbox>,
    small_names: Arc<SmallNames>,
}

impl Membership {
    pub fn join(group: Arc<ShareGroup>) -> Self {
        let mailbox = Arc::<Mailbox>::default();
        let mut members = lock(&group.members);
        members.retain(|member| member.strong_count() > 0);
        members.push(Arc::downgrade(&mailbox));
        group.size.store(members.len(), Ordering::SeqCst);
        drop(members);
        let small_names = group.objects().small_names.clone();
        Self { group, mailbox, small_names }
    }

    #[inline]
    pub fn objects(&self) -> MutexGuard<'_, Objects> {
        self.group.objects()
    }

    #[inline]
    pub fn is_alone(&self) -> bool {
        self.group.size.load(Ordering::Relaxed) <= 1
    }

    /// Differs between any two contexts that are alive.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.mailbox) as usize
    }

    /// Whether holding calls back has been seen to be unsafe here.
    #[inline]
    pub fn is_contended(&self) -> bool {
        self.group.is_contended.load(Ordering::Relaxed) && !self.is_alone()
    }

    /// Before an object is deleted or replaced, which the calls that other contexts hold back may name. A thread that
    /// is waiting for this one cannot send them, so the wait is short.
    pub fn wait_for_others(&self) {
        const PATIENCE: std::time::Duration = std::time::Duration::from_millis(50);
        if self.is_alone() || self.is_contended() {
            return;
        }
        let members: Vec<_> = lock(&self.group.members).iter().filter_map(Weak::upgrade).collect();
        if !members
            .iter()
            .all(|member| Arc::ptr_eq(member, &self.mailbox) || member.wait_until_sent(PATIENCE))
        {
            self.group.is_contended.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn tell_others(&self, notice: Notice) {
        if self.is_alone() {
            return;
        }
        let mut members = lock(&self.group.members);
        members.retain(|member| member.strong_count() > 0);
        self.group.size.store(members.len(), Ordering::SeqCst);
        for member in members.iter().filter_map(Weak::upgrade) {
            if !Arc::ptr_eq(&member, &self.mailbox) {
                member.post(notice);
            }
        }
    }

    /// The binding row of a texture's target. Unless it `looks_up`, only small names are found.
    #[inline(always)]
    pub fn texture_target(&self, name: u32, looks_up: bool) -> Option<Row> {
        match self.small_names.texture_target(name) {
            Some(found) => found,
            None if looks_up => self.objects().textures.get(&name).map(|texture| texture.target),
            None => None,
        }
    }

    /// Whether binding a buffer is certain to succeed, and tells nothing new about it.
    #[inline(always)]
    pub fn can_bind_buffer(&self, name: u32, gpu_writes: bool, looks_up: bool) -> bool {
        let standing = match self.small_names.buffer(name) {
            Some(standing) => standing,
            None if looks_up => self.objects().buffers.standing(name),
            None => return false,
        };
        standing > u8::from(gpu_writes)
    }
}
