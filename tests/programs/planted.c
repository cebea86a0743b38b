/* A scene with one planted reason to be slow. It draws a sky, a ground that the depth test half hides, and a HUD.
 *
 * Usage: planted CAUSE FRAMES [gl]
 *   CAUSE  none, shader, overdraw, stack (300 layers in one draw), textures, atlas (a large texture at its true size),
 *          vertices, draws, work, sleep, passes (layers off screen, then a blur), objects (made and deleted in each
 *          frame), or upload (64 MiB in frame 10)
 *   gl     uses desktop GL in place of ES
 * It prints the mean time of a frame in nanoseconds. */
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl32.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 320, HEIGHT = 240, STACK = 300, MESH = 60000 };

static const char *cause;

static int is(const char *name) { return !strcmp(cause, name); }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static GLuint link_program(const char *label, const char *body) {
    char fragment[1024];
    snprintf(fragment, sizeof fragment,
             "#ifdef GL_ES\nprecision highp float;\n#endif\n"
             "uniform sampler2D image; uniform vec4 tint; varying vec2 uv; void main() { %s }", body);
    const char *sources[] = {
        "attribute vec2 corner; uniform vec4 place; uniform float depth; varying vec2 uv;"
        "void main() { uv = corner; gl_Position = vec4((place.xy + corner * place.zw) * 2.0 - 1.0, depth, 1.0); }",
        fragment};
    GLuint program = glCreateProgram();
    for (int stage = 0; stage < 2; stage++) {
        GLuint shader = glCreateShader(stage ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
        glShaderSource(shader, 1, &sources[stage], NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
        glDeleteShader(shader);
    }
    glBindAttribLocation(program, 0, "corner");
    glLinkProgram(program);
    glObjectLabel(GL_PROGRAM, program, -1, label);
    return program;
}

static GLuint make_texture(int width, int height, int is_filled) {
    GLuint texture;
    unsigned *texels = is_filled ? malloc((size_t)width * height * 4) : NULL, state = 1;
    for (int at = 0; texels && at < width * height; at++) texels[at] = state = state * 1664525 + 1013904223;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, width, height, 0, GL_RGBA, GL_UNSIGNED_BYTE, texels);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    free(texels);
    return texture;
}

/* The place is in pixels. */
static void use(GLuint program, float x, float y, float width, float height, float depth) {
    glUseProgram(program);
    glUniform4f(glGetUniformLocation(program, "place"), x / WIDTH, y / HEIGHT, width / WIDTH, height / HEIGHT);
    glUniform1f(glGetUniformLocation(program, "depth"), depth);
    glUniform4f(glGetUniformLocation(program, "tint"), x / WIDTH, 0.5f, depth + 0.5f, 0.2f);
}

static void draw_layers(GLuint program) {
    glEnable(GL_BLEND);
    use(program, 0, 0, WIDTH, HEIGHT, 0);
    for (int layer = 0; layer < 40; layer++) glDrawArrays(GL_TRIANGLES, 0, 6); /* a layer */
    glDisable(GL_BLEND);
}

int main(int count, char **arguments) {
    const int frames = atoi(arguments[2]), is_desktop = count > 3;
    const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT | EGL_OPENGL_BIT,
                             EGL_RED_SIZE, 8, EGL_ALPHA_SIZE, 8, EGL_DEPTH_SIZE, 24, EGL_NONE};
    const EGLint size[] = {EGL_WIDTH, WIDTH, EGL_HEIGHT, HEIGHT, EGL_NONE}, version[] = {EGL_CONTEXT_MAJOR_VERSION, 2, EGL_NONE};
    EGLConfig config;
    EGLint configs;
    cause = arguments[1];
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    if (!eglInitialize(display, NULL, NULL) || !eglChooseConfig(display, wanted, &config, 1, &configs)) return 1;
    eglBindAPI(is_desktop ? EGL_OPENGL_API : EGL_OPENGL_ES_API);
    EGLSurface surface = eglCreatePbufferSurface(display, config, size);
    eglMakeCurrent(display, surface, surface, eglCreateContext(display, config, EGL_NO_CONTEXT, version));

    const char *body = "gl_FragColor = texture2D(image, uv) * tint + 0.1;";
    if (is("shader")) body = "vec4 sum = tint; for (int i = 0; i < 200; i++) sum = sin(sum * 1.1 + uv.xyxy); gl_FragColor = sum;";
    if (is("textures"))
        body = "vec4 sum = tint; for (int i = 0; i < 12; i++) sum += texture2D(image, uv.yx * 1.7 + float(i) * 0.083); gl_FragColor = sum / 12.0;";
    if (is("atlas")) body = "vec4 sum = tint; for (int i = 0; i < 12; i++) sum += texture2D(image, uv * 0.05 + float(i) * 0.07); gl_FragColor = sum / 12.0;";
    const GLuint sky = link_program("sky", "gl_FragColor = tint;"), ground = link_program("ground", "gl_FragColor = tint * uv.x;");
    const GLuint culprit = link_program("culprit", body), hud = link_program("hud", "if (uv.x < 0.5) discard; gl_FragColor = tint;");
    const GLuint canvas = make_texture(WIDTH, HEIGHT, 0), other = make_texture(8, 8, 1);
    const int side = is("textures") || is("atlas") ? 4096 : 16;
    const GLuint texture = make_texture(side, side, 1);
    glObjectLabel(GL_TEXTURE, texture, -1, "bricks");
    GLuint framebuffer, buffer, previous = 0;
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, canvas, 0);
    glBindFramebuffer(GL_FRAMEBUFFER, 0);
    static const float quad[12] = {0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1};
    static float corners[MESH * 12];
    for (int at = 0; at < MESH * 12; at++) corners[at] = quad[at % 12];
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glBufferData(GL_ARRAY_BUFFER, is("vertices") ? sizeof corners : STACK * sizeof quad, corners, GL_STATIC_DRAW);
    glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, NULL);
    glEnableVertexAttribArray(0);
    glBlendFunc(GL_SRC_ALPHA, GL_ONE_MINUS_SRC_ALPHA);
    const GLint place = glGetUniformLocation(culprit, "place");

    const int finishes = !getenv("GALLIUM_NOOP") && !getenv("NEVER_FINISH");
    double started = 0;
    for (int frame = 0; frame < frames; frame++) {
        if (frame == frames / 2) started = now();
        glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
        glEnable(GL_DEPTH_TEST);
        use(sky, 0, HEIGHT / 2, WIDTH, HEIGHT / 2, 0.1f);
        glDrawArrays(GL_TRIANGLES, 0, 6);
        use(ground, 0, 0, WIDTH, HEIGHT, 0.5f);
        glDrawArrays(GL_TRIANGLES, 0, 6);
        glDisable(GL_DEPTH_TEST);
        for (const double until = now() + 12e6; is("work") && now() < until;) {}

        glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, "effects");
        glBindTexture(GL_TEXTURE_2D, texture);
        if (is("overdraw")) {
            draw_layers(culprit);
        } else if (is("passes")) {
            glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
            glClear(GL_COLOR_BUFFER_BIT);
            draw_layers(culprit);
            glBindFramebuffer(GL_FRAMEBUFFER, 0);
        } else if (is("stack")) {
            use(culprit, 0, 0, 64, 64, 0);
            glDrawArrays(GL_TRIANGLES, 0, STACK * 6);
        } else if (is("vertices")) {
            use(culprit, 0, 0, 0.25f, 0.25f, 0);
            glDrawArrays(GL_TRIANGLES, 0, MESH * 6);
        } else if (is("draws")) {
            use(culprit, 0, 0, 0, 0, 0);
            for (int at = 0; at < 4000; at++) {
                glBindTexture(GL_TEXTURE_2D, at % 2 ? texture : other);
                glUniform4f(place, at % 80 * 4.0f / WIDTH, at / 80 * 4.0f / HEIGHT, 2.0f / WIDTH, 2.0f / HEIGHT);
                glDrawArrays(GL_TRIANGLES, 0, 6);
            }
        } else {
            if (is("objects")) {
                glDeleteTextures(1, &previous);
                previous = make_texture(4, 4, 1);
                glDeleteSync(glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0));
                memcpy(glMapBufferRange(GL_ARRAY_BUFFER, 0, sizeof quad, GL_MAP_WRITE_BIT | GL_MAP_INVALIDATE_BUFFER_BIT), quad, sizeof quad);
                glUnmapBuffer(GL_ARRAY_BUFFER);
            }
            if (is("upload") && frame == 10) make_texture(4096, 4096, 1);
            use(culprit, 20, 20, 256, 200, 0);
            glDrawArrays(GL_TRIANGLES, 0, 6); /* the culprit */
        }
        glPopDebugGroup();

        glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, "post");
        if (is("passes")) {
            glBindTexture(GL_TEXTURE_2D, canvas);
            use(culprit, 0, 0, WIDTH, HEIGHT, 0);
            glDrawArrays(GL_TRIANGLES, 0, 6);
        }
        use(hud, 8, 8, 100, 10, 0);
        glDrawArrays(GL_TRIANGLES, 0, 6);
        glPopDebugGroup();
        /* A pbuffer's swap does not wait for the frame to be drawn. */
        if (finishes) glFinish();
        eglSwapBuffers(display, surface);
        if (is("sleep")) usleep(12000);
    }
    printf("%.0f\n", (now() - started) / (frames - frames / 2));
}
