/* Scans operands under memory tagging. Only the granules that a plain loop reads have the pointer's tag,
 * so a kernel that reads any other is killed. Compile with -fno-builtin. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum { GRANULE = 16, BLOCK = 256, TAGGED_MEMORY = 0x20, CHECKS_AT_ONCE = 3 };

/* Gives `len` bytes at `offset` in a block a tag of their own, and returns their address with it. */
static char *isolate(char *block, size_t offset, size_t len) {
    char *tagged = (char *)((size_t)block | 5UL << 56);
    for (size_t at = 0; at < BLOCK; at += GRANULE) {
        char *granule = (at + GRANULE > offset && at < offset + len ? tagged : block) + at;
        __asm__ volatile("stg %0, [%0]" : : "r"(granule) : "memory");
    }
    return memset(tagged + offset, 'a', len);
}

int main(void) {
    if (prctl(PR_SET_TAGGED_ADDR_CTRL, CHECKS_AT_ONCE, 0, 0, 0)) return 2;
    char *blocks = mmap(0, 4096, PROT_READ | PROT_WRITE | TAGGED_MEMORY, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t len = 1; len <= 70; len++) {
        for (size_t offsets = 0; offsets < GRANULE * GRANULE; offsets++) {
            char *left = isolate(blocks, GRANULE + offsets % GRANULE, len);
            char *right = isolate(blocks + BLOCK, GRANULE + offsets / GRANULE, len);
            if (memcmp(memmove(left, right, len), right, len) != 0 || memchr(left, 0, len)) return 1;
            /* A length may reach past the end, if the scan stops before that. */
            left[len - 1] = 0;
            if (memcmp(left, right, len + 99) != -'a' || memcmp(right, left, len) != 'a') return 1;
            if (strlen(left) != len - 1 || memchr(left, 0, len + 99) != left + len - 1) return 1;
        }
    }
    return puts("right") < 0;
}
