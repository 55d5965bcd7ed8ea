//! Hands a product's operands to a runtime in its precision, and padded to its alignment.

use burn::tensor::Tensor as BurnTensor;
use burn_cubecl::{
    BoolElement,
    cubecl::{self, prelude::*},
    tensor::CubeTensor,
};

use super::{
    Backend, Gpu,
    launch::{array, cube, empty, raw, units, wrap},
};

/// The value at `row` and `column` of the matrix `batch`, or 0 outside it.
#[cube]
pub fn padded<E: Float>(
    tensor: &Tensor<E>,
    batch: usize,
    row: usize,
    column: usize,
    #[comptime] rank: usize,
) -> f32 {
    let mut value = 0.0f32;
    if row < tensor.shape(rank - 2) && column < tensor.shape(rank - 1) {
        value = f32::cast_from(
            tensor
                [batch * tensor.stride(0) + row * tensor.stride(rank - 2) + column * tensor.stride(rank - 1)],
        );
    }
    value
}

#[cube(launch)]
fn operand_kernel<I: Float, O: Float>(
    x: &Tensor<I>,
    out: &mut Array<O>,
    rows: usize,
    columns: usize,
    #[comptime] rank: usize,
    #[define(I, O)] _elements: [StorageType; 2],
) {
    let at = ABSOLUTE_POS;
    if at < out.len() {
        out[at] =
            O::cast_from(padded::<I>(x, at / (rows * columns), at / columns % rows, at % columns, rank));
    }
}

fn operand<R: Gpu>(x: CubeTensor<R>) -> CubeTensor<R> {
    let (mut shape, rank) = (x.meta.shape().clone(), x.meta.rank());
    (rank - 2..rank).for_each(|axis| shape[axis] = shape[axis].next_multiple_of(R::ALIGNMENT));
    if x.dtype == R::OPERAND && shape == *x.meta.shape() {
        return x;
    }
    let (rows, columns, elements) = (shape[rank - 2], shape[rank - 1], [x.dtype.into(), R::OPERAND.into()]);
    let out = empty(&x, shape, R::OPERAND);
    operand_kernel::launch(
        &out.client,
        units(&out),
        cube(),
        x.into_tensor_arg(),
        array(&out),
        rows,
        columns,
        rank,
        elements,
    );
    out
}

/// Of two matrices or two batches of them, with any strides.
pub fn multiply<R: Gpu, Bool: BoolElement, const D: usize>(
    left: BurnTensor<Backend<R, Bool>, D>,
    right: BurnTensor<Backend<R, Bool>, D>,
) -> BurnTensor<Backend<R, Bool>, D> {
    let (rows, columns) = (left.dims()[D - 2], right.dims()[D - 1]);
    let [left, right] = [left, right].map(|x| {
        // Copying a transposed view as it lies keeps the reads in order.
        let is_transposed = raw(x.clone()).meta.strides()[D - 1] != 1;
        let flip = |x: BurnTensor<Backend<R, Bool>, D>| if is_transposed { x.transpose() } else { x };
        raw(flip(wrap(operand(raw(flip(x))))))
    });
    wrap::<R, Bool, D>(R::product(left, right)).narrow(D - 2, 0, rows).narrow(D - 1, 0, columns)
}
