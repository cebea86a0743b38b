//! Recovery from a panic in the proxy. Only a test inside the crate can damage a pipeline so as to cause one.

use glow::HasContext;

use crate::gl::{Row, Value};
use crate::headless::Headless;
use crate::intercept::{Context, Profiler};
use crate::record::Inspect;
use crate::state::Knowledge;
use crate::stats::Optimize;
use crate::surfaces::GlApi;

/// With no program in use, setting it raises an error, which shows that the call has reached the driver.
const LOCATION: glow::NativeUniformLocation = glow::NativeUniformLocation(0);

/// Makes the program in use one that the shadow state does not have.
fn damage_state() {
    // SAFETY: each test's context is current.
    unsafe {
        Context::with_current(|pipeline| {
            let (state, _) = pipeline.inspect().settled().unwrap();
            let cell = &mut state[Row::PROGRAM.slot()];
            (cell.value, cell.knowledge) = (Value::indexed(1, 1 << 20), Knowledge::Set);
        })
    }
}

/// Checks that `provoke` panics inside the proxy, and that the program carries on with a proxy that only forwards.
fn survives(provoke: impl Fn(&glow::Context)) {
    let (context, profiler) = (Headless::new(GlApi::Gles, [8, 8]).unwrap(), Profiler::new());
    profiler.set_optimize(Optimize::CACHE_AND_BATCH);
    // SAFETY: the context is current, and no call takes a pointer.
    unsafe {
        let gl = glow::Context::from_loader_function_cstr(profiler.wrap(context.loader()));
        let unwrapped = glow::Context::from_loader_function_cstr(context.loader());
        for _ in 0..2 {
            gl.enable(glow::BLEND);
            gl.uniform_1_f32(Some(&LOCATION), 1.0);
            assert_eq!(gl.get_error(), glow::INVALID_OPERATION);
        }
        profiler.end_frame();
        provoke(&gl);

        // A working cache would drop this repeat.
        unwrapped.disable(glow::BLEND);
        gl.enable(glow::BLEND);
        assert!(unwrapped.is_enabled(glow::BLEND));
        profiler.end_frame();
        assert_eq!((profiler.frames_since(0).len(), gl.get_error()), (1, glow::NO_ERROR));
    }
}

#[test]
fn a_call_that_panics_on_the_fast_path_reaches_the_driver() {
    survives(|gl| {
        damage_state();
        // SAFETY: the context is current.
        unsafe {
            gl.uniform_1_f32(Some(&LOCATION), 1.0);
            assert_eq!(gl.get_error(), glow::INVALID_OPERATION);
        }
    });
}

#[test]
fn a_call_that_panics_on_the_slow_path_reaches_the_driver() {
    survives(|gl| {
        damage_state();
        // SAFETY: the context is current. A command's first call takes the slow path.
        unsafe {
            gl.uniform_1_i32(Some(&LOCATION), 1);
            assert_eq!(gl.get_error(), glow::INVALID_OPERATION);
        }
    });
}

#[test]
fn a_panic_outside_a_call_is_contained() {
    // SAFETY: the context is current.
    survives(|_| unsafe { Context::with_current(|_| panic!("a fault in the proxy")) });
}
