//! What a file has besides its bytes: owner, mode and extended attributes.

use std::fs::{File, Metadata};
use std::io;

#[cfg(any(target_os = "linux", target_os = "macos"))]
use super::system;
#[cfg(any(target_os = "linux", target_os = "macos"))]
use crate::model::error::printable;

pub(crate) struct Attributes {
    pub metadata: Metadata,
    /// Each extended attribute's name, and its value if that can be read.
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    extended: Vec<(std::ffi::CString, io::Result<Vec<u8>>)>,
}

/// An attribute that a new file could not be given.
pub(crate) struct Loss {
    pub reason: String,
    /// Whether it changes who may use the file, what the program may do, or data that a user has stored.
    pub matters: bool,
}

impl Attributes {
    pub(crate) fn of(file: &File) -> io::Result<Self> {
        Ok(Self {
            metadata: file.metadata()?,
            #[cfg(any(target_os = "linux", target_os = "macos"))]
            extended: system::attribute_names(file)?
                .into_iter()
                .map(|name| (name.clone(), system::attribute(file, &name)))
                .collect(),
        })
    }

    /// Returns whether these are of one file, with no change to it or its attributes in between. The
    /// change time cannot tell, since a new hard link moves it.
    pub(crate) fn are_same(&self, other: &Self) -> bool {
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        if self.extended_values() != other.extended_values() {
            return false;
        }
        #[cfg(unix)]
        let identity = |metadata: &Metadata| {
            use std::os::unix::fs::MetadataExt;
            (metadata.dev(), metadata.ino(), metadata.mode(), metadata.uid(), metadata.gid())
        };
        #[cfg(not(unix))]
        let identity = |metadata: &Metadata| metadata.created().ok();
        let version =
            |metadata: &Metadata| (identity(metadata), metadata.len(), metadata.modified().ok());
        version(&self.metadata) == version(&other.metadata)
    }

    #[cfg(any(target_os = "linux", target_os = "macos"))]
    fn extended_values(&self) -> std::collections::BTreeMap<&[u8], Option<&Vec<u8>>> {
        self.extended.iter().map(|(name, value)| (name.to_bytes(), value.as_ref().ok())).collect()
    }

    /// Gives these attributes to a new file, and returns each that it cannot have.
    #[cfg(unix)]
    pub(crate) fn give_to(&self, file: &File) -> io::Result<Vec<Loss>> {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
        const SET_USER_ID: u32 = 0o4000;
        const SET_GROUP_ID: u32 = 0o2000;
        const READ_AND_RUN: u32 = 0o5;

        let (like, mut lost, mut mode) = (&self.metadata, Vec::new(), self.metadata.mode());
        // An owner or a group that is lost has only the rights of others from then on.
        let differs_from_others =
            |shift: u32| (like.mode() >> shift ^ like.mode()) & READ_AND_RUN != 0;
        // A change of owner clears capabilities, so it comes first. A file that stays ours must not run
        // with our rights.
        if let Err(error) = fchown(file, None, Some(like.gid())) {
            let reason = format!("its group, {}, is not kept: {error}", like.gid());
            lost.push(Loss { reason, matters: differs_from_others(3) });
            mode &= !SET_GROUP_ID;
        }
        if let Err(error) = fchown(file, Some(like.uid()), None) {
            let reason = format!("its owner, user {}, is not kept: {error}", like.uid());
            lost.push(Loss { reason, matters: differs_from_others(6) });
            mode &= !SET_USER_ID;
        }
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        lost.extend(self.give_extended_to(file));
        file.set_permissions(PermissionsExt::from_mode(mode))?;
        let dropped = like.mode() & !file.metadata()?.mode();
        for (bit, name) in [(SET_USER_ID, "set-user-ID"), (SET_GROUP_ID, "set-group-ID")] {
            if dropped & bit != 0 {
                let reason = format!(
                    "its {name} bit is not kept, since this user may not give those rights"
                );
                lost.push(Loss { reason, matters: true });
            }
        }
        Ok(lost)
    }

    #[cfg(not(unix))]
    pub(crate) fn give_to(&self, file: &File) -> io::Result<Vec<Loss>> {
        file.set_permissions(self.metadata.permissions()).map(|()| Vec::new())
    }

    #[cfg(any(target_os = "linux", target_os = "macos"))]
    fn give_extended_to(&self, file: &File) -> Vec<Loss> {
        // A new file inherits its folder's access list, which the old one may not have had.
        #[cfg(target_os = "linux")]
        system::remove_attribute(file, c"system.posix_acl_access").ok();
        let mut lost = Vec::new();
        // An access list can take away the right to write the others, so it comes last.
        let mut extended: Vec<_> = self.extended.iter().collect();
        extended.sort_by_key(|(name, _)| name.to_bytes().starts_with(b"system."));
        for (name, value) in extended {
            let is_integrity = [c"security.ima", c"security.evm"].contains(&&**name);
            let cause = match value {
                // These kinds are hashes, which the kernel makes anew. The others are signatures.
                Ok(value) if is_integrity && matches!(value[..], [1 | 2 | 4, ..]) => continue,
                _ if is_integrity => "it is a signature of the old contents".into(),
                Ok(value) if system::attribute(file, name).is_ok_and(|own| own == *value) => {
                    continue;
                }
                Ok(value) => match system::set_attribute(file, name, value) {
                    Ok(()) => continue,
                    Err(error) => error.to_string(),
                },
                Err(error) => error.to_string(),
            };
            let name = printable(name.to_bytes());
            // macOS keeps records of its own in attributes that no program may set.
            let matters = !name.starts_with("com.apple.");
            lost.push(Loss {
                reason: format!("its extended attribute {name} is not kept: {cause}"),
                matters,
            });
        }
        lost
    }
}
