//! Objects that are made again and again.

use rustc_hash::FxHashMap;

use super::catalog::Subject;
use super::ledger::{Cause, Ledger};
use super::{FindingKind, Seen};
use crate::gl::{ObjectKind, Role};

#[derive(Default)]
struct Population {
    /// Made, less deleted.
    alive: i64,
    /// The most that were alive at the end of a frame, and each frame that raised that.
    peak: i64,
    peak_frames: Vec<u64>,
    last_deleted_in: Option<u64>,
}

#[derive(Default)]
pub struct Objects {
    frame: u64,
    kinds: FxHashMap<ObjectKind, Population>,
}

impl Objects {
    pub fn observe(&mut self, call: &Seen, ledger: &mut Ledger) {
        let Some(kind) = call.command.object_kind() else { return };
        match call.command.role() {
            Role::Creates => {
                let population = self.kinds.entry(kind).or_default();
                let count_at = call.args.0.len().checked_sub(2).filter(|_| call.command.result().1.is_none());
                population.alive += count_at.map_or(1, |at| i64::from(call.args.int(at).max(0)));
                let cause = Cause { function: None, subject: Subject::Objects(kind), sample: call.sample };
                ledger.add(FindingKind::Leak, cause);
                if population.last_deleted_in.is_some_and(|frame| frame + 1 >= self.frame) {
                    ledger.add(FindingKind::Churn, cause).saves_calls += 2;
                }
            }
            Role::Deletes => {
                let population = self.kinds.entry(kind).or_default();
                population.alive -= call.names().count() as i64;
                population.last_deleted_in = Some(self.frame);
            }
            _ => {}
        }
    }

    pub fn end_frame(&mut self) {
        for population in self.kinds.values_mut().filter(|population| population.alive > population.peak) {
            population.peak = population.alive;
            population.peak_frames.push(self.frame);
        }
        self.frame += 1;
    }

    /// Loading makes objects too, so only a kind that has grown in each of the last three quarters is kept.
    pub fn keep_leaks(&self, ledger: &mut Ledger) {
        ledger.recount(FindingKind::Leak, |subject| {
            let population =
                if let Subject::Objects(kind) = subject { self.kinds.get(&kind)? } else { return None };
            let grew_in =
                |quarter| population.peak_frames.iter().any(|frame| frame * 4 / self.frame == quarter);
            (1..4).all(grew_in).then_some(population.alive.max(0) as u64)
        });
    }
}
