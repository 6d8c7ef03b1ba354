/* Stub symbols that are only declared. sizes.h defines EACH_SIZE. */
#include "oracle.h"
#include "sizes.h"

#define BODY (RETURNS_DST | USES_NO_STACK)
#define DECLARE(size) void *rawbuf_copy_##size(void *, const void *);
#define LIST(size) SUBJECT(rawbuf_copy_##size, size, COPY, BODY)
/* The addition keeps the call from becoming a jump, so that it is replaced. */
#define CALL(size) \
    static char *call_##size(char *dst, const void *src) { return (char *)rawbuf_copy_##size(dst, src) + zero; }

void *rawbuf_copy(void *, const void *, size_t);
void *rawbuf_move(void *, const void *, size_t);
void *rawbuf_fill(void *, int, size_t);
void *rawbuf_stream_copy(void *, const void *, size_t);
void *rawbuf_stream_fill(void *, int, size_t);
EACH_SIZE(DECLARE)

static volatile size_t zero;
CALL(1) CALL(2) CALL(4) CALL(8)

const struct subject subjects[] = {
    SUBJECT(rawbuf_copy, 0, COPY, BODY)
    SUBJECT(rawbuf_move, 0, MOVE, BODY)
    SUBJECT(rawbuf_fill, 0, FILL, BODY)
    SUBJECT(rawbuf_stream_copy, 0, COPY, BODY)
    SUBJECT(rawbuf_stream_fill, 0, FILL, BODY)
    SUBJECT(call_1, 1, COPY, RETURNS_DST)
    SUBJECT(call_2, 2, COPY, RETURNS_DST)
    SUBJECT(call_4, 4, COPY, RETURNS_DST)
    SUBJECT(call_8, 8, COPY, RETURNS_DST)
    EACH_SIZE(LIST)
    {0}};
