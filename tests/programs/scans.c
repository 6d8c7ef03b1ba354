/* Tests memcmp, bcmp, strlen and memchr against plain loops, between guard pages. Compile with
 * -fno-builtin. Prints a 1 for each routine that faults inside a kernel, and a 0 for each other.
 * With an argument, it tries fewer cases. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096, SPAN = 3 * PAGE };
typedef volatile unsigned char byte;

static sigjmp_buf resume;
static char *volatile nowhere = (char *)8;
static volatile size_t sink, forty = 40;
static uint32_t state = 1;

static unsigned draw(void) {
    state = state * 1664525 + 1013904223;
    return state >> 16;
}

static byte *between_guards(void) {
    char *pages = mmap(0, SPAN + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + PAGE, SPAN, PROT_READ | PROT_WRITE)) exit(3);
    return (byte *)pages + PAGE;
}

static void require(int is_right, const char *routine, size_t end, size_t limit, byte *start) {
    if (is_right) return;
    fprintf(stderr, "%s is wrong: end %zu, length %zu, start %p\n", routine, end, limit, (void *)start);
    exit(1);
}

/* Fills `end` bytes with anything but `needle`, and those around them with `needle`. */
static void surround(byte *region, byte *start, size_t end, int needle) {
    byte *from = start - region > 64 ? start - 64 : region;
    for (byte *at = from; at < start + end + 64 && at < region + SPAN; at++)
        *at = at >= start && at < start + end ? needle ^ (1 + draw() % 255) : needle;
}

/* The scans stop at byte `end` of `a`, which may be the last one before a guard page. */
static void try(byte *left, byte *a, byte *b, size_t end) {
    const size_t limits[] = {0, end / 2, end, end + 1, end + 2 + draw() % 300, (size_t)1 << 32, SIZE_MAX};
    const size_t count = sizeof limits / sizeof *limits;
    int needle = (int)draw() - 30000;

    surround(left, a, end, 0);
    require(strlen((char *)a) == end, "strlen", end, 0, a);
    surround(left, a, end, needle);
    for (size_t i = 0; i < count; i++)
        require(memchr((void *)a, needle, limits[i]) == (end < limits[i] ? a + end : 0), "memchr", end, limits[i], a);

    for (size_t i = 0; i < end; i++) b[i] = a[i];
    b[end] = a[end] ^ (1 + draw() % 255);
    for (size_t i = 0; i < count; i++) {
        int difference = end < limits[i] ? a[end] - b[end] : 0;
        require(memcmp((void *)a, (void *)b, limits[i]) == difference, "memcmp", end, limits[i], a);
        require(memcmp((void *)b, (void *)a, limits[i]) == -difference, "memcmp", end, limits[i], b);
        require(!bcmp((void *)a, (void *)b, limits[i]) == !difference, "bcmp", end, limits[i], a);
    }
}

/* The length ends at a guard page, and nothing before it stops the scan. */
static void try_to_the_guard(byte *left, byte *right, size_t length) {
    byte *a = left + SPAN - length, *b = right + SPAN - length - draw() % 2 * (draw() % 99);
    surround(left, a, length, 7);
    for (size_t i = 0; i < length; i++) b[i] = a[i];
    require(!memchr((void *)a, 7, length), "memchr", length, length, a);
    require(!memcmp((void *)a, (void *)b, length) && !memcmp((void *)b, (void *)a, length), "memcmp", length, length, a);
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer)) /* qemu 7 enters a handler with the stack misaligned. */
#endif
static void on_fault(int number, siginfo_t *info, void *context) {
#ifdef __aarch64__
    const byte *code = (void *)((ucontext_t *)context)->uc_mcontext.pc;
    const unsigned char magic[] = {0x5f, 0x4e, 0x8c}; /* movz xzr, #0x6272 */
#else
    const byte *code = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    const unsigned char magic[] = {'r', 'b', 0xf5};
#endif
    int is_kernel = 0;
    for (int at = 0; at < 3100 && !is_kernel && !getenv("UNPATCHED"); at++)
        is_kernel = code[at] == magic[0] && code[at + 1] == magic[1] && code[at + 2] == magic[2];
    (void)number, (void)info;
    printf("%d", is_kernel);
    siglongjmp(resume, 1);
}

int main(int count, char **arguments) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    byte *left = between_guards(), *right = between_guards();
    (void)arguments;
    for (size_t end = 0; end < SPAN - 200; end += end < 600 ? 1 : 997) {
        try_to_the_guard(left, right, end);
        for (size_t gap = 0; gap < 70; gap += count > 1 || end > 200 ? 1 + draw() % 60 : 1) {
            size_t starts[] = {gap, SPAN - 1 - end - gap, end < PAGE ? PAGE - gap : 0, draw() % (SPAN - end)};
            for (int i = 0; i < 4; i++) try(left, left + starts[i], right + starts[draw() % 4], end);
        }
    }
    sigaction(SIGSEGV, &action, 0);
    if (!sigsetjmp(resume, 1)) sink = memcmp(nowhere, nowhere + 1, forty);
    if (!sigsetjmp(resume, 1)) sink = bcmp(nowhere, nowhere + 1, forty);
    if (!sigsetjmp(resume, 1)) sink = strlen(nowhere);
    if (!sigsetjmp(resume, 1)) sink = (size_t)memchr(nowhere, 1, forty);
    return 0;
}
