//! `memcmp`, `bcmp`, `strlen` and `memchr`, against musl's and glibc's.

use std::hint::black_box;
use std::ops::RangeInclusive;

use libloading::Library;
use rawbuf_patcher::Patcher;

use crate::measure::compare;
use crate::shell::{run, workshop};
use crate::{Result, table};

/// Any of the four. Arguments that a routine does not take are ignored.
type Scan = unsafe extern "C" fn(*const u8, usize, usize) -> usize;

const NAMES: [&str; 4] = ["memcmp", "bcmp", "strlen", "memchr"];
/// More calls than a branch predictor can learn.
const CALLS: usize = 1 << 16;
/// The operands fit in the first-level cache.
const SPAN: usize = 12 << 10;

/// An empty library with musl's name makes the patcher take `kernels.so` for one that uses musl.
const BUILD: &str = r#"
    echo 'void memcmp(), bcmp(), strlen(), memchr(); void (*table[])() = {memcmp, bcmp, strlen, memchr};' | cc -w -fno-builtin -fPIC -xc -c - -o table.o
    cc -shared -nostdlib -Wl,-Bsymbolic,-z,noexecstack table.o /usr/lib/x86_64-linux-musl/libc.a -o musl.so
    cc -shared table.o -o glibc.so
    cc -shared -nostdlib -xc /dev/null -o libc.musl-empty.so
    cc -shared -nostdlib table.o -Wl,--no-as-needed,-rpath,'$ORIGIN' -L. -l:libc.musl-empty.so -o kernels.so"#;

fn row(routine: usize, scans: [Scan; 3], lengths: RangeInclusive<usize>) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    // Two copies of a text, in which each string ends with a byte that differs between them.
    let (mut left, mut right, mut ends) = (Vec::new(), vec![0; 7], Vec::new());
    while left.len() < SPAN {
        let string: Vec<u8> = (0..*lengths.end()).map(|_| random.u8(2..)).collect();
        ends.push(left.len() + string.len());
        left.extend(string.iter().chain(&[0]));
        right.extend(string.iter().chain(&[1]));
    }
    let call = |_| {
        let (len, end) = (random.usize(lengths.clone()), ends[random.usize(..ends.len())]);
        let second =
            if routine < 2 { right[7 + end - len..].as_ptr().expose_provenance() } else { 0 };
        // Half of the calls end at their length, and half at the byte that they look for.
        (left[end - len..].as_ptr(), second, len + random.usize(0..2))
    };
    let calls: Vec<_> = (0..CALLS).map(call).collect();
    // SAFETY: each call's bytes lie in the two texts, and the first has a zero at their end.
    let scan = |index: usize, call: &(_, _, _)| unsafe { scans[index](call.0, call.1, call.2) };
    let answer = |index, call| {
        if routine < 2 { usize::from(scan(index, call) as i32 != 0) } else { scan(index, call) }
    };
    assert!(calls.iter().all(|call| (1..3).all(|index| answer(index, call) == answer(0, call))));

    let timings =
        compare(3, CALLS, |index| calls.iter().for_each(|call| _ = black_box(scan(index, call))));
    vec![
        format!("{}, {} to {}", NAMES[routine], lengths.start(), lengths.end()),
        format!("{:.1}", timings[0].nanoseconds),
        format!("{:.2}x", 1.0 / timings[1].speed),
        format!("{:.2}x", 1.0 / timings[2].speed),
    ]
}

pub fn report() -> Result {
    let folder = workshop("scans")?;
    run(&folder, BUILD)?;
    Patcher::new().libc(true).patch(folder.join("kernels.so"))?;
    // SAFETY: the libraries were just built, and have no constructors of their own.
    let libraries = ["kernels.so", "musl.so", "glibc.so"]
        .map(|name| unsafe { Library::new(folder.join(name)) });
    let mut tables = Vec::new();
    for library in &libraries {
        let library = library.as_ref().map_err(ToString::to_string)?;
        // SAFETY: each exports a table of the four routines, and outlives the calls below.
        tables.push(unsafe { **library.get::<*const [Scan; 4]>(b"table")? });
    }
    let mut rows = Vec::new();
    for lengths in [1..=16, 1..=64, 1..=1024] {
        let scans = |routine: usize| [0, 1, 2].map(|index: usize| tables[index][routine]);
        rows.extend((0..4).map(|routine| row(routine, scans(routine), lengths.clone())));
    }
    table::print(
        "Scans of random lengths, in cache",
        &["Routine, bytes", "ns", "musl", "glibc"],
        &rows,
    );
    Ok(())
}
