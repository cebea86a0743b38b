//! Writes the shaders of a variant.

use std::ffi::CStr;
use std::fmt::Write;
use std::ops::Range;

use super::scan::{PREFIX, Shader};

/// For each vertex: its draw, counted from the start of the batch, and which of the batch's textures it uses.
pub const DRAW_ATTRIBUTE: &CStr = c"glowscope_draw";

/// The array that holds the values of the `position`th moved uniform.
pub fn array_name(position: usize) -> String {
    format!("{PREFIX}values{position}")
}

pub fn sampler_name(choice: usize) -> String {
    format!("{PREFIX}texture{choice}")
}

pub struct Changes<'a> {
    /// Uniforms that are each read from an array of `draws` values.
    pub moved: &'a [&'a str],
    pub draws: usize,
    /// A fragment sampler that becomes a choice among this many.
    pub switched: Option<(&'a str, usize)>,
    /// Tells which language a shader with no `#version` is in.
    pub es: bool,
}

/// The variant's vertex and fragment shader.
pub fn rewrite([vertex, fragment]: &[Shader; 2], changes: &Changes) -> Option<[String; 2]> {
    let has_flat = |shader: &Shader| shader.version >= 130;
    let (highp, best) = match changes.es {
        true => ("highp", "\n#ifdef GL_FRAGMENT_PRECISION_HIGH\nhighp\n#else\nmediump\n#endif\n"),
        false => ("", ""),
    };
    let [input, output] = if has_flat(vertex) { ["in", "out"] } else { ["attribute", "varying"] };
    let fragment_input = if has_flat(fragment) { "in" } else { "varying" };
    // Without `flat`, interpolation would alter a value, but cannot move a small index to its neighbour.
    let flat = if has_flat(vertex) && has_flat(fragment) { "flat" } else { "" };
    let mut interface = format!("{input} {highp} vec2 {PREFIX}draw;");
    let mut declarators = fragment.declarations.iter().flat_map(|declaration| &declaration.declarators);
    if changes.switched.is_none() && !declarators.any(|declarator| changes.moved.contains(&&*declarator.name))
    {
        let vertex = Stage::new(vertex).finish(changes, &interface, &format!("{PREFIX}draw"), "");
        return Some([vertex, fragment.text.to_string()]);
    }
    _ = write!(interface, "{flat} {output} {highp} vec2 {PREFIX}index;");
    let pass = format!("{PREFIX}index = {PREFIX}draw + 0.5;");
    let received = format!("{flat} {fragment_input} {best} vec2 {PREFIX}index;");
    let mut fragment = Stage::new(fragment);
    changes.switched.map_or(Some(()), |(sampler, choices)| fragment.switch(sampler, choices))?;
    Some([
        Stage::new(vertex).finish(changes, &interface, &format!("{PREFIX}draw"), &pass),
        fragment.finish(changes, &received, &format!("{PREFIX}index"), ""),
    ])
}

struct Stage<'a> {
    shader: &'a Shader,
    edits: Vec<(Range<usize>, String)>,
    /// How the new `main` calls the old one.
    call: String,
}

impl<'a> Stage<'a> {
    fn new(shader: &'a Shader) -> Self {
        let edits = shader.mains.iter().map(|span| (span.clone(), format!("{PREFIX}main"))).collect();
        Self { shader, edits, call: format!("{PREFIX}main();") }
    }

    /// Gives every function the sampler as a parameter, which hides the uniform of that name. The new `main` then
    /// calls the old one with one sampler or another, so every kind of lookup is switched, whatever spells it.
    /// The choice is the same across a primitive, so derivatives are as they were.
    fn switch(&mut self, sampler: &str, choices: usize) -> Option<()> {
        let declaring = self.shader.declarations.iter().filter(|declaration| declaration.declares(sampler));
        for declaration in declaring {
            let samplers =
                (0..choices).map(|choice| format!("uniform {} {};", declaration.kind, sampler_name(choice)));
            // The macro carries the precision of whichever declaration is compiled.
            let added =
                format!("{}\n#define {PREFIX}sampler {}\n", samplers.collect::<String>(), declaration.kind);
            self.edits.push((declaration.span.start..declaration.span.start, added));
        }
        for list in self.shader.lists_that_reach(sampler)? {
            let added = if list.declares { format!("{PREFIX}sampler {sampler}") } else { sampler.to_owned() };
            self.edits.push((list.start.clone(), if list.is_empty { added } else { added + "," }));
        }
        let call = |choice| format!("{PREFIX}main({});", sampler_name(choice));
        let branches =
            (1..choices).map(|next| format!("if ({PREFIX}index.y < {next}.0) {} else ", call(next - 1)));
        self.call = branches.collect::<String>() + &call(choices - 1);
        Some(())
    }

    fn finish(mut self, changes: &Changes, interface: &str, index: &str, pass: &str) -> String {
        let (source, position) =
            (&self.shader.text, |name: &str| changes.moved.iter().position(|&moved| moved == name));
        for declaration in self
            .shader
            .declarations
            .iter()
            .filter(|declaration| changes.moved.iter().any(|name| declaration.declares(name)))
        {
            let kind = &declaration.kind;
            let rewritten =
                declaration.declarators.iter().map(|declarator| match position(&declarator.name) {
                    // The macro shows whether the conditionals around this declaration let it through.
                    Some(at) => format!(
                        "uniform {kind} {}[{}]; {kind} {};\n#define {PREFIX}has{at}\n",
                        array_name(at),
                        changes.draws,
                        declarator.name
                    ),
                    None => format!("uniform {kind} {};", &source[declarator.span.clone()]),
                });
            self.edits.push((declaration.span.clone(), rewritten.collect()));
        }
        self.edits.sort_by_key(|(span, _)| (span.start, span.end));
        let mut text = source.to_string();
        for (span, replacement) in self.edits.into_iter().rev() {
            text.replace_range(span, &replacement);
        }
        _ = write!(text, "\n{interface}\nvoid main() {{\nint {PREFIX}at = int({index}.x);\n{pass}\n");
        for (at, name) in changes.moved.iter().enumerate() {
            _ = write!(text, "#ifdef {PREFIX}has{at}\n{name} = {}[{PREFIX}at];\n#endif\n", array_name(at));
        }
        text + &self.call + "\n}\n"
    }
}
