/* Libraries that reach GL in unusual ways, and a host for each. The macro that is defined picks the part. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

static void try_lookup(const char *where, void *handle, const char *name) {
    dlerror();
    int found = dlsym(handle, name) != NULL;
    printf("%s in %s: found %d, error %d\n", name, where, found, dlerror() != NULL);
}

#if defined VARIABLES
/* A loader whose pointers are named after the functions. */
#include <EGL/egl.h>
void (*glRectf)(float, float, float, float);
void paint(void) {
    glRectf = (void *)eglGetProcAddress("glRectf");
    glRectf(-1, -1, 0, 0);
}

#elif defined SHIM
/* A translation layer, which has some of GL's names and finds the driver's for itself. */
void glRectf(float left, float bottom, float right, float top) {
    void (*real)(float, float, float, float) = dlsym(dlopen("libGL.so.1", RTLD_NOW), "glRectf");
    real(left, bottom, right / 2, top / 2);
}
void glColor3f(float red, float green, float blue) {
    ((void (*)(float, float, float))dlsym(RTLD_NEXT, "glColor3f"))(blue, green, red);
}
void paint(void) {
    glColor3f(1, 0.5, 0);
    glRectf(-1, -1, 1, 1);
}

#elif defined PLUGIN
/* It changes state behind the host's back, and copies an address before the host gets to run again. */
#include <GL/gl.h>
static void (*rectangle)(float, float, float, float);
__attribute__((constructor)) static void remember(void) { rectangle = glRectf; }
void paint(void) {
    glEnable(GL_SCISSOR_TEST);
    ((void (*)(int, int, int, int))dlsym(RTLD_DEFAULT, "glScissor"))(0, 0, 8, 8);
    rectangle(-1, -1, 1, 1);
}

#elif defined MODULE
/* All of the program's GL is in here, out of the global scope. */
#include "stage.h"
void play(void) {
    start();
    try_lookup("the module's scope", RTLD_DEFAULT, "glClear");
    try_lookup("what follows the module", RTLD_NEXT, "glClear");
    for (int done = 0; done < 3; done++) {
        ((void (*)(GLenum, int, int))dlsym(RTLD_DEFAULT, "glDrawArrays"))(GL_TRIANGLES, 0, 3);
        frame(1);
    }
    print_picture();
    stop();
}

#elif defined MODULE_HOST
extern void glFlush(void) __attribute__((weak));
int main(void) {
    for (int round = 0; round < 2; round++) {
        printf("a weak reference is bound: %d\n", glFlush != NULL);
        try_lookup("the global scope", RTLD_DEFAULT, "glClear");
        try_lookup("what follows the executable", RTLD_NEXT, "eglSwapBuffers");
        void *module = dlopen("./libpart.so", round ? RTLD_NOW : RTLD_LAZY);
        try_lookup("the module", module, "glClear");
        try_lookup("the module", module, "glNothing");
        try_lookup("GLES", dlopen("libGLESv2.so.2", RTLD_NOW), "glBegin");
        ((void (*)(void))dlsym(module, "play"))();
        dlclose(module);
    }
}

#else
#include "stage.h"
int main(void) {
    start();
    void (*paint)(void) = dlsym(dlopen("./libpart.so", OPEN_WITH), "paint");
    for (int done = 0; done < 6; done++) {
        glDisable(GL_SCISSOR_TEST);
        glClear(GL_COLOR_BUFFER_BIT);
        paint();
        glDisable(GL_SCISSOR_TEST);
        draw(1);
        if (done == 5) print_picture();
        eglSwapBuffers(display, surface);
    }
}
#endif
