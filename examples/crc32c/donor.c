/* CRC-32C with the CPU's own instruction. It calls nothing, so it can go into a stub's room. */
#include <stddef.h>
#include <stdint.h>

#ifdef __aarch64__
#include <arm_acle.h>
#define STEP_8 __crc32cd
#define STEP_1 __crc32cb
#else
#include <nmmintrin.h>
#define STEP_8 _mm_crc32_u64
#define STEP_1 _mm_crc32_u8
#endif

uint32_t crc32c(const uint8_t *bytes, size_t len) {
    uint64_t crc = 0xffffffff, word;
    for (; len >= 8; bytes += 8, len -= 8) {
        __builtin_memcpy(&word, bytes, 8);
        crc = STEP_8(crc, word);
    }
    for (; len > 0; bytes++, len--) crc = STEP_1((uint32_t)crc, *bytes);
    return ~(uint32_t)crc;
}
