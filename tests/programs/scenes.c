/* Scenes that set something up once, and then draw six frames from it. Each saves its last picture to live.rgb.
 * Usage: scenes NAME. Build with -lEGL -lGL -lX11 -lpthread. */
#define _GNU_SOURCE
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <GL/glx.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 48, FRAMES = 6 };
enum api { GLES, CORE, COMPAT };
static EGLDisplay display;
static EGLConfig config;
static EGLSurface surface;
static EGLContext context;
static int frame;
static unsigned char noise[1 << 14];

static EGLContext make_context(enum api api, EGLContext share) {
    EGLint wanted[] = {EGL_CONTEXT_MAJOR_VERSION, api == CORE ? 4 : 2, api == CORE ? EGL_CONTEXT_MINOR_VERSION : EGL_NONE, 3, EGL_NONE};
    eglBindAPI(api == GLES ? EGL_OPENGL_ES_API : EGL_OPENGL_API);
    return eglCreateContext(display, config, share, wanted);
}

static EGLSurface make_surface(int side, EGLint space) {
    EGLint wanted[] = {EGL_WIDTH, side, EGL_HEIGHT, side, EGL_GL_COLORSPACE, space, EGL_NONE};
    return eglCreatePbufferSurface(display, config, wanted);
}

static void start_in(enum api api, EGLint space) {
    EGLint found, wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_RED_SIZE, 8, EGL_ALPHA_SIZE, 8, EGL_DEPTH_SIZE, 24, EGL_NONE};
    display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    if (!eglInitialize(display, NULL, NULL) || !eglChooseConfig(display, wanted, &config, 1, &found)) exit(90);
    surface = make_surface(SIDE, space);
    if (!eglMakeCurrent(display, surface, surface, context = make_context(api, EGL_NO_CONTEXT))) exit(91);
}

static void start(enum api api) { start_in(api, EGL_GL_COLORSPACE_LINEAR); }

static void save_picture(void) {
    static unsigned char pixels[SIDE][SIDE][4];
    glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    FILE *file = fopen("live.rgb", "w");
    for (int y = SIDE - 1; y >= 0; y--)
        for (int x = 0; x < SIDE; x++) fwrite(pixels[y][x], 3, 1, file);
    fclose(file);
    GLenum error = glGetError();
    if (error) fprintf(stderr, "GL error %x\n", error), exit(92);
}

static void present(void) {
    if (frame == FRAMES - 1) save_picture();
    eglSwapBuffers(display, surface);
}

#define EACH_FRAME for (frame = 0; frame < FRAMES; present(), frame++)
#define NEW(generate) ({ GLuint made; generate(1, &made); made; })
#define GL43 "#version 430\n"
#define ES2 "precision highp float;"
#define COVER GL43 "out vec2 at; void main() { at = vec2(gl_VertexID / 2, gl_VertexID % 2) * 2.; gl_Position = vec4(at * 2. - 1., 0, 1); }"
#define ES_COVER "attribute vec2 corner; varying vec2 at; void main() { at = corner; gl_Position = vec4(at * 2. - 1., 0, 1); }"

/* The shaders are gone once it is linked. */
static GLuint link_into(GLuint program, const char *vertex, const char *geometry, const char *fragment) {
    const char *texts[] = {vertex, geometry, fragment};
    GLenum stages[] = {GL_VERTEX_SHADER, GL_GEOMETRY_SHADER, GL_FRAGMENT_SHADER};
    GLuint shaders[3];
    for (int at = 0; at < 3; at++) {
        if (!texts[at]) continue;
        glShaderSource(shaders[at] = glCreateShader(stages[at]), 1, &texts[at], NULL);
        glCompileShader(shaders[at]);
        glAttachShader(program, shaders[at]);
    }
    glLinkProgram(program);
    for (int at = 0; at < 3; at++)
        if (texts[at]) glDetachShader(program, shaders[at]), glDeleteShader(shaders[at]);
    glUseProgram(program);
    return program;
}

static GLuint cover_with(const char *fragment) {
    glBindVertexArray(NEW(glGenVertexArrays));
    return link_into(glCreateProgram(), COVER, NULL, fragment);
}

static GLuint cover_on_gles(const char *fragment) {
    static const float corners[] = {0, 0, 2, 0, 0, 2};
    glEnableVertexAttribArray(0);
    glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, corners);
    return link_into(glCreateProgram(), ES_COVER, NULL, fragment);
}

static void cover(void) { glDrawArrays(GL_TRIANGLES, 0, 3); }

static GLuint texture_on(int unit, GLenum target) {
    GLuint texture = NEW(glGenTextures);
    glActiveTexture(GL_TEXTURE0 + unit);
    glBindTexture(target, texture);
    glTexParameteri(target, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    return texture;
}

static void fixed_function(void) {
    start(COMPAT);
    glRotatef(30, 0, 1, 0);
    glLightfv(GL_LIGHT0, GL_POSITION, (float[]){0.3, 0.2, 1, 1});
    glLoadIdentity();
    glEnable(GL_LIGHTING), glEnable(GL_LIGHT0), glEnable(GL_POLYGON_STIPPLE), glEnable(GL_TEXTURE_2D);
    glMaterialfv(GL_FRONT, GL_DIFFUSE, (float[]){1, 0.5, 0.2, 1});
    glPolygonStipple(noise);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_LUMINANCE, 1, 1, 0, GL_LUMINANCE, GL_UNSIGNED_BYTE, "\xC0");
    glMap1f(GL_MAP1_VERTEX_3, 0, 1, 3, 3, (float[]){-1, -1, 0, 0, 2, 0, 1, -1, 0});
    glMapGrid1f(12, 0, 1);
    glEnable(GL_MAP1_VERTEX_3);
    glWindowPos2i(3, 30);
    glPixelTransferf(GL_RED_SCALE, 0.5);
    EACH_FRAME {
        glClear(GL_COLOR_BUFFER_BIT);
        glRectf(-0.5, -0.5, 0.9, 0.9);
        glEvalMesh1(GL_LINE, 0, 12);
        glDrawPixels(8, 8, GL_RGB, GL_UNSIGNED_BYTE, noise);
        if (frame == FRAMES - 1) glPixelTransferf(GL_RED_SCALE, 1);
    }
}

static void stacks(void) {
    start(COMPAT);
    glTranslatef(-0.7, 0, 0), glColor3f(1, 0, 0);
    glPushMatrix(), glPushAttrib(GL_ALL_ATTRIB_BITS);
    EACH_FRAME {
        glClear(GL_COLOR_BUFFER_BIT);
        glRectf(0, 0, 0.4, 0.4);
        glPopMatrix(), glPopAttrib();
        glRectf(0, 0, 0.4, 0.4);
        glPushMatrix(), glPushAttrib(GL_ALL_ATTRIB_BITS);
        glTranslatef(0.8, -0.5, 0), glColor3f(0, 1, 0);
    }
}

static void lists(void) {
    start(COMPAT);
    GLuint first = glGenLists(3);
    float corners[] = {0, 0, 0.5, 0, 0, 0.5, -0.5, 0};
    glEnableClientState(GL_VERTEX_ARRAY), glEnableClientState(GL_COLOR_ARRAY);
    glColorPointer(3, GL_UNSIGNED_BYTE, 0, noise);
    glBindBuffer(GL_ARRAY_BUFFER, NEW(glGenBuffers));
    glBufferData(GL_ARRAY_BUFFER, sizeof corners, corners, GL_STATIC_DRAW);
    glVertexPointer(2, GL_FLOAT, 0, NULL);
    glNewList(first, GL_COMPILE);
    glDrawElements(GL_TRIANGLES, 3, GL_UNSIGNED_SHORT, (short[]){0, 2, 3});
    glEndList();
    glBufferData(GL_ARRAY_BUFFER, 4, noise, GL_STATIC_DRAW);
    glPixelStorei(GL_UNPACK_ROW_LENGTH, 64);
    glNewList(first + 1, GL_COMPILE_AND_EXECUTE);
    glColor3f(1, 1, 0), glWindowPos2i(2, 2), glBitmap(9, 9, 0, 0, 0, 0, noise);
    glBegin(GL_LINES), glVertex2f(0, -1), glVertex2f(1, 1), glEnd();
    glEndList();
    glNewList(first + 2, GL_COMPILE), glCallList(first), glCallList(first + 1), glEndList();
    EACH_FRAME glClear(GL_COLOR_BUFFER_BIT), glCallList(first + 2);
}

static void assembly(void) {
    start(COMPAT);
    const char *text = "!!ARBfp1.0\nADD result.color, program.local[3], program.env[1];\nEND";
    glBindProgramARB(GL_FRAGMENT_PROGRAM_ARB, NEW(glGenProgramsARB));
    glProgramStringARB(GL_FRAGMENT_PROGRAM_ARB, GL_PROGRAM_FORMAT_ASCII_ARB, strlen(text), text);
    glProgramLocalParameter4fARB(GL_FRAGMENT_PROGRAM_ARB, 3, 0.5, 0, 0, 1);
    glProgramEnvParameter4fARB(GL_FRAGMENT_PROGRAM_ARB, 1, 0, 0.7, 0, 0);
    glEnable(GL_FRAGMENT_PROGRAM_ARB);
    EACH_FRAME glClear(GL_COLOR_BUFFER_BIT), glRectf(0, 0, 1, 1);
}

static void old_arrays(void) {
    start(COMPAT);
    static GLuint hits[64];
    glSelectBuffer(64, hits);
    EACH_FRAME {
        float vertices[] = {1, 0, 0, 0, 0, 0, 0, 1, 0, 0.9, 0, 0, 0, 0, 1, 0, 0.1 * frame + 0.2, 0};
        glClear(GL_COLOR_BUFFER_BIT), glLoadIdentity();
        glRenderMode(GL_SELECT), glRectf(-1, -1, 1, 1), glRenderMode(GL_RENDER);
        glInterleavedArrays(GL_C3F_V3F, 0, vertices), cover();
        glRotatef(120, 0, 0, 1);
        glBegin(GL_TRIANGLES), glArrayElement(0), glArrayElement(1), glArrayElement(2), glEnd();
        glRotatef(120, 0, 0, 1);
        glMultiDrawElements(GL_TRIANGLES, (int[]){0, 3}, GL_UNSIGNED_BYTE, (const void *[]){"", "\2\1"}, 2);
    }
}

static void texture_targets(void) {
    start(CORE);
    cover_with(GL43 "in vec2 at; out vec4 color; layout(binding = 0) uniform sampler2D a; layout(binding = 1) uniform samplerCubeArray b;"
        "layout(binding = 2) uniform usampler1DArray c; layout(binding = 3) uniform samplerBuffer d; layout(binding = 4) uniform sampler2D e;"
        "void main() { color = (texture(a, at) + texture(b, vec4(at, 1, 1)) + vec4(texture(c, vec2(at.x, 1))) / 255. + texelFetch(d, int(at.y * 9)) + texture(e, at * 2)) / 5; }");
    texture_on(0, GL_TEXTURE_2D);
    glTexImage2D(GL_TEXTURE_2D, 3, GL_RGB10_A2, 4, 4, 0, GL_RGBA, GL_UNSIGNED_SHORT, noise);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_BASE_LEVEL, 3);
    texture_on(1, GL_TEXTURE_CUBE_MAP_ARRAY);
    glTexImage3D(GL_TEXTURE_CUBE_MAP_ARRAY, 0, GL_R8, 4, 4, 12, 0, GL_RED, GL_UNSIGNED_BYTE, noise);
    texture_on(2, GL_TEXTURE_1D_ARRAY);
    glTexParameteri(GL_TEXTURE_1D_ARRAY, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    glTexImage2D(GL_TEXTURE_1D_ARRAY, 0, GL_RG8UI, 8, 2, 0, GL_RG_INTEGER, GL_UNSIGNED_BYTE, noise);
    GLuint buffer, original = texture_on(4, GL_TEXTURE_2D), view = NEW(glGenTextures), sampler = NEW(glGenSamplers);
    glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, 4, 4);
    glTextureView(view, GL_TEXTURE_2D, original, GL_SRGB8_ALPHA8, 0, 1, 0, 1);
    glBindTexture(GL_TEXTURE_2D, view);
    glSamplerParameteri(sampler, GL_TEXTURE_WRAP_S, GL_MIRRORED_REPEAT), glBindSampler(4, sampler);
    glCreateBuffers(1, &buffer), glNamedBufferData(buffer, 256, noise, GL_STATIC_DRAW);
    glActiveTexture(GL_TEXTURE3), glBindTexture(GL_TEXTURE_BUFFER, NEW(glGenTextures));
    glTexBufferRange(GL_TEXTURE_BUFFER, GL_RGBA8, buffer, 64, 64);
    EACH_FRAME glTextureSubImage2D(original, 0, 0, frame % 4, 4, 1, GL_RGBA, GL_UNSIGNED_BYTE, noise + 16 * frame), cover();
}

static void gles_formats(void) {
    start(GLES);
    GLuint program = cover_on_gles(ES2 "varying vec2 at; uniform sampler2D a, b, c; void main() {"
        "gl_FragColor = (texture2D(a, at) + texture2D(b, at) + texture2D(c, at * 9.)) / 3.; }");
    texture_on(0, GL_TEXTURE_2D);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_LUMINANCE, 6, 6, 0, GL_LUMINANCE, GL_UNSIGNED_BYTE, noise);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_S, GL_CLAMP_TO_EDGE), glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_T, GL_CLAMP_TO_EDGE);
    glTexSubImage2D(GL_TEXTURE_2D, 0, 1, 1, 3, 3, GL_LUMINANCE, GL_UNSIGNED_BYTE, noise + 99);
    texture_on(1, GL_TEXTURE_2D);
    glCompressedTexImage2D(GL_TEXTURE_2D, 0, 0x8D64 /* ETC1 */, 8, 8, 0, 32, noise);
    texture_on(2, GL_TEXTURE_2D);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGB, 16, 16, 0, GL_RGB, GL_UNSIGNED_SHORT_5_6_5, noise);
    glGenerateMipmap(GL_TEXTURE_2D);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST_MIPMAP_NEAREST);
    glUniform1i(glGetUniformLocation(program, "b"), 1), glUniform1i(glGetUniformLocation(program, "c"), 2);
    EACH_FRAME glClear(GL_COLOR_BUFFER_BIT), cover();
}

static void renderbuffers(void) {
    start(COMPAT);
    GLuint framebuffer, images[2];
    glCreateFramebuffers(1, &framebuffer), glCreateRenderbuffers(2, images);
    glNamedRenderbufferStorage(images[0], GL_RGBA8, SIDE, SIDE), glNamedRenderbufferStorage(images[1], GL_DEPTH24_STENCIL8, SIDE, SIDE);
    glNamedFramebufferRenderbuffer(framebuffer, GL_COLOR_ATTACHMENT1, GL_RENDERBUFFER, images[0]);
    glNamedFramebufferRenderbuffer(framebuffer, GL_DEPTH_STENCIL_ATTACHMENT, GL_RENDERBUFFER, images[1]);
    glNamedFramebufferDrawBuffer(framebuffer, GL_COLOR_ATTACHMENT1), glNamedFramebufferReadBuffer(framebuffer, GL_COLOR_ATTACHMENT1);
    glEnable(GL_DEPTH_TEST);
    EACH_FRAME {
        glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
        if (frame == 0) glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
        glColor3ubv(noise + 3 * frame), glRectf(-1, -1, 0.3 * frame - 0.7, 0.2 * frame - 0.5);
        glBindFramebuffer(GL_FRAMEBUFFER, 0);
        glBlitNamedFramebuffer(framebuffer, 0, 0, 0, SIDE, SIDE, 0, 0, SIDE, SIDE, GL_COLOR_BUFFER_BIT, GL_NEAREST);
    }
}

/* The main surface is never cleared again, and another is drawn to in between. */
static void surfaces(void) {
    start(COMPAT);
    EGLSurface other = make_surface(16, EGL_GL_COLORSPACE_LINEAR);
    glClear(GL_COLOR_BUFFER_BIT);
    EACH_FRAME {
        glColor3ubv(noise + 3 * frame), glRectf(0.3 * frame - 1, -1, 0.3 * frame - 0.8, 1);
        eglMakeCurrent(display, other, other, context), glClear(GL_COLOR_BUFFER_BIT);
        eglMakeCurrent(display, surface, surface, context);
    }
}

static void srgb_surface(void) {
    start_in(GLES, EGL_GL_COLORSPACE_SRGB);
    cover_on_gles(ES2 "varying vec2 at; void main() { gl_FragColor = vec4(at, 0.1, 1); }");
    EACH_FRAME cover();
}

static void link_time_bindings(void) {
    start(CORE);
    GLuint program = glCreateProgram(), buffer = NEW(glGenBuffers);
    glBindVertexArray(NEW(glGenVertexArrays));
    glBindFragDataLocation(program, 1, "unused"), glBindFragDataLocation(program, 0, "color");
    link_into(program, COVER, GL43 "layout(triangles) in; layout(triangle_strip, max_vertices = 3) out; void main() {"
        "for (int i = 0; i < 3; i++) { gl_Position = gl_in[i].gl_Position * vec4(0.4, 0.4, 1, 1); EmitVertex(); } }",
        GL43 "out vec4 unused, color; uniform dvec2 wide; buffer Block { vec4 more; }; void main() { unused = vec4(1); color = vec4(wide, 0, 1) + more; }");
    glUniform2d(glGetUniformLocation(program, "wide"), 0.25, 0.75);
    glShaderStorageBlockBinding(program, 0, 3), glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 3, buffer);
    glBufferData(GL_SHADER_STORAGE_BUFFER, 16, (float[]){0, 0, 0.5, 0}, GL_STATIC_DRAW);
    EACH_FRAME glClear(GL_COLOR_BUFFER_BIT), cover();
}

/* The location is another where the driver lacks the extension, as it would be on another driver. */
static void pipeline(void) {
    start(CORE);
    const char *vertex = COVER, *fragment = GL43 "in vec2 at; out vec4 color;\n#ifndef GL_AMD_shader_trinary_minmax\nlayout(location = 5)\n#endif\n"
        "uniform float blue; void main() { color = vec4(at, blue, 1); }";
    GLuint stages = NEW(glGenProgramPipelines), program = glCreateShaderProgramv(GL_FRAGMENT_SHADER, 1, &fragment);
    glBindVertexArray(NEW(glGenVertexArrays));
    glUseProgramStages(stages, GL_VERTEX_SHADER_BIT, glCreateShaderProgramv(GL_VERTEX_SHADER, 1, &vertex));
    glUseProgramStages(stages, GL_FRAGMENT_SHADER_BIT, program);
    glBindProgramPipeline(stages), glActiveShaderProgram(stages, program);
    EACH_FRAME glUniform1f(glGetProgramResourceLocation(program, GL_UNIFORM, "blue"), 0.1 * frame), cover();
}

static void *ring;
static GLuint ring_buffer;

static void *map_ring(void *unused) {
    GLbitfield access = GL_MAP_WRITE_BIT | GL_MAP_PERSISTENT_BIT | GL_MAP_COHERENT_BIT;
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, make_context(CORE, context));
    glCreateBuffers(1, &ring_buffer), glNamedBufferStorage(ring_buffer, 32 << 20, NULL, access);
    ring = glMapNamedBufferRange(ring_buffer, 0, 32 << 20, access);
    glFinish(), eglReleaseThread();
    return unused;
}

/* Another context maps it. Only the vertices that are drawn are not noise. */
static void large_mapping(void) {
    pthread_t loader;
    start(CORE);
    pthread_create(&loader, NULL, map_ring, NULL), pthread_join(loader, NULL);
    for (int at = 0; at < 8 << 20; at++) ((int *)ring)[at] = rand();
    glBindVertexArray(NEW(glGenVertexArrays));
    link_into(glCreateProgram(), GL43 "in vec4 corner; void main() { gl_Position = corner; }", NULL, GL43 "out vec4 color; void main() { color = vec4(1); }");
    glEnableVertexAttribArray(0), glVertexAttribFormat(0, 2, GL_FLOAT, GL_FALSE, 0), glVertexAttribBinding(0, 2);
    EACH_FRAME {
        memcpy((char *)ring + (frame << 20) + 8, (float[]){0, 0, 1, 0, 0, 0.15 * frame}, 24);
        glBindVertexBuffer(2, ring_buffer, frame << 20, 8);
        glClear(GL_COLOR_BUFFER_BIT), glDrawArrays(GL_TRIANGLES, 1, 3);
    }
}

/* The program writes the same 0 in each frame, over what the GPU has counted. */
static void counter(void) {
    start(CORE);
    GLbitfield access = GL_MAP_WRITE_BIT | GL_MAP_PERSISTENT_BIT | GL_MAP_COHERENT_BIT;
    GLuint count = cover_with(GL43 "layout(binding = 0) buffer Block { uint total; }; void main() { atomicAdd(total, 1u); }");
    GLuint show = cover_with(GL43 "out vec4 color; layout(binding = 0) buffer Block { uint total; }; void main() { color = vec4(total / 9999., gl_FragCoord.x / 48, 0, 1); }");
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, NEW(glGenBuffers)), glBufferStorage(GL_SHADER_STORAGE_BUFFER, 4, NULL, access);
    unsigned *total = glMapBufferRange(GL_SHADER_STORAGE_BUFFER, 0, 4, access);
    EACH_FRAME {
        *total = 0;
        glUseProgram(count), cover(), glMemoryBarrier(GL_ALL_BARRIER_BITS), glFinish();
        glUseProgram(show), cover(), glFinish();
    }
}

static void shared_image(void) {
    start(GLES);
    cover_on_gles(ES2 "varying vec2 at; uniform sampler2D shown; void main() { gl_FragColor = texture2D(shown, at); }");
    GLuint source = texture_on(1, GL_TEXTURE_2D);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, 4, 4, 0, GL_RGBA, GL_UNSIGNED_BYTE, noise);
    EGLImage image = eglCreateImage(display, context, EGL_GL_TEXTURE_2D, (EGLClientBuffer)(size_t)source, NULL);
    texture_on(0, GL_TEXTURE_2D);
    ((void (*)(GLenum, EGLImage))eglGetProcAddress("glEGLImageTargetTexture2DOES"))(GL_TEXTURE_2D, image);
    glActiveTexture(GL_TEXTURE1);
    EACH_FRAME glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 4, 4, GL_RGBA, GL_UNSIGNED_BYTE, noise + 64 * frame), cover();
}

static void binary(void) {
    static char bytes[1 << 20];
    GLint length = 0;
    GLenum format;
    start(GLES);
    GLuint first = cover_on_gles(ES2 "varying vec2 at; void main() { gl_FragColor = vec4(at, 1, 1); }"), second = glCreateProgram();
    glGetProgramiv(first, GL_PROGRAM_BINARY_LENGTH, &length);
    if (length > 0) {
        glGetProgramBinary(first, sizeof bytes, &length, &format, bytes);
        glProgramBinary(second, format, bytes, length), glUseProgram(second), glDeleteProgram(first);
    }
    glGetIntegerv(GL_NUM_PROGRAM_BINARY_FORMATS, &length);
    printf("%d formats\n", length);
    EACH_FRAME cover();
}

/* The buffer has no name any more, so nothing can read it. With `draws`, the frames use it. */
static void deleted_buffer(int draws) {
    start(COMPAT);
    GLuint array = NEW(glGenVertexArrays), buffer = NEW(glGenBuffers);
    glBindVertexArray(array), glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glBufferData(GL_ARRAY_BUFFER, 24, (float[]){0, 0, -1, 0, 0, -1}, GL_STATIC_DRAW);
    glEnableClientState(GL_VERTEX_ARRAY), glVertexPointer(2, GL_FLOAT, 0, NULL);
    glBindVertexArray(0), glDeleteBuffers(1, &buffer);
    EACH_FRAME {
        glClear(GL_COLOR_BUFFER_BIT), glRectf(0, 0, 1, 1);
        if (draws) glBindVertexArray(array), cover(), glBindVertexArray(0);
    }
}

static void unused_loss(void) { deleted_buffer(0); }
static void used_loss(void) { deleted_buffer(1); }

/* The window grows, and the viewport stays as it was. */
static void x_font(void) {
    Display *server = XOpenDisplay(NULL);
    XVisualInfo *visual = glXChooseVisual(server, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(server, DefaultRootWindow(server), visual->visual, AllocNone)};
    Window window = XCreateWindow(server, DefaultRootWindow(server), 0, 0, 32, 32, 0, visual->depth, InputOutput, visual->visual, CWColormap, &attributes);
    XMapWindow(server, window), XSync(server, False);
    glXMakeCurrent(server, window, glXCreateContext(server, visual, NULL, True));
    glXUseXFont(XLoadFont(server, "fixed"), 'a', 26, 'a');
    for (frame = 0; frame < FRAMES; frame++) {
        if (frame == 1) XResizeWindow(server, window, SIDE, SIDE), XSync(server, False);
        glClear(GL_COLOR_BUFFER_BIT), glWindowPos2i(2, 9), glCallLists(5, GL_UNSIGNED_BYTE, "glyph");
        if (frame == FRAMES - 1) save_picture();
        glXSwapBuffers(server, window);
    }
}

int main(int count, char **arguments) {
#define SCENE(name) if (count == 2 && !strcmp(arguments[1], #name)) return name(), 0;
    for (size_t at = 0; at < sizeof noise; at++) noise[at] = rand();
    SCENE(fixed_function) SCENE(stacks) SCENE(lists) SCENE(assembly) SCENE(old_arrays) SCENE(texture_targets)
    SCENE(gles_formats) SCENE(renderbuffers) SCENE(surfaces) SCENE(srgb_surface) SCENE(link_time_bindings)
    SCENE(pipeline) SCENE(large_mapping) SCENE(counter) SCENE(shared_image) SCENE(binary) SCENE(unused_loss)
    SCENE(used_loss) SCENE(x_font)
    return 2;
}
