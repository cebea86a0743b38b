/* Draws a triangle in immediate mode until it is killed, finding GL with dlopen and dlsym as SDL does. */
#include <GL/glx.h>
#include <dlfcn.h>
#include <unistd.h>

#define FIND(name) ((__typeof__(name) *)dlsym(library, #name))

int main(void) {
    void *library = dlopen("libGL.so.1", RTLD_NOW);
    Display *display = XOpenDisplay(NULL);
    XVisualInfo *visual = FIND(glXChooseVisual)(display, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(display, DefaultRootWindow(display), visual->visual, AllocNone)};
    Window window = XCreateWindow(display, DefaultRootWindow(display), 600, 0, 64, 64, 0, visual->depth, InputOutput, visual->visual, CWColormap, &attributes);
    XMapWindow(display, window);
    FIND(glXMakeCurrent)(display, window, FIND(glXCreateContext)(display, visual, NULL, True));
    void (*enable)(GLenum) = (void (*)(GLenum))FIND(glXGetProcAddress)((const GLubyte *)"glEnable");
    for (;;) {
        enable(GL_BLEND);
        FIND(glBegin)(GL_TRIANGLES);
        for (int corner = 0; corner < 3; corner++) FIND(glVertex2f)(corner % 2, corner / 2);
        FIND(glEnd)();
        FIND(glXSwapBuffers)(display, window);
        usleep(10000);
    }
}
