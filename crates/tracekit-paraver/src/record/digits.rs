//! Finding and converting several digits at once. `wide` falls back to plain code on processors without SIMD.

use wide::{i8x16, i16x8, u8x16, u16x8};

#[inline(always)]
fn lanes(bytes: &[u8; 16]) -> i8x16 {
    i8x16::from(bytemuck::cast::<_, [i8; 16]>(*bytes))
}

#[inline(always)]
pub(super) fn non_digit_bits(bytes: &[u8; 16]) -> u64 {
    // Moves '0' to the least signed byte, so that one comparison checks both bounds.
    (lanes(bytes) + i8x16::splat(0x50)).simd_gt(i8x16::splat(i8::MIN + 9)).to_bitmask().into()
}

#[inline(always)]
pub(super) fn colon_bits(bytes: &[u8; 16]) -> u64 {
    lanes(bytes).simd_eq(i8x16::splat(b':' as i8)).to_bitmask().into()
}

/// How many of the first bytes are the same.
#[inline(always)]
pub(super) fn common_prefix(one: &[u8; 32], other: &[u8; 32]) -> usize {
    let mut same: u32 = 0;
    for (index, (one, other)) in one.as_chunks().0.iter().zip(other.as_chunks().0).enumerate() {
        same |= lanes(one).simd_eq(lanes(other)).to_bitmask() << (16 * index);
    }
    same.trailing_ones() as usize
}

/// Joins eight digit values, the most significant in the lowest byte, into pairs, fours and then one number.
#[inline(always)]
pub(super) fn value_of(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// As [`value_of`], for the first `count` of four characters.
#[inline(always)]
pub(super) fn short_value_of(characters: &[u8; 4], count: usize) -> u32 {
    let digits = (u32::from_le_bytes(*characters) & 0x0F0F_0F0F) << (32 - 8 * count);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF;
    pairs.wrapping_mul(100 << 16 | 1) >> 16
}

/// As [`value_of`], for the last `count` of sixteen characters.
#[inline(always)]
pub(super) fn long_value_of(characters: &[u8; 16], count: usize) -> u64 {
    const DIGIT_BITS: [[u8; 16]; 2] = [[0; 16], [0x0F; 16]];
    let mask: [u8; 16] = DIGIT_BITS.as_flattened()[count..].as_chunks().0[0];
    let digits: [u16; 8] = bytemuck::cast(u8x16::from(*characters) & u8x16::from(mask));
    let pairs: i16x8 = bytemuck::cast((u16x8::from(digits.map(u16::from_le)) * u16x8::splat(10 << 8 | 1)) >> 8);
    let fours = pairs.dot(i16x8::from([100, 1, 100, 1, 100, 1, 100, 1]));
    let fours = i16x8::from_i32x8_saturate(bytemuck::cast([fours, fours]));
    let [high, low, ..] = fours.dot(i16x8::from([10_000, 1, 10_000, 1, 0, 0, 0, 0])).to_array();
    u64::from(high as u32) * 100_000_000 + u64::from(low as u32)
}
