//! The native content of the three files, and its syntax.

mod flaw;
pub(crate) mod header;
mod number;
pub(crate) mod pcf;
pub(crate) mod remarks;
pub(crate) mod row;

use std::ops::Range;

pub(crate) use flaw::Flaw;
use header::Object;
use number::Fields;
pub(crate) use number::{Millions, PADDING, next_line};

/// A type with its value, which may be anywhere in the signed or the unsigned 64-bit range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pair {
    pub(crate) event_type: u32,
    pub(crate) negative: bool,
    pub(crate) bits: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Endpoint {
    pub(crate) object: Object,
    pub(crate) logical: u64,
    pub(crate) physical: u64,
}

/// One line of the body. Times are in the header's unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Record<'a> {
    /// `end` is `None` for a state left open with -1.
    State {
        object: Object,
        begin: u64,
        end: Option<u64>,
        state: u32,
        /// The whole of the next line, where that is one value below 10,000 at the same thread and time. Without
        /// counters most lines come in such couples, and the second need not be parsed again.
        event: Option<Pair>,
    },
    Events {
        object: Object,
        time: u64,
        pairs: &'a [Pair],
    },
    Message {
        send: Endpoint,
        receive: Endpoint,
        size: i64,
        tag: i64,
    },
    /// The obsolete kind 4.
    Collective {
        object: Object,
        time: u64,
        communicator: u64,
        sent: u64,
        received: u64,
        operation: u64,
    },
    /// A communicator line after the first record, where Paraver ignores it.
    LateCommunicator,
    Comment,
    Blank,
}

/// Parses the line that begins at `at`, and hands `then` the record and where the next line begins. Each kind has a
/// call of its own, so that once they are inlined no record is ever put together in memory.
///
/// `text` must end with a newline and then [`PADDING`]. `pairs` is working space. Those with `unread` types are checked
/// but may be left out, which spares most of the conversions on a line with counters and callers.
#[inline(always)]
pub(crate) fn parse<T, E: From<Flaw>>(
    text: &[u8],
    at: usize,
    unread: Millions,
    pairs: &mut Vec<Pair>,
    mut then: impl FnMut(Record<'_>, usize) -> Result<T, E>,
) -> Result<T, E> {
    let mut fields = Fields::new(text, at + 1);
    match text[at] {
        b'1' => {
            let (object, begin) = (object(&mut fields)?, fields.unsigned()?);
            let head = at + 1..fields.at();
            let end = match fields.integer()? {
                (false, end) => Some(end),
                (true, u64::MAX) => None,
                (true, _) => return Err(Flaw::OutOfRange.into()),
            };
            let (state, next) = (fields.small()?, fields.end_of_line()?);
            let (event, next) = lone_event(text, head, next).map_or((None, next), |(pair, next)| (Some(pair), next));
            then(Record::State { object, begin, end, state, event }, next)
        }
        b'2' => {
            let (object, time) = (object(&mut fields)?, fields.unsigned()?);
            pairs.clear();
            loop {
                let (event_type, (negative, bits)) = (fields.event_type()?, fields.integer()?);
                pairs.push(Pair { event_type, negative, bits });
                let has_more = if unread.is_empty() { fields.has_more() } else { fields.skip_pairs(unread) };
                if !has_more {
                    break then(Record::Events { object, time, pairs }, fields.end_of_line()?);
                }
            }
        }
        b'3' => {
            let (send, receive) = (endpoint(&mut fields)?, endpoint(&mut fields)?);
            let (size, tag) = (fields.integer()?.1 as i64, fields.integer()?.1 as i64);
            then(Record::Message { send, receive, size, tag }, fields.end_of_line()?)
        }
        _ => {
            let (record, next) = parse_rare(text, at)?;
            then(record, next)
        }
    }
}

/// The pair of the line at `at`, and where the next line begins, if it repeats the thread and time at `head`.
#[inline(always)]
fn lone_event(text: &[u8], head: Range<usize>, at: usize) -> Option<(Pair, usize)> {
    let follows = at + PADDING < text.len() && text[at] == b'2';
    if !follows || !text[at - 2].is_ascii_digit() || number::common_prefix(text, head.start, at + 1)? < head.len() {
        return None;
    }
    let (event_type, value, next) = number::last_short_pair(text, at + 1 + head.len())?;
    Some((Pair { event_type, negative: false, bits: value.into() }, next))
}

#[cold]
fn parse_rare(text: &[u8], at: usize) -> Result<(Record<'static>, usize), Flaw> {
    let next = next_line(text, at);
    let record = match text[at..next].trim_ascii_end() {
        [] => Record::Blank,
        line @ [b'#', ..] if line.contains(&0) || header::holds_magic(line.get(..10).unwrap_or(line)) => {
            return Err(Flaw::Kind);
        }
        [b'#', ..] => Record::Comment,
        [b'c' | b'C' | b'i' | b'I', b':', ..] => Record::LateCommunicator,
        [b'4', b':', ..] => {
            let mut fields = Fields::new(text, at + 1);
            let (object, time, communicator) = (object(&mut fields)?, fields.unsigned()?, fields.integer()?.1);
            let (sent, received, operation) = (fields.unsigned()?, fields.unsigned()?, fields.unsigned()?);
            let _root = fields.integer()?;
            fields.end_of_line()?;
            Record::Collective { object, time, communicator, sent, received, operation }
        }
        _ => return Err(Flaw::Kind),
    };
    Ok((record, next))
}

#[inline(always)]
fn object(fields: &mut Fields<'_>) -> Result<Object, Flaw> {
    let _cpu = fields.unsigned()?;
    Ok(Object { application: fields.digit()?, task: fields.unsigned()?, thread: fields.digit()? })
}

#[inline(always)]
fn endpoint(fields: &mut Fields<'_>) -> Result<Endpoint, Flaw> {
    Ok(Endpoint { object: object(fields)?, logical: fields.unsigned()?, physical: fields.unsigned()? })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn padded(line: &str) -> Vec<u8> {
        [line.as_bytes(), b"\n", &[0; PADDING]].concat()
    }

    fn any_length() -> impl Strategy<Value = u64> {
        (any::<u64>(), 0..64_u32).prop_map(|(bits, shift)| bits >> shift)
    }

    proptest! {
        #![proptest_config(tracekit_testkit::proptest_config(512))]

        #[test]
        fn numbers_of_every_length_and_sign_parse(time in any_length(), value in any_length(), negative: bool) {
            let negative = negative && (1..=1 << 63).contains(&value);
            let text = padded(&format!("2:0:1:2:3:{time}:7:{}{value}", if negative { "-" } else { "" }));
            let pairs = [Pair { event_type: 7, negative, bits: if negative { value.wrapping_neg() } else { value } }];
            let expected = Record::Events { object: Object { application: 1, task: 2, thread: 3 }, time, pairs: &pairs };
            let found = parse(&text, 0, Millions::default(), &mut Vec::new(), |record, next| Ok::<_, Flaw>((record == expected, next)));
            prop_assert_eq!(found, Ok((true, text.len() - PADDING)));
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
            let text = padded(&format!("1:0:1:1:1:10:20:1\n{line}"));
            let found = parse(&text, 0, Millions::default(), &mut Vec::new(), |record, next| match record {
                Record::State { event, .. } => Ok((event, next)),
                _ => Err(Flaw::Kind),
            });
            let pair = value.map(|bits| Pair { event_type: 50_000_001, negative: false, bits });
            assert_eq!(found, Ok((pair, if value.is_some() { text.len() - PADDING } else { 18 })), "{line}");
        }
    }

    #[test]
    fn unread_pairs_are_left_out_and_still_checked() {
        let mut unread = Millions::default();
        unread.insert(42);
        let types = |pairs: &str| {
            parse(&padded(&format!("2:0:1:1:1:5:7:1{pairs}")), 0, unread, &mut Vec::new(), |record, _| match record {
                Record::Events { pairs, .. } => Ok(pairs.iter().map(|pair| pair.event_type).collect::<Vec<_>>()),
                _ => Err(Flaw::Kind),
            })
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
            ("5:0:1:1:1", Flaw::Kind),
        ] {
            assert_eq!(
                parse(&padded(line), 0, Millions::default(), &mut Vec::new(), |_, _| Ok(())),
                Err(flaw),
                "{line}"
            );
        }
    }
}
