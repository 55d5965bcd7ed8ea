//! Hands a product's operands to a runtime in its precision, and padded to its alignment.

use burn::tensor::{DType, Tensor as BurnTensor};
use burn_cubecl::{
    BoolElement, CubeRuntime,
    cubecl::{self, prelude::*},
    tensor::CubeTensor,
};

use super::{
    Backend, Gpu,
    launch::{QUAD, Quad, array, cube, empty, quads, wrap},
};

#[cube(launch)]
fn operand_kernel<E: Float>(
    x: &Array<f32>,
    out: &mut Array<Quad<E>>,
    width: usize,
    rows: usize,
    columns: usize,
    row_stride: usize,
    column_stride: usize,
    #[define(E)] _element: StorageType,
) {
    let at = ABSOLUTE_POS;
    if at < out.len() {
        let (row, first) = (at * QUAD / width, at * QUAD % width);
        let mut values = Quad::<f32>::zeroed();
        #[unroll]
        for lane in 0..QUAD {
            if row < rows && first + lane < columns {
                values[lane] = x[row * row_stride + (first + lane) * column_stride];
            }
        }
        out[at] = Vector::cast_from(values);
    }
}

/// A matrix in f32, or a transposed view of one, in row-major order with zeros around it.
pub fn padded_to<R: CubeRuntime>(x: CubeTensor<R>, shape: [usize; 2], dtype: DType) -> CubeTensor<R> {
    let [rows, columns] = x.meta.shape().dims();
    if dtype == x.dtype && shape == [rows, columns] && x.is_contiguous() {
        return x;
    }
    let (stored, [row_stride, column_stride]) =
        if x.meta.strides()[1] == 1 { (x, [columns, 1]) } else { (transposed(x), [1, rows]) };
    let out = empty(&stored, shape, dtype);
    operand_kernel::launch(
        &out.client,
        quads(&out),
        cube(),
        array(&stored),
        array(&out),
        shape[1],
        rows,
        columns,
        row_stride,
        column_stride,
        dtype.into(),
    );
    out
}

pub fn operand<R: Gpu>(x: CubeTensor<R>) -> CubeTensor<R> {
    let shape = x.meta.shape().dims().map(R::aligned);
    padded_to(x, shape, R::OPERAND)
}

/// A view, of a matrix or of each in a batch.
pub fn transposed<R: CubeRuntime>(mut x: CubeTensor<R>) -> CubeTensor<R> {
    let rank = x.meta.rank();
    x.meta.swap(rank - 2, rank - 1);
    x
}

/// Of two operands or two batches of them. It keeps their padding.
pub fn multiply<R: Gpu>(left: &CubeTensor<R>, right: CubeTensor<R>) -> CubeTensor<R> {
    let (mut shape, last) = (left.meta.shape().clone(), left.meta.rank() - 1);
    shape[last] = right.meta.shape()[last];
    R::product(left.clone(), right, empty(left, shape, DType::F32))
}

pub fn without_padding<R: Gpu, Bool: BoolElement>(
    product: CubeTensor<R>,
    [rows, columns]: [usize; 2],
) -> BurnTensor<Backend<R, Bool>, 2> {
    wrap::<R, Bool, 2>(product).slice([0..rows, 0..columns])
}
