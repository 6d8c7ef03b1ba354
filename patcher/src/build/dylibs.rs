//! Patches the Rust `dylib`s that a program is linked to.
//!
//! Cargo lets a build script affect only its own package's links. An engine that is built as a `dylib`
//! holds most of the program's stubs, though, so the program's link hook patches it afterwards.

use std::error::Error;
use std::fs::{self, File};
use std::path::Path;

use super::link_line::LinkLine;
use crate::file::input::Input;
use crate::model::record::{Content, Operation};
use crate::patch::Patcher;
use crate::patch::find::own_stubs;

/// Patches each library of this build on `line` that is not patched yet. `hook` is the hook's folder.
///
/// Other programs may share such a library, so it gets the default patch, which suits them all.
pub(super) fn patch(line: &LinkLine, hook: &Path) -> Result<(), Box<dyn Error>> {
    // `OUT_DIR` lies under `build`, in the folder of the profile.
    let Some(scripts) = hook.ancestors().find(|folder| folder.ends_with("build")) else {
        return Ok(());
    };
    let profile = scripts.parent().unwrap_or(scripts);
    for library in line.shared_libraries_under(profile) {
        // Cargo links several programs at once.
        let lock = File::create(profile.join(".rawbuf.lock"))?;
        lock.lock()?;
        // Cargo keeps a second link to the library of a workspace's member, which `cargo run` loads.
        for path in [profile.join(library.file_name().unwrap_or_default()), library] {
            if is_unpatched(&path) {
                let modified = fs::metadata(&path)?.modified()?;
                Patcher::new().patch(&path)?;
                // With a later time, cargo would build all that depends on the library again.
                File::options().write(true).open(&path)?.set_modified(modified)?;
            }
        }
    }
    Ok(())
}

/// A file that the patcher cannot read is the linker's affair, and counts as having no stubs.
fn is_unpatched(library: &Path) -> bool {
    let Ok(input) = Input::open(library) else { return false };
    own_stubs(&input.bytes).is_ok_and(|found| {
        let mut records = found.parts.iter().flat_map(|part| &part.rooms).map(|room| room.record);
        records.any(|record| {
            record.content == Content::Unpatched && record.shape.operation != Operation::User
        })
    })
}
