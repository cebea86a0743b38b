//! Writes the shaders of a variant.

use std::ffi::CStr;
use std::fmt::Write;
use std::ops::Range;

use super::lookups::{Lookups, overloads};
use super::scan::{PREFIX, Shader};

/// For each vertex: its draw, counted from the start of the batch, and which of the batch's textures it uses.
pub const DRAW_ATTRIBUTE: &CStr = c"glowscope_draw";

const BEST_FRAGMENT_PRECISION: &str = "\n#ifdef GL_FRAGMENT_PRECISION_HIGH\nhighp\n#else\nmediump\n#endif\n";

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
    /// The program has no other sampler.
    pub only_sampler: bool,
    /// Tells which language a shader with no `#version` is in.
    pub es: bool,
}

/// The variant's vertex and fragment shader.
pub fn rewrite([vertex, fragment]: &[Shader; 2], changes: &Changes) -> Option<[String; 2]> {
    let has_flat = |shader: &Shader| shader.version >= 130;
    let (highp, best) = if changes.es { ("highp", BEST_FRAGMENT_PRECISION) } else { ("", "") };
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
    if let Some((sampler, choices)) = changes.switched {
        fragment.switch(sampler, choices, changes, best)?;
    }
    Some([
        Stage::new(vertex).finish(changes, &interface, &format!("{PREFIX}draw"), &pass),
        fragment.finish(changes, &received, &format!("{PREFIX}index"), ""),
    ])
}

struct Stage<'a> {
    shader: &'a Shader,
    edits: Vec<(Range<usize>, String)>,
    /// Functions that go after the original's text.
    added: String,
}

impl<'a> Stage<'a> {
    fn new(shader: &'a Shader) -> Self {
        let edits = shader.mains.iter().map(|span| (span.clone(), format!("{PREFIX}main"))).collect();
        Self { shader, edits, added: String::new() }
    }

    /// Sends each lookup through a function that picks a sampler. The choice is the same across a primitive, so
    /// derivatives are as they were.
    ///
    /// The branches meet at the `best` precision, and only then does the result take the sampler's own. Mesa rounds a
    /// medium-precision value where branches meet, and leaves it alone elsewhere, so any other way changes pixels.
    fn switch(&mut self, sampler: &str, choices: usize, changes: &Changes, best: &str) -> Option<()> {
        let Lookups { mut found, functions, precision } =
            self.shader.lookups(sampler, changes.only_sampler)?;
        let precision = if changes.es { &precision } else { "" };
        self.edits.extend(
            found.iter().map(|lookup| (lookup.span.clone(), format!("{PREFIX}via_{}(", lookup.spelling))),
        );
        found.sort_by_key(|lookup| lookup.spelling);
        found.dedup_by_key(|lookup| lookup.spelling);
        let mut prototypes = String::new();
        for choice in 0..choices {
            _ = writeln!(self.added, "uniform {precision} sampler2D {};", sampler_name(choice));
        }
        for lookup in found {
            let (result, result_precision) =
                if lookup.built_in == "textureSize" { ("ivec2", best) } else { ("vec4", precision) };
            for kinds in overloads(lookup.built_in)? {
                let list = |item: &dyn Fn(usize) -> String| {
                    (0..kinds.len()).map(item).collect::<Vec<_>>().join(", ")
                };
                let parameters = list(&|at| format!("{best} {} {PREFIX}{at}", kinds[at]));
                let head =
                    format!("{result_precision} {result} {PREFIX}via_{}({parameters})", lookup.spelling);
                let arguments = list(&|at| format!("{PREFIX}{at}"));
                let read = |choice| {
                    format!("{PREFIX}result = {}({}, {arguments});", lookup.spelling, sampler_name(choice))
                };
                let branches: String = (1..choices)
                    .map(|next| format!("if ({PREFIX}index.y < {next}.0) {} else ", read(next - 1)))
                    .collect();
                _ = writeln!(prototypes, "{head};");
                _ = writeln!(
                    self.added,
                    "{head} {{ {best} {result} {PREFIX}result; {branches} {} return {PREFIX}result; }}",
                    read(choices - 1)
                );
            }
        }
        // Before whichever function is compiled first. GLSL ES 1.00 allows a prototype only once.
        let once = format!("\n#ifndef {PREFIX}declared\n#define {PREFIX}declared\n{prototypes}#endif\n");
        self.edits.extend(functions.into_iter().map(|start| (start..start, once.clone())));
        Some(())
    }

    fn finish(mut self, changes: &Changes, interface: &str, index: &str, pass: &str) -> String {
        let source = &self.shader.text;
        let position = |name: &str| changes.moved.iter().position(|&moved| moved == name);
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
        _ = write!(
            text,
            "\n{interface}\n{}\nvoid main() {{\nint {PREFIX}at = int({index}.x);\n{pass}\n",
            self.added
        );
        for (at, name) in changes.moved.iter().enumerate() {
            _ = write!(text, "#ifdef {PREFIX}has{at}\n{name} = {}[{PREFIX}at];\n#endif\n", array_name(at));
        }
        text + PREFIX + "main();\n}\n"
    }
}
