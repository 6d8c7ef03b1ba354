//! Converting copies, against the loops that people write and the crates that do the same job.

use std::hint::black_box;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;
use rawbuf::gpu::{self, TexelFormat, TextureLayout, Vertex, VertexArray, VertexFormat};
use rawbuf::{SafeRawBuffer, Writable};

use crate::measure::compare;
use crate::{Result, table};

/// The number of values in the cache, and past most of it.
const SIZES: [usize; 2] = [1 << 14, 1 << 22];

type Run<'a> = dyn Fn(&mut [u8]) + 'a;

/// Another way to write the same bytes. One that rounds ties away from zero may differ by a step.
struct Peer<'a> {
    name: &'static str,
    is_exact: bool,
    run: Box<Run<'a>>,
}

fn exact<'a>(name: &'static str, run: impl Fn(&mut [u8]) + 'a) -> Peer<'a> {
    Peer { name, is_exact: true, run: Box::new(run) }
}

fn close<'a>(name: &'static str, run: impl Fn(&mut [u8]) + 'a) -> Peer<'a> {
    Peer { name, is_exact: false, run: Box::new(run) }
}

/// The work and a peer's name, and rawbuf's speed against it into ordinary and into write-only memory.
type Rows = Vec<(&'static str, &'static str, [f64; 2])>;

fn race(
    work: &'static str,
    len: usize,
    own: &dyn Fn(&mut dyn Writable),
    peers: &[Peer<'_>],
) -> Result<Rows> {
    let mut memory = SafeRawBuffer::zeroed(len)?;
    let run = |index: usize, memory: &mut SafeRawBuffer<'_>| match index {
        0 => own(memory),
        1 => own(&mut memory.as_write_only()),
        _ => (peers[index - 2].run)(memory.as_bytes_mut()),
    };
    run(0, &mut memory);
    let expected = memory.as_bytes().to_vec();
    for index in 1..2 + peers.len() {
        memory.fill(.., 0)?;
        run(index, &mut memory);
        let different =
            memory.as_bytes().iter().zip(&expected).filter(|(left, right)| left != right).count();
        let allowed = if index < 2 || peers[index - 2].is_exact { 0 } else { len / 100 };
        assert!(different <= allowed, "{work}: contender {index} differs in {different} bytes");
    }
    let timings = compare(2 + peers.len(), 1, |index| run(index, black_box(&mut memory)));
    Ok(peers
        .iter()
        .zip(&timings[2..])
        .map(|(peer, timing)| {
            (work, peer.name, [0, 1].map(|own| timings[own].speed / timing.speed))
        })
        .collect())
}

#[inline(always)]
fn each<From: Copy, To: Pod>(from: &[From], to: &mut [u8], convert: impl Fn(From) -> To) {
    cast_slice_mut(to).iter_mut().zip(from).for_each(|(to, from)| *to = convert(*from));
}

fn snorm16(value: f32) -> i16 {
    (value.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16
}

fn unorm8(value: f32) -> u8 {
    (value.clamp(0.0, 1.0) * 255.0).round_ties_even() as u8
}

/// These need no call to the C library.
fn quick_snorm16(value: f32) -> i16 {
    (value.clamp(-1.0, 1.0) * 32767.0 + 0.5_f32.copysign(value)) as i16
}

fn quick_unorm8(value: f32) -> u8 {
    (value.clamp(0.0, 1.0) * 255.0 + 0.5) as u8
}

fn slices(floats: &[f32]) -> Result<Rows> {
    let own =
        |format| move |out: &mut dyn Writable| _ = gpu::pack(out, 0, format, floats).expect("room");
    let snorm = [
        close("adding a half, then `as`", |out| each(floats, out, quick_snorm16)),
        exact("`round_ties_even`", |out| each(floats, out, snorm16)),
        close("meshopt", |out| {
            each(floats, out, |value| meshopt::quantize_snorm(value, 16) as i16)
        }),
    ];
    let unorm = [
        close("adding a half, then `as`", |out| each(floats, out, quick_unorm8)),
        exact("`round_ties_even`", |out| each(floats, out, unorm8)),
        close("meshopt", |out| each(floats, out, |value| meshopt::quantize_unorm(value, 8) as u8)),
    ];
    let half = [
        exact("half, for slices", |out| {
            cast_slice_mut::<_, f16>(out).convert_from_f32_slice(floats)
        }),
        exact("half, for each", |out| each(floats, out, f16::from_f32)),
        close("meshopt", |out| each(floats, out, meshopt::quantize_half)),
    ];
    let count = floats.len();
    Ok([
        race("snorm16", 2 * count, &own(VertexFormat::Snorm16), &snorm)?,
        race("unorm8", count, &own(VertexFormat::Unorm8), &unorm)?,
        race("f16", 2 * count, &own(VertexFormat::Float16), &half)?,
    ]
    .concat())
}

#[derive(Vertex, Clone, Copy)]
#[vertex(pod)]
#[repr(C)]
struct Point {
    position: [f32; 3],
    #[vertex(format = Snorm16x4)]
    normal: [i16; 4],
    #[vertex(format = Float16x2)]
    uv: [f16; 2],
    #[vertex(format = Unorm8x4)]
    color: [u8; 4],
}

/// A mesh with as many colour components as there are floats.
fn mesh(floats: &[f32]) -> Result<Rows> {
    let count = floats.len() / 4;
    let (positions, normals) = (
        floats.as_chunks::<3>().0[..count].to_vec(),
        floats[1..].as_chunks::<3>().0[..count].to_vec(),
    );
    let (uvs, colors) = (floats.as_chunks::<2>().0[..count].to_vec(), floats.as_chunks::<4>().0);
    let arrays = [
        (&positions).into(),
        VertexArray::from(&normals).fourth(0.0),
        (&uvs).into(),
        colors.into(),
    ];
    macro_rules! plain {
        ($snorm:ident, $unorm:ident) => {
            |out| {
                let sources = positions.iter().zip(&normals).zip(&uvs).zip(colors);
                for (out, (((position, [x, y, z]), uv), color)) in
                    cast_slice_mut(out).iter_mut().zip(sources)
                {
                    *out = Point {
                        position: *position,
                        normal: [$snorm(*x), $snorm(*y), $snorm(*z), 0],
                        uv: uv.map(f16::from_f32),
                        color: color.map($unorm),
                    };
                }
            }
        };
    }
    let peers = [
        close("adding a half, then `as`", plain!(quick_snorm16, quick_unorm8)),
        exact("`round_ties_even`", plain!(snorm16, unorm8)),
    ];
    race(
        "a mesh of 28 B vertices",
        count * Point::STRIDE,
        &|out| _ = gpu::pack_vertices(out, 0, Point::LAYOUT, &arrays).expect("room"),
        &peers,
    )
}

/// The source, its pitch, the destination, its pitch, the width and the height.
type Libyuv = unsafe extern "C" fn(*const u8, i32, *mut u8, i32, i32, i32) -> i32;

fn image(count: usize, libyuv: Option<Libyuv>) -> Result<Rows> {
    // The rows get 64 bytes of padding.
    let (width, height) = if count == SIZES[0] { (496, 32) } else { (2032, 2048) };
    let pixels =
        Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(3 * width * height));
    let layout = TextureLayout::new(TexelFormat::Rgba8, [width as u32, height as u32, 1])?;
    let pitch = layout.byte_len() / height;
    let plain = |out: &mut [u8]| {
        for (out, row) in out.chunks_exact_mut(pitch).zip(pixels.chunks_exact(3 * width)) {
            each(cast_slice(row), out, |[red, green, blue]: [u8; 3]| [red, green, blue, 255]);
        }
    };
    let by_chunks = |out: &mut [u8]| {
        for (out, row) in out.chunks_exact_mut(pitch).zip(pixels.chunks_exact(3 * width)) {
            for (out, pixel) in out.chunks_exact_mut(4).zip(row.chunks_exact(3)) {
                out.copy_from_slice(&[pixel[0], pixel[1], pixel[2], 255]);
            }
        }
    };
    let with_garb = |out: &mut [u8]| {
        garb::bytes::rgb_to_rgba_strided(&pixels, out, width, height, 3 * width, pitch)
            .expect("room")
    };
    let with_libyuv = |out: &mut [u8]| {
        assert_eq!(out.len(), pitch * height);
        // SAFETY: the function has this signature, and both images hold that many rows at their pitches.
        libyuv.map(|convert| unsafe {
            convert(
                pixels.as_ptr(),
                3 * width as i32,
                out.as_mut_ptr(),
                pitch as i32,
                width as i32,
                height as i32,
            )
        });
    };
    let peers = [
        exact("a loop over chunks", by_chunks),
        exact("a loop over arrays", plain),
        exact("garb", with_garb),
        exact("libyuv", with_libyuv),
    ];
    let own = |out: &mut dyn Writable| {
        _ = gpu::pack_texture(out, 0, &layout, &pixels, TexelFormat::Rgb8).expect("room")
    };
    race(
        "RGB to RGBA, into pitched rows",
        layout.byte_len(),
        &own,
        &peers[..3 + usize::from(libyuv.is_some())],
    )
}

pub fn report() -> Result {
    // SAFETY: the library runs nothing as it loads.
    let library = unsafe { libloading::Library::new("libyuv.so.0") };
    let library = library.map_err(|error| eprintln!("libyuv is left out: {error}")).ok();
    // SAFETY: that is the function's signature, and the library outlives its use.
    let libyuv = library
        .as_ref()
        .map(|library| unsafe { library.get::<Libyuv>(b"RGB24ToARGB") })
        .transpose()?;
    let [small, large] = SIZES.map(|count| -> Result<Rows> {
        let mut random = fastrand::Rng::with_seed(27);
        let floats = Vec::from_iter((0..count).map(|_| random.f32() * 2.2 - 1.1));
        Ok([slices(&floats)?, mesh(&floats)?, image(count, libyuv.as_deref().copied())?].concat())
    });
    type Speeds<'n> = (&'n str, &'n str, [f64; 2]);
    let row = |((work, peer, small), (_, _, large)): (Speeds<'_>, Speeds<'_>)| {
        let speeds = [small[0], large[0], large[1]].map(|speed| format!("{speed:.2}x"));
        Vec::from_iter([work.to_owned(), peer.to_owned()].into_iter().chain(speeds))
    };
    let rows = Vec::from_iter(small?.into_iter().zip(large?).map(row));
    table::print(
        "rawbuf's speed on 16,384 values, and on 4 million",
        &["Work", "Against", "In cache", "Large", "Large, streamed"],
        &rows,
    );
    Ok(())
}
