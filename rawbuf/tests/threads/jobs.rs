use std::cell::Cell;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use rawbuf::jobs::{ErrorKind, Schedule};

pub fn in_pool<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon_core::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[test]
fn a_conflict_names_all_that_is_needed_to_mend_it() {
    let mut items = [0_u32; 100];
    let mut schedule = Schedule::new();
    let buffer = schedule.share("items", &mut items);
    let first = schedule.job("first").run(buffer.read(10..50), |_| {}).unwrap();
    schedule
        .job("beside")
        .run((buffer.read(..50), buffer.write(50..60), buffer.write(20..20)), |_| {})
        .unwrap_or_else(|error| panic!("{error}"));
    let error =
        schedule.job("own").run((buffer.write(70..80), buffer.read(79..)), |_| {}).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#""own" reads bytes 316..320 of "items", which it also writes; declare them once"#
    );

    let error = schedule.job("second").run(buffer.write(40..), |_| unreachable!()).unwrap_err();
    assert_eq!(
        (error.kind(), error.names()),
        (ErrorKind::Conflict, &["second".to_owned(), "beside".into()][..])
    );
    let error = schedule
        .job("second")
        .after(error.dependency().unwrap())
        .run(buffer.write(40..), |_| unreachable!())
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        r#""second" writes bytes 160..200 of "items", which "first" reads; schedule "second" after "first""#
    );
    assert_eq!(error.dependency(), Some(first));
    schedule.finish().unwrap();
}

#[test]
fn completing_runs_only_what_is_waited_for() {
    let log = Mutex::new(String::new());
    let note = |letter| {
        let log = &log;
        move |()| log.lock().unwrap().push(letter)
    };
    let mut value = [0_u8];
    let mut schedule = Schedule::new();
    let buffer = schedule.share("value", &mut value);
    let a = schedule.job("a").run(buffer.write(..), |value| value[0] = 5).unwrap();
    let b = schedule.job("b").run((), note('b')).unwrap();
    schedule.job("c").after(b).run((), note('c')).unwrap();
    let both = schedule.combine([a, b]).unwrap();
    schedule.complete(both).unwrap();
    assert_eq!(*log.lock().unwrap(), "b");
    schedule.job("needs no dependency now").run(buffer.write(..), |value| value[0] += 1).unwrap();
    assert_eq!(
        schedule.job("late").before(a).run((), note('x')).unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
    schedule.finish().unwrap();
    assert_eq!((log.lock().unwrap().as_str(), value), ("bc", [6]));

    let mut forgotten = Schedule::new();
    let buffer = forgotten.share("value", &mut value);
    forgotten.job("never").run(buffer.write(..), |value| value[0] = 0).unwrap();
    let stale = Schedule::new().job("elsewhere").run(buffer.read(..), |_| {}).unwrap_err();
    assert_eq!(stale.to_string(), "the resource belongs to another schedule");
    assert!(forgotten.complete(a).is_err());
    std::mem::forget(forgotten);
    assert_eq!(value, [6]);
}

#[test]
fn chunks_divide_each_range_among_the_objects() {
    let (mut numbers, mut bytes, mut factor) =
        ((0..1001).collect::<Vec<u32>>(), vec![0_u8; 4 * 1001 + 3], [3_u32]);
    let mut schedule = Schedule::new();
    let (input, output, scale) = (
        schedule.share("in", &mut numbers),
        schedule.share("out", &mut bytes),
        schedule.share("scale", &mut factor),
    );
    for (error, kind) in [
        (
            schedule.job("uneven").run_chunks(1001, 9, output.write(..), |_, _| {}),
            ErrorKind::InvalidArgument,
        ),
        (schedule.job("empty").run_chunks(1001, 0, (), |_, _| {}), ErrorKind::InvalidArgument),
        (schedule.job("far").run(input.read(..1002), |_| {}), ErrorKind::OutOfBounds),
    ] {
        assert_eq!(error.unwrap_err().kind(), kind);
    }
    schedule
        .job("none")
        .run_chunks(0, usize::MAX, output.write(..0), |_, _| unreachable!())
        .unwrap();
    let access = (input.read(..), output.write(3..), scale.read(..).undivided());
    let scaled =
        schedule.job("scale").run_chunks(1001, 64, access, |objects, (numbers, bytes, scale)| {
            assert_eq!((numbers[0] as usize, numbers.len()), (objects.start, objects.len()));
            bytes.copy_from_slice(
                &numbers
                    .iter()
                    .flat_map(|number| (number * scale[0]).to_le_bytes())
                    .collect::<Vec<_>>(),
            );
        });
    scaled.and(schedule.finish()).unwrap();
    assert!(
        bytes[3..].iter().copied().eq((0..1001_u32).flat_map(|number| (3 * number).to_le_bytes()))
    );
}

#[test]
fn a_held_job_stays_on_the_calling_thread_even_in_a_pool_of_one() {
    let run = || {
        let (here, count) = (std::thread::current().id(), Cell::new(0));
        let mut schedule = Schedule::new();
        let mut last = schedule.job("start").run((), |()| {}).unwrap();
        for _ in 0..50 {
            last = schedule
                .job("held")
                .after(last)
                .run_here((), |()| {
                    count.set(count.get() + usize::from(std::thread::current().id() == here))
                })
                .unwrap();
            last = schedule.job("free").after(last).run((), |()| {}).unwrap();
        }
        schedule.finish().unwrap();
        count.get()
    };
    assert_eq!([run(), in_pool(1, run), in_pool(3, run)], [50; 3]);
}

#[test]
fn a_panic_stops_its_dependents_and_nothing_else() {
    for threads in [1, 4] {
        in_pool(threads, || {
            let mut ran = [0_u8; 4];
            let mut schedule = Schedule::new();
            let (flags, group) = (schedule.share("ran", &mut ran), schedule.group("group"));
            let bad = schedule
                .job("bad")
                .in_group(group)
                .run_chunks(9, 1, (), |objects, ()| {
                    assert!(objects.start < 5, "from {}", objects.start)
                })
                .unwrap();
            schedule.job("worse").run_here((), |()| std::panic::panic_any(7)).unwrap();
            schedule
                .job("sibling")
                .in_group(group)
                .run(flags.write(0..1), |flag| flag[0] = 1)
                .unwrap();
            let held = schedule
                .job("dependent")
                .after(group)
                .run_here(flags.write(1..2), |flag| flag[0] = 1)
                .unwrap();
            let error = schedule.complete(held).unwrap_err();
            assert_eq!(
                error.to_string(),
                r#""bad" panicked, so what depends on it was left out: from 5"#
            );
            schedule
                .job("later dependent")
                .after(bad)
                .run(flags.write(2..3), |flag| flag[0] = 1)
                .unwrap();
            schedule.job("stranger").run(flags.write(3..4), |flag| flag[0] = 1).unwrap();
            assert_eq!(schedule.finish(), Err(error));
            assert_eq!(ran, [1, 0, 0, 1]);
        });
    }
}

#[test]
fn a_cycle_is_reported_by_its_members() {
    let mut schedule = Schedule::new();
    let [input, update, draw] = ["input", "update", "draw"].map(|name| schedule.group(name));
    schedule.order(input, update).and(schedule.order(update, draw)).unwrap();
    let error = schedule.order(draw, input).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"there would be a cycle: "input", then "update", then "draw", then "input" again"#
    );
    assert_eq!(
        schedule.job("early").in_group(input).after(update).run((), |()| {}).unwrap_err().names(),
        ["input", "update", "early"]
    );
    assert_eq!(schedule.order(draw, draw).unwrap_err().kind(), ErrorKind::Cycle);
    let deepest = (0..64).try_fold(draw, |parent, _| schedule.group_in(parent, "inner"));
    assert_eq!(deepest.unwrap_err().to_string(), "groups nest at most 64 deep");
    schedule.finish().unwrap();
}

#[test]
fn a_long_chain_needs_no_stack() {
    let mut count = [0_u32];
    let mut schedule = Schedule::new();
    let (buffer, mut last) =
        (schedule.share("count", &mut count), schedule.job("start").run((), |()| {}).unwrap());
    for _ in 0..30_000 {
        last =
            schedule.job("step").after(last).run(buffer.write(..), |count| count[0] += 1).unwrap();
    }
    schedule.complete(last).and(schedule.finish()).unwrap();
    assert_eq!(count, [30_000]);
}

#[test]
#[ignore = "needs graphviz"]
fn dot_draws_groups_as_clusters_and_names_as_text() {
    let mut schedule = Schedule::new();
    let outer = schedule.group("a \"group\" }");
    let inner = schedule.group_in(outer, "back\\slash \\N").unwrap();
    let first = schedule.job("<b>&amp;\nline").in_group(inner).run((), |()| {}).unwrap();
    schedule.job("é".repeat(2500)).after(first).run_here((), |()| {}).unwrap();
    let mut dot = Command::new("dot")
        .arg("-Tsvg")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    dot.stdin.take().unwrap().write_all(schedule.to_dot().as_bytes()).unwrap();
    let drawn = dot.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&drawn.stderr), "");
    let svg = String::from_utf8(drawn.stdout).unwrap();
    assert_eq!(
        (svg.matches("class=\"cluster\"").count(), svg.matches("class=\"edge\"").count()),
        (2, 5)
    );
    for text in
        ["a &quot;group&quot; }", "back\\slash \\N", "&lt;b&gt;&amp;amp;\\nline", &"é".repeat(2500)]
    {
        assert!(svg.contains(&format!(">{text}</text>")), "{text}\n{svg}");
    }
}
