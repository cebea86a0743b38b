/* Does one of the things that a preloaded profiler must survive.   unruly WHAT FRAMES */
#include "stage.h"
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t interrupts;
static void count_interrupt(int signal) { interrupts++; }
static void leave(int signal) { _Exit(0); }
/* `exit` frees memory, so it hangs in glibc if it interrupts an allocation. The handler waits for a better moment. */
static __thread volatile int allocating;
#define MARKED(call) ({ allocating++; void *result = call; allocating--; result; })
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);
void *malloc(size_t size) { return MARKED(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return MARKED(__libc_calloc(count, size)); }
void *realloc(void *old, size_t size) { return MARKED(__libc_realloc(old, size)); }
int posix_memalign(void **to, size_t alignment, size_t size) { return !(*to = MARKED(__libc_memalign(alignment, size))); }
void free(void *old) { allocating++, __libc_free(old), allocating--; }

static void leave_tidily(int signal) {
    if (allocating) ualarm(100, 0);
    else exit(0);
}
static void (*mark)(void);
/* Unlike a swap, this takes none of the driver's own locks. */
static void marked_frame(void) { glEnable(GL_BLEND), mark(); }

static int entries_of(const char *folder) {
    DIR *listing = opendir(folder);
    int count = 0;
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

/* Counts its frames in the file "progress", where they can be read whatever becomes of it. Ends at SIGUSR1. */
static void steady(int count, int upload_side) {
    int file = open("progress.new", O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (write(file, (long[]){getpid(), 0}, 16) != 16) exit(92);
    volatile long *progress = mmap(NULL, 16, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    unsigned *pixels = calloc(upload_side * upload_side + 1, 4), random = 1;
    for (int at = 0; at < upload_side * upload_side; at++) pixels[at] = random = random * 1664525 + 1013904223;
    signal(SIGUSR1, leave);
    rename("progress.new", "progress");
    for (int done = 0; done < count; progress[1] = ++done) {
        if (upload_side) glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, upload_side, upload_side, 0, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
        frame(3);
        usleep(300);
    }
    close(open("finished", O_WRONLY | O_CREAT, 0600));
}

int main(int argc, char **argv) {
#define IS(name) (strcmp(argv[1], name) == 0)
    int count = atoi(argv[2]);
    if (IS("daemon")) {
        if (fork()) _exit(0);
        setsid();
        usleep(200000);
    }
    start_as(IS("gles1") ? EGL_OPENGL_ES_API : EGL_OPENGL_API);
    mark = eglGetProcAddress("glFrameTerminatorGREMEDY");
    if (IS("probe")) {
        glGetString(GL_RENDERER);
    } else if (IS("steady") || IS("streaming")) {
        steady(count, IS("streaming") ? 512 : 0);
    } else if (IS("fork-after-probe") || IS("fork-and-draw")) {
        frames(IS("fork-and-draw") ? 2 : 0);
        if (IS("fork-after-probe")) stop();
        int status = 0;
        if (fork()) return wait(&status) < 0 || status != 0;
        if (IS("fork-after-probe")) start();
        frames(count);
    } else if (IS("two-windows")) {
        EGLSurface tool = make_surface(32);
        for (int done = 0; done < count; done++) {
            eglMakeCurrent(display, surface, surface, context);
            draw(40);
            eglMakeCurrent(display, tool, tool, context);
            draw(1);
            eglSwapBuffers(display, tool);
            eglMakeCurrent(display, surface, surface, context);
            eglSwapBuffers(display, surface);
        }
    } else if (IS("no-swap") || IS("marker") || IS("marker-and-swap")) {
        for (int done = 0; done < count; done++) {
            glClear(GL_COLOR_BUFFER_BIT);
            draw(3);
            glFlush();
            glFinish();
            if (IS("marker-and-swap")) eglSwapBuffers(display, surface);
            if (!IS("no-swap")) mark();
        }
    } else if (IS("many-contexts")) {
        for (int done = 0; done < count; done++) {
            EGLContext old = context;
            eglMakeCurrent(display, surface, surface, context = eglCreateContext(display, config, EGL_NO_CONTEXT, NULL));
            eglDestroyContext(display, old);
            frame(0);
        }
    } else {
        frames(count);
    }

    if (IS("count-handles")) printf("%d descriptors, %d threads\n", entries_of("/proc/self/fd"), entries_of("/proc/self/task"));
    if (IS("reuse-descriptors")) {
        for (int descriptor = 0; descriptor < 1024; descriptor++) close(descriptor);
        for (int save = 0; save < 8; save++) open("save", O_WRONLY | O_CREAT | O_APPEND, 0600);
        /* More unknown functions than the proxy can wrap, which makes it warn. */
        for (int number = 0; number < 200; number++) {
            char name[32];
            sprintf(name, "glUnknown%d", number);
            eglGetProcAddress(name);
        }
        frames(count);
    }
    if (IS("exit-in-handler")) {
        atexit(marked_frame);
        signal(SIGALRM, leave_tidily);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000 + getpid() % 50 * 37}, NULL);
        for (;;) marked_frame();
    }
    if (IS("count-interrupts")) {
        signal(SIGINT, count_interrupt);
        puts("ready");
        fflush(stdout);
        while (!interrupts) usleep(1000);
        for (int naps = 0; naps < 20; naps++) usleep(10000);
        printf("%d interrupts\n", interrupts);
    }
    if (IS("fork-and-exit")) {
        if (!fork()) exit(0);
        wait(NULL);
        frames(count);
    }
    if (IS("exec")) execl(argv[0], argv[0], "plain", "2", NULL);
    if (IS("_exit") || IS("interrupt") || IS("kill") || IS("crash") || IS("crash-in-draw")) draw(2);
    if (IS("_exit")) _exit(0);
    if (IS("interrupt")) signal(SIGINT, SIG_DFL), raise(SIGINT);
    if (IS("kill")) raise(SIGKILL);
    if (IS("crash")) glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, 4, 4, 0, GL_RGBA, GL_UNSIGNED_BYTE, (void *)8);
    if (IS("crash-in-draw")) glDrawElements(GL_TRIANGLES, 3, GL_UNSIGNED_INT, (void *)8);
    return 0;
}
