//! mint's vectors, points, quaternions and matrices. mint names a matrix by rows, then columns.

use mint::*;

use super::laid_out_as::laid_out_as;
use crate::gpu::encode::math::{Component, Float, Matrix, RowMatrix, Vector};

macro_rules! through_arrays {
    ($bound:ident: $($type:ident => $own:ty;)*) => {$(
        laid_out_as!([T: $bound] $type<T> => $own, |value| (*value).into(), |array| (*array).into());
    )*};
}

through_arrays! { Component:
    Vector2 => Vector<T, 2>; Vector3 => Vector<T, 3>; Vector4 => Vector<T, 4>;
    Point2 => Vector<T, 2>; Point3 => Vector<T, 3>; Quaternion => Vector<T, 4>;
}

through_arrays! { Float:
    ColumnMatrix2 => Matrix<T, 2, 2>; ColumnMatrix2x3 => Matrix<T, 3, 2>; ColumnMatrix2x4 => Matrix<T, 4, 2>;
    ColumnMatrix3x2 => Matrix<T, 2, 3>; ColumnMatrix3 => Matrix<T, 3, 3>; ColumnMatrix3x4 => Matrix<T, 4, 3>;
    ColumnMatrix4x2 => Matrix<T, 2, 4>; ColumnMatrix4x3 => Matrix<T, 3, 4>; ColumnMatrix4 => Matrix<T, 4, 4>;
    RowMatrix2 => RowMatrix<T, 2, 2>; RowMatrix2x3 => RowMatrix<T, 3, 2>; RowMatrix2x4 => RowMatrix<T, 4, 2>;
    RowMatrix3x2 => RowMatrix<T, 2, 3>; RowMatrix3 => RowMatrix<T, 3, 3>; RowMatrix3x4 => RowMatrix<T, 4, 3>;
    RowMatrix4x2 => RowMatrix<T, 2, 4>; RowMatrix4x3 => RowMatrix<T, 3, 4>; RowMatrix4 => RowMatrix<T, 4, 4>;
}
