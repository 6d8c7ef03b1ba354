/* Just enough of Linux to run one static musl program in user mode, with real page protection.
 * bochs.sh defines MEMORY, KERNEL_SECTORS, PROGRAM_SECTORS and FAILURE. */
#include <asm/prctl.h>
#include <elf.h>
#include <errno.h>
#include <stdint.h>
#include <sys/io.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096, LARGE_PAGE = 2 << 20, SECTOR = 512, STACK_SIZE = 1 << 20, PAGE_TABLES = 1 << 20 };
enum { PRESENT = 1, WRITABLE = 2, USER = 4 };
enum { VECTORS = 32, PAGE_FAULT = 14, CALL_SIZE = 5, KERNEL_CODE = 8, INTERRUPT_GATE = 0x8e00 };
enum { HAS_ERROR_CODE = 1 << 8 | 0x1f << 10 | 1 << 17 | 1 << 21 };
/* Bochs writes each of these serial ports to a file. */
enum { STDOUT_PORT = 0x3f8, STDERR_PORT = 0x2f8, STATUS_PORT = 0x3e8 };
enum { LINE_CONTROL = 3, EIGHT_BITS = 3, LINE_STATUS = 5, ALL_SENT = 0x40 };
enum { DISK_DATA = 0x1f0, DISK_COUNT = 0x1f2, DISK_ADDRESS = 0x1f3, DISK_COMMAND = 0x1f7, DISK_STATUS = 0x1f7 };
enum { READ_SECTORS = 0x20, DISK_BUSY = 0x80 };
enum { SHUTDOWN_PORT = 0x8900, THREAD_ID = 1, KILLED_BY_SIGNAL = 128 };
#define LINEAR_ADDRESSING 0xe0000000
#define FS_BASE 0xc0000100
#define NO_EXECUTE (1ul << 63)
/* Memory is mapped one to one, and again from here. Mappings use the alias, so that truncated pointers show. */
#define HIGH_ALIAS (255ul << 39)

_Static_assert(PAGE_TABLES + MEMORY / PAGE * sizeof(uint64_t) <= LARGE_PAGE, "the tables must fit the kernel's page");

extern uint64_t page_directory[];
extern const char exception_entries[], arguments[], arguments_end[];
void prepare_cpu(void);
_Noreturn void enter_program(uint64_t entry, uint64_t *stack);

static uint64_t *const page_entries = (uint64_t *)PAGE_TABLES;
/* Segments raise the start, and mappings lower the end. Nothing is ever reused. */
static uint64_t free_start = LARGE_PAGE, free_end = MEMORY;

static void send(int port, char byte) {
    outb(EIGHT_BITS, port + LINE_CONTROL);
    outb(byte, port);
    while (!(inb(port + LINE_STATUS) & ALL_SENT)) {}
}

static void say(const char *text) {
    while (*text) send(STDERR_PORT, *text++);
}

static void say_number(uint64_t number, unsigned base) {
    if (number >= base) say_number(number / base, base);
    send(STDERR_PORT, "0123456789abcdef"[number % base]);
}

static _Noreturn void finish(int status) {
    send(STATUS_PORT, status);
    for (const char *word = "Shutdown"; *word; word++) outb(*word, SHUTDOWN_PORT);
    for (;;) {}
}

static _Noreturn void fail(const char *why) {
    say("bochs_kernel: "), say(why), say("\n");
    finish(FAILURE);
}

_Noreturn void report_exception(const char *after_entry, const uint64_t *frame) {
    static const char names[VECTORS][5] = {
        [0] = " #DE", [6] = " #UD", [12] = " #SS", [13] = " #GP", [PAGE_FAULT] = " #PF", [19] = " #XM"};
    unsigned vector = (after_entry - exception_entries) / CALL_SIZE - 1;
    say("bochs_kernel: exception "), say_number(vector, 10), say(names[vector]);
    say(" at rip 0x"), say_number(frame[HAS_ERROR_CODE >> vector & 1], 16);
    if (vector == PAGE_FAULT) {
        uint64_t address;
        __asm__ volatile("mov %%cr2, %0" : "=r"(address));
        say(", address 0x"), say_number(address, 16), say(", error code 0x"), say_number(frame[0], 16);
    }
    say("\n");
    finish(FAILURE);
}

static void catch_exceptions(void) {
    static struct { uint16_t low, selector, kind, high[5]; } gates[VECTORS];
    struct __attribute__((packed)) { uint16_t limit; void *base; } table = {sizeof gates - 1, gates};
    for (int i = 0; i < VECTORS; i++) {
        /* The entries come first in the image, so their addresses fit 16 bits. */
        gates[i].low = (uintptr_t)exception_entries + i * CALL_SIZE;
        gates[i].selector = KERNEL_CODE;
        gates[i].kind = INTERRUPT_GATE;
    }
    __asm__ volatile("lidt %0" : : "m"(table) : "memory");
}

static void zero_pages(uint64_t start, uint64_t size) {
    uint64_t words = size / sizeof(uint64_t);
    __asm__ volatile("rep stosq" : "+D"(start), "+c"(words) : "a"(0ul) : "memory");
}

static long protect(uint64_t address, uint64_t size, int protection) {
    uint64_t start = address & ~HIGH_ALIAS;
    uint64_t flags = (protection ? PRESENT | USER : 0) | (protection & PROT_WRITE ? WRITABLE : 0) |
                     (protection & PROT_EXEC ? 0 : NO_EXECUTE);
    if (start % PAGE || start < LARGE_PAGE || start > MEMORY || size > MEMORY - start) return -EINVAL;
    for (uint64_t page = start; page < start + size; page += PAGE) page_entries[page / PAGE] = page | flags;
    /* Reloading the root makes the CPU forget the old permissions. */
    __asm__ volatile("mov %%cr3, %%rax; mov %%rax, %%cr3" : : : "rax", "memory");
    return 0;
}

static uint64_t whole_pages(uint64_t size) { return (size + PAGE - 1) / PAGE * PAGE; }

/* Gives zeroed pages, and leaves an absent one above them. */
static uint64_t allocate(uint64_t size, int protection) {
    if (size > MEMORY || free_start + whole_pages(size) + PAGE > free_end) fail("out of memory");
    free_end -= whole_pages(size) + PAGE;
    protect(free_end, size, PROT_WRITE);
    zero_pages(free_end, whole_pages(size));
    protect(free_end, size, protection);
    return HIGH_ALIAS + free_end;
}

static long write_bytes(int file, const char *bytes, uint64_t size) {
    if (file != STDOUT_FILENO && file != STDERR_FILENO) return -EBADF;
    for (uint64_t i = 0; i < size; i++) send(file == STDOUT_FILENO ? STDOUT_PORT : STDERR_PORT, bytes[i]);
    return size;
}

static long write_parts(int file, const struct iovec *parts, int count) {
    long total = 0;
    for (int i = 0; i < count && total >= 0; i++) total += write_bytes(file, parts[i].iov_base, parts[i].iov_len);
    return total;
}

long serve(uint64_t number, const uint64_t *argument) {
    switch (number) {
    case SYS_write: return write_bytes(argument[0], (const char *)argument[1], argument[2]);
    case SYS_writev: return write_parts(argument[0], (const struct iovec *)argument[1], argument[2]);
    case SYS_mmap:
        if (argument[3] != (MAP_PRIVATE | MAP_ANONYMOUS)) fail("mmap serves only MAP_PRIVATE | MAP_ANONYMOUS");
        return allocate(argument[1], argument[2]);
    case SYS_mprotect: return protect(argument[0], argument[1], argument[2]);
    case SYS_munmap: return protect(argument[0], argument[1], PROT_NONE);
    case SYS_arch_prctl:
        if (argument[0] != ARCH_SET_FS) return -EINVAL;
        __asm__ volatile("wrmsr" : : "c"(FS_BASE), "a"(argument[1]), "d"(argument[1] >> 32));
        return 0;
    case SYS_set_tid_address: return THREAD_ID;
    /* musl does without these. */
    case SYS_brk: case SYS_ioctl: case SYS_madvise: case SYS_mremap: case SYS_rt_sigprocmask: return -ENOSYS;
    case SYS_tkill:
        say("bochs_kernel: signal "), say_number(argument[1], 10), say("\n");
        finish(KILLED_BY_SIGNAL + argument[1]);
    case SYS_exit: case SYS_exit_group: finish(argument[0]);
    }
    say("bochs_kernel: system call "), say_number(number, 10), say(" is not served\n");
    finish(FAILURE);
}

static const char *read_program(void) {
    char *file = (char *)allocate(PROGRAM_SECTORS * SECTOR, PROT_WRITE);
    for (uint32_t i = 0; i < PROGRAM_SECTORS; i++) {
        uint32_t address = LINEAR_ADDRESSING | (KERNEL_SECTORS + i);
        outb(1, DISK_COUNT);
        for (unsigned byte = 0; byte < sizeof address; byte++) outb(address >> 8 * byte, DISK_ADDRESS + byte);
        outb(READ_SECTORS, DISK_COMMAND);
        while (inb(DISK_STATUS) & DISK_BUSY) {}
        insw(DISK_DATA, file + i * SECTOR, SECTOR / sizeof(uint16_t));
    }
    /* The C library's insw does not tell the compiler that it writes. */
    __asm__ volatile("" : : : "memory");
    return file;
}

static void load(const char *file, const Elf64_Phdr *segment) {
    uint64_t start = segment->p_vaddr / PAGE * PAGE, end = whole_pages(segment->p_vaddr + segment->p_memsz);
    if (start < free_start || end > free_end) fail("a segment shares a page or lies outside the free memory");
    free_start = end;
    protect(start, end - start, PROT_WRITE);
    zero_pages(start, end - start);
    for (uint64_t i = 0; i < segment->p_filesz; i++) ((char *)segment->p_vaddr)[i] = file[segment->p_offset + i];
    protect(start, end - start,
            PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0));
}

static uint64_t *build_stack(const Elf64_Phdr *segments, uint64_t segment_count) {
    /* The zeros in front end argv and the empty environment. */
    const uint64_t tail[] = {0, 0, AT_PHDR, (uintptr_t)segments, AT_PHENT, sizeof *segments,
                             AT_PHNUM, segment_count, AT_PAGESZ, PAGE, AT_NULL, 0};
    /* No argument is shorter than a byte, which bounds the number of pointers. */
    uint64_t size = arguments_end - arguments, room = (1 + size) * sizeof(uint64_t) + sizeof tail;
    uint64_t *stack = (uint64_t *)(allocate(STACK_SIZE + room + size, PROT_WRITE) + STACK_SIZE), argc = 0;
    char *strings = (char *)stack + room;
    for (uint64_t i = 0; i < size; i++) {
        if (i == 0 || !arguments[i - 1]) stack[++argc] = (uintptr_t)(strings + i);
        strings[i] = arguments[i];
    }
    stack[0] = argc;
    for (uint64_t i = 0; i < sizeof tail / sizeof *tail; i++) stack[1 + argc + i] = tail[i];
    return stack;
}

_Noreturn void kernel_main(void) {
    catch_exceptions();
    prepare_cpu();
    zero_pages(PAGE_TABLES, MEMORY / PAGE * sizeof *page_entries);
    for (int i = 1; i < MEMORY / LARGE_PAGE; i++) page_directory[i] = (PAGE_TABLES + i * PAGE) | PRESENT | WRITABLE | USER;

    const char *file = read_program();
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(file + header->e_phoff);
    if (header->e_type != ET_EXEC || header->e_machine != EM_X86_64) fail("the program is not a non-PIE x86-64 ELF");
    for (int i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_INTERP) fail("the program is not statically linked");
        if (segments[i].p_type == PT_LOAD) load(file, &segments[i]);
    }
    enter_program(header->e_entry, build_stack(segments, header->e_phnum));
}
