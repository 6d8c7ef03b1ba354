/* A vendor's loop whose copies are calls with a constant length. Compile with -fno-builtin. */
#include <string.h>

void stage(char *slots, const char *objects, size_t count) {
    for (size_t i = 0; i < count; i++) memcpy(slots + 256 * i, objects + 192 * i, 192);
}
