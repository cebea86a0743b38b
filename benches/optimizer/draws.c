/* Programs that make 600 small draws a frame and know nothing of glowscope.
 *
 * Usage: draws PATTERN FRAMES [WORD...]
 *   PATTERN  sprites  a texture out of six, a matrix and a tint each
 *            blend    the same, with blending changed at every third draw
 *            scissor  the same, with a scissor box each
 *            meshes   300 vertices each
 *   WORD     six      six vertices a sprite, and not a strip of four
 *            indexed  glDrawElements
 *            client   corners are worked out on the CPU and drawn from client arrays
 *            rewrite  they are written to one buffer before each draw
 * It prints the CPU time of the whole run's frames, then that of its fastest stretch, in nanoseconds a frame. */
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES2/gl2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { DRAWS = 600, TEXTURES = 6, MESH = 300, STRETCH = 25 };

static char **words;

static int has(const char *word) {
    for (char **at = words; *at; at++)
        if (!strcmp(*at, word)) return 1;
    return 0;
}

static double cpu_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static GLuint link_program(int has_matrix) {
    const char *sources[] = {
        has_matrix ? "attribute vec2 corner, at; uniform mat4 matrix; varying vec2 uv;"
                     "void main() { uv = at; gl_Position = matrix * vec4(corner, 0.0, 1.0); }"
                   : "attribute vec2 corner, at; varying vec2 uv;"
                     "void main() { uv = at; gl_Position = vec4(corner, 0.0, 1.0); }",
        "precision mediump float; uniform sampler2D image; uniform vec4 tint; varying vec2 uv;"
        "void main() { gl_FragColor = texture2D(image, uv) * tint; }"};
    GLuint program = glCreateProgram();
    for (int stage = 0; stage < 2; stage++) {
        GLuint shader = glCreateShader(stage ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
        glShaderSource(shader, 1, &sources[stage], NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
    }
    glBindAttribLocation(program, 0, "corner");
    glBindAttribLocation(program, 1, "at");
    glLinkProgram(program);
    return program;
}

int main(int count, char **arguments) {
    if (count < 3) return 2;
    words = arguments + 1;
    const int frames = atoi(arguments[2]), is_client = has("client"), rewrites = has("rewrite");
    const int is_indexed = has("indexed"), blends = has("blend"), scissors = has("scissor"), is_mesh = has("meshes");
    const int is_list = has("six") || is_indexed || is_mesh, vertices = is_mesh ? MESH : has("six") ? 6 : 4;
    const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_NONE};
    const EGLint size[] = {EGL_WIDTH, 640, EGL_HEIGHT, 480, EGL_NONE};
    const EGLint version[] = {EGL_CONTEXT_CLIENT_VERSION, 2, EGL_NONE};
    EGLConfig config;
    EGLint configs;
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    if (!eglInitialize(display, NULL, NULL) || !eglChooseConfig(display, wanted, &config, 1, &configs)) return 1;
    EGLSurface surface = eglCreatePbufferSurface(display, config, size);
    eglMakeCurrent(display, surface, surface, eglCreateContext(display, config, EGL_NO_CONTEXT, version));

    static float corners[MESH][4], sprites[DRAWS][7];
    static const unsigned short square[] = {0, 1, 2, 2, 1, 3}, in_order[] = {0, 1, 2, 3, 4, 5};
    static const unsigned char texels[16 * 16 * 4];
    const unsigned short *indices = vertices == 4 ? square : in_order;
    for (int at = 0; at < vertices; at++) {
        const int corner = vertices == 4 ? at : square[at % 6];
        corners[at][0] = corners[at][2] = corner % 2;
        corners[at][1] = corners[at][3] = corner / 2;
    }
    for (int at = 0; at < DRAWS * 7; at++) sprites[at / 7][at % 7] = rand() / (RAND_MAX + 1.0);
    GLuint program = link_program(!is_client && !rewrites), textures[TEXTURES], buffers[2];
    const GLint matrix_at = glGetUniformLocation(program, "matrix"), tint_at = glGetUniformLocation(program, "tint");
    glGenTextures(TEXTURES, textures);
    for (int at = 0; at < TEXTURES; at++) {
        glBindTexture(GL_TEXTURE_2D, textures[at]);
        glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, 16, 16, 0, GL_RGBA, GL_UNSIGNED_BYTE, texels);
        glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    }
    glGenBuffers(2, buffers);
    if (!is_client) {
        glBindBuffer(GL_ARRAY_BUFFER, buffers[0]);
        glBufferData(GL_ARRAY_BUFFER, vertices * sizeof *corners, corners, GL_DYNAMIC_DRAW);
        glBindBuffer(GL_ELEMENT_ARRAY_BUFFER, buffers[1]);
        glBufferData(GL_ELEMENT_ARRAY_BUFFER, sizeof square, indices, GL_STATIC_DRAW);
    }
    glUseProgram(program);
    glEnable(GL_BLEND);
    if (scissors) glEnable(GL_SCISSOR_TEST);
    for (int at = 0; at < 2; at++) {
        glEnableVertexAttribArray(at);
        glVertexAttribPointer(at, 2, GL_FLOAT, GL_FALSE, 16, (char *)(is_client ? corners : NULL) + 8 * at);
    }

    const double started = cpu_time();
    double fastest = 1e18, stretch_started = started;
    for (int frame = 1; frame <= frames; frame++) {
        glClear(GL_COLOR_BUFFER_BIT);
        for (int at = 0; at < DRAWS; at++) {
            const float *sprite = sprites[at], x = sprite[0] * 1.9f - 1 + frame % 64 * 1e-3f, y = sprite[1] * 1.9f - 1;
            if (blends) glBlendFunc(GL_SRC_ALPHA, at / 3 % 2 ? GL_ONE : GL_ONE_MINUS_SRC_ALPHA);
            if (scissors) glScissor(at, 0, 40, 480);
            glBindTexture(GL_TEXTURE_2D, textures[(int)(sprite[2] * TEXTURES)]);
            glUniform4fv(tint_at, 1, &sprite[3]);
            if (is_client || rewrites) {
                for (int corner = 0; corner < vertices; corner++) {
                    corners[corner][0] = x + corners[corner][2] * 0.05f;
                    corners[corner][1] = y + corners[corner][3] * 0.05f;
                }
            } else {
                const float matrix[16] = {0.05f, 0, 0, 0, 0, 0.05f, 0, 0, 0, 0, 1, 0, x, y, 0, 1};
                glUniformMatrix4fv(matrix_at, 1, GL_FALSE, matrix);
            }
            if (rewrites) glBufferSubData(GL_ARRAY_BUFFER, 0, vertices * sizeof *corners, corners);
            if (is_indexed) glDrawElements(GL_TRIANGLES, 6, GL_UNSIGNED_SHORT, is_client ? indices : NULL);
            else glDrawArrays(is_list ? GL_TRIANGLES : GL_TRIANGLE_STRIP, 0, vertices);
        }
        /* A pbuffer's swap does not submit the frame. */
        glFlush();
        eglSwapBuffers(display, surface);
        if (frame % STRETCH == 0) {
            const double now = cpu_time();
            if (now - stretch_started < fastest) fastest = now - stretch_started;
            stretch_started = now;
        }
    }
    printf("%.0f %.0f\n", (cpu_time() - started) / frames, fastest / STRETCH);
    return glGetError() != GL_NO_ERROR;
}
