//! The product that a tuned unit must get right before it is trusted.

use super::{output::Block, packed::Packed};
use crate::{Operands, Precision, check::Random};

/// Past a whole number of tiles, panels and blocks in each direction.
const SHAPE: [usize; 3] = [37, 45, 150];

/// Whether `add_product` adds x · Wᵀ to a block, for many tokens and for one.
pub fn passes(
    precision: Precision,
    operands: Operands,
    add_product: impl Fn(&mut Block<'_>, &[f32], &Packed),
) -> bool {
    let ([tokens, outputs, inputs], mut random) = (SHAPE, Random::new(3));
    let (x, weights) =
        (random.weights([tokens, inputs], Precision::F32), random.weights([outputs, inputs], precision));
    let (x, rows) =
        (Precision::F32.decode(&x.bytes), (0..outputs).map(|row| weights.row(row)).collect::<Vec<_>>());
    let dot = |x: &[f32], row: &[f32]| x.iter().zip(row).map(|(x, weight)| x * weight).sum::<f32>();
    let expected: Vec<f32> =
        x.chunks(inputs).flat_map(|x| rows.iter().map(|row| 1.0 + dot(x, row))).collect();
    let limit = operands.tolerance() * expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let matrix = Packed::new(weights);
    [tokens, 1].into_iter().all(|tokens| {
        let mut found = vec![1.0; tokens * outputs];
        add_product(
            &mut Block::within(&mut found, outputs, [tokens, outputs]),
            &x[..tokens * inputs],
            &matrix,
        );
        found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() <= limit)
    })
}

/// The first of `candidates` that passes. It is tried once, unless two threads come to it together.
pub fn first_to_pass<Unit: Copy>(
    chosen: &std::sync::OnceLock<Option<Unit>>,
    candidates: fn() -> Vec<Unit>,
    passes: fn(&Unit) -> bool,
) -> Option<Unit> {
    // The trial runs outside the lock, since a thread that waits in it may take up work that needs the unit.
    chosen.get().copied().unwrap_or_else(|| {
        let unit = candidates().into_iter().find(passes);
        *chosen.get_or_init(|| unit)
    })
}
