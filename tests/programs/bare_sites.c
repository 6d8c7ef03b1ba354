/* Sites with nothing around them, so that the oracle sees their own effect on the registers.
 * sizes.h defines EACH_SIZE. Compile with optimization, or the wrappers use the red zone. */
#include "oracle.h"
#include "rawbuf.h"
#include "sizes.h"

#define SITE(name, operation, size, room) \
    static void name(void *dst, void *source, size_t n) { RAWBUF_SITE_(operation, size, room, dst, source, n); }
/* Rooms that are tight, a little loose and very loose. */
#define ROOM(size, tight) (RAWBUF_IS_SITE_(size) ? tight(size) + (size) % 3 * 16 : 160)
#define DEFINE(size)                                                               \
    SITE(copy_##size, RAWBUF_OP_COPY_, size, ROOM(size, RAWBUF_COPY_ROOM_)) \
    SITE(fill_##size, RAWBUF_OP_FILL_, size, ROOM(size, RAWBUF_FILL_ROOM_))
#define LIST(size)                                            \
    SUBJECT(copy_##size, size, COPY, IS_SITE | USES_NO_STACK) \
    SUBJECT(fill_##size, size, FILL, IS_SITE | USES_NO_STACK)

SITE(copy, RAWBUF_OP_COPY_, 0, RAWBUF_SITE_ROOM_)
SITE(fill, RAWBUF_OP_FILL_, 0, RAWBUF_SITE_ROOM_)
EACH_SIZE(DEFINE)

const struct subject subjects[] = {
    SUBJECT(copy, 0, COPY, IS_SITE | USES_NO_STACK)
    SUBJECT(fill, 0, FILL, IS_SITE | USES_NO_STACK)
    EACH_SIZE(LIST)
    {0}};
