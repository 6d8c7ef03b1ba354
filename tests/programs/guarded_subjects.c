/* Guarded sites with nothing around them, and the bodies of the define edit. Compile with
 * optimization, or the wrappers use the red zone. */
#include "oracle.h"
#define rawbuf_copy header_copy
#define rawbuf_move header_move
#define rawbuf_fill header_fill
#define rawbuf_stream_copy header_stream_copy
#include "rawbuf.h"
#undef rawbuf_copy
#undef rawbuf_move
#undef rawbuf_fill
#undef rawbuf_stream_copy

/* The wrappers keep nothing in AVX-512's registers, so they need not give those up. */
#define SITE(name, operation, size, room)                                                 \
    static void name(void *dst, void *source, size_t n) {                                 \
        RAWBUF_GUARDED_SITE_(operation, size, room, RAWBUF_NO_CLOBBERS_, dst, source, n); \
    }
#define EACH_SIZE(X) X(129) X(160) X(200) X(256)
#define DEFINE(size)                                                   \
    SITE(copy_##size, RAWBUF_OP_COPY_, size, RAWBUF_COPY_ROOM_(size)) \
    SITE(fill_##size, RAWBUF_OP_FILL_, size, RAWBUF_FILL_ROOM_(size))
#define LIST(size) SUBJECT(copy_##size, size, COPY, BARE) SUBJECT(fill_##size, size, FILL, BARE)
#define BARE (IS_SITE | USES_NO_STACK)
#define BODY (RETURNS_DST | USES_NO_STACK)

SITE(copy, RAWBUF_OP_COPY_, 0, RAWBUF_MASKED_SITE_ROOM_)
SITE(fill, RAWBUF_OP_FILL_, 0, RAWBUF_MASKED_SITE_ROOM_)
EACH_SIZE(DEFINE)
void rawbuf_copy(void), rawbuf_move(void), rawbuf_fill(void), rawbuf_stream_copy(void);
void rawbuf_copy_65(void), rawbuf_copy_300(void), rawbuf_copy_3001(void);

/* It copies one byte, and sets the sites' guard. */
static void set_guard(void *dst, const void *src) { *(char *)dst = *(const char *)src, rawbuf_level_in_use(); }

/* The first site meets the unset guard, and so does the first defined body. */
const struct subject subjects[] = {
    SUBJECT(copy_200, 200, COPY, BARE)
    SUBJECT(set_guard, 1, COPY, 0)
    SUBJECT(copy, 0, COPY, BARE)
    SUBJECT(fill, 0, FILL, BARE)
    EACH_SIZE(LIST)
    SUBJECT(rawbuf_copy_300, 300, COPY, BODY)
    SUBJECT(rawbuf_copy_65, 65, COPY, BODY)
    SUBJECT(rawbuf_copy_3001, 3001, COPY, BODY)
    SUBJECT(rawbuf_copy, 0, COPY, BODY)
    SUBJECT(rawbuf_move, 0, MOVE, BODY)
    SUBJECT(rawbuf_fill, 0, FILL, BODY)
    SUBJECT(rawbuf_stream_copy, 0, COPY, BODY)
    {0}};
