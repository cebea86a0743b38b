//! Says what a trace needs that the replaying driver does not offer.

use super::Player;
use super::arguments::Refusal;
use crate::gl::enums::{self, *};
use crate::gl::{Args, Command, Driver};
use crate::state::attached_shaders;
use crate::stats::printable;
use crate::trace::{Argument, Call};

/// Of each kind of message.
const MAX_LINES: usize = 20;

/// The versions and extensions that have a command, as a phrase.
fn providers(command: Command) -> String {
    let names = command.core().aliases().chain([command]).flat_map(Command::providers).map(|provider| {
        let families = [
            ("gles", "GLES "),
            ("gl", "GL "),
            ("es", "GLES "),
            ("compat", "the compatibility profile of GL "),
        ];
        let version = families
            .into_iter()
            .find_map(|(start, family)| Some(format!("{family}{}", provider.strip_prefix(start)?)));
        version.unwrap_or_else(|| format!("GL_{provider}"))
    });
    let mut distinct = Vec::new();
    for name in names {
        if !distinct.contains(&name) {
            distinct.push(name);
        }
    }
    distinct.join(" or ")
}

/// The first complaint about any of a program's shaders, or else about their link.
fn first_complaint(driver: &mut Driver, program: u32) -> String {
    let mut logs = Vec::new();
    for shader in attached_shaders(driver, program) {
        // SAFETY: the log has as much room as is claimed.
        logs.push(driver.read_text(4096, |gl, room, length, to| unsafe {
            gl.GetShaderInfoLog(shader, room, length, to)
        }));
    }
    // SAFETY: as above.
    logs.push(
        driver.read_text(4096, |gl, room, length, to| unsafe {
            gl.GetProgramInfoLog(program, room, length, to)
        }),
    );
    let logs = String::from_utf8_lossy(&logs.join(&b'\n')).into_owned();
    let error = logs.lines().find(|line| line.to_lowercase().contains("error"));
    printable(error.or(logs.lines().find(|line| !line.is_empty())).unwrap_or("the driver gives no reason"))
}

impl Player {
    fn need(&mut self, what: String) {
        if self.needs.len() < MAX_LINES {
            self.needs.insert(what);
        }
    }

    /// After a query of the link status: a program that the recorded driver linked must link here too.
    pub(super) fn check_link(&mut self, call: &Call, program: u32) {
        let was_linked = matches!(call.arguments().last(), Some(Argument::Data(&[1, 0, 0, 0])));
        let has_failed = |driver: &mut Driver| {
            driver.IsProgram(program) != 0 && driver.program_value(program, LINK_STATUS) == 0
        };
        if was_linked && self.with_pipeline(|pipeline| pipeline.ask(has_failed)).flatten() == Some(true) {
            *self.refusals.entry(("glLinkProgram".into(), Refusal::NotLinked)).or_default() += 1;
            if let Some(complaint) = self
                .with_pipeline(|pipeline| pipeline.ask(|driver| first_complaint(driver, program)))
                .flatten()
            {
                self.need(format!("a program that fails here: {complaint}"));
            }
        }
    }

    /// After a compile on another driver. A snapshot deletes its shaders before their link is checked.
    pub(super) fn check_compile(&mut self, shader: u32) {
        let complaint = |driver: &mut Driver| {
            // SAFETY: the name has one value, and the log has as much room as is claimed.
            unsafe {
                let is_compiled = driver.IsShader(shader) == 0
                    || driver.read::<u32>(|gl, to| gl.GetShaderiv(shader, COMPILE_STATUS, to)) != 0;
                let log = driver.read_text(4096, |gl, room, length, to| {
                    if !is_compiled {
                        gl.GetShaderInfoLog(shader, room, length, to)
                    }
                });
                String::from_utf8_lossy(&log)
                    .lines()
                    .find(|line| line.to_lowercase().contains("error"))
                    .map(printable)
            }
        };
        if let Some(complaint) = self.with_pipeline(|pipeline| pipeline.ask(complaint)).flatten().flatten() {
            self.need(format!("a shader that fails here: {complaint}"));
        }
    }

    /// Before a call that may give an image storage. Tells whether to see if another driver refuses it.
    pub(super) fn begin_format_check(&mut self, command: Command) -> bool {
        self.context().is_foreign
            && command.parameters().iter().any(|each| each.name == "internalformat")
            && self.with_pipeline(|pipeline| pipeline.ask(Driver::GetError)).flatten().is_some()
    }

    pub(super) fn end_format_check(&mut self, command: Command, words: &[u64]) {
        if self
            .with_pipeline(|pipeline| pipeline.ask(Driver::GetError))
            .flatten()
            .is_none_or(|error| error == NO_ERROR)
        {
            return;
        }
        let named =
            |name| Some(Args(words).uint(command.parameters().iter().position(|each| each.name == name)?));
        let internal = named("internalformat").unwrap_or(0);
        let format = enums::name(internal).map_or(format!("{internal:#06X}"), String::from);
        let samples = named("samples").map_or(String::new(), |samples| format!(" with {samples} samples"));
        if named("level").is_none_or(|level| level == 0) {
            let [width, height] = ["width", "height"].map(|name| named(name).unwrap_or(1));
            self.need(format!(
                "an image of {width}x{height} in {format}{samples}, which {} refuses here",
                command.name()
            ));
        }
    }

    /// Says on standard error which calls were not made, and what this driver lacks for them.
    pub fn warn_of_refusals(&self) {
        for ((name, refusal), count) in self.refusals.iter().take(MAX_LINES) {
            let command = Command::find(name.as_bytes()).filter(|_| *refusal == Refusal::UnknownFunction);
            let needs = command.map_or(String::new(), |command| format!("; it needs {}", providers(command)));
            crate::warn(format!("skipped {count} {name} calls: {}{needs}", refusal.reason()));
        }
        for need in &self.needs {
            crate::warn(format!("the trace needs {need}"));
        }
        if let Some(context) = self.contexts.iter().find(|context| context.is_foreign)
            && !(self.needs.is_empty() && self.refusals.is_empty())
        {
            let (recorded, here) =
                (&self.described[&context.id].device, self.profiler.device().unwrap_or_default());
            let [recorded, here] = [recorded, &here]
                .map(|device| printable(&format!("{} ({})", device.renderer, device.version)));
            crate::warn(format!("it was recorded on {recorded}, and this is {here}"));
        }
    }
}
