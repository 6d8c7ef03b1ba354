//! Ordinary loops as kernels, against the plain function and against other ways to compile them.

use std::hint::black_box;

use rawbuf::{Cpu, kernel};

use crate::measure::{compare, geometric_mean};
use crate::table;

const COUNT: usize = 4096;

/// One body, compiled in each way. They all have the same signature.
macro_rules! contenders {
    ($name:ident($($argument:ident: $type:ty),*) $body:block) => {
        mod $name {
            #[inline(never)]
            fn plain($($argument: $type),*) $body

            #[rawbuf::kernel]
            #[inline(never)]
            fn kernel($($argument: $type),*) $body

            #[target_feature(enable = "avx2,bmi1,bmi2,f16c,fma,lzcnt,movbe,popcnt")]
            fn built_for_v3($($argument: $type),*) $body

            #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,movbe,popcnt")]
            fn built_for_v4($($argument: $type),*) $body

            #[multiversion::multiversion(targets(
                "x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl+bmi1+bmi2+lzcnt+movbe+popcnt",
                "x86_64+avx2+bmi1+bmi2+f16c+fma+lzcnt+movbe+popcnt",
            ))]
            fn multiversion($($argument: $type),*) $body

            #[archmage::autoversion]
            fn archmage($($argument: $type),*) $body

            pub fn all(level: rawbuf::Cpu) -> [unsafe fn($($type),*); 5] {
                let built = if level == rawbuf::Cpu::X86_64V4 { built_for_v4 } else { built_for_v3 };
                [plain, kernel, built, multiversion, archmage]
            }
        }
    };
}

contenders!(cull(x: &[f32], y: &[f32], z: &[f32], radii: &[f32], planes: &[[f32; 4]; 6], seen: &mut [u8]) {
    for ((((seen, x), y), z), radius) in seen.iter_mut().zip(x).zip(y).zip(z).zip(radii) {
        let is_before = |[a, b, c, d]: &[f32; 4]| a * x + b * y + c * z + d >= -radius;
        *seen = planes.iter().fold(true, |inside, plane| inside & is_before(plane)).into();
    }
});

contenders!(fall(heights: &[f32], speeds: &[f32], time: f32, out: &mut [f32]) {
    for ((out, height), speed) in out.iter_mut().zip(heights).zip(speeds) {
        *out = (height + (speed - 9.81 * time).clamp(-40.0, 40.0) * time).max(0.0);
    }
});

contenders!(snap(places: &[f32], cell: f32, out: &mut [f32]) {
    out.iter_mut().zip(places).for_each(|(out, place)| *out = (place * cell).floor());
});

contenders!(noise(seeds: &[u32], out: &mut [u32]) {
    for (out, seed) in out.iter_mut().zip(seeds) {
        let mixed = (seed ^ seed >> 15).wrapping_mul(0x2c1b_3c6d);
        let mixed = (mixed ^ mixed >> 12).wrapping_mul(0x297a_2d39);
        *out = mixed ^ mixed >> 15;
    }
});

contenders!(fade(from: &[u8], to: &[u8], share: u8, out: &mut [u8]) {
    let (share, rest) = (u16::from(share), u16::from(!share));
    for ((out, from), to) in out.iter_mut().zip(from).zip(to) {
        *out = ((u16::from(*from) * rest + u16::from(*to) * share + 127) / 255) as u8;
    }
});

contenders!(swap(words: &[u32], out: &mut [u32]) {
    out.iter_mut().zip(words).for_each(|(out, word)| *out = word.swap_bytes());
});

contenders!(distance(x: &[f32], y: &[f32], z: &[f32], out: &mut [f32]) {
    for (((out, x), y), z) in out.iter_mut().zip(x).zip(y).zip(z) {
        *out = (x * x + y * y + z * z).sqrt();
    }
});

contenders!(nudge(out: &mut [u32]) {
    out[0] = 1;
});

/// Returns the kernel's time for an item, and its speed against each of the others.
fn race<Out: bytemuck::Pod + PartialEq>(items: usize, run: impl Fn(usize, &mut [Out])) -> [f64; 5] {
    let mut memory = rawbuf::DataBuffer::<Out>::zeroed(COUNT).expect("there is memory");
    let results = [0, 1, 2, 3, 4].map(|index| {
        memory.fill(Out::zeroed());
        run(index, &mut memory);
        memory.to_vec()
    });
    assert!(results.iter().all(|result| *result == results[0]), "the results differ");
    let timings = compare(5, items, |index| run(index, &mut memory));
    let against = |index: usize| timings[1].speed / timings[index].speed;
    [timings[1].nanoseconds, against(0), against(2), against(3), against(4)]
}

fn report_level(level: Cpu, is_best: bool) {
    let mut random = fastrand::Rng::with_seed(26);
    let [x, y, z, radii] =
        [(); 4].map(|()| Vec::from_iter((0..COUNT).map(|_| random.f32() * 100.0 - 50.0)));
    let words = Vec::from_iter((0..COUNT).map(|_| random.u32(..)));
    let (from, to) = bytemuck::cast_slice::<_, u8>(&words).split_at(COUNT);
    let planes = [(); 6].map(|()| [random.f32(), random.f32(), random.f32(), 30.0]);
    macro_rules! race {
        ($items:expr, $name:ident($($argument:expr),*)) => {{
            let all = $name::all(level);
            // SAFETY: kernels run at this level here, so the CPU has it.
            race($items, |index, out| unsafe { black_box(all[index])($($argument,)* out) })
        }};
    }
    let results = [
        ("culling spheres against six planes", race!(COUNT, cull(&x, &y, &z, &radii, &planes))),
        ("moving particles", race!(COUNT, fall(&x, &y, 0.01))),
        ("distances", race!(COUNT, distance(&x, &y, &z))),
        ("snapping to a grid, with `floor`", race!(COUNT, snap(&x, 0.25))),
        ("hashing", race!(COUNT, noise(&words))),
        ("blending bytes", race!(COUNT, fade(from, to, 77))),
        ("swapping bytes", race!(COUNT, swap(&words))),
    ];
    // The other crates always take the best level.
    let columns = 1..if is_best { 5 } else { 3 };
    let row = |name: &str, cell: &dyn Fn(usize) -> f64| {
        Vec::from_iter(
            [name.to_owned()]
                .into_iter()
                .chain(columns.clone().map(|at| format!("{:.2}x", cell(at)))),
        )
    };
    let mut rows = Vec::from_iter(results.iter().map(|(name, result)| row(name, &|at| result[at])));
    rows.push(row("geometric mean", &|at| {
        geometric_mean(results.iter().map(|(_, result)| result[at]))
    }));
    let without_floor = || results.iter().filter(|(name, _)| !name.contains("floor"));
    rows.push(row("the same, without `floor`", &|at| {
        geometric_mean(without_floor().map(|(_, result)| result[at]))
    }));
    let header = ["Loop", "plain", "built for the level", "multiversion", "archmage"];
    table::print(
        &format!("4,096 items at {level}: a kernel's speed against each"),
        &header[..columns.end],
        &rows,
    );

    let [time, speed, ..] = race!(1, nudge());
    println!("\nDispatch adds {:.2} ns to a call.", time - time * speed);
}

pub fn report() {
    for level in kernel::levels().skip(1) {
        kernel::at_level(level, || report_level(level, kernel::levels().last() == Some(level)));
    }
}
