//! Runs one script natively and through the proxy in every mode, and compares all that it observes.

use std::cell::RefCell;
use std::ffi::CStr;
use std::fmt::Debug;
use std::ops::{Deref, Range};
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use glow::*;
use glowscope::trace::RecordOptions;
use glowscope::{BreakReason, FrameDetail, FrameStats, GlApi, Headless, HeadlessBuilder, Optimize, Profiler};

use crate::call_log::log;
use crate::raw::{Gl, Pointer, generate, offset};

pub const SIZE: [u32; 2] = [64, 64];
pub const MODES: [Optimize; 5] =
    [Optimize::OFF, Optimize::CACHE, Optimize::BATCH, Optimize::CACHE_AND_BATCH, Optimize::ALL];
pub const TRUE_GLES2: (&str, &str) = ("MESA_GLES_VERSION_OVERRIDE", "2.0");
/// Mesa cannot turn that extension off alone, so [`driver`] hides it.
pub const NO_VERTEX_ARRAYS: (&str, &str) = ("GLOWSCOPE_TEST_NO_VERTEX_ARRAYS", "1");
pub const REUSED_NAMES: (&str, &str) = ("force_gl_names_reuse", "true");

pub fn headless(api: GlApi, size: [u32; 2]) -> Headless {
    cleared(Headless::builder(api, size))
}

pub fn headless_without_depth(api: GlApi, size: [u32; 2]) -> Headless {
    cleared(Headless::builder(api, size).depth_bits(0).stencil_bits(0))
}

fn cleared(builder: HeadlessBuilder) -> Headless {
    let context = builder.build().unwrap_or_else(|error| panic!("{error}"));
    let unwrapped = Gl::load(context.loader());
    unwrapped.Clear(COLOR_BUFFER_BIT | DEPTH_BUFFER_BIT | STENCIL_BUFFER_BIT);
    context
}

/// `loader` must be that of the context which is current.
pub fn wrap<L: Fn(&CStr) -> Pointer>(
    profiler: &Profiler,
    loader: L,
) -> impl FnMut(&CStr) -> Pointer + use<L> {
    unsafe { profiler.wrap(loader) }
}

/// A context's loader, as the tests see it.
pub fn driver(context: &Headless) -> impl Fn(&CStr) -> Pointer + use<> {
    static GET_STRING: OnceLock<extern "system" fn(u32) -> Pointer> = OnceLock::new();
    extern "system" fn get_string(name: u32) -> Pointer {
        if name == EXTENSIONS {
            c"GL_OES_element_index_uint".as_ptr().cast()
        } else {
            GET_STRING.get().unwrap()(name)
        }
    }
    let (loader, hides) = (context.loader(), std::env::var(NO_VERTEX_ARRAYS.0).is_ok());
    GET_STRING.get_or_init(|| Gl::load(&loader).GetString);
    move |name| if hides && name == c"glGetString" { get_string as Pointer } else { loader(name) }
}

/// Mesa reads its settings once, so a test that needs others runs again in a process of its own.
pub fn with_environment(variables: &[(&str, &str)], test: impl FnOnce()) {
    if variables.iter().all(|(name, value)| std::env::var(name).as_deref() == Ok(value)) {
        return test();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &name])
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && printed.contains("1 passed"),
        "{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// Where it was made and its text, and any pixels.
pub type Observation = (String, Vec<u8>);

/// One context, with or without the proxy.
pub struct Session {
    gl: Gl,
    pub api: GlApi,
    pub context: Headless,
    pub profiler: Option<Profiler>,
    observed: RefCell<Vec<Observation>>,
}

impl Deref for Session {
    type Target = Gl;

    fn deref(&self) -> &Gl {
        &self.gl
    }
}

impl Session {
    /// `None` is without the proxy.
    pub fn new(api: GlApi, optimize: Option<Optimize>) -> Self {
        Self::with_stand_ins(api, optimize, &[])
    }

    /// Through the proxy, with a trace being recorded from the start.
    pub fn recorded(api: GlApi, path: &Path, frames: Range<u64>) -> Self {
        Self::recorded_with_stand_ins(api, path, frames, &[])
    }

    pub fn recorded_with_stand_ins(
        api: GlApi,
        path: &Path,
        frames: Range<u64>,
        stand_ins: &[(&CStr, Pointer)],
    ) -> Self {
        let profiler = Profiler::new();
        profiler.record(path, RecordOptions { frames, ..Default::default() }).unwrap();
        Self::on(api, headless(api, SIZE), Some(profiler), stand_ins)
    }

    /// With some of the driver's functions replaced, to play a driver that behaves in another way.
    pub fn with_stand_ins(api: GlApi, optimize: Option<Optimize>, stand_ins: &[(&CStr, Pointer)]) -> Self {
        Self::on_context(api, headless(api, SIZE), optimize, stand_ins)
    }

    /// `context` must be current.
    pub fn on_context(
        api: GlApi,
        context: Headless,
        optimize: Option<Optimize>,
        stand_ins: &[(&CStr, Pointer)],
    ) -> Self {
        let profiler = optimize.map(|_| Profiler::new());
        let session = Self::on(api, context, profiler, stand_ins);
        session.set_optimize(optimize.unwrap_or_default());
        session
    }

    fn on(api: GlApi, context: Headless, profiler: Option<Profiler>, stand_ins: &[(&CStr, Pointer)]) -> Self {
        // The scripts are too short for merging to pay.
        if let Some(profiler) = &profiler {
            profiler.set_eager(true);
        }
        let driver = driver(&context);
        let loader = |name: &CStr| {
            stand_ins.iter().find(|(its, _)| *its == name).map_or_else(|| driver(name), |found| found.1)
        };
        let gl = match &profiler {
            Some(profiler) => Gl::load(wrap(profiler, loader)),
            None => Gl::load(loader),
        };
        Self { gl, api, context, profiler, observed: RefCell::default() }
    }

    /// A second context with the same objects and settings, which is left current.
    pub fn share(&self) -> Self {
        self.flush_proxy();
        let shared = Self::on(
            self.api,
            self.context.share().unwrap(),
            self.profiler.as_ref().map(Profiler::sharing),
            &[],
        );
        if let Some(profiler) = &self.profiler {
            shared.set_optimize(profiler.optimize());
        }
        shared
    }

    pub fn switch_to(&self, other: &Self) {
        self.flush_proxy();
        log(|| "// the other context is made current".into());
        other.context.make_current().unwrap();
        if let Some(profiler) = &other.profiler {
            profiler.make_current();
        }
    }

    fn flush_proxy(&self) {
        if let Some(profiler) = &self.profiler {
            profiler.flush();
        }
    }

    pub fn set_optimize(&self, optimize: Optimize) {
        log(|| format!("// optimize: {optimize}"));
        if let Some(profiler) = &self.profiler {
            profiler.set_optimize(optimize);
        }
    }

    pub fn end_frame(&self) {
        log(|| "// the frame ends".into());
        if let Some(profiler) = &self.profiler {
            profiler.end_frame();
        }
    }

    pub fn last_frame(&self) -> FrameStats {
        self.profiler.as_ref().unwrap().last_frame().unwrap()
    }

    /// Notes something that must be the same in every mode.
    #[track_caller]
    pub fn observe(&self, value: impl Debug) {
        self.observed
            .borrow_mut()
            .push((format!("{}: {value:?}", std::panic::Location::caller()), Vec::new()));
    }

    /// Checks a value in every mode, the native one included, which shows that the script does what it means to.
    #[track_caller]
    pub fn expect<T: PartialEq + Debug>(&self, value: T, expected: T) {
        assert_eq!(value, expected, "with {:?}", self.profiler.as_ref().map(Profiler::optimize));
    }

    #[track_caller]
    pub fn expect_error(&self, error: u32) {
        self.expect(self.GetError(), error);
    }

    #[track_caller]
    pub fn observe_pixels(&self) {
        self.observed.borrow_mut().push((std::panic::Location::caller().to_string(), self.pixels(SIZE)));
    }

    /// Ends the script, and gives all that it observed.
    pub fn finish(self) -> (Vec<Observation>, Vec<FrameStats>, FrameDetail) {
        self.end_frame();
        let seen =
            self.profiler.as_ref().map(|profiler| (profiler.frames_since(0), profiler.last_frame_detail()));
        // Read behind the proxy's back, as the window system would.
        let unwrapped = Gl::load(self.context.loader());
        self.observe(unwrapped.GetError());
        unwrapped.BindFramebuffer(FRAMEBUFFER, 0);
        self.observed.borrow_mut().push(("the last frame".into(), unwrapped.pixels(SIZE)));
        let (frames, detail) = seen.unwrap_or_default();
        (self.observed.into_inner(), frames, detail)
    }
}

pub fn first_difference(native: &[Observation], proxied: &[Observation]) -> Option<String> {
    for ((native_text, native_pixels), (text, pixels)) in native.iter().zip(proxied) {
        if native_text != text {
            return Some(format!("{native_text} became {text}"));
        }
        let gaps: Vec<u8> =
            native_pixels.iter().zip(pixels).map(|(a, b)| a.abs_diff(*b)).filter(|&gap| gap > 0).collect();
        if let Some(largest) = gaps.iter().max() {
            return Some(format!("{text}: {} values differ, by up to {largest}", gaps.len()));
        }
    }
    if native.len() != proxied.len() {
        return Some(format!("{} observations became {}", native.len(), proxied.len()));
    }
    None
}

pub fn assert_same(native: &[Observation], proxied: &[Observation], what: impl Debug) {
    if let Some(difference) = first_difference(native, proxied) {
        panic!("{difference}, with {what:?}");
    }
}

/// The last frame of a script with every optimisation on.
pub struct Outcome {
    pub frame: FrameStats,
    pub detail: FrameDetail,
}

impl Outcome {
    /// The calls to a function that were made, and those that reached the driver.
    pub fn calls(&self, function: &str) -> (u64, u64) {
        let count = self.detail.functions.get(function).copied().unwrap_or_default();
        (count.asked, count.sent)
    }

    pub fn draws(&self) -> (u64, u64) {
        (self.frame.asked.draws, self.frame.sent.draws)
    }

    #[track_caller]
    pub fn assert_unmerged_for(&self, reason: BreakReason) {
        assert_eq!(self.frame.sent.draws, self.frame.asked.draws);
        assert!(self.detail.breaks.contains_key(&reason), "{:?}", self.detail.breaks);
    }
}

/// Checks that a script observes and draws the same natively and in every mode, and is counted the same in each.
pub fn same_in_every_mode(api: GlApi, script: impl Fn(&Session)) -> Outcome {
    let run = |optimize| {
        let session = Session::new(api, optimize);
        script(&session);
        session.finish()
    };
    let (native, ..) = run(None);
    let mut runs = MODES.map(|mode| run(Some(mode)));
    for (mode, (observed, frames, _)) in MODES.iter().zip(&runs) {
        assert_same(&native, observed, mode);
        let asked = |frames: &[FrameStats]| frames.iter().map(|frame| frame.asked).collect::<Vec<_>>();
        assert_eq!(asked(frames), asked(&runs[0].1), "with {mode}");
    }
    let (_, frames, detail) = &mut runs[MODES.len() - 1];
    Outcome { frame: frames.pop().unwrap(), detail: std::mem::take(detail) }
}

pub const VERTEX: &str = "#version 100
attribute vec2 position;
uniform vec2 place;
varying vec2 uv;
void main() { uv = position; gl_Position = vec4(position * 0.4 + place, 0.0, 1.0); }";

pub const FRAGMENT: &str = "#version 100
precision mediump float;
uniform vec4 tint;
uniform sampler2D image;
varying vec2 uv;
void main() { gl_FragColor = texture2D(image, uv) * tint; }";

pub const SQUARE: [[f32; 2]; 6] = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]];

/// A program, a buffer and a texture, all bound, with which a script draws squares.
pub struct Squares<'a> {
    gl: &'a Session,
    pub program: u32,
    pub shaders: [u32; 2],
    pub buffer: u32,
    pub texture: u32,
    pub place: i32,
    pub tint: i32,
}

impl<'a> Squares<'a> {
    pub fn new(gl: &'a Session) -> Self {
        Self::with_shaders(gl, [VERTEX, FRAGMENT])
    }

    pub fn with_shaders(gl: &'a Session, sources: [&str; 2]) -> Self {
        if gl.api == GlApi::Core {
            gl.BindVertexArray(generate(gl.GenVertexArrays));
        }
        let (program, shaders) = gl.link(sources);
        gl.UseProgram(program);
        let buffer = gl.buffer(ARRAY_BUFFER, &SQUARE);
        gl.EnableVertexAttribArray(0);
        gl.VertexAttribPointer(0, 2, FLOAT, 0, 0, offset(0));
        gl.Clear(COLOR_BUFFER_BIT);
        gl.Enable(BLEND);
        gl.BlendFunc(SRC_ALPHA, ONE_MINUS_SRC_ALPHA);
        let [place, tint] = ["place", "tint"].map(|name| gl.location(program, name));
        Self { gl, program, shaders, buffer, texture: gl.texture(1), place, tint }
    }

    /// Sets the place and tint of square `number`. Neighbours overlap.
    pub fn prepare(&self, number: u32) {
        let step = number as f32;
        self.gl.Uniform2f(self.place, (step * 0.23) % 1.6 - 1.0, (step * 0.17) % 1.6 - 1.0);
        self.gl.Uniform4f(self.tint, 1.0, (step * 0.31) % 1.0, 0.7, 0.8);
    }

    pub fn draw(&self, numbers: impl IntoIterator<Item = u32>) {
        for number in numbers {
            self.prepare(number);
            self.gl.DrawArrays(TRIANGLES, 0, 6);
        }
    }

    /// Draws a frame, so that the next has its variant, and its counts are free of set-up.
    pub fn warmed_up(self) -> Self {
        self.draw(0..3);
        self.gl.end_frame();
        self
    }
}
