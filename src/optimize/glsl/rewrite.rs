//! Writes the shaders of a variant.

use std::ffi::CStr;
use std::fmt::Write;

use super::scan::{PREFIX, Shader};

/// Each vertex's draw, counted from the start of the batch.
pub const DRAW_ATTRIBUTE: &CStr = c"glowscope_draw";

/// The array that holds the values of the `position`th moved uniform.
pub fn array_name(position: usize) -> String {
    format!("{PREFIX}values{position}")
}

/// The vertex and fragment shader in which each of `moved` is read from an array of `draws` values.
/// `es` tells which language a shader with no `#version` is in.
pub fn rewrite([vertex, fragment]: &[Shader; 2], moved: &[&str], draws: usize, es: bool) -> [String; 2] {
    let has_flat = |shader: &Shader| shader.version >= 130;
    let flat = has_flat(vertex) && has_flat(fragment);
    let (highp, best) = match es {
        true => ("highp", "\n#ifdef GL_FRAGMENT_PRECISION_HIGH\nhighp\n#else\nmediump\n#endif\n"),
        false => ("", ""),
    };
    let [input, output] = if has_flat(vertex) { ["in", "out"] } else { ["attribute", "varying"] };
    let fragment_input = if has_flat(fragment) { "in" } else { "varying" };
    // Without `flat`, interpolation would alter a value, but cannot move a small index to its neighbour.
    let [passed, received, pass, receive] = match flat {
        true => [
            format!("flat out {highp} int {PREFIX}index;"),
            format!("flat in {highp} int {PREFIX}index;"),
            format!("{PREFIX}index = {PREFIX}at;"),
            format!("{PREFIX}index"),
        ],
        false => [
            format!("{output} {highp} float {PREFIX}index;"),
            format!("{fragment_input} {best} float {PREFIX}index;"),
            format!("{PREFIX}index = {PREFIX}draw + 0.5;"),
            format!("int({PREFIX}index)"),
        ],
    };
    let attribute = format!("{input} {highp} float {PREFIX}draw;");
    let draw = format!("int({PREFIX}draw)");
    let mut declarators = fragment.declarations.iter().flat_map(|declaration| &declaration.declarators);
    if declarators.any(|declarator| moved.contains(&&*declarator.name)) {
        [
            rewrite_stage(vertex, moved, draws, [&(attribute + &passed), &draw, &pass]),
            rewrite_stage(fragment, moved, draws, [&received, &receive, ""]),
        ]
    } else {
        [rewrite_stage(vertex, moved, draws, [&attribute, &draw, ""]), fragment.text.to_string()]
    }
}

fn rewrite_stage(
    shader: &Shader,
    moved: &[&str],
    draws: usize,
    [interface, index, pass]: [&str; 3],
) -> String {
    let mut edits: Vec<_> = shader.mains.iter().map(|span| (span.clone(), format!("{PREFIX}main"))).collect();
    for declaration in &shader.declarations {
        let (kind, declarators) = (&declaration.kind, &declaration.declarators);
        if !declarators.iter().any(|declarator| moved.contains(&&*declarator.name)) {
            continue;
        }
        let rewritten = declarators.iter().map(|declarator| {
            match moved.iter().position(|&name| name == declarator.name) {
                // The macro shows whether the conditionals around this declaration let it through.
                Some(at) => format!(
                    "uniform {kind} {}[{draws}]; {kind} {};\n#define {PREFIX}has{at}\n",
                    array_name(at),
                    declarator.name
                ),
                None => format!("uniform {kind} {};", &shader.text[declarator.span.clone()]),
            }
        });
        edits.push((declaration.span.clone(), rewritten.collect()));
    }
    edits.sort_by_key(|(span, _)| span.start);
    let mut text = shader.text.to_string();
    for (span, replacement) in edits.into_iter().rev() {
        text.replace_range(span, &replacement);
    }
    _ = write!(text, "\n{interface}\nvoid main() {{\nint {PREFIX}at = {index};\n{pass}\n");
    for (at, name) in moved.iter().enumerate() {
        _ = write!(text, "#ifdef {PREFIX}has{at}\n{name} = {}[{PREFIX}at];\n#endif\n", array_name(at));
    }
    text + PREFIX + "main();\n}\n"
}
