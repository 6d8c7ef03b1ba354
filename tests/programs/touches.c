/* Prints, for each subject, whether it touches the program's writable data: it runs with that unmapped. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <signal.h>
#include <unistd.h>

#define DECLARE(name) long name(long, long);
#define LIST(name) name,
#include "subjects.h"
EACH_SUBJECT(DECLARE)

extern char __data_start[], _end[];
enum { TOUCHED = 3, FAR = 5000 };

static void touched(int signal) { _exit(TOUCHED); }

int main(void) {
    long (*const subjects[])(long, long) = {EACH_SUBJECT(LIST)};
    char *start = (char *)((size_t)__data_start & -4096);
    for (size_t subject = 0; subject < sizeof subjects / sizeof *subjects; subject++) {
        for (long index = 0; index < 4; index++) subjects[subject](index, index + FAR);
        if (!fork()) {
            signal(SIGSEGV, touched);
            if (mprotect(start, _end - start, PROT_NONE)) _exit(1);
            for (long index = 0; index < 4; index++) subjects[subject](index, index + FAR);
            _exit(0);
        }
        int status;
        if (wait(&status) < 0 || (status && WEXITSTATUS(status) != TOUCHED)) return 1;
        putchar(status ? '1' : '0');
    }
}
