//! Points the program's own references to a driver's functions at the proxy.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering};

use super::elf::Binding;
use super::libraries::{self, Libraries, Library, Side};
use super::{dlsym, frame_end, process, protocol, window_system};
use crate::gl::{Command, Pointer};
use crate::intercept;

static HAS_UNDECIDED: AtomicBool = AtomicBool::new(false);

/// Where the dynamic linker has led a binding, or will.
enum Target {
    Driver(usize),
    Elsewhere,
    Undecided,
}

/// Whether a name is in the style of GL's, GLX's or EGL's.
///
/// # Safety
/// It must end in a NUL.
pub unsafe fn is_gl_name(name: *const c_char) -> bool {
    // SAFETY: no byte after a NUL is read.
    unsafe {
        let name = name.cast::<u8>().add(usize::from(*name.cast::<u8>() == b'e'));
        *name == b'g' && *name.add(1) == b'l' && (*name.add(2)).is_ascii_uppercase()
    }
}

unsafe fn is_wanted(name: *const c_char) -> bool {
    // SAFETY: the caller vouches for the NUL.
    unsafe { is_gl_name(name) || *name.cast::<u8>() == b'd' && CStr::from_ptr(name) == c"dlsym" }
}

/// What the program gets in place of the driver's `address`. If that is a GL command's, `keep` is told which.
pub fn stand_in(name: &CStr, address: Pointer, keep: impl FnOnce(Command)) -> Option<Pointer> {
    let entry_point = window_system::stand_in(name).or_else(|| intercept::stand_in(name, address, keep))?;
    Some(frame_end::stand_in(name, entry_point))
}

/// Sees to the libraries that have been loaded since the last time.
pub fn update() {
    if protocol::settings().is_none() {
        return;
    }
    let system_dlsym = super::resolve::system_dlsym() as usize;
    let missed = libraries::with(|libraries| rebind_new(libraries, system_dlsym));
    for what in missed.unwrap_or_default() {
        process::get().note_unseen(&what);
    }
}

/// Catches the bindings that only the dynamic linker could decide, once it has.
pub fn update_undecided() {
    if HAS_UNDECIDED.load(Ordering::Relaxed) {
        update();
    }
}

/// Gives the calls that pass the proxy by, or have done.
fn rebind_new(libraries: &mut Libraries, system_dlsym: usize) -> Vec<String> {
    let mut missed = Vec::new();
    for (position, binding) in std::mem::take(&mut libraries.undecided) {
        let was_bound = !libraries.all[position].object.is_unbound(&binding);
        if was_bound && libraries.side_of(binding.address()) == Some(Side::Driver) {
            missed.push(describe(&libraries.all[position], binding.name));
        }
        rebind(libraries, position, binding, &mut missed);
    }
    // Most processes never load GL, and pay nothing.
    if libraries.all.iter().any(|library| library.side == Side::Driver) {
        for position in std::mem::replace(&mut libraries.rebound, libraries.all.len())..libraries.all.len() {
            let library = &libraries.all[position];
            if library.side != Side::Program {
                continue;
            }
            for binding in library.object.bindings(is_wanted).collect::<Vec<_>>() {
                let library = &libraries.all[position];
                if binding.name != c"dlsym" {
                    rebind(libraries, position, binding, &mut missed);
                } else if !library.is_initial
                    && (binding.address() == system_dlsym || library.object.is_unbound(&binding))
                    && !library.object.rebind(&binding, dlsym::address())
                {
                    // A library opened with `RTLD_DEEPBIND` finds glibc's before the one that this library exports.
                    missed.push(describe(library, binding.name));
                }
            }
        }
    }
    HAS_UNDECIDED.store(!libraries.undecided.is_empty(), Ordering::Relaxed);
    missed
}

fn rebind(libraries: &mut Libraries, position: usize, binding: Binding, missed: &mut Vec<String>) {
    let library = &libraries.all[position];
    match target(libraries, library, &binding) {
        Target::Elsewhere => {}
        Target::Undecided => libraries.undecided.push((position, binding)),
        Target::Driver(address) => {
            // The driver's address is looked up again at the first call, as it may be unloaded before that.
            let is_seen = stand_in(binding.name, address as Pointer, |_| {})
                .is_some_and(|own| own as usize == address || library.object.rebind(&binding, own as usize));
            if !is_seen {
                missed.push(describe(library, binding.name));
            }
        }
    }
}

fn target(libraries: &Libraries, user: &Library, binding: &Binding) -> Target {
    if !user.object.is_unbound(binding) {
        return match libraries.side_of(binding.address()) {
            Some(Side::Driver) => Target::Driver(binding.address()),
            _ => Target::Elsewhere,
        };
    }
    let mut definitions = libraries.definitions(binding.name);
    let Some((first, definition)) = definitions.next() else { return Target::Undecided };
    // A library that is opened later may prefer its own dependencies to the global scope.
    let is_certain =
        user.is_initial && first.is_initial || definitions.all(|(other, _)| other.side == first.side);
    match first.side {
        Side::Driver if is_certain && definition.is_function => Target::Driver(definition.address),
        Side::Program if is_certain && first.is_initial => Target::Elsewhere,
        _ => Target::Undecided,
    }
}

fn describe(library: &Library, function: &CStr) -> String {
    let caller = if library.object.path.is_empty() { c"the executable" } else { library.object.path };
    format!("calls to {} from {}", function.to_string_lossy(), caller.to_string_lossy())
}
