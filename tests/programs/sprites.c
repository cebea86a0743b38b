/* A naive sprite renderer that knows nothing of glowscope: 500 sprites, 6 textures in random order, 4 blend runs.
 *
 * Usage: sprites STYLE FRAMES [SIDE [ENDING]]
 *   STYLE   matrix (a matrix and a tint each), rewrite (one buffer rewritten for each) or client (client arrays)
 *   SIDE    each sprite's size in pixels
 *   ENDING  abort, hang or noswap
 * It prints a hash of its last frame, then the mean time of a frame in nanoseconds. */
#define _GNU_SOURCE
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES2/gl2.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 1280, HEIGHT = 720, SPRITES = 500, TEXTURES = 6 };

static EGLDisplay display;
static GLuint textures[TEXTURES];

static float next_random(void) {
    static unsigned state = 1;
    state = state * 1664525 + 1013904223;
    return (state >> 8) / (float)(1 << 24);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* On a thread and a context of its own, as games load. */
static void *load_textures(void *context) {
    static const int sides[TEXTURES] = {16, 32, 64, 48, 24, 128};
    static unsigned char pixels[128 * 128 * 4];
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context);
    glGenTextures(TEXTURES, textures);
    for (int index = 0; index < TEXTURES; index++) {
        for (size_t at = 0; at < sizeof pixels; at++) pixels[at] = next_random() * 256;
        glBindTexture(GL_TEXTURE_2D, textures[index]);
        glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, sides[index], sides[index], 0, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
        glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    }
    glFinish();
    eglReleaseThread();
    return NULL;
}

static GLuint link_program(void) {
    const char *sources[] = {
        "attribute vec4 corner; uniform mat4 transform; varying vec2 uv;"
        "void main() { uv = corner.zw; gl_Position = transform * vec4(corner.xy, 0.0, 1.0); }",
        "precision mediump float; uniform sampler2D image; uniform vec4 tint; varying vec2 uv;"
        "void main() { gl_FragColor = texture2D(image, uv) * tint; }"};
    GLuint program = glCreateProgram();
    for (int stage = 0; stage < 2; stage++) {
        GLuint shader = glCreateShader(stage ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
        glShaderSource(shader, 1, &sources[stage], NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
    }
    glLinkProgram(program);
    return program;
}

int main(int count, char **arguments) {
    const char style = arguments[1][0], *ending = count > 4 ? arguments[4] : "";
    const int frames = atoi(arguments[2]), side = count > 3 ? atoi(arguments[3]) : 32;
    const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_ALPHA_SIZE, 8, EGL_NONE};
    const EGLint size[] = {EGL_WIDTH, WIDTH, EGL_HEIGHT, HEIGHT, EGL_NONE}, version[] = {EGL_CONTEXT_CLIENT_VERSION, 2, EGL_NONE};
    EGLConfig config;
    EGLint configs;
    display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    if (!eglInitialize(display, NULL, NULL) || !eglChooseConfig(display, wanted, &config, 1, &configs)) return 1;
    EGLSurface surface = eglCreatePbufferSurface(display, config, size);
    EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, version);
    pthread_t loader;
    pthread_create(&loader, NULL, load_textures, eglCreateContext(display, config, context, version));
    pthread_join(loader, NULL);
    eglMakeCurrent(display, surface, surface, context);

    /* One function comes from the loader, and the rest from the linker. */
    PFNGLDRAWARRAYSPROC draw_arrays = (PFNGLDRAWARRAYSPROC)eglGetProcAddress("glDrawArrays");
    GLuint program = link_program(), buffer;
    GLint transform = glGetUniformLocation(program, "transform"), tint = glGetUniformLocation(program, "tint");
    GLint image = glGetUniformLocation(program, "image");
    float corners[4][4] = {{0, 0, 0, 0}, {1, 0, 1, 0}, {0, 1, 0, 1}, {1, 1, 1, 1}}, sprites[SPRITES][7];
    const float width = 2.0f * side / WIDTH, height = 2.0f * side / HEIGHT;
    for (int at = 0; at < SPRITES * 7; at++) sprites[at / 7][at % 7] = next_random();
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glBufferData(GL_ARRAY_BUFFER, sizeof corners, corners, GL_DYNAMIC_DRAW);

    static unsigned char pixels[WIDTH * HEIGHT * 4];
    const int finishes = !getenv("GALLIUM_NOOP"), warm_up = frames / 2;
    double started = 0, ended = 0;
    for (int frame = 0; frame < frames; frame++) {
        if (frame == warm_up) started = now();
        glClear(GL_COLOR_BUFFER_BIT);
        for (int at = 0; at < SPRITES; at++) {
            const float *sprite = sprites[at], x = sprite[0] * 1.9f - 1 + frame % 100 * 1e-3f * sprite[3], y = sprite[1] * 1.9f - 1;
            float matrix[16] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};
            if (style == 'm') matrix[0] = width, matrix[5] = height, matrix[12] = x, matrix[13] = y;
            else for (int corner = 0; corner < 4; corner++) corners[corner][0] = x + corner % 2 * width, corners[corner][1] = y + corner / 2 * height;
            glUseProgram(program);
            glEnable(GL_BLEND);
            glBlendFunc(GL_SRC_ALPHA, at / (SPRITES / 4) % 2 ? GL_ONE : GL_ONE_MINUS_SRC_ALPHA);
            glActiveTexture(GL_TEXTURE0);
            glBindTexture(GL_TEXTURE_2D, textures[(int)(sprite[2] * TEXTURES)]);
            glUniform1i(image, 0);
            glUniformMatrix4fv(transform, 1, GL_FALSE, matrix);
            glUniform4fv(tint, 1, &sprite[3]);
            glBindBuffer(GL_ARRAY_BUFFER, style == 'c' ? 0 : buffer);
            if (style == 'r') glBufferSubData(GL_ARRAY_BUFFER, 0, sizeof corners, corners);
            glEnableVertexAttribArray(0);
            glVertexAttribPointer(0, 4, GL_FLOAT, GL_FALSE, 0, style == 'c' ? corners : NULL);
            draw_arrays(GL_TRIANGLE_STRIP, 0, 4);
        }
        /* A pbuffer's swap does not wait for the frame to be drawn. */
        if (finishes) glFinish();
        if (frame == frames - 1) ended = now(), glReadPixels(0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
        if (strcmp(ending, "noswap")) eglSwapBuffers(display, surface);
    }
    unsigned hash = 0;
    for (size_t at = 0; at < sizeof pixels; at++) hash = hash * 31 + pixels[at];
    printf("%08x\n%.0f\n", hash, (ended - started) / (frames - warm_up));
    fflush(stdout);
    if (!strcmp(ending, "abort")) abort();
    while (!strcmp(ending, "hang")) pause();
}
