//! Why each draw could not be part of the one before it.
//!
//! A break counts against every kind of change that it had, but its draw is saved only under the hardest, so that
//! the savings add up.

use rustc_hash::FxHashSet;

use super::catalog::Subject;
use super::ledger::{Cause, Ledger};
use super::tracker::Change;
use super::{FindingKind, Role, Seen, Setting, Tracker};
use crate::gl::enums::*;
use crate::gl::{DrawForm, ObjectKind};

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
    used: FxHashSet<(Setting, u64)>,
}

fn vertices(role: Role, call: &Seen) -> Option<i64> {
    let arg = |at: u8| i64::from(call.args.int(at.into()));
    match role {
        Role::Begin => Some(0),
        Role::Draw(DrawForm::Arrays) => Some(arg(2)),
        Role::Draw(DrawForm::Elements) => Some(arg(1)),
        Role::Draw(DrawForm::RangeElements) => Some(arg(3)),
        Role::Draw(DrawForm::Extended { count, instances, .. }) => {
            Some(arg(count) * instances.map_or(1, arg))
        }
        Role::Draw(DrawForm::Rectangle) => Some(4),
        _ => None,
    }
}

impl Breaks {
    pub fn add_vertex(&mut self) {
        self.last.iter_mut().flat_map(|(_, vertices)| vertices).for_each(|vertices| *vertices += 1);
    }

    pub fn interrupt(&mut self, role: Role, call: &Seen, tracker: &Tracker) {
        let (kind, subject) = match role {
            Role::NewPass => (FindingKind::Target, None),
            Role::WritesBuffer(_, which) => (
                FindingKind::Buffer,
                tracker.buffer(which, call).map(|name| Subject::Object(ObjectKind::Buffer, name)),
            ),
            Role::Image | Role::Wait | Role::Flush | Role::Readback | Role::Interrupts => {
                (FindingKind::Interruption, None)
            }
            _ => return,
        };
        let cause = Cause { subject: subject.unwrap_or(Subject::Nothing), ..call.cause() };
        let is_new =
            |&(_, known): &(_, Cause)| (known.function, known.subject) != (cause.function, cause.subject);
        if self.interruptions.len() < MAX_INTERRUPTIONS && self.interruptions.iter().all(is_new) {
            self.interruptions.push((kind, cause));
        }
    }

    pub fn draw(&mut self, role: Role, call: &Seen, tracker: &mut Tracker, ledger: &mut Ledger) {
        let primitive = (role != Role::CallList).then(|| match call.args.uint(0) {
            _ if role == Role::Draw(DrawForm::Rectangle) => TRIANGLES,
            POINTS => POINTS,
            LINES..=LINE_STRIP => LINES,
            _ => TRIANGLES,
        });
        let primitives = std::mem::replace(&mut self.primitive, primitive).zip(primitive);
        // A display list may change anything, so nothing is said of the breaks beside it.
        let is_first = self.last.is_none() || primitives.is_none();
        self.close_last(ledger);
        self.last = Some((call.cause(), vertices(role, call)));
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
            let kind = if joins_an_atlas(&change, ledger) { FindingKind::Atlas } else { change.kind };
            let is_removable = kind <= FindingKind::Atlas || {
                self.used
                    .extend(change.before.filter(|_| !is_first).map(|(value, _)| (change.setting, value)));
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
            return ledger.add(FindingKind::SameState, call.cause()).saves_draws += 1;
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
    let (Setting::Texture { target: TEXTURE_2D, .. }, Some((_, before))) = (change.setting, change.before)
    else {
        return false;
    };
    ledger.catalog.fits_an_atlas(before) && ledger.catalog.fits_an_atlas(change.value as u32)
}
