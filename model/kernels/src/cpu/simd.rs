//! Small vector routines. They are inlined so that they take on the caller's instruction set.

use pulp::{Arch, Simd};

/// Adding 1.5 · 2²³ rounds to an integer, which lands in the low bits.
pub const ROUNDER: f32 = 12_582_912.0;

/// The best instruction set of this CPU.
pub fn arch() -> Arch {
    #[cfg(test)]
    if let Some(processor) = super::tests::pretended() {
        return processor.arch;
    }
    Arch::new()
}

/// Runs `$body` compiled for the best instruction set of this CPU, with `$simd` as its token.
/// `$name: $type` pairs are the values that the body uses.
macro_rules! with_simd {
    (<$($generic:ident: $bound:path),*> |$simd:ident, $($name:ident: $type:ty),*| $body:block) => {{
        struct Job<'a, $($generic: $bound),*> { $($name: $type),* }
        impl<'a, $($generic: $bound),*> pulp::WithSimd for Job<'a, $($generic),*> {
            type Output = ();
            #[inline(always)]
            fn with_simd<S: pulp::Simd>(self, $simd: S) {
                let Job { $($name),* } = self;
                $body
            }
        }
        $crate::cpu::simd::arch().dispatch(Job { $($name),* })
    }};
}
pub(super) use with_simd;

pub fn name() -> &'static str {
    let mut lanes = 0;
    let found = &mut lanes;
    with_simd!(<> |_simd, found: &'a mut usize| { *found = S::F32_LANES });
    match lanes {
        16 => "AVX-512",
        8 => "AVX2",
        4 => "128-bit SIMD",
        _ => "no SIMD",
    }
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (S::as_simd_f32s(a), S::as_simd_f32s(b));
    let mut sum = simd.splat_f32s(0.0);
    for (&a, &b) in a.iter().zip(b) {
        sum = simd.mul_add_e_f32s(a, b, sum);
    }
    let mut sum = simd.reduce_sum_f32s(sum);
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum += a * b;
    }
    sum
}

#[inline(always)]
fn sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (vectors, rest) = S::as_simd_f32s(values);
    let mut total = simd.splat_f32s(0.0);
    for &vector in vectors {
        total = simd.add_f32s(total, vector);
    }
    simd.reduce_sum_f32s(total) + rest.iter().sum::<f32>()
}

/// sum += scale · x
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, sum: &mut [f32], scale: f32, x: &[f32]) {
    let ((sum, sum_rest), (x, x_rest)) = (S::as_mut_simd_f32s(sum), S::as_simd_f32s(x));
    let scales = simd.splat_f32s(scale);
    for (sum, &x) in sum.iter_mut().zip(x) {
        *sum = simd.mul_add_e_f32s(scales, x, *sum);
    }
    for (sum, x) in sum_rest.iter_mut().zip(x_rest) {
        *sum += scale * x;
    }
}

#[inline(always)]
fn highest<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (vectors, rest) = S::as_simd_f32s(values);
    let mut highest = simd.splat_f32s(f32::MIN);
    for &vector in vectors {
        highest = simd.max_f32s(highest, vector);
    }
    rest.iter().copied().fold(simd.reduce_max_f32s(highest), f32::max)
}

/// The highest score, and Σ eᶻ of the scores less that.
pub fn exponentials_sum(scores: &[f32]) -> (f32, f64) {
    let mut result = (0.0, 0.0);
    let found = &mut result;
    with_simd!(<> |simd, scores: &'a [f32], found: &'a mut (f32, f64)| {
        found.0 = highest(simd, scores);
        for part in scores.chunks(256) {
            let mut terms = [0.0; 256];
            for (term, score) in terms.iter_mut().zip(part) {
                *term = exp_below(score - found.0);
            }
            found.1 += f64::from(sum(simd, &terms));
        }
    });
    result
}

/// Turns scores into probabilities, and returns ln Σ eᶻ of them.
#[inline(always)]
pub fn softmax<S: Simd>(simd: S, scores: &mut [f32]) -> f32 {
    let highest = highest(simd, scores);
    for score in scores.iter_mut() {
        *score = exp_below(*score - highest);
    }
    let total = sum(simd, scores);
    let share = total.recip();
    for weight in scores.iter_mut() {
        *weight *= share;
    }
    highest + total.ln()
}

/// eˣ of a score less the highest. The floor keeps weights and their products clear of slow subnormal numbers.
#[inline(always)]
pub fn exp_below(x: f32) -> f32 {
    exp(x.clamp(-40.0, 0.0))
}

/// eˣ to a few units in the last place, saturating at e^±80. Unlike libm's, it vectorises.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // ln 2 in two parts, the first short enough for its multiples to be exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let x = x.clamp(-80.0, 80.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let power = shifted - ROUNDER;
    let rest = x - power * LN_2_HIGH - power * LN_2_LOW;
    let mut series = 1.0 / 5040.0;
    for coefficient in [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series * rest + coefficient;
    }
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}
