/* A tool that a user has preloaded already. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

unsigned eglSwapBuffers(void *display, void *surface) {
    static int swaps;
    unsigned (*next)(void *, void *) = dlsym(RTLD_NEXT, "eglSwapBuffers");
    printf("%d swaps\n", ++swaps);
    return next(display, surface);
}
