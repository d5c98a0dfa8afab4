//! Colon-separated integers, eight digits at a time.

use super::Flaw;

/// Bytes that must follow the text, so that a word can be loaded at any digit.
pub(crate) const PADDING: usize = 32;

const POWERS_OF_TEN: [u64; 8] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000];

/// The rest of a line, from the colon before the next field.
pub(super) struct Fields<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub(super) fn new(text: &'a [u8], at: usize) -> Self {
        Self { text, at }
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

    /// A colon and one to fifteen digits.
    #[inline(always)]
    fn usual(&mut self) -> Option<u64> {
        let bytes: &[u8; 17] = self.text.get(self.at..)?.first_chunk()?;
        let word = |at: usize| u64::from_le_bytes(std::array::from_fn(|index| bytes[at + index]));
        let (high, count) = leading_digits(word(1));
        if bytes[0] != b':' || count == 0 {
            return None;
        }
        if count < 8 {
            self.at += 1 + count;
            return Some(value_of(high << (64 - 8 * count)));
        }
        let (low, count) = leading_digits(word(9));
        if count == 8 {
            return None;
        }
        self.at += 9 + count;
        // Two shifts, because one of 64 bits would overflow when there is no ninth digit.
        Some(value_of(high) * POWERS_OF_TEN[count] + value_of(low << 8 << (56 - 8 * count)))
    }

    #[inline(always)]
    fn unusual(&mut self) -> Result<(bool, u64), Flaw> {
        let (negative, bits, end) = signed_or_long(self.text, self.at)?;
        self.at = end;
        Ok((negative, bits))
    }
}

/// The bytes as digit values, and how many of them, from the first, are digits.
#[inline(always)]
fn leading_digits(word: u64) -> (u64, usize) {
    let digits = word ^ 0x3030_3030_3030_3030;
    let others = (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080;
    (digits, others.trailing_zeros() as usize / 8)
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
