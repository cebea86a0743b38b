//! Several contexts, shared objects, threads and lost contexts.

use std::cell::Cell;

use glow::*;
use glowscope::GlApi::{Compat, Core, Gles};
use glowscope::{Optimize, Profiler};

use crate::raw::{Gl, bytes_of, generate, offset};
use crate::session::*;

#[test]
fn contexts_on_one_thread_are_kept_apart() {
    let [first, second] = [(); 2].map(|()| Session::new(Gles, Some(Optimize::ALL)));
    second.Enable(BLEND);
    second.switch_to(&first);
    // The same entry points serve both.
    second.Enable(BLEND);
    second.Enable(BLEND);
    assert_eq!(first.IsEnabled(BLEND), 1);
    first.end_frame();
    first.switch_to(&second);
    second.end_frame();
    let counted = |gl: &Session| (gl.last_frame().asked.state_changes, gl.last_frame().asked.redundant_calls);
    assert_eq!([counted(&first), counted(&second)], [(2, 1), (1, 0)]);
}

#[test]
fn contexts_on_many_threads_are_kept_apart() {
    let draw = |count: u32| {
        let gl = Session::new(Gles, Some(Optimize::ALL));
        let squares = Squares::new(&gl).warmed_up();
        for _ in 0..50 {
            squares.draw(0..count);
            gl.end_frame();
            assert_eq!((gl.last_frame().asked.draws, gl.last_frame().sent.draws), (count.into(), 1));
        }
    };
    std::thread::scope(|scope| {
        for count in 3..7 {
            scope.spawn(move || draw(count));
        }
    });
}

#[test]
fn a_recreated_context_starts_clean() {
    let profiler = Profiler::new();
    profiler.set_optimize(Optimize::ALL);
    for frame in 0..3 {
        let context = headless(Gles, SIZE);
        let gl = Gl::load(wrap(&profiler, context.loader()));
        gl.Enable(BLEND);
        gl.UseProgram(gl.link([VERTEX, FRAGMENT]).0);
        assert_eq!((gl.IsEnabled(BLEND), gl.GetError()), (1, NO_ERROR));
        profiler.end_frame();
        let stats = profiler.last_frame().unwrap();
        assert_eq!((stats.frame, stats.asked.redundant_calls), (frame, 0));
    }
}

#[test]
fn a_second_library_can_load_in_the_middle_of_a_batch() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        squares.draw(0..4);
        if let Some(profiler) = &gl.profiler {
            Gl::load(wrap(profiler, gl.context.loader()));
        }
        squares.draw(4..8);
    });
    assert_eq!(outcome.draws(), (8, 2));
}

#[test]
fn a_bind_after_a_wait_reaches_the_driver() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let texture = gl.texture(1);
        gl.ClientWaitSync(gl.FenceSync(SYNC_GPU_COMMANDS_COMPLETE, 0), SYNC_FLUSH_COMMANDS_BIT, u64::MAX);
        for _ in 0..2 {
            gl.BindTexture(TEXTURE_2D, texture);
        }
    });
    assert_eq!(outcome.calls("glBindTexture"), (3, 2));
}

#[test]
fn uniforms_parameters_and_buffers_that_another_context_sets_are_not_assumed() {
    same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        let set = |gl: &Session, value: f32, filter| {
            gl.UseProgram(squares.program);
            gl.Uniform4f(squares.tint, value, 1.0, 1.0, 1.0);
            gl.BindTexture(TEXTURE_2D, squares.texture);
            gl.TexParameteri(TEXTURE_2D, TEXTURE_MAG_FILTER, filter);
            gl.Finish();
        };
        set(gl, 1.0, LINEAR);
        let other = gl.share();
        set(&other, 0.0, NEAREST);
        other.BindBuffer(ARRAY_BUFFER, squares.buffer);
        other.BufferSubData(ARRAY_BUFFER, 0, 8, bytes_of(&[-1.0_f32; 2]));
        other.switch_to(gl);
        set(gl, 1.0, LINEAR);
        for _ in 0..3 {
            gl.DrawArrays(TRIANGLES, 0, 6);
        }
        Squares::new(gl);
        gl.BindBuffer(ARRAY_BUFFER, squares.buffer);
        gl.VertexAttribPointer(0, 2, FLOAT, 0, 0, offset(0));
        squares.draw(0..3);
    });
}

#[test]
fn a_name_that_another_context_deleted_is_bound_again() {
    with_environment(&[REUSED_NAMES], || {
        same_in_every_mode(Gles, |gl| {
            let squares = Squares::new(gl);
            let other = gl.share();
            other.DeleteTextures(1, &squares.texture);
            other.expect(other.texture(5), squares.texture);
            other.Finish();
            other.switch_to(gl);
            gl.BindTexture(TEXTURE_2D, squares.texture);
            squares.draw(0..3);
        });
    });
}

#[test]
fn binds_are_never_dropped_once_textures_can_share_storage() {
    let outcome = same_in_every_mode(Core, |gl| {
        let texture = gl.texture(1);
        gl.TextureView(generate(gl.GenTextures), TEXTURE_2D, texture, RGBA8, 0, 1, 0, 1);
        gl.observe(gl.GetError());
        for _ in 0..3 {
            gl.BindTexture(TEXTURE_2D, texture);
        }
    });
    assert_eq!(outcome.calls("glBindTexture"), (4, 4));
}

#[test]
fn a_null_stays_null_and_an_unregistered_function_is_a_barrier() {
    thread_local!(static DRIVER: std::cell::OnceCell<Gl> = const { std::cell::OnceCell::new() });
    type MadeUp = extern "system" fn(u32, f32, u64, u64, u64, u64, u64, u64, u64, f64) -> u64;
    extern "system" fn made_up(
        a: u32,
        b: f32,
        _: u64,
        _: u64,
        _: u64,
        _: u64,
        _: u64,
        _: u64,
        c: u64,
        d: f64,
    ) -> u64 {
        DRIVER.with(|gl| gl.get().unwrap().Disable(a));
        (f64::from(b) + d) as u64 + c
    }
    same_in_every_mode(Gles, |gl| {
        DRIVER.with(|driver| _ = driver.get_or_init(|| Gl::load(gl.context.loader())));
        let squares = Squares::new(gl).warmed_up();
        let loader = |name: &std::ffi::CStr| match name.to_bytes() {
            b"glMadeUp" => made_up as _,
            b"glBegin" => std::ptr::null(),
            _ => gl.context.loader()(name),
        };
        let load =
            |name| gl.profiler.as_ref().map_or_else(|| loader(name), |profiler| wrap(profiler, loader)(name));
        assert!(load(c"glBegin").is_null());
        let made_up: MadeUp = unsafe { std::mem::transmute(load(c"glMadeUp")) };
        gl.Enable(BLEND);
        squares.draw(0..3);
        gl.expect(made_up(BLEND, 1.5, 0, 0, 0, 0, 0, 0, 40, 0.5), 42);
        gl.Enable(BLEND);
        squares.draw(3..6);
    });
}

#[test]
fn state_set_behind_the_proxys_back_can_be_forgotten() {
    same_in_every_mode(Gles, |gl| {
        gl.Enable(BLEND);
        Gl::load(gl.context.loader()).Disable(BLEND);
        if let Some(profiler) = &gl.profiler {
            profiler.forget_state();
        }
        gl.Enable(BLEND);
        gl.expect(gl.IsEnabled(BLEND), 1);
    });
}

#[test]
fn after_a_loss_everything_is_forwarded() {
    thread_local!(static LOST: Cell<bool> = const { Cell::new(false) });
    extern "system" fn get_error() -> u32 {
        if LOST.get() { CONTEXT_LOST } else { NO_ERROR }
    }
    let gl = Session::with_stand_ins(Gles, Some(Optimize::ALL), &[(c"glGetError", get_error as _)]);
    let squares = Squares::new(&gl).warmed_up();
    squares.draw(0..3);
    LOST.set(true);
    assert_eq!(gl.GetError(), CONTEXT_LOST);
    gl.end_frame();
    gl.Enable(BLEND);
    gl.Enable(BLEND);
    squares.draw(0..3);
    gl.end_frame();
    assert_eq!(gl.last_frame().sent, gl.last_frame().asked);
}

#[test]
fn the_proxys_objects_give_way_to_names_that_the_program_invents() {
    same_in_every_mode(Compat, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.expect((1..20).filter(|&name| gl.IsQuery(name) != 0).count(), 0);
        for name in squares.buffer + 1..20 {
            squares.draw(0..3);
            gl.expect(gl.IsBuffer(name), 0);
            squares.draw(0..3);
            gl.BindBuffer(ARRAY_BUFFER, name);
            let mut size = -1;
            gl.GetBufferParameteriv(ARRAY_BUFFER, BUFFER_SIZE, &mut size);
            gl.expect(size, 0);
        }
    });
}

#[test]
fn calls_keep_working_after_the_profiler_is_dropped() {
    same_in_every_mode(Gles, |gl| {
        let profiler = gl.profiler.as_ref().map(|_| Profiler::new());
        let driver = gl.context.loader();
        if let Some(profiler) = &profiler {
            profiler.set_optimize(Optimize::ALL);
            Gl::load(wrap(profiler, &driver));
        }
        let squares = Squares::new(gl);
        squares.draw(0..4);
        drop(profiler);
        squares.draw(4..8);
        gl.observe(Gl::load(driver).pixels(SIZE));
    });
}

#[test]
fn the_state_check_names_what_was_set_behind_the_proxys_back() {
    let gl = Session::new(Gles, Some(Optimize::OFF));
    gl.DepthFunc(GREATER);
    Gl::load(gl.context.loader()).DepthFunc(EQUAL);
    let profiler = gl.profiler.as_ref().unwrap();
    let differences = profiler.check_state();
    assert!(matches!(&differences[..], [only] if only.contains("DEPTH_FUNC")), "{differences:?}");
    profiler.forget_state();
    assert_eq!(profiler.check_state(), [""; 0]);
}
