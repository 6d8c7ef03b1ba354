/* The functions of tests/fixtures. LEVEL and COMBINED are what the file should answer. */
#include <stdlib.h>

#include "oracle.h"

int combine(int, int);
unsigned level(void);
void copy_192(void), fill_192(void), copy(void), fill(void), move(void), stream_copy(void), stream_fill(void);
void declared_200(void), libc_192(void);

__attribute__((constructor)) static void check_answers(void) {
    if (level() != LEVEL || combine(3, 5) != COMBINED) abort();
}

const struct subject subjects[] = {
    SUBJECT(copy_192, 192, COPY, 0)
    SUBJECT(fill_192, 192, FILL, 0)
    SUBJECT(copy, 0, COPY, 0)
    SUBJECT(fill, 0, FILL, 0)
    SUBJECT(move, 0, MOVE, 0)
    SUBJECT(stream_copy, 0, COPY, 0)
    SUBJECT(stream_fill, 0, FILL, 0)
#ifdef FILE_elf
    SUBJECT(declared_200, 200, COPY, 0)
#endif
#ifndef FILE_rust
    SUBJECT(libc_192, 192, COPY, 0)
#endif
    {0}};
