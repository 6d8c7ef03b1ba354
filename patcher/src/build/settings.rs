//! What a copy of this program needs to know when it is started as the linker.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::model::cpu::{Cpu, ParseCpuError};
use crate::patch::Patcher;
use crate::patch::edits::donor::DonorFile;

/// The name of the hook's folder, which holds the settings, the donors, the marker library and,
/// under `bin`, the copy of this program or a script that starts it.
pub(super) const FOLDER: &str = "rawbuf-link-hook";
const FILE: &str = "settings";

pub(super) struct Settings {
    pub patcher: Patcher,
    /// The real linker, where it cannot be found by the copy's own name.
    pub linker: Option<PathBuf>,
    /// Whether `cargo rawbuf` made the copy cargo's linker, so that it patches links that no build
    /// script has marked.
    pub is_wrapper: bool,
    /// Whether the link's kernels may have been vectorized, so that their promises are to be checked.
    pub is_optimized: bool,
}

/// The [`FOLDER`], if `programs` lies directly in it.
pub(super) fn folder_of_programs(programs: &Path) -> Option<&Path> {
    programs.parent().filter(|folder| folder.ends_with(FOLDER))
}

fn level_field(level: Option<Cpu>) -> String {
    level.map_or("", Cpu::name).to_owned()
}

fn parse_level(field: &str) -> Result<Option<Cpu>, ParseCpuError> {
    (!field.is_empty()).then(|| field.parse()).transpose()
}

impl Settings {
    /// Writes the settings into `folder`. The donors are copied too, since a link may come long
    /// after.
    pub(super) fn save(&self, folder: &Path) -> io::Result<()> {
        let mut fields = vec![
            level_field(self.patcher.cpu),
            self.patcher.exact.to_string(),
            self.patcher.libc.to_string(),
            self.is_wrapper.to_string(),
            self.is_optimized.to_string(),
            self.linker.as_deref().unwrap_or(Path::new("")).display().to_string(),
        ];
        for (index, donor) in self.patcher.donors.iter().enumerate() {
            let home = format!("donor-{index}");
            let copy = format!("{home}/{}", donor.path.file_name().unwrap_or_default().display());
            fs::create_dir(folder.join(home))?;
            fs::copy(&donor.path, folder.join(&copy))?;
            fields.extend([level_field(donor.level), copy]);
        }
        fs::write(folder.join(FILE), fields.join("\0"))
    }

    pub(super) fn load(folder: &Path) -> Result<Self, Box<dyn Error>> {
        let text = fs::read_to_string(folder.join(FILE))
            .map_err(|cause| format!("the link hook cannot read its settings: {cause}"))?;
        let [cpu, exact, libc, is_wrapper, is_optimized, linker, ref donors @ ..] =
            text.split('\0').collect::<Vec<_>>()[..]
        else {
            return Err("the link hook's settings are cut short".into());
        };
        let mut patcher = Patcher::new();
        patcher.cpu = parse_level(cpu)?;
        patcher.exact = exact.parse()?;
        patcher.libc = libc.parse()?;
        for [level, copy] in donors.as_chunks().0 {
            patcher.donors.push(DonorFile { path: folder.join(copy), level: parse_level(level)? });
        }
        Ok(Self {
            patcher,
            linker: (!linker.is_empty()).then(|| linker.into()),
            is_wrapper: is_wrapper.parse()?,
            is_optimized: is_optimized.parse()?,
        })
    }
}
