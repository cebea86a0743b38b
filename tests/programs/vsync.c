/* Preloaded, it makes eglSwapBuffers wait for the next refresh of a display at 60 Hz. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>

unsigned eglSwapBuffers(void *display, void *surface) {
    const long long period = 1000000000 / 60;
    unsigned (*swap)(void *, void *) = dlsym(RTLD_NEXT, "eglSwapBuffers");
    const unsigned result = swap(display, surface);
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    const long long refresh = ((time.tv_sec * 1000000000LL + time.tv_nsec) / period + 1) * period;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){refresh / 1000000000, refresh % 1000000000}, NULL);
    return result;
}
