//! Ways in which a merged draw could come out otherwise than its parts.

use glow::*;
use glowscope::GlApi::{self, Compat, Core, Gles};
use glowscope::{BreakReason, Optimize};

use crate::raw::{bytes_of, generate, offset};
use crate::session::*;

const TEXTURE_FILTER_CONTROL: u32 = 0x8500;
const TEXTURE_COORD_ARRAY: u32 = 0x8078;
const SOFTPIPE: (&str, &str) = ("GALLIUM_DRIVER", "softpipe");

/// Compares a script with and without every optimisation, on a surface with no depth buffer. Gives the draws sent.
fn same_without_depth(script: impl Fn(&Session)) -> u64 {
    let [(native, ..), (proxied, frames, _)] = [None, Some(Optimize::ALL)].map(|optimize| {
        let gl = Session::on_context(Gles, headless_without_depth(Gles, SIZE), optimize, &[]);
        script(&gl);
        gl.finish()
    });
    assert_same(&native, &proxied, "no depth buffer");
    frames.last().unwrap().sent.draws
}

#[test]
fn rectangles_keep_their_colour_with_no_depth_buffer() {
    let plain = "uniform highp vec4 tint; void main() { gl_FragColor = tint; }";
    let vertex = VERTEX.replace("#version 100", "");
    for (mode, count) in [(TRIANGLE_STRIP, 4), (TRIANGLE_FAN, 4), (TRIANGLES, 6), (TRIANGLES, 3)] {
        let sent = same_without_depth(|gl| {
            let squares = Squares::with_shaders(gl, [&vertex, plain]);
            let corners: [[f32; 2]; 4] = match mode {
                TRIANGLE_FAN => [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]],
                _ => [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]],
            };
            if count == 4 {
                gl.BufferSubData(ARRAY_BUFFER, 0, 32, bytes_of(&corners));
            }
            gl.Disable(BLEND);
            gl.Uniform4f(squares.tint, 0.25, 0.25, 0.75, 1.0);
            for number in 0..8 {
                if number == 4 {
                    gl.end_frame();
                }
                gl.Uniform2f(squares.place, number as f32 * 0.2 - 1.0, -0.5);
                gl.DrawArrays(mode, 0, count);
            }
        });
        assert_eq!(sent, 1, "{mode} {count}");
    }
}

#[test]
fn a_thin_triangle_in_perspective_keeps_its_own_uniforms() {
    let vertex = "attribute vec4 position; void main() { gl_Position = position; }";
    let fragment = "uniform highp vec4 tint; void main() { gl_FragColor = tint; }";
    let [native, proxied] = [None, Some(Optimize::ALL)].map(|optimize| {
        const SIDE: u32 = 1024;
        let gl = Session::on_context(Gles, headless(Gles, [SIDE; 2]), optimize, &[]);
        let (squares, mut seed) = (Squares::with_shaders(&gl, [vertex, fragment]), 1_u32);
        let mut random = || {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (seed >> 8) as f32 / (1 << 24) as f32
        };
        gl.VertexAttribPointer(0, 4, FLOAT, 0, 0, offset(0));
        for number in 0..2000 {
            let row = (number % 128 * 8) as f32;
            let [a, b] =
                [[1024.0 - 200.0 * random(), row + 1.0 + random()], [200.0 * random(), row + 6.0 + random()]];
            let corners = [a, b, [(a[0] + b[0]) / 2.0, (a[1] + b[1]) / 2.0 + 0.05]].map(|[x, y]| {
                let w = 1.0 + 99.0 * random();
                [(x / 512.0 - 1.0) * w, (y / 512.0 - 1.0) * w, 0.0, w]
            });
            gl.BufferData(ARRAY_BUFFER, 48, bytes_of(&corners), STREAM_DRAW);
            gl.Uniform4f(squares.tint, (number % 128) as f32 / 127.0, 0.0, 0.0, 1.0);
            gl.DrawArrays(TRIANGLES, 0, 3);
        }
        gl.end_frame();
        assert!(optimize.is_none() || gl.last_frame().sent.draws < 50);
        gl.pixels([SIDE; 2])
    });
    assert!(native == proxied && native.iter().any(|&value| value > 0));
}

/// Two frames of squares whose place, tint and texture all differ.
fn switching(api: GlApi, sources: [&str; 2], set_up: impl Fn(&Session, &Squares, [u32; 3])) -> Outcome {
    same_in_every_mode(api, |gl| {
        let (squares, textures) =
            (Squares::with_shaders(gl, sources), [2, 3, 4].map(|seed| gl.texture(seed)));
        set_up(gl, &squares, textures);
        for _ in 0..2 {
            gl.end_frame();
            for number in 0..12 {
                gl.BindTexture(TEXTURE_2D, textures[number as usize % 3]);
                squares.draw([number]);
            }
        }
    })
}

fn give_mipmaps(gl: &Session, textures: [u32; 3]) {
    for texture in textures {
        gl.BindTexture(TEXTURE_2D, texture);
        gl.GenerateMipmap(TEXTURE_2D);
        gl.TexParameteri(TEXTURE_2D, TEXTURE_MIN_FILTER, LINEAR_MIPMAP_LINEAR);
    }
}

#[test]
fn a_lookup_in_a_loop_is_not_switched_where_precision_matters() {
    let fragment = FRAGMENT.replace(
        "void main() { gl_FragColor = texture2D(image, uv) * tint; }",
        "vec4 tap(float at) { return texture2D(image, uv + at * 0.1); }
         void main() { vec4 sum = vec4(0.0); for (int i = 0; i < 4; i++) { sum += tap(float(i)); } gl_FragColor = sum * tint; }",
    );
    switching(Gles, [VERTEX, &fragment], |_, _, _| {}).assert_unmerged_for(BreakReason::Texture);
}

#[test]
fn gles2_does_not_choose_between_mipmapped_textures() {
    with_environment(&[TRUE_GLES2], || {
        let outcome = switching(Gles, [VERTEX, FRAGMENT], |gl, _, textures| give_mipmaps(gl, textures));
        outcome.assert_unmerged_for(BreakReason::Texture);
    });
}

#[test]
fn a_texture_is_not_moved_to_a_unit_with_another_bias() {
    let outcome = switching(Compat, [VERTEX, FRAGMENT], |gl, _, textures| {
        give_mipmaps(gl, textures);
        gl.TexEnvi(TEXTURE_FILTER_CONTROL, TEXTURE_LOD_BIAS, 4);
    });
    outcome.assert_unmerged_for(BreakReason::Texture);
}

#[test]
fn an_output_that_a_macro_declares_keeps_its_location() {
    let vertex = VERTEX.replace("100", "150").replace("attribute", "in").replace("varying", "out");
    let fragment = "#version 150\n#define OUT out\nuniform vec4 tint; OUT vec4 normal; OUT vec4 color;
        void main() { normal = vec4(0, 1, 0, 1); color = tint; }";
    let check = || {
        let outcome = switching(Core, [&vertex, fragment], |gl, squares, _| {
            gl.BindFragDataLocation(squares.program, 0, c"color".as_ptr().cast());
            gl.BindFragDataLocation(squares.program, 1, c"normal".as_ptr().cast());
            gl.LinkProgram(squares.program);
        });
        assert_eq!(outcome.draws(), (12, 1));
    };
    check();
    with_environment(&[SOFTPIPE], check);
}

#[test]
fn a_uniform_that_a_macro_reads_before_main_is_not_moved() {
    let fragment = "#version 120\n#define PARAMETER(name, value) vec4 name = value
        uniform vec4 tint; PARAMETER(gain, tint); void main() { gl_FragColor = gain + tint * 0.1; }";
    let outcome = switching(Compat, [&VERTEX.replace("100", "120"), fragment], |_, _, _| {});
    outcome.assert_unmerged_for(BreakReason::Uniform);
    assert!(outcome.detail.causes.keys().any(|cause| cause.starts_with("uniform tint of program")));
}

#[test]
fn a_draw_that_cannot_blend_floats_fails_at_once() {
    with_environment(&[("MESA_EXTENSION_OVERRIDE", "-GL_EXT_float_blend")], || {
        same_in_every_mode(Gles, |gl| {
            let target = gl.texture(1);
            gl.TexImage2D(TEXTURE_2D, 0, RGBA32F, 8, 8, 0, RGBA, FLOAT, offset(0));
            let squares = Squares::new(gl).warmed_up();
            gl.framebuffer(target);
            for number in 0..3 {
                squares.draw([number]);
                gl.expect_error(INVALID_OPERATION);
            }
        });
    });
}

#[test]
fn a_name_that_another_context_chooses_is_given_up() {
    same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        squares.draw(0..3);
        let other = gl.share();
        let names = squares.buffer + 1..squares.buffer + 4;
        for name in names.clone() {
            other.BindBuffer(ARRAY_BUFFER, name);
            other.BufferData(ARRAY_BUFFER, 4, bytes_of(&[name]), STATIC_DRAW);
        }
        other.Finish();
        other.switch_to(gl);
        squares.draw(3..9);
        for name in names {
            gl.BindBuffer(ARRAY_BUFFER, name);
            let mapping = gl.MapBufferRange(ARRAY_BUFFER, 0, 4, MAP_READ_BIT);
            gl.expect(unsafe { mapping.cast::<u32>().read() }, name);
            gl.UnmapBuffer(ARRAY_BUFFER);
        }
    });
}

#[test]
fn deferred_writes_leave_the_gap_between_them_alone() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.BindBuffer(ARRAY_BUFFER, squares.buffer);
        squares.draw([0]);
        for at in [0, 40] {
            gl.BufferSubData(ARRAY_BUFFER, at, 8, bytes_of(&[0.5_f32; 2]));
        }
    });
    assert_eq!((outcome.calls("glBufferSubData"), outcome.frame.sent.upload_bytes), ((2, 2), 16));
}

#[test]
fn an_array_that_fixed_function_does_not_read_is_not_read() {
    let outcome = same_in_every_mode(Compat, |gl| {
        gl.EnableClientState(VERTEX_ARRAY);
        gl.VertexPointer(2, FLOAT, 0, bytes_of(&SQUARE));
        gl.EnableClientState(TEXTURE_COORD_ARRAY);
        gl.TexCoordPointer(2, FLOAT, 0, offset(16));
        gl.DrawArrays(TRIANGLES, 0, 3);
        gl.DrawArrays(TRIANGLES, 3, 3);
    });
    assert_eq!(outcome.draws(), (2, 1));
}

#[test]
fn a_mapped_buffer_stops_only_the_draws_that_use_it() {
    let outcome = same_in_every_mode(Core, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.BindBuffer(ARRAY_BUFFER, generate(gl.GenBuffers));
        gl.BufferData(ARRAY_BUFFER, 48, bytes_of(&SQUARE), STATIC_DRAW);
        gl.VertexAttribPointer(1, 2, FLOAT, 0, 0, offset(0));
        gl.MapBufferRange(ARRAY_BUFFER, 0, 48, MAP_WRITE_BIT);
        squares.draw(0..3);
        gl.EnableVertexAttribArray(1);
        for number in 3..6 {
            squares.draw([number]);
            gl.observe(gl.GetError());
        }
    });
    assert_eq!(outcome.draws(), (6, 4));
}
