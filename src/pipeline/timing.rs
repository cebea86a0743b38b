//! Chooses the calls that the [`Stopwatch`](super::stopwatch::Stopwatch) times, and splits each frame's time.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::Pipeline;
use super::stopwatch::{Spent, Times, Timing};
use super::tally::buffer_bytes;
use super::timer::Submission;
use crate::gl::{Category, Command, Effect, Entry, LiveCall, Role, Row};
use crate::stats::{TimeSplit, nanoseconds, thread_cpu_time};

/// A smaller upload is only sampled.
const LARGE_UPLOAD_BYTES: u64 = 64 << 10;
/// From this many samples a frame, its first draw is timed, and a swap that is not seen is inferred.
const AMPLE_BUDGET: f64 = 16.0;

/// When the program first handed the GPU some of a frame's work, and how long it had waited by then.
#[derive(Clone, Copy)]
struct Handover {
    at: Instant,
    waited: f64,
}

#[derive(Default)]
pub struct FrameTiming {
    /// Programs that have been linked and have not drawn.
    new_programs: FxHashSet<u32>,
    /// One of those is in use.
    expects_first_draw: bool,
    /// The draws and clears that the program has used.
    pixel_commands: Vec<Command>,
    first_flush: Option<Handover>,
    first_wait: Option<Handover>,
    /// When the last frame ended, with the thread's CPU time then if the swap is to be inferred.
    ended: Option<(Instant, Option<Duration>)>,
    swap_nanoseconds: f64,
    sees_swaps: bool,
}

/// Stands for the calling thread. Unlike `ThreadId`, it can be had while the thread's destructors run.
pub fn thread_key() -> usize {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| std::ptr::from_ref(place).addr())
}

fn is_large_upload(call: LiveCall) -> bool {
    let bytes = match call.command().effect() {
        Effect::Image(image) => image.bytes(call.args()),
        Effect::Buffer(op, _) => buffer_bytes(op, call).unwrap_or(0),
        _ => 0,
    };
    bytes >= LARGE_UPLOAD_BYTES
}

impl Pipeline {
    /// Counts a call on the fast path, and closes that path to the next if it is to be timed.
    #[inline(always)]
    pub(super) fn count_fast(&mut self, command: Command) {
        self.tally.asked.add(command);
        self.close_if_due(command);
    }

    #[inline(always)]
    fn close_if_due(&mut self, command: Command) {
        if self.stopwatch.is_due(command, self.tally.asked.get(command)) {
            std::hint::cold_path();
            self.fast_entries[command.index()] = None;
        }
    }

    fn time_next_call(&mut self, command: Command) {
        self.stopwatch.make_due(command);
        self.fast_entries[command.index()] = None;
    }

    fn time_next_draw(&mut self) {
        for at in 0..self.timing.pixel_commands.len() {
            self.time_next_call(self.timing.pixel_commands[at]);
        }
    }

    /// Takes any call that the fast path has declined.
    #[inline]
    pub fn take_call(&mut self, call: LiveCall, entry: Entry) -> u64 {
        let command = call.command();
        // The slow path relies on the fast one for the calls that it can take, whatever it was closed for.
        let was_diverted =
            self.fast_entries[command.index()].is_none() && self.reopen_fast_path(command, entry);
        let is_stall = match command.role() {
            Role::Image | Role::WritesBuffer => is_large_upload(call),
            role => role.may_stall(),
        };
        let result = if is_stall || self.stopwatch.is_due(command, self.tally.asked.get(command)) {
            self.take_timed_call(call, entry, is_stall, was_diverted)
        } else {
            self.hand_on(call, entry)
        };
        if !self.timing.new_programs.is_empty() || command.role() == Role::Link {
            self.follow_new_programs(call);
        }
        self.close_if_due(command);
        result
    }

    fn follow_new_programs(&mut self, call: LiveCall) {
        let (command, programs) = (call.command(), &mut self.timing.new_programs);
        match command.effect() {
            Effect::LinkProgram | Effect::ProgramBinary => _ = programs.insert(call.args().uint(0)),
            Effect::DeleteProgram => _ = programs.remove(&call.args().uint(0)),
            _ if command.core() == Command::UseProgram => {}
            _ => return,
        }
        self.timing.expects_first_draw =
            self.gl.state.get(Row::PROGRAM.slot()).is_some_and(|name| programs.contains(&name));
        if self.timing.expects_first_draw {
            self.time_next_draw();
        }
        // A program may wait long for its first use, so binds are watched only as far as the frame has time for.
        if self.tally.asked.get(Command::UseProgram) as f64 <= AMPLE_BUDGET + self.stopwatch.budget() {
            self.time_next_call(Command::UseProgram);
        }
    }

    #[inline(never)]
    fn take_timed_call(&mut self, call: LiveCall, entry: Entry, is_stall: bool, was_diverted: bool) -> u64 {
        let command = call.command();
        let mut timing = if is_stall { Timing::Stall } else { Timing::Sample };
        if matches!(command.category(), Category::Draw | Category::Clear)
            && !self.timing.pixel_commands.contains(&command)
        {
            self.timing.pixel_commands.push(command);
        }
        if command.role() == Role::Draw
            && std::mem::take(&mut self.timing.expects_first_draw)
            && let Some(program) = self.gl.state.get(Row::PROGRAM.slot())
            && self.timing.new_programs.remove(&program)
        {
            timing = Timing::FirstDraw;
        }
        // An unoptimised build's fast path takes as long as the driver does, which must not pass for the program's work.
        let is_plain = was_diverted && self.records_plainly(call) && !cfg!(debug_assertions);
        let started = (cfg!(debug_assertions) || self.is_observed() && !is_plain).then(nanoseconds);
        self.gl.lap.start(timing != Timing::Sample);
        let result = self.hand_on(call, entry);
        let in_driver = self.gl.lap.stop();
        let in_profiler = started.map_or(0, |started| (nanoseconds() - started).saturating_sub(in_driver));
        self.stopwatch.add_call(
            command,
            self.tally.asked.get(command),
            timing,
            in_driver,
            Some(in_profiler).filter(|_| !is_plain),
        );
        self.reopen_fast_path(command, entry);
        let first = match command.role() {
            Role::Flush => &mut self.timing.first_flush,
            Role::Wait | Role::Readback => &mut self.timing.first_wait,
            _ => return result,
        };
        first.get_or_insert_with(|| Handover { at: Instant::now(), waited: self.stopwatch.waited() });
        result
    }

    /// Gives the time spent on the calls that have been counted, which are about to be cleared.
    pub(super) fn settle_times(&mut self, last_frame_ms: f64) -> Spent {
        let spent = self.stopwatch.settle(&self.tally.asked, last_frame_ms * 1e6);
        for (command, _) in self.tally.asked.iter().filter(|&(command, _)| self.stopwatch.is_due(command, 0))
        {
            self.fast_entries[command.index()] = None;
        }
        spent
    }

    /// For a frame's first call, which came at `called` and may go on at `ready`.
    pub(super) fn begin_frame_timing(&mut self, called: Instant, ready: Instant) {
        if let Some((ended, Some(cpu_time))) = self.timing.ended.take()
            && let Some(now) = thread_cpu_time()
        {
            let idle = ready.saturating_duration_since(ended).saturating_sub(now.saturating_sub(cpu_time));
            self.timing.swap_nanoseconds += idle.as_nanos() as f64;
        }
        self.stopwatch.add_time(Times { profiler: (ready - called).as_nanos() as f64, ..Times::default() });
        (self.timing.first_flush, self.timing.first_wait) = (None, None);
        self.stopwatch.awaits_first_draw = self.stopwatch.budget() >= AMPLE_BUDGET;
        if self.stopwatch.awaits_first_draw {
            self.time_next_draw();
        }
        if !self.timing.new_programs.is_empty() {
            self.time_next_call(Command::UseProgram);
        }
    }

    /// Takes a swap that began at `started` and has just returned. It makes no GL call.
    #[cfg(can_preload)]
    pub fn note_swap(&mut self, started: Instant) {
        if let Some((ended, _)) = self.timing.ended.take() {
            let profiler = started.saturating_duration_since(ended).as_nanos() as f64;
            self.stopwatch.add_time(Times { profiler, ..Times::default() });
        }
        self.timing.swap_nanoseconds += started.elapsed().as_nanos() as f64;
        self.timing.sees_swaps = true;
    }

    /// What the CPU did while the frame's GPU timer ran.
    pub(super) fn submission(&self, first_call: Instant, now: Instant) -> Submission {
        let waited = self.stopwatch.waited();
        let busy_since =
            |since: Handover| ((now - since.at).as_nanos() as f64 - (waited - since.waited)).max(0.0);
        Submission {
            waited,
            busy: busy_since(Handover { at: first_call, waited: 0.0 }),
            busy_after_flush: self.timing.first_flush.map(busy_since),
            busy_after_wait: self.timing.first_wait.map(busy_since),
        }
    }

    /// Splits a frame that ends `now`.
    pub(super) fn split_frame(&mut self, spent: Spent, frame_ms: f64, now: Instant) -> TimeSplit {
        let swap_is_inferred = !std::mem::take(&mut self.timing.sees_swaps);
        let cpu_time = if swap_is_inferred && self.stopwatch.budget() >= AMPLE_BUDGET {
            thread_cpu_time()
        } else {
            None
        };
        self.timing.ended = Some((now, cpu_time));
        let swap = std::mem::take(&mut self.timing.swap_nanoseconds).min(frame_ms * 1e6);
        let times = spent.within(frame_ms * 1e6 - swap);
        // Whole nanoseconds keep a trace's notes short.
        let ms = |nanoseconds: f64| nanoseconds.max(0.0).round() / 1e6;
        TimeSplit {
            program_ms: ms(frame_ms * 1e6 - swap - times.in_gl() - times.profiler),
            gl_ms: ms(times.in_gl()),
            wait_ms: ms(times.waits),
            draw_ms: ms(times.draws),
            compile_ms: ms(times.compiles),
            swap_ms: ms(swap),
            swap_is_inferred,
        }
    }
}
