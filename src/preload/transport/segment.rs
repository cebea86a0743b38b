//! One piece of System V shared memory.
//!
//! Unlike a file or a memfd, it needs no descriptor, path or socket, and no limit on file sizes applies to it. The
//! kernel counts who has it, which tells each side when the other has ended or called `exec`, and frees it after the last.

use std::io;
use std::ops::Deref;
use std::ptr::{self, NonNull};

/// # Safety
/// Zeros must be a valid value, and another process must be able to change any part of it at any time.
pub unsafe trait Shareable: Sync {}

pub struct Segment<T: Shareable> {
    id: i32,
    memory: NonNull<T>,
}

// SAFETY: it gives only shared references, to what is `Sync`.
unsafe impl<T: Shareable> Send for Segment<T> {}
// SAFETY: as above.
unsafe impl<T: Shareable> Sync for Segment<T> {}

fn status(id: i32) -> io::Result<libc::shmid_ds> {
    // SAFETY: it writes one record, for which zeros are valid.
    unsafe {
        let mut status = std::mem::zeroed();
        if libc::shmctl(id, libc::IPC_STAT, &mut status) == 0 {
            Ok(status)
        } else {
            Err(io::Error::last_os_error())
        }
    }
}

impl<T: Shareable> Segment<T> {
    /// One that only this user can attach. A page takes memory once it is used.
    pub fn create() -> io::Result<Self> {
        // SAFETY: it takes plain values.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, size_of::<T>(), libc::SHM_NORESERVE | 0o600) };
        if id < 0 {
            return Err(io::Error::last_os_error());
        }
        let segment = Self::attach(id);
        // SAFETY: it takes plain values. Linux lets others attach it for as long as anyone has it.
        unsafe { libc::shmctl(id, libc::IPC_RMID, ptr::null_mut()) };
        segment
    }

    pub fn attach(id: i32) -> io::Result<Self> {
        if status(id)?.shm_segsz != size_of::<T>() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        // SAFETY: the kernel picks addresses that are free. Dumping core would touch every page.
        unsafe {
            let memory = libc::shmat(id, ptr::null(), 0);
            if memory as isize == -1 {
                return Err(io::Error::last_os_error());
            }
            libc::madvise(memory, size_of::<T>(), libc::MADV_DONTDUMP);
            Ok(Self { id, memory: NonNull::new_unchecked(memory.cast()) })
        }
    }

    pub fn id(&self) -> i32 {
        self.id
    }

    /// Whether some other process has it too.
    pub fn is_shared(&self) -> bool {
        status(self.id).is_ok_and(|status| status.shm_nattch > 1)
    }

    /// Puts private zeros in its place, so that whatever still writes to it reaches nobody. It takes no lock.
    pub fn disown(&self) {
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let start = self.memory.as_ptr().cast();
        // SAFETY: the addresses are this segment's, and zeros are a valid value.
        unsafe { libc::mmap(start, size_of::<T>(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    }
}

impl<T: Shareable> Deref for Segment<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: it stays mapped until this is dropped.
        unsafe { self.memory.as_ref() }
    }
}

impl<T: Shareable> Drop for Segment<T> {
    fn drop(&mut self) {
        // SAFETY: no reference to it is left.
        unsafe { libc::shmdt(self.memory.as_ptr().cast()) };
    }
}
