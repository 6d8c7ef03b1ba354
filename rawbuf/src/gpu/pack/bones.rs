//! Transforms as three rows of four floats, which is a quarter less than a whole matrix.

use super::packing::Packing;
use crate::gpu::encode::memory::Numbers;
use crate::gpu::encode::traits::GpuData;
use crate::gpu::encode::values::Written;
use crate::gpu::layout::rules::ScalarType;
use crate::gpu::layout::shape::Form;
use crate::sink::Sink;
use crate::{Error, Writable};

type Rows = [[f32; 4]; 3];

#[inline(always)]
fn rows_of<M: GpuData>(transform: &M) -> Rows {
    let (offset, stride) = const {
        match M::__MEMORY.numbers() {
            Some(
                numbers @ Numbers { scalar: ScalarType::F32, columns: 4, is_proved: true, .. },
            ) if numbers.len() >= 3
                && !matches!(M::SHAPE.0, Form::Matrix { row_major: true, .. }) =>
            {
                (numbers.offset, numbers.column_stride)
            }
            _ => panic!(
                "a bone is four columns of three or four `f32`, as `Affine3A` and `Mat4` are"
            ),
        }
    };
    let first = core::ptr::from_ref(transform).cast::<u8>().wrapping_add(offset);
    // SAFETY: the type has four columns there, of which each starts with three initialized floats.
    let column =
        |index: usize| unsafe { first.add(index * stride).cast::<[f32; 3]>().read_unaligned() };
    let (x, y, z, w) = (column(0), column(1), column(2), column(3));
    [[x[0], y[0], z[0], w[0]], [x[1], y[1], z[1], w[1]], [x[2], y[2], z[2], w[2]]]
}

/// Returns one transform as [`pack_bones`] writes it, in any type of that shape. That is the type which
/// `generate` gives a shader's `mat3x4f`, or its row-major `float3x4`.
///
/// ```
/// use rawbuf::gpu::{self, Matrix};
///
/// let palette = [Matrix::from([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [7.0_f32, 8.0, 9.0]]); 64];
/// let bones: [Matrix<f32, 3, 4>; 64] = palette.map(gpu::bone);
/// assert_eq!(bones[0][1], [0.0, 1.0, 0.0, 8.0]);
/// ```
#[inline]
pub fn bone<M: GpuData, T: From<[[f32; 4]; 3]>>(transform: M) -> T {
    rows_of(&transform).into()
}

pub(in crate::gpu) fn of_bones<M: GpuData>(
    palette: &[M],
) -> Result<Packing<impl Fn(&mut Sink<'_>)>, Error> {
    const SIZE: usize = size_of::<Rows>();
    Packing::new(palette.len(), SIZE, move |sink| {
        sink.items((palette.len(), SIZE), usize::MAX, |bones, bytes| {
            for (bytes, transform) in
                bytes.as_chunks_mut::<SIZE>().0.iter_mut().zip(&palette[bones])
            {
                *bytes = bytemuck::cast(rows_of(transform));
            }
        });
    })
}

/// Writes the first three rows of each transform, in 48 bytes under every rule. The transforms are column-major,
/// such as glam's `Affine3A` and `Mat4`.
///
/// WGSL and GLSL declare a `mat3x4` and compute `vec4(position, 1) * bone`. HLSL declares a `row_major float3x4`
/// and computes `mul(bone, float4(position, 1))`.
pub fn pack_bones<M: GpuData>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    palette: &[M],
) -> Result<Written, Error> {
    of_bones(palette)?.write(buffer, offset)
}
