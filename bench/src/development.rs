//! rawbuf in the profiles that people develop in.

use std::fs;

use crate::measure::compare;
use crate::shell::{self, repository, workshop};
use crate::{Result, table};

/// The second is the profile that Bevy recommends. All have debug assertions.
const MANIFEST: &str = "
[package]
name = 'development'
edition = '2024'
[workspace]
[dependencies]
rawbuf = { path = '../../rawbuf', features = ['glam'] }
encase = '0.13'
glam = { version = '0.34', features = ['encase-013'] }
[profile.game]
inherits = 'dev'
opt-level = 1
[profile.game.package.'*']
opt-level = 3
[profile.one]
inherits = 'dev'
opt-level = 1
";

fn wide_struct(members: usize) -> String {
    let fields: String =
        (0..members).map(|number| format!("m{number}: Vector<f32, 3>, ")).collect();
    format!(
        "use rawbuf::gpu::*; #[derive(GpuData, Default)] struct Wide {{ {fields} }}
        fn main() {{ to_bytes::<Wgsl, _>(&Wide::default()); }}"
    )
}

pub fn report() -> Result {
    let package = workshop("development")?;
    fs::create_dir_all(package.join("src/bin/encode"))?;
    fs::write(package.join("Cargo.toml"), MANIFEST)?;
    for (from, to) in [
        ("Cargo.lock", "Cargo.lock"),
        ("bench/programs/development.rs", "src/bin/encode/main.rs"),
        ("bench/src/measure.rs", "src/bin/encode/measure.rs"),
    ] {
        fs::copy(repository().join(from), package.join(to))?;
    }
    let mut rows: Vec<Vec<String>> = Vec::new();
    for profile in ["dev", "one", "game"] {
        let lines = shell::run(
            &package,
            &format!("\"$CARGO\" run --quiet --bin encode --profile {profile}"),
        )?;
        for (index, (name, cell)) in
            lines.lines().filter_map(|line| line.split_once('\t')).enumerate()
        {
            if index == rows.len() {
                rows.push(vec![name.into()]);
            }
            rows[index].push(cell.into());
        }
    }
    let header = ["Array", "`opt-level` 0", "1", "1, dependencies 3"];
    table::print(
        "With debug assertions: the time for an item, and the speed against encase",
        &header,
        &rows,
    );

    let timings = compare(2, 1, |index| {
        fs::write(package.join("src/bin/wide.rs"), wide_struct([100, 1000][index]))
            .expect("a source file");
        shell::run(&package, "CARGO_INCREMENTAL=0 \"$CARGO\" build --quiet --bin wide")
            .expect("it builds");
    });
    let [narrow, wide] = [0, 1].map(|index| timings[index].nanoseconds / 1e9);
    let ratio = 1.0 / timings[1].speed;
    println!(
        "\nA struct of 100 members builds in {narrow:.2} s, and one of 1,000 in {wide:.2} s: {ratio:.1}x."
    );
    Ok(())
}
