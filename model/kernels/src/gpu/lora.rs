//! LoRA's share of a projection. Its products are too thin for tensor cores, so they are f32 kernels with the dropout inside.

use burn::tensor::DType;
use burn_cubecl::{
    CubeRuntime,
    cubecl::{self, prelude::*},
    kernel::into_contiguous,
    tensor::CubeTensor,
};

use super::{
    launch::{QUAD, UNITS, array, cube, cubes, empty, units},
    product::{padded_to, transposed},
};
use crate::{Dropout, dropout::MIXERS};

/// The ranks that a unit sums at once. A rank is padded to a multiple of it.
const RANKS: usize = 8;
/// The units that share a sum.
const LANES: usize = 32;
/// The rows of a cube's result.
const ROWS: usize = UNITS / LANES;

/// [`Dropout`] on the device.
#[derive(CubeType, CubeLaunch)]
struct Dropping {
    keys: Array<u32>,
    salt: u32,
    cutoff: u32,
    scale: f32,
    #[cube(comptime)]
    is_on: bool,
}

/// A layer's dropout, with its keys on the device.
pub type Dropped<'a, R> = Option<(Dropout<'a>, &'a CubeTensor<R>)>;

fn dropping<R: CubeRuntime>(dropped: Dropped<'_, R>, beside: &CubeTensor<R>) -> DroppingLaunch<R> {
    match dropped {
        Some((dropout, keys)) => {
            DroppingLaunch::new(array(keys), dropout.salt, dropout.cutoff(), dropout.scale(), true)
        }
        None => DroppingLaunch::new(array(&empty(beside, [1], DType::U32)), 0, 0, 1.0, false),
    }
}

/// [`crate::mix`]
#[cube]
fn mix(key: u32, value: u32) -> u32 {
    let mut hash = key ^ ((value + 1) * comptime![MIXERS[0]]);
    hash = (hash ^ (hash >> 16)) * comptime![MIXERS[1]];
    hash = (hash ^ (hash >> 13)) * comptime![MIXERS[2]];
    hash ^ (hash >> 16)
}

#[cube]
fn after_dropout(value: f32, token: usize, column: usize, dropping: &Dropping) -> f32 {
    if comptime![dropping.is_on] {
        let hash = mix(mix(dropping.keys[token], dropping.salt), column as u32);
        select(hash < dropping.cutoff, 0.0, value * dropping.scale)
    } else {
        value
    }
}

/// Where a matrix keeps the value of each row and rank.
#[derive(CubeType, CubeLaunch)]
struct Strides {
    row: usize,
    rank: usize,
}

/// scale · dropout(x) · thin, or with `over_tokens` scale · dropout(x)ᵀ · thin. Either way neighbouring units read neighbouring values of `x`.
#[cube(launch)]
fn reduce_kernel(
    x: &Array<f32>,
    dropping: &Dropping,
    thin: &Array<f32>,
    thin_strides: &Strides,
    out: &mut Array<f32>,
    out_strides: &Strides,
    width: usize,
    rank: usize,
    scale: f32,
    #[comptime] over_tokens: bool,
) {
    let (unit, tokens) = (UNIT_POS as usize, x.len() / width);
    let rows = if over_tokens { width } else { tokens };
    let depth = if over_tokens { tokens } else { width };
    let own_row = if over_tokens { unit % ROWS } else { unit / LANES };
    let lane = if over_tokens { unit / ROWS } else { unit % LANES };
    let groups = rank.div_ceil(RANKS);
    let (row, first_rank) = (CUBE_POS / groups * ROWS + own_row, CUBE_POS % groups * RANKS);

    let mut sums = Array::<f32>::new(RANKS);
    #[unroll]
    for at in 0..RANKS {
        sums[at] = 0.0;
    }
    if row < rows {
        for step in range_stepped(lane, depth, LANES) {
            let token = if over_tokens { step } else { row };
            let column = if over_tokens { row } else { step };
            let value = after_dropout(x[token * width + column], token, column, dropping);
            #[unroll]
            for at in 0..RANKS {
                sums[at] += value * thin[step * thin_strides.row + (first_rank + at) * thin_strides.rank];
            }
        }
    }
    let mut shared = SharedMemory::<f32>::new(UNITS * RANKS);
    #[unroll]
    for at in 0..RANKS {
        shared[(own_row * LANES + lane) * RANKS + at] = sums[at];
    }
    sync_cube();
    if row < rows && lane < RANKS && first_rank + lane < rank {
        let mut total = 0.0f32;
        for other in 0..LANES {
            total += shared[(own_row * LANES + other) * RANKS + lane];
        }
        out[row * out_strides.row + (first_rank + lane) * out_strides.rank] = total * scale;
    }
}

/// out += dropout(low_rank · thin)
#[cube(launch)]
fn expand_kernel(
    low_rank: &Array<f32>,
    thin: &Array<f32>,
    dropping: &Dropping,
    out: &mut Array<f32>,
    width: usize,
    rank: usize,
    thin_width: usize,
) {
    let at = ABSOLUTE_POS;
    if at < out.len() {
        let (token, column) = (at / width, at % width);
        let mut sum = 0.0f32;
        for step in 0..rank {
            sum += low_rank[token * rank + step] * thin[step * thin_width + column];
        }
        out[at] += after_dropout(sum, token, column, dropping);
    }
}

pub struct Lora<R: CubeRuntime> {
    /// A and Bᵀ, each with a row for each rank, and padded.
    a: CubeTensor<R>,
    b: CubeTensor<R>,
    rank: usize,
    scale: f32,
}

impl<R: CubeRuntime> Lora<R> {
    pub fn new(a: CubeTensor<R>, b: CubeTensor<R>, scale: f32) -> Self {
        let rank = a.meta.shape()[0];
        let [a, b] = [a, transposed(b)].map(|thin| {
            let shape = [rank.next_multiple_of(RANKS), thin.meta.shape()[1].next_multiple_of(QUAD)];
            padded_to(thin, shape, DType::F32)
        });
        Self { a, b, rank, scale }
    }

    /// `output` with the update for `x` added, in place.
    pub fn add_to(&self, output: CubeTensor<R>, x: &CubeTensor<R>, dropped: Dropped<'_, R>) -> CubeTensor<R> {
        expand(output, &self.low_rank(x, dropped, &self.a), &self.b, None)
    }

    /// `x_grad` with its share added in place, and the gradients of A and B.
    pub fn backward(
        &self,
        x_grad: CubeTensor<R>,
        grad: &CubeTensor<R>,
        x: &CubeTensor<R>,
        dropped: Dropped<'_, R>,
    ) -> [CubeTensor<R>; 3] {
        let (low_rank, low_rank_grad) =
            (self.low_rank(x, dropped, &self.a), self.low_rank(grad, None, &self.b));
        let (rank, inputs, outputs) = (self.rank, x.meta.shape()[1], grad.meta.shape()[1]);
        let (a, b) = (empty(x, [rank, inputs], DType::F32), empty(x, [outputs, rank], DType::F32));
        let by_token = [self.a.meta.shape()[0], 1];
        reduce(x, dropped, (&low_rank_grad, by_token), (&a, [1, inputs]), 1.0, true);
        reduce(grad, None, (&low_rank, by_token), (&b, [rank, 1]), 1.0, true);
        [expand(x_grad, &low_rank_grad, &self.a, dropped), a, b]
    }

    /// scale · dropout(x) · thinᵀ
    fn low_rank(&self, x: &CubeTensor<R>, dropped: Dropped<'_, R>, thin: &CubeTensor<R>) -> CubeTensor<R> {
        let [rank, thin_width] = thin.meta.shape().dims();
        let out = empty(x, [x.meta.shape()[0], rank], DType::F32);
        reduce(x, dropped, (thin, [1, thin_width]), (&out, [rank, 1]), self.scale, false);
        out
    }
}

/// A matrix with its [`Strides`].
type Strided<'a, R> = (&'a CubeTensor<R>, [usize; 2]);

fn reduce<R: CubeRuntime>(
    x: &CubeTensor<R>,
    dropped: Dropped<'_, R>,
    (thin, thin_strides): Strided<'_, R>,
    (out, out_strides): Strided<'_, R>,
    scale: f32,
    over_tokens: bool,
) {
    let [tokens, width] = x.meta.shape().dims();
    let rows = if over_tokens { width } else { tokens };
    let rank = out.meta.num_elements() / rows;
    reduce_kernel::launch(
        &x.client,
        cubes(x, rows.div_ceil(ROWS) * rank.div_ceil(RANKS)),
        cube(),
        array(x),
        dropping(dropped, x),
        array(thin),
        StridesLaunch::new(thin_strides[0], thin_strides[1]),
        array(out),
        StridesLaunch::new(out_strides[0], out_strides[1]),
        width,
        rank,
        scale,
        over_tokens,
    );
}

fn expand<R: CubeRuntime>(
    out: CubeTensor<R>,
    low_rank: &CubeTensor<R>,
    thin: &CubeTensor<R>,
    dropped: Dropped<'_, R>,
) -> CubeTensor<R> {
    let (out, [rank, thin_width]) = (into_contiguous(out), thin.meta.shape().dims());
    expand_kernel::launch(
        &out.client,
        units(&out),
        cube(),
        array(low_rank),
        array(thin),
        dropping(dropped, &out),
        array(&out),
        out.meta.shape()[1],
        rank,
        thin_width,
    );
    out
}
