//! From a line of the body to its record.

use super::header::{self, Header, Object};
use super::number::Fields;
use super::usual::{self, Threads};
use super::{Endpoint, Flaw, Millions, Pair, Record, next_line};

pub(crate) struct Parser<'a> {
    threads: Threads<'a>,
    unread: Millions,
    /// Working space.
    pairs: Vec<Pair>,
}

impl<'a> Parser<'a> {
    /// Pairs with `unread` types are checked but may be left out, which spares most of the conversions on a line with
    /// counters and callers.
    pub(crate) fn new(header: &'a Header, unread: Millions) -> Self {
        Self { threads: Threads::new(header), unread, pairs: Vec::new() }
    }

    /// Parses the line that begins at `at`, and hands `then` the record and where the next line begins. Each usual
    /// kind has a call of its own, so that once they are inlined no such record is ever put together in memory.
    ///
    /// `text` must end with a newline and then [`super::PADDING`].
    #[inline(always)]
    pub(crate) fn parse<T, E: From<Flaw>>(
        &mut self,
        text: &[u8],
        at: usize,
        mut then: impl FnMut(Record<'_>, usize) -> Result<T, E>,
    ) -> Result<T, E> {
        match text[at] {
            b'1' if let Some((record, next)) = usual::state(text, at, &mut self.threads) => then(record, next),
            b'2' if let Some((thread, time, fields)) = usual::events(text, at, &mut self.threads) => {
                let next = self.read_pairs(fields)?;
                then(Record::Events { thread, time, pairs: &self.pairs }, next)
            }
            b'3' if let Some((record, next)) = usual::message(text, at, &mut self.threads) => then(record, next),
            _ => {
                let (record, next) = self.parse_any(text, at)?;
                then(record, next)
            }
        }
    }

    /// Returns where the next line begins.
    #[inline(always)]
    fn read_pairs(&mut self, mut fields: Fields<'_>) -> Result<usize, Flaw> {
        self.pairs.clear();
        loop {
            let (event_type, (negative, bits)) = (fields.event_type()?, fields.integer()?);
            self.pairs.push(Pair { event_type, negative, bits });
            let has_more = if self.unread.is_empty() { fields.has_more() } else { fields.skip_pairs(self.unread) };
            if !has_more {
                return fields.end_of_line();
            }
        }
    }

    /// A flaw of syntax is reported before a thread or a time that does not fit the header.
    #[inline(never)]
    fn parse_any(&mut self, text: &[u8], at: usize) -> Result<(Record<'_>, usize), Flaw> {
        let header = self.threads.header;
        let mut fields = Fields::new(text, at + 1);
        match (text[at], text[at + 1]) {
            (b'1', _) => parse_state(fields, header),
            (b'2', _) => {
                let (object, time) = (object(&mut fields)?, fields.unsigned()?);
                let next = self.read_pairs(fields)?;
                let (thread, time) = (header.locate(object)?, header.nanoseconds(time)?);
                Ok((Record::Events { thread, time, pairs: &self.pairs }, next))
            }
            (b'3', _) => parse_message(fields, header),
            (b'4', b':') => parse_collective(fields, header),
            _ => {
                let next = next_line(text, at);
                Ok((parse_other(text[at..next].trim_ascii_end())?, next))
            }
        }
    }
}

fn parse_state(mut fields: Fields<'_>, header: &Header) -> Result<(Record<'static>, usize), Flaw> {
    let (object, begin) = (object(&mut fields)?, fields.unsigned()?);
    let end = match fields.integer()? {
        (false, end) => Some(end),
        (true, u64::MAX) => None,
        (true, _) => return Err(Flaw::OutOfRange),
    };
    let (state, next) = (fields.small()?, fields.end_of_line()?);
    let (thread, begin) = (header.locate(object)?, header.nanoseconds(begin)?);
    let end = end.map(|end| header.nanoseconds(end)).transpose()?;
    Ok((Record::State { thread, begin, end, state, event: None }, next))
}

fn parse_message(mut fields: Fields<'_>, header: &Header) -> Result<(Record<'static>, usize), Flaw> {
    let (sender, sent) = (object(&mut fields)?, [fields.unsigned()?, fields.unsigned()?]);
    let (receiver, received) = (object(&mut fields)?, [fields.unsigned()?, fields.unsigned()?]);
    let (size, tag, next) = (fields.integer()?.1 as i64, fields.integer()?.1 as i64, fields.end_of_line()?);
    let (sender, receiver) = (header.locate(sender)?, header.locate(receiver)?);
    let endpoint = |thread, [logical, physical]: [u64; 2]| {
        Ok(Endpoint { thread, logical: header.nanoseconds(logical)?, physical: header.nanoseconds(physical)? })
    };
    Ok((Record::Message { send: endpoint(sender, sent)?, receive: endpoint(receiver, received)?, size, tag }, next))
}

fn parse_collective(mut fields: Fields<'_>, header: &Header) -> Result<(Record<'static>, usize), Flaw> {
    let (object, time, communicator) = (object(&mut fields)?, fields.unsigned()?, fields.integer()?.1);
    let (sent, received, operation) = (fields.unsigned()?, fields.unsigned()?, fields.unsigned()?);
    let _root = fields.integer()?;
    let next = fields.end_of_line()?;
    let (thread, time) = (header.locate(object)?, header.nanoseconds(time)?);
    Ok((Record::Collective { thread, time, communicator, sent, received, operation }, next))
}

fn parse_other(line: &[u8]) -> Result<Record<'static>, Flaw> {
    match line {
        [] => Ok(Record::Blank),
        [b'#', ..] if line.contains(&0) || header::holds_magic(line.get(..10).unwrap_or(line)) => Err(Flaw::Kind),
        [b'#', ..] => Ok(Record::Comment),
        [b'c' | b'C' | b'i' | b'I', b':', ..] => Ok(Record::LateCommunicator),
        _ => Err(Flaw::Kind),
    }
}

fn object(fields: &mut Fields<'_>) -> Result<Object, Flaw> {
    let _cpu = fields.unsigned()?;
    Ok(Object { application: fields.unsigned()?, task: fields.unsigned()?, thread: fields.unsigned()? })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tracekit_core::LocationId;

    use super::*;
    use crate::record::PADDING;
    use crate::record::header::Thread;

    /// The short cut does not apply to the first bytes of a text.
    const BEFORE: &str = "# the line before\n";

    fn header() -> Header {
        Header::parse("#Paraver (01/01/26 at 00:00):99_ns:1(1):1:2(1:1,12:1)", 100).unwrap()
    }

    fn padded(line: &str) -> Vec<u8> {
        [BEFORE.as_bytes(), line.as_bytes(), b"\n", &[0; PADDING]].concat()
    }

    /// What `look` makes of the record, and how many bytes it took.
    fn parsed<T>(line: &str, unread: Millions, look: impl Fn(Record<'_>) -> T) -> Result<(T, usize), Flaw> {
        let then = |record: Record<'_>, next| Ok((look(record), next - BEFORE.len()));
        Parser::new(&header(), unread).parse(&padded(line), BEFORE.len(), then)
    }

    fn any_length() -> impl Strategy<Value = u64> {
        (any::<u64>(), 0..64_u32).prop_map(|(bits, shift)| bits >> shift)
    }

    fn any_line() -> impl Strategy<Value = String> {
        let thread =
            || (any_length(), 1..=2, 1..=12).prop_map(|(cpu, task, thread)| format!("{}:1:{task}:{thread}", cpu >> 40));
        (0..3, thread(), thread(), prop::array::uniform6(any_length())).prop_map(|(kind, from, to, numbers)| {
            let [a, b, c, d, e, f] = numbers.map(|number| number >> 8);
            match kind {
                0 => format!("1:{from}:{a}:{b}:{}", c >> 36),
                1 => format!("2:{from}:{a}:{}:{c}", b >> 24),
                _ => format!("3:{from}:{a}:{b}:{to}:{c}:{d}:{e}:{f}"),
            }
        })
    }

    proptest! {
        #![proptest_config(tracekit_testkit::proptest_config(512))]

        #[test]
        fn numbers_of_every_length_and_sign_parse(time in any_length(), value in any_length(), negative: bool) {
            let time = time >> 2;
            let negative = negative && (1..=1 << 63).contains(&value);
            let line = format!("2:0:1:2:3:{time}:7:{}{value}", if negative { "-" } else { "" });
            let pairs = [Pair { event_type: 7, negative, bits: if negative { value.wrapping_neg() } else { value } }];
            let expected = Record::Events { thread: Thread { rank: 1, location: LocationId(3) }, time, pairs: &pairs };
            prop_assert_eq!(parsed(&line, Millions::default(), |record| record == expected), Ok((true, line.len() + 1)));
        }

        #[test]
        fn the_short_cut_agrees_with_the_full_parser_on_sound_and_spoilt_lines(
            lines in prop::collection::vec((any_line(), 0..150_usize, prop::sample::select(&b"0:-. \r\n\0"[..])), 20),
        ) {
            let header = header();
            let mut parser = Parser::new(&header, Millions::default());
            for (line, place, byte) in lines {
                let mut text = padded(&line);
                if place < line.len() {
                    text[BEFORE.len() + place] = byte;
                }
                let quick = parser.parse(&text, BEFORE.len(), |record, next| Ok(format!("{:?}", (record, next))));
                prop_assert_eq!(quick, parser.parse_any(&text, BEFORE.len()).map(|found| format!("{found:?}")));
            }
        }
    }

    #[test]
    fn a_state_takes_the_next_line_only_if_that_is_one_short_pair_of_its_thread_and_time() {
        for (line, value) in [
            ("2:0:1:1:1:10:50000001:0", Some(0)),
            ("2:0:1:1:1:10:50000001:9876", Some(9876)),
            ("2:0:1:1:1:10:50000001:98765", None),
            ("2:0:1:1:1:10:50000001:", None),
            ("2:0:1:1:1:10:50000001:-3", None),
            ("2:0:1:1:1:10:50000001:3:7:1", None),
            ("2:0:1:1:1:10:5000:001:3", None),
            ("2:0:1:1:1:100:5000001:3", None),
            ("2:0:1:2:1:10:50000001:3", None),
        ] {
            let lines = format!("1:0:1:1:1:10:20:1\n{line}");
            let found = parsed(&lines, Millions::default(), |record| match record {
                Record::State { event, .. } => event,
                _ => panic!("{record:?} is no state"),
            });
            let pair = value.map(|bits| Pair { event_type: 50_000_001, negative: false, bits });
            assert_eq!(found, Ok((pair, if value.is_some() { lines.len() + 1 } else { 18 })), "{line}");
        }
    }

    #[test]
    fn unread_pairs_are_left_out_and_still_checked() {
        let mut unread = Millions::default();
        unread.insert(42);
        let types = |pairs: &str| {
            let found = parsed(&format!("2:0:1:1:1:5:7:1{pairs}"), unread, |record| match record {
                Record::Events { pairs, .. } => pairs.iter().map(|pair| pair.event_type).collect::<Vec<_>>(),
                _ => panic!("{record:?} has no pairs"),
            });
            found.map(|(types, _)| types)
        };
        let counters = ":42000050:123456".repeat(20);
        assert_eq!(types(&format!("{counters}:43000000:1:420:1{counters}")), Ok(vec![7, 43_000_000, 420]));
        assert_eq!(types(&format!("{counters}:42000050")), Err(Flaw::TooFewFields));
        assert_eq!(types(":42000050:1.5"), Err(Flaw::NotAnInteger));
        assert_eq!(types(":42000050:18446744073709551616"), Err(Flaw::OutOfRange));
    }

    #[test]
    fn each_flaw_is_named() {
        for (line, flaw) in [
            ("1:0:1:1:1:0:5", Flaw::TooFewFields),
            ("2:0:1:1:1:0:5:", Flaw::TooFewFields),
            ("1:0:1:1:1:0:5:1:1", Flaw::TooManyFields),
            ("2:0:1:1:1:0:5:2.5", Flaw::NotAnInteger),
            ("2:0:1:1:1:0:5:18446744073709551616", Flaw::OutOfRange),
            ("2:0:1:1:1:0:4294967296:1", Flaw::OutOfRange),
            ("1:0:1:1:2:0:5:1", Flaw::UnknownThread),
            ("5:0:1:1:1", Flaw::Kind),
        ] {
            assert_eq!(parsed(line, Millions::default(), |_| ()), Err(flaw), "{line}");
        }
    }
}
