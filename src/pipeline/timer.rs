//! Times each frame on the GPU without waiting for it, and without the program's own queries noticing.
//!
//! One elapsed-time query spans the frame. Timestamps could sit inside the program's queries, but many mobile
//! drivers have none, and on a tiler both ends of a pair land in the same pass. So this one gives way instead.
//!
//! llvmpipe restarts an elapsed-time query in every tile, and so reports a few microseconds for any frame. There,
//! a frame's time is what the program waited for it, and the time from its last call to a timestamp after its last
//! pixel.
//!
//! A query that spans a frame also counts the time for which the GPU stood idle, waiting for calls. So a result is
//! given only where that cannot be much of it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::gl::enums::*;
use crate::gl::{Api, Command, Device, Driver, LiveCall, Since};

const MAX_IN_FLIGHT: usize = 8;
/// A frame's CSV row waits for its result, but no longer than this.
const PATIENCE: Duration = Duration::from_millis(500);
const PATIENCE_FRAMES: u64 = 64;

struct InFlight {
    query: u32,
    /// `None` once its result is of no use.
    frame: Option<u64>,
    started: Instant,
    /// The GL clock at the frame's end, where the query is a timestamp.
    clock: u64,
    submission: Submission,
    /// The frame before was not done until after this one had been submitted, so the GPU never lacked work.
    was_queued: bool,
}

/// What the CPU did from a frame's first call to its end, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Submission {
    /// For the GPU.
    pub waited: f64,
    /// All the rest.
    pub busy: f64,
    /// The part of that which came after the first flush, and after the first wait or readback.
    pub busy_after_flush: Option<f64>,
    pub busy_after_wait: Option<f64>,
}

/// Whether a result may be off by so little that it is worth giving.
fn is_negligible(doubt: f64, result: f64) -> bool {
    doubt <= 0.25 * result + 100_000.0
}

#[derive(Default)]
pub struct GpuTimer {
    /// The counter's width. 0 means that frames are not timed.
    bits: u32,
    by_timestamp: bool,
    /// It starts to draw only at a flush.
    is_tiler: bool,
    /// The latest timestamp.
    last_done: u64,
    has_disjoint_flag: bool,
    has_query_buffers: bool,
    running: bool,
    in_flight: VecDeque<InFlight>,
    idle: Vec<u32>,
    /// The proxy has read, and so cleared, a disjoint flag that the program has not seen.
    owes_disjoint: bool,
}

/// A parameter of the elapsed-time target.
fn target_value(driver: &mut Driver, name: u32) -> u32 {
    // SAFETY: each has one value.
    driver.read(|gl, to| unsafe { gl.GetQueryiv(TIME_ELAPSED, name, to) })
}

impl GpuTimer {
    pub fn new(driver: &mut Driver, device: &Device) -> Self {
        let es = device.api == Api::Es;
        let offered = if es {
            device.has("EXT_disjoint_timer_query")
        } else {
            device.is(Since::desktop(33)) || device.has("ARB_timer_query")
        };
        let needed = [
            Command::GetQueryiv,
            Command::BeginQuery,
            Command::GetQueryObjectuiv,
            Command::GetQueryObjectui64v,
        ];
        let by_timestamp = device.renderer.starts_with("llvmpipe");
        let has_clock =
            [Command::QueryCounter, Command::GetInteger64v].iter().all(|&command| driver.can_call(command));
        let usable =
            offered && (has_clock || !by_timestamp) && needed.iter().all(|&command| driver.can_call(command));
        Self {
            bits: if usable { target_value(driver, QUERY_COUNTER_BITS) } else { 0 },
            by_timestamp,
            is_tiler: ["Mali", "Adreno", "FD", "PowerVR", "V3D", "VC4", "Apple"]
                .iter()
                .any(|name| device.renderer.starts_with(name)),
            has_disjoint_flag: es,
            has_query_buffers: device.is(Since::desktop(44)) || device.has("ARB_query_buffer_object"),
            ..Self::default()
        }
    }

    pub fn begin_frame(&mut self, driver: &mut Driver, frame: u64, now: Instant) {
        self.abandon_frame(driver);
        if self.bits == 0 || self.in_flight.len() >= MAX_IN_FLIGHT || target_value(driver, CURRENT_QUERY) != 0
        {
            return;
        }
        // SAFETY: there is room for one name.
        let query =
            self.idle.pop().unwrap_or_else(|| driver.read(|gl, name| unsafe { gl.GenQueries(1, name) }));
        if !self.by_timestamp {
            driver.BeginQuery(TIME_ELAPSED, query);
        }
        let submission = Submission::default();
        self.in_flight.push_back(InFlight {
            query,
            frame: Some(frame),
            started: now,
            clock: 0,
            submission,
            was_queued: false,
        });
        self.running = true;
    }

    /// Makes the calls of a frame, with no result.
    pub fn rehearse(&mut self, driver: &mut Driver) {
        self.begin_frame(driver, 0, Instant::now());
        self.end_frame(driver, Submission::default());
        self.discard_results();
        self.poll(driver, |_, _| {});
    }

    /// Whether the context that is current is the one in which this timer made its queries.
    pub fn belongs_to(&self, driver: &mut Driver) -> bool {
        let mut queries = self.idle.iter().copied().chain(self.in_flight.iter().map(|timed| timed.query));
        queries.next().is_some_and(|query| driver.IsQuery(query) != 0)
    }

    pub fn end_frame(&mut self, driver: &mut Driver, submission: Submission) {
        let Some(timed) = self.in_flight.back_mut().filter(|_| self.running) else { return };
        timed.submission = submission;
        if self.by_timestamp {
            // SAFETY: the name has one value.
            unsafe { driver.GetInteger64v(TIMESTAMP, &raw mut timed.clock) };
        }
        self.end_query(driver);
        // The swap of a pbuffer may not flush, and the query would then wait for the next frame's calls.
        let has_flushed = submission.busy_after_flush.or(submission.busy_after_wait).is_some();
        if (self.by_timestamp || has_flushed) && driver.can_call(Command::Flush) {
            driver.Flush();
        }
    }

    fn end_query(&mut self, driver: &mut Driver) {
        match self.in_flight.back().filter(|_| std::mem::take(&mut self.running)) {
            Some(timed) if self.by_timestamp => driver.QueryCounter(timed.query, TIMESTAMP),
            Some(_) => driver.EndQuery(TIME_ELAPSED),
            None => {}
        }
    }

    /// Stops timing this frame, so that the program can have the target.
    pub fn abandon_frame(&mut self, driver: &mut Driver) {
        if let Some(last) = self.in_flight.back_mut().filter(|_| self.running) {
            last.frame = None;
        }
        self.end_query(driver);
    }

    pub fn retire(&mut self, driver: &mut Driver) {
        self.abandon_frame(driver);
        self.bits = 0;
    }

    /// Gives up a name that the program has used, if it is one of the proxy's own.
    pub fn release_name(&mut self, driver: &mut Driver, name: u32) {
        if self.idle.contains(&name) || self.in_flight.iter().any(|timed| timed.query == name) {
            self.abandon_frame(driver);
            // SAFETY: there is one name.
            unsafe { driver.DeleteQueries(1, &raw const name) };
            self.idle.retain(|&query| query != name);
            self.in_flight.retain(|timed| timed.query != name);
        }
    }

    /// For a frame that turned out to have another number, because some other context ended one meanwhile.
    pub fn renumber(&mut self, begun_as: u64, ended_as: u64) {
        if let Some(timed) = self.in_flight.back_mut().filter(|timed| timed.frame == Some(begun_as)) {
            timed.frame = Some(ended_as);
        }
    }

    /// The first frame whose time may still come.
    pub fn awaited(&mut self, frame: u64, now: Instant) -> Option<u64> {
        for timed in &mut self.in_flight {
            timed.frame = timed.frame.filter(|&its| {
                its + 1 >= frame || frame - its < PATIENCE_FRAMES && now - timed.started < PATIENCE
            });
        }
        self.in_flight.iter().find_map(|timed| timed.frame)
    }

    /// Reports the frames whose times have come, in milliseconds.
    pub fn poll(&mut self, driver: &mut Driver, mut report: impl FnMut(u64, f64)) {
        if self.in_flight.len() <= usize::from(self.running) {
            return;
        }
        let buffer = if self.has_query_buffers { driver.integer(QUERY_BUFFER_BINDING) } else { 0 };
        if buffer != 0 {
            driver.BindBuffer(QUERY_BUFFER, 0);
        }
        while self.in_flight.len() > usize::from(self.running) {
            let query = self.in_flight[0].query;
            // SAFETY: one value goes to memory, as no query buffer is bound.
            if driver.read::<u32>(|gl, to| unsafe { gl.GetQueryObjectuiv(query, QUERY_RESULT_AVAILABLE, to) })
                == 0
            {
                for later in self.in_flight.iter_mut().skip(1) {
                    later.was_queued = true;
                }
                break;
            }
            // SAFETY: as above.
            let result: u64 =
                driver.read(|gl, to| unsafe { gl.GetQueryObjectui64v(query, QUERY_RESULT, to) });
            if self.has_disjoint_flag && driver.integer(GPU_DISJOINT_EXT) != 0 {
                self.owes_disjoint = true;
                self.discard_results();
            }
            let Some(timed) = self.in_flight.pop_front() else { break };
            self.idle.push(query);
            let work = if self.by_timestamp {
                self.software_work(&timed, result)
            } else {
                self.work(&timed, result)
            };
            // A counter that may have wrapped, or that claims more time than has passed, tells nothing.
            let passed = timed.started.elapsed().as_nanos();
            let is_possible =
                |work: &f64| *work > 0.0 && *work <= passed as f64 && passed >> self.bits.min(64) == 0;
            if let Some((frame, work)) = timed.frame.zip(work.filter(is_possible)) {
                report(frame, work.round() / 1e6);
            }
        }
        if buffer != 0 {
            driver.BindBuffer(QUERY_BUFFER, buffer);
        }
    }

    /// The GPU's work, from the time that a query spanned.
    fn work(&self, timed: &InFlight, elapsed: u64) -> Option<f64> {
        let (Submission { busy, busy_after_flush, busy_after_wait, .. }, elapsed) =
            (timed.submission, elapsed as f64);
        let after_handover = busy_after_flush.unwrap_or(0.0).max(busy_after_wait.unwrap_or(0.0));
        // Another GPU may start whenever the driver likes, but a short query shows that it started late.
        let could_idle = if self.is_tiler || elapsed < busy / 2.0 { after_handover } else { busy };
        let was_fed = timed.was_queued && busy_after_wait.is_none();
        (was_fed || is_negligible(could_idle.min(elapsed), elapsed)).then_some(elapsed)
    }

    /// llvmpipe's work, from when it was done.
    fn software_work(&mut self, timed: &InFlight, done: u64) -> Option<f64> {
        let Submission { waited, busy, busy_after_flush, .. } = timed.submission;
        let earlier_done = std::mem::replace(&mut self.last_done, done);
        // Until the frame before was done, the program was waiting for that one.
        let began = timed.clock.saturating_sub((waited + busy) as u64);
        let own_wait = (waited - earlier_done.saturating_sub(began) as f64).max(0.0);
        let work = own_wait + done.saturating_sub(timed.clock.max(earlier_done)) as f64;
        // What is drawn while the program works goes unseen.
        is_negligible(busy_after_flush.unwrap_or(0.0), work).then_some(work)
    }

    fn discard_results(&mut self) {
        for timed in &mut self.in_flight {
            timed.frame = None;
        }
    }

    /// After the program has read the disjoint flag, lets each of the two readers see what the other cleared.
    pub fn share_disjoint(&mut self, call: LiveCall) {
        let args = call.args();
        let truth: &[u8] = match call.command().core() {
            Command::GetBooleanv => &[1],
            Command::GetIntegerv => &1_i32.to_ne_bytes(),
            Command::GetFloatv => &1_f32.to_ne_bytes(),
            _ => &1_i64.to_ne_bytes(),
        };
        let answer = args.pointer(1).cast::<u8>().cast_mut();
        if self.bits == 0 || !self.has_disjoint_flag || answer.is_null() {
            return;
        }
        // SAFETY: the driver has just written a value of this size there.
        let answer = unsafe { std::slice::from_raw_parts_mut(answer, truth.len()) };
        if answer == truth {
            self.discard_results();
        }
        if std::mem::take(&mut self.owes_disjoint) {
            answer.copy_from_slice(truth);
        }
    }
}
