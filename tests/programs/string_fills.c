/* Fills 4,095 and then 4,096 bytes on a CPU whose maker is said to be the argument, and prints whether
 * each fill used `rep stosb`. */
#include "stepper.h"

#include <string.h>

#include "rawbuf.h"

static const char *maker;
static unsigned char bytes[4200];
static size_t length;
static int has_used_string, has_asked_maker;

static void on_step(greg_t *registers) {
    const unsigned char *next = (const unsigned char *)registers[REG_RIP];
    has_used_string |= next[0] == 0xf3 && next[1] == 0xaa;
    if (next[0] == 0x0f && next[1] == 0xa2 && (unsigned)registers[REG_RAX] == 0) { /* cpuid's leaf 0 */
        unsigned start;
        memcpy(&start, maker, 4);
        registers[REG_RAX] = 13, registers[REG_RBX] = start, registers[REG_RIP] += 2;
        has_asked_maker = 1;
    }
}

static void fill(void) {
    if (rawbuf_fill(bytes + 3, 0x100 + (int)length % 251, length) != bytes + 3) abort();
}

int main(int count, char **arguments) {
    maker = arguments[count - 1];
    for (length = 4095; length <= 4096; length++) {
        step_through(fill);
        for (size_t at = 0; at < sizeof bytes; at++)
            if (bytes[at] != (at - 3 < length ? length % 251 : 0)) abort();
        printf("%d", has_used_string);
    }
    return !has_asked_maker;
}
