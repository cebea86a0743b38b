//! Reads rows of the table of state from the driver, and gives the calls that put them back.

use super::query::{Answer, query};
use crate::gl::enums::FRAMEBUFFER;
use crate::gl::{Args, Command, Device, Driver, Encoded, Family, Owner, Per, Row, Slot};

/// These decide where other calls go, so they are put back last.
const SELECTORS: [Row; 4] =
    [Row::ACTIVE_TEXTURE, Row::CLIENT_ACTIVE_TEXTURE, Row::MATRIX_MODE, Row::ARRAY_BUFFER];

/// A call that gives one slot a value.
pub struct SetterCall {
    command: Command,
    encoded: Encoded,
    /// What the selectors must be first. The slot's owner must be bound too.
    pub needs: [Option<(Row, u32)>; 2],
}

impl SetterCall {
    /// Gives `None` if the context has no command for it. A value may be rounded to what the command takes.
    #[inline]
    pub fn new(driver: &Driver, device: &Device, slot: Slot, fields: &[u64]) -> Option<Self> {
        let info = slot.row.info();
        let offered = || info.restorers.iter().filter(|(command, _)| driver.can_call(*command));
        let encode = |roughly| {
            offered().find_map(|&(command, setter)| {
                Some((command, setter, setter.encode(command, slot, fields, roughly)?))
            })
        };
        let (command, setter, mut encoded) = encode(false).or_else(|| encode(true))?;
        if slot.row == Row::DRAW_FRAMEBUFFER && !device.has_row(Row::READ_FRAMEBUFFER) {
            encoded.set_argument(0, FRAMEBUFFER.into());
        }
        let unit = slot.selection().filter(|_| !setter.gives_an_index() || slot.row.per == Per::Coordinate);
        let other = if setter.reads_array_buffer() {
            Some((Row::ARRAY_BUFFER, fields[0] as u32))
        } else {
            Family::MATRIX.rows.contains(&slot.row).then_some((Row::MATRIX_MODE, info.key))
        };
        Some(Self { command, encoded, needs: [unit, other] })
    }

    pub fn with_args(&self, work: impl FnOnce(Command, Args)) {
        self.encoded.with_args(|args| work(self.command, args));
    }

    #[inline]
    pub fn make(&self, driver: &mut Driver) {
        // SAFETY: a setter's only pointer leads to the value, or is an array's address, which it does not read.
        self.with_args(|command, args| unsafe { driver.call(command, args) });
    }
}

/// Some of a context's state, as the driver had it.
#[derive(Clone)]
pub struct Saved {
    values: Vec<(Slot, Answer)>,
    /// What each of [`SELECTORS`] was, if the context has it.
    selectors: [Option<u32>; SELECTORS.len()],
}

impl Saved {
    /// Every slot that a context has in these rows.
    pub fn slots(device: &Device, rows: impl Iterator<Item = Row>) -> impl Iterator<Item = Slot> {
        rows.flat_map(|row| (0..device.indices(row).into()).map(move |index| row.at(index)))
    }

    /// Reads the slots that can be asked for, which the context must have. A vertex array's are the bound one's.
    pub fn take(driver: &mut Driver, device: &Device, slots: impl Iterator<Item = Slot>) -> Self {
        let mut first = |row: Row| Some(query(driver, device, row.slot())?[0] as u32);
        let selectors = SELECTORS.map(|row| if device.has_row(row) { first(row) } else { None });
        let (mut selected, mut values) = (selectors, Vec::<(Slot, Answer)>::new());
        let mut select = |driver: &mut Driver, row: Row, value: u32| {
            if selected[position_of(row)].replace(value) != Some(value) {
                set(driver, device, row.slot(), &[value.into()]);
            }
        };
        let mut all = Answer::default();
        for slot in slots {
            if let Some(at) = SELECTORS.iter().position(|&row| row == slot.row) {
                values.extend(selectors[at].map(|value| (slot, padded(&[value.into()]))));
                continue;
            }
            if let Some((selector, unit)) = slot.selection() {
                select(driver, selector, unit);
            }
            let Some(answer) = query(driver, device, slot) else { continue };
            if slot.index == 0 {
                all = answer;
            }
            // The plain setter of a viewport takes no fractions.
            let is_whole =
                |bits: &u64| slot.row != Row::VIEWPORT || f32::from_bits(*bits as u32).fract() == 0.0;
            if slot.index == 0
                || !slot.row.per.starts_with_all()
                || answer != all
                || !all.iter().all(is_whole)
            {
                values.push((slot, answer));
            }
        }
        for (row, value) in SELECTORS.into_iter().zip(selectors) {
            if let Some(value) = value {
                select(driver, row, value);
            }
        }
        Self { values, selectors }
    }

    pub fn values(&self) -> impl Iterator<Item = (Slot, &[u64])> {
        self.values.iter().map(|(slot, answer)| (*slot, &answer[..slot.row.info().fields.len()]))
    }

    /// Drops the values that a new context or object has anyway, unless `is_kept` says otherwise.
    #[cfg(any(feature = "overlay", feature = "trace"))]
    pub fn without_defaults(self, is_kept: impl Fn(Slot) -> bool) -> Self {
        self.filter(|slot, fields| {
            let differs_from_the_rest = slot.row.per.starts_with_all() && slot.index > 0;
            differs_from_the_rest || is_kept(slot) || slot.row.info().default != Some(fields)
        })
    }

    #[cfg(any(feature = "overlay", feature = "trace"))]
    pub fn filter(mut self, is_kept: impl Fn(Slot, &[u64]) -> bool) -> Self {
        self.values.retain(|(slot, answer)| is_kept(*slot, &answer[..slot.row.info().fields.len()]));
        self
    }

    /// The defaults of the slots that `is_wanted` picks and that do not have them.
    #[cfg(feature = "overlay")]
    pub fn defaults(&self, is_wanted: impl Fn(Slot) -> bool) -> Self {
        let mut defaults = Self { values: Vec::new(), selectors: self.selectors };
        for &(slot, answer) in self.values.iter().filter(|(slot, _)| is_wanted(*slot)) {
            if let Some(default) = slot.row.info().default.map(padded).filter(|&default| default != answer) {
                defaults.values.push((slot, default));
            }
        }
        defaults
    }

    /// The slots for which `replace` gives another value, with that value.
    #[cfg(feature = "trace")]
    pub fn replaced(&self, replace: impl Fn(Slot, &[u64]) -> Option<Vec<u64>>) -> Self {
        let values = self.values().filter_map(|(slot, fields)| Some((slot, padded(&replace(slot, fields)?))));
        Self { values: values.collect(), selectors: self.selectors }
    }

    /// The calls that give a context these values. A value in eye space needs an identity modelview matrix.
    pub fn calls(&self, driver: &Driver, device: &Device) -> Vec<SetterCall> {
        let is_selector = |slot: &Slot| SELECTORS.contains(&slot.row);
        let mut values: Vec<_> = self.values.iter().filter(|(slot, _)| !is_selector(slot)).collect();
        values.sort_by_key(|(slot, _)| stage_of(slot.row));
        let (mut calls, mut selected) = (Vec::new(), [None; SELECTORS.len()]);
        let mut values = values.into_iter().peekable();
        while let Some(&(mut slot, answer)) = values.next() {
            // A core profile takes only both faces at once.
            let back = (Slot { index: 1, ..slot }, answer);
            if slot.row.per == Per::Face && values.next_if(|&&next| next == back).is_some() {
                slot.index = 2;
            }
            let Some(call) = SetterCall::new(driver, device, slot, &answer) else { continue };
            for (row, value) in call.needs.into_iter().flatten() {
                if selected[position_of(row)].replace(value) != Some(value) {
                    calls.extend(SetterCall::new(driver, device, row.slot(), &[value.into()]));
                }
            }
            calls.push(call);
        }
        for (at, row) in SELECTORS.into_iter().enumerate() {
            let own =
                self.values.iter().find(|(slot, _)| slot.row == row).map(|(_, answer)| answer[0] as u32);
            if let Some(value) =
                own.or(selected[at].and(self.selectors[at])).filter(|&value| selected[at] != Some(value))
            {
                calls.extend(SetterCall::new(driver, device, row.slot(), &[value.into()]));
            }
        }
        calls
    }

    #[cfg(any(feature = "overlay", feature = "trace"))]
    pub fn restore(&self, driver: &mut Driver, device: &Device) {
        for call in self.calls(driver, device) {
            call.make(driver);
        }
    }
}

/// What must be set before what.
fn stage_of(row: Row) -> u8 {
    match row {
        // These pick the object that other rows belong to.
        _ if row == Row::VERTEX_ARRAY || row == Row::TRANSFORM_FEEDBACK => 0,
        // An indexed bind moves the plain binding, and a matrix changes what eye space is.
        _ if row.info().is_in_eye_space || row.per == Per::Index => 1,
        // With the colour tracked, a material could not be set.
        _ if row == Row::COLOR_MATERIAL || row.owner == Owner::VertexArray => 3,
        _ => 2,
    }
}

fn position_of(selector: Row) -> usize {
    SELECTORS.iter().position(|&row| row == selector).expect("only selectors are needed first")
}

fn padded(fields: &[u64]) -> Answer {
    std::array::from_fn(|at| fields.get(at).copied().unwrap_or(0))
}

fn set(driver: &mut Driver, device: &Device, slot: Slot, fields: &[u64]) {
    if let Some(call) = SetterCall::new(driver, device, slot, fields) {
        call.make(driver);
    }
}
