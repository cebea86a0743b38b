//! The rows that belong to textures, samplers, programs, pipelines and framebuffers.

use rustc_hash::FxHashMap;

use super::{Knowledge, State};
use crate::gl::{ObjectKind, Slot, Value};

#[derive(Clone, Copy)]
pub struct Parameter {
    pub slot: Slot,
    pub value: Value,
    pub knowledge: Knowledge,
}

/// An object has only a few parameters set, so they are searched in turn.
#[derive(Default)]
struct OfOneObject {
    epoch: u64,
    parameters: Vec<Parameter>,
}

#[derive(Default)]
pub struct Parameters {
    by_object: FxHashMap<(ObjectKind, u32), OfOneObject>,
    /// Goes up when all are forgotten.
    epoch: u64,
}

impl Parameters {
    #[inline]
    pub fn of(&self, kind: ObjectKind, name: u32) -> &[Parameter] {
        let object = self.by_object.get(&(kind, name)).filter(|object| object.epoch == self.epoch);
        object.map_or(&[], |object| &object.parameters)
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> Option<Parameter> {
        self.of(slot.row.owner.kind()?, slot.owner).iter().find(|parameter| parameter.slot == slot).copied()
    }

    pub fn set(&mut self, new: Parameter) {
        let Some(kind) = new.slot.row.owner.kind() else { return };
        let object = self.by_object.entry((kind, new.slot.owner)).or_default();
        let is_current = std::mem::replace(&mut object.epoch, self.epoch) == self.epoch;
        let stays = |old: &Parameter| {
            is_current && old.slot != new.slot && old.slot.row.tag & new.slot.row.undoes == 0
        };
        object.parameters.retain(stays);
        if new.knowledge >= Knowledge::Claimed {
            object.parameters.push(new);
        }
    }

    pub fn remove(&mut self, kind: ObjectKind, name: u32) {
        self.by_object.remove(&(kind, name));
    }

    pub fn forget_all(&mut self) {
        self.epoch += 1;
    }
}

impl State {
    #[inline(always)]
    fn is_shared(slot: Slot) -> bool {
        slot.row.owner.kind().is_some_and(ObjectKind::is_shared) && slot.owner < Slot::DEFAULT_TEXTURES
    }

    #[inline]
    pub(super) fn parameter(&self, slot: Slot) -> Option<Parameter> {
        if Self::is_shared(slot) {
            self.share.objects().parameters.get(slot)
        } else {
            self.parameters.get(slot)
        }
    }

    pub(super) fn set_parameter(&mut self, new: Parameter) {
        if Self::is_shared(new.slot) {
            self.share.objects().parameters.set(new)
        } else {
            self.parameters.set(new)
        }
    }

    pub(super) fn forget_parameters(&mut self) {
        self.share.objects().parameters.forget_all();
        self.parameters.forget_all();
    }
}
