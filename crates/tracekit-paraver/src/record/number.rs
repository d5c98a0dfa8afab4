//! Colon-separated integers.
//!
//! One SIMD comparison finds where the next several fields end, so that their digits can be converted side by side,
//! eight at a time. `wide` falls back to plain code on processors without SIMD.

use wide::i8x16;

use super::Flaw;

const WINDOW: usize = 64;
/// Bytes that must follow the text, so that a window can be loaded at any digit.
pub(crate) const PADDING: usize = WINDOW + 1;

/// The rest of a line, from the colon before the next field.
pub(super) struct Fields<'a> {
    text: &'a [u8],
    at: usize,
    window: usize,
    /// A bit for each byte of the window that follows `at` and is not a digit.
    ends: u64,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub(super) fn new(text: &'a [u8], at: usize) -> Self {
        Self { text, at, window: 0, ends: 0 }
    }

    #[inline(always)]
    pub(super) fn has_more(&self) -> bool {
        self.text[self.at] == b':'
    }

    #[inline(always)]
    pub(super) fn unsigned(&mut self) -> Result<u64, Flaw> {
        match self.usual() {
            Some(value) => Ok(value),
            None => {
                self.unusual().and_then(|(negative, value)| if negative { Err(Flaw::OutOfRange) } else { Ok(value) })
            }
        }
    }

    #[inline(always)]
    pub(super) fn small(&mut self) -> Result<u32, Flaw> {
        u32::try_from(self.unsigned()?).map_err(|_| Flaw::OutOfRange)
    }

    /// Whether the value is negative, and its two's-complement bits.
    #[inline(always)]
    pub(super) fn integer(&mut self) -> Result<(bool, u64), Flaw> {
        self.usual().map_or_else(|| self.unusual(), |value| Ok((false, value)))
    }

    /// Where the next line begins.
    #[inline(always)]
    pub(super) fn end_of_line(&self) -> Result<usize, Flaw> {
        if self.text[self.at] == b'\n' { Ok(self.at + 1) } else { untidy_end_of_line(self.text, self.at) }
    }

    /// A colon and one to sixteen digits.
    #[inline(always)]
    fn usual(&mut self) -> Option<u64> {
        if self.ends == 0 {
            self.window = self.at + 1;
            self.ends = non_digits(self.text.get(self.window..)?.first_chunk()?);
        }
        let end = self.window + self.ends.trailing_zeros() as usize;
        let (count, bytes) = (end - self.at - 1, self.text.get(self.at..self.at + 17)?);
        if bytes[0] != b':' || !(1..=16).contains(&count) || self.ends == 0 {
            return None;
        }
        let digits =
            |at: usize| u64::from_le_bytes(*bytes[at..].first_chunk().unwrap_or(&[0; 8])) & 0x0F0F_0F0F_0F0F_0F0F;
        (self.at, self.ends) = (end, self.ends & (self.ends - 1));
        Some(match count {
            ..=8 => value_of(digits(1) << (64 - 8 * count)),
            _ => value_of(digits(1) << (128 - 8 * count)) * 100_000_000 + value_of(digits(count - 7)),
        })
    }

    #[inline(always)]
    fn unusual(&mut self) -> Result<(bool, u64), Flaw> {
        let (negative, bits, end) = signed_or_long(self.text, self.at)?;
        (self.at, self.ends) = (end, 0);
        Ok((negative, bits))
    }
}

#[inline(always)]
fn non_digits(window: &[u8; WINDOW]) -> u64 {
    let mut bits = 0;
    for (index, bytes) in window.as_chunks::<16>().0.iter().enumerate() {
        // Moves '0' to the least signed byte, so that one comparison checks both bounds.
        let shifted = i8x16::from(bytemuck::cast::<_, [i8; 16]>(*bytes)) + i8x16::splat(0x50);
        bits |= u64::from(shifted.simd_gt(i8x16::splat(i8::MIN + 9)).to_bitmask()) << (16 * index);
    }
    bits
}

/// Joins eight digit values, the most significant in the lowest byte, into pairs, fours and then one number.
#[inline(always)]
fn value_of(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[cold]
fn signed_or_long(text: &[u8], colon: usize) -> Result<(bool, u64, usize), Flaw> {
    let flaw_at = |at: usize| if text[at].is_ascii_whitespace() { Flaw::TooFewFields } else { Flaw::NotAnInteger };
    if text[colon] != b':' {
        return Err(flaw_at(colon));
    }
    let minus = text[colon + 1] == b'-';
    let start = colon + 1 + usize::from(minus);
    let digits = &text[start..start + text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()];
    if digits.is_empty() {
        return Err(flaw_at(start));
    }
    let append = |value: u64, digit: &u8| value.checked_mul(10)?.checked_add(u64::from(digit - b'0'));
    match digits.iter().try_fold(0, append) {
        Some(size @ 1..=0x8000_0000_0000_0000) if minus => Ok((true, size.wrapping_neg(), start + digits.len())),
        Some(size) if !minus || size == 0 => Ok((false, size, start + digits.len())),
        _ => Err(Flaw::OutOfRange),
    }
}

#[cold]
fn untidy_end_of_line(text: &[u8], at: usize) -> Result<usize, Flaw> {
    let next = super::next_line(text, at);
    match text[at..next].trim_ascii() {
        [] => Ok(next),
        [b':', ..] => Err(Flaw::TooManyFields),
        _ => Err(Flaw::NotAnInteger),
    }
}
