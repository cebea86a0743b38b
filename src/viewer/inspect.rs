//! What a draw uses, and what is in each of those objects. It all comes from a replay that has just made the draw.

use anyhow::{Context, Result, ensure};
use glow::HasContext;

use crate::gl::ObjectKind;
use crate::gl::enums::*;
use crate::profile::{Objects, blank_texture, texture_named};
use crate::replay::Player;
use crate::replay::screenshot::{self, Picture};
use crate::stats::{Bytes, Grouped};
use crate::surfaces::Surfaces;

const MAX_PREVIEW_SIDE: u32 = 1024;

/// An object's kind, and its name in the trace.
pub type ObjectId = (ObjectKind, u32);

pub struct Resource {
    pub id: ObjectId,
    pub title: String,
    /// Its size and format, and what the draw uses it for.
    pub about: String,
    live: u32,
    /// A texture's.
    target: u32,
}

pub enum Contents {
    Texture(Picture),
    /// Each stage's name and source.
    Shaders(Vec<(&'static str, String)>),
    Nothing,
}

/// Each buffer that a draw would read, with what for.
fn buffers(gl: &glow::Context, program: Option<glow::Program>) -> Vec<(u32, String)> {
    // SAFETY: the player keeps its context current, and no name has more than four values.
    unsafe {
        let mut uses =
            vec![(gl.get_parameter_i32(ELEMENT_ARRAY_BUFFER_BINDING) as u32, "indices".to_owned())];
        let Some(program) = program else {
            if !gl.version().is_embedded && gl.is_enabled(VERTEX_ARRAY) {
                uses.push((gl.get_parameter_i32(VERTEX_ARRAY_BUFFER_BINDING) as u32, "vertices".into()));
            }
            return uses;
        };
        for attribute in
            (0..gl.get_active_attributes(program)).filter_map(|index| gl.get_active_attribute(program, index))
        {
            let Some(location) = gl.get_attrib_location(program, &attribute.name) else { continue };
            let [is_enabled, buffer] =
                [VERTEX_ATTRIB_ARRAY_ENABLED, VERTEX_ATTRIB_ARRAY_BUFFER_BINDING].map(|name| {
                    let mut value = [0.0; 4];
                    gl.get_vertex_attrib_parameter_f32_slice(location, name, &mut value);
                    value[0] as u32
                });
            if is_enabled != 0 {
                uses.push((buffer, format!("attribute {}", attribute.name)));
            }
        }
        let has_blocks =
            (gl.version().major, gl.version().minor) >= (3, u32::from(!gl.version().is_embedded));
        for block in 0..if has_blocks {
            gl.get_program_parameter_i32(program, ACTIVE_UNIFORM_BLOCKS) as u32
        } else {
            0
        } {
            let binding = gl.get_active_uniform_block_parameter_i32(program, block, UNIFORM_BLOCK_BINDING);
            let buffer = gl.get_parameter_indexed_i32(UNIFORM_BUFFER_BINDING, binding as u32) as u32;
            uses.push((
                buffer,
                format!("uniform block {}", gl.get_active_uniform_block_name(program, block)),
            ));
        }
        uses
    }
}

/// The program, textures and buffers that a draw would use now.
pub fn resources(player: &mut Player, gl: &glow::Context) -> Vec<Resource> {
    let objects = Objects::of(player);
    let resource = |kind, live, about| Resource {
        id: (kind, objects.name(kind, live)),
        title: objects.title(kind, live),
        about,
        live,
        target: 0,
    };
    // SAFETY: the player keeps its context current.
    let program = unsafe { gl.get_parameter_program(CURRENT_PROGRAM) };
    let mut all: Vec<_> =
        program.iter().map(|program| resource(ObjectKind::Program, program.0.get(), String::new())).collect();
    let bytes = |kind, live| objects.storage(kind, live).map_or(0, |storage| storage.bytes());
    for sampled in player.sampled_textures() {
        let (kind, live) = (ObjectKind::Texture, sampled.texture);
        let about =
            format!("{}, {}, on unit {}", objects.about(kind, live), Bytes(bytes(kind, live)), sampled.unit);
        all.push(Resource { target: sampled.target, ..resource(kind, live, about) });
    }
    for (live, purpose) in buffers(gl, program).into_iter().filter(|&(live, _)| live != 0) {
        let kind = ObjectKind::Buffer;
        match all.iter_mut().find(|known| (known.id.0, known.live) == (kind, live)) {
            Some(known) => known.about += &format!(", {purpose}"),
            None => {
                let size = Grouped(bytes(kind, live));
                all.push(resource(
                    kind,
                    live,
                    format!("{size} bytes, {}. The draw reads it for {purpose}", objects.about(kind, live)),
                ))
            }
        }
    }
    all
}

/// Draws a texture, as not every format can be attached and read. The context must be a new one.
unsafe fn draw_texture(gl: &glow::Context, texture: u32, target: u32, size: [u32; 2]) -> Result<Picture> {
    let version = gl.version();
    let is_modern = (version.major, version.minor) >= (3, if version.is_embedded { 0 } else { 3 });
    let header = match (is_modern, version.is_embedded) {
        (true, true) => "#version 300 es\n",
        (true, false) => "#version 330\n",
        (false, true) => "",
        (false, false) => "#define mediump\n",
    };
    let (sampler, read, at) = match target {
        TEXTURE_CUBE_MAP => (
            "samplerCube",
            "textureCube",
            "vec3(sin(uv.x * 6.283), tan((0.5 - uv.y) * 3.1), cos(uv.x * 6.283))",
        ),
        TEXTURE_2D_ARRAY => ("sampler2DArray", "texture", "vec3(uv, 0.0)"),
        _ => ("sampler2D", "texture2D", "uv"),
    };
    let [input, output, varying] =
        if is_modern { ["in", "out", "in"] } else { ["attribute", "varying", "varying"] };
    let (color, write) = if is_modern {
        ("out mediump vec4 color;", "color = texture".into())
    } else {
        ("", format!("gl_FragColor = {read}"))
    };
    let vertex = format!(
        "{header}{input} vec2 corner; {output} mediump vec2 uv; void main() {{ uv = corner; gl_Position = vec4(corner * 2.0 - 1.0, 0.0, 1.0); }}"
    );
    let fragment = format!(
        "{header}uniform mediump {sampler} image; {varying} mediump vec2 uv; {color} void main() {{ {write}(image, {at}); }}"
    );
    // SAFETY: passed on to the caller. The context's objects go with it.
    unsafe {
        let program = gl.create_program().map_err(anyhow::Error::msg)?;
        for (stage, source) in [(VERTEX_SHADER, vertex), (FRAGMENT_SHADER, fragment)] {
            let shader = gl.create_shader(stage).map_err(anyhow::Error::msg)?;
            gl.shader_source(shader, &source);
            gl.compile_shader(shader);
            gl.attach_shader(program, shader);
            gl.delete_shader(shader);
        }
        gl.bind_attrib_location(program, 0, "corner");
        gl.link_program(program);
        ensure!(gl.get_program_link_status(program), "this driver cannot show such a texture");
        let (canvas, framebuffer, buffer) =
            (blank_texture(gl, size)?, gl.create_framebuffer().ok(), gl.create_buffer().ok());
        gl.bind_framebuffer(FRAMEBUFFER, framebuffer);
        gl.framebuffer_texture_2d(FRAMEBUFFER, COLOR_ATTACHMENT0, TEXTURE_2D, Some(canvas), 0);
        // The texture's own filter may need levels that it lacks, or may compare depths.
        let sampler = if is_modern { gl.create_sampler().ok() } else { None };
        if let Some(sampler) = sampler {
            gl.bind_vertex_array(gl.create_vertex_array().ok());
            gl.sampler_parameter_i32(sampler, TEXTURE_MIN_FILTER, LINEAR as i32);
            gl.bind_sampler(0, Some(sampler));
        }
        gl.bind_buffer(ARRAY_BUFFER, buffer);
        gl.buffer_data_u8_slice(
            ARRAY_BUFFER,
            bytemuck::cast_slice(&[0.0_f32, 0.0, 2.0, 0.0, 0.0, 2.0]),
            STATIC_DRAW,
        );
        gl.vertex_attrib_pointer_f32(0, 2, FLOAT, false, 0, 0);
        gl.enable_vertex_attrib_array(0);
        gl.bind_texture(target, texture_named(texture));
        gl.use_program(Some(program));
        gl.viewport(0, 0, size[0] as i32, size[1] as i32);
        gl.draw_arrays(TRIANGLES, 0, 3);
        let picture = screenshot::read_from(gl, framebuffer, size);
        // These are shared with the replay, and would outlast the context.
        gl.delete_program(program);
        gl.delete_texture(canvas);
        if let Some(buffer) = buffer {
            gl.delete_buffer(buffer);
        }
        if let Some(sampler) = sampler {
            gl.delete_sampler(sampler);
        }
        Ok(picture)
    }
}

impl Resource {
    pub fn contents(&self, player: &mut Player, surfaces: &mut Surfaces) -> Result<Contents> {
        match self.id.0 {
            ObjectKind::Program => {
                let source =
                    player.program_source(self.live).context("the source of this program is not known")?;
                Ok(Contents::Shaders(vec![
                    ("Fragment shader", source.fragment.to_string()),
                    ("Vertex shader", source.vertex.to_string()),
                ]))
            }
            ObjectKind::Texture => {
                let storage = Objects::of(player).storage(ObjectKind::Texture, self.live).cloned();
                let [width, height, _] = storage.context("the size of this texture is not known")?.size;
                let shrink = width.max(height).div_ceil(MAX_PREVIEW_SIDE).max(1);
                // SAFETY: the player's context is current, and then the new one, which has none of its state to keep.
                let picture = unsafe {
                    surfaces.glow().finish();
                    let size = [width, height].map(|side| (side / shrink).max(1));
                    let beside = surfaces.share(player.context().api, [1, 1])?;
                    draw_texture(&beside.glow(), self.live, self.target, size)
                };
                player.resume(surfaces)?;
                let mut picture = picture?;
                // An image is uploaded from its top row, and a render target is drawn from its bottom one.
                if Objects::of(player)
                    .storage(ObjectKind::Texture, self.live)
                    .is_some_and(|storage| !storage.is_target)
                {
                    picture.pixels =
                        picture.pixels.rchunks(picture.size[0] as usize).flatten().copied().collect();
                }
                Ok(Contents::Texture(picture))
            }
            _ => Ok(Contents::Nothing),
        }
    }
}

/// The depth buffer in grey, the nearest in white. Depths crowd near 1, so each one's shade comes from its rank.
pub fn depth(gl: &glow::Context, framebuffer: Option<glow::Framebuffer>, size: [u32; 2]) -> Result<Picture> {
    let can_read = !gl.version().is_embedded || gl.supported_extensions().contains("GL_NV_read_depth");
    ensure!(can_read, "this driver cannot read depth on ES");
    let (width, mut depths) = (size[0] as usize, None);
    // ES takes only the type that suits the buffer. Each of these orders as an integer.
    for kind in [UNSIGNED_INT, FLOAT, UNSIGNED_SHORT] {
        let mut words = vec![0_u32; width * size[1] as usize];
        // SAFETY: the player keeps its context current, and there is room for the largest type.
        let is_read = unsafe {
            gl.get_error();
            screenshot::read_bytes(
                gl,
                framebuffer,
                size,
                [DEPTH_COMPONENT, kind],
                bytemuck::cast_slice_mut(&mut words),
            );
            gl.get_error() == NO_ERROR
        };
        if is_read && kind == UNSIGNED_SHORT {
            let rows = bytemuck::cast_slice::<_, u16>(&words)
                .chunks(width.next_multiple_of(2))
                .take(size[1] as usize);
            words = rows.flat_map(|row| &row[..width]).map(|&depth| depth.into()).collect();
        }
        if is_read {
            depths = Some(words);
            break;
        }
    }
    let depths = depths.context("this target has no depth buffer that can be read")?;
    let mut distinct = depths.clone();
    distinct.sort_unstable();
    distinct.dedup();
    let shade = |depth: &u32| {
        let grey = (255 - 255 * (distinct.partition_point(|other| other < depth) + 1) / distinct.len()) as u8;
        [grey, grey, grey, 255]
    };
    Ok(Picture { size, pixels: depths.iter().map(shade).collect() })
}
