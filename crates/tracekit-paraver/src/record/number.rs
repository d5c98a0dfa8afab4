//! Colon-separated integers.
//!
//! One SIMD comparison finds where the next several fields end, so that their digits can be converted side by side,
//! eight at a time.

use super::digits::{colon_bits, non_digit_bits, value_of};
use super::flaw::Flaw;

const WINDOW: usize = 64;
/// A window, and room to load a word at any digit of it.
const WINDOW_AND_WORD: usize = WINDOW + 8;

/// A set of whole millions of eight-digit types, such as 42 for PAPI's counters. Two digits tell whether a type is in it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Millions([u64; 2]);

impl Millions {
    pub(crate) const fn of(event_type: u32) -> u32 {
        event_type / 1_000_000
    }

    pub(crate) fn insert(&mut self, million: u32) {
        self.0[million as usize / 64 % 2] |= 1 << (million % 64);
    }

    #[inline(always)]
    fn contains(self, million: u32) -> bool {
        self.0[million as usize / 64 % 2] >> (million % 64) & 1 != 0
    }

    #[inline(always)]
    pub(super) fn is_empty(self) -> bool {
        self.0 == [0; 2]
    }
}

/// The rest of a line, from the colon before the next field.
pub(super) struct Fields<'a> {
    text: &'a [u8],
    window: &'a [u8; WINDOW_AND_WORD],
    /// Where the window begins in the text.
    start: usize,
    /// The next colon, in the window.
    colon: usize,
    /// A bit for the end of each of the next fields, as far as they lie in the window and are plain digits.
    ends: u64,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub(super) fn new(text: &'a [u8], at: usize) -> Self {
        let window = &text[at..at + WINDOW_AND_WORD].as_chunks().0[0];
        Self { text, window, start: at, colon: 0, ends: plain_field_ends(window) }
    }

    #[inline(always)]
    pub(super) fn at(&self) -> usize {
        self.start + self.colon
    }

    #[inline(always)]
    pub(super) fn has_more(&self) -> bool {
        self.window[self.colon % WINDOW] == b':'
    }

    #[inline(always)]
    pub(super) fn unsigned(&mut self) -> Result<u64, Flaw> {
        match self.integer()? {
            (false, value) => Ok(value),
            (true, _) => Err(Flaw::OutOfRange),
        }
    }

    #[inline(always)]
    pub(super) fn small(&mut self) -> Result<u32, Flaw> {
        u32::try_from(self.unsigned()?).map_err(|_| Flaw::OutOfRange)
    }

    /// Some tools print a type as a signed number.
    #[inline(always)]
    pub(super) fn event_type(&mut self) -> Result<u32, Flaw> {
        let event_type = match self.integer()? {
            (false, bits) => u32::try_from(bits),
            (true, bits) => i32::try_from(bits as i64).map(i32::cast_unsigned),
        };
        event_type.map_err(|_| Flaw::OutOfRange)
    }

    /// Moves past the next pairs for as long as their types are `unread`, and returns whether the line has more.
    #[inline(always)]
    pub(super) fn skip_pairs(&mut self, unread: Millions) -> bool {
        /// A colon and eight digits; a colon and the 19 digits that always fit 64 bits.
        const TYPE_BYTES: usize = 9;
        const MOST_VALUE_BYTES: usize = 20;
        while self.has_more() {
            if self.ends & self.ends.wrapping_sub(1) == 0 {
                *self = Self::new(self.text, self.at());
            }
            let after_type = self.ends & self.ends.wrapping_sub(1);
            let (type_end, value_end) = (self.ends.trailing_zeros() as usize, after_type.trailing_zeros() as usize);
            let digit = |offset: usize| u32::from(self.window[(self.colon + offset) % WINDOW] & 15);
            let is_plain =
                after_type != 0 && type_end == self.colon + TYPE_BYTES && value_end <= type_end + MOST_VALUE_BYTES;
            if !is_plain || !unread.contains(10 * digit(1) + digit(2)) {
                return true;
            }
            (self.colon, self.ends) = (value_end, after_type & (after_type - 1));
        }
        false
    }

    /// Whether the value is negative, and its two's-complement bits.
    #[inline(always)]
    pub(super) fn integer(&mut self) -> Result<(bool, u64), Flaw> {
        match self.usual() {
            Some(value) => Ok((false, value)),
            None => self.unusual(),
        }
    }

    /// Where the next line begins.
    #[inline(always)]
    pub(super) fn end_of_line(&self) -> Result<usize, Flaw> {
        let is_tidy = self.window[self.colon % WINDOW] == b'\n';
        if is_tidy { Ok(self.at() + 1) } else { untidy_end_of_line(self.text, self.at()) }
    }

    /// A colon and one to sixteen digits.
    #[inline(always)]
    fn usual(&mut self) -> Option<u64> {
        if self.ends == 0 {
            std::hint::cold_path();
            *self = Self::new(self.text, self.at());
            if self.ends == 0 {
                return None;
            }
        }
        let (first, end) = (self.colon + 1, self.ends.trailing_zeros() as usize);
        let digits =
            |at: usize| u64::from_le_bytes(self.window[at % WINDOW..][..8].as_chunks().0[0]) & 0x0F0F_0F0F_0F0F_0F0F;
        let value = match end - first {
            count @ ..=8 => value_of(digits(first) << (64 - 8 * count)),
            count @ ..=16 => value_of(digits(first) << (128 - 8 * count)) * 100_000_000 + value_of(digits(end - 8)),
            _ => return None,
        };
        (self.colon, self.ends) = (end, self.ends & (self.ends - 1));
        Some(value)
    }

    #[inline(always)]
    fn unusual(&mut self) -> Result<(bool, u64), Flaw> {
        let (negative, bits, end) = signed_or_long(self.text, self.at())?;
        *self = Self::new(self.text, end);
        Ok((negative, bits))
    }
}

/// Checks the syntax of a whole window at once, so that each field only has to be converted.
#[inline(always)]
fn plain_field_ends(window: &[u8; WINDOW_AND_WORD]) -> u64 {
    let (mut non_digits, mut colons) = (0, 0);
    for (index, bytes) in window[..WINDOW].as_chunks().0.iter().enumerate() {
        non_digits |= non_digit_bits(bytes) << (16 * index);
        colons |= colon_bits(bytes) << (16 * index);
    }
    // What follows anything but a colon is no field, and an empty field is not plain.
    let irregular = ((non_digits | 1) & !colons) << 1 | non_digits & non_digits << 1;
    non_digits & !1 & irregular.wrapping_sub(1) & !irregular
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

/// Where the line after the one that holds `at` begins.
pub(crate) fn next_line(text: &[u8], at: usize) -> usize {
    memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |newline| at + newline + 1)
}

#[cold]
fn untidy_end_of_line(text: &[u8], at: usize) -> Result<usize, Flaw> {
    let next = next_line(text, at);
    match text[at..next].trim_ascii() {
        [] => Ok(next),
        [b':', ..] => Err(Flaw::TooManyFields),
        _ => Err(Flaw::NotAnInteger),
    }
}
