/* Runs a function one instruction at a time, with a call to `on_step` before each. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static void on_step(greg_t *registers);

static void on_trap(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    on_step(((ucontext_t *)context)->uc_mcontext.gregs);
}

/* The flag that traps after each instruction is bit 8. The red zone may be in use. */
#define CHANGE_FLAGS(change) \
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; " change "; popfq; lea 128(%%rsp), %%rsp" ::: "memory", "cc")

static void step_through(void (*function)(void)) {
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGTRAP, &action, 0)) abort();
    CHANGE_FLAGS("orq $256, (%%rsp)");
    function();
    CHANGE_FLAGS("andq $-257, (%%rsp)");
}

/* Gives the status of `function` in a new process, whose guards are as this one's are now. */
static int in_child(int (*function)(void)) {
    int status;
    fflush(stdout);
    if (!fork()) {
        status = function();
        fflush(stdout);
        _exit(status);
    }
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128;
}
