/* rawbuf.h as its users see it. sizes.h defines EACH_SIZE. */
#include "oracle.h"
#include "rawbuf.h"
#include "sizes.h"

#define DEFINE(size)                                                                           \
    struct value_##size { char bytes[size]; };                                                 \
    static void read_##size(struct value_##size *value, const void *src) { RAWBUF_READ(value, src); }   \
    static void write_##size(void *dst, const struct value_##size *value) { RAWBUF_WRITE(dst, value); } \
    static void fill_##size(void *dst, int byte) { RAWBUF_FILL_FIXED(dst, byte, size); }
#define LIST(size) \
    SUBJECT(read_##size, size, COPY, 0) SUBJECT(write_##size, size, COPY, 0) SUBJECT(fill_##size, size, FILL, 0)

EACH_SIZE(DEFINE)
static void copy(void *dst, const void *src, size_t n) { RAWBUF_COPY(dst, src, n); }
static void fill(void *dst, int byte, size_t n) { RAWBUF_FILL(dst, byte, n); }

const struct subject subjects[] = {
    SUBJECT(copy, 0, COPY, 0)
    SUBJECT(fill, 0, FILL, 0)
    SUBJECT(rawbuf_copy, 0, COPY, RETURNS_DST)
    SUBJECT(rawbuf_move, 0, MOVE, RETURNS_DST)
    SUBJECT(rawbuf_fill, 0, FILL, RETURNS_DST)
    SUBJECT(rawbuf_stream_copy, 0, COPY, RETURNS_DST)
    SUBJECT(rawbuf_stream_fill, 0, FILL, RETURNS_DST)
    EACH_SIZE(LIST)
    {0}};
