//! Judges the state in which a run ends.

use std::ops::Range;

use super::state::{Machine, Overlap, Stop, Value, constant, fault};
use super::task::Task;
use crate::model::record::{Class, Operation, Shape, level_code};
use crate::verify::detection::level_of;

impl Machine {
    /// Ends a run that reaches detection, which restarts the room. That is correct if nothing has
    /// been written and no argument has changed, because the runs in which the guard is set cover
    /// what happens next.
    pub(super) fn restart(&self, task: &Task<'_>) -> Result<bool, Stop> {
        let entered = task.arguments(self.len);
        let is_kept = |(now, then): (&Value, &Value)| now == then || *then == Value::Unknown;
        if self.written.0.is_empty()
            && !self.has_dirty_upper_halves
            && self.registers.iter().zip(&entered).all(is_kept)
        {
            return Ok(false);
        }
        fault("begins to detect the CPU after it has changed an argument or the destination")
    }

    /// Checks the state in which a run ends, by a return or by running past the record. Returns
    /// `true` if the room did its work, and `false` if it declined with the length and the
    /// destination's bytes unchanged.
    pub(super) fn finish(&self, task: &Task<'_>, returns: bool) -> Result<bool, Stop> {
        let Shape { class, operation, .. } = task.shape;
        let answer = self.get(task.abi.arguments[2]);
        let is_done = returns || class == Class::Site && answer == constant(0);
        let missing = match &self.written.0[..] {
            [Range { start: 0, end }, ..] => *end,
            _ => 0,
        };
        let may_overlap = |overlap| {
            operation == Operation::Move && self.overlap.is_none_or(|known| known == overlap)
        };
        let is_lines = operation == Operation::StreamLines;
        if is_lines && self.is_out_of_order {
            return fault("does not store in rising order");
        }
        if self.is_unfenced && !is_lines {
            return fault("ends without a fence after streaming stores");
        }
        if self.has_dirty_upper_halves {
            return fault("ends with dirty upper halves");
        }
        if operation == Operation::Level && returns {
            // A body may answer a lower level than the guard shows, as on macOS, where AVX-512 is
            // not used.
            let shown = task.level_code.max(level_code(level_of(self.guard.0)).into());
            if (task.level_code..=shown).any(|code| self.get(task.abi.result) == constant(code)) {
                return Ok(true);
            }
            return fault("answers a level that neither the record nor the guard shows");
        }
        if operation == Operation::Level
            && class == Class::Site
            && answer == constant(task.level_code)
        {
            return Ok(true);
        }
        if operation == Operation::Level {
            return fault("answers another level than the record's");
        }
        if !is_done && class == Class::Defined {
            return fault("runs past its record, where nothing follows");
        }
        if !is_done && (answer != constant(self.len) || !self.written.0.is_empty()) {
            return fault(
                "leaves work to the fallback, with the length or the destination changed",
            );
        }
        if !is_done {
            return Ok(false);
        }
        if missing < self.len {
            return fault(format!("ends with byte {missing} of the destination not written"));
        }
        if returns && self.get(task.abi.result) != (Value::Number { dst: 1, src: 0, offset: 0 }) {
            return fault("does not return the destination");
        }
        if self.breaks_later && may_overlap(Overlap::Later)
            || self.breaks_earlier && may_overlap(Overlap::Earlier)
        {
            return fault(
                "ends after loading bytes that, where the ranges overlap, it had overwritten",
            );
        }
        Ok(true)
    }
}
