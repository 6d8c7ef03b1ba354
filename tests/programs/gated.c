/* Functions that pass and fail the gates. Compile with -O3 and -ffreestanding. */
#include <stddef.h>

#define KEEP __attribute__((noinline))
void *memcpy(void *, const void *, size_t);
void *memset(void *, int, size_t);

int counter, totals[64];
static const int table[64] = {3, 1, 4, 1, 5, 9, 2, 6};
static int hidden;
struct big { char bytes[3000]; };

KEEP void scale(float *restrict out, const float *restrict in, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = in[i] * 3;
}

KEEP void mask(unsigned *restrict out, const unsigned *restrict in, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] ^= in[i];
}

/* Each step needs the one before, and the sign is flipped with a packed instruction. */
KEEP float serial(const float *in, size_t n) {
    float sum = 0;
    for (size_t i = 0; i < n; i++) sum = __builtin_fabsf(sum * 3 + in[i]);
    return sum;
}

KEEP double converts(size_t n) {
    double sum = 0;
    for (size_t i = 1; i < n; i += i / 2 + 1) sum += (double)i;
    return sum;
}

KEEP struct big *element(size_t index) {
    static struct big all[9];
    return all + index;
}

typedef float lanes __attribute__((vector_size(16)));
KEEP lanes once(lanes a, lanes b) { return a + b; }

KEEP void only_moves(volatile lanes *out, const volatile lanes *in, size_t n) {
    for (size_t i = 0; i < n; i++) out[2 * i] = in[i], out[2 * i + 1] = (lanes){0};
}

KEEP int look_up(unsigned index) { return table[index % 64]; }

KEEP int choose(int which, int a, int b) {
    switch (which) {
    case 0: return a + b;
    case 1: return a * b;
    case 2: return a / b;
    case 3: return a << b;
    case 4: return a ^ b;
    case 5: return a % b - 7;
    case 6: return a >> b;
    case 7: return a * a - b;
    case 8: return b / a;
    case 9: return (a | b) * 11;
    case 10: return a - b * 5;
    default: return 0;
    }
}

KEEP int pure_caller(unsigned index) { return look_up(index) + choose((int)index, 1, 2); }
KEEP int tail_caller(unsigned index) { return look_up(index + 1); }
KEEP int counts(void) { return ++counter; }
KEEP int indexes(unsigned index) { return totals[index % 64]++; }
KEEP static int deep(void) { return hidden += 2; }
KEEP int middle(void) { return deep() * 3; }
KEEP int top(unsigned index) { return middle() + look_up(index); }
KEEP int calls_back(int (*callback)(void)) { return callback() + 1; }
KEEP int jumps_back(int (*callback)(void)) { return callback(); }
KEEP int copies(struct big *to, const struct big *from) { return memcpy(to, from, sizeof *to) != 0; }

KEEP void clears(char *to, size_t n, size_t count) {
    for (size_t i = 0; i < count; i++) memset(to + i * 999, 0, n);
    memset(to, 1, 777);
}

#ifndef NO_THREADS
_Thread_local int per_thread;
KEEP int threads(void) { return ++per_thread; }
#endif

int main(void) { return 0; }
