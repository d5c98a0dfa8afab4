//! Writing short text and numbers with few instructions.

/// The longest text of a row without its pairs, or of one pair, fits a [`Text`].
const WINDOW: usize = 256 + SNIPPET;
const SNIPPET: usize = super::texts::MOST_BYTES;

/// Short text that is copied at a fixed size, which is much faster than at its own length.
#[derive(Clone, Copy)]
pub(super) struct Snippet {
    bytes: [u8; SNIPPET],
    length: u8,
}

impl Snippet {
    /// With numbers within the limits, neither a thread's fields nor the text of a row is too long.
    pub(super) fn new(text: &str) -> Self {
        let mut bytes = [0; SNIPPET];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Self { bytes, length: text.len() as u8 }
    }
}

const FOUR: u64 = 10_000;
const EIGHT: u64 = FOUR * FOUR;

/// The four digits of each number, with the first in the lowest byte.
static FOUR_DIGITS: [u32; FOUR as usize] = {
    let (mut table, mut number) = ([0; FOUR as usize], 0);
    while number < FOUR as u32 {
        let digits = [number / 1000, number / 100 % 10, number / 10 % 10, number % 10];
        table[number as usize] = digits[0] | digits[1] << 8 | digits[2] << 16 | digits[3] << 24 | 0x3030_3030;
        number += 1;
    }
    table
};

/// Of a number below 10^8.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let (high, low) = (value as u32 / FOUR as u32, value as u32 % FOUR as u32);
    u64::from(FOUR_DIGITS[high as usize]) | u64::from(FOUR_DIGITS[low as usize]) << 32
}

/// The times that share all but their last eight digits. The first such span has none to share, and is no era.
pub(super) struct Era {
    start: u64,
    shared: [u8; 16],
    shared_length: u8,
}

impl Default for Era {
    /// Holds no time.
    fn default() -> Self {
        Self { start: u64::MAX - EIGHT, shared: [0; 16], shared_length: 0 }
    }
}

impl Era {
    #[inline(always)]
    pub(super) fn follow(&mut self, time: u64) {
        if time.wrapping_sub(self.start) >= EIGHT && time >= EIGHT {
            *self = Self::of(time);
        }
    }

    #[cold]
    fn of(time: u64) -> Self {
        let mut window = [0; WINDOW];
        let shared_length = Text { window: &mut window, length: 0 }.number(time / EIGHT).length;
        Self { start: time - time % EIGHT, shared: window.as_chunks().0[0], shared_length }
    }
}

/// Up to 255 bytes of text. A length of one byte needs no bounds checks in a window of fixed size.
pub(super) struct Text<'a> {
    window: &'a mut [u8; WINDOW],
    length: u8,
}

impl<'a> Text<'a> {
    #[inline(always)]
    pub(super) fn at(buffer: &'a mut Vec<u8>, at: usize) -> Self {
        if buffer.len() < at + WINDOW {
            buffer.resize(at + at / 4 + WINDOW, 0);
        }
        Self { window: &mut buffer[at..at + WINDOW].as_chunks_mut().0[0], length: 0 }
    }

    #[inline(always)]
    pub(super) fn length(&self) -> usize {
        self.length.into()
    }

    /// Writes all of `bytes`, and keeps the first `length`.
    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: &[u8; N], length: u8) -> &mut Self {
        self.window[self.length.into()..][..N].copy_from_slice(bytes);
        self.length += length;
        self
    }

    #[inline(always)]
    pub(super) fn byte(&mut self, byte: u8) -> &mut Self {
        self.put(&[byte], 1)
    }

    #[inline(always)]
    pub(super) fn snippet(&mut self, snippet: &Snippet) -> &mut Self {
        self.put(&snippet.bytes, snippet.length)
    }

    #[inline(always)]
    pub(super) fn time(&mut self, era: &Era, time: u64) -> &mut Self {
        match time.wrapping_sub(era.start) {
            rest @ ..EIGHT => self.put(&era.shared, era.shared_length).group(rest),
            _ => {
                self.length = number_out_of_line(self.window, self.length, time);
                self
            }
        }
    }

    #[inline(always)]
    pub(super) fn field(&mut self, value: u64) -> &mut Self {
        self.byte(b':').number(value)
    }

    #[inline(always)]
    pub(super) fn signed(&mut self, negative: bool, bits: u64) -> &mut Self {
        self.put(b":-", 1 + u8::from(negative)).number(if negative { bits.wrapping_neg() } else { bits })
    }

    #[inline(always)]
    fn number(&mut self, value: u64) -> &mut Self {
        const SIXTEEN: u64 = EIGHT * EIGHT;
        match value {
            ..EIGHT => self.first_group(value),
            EIGHT..SIXTEEN => self.first_group(value / EIGHT).group(value % EIGHT),
            _ => self.first_group(value / SIXTEEN).group(value / EIGHT % EIGHT).group(value % EIGHT),
        }
    }

    #[inline(always)]
    fn first_group(&mut self, value: u64) -> &mut Self {
        let digits = eight_digits(value);
        // The last digit is written even if it is a zero.
        let zeros = (digits & 0x0F0F_0F0F_0F0F_0F0F | 1 << 56).trailing_zeros() / 8;
        self.put(&(digits >> (8 * zeros)).to_le_bytes(), 8 - zeros as u8)
    }

    #[inline(always)]
    fn group(&mut self, value: u64) -> &mut Self {
        self.put(&eight_digits(value).to_le_bytes(), 8)
    }
}

/// Takes and returns the text's length, which can so stay in a register.
#[inline(never)]
fn number_out_of_line(window: &mut [u8; WINDOW], length: u8, value: u64) -> u8 {
    Text { window, length }.number(value).length
}

#[cfg(test)]
mod tests {
    use tracekit_core::limits::TIME_NS;

    use super::*;

    #[test]
    fn numbers_are_written_as_the_standard_library_writes_them() {
        let around_powers = (0..20).flat_map(|power| [10_u64.pow(power) - 1, 10_u64.pow(power), 10_u64.pow(power) + 1]);
        let mut era = Era::default();
        for value in around_powers.chain((0..30_000).map(|four| four * 10_001)).chain([u64::MAX]) {
            let (time, mut buffer) = (value.min(TIME_NS), Vec::new());
            let mut text = Text::at(&mut buffer, 0);
            text.field(value).byte(b':').time(&era, time);
            era.follow(time);
            let length = text.byte(b':').time(&era, time).length();
            assert_eq!(&buffer[..length], format!(":{value}:{time}:{time}").as_bytes());
        }
    }
}
