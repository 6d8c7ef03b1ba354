/* Calls glibc's routine and then rawbuf's, for each size on the command line. An emulator's trace
 * shows how many instructions lie between leaving `measure` and coming back. */
#include <stdlib.h>
#include <string.h>

typedef void *routine();
routine rawbuf_copy, rawbuf_move, rawbuf_fill;

static _Alignas(64) char source[1 << 17], targets[2][1 << 17];
static routine *volatile routines[3][2] = {{memcpy, rawbuf_copy}, {memmove, rawbuf_move}, {(routine *)memset, rawbuf_fill}};

__attribute__((noipa)) int measure(int operation, int whose, size_t len) {
    char *target = targets[whose] + 5;
    return routines[operation][whose](target, operation == 2 ? (char *)7 : source + 3, len) != target;
}

int main(int argc, char **argv) {
    for (int i = 0; i < 1 << 12; i++) source[i] = (char)(i * 7);
    for (int i = 1; i < argc; i++)
        for (int operation = 0; operation < 3; operation++) {
            size_t len = strtoul(argv[i], 0, 10);
            if (measure(operation, 0, len) || measure(operation, 1, len) || memcmp(targets[0], targets[1], len + 64)) return 1;
        }
    return 0;
}
