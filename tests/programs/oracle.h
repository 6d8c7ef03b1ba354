/* What oracle.c tests. Another file defines `subjects`, ending with a null name. */
#include <stddef.h>

enum kind { COPY, MOVE, FILL };

enum promise {
    RETURNS_DST = 1,
    USES_NO_STACK = 2,
    /* A bare site: it keeps its pointers, and leaves a length of 0, or all of it after doing nothing. */
    IS_SITE = 4
};

struct subject {
    const char *name;
    void (*function)(void);
    size_t size; /* 0 for a run-time length */
    int kind, promises;
};

#ifndef SUBJECTS_QUALIFIER
#define SUBJECTS_QUALIFIER const
#endif
extern SUBJECTS_QUALIFIER struct subject subjects[];

#define SUBJECT(name, size, kind, promises) {#name, (void (*)(void))name, size, kind, promises},
