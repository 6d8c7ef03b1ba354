/* What a Mach-O executable needs so that it calls no import. Compile with -ffreestanding. */
#include "oracle.h"

const struct subject *main(void) { return subjects; }

void *memmove(void *dst, const void *src, size_t n) {
    volatile char *to = dst;
    const char *from = src;
    if ((const char *)dst < from) for (size_t i = 0; i < n; i++) to[i] = from[i];
    else while (n--) to[n] = from[n];
    return dst;
}

void *memcpy(void *dst, const void *src, size_t n) { return memmove(dst, src, n); }

void *memset(void *dst, int byte, size_t n) {
    while (n--) ((volatile char *)dst)[n] = (char)byte;
    return dst;
}

/* Compilers for Apple's systems call these to fill with zeros. */
void bzero(void *dst, size_t n) { memset(dst, 0, n); }
void __bzero(void *dst, size_t n) { memset(dst, 0, n); }
