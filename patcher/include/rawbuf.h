/* rawbuf.h: copies and fills that `rawbuf patch` replaces with tuned machine code.
 *
 * Everything here works unpatched and needs no library. Patching changes speed, never results.
 * No pointer needs alignment, and each argument is evaluated once.
 *
 * Sites, inlined in the caller:
 *   RAWBUF_READ(value_ptr, src)        copies sizeof *value_ptr bytes from src
 *   RAWBUF_WRITE(dst, value_ptr)       copies sizeof *value_ptr bytes to dst
 *   RAWBUF_COPY(dst, src, n)           as memcpy, for a run-time n
 *   RAWBUF_FILL(dst, byte, n)          as memset, for a run-time n
 *   RAWBUF_COPY_FIXED(dst, src, N)     as memcpy, for a constant N
 *   RAWBUF_FILL_FIXED(dst, byte, N)    as memset, for a constant N
 * A constant size is a site from 129 to 512 bytes. Below that the compiler's own moves are faster,
 * and above it a body is called.
 *
 * Bodies, which return dst:
 *   rawbuf_copy, rawbuf_move, rawbuf_fill       as memcpy, memmove and memset
 *   rawbuf_stream_copy, rawbuf_stream_fill      once patched, non-temporal and fenced
 *   RAWBUF_READ_ARRAY(items, src, count), RAWBUF_WRITE_ARRAY(dst, items, count)
 *
 * rawbuf_patched_level() tells what the calling code was patched for, and
 * rawbuf_level_is_supported(level) whether this CPU can run that.
 *
 * Stubs need gcc or clang, x86-64 ELF and SSE2. Elsewhere, or with RAWBUF_NO_STUBS defined, all of
 * this is plain C, and RAWBUF_HAS_STUBS is 0. Names that end in an underscore are private.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef RAWBUF_H
#define RAWBUF_H

#include <stddef.h>

#if defined(__GNUC__) && defined(__x86_64__) && defined(__LP64__) && defined(__ELF__) && \
    defined(__SSE2__) && !defined(RAWBUF_NO_STUBS)
#define RAWBUF_HAS_STUBS 1
#else
#define RAWBUF_HAS_STUBS 0
#endif

#ifdef __GNUC__
#define RAWBUF_LIBC_(name) __builtin_##name
#define RAWBUF_INLINE_ static __inline__ __attribute__((__unused__))
#else
#include <string.h>
#define RAWBUF_LIBC_(name) name
#define RAWBUF_INLINE_ static __inline
#endif

#define RAWBUF_UNPATCHED 0u
#define RAWBUF_X86_64 1u
#define RAWBUF_X86_64_V2 2u
#define RAWBUF_X86_64_V3 3u

#define RAWBUF_READ(value_ptr, src) RAWBUF_COPY_FIXED(value_ptr, src, sizeof *(value_ptr))
#define RAWBUF_WRITE(dst, value_ptr) RAWBUF_COPY_FIXED(dst, value_ptr, sizeof *(value_ptr))
#define RAWBUF_READ_ARRAY(items, src, count) rawbuf_copy(items, src, sizeof *(items) * (count))
#define RAWBUF_WRITE_ARRAY(dst, items, count) rawbuf_copy(dst, items, sizeof *(items) * (count))

#ifdef __cplusplus
extern "C" {
#endif

#if RAWBUF_HAS_STUBS

/* The record and the registers are specified in docs/site-record.md. */
#define RAWBUF_OP_COPY_ 1u
#define RAWBUF_OP_MOVE_ 2u
#define RAWBUF_OP_FILL_ 3u
#define RAWBUF_OP_STREAM_COPY_ 4u
#define RAWBUF_OP_STREAM_FILL_ 5u
#define RAWBUF_OP_LEVEL_ 6u
#define RAWBUF_CLASS_SITE_ 0x100u
#define RAWBUF_CLASS_BODY_ 0x200u

#define RAWBUF_CHECKSUM_(role, size, room)                                  \
    ((0x01f56272ul * 0x2c1b3c6dul + ((size) + 65536ul * (room)) * 0x297a2d39ul + \
      (role) * 0x1b873593ul) >> 16 & 0xffff)
#define RAWBUF_FIELDS_(role, size, room)                                    \
    [rawbuf_size] "i"(size), [rawbuf_room] "i"(room), [rawbuf_role] "i"(role), \
    [rawbuf_sum] "i"(RAWBUF_CHECKSUM_(role, size, room))

/* nopl imm32(%rax,%rax), whose immediate is two 16-bit fields. */
#define RAWBUF_NOP_(fields) ".byte 0x0f, 0x1f, 0x84, 0x00\n.short " fields "\n"
#define RAWBUF_ROOM_AND_RECORD_                        \
    "2: jmp 3f\n"                                      \
    ".org 2b + %c[rawbuf_room], 0xcc\n"                \
    RAWBUF_NOP_("0x6272, 0x01f5")                      \
    RAWBUF_NOP_("%c[rawbuf_size], %c[rawbuf_room]")    \
    RAWBUF_NOP_("%c[rawbuf_role], %c[rawbuf_sum]")     \
    "3:\n"

/* gcc weighs assembly by its lines when it inlines, unless told not to. */
#if !defined(__clang__) && __GNUC__ >= 9
#define RAWBUF_ASM_ __asm__ __inline__
#else
#define RAWBUF_ASM_ __asm__
#endif

#define RAWBUF_SITE_(operation, size, room, dst, source, left)                                  \
    RAWBUF_ASM_ __volatile__(                                                                   \
        RAWBUF_ROOM_AND_RECORD_                                                                 \
        : "+d"(left)                                                                            \
        : "D"(dst), "S"(source), RAWBUF_FIELDS_((operation) | RAWBUF_CLASS_SITE_, size, room)   \
        : "rax", "rcx", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4",       \
          "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14",  \
          "xmm15", "cc", "memory")

/* Older clang cannot open one unwind entry inside another. */
#if defined(__GCC_HAVE_DWARF2_CFI_ASM) && (!defined(__clang__) || __clang_major__ >= 17)
#define RAWBUF_CFI_(directive) directive "\n"
#else
#define RAWBUF_CFI_(directive)
#endif

/* clang's checks of indirect calls look for type data that assembly does not have. */
#ifdef __clang__
#define RAWBUF_CALLS_ASSEMBLY_ __attribute__((no_sanitize("function", "cfi")))
#else
#define RAWBUF_CALLS_ASSEMBLY_
#endif

/* A body is local, and is emitted by its first use: no other object's copy can stand in for it, and
 * no compiler flag can add a prologue to it, as they can to a naked function. */
#define RAWBUF_BODY_(name, operation, source_type, fallback)                                    \
    RAWBUF_INLINE_ RAWBUF_CALLS_ASSEMBLY_ void *name(void *dst, source_type source, size_t n) { \
        void *(*body)(void *, source_type, size_t);                                             \
        RAWBUF_ASM_(".ifndef " #name "_body\n"                                                  \
                    ".pushsection .text." #name "_body, \"ax\", @progbits\n"                    \
                    ".p2align 6\n"                                                              \
                    ".type " #name "_body, @function\n"                                         \
                    #name "_body:\n"                                                            \
                    RAWBUF_CFI_(".cfi_startproc")                                               \
                    "endbr64\n"                                                                 \
                    RAWBUF_ROOM_AND_RECORD_                                                     \
                    "jmp " #fallback "@PLT\n"                                                   \
                    RAWBUF_CFI_(".cfi_endproc")                                                 \
                    ".size " #name "_body, . - " #name "_body\n"                                \
                    ".popsection\n"                                                             \
                    ".endif\n"                                                                  \
                    "lea {" #name "_body(%%rip), %0|%0, [rip + " #name "_body]}"                \
                    : "=r"(body)                                                                \
                    : RAWBUF_FIELDS_((operation) | RAWBUF_CLASS_BODY_, 0u, 1280u));             \
        return body(dst, source, n);                                                            \
    }

#define RAWBUF_IS_SITE_(size) ((size) > 128 && (size) <= 512)
/* A branch that is not taken must still assemble. */
#define RAWBUF_SITE_SIZE_(size) (RAWBUF_IS_SITE_(size) ? (size) + 0ul : 512ul)
#define RAWBUF_MOVES_(size) ((RAWBUF_SITE_SIZE_(size) + 31) / 32)

#define RAWBUF_FIXED_(operation, room, libc, body, dst, source_type, source, size)              \
    do {                                                                                        \
        void *rawbuf_dst_ = (dst);                                                              \
        source_type rawbuf_source_ = (source);                                                  \
        size_t rawbuf_left_ = (size);                                                           \
        if (RAWBUF_IS_SITE_(size))                                                              \
            RAWBUF_SITE_(operation, RAWBUF_SITE_SIZE_(size), room, rawbuf_dst_, rawbuf_source_, \
                         rawbuf_left_);                                                         \
        if ((size) > 512)                                                                       \
            body(rawbuf_dst_, rawbuf_source_, size);                                            \
        else if (rawbuf_left_)                                                                  \
            RAWBUF_LIBC_(libc)(rawbuf_dst_, rawbuf_source_, size);                              \
    } while (0)

#define RAWBUF_VARIABLE_(operation, body, dst, source_type, source, n)                          \
    do {                                                                                        \
        void *rawbuf_dst_ = (dst);                                                              \
        source_type rawbuf_source_ = (source);                                                  \
        size_t rawbuf_left_ = (n);                                                              \
        RAWBUF_SITE_(operation, 0u, 224u, rawbuf_dst_, rawbuf_source_, rawbuf_left_);           \
        if (rawbuf_left_)                                                                       \
            body(rawbuf_dst_, rawbuf_source_, rawbuf_left_);                                    \
    } while (0)

#define RAWBUF_COPY_FIXED(dst, src, size)                                                       \
    RAWBUF_FIXED_(RAWBUF_OP_COPY_, 16 * RAWBUF_MOVES_(size) - 21, memcpy, rawbuf_copy, dst,     \
                  const void *, src, size)
#define RAWBUF_FILL_FIXED(dst, byte, size)                                                      \
    RAWBUF_FIXED_(RAWBUF_OP_FILL_, 8 * RAWBUF_MOVES_(size) + 1, memset, rawbuf_fill, dst, int,  \
                  byte, size)
#define RAWBUF_COPY(dst, src, n) \
    RAWBUF_VARIABLE_(RAWBUF_OP_COPY_, rawbuf_copy, dst, const void *, src, n)
#define RAWBUF_FILL(dst, byte, n) RAWBUF_VARIABLE_(RAWBUF_OP_FILL_, rawbuf_fill, dst, int, byte, n)

RAWBUF_INLINE_ unsigned rawbuf_patched_level(void) {
    size_t level = RAWBUF_UNPATCHED;
    RAWBUF_SITE_(RAWBUF_OP_LEVEL_, 0u, 8u, 0, 0, level);
    return level & 0xff;
}

#else /* plain C */

#define RAWBUF_BODY_(name, operation, source_type, fallback)                \
    RAWBUF_INLINE_ void *name(void *dst, source_type source, size_t n) {    \
        return n ? RAWBUF_LIBC_(fallback)(dst, source, n) : dst;            \
    }

#define RAWBUF_COPY(dst, src, n) do { rawbuf_copy(dst, src, n); } while (0)
#define RAWBUF_FILL(dst, byte, n) do { rawbuf_fill(dst, byte, n); } while (0)
#define RAWBUF_COPY_FIXED RAWBUF_COPY
#define RAWBUF_FILL_FIXED RAWBUF_FILL

RAWBUF_INLINE_ unsigned rawbuf_patched_level(void) { return RAWBUF_UNPATCHED; }

#endif

RAWBUF_BODY_(rawbuf_copy, RAWBUF_OP_COPY_, const void *, memcpy)
RAWBUF_BODY_(rawbuf_move, RAWBUF_OP_MOVE_, const void *, memmove)
RAWBUF_BODY_(rawbuf_fill, RAWBUF_OP_FILL_, int, memset)
RAWBUF_BODY_(rawbuf_stream_copy, RAWBUF_OP_STREAM_COPY_, const void *, memcpy)
RAWBUF_BODY_(rawbuf_stream_fill, RAWBUF_OP_STREAM_FILL_, int, memset)

#if defined(__GNUC__) && defined(__x86_64__)

/* Whether one leaf of cpuid has all these bits in ebx and in ecx. */
RAWBUF_INLINE_ int rawbuf_cpuid_has_(unsigned leaf, unsigned in_ebx, unsigned in_ecx) {
    unsigned eax, ebx, ecx, edx;
    __asm__ __volatile__("cpuid" : "=a"(eax), "=b"(ebx), "=c"(ecx), "=d"(edx) : "a"(leaf), "c"(0));
    return (ebx & in_ebx) == in_ebx && (ecx & in_ecx) == in_ecx;
}

RAWBUF_INLINE_ int rawbuf_level_is_supported(unsigned level) {
    const unsigned sse3_ssse3_cx16_sse4_popcnt = 0x00982201, fma_movbe_osxsave_avx_f16c = 0x38401000;
    const unsigned lahf = 0x01, lzcnt = 0x20, bmi1_avx2_bmi2 = 0x128, xmm_and_ymm = 0x06;
    unsigned saved_state, high;
    if (level <= RAWBUF_X86_64) return 1;
    if (level > RAWBUF_X86_64_V3 || !rawbuf_cpuid_has_(1, 0, sse3_ssse3_cx16_sse4_popcnt) ||
        !rawbuf_cpuid_has_(0x80000001, 0, lahf))
        return 0;
    if (level == RAWBUF_X86_64_V2) return 1;
    /* A CPU with OSXSAVE has xgetbv, and cpuid leaves up to 13. */
    if (!rawbuf_cpuid_has_(1, 0, fma_movbe_osxsave_avx_f16c)) return 0;
    __asm__ __volatile__("xgetbv" : "=a"(saved_state), "=d"(high) : "c"(0));
    return (saved_state & xmm_and_ymm) == xmm_and_ymm && rawbuf_cpuid_has_(7, bmi1_avx2_bmi2, 0) &&
           rawbuf_cpuid_has_(0x80000001, 0, lzcnt);
}

#else

RAWBUF_INLINE_ int rawbuf_level_is_supported(unsigned level) { return level == RAWBUF_UNPATCHED; }

#endif

#ifdef __cplusplus
}
#endif

#endif
