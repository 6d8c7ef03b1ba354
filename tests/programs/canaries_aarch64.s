// void call_with_canaries(struct call *call). A site must also keep x8 to x17 and v16 to v31.
	.include "canaries.inc"
	.set FRAME, 192

	.macro each_saved action
	.irp number, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
	\action x\number, [sp, 8 * (\number - 17)]
	.endr
	.irp number, 8, 9, 10, 11, 12, 13, 14, 15
	\action d\number, [sp, 8 * (\number + 6)]
	.endr
	.endm
	.macro note_damage register
	eor x3, \register, x1
	orr x2, x2, x3
	.endm

	.globl call_with_canaries
call_with_canaries:
	sub sp, sp, FRAME
	str x0, [sp]
	each_saved str
	ldr x3, =CANARY << 32 | CANARY
	.irp number, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
	mov x\number, x3
	.endr
	.irp number, 0, 1, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	dup v\number\().2d, x3
	.endr
	.irp slot, 1, 2, 3, 4
	stp q0, q0, [sp, -32 * \slot]
	.endr
	ldr x7, [x0, FUNCTION]
	ldp x1, x2, [x0, ARGUMENTS + 8]
	ldr x0, [x0, ARGUMENTS]
	blr x7

	ldr x7, [sp]
	str x0, [x7, RESULT]
	stp x0, x1, [x7, ARGUMENTS_AFTER]
	str x2, [x7, ARGUMENTS_AFTER + 16]
	ldr x1, =CANARY << 32 | CANARY
	mov x2, 0
	.irp number, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
	note_damage x\number
	.endr
	.irp number, 8, 9, 10, 11, 12, 13, 14, 15
	fmov x4, d\number
	note_damage x4
	.endr
	ldr x4, [x7, IS_SITE]
	cbz x4, 1f
	.irp number, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17
	note_damage x\number
	.endr
	.irp number, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	mov x4, v\number\().d[1]
	note_damage x4
	.endr
1:	str x2, [x7, SAVED_DAMAGE]
	mov x2, 0
	.irp slot, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16
	ldur x4, [sp, -8 * \slot]
	note_damage x4
	.endr
	str x2, [x7, RED_ZONE_DAMAGE]
	each_saved ldr
	add sp, sp, FRAME
	ret

	.section .note.GNU-stack, "", @progbits
