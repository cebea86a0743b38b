//! GPU timing, which the program's own queries must not notice.

use std::cell::Cell;
use std::sync::OnceLock;

use glow::*;
use glowscope::GlApi::{self, Core, Gles};
use glowscope::Optimize;

use crate::raw::{Gl, Pointer, generate};
use crate::session::*;

const GPU_DISJOINT: u32 = 0x8FBB;

thread_local!(static DISJOINT: Cell<bool> = const { Cell::new(false) });
static DRIVER: OnceLock<Gl> = OnceLock::new();

/// llvmpipe is timed by timestamps, so another name is what shows how other drivers are timed.
extern "system" fn get_string(name: u32) -> Pointer {
    if name == RENDERER { c"a GPU".as_ptr().cast() } else { DRIVER.get().unwrap().GetString(name) }
}

extern "system" fn get_integer(name: u32, to: *mut i32) {
    if name == GPU_DISJOINT {
        unsafe { *to = DISJOINT.replace(false).into() }
    } else {
        DRIVER.get().unwrap().GetIntegerv(name, to)
    }
}

struct Timed(Session);

impl std::ops::Deref for Timed {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}

/// llvmpipe writes to freed memory if a context goes while an elapsed-time query runs, which only this disguise starts.
impl Drop for Timed {
    fn drop(&mut self) {
        self.end_frame();
        Gl::load(self.context.loader()).Finish();
    }
}

fn on_a_gpu(api: GlApi) -> Timed {
    let loader = headless(api, SIZE).loader();
    DRIVER.get_or_init(|| Gl::load(loader));
    let stand_ins = [(c"glGetString", get_string as _), (c"glGetIntegerv", get_integer as _)];
    Timed(Session::with_stand_ins(api, Some(Optimize::OFF), &stand_ins))
}

/// Draws a frame with `during` in it, and gives its GPU time.
fn timed_frame(gl: &Session, squares: &Squares, during: impl FnOnce()) -> Option<f64> {
    squares.draw(0..20);
    during();
    gl.end_frame();
    Gl::load(gl.context.loader()).Finish();
    gl.profiler.as_ref().unwrap().flush();
    gl.last_frame().gpu_ms
}

#[test]
fn frames_get_a_gpu_time_unless_it_is_turned_off() {
    for gl in [|| on_a_gpu(Gles), || on_a_gpu(Core), || Timed(Session::new(Gles, Some(Optimize::OFF)))] {
        let gl = gl();
        let squares = Squares::new(&gl).warmed_up();
        assert!(timed_frame(&gl, &squares, || {}).is_some_and(|time| time > 0.0));
        gl.profiler.as_ref().unwrap().set_gpu_timing(false);
        assert_eq!(timed_frame(&gl, &squares, || {}), None);
    }
}

#[test]
fn the_programs_own_timer_has_the_target_to_itself() {
    let gl = on_a_gpu(Core);
    let (squares, query) = (Squares::new(&gl).warmed_up(), generate(gl.GenQueries));
    let current = || {
        let mut current = -1;
        gl.GetQueryiv(TIME_ELAPSED, CURRENT_QUERY, &mut current);
        current as u32
    };
    assert_eq!(timed_frame(&gl, &squares, || assert_eq!(current(), 0)), None);
    timed_frame(&gl, &squares, || gl.EndQuery(TIME_ELAPSED));
    gl.expect_error(INVALID_OPERATION);
    timed_frame(&gl, &squares, || gl.BeginQuery(TIME_ELAPSED, query));
    timed_frame(&gl, &squares, || assert_eq!(current(), query));
    timed_frame(&gl, &squares, || gl.EndQuery(TIME_ELAPSED));
    gl.expect_error(NO_ERROR);
    assert!(timed_frame(&gl, &squares, || {}).is_some());
}

#[test]
fn both_the_proxy_and_the_program_see_a_disjoint_event() {
    let gl = on_a_gpu(Gles);
    let squares = Squares::new(&gl).warmed_up();
    assert_eq!(timed_frame(&gl, &squares, || DISJOINT.set(true)), None);
    assert_eq!([(); 2].map(|()| gl.integer(GPU_DISJOINT)), [1, 0]);
    assert_eq!(
        timed_frame(&gl, &squares, || (DISJOINT.set(true), assert_eq!(gl.integer(GPU_DISJOINT), 1)).0),
        None
    );
}

#[test]
fn a_bound_query_buffer_is_neither_written_nor_unbound() {
    let gl = on_a_gpu(Core);
    let squares = Squares::new(&gl).warmed_up();
    let buffer = gl.buffer(QUERY_BUFFER, &[0_u8; 16]);
    assert!(timed_frame(&gl, &squares, || {}).is_some());
    assert_eq!((gl.integer(QUERY_BUFFER_BINDING), gl.GetError()), (buffer, NO_ERROR));
}

#[test]
fn a_counter_with_no_bits_gives_no_time() {
    extern "system" fn no_bits(_target: u32, _name: u32, to: *mut i32) {
        unsafe { *to = 0 };
    }
    let gl = Session::with_stand_ins(Core, Some(Optimize::OFF), &[(c"glGetQueryiv", no_bits as _)]);
    assert_eq!(timed_frame(&gl, &Squares::new(&gl), || {}), None);
}
