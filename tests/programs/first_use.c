/* Makes the first copy of a process in awkward places. With HEADER the stubs are rawbuf.h's, with
 * DEFINED they are declared symbols, and else they are libc's routines. Compile with -fno-builtin. */
#include "stepper.h"

#include <pthread.h>
#include <string.h>

#if defined(HEADER)
#include "rawbuf.h"
#define COPY RAWBUF_COPY
#define FILL RAWBUF_FILL
#define COPY_FIXED RAWBUF_COPY_FIXED
#elif defined(DEFINED)
void *rawbuf_copy(void *, const void *, size_t), *rawbuf_fill(void *, int, size_t), *rawbuf_copy_200(void *, const void *);
#define COPY rawbuf_copy
#define FILL rawbuf_fill
#define COPY_FIXED(dst, src, size) rawbuf_copy_200(dst, src)
#else
#define COPY memcpy
#define FILL memset
#define COPY_FIXED memcpy
#endif

/* Detection is over well within so many STEPS. */
enum { STEPS = 150, THREADS = 8, RACES = 20, LONGEST = 700 };

static volatile size_t lengths[] = {5, LONGEST, 40};
static volatile int is_wrong, is_started;
static long steps, interrupt_at;

__attribute__((noinline)) static void copy_and_check(void) {
    unsigned char from[LONGEST], to[LONGEST + 1], fixed[200];
    for (int i = 0; i < 3; i++) {
        size_t length = lengths[i];
        to[length] = 0;
        FILL(from, 1 + i, length);
        COPY(to, from, length);
        is_wrong |= to[0] != 1 + i || to[length / 2] != 1 + i || to[length - 1] != 1 + i || to[length] != 0;
    }
    COPY_FIXED(fixed, to, 200);
    is_wrong |= fixed[0] != 3 || fixed[199] != 2;
}

static void on_step(greg_t *registers) {
    (void)registers;
    if (++steps == interrupt_at) copy_and_check();
}

static int interrupted(void) {
    step_through(copy_and_check);
    return is_wrong;
}

static void *racer(void *unused) {
    while (!is_started) {}
    copy_and_check();
    return unused;
}

static int race(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], 0, racer, 0)) return 2;
    is_started = 1;
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], 0);
    return is_wrong;
}

static int at_once(void) { return copy_and_check(), is_wrong; }

static int failures;

/* In a library this runs inside dlopen. */
__attribute__((constructor(101))) static void before_main(void) { failures = in_child(at_once); }

int main(void) {
    for (interrupt_at = 1; interrupt_at <= STEPS; interrupt_at++) failures |= in_child(interrupted);
    for (int i = 0; i < RACES; i++) failures |= in_child(race);
    return failures;
}
