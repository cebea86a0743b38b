//! Asks the window system which context is current, so that a safe call can check before it calls GL.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use libloading::Library;

type GetCurrent = unsafe extern "system" fn() -> *const c_void;

const GETTERS: &[(&str, &CStr)] = cfg_select! {
    windows => &[("opengl32.dll", c"wglGetCurrentContext"), ("libEGL.dll", c"eglGetCurrentContext")],
    target_vendor = "apple" => &[("/System/Library/Frameworks/OpenGL.framework/OpenGL", c"CGLGetCurrentContext")],
    _ => &[
        ("libEGL.so.1", c"eglGetCurrentContext"),
        ("libEGL.so", c"eglGetCurrentContext"),
        ("libGLX.so.0", c"glXGetCurrentContext"),
        ("libGL.so.1", c"glXGetCurrentContext"),
    ],
};

/// A context, as its window system knows it.
#[derive(Clone)]
pub struct NativeContext {
    handle: usize,
    get_current: GetCurrent,
    /// Keeps the function there, even after the program has closed the library.
    _library: Arc<Library>,
}

/// A library that the program has loaded already.
fn loaded(name: &str) -> Option<Library> {
    cfg_select! {
        windows => libloading::os::windows::Library::open_already_loaded(name).ok().map(Into::into),
        _ => {
            // SAFETY: nothing new is loaded, so no initialiser runs.
            unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok().map(Into::into)
        }
    }
}

impl NativeContext {
    /// The one that is current on this thread, if a window system that is known here has made it.
    pub fn current() -> Option<Self> {
        GETTERS.iter().find_map(|&(library, function)| {
            let library = loaded(library)?;
            // SAFETY: each of these functions has this signature, and may be called at any time.
            let (get_current, handle) = unsafe {
                let get_current = *library.get::<GetCurrent>(function.to_bytes_with_nul()).ok()?;
                (get_current, get_current() as usize)
            };
            (handle != 0).then(|| Self { handle, get_current, _library: library.into() })
        })
    }

    pub fn is_current(&self) -> bool {
        // SAFETY: it may be called at any time, and its library is still loaded.
        unsafe { (self.get_current)() as usize == self.handle }
    }
}
