//! Draws that can be merged, and draws that must not be.

use glow::*;
use glowscope::BreakReason;
use glowscope::GlApi::{Compat, Core, Gles};

use crate::raw::{bytes_of, generate, offset};
use crate::session::*;

fn moved(number: u32) -> [[f32; 2]; 6] {
    SQUARE.map(|[x, y]| [x + number as f32 * 0.3, y + number as f32 * 0.2])
}

#[test]
fn draws_that_differ_in_uniforms_and_textures_merge_on_every_api() {
    for api in [Gles, Core, Compat] {
        let outcome = same_in_every_mode(api, |gl| {
            let (squares, textures) = (Squares::new(gl), [2, 3, 4].map(|seed| gl.texture(seed)));
            for _ in 0..2 {
                gl.end_frame();
                for number in 0..30 {
                    gl.BindTexture(TEXTURE_2D, textures[number as usize * 7 % 3]);
                    squares.draw([number]);
                }
            }
        });
        assert_eq!(outcome.draws(), (30, 1), "{api:?}");
        assert_eq!((outcome.frame.asked.primitives, outcome.frame.sent.primitives), (60, 60));
    }
}

#[test]
fn client_arrays_are_copied_before_the_call_returns() {
    let outcome = same_in_every_mode(Gles, |gl| {
        Squares::new(gl).warmed_up();
        let (mut vertices, mut indices) = (SQUARE, [0_u8, 1, 2]);
        gl.BindBuffer(ARRAY_BUFFER, 0);
        gl.VertexAttribPointer(0, 2, FLOAT, 0, 0, bytes_of(&vertices));
        for number in 0..5 {
            vertices.copy_from_slice(&moved(number));
            indices.copy_from_slice(&[0, 1, 2].map(|index| index + number as u8 % 2 * 3));
            gl.DrawElements(TRIANGLES, 3, UNSIGNED_BYTE, bytes_of(&indices));
            vertices.fill([0.0; 2]);
        }
        gl.DisableVertexAttribArray(0);
    });
    assert_eq!(outcome.draws(), (5, 1));
}

#[test]
fn a_buffer_that_is_rewritten_before_each_draw_is_uploaded_once() {
    let outcome = same_in_every_mode(Gles, |gl| {
        Squares::new(gl).warmed_up();
        gl.DrawArrays(TRIANGLES, 0, 6);
        for number in 0..6 {
            gl.BufferData(ARRAY_BUFFER, 48, bytes_of(&moved(number)), STREAM_DRAW);
            gl.BufferSubData(ARRAY_BUFFER, 0, 8, bytes_of(&[-0.5_f32, -0.5]));
            gl.DrawArrays(TRIANGLES, 0, 6);
        }
        gl.DrawArraysInstanced(TRIANGLES, 0, 6, 1);
    });
    assert_eq!(outcome.draws(), (8, 2));
    assert_eq!((outcome.frame.asked.uploads, outcome.frame.sent.uploads), (12, 2));
}

#[test]
fn a_persistent_mapping_is_merged_from_but_a_buffer_that_the_gpu_writes_is_not() {
    let outcome = same_in_every_mode(Core, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.buffer(COPY_READ_BUFFER, &moved(2));
        gl.CopyBufferSubData(COPY_READ_BUFFER, ARRAY_BUFFER, 0, 0, 48);
        squares.draw(0..3);
    });
    outcome.assert_unmerged_for(BreakReason::Vertices);
    let outcome = same_in_every_mode(Core, |gl| {
        let squares = Squares::new(gl).warmed_up();
        let flags = MAP_WRITE_BIT | MAP_PERSISTENT_BIT | MAP_COHERENT_BIT;
        // NVIDIA maps the old storage again, while earlier draws may still be reading it.
        gl.Finish();
        gl.BufferStorage(ARRAY_BUFFER, 48, std::ptr::null(), flags);
        let mapping = gl.MapBufferRange(ARRAY_BUFFER, 0, 48, flags);
        for number in 0..3 {
            unsafe { mapping.cast_mut().cast::<[[f32; 2]; 6]>().write(moved(number)) };
            squares.draw(0..4);
            gl.Finish();
        }
    });
    assert_eq!(outcome.draws(), (12, 3));
}

#[test]
fn a_buffer_filled_before_batching_began_is_merged_from() {
    let check = || {
        let gl = Session::new(Gles, Some(glowscope::Optimize::OFF));
        let squares = Squares::new(&gl).warmed_up();
        gl.set_optimize(glowscope::Optimize::BATCH);
        squares.warmed_up().draw(0..9);
        gl.end_frame();
        assert_eq!(gl.last_frame().sent.draws, 1);
    };
    check();
    with_environment(&[TRUE_GLES2], check);
}

#[test]
fn spare_vertices_do_not_join_the_next_draw() {
    let outcome = same_in_every_mode(Gles, |gl| {
        Squares::new(gl).warmed_up();
        gl.DrawArrays(TRIANGLES, 0, 4);
        gl.DrawArrays(TRIANGLES, 1, 5);
    });
    assert_eq!((outcome.draws(), outcome.frame.asked.primitives), ((2, 1), 2));
}

const FLAT: [&str; 2] = [
    "#version 330\nin vec2 position; uniform vec2 place; flat out vec2 corner;
     void main() { corner = position; gl_Position = vec4(position * 0.4 + place, 0.0, 1.0); }",
    "#version 330\nflat in vec2 corner; uniform vec4 tint; out vec4 color;
     void main() { color = vec4(corner, gl_FrontFacing, 1.0) * tint; }",
];

fn strips_and_fans(gl: &Session) {
    let squares = Squares::with_shaders(gl, FLAT).warmed_up();
    gl.BufferData(
        ARRAY_BUFFER,
        40,
        bytes_of(&[[0_f32, 0.0], [1.0, 0.0], [0.2, 0.6], [1.0, 1.0], [0.0, 1.0]]),
        STATIC_DRAW,
    );
    for (number, mode) in (0..).zip([TRIANGLE_STRIP, TRIANGLE_FAN, TRIANGLES, TRIANGLE_STRIP]) {
        squares.prepare(number * 2);
        gl.DrawArrays(mode, 0, 5);
    }
}

#[test]
fn strips_and_fans_keep_their_winding_and_provoking_vertex() {
    assert_eq!(same_in_every_mode(Core, strips_and_fans).draws(), (4, 1));
    let outcome = same_in_every_mode(Core, |gl| {
        gl.ProvokingVertex(FIRST_VERTEX_CONVENTION);
        strips_and_fans(gl);
    });
    assert_eq!(outcome.draws(), (4, 1));
}

#[test]
fn outlines_are_not_merged() {
    let outcome = same_in_every_mode(Core, |gl| {
        gl.PolygonMode(FRONT_AND_BACK, LINE);
        strips_and_fans(gl);
    });
    outcome.assert_unmerged_for(BreakReason::Mode);
}

#[test]
fn a_draw_with_a_restart_marker_is_forwarded() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.Enable(PRIMITIVE_RESTART_FIXED_INDEX);
        gl.buffer(ELEMENT_ARRAY_BUFFER, &[0_u8, 1, 2, 255, 3, 4, 5]);
        for number in 0..3 {
            squares.prepare(number);
            gl.DrawElements(TRIANGLE_STRIP, 7, UNSIGNED_BYTE, offset(0));
        }
    });
    outcome.assert_unmerged_for(BreakReason::Vertices);
    assert_eq!((outcome.frame.asked.primitives, outcome.frame.asked.unsized_draws), (6, 0));
}

#[test]
fn shaders_that_read_vertex_or_primitive_numbers_are_not_merged() {
    let numbered = [
        FLAT[0].replace("corner = position", "corner = vec2(gl_VertexID) / 9.0"),
        FLAT[1].replace("gl_FrontFacing", "gl_PrimitiveID % 3"),
    ];
    for sources in [[&*numbered[0], FLAT[1]], [FLAT[0], &*numbered[1]]] {
        let outcome =
            same_in_every_mode(Core, |gl| Squares::with_shaders(gl, sources).warmed_up().draw(0..4));
        outcome.assert_unmerged_for(BreakReason::Shader);
        let name = if sources[0] == FLAT[0] { "gl_PrimitiveID" } else { "gl_VertexID" };
        assert_eq!(Vec::from_iter(outcome.detail.causes), [(format!("program 1 reads {name}"), 4)]);
    }
}

#[test]
fn arrays_with_a_divisor_are_not_merged() {
    let outcome = same_in_every_mode(Core, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.VertexAttribDivisor(0, 1);
        squares.draw(0..3);
    });
    outcome.assert_unmerged_for(BreakReason::Vertices);
}

#[test]
fn every_draw_to_an_incomplete_framebuffer_raises_its_error() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.BindFramebuffer(FRAMEBUFFER, generate(gl.GenFramebuffers));
        for count in [6, 0, 6] {
            squares.prepare(1);
            gl.DrawArrays(TRIANGLES, 0, count);
            gl.expect_error(INVALID_FRAMEBUFFER_OPERATION);
        }
    });
    outcome.assert_unmerged_for(BreakReason::Target);
}

#[test]
fn queries_count_the_same_and_statistics_stop_merging() {
    for (target, sent) in [(SAMPLES_PASSED, 3), (PRIMITIVES_GENERATED, 3), (VERTICES_SUBMITTED, 6)] {
        let outcome = same_in_every_mode(Core, |gl| {
            let (squares, query, mut result) = (Squares::new(gl).warmed_up(), generate(gl.GenQueries), 0);
            squares.draw(0..2);
            gl.BeginQuery(target, query);
            squares.draw(2..6);
            gl.EndQuery(target);
            squares.draw(6..8);
            gl.GetQueryObjectuiv(query, QUERY_RESULT, &mut result);
            gl.observe(result);
        });
        assert_eq!(outcome.draws(), (8, sent));
    }
}

#[test]
fn draws_that_sample_their_own_target_are_not_merged() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.framebuffer(squares.texture);
        gl.ColorMask(0, 0, 0, 0);
        squares.draw(0..3);
    });
    outcome.assert_unmerged_for(BreakReason::Target);
}

#[test]
fn draws_into_a_texture_merge_when_they_sample_another() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let target = gl.texture(2);
        let squares = Squares::new(gl).warmed_up();
        gl.framebuffer(target);
        squares.draw(0..5);
        gl.observe_pixels();
    });
    assert_eq!(outcome.draws(), (5, 1));
}

#[test]
fn advanced_blending_is_not_merged_and_keeps_its_barriers() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        const MULTIPLY: u32 = 0x9294;
        gl.BlendEquation(MULTIPLY);
        for number in 0..3 {
            squares.draw([number]);
            gl.observe(gl.GetError());
            gl.BlendBarrier();
        }
    });
    outcome.assert_unmerged_for(BreakReason::Mode);
    assert_eq!(outcome.calls("glBlendBarrier"), (3, 3));
}

#[test]
fn state_that_is_not_carried_per_draw_splits_a_batch_and_all_is_restored() {
    let colored = VERTEX
        .replace("uv = position;", "uv = position * color.xy;")
        .replace("varying", "attribute vec4 color; varying");
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::with_shaders(gl, [&colored, FRAGMENT]).warmed_up();
        squares.draw(0..3);
        gl.VertexAttrib4f(1, 0.5, 2.0, 0.0, 1.0);
        squares.draw(3..6);
        gl.BlendFunc(ONE, ONE);
        squares.draw(6..9);
        let names =
            [CURRENT_PROGRAM, ARRAY_BUFFER_BINDING, ELEMENT_ARRAY_BUFFER_BINDING, VERTEX_ARRAY_BINDING];
        gl.expect(names.map(|name| gl.integer(name)), [squares.program, squares.buffer, 0, 0]);
    });
    assert_eq!(outcome.draws(), (9, 3));
}

#[test]
fn state_that_is_set_and_unset_between_draws_does_not_split_a_batch() {
    let outcome = same_in_every_mode(Core, |gl| {
        let squares = Squares::new(gl);
        let array = gl.integer(VERTEX_ARRAY_BINDING);
        for number in 0..12 {
            (number == 6).then(|| gl.end_frame());
            gl.UseProgram(squares.program);
            gl.BindVertexArray(array);
            gl.BindTexture(TEXTURE_2D, squares.texture);
            gl.Enable(BLEND);
            squares.draw([number]);
            gl.Disable(BLEND);
            gl.BindTexture(TEXTURE_2D, 0);
            gl.BindVertexArray(0);
            gl.UseProgram(0);
        }
    });
    assert_eq!(outcome.draws(), (6, 1));
}

#[test]
fn a_large_draw_is_forwarded_without_a_copy() {
    let outcome = same_in_every_mode(Gles, |gl| {
        Squares::new(gl).warmed_up();
        gl.BufferData(ARRAY_BUFFER, 48 * 200, bytes_of(&[SQUARE; 200]), STATIC_DRAW);
        (0..2).for_each(|_| gl.DrawArrays(TRIANGLES, 0, 1200));
    });
    outcome.assert_unmerged_for(BreakReason::Large);
    assert_eq!(outcome.frame.sent.upload_bytes, outcome.frame.asked.upload_bytes);
}

#[test]
fn a_constant_attribute_that_has_changed_once_is_given_to_each_vertex() {
    let vertex = VERTEX
        .replace("varying", "attribute vec4 color; varying")
        .replace("= position;", "= position * color.xy;");
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::with_shaders(gl, [&vertex, FRAGMENT]).warmed_up();
        for number in 0..8 {
            gl.VertexAttrib4f(1, if number < 4 { 1.0 } else { number as f32 / 9.0 }, 1.0, 1.0, 1.0);
            squares.draw([number]);
        }
    });
    assert_eq!((outcome.draws(), outcome.calls("glVertexAttrib4f")), ((8, 3), (8, 4)));
}

#[test]
fn fixed_function_draws_merge_while_their_state_stays() {
    const FLAT_SHADING: u32 = 0x1D00;
    const COLOR_ARRAY: u32 = 0x8076;
    const TEXTURE_COORD_ARRAY: u32 = 0x8078;
    for convention in [LAST_VERTEX_CONVENTION, FIRST_VERTEX_CONVENTION] {
        let outcome = same_in_every_mode(Compat, |gl| {
            let colors: [[u8; 4]; 6] =
                std::array::from_fn(|at| [at as u8 * 50, 255 - at as u8 * 40, 90, 255]);
            gl.ProvokingVertex(convention);
            gl.ShadeModel(FLAT_SHADING);
            gl.texture(1);
            gl.Enable(TEXTURE_2D);
            for array in [VERTEX_ARRAY, COLOR_ARRAY, TEXTURE_COORD_ARRAY] {
                gl.EnableClientState(array);
            }
            let mut vertices = SQUARE;
            gl.VertexPointer(2, FLOAT, 0, bytes_of(&vertices));
            gl.ColorPointer(BGRA as i32, UNSIGNED_BYTE, 0, bytes_of(&colors));
            gl.TexCoordPointer(2, FLOAT, 0, bytes_of(&SQUARE));
            for (number, mode) in (0..).zip([TRIANGLE_FAN, TRIANGLE_STRIP, TRIANGLES, QUADS, QUADS, QUADS]) {
                vertices.copy_from_slice(&moved(number).map(|[x, y]| [x * 0.7 - 1.0, y * 0.7 - 1.0]));
                gl.DrawArrays(mode, 1, 5);
            }
            gl.Translatef(0.2, 0.0, 0.0);
            gl.DrawArrays(QUADS, 1, 4);
        });
        assert_eq!(outcome.draws(), (7, 3));
    }
}

#[test]
fn base_vertices_high_units_and_an_instance_number_are_no_obstacle() {
    let vertex = "#version 330\nin vec2 position; uniform vec2 place; out vec2 uv;
        void main() { uv = position; gl_Position = vec4(position * 0.4 + place, gl_InstanceID, 1.0); }";
    let fragment = "#version 330\nin vec2 uv; uniform sampler2D image; uniform vec4 tint; out vec4 color;
        void main() { color = texture(image, uv) * tint; }";
    let outcome = same_in_every_mode(Core, |gl| {
        let squares = Squares::with_shaders(gl, [vertex, fragment]);
        let unit = gl.integer(MAX_COMBINED_TEXTURE_IMAGE_UNITS) - 1;
        gl.ActiveTexture(TEXTURE0 + unit);
        gl.Uniform1i(gl.location(squares.program, "image"), unit as i32);
        gl.buffer(ELEMENT_ARRAY_BUFFER, &[1_u16, 2, 3]);
        let textures = [2, 3].map(|seed| gl.texture(seed));
        for _ in 0..2 {
            gl.end_frame();
            for number in 0..6 {
                gl.BindTexture(TEXTURE_2D, textures[number as usize % 2]);
                squares.prepare(number);
                gl.DrawElementsBaseVertex(
                    TRIANGLES,
                    3,
                    UNSIGNED_SHORT,
                    offset(0),
                    [-1, 2][number as usize % 2],
                );
            }
        }
    });
    assert_eq!(outcome.draws(), (6, 1));
}

#[test]
fn shaders_that_write_memory_are_not_merged() {
    let sources = [
        "#version 430\nin vec2 position; uniform vec2 place; void main() { gl_Position = vec4(position * 0.4 + place, 0, 1); }",
        "#version 430\nlayout(binding = 0) buffer Counts { uint seen; }; uniform vec4 tint; out vec4 shade;
        void main() { atomicAdd(seen, 1u); shade = tint; }",
    ];
    let outcome = same_in_every_mode(Core, |gl| {
        gl.BindBufferBase(SHADER_STORAGE_BUFFER, 0, gl.buffer(SHADER_STORAGE_BUFFER, &[0_u32]));
        Squares::with_shaders(gl, sources).warmed_up().draw(0..4);
    });
    outcome.assert_unmerged_for(BreakReason::Shader);
}

#[test]
fn an_unmerged_pass_finds_the_depths_of_a_merged_one_equal() {
    let vertex = VERTEX.replace("0.0, 1.0);", "position.x * place.y * 0.37, 1.0 + place.x * 0.13);");
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::with_shaders(gl, [&vertex, FRAGMENT]).warmed_up();
        gl.Enable(DEPTH_TEST);
        squares.draw(0..8);
        gl.Clear(COLOR_BUFFER_BIT);
        gl.DepthFunc(EQUAL);
        (0..8).for_each(|number| (squares.draw([number]), gl.Flush()).0);
        gl.expect(gl.pixels(SIZE).iter().any(|&value| value != 0), true);
    });
    assert_eq!(outcome.draws(), (16, 9));
}
