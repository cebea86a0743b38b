//! What a snapshot does about each command, as `coverage.txt` says.

use std::sync::OnceLock;

use crate::gl::{COMMAND_COUNT, Command, Effect};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Saved,
    Repeated,
    Gap,
    Foreign,
    /// Nobody has looked at it, so it is taken for a gap.
    Undeclared,
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(start).is_some_and(|name| (0..=name.len()).any(|at| matches(rest, &name[at..])))
}

/// The first word of each line that names a command.
fn classes_of(command: Command) -> impl Iterator<Item = &'static str> {
    let name = &command.core().name()[2..];
    include_str!("coverage.txt").lines().filter(|line| !line.starts_with('#')).filter_map(move |line| {
        let (class, patterns) = line.split_once(' ')?;
        patterns.split(' ').any(|pattern| matches(pattern, name)).then_some(class)
    })
}

fn look_up(command: Command) -> (Coverage, bool) {
    let coverage = match classes_of(command).find(|&class| class != "compiled") {
        _ if command.effect().only_reads() && !command.name().ends_with("HandleARB") => Coverage::Saved,
        Some("foreign") => Coverage::Foreign,
        Some("gap") => Coverage::Gap,
        Some("repeated") => Coverage::Repeated,
        Some(_) => Coverage::Saved,
        None => match command.effect() {
            Effect::Set(setters) if setters.all[0].is_never_queried() => Coverage::Undeclared,
            Effect::Barrier | Effect::Neutral | Effect::Reconfigure | Effect::SharedStorage => {
                Coverage::Undeclared
            }
            _ => Coverage::Saved,
        },
    };
    // A name that merely looks like those of a known family says nothing of a vendor's own extension.
    let is_known =
        command.effect() != Effect::Barrier || command.core().aliases().chain([command]).any(is_common);
    let coverage = if is_known || coverage != Coverage::Saved { coverage } else { Coverage::Undeclared };
    (coverage, classes_of(command).any(|class| class == "compiled"))
}

/// Whether a version of GL or GLES has it, or one of Mesa's extensions.
fn is_common(command: Command) -> bool {
    let is_mesas =
        |name: &str| include_str!("mesa-extensions.txt").split_whitespace().any(|listed| listed == name);
    command.providers().any(|provider| provider.contains('.') || is_mesas(provider))
}

fn entry(command: Command) -> (Coverage, bool) {
    static ENTRIES: [OnceLock<(Coverage, bool)>; COMMAND_COUNT] = [const { OnceLock::new() }; COMMAND_COUNT];
    *ENTRIES[command.index()].get_or_init(|| look_up(command))
}

pub fn coverage(command: Command) -> Coverage {
    entry(command).0
}

/// For a command whose effect does not tell whether it goes into a display list.
pub fn is_compiled(command: Command) -> bool {
    entry(command).1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gl::{Length, ObjectKind, Type};

    fn common_commands() -> impl Iterator<Item = Command> {
        let names = include_str!("../gl/commands.txt").lines().filter(|line| !line.starts_with('#'));
        let find =
            |line: &str| Command::find(format!("gl{}", line.split(' ').next().unwrap()).as_bytes()).unwrap();
        names.map(find).filter(|&command| is_common(command))
    }

    /// Those that change something, and that no trace claims to have.
    fn replayed_commands() -> impl Iterator<Item = Command> {
        common_commands().filter(|&command| coverage(command) != Coverage::Foreign)
    }

    #[track_caller]
    fn assert_none(commands: impl Iterator<Item = impl std::fmt::Debug>, fault: &str) {
        let found: Vec<_> = commands.collect();
        assert!(found.is_empty(), "{fault}: {found:?}");
    }

    #[test]
    fn the_state_of_every_command_is_saved_or_declared_a_gap() {
        assert!(common_commands().count() > 1800);
        let undeclared = common_commands().filter(|&command| coverage(command) == Coverage::Undeclared);
        assert_none(undeclared, "these need a line in coverage.txt");
    }

    #[test]
    fn the_memory_of_every_command_is_recorded_or_declared_a_gap() {
        let has_unknown_memory = |command: &Command| {
            // What a query writes to the program's memory changes nothing. Images can go to a buffer instead.
            let may_write_a_buffer =
                command.name().contains("Image") && command.category() == crate::gl::Category::Sync;
            let changes_something = !command.effect().only_reads() || may_write_a_buffer;
            changes_something && command.parameters().iter().any(|each| each.length == Some(Length::Unknown))
        };
        assert_none(replayed_commands().filter(has_unknown_memory), "these need a length in rules.txt");
    }

    #[test]
    fn the_names_in_every_command_are_remapped_or_declared_a_gap() {
        // The replayer finds the kind of these from another argument.
        let by_target = ["glCopyImageSubData", "glObjectLabel", "glLabelObjectEXT"];
        // Using one of these names makes its object, so a replay keeps them. The rest are not objects.
        let chosen = [
            "List",
            "ProgramARB",
            "ProgramsARB",
            "NamedProgram",
            "ShaderATI",
            "Perf",
            "Debug",
            "Name",
            "SelectBuffer",
        ];
        let words =
            ["texture", "buffer", "program", "shader", "sampler", "pipeline", "obj", "array", "xfb", "name"];
        let mut unmapped = Vec::new();
        for command in replayed_commands().filter(|command| !command.effect().only_reads()) {
            let name = command.name();
            if by_target.iter().any(|start| name.starts_with(start))
                || chosen.iter().any(|part| name.contains(part) && (*part != "Name" || name.ends_with(part)))
            {
                continue;
            }
            for each in
                command.parameters().iter().filter(|each| matches!(each.kind, Type::U32 | Type::Handle))
            {
                let lower = each.name.to_lowercase();
                let is_name =
                    matches!(each.name, "id" | "ids") || words.iter().any(|word| lower.contains(word));
                if is_name && !lower.starts_with("num") && each.object.is_none() {
                    unmapped.push((command, each.name));
                }
            }
        }
        assert_none(unmapped.into_iter(), "these name objects of no kind");
        assert_eq!(Command::CreateProgramObjectARB.result().1, Some(ObjectKind::Program));
    }

    #[test]
    fn every_pattern_names_some_command() {
        let lines = include_str!("coverage.txt").lines().filter(|line| !line.starts_with('#'));
        let names: Vec<_> =
            include_str!("../gl/commands.txt").lines().filter_map(|line| line.split(' ').next()).collect();
        let patterns = lines.flat_map(|line| line.split(' ').skip(1));
        assert_none(
            patterns.filter(|pattern| !names.iter().any(|name| matches(pattern, name))),
            "these are misspelt",
        );
    }

    #[test]
    fn a_vendors_own_state_is_taken_for_a_gap() {
        assert_eq!(coverage(Command::CombinerParameteriNV), Coverage::Undeclared);
        assert_eq!(coverage(Command::MatrixLoad3x2fNV), Coverage::Undeclared);
        assert_eq!(coverage(Command::MatrixLoadfEXT), Coverage::Saved);
    }
}
