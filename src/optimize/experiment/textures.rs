//! The textures that a draw reads, and the tiny ones that stand in for them.

use std::ffi::CString;

use rustc_hash::FxHashMap;

use crate::gl::enums::*;
use crate::gl::{Api, Args, Command, Device, Driver, Since};
use crate::state::active_uniforms;

/// Each kind of sampler that has a stand-in, with its target and the name of that target's binding.
const KINDS: [(u32, u32, u32); 3] = [
    (SAMPLER_2D, TEXTURE_2D, TEXTURE_BINDING_2D),
    (SAMPLER_CUBE, TEXTURE_CUBE_MAP, TEXTURE_BINDING_CUBE_MAP),
    (SAMPLER_2D_ARRAY, TEXTURE_2D_ARRAY, TEXTURE_BINDING_2D_ARRAY),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sampled {
    pub unit: u32,
    pub target: u32,
    pub texture: u32,
}

#[derive(Default)]
pub struct Textures {
    /// By program: each sampler's location, and its position in [`KINDS`].
    samplers: FxHashMap<u32, Vec<(i32, usize)>>,
    /// By target.
    tiny: FxHashMap<u32, u32>,
}

fn samplers_of(gl: &mut Driver, program: u32) -> Vec<(i32, usize)> {
    let mut samplers = Vec::new();
    for uniform in active_uniforms(gl, program) {
        let Some(kind) = KINDS.iter().position(|kind| kind.0 == uniform.gl_type) else { continue };
        for name in element_names(&uniform.name, uniform.size) {
            // SAFETY: the name ends in a NUL.
            let location = unsafe { gl.GetUniformLocation(program, name.as_ptr()) };
            if location >= 0 {
                samplers.push((location, kind));
            }
        }
    }
    samplers
}

/// The name of each element of a uniform, from the name that the driver lists.
pub fn element_names(listed: &str, size: u32) -> impl Iterator<Item = CString> {
    let base = listed.strip_suffix("[0]").unwrap_or(listed);
    let name = move |index| if size > 1 { format!("{base}[{index}]") } else { listed.to_owned() };
    (0..size).filter_map(move |index| CString::new(name(index)).ok())
}

impl Textures {
    pub fn forget_program(&mut self, program: u32) {
        self.samplers.remove(&program);
    }

    pub fn sampled(&mut self, gl: &mut Driver, device: &Device) -> Vec<Sampled> {
        let (program, active_unit) = (super::current_program(gl, device), gl.integer(ACTIVE_TEXTURE));
        let mut units = Vec::new();
        if program != 0 {
            for &(location, kind) in
                self.samplers.entry(program).or_insert_with(|| samplers_of(gl, program)).iter()
            {
                // SAFETY: a sampler has one value.
                units.push((gl.read(|gl, to| unsafe { gl.GetUniformiv(program, location, to) }), kind));
            }
        } else if device.is(Since::DEPRECATED) {
            for unit in 0..gl.integer(MAX_TEXTURE_UNITS) {
                gl.ActiveTexture(TEXTURE0 + unit);
                if gl.IsEnabled(TEXTURE_2D) != 0 {
                    units.push((unit, 0));
                }
            }
        }
        let mut all = Vec::new();
        for (unit, kind) in units.into_iter().filter(|&(unit, _)| unit < device.texture_units) {
            let (_, target, binding) = KINDS[kind];
            gl.ActiveTexture(TEXTURE0 + unit);
            let sampled = Sampled { unit, target, texture: gl.integer(binding) };
            if sampled.texture != 0 && !all.contains(&sampled) {
                all.push(sampled);
            }
        }
        gl.ActiveTexture(active_unit);
        all
    }

    /// Binds it to the active unit. It is never deleted, as the program may have taken its name for one of its own.
    pub fn bind_tiny(&mut self, gl: &mut Driver, device: &Device, target: u32) {
        let texture = *self.tiny.entry(target).or_insert_with(|| make_tiny(gl, device, target));
        gl.BindTexture(target, texture);
    }
}

fn make_tiny(gl: &mut Driver, device: &Device, target: u32) -> u32 {
    // Opaque, so that a shader which discards transparent texels does all its work.
    const TEXEL: [u8; 4] = [160, 160, 160, 255];
    let has_unpack_state = device.api != Api::Es || device.version >= 30;
    let mut skips = Vec::new();
    if has_unpack_state || device.has("EXT_unpack_subimage") {
        skips.extend([UNPACK_SKIP_PIXELS, UNPACK_SKIP_ROWS]);
    }
    if has_unpack_state {
        skips.push(UNPACK_SKIP_IMAGES);
    }
    let skips: Vec<_> = skips.into_iter().map(|name| (name, gl.integer(name))).collect();
    let buffer = if device.is(Since::both(21, 30)) { gl.integer(PIXEL_UNPACK_BUFFER_BINDING) } else { 0 };
    let set_unpacking = |gl: &mut Driver, is_plain: bool| {
        for &(name, value) in &skips {
            gl.PixelStorei(name, if is_plain { 0 } else { value as i32 });
        }
        if buffer != 0 {
            gl.BindBuffer(PIXEL_UNPACK_BUFFER, if is_plain { 0 } else { buffer });
        }
    };
    set_unpacking(gl, true);
    // SAFETY: there is room for one name.
    let texture = gl.read(|gl, name| unsafe { gl.GenTextures(1, name) });
    gl.BindTexture(target, texture);
    gl.TexParameteri(target, TEXTURE_MIN_FILTER, LINEAR as i32);
    let faces = match target {
        TEXTURE_CUBE_MAP => TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z,
        _ => target..=target,
    };
    for face in faces {
        let [face, format, kind] = [face, RGBA, UNSIGNED_BYTE].map(u64::from);
        let texel = TEXEL.as_ptr() as u64;
        // SAFETY: with the plain unpack state, one texel is read.
        unsafe {
            if target == TEXTURE_2D_ARRAY {
                gl.call(Command::TexImage3D, Args(&[face, 0, format, 1, 1, 1, 0, format, kind, texel]));
            } else {
                gl.call(Command::TexImage2D, Args(&[face, 0, format, 1, 1, 0, format, kind, texel]));
            }
        }
    }
    set_unpacking(gl, false);
    texture
}
