/* A stub whose donors each tell which they are. Prints two of its results. */
#include "rawbuf.h"

#ifdef DECLARES
int which(int a, int b, int c, int d, int e, int f, double g);
#else
RAWBUF_STUB(int, which, (int a, int b, int c, int d, int e, int f, double g), 4096) {
    return a + b + c + d + e + f + (int)g;
}
#endif

#ifdef __APPLE__
/* macho_loader.c calls this, and the image may import nothing. */
int (*main(void))(int, int, int, int, int, int, double) { return which; }
#else
int printf(const char *, ...);

int main(void) {
    /* The first call detects the CPU, and must keep every argument. */
    printf("%d", which(1, 2, 3, 4, 5, 6, 7.0));
    printf(" %d\n", which(0, 0, 0, 0, 0, 0, 0.0));
    return 0;
}
#endif
