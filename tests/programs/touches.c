/* Prints, for each subject, whether it touches the program's writable data: it runs with that unmapped. */
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <signal.h>
#include <unistd.h>

#define DECLARE(name) long name(long, long, long);
#define LIST(name) name,
#include "subjects.h"
EACH_SUBJECT(DECLARE)

enum { TOUCHED = 3, FAR = 5000 };

static void touched(int signal) { _exit(TOUCHED); }

/* The program comes first. What the loader has made read-only stays. */
static int hide_writable_data(struct dl_phdr_info *program, size_t size, void *unused) {
    size_t constants_end = 0;
    for (int pass = 0; pass < 2; pass++)
        for (const ElfW(Phdr) *header = program->dlpi_phdr; header < program->dlpi_phdr + program->dlpi_phnum; header++) {
            size_t start = program->dlpi_addr + header->p_vaddr, end = start + header->p_memsz;
            if (header->p_type == PT_GNU_RELRO) constants_end = end;
            start = (start < constants_end ? constants_end : start) & -4096;
            if (pass && header->p_type == PT_LOAD && header->p_flags & PF_W && start < end && mprotect((void *)start, end - start, PROT_NONE)) _exit(1);
        }
    return 1;
}

int main(void) {
    long (*const subjects[])(long, long, long) = {EACH_SUBJECT(LIST)};
    for (size_t subject = 0; subject < sizeof subjects / sizeof *subjects; subject++) {
        for (long index = 0; index < 4; index++) subjects[subject](index, index + 1, index + FAR);
        if (!fork()) {
            signal(SIGSEGV, touched);
            dl_iterate_phdr(hide_writable_data, 0);
            for (long index = 0; index < 4; index++) subjects[subject](index, index + 1, index + FAR);
            _exit(0);
        }
        int status;
        if (wait(&status) < 0 || (status && WEXITSTATUS(status) != TOUCHED)) return 1;
        putchar(status ? '1' : '0');
    }
}
