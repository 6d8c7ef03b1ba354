//! An ad-hoc signature: a hash of each page, and no key.

use std::collections::BTreeMap;

use object::macho::{self, LinkeditDataCommand};
use object::read::macho::CodeDirectory;
use object::{BigEndian, LittleEndian};
use sha2::Digest;

use super::{LE, MachO};
use crate::error::{ErrorKind, Refusal};
use crate::format::binary::offset_in;
use crate::splice::Splices;

/// The first directory, and its alternatives for other hashes.
const MOST_DIRECTORIES: usize = 1 + macho::CSSLOT_ALTERNATE_CODEDIRECTORY_MAX as usize;

impl<'a> MachO<'a> {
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
            for index in (offset / page_len..end.div_ceil(page_len)).filter(|_| offset < end) {
                let start = index * page_len;
                let page = pages
                    .entry(index)
                    .or_insert_with(|| signed[start..signed.len().min(start + page_len)].to_vec());
                let (from, to) = (offset.max(start), end.min(start + page_len));
                page[from - start..to - start].copy_from_slice(&new[from - offset..to - offset]);
            }
        }
        for (index, page) in pages {
            let hash = match directory.header().hash_type {
                macho::CS_HASHTYPE_SHA1 => sha1::Sha1::digest(page).to_vec(),
                macho::CS_HASHTYPE_SHA256 | macho::CS_HASHTYPE_SHA256_TRUNCATED => {
                    sha2::Sha256::digest(page).to_vec()
                }
                macho::CS_HASHTYPE_SHA384 => sha2::Sha384::digest(page).to_vec(),
                other => {
                    return Err(Refusal::unsupported(format!(
                        "its signature has the unknown hash type {}",
                        other.0
                    )));
                }
            };
            let old = directory.code_hash(index as u32)?;
            let new = hash.get(..old.len()).filter(|new| !new.is_empty());
            let new =
                new.ok_or_else(|| Refusal::malformed("its signature has an impossible hash size"))?;
            hashes.overwrite(offset_in(self.bytes, old), new);
        }
        Ok(())
    }
}
