//! Calls that stall the driver, and so do not belong inside a frame.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::catalog::{Subject, texture_of};
use super::ledger::{Cause, Ledger};
use super::{FindingKind, Seen, Tracker};
use crate::gl::enums::*;
use crate::gl::{BufferOp, Command, Effect, ObjectKind, Role, Row};

/// More than this in a row add nothing to the finding.
const MAX_FLUSHES: usize = 64;
const TINY_UPLOAD_BYTES: u64 = 1024;
/// A first draw that is quicker has had nothing compiled for it.
const MIN_COMPILE_NANOSECONDS: u64 = 500_000;

#[derive(Default)]
struct BufferUse {
    is_drawn_from: bool,
    /// The first and the latest write to its present storage. A ring that writes past both stalls nothing.
    written: Option<[Range<u64>; 2]>,
}

/// For one frame of one context.
#[derive(Default)]
pub struct Stalls {
    buffers: FxHashMap<u32, BufferUse>,
    has_tiny_upload: bool,
    /// Each flush since the last draw, with its time. Those that end the frame are harmless, or are how it is shown.
    flushes: Vec<(Cause, Option<u64>)>,
}

/// Only large uploads are timed.
fn large_upload(call: &Seen, kind: ObjectKind, object: impl FnOnce() -> Option<u32>, ledger: &mut Ledger) {
    // A call with no data only reserves storage.
    let has_data = call.args.0.last().is_some_and(|&data| data != 0) || call.command.name().contains("Sub");
    if call.nanoseconds.is_some() && has_data {
        let subject = object().map_or(Subject::Nothing, |name| Subject::Object(kind, name));
        ledger.add_timed(FindingKind::Upload, Cause { subject, ..call.cause() }, call.nanoseconds);
    }
}

impl Stalls {
    #[inline]
    pub fn draw(&mut self, call: &Seen, tracker: &Tracker, ledger: &mut Ledger) {
        self.count_flushes(ledger);
        // Only a program's first draw is timed.
        if call.nanoseconds.is_some_and(|time| time >= MIN_COMPILE_NANOSECONDS) {
            let subject = Subject::FirstDraw(tracker.first(Row::PROGRAM.slot()));
            ledger.add_timed(FindingKind::Compile, Cause { subject, ..call.cause() }, call.nanoseconds);
        }
        for buffer in tracker.drawn_buffers().filter(|&buffer| buffer != 0) {
            self.buffers.entry(buffer).or_default().is_drawn_from = true;
        }
    }

    pub fn observe(&mut self, call: &Seen, tracker: &Tracker, ledger: &mut Ledger) {
        let (args, nothing) = (call.args, Subject::Nothing);
        if matches!(call.command.role(), Role::Wait | Role::Readback) {
            self.count_flushes(ledger);
        }
        let has_pack_buffer = || tracker.first(Row::PACK_BUFFER.slot()) != 0;
        let (kind, subject) = match call.command.role() {
            Role::Wait if call.command.core() == Command::ClientWaitSync => {
                // Polling, or finding the fence passed, is what a program should do.
                if args.get::<u64>(2) == 0 || call.result as u32 == ALREADY_SIGNALED {
                    return;
                }
                (FindingKind::Wait, nothing)
            }
            Role::Wait => (FindingKind::Wait, nothing),
            Role::Flush if self.flushes.len() < MAX_FLUSHES => {
                return self.flushes.push((call.cause(), call.nanoseconds));
            }
            Role::Readback if call.command.name().contains("Buffer") || !has_pack_buffer() => {
                (FindingKind::Readback, nothing)
            }
            Role::ErrorCheck => (FindingKind::ErrorCheck, nothing),
            Role::Lookup if call.command.core() == Command::GetUniformLocation && call.result as i32 >= 0 => {
                (
                    FindingKind::Lookup,
                    Subject::Uniform { program: args.uint(0), location: call.result as i32 },
                )
            }
            Role::Lookup => (FindingKind::Lookup, nothing),
            Role::Query if call.command.effect() == Effect::GetState => {
                (FindingKind::Query, Subject::Enum(args.uint(0)))
            }
            Role::Query => (FindingKind::Query, nothing),
            Role::Compile | Role::Link => (FindingKind::Compile, nothing),
            Role::WritesBuffer => {
                if let Effect::Buffer(op, which) = call.command.effect() {
                    let buffer = tracker.buffer(which, call);
                    large_upload(call, ObjectKind::Buffer, || buffer, ledger);
                    self.write(op, buffer, call, ledger);
                }
                return;
            }
            Role::Image => {
                large_upload(call, ObjectKind::Texture, || texture_of(call, tracker), ledger);
                let bytes = if let Effect::Image(image) = call.command.effect() {
                    image.bytes(args)
                } else {
                    u64::MAX
                };
                return self.upload(bytes, call.cause(), ledger);
            }
            _ => return,
        };
        ledger.add_timed(kind, Cause { subject, ..call.cause() }, call.nanoseconds).saves_calls += 1;
    }

    /// For when more work follows them.
    fn count_flushes(&mut self, ledger: &mut Ledger) {
        for (cause, nanoseconds) in self.flushes.drain(..) {
            ledger.add_timed(FindingKind::Flush, cause, nanoseconds).saves_calls += 1;
        }
    }

    fn upload(&mut self, bytes: u64, cause: Cause, ledger: &mut Ledger) {
        if bytes < TINY_UPLOAD_BYTES {
            let is_another = std::mem::replace(&mut self.has_tiny_upload, true);
            ledger.add(FindingKind::TinyUploads, cause).saves_calls += u64::from(is_another);
        }
    }

    fn write(&mut self, op: BufferOp, buffer: Option<u32>, call: &Seen, ledger: &mut Ledger) {
        let size = |at| call.args.get::<i64>(at).max(0) as u64;
        let Some(buffer) = buffer else { return };
        let used = self.buffers.entry(buffer).or_default();
        let access = if op == BufferOp::MapRange { call.args.uint(3) } else { 0 };
        let range = match op {
            // Orphaning gives new storage, which nothing has drawn from.
            BufferOp::Data if call.args.pointer(2).is_null() => return *used = BufferUse::default(),
            _ if access & MAP_INVALIDATE_BUFFER_BIT != 0 => return *used = BufferUse::default(),
            BufferOp::Data => 0..size(1),
            BufferOp::SubData => size(1)..size(1) + size(2),
            BufferOp::MapRange if access & (MAP_WRITE_BIT | MAP_UNSYNCHRONIZED_BIT) == MAP_WRITE_BIT => {
                size(1)..size(1) + size(2)
            }
            BufferOp::Map if call.args.uint(1) != READ_ONLY => 0..u64::MAX,
            _ => return,
        };
        let cause = Cause { subject: Subject::Object(ObjectKind::Buffer, buffer), ..call.cause() };
        let overlaps = |other: &Range<u64>| other.start < range.end && range.start < other.end;
        if used.is_drawn_from && used.written.as_ref().is_none_or(|written| written.iter().any(overlaps)) {
            ledger.add(FindingKind::Rewrite, cause).saves_calls += 1;
        }
        used.is_drawn_from &= op != BufferOp::Data;
        used.written.get_or_insert([range.clone(), 0..0])[1] = range.clone();
        self.upload(range.end - range.start, cause, ledger);
    }
}
