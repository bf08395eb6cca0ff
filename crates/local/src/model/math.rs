//! Arithmetic on rows, in plain loops that the compiler vectorises.
//!
//! Every result is summed in an order that the other rows of a batch cannot change. A function under
//! `multiversion` is compiled for several kinds of processor, and the right one is chosen at run time.

use multiversion::multiversion;

const LANES: usize = 8;

/// `e^x` to about six digits, for `x` clamped to ±80. Unlike `f32::exp`, it vectorises.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this rounds to a whole number, and leaves that number in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let x = x.clamp(-80.0, 80.0);
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let rest = (shifted - ROUNDER).mul_add(-std::f32::consts::LN_2, x);
    let mut series: f32 = 1.0 / 720.0;
    for term in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, term);
    }
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// Folds in several lanes at once, and then folds the lanes with `join`.
#[inline(always)]
fn fold(
    values: &[f32],
    start: f32,
    step: impl Fn(f32, f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = step(lanes[lane], chunk[lane]);
        }
    }
    let [a, b, c, d] = std::array::from_fn(|lane| join(lanes[lane], lanes[lane + 4]));
    rest.iter()
        .fold(join(join(a, c), join(b, d)), |total, &value| {
            step(total, value)
        })
}

#[inline(always)]
pub fn max(values: &[f32]) -> f32 {
    let larger = |a: f32, b: f32| if b > a { b } else { a };
    fold(values, f32::NEG_INFINITY, larger, larger)
}

#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    fold(values, 0.0, |a, b| a + b, |a, b| a + b)
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub fn rms_norm(row: &[f32], weights: &[f32], epsilon: f32, out: &mut [f32]) {
    let squares = fold(
        row,
        0.0,
        |total, value| value.mul_add(value, total),
        |a, b| a + b,
    );
    let scale = (squares / row.len() as f32 + epsilon).sqrt().recip();
    for ((out, value), weight) in out.iter_mut().zip(row).zip(weights) {
        *out = value * scale * weight;
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub fn swiglu(gates: &[f32], values: &[f32], out: &mut [f32]) {
    for ((out, gate), value) in out.iter_mut().zip(gates).zip(values) {
        *out = gate / (1.0 + exp(-gate)) * value;
    }
}

/// Turns each pair (`i`, `i + half`) of a head by an angle given as (sine, cosine).
pub fn rotate(head: &mut [f32], angles: &[(f32, f32)]) {
    let (low, high) = head.split_at_mut(angles.len());
    for ((a, b), (sin, cos)) in low.iter_mut().zip(high).zip(angles) {
        (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
    }
}
