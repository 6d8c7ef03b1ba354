//! Fixed sites against the same loop built with `-C target-cpu=native`, which needs a recompile.
//! For a run-time length such a build still calls libc.

use libloading::Library;
use rawbuf::mem;

use crate::shell::{run, workshop};
use crate::stage::race;
use crate::{Result, table};

unsafe extern "C" fn with_site<const SIZE: usize>(
    slots: *mut u8,
    objects: *const u8,
    count: usize,
) {
    for index in 0..count {
        // SAFETY: the caller gives `count` objects and slots.
        unsafe {
            mem::write_from(
                slots.add(index * SIZE.next_multiple_of(256)),
                &*objects.cast::<[u8; SIZE]>().add(index),
            )
        };
    }
}

fn row<const SIZE: usize>(library: &Library) -> Result<Vec<String>> {
    // SAFETY: native.rs exports such a loop for this size.
    unsafe { race(SIZE, [*library.get(format!("stage_{SIZE}").as_bytes())?, with_site::<SIZE>]) }
}

pub fn report() -> Result {
    let folder = workshop("native")?;
    run(
        &folder,
        r#"rustc --edition 2024 -O -Ctarget-cpu=native --crate-type cdylib "$PROGRAMS/native.rs" -o native.so"#,
    )?;
    // SAFETY: the library was just built from native.rs.
    let library = unsafe { Library::new(folder.join("native.so")) }?;
    let rows =
        [row::<160>, row::<192>, row::<256>, row::<320>, row::<512>].map(|row| row(&library));
    let rows = rows.into_iter().collect::<Result<Vec<_>>>()?;
    table::print(
        "Fixed sites against target-cpu=native, in cache",
        &["Copy of", "native, ns", "site"],
        &rows,
    );
    Ok(())
}
