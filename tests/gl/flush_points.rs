//! What must happen to held draws and deferred calls when something else comes.

use std::cell::Cell;

use glow::*;
use glowscope::GlApi::Gles;
use glowscope::{BreakReason, Optimize};

use crate::raw::{Gl, Pointer, bytes_of, generate};
use crate::session::*;

#[test]
fn flush_and_end_frame_leave_nothing_held_for_the_window_system_to_miss() {
    same_in_every_mode(Gles, |gl| {
        let (squares, unwrapped) = (Squares::new(gl).warmed_up(), Gl::load(gl.context.loader()));
        squares.draw(3..6);
        gl.profiler.iter().for_each(glowscope::Profiler::flush);
        gl.observe(unwrapped.pixels(SIZE));
        squares.draw(6..9);
        gl.end_frame();
        gl.observe(unwrapped.pixels(SIZE));
    });
}

#[test]
fn errors_keep_their_order_around_held_draws() {
    same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        squares.draw(0..2);
        gl.DrawArrays(TRIANGLES, 0, -1);
        squares.draw(2..4);
        gl.Enable(0xDEAD);
        gl.expect_error(INVALID_VALUE);
        gl.expect_error(NO_ERROR);
    });
}

#[test]
fn the_proxy_neither_takes_nor_adds_errors() {
    same_in_every_mode(Gles, |gl| {
        gl.Enable(0xDEAD);
        Squares::new(gl).warmed_up().draw(0..5);
        gl.end_frame();
        gl.expect_error(INVALID_ENUM);
        gl.expect_error(NO_ERROR);
    });
}

#[test]
fn error_checks_and_location_lookups_do_not_end_a_batch() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        for number in 0..6 {
            gl.expect(gl.location(squares.program, "tint"), squares.tint);
            squares.draw([number]);
            gl.expect_error(NO_ERROR);
        }
    });
    assert_eq!(outcome.draws(), (6, 1));
}

#[test]
fn clears_and_queries_see_deferred_state() {
    same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.Disable(SCISSOR_TEST);
        gl.Scissor(0, 0, 64, 64);
        gl.ColorMask(1, 1, 1, 1);
        squares.draw(0..3);
        gl.Enable(SCISSOR_TEST);
        gl.Scissor(5, 5, 20, 20);
        gl.ColorMask(0, 1, 1, 1);
        gl.Clear(COLOR_BUFFER_BIT);
        squares.draw(3..6);
        gl.Disable(BLEND);
        gl.expect(gl.IsEnabled(BLEND), 0);
    });
}

#[test]
fn an_edit_goes_to_the_object_that_deferred_binds_selected() {
    same_in_every_mode(Gles, |gl| {
        let other = Squares::new(gl).warmed_up();
        let squares = Squares::new(gl).warmed_up();
        gl.ActiveTexture(TEXTURE0);
        gl.BindTexture(TEXTURE_2D, squares.texture);
        gl.UseProgram(squares.program);
        squares.draw(0..3);
        gl.BindTexture(TEXTURE_2D, other.texture);
        gl.UseProgram(other.program);
        gl.Uniform4f(other.tint, 0.25, 0.0, 0.0, 1.0);
        gl.UseProgram(squares.program);
        gl.fill_texture(8, 9);
        squares.draw(3..5);
        gl.expect(gl.uniform_bits(other.program, other.tint)[0], 0.25_f32.to_bits());
        gl.BindTexture(TEXTURE_2D, squares.texture);
        squares.draw(5..7);
    });
}

#[test]
fn a_first_bind_creates_its_object_even_if_undone_at_once() {
    same_in_every_mode(Gles, |gl| {
        let (squares, fresh) = (Squares::new(gl).warmed_up(), generate(gl.GenTextures));
        gl.BindTexture(TEXTURE_2D, squares.texture);
        squares.draw(0..2);
        gl.BindTexture(TEXTURE_2D, fresh);
        gl.BindTexture(TEXTURE_2D, squares.texture);
        gl.expect(gl.IsTexture(fresh), 1);
    });
}

#[test]
fn a_deleted_program_lives_for_as_long_as_it_is_in_use() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.DeleteProgram(squares.program);
        squares.draw(0..4);
        gl.expect(gl.IsProgram(squares.program), 1);
        gl.UseProgram(0);
        gl.expect(gl.IsProgram(squares.program), 0);
    });
    outcome.assert_unmerged_for(BreakReason::Shader);
}

#[test]
fn held_draws_are_sent_before_what_they_use_is_edited() {
    let edits: [fn(&Session, &Squares); 5] = [
        |gl, _| gl.TexSubImage2D(TEXTURE_2D, 0, 0, 0, 4, 4, RGBA, UNSIGNED_BYTE, bytes_of(&[255_u8; 64])),
        |gl, _| gl.TexParameteri(TEXTURE_2D, TEXTURE_MAG_FILTER, NEAREST),
        |gl, squares| gl.DeleteTextures(1, &squares.texture),
        |gl, squares| gl.LinkProgram(squares.program),
        |gl, _| _ = gl.framebuffer(gl.texture(5)),
    ];
    for edit in edits {
        let outcome = same_in_every_mode(Gles, |gl| {
            let squares = Squares::new(gl).warmed_up();
            squares.draw(3..7);
            edit(gl, &squares);
        });
        assert_eq!(outcome.draws(), (4, 1));
    }
}

#[test]
fn fences_and_readbacks_come_after_held_draws() {
    same_in_every_mode(Gles, |gl| {
        let (squares, unwrapped) = (Squares::new(gl).warmed_up(), Gl::load(gl.context.loader()));
        squares.draw(3..6);
        let fence = gl.FenceSync(SYNC_GPU_COMMANDS_COMPLETE, 0);
        unwrapped.ClientWaitSync(fence, SYNC_FLUSH_COMMANDS_BIT, u64::MAX);
        gl.observe(unwrapped.pixels(SIZE));
        squares.draw(6..9);
        gl.observe_pixels();
    });
    let session = Session::new(Gles, Some(Optimize::ALL));
    Squares::new(&session).warmed_up().draw(0..5);
    session.end_frame();
    assert_eq!(session.last_frame().sent.syncs, 0);
}

#[test]
fn a_debug_callback_hears_each_of_the_programs_errors_and_may_call_gl() {
    thread_local!(static MESSAGES: Cell<u32> = const { Cell::new(0) });
    extern "system" fn callback(_: u32, _: u32, _: u32, _: u32, _: i32, _: Pointer, gl: *const Gl) {
        MESSAGES.set(MESSAGES.get() + 1);
        unsafe { &*gl }.integer(CURRENT_PROGRAM);
    }
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl);
        gl.Enable(DEBUG_OUTPUT);
        gl.Enable(DEBUG_OUTPUT_SYNCHRONOUS);
        gl.DebugMessageCallback(callback as Pointer, std::ptr::from_ref::<Gl>(gl).cast());
        MESSAGES.set(0);
        squares.warmed_up().draw(0..4);
        for heard in 1..=2 {
            gl.DepthFunc(0xDEAD);
            gl.expect(MESSAGES.get(), heard);
        }
        gl.expect(gl.IsEnabled(DEBUG_OUTPUT), 1);
        gl.DebugMessageCallback(std::ptr::null(), std::ptr::null());
    });
    assert_eq!((outcome.draws(), outcome.calls("glGetIntegerv").0), ((4, 1), 2));
}

#[test]
fn a_query_ends_a_batch_only_if_its_answer_is_deferred() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        for number in 0..4 {
            gl.expect(gl.integer(CURRENT_PROGRAM), squares.program);
            squares.draw([number]);
        }
        gl.UseProgram(0);
        gl.expect(gl.integer(CURRENT_PROGRAM), 0);
        gl.UseProgram(squares.program);
        squares.draw(4..6);
    });
    assert_eq!(outcome.draws(), (6, 2));
}

#[test]
fn the_programs_timestamps_come_after_held_draws() {
    let outcome = same_in_every_mode(glowscope::GlApi::Core, |gl| {
        let squares = Squares::new(gl).warmed_up();
        squares.draw(0..2);
        gl.QueryCounter(generate(gl.GenQueries), TIMESTAMP);
        squares.draw(2..4);
        gl.integers(TIMESTAMP);
        squares.draw(4..6);
    });
    assert_eq!(outcome.draws(), (6, 3));
}
