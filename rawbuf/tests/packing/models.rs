//! Meshes and textures of any shape, against the oracle. The fuzzer makes the same choices.

use bytemuck::Pod;
use rawbuf::gpu::{
    self, GpuData, Pixels, TexelFormat, TextureLayout, VertexArray, VertexArrayMut,
    VertexAttribute, VertexFormat, VertexLayout, Written,
};
use rawbuf::{Error, Pages, SafeRawBuffer, Writable};

use super::oracle::{self, Kind, Number};

/// Gives a number below its argument.
pub type Choose<'a> = &'a mut dyn FnMut(usize) -> usize;

fn pick<T: Copy>(choose: Choose<'_>, choices: &[T]) -> T {
    choices[choose(choices.len())]
}

/// A copy of `bytes` that ends at a page which faults.
pub fn guarded(bytes: &[u8]) -> SafeRawBuffer<'static> {
    let mut buffer = SafeRawBuffer::map_anonymous(
        bytes.len(),
        if cfg!(unix) { Pages::GuardedEnd } else { Pages::Normal },
    )
    .unwrap();
    buffer.write_slice(0, bytes).unwrap();
    buffer
}

/// Runs `write` on ordinary and on write-only memory. With no `expected` bytes, or too little room, it must
/// fail and change nothing.
fn check_write(
    offset: usize,
    expected: Option<&[u8]>,
    write: impl Fn(&mut dyn Writable) -> Result<Written, Error>,
) {
    let len = offset + expected.map_or(1 << 17, <[u8]>::len);
    for (is_write_only, len) in [(false, len), (true, len), (true, len.saturating_sub(1))] {
        let (mut buffer, mut model) = (guarded(&vec![0xa5; len]), vec![0xa5; len]);
        let result =
            if is_write_only { write(&mut buffer.as_write_only()) } else { write(&mut buffer) };
        let fitting = expected.filter(|expected| offset + expected.len() <= len);
        assert_eq!(
            result.as_ref().ok().map(|written| written.range()),
            fitting.map(|bytes| offset..offset + bytes.len()),
            "{result:?}"
        );
        if let Some(bytes) = fitting {
            model[offset..][..bytes.len()].copy_from_slice(bytes);
        }
        assert!(buffer == model);
    }
}

/// Bits that suit a number: no NaN, and often an integer that fits a byte.
fn any_bits(random: &mut fastrand::Rng, number: Number, is_small: bool) -> u64 {
    match number.kind {
        Kind::Float => number.encode(random.f32() * 2.5 - 1.25),
        _ => random.u64(..) >> (64 - if is_small { 7 } else { number.bits }),
    }
}

/// What one component becomes, or `None` if it is an integer that does not fit.
fn converted(bits: u64, from: Number, to: Number) -> Option<u64> {
    if (from.kind, to.kind) == (Kind::Integer, Kind::Integer) {
        let (value, (least, most)) = (from.integer(bits), to.range());
        return (least..=most)
            .contains(&(value as f64))
            .then_some(value as u64 & u64::MAX >> (64 - to.bits));
    }
    Some(if from == to { bits } else { to.encode(from.decode(bits)) })
}

/// One attribute's array.
struct Source {
    number: Number,
    len: usize,
    stride: usize,
    bytes: SafeRawBuffer<'static>,
}

/// Evaluates `$body` with `$alias` naming the type of a source's values.
macro_rules! with_type {
    ($source:expr, $alias:ident => $body:expr) => {
        match ($source.number.kind == Kind::Float, $source.number.is_signed, $source.number.bits) {
            (true, _, 32) => with_type!($source, $alias, f32, $body),
            (true, ..) => with_type!($source, $alias, f64, $body),
            (_, false, 8) => with_type!($source, $alias, u8, $body),
            (_, false, 16) => with_type!($source, $alias, u16, $body),
            (_, false, _) => with_type!($source, $alias, u32, $body),
            (_, true, 8) => with_type!($source, $alias, i8, $body),
            (_, true, 16) => with_type!($source, $alias, i16, $body),
            (_, true, _) => with_type!($source, $alias, i32, $body),
        }
    };
    ($source:expr, $alias:ident, $scalar:ty, $body:expr) => {
        match $source.len {
            1 => {
                type $alias = $scalar;
                $body
            }
            2 => {
                type $alias = [$scalar; 2];
                $body
            }
            3 => {
                type $alias = [$scalar; 3];
                $body
            }
            _ => {
                type $alias = [$scalar; 4];
                $body
            }
        }
    };
}

impl Source {
    /// An array that can fill `format`.
    fn new(choose: Choose<'_>, format: VertexFormat, count: usize) -> Self {
        let (kind, bits) = match oracle::components(format)[0].0.kind {
            Kind::Integer => (Kind::Integer, pick(choose, &[8, 16, 32])),
            Kind::Normalized if choose(2) == 0 => (Kind::Normalized, pick(choose, &[8, 16])),
            Kind::Float if choose(2) == 0 => {
                (pick(choose, &[Kind::Normalized, Kind::Integer]), pick(choose, &[8, 16]))
            }
            _ => (Kind::Float, pick(choose, &[32, 32, 64])),
        };
        let number = Number { kind, bits, is_signed: kind != Kind::Float && choose(2) == 0 };
        let len = if format.components() == 4 { 3 + choose(2) } else { format.components() };
        let size = len * bits as usize / 8;
        let stride = size + pick(choose, &[0, 0, 1, 4, 20]);
        let (mut random, is_small) =
            (fastrand::Rng::with_seed(choose(256) as u64), kind == Kind::Integer && choose(8) != 0);
        let mut bytes = vec![0; (count * stride).saturating_sub(stride - size)];
        for (value, component) in
            (0..count).flat_map(|value| (0..len).map(move |component| (value, component)))
        {
            oracle::put(
                &mut bytes[value * stride..],
                (number, component * bits as usize),
                any_bits(&mut random, number, is_small),
            );
        }
        Self { number, len, stride, bytes: guarded(&bytes) }
    }

    fn get(&self, value: usize, component: usize) -> u64 {
        oracle::get(
            &self.bytes.as_bytes()[value * self.stride..],
            (self.number, component * self.number.bits as usize),
        )
    }

    fn array(&self, count: usize) -> VertexArray<'_> {
        let array: VertexArray<'_> =
            with_type!(self, T => self.bytes.strided::<T>(0, self.stride, count).unwrap().into());
        array.normalized(self.number.kind == Kind::Normalized)
    }
}

fn unpacked<T: GpuData + Pod>(
    bytes: &[u8],
    layout: VertexLayout<'_>,
    count: usize,
    is_normalized: bool,
) -> Option<Vec<u8>> {
    let mut values = vec![T::zeroed(); count];
    gpu::unpack_vertices(
        bytes,
        0,
        layout,
        &mut [VertexArrayMut::from(&mut values).normalized(is_normalized)],
    )
    .ok()?;
    Some(bytemuck::cast_slice(&values).to_vec())
}

/// Returns whether the mesh was one that can be written.
pub fn mesh(choose: Choose<'_>) -> bool {
    let count = pick(choose, &[0, 1, 2, 5, 127, 128, 129, 300, 1500]);
    let (mut attributes, mut sources, mut stride) = (Vec::new(), Vec::new(), 0);
    for location in 0..=choose(4) {
        let (format, offset) =
            (pick(choose, VertexFormat::ALL), stride + pick(choose, &[0, 0, 0, 1, 4]));
        let at = choose(location + 1);
        attributes.insert(at, VertexAttribute::new("input", location as u32, format, offset));
        sources.insert(at, Source::new(choose, format, count));
        stride = offset + format.size();
    }
    let layout = VertexLayout::new(&attributes, stride + pick(choose, &[0, 0, 3]));
    let (mut expected, mut fits) = (vec![0; count * layout.stride], true);
    for (attribute, source) in attributes.iter().zip(&sources) {
        for (index, place) in oracle::components(attribute.format).into_iter().enumerate() {
            for vertex in 0..count {
                let mut bits = if index < source.len {
                    converted(source.get(vertex, index), source.number, place.0)
                } else {
                    Some(place.0.encode(1.0))
                };
                fits &= bits.is_some();
                oracle::put(
                    &mut expected[vertex * layout.stride + attribute.offset..],
                    place,
                    *bits.get_or_insert(0),
                );
            }
        }
    }
    let (arrays, offset) =
        (Vec::from_iter(sources.iter().map(|source| source.array(count))), choose(70));
    check_write(offset, fits.then_some(&expected), |buffer| {
        gpu::pack_vertices(buffer, offset, layout, &arrays)
    });

    let vertices = guarded(&expected);
    for (attribute, source) in attributes.iter().zip(&sources) {
        let (places, size) =
            (oracle::components(attribute.format), source.number.bits as usize / 8);
        let numbers = expected.chunks(layout.stride).flat_map(|vertex| {
            places[..source.len].iter().map(|place| {
                converted(oracle::get(&vertex[attribute.offset..], *place), place.0, source.number)
            })
        });
        let model = numbers
            .map(|bits| Some(bits?.to_le_bytes()[..size].to_vec()))
            .collect::<Option<Vec<_>>>()
            .map(|all| all.concat());
        let (one, is_normalized) = (
            VertexLayout::new(std::slice::from_ref(attribute), layout.stride),
            source.number.kind == Kind::Normalized,
        );
        assert!(
            with_type!(source, T => unpacked::<T>(vertices.as_bytes(), one, count, is_normalized))
                == model,
            "{attribute:?} to {:?}",
            source.number
        );
    }
    fits
}

const TEXELS: [TexelFormat; 23] = {
    use TexelFormat::*;
    [
        Grey8,
        GreyAlpha8,
        R8,
        Rg8,
        Rgb8,
        Rgba8,
        Bgr8,
        Bgra8,
        Grey16,
        GreyAlpha16,
        R16,
        Rg16,
        Rgb16,
        Rgba16,
        R16Float,
        Rg16Float,
        Rgb16Float,
        Rgba16Float,
        Grey32Float,
        R32Float,
        Rg32Float,
        Rgb32Float,
        Rgba32Float,
    ]
};

/// Reads a format's name. Returns a letter for each channel, and their kind.
fn channels(format: TexelFormat) -> (String, Number) {
    let name = format!("{format:?}").replace("Grey", "y").replace("Alpha", "a").to_lowercase();
    let (letters, size) = name.split_at(name.find(char::is_numeric).unwrap());
    let kind = if size.ends_with("float") { Kind::Float } else { Kind::Normalized };
    (
        letters.into(),
        Number { kind, is_signed: false, bits: size.trim_end_matches("float").parse().unwrap() },
    )
}

/// Converts one pixel, or returns `None` if the formats do not allow it.
fn pixel(
    bytes: &[u8],
    (from, old): &(String, Number),
    (to, new): &(String, Number),
    premultiplies: bool,
) -> Option<Vec<u8>> {
    let is_renamed = from.len() == to.len() && from.starts_with('y') != to.starts_with('y');
    let keeps_colours =
        from.chars().all(|letter| letter == 'a' || to.contains(letter) || letter == 'y');
    let premultiplies = premultiplies && (from.contains('a') || is_renamed && to.contains('a'));
    if !(is_renamed || keeps_colours) || premultiplies && to.len() != 4 {
        return None;
    }
    let channel = |index: usize| old.decode(oracle::get(bytes, (*old, index * old.bits as usize)));
    let mut out = vec![0; to.len() * new.bits as usize / 8];
    for (index, letter) in to.chars().enumerate() {
        let found = if is_renamed {
            Some(index)
        } else {
            from.find(letter).or(from.find('y').filter(|_| letter != 'a'))
        };
        let value = found.map_or(f32::from(letter == 'a'), channel);
        let alpha = if premultiplies && letter != 'a' { channel(from.len() - 1) } else { 1.0 };
        oracle::put(&mut out, (*new, index * new.bits as usize), new.encode(value * alpha));
    }
    Some(out)
}

/// Returns whether the formats could be converted.
pub fn texture(choose: Choose<'_>) -> bool {
    let (source, target) = (pick(choose, &TEXELS), pick(choose, &TEXELS));
    let (from, to) = (channels(source), channels(target));
    let size = [
        pick(choose, &[1, 3, 8, 21, 64, 150, 700]),
        pick(choose, &[1, 2, 7]),
        pick(choose, &[1, 1, 2]),
    ];
    let (mips, row_align) = (
        1 + choose(size[0].min(3) as usize).min(size[0] as usize / 2) as u32,
        pick(choose, &[1, 4, 256]),
    );
    let layout = TextureLayout::new(target, size).and_then(|layout| {
        layout
            .with_layers(1 + choose(2) as u32)?
            .with_mips(0..mips.min(1 + size[0].ilog2()))?
            .with_alignment(row_align, 1)
    });
    let layout = layout.unwrap();
    let [from_size, to_size] =
        [&from, &to].map(|(letters, number)| letters.len() * number.bits as usize / 8);
    let (is_flipped, premultiplies, padding) =
        (choose(2) == 0, choose(3) == 0, if mips == 1 { pick(choose, &[0, 0, 5]) } else { 0 });
    let mut pixels = Pixels::from(source);
    pixels = if is_flipped { pixels.flipped() } else { pixels };
    pixels =
        if padding > 0 { pixels.pitch(size[0] as usize * from_size + padding) } else { pixels };

    // The start of each pixel in the image and in the texture.
    let (mut starts, mut len) = (Vec::new(), 0);
    for region in layout.regions(0) {
        let ([width, height, depth], pitch) =
            (region.size.map(|side| side as usize), region.row_pitch as usize);
        assert!(
            pitch % row_align == 0
                && pitch % to_size == 0
                && region.offset % to_size == 0
                && region.offset % 4 == 0
        );
        for row in 0..height * depth {
            let place =
                if is_flipped { row / height * height + height - 1 - row % height } else { row };
            starts.extend((0..width).map(|column| {
                (len + column * from_size, region.offset + place * pitch + column * to_size)
            }));
            len += width * from_size + padding;
        }
    }
    let (mut random, mut image) =
        (fastrand::Rng::with_seed(choose(256) as u64), vec![0; len - padding]);
    for (start, channel) in
        starts.iter().flat_map(|(start, _)| (0..from.0.len()).map(move |channel| (*start, channel)))
    {
        oracle::put(
            &mut image[start..],
            (from.1, channel * from.1.bits as usize),
            any_bits(&mut random, from.1, false),
        );
    }
    let mut texture = vec![0; layout.byte_len()];
    let is_converted = starts.iter().all(|&(start, at)| {
        pixel(&image[start..], &from, &to, premultiplies)
            .map(|new| texture[at..][..to_size].copy_from_slice(&new))
            .is_some()
    });
    let (source_bytes, offset) = (guarded(&image), 48 * choose(3));
    let asked = if premultiplies { pixels.premultiply() } else { pixels };
    check_write(offset, is_converted.then_some(&texture), |buffer| {
        gpu::pack_texture(buffer, offset, &layout, source_bytes.as_bytes(), asked)
    });

    let (mut back, end) =
        (guarded(&image), starts.iter().map(|(_, at)| at + to_size).max().unwrap());
    let is_read = starts.iter().all(|&(start, at)| {
        pixel(&texture[at..], &to, &from, false)
            .map(|old| image[start..][..from_size].copy_from_slice(&old))
            .is_some()
    });
    let result =
        gpu::unpack_texture(&guarded(&texture[..end]), 0, &layout, back.as_bytes_mut(), pixels);
    assert!(result.is_ok() == is_read && back == image, "{target:?} to {source:?}: {result:?}");
    is_converted
}
