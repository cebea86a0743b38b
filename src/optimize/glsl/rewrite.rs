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
    /// The draw's number may reach the fragment shader in a `flat` varying, if the language has those.
    pub may_be_flat: bool,
}

/// The variant's vertex and fragment shader.
pub fn rewrite([vertex, fragment]: &[Shader; 2], changes: &Changes) -> Option<[String; 2]> {
    let is_modern = |shader: &Shader| shader.version >= 130;
    let (highp, best) = if changes.es { ("highp", BEST_FRAGMENT_PRECISION) } else { ("", "") };
    let [input, output] = if is_modern(vertex) { ["in", "out"] } else { ["attribute", "varying"] };
    let fragment_input = if is_modern(fragment) { "in" } else { "varying" };
    let attribute = format!("{input} {highp} vec2 {PREFIX}draw;");
    let moves_in_fragments = changes.moved.iter().any(|name| fragment.declares(name));
    if changes.switched.is_none() && !moves_in_fragments {
        let vertex = Stage::new(vertex).finish(changes, &attribute, &format!("{PREFIX}draw"), "");
        return Some([vertex, fragment.text.to_string()]);
    }
    let carrier = if changes.may_be_flat && is_modern(vertex) && is_modern(fragment) {
        Carrier {
            outputs: format!("flat {output} {highp} vec2 {PREFIX}index;"),
            write: format!("{PREFIX}index = {PREFIX}draw;"),
            inputs: format!("flat {fragment_input} {best} vec2 {PREFIX}index;"),
            read: String::new(),
        }
    } else {
        let counts = [
            if moves_in_fragments { changes.draws } else { 1 },
            changes.switched.map_or(1, |(_, count)| count),
        ];
        Carrier::in_bits(counts, [output, fragment_input], if changes.es { "mediump" } else { "" })
    };
    let mut fragment = Stage::new(fragment);
    if let Some((sampler, choices)) = changes.switched {
        fragment.switch(sampler, choices, changes, best)?;
    }
    Some([
        Stage::new(vertex).finish(
            changes,
            &(attribute + &carrier.outputs),
            &format!("{PREFIX}draw"),
            &carrier.write,
        ),
        fragment.finish(changes, &carrier.inputs, &format!("{PREFIX}index"), &carrier.read),
    ])
}

/// The declarations and statements that take a vertex's draw and texture to the fragment shader.
#[derive(Default)]
struct Carrier {
    outputs: String,
    write: String,
    inputs: String,
    read: String,
}

impl Carrier {
    /// On a thin triangle in perspective, interpolation can move even a constant by any fraction of itself. It leaves
    /// 0 as it is, and makes 0 of nothing else, so each bit of the two numbers travels in a component of its own.
    fn in_bits(counts: [usize; 2], [output, input]: [&str; 2], precision: &str) -> Self {
        let weights = |count: usize| (0..count.next_power_of_two().ilog2()).map(|bit| f64::from(1 << bit));
        let bits: Vec<_> = ['x', 'y']
            .into_iter()
            .zip(counts)
            .flat_map(|(part, count)| weights(count).map(move |weight| (part, weight)))
            .collect();
        let mut carrier = Self { inputs: format!("{precision} vec2 {PREFIX}index;"), ..Self::default() };
        carrier.read = format!("{PREFIX}index = vec2(0.0);");
        for (at, group) in bits.chunks(4).enumerate() {
            let (name, padded) = (format!("{PREFIX}bits{at}"), || (0..4).map(|at| group.get(at).copied()));
            let vector = |value: &dyn Fn(char, f64) -> f64| {
                let values = padded()
                    .map(|bit| format!("{:?}", bit.map_or(0.0, |(part, weight)| value(part, weight))));
                format!("vec4({})", values.collect::<Vec<_>>().join(", "))
            };
            let parts: String = padded().map(|bit| bit.map_or('x', |(part, _)| part)).collect();
            let scales = vector(&|_, weight| 0.5 / weight);
            let [draw, texture] =
                ['x', 'y'].map(|wanted| vector(&|part, weight| if part == wanted { weight } else { 0.0 }));
            _ = writeln!(carrier.outputs, "{output} {precision} vec4 {name};");
            _ = writeln!(carrier.inputs, "{input} {precision} vec4 {name};");
            _ = writeln!(
                carrier.write,
                "{name} = step(0.5, fract(({PREFIX}draw.{parts} + 0.5) * {scales}));"
            );
            _ = writeln!(carrier.read, "{precision} vec4 {name}_set = vec4(notEqual({name}, vec4(0.0)));");
            _ = writeln!(
                carrier.read,
                "{PREFIX}index += vec2(dot({name}_set, {draw}), dot({name}_set, {texture}));"
            );
        }
        carrier
    }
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
        let Lookups { mut found, functions, precision, is_in_a_loop, hidden_later } =
            self.shader.lookups(sampler, changes.only_sampler)?;
        // A longer body is not unrolled, and then medium-precision values are rounded that were folded before.
        if changes.es && is_in_a_loop {
            return None;
        }
        let precision = if changes.es { &precision } else { "" };
        self.edits.extend(
            found.iter().map(|lookup| (lookup.span.clone(), format!("{PREFIX}via_{}(", lookup.spelling))),
        );
        found.sort_by_key(|lookup| lookup.spelling);
        found.dedup_by_key(|lookup| lookup.spelling);
        let mut prototypes = String::new();
        for name in hidden_later {
            _ = writeln!(self.added, "#undef {name}");
        }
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
            "\n{interface}\n{}\nvoid main() {{\n{pass}\nint {PREFIX}at = int({index}.x);\n",
            self.added
        );
        for (at, name) in changes.moved.iter().enumerate() {
            _ = write!(text, "#ifdef {PREFIX}has{at}\n{name} = {}[{PREFIX}at];\n#endif\n", array_name(at));
        }
        text + PREFIX + "main();\n}\n"
    }
}
