/* A context with no window, and frames of a known number of draws, for the programs that test `glowscope run`. */
#define _GNU_SOURCE
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static EGLDisplay display;
static EGLConfig config;
static EGLSurface surface;
static EGLContext context;

static EGLSurface make_surface(int side) {
    return eglCreatePbufferSurface(display, config, (EGLint[]){EGL_WIDTH, side, EGL_HEIGHT, side, EGL_NONE});
}

static void start_as(EGLenum api) {
    static const float corners[] = {0, 0, 0.9, 0, 0, 0.9};
    EGLint found;
    display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_NONE};
    if (!eglInitialize(display, NULL, NULL) || !eglChooseConfig(display, wanted, &config, 1, &found)) exit(90);
    eglBindAPI(api);
    surface = make_surface(32);
    context = eglCreateContext(display, config, EGL_NO_CONTEXT, NULL);
    if (!eglMakeCurrent(display, surface, surface, context)) exit(91);
    glEnableClientState(GL_VERTEX_ARRAY);
    glVertexPointer(2, GL_FLOAT, 0, corners);
}

static void start(void) { start_as(EGL_OPENGL_API); }

static void stop(void) {
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglTerminate(display);
    eglReleaseThread();
}

static void draw(int draws) {
    while (draws--) glDrawArrays(GL_TRIANGLES, 0, 3);
}

static void frame(int draws) {
    glClear(GL_COLOR_BUFFER_BIT);
    draw(draws);
    eglSwapBuffers(display, surface);
}

static void frames(int count) {
    while (count--) frame(3);
}

static void print_picture(void) {
    unsigned char pixels[32 * 32 * 4];
    unsigned hash = 0;
    glReadPixels(0, 0, 32, 32, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    for (size_t at = 0; at < sizeof pixels; at++) hash = hash * 31 + pixels[at];
    printf("picture %08x, error %x\n", hash, glGetError());
}
