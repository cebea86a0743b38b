//! A process's contexts and windows. They share one history, so that a frame has the calls of them all.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::link::{self, Link};
use super::protocol::{self, FrameEnd, Message, Order};
use super::resolve::resolve;
use super::window_system::surface_size;
use super::windows::Windows;
use crate::gl::Pointer;
use crate::gl::enums::VIEWPORT;
use crate::intercept::{Context, LATEST_ENTRIES, Profiler};
use crate::lock;
use crate::pipeline::Pipeline;
use crate::trace::writer::Writer;

/// A frame's details cost more to send than its counts do, so only a sample of them is.
const DETAIL_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ContextHandle {
    pub is_egl: bool,
    /// 0 is no context.
    pub address: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Surface {
    pub is_egl: bool,
    pub display: usize,
    /// 0 is no surface.
    pub id: usize,
}

#[derive(Default)]
struct Reported {
    detail_at: Option<Instant>,
    has_device: bool,
}

pub struct Process {
    /// Has no context of its own; it steers and reads the others.
    profiler: Profiler,
    contexts: Mutex<FxHashMap<ContextHandle, Arc<Context>>>,
    windows: Mutex<Windows>,
    reported: Mutex<Reported>,
    /// The calls that pass the proxy by.
    unseen: Mutex<Option<String>>,
    /// The program ends its frames with `glFrameTerminatorGREMEDY`, so its swaps do not.
    has_markers: AtomicBool,
}

static USES_EGL: AtomicBool = AtomicBool::new(false);
/// This process has asked for a link, whether or not it got one.
static HAS_CONNECTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    /// What the thread's context draws to, and how many draws that context had made when they were last counted.
    static SURFACE: Cell<Surface> = const { Cell::new(Surface { is_egl: false, display: 0, id: 0 }) };
    static COUNTED_DRAWS: Cell<u64> = const { Cell::new(0) };
    static FAREWELL: Farewell = const { Farewell };
}

/// Reports the calls of a thread that ends without ever having ended a frame.
struct Farewell;

impl Drop for Farewell {
    fn drop(&mut self) {
        if link::current().is_some() {
            enter(|process| process.report_unframed());
        }
    }
}

pub fn uses_egl() -> bool {
    USES_EGL.load(Ordering::Relaxed)
}

/// In the child. It takes no lock.
pub fn note_fork() {
    HAS_CONNECTED.store(false, Ordering::Relaxed);
}

/// Before the first call that a forked child makes in a context of its parent's.
pub fn connect_child() {
    super::keeping_errno(|| get().connect());
}

/// Runs `work` on the pipeline of the thread's context, if it has one.
pub fn with_pipeline(work: impl FnOnce(&mut Pipeline)) {
    // SAFETY: the hooks keep the thread's pipeline that of the context which is current.
    unsafe { Context::with_current(work) };
}

pub fn get() -> &'static Process {
    static PROCESS: LazyLock<Process> = LazyLock::new(|| {
        let profiler = Profiler::new();
        if let Some(settings) = protocol::settings() {
            profiler.set_optimize(settings.optimize);
            profiler.set_call_sites(settings.call_sites);
        }
        Process {
            profiler,
            contexts: Mutex::default(),
            windows: Mutex::default(),
            reported: Mutex::default(),
            unseen: Mutex::default(),
            has_markers: false.into(),
        }
    });
    &PROCESS
}

/// Works on the process, unless a signal handler has interrupted this thread inside the proxy, where it may hold
/// any lock. Such a handler often calls `exit`, whose handlers then shut GL down.
pub fn enter(work: impl FnOnce(&Process)) {
    if !crate::intercept::is_busy() && !IS_INSIDE.replace(true) {
        super::keeping_errno(|| work(get()));
        IS_INSIDE.set(false);
    }
}

/// The surface must be the current one. GLX is not asked, as an X error would end the program.
fn area_of(surface: Surface) -> Option<u64> {
    // SAFETY: EGL checks its handles. `glGetIntegerv` has this signature, and a viewport has four values.
    let [width, height] = unsafe {
        if surface.is_egl {
            surface_size(true, surface.display, surface.id)?
        } else {
            let get: unsafe extern "C" fn(u32, *mut u32) =
                std::mem::transmute::<Pointer, Option<_>>(resolve(c"glGetIntegerv"))?;
            let mut viewport = [0; 4];
            get(VIEWPORT, viewport.as_mut_ptr());
            [viewport[2], viewport[3]]
        }
    };
    Some(u64::from(width) * u64::from(height))
}

impl Process {
    pub fn windows(&self) -> MutexGuard<'_, Windows> {
        lock(&self.windows)
    }

    pub fn create(&self, handle: ContextHandle, share: ContextHandle) {
        let mut contexts = lock(&self.contexts);
        let group = contexts.get(&share).map(|shared| shared.share.group.clone()).unwrap_or_default();
        contexts.insert(handle, Context::new(LATEST_ENTRIES.clone(), group, self.profiler.exchange()));
    }

    /// A thread on which it is still current keeps it alive, as the driver does.
    pub fn destroy(&self, handle: ContextHandle) {
        lock(&self.contexts).remove(&handle);
    }

    /// Stops optimising for good, as the shadow state cannot be trusted.
    pub fn note_unseen(&self, what: &str) {
        if lock(&self.unseen).replace(what.into()).is_none() {
            link::warn(format!("{what} pass the proxy by, so they are not counted and nothing is optimised"));
        }
        let exchange = self.profiler.exchange();
        lock(&exchange.controls).retired = true;
        exchange.mark_dirty();
        self.note_unseen_in_trace();
    }

    fn note_unseen_in_trace(&self) {
        let session = lock(&self.profiler.exchange().controls).recording.clone();
        if let (Some(session), Some(what)) = (session, &*lock(&self.unseen)) {
            session.writer.gap(what);
        }
    }

    /// Gets the process its link, when it first uses GL and again in a forked child.
    fn connect(&self) {
        if HAS_CONNECTED.load(Ordering::Acquire) {
            return;
        }
        let mut reported = lock(&self.reported);
        if HAS_CONNECTED.load(Ordering::Acquire) {
            return;
        }
        *reported = Reported::default();
        LATEST_ENTRIES.load_own(resolve);
        let first_frame = self.profiler.history().next_frame();
        if let Some(link) = Link::connect(first_frame) {
            self.profiler.history().add_sink(Box::new(link));
            if let Some(options) = protocol::settings().and_then(|settings| settings.record.clone()) {
                self.profiler.record_to(Writer::new(link), options);
                self.note_unseen_in_trace();
            }
        }
        HAS_CONNECTED.store(true, Ordering::Release);
    }

    /// The window system has just made this context current on the calling thread.
    pub fn make_current(&self, handle: ContextHandle, surface: Surface) {
        if handle.address == 0 {
            // Releasing one API's context leaves the other's current.
            if SURFACE.get().is_egl == handle.is_egl {
                Context::release();
                SURFACE.set(Surface::default());
            }
            return;
        }
        SURFACE.set(surface);
        USES_EGL.fetch_or(handle.is_egl, Ordering::Relaxed);
        self.connect();
        _ = FAREWELL.try_with(|_| ());
        let new = || Context::new(LATEST_ENTRIES.clone(), Arc::default(), self.profiler.exchange());
        let context = lock(&self.contexts).entry(handle).or_insert_with(new).clone();
        // SAFETY: the hooks call this only once the window system has made it current.
        unsafe { context.make_current() };
        with_pipeline(|pipeline| {
            COUNTED_DRAWS.set(pipeline.draws_so_far());
            // SAFETY: the window system has just accepted the display and the surface.
            pipeline.use_surface(surface.id as u64, || unsafe {
                surface_size(surface.is_egl, surface.display, surface.id)
            });
            if !surface.is_egl {
                pipeline.distrust_surface();
            }
        });
    }

    /// Gives the current surface the draws since they were last counted.
    fn weigh_surface(&self, pipeline: &Pipeline, next: usize) {
        let (surface, total) = (SURFACE.get(), pipeline.draws_so_far());
        let draws = total.saturating_sub(COUNTED_DRAWS.replace(total));
        if surface.id == 0 {
            return;
        }
        let mut windows = self.windows();
        if draws > 0 {
            windows.add_draws(surface.id, draws);
        }
        if windows.wants_area(surface.id, next)
            && !pipeline.is_suspended()
            && let Some(area) = area_of(surface)
        {
            windows.set_area(surface.id, area);
        }
    }

    /// Before the thread turns to the surface `next`, or to none.
    pub fn leave_surface(&self, next: usize) {
        with_pipeline(|pipeline| {
            pipeline.leave_thread();
            self.weigh_surface(pipeline, next);
            if next == 0 {
                self.report_unframed();
            }
        });
    }

    /// Before a swap.
    pub fn swap(&self, surface: Surface) {
        let counts_swaps = protocol::settings().is_some_and(|settings| settings.frame_end == FrameEnd::Swap)
            && !self.has_markers.load(Ordering::Relaxed);
        let mut ends_frame = false;
        with_pipeline(|pipeline| {
            self.weigh_surface(pipeline, surface.id);
            if pipeline.is_on_surface(surface.id as u64) {
                // SAFETY: the program vouches for the display and the surface that it swaps.
                pipeline.update_surface_size(|| unsafe {
                    surface_size(surface.is_egl, surface.display, surface.id)
                });
            }
            let mut windows = self.windows();
            ends_frame = counts_swaps && windows.swap(surface.id);
            if ends_frame {
                return;
            }
            if let Some(link) = link::current() {
                link.channel.other_windows.store(windows.other_windows, Ordering::Relaxed);
                link.channel.other_swaps.store(windows.other_swaps, Ordering::Relaxed);
            }
            drop(windows);
            pipeline.meet_window_system();
        });
        if ends_frame {
            self.end_frame();
        }
    }

    /// After `glFrameTerminatorGREMEDY`.
    pub fn meet_marker(&self) {
        let mut follows_swap = false;
        if !self.has_markers.swap(true, Ordering::Relaxed) && self.profiler.last_frame().is_some() {
            with_pipeline(|pipeline| follows_swap = pipeline.draws_so_far() == COUNTED_DRAWS.get());
        }
        if !follows_swap {
            self.end_frame();
        }
    }

    pub fn end_frame(&self) {
        with_pipeline(|pipeline| {
            self.connect();
            pipeline.end_frame();
            if let Some(link) = link::current().filter(|link| link.is_open()) {
                self.report_frame(link);
            }
        });
    }

    /// Sends the frame that has just ended, and takes any orders.
    fn report_frame(&self, link: &Link) {
        let mut reported = lock(&self.reported);
        let mut history = self.profiler.history();
        if let Some(stats) = history.last() {
            link.send_provisional(stats);
        }
        if reported.detail_at.is_none_or(|at| at.elapsed() >= DETAIL_EVERY) {
            reported.detail_at = Some(Instant::now());
            if !reported.has_device
                && let Some(device) = history.device.clone()
            {
                reported.has_device = link.send(&Message::Device(device));
            }
            link.send(&Message::Detail(history.detail()));
            if let Some(report) = history.report.take() {
                link.send(&Message::Findings(report));
            }
        }
        drop(history);
        while let Some(order) = link.receive() {
            match order {
                Order::Optimize(optimize) => self.profiler.set_optimize(optimize),
                Order::Experiment(experiment) => self.profiler.set_experiment(experiment),
                Order::Analyze(frames) => self.profiler.analyze(frames),
            }
        }
    }

    fn report_unframed(&self) {
        let history = self.profiler.history();
        if let Some(link) = link::current().filter(|_| history.last().is_none()) {
            link.send(&Message::Unframed { calls: history.carried.0.calls, draws: history.carried.0.draws });
        }
    }
}
