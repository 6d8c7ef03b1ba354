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
 * A constant size is a site from 129 to 512 bytes, or to 256 on x86-64 Windows. Below that the
 * compiler's own moves are faster, and above it a body is called.
 *
 * Bodies, which return dst:
 *   rawbuf_copy, rawbuf_move, rawbuf_fill       as memcpy, memmove and memset
 *   rawbuf_stream_copy, rawbuf_stream_fill      once patched, non-temporal and fenced
 *   RAWBUF_READ_ARRAY(items, src, count), RAWBUF_WRITE_ARRAY(dst, items, count)
 *
 * With AVX-512, short fills, RAWBUF_COPY and rawbuf_copy use masked stores, which are slow to read
 * back at once. For such bytes use rawbuf_move or RAWBUF_READ_ARRAY.
 *
 * A global function of your own, which `rawbuf patch --with donor.o` replaces. The room is a literal
 * from 16 to 65000 bytes, and the body is the portable fallback:
 *   RAWBUF_STUB(unsigned, count_ones, (unsigned long long value), 32) { ... }
 *
 * rawbuf_patched_level() tells the level that the calling code needs, rawbuf_level_in_use() the one
 * that it uses on this CPU, and rawbuf_level_is_supported(level) whether this CPU has a level.
 *
 * Stubs need gcc or clang; x86-64 with SSE2 or AArch64 with NEON; and ELF, Windows or macOS.
 * Elsewhere, under a sanitizer that checks memory accesses, or with RAWBUF_NO_STUBS defined, all of
 * this is plain C, and RAWBUF_HAS_STUBS is 0. In C++, the macros that take a typed pointer need a
 * type that is trivially copyable.
 * Names that end in an underscore are private.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef RAWBUF_H
#define RAWBUF_H

#include <stddef.h>

#if defined(__GNUC__) || defined(__clang__)
#define RAWBUF_GNU_ 1
#else
#define RAWBUF_GNU_ 0
#endif

#ifdef __has_feature
#define RAWBUF_HAS_FEATURE_(name) __has_feature(name)
#else
#define RAWBUF_HAS_FEATURE_(name) 0
#endif

/* A sanitizer cannot see inside assembly. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_HWADDRESS__) || defined(__SANITIZE_THREAD__) || \
    RAWBUF_HAS_FEATURE_(address_sanitizer) || RAWBUF_HAS_FEATURE_(hwaddress_sanitizer) || \
    RAWBUF_HAS_FEATURE_(thread_sanitizer) || RAWBUF_HAS_FEATURE_(memory_sanitizer) || \
    RAWBUF_HAS_FEATURE_(dataflow_sanitizer)
#define RAWBUF_SANITIZED_ 1
#else
#define RAWBUF_SANITIZED_ 0
#endif

#if RAWBUF_GNU_ && !defined(RAWBUF_NO_STUBS) && !RAWBUF_SANITIZED_ && !RAWBUF_HAS_FEATURE_(ptrauth_calls) && \
    (defined(_WIN64) || (defined(__LP64__) && (defined(__ELF__) || defined(__APPLE__)))) && \
    ((defined(__x86_64__) && defined(__SSE2__) && !defined(__arm64ec__) && !defined(__CYGWIN__)) || \
     (defined(__AARCH64EL__) && defined(__ARM_NEON)))
#define RAWBUF_HAS_STUBS 1
#else
#define RAWBUF_HAS_STUBS 0
#endif

#if RAWBUF_GNU_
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
#define RAWBUF_X86_64_V4 4u
#define RAWBUF_ARMV8_A 8u

#if defined(__cplusplus) && (RAWBUF_GNU_ || defined(_MSC_VER))
extern "C++" {
template <class T> char (&rawbuf_kind_of_(T *))[__is_trivially_copyable(T) ? 1 : 2];
template <size_t kind> struct rawbuf_type_ { static void must_be_trivially_copyable() {} };
/* The bytes of such a type are not its value, so a copy of them does not compile. */
template <> struct rawbuf_type_<2> {};
}
#define RAWBUF_TYPED_(pointer) \
    (rawbuf_type_<sizeof(rawbuf_kind_of_(+(pointer)))>::must_be_trivially_copyable(), (pointer))
#else
#define RAWBUF_TYPED_(pointer) (pointer)
#endif

#define RAWBUF_READ(value_ptr, src) RAWBUF_COPY_FIXED(RAWBUF_TYPED_(value_ptr), src, sizeof *(value_ptr))
#define RAWBUF_WRITE(dst, value_ptr) RAWBUF_COPY_FIXED(dst, RAWBUF_TYPED_(value_ptr), sizeof *(value_ptr))
#define RAWBUF_READ_ARRAY(items, src, count) rawbuf_move(RAWBUF_TYPED_(items), src, sizeof *(items) * (count))
#define RAWBUF_WRITE_ARRAY(dst, items, count) rawbuf_copy(dst, RAWBUF_TYPED_(items), sizeof *(items) * (count))

#ifdef __cplusplus
#define RAWBUF_EXTERN_ extern "C"
extern "C" {
#else
#define RAWBUF_EXTERN_
#endif

#if RAWBUF_HAS_STUBS

/* The record and the registers are specified in docs/site-record.md. */
#define RAWBUF_OP_COPY_ 1
#define RAWBUF_OP_MOVE_ 2
#define RAWBUF_OP_FILL_ 3
#define RAWBUF_OP_STREAM_COPY_ 4
#define RAWBUF_OP_STREAM_FILL_ 5
#define RAWBUF_OP_LEVEL_ 6
#define RAWBUF_OP_USER_ 7

#define RAWBUF_QUOTE_(text) #text
#define RAWBUF_TEXT_(expanded) RAWBUF_QUOTE_(expanded)

#ifdef __aarch64__

#define RAWBUF_CLASS_SITE_ 0x100
#define RAWBUF_CLASS_BODY_ 0x200
#define RAWBUF_FIXED_LIMIT_ 512
#define RAWBUF_COPY_ROOM_(size) (8 * (((size) + 31) / 32) + 16)
#define RAWBUF_FILL_ROOM_(size) (4 * (((size) + 31) / 32) + 16)
#define RAWBUF_SITE_ROOM_ 192
#define RAWBUF_LEVEL_ROOM_ 8
#define RAWBUF_BODY_ROOM_ 768
#define RAWBUF_STREAM_BODY_ROOM_ 768
#define RAWBUF_DISPATCH_ROOM_ 0
#define RAWBUF_BODY_VERSION_ "1"
#define RAWBUF_TAKE_GUARD_ ""
#define RAWBUF_TAKE_GUARD_BASIC_ ""
#define RAWBUF_STUB_PADDING_ ".p2align 4\n"
#define RAWBUF_LANDING_PAD_ "hint #34\n" /* bti c */
#define RAWBUF_JUMP_ "b "
#define RAWBUF_PLT_ ""
#define RAWBUF_WORD_(low, high) "movz xzr, #(" low ")\nmovz xzr, #(" high ")\n"
#define RAWBUF_ROOM_(room) "b 3f\n.rept (" room ") / 4 - 1\nbrk #0\n.endr\n"
#define RAWBUF_ROOM_WITH_CFI_ RAWBUF_ROOM_

/* Compilers size assembly by its lines, to know how far branches must reach. These stand for
 * the room, and are never assembled. */
#define RAWBUF_LINES_ "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\nk\nl\n"
#define RAWBUF_RUN_SITE_(text, fields, clobbers, dst, source, left)                              \
    do {                                                                                         \
        const void *rawbuf_first_ = (dst);                                                       \
        size_t rawbuf_second_ = (size_t)(source);                                                \
        register const void *rawbuf_x0_ __asm__("x0") = rawbuf_first_;     \
        register size_t rawbuf_x1_ __asm__("x1") = rawbuf_second_;         \
        register size_t rawbuf_x2_ __asm__("x2") = (left);                 \
        RAWBUF_ASM_ __volatile__(                                                                \
            text ".if 0\n" RAWBUF_LINES_ RAWBUF_LINES_ RAWBUF_LINES_ RAWBUF_LINES_ ".endif"      \
            : "+r"(rawbuf_x2_)                                                                   \
            : "r"(rawbuf_x0_), "r"(rawbuf_x1_), RAWBUF_FIELDS_ fields                            \
            : "x3", "x4", "x5", "x6", "x7", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "cc", \
              "memory");                                                                         \
        (left) = rawbuf_x2_;                                                                     \
    } while (0)

#ifdef __APPLE__
#define RAWBUF_ADDRESS_(symbol) "adrp %0, " symbol "@PAGE\nadd %0, %0, " symbol "@PAGEOFF"
#else
#define RAWBUF_ADDRESS_(symbol) "adrp %0, " symbol "\nadd %0, %0, :lo12:" symbol
#endif

#else /* x86-64 */

#define RAWBUF_SITE_ROOM_ 224
#define RAWBUF_MASKED_SITE_ROOM_ 304
#define RAWBUF_BODY_ROOM_ 3072
#define RAWBUF_STREAM_BODY_ROOM_ 1280
#define RAWBUF_LEVEL_BODY_ROOM_ 384
#define RAWBUF_DISPATCH_ROOM_ 320
#define RAWBUF_BODY_VERSION_ "2"
#define RAWBUF_LANDING_PAD_ "endbr64\n"
#define RAWBUF_JUMP_ "jmp "
#ifdef __ELF__
#define RAWBUF_PLT_ "@PLT"
#else
#define RAWBUF_PLT_ ""
#endif
/* nopl imm32(%rax,%rax), whose immediate is two 16-bit fields. */
#define RAWBUF_WORD_(low, high) ".byte 0x0f, 0x1f, 0x84, 0x00\n.short " low ", " high "\n"
#define RAWBUF_ROOM_(room) "2: jmp 3f\n.org 2b + (" room "), 0xcc\n"
/* In the last 240 bytes of a function's room, the detection of the CPU keeps rbx (3) in r10. */
#define RAWBUF_ROOM_WITH_CFI_(room)                                                              \
    RAWBUF_ROOM_("(" room ") - 240") RAWBUF_CFI_(".cfi_register 3, 10")                          \
    ".fill 240, 1, 0xcc\n" RAWBUF_CFI_(".cfi_restore 3")
#define RAWBUF_ADDRESS_(symbol) "lea {" symbol "(%%rip), %0|%0, [rip + " symbol "]}"

/* The guard is local, and is emitted by its first use. In the middle of 128 bytes it has a cache line
 * to itself. Assembly without operands cannot choose a dialect, so there `lea r11` is spelled out,
 * except for Mach-O, which would relocate those bytes in another way. */
#define RAWBUF_GUARD_ RAWBUF_SYMBOL_(rawbuf_guard_)
#define RAWBUF_DEFINE_GUARD_ ".ifndef " RAWBUF_GUARD_ "\n.lcomm " RAWBUF_GUARD_ ", 128\n.endif\n"
#define RAWBUF_TAKE_GUARD_ \
    RAWBUF_DEFINE_GUARD_ "lea {" RAWBUF_GUARD_ "+64(%%rip), %%r11|r11, [rip + " RAWBUF_GUARD_ "+64]}\n"
#ifdef __APPLE__
#define RAWBUF_TAKE_GUARD_BASIC_ \
    RAWBUF_DEFINE_GUARD_ ".att_syntax\nlea " RAWBUF_GUARD_ "+64(%rip), %r11\n"
#else
#define RAWBUF_TAKE_GUARD_BASIC_ \
    RAWBUF_DEFINE_GUARD_ ".byte 0x4c, 0x8d, 0x1d\n.long " RAWBUF_GUARD_ " + 64 - . - 4\n"
#endif
#define RAWBUF_STUB_PADDING_ ".byte 0x0f, 0x1f, 0x44, 0x00, 0x00\n"

/* gcc lets assembly give up AVX-512's registers only where it compiles for AVX-512 itself. */
#if defined(__clang__) || defined(__AVX512F__)
#define RAWBUF_MASK_CLOBBERS_() , "k1", "k2", "xmm16", "xmm17"
#endif

#ifdef _WIN64

#define RAWBUF_CLASS_SITE_ 0x900
#define RAWBUF_CLASS_BODY_ 0xa00
#define RAWBUF_FIXED_LIMIT_ 256
#define RAWBUF_COPY_ROOM_(size) (16 * (((size) + 15) / 16) - 47)
#define RAWBUF_FILL_ROOM_(size) (8 * (((size) + 15) / 16) - 8)
#define RAWBUF_LEVEL_ROOM_ 12
#define RAWBUF_RUN_SITE_(text, fields, clobbers, dst, source, left)                              \
    do {                                                                                         \
        register size_t rawbuf_r8_ __asm__("r8") = (left);                 \
        RAWBUF_ASM_ __volatile__(text                                                            \
                                 : "+r"(rawbuf_r8_)                                              \
                                 : "c"(dst), "d"(source), RAWBUF_FIELDS_ fields                  \
                                 : "rax", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3",    \
                                   "xmm4", "xmm5", "cc", "memory" clobbers());                   \
        (left) = rawbuf_r8_;                                                                     \
    } while (0)

#else /* System V */

#define RAWBUF_CLASS_SITE_ 0x100
#define RAWBUF_CLASS_BODY_ 0x200
#define RAWBUF_FIXED_LIMIT_ 512
#define RAWBUF_COPY_ROOM_(size) (16 * (((size) + 31) / 32) - 11)
#define RAWBUF_FILL_ROOM_(size) (8 * (((size) + 31) / 32) + 11)
#define RAWBUF_LEVEL_ROOM_ 8
#define RAWBUF_FIXED_SITES_HAVE_GUARDS_
#define RAWBUF_RUN_SITE_(text, fields, clobbers, dst, source, left)                              \
    RAWBUF_ASM_ __volatile__(                                                                    \
        text                                                                                     \
        : "+d"(left)                                                                             \
        : "D"(dst), "S"(source), RAWBUF_FIELDS_ fields                                           \
        : "rax", "rcx", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4",        \
          "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14",   \
          "xmm15", "cc", "memory" clobbers())

#endif
#endif

/* gcc weighs assembly by its lines when it inlines, unless told not to. */
#if !defined(__clang__) && __GNUC__ >= 9
#define RAWBUF_ASM_ __asm__ __inline__
#else
#define RAWBUF_ASM_ __asm__
#endif

/* Older clang cannot open one unwind entry inside another. */
#if defined(__ELF__) && defined(__GCC_HAVE_DWARF2_CFI_ASM) && (!defined(__clang__) || __clang_major__ >= 17)
#define RAWBUF_CFI_(directive) directive "\n"
#else
#define RAWBUF_CFI_(directive)
#endif

/* Its last arguments are expressions for the assembler. Unpatched, it jumps to the label 3. */
#define RAWBUF_ROOM_AND_RECORD_(room_text, version, role, size, room)                            \
    room_text(room)                                                                              \
    RAWBUF_WORD_("0x6272", "0x" version "f5")                                                    \
    RAWBUF_WORD_(size, room)                                                                     \
    RAWBUF_WORD_(role, "((0x" version "f56272 * 0x2c1b3c6d + (" size " + 65536 * (" room "))"    \
                       " * 0x297a2d39 + (" role ") * 0x1b873593) >> 16) & 0xffff")

#define RAWBUF_FIELDS_(role, size, room) \
    [rawbuf_role_] "i"(role), [rawbuf_size_] "i"(size), [rawbuf_room_] "i"(room)
#define RAWBUF_SITE_TEXT_(version) \
    RAWBUF_ROOM_AND_RECORD_(RAWBUF_ROOM_, version, "%c[rawbuf_role_]", "%c[rawbuf_size_]", "%c[rawbuf_room_]") "3:\n"
#define RAWBUF_NO_CLOBBERS_()
#define RAWBUF_SITE_(operation, size, room, dst, source, left)                                   \
    RAWBUF_RUN_SITE_(RAWBUF_SITE_TEXT_("1"), ((operation) + RAWBUF_CLASS_SITE_, size, room),     \
                     RAWBUF_NO_CLOBBERS_, dst, source, left)
#define RAWBUF_GUARDED_SITE_(operation, size, room, clobbers, dst, source, left)                 \
    RAWBUF_RUN_SITE_(RAWBUF_TAKE_GUARD_ RAWBUF_SITE_TEXT_("2"),                                  \
                     ((operation) + RAWBUF_CLASS_SITE_, size, room), clobbers, dst, source, left)

/* A guarded site declines until the guard is set, so it falls back to the body, which sees to that. */
#ifdef RAWBUF_FIXED_SITES_HAVE_GUARDS_
#define RAWBUF_FIXED_SITE_(operation, size, room, dst, source, left) \
    RAWBUF_GUARDED_SITE_(operation, size, room, RAWBUF_NO_CLOBBERS_, dst, source, left)
#define RAWBUF_CALLS_BODY_(size) ((size) > 128)
#else
#define RAWBUF_FIXED_SITE_ RAWBUF_SITE_
#define RAWBUF_CALLS_BODY_(size) ((size) > RAWBUF_FIXED_LIMIT_)
#endif

#ifdef RAWBUF_MASK_CLOBBERS_
#define RAWBUF_VARIABLE_SITE_(operation, dst, source, left) \
    RAWBUF_GUARDED_SITE_(operation, 0, RAWBUF_MASKED_SITE_ROOM_, RAWBUF_MASK_CLOBBERS_, dst, source, left)
#else
#define RAWBUF_VARIABLE_SITE_(operation, dst, source, left) \
    RAWBUF_SITE_(operation, 0, RAWBUF_SITE_ROOM_, dst, source, left)
#endif

#define RAWBUF_SYMBOL_(name) RAWBUF_TEXT_(__USER_LABEL_PREFIX__) #name
#define RAWBUF_FUNCTION_ROOM_(operation, room) \
    RAWBUF_ROOM_AND_RECORD_(RAWBUF_ROOM_WITH_CFI_, RAWBUF_BODY_VERSION_, \
                            RAWBUF_TEXT_(operation + RAWBUF_CLASS_BODY_), "0", room)
#define RAWBUF_BODY_TEXT_(take_guard, operation, room, fallback) \
    RAWBUF_LANDING_PAD_ take_guard RAWBUF_FUNCTION_ROOM_(operation, RAWBUF_TEXT_(room)) "3: " fallback "\n"
#define RAWBUF_TO_LIBC_(name) RAWBUF_JUMP_ RAWBUF_SYMBOL_(name) RAWBUF_PLT_
/* The room starts at a multiple of 16, as compilers start functions, and the name follows the record,
 * in whole words. */
#define RAWBUF_STUB_TEXT_(name, room)                                                            \
    RAWBUF_LANDING_PAD_ RAWBUF_STUB_PADDING_ RAWBUF_TAKE_GUARD_BASIC_                            \
    RAWBUF_FUNCTION_ROOM_(RAWBUF_OP_USER_,                                                       \
                          "(" RAWBUF_TEXT_(room) " + 3) / 4 * 4 + " RAWBUF_TEXT_(RAWBUF_DISPATCH_ROOM_)) \
    "4: .asciz \"" #name "\"\n.fill (4b - .) & 3, 1, 0\n"                                        \
    "3: " RAWBUF_JUMP_ RAWBUF_SYMBOL_(name##_portable) "\n"
#define RAWBUF_CHECK_ROOM_(name, room) \
    typedef char name##_room_is_16_to_65000_bytes[(room) >= 16 && (room) <= 65000 ? 1 : -1];

#ifdef _WIN64

/* COFF assemblers cannot leave a section and come back, so these are naked functions. */
#define RAWBUF_NAKED_                                                                            \
    __attribute__((__naked__, __noinline__, __aligned__(64), __no_instrument_function__,         \
                   __no_profile_instrument_function__, __no_stack_protector__))
#define RAWBUF_UNUSED_ __attribute__((__unused__))

#define RAWBUF_ANY_BODY_(name, operation, room, source_type, fallback)                           \
    static RAWBUF_UNUSED_ RAWBUF_NAKED_ void *name(                                              \
        void *dst RAWBUF_UNUSED_, source_type source RAWBUF_UNUSED_, size_t n RAWBUF_UNUSED_) {  \
        __asm__(RAWBUF_BODY_TEXT_(RAWBUF_TAKE_GUARD_BASIC_, operation, room, fallback));         \
    }

/* Given the real signature, a compiler moves a struct result's address even in a naked function. */
#define RAWBUF_STUB(result, name, parameters, room)                                              \
    RAWBUF_CHECK_ROOM_(name, room)                                                               \
    RAWBUF_EXTERN_ void name##_room_(void) __asm__(#name);                                       \
    RAWBUF_EXTERN_ __attribute__((__used__)) RAWBUF_NAKED_ void name##_room_(void) {             \
        __asm__(RAWBUF_STUB_TEXT_(name, room));                                                  \
    }                                                                                            \
    RAWBUF_EXTERN_ result name parameters;                                                       \
    RAWBUF_EXTERN_ __attribute__((__used__)) result name##_portable parameters

#else /* ELF and Mach-O */

#ifdef __ELF__
#define RAWBUF_FUNCTION_(symbol, text)                                                           \
    ".pushsection .text." symbol ", \"ax\", @progbits\n.p2align 6\n.type " symbol ", @function\n" \
    symbol ":\n" RAWBUF_CFI_(".cfi_startproc") text RAWBUF_CFI_(".cfi_endproc")                  \
    ".size " symbol ", . - " symbol "\n.popsection\n"
#else
#define RAWBUF_FUNCTION_(symbol, text)                                                           \
    ".pushsection __TEXT,__rawbuf,regular,pure_instructions\n.p2align 6\n" symbol ":\n" text     \
    ".popsection\n"
#endif

/* clang's checks of indirect calls look for type data that assembly does not have. */
#if RAWBUF_HAS_FEATURE_(kcfi)
#define RAWBUF_CALLS_ASSEMBLY_ __attribute__((no_sanitize("function", "cfi", "kcfi")))
#elif defined(__clang__)
#define RAWBUF_CALLS_ASSEMBLY_ __attribute__((no_sanitize("function", "cfi")))
#else
#define RAWBUF_CALLS_ASSEMBLY_
#endif

/* A body is local, and is emitted by its first use: no other object's copy can stand in for it, and
 * no compiler flag can add a prologue to it, as they can to a naked function. */
#define RAWBUF_ANY_BODY_(name, operation, room, source_type, fallback)                           \
    RAWBUF_INLINE_ RAWBUF_CALLS_ASSEMBLY_ void *name(void *dst, source_type source, size_t n) {  \
        void *(*body)(void *, source_type, size_t);                                              \
        RAWBUF_ASM_(".ifndef " RAWBUF_SYMBOL_(name##_body) "\n"                                  \
                    RAWBUF_FUNCTION_(RAWBUF_SYMBOL_(name##_body),                                \
                                     RAWBUF_BODY_TEXT_(RAWBUF_TAKE_GUARD_, operation, room, fallback)) \
                    ".endif\n" RAWBUF_ADDRESS_(RAWBUF_SYMBOL_(name##_body))                      \
                    : "=r"(body));                                                               \
        return body(dst, source, n);                                                             \
    }

#define RAWBUF_STUB(result, name, parameters, room)                                              \
    RAWBUF_CHECK_ROOM_(name, room)                                                               \
    RAWBUF_EXTERN_ result name parameters;                                                       \
    __asm__(".globl " RAWBUF_SYMBOL_(name) "\n"                                                  \
            RAWBUF_FUNCTION_(RAWBUF_SYMBOL_(name), RAWBUF_STUB_TEXT_(name, room)));              \
    RAWBUF_EXTERN_ __attribute__((__used__, __visibility__("hidden"))) result name##_portable parameters

#endif

#define RAWBUF_BODY_(name, operation, room, source_type, libc) \
    RAWBUF_ANY_BODY_(name, operation, room, source_type, RAWBUF_TO_LIBC_(libc))

#define RAWBUF_IS_SITE_(size) ((size) > 128 && (size) <= RAWBUF_FIXED_LIMIT_)
/* A branch that is not taken must still assemble. */
#define RAWBUF_SITE_SIZE_(size) (RAWBUF_IS_SITE_(size) ? (size_t)(size) : RAWBUF_FIXED_LIMIT_)

#define RAWBUF_FIXED_(operation, room, libc, body, dst, source_type, source, size)              \
    do {                                                                                        \
        void *rawbuf_dst_ = (dst);                                                              \
        source_type rawbuf_source_ = (source);                                                  \
        size_t rawbuf_left_ = (size);                                                           \
        if (RAWBUF_IS_SITE_(size))                                                              \
            RAWBUF_FIXED_SITE_(operation, RAWBUF_SITE_SIZE_(size), room(RAWBUF_SITE_SIZE_(size)), \
                               rawbuf_dst_, rawbuf_source_, rawbuf_left_);                      \
        if (RAWBUF_CALLS_BODY_(size) && rawbuf_left_)                                           \
            body(rawbuf_dst_, rawbuf_source_, size);                                            \
        else if (!RAWBUF_CALLS_BODY_(size) && rawbuf_left_)                                     \
            RAWBUF_LIBC_(libc)(rawbuf_dst_, rawbuf_source_, size);                              \
    } while (0)

#define RAWBUF_VARIABLE_(operation, body, dst, source_type, source, n)                          \
    do {                                                                                        \
        void *rawbuf_dst_ = (dst);                                                              \
        source_type rawbuf_source_ = (source);                                                  \
        size_t rawbuf_left_ = (n);                                                              \
        RAWBUF_VARIABLE_SITE_(operation, rawbuf_dst_, rawbuf_source_, rawbuf_left_);            \
        if (rawbuf_left_)                                                                       \
            body(rawbuf_dst_, rawbuf_source_, rawbuf_left_);                                    \
    } while (0)

#define RAWBUF_COPY_FIXED(dst, src, size) \
    RAWBUF_FIXED_(RAWBUF_OP_COPY_, RAWBUF_COPY_ROOM_, memcpy, rawbuf_copy, dst, const void *, src, size)
#define RAWBUF_FILL_FIXED(dst, byte, size) \
    RAWBUF_FIXED_(RAWBUF_OP_FILL_, RAWBUF_FILL_ROOM_, memset, rawbuf_fill, dst, int, byte, size)
#if defined(__AVX512F__) && !defined(__clang__)
/* A function may have a lower target than its file, and gcc then rejects AVX-512's clobbers in it. So
 * these sites lie in functions with the file's target, which gcc inlines only where it may. */
#define RAWBUF_SITES_ARE_FUNCTIONS_
#define RAWBUF_COPY(dst, src, n) do { rawbuf_copy_site_(dst, src, n); } while (0)
#define RAWBUF_FILL(dst, byte, n) do { rawbuf_fill_site_(dst, byte, n); } while (0)
#else
#define RAWBUF_COPY(dst, src, n) \
    RAWBUF_VARIABLE_(RAWBUF_OP_COPY_, rawbuf_copy, dst, const void *, src, n)
#define RAWBUF_FILL(dst, byte, n) RAWBUF_VARIABLE_(RAWBUF_OP_FILL_, rawbuf_fill, dst, int, byte, n)
#endif

RAWBUF_INLINE_ unsigned rawbuf_patched_level(void) {
    size_t level = RAWBUF_UNPATCHED;
    RAWBUF_SITE_(RAWBUF_OP_LEVEL_, 0, RAWBUF_LEVEL_ROOM_, 0, 0, level);
    return level & 0xff;
}

#else /* plain C */

/* A compiler may drop a copy that nothing reads. It never drops a stub, so a sanitizer must see each. */
#if RAWBUF_GNU_ && RAWBUF_SANITIZED_
#define RAWBUF_KEEP_(dst) __asm__ __volatile__("" : : "r"(dst) : "memory")
#else
#define RAWBUF_KEEP_(dst) (void)0
#endif

#define RAWBUF_BODY_(name, operation, room, source_type, fallback)          \
    RAWBUF_INLINE_ void *name(void *dst, source_type source, size_t n) {    \
        if (n) RAWBUF_LIBC_(fallback)(dst, source, n);                      \
        RAWBUF_KEEP_(dst);                                                  \
        return dst;                                                         \
    }

#define RAWBUF_COPY(dst, src, n) do { rawbuf_copy(dst, src, n); } while (0)
#define RAWBUF_FILL(dst, byte, n) do { rawbuf_fill(dst, byte, n); } while (0)
#define RAWBUF_COPY_FIXED RAWBUF_COPY
#define RAWBUF_FILL_FIXED RAWBUF_FILL
#define RAWBUF_STUB(result, name, parameters, room) RAWBUF_EXTERN_ result name parameters

RAWBUF_INLINE_ unsigned rawbuf_patched_level(void) { return RAWBUF_UNPATCHED; }

#endif

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Woverlength-strings"
#endif
RAWBUF_BODY_(rawbuf_copy, RAWBUF_OP_COPY_, RAWBUF_BODY_ROOM_, const void *, memcpy)
RAWBUF_BODY_(rawbuf_move, RAWBUF_OP_MOVE_, RAWBUF_BODY_ROOM_, const void *, memmove)
RAWBUF_BODY_(rawbuf_fill, RAWBUF_OP_FILL_, RAWBUF_BODY_ROOM_, int, memset)
RAWBUF_BODY_(rawbuf_stream_copy, RAWBUF_OP_STREAM_COPY_, RAWBUF_STREAM_BODY_ROOM_, const void *, memcpy)
RAWBUF_BODY_(rawbuf_stream_fill, RAWBUF_OP_STREAM_FILL_, RAWBUF_STREAM_BODY_ROOM_, int, memset)

#ifdef RAWBUF_SITES_ARE_FUNCTIONS_
RAWBUF_INLINE_ void rawbuf_copy_site_(void *dst, const void *src, size_t n) {
    RAWBUF_VARIABLE_(RAWBUF_OP_COPY_, rawbuf_copy, dst, const void *, src, n);
}
RAWBUF_INLINE_ void rawbuf_fill_site_(void *dst, int byte, size_t n) {
    RAWBUF_VARIABLE_(RAWBUF_OP_FILL_, rawbuf_fill, dst, int, byte, n);
}
#endif

#if RAWBUF_HAS_STUBS && defined(__x86_64__)
/* Unpatched, it answers 0: the bytes are `xor eax, eax` in either dialect. */
RAWBUF_ANY_BODY_(rawbuf_level_, RAWBUF_OP_LEVEL_, RAWBUF_LEVEL_BODY_ROOM_, int, ".byte 0x31, 0xc0\nret")
RAWBUF_INLINE_ unsigned rawbuf_level_in_use(void) {
    void *answer = rawbuf_level_(0, 0, 0);
    return (size_t)answer & 0xff;
}
#else
RAWBUF_INLINE_ unsigned rawbuf_level_in_use(void) { return rawbuf_patched_level(); }
#endif
#ifdef __clang__
#pragma clang diagnostic pop
#endif

#if RAWBUF_GNU_ && defined(__x86_64__) && !defined(__arm64ec__)

/* Whether one leaf of cpuid has all these bits in ebx and in ecx. */
RAWBUF_INLINE_ int rawbuf_cpuid_has_(unsigned leaf, unsigned in_ebx, unsigned in_ecx) {
    unsigned eax, ebx, ecx, edx;
    __asm__ __volatile__("cpuid" : "=a"(eax), "=b"(ebx), "=c"(ecx), "=d"(edx) : "a"(leaf), "c"(0));
    return (ebx & in_ebx) == in_ebx && (ecx & in_ecx) == in_ecx;
}

#ifdef __APPLE__
int sysctlbyname(const char *name, void *value, size_t *len, void *new_value, size_t new_len);

/* macOS starts to save AVX-512's registers only when a thread first uses them. */
RAWBUF_INLINE_ int rawbuf_saves_avx512_on_demand_(void) {
    int is_enabled = 0;
    size_t len = sizeof is_enabled;
    return sysctlbyname("hw.optional.avx512f", &is_enabled, &len, NULL, 0) == 0 && is_enabled;
}
#else
RAWBUF_INLINE_ int rawbuf_saves_avx512_on_demand_(void) { return 0; }
#endif

RAWBUF_INLINE_ int rawbuf_level_is_supported(unsigned level) {
    const unsigned sse3_ssse3_cx16_sse4_popcnt = 0x00982201, fma_movbe_osxsave_avx_f16c = 0x38401000;
    const unsigned lahf = 0x01, lzcnt = 0x20, bmi1_avx2_bmi2 = 0x128, xmm_and_ymm = 0x06;
    const unsigned avx512_f_dq_cd_bw_vl = 0xd0030000, masks_and_zmm = 0xe0;
    unsigned saved_state, high;
    if (level <= RAWBUF_X86_64) return 1;
    if (level > RAWBUF_X86_64_V4 || !rawbuf_cpuid_has_(1, 0, sse3_ssse3_cx16_sse4_popcnt) ||
        !rawbuf_cpuid_has_(0x80000001, 0, lahf))
        return 0;
    if (level == RAWBUF_X86_64_V2) return 1;
    /* A CPU with OSXSAVE has xgetbv, and cpuid leaves up to 13. */
    if (!rawbuf_cpuid_has_(1, 0, fma_movbe_osxsave_avx_f16c)) return 0;
    __asm__ __volatile__("xgetbv" : "=a"(saved_state), "=d"(high) : "c"(0));
    if ((saved_state & xmm_and_ymm) != xmm_and_ymm || !rawbuf_cpuid_has_(7, bmi1_avx2_bmi2, 0) ||
        !rawbuf_cpuid_has_(0x80000001, 0, lzcnt))
        return 0;
    if (level == RAWBUF_X86_64_V3) return 1;
    return rawbuf_cpuid_has_(7, avx512_f_dq_cd_bw_vl, 0) &&
           ((saved_state & masks_and_zmm) == masks_and_zmm || rawbuf_saves_avx512_on_demand_());
}

#elif defined(__aarch64__) || defined(_M_ARM64)

RAWBUF_INLINE_ int rawbuf_level_is_supported(unsigned level) {
    return level == RAWBUF_UNPATCHED || level == RAWBUF_ARMV8_A;
}

#else

RAWBUF_INLINE_ int rawbuf_level_is_supported(unsigned level) { return level == RAWBUF_UNPATCHED; }

#endif

#ifdef __cplusplus
}
#endif

#endif
