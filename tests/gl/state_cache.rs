//! Calls that look like repeats and are not, and repeats that can be dropped.

use glow::*;
use glowscope::GlApi::{Compat, Core, Gles};

use crate::raw::{bytes_of, generate, offset};
use crate::session::*;

#[test]
fn repeats_are_counted_and_dropped() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        for _ in 0..4 {
            gl.Enable(DEPTH_TEST);
            gl.BindTexture(TEXTURE_2D, squares.texture);
            gl.TexParameteri(TEXTURE_2D, TEXTURE_WRAP_S, CLAMP_TO_EDGE);
            gl.Uniform4f(squares.tint, 0.1, 0.2, 0.3, 0.4);
        }
    });
    for function in ["glEnable", "glBindTexture", "glTexParameteri", "glUniform4f"] {
        assert_eq!(outcome.calls(function), (4, 1), "{function}");
    }
    // The frame's first bind is a repeat too, but is sent in case another context has edited the texture.
    assert_eq!((outcome.frame.asked.redundant_calls, outcome.frame.sent.redundant_calls), (13, 1));
}

#[test]
fn a_reused_name_is_bound_again() {
    with_environment(&[REUSED_NAMES], || {
        same_in_every_mode(Gles, |gl| {
            let squares = Squares::new(gl);
            gl.DeleteTextures(1, &squares.texture);
            gl.expect(gl.texture(2), squares.texture);
            gl.expect(gl.integer(TEXTURE_BINDING_2D), squares.texture);
            squares.draw(0..4);
        });
    });
}

#[test]
fn deleting_a_texture_unbinds_it_from_every_unit() {
    same_in_every_mode(Gles, |gl| {
        let texture = gl.texture(1);
        gl.ActiveTexture(TEXTURE3);
        gl.BindTexture(TEXTURE_2D, texture);
        gl.DeleteTextures(1, &texture);
        for unit in [TEXTURE0, TEXTURE3] {
            gl.ActiveTexture(unit);
            gl.BindTexture(TEXTURE_2D, texture);
            gl.expect(gl.integer(TEXTURE_BINDING_2D), texture);
        }
    });
}

#[test]
fn an_unbound_vertex_array_keeps_a_deleted_buffer() {
    with_environment(&[REUSED_NAMES], || {
        same_in_every_mode(Core, |gl| {
            let squares = Squares::new(gl);
            let holder = gl.integer(VERTEX_ARRAY_BINDING);
            gl.BindVertexArray(generate(gl.GenVertexArrays));
            gl.DeleteBuffers(1, &squares.buffer);
            gl.expect(gl.buffer(ARRAY_BUFFER, &SQUARE.map(|[x, y]| [x * 2.0, y / 2.0])), squares.buffer);
            gl.BindVertexArray(holder);
            squares.draw(0..4);
            gl.VertexAttribPointer(0, 2, FLOAT, 0, 0, offset(0));
            squares.draw(4..8);
        });
    });
}

#[test]
fn the_element_binding_belongs_to_the_vertex_array() {
    same_in_every_mode(Core, |gl| {
        let indices = gl.buffer(ARRAY_BUFFER, &[0_u16; 3]);
        for _ in 0..2 {
            gl.BindVertexArray(generate(gl.GenVertexArrays));
            gl.BindBuffer(ELEMENT_ARRAY_BUFFER, indices);
            gl.expect(gl.integer(ELEMENT_ARRAY_BUFFER_BINDING), indices);
        }
    });
}

#[test]
fn the_bound_buffer_is_part_of_an_attribute_pointer() {
    same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl);
        gl.buffer(ARRAY_BUFFER, &SQUARE.map(|[x, y]| [x * 2.0, y / 2.0]));
        gl.VertexAttribPointer(0, 2, FLOAT, 0, 0, offset(0));
        squares.draw(0..1);
    });
}

#[test]
fn uniform_values_belong_to_a_program_until_it_is_linked_again() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let programs = [(); 2].map(|()| gl.link([VERTEX, FRAGMENT]).0);
        let set = |program| {
            gl.UseProgram(program);
            gl.Uniform2f(gl.location(program, "place"), 1.0, 1.0);
        };
        [0, 1, 0].into_iter().for_each(|which| set(programs[which]));
        gl.LinkProgram(programs[0]);
        set(programs[0]);
        gl.expect(gl.uniform_bits(programs[0], gl.location(programs[0], "place"))[0], 1_f32.to_bits());
    });
    assert_eq!(outcome.calls("glUniform2f"), (4, 3));
}

const WITH_ARRAY: &str = "#version 100
precision mediump float;
uniform float weights[3];
uniform float scale;
void main() { gl_FragColor = vec4(weights[0], weights[1], weights[2], 1.0 / scale); }";

#[test]
fn array_elements_are_cached_one_by_one() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let program = Squares::with_shaders(gl, [VERTEX, WITH_ARRAY]).program;
        let [first, second] = ["weights", "weights[1]"].map(|name| gl.location(program, name));
        gl.Uniform1f(second, 5.0);
        gl.Uniform1fv(first, 5, [1.0, 2.0, 3.0, 4.0, 5.0].as_ptr());
        gl.Uniform1f(second, 5.0);
        gl.Uniform1f(gl.location(program, "weights[0]"), 1.0);
        gl.expect(gl.uniform_bits(program, second)[0], 5_f32.to_bits());
    });
    assert_eq!(outcome.calls("glUniform1f"), (3, 2));
}

#[test]
fn uniforms_are_compared_by_their_bits() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let program = Squares::with_shaders(gl, [VERTEX, WITH_ARRAY]).program;
        let scale = gl.location(program, "scale");
        for value in [0.0, -0.0, f32::NAN, f32::NAN] {
            gl.Uniform1f(scale, value);
            gl.expect(gl.uniform_bits(program, scale)[0], value.to_bits());
        }
    });
    assert_eq!(outcome.calls("glUniform1f"), (4, 3));
}

#[test]
fn a_bad_call_raises_its_error_every_time() {
    same_in_every_mode(Gles, |gl| {
        let texture = gl.texture(1);
        for _ in 0..2 {
            gl.Viewport(0, 0, -1, 8);
            gl.expect_error(INVALID_VALUE);
            gl.BindTexture(TEXTURE_CUBE_MAP, texture);
            gl.expect_error(INVALID_OPERATION);
            gl.Enable(FRAMEBUFFER_SRGB + 1000);
            gl.expect_error(INVALID_ENUM);
            gl.BindVertexArray(4000);
            gl.expect_error(INVALID_OPERATION);
        }
    });
}

#[test]
fn equal_bits_through_the_wrong_setter_still_fail() {
    same_in_every_mode(Gles, |gl| {
        gl.Uniform1f(-1, 0.0);
        gl.expect_error(INVALID_OPERATION);
        let program = Squares::with_shaders(gl, [VERTEX, WITH_ARRAY]).program;
        let scale = gl.location(program, "scale");
        gl.Uniform1f(scale, 0.0);
        gl.Uniform1i(scale, 0);
        gl.expect_error(INVALID_OPERATION);
        gl.Uniform1f(scale, 0.0);
        gl.Uniform1fv(scale, 2, [0.0; 2].as_ptr());
        gl.expect_error(INVALID_OPERATION);
        let image = gl.location(Squares::new(gl).program, "image");
        for _ in 0..2 {
            gl.Uniform1i(image, 100_000);
            gl.expect_error(INVALID_VALUE);
        }
    });
}

#[test]
fn a_plain_setter_writes_every_index_and_both_framebuffers() {
    same_in_every_mode(Core, |gl| {
        gl.Enable(BLEND);
        gl.Disablei(BLEND, 1);
        gl.Enable(BLEND);
        gl.expect(gl.IsEnabledi(BLEND, 1), 1);
        gl.BlendFunc(ONE, ONE);
        gl.BlendFunci(0, ZERO, ZERO);
        gl.BlendFunc(ONE, ONE);
        gl.expect(gl.integer(BLEND_SRC_RGB), ONE);
        let framebuffer = gl.framebuffer(gl.texture(1));
        gl.BindFramebuffer(READ_FRAMEBUFFER, 0);
        gl.BindFramebuffer(FRAMEBUFFER, framebuffer);
        gl.expect(gl.integer(READ_FRAMEBUFFER_BINDING), framebuffer);
    });
}

#[test]
fn an_indexed_bind_also_moves_the_generic_binding() {
    same_in_every_mode(Gles, |gl| {
        let [first, second] = [(); 2].map(|()| gl.buffer(UNIFORM_BUFFER, &[0_u8; 64]));
        gl.BindBufferBase(UNIFORM_BUFFER, 0, first);
        gl.BindBuffer(UNIFORM_BUFFER, second);
        gl.BindBufferBase(UNIFORM_BUFFER, 0, first);
        gl.expect(gl.integer(UNIFORM_BUFFER_BINDING), first);
    });
}

#[test]
fn direct_state_access_writes_the_same_state_as_the_classic_calls() {
    same_in_every_mode(Core, |gl| {
        let squares = Squares::new(gl);
        gl.BindTextureUnit(0, 0);
        gl.BindTexture(TEXTURE_2D, squares.texture);
        gl.expect(gl.integer(TEXTURE_BINDING_2D), squares.texture);
        gl.Uniform4f(squares.tint, 1.0, 1.0, 1.0, 1.0);
        gl.ProgramUniform4f(squares.program, squares.tint, 0.0, 0.0, 0.0, 0.0);
        gl.Uniform4f(squares.tint, 1.0, 1.0, 1.0, 1.0);
        gl.expect(gl.uniform_bits(squares.program, squares.tint)[0], 1_f32.to_bits());
    });
}

#[test]
fn attribute_stacks_and_display_lists_change_state_behind_the_calls() {
    const ENABLE_BIT: u32 = 0x2000;
    const COMPILE: u32 = 0x1300;
    same_in_every_mode(Compat, |gl| {
        gl.PushAttrib(ENABLE_BIT);
        gl.Enable(BLEND);
        gl.PopAttrib();
        gl.Enable(BLEND);
        gl.expect(gl.IsEnabled(BLEND), 1);
        gl.NewList(1, COMPILE);
        gl.Enable(BLEND);
        gl.EndList();
        for _ in 0..2 {
            gl.Disable(BLEND);
            gl.expect(gl.IsEnabled(BLEND), 0);
            gl.CallList(1);
            gl.expect(gl.IsEnabled(BLEND), 1);
        }
    });
}

#[test]
fn a_repeat_is_an_error_between_begin_and_end() {
    same_in_every_mode(Compat, |gl| {
        gl.Enable(BLEND);
        gl.Begin(TRIANGLES);
        gl.Enable(BLEND);
        gl.End();
        gl.expect_error(INVALID_OPERATION);
    });
}

#[test]
fn transform_feedback_forbids_a_repeated_program_and_merging() {
    let outcome = same_in_every_mode(Core, |gl| {
        let squares = Squares::new(gl);
        gl.TransformFeedbackVaryings(squares.program, 1, &c"uv".as_ptr().cast(), INTERLEAVED_ATTRIBS);
        gl.LinkProgram(squares.program);
        gl.UseProgram(squares.program);
        gl.BindBufferBase(TRANSFORM_FEEDBACK_BUFFER, 0, gl.buffer(TRANSFORM_FEEDBACK_BUFFER, &[0_f32; 64]));
        gl.BeginTransformFeedback(TRIANGLES);
        gl.UseProgram(squares.program);
        gl.expect_error(INVALID_OPERATION);
        squares.draw(0..4);
        gl.EndTransformFeedback();
    });
    outcome.assert_unmerged_for(glowscope::BreakReason::Mode);
}

#[test]
fn a_program_whose_new_link_failed_keeps_drawing_and_cannot_be_used_again() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.compile(squares.shaders[1], "nonsense");
        gl.LinkProgram(squares.program);
        (0..3).for_each(|_| gl.DrawArrays(TRIANGLES, 0, 6));
        gl.observe(gl.GetError());
        gl.UseProgram(squares.program);
        gl.expect_error(INVALID_OPERATION);
    });
    outcome.assert_unmerged_for(glowscope::BreakReason::Shader);
}

#[test]
fn the_driver_answers_queries() {
    same_in_every_mode(Gles, |gl| {
        gl.Viewport(0, 0, i32::MAX, i32::MAX);
        gl.expect(gl.integers(VIEWPORT)[2], gl.integers(MAX_VIEWPORT_DIMS)[0]);
    });
}

#[test]
fn viewport_and_scissor_are_sent_again_after_a_frame_or_a_change_of_framebuffer() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let set = || (gl.Viewport(0, 0, 9, 9), gl.Scissor(0, 0, 9, 9));
        set();
        gl.end_frame();
        set();
        set();
        gl.framebuffer(gl.texture(1));
        set();
    });
    assert_eq!([outcome.calls("glViewport"), outcome.calls("glScissor")], [(3, 2); 2]);
}

#[test]
fn scissor_boxes_between_clears_are_neither_flagged_nor_dropped() {
    let outcome = same_in_every_mode(Gles, |gl| {
        gl.Enable(SCISSOR_TEST);
        gl.ClearColor(1.0, 0.5, 0.0, 1.0);
        for at in 0..10 {
            gl.Scissor(at * 6, at * 6, 5, 5);
            gl.Clear(COLOR_BUFFER_BIT);
        }
    });
    assert_eq!((outcome.calls("glScissor"), outcome.frame.asked.redundant_calls), ((10, 10), 0));
}

#[test]
fn an_upload_after_a_dropped_bind_edits_the_selected_unit() {
    same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl);
        gl.ActiveTexture(TEXTURE1);
        gl.texture(2);
        gl.ActiveTexture(TEXTURE0);
        gl.BindTexture(TEXTURE_2D, squares.texture);
        gl.TexSubImage2D(TEXTURE_2D, 0, 0, 0, 2, 2, RGBA, UNSIGNED_BYTE, bytes_of(&[255_u8; 16]));
        squares.draw(0..1);
        gl.Uniform1i(gl.location(squares.program, "image"), 1);
        squares.draw(3..4);
    });
}

#[test]
fn a_location_is_asked_for_once_until_its_program_is_linked_again() {
    let gl = Session::new(Gles, Some(glowscope::Optimize::CACHE));
    let program = Squares::new(&gl).warmed_up().program;
    let position = || gl.GetAttribLocation(program, c"position".as_ptr().cast());
    assert_eq!([position(), position(), position()], [0; 3]);
    gl.end_frame();
    assert_eq!((gl.last_frame().asked.queries, gl.last_frame().sent.queries), (3, 1));
    gl.BindAttribLocation(program, 3, c"position".as_ptr().cast());
    assert_eq!(position(), 0);
    gl.LinkProgram(program);
    assert_eq!([position(), position()], [3; 2]);
    gl.UseProgram(0);
    gl.DeleteProgram(program);
    assert_eq!((position(), gl.GetError()), (-1, INVALID_VALUE));
}

#[test]
fn state_that_an_extension_reaches_by_another_way_is_set_again() {
    const PRIMITIVE_RESTART_NV: u32 = 0x8558;
    same_in_every_mode(glowscope::GlApi::Compat, |gl| {
        gl.Disable(PRIMITIVE_RESTART);
        gl.EnableClientState(PRIMITIVE_RESTART_NV);
        gl.Disable(PRIMITIVE_RESTART);
        gl.observe(gl.IsEnabled(PRIMITIVE_RESTART));

        gl.ActiveStencilFaceEXT(BACK);
        gl.StencilMask(3);
        gl.StencilMaskSeparate(FRONT, 3);
        gl.ActiveStencilFaceEXT(FRONT);
        gl.expect(gl.integer(STENCIL_WRITEMASK), 3);
    });
}

#[test]
fn a_list_that_is_begun_after_a_failed_begin_gets_every_call() {
    same_in_every_mode(glowscope::GlApi::Compat, |gl| {
        gl.Begin(0x9999);
        gl.NewList(1, 0x1300);
        gl.End();
        gl.DepthFunc(EQUAL);
        gl.DepthFunc(EQUAL);
        gl.EndList();
        gl.DepthFunc(LESS);
        gl.CallList(1);
        gl.DepthFunc(LESS);
        gl.expect(gl.integer(DEPTH_FUNC), LESS);
        gl.expect_error(INVALID_ENUM);
    });
}

#[test]
fn editing_a_vertex_array_that_was_never_bound_fails() {
    same_in_every_mode(glowscope::GlApi::Core, |gl| {
        gl.VertexArrayElementBuffer(crate::raw::generate(gl.GenVertexArrays), 0);
        gl.expect_error(INVALID_OPERATION);
    });
}
