/* Has a stub of its own and an undefined symbol, for donor.c. Its status tells whose code ran:
 * the fallback adds, and the donor multiplies. */
#include "rawbuf.h"

RAWBUF_STUB(int, combine, (int a, int b), 128) { return a + b; }

#ifdef DECLARES
int declared(int);
#else
#define declared(value) (value)
#endif

struct wide { double low, high; };
#ifdef RETURNS_STRUCT
RAWBUF_STUB(struct wide, widen, (int value), 16) {
    struct wide result = {0, 0};
    result.high = value;
    return result;
}
#endif

int main(void) {
    int (*volatile pointer)(int, int) = combine;
#ifdef RETURNS_STRUCT
    return (int)widen(pointer(3, 5)).high;
#endif
    return combine(3, 5) == pointer(3, 5) ? declared(combine(3, 5)) : 1;
}
