//! The outputs of matrix products, which threads write in disjoint blocks.
#![allow(unsafe_code)]

use std::{marker::PhantomData, ops::Range};

use super::gemm::LANES;
use crate::threads;

/// Blocks start at a multiple of this, so that they hold whole tiles of any height.
const ROW_STEP: usize = 96;
/// Multiply-adds below which waking a thread costs more than it saves.
const THREADED_WORK: usize = 50_000;

/// A rectangle of a row-major matrix, borrowed for writing. Rows and columns count from the matrix's first.
pub struct Block<'a> {
    matrix: *mut f32,
    width: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    borrowed: PhantomData<&'a mut f32>,
}

// SAFETY: it is the only way to its values, as a `&mut` would be.
unsafe impl Send for Block<'_> {}

/// A value of a block, and the distance to the one below it.
#[derive(Clone, Copy)]
pub struct Corner {
    pub start: *mut f32,
    pub width: usize,
}

impl<'a> Block<'a> {
    /// The first `rows` and `columns` of a matrix whose rows are `width` apart.
    pub fn within(matrix: &'a mut [f32], width: usize, [rows, columns]: [usize; 2]) -> Self {
        assert!(rows > 0 && columns <= width && (rows - 1) * width + columns <= matrix.len());
        Self { matrix: matrix.as_mut_ptr(), width, rows: 0..rows, columns: 0..columns, borrowed: PhantomData }
    }

    pub fn reborrow(&mut self) -> Block<'_> {
        Block { rows: self.rows(), columns: self.columns(), ..*self }
    }

    #[inline(always)]
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    #[inline(always)]
    pub fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    #[inline(always)]
    pub fn corner(&mut self, row: usize, column: usize) -> Corner {
        assert!(self.rows.contains(&row) && self.columns.contains(&column));
        Corner { start: self.matrix.wrapping_add(row * self.width + column), width: self.width }
    }

    /// The block's part of a row.
    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [f32] {
        self.span(row, self.columns.start, usize::MAX)
    }

    /// Up to `most` values of a row, from `column`.
    #[inline(always)]
    pub fn span(&mut self, row: usize, column: usize, most: usize) -> &mut [f32] {
        let start = self.corner(row, column).start;
        // SAFETY: they are within the block.
        unsafe { std::slice::from_raw_parts_mut(start, most.min(self.columns.end - column)) }
    }
}

/// Matrices with `rows` rows and these widths. `add` gets each block of zeros, with its matrix's number.
/// `depth` is the number of multiply-adds for one value.
pub fn by_blocks<const N: usize>(
    [rows, block_rows]: [usize; 2],
    widths: [usize; N],
    depth: usize,
    add: impl Fn(usize, &mut Block<'_>) + Sync,
) -> [Vec<f32>; N] {
    let mut matrices = widths.map(|width| Vec::<f32>::with_capacity(rows * width));
    let starts = matrices.each_mut().map(Vec::as_mut_ptr);
    let is_small = rows * depth * widths.iter().sum::<usize>() < THREADED_WORK;
    // A second task for each thread evens out their work, but one token's is too little for that.
    let wanted = if is_small { 1 } else { rows.min(2) * threads::count() };

    // The matrices lie side by side, and each task takes an equal run of their panels.
    let panels: usize = widths.iter().map(|width| width.div_ceil(LANES)).sum();
    let column_tasks = wanted.min(panels);
    let row_tasks = rows.div_ceil(block_rows).max(wanted / column_tasks);
    let task_rows = rows.div_ceil(row_tasks).next_multiple_of(ROW_STEP);
    let mut tasks = Vec::new();
    for part in 0..column_tasks {
        for row in (0..rows).step_by(task_rows) {
            let mut edges = [part, part + 1].map(|part| part * panels / column_tasks * LANES);
            let mut blocks = Vec::new();
            for (number, (width, matrix)) in widths.into_iter().zip(starts).enumerate() {
                let (rows, columns) =
                    (row..rows.min(row + task_rows), edges[0].min(width)..edges[1].min(width));
                if !columns.is_empty() {
                    blocks.push((number, Block { matrix, width, rows, columns, borrowed: PhantomData }));
                }
                edges = edges.map(|edge| edge.saturating_sub(width.next_multiple_of(LANES)));
            }
            tasks.push(blocks);
        }
    }
    threads::for_each(tasks, |blocks| {
        for (number, mut block) in blocks {
            for row in block.rows() {
                // SAFETY: the row is within the block, and that within the vector's capacity.
                unsafe { block.corner(row, block.columns.start).start.write_bytes(0, block.columns.len()) }
            }
            add(number, &mut block);
        }
    });
    for (matrix, width) in matrices.iter_mut().zip(widths) {
        // SAFETY: the blocks cover every value.
        unsafe { matrix.set_len(rows * width) }
    }
    matrices
}
