/* Runs every subject between guard pages and with register canaries, and compares every byte.
 * With an argument it tries fewer alignments, for emulators. Prints the calls and how many declined. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

#include "oracle.h"

enum { PAGE = 4096, MARGIN = 96, EVERY_LENGTH_TO = 1100, BACKGROUND = 0xee };
/* Past the length from which kernels stream. A slow emulator may define a shorter one. */
#ifndef HUGE_LENGTH
#define HUGE_LENGTH ((32u << 20) + 77)
#endif
#define REGION ((HUGE_LENGTH) / PAGE * PAGE + 8 * PAGE)
#define COUNT(array) (sizeof(array) / sizeof *(array))

struct call {
    void (*function)(void);
    uintptr_t dst, source, length, has_avx, is_site, result, dst_after, source_after, length_after;
    uintptr_t saved_damage, red_zone_damage, upper[2];
};
void call_with_canaries(struct call *call);

static const size_t long_lengths[] = {2047, 2048, 4095, 4096, 4097, 9001, 65536, 300007, HUGE_LENGTH};
_Static_assert((HUGE_LENGTH) > 2 * 300007, "the region must hold each long length twice");
static const struct subject *subject;
static unsigned char *pattern, *target;
static unsigned long calls, declined;
static int quick;

#ifdef _WIN32
static unsigned char *guarded(void) {
    unsigned char *pages = VirtualAlloc(0, REGION + 2 * PAGE, MEM_RESERVE, PAGE_NOACCESS);
    if (!pages || !VirtualAlloc(pages + PAGE, REGION, MEM_COMMIT, PAGE_READWRITE)) abort();
    return pages + PAGE;
}

static void make_read_only(void *region) {
    DWORD before;
    if (!VirtualProtect(region, REGION, PAGE_READONLY, &before)) abort();
}
#else
static unsigned char *guarded(void) {
    unsigned char *pages = mmap(0, REGION + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + PAGE, REGION, PROT_READ | PROT_WRITE)) abort();
    /* It only saves page faults, so it may fail. */
    madvise(pages + PAGE, REGION, MADV_HUGEPAGE);
    return pages + PAGE;
}

static void make_read_only(void *region) {
    if (mprotect(region, REGION, PROT_READ)) abort();
}
#endif

static void require(int condition, const char *what, const struct call *call) {
    if (condition) return;
    printf("%s: %s (dst %p, source %p, length %u)\n", subject->name, what, (void *)call->dst, (void *)call->source,
           (unsigned)call->length);
    exit(1);
}

/* Calls the subject, and tells whether it did the work. */
static int run(struct call *call) {
    call->function = subject->function;
#ifdef __x86_64__
    call->has_avx = __builtin_cpu_supports("avx") != 0;
#endif
    call->is_site = (subject->promises & IS_SITE) != 0;
    call_with_canaries(call);
    calls++;
    require(!call->saved_damage, "a preserved register changed", call);
    require(!call->upper[0] && !call->upper[1], "upper halves are dirty", call);
    if (subject->promises & USES_NO_STACK) require(!call->red_zone_damage, "the red zone changed", call);
    if (subject->promises & RETURNS_DST) require(call->result == call->dst, "dst was not returned", call);
    if (!(subject->promises & IS_SITE)) return 1;
    require(call->dst_after == call->dst && call->source_after == call->source, "a pointer register changed", call);
    require(call->length_after == 0 || call->length_after == call->length, "the answer is neither 0 nor the length", call);
    declined += call->length_after != 0;
    return call->length_after == 0;
}

static int all_are(const unsigned char *bytes, size_t length, unsigned char byte) {
    return !length || (bytes[0] == byte && !memcmp(bytes, bytes + 1, length - 1));
}

/* Tells whether the target, from `start` to `end`, holds what `check` put there before the call. */
static int is_untouched(size_t start, size_t end, int overlap) {
    if (overlap) return !memcmp(target + start, pattern + start, end - start);
    return all_are(target + start, end - start, BACKGROUND);
}

/* `to` is an offset in the target; `from` one in the pattern or, with `overlap`, in the target. */
static void check(size_t to, size_t from, size_t length, int overlap) {
    size_t low = overlap && from < to ? from : to, high = (overlap && from > to ? from : to) + length;
    /* Only the low byte of a fill's argument counts. */
    uintptr_t byte = 0xabcdef1234567800 | (from + length) % 223;
    uintptr_t source = subject->kind == FILL ? byte : (uintptr_t)((overlap ? target : pattern) + from);
    struct call call = {.dst = (uintptr_t)(target + to), .source = source, .length = length};
    low = low < MARGIN ? 0 : low - MARGIN;
    high = high + MARGIN > REGION ? REGION : high + MARGIN;
    if (overlap) memcpy(target + low, pattern + low, high - low);
    else memset(target + low, BACKGROUND, high - low);

    if (!run(&call)) {
        require(is_untouched(low, high, overlap), "wrong bytes after declining", &call);
        return;
    }
    if (subject->kind == FILL) require(all_are(target + to, length, (unsigned char)byte), "wrong bytes", &call);
    else require(!memcmp(target + to, pattern + from, length), "wrong bytes", &call);
    require(is_untouched(low, to, overlap), "wrong bytes before the destination", &call);
    require(is_untouched(to + length, high, overlap), "wrong bytes after the destination", &call);
}

static void check_overlaps(size_t length) {
    const size_t distances[] = {1, 15, 16, 17, 31, 32, 33, 127, 128, 129, length / 2, length - 1, length};
    int every = length <= 300 && !quick;
    size_t count = every ? length : length == HUGE_LENGTH ? 1 : COUNT(distances);
    for (size_t i = 0; length && i < count; i++) {
        size_t distance = every ? i + 1 : distances[i], last = REGION - length;
        check(distance, 0, length, 1);
        check(0, distance, length, 1);
        check(last, last - distance, length, 1);
        check(last - distance, last, length, 1);
    }
}

static void check_length(size_t length) {
    /* Both sides of the distances, modulo 4096, at which a loop changes direction. */
    static const size_t distances[] = {0, 1, 31, 512, 513, PAGE - 1};
    size_t last = REGION - length, step = quick || length > 10000 ? 63 : 1;
    check(last, 0, length, 0);
    check(0, last, length, 0);
    if (subject->kind == MOVE) check_overlaps(length);
    if (length == HUGE_LENGTH) return;
    check(0, 0, length, 0);
    check(last, last, length, 0);
    if (subject->kind != FILL) check(PAGE + length % 64, PAGE + length % 64, length, 1);
    for (size_t to = PAGE; to < PAGE + 64; to += step)
        for (size_t i = 0; i < (subject->kind == FILL ? 1 : COUNT(distances)); i++)
            check(to, to - distances[i], length, 0);
}

/* No byte is 0 or BACKGROUND. Each is a hash of its offset, so the pattern has no period. */
static void fill_pattern(unsigned char *restrict bytes) {
    for (uint32_t i = 0; i < REGION; i++) {
        uint32_t hash = i * 0x9e3779b1;
        hash = (hash ^ hash >> 15) * 0x85ebca6b;
        bytes[i] = (unsigned char)(1 + ((hash >> 16) * 223 >> 16));
    }
}

int main(int argc, char **argv) {
    (void)argv;
    quick = argc > 1;
    pattern = guarded(), target = guarded();
    fill_pattern(pattern);
    make_read_only(pattern);

    for (subject = subjects; subject->name; subject++) {
        struct call null_and_empty = {0};
        if (subject->size) {
            check_length(subject->size);
            continue;
        }
        run(&null_and_empty);
        for (size_t length = 0; length <= EVERY_LENGTH_TO; length++) check_length(length);
        for (size_t i = 0; i < COUNT(long_lengths); i++) check_length(long_lengths[i]);
    }
    printf("%lu %lu\n", calls, declined);
    return 0;
}
