//! Multiplying by a frozen matrix, in the fastest way that the pass and the processor allow.

use std::{
    cell::OnceCell,
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::{
    bf16,
    gemm::{self, Panels, Strided},
    int8,
    output::Block,
    packed::{Packed, Untransposed},
    simd,
};
use crate::{Arithmetic, Operands, Path, Precision};

#[derive(Clone)]
pub struct Matrix {
    pub(super) stored: Packed,
    /// In bf16, for the forward pass and for the backward one.
    kept: Arc<[OnceLock<Packed>; 2]>,
}

#[derive(Clone, Copy)]
pub enum Method {
    F32,
    Bf16(bf16::Unit),
    Int8(int8::Unit),
}

impl Method {
    pub fn of(allowed: Arithmetic, stored: Precision) -> Self {
        let tuned = match (allowed, stored) {
            (Arithmetic::Int8, Precision::Nf4) => int8::unit().map(Self::Int8),
            (Arithmetic::Int8, Precision::BF16) | (Arithmetic::Bf16 { .. }, _) => {
                bf16::unit().map(Self::Bf16)
            }
            _ => None,
        };
        tuned.unwrap_or(Self::F32)
    }

    pub fn bf16(self) -> Option<bf16::Unit> {
        if let Self::Bf16(unit) = self { Some(unit) } else { None }
    }

    pub fn path(self) -> Path {
        let (operands, instructions) = match self {
            Self::F32 => (Operands::F32, simd::name()),
            Self::Bf16(unit) => (Operands::Bf16, unit.name),
            Self::Int8(unit) => (Operands::Int8, unit.name),
        };
        Path { operands, instructions }
    }
}

/// The left side of some products. It is rounded once for all of them.
pub struct Input<'a> {
    values: Strided<'a>,
    rounded: OnceCell<bf16::Rounded>,
    quantised: OnceCell<int8::Quantised>,
}

impl<'a> Input<'a> {
    pub fn new(values: &'a [f32], width: usize) -> Self {
        Self {
            values: Strided::row_major(values, width),
            rounded: OnceCell::new(),
            quantised: OnceCell::new(),
        }
    }

    fn rounded(&self) -> &bf16::Rounded {
        self.rounded.get_or_init(|| bf16::Rounded::new(self.values))
    }
}

/// Both operands, ready for any thread.
pub enum Product<'a> {
    Forward(Strided<'a>, &'a Packed),
    Backward(Strided<'a>, &'a Packed),
    Bf16(bf16::Unit, &'a bf16::Rounded, Packed),
    Int8(int8::Unit, &'a int8::Quantised, &'a Packed),
}

impl Product<'_> {
    /// bf16 fills no panel, so its blocks can be small enough to stay in a core's cache.
    pub fn block_rows(&self) -> usize {
        if matches!(self, Self::Bf16(..)) { 192 } else { gemm::BLOCK_ROWS }
    }

    pub fn add_to(&self, block: &mut Block<'_>) {
        match *self {
            Self::Forward(x, matrix) if x.shape[0] == 1 => matrix.add_one_product(block, x.values),
            Self::Forward(x, matrix) => gemm::add_product(block, x, matrix),
            Self::Backward(grad, matrix) => gemm::add_product(block, grad, &Untransposed(matrix)),
            Self::Bf16(unit, x, ref matrix) => unit.add_product(block, x, matrix),
            Self::Int8(unit, x, matrix) => unit.add_product(block, x, matrix),
        }
    }
}

impl Matrix {
    pub(super) fn new(stored: Packed) -> Self {
        Self { stored, kept: Arc::default() }
    }

    pub(super) fn part(&self, outputs: Range<usize>) -> Self {
        Self::new(self.stored.part(outputs))
    }

    pub(super) fn outputs(&self) -> usize {
        self.stored.shape()[1]
    }

    /// x · Wᵀ
    pub(super) fn forward<'a>(&'a self, x: &'a Input<'_>, allowed: Arithmetic) -> Product<'a> {
        let stored = &self.stored;
        match Method::of(allowed, stored.precision()) {
            Method::F32 => Product::Forward(x.values, stored),
            Method::Bf16(unit) if stored.precision() == Precision::BF16 => {
                Product::Bf16(unit, x.rounded(), stored.clone())
            }
            Method::Bf16(unit) => Product::Bf16(unit, x.rounded(), in_bf16(&self.kept[0], stored, allowed)),
            Method::Int8(unit) => {
                let quantise = || int8::Quantised::new(x.values.values, x.values.shape[1]);
                Product::Int8(unit, x.quantised.get_or_init(quantise), stored)
            }
        }
    }

    /// grad · W
    pub(super) fn backward<'a>(&'a self, grad: &'a Input<'_>, allowed: Arithmetic) -> Product<'a> {
        let stored = &self.stored;
        match Method::of(allowed, stored.precision()).bf16() {
            Some(unit) => {
                Product::Bf16(unit, grad.rounded(), in_bf16(&self.kept[1], &Untransposed(stored), allowed))
            }
            None => Product::Backward(grad.values, stored),
        }
    }
}

fn in_bf16(kept: &OnceLock<Packed>, panels: &impl Panels, allowed: Arithmetic) -> Packed {
    // Not `get_or_init`: a thread that waits for the rounding may take up work that needs this matrix.
    kept.get().cloned().unwrap_or_else(|| {
        let rounded = bf16::packed(panels);
        if allowed == (Arithmetic::Bf16 { keep_weights: true }) {
            kept.get_or_init(|| rounded.clone());
        }
        rounded
    })
}
