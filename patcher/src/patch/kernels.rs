//! Finds the kernels in a file by their records alone, which needs no decoder.

use crate::format::contents;
use crate::model::error::Refusal;
use crate::model::kernel::{KernelRecord, records_in};

/// Returns the records of the variants of the user's kernels.
pub(crate) fn kernel_records(bytes: &[u8]) -> Result<Vec<KernelRecord>, Refusal> {
    let mut records = Vec::new();
    for located in contents::open(bytes, &|_| false)?.binaries {
        for code in &located.unit.code {
            let found = records_in(located.unit.arch, code.bytes)
                .map_err(|refusal| located.blame(refusal))?;
            records.extend(
                found
                    .into_iter()
                    .map(|(_, record)| record)
                    .filter(|record| !record.name.is_empty()),
            );
        }
    }
    Ok(records)
}
