//! The cost of scheduling, checking and running a job that does next to nothing.

use rawbuf::jobs::{Error, Schedule};

use crate::measure::compare;

fn spawned(slots: &mut [u64]) {
    rayon::scope(|scope| slots.iter_mut().for_each(|slot| scope.spawn(move |_| *slot += 1)));
}

/// Each job adds one to a slot of its own.
fn scheduled(shape: &str, slots: &mut [u64]) -> Result<(), Error> {
    let count = slots.len();
    let mut schedule = Schedule::new();
    let buffer = schedule.share("slots", slots);
    let (mut last, [first_half, second_half]) =
        (None, ["first", "second"].map(|name| schedule.group(name)));
    schedule.order(first_half, second_half)?;
    for index in 0..count {
        let (job, own) = (schedule.job("add"), buffer.write(index..=index));
        last = Some(match shape {
            "independent" => job.run(own, |slot| slot[0] += 1),
            "a chain on one buffer" => last
                .into_iter()
                .fold(job, |job, last| job.after(last))
                .run(buffer.write(..), move |all| all[index] += 1),
            "a chain that reads its first half" => {
                let other = index.saturating_sub(count / 2);
                let read = buffer.read(other..other + usize::from(index >= count / 2));
                let job = last.into_iter().fold(job, |job, last| job.after(last));
                job.run((own, read), |(slot, _)| slot[0] += 1)
            }
            _ if index < count / 2 => job.in_group(first_half).run(own, |slot| slot[0] += 1),
            _ => job
                .in_group(second_half)
                .run((own, buffer.read(index - count / 2..=index - count / 2)), |(slot, _)| {
                    slot[0] += 1
                }),
        }?);
    }
    schedule.finish()
}

pub fn report() {
    let mut rows = Vec::new();
    for shape in [
        "independent",
        "a chain on one buffer",
        "a chain that reads its first half",
        "two ordered groups",
    ] {
        for count in [4000, 40_000] {
            let mut slots = vec![0; count];
            let timings = compare(2, count, |contender| {
                slots.fill(0);
                if contender == 0 {
                    scheduled(shape, &mut slots).expect("no conflict")
                } else {
                    spawned(&mut slots)
                }
                assert!(slots.iter().all(|slot| *slot == 1));
            });
            rows.push((format!("{count}, {shape}"), timings));
        }
    }
    super::print(
        "A job, from scheduling to its end",
        &["Jobs", "rawbuf", "rayon::scope, independent"],
        &rows,
    );
}
