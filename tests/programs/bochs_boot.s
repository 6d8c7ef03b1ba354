# The boot sector, and the parts of bochs_kernel.c that C cannot express.
# bochs.sh defines KERNEL_SECTORS and XCR0_LIMIT.
	.intel_syntax noprefix

	.set BOOT_ADDRESS, 0x7c00
	.set KERNEL_STACK, BOOT_ADDRESS
	.set PAGE, 4096
	.set SECTOR, 512
	.set PML4, 0x1000
	.set PDPT, PML4 + PAGE
	.set page_directory, PDPT + PAGE
	# This slot shows the same memory again, at the kernel's HIGH_ALIAS.
	.set ALIAS_SLOT, 255
	.set PRESENT_WRITABLE, 3
	.set USER, 1 << 2
	.set LARGE, 1 << 7

	.set BIOS_DISK, 0x13
	.set EXTENDED_READ, 0x42
	.set A20_PORT, 0x92
	.set A20_ON, 2

	.set CR0_PE_MP_NE_WP_PG, 1 | 1 << 1 | 1 << 5 | 1 << 16 | 1 << 31
	.set CR4_PAE_OSFXSR_OSXMMEXCPT, 1 << 5 | 1 << 9 | 1 << 10
	.set CR4_OSXSAVE, 1 << 18
	.set EFER, 0xc0000080
	.set EFER_SCE_LME_NXE, 1 | 1 << 8 | 1 << 11
	.set STAR, 0xc0000081
	.set LSTAR, 0xc0000082
	.set FMASK, 0xc0000084
	.set DIRECTION_FLAG, 1 << 10
	.set FEATURES_LEAF, 1
	.set XSAVE_BIT, 26
	.set XSAVE_LEAF, 0xd
	.set X87_TO_AVX512, 0xe7

	.set KERNEL_CODE, 8
	.set TASK, 24
	# SYSRET takes the two selectors that follow this one.
	.set BEFORE_USER, 32 | 3
	.set TASK_SIZE, 104

	.globl boot, page_directory, exception_entries, prepare_cpu, enter_program

	.code16
boot:
	cli
	cld
	xor ax, ax
	.irp segment, ds, es, ss
	mov \segment, ax
	.endr
	mov sp, KERNEL_STACK
	# The BIOS has left the boot drive in dl.
	mov si, offset read_request
	mov ah, EXTENDED_READ
	int BIOS_DISK
	cli
	mov al, A20_ON
	out A20_PORT, al

	mov di, PML4
	mov cx, 3 * PAGE
	xor al, al
	rep stosb
	mov word ptr [PML4], PDPT | PRESENT_WRITABLE | USER
	mov word ptr [PML4 + 8 * ALIAS_SLOT], PDPT | PRESENT_WRITABLE | USER
	mov word ptr [PDPT], page_directory | PRESENT_WRITABLE | USER
	# The first 2 MiB are the kernel's alone, so that null pointers fault.
	mov word ptr [page_directory], PRESENT_WRITABLE | LARGE

	mov eax, PML4
	mov cr3, eax
	mov eax, CR4_PAE_OSFXSR_OSXMMEXCPT
	mov cr4, eax
	mov ecx, EFER
	mov eax, EFER_SCE_LME_NXE
	xor edx, edx
	wrmsr
	lgdt [gdt_pointer]
	mov eax, CR0_PE_MP_NE_WP_PG
	mov cr0, eax
	jmp KERNEL_CODE:long_mode

	.code64
long_mode:
	mov esp, KERNEL_STACK
	call kernel_main

	.balign 8
read_request:
	.word 16, KERNEL_SECTORS - 1	# These are the request's size and the count of sectors.
	.word 0, (BOOT_ADDRESS + SECTOR) / 16	# This is the destination, as offset and segment.
	.quad 1	# This is the first sector.
gdt:
	.quad 0
	.quad 0x00209a0000000000, 0x0000920000000000	# These are the kernel's code and data.
	.word TASK_SIZE - 1, task, 0x8900, 0, 0, 0, 0, 0	# This is the 64-bit task state.
	.quad 0x0000f20000000000, 0x0020fa0000000000	# These are the program's data and code.
gdt_pointer:
	.word gdt_pointer - gdt - 1
	.long gdt
	# The task state only names the stack for exceptions, since the program's own may be broken.
task:
	.long 0
	.quad KERNEL_STACK
	.org task + TASK_SIZE - 2
	.word TASK_SIZE	# The map of allowed ports lies past the end, so there are none.

	.org SECTOR - 2
	.word 0xaa55	# The BIOS boots only a sector that ends like this.

	.macro write_msr number, high, low
	mov ecx, \number
	mov edx, \high
	mov eax, \low
	wrmsr
	.endm

# void prepare_cpu(void). It runs once exceptions are reported, because XSETBV refuses some limits.
prepare_cpu:
	push rbx
	mov ax, TASK
	ltr ax
	write_msr STAR, "BEFORE_USER << 16 | KERNEL_CODE", 0
	write_msr LSTAR, 0, "offset syscall_entry"
	write_msr FMASK, 0, DIRECTION_FLAG
	fninit
	mov eax, FEATURES_LEAF
	cpuid
	bt ecx, XSAVE_BIT
	jnc 1f
	mov rax, cr4
	or eax, CR4_OSXSAVE
	mov cr4, rax
	mov eax, XSAVE_LEAF
	xor ecx, ecx
	cpuid
	and eax, X87_TO_AVX512 & XCR0_LIMIT
	xor ecx, ecx
	xor edx, edx
	xsetbv
1:	pop rbx
	ret

# void enter_program(entry, stack). The flags are clear, so no interrupt ever arrives.
enter_program:
	mov rcx, rdi
	mov rsp, rsi
	xor edx, edx
	xor r11d, r11d
	sysretq

syscall_entry:
	mov [rip + program_stack], rsp
	mov esp, KERNEL_STACK
	.irp register, rcx, r11, r9, r8, r10, rdx, rsi, rdi
	push \register
	.endr
	mov rdi, rax
	mov rsi, rsp
	call serve
	.irp register, rdi, rsi, rdx, r10, r8, r9, r11, rcx
	pop \register
	.endr
	mov rsp, [rip + program_stack]
	sysretq

	# There is one call for each vector, so the return address tells which it was.
exception_entries:
	.rept 32
	call 1f
	.endr
1:	cld
	pop rdi
	mov rsi, rsp
	call report_exception

	.lcomm program_stack, 8

	.section .rodata
	.globl arguments, arguments_end
arguments:
	.incbin "arguments"
arguments_end:

	.section .note.GNU-stack, "", @progbits
