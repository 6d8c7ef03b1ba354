/* Gives oracle.c the subjects of a Mach-O executable, on Linux. The image is mapped at the addresses
 * that it asks for, so nothing needs rebasing; it may import nothing that it calls. Its `main`
 * returns its own table or, with LOADED defined, a function for the variable of that name. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SUBJECTS_QUALIFIER
#include "oracle.h"

enum { HEADER_LEN = 32, SEGMENT = 0x19, MAIN = 0x28, MOST_SUBJECTS = 4096 };

struct command {
    uint32_t kind, len;
    union {
        struct { char name[16]; uint64_t address, memory_len, offset, file_len; uint32_t most, protection; };
        uint64_t entry_offset;
    };
};

struct subject subjects[MOST_SUBJECTS];
static _Alignas(8) char file[32 << 20];

__attribute__((constructor)) static void load(void) {
    FILE *input = fopen("subjects.macho", "rb");
    uint64_t base = 0, entry = 0;
    const char *at = file + HEADER_LEN;
    if (!input || !fread(file, 1, sizeof file, input)) abort();
    for (uint32_t left = ((uint32_t *)file)[4]; left; left--, at += ((struct command *)at)->len) {
        const struct command *command = (const void *)at;
        if ((command->kind & 0xff) == MAIN) entry = command->entry_offset;
        if (command->kind != SEGMENT || !command->protection) continue;
        char *to = mmap((void *)command->address, command->memory_len, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        if (to == MAP_FAILED) abort();
        memcpy(to, file + command->offset, command->file_len);
        __builtin___clear_cache(to, to + command->file_len);
        if (mprotect(to, command->memory_len, (int)command->protection)) abort();
        if (!base) base = command->address;
    }
    void *result = ((void *(*)(void))(base + entry))();
#ifdef LOADED
    extern void *LOADED;
    LOADED = result;
#else
    const struct subject *table = result;
    for (int i = 0; table[i].name; i++) subjects[i] = table[i];
#endif
}
