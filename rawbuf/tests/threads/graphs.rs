//! Random graphs against a model that keeps the whole order in a matrix, and compares every pair.

use std::ops::Range;

use proptest::prelude::*;
use rawbuf::jobs::{ErrorKind, Group, Handle, Schedule};

use crate::jobs::in_pool;

const LEN: usize = 24;
const MOST_NODES: usize = 128;

#[derive(Clone, Debug)]
enum Step {
    Group {
        parent: Option<usize>,
    },
    Order(usize, usize),
    Complete(usize),
    Job {
        read: Range<usize>,
        write: Range<usize>,
        group: Option<usize>,
        after: Vec<usize>,
        before: Option<usize>,
        is_held: bool,
    },
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let range =
        |longest: usize| (0..LEN, 0..=longest).prop_map(|(start, len)| start..LEN.min(start + len));
    let pick = || 0..1000_usize;
    let job = (
        range(LEN),
        prop_oneof![range(0), range(4), range(LEN)],
        prop::option::of(pick()),
        prop::collection::vec(pick(), 0..4),
        prop::option::weighted(0.2, pick()),
        any::<bool>(),
    );
    let step = prop_oneof![
        2 => prop::option::of(pick()).prop_map(|parent| Step::Group { parent }),
        4 => (pick(), pick()).prop_map(|(first, then)| Step::Order(first, then)),
        1 => pick().prop_map(Step::Complete),
        20 => job.prop_map(|(read, write, group, after, before, is_held)| Step::Job { read, write, group, after, before, is_held }),
    ];
    prop::collection::vec(step, 0..60)
}

fn work(salt: u64, read: &[u64], written: &mut [u64]) {
    let mixed = read.iter().fold(salt, |sum, word| sum.rotate_left(7) ^ word);
    written.iter_mut().for_each(|word| *word = word.wrapping_mul(31).wrapping_add(mixed));
}

#[derive(Clone, Default)]
struct Model {
    /// For each node, a bit for it and for each that precedes it.
    ancestors: Vec<u128>,
    has_run: u128,
    jobs: Vec<(usize, Range<usize>, Range<usize>)>,
    memory: [u64; LEN],
}

impl Model {
    fn add(&mut self) -> usize {
        assert!(self.ancestors.len() < MOST_NODES);
        self.ancestors.push(1 << self.ancestors.len());
        self.ancestors.len() - 1
    }

    fn precedes(&self, first: usize, then: usize) -> bool {
        self.ancestors[then] >> first & 1 == 1
    }

    fn link(&mut self, first: usize, then: usize) -> Result<(), ErrorKind> {
        let (gained, is_cycle) = (self.ancestors[first], self.precedes(then, first));
        self.ancestors
            .iter_mut()
            .filter(|bits| **bits >> then & 1 == 1)
            .for_each(|bits| *bits |= gained);
        if is_cycle { Err(ErrorKind::Cycle) } else { Ok(()) }
    }

    fn pending(&self, node: usize) -> Result<usize, ErrorKind> {
        if self.has_run >> node & 1 == 0 { Ok(node) } else { Err(ErrorKind::InvalidArgument) }
    }

    fn add_job(
        &mut self,
        read: &Range<usize>,
        write: &Range<usize>,
        earlier: Vec<usize>,
        later: Vec<usize>,
    ) -> Result<usize, ErrorKind> {
        later.iter().try_for_each(|later| self.pending(*later).map(drop))?;
        let node = self.add();
        earlier.into_iter().try_for_each(|earlier| self.link(earlier, node))?;
        later.into_iter().try_for_each(|later| self.link(node, later))?;
        let meet = |left: &Range<usize>, right: &Range<usize>| {
            left.clone().any(|index| right.contains(&index))
        };
        let conflicts = |(other, reads, writes): &(usize, Range<usize>, Range<usize>)| {
            let is_ordered = self.pending(*other).is_err()
                || self.precedes(*other, node)
                || self.precedes(node, *other);
            !is_ordered && (meet(write, writes) || meet(write, reads) || meet(read, writes))
        };
        if meet(read, write) || self.jobs.iter().any(conflicts) {
            return Err(ErrorKind::Conflict);
        }
        self.jobs.push((node, read.clone(), write.clone()));
        Ok(node)
    }

    /// One at a time: a node has more ancestors than any of its ancestors has.
    fn run(&mut self, nodes: u128) {
        let mut jobs = self.jobs.clone();
        jobs.sort_by_key(|job| self.ancestors[job.0].count_ones());
        for (node, read, write) in
            jobs.into_iter().filter(|job| (nodes & !self.has_run) >> job.0 & 1 == 1)
        {
            let before = self.memory;
            work(node as u64, &before[read], &mut self.memory[write]);
        }
        self.has_run |= nodes;
    }
}

fn check(steps: &[Step]) {
    let (mut memory, mut model) = ([0_u64; LEN], Model::default());
    let mut schedule = Schedule::new();
    let buffer = schedule.share("memory", &mut memory);
    // Each with its first and last node in the model.
    let (mut handles, mut groups) =
        (Vec::<(Handle, usize, usize)>::new(), Vec::<(Group, usize, usize)>::new());
    for step in steps {
        let handle = |pick: &usize| handles.get(pick % handles.len().max(1)).copied();
        let group = |pick: &Option<usize>| groups.get((*pick)? % groups.len().max(1)).copied();
        let mut trial = model.clone();
        let (actual, expected) = match step {
            Step::Group { parent } => {
                let (parent, start, end) = (group(parent), trial.add(), trial.add());
                let expected = parent.map_or(Ok(()), |parent| {
                    trial
                        .pending(parent.2)
                        .and(trial.link(parent.1, start))
                        .and(trial.link(end, parent.2))
                });
                trial.link(start, end).unwrap();
                let actual = match parent {
                    Some(parent) => schedule.group_in(parent.0, "inner"),
                    None => Ok(schedule.group("outer")),
                };
                groups.extend(actual.iter().map(|group| (*group, start, end)));
                (actual.map(|group| handles.push((group.into(), start, end))), expected)
            }
            Step::Order(first, then) => {
                let (Some(first), Some(then)) = (handle(first), handle(then)) else { continue };
                (
                    schedule.order(first.0, then.0),
                    trial.pending(then.1).and(trial.link(first.2, then.1)),
                )
            }
            Step::Complete(last) => {
                let Some(last) = handle(last) else { continue };
                trial.run(trial.ancestors[last.2]);
                (schedule.complete(last.0), Ok(()))
            }
            Step::Job { read, write, group: home, after, before, is_held } => {
                let (home, after, before) = (
                    group(home),
                    after.iter().filter_map(handle).collect::<Vec<_>>(),
                    before.as_ref().and_then(handle),
                );
                let (earlier, later) = (
                    after.iter().map(|other| other.2).chain(home.map(|home| home.1)),
                    before.map(|other| other.1).into_iter().chain(home.map(|home| home.2)),
                );
                let expected = trial.add_job(read, write, earlier.collect(), later.collect());
                let node = model.ancestors.len();
                let mut job =
                    after.iter().fold(schedule.job("job"), |job, other| job.after(other.0));
                job = before.into_iter().fold(job, |job, other| job.before(other.0));
                job = home.into_iter().fold(job, |job, home| job.in_group(home.0));
                let access = (buffer.read(read.clone()), buffer.write(write.clone()));
                let actual = match is_held {
                    true => job
                        .run_here(access, move |(read, written)| work(node as u64, read, written)),
                    false => {
                        job.run(access, move |(read, written)| work(node as u64, read, written))
                    }
                };
                (actual.map(|handle| handles.push((handle, node, node))), expected.map(drop))
            }
        };
        assert_eq!(actual.map_err(|error| error.kind()), expected, "{step:?}");
        if expected.is_ok() {
            model = trial;
        }
    }
    schedule.finish().unwrap();
    model.run(u128::MAX);
    assert_eq!(memory, model.memory);
}

proptest! {
    #![proptest_config(crate::seeded(if cfg!(debug_assertions) { 300 } else { 5000 }))]

    #[test]
    fn refusals_and_results_match_the_model_on_any_number_of_threads(steps in steps()) {
        for threads in [1, 3] {
            in_pool(threads, || check(&steps));
        }
    }
}
