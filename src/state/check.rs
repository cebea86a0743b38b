//! Compares the shadow state with the driver's own answers.

use super::introspect::read_uniform;
use super::{Knowledge, Saved, State, query};
use crate::gl::{Driver, Family, ObjectKind, Owner, Row, Slot, Value};

fn show(slot: Slot, fields: &[u64]) -> String {
    let each = slot.row.info().fields.iter().zip(fields).map(|(kind, &bits)| match kind.real(bits) {
        Some(real) => real.to_string(),
        None => format!("{bits:#x}"),
    });
    each.collect::<Vec<_>>().join(", ")
}

/// Says how the driver's fields differ from a stored value, if they do.
fn difference(slot: Slot, stored: Value, answer: &[u64]) -> Option<String> {
    let info = slot.row.info();
    let stored = stored.unpack(info.fields);
    let agrees = |at: usize| {
        let is_asked = info.queries[0].get(at).is_none_or(Option::is_some);
        let is_close = match info.fields[at].real(stored[at]).zip(info.fields[at].real(answer[at])) {
            // Drivers round what they convert, and may keep doubles as floats.
            Some((ours, theirs)) => {
                let near = |value: f64| (value - theirs).abs() <= 0.01 * theirs.abs().max(1.0) / 2.0;
                near(ours) || info.clamps && (theirs.abs() < ours.abs() || near(ours.clamp(0.0, 1.0)))
            }
            None => info.clamps && answer[at] < stored[at],
        };
        stored[at] == answer[at] || is_close || !is_asked
    };
    // Where nothing is bound, GL ignores the rest of a binding.
    let is_unbound = info.object.is_some() && slot.row.owner == Owner::Context && stored[0] == 0;
    if (0..if is_unbound { 1 } else { info.fields.len() }).all(agrees) {
        return None;
    }
    let (ours, theirs) = (show(slot, &stored), show(slot, answer));
    Some(format!(
        "{:?} at index {} is {theirs} in the driver, and {ours} in the shadow state",
        slot.row, slot.index
    ))
}

impl State {
    /// Each value that is known `at_least` so well, and on which the driver disagrees.
    /// The driver must have all that the program has asked for.
    pub fn disagreements(&self, driver: &mut Driver, at_least: Knowledge) -> Vec<String> {
        let mut found = self.disagreeing_rows(driver, at_least);
        found.extend(self.disagreeing_parameters(driver, at_least));
        found.extend(self.disagreeing_uniforms(driver));
        found
    }

    fn disagreeing_rows(&self, driver: &mut Driver, at_least: Knowledge) -> Vec<String> {
        let array = self.vertex_array().filter(|&array| self.is_editable(array));
        let tracks_color =
            self.used_indices(Row::COLOR_MATERIAL) > 0 && self.get(Row::COLOR_MATERIAL.slot()) != Some(0);
        let slots = self.used_rows().flat_map(|(row, used)| (0..used).map(move |index| row.at(index)));
        let slots = slots.filter_map(|slot| match slot.row.owner {
            Owner::Context => Some(slot),
            Owner::VertexArray => Some(slot.of(array?.0)),
            _ => None,
        });
        let has_a_value = |slot: &Slot| {
            let is_outdated = slot.row.per.starts_with_all()
                && slot.index > 0
                && self[slot.row.slot()].knowledge != Knowledge::Lost;
            let follows_color = tracks_color && Family::MATERIAL.rows.contains(&slot.row);
            self[*slot].knowledge >= at_least
                && !self[*slot].value.is_digest()
                && !is_outdated
                && !follows_color
        };
        let mut found = Vec::new();
        // One at a time, as saving leaves out an index that equals the first.
        for slot in slots.filter(has_a_value) {
            let saved = Saved::take(driver, &self.device, [slot].into_iter());
            found.extend(
                saved.values().filter_map(|(slot, answer)| difference(slot, self[slot].value, answer)),
            );
        }
        found
    }

    /// Of the active unit's textures and sampler.
    fn disagreeing_parameters(&self, driver: &mut Driver, at_least: Knowledge) -> Vec<String> {
        let Some(unit) = self.get(Row::ACTIVE_TEXTURE.slot()) else { return Vec::new() };
        let mut found = Vec::new();
        for &row in
            Family::TEXTURE.rows.iter().chain(&[Row::SAMPLER]).filter(|&&row| unit < self.used_indices(row))
        {
            let Some((kind, name)) = row.info().object.zip(self.get(row.at(unit))) else { continue };
            let parameters = self.share.objects().parameters.of(kind, name).to_vec();
            for parameter in
                parameters.into_iter().filter(|each| each.knowledge >= at_least && !each.value.is_digest())
            {
                let slot = parameter.slot.of(if kind == ObjectKind::Texture { row.info().key } else { name });
                let answer = query(driver, &self.device, slot);
                found.extend(answer.and_then(|answer| difference(slot, parameter.value, &answer)));
            }
        }
        found
    }

    fn disagreeing_uniforms(&self, driver: &mut Driver) -> Vec<String> {
        let Some(program) = self.program().map(|id| &self.programs[id]) else { return Vec::new() };
        let mut found = Vec::new();
        for (at, element) in program.elements.iter().enumerate() {
            let ours = &program.words[element.words()];
            let mut theirs = ours.to_vec();
            if element.knowledge >= Knowledge::Learned {
                read_uniform(driver, program.name, element, &mut theirs);
            }
            // A driver may keep a medium-precision uniform in 16 bits.
            let is_close = |(&ours, &theirs): (&u32, &u32)| {
                let (a, b) = (f32::from_bits(ours), f32::from_bits(theirs));
                ours == theirs || a.is_normal() && (a - b).abs() <= a.abs().max(1e-3) / 512.0
            };
            if !ours.iter().zip(&theirs).all(is_close) {
                found.push(format!(
                    "uniform {} of program {} differs in the driver",
                    program.element_name(at),
                    program.name
                ));
            }
        }
        found
    }
}
