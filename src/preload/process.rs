//! A process's contexts. They share one history, so that a frame has the calls of them all.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::outputs::Outputs;
use super::protocol::{SETTINGS_VARIABLE, Settings};
use super::resolve::resolve;
use crate::intercept::{Context, LATEST_ENTRIES};
use crate::{Profiler, lock};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ContextHandle {
    pub is_egl: bool,
    /// 0 is no context.
    pub address: usize,
}

pub struct Process {
    /// Has no context of its own; it steers and reads the others.
    pub profiler: Profiler,
    settings: Settings,
    contexts: Mutex<FxHashMap<ContextHandle, Arc<Context>>>,
    /// Opened when a context is first made current.
    outputs: OnceLock<Outputs>,
}

static USES_EGL: AtomicBool = AtomicBool::new(false);

thread_local!(static CURRENT_IS_EGL: Cell<bool> = const { Cell::new(false) });

pub fn uses_egl() -> bool {
    USES_EGL.load(Ordering::Relaxed)
}

pub fn get() -> &'static Process {
    static PROCESS: LazyLock<Process> = LazyLock::new(|| {
        let settings =
            std::env::var(SETTINGS_VARIABLE).ok().and_then(|text| serde_json::from_str(&text).ok());
        let (settings, profiler): (Settings, _) = (settings.unwrap_or_default(), Profiler::new());
        profiler.set_optimize(settings.optimize);
        profiler.set_call_sites(settings.call_sites);
        Process { profiler, settings, contexts: Mutex::default(), outputs: OnceLock::new() }
    });
    &PROCESS
}

impl Process {
    pub fn create(&self, handle: ContextHandle, share: ContextHandle) {
        let mut contexts = lock(&self.contexts);
        let group = contexts.get(&share).map(|shared| shared.share.group.clone()).unwrap_or_default();
        contexts.insert(handle, Context::new(LATEST_ENTRIES.clone(), group, self.profiler.exchange()));
    }

    /// A thread on which it is still current keeps it alive, as the driver does.
    pub fn destroy(&self, handle: ContextHandle) {
        lock(&self.contexts).remove(&handle);
    }

    pub fn make_current(&self, handle: ContextHandle) {
        if handle.address == 0 {
            // Releasing one API's context leaves the other's current.
            return if CURRENT_IS_EGL.get() == handle.is_egl {
                Context::release()
            };
        }
        CURRENT_IS_EGL.set(handle.is_egl);
        USES_EGL.fetch_or(handle.is_egl, Ordering::Relaxed);
        self.outputs.get_or_init(|| {
            LATEST_ENTRIES.load_own(resolve);
            // SAFETY: this library is never unloaded.
            unsafe { libc::atexit(at_exit) };
            Outputs::open(&self.profiler, &self.settings)
        });
        let new = || Context::new(LATEST_ENTRIES.clone(), Arc::default(), self.profiler.exchange());
        let context = lock(&self.contexts).entry(handle).or_insert_with(new).clone();
        context.make_current();
    }

    pub fn after_swap(&self) {
        self.outputs.get().into_iter().for_each(|outputs| outputs.tend(&self.profiler));
    }
}

/// The driver may be half gone by now, so nothing here calls it.
extern "C" fn at_exit() {
    _ = std::panic::catch_unwind(|| {
        let process = get();
        if let Some(outputs) = process.outputs.get().filter(|outputs| outputs.belong_to_this_process()) {
            outputs.close(&process.profiler);
        }
    });
}
