/* Unwinds from every instruction of a process's first long fill, which detects the CPU, and prints how
 * often the caller's rbx came out right and wrong. With HEADER the stub is rawbuf.h's, with DONATED a
 * user's, with DEFINED a declared symbol, and else libc's routine. Compile with -fno-builtin. */
#include "stepper.h"

#include <string.h>
#include <unwind.h>

#if defined(HEADER)
#include "rawbuf.h"
#define FILL rawbuf_fill
#elif defined(DONATED)
#include "rawbuf.h"
RAWBUF_STUB(void *, donated, (void *dst, int byte, size_t n), 64) { return (void)byte, (void)n, dst; }
#define FILL donated
#elif defined(DEFINED)
void *rawbuf_fill(void *, int, size_t);
#define FILL rawbuf_fill
#else
#define FILL memset
#endif

#define CANARY 0x0123456789abcdefUL

static char bytes[600];
static int right, wrong, detections;

__attribute__((used, noinline)) void fill(void) { FILL(bytes, 1, sizeof bytes); }

/* Calls `fill` with the canary in rbx. */
void caller(void), after_call(void);
__asm__(".text\ncaller: .cfi_startproc\npush %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset 3, -16\n"
        "movabs $0x0123456789abcdef, %rbx\ncall fill\nafter_call: pop %rbx\n.cfi_def_cfa_offset 8\nret\n.cfi_endproc");

static _Unwind_Reason_Code on_frame(struct _Unwind_Context *frame, void *unused) {
    (void)unused;
    if (_Unwind_GetIP(frame) == (_Unwind_Ptr)after_call) ++*(_Unwind_GetGR(frame, 3) == CANARY ? &right : &wrong);
    return _URC_NO_REASON;
}

static void on_step(greg_t *registers) {
    const unsigned char *next = (const unsigned char *)registers[REG_RIP];
    detections += next[0] == 0x0f && next[1] == 0xa2; /* cpuid */
    _Unwind_Backtrace(on_frame, 0);
}

int main(void) {
    step_through(caller);
    printf("%d %d %d\n", detections, right, wrong);
    return 0;
}
