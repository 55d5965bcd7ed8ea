//! WebGPU's matrix product. Burn's own tunes itself on each new shape, which stalls a page for minutes.

use burn_cubecl::{
    CubeRuntime,
    cubecl::{self, prelude::*},
    tensor::CubeTensor,
};

use super::launch::{UNITS, cube, cubes};

/// A cube's units form a square of this side. It is also the depth of one step.
const SIDE: usize = UNITS.isqrt();
/// Each unit sums a square of this side.
const OWNED: usize = 4;
const TILE: usize = SIDE * OWNED;

/// The value at `row` and `column` of the matrix `batch`, or 0 outside it.
#[cube]
fn padded(tensor: &Tensor<f32>, batch: usize, row: usize, column: usize, #[comptime] rank: usize) -> f32 {
    let mut value = 0.0f32;
    if row < tensor.shape(rank - 2) && column < tensor.shape(rank - 1) {
        value = tensor
            [batch * tensor.stride(0) + row * tensor.stride(rank - 2) + column * tensor.stride(rank - 1)];
    }
    value
}

#[cube(launch)]
fn tiled_kernel(
    left: &Tensor<f32>,
    right: &Tensor<f32>,
    out: &mut Array<f32>,
    batches: usize,
    depth: usize,
    #[comptime] rank: usize,
) {
    let (rows, columns) = (left.shape(rank - 2), right.shape(rank - 1));
    let (row_tiles, column_tiles) = (rows.div_ceil(TILE), columns.div_ceil(TILE));
    let batch = usize::min(CUBE_POS / (row_tiles * column_tiles), batches - 1);
    let (y, x) = (UNIT_POS as usize / SIDE, UNIT_POS as usize % SIDE);
    let first_row = CUBE_POS / column_tiles % row_tiles * TILE + y;
    let first_column = CUBE_POS % column_tiles * TILE + x;

    let mut lefts = SharedMemory::<f32>::new(TILE * SIDE);
    let mut rights = SharedMemory::<f32>::new(SIDE * TILE);
    let mut sums = Array::<f32>::new(OWNED * OWNED);
    #[unroll]
    for at in 0..OWNED * OWNED {
        sums[at] = 0.0;
    }
    for start in range_stepped(0, depth, SIDE) {
        #[unroll]
        for part in 0..OWNED {
            lefts[(part * SIDE + y) * SIDE + x] =
                padded(left, batch, first_row + part * SIDE, start + x, rank);
            rights[y * TILE + part * SIDE + x] =
                padded(right, batch, start + y, first_column + part * SIDE, rank);
        }
        sync_cube();
        for step in 0..SIDE {
            #[unroll]
            for down in 0..OWNED {
                let factor = lefts[(down * SIDE + y) * SIDE + step];
                #[unroll]
                for across in 0..OWNED {
                    sums[down * OWNED + across] += factor * rights[step * TILE + across * SIDE + x];
                }
            }
        }
        sync_cube();
    }
    #[unroll]
    for at in 0..OWNED * OWNED {
        let (row, column) = (first_row + at / OWNED * SIDE, first_column + at % OWNED * SIDE);
        if row < rows && column < columns {
            out[(batch * rows + row) * columns + column] = sums[at];
        }
    }
}

/// Of two matrices or two batches of them, with any strides.
pub fn product<R: CubeRuntime>(
    left: CubeTensor<R>,
    right: CubeTensor<R>,
    out: CubeTensor<R>,
) -> CubeTensor<R> {
    let (shape, rank) = (out.meta.shape(), out.meta.rank());
    let depth = left.meta.shape()[rank - 1];
    let batches = if rank == 3 { shape[0] } else { 1 };
    let tiles = cubes(&left, batches * shape[rank - 2].div_ceil(TILE) * shape[rank - 1].div_ceil(TILE));
    let (left, right) = (left.into_tensor_arg(), right.into_tensor_arg());
    tiled_kernel::launch(
        &out.client,
        tiles,
        cube(),
        left,
        right,
        out.clone().into_array_arg(),
        batches,
        depth,
        rank,
    );
    out
}
