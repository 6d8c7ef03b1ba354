//! nalgebra's vectors, points, quaternions and matrices. nalgebra names a matrix by rows, then columns.

use nalgebra::{Point, Quaternion, SMatrix, SVector, Scalar, UnitQuaternion};

use super::laid_out_as::laid_out_as;
use crate::gpu::encode::math::{Component, Float, Matrix, Vector};

laid_out_as!([T: Component + Scalar, const N: usize] SVector<T, N> => Vector<T, N>, |vector| vector.data.0[0], |array| (*array).into());

laid_out_as!([T: Component + Scalar, const N: usize] Point<T, N> => Vector<T, N>, |point| point.coords.data.0[0], |array| (*array).into());

laid_out_as!([T: Float + Scalar] Quaternion<T> => Vector<T, 4>, |turn| turn.coords.data.0[0], |array| (*array).into());

laid_out_as!([T: Float + Scalar] UnitQuaternion<T> => Vector<T, 4>, |turn| turn.coords.data.0[0], |array| Self::new_unchecked((*array).into()));

/// A vector is a matrix of one column, so each other count needs an implementation of its own.
macro_rules! matrices {
    ($($columns:literal)*) => {$(
        laid_out_as!([T: Float + Scalar, const ROWS: usize] SMatrix<T, ROWS, $columns> => Matrix<T, $columns, ROWS>, |matrix| matrix.data.0, |columns| (*columns).into());
    )*};
}

matrices!(2 3 4);
