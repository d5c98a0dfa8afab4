//! The message file (`.msg`): matched messages of all ranks, in the order they were sent.

use rustc_hash::FxHashMap;
use tracekit_core::relations::messages::{Ends, Message, Outcome};
use tracekit_core::spool::{Fields, Record, Sorted, Spool, Words};
use tracekit_core::{Code, Error, Findings, LocationId, Position, Result, Timeline};

use super::files::{ComponentFile, Report};
use super::ids::{self, Ids};
use super::statistics::StatisticsFile;
use crate::clock::Clock;
use crate::record::{Cell, Kind};

/// A program may give every message a tag or size of its own. Past this many profiles, they are written and begun anew.
const MOST_PROFILES: usize = 1 << 17;

/// A record's fields, but for `time`.
#[derive(Clone, Copy)]
struct Row {
    sent: u64,
    received: u64,
    key: Key,
}

/// What the messages of one profile share.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
struct Key {
    /// The sender's, then the receiver's.
    willies: [u32; 2],
    functions: [u32; 2],
    tag: u64,
    communicator: u32,
    bytes: u64,
}

impl Row {
    fn of(Message { envelope, send, receive }: Message, ids: &Ids) -> Self {
        let key = Key {
            willies: [send.location, receive.location].map(|location| ids.willy(location) as u32),
            functions: [send.call, receive.call].map(|call| call.map_or(0, ids::function) as u32),
            tag: envelope.tag as u64,
            communicator: ids.communicator(envelope.communicator, envelope.sender) as u32,
            bytes: send.bytes,
        };
        Self { sent: send.begin, received: receive.end, key }
    }
}

/// Keyed by when it was sent.
impl Record for Row {
    fn pack(&self, words: &mut Words) {
        let Key { willies, functions, tag, communicator, bytes } = self.key;
        let [willies, functions] = [willies, functions].map(|[low, high]| u64::from(low) | u64::from(high) << 32);
        let fields = [self.received, willies, functions, tag, bytes];
        Fields { key: self.sent, kind: 0, small: communicator, words: fields }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key: sent, small: communicator, words, .. } = Fields::read(record);
        let [received, willies, functions, tag, bytes] = words;
        let [willies, functions] = [willies, functions].map(|pair| [pair as u32, (pair >> 32) as u32]);
        Self { sent, received, key: Key { willies, functions, tag, communicator, bytes } }
    }
}

struct Profile {
    count: u64,
    sum: i64,
    min: i64,
    max: i64,
}

pub(super) fn write(
    timeline: &Timeline,
    ids: &Ids,
    ends: Ends,
    mut file: ComponentFile<'_>,
    statistics: &mut StatisticsFile<'_>,
) -> Result<Report> {
    let (rows, findings) = by_send_time(timeline, ids, ends)?;
    let mut report = Report { findings, ..Report::default() };
    let mut profiles = FxHashMap::default();
    rows.for_each(0, |Row { sent, received, key }| {
        let [sender, receiver] = key.willies.map(u64::from);
        let [sending, receiving] = key.functions.map(u64::from);
        let time = file.records.step_to(sent);
        let flight = received.wrapping_sub(sent);
        let fields = [time, sender, flight, receiver, key.communicator.into(), key.bytes, key.tag, sending, receiving];
        file.records.put_numbers(Kind::Message, fields);
        report.counts.messages += 1;

        let flight = Clock::USUAL.floor(received).wrapping_sub(Clock::USUAL.floor(sent)) as i64;
        let profile = profiles.entry(key).or_insert(Profile { count: 0, sum: 0, min: flight, max: flight });
        profile.count += 1;
        profile.sum = profile.sum.saturating_add(flight);
        profile.min = profile.min.min(flight);
        profile.max = profile.max.max(flight);
        if profiles.len() >= MOST_PROFILES {
            write_profiles(&mut profiles, statistics)?;
        }
        if report.counts.messages.is_multiple_of(4096) {
            timeline.context().progress().advance(0)?;
        }
        file.spill()
    })?;
    write_profiles(&mut profiles, statistics)?;
    report.types = file.finish()?;
    Ok(report)
}

fn by_send_time(timeline: &Timeline, ids: &Ids, ends: Ends) -> Result<(Sorted<Row>, Findings)> {
    let rows = Spool::new(timeline.context(), 1);
    let findings = ends.map_receivers(|receivers| {
        let (mut writer, mut findings) = (rows.writer(receivers.start.into()), Findings::default());
        let ns = |ticks| Clock::USUAL.ns(ticks);
        let mut note = |code, detail, location: LocationId, ticks| {
            findings.note(code, detail, Position::Event(location, ns(ticks)))
        };
        // The join's own findings take ticks for nanoseconds, so these replace them.
        ends.for_each(receivers, |outcome| {
            let (code, location, ticks) = match outcome {
                Outcome::Matched(message @ Message { send, receive, .. }) => {
                    if ns(receive.end) < ns(send.begin) {
                        note(Code::ReceiveBeforeSend, "", receive.location, receive.end);
                    }
                    if receive.end.abs_diff(send.begin) > i64::MAX as u64 {
                        return Err(Error::limit(
                            "a message is in flight for longer than the 13 days that STF can hold",
                        ));
                    }
                    return writer.push(0, &Row::of(message, ids));
                }
                Outcome::UnmatchedSend(_, send) => (Code::UnmatchedSend, send.location, send.begin),
                Outcome::UnmatchedReceive(_, receive) => (Code::UnmatchedReceive, receive.location, receive.posted),
            };
            note(code, "", location, ticks);
            note(Code::RecordDropped, "unmatched sends and receives", location, ticks);
            Ok(())
        })?;
        writer.finish().map(|()| findings)
    })?;
    drop(ends);
    Ok((rows.finish()?, findings.into_iter().collect()))
}

fn write_profiles(profiles: &mut FxHashMap<Key, Profile>, statistics: &mut StatisticsFile<'_>) -> Result<()> {
    let mut sorted: Vec<_> = profiles.drain().collect();
    sorted.sort_unstable_by_key(|&(key, _)| key);
    sorted.into_iter().try_for_each(|(key, Profile { count, sum, min, max })| {
        let [sender, receiver] = key.willies.map(u64::from);
        let [sending, receiving] = key.functions.map(u64::from);
        let ([sum, min, max], communicator) = ([sum, min, max].map(i64::cast_unsigned), key.communicator.into());
        let fields = [sender, receiver, sending, receiving, key.tag, communicator, key.bytes, count, sum, min, max];
        statistics.put(Kind::MessageProfile, &fields.map(Cell::Number))
    })
}
