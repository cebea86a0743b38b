//! GL's own functions, for calls that glow cannot spell: invalid ones, client arrays and deprecated features.

use std::ffi::{CStr, CString, c_void};

use crate::call_log::{log, spell_call};

pub type Pointer = *const c_void;

macro_rules! functions {
    ($($name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Gl {
            $(pub $name: extern "system" fn($($ty),*) $(-> $result)?,)*
        }

        #[allow(dead_code, non_snake_case, clippy::too_many_arguments)]
        impl Gl {
            pub fn load(mut loader: impl FnMut(&CStr) -> Pointer) -> Self {
                let mut load = |name: &str| loader(&CString::new(format!("gl{name}")).unwrap());
                unsafe { Self { $($name: std::mem::transmute::<Pointer, Option<extern "system" fn($($ty),*) $(-> $result)?>>(load(stringify!($name))).unwrap_or_else(|| {
                    extern "system" fn missing($(_: $ty),*) $(-> $result)? {
                        panic!(concat!("gl", stringify!($name), " is not loaded"))
                    }
                    missing
                }),)* } }
            }

            $(pub fn $name(&self, $($arg: $ty),*) $(-> $result)? {
                log(|| spell_call(stringify!($name), &[$(&$arg),*]));
                (self.$name)($($arg),*)
            })*
        }
    };
}

functions! {
    ActiveTexture(a: u32);
    AttachShader(a: u32, b: u32);
    Begin(a: u32);
    BeginQuery(a: u32, b: u32);
    BeginTransformFeedback(a: u32);
    BindAttribLocation(a: u32, b: u32, c: Pointer);
    BindBuffer(a: u32, b: u32);
    BindBufferBase(a: u32, b: u32, c: u32);
    BindFramebuffer(a: u32, b: u32);
    BindSampler(a: u32, b: u32);
    BindTexture(a: u32, b: u32);
    BindTextureUnit(a: u32, b: u32);
    BindVertexArray(a: u32);
    BlendBarrier();
    BlendEquation(a: u32);
    BlendFunc(a: u32, b: u32);
    BlendFunci(a: u32, b: u32, c: u32);
    BufferData(a: u32, b: isize, c: Pointer, d: u32);
    BufferStorage(a: u32, b: isize, c: Pointer, d: u32);
    BufferSubData(a: u32, b: isize, c: isize, d: Pointer);
    CallList(a: u32);
    CheckFramebufferStatus(a: u32) -> u32;
    Clear(a: u32);
    ClearColor(a: f32, b: f32, c: f32, d: f32);
    ClientWaitSync(a: Pointer, b: u32, c: u64) -> u32;
    ColorMask(a: u8, b: u8, c: u8, d: u8);
    CompileShader(a: u32);
    CopyBufferSubData(a: u32, b: u32, c: isize, d: isize, e: isize);
    CreateProgram() -> u32;
    CreateShader(a: u32) -> u32;
    CullFace(a: u32);
    DebugMessageCallback(a: Pointer, b: Pointer);
    ColorPointer(a: i32, b: u32, c: i32, d: Pointer);
    EnableClientState(a: u32);
    FlushMappedBufferRange(a: u32, b: isize, c: isize);
    VertexPointer(a: i32, b: u32, c: i32, d: Pointer);
    PushDebugGroup(a: u32, b: u32, c: i32, d: Pointer);
    DeleteBuffers(a: i32, b: *const u32);
    DeleteProgram(a: u32);
    DeleteShader(a: u32);
    DeleteTextures(a: i32, b: *const u32);
    DeleteVertexArrays(a: i32, b: *const u32);
    DepthFunc(a: u32);
    Disable(a: u32);
    DisableVertexAttribArray(a: u32);
    Disablei(a: u32, b: u32);
    DrawArrays(a: u32, b: i32, c: i32);
    DrawArraysIndirect(a: u32, b: Pointer);
    DrawArraysInstanced(a: u32, b: i32, c: i32, d: i32);
    DrawElements(a: u32, b: i32, c: u32, d: Pointer);
    Enable(a: u32);
    EnableVertexAttribArray(a: u32);
    End();
    EndList();
    EndQuery(a: u32);
    EndTransformFeedback();
    FenceSync(a: u32, b: u32) -> Pointer;
    Finish();
    FramebufferTexture2D(a: u32, b: u32, c: u32, d: u32, e: i32);
    GenBuffers(a: i32, b: *mut u32);
    GenFramebuffers(a: i32, b: *mut u32);
    GenQueries(a: i32, b: *mut u32);
    GenSamplers(a: i32, b: *mut u32);
    GenTextures(a: i32, b: *mut u32);
    GenVertexArrays(a: i32, b: *mut u32);
    GetBufferParameteriv(a: u32, b: u32, c: *mut i32);
    GetError() -> u32;
    GetIntegeri_v(a: u32, b: u32, c: *mut i32);
    GetIntegerv(a: u32, b: *mut i32);
    GetProgramiv(a: u32, b: u32, c: *mut i32);
    GetQueryObjectuiv(a: u32, b: u32, c: *mut u32);
    GetQueryiv(a: u32, b: u32, c: *mut i32);
    GetString(a: u32) -> Pointer;
    GetTexParameteriv(a: u32, b: u32, c: *mut i32);
    GetUniformLocation(a: u32, b: Pointer) -> i32;
    GetAttribLocation(a: u32, b: Pointer) -> i32;
    GetUniformfv(a: u32, b: i32, c: *mut f32);
    GetVertexAttribiv(a: u32, b: u32, c: *mut i32);
    IsBuffer(a: u32) -> u8;
    IsEnabled(a: u32) -> u8;
    IsEnabledi(a: u32, b: u32) -> u8;
    IsProgram(a: u32) -> u8;
    IsQuery(a: u32) -> u8;
    IsTexture(a: u32) -> u8;
    LinkProgram(a: u32);
    MapBufferRange(a: u32, b: isize, c: isize, d: u32) -> Pointer;
    NewList(a: u32, b: u32);
    PixelStorei(a: u32, b: i32);
    PolygonMode(a: u32, b: u32);
    PopAttrib();
    ProgramUniform4f(a: u32, b: i32, c: f32, d: f32, e: f32, f: f32);
    ProvokingVertex(a: u32);
    PushAttrib(a: u32);
    ReadPixels(a: i32, b: i32, c: i32, d: i32, e: u32, f: u32, g: Pointer);
    QueryCounter(a: u32, b: u32);
    GetProgramBinary(a: u32, b: i32, c: *mut i32, d: *mut u32, e: *mut u8);
    ProgramBinary(a: u32, b: u32, c: Pointer, d: i32);
    PopDebugGroup();
    ObjectLabel(a: u32, b: u32, c: i32, d: Pointer);
    Flush();
    SamplerParameteri(a: u32, b: u32, c: u32);
    Scissor(a: i32, b: i32, c: i32, d: i32);
    ShaderSource(a: u32, b: i32, c: *const Pointer, d: *const i32);
    StencilFunc(a: u32, b: i32, c: u32);
    TexImage2D(a: u32, b: i32, c: u32, d: i32, e: i32, f: i32, g: u32, h: u32, i: Pointer);
    TexParameteri(a: u32, b: u32, c: u32);
    TexSubImage2D(a: u32, b: i32, c: i32, d: i32, e: i32, f: i32, g: u32, h: u32, i: Pointer);
    TextureView(a: u32, b: u32, c: u32, d: u32, e: u32, f: u32, g: u32, h: u32);
    TransformFeedbackVaryings(a: u32, b: i32, c: *const Pointer, d: u32);
    Uniform1f(a: i32, b: f32);
    Uniform1fv(a: i32, b: i32, c: *const f32);
    Uniform1i(a: i32, b: i32);
    Uniform2f(a: i32, b: f32, c: f32);
    Uniform4f(a: i32, b: f32, c: f32, d: f32, e: f32);
    UniformBlockBinding(a: u32, b: u32, c: u32);
    UniformMatrix4fv(a: i32, b: i32, c: u8, d: *const f32);
    UnmapBuffer(a: u32) -> u8;
    UseProgram(a: u32);
    Vertex2f(a: f32, b: f32);
    VertexAttrib4f(a: u32, b: f32, c: f32, d: f32, e: f32);
    VertexAttribDivisor(a: u32, b: u32);
    VertexAttribPointer(a: u32, b: i32, c: u32, d: u8, e: i32, f: Pointer);
    Viewport(a: i32, b: i32, c: i32, d: i32);

    // Fixed function and display lists.
    ActiveStencilFaceEXT(a: u32);
    StencilMask(a: u32);
    StencilMaskSeparate(a: u32, b: u32);
    AlphaFunc(a: u32, b: f32);
    CallLists(a: i32, b: u32, c: Pointer);
    Color4f(a: f32, b: f32, c: f32, d: f32);
    DeleteLists(a: u32, b: i32);
    DisableClientState(a: u32);
    Fogf(a: u32, b: f32);
    GenLists(a: i32) -> u32;
    GetFloatv(a: u32, b: *mut f32);
    Lightfv(a: u32, b: u32, c: *const f32);
    ListBase(a: u32);
    LoadIdentity();
    LoadMatrixf(a: *const f32);
    Materialfv(a: u32, b: u32, c: *const f32);
    MatrixMode(a: u32);
    MultMatrixf(a: *const f32);
    PopClientAttrib();
    PopMatrix();
    PushClientAttrib(a: u32);
    PushMatrix();
    Rectf(a: f32, b: f32, c: f32, d: f32);
    Rotatef(a: f32, b: f32, c: f32, d: f32);
    ShadeModel(a: u32);
    TexCoord2f(a: f32, b: f32);
    TexCoordPointer(a: i32, b: u32, c: i32, d: Pointer);
    TexEnvi(a: u32, b: u32, c: u32);
    Translatef(a: f32, b: f32, c: f32);

    // OpenGL 3 and later.
    BindFragDataLocation(a: u32, b: u32, c: Pointer);
    DrawElementsBaseVertex(a: u32, b: i32, c: u32, d: Pointer, e: i32);
    GenerateMipmap(a: u32);
    BindBufferRange(a: u32, b: u32, c: u32, d: isize, e: isize);
    BindTextures(a: u32, b: i32, c: *const u32);
    BlendEquationi(a: u32, b: u32);
    ColorMaski(a: u32, b: u8, c: u8, d: u8, e: u8);
    CopyNamedBufferSubData(a: u32, b: u32, c: isize, d: isize, e: isize);
    DeleteSamplers(a: i32, b: *const u32);
    DisableVertexArrayAttrib(a: u32, b: u32);
    DrawElementsInstanced(a: u32, b: i32, c: u32, d: Pointer, e: i32);
    EnableVertexArrayAttrib(a: u32, b: u32);
    Enablei(a: u32, b: u32);
    MapNamedBufferRange(a: u32, b: isize, c: isize, d: u32) -> Pointer;
    NamedBufferSubData(a: u32, b: isize, c: isize, d: Pointer);
    ScissorIndexed(a: u32, b: i32, c: i32, d: i32, e: i32);
    TextureParameteri(a: u32, b: u32, c: u32);
    TextureSubImage2D(a: u32, b: i32, c: i32, d: i32, e: i32, f: i32, g: u32, h: u32, i: Pointer);
    UnmapNamedBuffer(a: u32) -> u8;
    VertexArrayAttribFormat(a: u32, b: u32, c: i32, d: u32, e: u8, f: u32);
    VertexArrayElementBuffer(a: u32, b: u32);
    VertexArrayVertexBuffer(a: u32, b: u32, c: u32, d: isize, e: i32);
    ViewportIndexedf(a: u32, b: f32, c: f32, d: f32, e: f32);
}

pub fn bytes_of<T>(values: &[T]) -> Pointer {
    values.as_ptr().cast()
}

pub fn offset(bytes: usize) -> Pointer {
    bytes as Pointer
}

pub fn generate(function: extern "system" fn(i32, *mut u32)) -> u32 {
    let mut name = 0;
    function(1, &mut name);
    log(|| format!("glGen*(1) = {name}"));
    name
}

impl Gl {
    pub fn integers(&self, name: u32) -> [i32; 4] {
        let mut values = [0; 4];
        self.GetIntegerv(name, values.as_mut_ptr());
        values
    }

    pub fn integer(&self, name: u32) -> u32 {
        self.integers(name)[0] as u32
    }

    pub fn location(&self, program: u32, name: &str) -> i32 {
        let location = (self.GetUniformLocation)(program, CString::new(name).unwrap().as_ptr().cast());
        log(|| format!("glGetUniformLocation({program}, {name:?}) = {location}"));
        location
    }

    pub fn uniform_bits(&self, program: u32, location: i32) -> [u32; 16] {
        let mut values = [0.0; 16];
        self.GetUniformfv(program, location, values.as_mut_ptr());
        values.map(f32::to_bits)
    }

    pub fn compile(&self, shader: u32, source: &str) {
        log(|| format!("/*\n{source}\n*/"));
        self.ShaderSource(shader, 1, &source.as_ptr().cast(), &(source.len() as i32));
        self.CompileShader(shader);
    }

    /// Links with `position` at location 0 and `color` at 1, and gives the program and its shaders.
    pub fn link(&self, [vertex, fragment]: [&str; 2]) -> (u32, [u32; 2]) {
        let program = self.CreateProgram();
        let shaders =
            [(glow::VERTEX_SHADER, vertex), (glow::FRAGMENT_SHADER, fragment)].map(|(stage, source)| {
                let shader = self.CreateShader(stage);
                self.compile(shader, source);
                self.AttachShader(program, shader);
                shader
            });
        self.BindAttribLocation(program, 0, c"position".as_ptr().cast());
        self.BindAttribLocation(program, 1, c"color".as_ptr().cast());
        self.LinkProgram(program);
        let mut linked = 0;
        self.GetProgramiv(program, glow::LINK_STATUS, &mut linked);
        assert_ne!(linked, 0, "the test's own shaders do not link:\n{vertex}\n{fragment}");
        (program, shaders)
    }

    /// A new buffer, left bound.
    pub fn buffer<T>(&self, target: u32, values: &[T]) -> u32 {
        let buffer = generate(self.GenBuffers);
        self.BindBuffer(target, buffer);
        self.BufferData(target, size_of_val(values) as isize, bytes_of(values), glow::DYNAMIC_DRAW);
        buffer
    }

    /// Fills the bound texture with a pattern that depends on `seed`.
    pub fn fill_texture(&self, side: i32, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let pixels: Vec<u8> = (0..side * side * 4).map(|_| random.u8(40..)).collect();
        self.TexImage2D(
            glow::TEXTURE_2D,
            0,
            glow::RGBA,
            side,
            side,
            0,
            glow::RGBA,
            glow::UNSIGNED_BYTE,
            bytes_of(&pixels),
        );
        self.TexParameteri(glow::TEXTURE_2D, glow::TEXTURE_MIN_FILTER, glow::LINEAR);
    }

    /// A new texture, left bound.
    pub fn texture(&self, seed: u64) -> u32 {
        let texture = generate(self.GenTextures);
        self.BindTexture(glow::TEXTURE_2D, texture);
        self.fill_texture(4 << (seed % 3), seed);
        texture
    }

    /// A new framebuffer, left bound.
    pub fn framebuffer(&self, texture: u32) -> u32 {
        let framebuffer = generate(self.GenFramebuffers);
        self.BindFramebuffer(glow::FRAMEBUFFER, framebuffer);
        self.FramebufferTexture2D(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, glow::TEXTURE_2D, texture, 0);
        framebuffer
    }

    pub fn pixels(&self, [width, height]: [u32; 2]) -> Vec<u8> {
        let mut pixels = vec![0_u8; (width * height * 4) as usize];
        self.ReadPixels(
            0,
            0,
            width as i32,
            height as i32,
            glow::RGBA,
            glow::UNSIGNED_BYTE,
            pixels.as_mut_ptr().cast(),
        );
        pixels
    }
}
