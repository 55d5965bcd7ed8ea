//! Moves rows `[rows, heads · size]` into the tiles that attention multiplies, `[tiles, heads, places, size]`, and back.

use burn::tensor::DType;
use burn_cubecl::{
    cubecl::{self, prelude::*},
    tensor::CubeTensor,
};

use super::{
    Gpu,
    launch::{QUAD, Quad, array, cube, empty, quads, units, upload},
};

const NONE: u32 = i32::MAX as u32;

#[derive(CubeType, CubeLaunch)]
struct Sizes {
    heads: usize,
    places: usize,
    size: usize,
    padded_size: usize,
}

#[cube(launch)]
fn gather_kernel<E: Float>(
    x: &Array<f32>,
    rows: &Array<u32>,
    out: &mut Array<Quad<E>>,
    sizes: &Sizes,
    #[define(E)] _element: StorageType,
) {
    let at = ABSOLUTE_POS;
    if at < out.len() {
        let (line, first) = (at * QUAD / sizes.padded_size, at * QUAD % sizes.padded_size);
        let (tile, head) = (line / sizes.places / sizes.heads, line / sizes.places % sizes.heads);
        let row = rows[tile * sizes.places + line % sizes.places];
        let mut values = Quad::<f32>::zeroed();
        #[unroll]
        for lane in 0..QUAD {
            if row != NONE && first + lane < sizes.size {
                values[lane] = x[(row as usize * sizes.heads + head) * sizes.size + first + lane];
            }
        }
        out[at] = Vector::cast_from(values);
    }
}

#[cube(launch)]
fn scatter_kernel(
    tiled: &Array<f32>,
    places: &Array<u32>,
    out: &mut Array<f32>,
    sizes: &Sizes,
    tiles: usize,
) {
    let at = ABSOLUTE_POS;
    if at < out.len() {
        let (row, head) = (at / sizes.size / sizes.heads, at / sizes.size % sizes.heads);
        let mut sum = 0.0f32;
        for tile in 0..tiles {
            let place = places[row * tiles + tile];
            if place != NONE {
                let line = (tile * sizes.heads + head) * sizes.places + place as usize;
                sum += tiled[line * sizes.padded_size + at % sizes.size];
            }
        }
        out[at] = sum;
    }
}

pub struct Tiles<R: Gpu> {
    /// `[tiles, places]`: the row at each place, if any.
    rows: CubeTensor<R>,
    /// `[rows, tiles]`: each row's place, if any.
    places: CubeTensor<R>,
    /// Tiles, heads, places and a head's size.
    shape: [usize; 4],
}

impl<R: Gpu> Tiles<R> {
    /// `members` has each tile's rows. Every tile is padded to the largest.
    pub fn new(members: &[Vec<usize>], [heads, size]: [usize; 2], device: &R::Device) -> Self {
        let (tiles, width) = (members.len(), R::aligned(members.iter().map(Vec::len).max().unwrap_or(0)));
        let count = members.iter().flatten().max().map_or(0, |last| last + 1);
        let (mut rows, mut places) = (vec![NONE; tiles * width], vec![NONE; count * tiles]);
        for (tile, members) in members.iter().enumerate() {
            for (place, &row) in members.iter().enumerate() {
                (rows[tile * width + place], places[row * tiles + tile]) = (row as u32, place as u32);
            }
        }
        Self {
            rows: upload(&rows, device),
            places: upload(&places, device),
            shape: [tiles, heads, width, size],
        }
    }

    /// The places in a tile.
    pub fn width(&self) -> usize {
        self.shape[2]
    }

    fn sizes(&self) -> SizesLaunch<R> {
        let [_, heads, places, size] = self.shape;
        SizesLaunch::new(heads, places, size, R::aligned(size))
    }

    /// A batch of operands, in each of which a `group` of heads is stacked.
    pub fn gather(&self, x: &CubeTensor<R>, group: usize) -> CubeTensor<R> {
        let [tiles, heads, places, size] = self.shape;
        let out = empty(x, [tiles * heads / group, group * places, R::aligned(size)], R::OPERAND);
        gather_kernel::launch(
            &x.client,
            quads(&out),
            cube(),
            array(x),
            array(&self.rows),
            array(&out),
            self.sizes(),
            R::OPERAND.into(),
        );
        out
    }

    /// Each row is the sum of its places, in a fixed order.
    pub fn scatter(&self, tiled: CubeTensor<R>) -> CubeTensor<R> {
        let [tiles, heads, _, size] = self.shape;
        let out = empty(&tiled, [self.places.meta.num_elements() / tiles, heads * size], DType::F32);
        scatter_kernel::launch(
            &out.client,
            units(&out),
            cube(),
            array(&tiled),
            array(&self.places),
            array(&out),
            self.sizes(),
            tiles,
        );
        out
    }
}
