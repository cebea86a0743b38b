//! Exactly why a draw was not merged with the one before it, and how often each cause came up.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::gl::{Command, Per, Row};
use crate::state::State;
use crate::stats::{BreakReason, printable};

/// Further causes are counted under their reason alone.
const MAX_CAUSES: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cause {
    Reason(BreakReason),
    Stated(&'static (BreakReason, &'static str)),
    /// A row changed, at this index.
    Changed(Row, u16),
    Call(BreakReason, Command),
    Uniform {
        program: u32,
        element: u32,
    },
    /// [`Causes::refuse_program`] has been told why.
    Program(u32),
    Buffer(u32),
}

/// A cause with a fixed text.
macro_rules! stated {
    ($reason:ident, $text:literal) => {
        $crate::optimize::Cause::Stated(&($crate::stats::BreakReason::$reason, $text))
    };
}
pub(super) use stated;

impl Cause {
    fn reason(self) -> BreakReason {
        match self {
            Self::Reason(reason) | Self::Stated(&(reason, _)) | Self::Call(reason, _) => reason,
            Self::Changed(row, _) => row.info().breaks.unwrap_or(BreakReason::State),
            Self::Uniform { .. } => BreakReason::Uniform,
            Self::Program(_) => BreakReason::Shader,
            Self::Buffer(_) => BreakReason::Vertices,
        }
    }
}

/// The position of a cause among those that have been met.
#[derive(Clone, Copy, Default)]
pub struct CauseId(u16);

#[derive(Clone)]
pub struct CauseCount {
    pub reason: BreakReason,
    /// It completes "not merged because".
    pub text: Arc<str>,
    pub draws: u64,
}

pub struct Causes {
    counts: Vec<CauseCount>,
    ids: FxHashMap<Cause, CauseId>,
    /// By program name.
    refusals: FxHashMap<u32, String>,
}

impl Default for Causes {
    fn default() -> Self {
        let reason = BreakReason::Fruitless;
        let untried = CauseCount { reason, text: reason.to_string().into(), draws: 0 };
        Self { counts: vec![untried], ids: FxHashMap::default(), refusals: FxHashMap::default() }
    }
}

impl Causes {
    #[inline(always)]
    pub fn count(&mut self, id: CauseId) {
        self.counts[usize::from(id.0)].draws += 1;
    }

    /// Moves the counts so far into `frame`.
    pub fn take(&mut self, frame: &mut Vec<CauseCount>) {
        frame.clear();
        for count in self.counts.iter_mut().filter(|count| count.draws > 0) {
            frame.push(count.clone());
            count.draws = 0;
        }
    }

    pub fn id(&mut self, cause: Cause, state: &State) -> CauseId {
        if let Some(&id) = self.ids.get(&cause) {
            return id;
        }
        let (reason, has_room) = (cause.reason(), self.counts.len() < MAX_CAUSES);
        let text = self.describe(if has_room { cause } else { Cause::Reason(reason) }, state);
        let at = self.counts.iter().position(|count| *count.text == text && count.reason == reason);
        let id = CauseId(at.unwrap_or(self.counts.len()) as u16);
        if at.is_none() {
            self.counts.push(CauseCount { reason, text: text.into(), draws: 0 });
        }
        if self.ids.len() >= 8 * MAX_CAUSES {
            self.ids.clear();
        }
        self.ids.insert(cause, id);
        id
    }

    /// `why` follows the words "program 19".
    pub fn refuse_program(&mut self, name: u32, why: String) {
        self.refusals.insert(name, why);
    }

    /// After a program's name has come to mean something else.
    pub fn forget_programs(&mut self, state: &State) {
        self.ids.retain(|cause, _| !matches!(cause, Cause::Uniform { .. } | Cause::Program(_)));
        self.refusals.retain(|&name, _| state.programs.has(name));
    }

    fn describe(&self, cause: Cause, state: &State) -> String {
        let text = match cause {
            Cause::Reason(reason) => reason.to_string(),
            Cause::Stated(&(_, text)) => text.to_owned(),
            Cause::Changed(row, index) => {
                let info = row.info();
                let name = match info.family {
                    Some(_) => format!("GL_{}", info.name),
                    None => format!("the {}", info.name.to_lowercase().replace('_', " ")),
                };
                match row.per {
                    Per::Unit | Per::FixedUnit => format!("{name} changed on texture unit {index}"),
                    Per::Attribute => format!("{name} at location {index} changed"),
                    _ => format!("{name} changed"),
                }
            }
            Cause::Call(_, command) => format!("{} came between the draws", command.name()),
            Cause::Uniform { program, element } => {
                let id = state.programs.find(program);
                let name = id.map_or("", |id| state.programs[id].element_name(element as usize));
                format!("uniform {name} of program {program} changed")
            }
            Cause::Program(name) => {
                let why = self.refusals.get(&name).map_or("is not understood", String::as_str);
                format!("program {name} {why}")
            }
            Cause::Buffer(name) => {
                format!("buffer {name} is mapped, written by the GPU, too large to copy or read past its end")
            }
        };
        printable(&text)
    }
}
