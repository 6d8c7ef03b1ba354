//! A Windows program without a C runtime. Its exit status is its level, or 99 after a wrong copy.

#![no_std]
#![no_main]

use core::hint::black_box;

use rawbuf::{Cpu, SafeRawBuffer};

#[unsafe(no_mangle)]
extern "C" fn mainCRTStartup() -> u32 {
    let object: [u8; 192] = black_box(core::array::from_fn(|index| index as u8));
    let mut bytes = [0_u8; 1024];
    let mut buffer = SafeRawBuffer::pin(&mut bytes);
    let staged = buffer.write_from(1, &object).and(buffer.copy_within(1..193, black_box(9)));
    if staged.is_err() || !bytes[9..].iter().zip(&object).all(|(a, b)| a == b) {
        return 99;
    }
    match rawbuf::patched_level() {
        None => 0,
        Some(Cpu::X86_64) => 1,
        Some(_) => 2,
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
