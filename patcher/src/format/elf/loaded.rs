//! Checks that a loader sees a linked file as its section headers describe it. The other checks read
//! sections, so this is what makes their results hold for the running program.

use object::elf;
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader};

use super::file::{Elf, LE, PAGE, Section, Segment};
use super::headers::addresses_of;
use super::movable::{TABLES, follows_its_section};
use crate::model::error::Refusal;

fn holds(load: &Segment, address: u64, len: u64) -> bool {
    let end = address.checked_sub(load.p_vaddr(LE)).and_then(|start| start.checked_add(len));
    end.is_some_and(|end| end <= load.p_memsz(LE))
}

impl Elf<'_> {
    /// Returns what is wrong with the program headers and dynamic tags of a file that has an added
    /// segment.
    pub(crate) fn loading_faults(&self) -> Result<Vec<String>, Refusal> {
        let loads: Vec<_> = self.loads()?.collect();
        if size_of_val(self.segments()?) as u64 > PAGE {
            return Ok(vec!["it has more program headers than a kernel accepts".into()]);
        }
        let mut faults = Vec::new();
        for (index, load) in loads.iter().enumerate() {
            let (address, align) = (load.p_vaddr(LE), load.p_align(LE).max(PAGE));
            let follows = |before: &&Segment| {
                before.p_vaddr(LE).saturating_add(before.p_memsz(LE)) <= address
            };
            if address.wrapping_sub(load.p_offset(LE)) % align != 0 || !align.is_power_of_two() {
                faults.push(format!("the segment at {address:#x} is not aligned like its offset"));
            } else if load.data(LE, self.bytes).is_err() || load.p_filesz(LE) > load.p_memsz(LE) {
                faults.push(format!("the segment at {address:#x} is cut short"));
            } else if !loads[..index].iter().all(follows) {
                faults.push(format!("the segment at {address:#x} overlaps an earlier one"));
            }
        }
        for (index, section) in self.sections.enumerate() {
            if let Some(problem) = section_fault(section, &loads) {
                faults.push(format!("the section {} {problem}", self.name_of(index.0)));
            }
        }
        let is_loaded = |segment: &Segment| {
            let (start, len) = segment.file_range(LE);
            let offsets = start..start.saturating_add(len);
            loads
                .iter()
                .filter_map(|load| addresses_of(load, &offsets))
                .any(|at| at.start == segment.p_vaddr(LE))
        };
        for segment in self.segments()? {
            let (kind, address) = (segment.p_type(LE), segment.p_vaddr(LE));
            let is_read = follows_its_section(segment)
                || [elf::PT_PHDR, elf::PT_GNU_EH_FRAME].contains(&kind);
            let is_astray = kind == elf::PT_PHDR && segment.p_offset(LE) != self.header.e_phoff(LE);
            if is_read && segment.p_memsz(LE) > 0 && !is_loaded(segment) || is_astray {
                faults.push(format!(
                    "a program header points at {address:#x}, where its bytes are not loaded"
                ));
            }
        }
        let entries = self.dynamic_entries()?;
        for (kind, tag, _) in TABLES {
            let Some(entry) = entries.iter().find(|entry| entry.d_tag(LE) == tag) else { continue };
            let mut tables =
                self.sections.iter().filter(|section| section.sh_type(LE) == kind).peekable();
            let is_inside = |table: &Section| {
                entry
                    .d_val(LE)
                    .checked_sub(table.sh_addr(LE))
                    .is_some_and(|at| at == 0 || kind == elf::SHT_RELA && at <= table.sh_size(LE))
            };
            if entry.d_val(LE) != 0 && tables.peek().is_some() && !tables.any(is_inside) {
                faults.push(format!(
                    "a dynamic tag points at {:#x}, where its table is not",
                    entry.d_val(LE)
                ));
            }
        }
        Ok(faults)
    }
}

fn section_fault(section: &Section, loads: &[&Segment]) -> Option<&'static str> {
    let (flags, address, len) = (section.sh_flags(LE), section.sh_addr(LE), section.sh_size(LE));
    if !flags.contains(elf::SHF_ALLOC) || flags.contains(elf::SHF_TLS) || len == 0 {
        return None;
    }
    // LIEF, which makes Node's single executables, marks notes as loaded although it gives them no address.
    if section.sh_type(LE) == elf::SHT_NOTE && address == 0 {
        return None;
    }
    let Some(load) = loads.iter().find(|load| holds(load, address, len)) else {
        // patchelf may leave one of the loader's tables across two segments that adjoin.
        let ends = [address, address.wrapping_add(len - 1)];
        let is_split = section.sh_type(LE) != elf::SHT_PROGBITS
            && ends.iter().all(|end| loads.iter().any(|load| holds(load, *end, 1)));
        return (!is_split).then_some("is not loaded");
    };
    let is_in_place = section.file_range(LE).is_none_or(|(start, len)| {
        addresses_of(load, &(start..start.saturating_add(len)))
            .is_some_and(|at| at.start == address)
    });
    if !is_in_place {
        Some("is loaded from other bytes than its own")
    } else if flags.contains(elf::SHF_EXECINSTR) && !load.p_flags(LE).contains(elf::PF_X) {
        Some("is not loaded as executable")
    } else if flags.contains(elf::SHF_WRITE)
        && section.sh_type(LE) == elf::SHT_NOBITS
        && !load.p_flags(LE).contains(elf::PF_W)
    {
        Some("is not loaded as writable")
    } else if !flags.contains(elf::SHF_EXECINSTR) && !load.p_flags(LE).contains(elf::PF_R) {
        Some("is not loaded as readable")
    } else {
        None
    }
}
