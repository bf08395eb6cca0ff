//! Moves between plain arrays and vector registers.

use std::arch::x86_64::*;
use std::mem::transmute;

/// Numbers of 32 bits in a register.
pub const LANES: usize = 16;

#[inline(always)]
pub fn floats(numbers: &[f32; LANES]) -> __m512 {
    // SAFETY: here and below, both types are 64 bytes for which any bits are valid.
    unsafe { transmute(*numbers) }
}

#[inline(always)]
pub fn to_floats(vector: __m512) -> [f32; LANES] {
    unsafe { transmute(vector) }
}

#[inline(always)]
pub fn bytes(numbers: &[u8; 4 * LANES]) -> __m512i {
    unsafe { transmute(*numbers) }
}

#[inline(always)]
pub fn halves(numbers: &[u16; 2 * LANES]) -> __m512bh {
    unsafe { transmute(*numbers) }
}

/// Two bfloat16 numbers to a word.
#[inline(always)]
pub fn to_pairs(vector: __m512bh) -> [u32; LANES] {
    unsafe { transmute(vector) }
}

#[inline(always)]
pub fn repeated_pair(pair: u32) -> __m512bh {
    unsafe { transmute([pair; LANES]) }
}
