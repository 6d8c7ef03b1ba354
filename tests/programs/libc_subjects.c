/* libc's routines, and calls to them with constant lengths. Compile with -fno-builtin. sizes.h
 * defines EACH_SIZE. */
#include <string.h>

#include "oracle.h"
#include "sizes.h"

#define DEFINE(size)                                                                    \
    static void *copy_##size(void *dst, const void *src) { return memcpy(dst, src, size); }  \
    static void *move_##size(void *dst, const void *src) { return memmove(dst, src, size); } \
    static void *fill_##size(void *dst, int byte) { return memset(dst, byte, size); }
#define LIST(size)                                                                      \
    SUBJECT(copy_##size, size, COPY, RETURNS_DST) SUBJECT(move_##size, size, MOVE, RETURNS_DST) \
    SUBJECT(fill_##size, size, FILL, RETURNS_DST)

EACH_SIZE(DEFINE)

/* It looks as if it passed 192, and does not. */
void *misleading(void *, const void *, size_t);
#ifdef __aarch64__
__asm__(".text; misleading: mov x3, x2; mov x2, 192; mov x2, x3; b memcpy");
#else
__asm__(".text; misleading: mov %rdx, %rcx; mov $192, %edx; mov %rcx, %rdx; jmp memcpy@PLT");
#endif

const struct subject subjects[] = {
    SUBJECT(memcpy, 0, COPY, RETURNS_DST | USES_NO_STACK)
    SUBJECT(memmove, 0, MOVE, RETURNS_DST | USES_NO_STACK)
    SUBJECT(memset, 0, FILL, RETURNS_DST | USES_NO_STACK)
    SUBJECT(misleading, 0, COPY, RETURNS_DST | USES_NO_STACK)
    EACH_SIZE(LIST)
    {0}};
