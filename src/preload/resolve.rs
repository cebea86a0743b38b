//! Finds the driver's own functions.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::libraries::{self, Side};
use crate::gl::Pointer;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> Pointer;

/// Takes no lock and allocates nothing, because allocators call `dlsym` while they start.
fn cached(slot: &AtomicUsize, find: impl FnOnce() -> Pointer) -> Dlsym {
    if slot.load(Ordering::Relaxed) == 0 {
        slot.store(find() as usize, Ordering::Relaxed);
    }
    // SAFETY: glibc has `dlsym`, with this signature.
    unsafe { std::mem::transmute(slot.load(Ordering::Relaxed)) }
}

/// glibc's own, which the plain name would not reach from here.
pub fn system_dlsym() -> Dlsym {
    static SLOT: AtomicUsize = AtomicUsize::new(0);
    let first_version = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };
    // SAFETY: both strings end in a NUL.
    cached(&SLOT, || unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), first_version.as_ptr()) })
}

/// What the program would have called: another preloaded library's, or else glibc's.
pub fn next_dlsym() -> Dlsym {
    static SLOT: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the name ends in a NUL.
    cached(&SLOT, || unsafe { system_dlsym()(libc::RTLD_NEXT, c"dlsym".as_ptr()) })
}

/// A function that a driver's library exports, whichever scope that is in.
fn exported(name: &CStr) -> Option<Pointer> {
    let address = libraries::with(|libraries| {
        let mut definitions = libraries.definitions(name);
        let (_, found) =
            definitions.find(|(library, found)| library.side == Side::Driver && found.is_function)?;
        Some(found.address as Pointer)
    })??;
    pin(address);
    Some(address)
}

/// The driver's function of this name, or null.
pub fn resolve(name: &CStr) -> Pointer {
    let loaders: &[&CStr] = match name.to_bytes() {
        [b'e', ..] => &[c"eglGetProcAddress"],
        [b'g', b'l', b'X', ..] => &[c"glXGetProcAddressARB"],
        _ if super::process::uses_egl() => &[c"eglGetProcAddress"],
        _ => &[c"glXGetProcAddressARB", c"eglGetProcAddress"],
    };
    let load = |loader: &&CStr| {
        // SAFETY: both loaders have this signature.
        let loader: unsafe extern "C" fn(*const c_char) -> Pointer =
            unsafe { std::mem::transmute(exported(loader)?) };
        // SAFETY: the name ends in a NUL.
        Some(unsafe { loader(name.as_ptr()) }).filter(|address| !address.is_null())
    };
    exported(name).or_else(|| loaders.iter().find_map(load)).unwrap_or_default()
}

/// Keeps an address good. SDL and waffle close the GL libraries and open them again.
pub fn pin(address: Pointer) {
    let unpinned = libraries::with(|libraries| {
        let position = libraries.position_of(address as usize)?;
        let library = &mut libraries.all[position];
        let was_pinned = std::mem::replace(&mut library.is_pinned, true);
        (!was_pinned).then(|| library.object.path.to_owned())
    });
    if let Some(Some(path)) = unpinned {
        // SAFETY: nothing new is loaded, and the error that a failure leaves is cleared.
        unsafe {
            libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
            libc::dlerror();
        }
    }
}
