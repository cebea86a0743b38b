//! A copy of a program whose fragment shader writes a constant colour.

use std::ffi::CString;

use super::textures::element_names;
use crate::gl::enums::*;
use crate::gl::{Device, Driver, Scalar, Shape, Since};
use crate::optimize::journal::upload_uniform;
use crate::state::{ProgramSource, active_attributes, active_uniforms, shape_of};

/// One element of a uniform that the vertex shader reads.
struct Copied {
    from: i32,
    to: i32,
    shape: Shape,
    sent: Option<[u32; 16]>,
}

pub struct TrivialProgram {
    name: u32,
    uniforms: Vec<Copied>,
}

/// In the vertex shader's version of the language, as ES demands.
fn fragment_shader(vertex_shader: &str) -> String {
    let directives = vertex_shader.lines().filter_map(|line| line.trim_start().strip_prefix('#'));
    let version = directives.filter_map(|directive| directive.trim_start().strip_prefix("version")).next();
    let version = version.map(|version| version.split('/').next().unwrap_or_default());
    let number =
        version.and_then(|version| version.split_whitespace().next()?.parse().ok()).unwrap_or(100_u32);
    let body = if number >= 130 {
        "out mediump vec4 color; void main() { color = vec4(0.6); }"
    } else {
        "void main() { gl_FragColor = vec4(0.6); }"
    };
    version.map_or(body.into(), |version| format!("#version{version}\n{body}"))
}

impl TrivialProgram {
    /// Program 0 is the fixed function, whose vertex stage needs no shader.
    pub fn build(
        gl: &mut Driver,
        device: &Device,
        original: u32,
        source: Option<&ProgramSource>,
    ) -> Option<Self> {
        let shaders = match source {
            Some(source) => {
                vec![
                    (VERTEX_SHADER, source.vertex.to_string()),
                    (FRAGMENT_SHADER, fragment_shader(&source.vertex)),
                ]
            }
            None if original == 0 && device.is(Since::DEPRECATED) => {
                vec![(FRAGMENT_SHADER, fragment_shader(""))]
            }
            None => return None,
        };
        // Switching away from a deleted program would end it.
        if original != 0 && gl.program_value(original, DELETE_STATUS) != 0 {
            return None;
        }
        let mut trivial = Self { name: gl.CreateProgram(), uniforms: Vec::new() };
        for (stage, text) in shaders {
            let (shader, text) = (gl.CreateShader(stage), CString::new(text).unwrap_or_default());
            // SAFETY: there is one string, which ends in a NUL.
            unsafe { gl.ShaderSource(shader, 1, [text.as_ptr()].as_ptr(), std::ptr::null::<i32>()) };
            gl.CompileShader(shader);
            gl.AttachShader(trivial.name, shader);
            gl.DeleteShader(shader);
        }
        let attributes = if original == 0 { Vec::new() } else { active_attributes(gl, original) };
        for attribute in
            attributes.iter().filter(|each| each.location >= 0 && !each.name.to_bytes().starts_with(b"gl_"))
        {
            // SAFETY: the name ends in a NUL.
            unsafe {
                gl.BindAttribLocation(trivial.name, attribute.location as u32, attribute.name.as_ptr())
            };
        }
        gl.LinkProgram(trivial.name);
        if gl.program_value(trivial.name, LINK_STATUS) == 0 {
            trivial.delete(gl);
            return None;
        }
        if original != 0 {
            trivial.match_uniforms(gl, original);
            if device.is(Since::both(31, 30)) {
                trivial.match_blocks(gl, original);
            }
        }
        Some(trivial)
    }

    fn match_uniforms(&mut self, gl: &mut Driver, original: u32) {
        for uniform in active_uniforms(gl, self.name) {
            let Some(shape) = shape_of(uniform.gl_type) else { continue };
            for name in element_names(&uniform.name, uniform.size) {
                // SAFETY: the name ends in a NUL.
                let [from, to] = [original, self.name]
                    .map(|program| unsafe { gl.GetUniformLocation(program, name.as_ptr()) });
                if from >= 0 && to >= 0 {
                    self.uniforms.push(Copied { from, to, shape, sent: None });
                }
            }
        }
    }

    fn match_blocks(&self, gl: &mut Driver, original: u32) {
        for block in 0..gl.program_value(self.name, ACTIVE_UNIFORM_BLOCKS) {
            // SAFETY: the name has room and ends in a NUL, and a binding is one value.
            unsafe {
                let name = gl.read_text(1024, |gl, room, length, text| {
                    gl.GetActiveUniformBlockName(self.name, block, room, length, text)
                });
                let there =
                    gl.GetUniformBlockIndex(original, CString::new(name).unwrap_or_default().as_ptr());
                if there != INVALID_INDEX {
                    let binding = gl.read(|gl, to| {
                        gl.GetActiveUniformBlockiv(original, there, UNIFORM_BLOCK_BINDING, to)
                    });
                    gl.UniformBlockBinding(self.name, block, binding);
                }
            }
        }
    }

    /// Becomes the current program, with the original's values.
    pub fn stand_in(&mut self, gl: &mut Driver, original: u32) {
        gl.UseProgram(self.name);
        for uniform in &mut self.uniforms {
            // SAFETY: no element has more than 16 values, and it is sent in the shape that it has.
            unsafe {
                let value: [u32; 16] = gl.read(|gl, to| match uniform.shape.scalar {
                    Scalar::Float => gl.GetUniformfv(original, uniform.from, to),
                    Scalar::Int => gl.GetUniformiv(original, uniform.from, to),
                    Scalar::Uint => gl.GetUniformuiv(original, uniform.from, to),
                });
                if uniform.sent.replace(value) != Some(value) {
                    upload_uniform(gl, uniform.to, uniform.shape, &value[..uniform.shape.words()]);
                }
            }
        }
    }

    pub fn delete(self, gl: &mut Driver) {
        gl.DeleteProgram(self.name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fragment_shader_has_the_vertex_shaders_version() {
        assert!(
            fragment_shader("// a\n # version 300 es /* b */\nin vec4 at;")
                .starts_with("#version 300 es \nout ")
        );
        assert!(fragment_shader("#version 120\n").starts_with("#version 120\nvoid main() { gl_FragColor"));
        assert!(fragment_shader("attribute vec4 at;").starts_with("void main"));
    }
}
