//! Converting copies, with the models of the library's own tests.

#[path = "../../rawbuf/tests/packing/models.rs"]
mod models;
#[allow(dead_code, reason = "only the tests take whole slices")]
#[path = "../../rawbuf/tests/packing/oracle.rs"]
mod oracle;

/// A mesh or a texture gets the oracle's bytes, or is refused and changes none.
pub fn check(input: &[u8]) {
    let mut bytes = input.iter();
    let choose = &mut |count: usize| bytes.next().map_or(0, |byte| usize::from(*byte) % count);
    let levels = Vec::from_iter(rawbuf::kernel::levels());
    let (level, model) = (levels[choose(levels.len())], [models::mesh, models::texture][choose(2)]);
    rawbuf::kernel::at_level(level, || model(choose));
}
