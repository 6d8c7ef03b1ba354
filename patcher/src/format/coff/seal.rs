//! A PE image's checksum.

use super::file::{Coff, Header, LE};
use crate::format::binary::offset_in;
use crate::format::splice::Splices;
use crate::model::error::{ErrorKind, Refusal};

/// The checksum adds 16-bit words and folds the carries back in, which is a sum modulo this.
const MODULUS: u128 = 0xffff;

/// Returns the checksum's sum over `bytes`, which lie at `offset` in the file. Adding 64-bit words
/// gives the same remainder as adding 16-bit words, and is faster.
fn sum(offset: usize, bytes: &[u8]) -> u128 {
    let (words, rest) = bytes.as_chunks::<8>();
    let mut last = [0; 8];
    last[..rest.len()].copy_from_slice(rest);
    let total: u128 =
        words.iter().chain([&last]).map(|word| u128::from(u64::from_le_bytes(*word))).sum();
    (total << (offset % 2 * 8)) % MODULUS
}

impl Coff<'_> {
    /// Updates an image's checksum for `splices`. Refuses an image with an Authenticode signature.
    pub(crate) fn seal(&self, splices: &mut Splices) -> Result<(), Refusal> {
        let Header::Image { headers, directories } = self.header else { return Ok(()) };
        if directories.get(object::pe::IMAGE_DIRECTORY_ENTRY_SECURITY).is_some() {
            let cause = "it has an Authenticode signature, which patching would break; patch first, then sign";
            return Err(Refusal::new(ErrorKind::Signed, cause));
        }
        let field = &headers.optional_header.check_sum;
        // Zero says that the linker was not asked for a checksum.
        if field.get(LE) == 0 {
            return Ok(());
        }
        let at = offset_in(self.bytes, field);
        let mut total = sum(0, self.bytes);
        for (offset, new) in splices.overwrites().chain([(at, &[0; 4][..])]) {
            total += MODULUS - sum(offset, &self.bytes[offset..][..new.len()]) + sum(offset, new);
        }
        // Folding never gives zero.
        let folded = ((total + MODULUS - 1) % MODULUS + 1) as u32;
        splices.overwrite(at, folded.wrapping_add(self.bytes.len() as u32).to_le_bytes());
        Ok(())
    }
}
