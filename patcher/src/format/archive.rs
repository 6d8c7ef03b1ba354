//! `ar` archives, rlibs included. Members go by position, since names may repeat.

use std::mem::offset_of;

use object::archive::Header;
use object::read::archive::{ArchiveFile, ArchiveKind};

use crate::error::{Refusal, printable};
use crate::splice::Splices;

const FIRST_HEADER: usize = object::archive::MAGIC.len();
const SIZE_DIGITS: usize = 10;

pub(crate) struct Member<'a> {
    pub name: String,
    pub bytes: &'a [u8],
    pub header: usize,
    pub start: usize,
}

pub(crate) fn members(file: &[u8]) -> Result<Vec<Member<'_>>, Refusal> {
    let archive = ArchiveFile::parse(file)?;
    if archive.is_thin() {
        let names: Vec<_> = archive
            .members()
            .map_while(Result::ok)
            .map(|member| printable(member.name()))
            .collect();
        return Err(Refusal::unsupported(format!(
            "it is a thin archive, which holds no code; patch its member files: {}",
            names.join(", ")
        )));
    }
    let mut members = Vec::new();
    for member in archive.members() {
        let member = member?;
        let header = member.header().ok_or_else(|| Refusal::malformed("a member has no header"))?;
        members.push(Member {
            name: printable(member.name()),
            bytes: member.data(file)?,
            header: std::ptr::from_ref(header).addr() - file.as_ptr().addr(),
            start: member.file_range().0 as usize,
        });
    }
    Ok(members)
}

/// Corrects the headers and the symbol index for members that grow, given in order with the bytes
/// that each gains. A gain must be a multiple of 8, which keeps later members aligned.
pub(crate) fn account_for_growth(
    file: &[u8],
    grown: &[(&Member<'_>, usize)],
    splices: &mut Splices,
) -> Result<(), Refusal> {
    if ArchiveFile::parse(file)?.kind() == ArchiveKind::Coff {
        return Err(Refusal::unsupported(
            "it has a Windows symbol index, so its members cannot grow; patch the objects first",
        ));
    }
    let mut shifts = vec![0];
    for (member, gain) in grown {
        let size = member.start - member.header - size_of::<Header>() + member.bytes.len() + gain;
        let digits = format!("{size:<SIZE_DIGITS$}");
        if digits.len() > SIZE_DIGITS {
            return Err(
                Refusal::unsupported("it would outgrow the archive format").at(&member.name)
            );
        }
        splices.overwrite(member.header + offset_of!(Header, size), digits.as_bytes());
        shifts.push(shifts[shifts.len() - 1] + *gain as u64);
    }
    let Some(index) = Index::of(file)? else { return Ok(()) };
    for at in index.entries(file)? {
        let old = index.read(file, at)?;
        let shift = shifts[grown.partition_point(|(member, _)| (member.header as u64) < old)];
        if shift != 0 {
            if old >= file.len() as u64 {
                return Err(Refusal::malformed("the symbol index points outside the archive"));
            }
            splices.overwrite(at, index.encode(old + shift)?);
        }
    }
    Ok(())
}

/// The member that maps symbols to the offsets of member headers.
struct Index {
    start: usize,
    end: usize,
    width: usize,
    /// BSD pairs each offset with a name's, little-endian; GNU lists the offsets, big-endian.
    is_bsd: bool,
}

impl Index {
    fn of(file: &[u8]) -> Result<Option<Self>, Refusal> {
        let mut start = FIRST_HEADER + size_of::<Header>();
        let cut_short = || Refusal::malformed("the first member is cut short");
        let mut name =
            file.get(FIRST_HEADER..FIRST_HEADER + 16).ok_or_else(cut_short)?.trim_ascii_end();
        if let Some(digits) = name.strip_prefix(b"#1/") {
            let len: usize = String::from_utf8_lossy(digits).parse().map_err(Refusal::malformed)?;
            name = file.get(start..).and_then(|rest| rest.get(..len)).ok_or_else(cut_short)?;
            start += len;
        }
        let (width, is_bsd) = match name {
            b"/" => (4, false),
            b"/SYM64/" => (8, false),
            _ if name.starts_with(b"__.SYMDEF_64") => (8, true),
            _ if name.starts_with(b"__.SYMDEF") => (4, true),
            _ => return Ok(None),
        };
        let digits = file
            .get(FIRST_HEADER + offset_of!(Header, size)..)
            .and_then(|rest| rest.get(..SIZE_DIGITS));
        let size: usize = String::from_utf8_lossy(digits.ok_or_else(cut_short)?)
            .trim()
            .parse()
            .map_err(Refusal::malformed)?;
        Ok(Some(Self { start, end: FIRST_HEADER + size_of::<Header>() + size, width, is_bsd }))
    }

    /// Where its member offsets are stored.
    fn entries(&self, file: &[u8]) -> Result<impl Iterator<Item = usize> + use<>, Refusal> {
        let first_word = self.read(file, self.start)? as usize;
        let (len, skip, step) = match self.is_bsd {
            true => (first_word, self.width, 2 * self.width),
            false => (first_word.saturating_mul(self.width), 0, self.width),
        };
        let table = self.start + self.width;
        if table.saturating_add(len) > self.end {
            return Err(Refusal::malformed("the symbol index counts more entries than it holds"));
        }
        Ok((table + skip..table + len).step_by(step))
    }

    fn read(&self, file: &[u8], at: usize) -> Result<u64, Refusal> {
        let bytes = file
            .get(at..at + self.width)
            .ok_or_else(|| Refusal::malformed("the symbol index is cut short"))?;
        let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        Ok(if self.is_bsd { bytes.iter().rev().fold(0, push) } else { bytes.iter().fold(0, push) })
    }

    fn encode(&self, offset: u64) -> Result<Vec<u8>, Refusal> {
        if self.width == 4 && u32::try_from(offset).is_err() {
            return Err(Refusal::unsupported(
                "it would outgrow its 32-bit symbol index; patch the objects first",
            ));
        }
        let mut bytes = offset.to_le_bytes()[..self.width].to_vec();
        if !self.is_bsd {
            bytes.reverse();
        }
        Ok(bytes)
    }
}
