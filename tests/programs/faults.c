/* Shows whose code each routine runs, by making it fault. Prints a 1 for each way of calling that
 * faults near a site record. With UNWIND, it also requires that a backtrace gets out of the kernel. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#ifdef UNWIND
#include <execinfo.h>
#endif

static sigjmp_buf resume;
static char *volatile nowhere = (char *)8;
static volatile size_t length = 40;
static char bytes[300];
static void *(*volatile pointer)(void *, const void *, size_t) = memcpy;

static void on_fault(int number, siginfo_t *info, void *context) {
#ifdef __aarch64__
    const volatile unsigned char *code = (void *)((ucontext_t *)context)->uc_mcontext.pc;
    const unsigned char magic[] = {0x5f, 0x4e, 0x8c}; /* movz xzr, #0x6272 */
#else
    const volatile unsigned char *code = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    const unsigned char magic[] = {'r', 'b', 0xf5};
#endif
    int is_kernel = 0;
    /* To the end of a room, and within the added page or the one after it. */
    for (int at = 0; at < 3100 && !is_kernel && !getenv("UNPATCHED"); at++)
        is_kernel = code[at] == magic[0] && code[at + 1] == magic[1] && code[at + 2] == magic[2];
#ifdef UNWIND
    void *frames[16];
    if (backtrace(frames, 16) < 5) exit(2);
#endif
    (void)number, (void)info;
    printf("%d", is_kernel);
    siglongjmp(resume, 1);
}

int main(void) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    for (int i = 0; i < 300; i++) bytes[i] = (char)i;
    if (memmove(bytes + 1, bytes, 7 * length) != bytes + 1 || bytes[280] != (char)279) return 1;
    sigaction(SIGSEGV, &action, 0);
    if (!sigsetjmp(resume, 1)) memcpy(nowhere, bytes, length);
    if (!sigsetjmp(resume, 1)) memmove(nowhere, bytes, length);
    if (!sigsetjmp(resume, 1)) memset(nowhere, 1, length);
    if (!sigsetjmp(resume, 1)) pointer(nowhere, bytes, length);
    return 0;
}
