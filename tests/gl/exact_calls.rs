//! The very calls that come out of the proxy in each mode, as a fake driver receives them.

use glow::*;
use glowscope::{Optimize, Profiler};

use crate::call_log::logged;
use crate::fake_driver;
use crate::raw::{Gl, generate, offset};
use crate::session::{FRAGMENT, SQUARE, VERTEX, wrap};

/// The fake driver's locations for the uniforms of [`VERTEX`] and [`FRAGMENT`].
const PLACE: i32 = 0;
const TINT: i32 = 100;
/// It counts names from 1: the program, its two shaders, and then these. The proxy's own come after them.
const PROGRAM: u32 = 1;
const BUFFER: u32 = 4;
const TEXTURES: [u32; 2] = [5, 6];

struct Frame {
    asked: Vec<String>,
    /// Without queries, as the proxy may make those whenever it lacks something.
    sent: Vec<String>,
}

fn is_query(call: &str) -> bool {
    ["glGet", "glIs", "glCheck"].iter().any(|prefix| call.starts_with(prefix))
}

/// The third frame of a program that makes these calls in each, by when the proxy has made all that it needs.
fn third_frame(optimize: Optimize, draw_frame: impl Fn(&Gl)) -> Frame {
    fake_driver::reset();
    let profiler = Profiler::new();
    profiler.set_optimize(optimize);
    profiler.set_eager(true);
    let gl = Gl::load(wrap(&profiler, fake_driver::loader));
    assert_eq!(gl.link([VERTEX, FRAGMENT]).0, PROGRAM);
    gl.UseProgram(PROGRAM);
    assert_eq!(["place", "tint"].map(|name| gl.location(PROGRAM, name)), [PLACE, TINT]);
    assert_eq!(gl.buffer(ARRAY_BUFFER, &SQUARE), BUFFER);
    gl.EnableVertexAttribArray(0);
    gl.VertexAttribPointer(0, 2, FLOAT, 0, 0, offset(0));
    for texture in TEXTURES {
        assert_eq!(generate(gl.GenTextures), texture);
        gl.BindTexture(TEXTURE_2D, texture);
    }
    for _ in 0..2 {
        draw_frame(&gl);
        profiler.end_frame();
    }
    fake_driver::take_calls();
    let ((), asked) = logged(|| draw_frame(&gl));
    profiler.end_frame();
    let mut sent = fake_driver::take_calls();
    sent.retain(|call| !is_query(call));
    let counted = profiler.last_frame().unwrap();
    assert_eq!(counted.asked.calls, asked.len() as u64);
    assert_eq!(counted.sent.calls - counted.sent.queries, sent.len() as u64);
    Frame { asked, sent }
}

#[track_caller]
fn assert_sent(frame: &Frame, expected: &[&str]) {
    assert!(frame.sent == expected, "the driver received {:#?}", frame.sent);
}

/// Two squares, with everything set for each.
fn naive_frame(gl: &Gl) {
    gl.Clear(COLOR_BUFFER_BIT);
    for x in [0.25, 0.5] {
        gl.UseProgram(PROGRAM);
        gl.Enable(BLEND);
        gl.BlendFunc(SRC_ALPHA, ONE);
        gl.BindTexture(TEXTURE_2D, TEXTURES[0]);
        gl.Uniform4f(TINT, 1.0, 1.0, 1.0, 1.0);
        gl.Uniform2f(PLACE, x, 0.0);
        gl.DrawArrays(TRIANGLES, 0, 6);
    }
}

#[test]
fn off_sends_every_call_as_it_came_and_nothing_more() {
    let frame = third_frame(Optimize::OFF, naive_frame);
    assert_eq!(frame.sent.len(), 15);
    assert_eq!(frame.sent, frame.asked);
}

#[test]
fn cache_drops_repeats_and_keeps_the_order_of_the_rest() {
    assert_sent(
        &third_frame(Optimize::CACHE, naive_frame),
        &[
            "glClear(GL_COLOR_BUFFER_BIT)",
            // Each frame's first bind is sent, since it is what shows another context's edits.
            "glUseProgram(1)",
            "glBindTexture(GL_TEXTURE_2D, 5)",
            "glUniform2f(0, 0.25, 0.0)",
            "glDrawArrays(GL_TRIANGLES, 0, 6)",
            "glUniform2f(0, 0.5, 0.0)",
            "glDrawArrays(GL_TRIANGLES, 0, 6)",
        ],
    );
}

#[test]
fn cache_sends_a_repeat_that_raises_an_error() {
    let frame = third_frame(Optimize::CACHE, |gl| {
        for _ in 0..2 {
            gl.Viewport(0, 0, -1, 8);
            gl.Enable(0xDEAD);
        }
    });
    assert_eq!(frame.sent, frame.asked);
}

#[test]
fn cache_tells_texture_units_apart() {
    let frame = third_frame(Optimize::CACHE, |gl| {
        gl.ActiveTexture(TEXTURE0);
        gl.BindTexture(TEXTURE_2D, TEXTURES[0]);
        gl.BindTexture(TEXTURE_2D, TEXTURES[0]);
        gl.ActiveTexture(TEXTURE1);
        gl.BindTexture(TEXTURE_2D, TEXTURES[0]);
        gl.BindTexture(TEXTURE_2D, TEXTURES[1]);
    });
    assert_sent(
        &frame,
        &[
            "glActiveTexture(GL_TEXTURE0)",
            "glBindTexture(GL_TEXTURE_2D, 5)",
            "glActiveTexture(GL_TEXTURE1)",
            "glBindTexture(GL_TEXTURE_2D, 5)",
            "glBindTexture(GL_TEXTURE_2D, 6)",
        ],
    );
}

#[test]
fn batch_sends_a_lone_draw_as_it_came() {
    let frame = third_frame(Optimize::BATCH, |gl| {
        gl.DrawArrays(TRIANGLES, 0, 6);
        gl.Flush();
        gl.DrawArrays(TRIANGLES, 3, 3);
    });
    assert_eq!(frame.sent, frame.asked);
}

#[test]
fn batch_sends_a_change_of_state_between_the_draws_that_it_parts() {
    let frame = third_frame(Optimize::BATCH, |gl| {
        gl.Enable(BLEND);
        gl.DrawArrays(TRIANGLES, 0, 6);
        gl.Disable(BLEND);
        gl.DrawArrays(TRIANGLES, 0, 6);
    });
    assert_eq!(frame.sent, frame.asked);
}

#[test]
fn batch_joins_draws_in_its_own_buffers_and_never_sends_a_change_that_was_undone() {
    let frame = third_frame(Optimize::CACHE_AND_BATCH, |gl| {
        gl.Disable(BLEND);
        gl.DrawArrays(TRIANGLES, 0, 3);
        gl.Enable(BLEND);
        gl.Disable(BLEND);
        gl.DrawArrays(TRIANGLES, 3, 3);
    });
    assert_sent(
        &frame,
        &[
            "glBindBuffer(GL_ARRAY_BUFFER, 7)",
            "glBufferData(GL_ARRAY_BUFFER, 72, memory, GL_STREAM_DRAW)",
            "glVertexAttribPointer(0, 2, GL_FLOAT, 0, 12, 0)",
            "glDrawArrays(GL_TRIANGLES, 0, 6)",
            // The program's own state is put back.
            "glBindBuffer(GL_ARRAY_BUFFER, 4)",
            "glVertexAttribPointer(0, 2, GL_FLOAT, 0, 0, 0)",
        ],
    );
}

#[test]
fn batch_gives_a_variant_each_draws_uniform_and_leaves_the_program_its_last() {
    assert_sent(
        &third_frame(Optimize::CACHE_AND_BATCH, naive_frame),
        &[
            "glClear(GL_COLOR_BUFFER_BIT)",
            "glUseProgram(1)",
            "glBindTexture(GL_TEXTURE_2D, 5)",
            "glUniform2f(0, 0.25, 0.0)",
            "glUseProgram(7)",
            "glUniform2fv(0, 2, memory) [[0.25, 0.0], [0.5, 0.0]]",
            "glBindBuffer(GL_ARRAY_BUFFER, 10)",
            "glBufferData(GL_ARRAY_BUFFER, 144, memory, GL_STREAM_DRAW)",
            "glVertexAttribPointer(0, 2, GL_FLOAT, 0, 12, 0)",
            "glVertexAttribPointer(7, 2, GL_UNSIGNED_SHORT, 0, 12, 8)",
            "glEnableVertexAttribArray(7)",
            "glDrawArrays(GL_TRIANGLES, 0, 12)",
            // The program's own state is put back.
            "glUseProgram(1)",
            "glUniform2fv(0, 1, memory) [[0.5, 0.0]]",
            "glBindBuffer(GL_ARRAY_BUFFER, 4)",
            "glVertexAttribPointer(0, 2, GL_FLOAT, 0, 0, 0)",
            "glBindBuffer(GL_ARRAY_BUFFER, 0)",
            "glVertexAttribPointer(7, 4, GL_FLOAT, 0, 0, 0)",
            "glDisableVertexAttribArray(7)",
            "glBindBuffer(GL_ARRAY_BUFFER, 4)",
        ],
    );
}
