//! Patches the program each time it is linked. It runs on any CPU, and uses what each has.

fn main() {
    rawbuf_patcher::Build::new().after_link();
}
