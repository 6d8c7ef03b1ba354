//! An ad-hoc signature: a hash of each page, and no key.

use std::collections::BTreeMap;

use object::macho::{self, LinkeditDataCommand};
use object::read::macho::CodeDirectory;
use object::{BigEndian, LittleEndian};

use super::file::{LE, MachO};
use crate::format::binary::offset_in;
use crate::format::splice::Splices;
use crate::model::error::{ErrorKind, Refusal};

/// A signature holds at most one code directory and its alternates for other hash types.
const MOST_DIRECTORIES: usize = 1 + macho::CSSLOT_ALTERNATE_CODEDIRECTORY_MAX as usize;

impl<'a> MachO<'a> {
    /// Updates an ad-hoc signature for `splices`. Refuses a file that is signed with an identity.
    pub(crate) fn seal(&self, splices: &mut Splices) -> Result<(), Refusal> {
        let Some(command) =
            self.commands.iter().find(|command| command.cmd() == macho::LC_CODE_SIGNATURE)
        else {
            return Ok(());
        };
        let signature =
            command.data::<LinkeditDataCommand<LittleEndian>>()?.code_signature(LE, self.bytes)?;
        let (mut directories, mut has_identity) = (Vec::new(), false);
        for blob in signature.blobs() {
            let blob = blob?;
            has_identity |=
                blob.slot() == macho::CSSLOT_SIGNATURESLOT && !blob.contents().is_empty();
            directories.extend(blob.code_directory()?);
        }
        let is_ad_hoc = |directory: &CodeDirectory<'_>| {
            directory.header().flags.get(BigEndian).contains(macho::CS_ADHOC)
        };
        if has_identity || !directories.iter().all(is_ad_hoc) {
            let cause =
                "it is signed with an identity, which patching would break; patch first, then sign";
            return Err(Refusal::new(ErrorKind::Signed, cause));
        }
        if directories.len() > MOST_DIRECTORIES {
            return Err(Refusal::malformed("its signature has too many directories"));
        }
        let mut hashes = Splices::default();
        for directory in directories {
            self.rehash(&directory, splices, &mut hashes)?;
        }
        splices.include(0, hashes);
        Ok(())
    }

    /// Adds to `hashes` the new hash of each page of `directory` that `edits` changes.
    fn rehash(
        &self,
        directory: &CodeDirectory<'a>,
        edits: &Splices,
        hashes: &mut Splices,
    ) -> Result<(), Refusal> {
        let signed = self.bytes.get(..directory.code_limit() as usize);
        let signed =
            signed.ok_or_else(|| Refusal::malformed("its signature covers more than the file"))?;
        let page_len = match directory.header().page_size {
            0 => signed.len().max(1),
            shift @ 9..=30 => 1 << shift,
            _ => return Err(Refusal::malformed("its signature has an impossible page size")),
        };
        let mut pages = BTreeMap::<usize, Vec<u8>>::new();
        for (offset, new) in edits.overwrites() {
            let end = signed.len().min(offset + new.len());
            if offset >= end {
                continue;
            }
            for index in offset / page_len..end.div_ceil(page_len) {
                let start = index * page_len;
                let page = pages
                    .entry(index)
                    .or_insert_with(|| signed[start..signed.len().min(start + page_len)].to_vec());
                let (from, to) = (offset.max(start), end.min(start + page_len));
                page[from - start..to - start].copy_from_slice(&new[from - offset..to - offset]);
            }
        }
        for (index, page) in pages {
            let hash = hash(directory.header().hash_type, &page)?;
            let old = directory.code_hash(index as u32)?;
            let new = hash.get(..old.len()).filter(|new| !new.is_empty());
            let new =
                new.ok_or_else(|| Refusal::malformed("its signature has an impossible hash size"))?;
            hashes.overwrite(offset_in(self.bytes, old), new);
        }
        Ok(())
    }
}

fn hash(kind: macho::CsHashType, page: &[u8]) -> Result<Vec<u8>, Refusal> {
    match kind {
        macho::CS_HASHTYPE_SHA1 => Ok(sha1_smol::Sha1::from(page).digest().bytes().into()),
        macho::CS_HASHTYPE_SHA256 | macho::CS_HASHTYPE_SHA256_TRUNCATED => {
            Ok(hmac_sha256::Hash::hash(page).into())
        }
        macho::CS_HASHTYPE_SHA384 => Ok(hmac_sha512::sha384::Hash::hash(page).into()),
        _ => {
            Err(Refusal::unsupported(format!("its signature has the unknown hash type {}", kind.0)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_hash_type_gives_its_digest() {
        // From coreutils, for a page of zeros.
        for (kind, digest) in [
            (macho::CS_HASHTYPE_SHA1, "1ceaf73df40e531df3bfb26b4fb7cd95fb7bff1d"),
            (
                macho::CS_HASHTYPE_SHA256,
                "ad7facb2586fc6e966c004d7d1d16b024f5805ff7cb47c7a85dabd8b48892ca7",
            ),
            (
                macho::CS_HASHTYPE_SHA384,
                "c0e59a3e3ffbd3b5c75428fb36432facabc745944296ff515f737c4fef4efc64586809f7a16f56354a1eaecf2aa8d774",
            ),
        ] {
            let hash = hash(kind, &[0; 4096]).ok().unwrap();
            assert_eq!(hash.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), digest);
        }
    }
}
