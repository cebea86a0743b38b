//! The rewritten shaders through which uniforms and textures differ within one draw.

use glow::*;
use glowscope::BreakReason;
use glowscope::GlApi::{self, Core, Gles};

use crate::raw::{bytes_of, generate};
use crate::session::*;

/// Draws squares whose place, tint and texture all differ, with `extra` called before each.
fn varied(api: GlApi, sources: [&str; 2], extra: impl Fn(&Session, u32, u32)) -> Outcome {
    same_in_every_mode(api, |gl| {
        let (squares, textures) =
            (Squares::with_shaders(gl, sources), [2, 3, 4].map(|seed| gl.texture(seed)));
        for _ in 0..2 {
            gl.end_frame();
            for number in 0..12 {
                gl.BindTexture(TEXTURE_2D, textures[number as usize % 3]);
                extra(gl, squares.program, number);
                squares.draw([number]);
            }
        }
    })
}

fn with_fragment(body: &str) -> String {
    format!("#version 100\nprecision mediump float;\nvarying vec2 uv;\n{body}")
}

#[test]
fn a_fragment_uniform_stays_exact_under_perspective_and_at_its_own_precision() {
    let check = || {
        let vertex = VERTEX.replace("0.0, 1.0);", "0.0, 1.0) * (1.0 + position.x * 7.3 + position.y * 2.1);");
        let fragment = with_fragment(
            "uniform lowp vec4 tint; uniform sampler2D image;
             void main() { gl_FragColor = fract(tint * 977.0) * 0.5 + floor(tint * 10.0) * 0.03 + texture2D(image, uv) * 0.2; }",
        );
        assert_eq!(varied(Gles, [&vertex, &fragment], |_, _, _| {}).draws(), (12, 1));
    };
    check();
    with_environment(&[TRUE_GLES2], check);
}

#[test]
fn a_switched_texture_keeps_its_derivatives_and_serves_every_kind_of_lookup() {
    let vertex = VERTEX.replace("100", "300 es").replace("attribute", "in").replace("varying", "out");
    let fragment = "#version 300 es
        precision mediump float;
        #define LOOK(at) texture(image, at)
        uniform sampler2D image; uniform vec4 tint; in vec2 uv; out vec4 color;
        vec4 fetch(sampler2D image) { return texelFetch(image, textureSize(image, 0) - 2, 0); }
        vec4 look(void);
        void main() { color = (look() + fetch(image)) * tint * 0.5 + dFdx(look()); }
        vec4 look(void) { return LOOK(uv * 9.0); }";
    assert_eq!(varied(Gles, [&vertex, fragment], |_, _, _| {}).draws(), (12, 1));
}

#[test]
fn a_lookup_is_switched_though_a_later_macro_hides_its_built_in() {
    let fragment = with_fragment(
        "#define real_lookup texture2D
        vec4 Texel(sampler2D s, vec2 at) { return real_lookup(s, at); }
        #define texture2D hidden
        uniform sampler2D image; uniform vec4 tint;
        void main() { gl_FragColor = Texel(image, uv) * tint; }",
    );
    assert_eq!(varied(Gles, [VERTEX, &fragment], |_, _, _| {}).draws(), (12, 1));
}

#[test]
fn an_infinite_texture_does_not_leak_into_its_neighbours() {
    let outcome = same_in_every_mode(Core, |gl| {
        let (squares, infinite) = (Squares::new(gl), gl.texture(2));
        gl.TexImage2D(TEXTURE_2D, 0, RGBA32F, 1, 1, 0, RGBA, FLOAT, bytes_of(&[f32::INFINITY; 4]));
        for number in 0..12 {
            (number == 6).then(|| gl.end_frame());
            gl.BindTexture(TEXTURE_2D, if number % 2 == 0 { infinite } else { squares.texture });
            squares.draw([number]);
        }
    });
    assert_eq!(outcome.draws(), (6, 1));
}

#[test]
fn a_texture_on_a_borrowed_unit_takes_its_sampler_object_along() {
    let cube = with_fragment(
        "uniform vec4 tint; uniform sampler2D image; uniform samplerCube sky;
         void main() { gl_FragColor = texture2D(image, uv) * tint + textureCube(sky, uv.xyx) * 0.1; }",
    );
    let outcome = varied(Gles, [VERTEX, &cube], |gl, program, number| {
        if number == 0 {
            let sampler = generate(gl.GenSamplers);
            [TEXTURE_MIN_FILTER, TEXTURE_MAG_FILTER]
                .into_iter()
                .for_each(|name| gl.SamplerParameteri(sampler, name, NEAREST));
            gl.BindSampler(0, sampler);
            gl.Uniform1i(gl.location(program, "sky"), 1);
        }
    });
    assert_eq!(outcome.draws(), (12, 1));
}

#[test]
fn integers_and_booleans_travel_exactly() {
    let vertex = VERTEX.replace("100", "300 es").replace("attribute", "in").replace("varying", "out");
    let fragment = "#version 300 es
        precision mediump float;
        uniform highp int big; uniform bool on; uniform vec4 tint; out vec4 color;
        void main() { color = vec4(float(big % 3) / 3.0, on, 0.5, 1.0) * tint; }";
    let outcome = varied(Gles, [&vertex, fragment], |gl, program, number| {
        gl.Uniform1i(gl.location(program, "big"), (1 << 30) + number as i32);
        gl.Uniform1i(gl.location(program, "on"), number as i32 % 2);
    });
    assert_eq!(outcome.draws(), (12, 1));
}

#[test]
fn arrays_struct_members_and_declarations_in_macros_split_the_batch() {
    for (declaration, name) in [
        ("uniform float level[2];\n#define LEVEL level[1]", "level[1]"),
        ("struct Light { float level; }; uniform Light light;\n#define LEVEL light.level", "light.level"),
        ("#define DECLARE(name) uniform float name;\nDECLARE(level)\n#define LEVEL level", "level"),
    ] {
        let fragment =
            with_fragment(&format!("{declaration}\nvoid main() {{ gl_FragColor = vec4(LEVEL); }}"));
        let outcome = varied(Gles, [VERTEX, &fragment], |gl, program, number| {
            gl.Uniform1f(gl.location(program, name), number as f32 / 12.0)
        });
        outcome.assert_unmerged_for(BreakReason::Uniform);
    }
}

#[test]
fn macros_conditionals_shadowing_and_uniforms_in_both_stages_are_rewritten() {
    let vertex = VERTEX
        .replace("uniform vec2 place;", "uniform mediump vec4 tint;\nuniform vec2 unused, place;")
        .replace("0.4", "(0.3 + tint.y * 0.2)");
    let fragment = with_fragment(
        "#define extern uniform
        #ifdef GL_ES
        extern vec4 tint; // uniform float tint;
        #else
        uniform mat4 tint;
        #endif
        uniform sampler2D image;
        float half_of(float tint) { return tint * 0.5; }
        void main() { vec4 color = texture2D(image, uv) * tint; float tint = half_of(color.r); gl_FragColor = color + tint; }",
    );
    assert_eq!(varied(Gles, [&vertex, &fragment], |_, _, _| {}).draws(), (12, 1));
}

#[test]
fn a_variant_is_built_from_the_source_that_was_linked() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl);
        gl.compile(squares.shaders[1], &FRAGMENT.replace("* tint", "+ tint"));
        gl.DeleteShader(squares.shaders[0]);
        squares.warmed_up().draw(0..5);
    });
    assert_eq!(outcome.draws(), (5, 1));
}

#[test]
fn a_variant_has_the_originals_initialisers_block_bindings_and_later_values() {
    let vertex = VERTEX.replace("100", "330").replace("attribute", "in").replace("varying", "out");
    let fragment = "#version 330
        uniform vec4 tint; uniform float gain = 0.6; uniform float bias[2]; uniform Block { vec4 base; }; out vec4 color;
        void main() { color = tint * gain * base + bias[1]; }";
    let outcome = same_in_every_mode(Core, |gl| {
        let squares = Squares::with_shaders(gl, [&vertex, fragment]);
        for binding in 0..3 {
            gl.end_frame();
            gl.BindBufferBase(
                UNIFORM_BUFFER,
                binding,
                gl.buffer(UNIFORM_BUFFER, &[1.0, binding as f32 * 0.4, 1.0, 1.0_f32]),
            );
            gl.UniformBlockBinding(squares.program, 0, binding);
            gl.Uniform1f(gl.location(squares.program, "bias[1]"), binding as f32 * 0.1);
            squares.draw(binding * 4..binding * 4 + 4);
        }
    });
    assert_eq!(outcome.draws(), (4, 1));
}

#[test]
fn the_original_program_ends_with_the_last_values_and_a_variant_is_never_seen() {
    same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        squares.draw(0..5);
        gl.observe(gl.uniform_bits(squares.program, squares.tint));
        gl.expect(gl.integer(CURRENT_PROGRAM), squares.program);
        gl.expect((1..40).filter(|&name| gl.IsProgram(name) != 0).count(), 1);
        squares.draw(5..9);
    });
}

#[test]
fn a_uniform_that_the_driver_has_no_room_for_splits_the_batch_and_the_others_still_merge() {
    // Nearly all of the fragment stage's uniform storage is taken.
    let outcome = same_in_every_mode(Gles, |gl| {
        let length = gl.integer(MAX_FRAGMENT_UNIFORM_VECTORS) - 8;
        let fragment = with_fragment(&format!(
            "uniform vec4 tint; uniform vec4 table[{length}]; void main() {{ gl_FragColor = tint + table[int(uv.x)]; }}"
        ));
        let squares = Squares::with_shaders(gl, [VERTEX, &fragment]).warmed_up();
        for number in 0..8 {
            squares.prepare(number / 4);
            gl.Uniform2f(squares.place, number as f32 * 0.1, 0.0);
            gl.DrawArrays(TRIANGLES, 0, 6);
        }
    });
    assert_eq!(outcome.draws(), (8, 2));
}
