//! From rows to the text of the `.prv`.

use tracekit_core::Definitions;
use tracekit_core::spool::{self, Records};

use super::numbering::Numbering;
use super::rows::{self, Head};

/// The longest text of a row without its pairs, and the excess that fixed-size copies write past it.
const ROW_BYTES: usize = 256;
/// The most text for each further word of a row.
const WORD_BYTES: usize = 24;

/// Short text that is copied at a fixed size, which is much faster than at its own length.
#[derive(Clone, Copy)]
struct Snippet {
    bytes: [u8; 31],
    length: u8,
}

impl Snippet {
    /// With numbers within the limits, neither a thread's fields nor two pairs are too long.
    fn new(text: &str) -> Self {
        let mut bytes = [0; 31];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Self { bytes, length: text.len() as u8 }
    }
}

pub(super) struct Formatter {
    /// `:cpu:application:task:thread`, by location.
    threads: Vec<Snippet>,
    texts: Vec<Snippet>,
}

impl Formatter {
    pub(super) fn new(definitions: &Definitions, numbering: &Numbering) -> Self {
        let threads = (definitions.locations.iter().zip(&numbering.cpus))
            .map(|(location, cpu)| Snippet::new(&format!(":{cpu}:1:{}:{}", location.rank + 1, location.thread + 1)));
        Self { threads: threads.collect(), texts: numbering.texts.iter().map(|text| Snippet::new(text)).collect() }
    }

    /// Puts the lines at the start of `buffer`, and returns their length.
    pub(super) fn format(&self, rows: Records<'_>, buffer: &mut Vec<u8>) -> usize {
        let mut at = 0;
        for row in rows {
            let needed = at + ROW_BYTES + WORD_BYTES * row.len();
            if buffer.len() < needed {
                buffer.resize(needed + needed / 4, 0);
            }
            let mut text = Text { buffer, at };
            self.format_row(row, &mut text);
            at = text.at;
        }
        at
    }

    #[inline(always)]
    fn format_row(&self, row: &[u64], text: &mut Text<'_>) {
        let (thread, time) = (&self.threads[spool::small(row[1]) as usize], Digits::of(row[0]));
        match spool::kind(row[1]) {
            rows::EVENTS => {
                let head = Head(row[2]);
                if head.state_length() > 0 {
                    text.byte(b'1').snippet(thread).digits(time);
                    text.field(row[0] + head.state_length()).field(head.state()).byte(b'\n');
                }
                text.byte(b'2').snippet(thread).digits(time).snippet(&self.texts[head.text() as usize]);
                for &[event_type, bits] in row[3..].as_chunks().0 {
                    text.field(event_type & u64::from(u32::MAX)).signed(event_type >> 32 != 0, bits);
                }
            }
            rows::STATE => drop(text.byte(b'1').snippet(thread).digits(time).field(row[2]).field(row[3])),
            _ => {
                text.byte(b'3').snippet(thread).digits(time).field(row[2]).snippet(&self.threads[row[3] as usize]);
                text.field(row[4]).field(row[5]).field(row[6]).signed((row[7] as i64) < 0, row[7]);
            }
        }
        text.byte(b'\n');
    }
}

const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = 0x3030_3030_3030_3030;

/// A number ready to write: its leading one to eight digits, then up to two groups of eight.
#[derive(Clone, Copy)]
struct Digits {
    leading: u64,
    leading_count: usize,
    groups: [u64; 2],
    group_count: usize,
}

impl Digits {
    #[inline(always)]
    fn of(value: u64) -> Self {
        let (leading, groups, group_count) = if value < EIGHT_DIGITS {
            (value, [0; 2], 0)
        } else if value < EIGHT_DIGITS * EIGHT_DIGITS {
            (value / EIGHT_DIGITS, [spread(value % EIGHT_DIGITS), 0], 1)
        } else {
            let groups = [value / EIGHT_DIGITS % EIGHT_DIGITS, value % EIGHT_DIGITS].map(spread);
            (value / EIGHT_DIGITS / EIGHT_DIGITS, groups, 2)
        };
        let leading = spread(leading);
        // The last digit is written even if it is a zero.
        let zeros = (leading | 1 << 56).trailing_zeros() as usize / 8;
        Self { leading: leading >> (8 * zeros), leading_count: 8 - zeros, groups, group_count }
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

struct Text<'a> {
    buffer: &'a mut [u8],
    at: usize,
}

impl Text<'_> {
    /// Writes all of `bytes`, and keeps the first `length`.
    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: &[u8; N], length: usize) -> &mut Self {
        self.buffer[self.at..self.at + N].copy_from_slice(bytes);
        self.at += length;
        self
    }

    #[inline(always)]
    fn byte(&mut self, byte: u8) -> &mut Self {
        self.put(&[byte], 1)
    }

    #[inline(always)]
    fn snippet(&mut self, snippet: &Snippet) -> &mut Self {
        self.put(&snippet.bytes, snippet.length.into())
    }

    #[inline(always)]
    fn digits(&mut self, digits: Digits) -> &mut Self {
        self.byte(b':').bare_digits(digits)
    }

    #[inline(always)]
    fn bare_digits(&mut self, digits: Digits) -> &mut Self {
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
        self.digits(Digits::of(value))
    }

    #[inline(always)]
    fn signed(&mut self, negative: bool, bits: u64) -> &mut Self {
        self.put(b":-", 1 + usize::from(negative)).bare_digits(Digits::of(if negative {
            bits.wrapping_neg()
        } else {
            bits
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_the_standard_library_writes_them() {
        let around_powers = (0..20).flat_map(|power| [10_u64.pow(power) - 1, 10_u64.pow(power), 10_u64.pow(power) + 1]);
        for value in around_powers.chain((0..10_000).map(|four| four * 10_001)).chain([u64::MAX]) {
            let mut buffer = [0; 64];
            let length = Text { buffer: &mut buffer, at: 0 }.field(value).at;
            assert_eq!(&buffer[..length], format!(":{value}").as_bytes());
        }
    }
}
