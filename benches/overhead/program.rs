//! The naive sprite program that every tool is measured on: 500 sprites, 6 textures in random order, 4 blend runs.

use std::ffi::{CStr, c_void};
use std::time::{Duration, Instant};

use glow::HasContext;
use glowscope::{GlApi, Headless, Input, Overlay, Profiler};

pub const SPRITES: usize = 500;
pub const CALLS_PER_FRAME: usize = SPRITES * 12 + 1;
const WARM_UP_FRAMES: usize = 60;

const VERTEX: &str = "attribute vec4 corner; uniform mat4 transform; varying vec2 uv;
    void main() { uv = corner.zw; gl_Position = transform * vec4(corner.xy, 0.0, 1.0); }";
const FRAGMENT: &str = "precision mediump float; uniform sampler2D image; uniform vec4 tint; varying vec2 uv;
    void main() { gl_FragColor = texture2D(image, uv) * tint; }";
const SQUARE: [[f32; 4]; 4] =
    [[0.0, 0.0, 0.0, 0.0], [1.0, 0.0, 1.0, 0.0], [0.0, 1.0, 0.0, 1.0], [1.0, 1.0, 1.0, 1.0]];

struct Sprites {
    gl: glow::Context,
    program: glow::Program,
    buffer: glow::Buffer,
    textures: Vec<glow::Texture>,
    locations: [Option<glow::UniformLocation>; 3],
    /// Each sprite's texture, place and tint.
    sprites: Vec<(usize, [f32; 2], [f32; 4])>,
}

impl Sprites {
    unsafe fn new(loader: impl FnMut(&CStr) -> *const c_void) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        // SAFETY: the caller's context is current.
        unsafe {
            let gl = glow::Context::from_loader_function_cstr(loader);
            let program = gl.create_program().unwrap();
            for (stage, source) in [(glow::VERTEX_SHADER, VERTEX), (glow::FRAGMENT_SHADER, FRAGMENT)] {
                let shader = gl.create_shader(stage).unwrap();
                gl.shader_source(shader, source);
                gl.compile_shader(shader);
                gl.attach_shader(program, shader);
            }
            gl.link_program(program);
            let buffer = gl.create_buffer().unwrap();
            gl.bind_buffer(glow::ARRAY_BUFFER, Some(buffer));
            gl.buffer_data_u8_slice(glow::ARRAY_BUFFER, bytemuck::cast_slice(&SQUARE), glow::STATIC_DRAW);
            let textures = [16, 32, 64, 48, 24, 128].map(|side| {
                let texture = gl.create_texture().unwrap();
                let pixels: Vec<u8> = (0..side * side * 4).map(|_| random.u8(..)).collect();
                gl.bind_texture(glow::TEXTURE_2D, Some(texture));
                let data = glow::PixelUnpackData::Slice(Some(&pixels));
                gl.tex_image_2d(
                    glow::TEXTURE_2D,
                    0,
                    glow::RGBA as i32,
                    side,
                    side,
                    0,
                    glow::RGBA,
                    glow::UNSIGNED_BYTE,
                    data,
                );
                gl.tex_parameter_i32(glow::TEXTURE_2D, glow::TEXTURE_MIN_FILTER, glow::LINEAR as i32);
                texture
            });
            let sprites = (0..SPRITES).map(|_| {
                (
                    random.usize(..6),
                    [(); 2].map(|()| random.f32() * 1.9 - 1.0),
                    [(); 4].map(|()| random.f32()),
                )
            });
            let locations = ["image", "transform", "tint"].map(|name| gl.get_uniform_location(program, name));
            Self { gl, program, buffer, textures: textures.into(), locations, sprites: sprites.collect() }
        }
    }

    unsafe fn draw(&self, frame: usize) {
        let (gl, [image, transform, tint]) = (&self.gl, &self.locations);
        // SAFETY: the caller's context is current.
        unsafe {
            gl.clear(glow::COLOR_BUFFER_BIT);
            for (at, &(texture, [x, y], color)) in self.sprites.iter().enumerate() {
                let x = x + frame as f32 * 1e-4 * color[0];
                gl.use_program(Some(self.program));
                gl.enable(glow::BLEND);
                gl.blend_func(
                    glow::SRC_ALPHA,
                    if (at / (SPRITES / 4)).is_multiple_of(2) {
                        glow::ONE_MINUS_SRC_ALPHA
                    } else {
                        glow::ONE
                    },
                );
                gl.active_texture(glow::TEXTURE0);
                gl.bind_texture(glow::TEXTURE_2D, Some(self.textures[texture]));
                gl.uniform_1_i32(image.as_ref(), 0);
                let matrix = [0.05, 0.0, 0.0, 0.0, 0.0, 0.09, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, x, y, 0.0, 1.0];
                gl.uniform_matrix_4_f32_slice(transform.as_ref(), false, &matrix);
                gl.uniform_4_f32_slice(tint.as_ref(), &color);
                gl.bind_buffer(glow::ARRAY_BUFFER, Some(self.buffer));
                gl.enable_vertex_attrib_array(0);
                gl.vertex_attrib_pointer_f32(0, 4, glow::FLOAT, false, 0, 0);
                gl.draw_arrays(glow::TRIANGLE_STRIP, 0, 4);
            }
        }
    }
}

/// Draws `frames` frames, and gives their mean time in nanoseconds, so that work on other threads counts too.
pub fn run(frames: usize, profiler: Option<&Profiler>) -> f64 {
    let context = Headless::new(GlApi::Gles, [1280, 720]).unwrap();
    // SAFETY: the context was just made current.
    unsafe {
        let sprites = profiler.map_or_else(
            || Sprites::new(context.loader()),
            |profiler| Sprites::new(profiler.wrap(context.loader())),
        );
        let mut started = Instant::now();
        for frame in 0..WARM_UP_FRAMES + frames {
            if frame == WARM_UP_FRAMES {
                started = Instant::now();
            }
            sprites.draw(frame);
            profiler.into_iter().for_each(Profiler::end_frame);
            context.swap().unwrap();
        }
        started.elapsed().as_nanos() as f64 / frames as f64
    }
}

/// The mean time of painting the overlay at 60 frames a second, in nanoseconds, while it compares two settings.
pub fn paint_overlay() -> f64 {
    const FRAMES: usize = 240;
    let (context, profiler) = (Headless::new(GlApi::Gles, [1280, 720]).unwrap(), Profiler::new());
    // SAFETY: the context was just made current.
    unsafe {
        let sprites = Sprites::new(profiler.wrap(context.loader()));
        let mut overlay = Overlay::new(&profiler, context.loader()).unwrap();
        overlay.input(Input::Key('a'));
        let times = (0..WARM_UP_FRAMES + FRAMES).map(|frame| {
            std::thread::sleep(Duration::from_millis(16));
            sprites.draw(frame);
            profiler.end_frame();
            let started = Instant::now();
            overlay.paint([1280, 720], 1.0);
            (started.elapsed(), context.swap().unwrap()).0
        });
        times.collect::<Vec<_>>()[WARM_UP_FRAMES..].iter().sum::<Duration>().as_nanos() as f64 / FRAMES as f64
    }
}
