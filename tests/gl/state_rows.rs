//! One test for each kind of row in `src/gl/state.txt`. A new row adds a line to the list at the end.

use std::ffi::{CStr, CString};

use glow::*;
use glowscope::GlApi::{self, Compat, Core, Gles};
use glowscope::trace::RecordOptions;
use glowscope::{Optimize, Profiler};

use crate::cli::{column, succeed};
use crate::raw::{Gl, Pointer, bytes_of, generate};
use crate::session::*;

/// What `cache` does with a call that repeats the current value.
#[derive(Clone, Copy, PartialEq)]
enum Repeat {
    Dropped,
    /// The row cannot prove that the call is valid.
    Forwarded,
}

/// The names that every context here has: a bound texture, sampler, buffer and vertex array.
const TEXTURE_NAME: u32 = 1;
const SAMPLER_NAME: u32 = 1;
const BUFFER_NAME: u32 = 1;
const ARRAY_NAME: u32 = 1;

fn make_objects(gl: &Gl) {
    let names = [gl.texture(0), generate(gl.GenSamplers), gl.buffer(ARRAY_BUFFER, &[0_u8; 512])];
    assert_eq!(names, [TEXTURE_NAME, SAMPLER_NAME, BUFFER_NAME]);
    gl.BindSampler(1, SAMPLER_NAME);
    gl.BindVertexArray(generate(gl.GenVertexArrays));
    assert_eq!(gl.integer(VERTEX_ARRAY_BINDING), ARRAY_NAME);
}

/// Checks that repeats of a call are counted and cached, that the driver agrees with the shadow state, and that a
/// recording which starts later restores the value.
fn check_row(api: GlApi, repeat: Repeat, function: &str, call: impl Fn(Pointer)) {
    let (folder, context, profiler) = (tempfile::tempdir().unwrap(), headless(api, SIZE), Profiler::new());
    let options = RecordOptions { frames: 2..3, ..Default::default() };
    profiler.record(folder.path().join("a.gltrace"), options).unwrap();
    profiler.set_optimize(Optimize::CACHE);
    let mut loader = wrap(&profiler, context.loader());
    let (gl, address) = (Gl::load(|name: &CStr| loader(name)), loader(&CString::new(function).unwrap()));
    make_objects(&gl);
    profiler.end_frame();

    for _ in 0..3 {
        call(address);
    }
    profiler.end_frame();
    assert_eq!((gl.GetError(), profiler.check_state()), (NO_ERROR, vec![]));
    assert_eq!(profiler.last_frame().unwrap().asked.redundant_calls, 2);
    let sent = profiler.last_frame_detail().functions[function].sent;
    assert_eq!(sent, if repeat == Repeat::Dropped { 1 } else { 3 });

    call(address);
    profiler.end_frame();
    drop((loader, profiler));
    succeed(folder.path(), "replay a.gltrace --headless --csv a.csv", &[]);
    let repeats = column(&folder.path().join("a.csv"), "redundant_calls");
    assert_eq!(repeats, [1], "the snapshot lacks it");
}

macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}

macro_rules! rows {
    ($($test:ident: $api:expr, $repeat:ident, $function:ident($($argument:expr),*);)*) => {
        $(#[test]
        fn $test() {
            check_row($api, Repeat::$repeat, stringify!($function), |address| {
                let function: extern "system" fn($(inferred!($argument)),*) = unsafe { std::mem::transmute(address) };
                function($($argument),*)
            });
        })*
    };
}

const FLAT: u32 = 0x1D00;
const FOG_DENSITY: u32 = 0x0B62;
const LIGHT1: u32 = 0x4001;
const DIFFUSE: u32 = 0x1201;
const SHININESS: u32 = 0x1601;
const TEXTURE_ENV: u32 = 0x2300;
const TEXTURE_ENV_MODE: u32 = 0x2200;
const NORMAL_ARRAY: u32 = 0x8075;
static COLOR: [f32; 4] = [0.25, 0.5, 0.75, 1.0];
static MATRIX: [f32; 16] = [2.0, 0.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 0.0, 2.0, 0.0, 1.0, 0.0, 0.0, 1.0];

rows! {
    shade_model: Compat, Dropped, glShadeModel(FLAT);
    capability: Gles, Dropped, glEnable(POLYGON_OFFSET_FILL);
    indexed_capability: Core, Forwarded, glEnablei(BLEND, 1_u32);
    blend_factors: Gles, Dropped, glBlendFunc(SRC_ALPHA, ONE);
    indexed_color_mask: Core, Forwarded, glColorMaski(2_u32, 1_u8, 0_u8, 1_u8, 0_u8);
    one_faces_stencil: Gles, Dropped, glStencilOpSeparate(BACK, KEEP, INCR, DECR);
    both_faces_stencil: Gles, Dropped, glStencilFunc(LESS, 1_i32, 0x0F_u32);
    pixel_store: Gles, Dropped, glPixelStorei(UNPACK_ALIGNMENT, 1_i32);
    attribute_constant: Gles, Forwarded, glVertexAttrib4f(3_u32, 0.5_f32, 0.0_f32, 1.0_f32, 1.0_f32);
    attribute_pointer: Core, Dropped, glVertexAttribPointer(2_u32, 3_i32, FLOAT, 0_u8, 20_i32, 8_usize);
    named_attribute: Core, Forwarded, glEnableVertexArrayAttrib(ARRAY_NAME, 2_u32);
    separate_format: Core, Forwarded, glVertexAttribFormat(1_u32, 2_i32, SHORT, 1_u8, 4_u32);
    float_texture_parameter: Gles, Dropped, glTexParameterf(TEXTURE_2D, TEXTURE_WRAP_S, CLAMP_TO_EDGE as f32);
    named_texture_parameter: Core, Dropped, glTextureParameteri(TEXTURE_NAME, TEXTURE_MAG_FILTER, NEAREST);
    sampler_parameter: Core, Dropped, glSamplerParameteri(SAMPLER_NAME, TEXTURE_WRAP_T, MIRRORED_REPEAT);
    high_texture_unit: Core, Dropped, glBindTextureUnit(70_u32, TEXTURE_NAME);
    buffer_range: Core, Dropped, glBindBufferRange(UNIFORM_BUFFER, 3_u32, BUFFER_NAME, 256_isize, 64_isize);
    alpha_test: Compat, Dropped, glAlphaFunc(GREATER, 0.5_f32);
    current_color: Compat, Forwarded, glColor4f(0.5_f32, 0.25_f32, 1.0_f32, 1.0_f32);
    fog: Compat, Forwarded, glFogf(FOG_DENSITY, 0.5_f32);
    light: Compat, Forwarded, glLightfv(LIGHT1, DIFFUSE, bytes_of(&COLOR));
    material: Compat, Forwarded, glMaterialf(FRONT_AND_BACK, SHININESS, 8.0_f32);
    texture_environment: Compat, Dropped, glTexEnvi(TEXTURE_ENV, TEXTURE_ENV_MODE, REPLACE);
    client_array: Compat, Dropped, glEnableClientState(NORMAL_ARRAY);
    loaded_matrix: Compat, Forwarded, glLoadMatrixf(bytes_of(&MATRIX));
}
