/* Loads that are far from 500 sprites.
 *
 * Usage: loads KIND FRAMES
 *   many    100,000 draws a frame, with 64 textures and 8 programs
 *   stream  a 1024x1024 texture of fresh noise uploaded in every frame
 *   churn   a light frame that makes and deletes a labelled texture, a buffer and, now and then, a program
 * It prints the KiB by which the process grew over the second half, then that half's mean frame in nanoseconds. */
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl32.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum { SIDE = 1024, NOISE_FRAMES = 5, TEXTURES = 64, PROGRAMS = 8 };

static unsigned noise[NOISE_FRAMES][SIDE * SIDE];
static const float corners[] = {0, 0, 0.01f, 0, 0, 0.01f, 0.01f, 0.01f};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static GLuint make_program(void) {
    const char *sources[] = {"attribute vec2 at; uniform vec2 place; varying vec2 uv; void main() { uv = at; gl_Position = vec4(at + place, 0, 1); }",
                             "precision mediump float; uniform sampler2D image; varying vec2 uv; void main() { gl_FragColor = texture2D(image, uv); }"};
    GLuint program = glCreateProgram();
    for (int stage = 0; stage < 2; stage++) {
        GLuint shader = glCreateShader(stage ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
        glShaderSource(shader, 1, &sources[stage], NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
        glDeleteShader(shader);
    }
    glLinkProgram(program);
    return program;
}

static GLuint make_texture(int side) {
    GLuint texture;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, side, side, 0, GL_RGBA, GL_UNSIGNED_BYTE, noise);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    return texture;
}

static GLuint make_buffer(void) {
    GLuint buffer;
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glBufferData(GL_ARRAY_BUFFER, sizeof corners, corners, GL_STATIC_DRAW);
    glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, NULL);
    glEnableVertexAttribArray(0);
    return buffer;
}

int main(int count, char **arguments) {
    if (count < 3) return 2;
    const char kind = arguments[1][0];
    const int frames = atoi(arguments[2]), draws = kind == 'm' ? 100000 : 10;
    const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_NONE};
    const EGLint size[] = {EGL_WIDTH, 64, EGL_HEIGHT, 64, EGL_NONE}, version[] = {EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
    EGLConfig config;
    EGLint configs;
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    if (!eglInitialize(display, NULL, NULL) || !eglChooseConfig(display, wanted, &config, 1, &configs)) return 1;
    EGLSurface surface = eglCreatePbufferSurface(display, config, size);
    eglMakeCurrent(display, surface, surface, eglCreateContext(display, config, EGL_NO_CONTEXT, version));

    for (int at = 0; at < NOISE_FRAMES * SIDE * SIDE; at++) noise[at / (SIDE * SIDE)][at % (SIDE * SIDE)] = random() * 3;
    GLuint programs[PROGRAMS], textures[TEXTURES], buffer = make_buffer();
    for (int at = 0; at < PROGRAMS; at++) programs[at] = make_program();
    for (int at = 0; at < TEXTURES; at++) textures[at] = make_texture(kind == 's' && at == 0 ? SIDE : 16);
    const GLint place = glGetUniformLocation(programs[0], "place");

    double started = 0;
    long kib = 0;
    for (int frame = 0; frame < frames; frame++) {
        if (frame == frames / 2) started = now(), kib = peak_kib();
        glClear(GL_COLOR_BUFFER_BIT);
        if (kind == 's') {
            glBindTexture(GL_TEXTURE_2D, textures[0]);
            glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, noise[frame % NOISE_FRAMES]);
        }
        if (kind == 'c') {
            glDeleteTextures(1, &textures[0]);
            glObjectLabel(GL_TEXTURE, textures[0] = make_texture(16), -1, "score");
            glDeleteBuffers(1, &buffer);
            buffer = make_buffer();
            if (frame % 1000 == 999) glDeleteProgram(programs[0]), programs[0] = make_program();
        }
        for (int at = 0; at < draws; at++) {
            glUseProgram(programs[at / 1000 % PROGRAMS]);
            glBindTexture(GL_TEXTURE_2D, textures[at / 10 % TEXTURES]);
            glUniform2f(place, (at + frame) % 199 * 0.01f - 1, at % 197 * 0.01f - 1);
            glDrawArrays(GL_TRIANGLE_STRIP, 0, 4);
        }
        glFlush();
        eglSwapBuffers(display, surface);
    }
    printf("%ld %.0f\n", peak_kib() - kib, (now() - started) / (frames - frames / 2));
}
