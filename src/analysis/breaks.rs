//! Why each draw could not be part of the one before it.
//!
//! A break counts against every kind of change that it had, but its draw is saved only under the hardest, so that
//! the savings add up.

use rustc_hash::FxHashSet;

use super::catalog::Subject;
use super::ledger::{Cause, Ledger};
use super::tracker::Change;
use super::{FindingKind, Seen, Setting, Tracker};
use crate::gl::enums::*;
use crate::gl::{Effect, ObjectKind, Row, Value};

const TINY_DRAW_VERTICES: i64 = 100;
/// More than this between two draws adds nothing to the explanation.
const MAX_INTERRUPTIONS: usize = 16;

#[derive(Default)]
pub struct Breaks {
    /// The frame's last draw, and its vertices if they are known.
    last: Option<(Cause, Option<i64>)>,
    last_was_tiny: bool,
    /// What the last draw made: points, lines or surfaces. It is not known of a display list.
    primitive: Option<u32>,
    interruptions: Vec<(FindingKind, Cause)>,
    /// The values that this frame has drawn with. Sorting saves a draw only where one comes back.
    used: FxHashSet<(Setting, Value)>,
}

/// A draw's primitive mode and its vertices, as far as they are known. Those of a display list are not.
fn size_of(call: &Seen) -> (Option<u32>, Option<i64>) {
    match call.command.effect() {
        Effect::Begin => (Some(call.args.uint(0)), Some(0)),
        Effect::Draw(form) => {
            let (mut mode, mut vertices) = (call.args.0.first().map(|&mode| mode as u32), 0_i64);
            let is_known = form.for_each(call.args, call.memory, |draw| {
                mode = Some(draw.mode);
                vertices = vertices.saturating_add(i64::from(draw.count) * i64::from(draw.instances));
            });
            (mode, is_known.then_some(vertices))
        }
        _ => (None, None),
    }
}

impl Breaks {
    pub fn add_vertex(&mut self) {
        if let Some((_, Some(vertices))) = &mut self.last {
            *vertices += 1;
        }
    }

    /// A display list may change anything, so nothing is said of the break that it is in.
    pub fn pass_list(&mut self) {
        self.primitive = None;
    }

    pub fn interrupt(&mut self, call: &Seen, tracker: &Tracker) {
        let Some(reason) = call.command.role().break_reason() else { return };
        let (kind, subject) = match call.command.effect() {
            Effect::Buffer(_, which) if call.command.role() == crate::gl::Role::WritesBuffer => (
                FindingKind::Buffer,
                tracker.buffer(which, call).map(|name| Subject::Object(ObjectKind::Buffer, name)),
            ),
            _ => (FindingKind::of(reason), None),
        };
        let cause = Cause { subject: subject.unwrap_or(Subject::Nothing), ..call.cause() };
        let is_new =
            |&(_, known): &(_, Cause)| (known.function, known.subject) != (cause.function, cause.subject);
        if self.interruptions.len() < MAX_INTERRUPTIONS && self.interruptions.iter().all(is_new) {
            self.interruptions.push((kind, cause));
        }
    }

    pub fn draw(&mut self, call: &Seen, tracker: &mut Tracker, ledger: &mut Ledger) {
        let (mode, vertices) = size_of(call);
        let primitive = mode.map(|mode| match mode {
            POINTS => POINTS,
            LINES..=LINE_STRIP => LINES,
            _ => TRIANGLES,
        });
        let primitives = std::mem::replace(&mut self.primitive, primitive).zip(primitive);
        // A display list may change anything, so nothing is said of the breaks beside it.
        let is_first = self.last.is_none() || primitives.is_none();
        self.close_last(ledger);
        self.last = Some((call.cause(), vertices));
        // A bit for each kind that the break has, and for each that some part of cannot be removed.
        let (mut kinds, mut needed) = (0_u32, 0_u32);
        let mut blame = |ledger: &mut Ledger, kind: FindingKind, cause, is_removable: bool| {
            if !is_first {
                ledger.add_culprit(kind, cause);
                kinds |= 1 << kind as u32;
                needed |= u32::from(!is_removable) << kind as u32;
            }
        };
        tracker.take_changes(|change| {
            let kind = if joins_an_atlas(&change, ledger) {
                FindingKind::Atlas
            } else {
                FindingKind::of(change.reason)
            };
            let is_removable = kind <= FindingKind::Atlas || {
                self.used.extend(change.before.filter(|_| !is_first).map(|value| (change.setting, value)));
                !self.used.insert((change.setting, change.value))
            };
            // The subject says it all, unless there is none.
            let is_bare = change.cause.subject == Subject::Nothing || kind == FindingKind::Buffer;
            blame(
                ledger,
                kind,
                Cause { function: change.cause.function.filter(|_| is_bare), ..change.cause },
                is_removable,
            );
        });
        if primitives.is_some_and(|(before, now)| before != now) {
            blame(
                ledger,
                FindingKind::State,
                Cause { subject: Subject::PrimitiveType, ..call.cause() },
                false,
            );
        }
        for (kind, cause) in self.interruptions.drain(..) {
            blame(ledger, kind, cause, kind != FindingKind::Target);
        }
        if is_first {
            return;
        }
        let Some(hardest) = kinds.checked_ilog2() else {
            ledger.add(FindingKind::SameState, call.cause()).saves_draws += 1;
            return;
        };
        for &kind in
            FindingKind::ALL[..=hardest as usize].iter().filter(|&&kind| kinds & 1 << kind as u32 != 0)
        {
            ledger.count(kind).saves_draws += u64::from(kind as u32 == hardest && needed & 1 << hardest == 0);
        }
    }

    /// A draw between Begin and End has its size only once it is over.
    fn close_last(&mut self, ledger: &mut Ledger) {
        let tiny =
            self.last.take().filter(|(_, vertices)| vertices.is_some_and(|count| count < TINY_DRAW_VERTICES));
        if let Some((cause, _)) = tiny {
            ledger.add(FindingKind::TinyDraws, cause).saves_draws += u64::from(self.last_was_tiny);
        }
        self.last_was_tiny = tiny.is_some();
    }

    pub fn end_frame(&mut self, ledger: &mut Ledger) {
        self.close_last(ledger);
        self.last_was_tiny = false;
        self.used.clear();
    }
}

fn joins_an_atlas(change: &Change, ledger: &Ledger) -> bool {
    let (Setting::State(slot), Some(before)) = (change.setting, change.before) else { return false };
    slot.row == Row::TEXTURE_2D
        && [before, change.value].iter().all(|texture| ledger.catalog.fits_an_atlas(texture.first()))
}
