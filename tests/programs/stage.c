/* Valid as C and as C++. Uses every kind of stub, and prints its level and whether the CPU has it. */
#include <stdio.h>
#include <string.h>

#include "rawbuf.h"

struct object { float values[48]; };

static struct object objects[4], copies[4];
static unsigned char buffer[1024];
static volatile size_t length = 40;

int main(void) {
    unsigned level = rawbuf_patched_level(), i, evaluations = 0;
    printf("%u %d\n", level, rawbuf_level_is_supported(level));
    if (!rawbuf_level_is_supported(level)) return 0;

    for (i = 0; i < 4 * 48; i++) objects[i / 48].values[i % 48] = (float)i;
    for (i = 0; i < 4; i++) RAWBUF_WRITE(buffer + 256 * i + 1, &objects[evaluations++]);
    for (i = 0; i < 4; i++) RAWBUF_READ(&copies[i], buffer + 256 * i + 1);
    if (evaluations != 4 || memcmp(objects, copies, sizeof objects)) return 1;

    RAWBUF_FILL_FIXED(copies, 0, 300);
    RAWBUF_WRITE_ARRAY(buffer, objects, 1 + 3);
    rawbuf_move(buffer + 3, buffer, sizeof objects);
    RAWBUF_READ_ARRAY(copies, buffer + 3, 4);
    if (memcmp(objects, copies, sizeof objects)) return 2;

    RAWBUF_FILL(buffer, 7, length);
    RAWBUF_COPY(buffer + 100, buffer, length);
    rawbuf_stream_fill(buffer + 140, 7, 10 * length);
    rawbuf_stream_copy(buffer + 540, buffer + 100, 10 * length);
    for (i = 100; i < 940; i++)
        if (buffer[i] != 7) return 3;
    return 0;
}
