//! Finds the driver's own functions.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::gl::Pointer;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> Pointer;

/// Where GL may have been loaded out of the global scope, as a plugin's dependency or by `dlopen`.
const LIBRARIES: [&CStr; 6] = [
    c"libGL.so.1",
    c"libGLESv2.so.2",
    c"libOpenGL.so.0",
    c"libEGL.so.1",
    c"libGLX.so.0",
    c"libGLESv1_CM.so.1",
];

/// Takes no lock and allocates nothing, because allocators call `dlsym` while they start.
fn cached(slot: &AtomicUsize, find: impl FnOnce() -> Pointer) -> Dlsym {
    if slot.load(Ordering::Relaxed) == 0 {
        slot.store(find() as usize, Ordering::Relaxed);
    }
    // SAFETY: glibc has `dlsym`, with this signature.
    unsafe { std::mem::transmute(slot.load(Ordering::Relaxed)) }
}

/// glibc's own, which the plain name would not reach from here.
fn system_dlsym() -> Dlsym {
    static SLOT: AtomicUsize = AtomicUsize::new(0);
    let first_version = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };
    // SAFETY: both strings end in a NUL.
    cached(&SLOT, || unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), first_version.as_ptr()) })
}

/// What the program would have called: another preloaded library's, or else glibc's.
pub fn next_dlsym() -> Dlsym {
    static SLOT: AtomicUsize = AtomicUsize::new(0);
    cached(&SLOT, || symbol(libc::RTLD_NEXT, c"dlsym").unwrap_or(system_dlsym() as Pointer))
}

/// Never inlined or tail-called, because glibc takes `RTLD_NEXT` to be after whoever it returns to.
#[inline(never)]
fn symbol(handle: *mut c_void, name: &CStr) -> Option<Pointer> {
    // SAFETY: the handle is open and the name ends in a NUL.
    Some(std::hint::black_box(unsafe { system_dlsym()(handle, name.as_ptr()) }))
        .filter(|address| !address.is_null())
}

/// A symbol that some loaded library other than this one exports.
pub fn exported(name: &CStr) -> Option<Pointer> {
    let in_library = |library: &&CStr| {
        // SAFETY: nothing is loaded. The handle is left open, so that the address stays good.
        let handle = unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        (!handle.is_null()).then(|| symbol(handle, name))?
    };
    let found = symbol(libc::RTLD_NEXT, name).or_else(|| LIBRARIES.iter().find_map(in_library));
    // SAFETY: it only clears what the failed lookups left, which the program would take for its own.
    unsafe { libc::dlerror() };
    found.filter(|&address| !is_own(address)).inspect(|&address| pin(address))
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
        Some(unsafe { loader(name.as_ptr()) }).filter(|&address| !address.is_null() && !is_own(address))
    };
    exported(name).or_else(|| loaders.iter().find_map(load)).unwrap_or(std::ptr::null())
}

/// The file that holds an address.
pub fn library_of<'a>(address: Pointer) -> Option<&'a CStr> {
    // SAFETY: any address may be asked about, and the name lasts as long as its library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| CStr::from_ptr(info.dli_fname))
    }
}

pub fn is_own(address: Pointer) -> bool {
    library_of(address).is_some_and(|library| Some(library) == library_of(is_own as Pointer))
}

/// Keeps an address good. SDL and waffle close the GL libraries and open them again.
pub fn pin(address: Pointer) {
    if let Some(library) = library_of(address) {
        // SAFETY: nothing new is loaded, and the error that a failure leaves is cleared.
        unsafe {
            libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
            libc::dlerror();
        }
    }
}
