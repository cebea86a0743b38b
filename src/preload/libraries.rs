//! The objects that are loaded, and which side of the proxy each is on.

use std::cell::OnceCell;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, TryLockError};

use super::elf::{Binding, Definition, Object, file_name};

const DRIVER_NAMES: [&str; 8] =
    ["libGL.so", "libGLX", "libEGL", "libGLES", "libGLdispatch", "libOpenGL", "libnvidia", "libbrcm"];

/// A preloaded library that has one of these is a tool such as apitrace or MangoHud.
const TOOL_EXPORTS: [&CStr; 6] = [
    c"dlsym",
    c"eglSwapBuffers",
    c"eglGetProcAddress",
    c"glXSwapBuffers",
    c"glXGetProcAddress",
    c"glXGetProcAddressARB",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Its GL calls are the program's. A library that only wraps some GL functions is on this side too.
    Program,
    Proxy,
    /// A driver, or a preloaded tool that is to see what the driver would.
    Driver,
}

pub struct Library {
    pub object: Object,
    pub side: Side,
    /// It came with the executable, so it is in the global scope, in the order of loading.
    pub is_initial: bool,
    /// It has been made to stay loaded.
    pub is_pinned: bool,
    file: OnceCell<PathBuf>,
}

impl Library {
    /// Its path, as another process can open it.
    pub fn file(&self) -> &Path {
        self.file.get_or_init(|| match self.object.path.to_bytes() {
            [] => std::env::current_exe().unwrap_or_default(),
            path => std::path::absolute(OsStr::from_bytes(path)).unwrap_or_default(),
        })
    }
}

/// How many objects have ever been loaded and unloaded.
type Generation = (u64, u64);

pub struct Libraries {
    /// In the order of loading.
    pub all: Vec<Library>,
    /// The bindings of this many have been seen to.
    pub rebound: usize,
    /// Lazy bindings that may yet lead to a driver, each with its library's position.
    pub undecided: Vec<(usize, Binding)>,
    initial: Option<usize>,
    generation: Generation,
}

// SAFETY: the references are to loaded objects, which belong to no thread.
unsafe impl Send for Libraries {}

/// Only ever taken inside the dynamic linker's own lock, so no thread waits for it.
static LIBRARIES: Mutex<Libraries> = Mutex::new(Libraries {
    all: Vec::new(),
    rebound: 0,
    undecided: Vec::new(),
    initial: None,
    generation: (0, 0),
});

/// Visits each object until `visit` gives `false`. Meanwhile no other thread can add or unmap one.
fn each_object<F: FnMut(&libc::dl_phdr_info) -> bool>(mut visit: F) {
    unsafe extern "C" fn callback<F: FnMut(&libc::dl_phdr_info) -> bool>(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: glibc gives a valid record, and hands on the closure that is passed below.
        let visit = std::panic::AssertUnwindSafe(|| unsafe { (*visit.cast::<F>())(&*info) });
        c_int::from(!std::panic::catch_unwind(visit).unwrap_or(false))
    }
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(callback::<F>), (&raw mut visit).cast()) };
}

/// Works on the libraries while none can be unloaded. `work` must not call the dynamic linker.
///
/// Gives `None` to a signal handler or an allocator that comes in while this thread is here already.
pub fn with<R>(work: impl FnOnce(&mut Libraries) -> R) -> Option<R> {
    let (mut work, mut result, mut relocated) = (Some(work), None, None);
    loop {
        let mut must_wait = false;
        each_object(|first| {
            let mut libraries = match LIBRARIES.try_lock() {
                Ok(libraries) => libraries,
                Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
                Err(TryLockError::WouldBlock) => return false,
            };
            let generation = (first.dlpi_adds, first.dlpi_subs);
            if generation != libraries.generation {
                must_wait = relocated.replace(generation) != Some(generation);
                if must_wait {
                    return false;
                }
                libraries.refresh(generation);
            }
            result = work.take().map(|work| work(&mut libraries));
            false
        });
        if !must_wait {
            return result;
        }
        // An object is listed before it is relocated. This waits for any `dlopen` on another thread to end.
        // SAFETY: any address may be asked about.
        unsafe { libc::dladdr(std::ptr::null(), &mut std::mem::zeroed()) };
    }
}

fn side_of(object: &Object) -> Side {
    let has = |name: &CStr| object.find(name).is_some_and(|found| found.is_function);
    let is_preloaded = || {
        let list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        let own = file_name(object.path.to_bytes());
        list.as_bytes().split(|byte| b": ".contains(byte)).any(|entry| file_name(entry) == own)
    };
    if object.contains(side_of as *const () as usize) {
        return Side::Proxy;
    }
    let is_driver =
        object.names().any(|name| DRIVER_NAMES.iter().any(|start| name.starts_with(start.as_bytes())))
            || has(c"glDrawArrays") && (has(c"eglMakeCurrent") || has(c"glXMakeCurrent"))
            || TOOL_EXPORTS.into_iter().any(has) && is_preloaded();
    if is_driver && !object.path.is_empty() { Side::Driver } else { Side::Program }
}

impl Libraries {
    fn refresh(&mut self, generation: Generation) {
        // A library may have gone and come back at the same address.
        if generation.1 != self.generation.1 {
            self.all.truncate(self.initial.unwrap_or(0));
            self.undecided.clear();
            self.rebound = 0;
        }
        let mut position = 0;
        each_object(|info| {
            if position >= self.all.len() {
                // SAFETY: it is dropped above before any use that follows an unloading.
                let object = unsafe { Object::new(info) };
                let is_initial = self.initial.is_none();
                self.all.push(Library {
                    side: side_of(&object),
                    object,
                    is_initial,
                    is_pinned: is_initial,
                    file: OnceCell::new(),
                });
            }
            position += 1;
            true
        });
        self.initial.get_or_insert(self.all.len());
        self.generation = generation;
    }

    pub fn position_of(&self, address: usize) -> Option<usize> {
        self.all.iter().position(|library| library.object.contains(address))
    }

    pub fn side_of(&self, address: usize) -> Option<Side> {
        self.position_of(address).map(|position| self.all[position].side)
    }

    /// Each library that exports a name, in the order of loading.
    pub fn definitions(&self, name: &CStr) -> impl Iterator<Item = (&Library, Definition)> {
        self.all.iter().filter_map(move |library| Some((library, library.object.find(name)?)))
    }

    /// The libraries that were loaded along with one, in the order in which the dynamic linker searches them.
    pub fn scope_of(&self, position: usize) -> Vec<usize> {
        if self.all[position].is_initial {
            return (0..self.initial.unwrap_or(0)).collect();
        }
        let is_named = |at: usize, name: &[u8]| self.all[at].object.names().any(|own| own == name);
        let mut root = position;
        while let Some(user) =
            (0..root).find(|&at| self.all[at].object.needed().any(|name| is_named(root, name)))
        {
            root = user;
        }
        let (mut scope, mut next) = (vec![root], 0);
        while let Some(&user) = scope.get(next) {
            for name in self.all[user].object.needed() {
                let found = (0..self.all.len()).find(|&at| is_named(at, name));
                scope.extend(found.filter(|at| !scope.contains(at)));
            }
            next += 1;
        }
        scope
    }
}
