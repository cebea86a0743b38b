//! A GLES 2 driver that draws nothing, and lists the calls that reach it. Each thread has its own.
//!
//! It keeps the state that its queries need, and takes every call as valid. Its compiler only reads declarations.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CStr;

use glow::*;

use crate::call_log::spell_call;
use crate::raw::Pointer;

#[derive(Clone)]
struct Variable {
    name: String,
    gl_type: u32,
    size: i32,
}

#[derive(Default)]
struct FakeProgram {
    shaders: Vec<u32>,
    attribute_locations: BTreeMap<String, i32>,
    attributes: Vec<Variable>,
    uniforms: Vec<Variable>,
    values: BTreeMap<i32, Vec<f32>>,
}

/// A uniform's location is this many times its index, plus the element's.
const LOCATIONS_APART: i32 = 100;

#[derive(Default)]
struct Driver {
    calls: Vec<String>,
    last_name: u32,
    objects: BTreeSet<u32>,
    integers: BTreeMap<u32, Vec<u32>>,
    /// By unit.
    textures: BTreeMap<u32, u32>,
    /// By location and query.
    attributes: BTreeMap<(u32, u32), usize>,
    /// The stage and the text.
    shaders: BTreeMap<u32, (u32, String)>,
    programs: BTreeMap<u32, FakeProgram>,
}

thread_local!(static DRIVER: RefCell<Driver> = RefCell::default());

/// Starts this thread's driver anew.
pub fn reset() {
    DRIVER.set(Driver::default());
}

/// The calls since this was last asked, queries included.
pub fn take_calls() -> Vec<String> {
    DRIVER.with_borrow_mut(|driver| std::mem::take(&mut driver.calls))
}

impl Driver {
    fn integers(&self, name: u32) -> Vec<u32> {
        if let Some(values) = self.integers.get(&name) {
            return values.clone();
        }
        vec![match name {
            TEXTURE_BINDING_2D => self.textures.get(&self.integer(ACTIVE_TEXTURE)).copied().unwrap_or(0),
            ACTIVE_TEXTURE => TEXTURE0,
            BLEND_SRC_RGB | BLEND_SRC_ALPHA => ONE,
            BLEND_EQUATION_RGB | BLEND_EQUATION_ALPHA => FUNC_ADD,
            MAX_VERTEX_ATTRIBS | MAX_TEXTURE_IMAGE_UNITS | MAX_COMBINED_TEXTURE_IMAGE_UNITS => 8,
            MAX_VERTEX_UNIFORM_VECTORS | MAX_FRAGMENT_UNIFORM_VECTORS => 128,
            _ => 0,
        }]
    }

    fn integer(&self, name: u32) -> u32 {
        self.integers(name)[0]
    }

    fn set(&mut self, name: u32, value: u32) {
        self.integers.insert(name, vec![value]);
    }

    fn new_name(&mut self) -> u32 {
        self.last_name += 1;
        self.last_name
    }

    fn generate(&mut self, count: i32, names: *mut u32) {
        for at in 0..count as usize {
            unsafe { names.add(at).write(self.new_name()) };
        }
    }

    fn program(&mut self, name: u32) -> &mut FakeProgram {
        self.programs.get_mut(&name).expect("no such program")
    }

    fn link(&mut self, name: u32) {
        let sources: Vec<_> =
            self.programs[&name].shaders.iter().map(|shader| &*self.shaders[shader].1).collect();
        let source = sources.join("\n");
        self.program(name).attributes = declared("attribute", &source);
        self.program(name).uniforms = declared("uniform", &source);
    }

    fn set_uniform(&mut self, location: i32, values: &[f32]) {
        self.program(self.integer(CURRENT_PROGRAM)).values.insert(location, values.to_vec());
    }

    /// Puts what a pointer points to at the end of the call's line.
    fn show(&mut self, data: impl std::fmt::Debug) {
        *self.calls.last_mut().unwrap() += &format!(" {data:?}");
    }
}

/// The variables of statements such as `uniform mediump vec2 name[4];`.
fn declared(keyword: &str, source: &str) -> Vec<Variable> {
    let mut variables = Vec::new();
    for statement in source.split([';', '\n']) {
        let words: Vec<_> = statement.split_whitespace().collect();
        if let [first, .., kind, declarator] = words[..]
            && first == keyword
        {
            let gl_type = match kind {
                "vec2" => FLOAT_VEC2,
                "vec4" => FLOAT_VEC4,
                "sampler2D" => SAMPLER_2D,
                _ => panic!("the fake driver has no {kind}"),
            };
            let (name, size) = split_subscript(declarator);
            variables.push(Variable { name: name.into(), gl_type, size: size.unwrap_or(1) });
        }
    }
    variables
}

fn split_subscript(text: &str) -> (&str, Option<i32>) {
    match text.trim_end_matches(']').split_once('[') {
        Some((name, number)) => (name, number.parse().ok()),
        None => (text, None),
    }
}

unsafe fn text<'a>(pointer: Pointer) -> &'a str {
    unsafe { CStr::from_ptr(pointer.cast()) }.to_str().unwrap()
}

unsafe fn write_all<T: Copy>(to: *mut T, values: &[T]) {
    unsafe { to.copy_from(values.as_ptr(), values.len()) };
}

unsafe fn write_text(text: &str, room: i32, length: *mut i32, to: *mut u8) {
    let fits = &text.as_bytes()[..text.len().min(room as usize - 1)];
    unsafe {
        write_all(to, &[fits, &[0]].concat());
        if !length.is_null() {
            *length = fits.len() as i32;
        }
    }
}

/// Defines each function, which logs its call and then runs its body, and the loader that gives them.
macro_rules! driver {
    ($driver:ident; $($name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)? $body:block)*) => {
        /// Gives null for a function that this driver lacks.
        #[allow(non_snake_case, unused_unsafe)]
        pub fn loader(name: &CStr) -> Pointer {
            $(extern "system" fn $name($($arg: $ty),*) $(-> $result)? {
                DRIVER.with_borrow_mut(|$driver| {
                    $driver.calls.push(spell_call(stringify!($name), &[$(&$arg),*]));
                    unsafe { $body }
                })
            })*
            match name.to_str().unwrap() {
                $(concat!("gl", stringify!($name)) => $name as Pointer,)*
                _ => std::ptr::null(),
            }
        }
    };
}

driver! { driver;
    GetString(name: u32) -> Pointer {
        let text = match name {
            VERSION => c"OpenGL ES 2.0",
            SHADING_LANGUAGE_VERSION => c"OpenGL ES GLSL ES 1.00",
            EXTENSIONS => c"",
            _ => c"Fake",
        };
        text.as_ptr().cast()
    }
    GetError() -> u32 { NO_ERROR }
    GetIntegerv(name: u32, to: *mut u32) { write_all(to, &driver.integers(name)) }
    GetFloatv(name: u32, to: *mut f32) {
        write_all(to, &driver.integers(name).iter().map(|&value| value as f32).collect::<Vec<_>>())
    }
    GetBooleanv(name: u32, to: *mut u8) { *to = u8::from(driver.integer(name) != 0) }
    IsEnabled(name: u32) -> u8 { driver.integer(name) as u8 }
    CheckFramebufferStatus(target: u32) -> u32 { FRAMEBUFFER_COMPLETE }

    Enable(name: u32) { driver.set(name, 1) }
    Disable(name: u32) { driver.set(name, 0) }
    BlendFunc(source: u32, destination: u32) {
        driver.integers.extend([BLEND_SRC_RGB, BLEND_SRC_ALPHA].map(|name| (name, vec![source])));
        driver.integers.extend([BLEND_DST_RGB, BLEND_DST_ALPHA].map(|name| (name, vec![destination])));
    }
    BlendFuncSeparate(source: u32, destination: u32, source_alpha: u32, destination_alpha: u32) {
        driver.set(BLEND_SRC_RGB, source);
        driver.set(BLEND_DST_RGB, destination);
        driver.set(BLEND_SRC_ALPHA, source_alpha);
        driver.set(BLEND_DST_ALPHA, destination_alpha);
    }
    Viewport(x: i32, y: i32, width: i32, height: i32) {
        driver.integers.insert(VIEWPORT, [x, y, width, height].map(i32::cast_unsigned).into());
    }
    Clear(mask: u32) {}
    Flush() {}
    Finish() {}
    DrawArrays(mode: u32, first: i32, count: i32) {}
    DrawElements(mode: u32, count: i32, kind: u32, indices: Pointer) {}

    GenTextures(count: i32, names: *mut u32) { driver.generate(count, names) }
    IsTexture(name: u32) -> u8 { driver.objects.contains(&name).into() }
    ActiveTexture(unit: u32) { driver.set(ACTIVE_TEXTURE, unit) }
    BindTexture(target: u32, name: u32) {
        driver.objects.insert(name);
        driver.textures.insert(driver.integer(ACTIVE_TEXTURE), name);
    }
    TexParameteri(target: u32, name: u32, value: u32) {}

    GenBuffers(count: i32, names: *mut u32) { driver.generate(count, names) }
    DeleteBuffers(count: i32, names: *const u32) {
        for name in std::slice::from_raw_parts(names, count as usize) {
            driver.objects.remove(name);
        }
    }
    IsBuffer(name: u32) -> u8 { driver.objects.contains(&name).into() }
    BindBuffer(target: u32, name: u32) {
        driver.objects.insert(name);
        driver.set(if target == ARRAY_BUFFER { ARRAY_BUFFER_BINDING } else { ELEMENT_ARRAY_BUFFER_BINDING }, name);
    }
    BufferData(target: u32, size: isize, data: Pointer, usage: u32) {
        if target == ELEMENT_ARRAY_BUFFER && !data.is_null() {
            driver.show(std::slice::from_raw_parts(data.cast::<u16>(), size as usize / 2));
        }
    }
    BufferSubData(target: u32, start: isize, size: isize, data: Pointer) {}

    EnableVertexAttribArray(location: u32) { driver.attributes.insert((location, VERTEX_ATTRIB_ARRAY_ENABLED), 1); }
    DisableVertexAttribArray(location: u32) { driver.attributes.insert((location, VERTEX_ATTRIB_ARRAY_ENABLED), 0); }
    VertexAttribPointer(location: u32, size: i32, kind: u32, normalized: u8, stride: i32, pointer: Pointer) {
        let values = [
            (VERTEX_ATTRIB_ARRAY_BUFFER_BINDING, driver.integer(ARRAY_BUFFER_BINDING) as usize),
            (VERTEX_ATTRIB_ARRAY_SIZE, size as usize),
            (VERTEX_ATTRIB_ARRAY_TYPE, kind as usize),
            (VERTEX_ATTRIB_ARRAY_NORMALIZED, normalized.into()),
            (VERTEX_ATTRIB_ARRAY_STRIDE, stride as usize),
            (VERTEX_ATTRIB_ARRAY_POINTER, pointer as usize),
        ];
        driver.attributes.extend(values.map(|(name, value)| ((location, name), value)));
    }
    GetVertexAttribiv(location: u32, name: u32, to: *mut u32) {
        *to = match (driver.attributes.get(&(location, name)), name) {
            (Some(&value), _) => value as u32,
            (None, VERTEX_ATTRIB_ARRAY_SIZE) => 4,
            (None, VERTEX_ATTRIB_ARRAY_TYPE) => FLOAT,
            (None, _) => 0,
        }
    }
    GetVertexAttribfv(location: u32, name: u32, to: *mut f32) { write_all(to, &[0.0, 0.0, 0.0, 1.0]) }
    GetVertexAttribPointerv(location: u32, name: u32, to: *mut usize) {
        *to = driver.attributes.get(&(location, name)).copied().unwrap_or(0)
    }

    CreateShader(stage: u32) -> u32 {
        let name = driver.new_name();
        driver.shaders.insert(name, (stage, String::new()));
        name
    }
    IsShader(name: u32) -> u8 { driver.shaders.contains_key(&name).into() }
    ShaderSource(name: u32, count: i32, strings: *const Pointer, lengths: *const i32) {
        assert_eq!(count, 1);
        driver.shaders.get_mut(&name).unwrap().1 = match lengths.as_ref() {
            Some(&length) => str::from_utf8(std::slice::from_raw_parts((*strings).cast(), length as usize)).unwrap(),
            None => text(*strings),
        }
        .to_owned();
    }
    CompileShader(name: u32) {}
    DeleteShader(name: u32) {}
    GetShaderiv(name: u32, query: u32, to: *mut u32) {
        let (stage, source) = &driver.shaders[&name];
        *to = match query {
            SHADER_TYPE => *stage,
            SHADER_SOURCE_LENGTH => source.len() as u32 + 1,
            _ => u32::from(query == COMPILE_STATUS),
        }
    }
    GetShaderSource(name: u32, room: i32, length: *mut i32, to: *mut u8) {
        write_text(&driver.shaders[&name].1, room, length, to)
    }

    CreateProgram() -> u32 {
        let name = driver.new_name();
        driver.programs.insert(name, FakeProgram::default());
        name
    }
    IsProgram(name: u32) -> u8 { driver.programs.contains_key(&name).into() }
    DeleteProgram(name: u32) { driver.programs.remove(&name); }
    AttachShader(name: u32, shader: u32) { driver.program(name).shaders.push(shader) }
    DetachShader(name: u32, shader: u32) { driver.program(name).shaders.retain(|&attached| attached != shader) }
    GetAttachedShaders(name: u32, room: i32, count: *mut i32, to: *mut u32) {
        let shaders = &driver.program(name).shaders;
        *count = room.min(shaders.len() as i32);
        write_all(to, &shaders[..*count as usize]);
    }
    BindAttribLocation(name: u32, location: i32, attribute: Pointer) {
        driver.program(name).attribute_locations.insert(text(attribute).into(), location);
    }
    LinkProgram(name: u32) { driver.link(name) }
    UseProgram(name: u32) { driver.set(CURRENT_PROGRAM, name) }
    GetProgramiv(name: u32, query: u32, to: *mut u32) {
        let program = driver.program(name);
        *to = match query {
            ACTIVE_UNIFORMS => program.uniforms.len() as u32,
            ACTIVE_ATTRIBUTES => program.attributes.len() as u32,
            ATTACHED_SHADERS => program.shaders.len() as u32,
            ACTIVE_UNIFORM_MAX_LENGTH | ACTIVE_ATTRIBUTE_MAX_LENGTH => 64,
            _ => u32::from(query == LINK_STATUS),
        }
    }
    GetActiveAttrib(name: u32, index: u32, room: i32, length: *mut i32, size: *mut i32, kind: *mut u32, to: *mut u8) {
        let attribute = &driver.program(name).attributes[index as usize];
        *size = attribute.size;
        *kind = attribute.gl_type;
        write_text(&attribute.name, room, length, to);
    }
    GetActiveUniform(name: u32, index: u32, room: i32, length: *mut i32, size: *mut i32, kind: *mut u32, to: *mut u8) {
        let uniform = &driver.program(name).uniforms[index as usize];
        *size = uniform.size;
        *kind = uniform.gl_type;
        write_text(&format!("{}{}", uniform.name, if uniform.size > 1 { "[0]" } else { "" }), room, length, to);
    }
    GetAttribLocation(name: u32, attribute: Pointer) -> i32 {
        driver.program(name).attribute_locations.get(text(attribute)).copied().unwrap_or(-1)
    }
    GetUniformLocation(name: u32, uniform: Pointer) -> i32 {
        let (wanted, element) = split_subscript(text(uniform));
        let index = driver.program(name).uniforms.iter().position(|uniform| uniform.name == wanted);
        index.map_or(-1, |index| index as i32 * LOCATIONS_APART + element.unwrap_or(0))
    }
    GetUniformfv(name: u32, location: i32, to: *mut f32) {
        let program = driver.program(name);
        let is_vec2 = program.uniforms[(location / LOCATIONS_APART) as usize].gl_type == FLOAT_VEC2;
        let zeros = vec![0.0; if is_vec2 { 2 } else { 4 }];
        write_all(to, program.values.get(&location).unwrap_or(&zeros));
    }
    GetUniformiv(name: u32, location: i32, to: *mut i32) {
        *to = driver.program(name).values.get(&location).map_or(0, |values| values[0] as i32)
    }
    Uniform1i(location: i32, x: i32) { driver.set_uniform(location, &[x as f32]) }
    Uniform2f(location: i32, x: f32, y: f32) { driver.set_uniform(location, &[x, y]) }
    Uniform4f(location: i32, x: f32, y: f32, z: f32, w: f32) { driver.set_uniform(location, &[x, y, z, w]) }
    Uniform1iv(location: i32, count: i32, values: *const i32) {
        driver.show([*values]);
        driver.set_uniform(location, &[*values as f32]);
    }
    Uniform2fv(location: i32, count: i32, values: *const [f32; 2]) {
        driver.show(std::slice::from_raw_parts(values, count as usize));
        driver.set_uniform(location, &*values);
    }
    Uniform4fv(location: i32, count: i32, values: *const [f32; 4]) {
        driver.show(std::slice::from_raw_parts(values, count as usize));
        driver.set_uniform(location, &*values);
    }
}
