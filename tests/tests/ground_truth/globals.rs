//! `--no-globals`, against what a run touches.

use rawbuf_patcher::Verifier;
use rawbuf_tests::Scratch;

use super::{Compiler, FUNCTIONS_IN_A_FILE, TOOLCHAINS, Tally, choose, compile};

/// Declarations, and statements that set `p`. Each `@` becomes the function's number, `$A` to `$D` the
/// addresses of variables that may be writable, and `CONST` nothing where all are. `i` is 0 to 3, `near` is
/// 1 more, and `far` 5,000 more.
const C: [(&str, &str); 18] = [
    ("", "p = «$A¦i ? $B : $C»;"),
    (
        "static CONST long all@[«4¦64¦3000»] = {1, 2, 3, 4};",
        "p = «all@ + i¦&all@[i & 3]¦all@ + 3 - i¦&all@[near - 1]¦&all@[far - 5000]»;",
    ),
    (
        "static CONST long all@[1024] = {1, 2};",
        "p = «&(all@ + 1024)[-1 - i]¦all@ + 1024 - (far - 4999)»;",
    ),
    (
        "static CONST long *const table@[] = {«0¦$A», $B, $C, $D};",
        "p = table@[«i¦i & 3¦3 - i¦near - 1¦far - 5000¦(unsigned)far % 4¦(int)i¦(unsigned char)i»];",
    ),
    ("CONST long *const table@[] = {$A, $B, $C, $D};", "p = (table@ + 4)[«-1 - i¦4999 - far¦~i»];"),
    (
        "static const struct { const char *name; CONST long *at; } table@[] = {{\"a\", $A}, {\"b\", $B}, {\"c\", $C}, {\"d\", $D}};",
        "p = table@[«i¦i & 3¦near - 1»].at;",
    ),
    (
        "static const struct { int size; const char *name; CONST long *at; } table@[] = {{1, \"a\", $A}, {5, \"b\", $B}, {2, \"c\", $C}, {9, \"d\", $D}};",
        "p = 0; sum += table@[«i¦i & 3»].«size¦name[0]»;",
    ),
    (
        "static const char *const names@[] = {\"w@\", \"x@\", \"y@\", \"z@\"};",
        "p = 0; sum += names@[«i¦i & 3»][0];",
    ),
    (
        "static CONST long *const low@[] = {$A, $B}, *const high@[] = {$C, $D}; static CONST long *const *const rows@[] = {low@, high@};",
        "p = «rows@[i >> 1]¦(i > 1 ? high@ : low@)»[i & 1];",
    ),
    (
        "static CONST long *const table@[] = {$A, $B, $C, $D, 0};",
        "for (CONST long *const *at = table@ + (i & 1); *at; at++) sum += *(volatile long *)(p = *at);",
    ),
    (
        "static CONST long *const table@[] = {$A, $B, $C, $D};",
        "for (long k = «i¦3»; k >= 0; k--) sum = sum * 3 + *(volatile long *)(p = table@[k]);",
    ),
    (
        "static CONST long *const table@[] = {$A, $B, $C, $D}; KEEP CONST long *pick@(CONST long *const *from, long i) { return from[i]; }",
        "p = pick@(table@, i);",
    ),
    (
        "static CONST long *const table@[] = {$A, $B, $C, $D}; KEEP CONST long *const *row@(long i) { return table@ + (i & 2); }",
        "p = row@(i)[i & 1];",
    ),
    (
        "",
        "switch (i) { case 0: p = $A; break; case 1: p = $B; break; case 2: p = $C; break; case 3: p = $D; break; default: p = 0; }",
    ),
    (
        "static const struct pair@ { CONST long *at[2]; } pairs@[] = { {{$A, $B}}, {{$C, $D}} };",
        "volatile struct pair@ copy = pairs@[i >> 1]; p = copy.at[i & 1];",
    ),
    (
        "static const struct { long size; CONST long *at[4]; } all@ = {4, {$A, $B, $C, $D}};",
        "p = all@.at[i];",
    ),
    (
        "static const struct node@ { const struct node@ *next; CONST long *at; } last@ = {0, $D}, middle@ = {&last@, $B}, first@ = {&middle@, $A};",
        "const struct node@ *node = &first@; while (i-- && node->next) node = node->next; p = node->at;",
    ),
    (
        "static const int steps@[] = {5000, 9, 70000, -3};",
        "p = 0; sum += «steps@[i]¦steps@[far - 5000]¦i * 1.5 + far / 3.25»;",
    ),
];

const RUST: [(&str, &str); 9] = [
    ("", "p = «$A¦if i > 0 { $B } else { $C }».0;"),
    (
        "static MUT ALL@: [i64; 1024] = [7; 1024];",
        "p = (&raw const ALL@).cast::<i64>()«.add(i)¦.add(1023).sub(i)¦.add(near - 1)¦.add(far - 5000)»;",
    ),
    (
        "«static¦const» TABLE@: [At; 4] = [«At(core::ptr::null())¦$A», $B, $C, $D];",
        "p = «TABLE@[i & 3]¦TABLE@[3 - (i & 3)]¦(*TABLE@.get_unchecked(«i¦near - 1»))».0;",
    ),
    (
        "«static¦const» TABLE@: [(&str, At); 4] = [(\"a\", $A), (\"b\", $B), (\"c\", $C), (\"d\", $D)];",
        "«p = TABLE@[i & 3].1.0¦p = TABLE@[i & 3].1.0¦sum += *TABLE@[i & 3].0.as_ptr() as i64»;",
    ),
    (
        "«static¦const» NAMES@: [&str; 4] = [\"w@\", \"x@\", \"y@\", \"z@\"];",
        "if let Some(name) = NAMES@.get(i) { sum += *name.as_ptr() as i64 }",
    ),
    ("static ROWS@: [&[At; 2]; 2] = [&[$A, $B], &[$C, $D]];", "p = ROWS@[i >> 1 & 1][i & 1].0;"),
    (
        "static TABLE@: [At; 4] = [$A, $B, $C, $D];",
        "for at in TABLE@.iter()«¦.rev()».take(i + 1) { p = at.0; sum += p.read_volatile() }",
    ),
    (
        "static TABLE@: [At; 4] = [$A, $B, $C, $D]; #[no_mangle] #[inline(never)] fn pick@(from: &[At; 4], i: usize) -> At { from[i & 3] }",
        "p = pick@(&TABLE@, i).0;",
    ),
    ("", "p = match i { 0 => $A.0, 1 => $B.0, 2 => $C.0, 3 => $D.0, _ => p };"),
];

/// Returns a function with its data. Its variables are all writable, all constant, or all but one constant.
fn function(random: &mut fastrand::Rng, compiler: Compiler, number: usize) -> String {
    let (is_rust, kind) = (compiler == Compiler::Rustc, random.usize(..10));
    let (data, body) = *random.choice(if is_rust { &RUST[..] } else { &C }).unwrap();
    let are_all_writable = kind < 2;
    let mut text = if is_rust {
        format!(
            "{data} #[no_mangle] pub unsafe extern \"C\" fn f@(i: usize, near: usize, far: usize) -> i64 {{ let (mut p, mut sum) = (core::ptr::null::<i64>(), @); \
            {body} if !p.is_null() {{ sum += p.read_volatile() }} sum }}"
        )
    } else {
        let access = if are_all_writable {
            "«++*p¦*p = i¦*(volatile long *)p»"
        } else {
            "*(volatile long *)p"
        };
        format!(
            "{data} long f@(long i, long near, long far) {{ CONST long *p = 0; long sum = @; {body} return p ? sum + ({access}) : sum; }}"
        )
    };
    for (index, letter) in ["A", "B", "C", "D"].into_iter().enumerate() {
        let is_writable = are_all_writable || kind == index + 2;
        let (declaration, address) = match (is_rust, is_writable) {
            (true, true) => ("#[no_mangle] static mut V#: i64 = «0¦@»;", "At(&raw const V#)"),
            (true, false) => ("static V#: i64 = @;", "At(&raw const V#)"),
            (false, true) => ("«static __attribute__((used))¦» long v# = «0¦@»;", "&v#"),
            (false, false) => ("«static¦» const long v# = @;", "&v#"),
        };
        let named = |text: &str| {
            text.replace("V#", &format!("V{letter}@")).replace("v#", &format!("v{letter}@"))
        };
        text = format!(
            "{} {}",
            named(declaration),
            text.replace(&format!("${letter}"), &named(address))
        );
    }
    let (constness, mutability) = if are_all_writable { ("", "mut") } else { ("const", "") };
    choose(
        random,
        &text
            .replace("CONST", constness)
            .replace("MUT", mutability)
            .replace('@', &number.to_string()),
    )
}

/// Returns the flags to compile with, and those to link with.
fn flags(random: &mut fastrand::Rng, compiler: Compiler, arch: &str) -> (String, &'static str) {
    let is_fixed = random.usize(..3) == 0;
    let large = if is_fixed || arch == "x86_64" { "large" } else { "small" };
    let flags = match (compiler, is_fixed) {
        (Compiler::Rustc, true) => {
            format!("-Copt-level=«2¦3¦s» -Crelocation-model=static «¦¦-Ccode-model={large}»")
        }
        (Compiler::Rustc, false) => format!("-Copt-level=«2¦3¦s» «¦¦-Ccode-model={large}»"),
        (_, true) => format!("-O«0¦1¦2¦2¦3¦s» -fno-pie «¦¦-mcmodel={large}¦-fdata-sections»"),
        (_, false) => {
            format!("-O«0¦1¦2¦2¦3¦s» «-fPIE¦-fPIC¦-fpic» «¦¦-mcmodel={large}¦-fdata-sections»")
        }
    };
    (choose(random, &flags), if is_fixed { "-no-pie" } else { "-pie" })
}

fn compare(files: u64) {
    let (scratch, mut tally) = (Scratch::default(), Tally::default());
    let names: String = (0..FUNCTIONS_IN_A_FILE).map(|number| format!(" X(f{number})")).collect();
    scratch.write("subjects.h", format!("#define EACH_SUBJECT(X){names}\n"));
    scratch.run("for arch in x86_64 aarch64; do $arch-linux-gnu-gcc -O1 -fPIC -c touches.c -o $arch.o; done");
    for (seed, (compiler, arch)) in (0..files).zip(TOOLCHAINS.into_iter().cycle()) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let functions: Vec<String> =
            (0..FUNCTIONS_IN_A_FILE).map(|number| function(random, compiler, number)).collect();
        let prelude = match compiler {
            Compiler::Rustc => {
                "#![no_std] #[derive(Clone, Copy)] pub struct At(*const i64); unsafe impl Sync for At {}"
            }
            _ => "#define KEEP __attribute__((noinline))",
        };
        scratch.write("source", format!("{prelude}\n{}\n", functions.join("\n")));
        let (flags, kind) = flags(random, compiler, arch);
        let (build, runner) = (
            compile(compiler, arch, &flags),
            if arch == "aarch64" { "qemu-aarch64 -L /usr/aarch64-linux-gnu" } else { "" },
        );
        let touched = scratch.run(&format!("{build}; {arch}-linux-gnu-gcc {kind} -Wl,-z,relro,-z,now {arch}.o subjects.o -o program; {runner} ./program"));
        let truth: Vec<_> = touched.bytes().map(|digit| Some(digit == b'0')).collect();
        assert_eq!(truth.len(), functions.len());
        for file in ["subjects.o", "program"] {
            tally.add(
                &scratch.path(file),
                Verifier::no_globals,
                &format!("{seed}: {build}"),
                &functions,
                &truth,
            );
        }
    }
    tally.assert_right(files, 0.046, 0.076);
}

#[test]
#[ignore = "needs clang-19, cross compilers and qemu"]
fn no_globals_agrees_with_a_run() {
    compare(18);
}

#[test]
#[ignore = "slow, and needs clang-19, cross compilers and qemu"]
fn before_release_no_globals_agrees_with_many_runs() {
    compare(360);
}
