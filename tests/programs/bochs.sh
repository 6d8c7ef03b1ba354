#!/usr/bin/env bash
# Runs a program built with `musl-gcc -static` on a CPU that Bochs emulates, and exits with its status.
# XCR0 limits the register state that the kernel enables, and BOCHS_TIMEOUT is in seconds.
set -euo pipefail

# This status stands for a CPU exception, a timeout, or any other failure to run the program to its end.
readonly FAILURE=125
readonly KILLED=137 MEGABYTES=256 SECTOR=512 BOOT_ADDRESS=0x7c00 KERNEL_SECTORS=64
readonly HEADS=16 SECTORS_PER_TRACK=63
readonly BIOS=/usr/share/bochs/BIOS-bochs-legacy VGA_BIOS=/usr/share/bochs/VGABIOS-lgpl-latest
readonly seconds=${BOCHS_TIMEOUT:-300} xcr0=${XCR0:-0xff}

fail() {
    echo "bochs.sh: $*" >&2
    exit $FAILURE
}

(($# >= 2)) || fail "usage: bochs.sh MODEL PROGRAM [ARG...]"
model=$1 program=$2
shift
for tool in bochs cc ld objcopy timeout truncate; do
    command -v $tool >/dev/null || fail "$tool is not installed"
done
[[ -f $BIOS && -f $VGA_BIOS ]] || fail "bochsbios or vgabios is not installed"
[[ -f $program && -s $program ]] || fail "$program is missing or empty"
[[ $xcr0 =~ ^(0x[0-9a-fA-F]+|[1-9][0-9]*)$ ]] || fail "XCR0 is not a positive number: $xcr0"

# A folder for each run lets runs overlap, and keeps awkward paths out of Bochs's configuration.
sources=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -- "$program" "$work/program"
cd "$work"

printf '%s\0' "$@" >arguments
program_sectors=$((($(wc -c <program) + SECTOR - 1) / SECTOR))
cc -c "$sources/bochs_boot.s" -o boot.o -Wa,--defsym,KERNEL_SECTORS=$KERNEL_SECTORS,--defsym,XCR0_LIMIT=$((xcr0))
# The kernel keeps off the vector registers, so that a system call need not save them.
cc -c "$sources/bochs_kernel.c" -o kernel.o -Os -Wall -Wextra -Werror -mgeneral-regs-only -ffreestanding \
    -fno-pie -fno-stack-protector -fcf-protection=none -fno-asynchronous-unwind-tables \
    -DMEMORY=$((MEGABYTES << 20)) -DKERNEL_SECTORS=$KERNEL_SECTORS -DPROGRAM_SECTORS=$program_sectors -DFAILURE=$FAILURE
# The zeroed data is part of the image, so that loading the kernel clears it.
cat >kernel.ld <<END
SECTIONS {
    .image $BOOT_ADDRESS : { boot.o(.text) *(.text* .rodata* .data* .bss*) }
    /DISCARD/ : { *(.note* .comment) }
}
END
ld -T kernel.ld --no-warn-rwx-segments boot.o kernel.o -o kernel
objcopy -O binary kernel disk
(($(wc -c <disk) <= KERNEL_SECTORS * SECTOR)) || fail "the arguments are too long"
truncate -s $((KERNEL_SECTORS * SECTOR)) disk
cat program >>disk
cylinder=$((HEADS * SECTORS_PER_TRACK * SECTOR))
truncate -s %$cylinder disk

# Debian's Bochs has no null display. The terminal one draws on a pseudo-terminal of its own, and opens no socket.
cat >bochsrc <<END
display_library: term, options="hideIPS"
cpu: model=$model, reset_on_triple_fault=0
megs: $MEGABYTES
romimage: file=$BIOS
vgaromimage: file=$VGA_BIOS
ata0-master: type=disk, path=disk, cylinders=$(($(wc -c <disk) / cylinder)), heads=$HEADS, spt=$SECTORS_PER_TRACK
boot: disk
com1: enabled=1, mode=file, dev=stdout
com2: enabled=1, mode=file, dev=stderr
com3: enabled=1, mode=file, dev=status
speaker: enabled=0
sound: driver=dummy
panic: action=fatal
info: action=ignore
END
# It also starts in its debugger.
printf '%s\n' continue quit >commands
touch stdout stderr status
ending=0
TERM=dumb timeout --foreground --signal=KILL "$seconds" bochs -q -f bochsrc -rc commands </dev/null >log 2>&1 || ending=$?

cat stdout
cat stderr >&2
[[ ! -s status ]] || exit $(($(od -An -tu1 status)))
((ending != KILLED)) || fail "$program timed out after $seconds seconds"
fail "Bochs stopped before the program ended; it needs bochs-term and a model from \`bochs --help cpu\`:
$(tail log)"
