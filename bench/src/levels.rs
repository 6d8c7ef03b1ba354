//! Runs copies of this program, patched in several ways. Every copy times its own peer, so a ratio
//! always comes from one process.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::process::{Command, Stdio};

use rawbuf_patcher::{Cpu, Patcher, Report, State};
use tempfile::TempPath;

use crate::Result;
use crate::measure::Timing;

/// Addresses, and the load from a machine's other users, differ from process to process.
const PROCESSES: usize = 9;

pub struct Column {
    pub name: &'static str,
    /// The operations and sizes of fixed sites that decline at this level.
    pub declined: Vec<(&'static str, usize)>,
    rows: HashMap<String, Vec<Timing>>,
}

impl Column {
    pub fn lowest(&self, key: &str) -> Timing {
        self.by_speed(key)[0]
    }

    pub fn median(&self, key: &str) -> Timing {
        self.by_speed(key)[PROCESSES / 2]
    }

    pub fn highest(&self, key: &str) -> Timing {
        self.by_speed(key)[PROCESSES - 1]
    }

    fn by_speed(&self, key: &str) -> Vec<Timing> {
        let mut samples = self.rows[key].clone();
        samples.sort_by(|left, right| left.speed.total_cmp(&right.speed));
        samples
    }
}

/// A worker's side: hands one result to [`run`].
pub fn send(key: &str, timing: Timing) {
    println!("{key}\t{}\t{}", timing.nanoseconds, timing.speed);
}

/// Runs a suite unpatched, with `--exact` at the baseline and with AVX2, and with the default settings.
pub fn run(suite: &str) -> Result<Vec<Column>> {
    let exact = |cpu| Patcher::new().cpu(cpu).exact(true).clone();
    let mut ways = vec![("unpatched", None), ("exact x86-64", Some(exact(Cpu::X86_64)))];
    if rawbuf::Cpu::X86_64V3.is_supported() {
        ways.push(("exact v3", Some(exact(Cpu::X86_64V3))));
    }
    ways.push(("default", Some(Patcher::new())));
    ways.iter().map(|(name, patcher)| run_as(name, patcher.as_ref(), suite)).collect()
}

/// A patched copy of this program, which lasts as long as the path that is returned.
fn patched_copy(patcher: &Patcher) -> Result<(TempPath, Report)> {
    let program = std::env::current_exe()?;
    let copy =
        tempfile::NamedTempFile::new_in(program.parent().ok_or("this program has no folder")?)?
            .into_temp_path();
    let report = patcher.patch_to(&program, &copy)?;
    Ok((copy, report))
}

/// Runs a suite once, patched with the default settings, and lets it print its own tables.
pub fn run_patched(suite: &str, arguments: &[&OsStr], environment: &[(&str, &str)]) -> Result {
    let (copy, _) = patched_copy(&Patcher::new())?;
    let status = Command::new(&copy)
        .args([suite, "--worker"])
        .args(arguments)
        .envs(environment.iter().copied())
        .status()?;
    if status.success() { Ok(()) } else { Err(format!("the patched copy failed: {status}").into()) }
}

/// Runs a suite unpatched, or with one patcher's settings.
pub fn run_as(name: &'static str, patcher: Option<&Patcher>, suite: &str) -> Result<Column> {
    let mut program = std::env::current_exe()?;
    let patched = patcher.map(patched_copy).transpose()?;
    let mut column = Column { name, declined: Vec::new(), rows: HashMap::new() };
    if let Some((copy, report)) = &patched {
        let declining = report.stubs.iter().filter(|stub| stub.state == State::Declines);
        column.declined =
            declining.filter_map(|stub| Some((stub.operation.name(), stub.size?))).collect();
        program = copy.to_path_buf();
    }
    eprintln!("measuring {suite}, {}", column.name);
    for _ in 0..PROCESSES {
        let output =
            Command::new(&program).args([suite, "--worker"]).stderr(Stdio::inherit()).output()?;
        if !output.status.success() {
            return Err(format!("the {} copy failed: {}", column.name, output.status).into());
        }
        for line in String::from_utf8(output.stdout)?.lines() {
            let [key, nanoseconds, speed] = line.split('\t').collect::<Vec<_>>()[..] else {
                return Err(format!("a worker printed {line:?}").into());
            };
            column
                .rows
                .entry(key.into())
                .or_default()
                .push(Timing { nanoseconds: nanoseconds.parse()?, speed: speed.parse()? });
        }
    }
    Ok(column)
}
