//! Builds the GLES 2 shaders for whichever GL the context is.

use glow::HasContext;

use super::SpriteError;

const FRAGMENT: &str = include_str!("../../shaders/sprite.frag");

/// The lines that make GLSL ES 1.00 compile here, for the vertex and the fragment stage.
fn preludes(version: &glow::Version) -> [&'static str; 2] {
    if version.is_embedded {
        ["#version 100\n"; 2]
    } else if (version.major, version.minor) >= (3, 2) {
        [
            "#version 150\n#define attribute in\n#define varying out\n",
            "#version 150\n#define varying in\n#define texture2D texture\nout vec4 color;\n#define gl_FragColor color\n",
        ]
    } else {
        ["#version 120\n#define lowp\n#define highp\n"; 2]
    }
}

pub struct Program {
    pub id: glow::Program,
    pub view: Option<glow::UniformLocation>,
}

impl Program {
    /// `attributes` get locations in their order.
    pub unsafe fn new(gl: &glow::Context, vertex: &str, attributes: &[&str]) -> Result<Self, SpriteError> {
        let [vertex_prelude, fragment_prelude] = preludes(gl.version());
        let tint = if attributes.contains(&"a_tint") { "#define TINT_PER_VERTEX\n" } else { "" };
        let stages = [
            (glow::VERTEX_SHADER, format!("{vertex_prelude}{vertex}")),
            (glow::FRAGMENT_SHADER, format!("{fragment_prelude}{tint}{FRAGMENT}")),
        ];
        // SAFETY: the caller vouches that the context is current.
        unsafe {
            let id = gl.create_program()?;
            let mut log = String::new();
            for (stage, source) in stages {
                let shader = gl.create_shader(stage)?;
                gl.shader_source(shader, &source);
                gl.compile_shader(shader);
                log += &gl.get_shader_info_log(shader);
                gl.attach_shader(id, shader);
                gl.delete_shader(shader);
            }
            for (location, name) in (0..).zip(attributes) {
                gl.bind_attrib_location(id, location, name);
            }
            gl.link_program(id);
            if !gl.get_program_link_status(id) {
                log += &gl.get_program_info_log(id);
                gl.delete_program(id);
                return Err(SpriteError::Driver(log));
            }
            Ok(Self { id, view: gl.get_uniform_location(id, "u_view") })
        }
    }
}

/// A buffer that is filled once. It is left bound to `target`.
pub unsafe fn static_buffer(
    gl: &glow::Context,
    target: u32,
    bytes: &[u8],
) -> Result<glow::Buffer, SpriteError> {
    // SAFETY: the caller vouches that the context is current.
    unsafe {
        let buffer = gl.create_buffer()?;
        gl.bind_buffer(target, Some(buffer));
        gl.buffer_data_u8_slice(target, bytes, glow::STATIC_DRAW);
        Ok(buffer)
    }
}
