//! From rows to the text of the `.prv`.

use tracekit_core::Definitions;
use tracekit_core::spool::{self, InOrder};

use super::numbering::Numbering;
use super::rows::{self, Head};

/// The longest text of a row without its pairs, or of one pair, fits a [`Text`].
const WINDOW: usize = 256 + SNIPPET;
const SNIPPET: usize = 32;

/// Short text that is copied at a fixed size, which is much faster than at its own length.
#[derive(Clone, Copy)]
struct Snippet {
    bytes: [u8; SNIPPET],
    length: u8,
}

impl Snippet {
    /// With numbers within the limits, neither a thread's fields nor two pairs are too long.
    fn new(text: &str) -> Self {
        let mut bytes = [0; SNIPPET];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Self { bytes, length: text.len() as u8 }
    }
}

pub(super) struct Formatter {
    /// `:cpu:application:task:thread:`, by location.
    threads: Vec<Snippet>,
    texts: Vec<Snippet>,
    /// The end of a state's line, by state.
    states: [Snippet; 256],
}

impl Formatter {
    pub(super) fn new(definitions: &Definitions, numbering: &Numbering) -> Self {
        let threads = (definitions.locations.iter().zip(&numbering.cpus))
            .map(|(location, cpu)| Snippet::new(&format!(":{cpu}:1:{}:{}:", location.rank + 1, location.thread + 1)));
        let texts = numbering.texts.iter().map(|text| Snippet::new(text)).collect();
        let states = std::array::from_fn(|state| Snippet::new(&format!(":{state}\n")));
        Self { threads: threads.collect(), texts, states }
    }

    /// Puts the lines into `buffer` from `at`, and returns where they end.
    #[inline(never)]
    pub(super) fn format(&self, rows: InOrder<'_>, buffer: &mut Vec<u8>, mut at: usize) -> usize {
        let mut times = Times::default();
        for row in rows {
            let mut text = Text::at(buffer, at);
            let pairs = self.format_row(row, &mut times, &mut text);
            // Each part ends with a newline, which the next part overwrites.
            at += usize::from(text.byte(b'\n').length);
            for &[event_type, bits] in pairs {
                let mut text = Text::at(buffer, at - 1);
                text.field(event_type & u64::from(u32::MAX)).signed(event_type >> 32 != 0, bits);
                at += usize::from(text.byte(b'\n').length) - 1;
            }
        }
        at
    }

    /// Returns the pairs that are still to be written.
    #[inline(always)]
    fn format_row<'r>(&self, row: &'r [u64], times: &mut Times, text: &mut Text<'_>) -> &'r [[u64; 2]] {
        let (thread, time) = (&self.threads[spool::small(row[1]) as usize], times.digits(row[0]));
        match spool::kind(row[1]) {
            rows::EVENTS => {
                let head = Head(row[2]);
                if head.state_length() > 0 {
                    text.byte(b'1').snippet(thread).digits(time).byte(b':');
                    text.digits(times.digits(row[0] + head.state_length())).snippet(&self.states[head.state()]);
                }
                text.byte(b'2').snippet(thread).digits(time).snippet(&self.texts[head.text() as usize]);
                return row[3..].as_chunks().0;
            }
            rows::STATE => drop(text.byte(b'1').snippet(thread).digits(time).field(row[2]).field(row[3])),
            _ => {
                text.byte(b'3').snippet(thread).digits(time).byte(b':').digits(times.digits(row[2]));
                text.snippet(&self.threads[row[3] as usize]).digits(times.digits(row[4])).byte(b':');
                text.digits(times.digits(row[5])).field(row[6]).signed((row[7] as i64) < 0, row[7]);
            }
        }
        &[]
    }
}

const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = 0x3030_3030_3030_3030;

/// A number ready to write: its leading one to eight digits, then up to two groups of eight.
#[derive(Clone, Copy, Default)]
struct Digits {
    leading: u64,
    leading_count: u8,
    groups: [u64; 2],
    group_count: u8,
}

impl Digits {
    #[inline(always)]
    fn of(value: u64) -> Self {
        let (leading, groups, group_count) = if value < EIGHT_DIGITS {
            (value, [0; 2], 0)
        } else if value < EIGHT_DIGITS * EIGHT_DIGITS {
            (value / EIGHT_DIGITS, [spread(value % EIGHT_DIGITS), 0], 1)
        } else {
            let groups = [spread(value / EIGHT_DIGITS % EIGHT_DIGITS), spread(value % EIGHT_DIGITS)];
            (value / EIGHT_DIGITS / EIGHT_DIGITS, groups, 2)
        };
        let leading = spread(leading);
        // The last digit is written even if it is a zero.
        let zeros = (leading | 1 << 56).trailing_zeros() / 8;
        Self { leading: leading >> (8 * zeros), leading_count: 8 - zeros as u8, groups, group_count }
    }
}

/// Times that are close share all but their last eight digits.
#[derive(Default)]
struct Times {
    /// The multiple of 10^8 that `digits` stand for, if they have one group.
    base: u64,
    digits: Digits,
}

impl Times {
    #[inline(always)]
    fn digits(&mut self, time: u64) -> Digits {
        let low = time.wrapping_sub(self.base);
        if low < EIGHT_DIGITS && self.digits.group_count == 1 {
            return Digits { groups: [spread(low), 0], group_count: 1, ..self.digits };
        }
        (self.base, self.digits) = (time - time % EIGHT_DIGITS, Digits::of(time));
        self.digits
    }
}

/// The eight digits of a number below 10^8, one a byte, with the most significant in the lowest. It halves the
/// number three times, dividing every part at once by multiplying with a reciprocal.
#[inline(always)]
fn spread(value: u64) -> u64 {
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | (pairs - tens * 10) << 8
}

/// Up to 255 bytes of text. A length of one byte needs no bounds checks in a window of fixed size.
struct Text<'a> {
    window: &'a mut [u8; WINDOW],
    length: u8,
}

impl<'a> Text<'a> {
    #[inline(always)]
    fn at(buffer: &'a mut Vec<u8>, at: usize) -> Self {
        if buffer.len() < at + WINDOW {
            buffer.resize(at + at / 4 + WINDOW, 0);
        }
        Self { window: &mut buffer[at..at + WINDOW].as_chunks_mut().0[0], length: 0 }
    }

    /// Writes all of `bytes`, and keeps the first `length`.
    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: &[u8; N], length: u8) -> &mut Self {
        self.window[self.length.into()..][..N].copy_from_slice(bytes);
        self.length += length;
        self
    }

    #[inline(always)]
    fn byte(&mut self, byte: u8) -> &mut Self {
        self.put(&[byte], 1)
    }

    #[inline(always)]
    fn snippet(&mut self, snippet: &Snippet) -> &mut Self {
        self.put(&snippet.bytes, snippet.length)
    }

    #[inline(always)]
    fn digits(&mut self, digits: Digits) -> &mut Self {
        self.put(&(digits.leading | ZEROS).to_le_bytes(), digits.leading_count);
        if digits.group_count > 0 {
            self.put(&(digits.groups[0] | ZEROS).to_le_bytes(), 8);
        }
        if digits.group_count > 1 {
            self.put(&(digits.groups[1] | ZEROS).to_le_bytes(), 8);
        }
        self
    }

    #[inline(always)]
    fn field(&mut self, value: u64) -> &mut Self {
        self.byte(b':').digits(Digits::of(value))
    }

    #[inline(always)]
    fn signed(&mut self, negative: bool, bits: u64) -> &mut Self {
        self.put(b":-", 1 + u8::from(negative)).digits(Digits::of(if negative { bits.wrapping_neg() } else { bits }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_the_standard_library_writes_them() {
        let around_powers = (0..20).flat_map(|power| [10_u64.pow(power) - 1, 10_u64.pow(power), 10_u64.pow(power) + 1]);
        let mut times = Times::default();
        for value in around_powers.chain((0..10_000).map(|four| four * 10_001)).chain([u64::MAX]) {
            let mut buffer = Vec::new();
            let length = Text::at(&mut buffer, 0).field(value).byte(b':').digits(times.digits(value)).length;
            assert_eq!(&buffer[..length.into()], format!(":{value}:{value}").as_bytes());
        }
    }
}
