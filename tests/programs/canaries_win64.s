# void call_with_canaries(struct call *call). A site must also keep the upper halves of ymm6 to ymm15.
	.include "canaries.inc"
	.intel_syntax noprefix
	.set HOME, 32; .set FRAME, HOME + 160

	.globl call_with_canaries
call_with_canaries:
	.irp register, rbx, rbp, rsi, rdi, r12, r13, r14, r15, rcx
	push \register
	.endr
	sub rsp, FRAME
	mov r11, rcx
	cmp qword ptr [r11 + HAS_AVX], 0
	je 1f
	vzeroupper
1:	.irp number, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movups [rsp + HOME + 16 * (\number - 6)], xmm\number
	pcmpeqb xmm\number, xmm\number
	.endr
	mov rax, [r11 + HAS_AVX]
	test rax, [r11 + IS_SITE]
	jz 1f
	.irp number, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	vinsertf128 ymm\number, ymm\number, xmm\number, 1
	.endr
1:	mov rax, -CANARY
	.irp register, rbx, rbp, rsi, rdi, r12, r13, r14, r15, r9, r10
	mov \register, rax
	.endr
	.irp slot, 2, 3, 4, 5, 6, 7, 8, 9
	mov [rsp - 8 * \slot], rax
	.endr
	mov rcx, [r11 + ARGUMENTS]
	mov rdx, [r11 + ARGUMENTS + 8]
	mov r8, [r11 + ARGUMENTS + 16]
	call [r11 + FUNCTION]

	mov r11, [rsp + FRAME]
	mov [r11 + RESULT], rax
	mov [r11 + ARGUMENTS_AFTER], rcx
	mov [r11 + ARGUMENTS_AFTER + 8], rdx
	mov [r11 + ARGUMENTS_AFTER + 16], r8
	.irp register, rbx, rbp, rsi, rdi, r12, r13, r14, r15
	add \register, CANARY
	or [r11 + SAVED_DAMAGE], \register
	.endr
	.irp slot, 2, 3, 4, 5, 6, 7, 8, 9
	mov rax, [rsp - 8 * \slot]
	add rax, CANARY
	or [r11 + RED_ZONE_DAMAGE], rax
	.endr
	cmp qword ptr [r11 + HAS_AVX], 0
	je 3f
	.irp number, 1, 2, 3, 4, 5
	vorps ymm0, ymm0, ymm\number
	.endr
	cmp qword ptr [r11 + IS_SITE], 0
	jne 1f
	.irp number, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	vorps ymm0, ymm0, ymm\number
	.endr
	jmp 2f
1:	.irp number, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	vextractf128 xmm1, ymm\number, 1
	vpmovmskb eax, xmm1
	xor eax, 0xffff
	or [r11 + SAVED_DAMAGE], rax
	.endr
2:	vextractf128 [r11 + UPPER_HALVES], ymm0, 1
	vzeroupper
3:	pcmpeqb xmm0, xmm0
	.irp number, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	pcmpeqb xmm0, xmm\number
	movups xmm\number, [rsp + HOME + 16 * (\number - 6)]
	.endr
	pmovmskb eax, xmm0
	xor eax, 0xffff
	or [r11 + SAVED_DAMAGE], rax
	add rsp, FRAME
	.irp register, rcx, r15, r14, r13, r12, rdi, rsi, rbp, rbx
	pop \register
	.endr
	ret
