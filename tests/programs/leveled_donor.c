/* Adds its arguments to 1000 times LEVEL, by way of a table, an aligned vector, a string and a double. */
typedef int lanes __attribute__((vector_size(32)));

static const int thousands[8] = {7, 1000, 2000, 3000, 4000, 9, 9, 9};

int which(int a, int b, int c, int d, int e, int f, double g) {
    volatile int level = LEVEL;
    volatile lanes sum = {a, b, c, d, e, f, (int)(g * 2.5 / 2.5), level};
    int total = thousands[level] + "abcdefg"[level] - 'a' - 2 * level - 36;
    sum = sum + (lanes){1, 2, 3, 4, 5, 6, 7, 8};
    for (int i = 0; i < 8; i++) total += sum[i];
#ifdef __AVX__
    /* gcc leaves this out unless it optimizes for speed. */
    __builtin_ia32_vzeroupper();
#endif
    return total;
}
