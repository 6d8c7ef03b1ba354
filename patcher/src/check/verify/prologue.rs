//! Checks the instruction before a body's room: that it takes the address of a byte which can be
//! written, and which starts as 0. A site gets that address from its compiler, like its arguments.

use crate::check::analysis::guards::Guards;
use crate::patch::part::{Part, Room};

/// The guards of one part. It holds `Ok(None)` if no room has a prologue, or if the file has no
/// section headers to check them by.
pub(super) struct Prologues<'a>(Result<Option<Guards<'a>>, String>);

impl<'a> Prologues<'a> {
    pub(super) fn of(part: &Part<'a>) -> Self {
        if !part.rooms.iter().any(|room| room.record.shape.has_prologue())
            || part.unit.code.iter().any(|code| code.name.is_none())
        {
            return Self(Ok(None));
        }
        Self(Guards::of(part).map(Some).map_err(|refusal| refusal.to_string()))
    }

    pub(super) fn check(&self, room: &Room<'_>) -> Result<(), String> {
        let problem = match &self.0 {
            Ok(Some(guards)) if room.record.shape.has_prologue() => {
                guards.check(room.offset).err().map(String::from)
            }
            Err(cause) if room.record.shape.has_prologue() => {
                Some(format!("cannot be found: {cause}"))
            }
            _ => None,
        };
        problem.map_or(Ok(()), |problem| {
            Err(format!("the guard of the {} {problem}", room.record.shape))
        })
    }
}
