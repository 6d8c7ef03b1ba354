//! glam's vectors, quaternions and matrices.

use super::glam::*;
use crate::gpu::encode::interop::laid_out_as::laid_out_as;
use crate::gpu::encode::math::{Matrix, Vector};

macro_rules! vectors {
    ($($type:ty: $scalar:ty, $len:literal;)*) => {$(
        laid_out_as!([] $type => Vector<$scalar, $len>, |vector| (*vector).into(), |array| <$type>::from_array(*array), lends [$scalar; $len]);
    )*};
}

vectors! {
    Vec2: f32, 2; Vec3: f32, 3; Vec3A: f32, 3; Vec4: f32, 4; Quat: f32, 4;
    DVec2: f64, 2; DVec3: f64, 3; DVec4: f64, 4; DQuat: f64, 4;
    IVec2: i32, 2; IVec3: i32, 3; IVec4: i32, 4;
    UVec2: u32, 2; UVec3: u32, 3; UVec4: u32, 4;
}

macro_rules! masks {
    ($($type:ty: $len:literal;)*) => {$(
        laid_out_as!([] $type => Vector<bool, $len>, |mask| (*mask).into(), |array| <$type>::from_array(*array));
    )*};
}

masks! { BVec2: 2; BVec3: 3; BVec4: 4; }

macro_rules! matrices {
    ($($type:ty: $scalar:ty, $columns:literal, $rows:literal $(, lends $len:literal)? $(, columns every $stride:expr)?;)*) => {$(
        laid_out_as!([] $type => Matrix<$scalar, $columns, $rows>, <$type>::to_cols_array_2d, <$type>::from_cols_array_2d $(, lends [$scalar; $len])? $(, columns every $stride)?);
    )*};
}

matrices! {
    Mat2: f32, 2, 2, lends 4; Mat3: f32, 3, 3, lends 9; Mat3A: f32, 3, 3, columns every size_of::<Vec3A>(); Mat4: f32, 4, 4, lends 16;
    DMat2: f64, 2, 2, lends 4; DMat3: f64, 3, 3, lends 9; DMat4: f64, 4, 4, lends 16;
    Affine2: f32, 3, 2; Affine3A: f32, 4, 3, columns every size_of::<Vec3A>();
}
