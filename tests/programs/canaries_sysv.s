# void call_with_canaries(struct call *call).
	.include "canaries.inc"
	.intel_syntax noprefix

	.globl call_with_canaries
call_with_canaries:
	.irp register, rbx, rbp, r12, r13, r14, r15, rdi
	push \register
	.endr
	mov r11, rdi
	cmp qword ptr [r11 + HAS_AVX], 0
	je 1f
	vzeroupper
1:	mov rax, -CANARY
	.irp register, rbx, rbp, r12, r13, r14, r15
	mov \register, rax
	.endr
	# Scratch registers start with junk, so that no sequence can count on zeros.
	.irp register, rcx, r8, r9, r10
	mov \register, rax
	.endr
	.irp number, 0, 1, 2, 3
	pcmpeqb xmm\number, xmm\number
	.endr
	.irp slot, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17
	mov [rsp - 8 * \slot], rax
	.endr
	mov rdi, [r11 + ARGUMENTS]
	mov rsi, [r11 + ARGUMENTS + 8]
	mov rdx, [r11 + ARGUMENTS + 16]
	call [r11 + FUNCTION]

	mov r11, [rsp]
	mov [r11 + RESULT], rax
	mov [r11 + ARGUMENTS_AFTER], rdi
	mov [r11 + ARGUMENTS_AFTER + 8], rsi
	mov [r11 + ARGUMENTS_AFTER + 16], rdx
	.irp register, rbx, rbp, r12, r13, r14, r15
	add \register, CANARY
	or [r11 + SAVED_DAMAGE], \register
	.endr
	.irp slot, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17
	mov rax, [rsp - 8 * \slot]
	add rax, CANARY
	or [r11 + RED_ZONE_DAMAGE], rax
	.endr
	cmp qword ptr [r11 + HAS_AVX], 0
	je 2f
	.irp number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	vorps ymm0, ymm0, ymm\number
	.endr
	vextractf128 [r11 + UPPER_HALVES], ymm0, 1
	vzeroupper
2:	.irp register, rdi, r15, r14, r13, r12, rbp, rbx
	pop \register
	.endr
	ret

	.section .note.GNU-stack, "", @progbits
