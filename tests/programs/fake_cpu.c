/* Asks every detector for the level of CPUs that lack one feature each. Prints the word and the bit
 * that is cleared, and the answers. */
#include "stepper.h"

#include "rawbuf.h"

enum { LEAF_1_ECX, LEAF_7_EBX, EXTENDED_ECX, XCR0, WORDS };

unsigned rust_supported(void), rust_in_use(void);
static unsigned words[WORDS], answers[4];

static void on_step(greg_t *registers) {
    const unsigned char *next = (const unsigned char *)registers[REG_RIP];
    unsigned leaf = (unsigned)registers[REG_RAX];
    if (next[0] == 0x0f && next[1] == 0xa2) { /* cpuid */
        registers[REG_RAX] = leaf == 0 ? 13 : 0;
        registers[REG_RBX] = leaf == 7 ? words[LEAF_7_EBX] : 0;
        registers[REG_RCX] = leaf == 1 ? words[LEAF_1_ECX] : leaf == 0x80000001 ? words[EXTENDED_ECX] : 0;
        registers[REG_RDX] = 0;
        registers[REG_RIP] += 2;
    } else if (next[0] == 0x0f && next[1] == 0x01 && next[2] == 0xd0) { /* xgetbv */
        if (!(words[LEAF_1_ECX] >> 27 & 1)) abort();
        registers[REG_RAX] = words[XCR0];
        registers[REG_RDX] = 0;
        registers[REG_RIP] += 3;
    } else {
        return;
    }
    /* The next trap comes only after the instruction that follows. */
    on_step(registers);
}

static void ask(void) {
    for (unsigned level = RAWBUF_X86_64; level <= RAWBUF_X86_64_V4; level++)
        answers[0] += (unsigned)rawbuf_level_is_supported(level);
    answers[1] = rawbuf_level_in_use();
    answers[2] = rust_supported();
    answers[3] = rust_in_use();
}

static int report(void) {
    step_through(ask);
    printf("%u %u %u %u\n", answers[0], answers[1], answers[2], answers[3]);
    return 0;
}

int main(void) {
    for (int word = 0; word < WORDS; word++) {
        for (int bit = 0; bit < 32; bit++) {
            for (int other = 0; other < WORDS; other++) words[other] = other == word ? ~(1u << bit) : ~0u;
            printf("%d %d ", word, bit);
            if (in_child(report)) return 1;
        }
    }
    return 0;
}
