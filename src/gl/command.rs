//! Every command in the Khronos registry, described once.

use std::ffi::CStr;
use std::fmt;

use super::Args;
use super::effect::*;

/// A GL function. Aliases such as `glBindVertexArrayOES` are commands of their own.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Command(u16);

struct CommandInfo {
    /// Ends in a NUL, for loaders.
    name: &'static str,
    core: Command,
    category: Category,
    effect: Effect,
    providers: &'static str,
    objects: &'static [ObjectArgument],
}

/// A parameter that names objects: one, or an array whose length is parameter `count`.
struct ObjectArgument {
    kind: ObjectKind,
    at: u8,
    count: Option<u8>,
}

include!(concat!(env!("OUT_DIR"), "/commands.rs"));

impl Command {
    pub fn find(name: &[u8]) -> Option<Self> {
        let found = COMMANDS.binary_search_by(|info| info.name.as_bytes()[..info.name.len() - 1].cmp(name));
        found.ok().map(|index| Self(index as u16))
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.into()
    }

    #[inline]
    fn info(self) -> &'static CommandInfo {
        &COMMANDS[self.index()]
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

    pub fn category(self) -> Category {
        self.info().category
    }

    #[inline]
    pub fn effect(self) -> Effect {
        self.info().effect
    }

    /// The versions (`gl3.0`, `es2.0`, `compat1.1`) and extensions (without `GL_`) that offer it.
    pub fn providers(self) -> impl Iterator<Item = &'static str> {
        self.info().providers.split(',')
    }

    pub fn names_objects(self) -> bool {
        !self.info().objects.is_empty()
    }

    /// Visits each object that a call names.
    ///
    /// # Safety
    /// `args` must be those of a call to this command.
    pub unsafe fn for_each_object(self, args: Args, mut visit: impl FnMut(ObjectKind, u32)) {
        for &ObjectArgument { kind, at, count } in self.info().objects {
            match count {
                None => visit(kind, args.uint(at.into())),
                // SAFETY: the registry gives this array that length.
                Some(count) => unsafe { args.array(at.into(), args.int(count.into())) }
                    .for_each(|name| visit(kind, name)),
            }
        }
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
        assert_eq!(Command::BindVertexArrayOES.effect(), Effect::Set(Setter::BindVertexArray));
    }

    #[test]
    fn no_core_command_is_left_unmodelled() {
        for command in (0..COMMAND_COUNT as u16).map(Command) {
            let in_core = command.providers().any(|provider| provider.contains('.'));
            assert!(!in_core || command.effect() != Effect::Barrier, "{command:?} has no rule");
        }
    }
}
