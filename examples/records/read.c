/* Reads the file of readings in place. `records write` makes the header. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "readings.h"

static int refuse(const char *path, const char *why) {
    fprintf(stderr, "%s: %s\n", path, why);
    return 1;
}

int main(int argc, char **argv) {
    if (argc != 2) return refuse("usage", "read FILE");
    const char *path = argv[1];
    struct stat status;
    int file = open(path, O_RDONLY);
    if (file < 0 || fstat(file, &status)) return perror(path), 1;
    size_t len = (size_t)status.st_size;
    if (len < sizeof(Header)) return refuse(path, "it is not a file of readings");
    const Header *header = mmap(NULL, len, PROT_READ, MAP_SHARED, file, 0);
    if (header == MAP_FAILED) return perror(path), 1;

    if (memcmp(header->magic, "READINGS", 8)) return refuse(path, "it is not a file of readings");
    if (header->fingerprint != Reading_FINGERPRINT) return refuse(path, "it was written with another layout");
    if (header->count > (len - sizeof(Header)) / sizeof(Reading)) return refuse(path, "it is cut short");

    const Reading *readings = (const Reading *)(header + 1), *hottest = readings;
    size_t count = (size_t)header->count, failed = 0;
    for (size_t index = 0; index < count; index++) {
        failed += readings[index].fault != 0;
        if (readings[index].celsius > hottest->celsius) hottest = &readings[index];
    }
    printf("%zu readings, of which %zu failed", count, failed);
    if (count) printf("; the hottest is %.*s at %.1f", (int)sizeof hottest->sensor, hottest->sensor, hottest->celsius);
    puts("");
    return 0;
}
