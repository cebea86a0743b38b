//! Each reason for which a batch ends, provoked by a script of its own.

use glow::*;
use glowscope::BreakReason;
use glowscope::GlApi::Core;

use crate::raw::{bytes_of, generate};
use crate::session::*;

/// Draws two squares after setting each value. Both are set beforehand too, as an object's first bind is never held back.
fn with_each<T: Copy>(gl: &Session, values: [T; 2], set: impl Fn(T)) {
    let squares = Squares::new(gl).warmed_up();
    for value in values {
        set(value);
    }
    for value in values {
        set(value);
        squares.draw(0..2);
    }
}

/// Makes some calls, and draws three squares.
fn before_draws(gl: &Session, calls: impl Fn()) {
    let squares = Squares::new(gl).warmed_up();
    calls();
    squares.draw(0..3);
}

/// Gives each reason a test, in which the script's last frame breaks that many times for it, and for nothing else.
macro_rules! reasons {
    ($($test:ident: $reason:ident, $count:expr, $script:expr;)*) => {
        const PROVOKED: &[BreakReason] = &[$(BreakReason::$reason),*];

        $(#[test]
        fn $test() {
            let detail = same_in_every_mode(Core, $script).detail;
            assert_eq!(Vec::from_iter(detail.breaks), [(BreakReason::$reason, $count)]);
            assert_eq!(detail.causes.values().sum::<u64>(), $count);
        })*
    };
}

reasons! {
    another_sampler_object: Texture, 1, |gl| {
        with_each(gl, [0, generate(gl.GenSamplers)], |sampler| gl.BindSampler(0, sampler));
    };
    another_program: Program, 1, |gl| {
        let programs = [(); 2].map(|()| Squares::new(gl).warmed_up().program);
        with_each(gl, programs, |program| gl.UseProgram(program));
    };
    other_blend_factors: Blend, 1, |gl| with_each(gl, [ONE, ZERO], |factor| gl.BlendFunc(ONE, factor));
    another_viewport: Viewport, 1, |gl| with_each(gl, [64, 32], |side| gl.Viewport(0, 0, side, side));
    another_framebuffer: Framebuffer, 1, |gl| {
        with_each(gl, [gl.framebuffer(gl.texture(1)), 0], |name| gl.BindFramebuffer(FRAMEBUFFER, name));
    };
    another_color_mask: State, 1, |gl| with_each(gl, [1, 0], |green| gl.ColorMask(1, green, 1, 1));
    another_element_of_a_uniform_array: Uniform, 1, |gl| {
        let fragment = FRAGMENT.replace("* tint;", "* tint * gains[1];").replace("varying", "uniform float gains[2]; varying");
        let squares = Squares::with_shaders(gl, [VERTEX, &fragment]).warmed_up();
        for gain in [1.0, 0.5] {
            gl.Uniform1f(gl.location(squares.program, "gains[1]"), gain);
            squares.draw(0..2);
        }
    };
    lines_after_triangles: Layout, 1, |gl| {
        Squares::new(gl).warmed_up().draw(0..2);
        gl.DrawArrays(LINES, 0, 6);
    };
    a_flush: Call, 1, |gl| with_each(gl, [(); 2], |()| gl.Flush());
    more_vertices_than_a_batch_holds: Full, 1, |gl| {
        Squares::new(gl).warmed_up();
        gl.BufferData(ARRAY_BUFFER, 8 * 300, bytes_of(&[[0.0_f32; 2]; 300]), STATIC_DRAW);
        for _ in 0..14 {
            gl.DrawArrays(TRIANGLES, 0, 300);
        }
    };
    a_draw_of_many_vertices: Large, 1, |gl| {
        Squares::new(gl).warmed_up();
        gl.BufferData(ARRAY_BUFFER, 48 * 200, bytes_of(&[SQUARE; 200]), STATIC_DRAW);
        gl.DrawArrays(TRIANGLES, 0, 1200);
    };
    an_instanced_draw: Form, 1, |gl| {
        Squares::new(gl).warmed_up().draw(0..2);
        gl.DrawArraysInstanced(TRIANGLES, 0, 6, 2);
    };
    a_shader_that_reads_its_vertex_id: Shader, 3, |gl| {
        let vertex = "#version 330\nin vec2 position; void main() { gl_Position = vec4(position, gl_VertexID / 8.0, 1.0); }";
        let fragment = "#version 330\nout vec4 color; void main() { color = vec4(0.5); }";
        Squares::with_shaders(gl, [vertex, fragment]).warmed_up().draw(0..3);
    };
    vertices_that_the_gpu_wrote: Vertices, 3, |gl| before_draws(gl, || {
        gl.buffer(COPY_READ_BUFFER, &SQUARE);
        gl.CopyBufferSubData(COPY_READ_BUFFER, ARRAY_BUFFER, 0, 0, 48);
    });
    an_incomplete_framebuffer: Target, 3, |gl| {
        before_draws(gl, || gl.BindFramebuffer(FRAMEBUFFER, generate(gl.GenFramebuffers)));
    };
    a_query_of_pipeline_statistics: Mode, 3, |gl| {
        before_draws(gl, || gl.BeginQuery(VERTICES_SUBMITTED, generate(gl.GenQueries)));
        gl.EndQuery(VERTICES_SUBMITTED);
    };
}

/// It comes only after many frames, and `payoff.rs` provokes it.
const BACKING_OFF: BreakReason = BreakReason::Fruitless;

#[test]
fn every_reason_is_provoked_here() {
    // The enum is non-exhaustive, but serde lists its names when it meets another.
    let refusal = serde_json::from_str::<BreakReason>("\"?\"").unwrap_err().to_string();
    let names: Vec<_> = refusal.split('`').skip(3).step_by(2).collect();
    assert!(names.contains(&"texture"), "{refusal}");
    for name in names {
        let reason: BreakReason = serde_json::from_value(name.into()).unwrap();
        assert!(PROVOKED.contains(&reason) || reason == BACKING_OFF, "no test here provokes {reason:?}");
    }
}
