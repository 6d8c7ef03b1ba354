/* Reaches hand-declared stubs in every way. ENTRY names the function, so that copies link together. */
#include <stddef.h>

#ifndef ENTRY
#define ENTRY main
#endif

void *rawbuf_copy(void *, const void *, size_t);
void *rawbuf_copy_192(void *, const void *);

static void *(*volatile pointer_in_data)(void *, const void *, size_t) = rawbuf_copy;
static void *(*volatile loaded)(void *, const void *, size_t);

__attribute__((noinline)) static void *tail(void *dst, const void *src) { return rawbuf_copy_192(dst, src); }

int ENTRY(void) {
    char source[1000], copy[1000];
    for (int i = 0; i < 1000; i++) source[i] = (char)(i * 7 + 1);
    loaded = rawbuf_copy;
    rawbuf_copy(copy, source, 300);
    pointer_in_data(copy + 300, source + 300, 300);
    loaded(copy + 600, source + 600, 208);
    return tail(copy + 808, source + 808) != copy + 808 || __builtin_memcmp(source, copy, 1000);
}
