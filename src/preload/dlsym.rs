//! Answers the lookups that find a driver's function with the proxy's. All others are glibc's own.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};

use super::libraries::{self, Side};
use super::resolve::{next_dlsym, pin};
use super::{bindings, keeping_errno, process, protocol, window_system};
use crate::gl::Pointer;
use crate::intercept::LATEST_ENTRIES;

/// Jumps to whichever function [`choose`] gives, with the caller's return address still in place, because glibc
/// takes the scope of `RTLD_NEXT` and `RTLD_DEFAULT` from it. Both get that address as a third argument.
#[cfg_attr(glowscope_preload, unsafe(no_mangle))]
#[unsafe(naked)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> Pointer {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "mov rdx, [rsp]", "push rdi", "push rsi", "push rdx",
        "call {choose}",
        "pop rdx", "pop rsi", "pop rdi", "jmp rax",
        choose = sym choose,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x29, x30, [sp, #-32]!", "stp x0, x1, [sp, #16]", "mov x2, x30",
        "bl {choose}",
        "mov x16, x0", "ldp x0, x1, [sp, #16]", "ldp x29, x30, [sp], #32", "mov x2, x30", "br x16",
        choose = sym choose,
    );
}

pub fn address() -> usize {
    dlsym as *const () as usize
}

fn is_library(handle: *mut c_void) -> bool {
    handle != libc::RTLD_DEFAULT && handle != libc::RTLD_NEXT
}

unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char, caller: usize) -> Pointer {
    // SAFETY: `dlsym` takes a name that ends in a NUL.
    let is_gl = !name.is_null() && unsafe { bindings::is_gl_name(name) };
    // Allocators and sanitizers look up what they wrap before they can allocate, so that path does nothing else.
    if !is_gl && !is_library(handle) {
        return next_dlsym() as Pointer;
    }
    let is_for_proxy = keeping_errno(|| {
        // For the rare library that has no `_init`.
        bindings::update();
        is_gl
            && protocol::settings().is_some()
            && libraries::with(|all| all.side_of(caller)).is_some_and(|side| side != Some(Side::Driver))
            // SAFETY: as above.
            && (is_library(handle) || find_in_scope(handle, unsafe { CStr::from_ptr(name) }, caller).is_some())
    });
    if is_for_proxy == Some(true) { look_up as Pointer } else { next_dlsym() as Pointer }
}

/// The driver's function, if that is what `RTLD_DEFAULT` or `RTLD_NEXT` leads the caller to.
fn find_in_scope(handle: *mut c_void, name: &CStr, caller: usize) -> Option<Pointer> {
    // JIT code counts as the executable's, as it does for glibc.
    let position = libraries::with(|all| all.position_of(caller))?.unwrap_or(0);
    // This library is in the global scope, straight after the executable.
    if handle == libc::RTLD_DEFAULT || position == 0 {
        // SAFETY: the name ends in a NUL.
        let global = unsafe { next_dlsym()(handle, name.as_ptr()) };
        if !global.is_null() {
            return Some(global).filter(|&found| is_in_driver(found));
        }
    }
    libraries::with(|libraries| {
        libraries.definitions(name).next()?;
        let mut scope = libraries.scope_of(position).into_iter();
        if handle == libc::RTLD_NEXT {
            scope.find(|&at| at == position);
        }
        let (library, found) =
            scope.find_map(|at| Some((&libraries.all[at], libraries.all[at].object.find(name)?)))?;
        (library.side == Side::Driver && found.is_function).then_some(found.address as Pointer)
    })?
}

fn is_in_driver(address: Pointer) -> bool {
    libraries::with(|all| all.side_of(address as usize)) == Some(Some(Side::Driver))
}

unsafe extern "C" fn look_up(handle: *mut c_void, name: *const c_char, caller: usize) -> Pointer {
    // SAFETY: these are the program's own arguments to `dlsym`.
    unsafe {
        let text = CStr::from_ptr(name);
        let found = if is_library(handle) {
            next_dlsym()(handle, name)
        } else {
            find_in_scope(handle, text, caller).unwrap_or_default()
        };
        if found.is_null() {
            return found;
        }
        let address = keeping_errno(|| if is_in_driver(found) { stand_in(text, found) } else { found });
        // The lookup has succeeded, whatever was tried on the way.
        libc::dlerror();
        address.unwrap_or(found)
    }
}

/// What the program gets in place of an address that it has asked the driver or the dynamic linker for.
pub fn stand_in(name: &CStr, address: Pointer) -> Pointer {
    // A wrapper around the driver may hand back what it has had from here.
    if libraries::with(|all| all.side_of(address as usize)) == Some(Some(Side::Proxy)) {
        return address;
    }
    window_system::keep(name, address);
    let keep = |command| {
        if LATEST_ENTRIES.get(command).is_none() {
            pin(address);
            LATEST_ENTRIES.set(command, address);
        }
    };
    bindings::stand_in(name, address, keep).unwrap_or_else(|| {
        process::get()
            .note_unseen(&format!("calls to {}, which is not in the GL registry", name.to_string_lossy()));
        address
    })
}
