//! Every command in the Khronos registry, described once.

use std::ffi::CStr;
use std::fmt;

use super::Length;
use super::effect::*;
use super::{DrawArguments, DrawForm, ObjectKind, Parameter, Role, Setters, Type};

/// A GL function. Aliases such as `glBindVertexArrayOES` are commands of their own.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Command(u16);

struct CommandInfo {
    /// Ends in a NUL, for loaders.
    name: &'static str,
    core: Command,
    category: Category,
    effect: Effect,
    role: Role,
    providers: &'static str,
    result: (Type, Option<ObjectKind>),
    parameters: &'static [Parameter],
}

include!(concat!(env!("OUT_DIR"), "/commands.rs"));

impl Command {
    pub fn find(name: &[u8]) -> Option<Self> {
        let found = COMMANDS.binary_search_by(|info| info.name.as_bytes()[..info.name.len() - 1].cmp(name));
        found.ok().map(|index| Self(index as u16))
    }

    #[cfg(all(can_preload, feature = "cli"))]
    pub fn from_index(index: usize) -> Option<Self> {
        (index < COMMAND_COUNT).then_some(Self(index as u16))
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.into()
    }

    #[inline]
    const fn info(self) -> &'static CommandInfo {
        &COMMANDS[self.0 as usize]
    }

    pub fn name(self) -> &'static str {
        self.info().name.trim_end_matches('\0')
    }

    pub fn c_name(self) -> &'static CStr {
        CStr::from_bytes_with_nul(self.info().name.as_bytes())
            .expect("the build script ends each name with a NUL")
    }

    /// The command that this one is an alias of, or itself.
    pub fn core(self) -> Self {
        self.info().core
    }

    /// This core command, then its other names. Those follow it in the table, as they differ by a suffix.
    #[cfg(feature = "trace")]
    pub fn aliases(self) -> impl Iterator<Item = Self> {
        let later = (self.0..COMMAND_COUNT as u16).map(Self);
        later
            .take_while(move |other| other.name().starts_with(self.name()))
            .filter(move |&other| other == self || other.core() == self)
    }

    pub fn category(self) -> Category {
        self.info().category
    }

    #[inline]
    pub fn effect(self) -> Effect {
        self.info().effect
    }

    pub fn role(self) -> Role {
        self.info().role
    }

    /// The versions (`gl3.0`, `es2.0`, `compat1.1`) and extensions (without `GL_`) that offer it.
    pub fn providers(self) -> impl Iterator<Item = &'static str> {
        self.info().providers.split(',')
    }

    pub const fn parameters(self) -> &'static [Parameter] {
        self.info().parameters
    }

    /// What it returns, and the kind of object that this names.
    pub fn result(self) -> (Type, Option<ObjectKind>) {
        self.info().result
    }

    pub fn names_objects(self) -> bool {
        self.parameters().iter().any(|parameter| parameter.object.is_some() && !parameter.written)
    }

    /// The kind of object that it creates or deletes.
    pub fn object_kind(self) -> Option<ObjectKind> {
        self.result().1.or_else(|| self.parameters().last()?.object)
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// A count per command that can be read and cleared without visiting the thousands that were not called.
pub struct CallCounts {
    counts: [u64; COMMAND_COUNT],
    called: [Command; COMMAND_COUNT],
    distinct: usize,
}

impl Default for CallCounts {
    fn default() -> Self {
        Self { counts: [0; COMMAND_COUNT], called: [Command(0); COMMAND_COUNT], distinct: 0 }
    }
}

impl CallCounts {
    #[inline(always)]
    pub fn add(&mut self, command: Command) {
        let count = &mut self.counts[command.index()];
        if *count == 0 {
            std::hint::cold_path();
            // There is always room. Not saying so with a panic keeps the callers free of stack frames.
            self.called[self.distinct.min(COMMAND_COUNT - 1)] = command;
            self.distinct += 1;
        }
        *count += 1;
    }

    pub fn get(&self, command: Command) -> u64 {
        self.counts[command.index()]
    }

    pub fn iter(&self) -> impl Iterator<Item = (Command, u64)> {
        self.called[..self.distinct].iter().map(|&command| (command, self.get(command)))
    }

    pub fn clear(&mut self) {
        for command in &self.called[..std::mem::take(&mut self.distinct)] {
            self.counts[command.index()] = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_found_by_its_name() {
        for command in (0..COMMAND_COUNT as u16).map(Command) {
            assert_eq!(Command::find(command.c_name().to_bytes()), Some(command));
        }
        assert_eq!(Command::find(b"glMadeUp"), None);
    }

    #[test]
    fn an_alias_has_the_effect_of_its_core_command() {
        assert_eq!(Command::BindVertexArrayOES.core(), Command::BindVertexArray);
        assert_eq!(Command::BindVertexArrayOES.effect(), Command::BindVertexArray.effect());
    }

    #[test]
    fn every_core_setter_has_a_row() {
        let takes_a_table = |name: &str| {
            ["glPolygonStipple", "glPixelMap", "glMap"].iter().any(|start| name.starts_with(start))
        };
        for command in (0..COMMAND_COUNT as u16).map(Command) {
            let in_core = command.providers().any(|provider| provider.contains('.'));
            if in_core && command.role() == Role::Sets && !takes_a_table(command.name()) {
                assert!(!matches!(command.effect(), Effect::Neutral | Effect::Reconfigure), "{command:?}");
            }
        }
    }

    #[test]
    fn no_core_command_is_left_unmodelled() {
        for command in (0..COMMAND_COUNT as u16).map(Command) {
            let in_core = command.providers().any(|provider| provider.contains('.'));
            assert!(!in_core || command.effect() != Effect::Barrier, "{command:?} has no rule");
        }
    }
}
