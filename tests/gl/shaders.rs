//! Generates shaders in many spellings, all with the same uniforms.

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Es100,
    Es300,
    Glsl120,
    Glsl330,
}

/// What a shader has beside the usual. They are left out of a language that lacks them.
#[derive(Clone, Copy)]
pub struct Extras {
    /// One block of a `vec4`, which moves the vertices.
    pub uniform_block: bool,
    pub instance_id: bool,
}

/// A vertex and a fragment shader, which use some of `place`, `transform`, `tint`, `gain`, `mode`, `weights`,
/// `image` and `mask`, and the attributes `position` and `color`.
pub fn generate(random: &mut Rng, language: Language, extras: Extras) -> [String; 2] {
    let es = matches!(language, Language::Es100 | Language::Es300);
    let modern = matches!(language, Language::Es300 | Language::Glsl330);
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let version = ["#version 100", "#version 300 es", "#version 120", "#version 330"][language as usize];
    let precision = if es { pick(&["mediump", "highp"]) } else { "" };
    let header = format!(
        "{version}\n#define P {precision}\n#define extern uniform\n#ifdef GL_ES\nprecision P float;\nprecision P int;\n#endif\n"
    );
    let [attribute, output, input, texture] = if modern {
        ["in", "out", "in", "texture"]
    } else {
        ["attribute", "varying", "varying", "texture2D"]
    };
    let flat = if modern { pick(&["", "flat"]) } else { "" };
    let declarations = |pick: &mut dyn FnMut(&[&'static str]) -> &'static str| {
        [
            pick(&[
                "uniform vec4 tint;",
                "extern P vec4 tint; /* uniform int tint; */",
                "#if __VERSION__ >= 100\nuniform vec4 tint;\n#else\nuniform int tint;\n#endif",
            ]),
            pick(&[
                "uniform float gain; uniform float weights[3];",
                "uniform float weights[3], gain;",
                "uniform float\ngain, weights[3];",
            ]),
            "uniform int mode;",
        ]
        .join("\n")
    };
    let (mut block, mut shift) = ("", String::new());
    if modern && extras.uniform_block {
        block = "layout(std140) uniform Block { vec4 shift; };";
        shift += " + vec4(shift.xy * 0.3, 0.0, 0.0)";
    }
    if modern && extras.instance_id {
        shift += " + vec4(float(gl_InstanceID) * 0.1, 0.0, 0.0, 0.0)";
    }
    let vertex = format!(
        "{header}{}
        {attribute} vec4 position; {attribute} vec4 color; uniform vec2 place; uniform mat4 transform; {block}
        {output} vec2 uv; {flat} {output} vec4 shade;
        vec4 placed(vec4 at) {{ return {}; }}
        void main({}) {{ uv = position.xy {}; shade = {}; gl_PointSize = 3.0; gl_Position = placed(position) {}{shift}; }}",
        declarations(&mut pick),
        pick(&["at + vec4(place, 0.0, 0.0)", "transform * at", "transform * (at + vec4(place, 0.0, 0.0))"]),
        pick(&["", "void"]),
        pick(&["", "* 3.0 + place", "* gain"]),
        pick(&["color", "color * tint", "vec4(0.9)", "color * weights[1]"]),
        pick(&["", "", "* (1.5 + position.x)"]),
    );
    let [result, declared_result] =
        if modern { ["result", "out vec4 result;"] } else { ["gl_FragColor", ""] };
    let named = pick(&["source", "source", "image"]);
    let fragment = format!(
        "{header}{}
        uniform sampler2D image; uniform sampler2D mask;
        {input} vec2 uv; {flat} {input} vec4 shade; {declared_result}
        #define LOOK(at) {texture}(image, at)
        vec4 look(vec2 at) {{ return LOOK(at); }}
        vec4 through(sampler2D {named}, float gain) {{ return {texture}({named}, uv * gain); }}
        void main() {{ vec4 value = {} * {}; {} {result} = value; }}",
        declarations(&mut pick),
        pick(&[
            "LOOK(uv)",
            "look(uv)",
            "through(image, 2.0)",
            "look(uv) * through(mask, gain)",
            "vec4(uv, 0.5, 0.9)"
        ]),
        pick(&["shade", "tint", "shade * tint", "fract(tint * 37.0)", "(tint + weights[2])"]),
        pick(&[
            "",
            "",
            "if (mode == 1) value = value.gbra;",
            "if (value.r > 0.6 + gain) discard;",
            "{ float tint = gain; value.b *= tint; }"
        ]),
    );
    [vertex, fragment]
}
