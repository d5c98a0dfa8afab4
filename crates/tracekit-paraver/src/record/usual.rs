//! A short cut through the lines that make up nearly all of a trace: plain numbers, and a thread that has come before.
//!
//! It gives up at anything else, and the full parser starts the line again. Having no way back from rare cases keeps
//! its state in registers, and a window of fixed size spares it bounds checks. That saves a third of the instructions.

use tracekit_core::LocationId;

use super::digits::{common_prefix, long_value_of, non_digit_bits, short_value_of, value_of};
use super::header::{Header, Object, Thread};
use super::number::Fields;
use super::{Endpoint, Pair, Record};

/// Digits are converted from their end, sixteen bytes at a time.
const BEHIND: usize = 16;
/// Where fields are looked for.
const SPAN: usize = 64;
/// It also has room for the line after a state.
pub(super) const AHEAD: usize = 2 * SPAN;

/// The state whose line begins at `at`, and where the next line begins.
#[inline(always)]
pub(super) fn state(text: &[u8], at: usize, threads: &mut Threads<'_>) -> Option<(Record<'static>, usize)> {
    let mut line = Window::after_kind(text, at)?;
    let thread = line.thread(threads)?;
    let begin = line.time(threads.header)?;
    let head_bytes = line.next;
    let (end, state) = (line.time(threads.header)?, line.short(b'\n')?);
    // Past the block's end, the text is that of some other block.
    let event = if line.at() + super::PADDING < text.len() { line.lone_event(head_bytes) } else { None };
    Some((Record::State { thread, begin, end: Some(end), state, event }, line.at()))
}

/// The thread and time of a line of events, and its pairs.
#[inline(always)]
pub(super) fn events<'a>(text: &'a [u8], at: usize, threads: &mut Threads<'_>) -> Option<(Thread, u64, Fields<'a>)> {
    let mut line = Window::after_kind(text, at)?;
    let (thread, time) = (line.thread(threads)?, line.time(threads.header)?);
    Some((thread, time, Fields::new(text, line.at() - 1)))
}

/// The message whose line begins at `at`, and where the next line begins.
#[inline(always)]
pub(super) fn message(text: &[u8], at: usize, threads: &mut Threads<'_>) -> Option<(Record<'static>, usize)> {
    let mut line = Window::after_kind(text, at)?;
    let send = line.endpoint(threads)?;
    let mut line = Window::new(text, line.at())?;
    let receive = line.endpoint(threads)?;
    let (size, tag) = (line.long(b':')? as i64, line.long(b'\n')? as i64);
    Some((Record::Message { send, receive, size, tag }, line.at()))
}

/// The text from the start of a field.
struct Window<'a> {
    bytes: &'a [u8; BEHIND + AHEAD],
    start: usize,
    /// Where the next field begins, from the start.
    next: usize,
    /// A bit for each byte from there on that is no digit.
    ends: u64,
}

impl<'a> Window<'a> {
    #[inline(always)]
    fn after_kind(text: &'a [u8], at: usize) -> Option<Self> {
        Self::new(text, at + 2).filter(|window| window.bytes[BEHIND - 1] == b':')
    }

    #[inline(always)]
    fn new(text: &'a [u8], start: usize) -> Option<Self> {
        let bytes: &[u8; BEHIND + AHEAD] = text.get(start.checked_sub(BEHIND)?..)?.first_chunk()?;
        let mut ends = 0;
        for (index, part) in bytes[BEHIND..BEHIND + SPAN].as_chunks().0.iter().enumerate() {
            ends |= non_digit_bits(part) << (16 * index);
        }
        Some(Self { bytes, start, next: 0, ends })
    }

    /// Where the next field begins in the text.
    #[inline(always)]
    fn at(&self) -> usize {
        self.start + self.next
    }

    #[inline(always)]
    fn bytes_at<const COUNT: usize>(&self, offset: usize) -> &'a [u8; COUNT] {
        &self.bytes[BEHIND + offset..].as_chunks().0[0]
    }

    #[inline(always)]
    fn bytes_before<const COUNT: usize>(&self, offset: usize) -> &'a [u8; COUNT] {
        &self.bytes[BEHIND + offset - COUNT..].as_chunks().0[0]
    }

    /// Moves past the next byte that is no digit, and says where it is.
    #[inline(always)]
    fn pass_end(&mut self) -> usize {
        let end = self.ends.trailing_zeros() as usize;
        self.ends &= self.ends.wrapping_sub(1);
        self.next = end + 1;
        end
    }

    /// Moves past a field, and says where its digits end and how many they are.
    #[inline(always)]
    fn pass_field(&mut self, most_digits: usize, terminator: u8) -> Option<(usize, usize)> {
        let first = self.next;
        let end = self.pass_end();
        let count = end.wrapping_sub(first);
        ((1..=most_digits).contains(&count) && self.bytes[BEHIND + end] == terminator).then_some((end, count))
    }

    #[inline(always)]
    fn short(&mut self, terminator: u8) -> Option<u32> {
        let (end, count) = self.pass_field(4, terminator)?;
        Some(short_value_of(self.bytes_at(end - count), count))
    }

    #[inline(always)]
    fn long(&mut self, terminator: u8) -> Option<u64> {
        let (end, count) = self.pass_field(16, terminator)?;
        Some(long_value_of(self.bytes_before(end), count))
    }

    #[inline(always)]
    fn time(&mut self, header: &Header) -> Option<u64> {
        header.nanoseconds(self.long(b':')?).ok()
    }

    /// The window's first four fields.
    #[inline(always)]
    fn thread(&mut self, threads: &mut Threads<'_>) -> Option<Thread> {
        for _ in 0..4 {
            self.pass_end();
        }
        let mask = *Spelling::MASKS.get(self.next)?;
        threads.find(Spelling(u128::from_le_bytes(*self.bytes_at(0)) & mask))
    }

    #[inline(always)]
    fn endpoint(&mut self, threads: &mut Threads<'_>) -> Option<Endpoint> {
        let thread = self.thread(threads)?;
        Some(Endpoint { thread, logical: self.time(threads.header)?, physical: self.time(threads.header)? })
    }

    /// Moves past the next line, if it repeats the window's first `head_bytes` and has one short pair: a type of eight
    /// digits, as all of Extrae's are, and a value of up to four.
    #[inline(always)]
    fn lone_event(&mut self, head_bytes: usize) -> Option<Pair> {
        const DIGITS_AND_COLON: usize = 9;
        let head = self.next + 2;
        if self.bytes_at(self.next) != b"2:" || common_prefix(self.bytes_at(0), self.bytes_at(head)) < head_bytes {
            return None;
        }
        let pair: &[u8; 16] = self.bytes_at(head + head_bytes);
        let non_digits = non_digit_bits(pair);
        let count = (non_digits >> DIGITS_AND_COLON).trailing_zeros() as usize;
        let is_shaped = non_digits as u8 == 0 && pair[8] == b':' && (1..=4).contains(&count);
        if !is_shaped || pair[DIGITS_AND_COLON + count] != b'\n' {
            return None;
        }
        self.next = head + head_bytes + DIGITS_AND_COLON + count + 1;
        let event_type = value_of(u64::from_le_bytes(pair.as_chunks().0[0]) & 0x0F0F_0F0F_0F0F_0F0F) as u32;
        let value = short_value_of(&pair[DIGITS_AND_COLON..].as_chunks().0[0], count);
        Some(Pair { event_type, negative: false, bits: value.into() })
    }
}

/// The text of a processor and a thread with their colons, such as `3:1:3:1:`, and then zeros.
#[derive(Clone, Copy, Eq, PartialEq)]
struct Spelling(u128);

impl Spelling {
    /// By the length of the text.
    const MASKS: [u128; 17] = {
        let (mut masks, mut bytes) = ([u128::MAX; 17], 0);
        while bytes < 16 {
            masks[bytes] = (1 << (8 * bytes)) - 1;
            bytes += 1;
        }
        masks
    };
    /// No text has it, since at most four of a spelling's bytes are not digits.
    const NONE: Self = Self(u128::MAX);

    #[inline(always)]
    fn slot(self) -> usize {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let folded = self.0 as u64 ^ ((self.0 >> 64) as u64).rotate_left(4);
        (folded.wrapping_mul(GOLDEN_RATIO) >> (64 - SLOTS.ilog2())) as usize
    }
}

const SLOTS: usize = 1024;

/// The threads that were named last, so that their numbers are converted and looked up only once.
pub(super) struct Threads<'a> {
    pub(super) header: &'a Header,
    known: Box<[(Spelling, Thread); SLOTS]>,
}

impl<'a> Threads<'a> {
    pub(super) fn new(header: &'a Header) -> Self {
        Self { header, known: Box::new([(Spelling::NONE, Thread { rank: 0, location: LocationId(0) }); SLOTS]) }
    }

    #[inline(always)]
    fn find(&mut self, spelling: Spelling) -> Option<Thread> {
        let (known, thread) = self.known[spelling.slot()];
        if known == spelling { Some(thread) } else { self.learn(spelling) }
    }

    #[cold]
    fn learn(&mut self, spelling: Spelling) -> Option<Thread> {
        let mut text = [0; BEHIND + AHEAD];
        text[BEHIND..][..size_of::<Spelling>()].copy_from_slice(&spelling.0.to_le_bytes());
        let mut fields = Window::new(&text, BEHIND)?;
        let _cpu = fields.long(b':')?;
        let object = Object { application: fields.long(b':')?, task: fields.long(b':')?, thread: fields.long(b':')? };
        let thread = self.header.locate(object).ok()?;
        self.known[spelling.slot()] = (spelling, thread);
        Some(thread)
    }
}
