//! What a copy of this program needs to know when it is started as the linker.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::patch::Patcher;

/// It holds the settings, the donors, the marker library and, under `bin`, the copy.
pub(super) const FOLDER: &str = "rawbuf-link-hook";
const FILE: &str = "settings";

pub(super) struct Settings {
    pub patcher: Patcher,
    /// The real linker, where it cannot be found by the copy's own name.
    pub linker: Option<PathBuf>,
    /// It is cargo's linker, so every link is one to patch.
    pub is_wrapper: bool,
}

/// The [`FOLDER`], if `programs` is its `bin`.
pub(super) fn folder_of_programs(programs: &Path) -> Option<&Path> {
    programs.parent().filter(|folder| folder.ends_with(FOLDER))
}

impl Settings {
    /// Copies the donors too, since a link may come long after.
    pub(super) fn save(&self, folder: &Path) -> io::Result<()> {
        let mut fields = vec![
            self.patcher.cpu.map_or("", |cpu| cpu.name()).to_owned(),
            self.patcher.libc.to_string(),
            self.is_wrapper.to_string(),
            self.linker.as_deref().unwrap_or(Path::new("")).display().to_string(),
        ];
        for (index, donor) in self.patcher.donors.iter().enumerate() {
            let home = format!("donor-{index}");
            let copy = format!("{home}/{}", donor.file_name().unwrap_or_default().display());
            fs::create_dir(folder.join(home))?;
            fs::copy(donor, folder.join(&copy))?;
            fields.push(copy);
        }
        fs::write(folder.join(FILE), fields.join("\0"))
    }

    pub(super) fn load(folder: &Path) -> Result<Self, Box<dyn Error>> {
        let text = fs::read_to_string(folder.join(FILE))
            .map_err(|cause| format!("the link hook cannot read its settings: {cause}"))?;
        let [cpu, libc, is_wrapper, linker, ref donors @ ..] =
            text.split('\0').collect::<Vec<_>>()[..]
        else {
            return Err("the link hook's settings are cut short".into());
        };
        let mut patcher = Patcher::new();
        patcher.cpu = (!cpu.is_empty()).then(|| cpu.parse()).transpose()?;
        patcher.libc = libc.parse()?;
        patcher.donors = donors.iter().map(|donor| folder.join(donor)).collect();
        Ok(Self {
            patcher,
            linker: (!linker.is_empty()).then(|| linker.into()),
            is_wrapper: is_wrapper.parse()?,
        })
    }
}
