//! `ar` archives, rlibs included. Members go by position, since names may repeat.

use std::mem::offset_of;

use object::archive::Header;
use object::read::archive::ArchiveFile;

use super::binary::offset_in;
use super::splice::Splices;
use crate::model::error::{Refusal, printable};

const FIRST_HEADER: usize = object::archive::MAGIC.len();

const SIZE_DIGITS: usize = 10;

const MOST_NAMES_LISTED: usize = 1000;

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
            .take(MOST_NAMES_LISTED)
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
            header: offset_in(file, header),
            start: member.file_range().0 as usize,
        });
    }
    Ok(members)
}

/// Corrects the member headers and the symbol index. `grown` lists the members that grow, in file
/// order, with the bytes that each gains. A gain must be a multiple of 8, which keeps later members
/// aligned.
pub(crate) fn account_for_growth(
    file: &[u8],
    grown: &[(&Member<'_>, usize)],
    splices: &mut Splices,
) -> Result<(), Refusal> {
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
    let mut header = FIRST_HEADER;
    // A Windows library has a second index.
    for is_second in [false, true] {
        let Some(index) = Index::at(file, header, is_second)? else { break };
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
        header = index.end.next_multiple_of(2);
    }
    Ok(())
}

/// A member that maps symbols to the offsets of member headers.
struct Index {
    start: usize,
    end: usize,
    width: usize,
    /// Whether each member offset follows the offset of a symbol's name, as in BSD's format. The
    /// other formats list the member offsets alone.
    is_bsd: bool,
    is_little_endian: bool,
}

impl Index {
    /// Reads the member at `header`, and returns `None` if it is not a symbol index.
    fn at(file: &[u8], header: usize, is_second: bool) -> Result<Option<Self>, Refusal> {
        let cut_short = || Refusal::malformed("a member is cut short");
        let field = |at: usize, len: usize| {
            file.get(at..).and_then(|rest| rest.get(..len)).ok_or_else(cut_short)
        };
        let number = |digits: &[u8]| {
            String::from_utf8_lossy(digits).trim().parse().map_err(Refusal::malformed)
        };
        let mut start = header + size_of::<Header>();
        let size: usize = number(field(header + offset_of!(Header, size), SIZE_DIGITS)?)?;
        let end = start + size;
        let mut name = field(header, 16)?.trim_ascii_end();
        if let Some(digits) = name.strip_prefix(b"#1/") {
            name = field(start, number(digits)?)?;
            start += name.len();
        }
        let (width, is_bsd) = if name == b"/" {
            (4, false)
        } else if is_second {
            return Ok(None);
        } else if name == b"/SYM64/" {
            (8, false)
        } else if name.starts_with(b"__.SYMDEF_64") {
            (8, true)
        } else if name.starts_with(b"__.SYMDEF") {
            (4, true)
        } else {
            return Ok(None);
        };
        Ok(Some(Self { start, end, width, is_bsd, is_little_endian: is_bsd || is_second }))
    }

    /// Returns the file offset of each field that holds a member's offset.
    fn entries(&self, file: &[u8]) -> Result<impl Iterator<Item = usize> + use<>, Refusal> {
        let first_word = self.read(file, self.start)? as usize;
        let (len, skip, step) = if self.is_bsd {
            (first_word, self.width, 2 * self.width)
        } else {
            (first_word.saturating_mul(self.width), 0, self.width)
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
        Ok(if self.is_little_endian {
            bytes.iter().rev().fold(0, push)
        } else {
            bytes.iter().fold(0, push)
        })
    }

    fn encode(&self, offset: u64) -> Result<Vec<u8>, Refusal> {
        if self.width == 4 && u32::try_from(offset).is_err() {
            return Err(Refusal::unsupported(
                "it would outgrow its 32-bit symbol index; patch the objects first",
            ));
        }
        let mut bytes = offset.to_le_bytes()[..self.width].to_vec();
        if !self.is_little_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }
}
