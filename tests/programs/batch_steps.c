/* Prints how many bytes a batch streams, how many of them after its last fence, and its fences. */
#include "stepper.h"

#include <stdbool.h>
#include <string.h>

void batch(bool is_write_only, unsigned count, unsigned panics_at);

static unsigned arguments[3], streamed, unfenced, fences;

/* The width of the streaming store at `code`, or 0. */
static unsigned streaming_store(const unsigned char *code) {
    enum { MOVNTPS = 0x2b, MOVNTDQ = 0xe7, VEX2 = 0xc5, VEX3 = 0xc4, OPERAND_SIZE = 0x66, REX = 0x40, ESCAPE = 0x0f };
    unsigned width = 16;
    if (*code == VEX2 || *code == VEX3) {
        code += *code == VEX2 ? 1 : 2;
        width = *code & 4 ? 32 : 16;
    } else {
        code += *code == OPERAND_SIZE;
        code += (*code & 0xf0) == REX;
        if (*code != ESCAPE) return 0;
    }
    return code[1] == MOVNTPS || code[1] == MOVNTDQ ? width : 0;
}

static void on_step(greg_t *registers) {
    static const unsigned char sfence[] = {0x0f, 0xae, 0xf8};
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    streamed += streaming_store(code);
    unfenced += streaming_store(code);
    if (!memcmp(code, sfence, sizeof sfence)) fences++, unfenced = 0;
}

static void run(void) { batch(arguments[0], arguments[1], arguments[2]); }

int main(int argc, char **argv) {
    for (int index = 1; index < argc; index++) arguments[index - 1] = atoi(argv[index]);
    /* The first run binds symbols and sets the guard, which would take long in steps. */
    run();
    step_through(run);
    printf("%u %u %u\n", streamed, unfenced, fences);
}
