//! The collective file (`.cop`): a record for each instance, with all its members, in the order they began.

use std::collections::BTreeMap;

use tracekit_core::relations::collectives::{Instances, Member};
use tracekit_core::spool::{Fields, Record, Spool, Words};
use tracekit_core::{
    Code, CollectiveOp, CommId, Definitions, Findings, Members, MpiCall, Payload, Position, Result, Root, Timeline,
};

use super::files::{ComponentFile, Report};
use super::ids::{self, Ids};
use super::statistics::{Spread, StatisticsFile};
use crate::clock::Clock;
use crate::record::{Cell, Encoder, Kind};

/// Past this many members' profiles, they are written and begun anew. Each root of an operation has its own.
const MOST_PROFILES: usize = 1 << 17;
/// A record goes through the spool in pieces of this many words, since it may have millions of members.
const PIECE_WORDS: usize = 16;

/// Part of an encoded record, keyed by when its collective began.
struct Piece {
    ticks: u64,
    length: usize,
    bytes: [[u8; 8]; PIECE_WORDS],
}

impl Piece {
    fn cut(ticks: u64, record: &[u8]) -> impl Iterator<Item = Self> {
        record.chunks(8 * PIECE_WORDS).map(move |part| {
            let mut bytes = [[0; 8]; PIECE_WORDS];
            bytes.as_flattened_mut()[..part.len()].copy_from_slice(part);
            Self { ticks, length: part.len(), bytes }
        })
    }
}

impl Record for Piece {
    fn pack(&self, words: &mut Words) {
        let content = self.bytes.map(u64::from_ne_bytes);
        Fields { key: self.ticks, kind: 0, small: self.length as u32, words: content }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, small, words, .. } = Fields::read(record);
        Self { ticks: key, length: small as usize, bytes: words.map(u64::to_ne_bytes) }
    }
}

pub(super) fn write(
    timeline: &Timeline,
    ids: &Ids,
    instances: Instances,
    mut file: ComponentFile<'_>,
    statistics: &mut StatisticsFile<'_>,
) -> Result<Report> {
    let definitions = timeline.definitions();
    let by_time = Spool::new(timeline.context(), 1);
    let mut writer = by_time.writer(0);
    let mut report = Report::default();
    let mut profiles = Profiles::default();
    let mut members = Vec::new();
    let mut record = Encoder::default();
    let communicators = (0..definitions.communicators.len() as u32).map(CommId);
    for communicator in communicators.filter(|&each| instances.parts(each) > 0) {
        let order = Order::of(definitions, communicator);
        let mut reader = instances.on(communicator);
        while reader.next_instance(&mut members)? {
            if !order.arrange(&mut members, definitions) {
                let position = position(&members[0]);
                report.findings.note(Code::IncompleteCollective, "", position.clone());
                report.findings.note(Code::RecordDropped, "collectives that lack members", position);
                continue;
            }
            let instance = Instance::of(&members, definitions, ids);
            instance.note_losses(definitions, &mut report.findings);
            instance.encode(definitions, &mut record);
            Piece::cut(instance.begin, &record.bytes).try_for_each(|piece| writer.push(0, &piece))?;
            record.bytes.clear();
            profiles.add(&instance, statistics)?;
            report.counts.collectives += 1;
            report.has_collective_sizes |= moves_data(&members);
        }
    }
    profiles.write(statistics)?;
    writer.finish()?;
    drop(instances);
    by_time.finish()?.for_each(0, |piece| {
        // Each record was encoded with a `time` of 0, so the whole step precedes it.
        file.records.jump_to(piece.ticks);
        file.records.bytes.extend_from_slice(&piece.bytes.as_flattened()[..piece.length]);
        file.spill()
    })?;
    report.types = record.types;
    report.types |= file.finish()?;
    Ok(report)
}

fn moves_data(members: &[Member]) -> bool {
    members.iter().any(|member| member.collective.payload != Payload::default())
}

fn position(member: &Member) -> Position {
    Position::Event(member.location, Clock::USUAL.ns(member.begin))
}

/// A communicator's selected members by world rank, each with its place in the record. `None` if each is alone.
struct Order(Option<Vec<(u32, usize)>>);

impl Order {
    fn of(definitions: &Definitions, communicator: CommId) -> Self {
        let communicator = &definitions.communicators[communicator.index()];
        let selected = communicator.ranks().filter(|&rank| definitions.processes[rank as usize].selected);
        let mut places: Vec<_> = selected.zip(0..).collect();
        places.sort_unstable();
        Self((communicator.members != Members::EachAlone).then_some(places))
    }

    /// Puts members that are by world rank into the record's order, if they are those of the communicator.
    fn arrange(&self, members: &mut [Member], definitions: &Definitions) -> bool {
        let Some(places) = &self.0 else { return true };
        let ranks = members.iter().map(|member| definitions.rank_of(member.location));
        let is_complete = ranks.eq(places.iter().map(|&(rank, _)| rank));
        if is_complete && !places.is_sorted_by_key(|&(_, place)| place) {
            let by_rank = members.to_vec();
            by_rank.into_iter().zip(places).for_each(|(member, &(_, place))| members[place] = member);
        }
        is_complete
    }
}

struct Instance<'a> {
    /// In the communicator's order, with ticks for times.
    members: &'a [Member],
    kind: Kind,
    begin: u64,
    operation: u64,
    communicator: u64,
    root: Option<u32>,
}

impl<'a> Instance<'a> {
    fn of(members: &'a [Member], definitions: &Definitions, ids: &Ids) -> Self {
        let (first, operation) = (&members[0], members[0].collective.operation);
        let named = |member: &Member| if let Root::Rank(root) = member.collective.root { Some(root) } else { None };
        let root = members.iter().find_map(named).filter(|_| operation.has_root());
        let kind = match root {
            Some(_) if operation.is_one_to_all() => Kind::OneToAll,
            Some(_) => Kind::AllToOne,
            None if operation == CollectiveOp::Barrier && !moves_data(members) => Kind::Barrier,
            None => Kind::AllToAll,
        };
        let call = first.call.and_then(|call| definitions.mpi_call(call));
        Self {
            members,
            kind,
            begin: members.iter().fold(u64::MAX, |begin, member| begin.min(member.begin)),
            operation: ids::operation(operation, !matches!(call, Some(MpiCall::NonBlockingCollective(_)))),
            communicator: ids.communicator(first.collective.communicator, definitions.rank_of(first.location)),
            root,
        }
    }

    /// The member's bytes in the direction that a rooted record holds for the root alone.
    fn root_bytes(&self, member: &Member) -> u64 {
        match self.kind {
            Kind::OneToAll => member.collective.payload.sent,
            Kind::AllToOne => member.collective.payload.received,
            _ => 0,
        }
    }

    fn note_losses(&self, definitions: &Definitions, findings: &mut Findings) {
        let mut note = |detail, is_lost: &dyn Fn(&Member) -> bool| {
            if let Some(member) = self.members.iter().find(|member| is_lost(member)) {
                findings.note(Code::ValueChanged, detail, position(member));
            }
        };
        let location = |member: &Member| &definitions.locations[member.location.index()];
        note("collectives of other threads move to the master thread", &|member| location(member).thread > 0);
        note("collectives whose members disagree take the first member's operation", &|member| {
            member.collective.operation != self.members[0].collective.operation
        });
        note("only the root sends in a one-to-all collective, or receives in an all-to-one", &|member| {
            self.root_bytes(member) > 0 && Some(location(member).rank) != self.root
        });
    }

    fn encode(&self, definitions: &Definitions, record: &mut Encoder) {
        let column = |value: &dyn Fn(&Member) -> u64| self.members.iter().map(value).collect::<Vec<u64>>();
        let starts = column(&|each| each.begin - self.begin);
        let durations = column(&|each| each.end - each.begin);
        let sent = column(&|each| each.collective.payload.sent);
        let received = column(&|each| each.collective.payload.received);
        let mut cells = vec![Cell::Number(0)];
        if let Some(root) = self.root {
            let member = self.members.iter().find(|member| definitions.rank_of(member.location) == root);
            cells.extend([root.into(), member.map_or(0, |member| self.root_bytes(member))].map(Cell::Number));
        }
        cells.extend([self.communicator, self.operation].map(Cell::Number));
        cells.extend([Cell::Column(&starts), Cell::Column(&durations)]);
        cells.extend(matches!(self.kind, Kind::AllToOne | Kind::AllToAll).then_some(Cell::Column(&sent)));
        cells.extend(matches!(self.kind, Kind::OneToAll | Kind::AllToAll).then_some(Cell::Column(&received)));
        record.put(self.kind, &cells);
    }
}

#[derive(Clone, Copy, Default)]
struct MemberProfile {
    count: u64,
    sent: Spread,
    received: Spread,
    duration: Spread,
    /// The least, the greatest and the sum of the bytes a tick.
    rates: Option<[f64; 3]>,
}

impl MemberProfile {
    fn add(&mut self, member: &Member) {
        let Payload { sent, received } = member.collective.payload;
        let duration = Clock::USUAL.floor(member.end) - Clock::USUAL.floor(member.begin);
        let rate = if duration == 0 { 0.0 } else { (sent as f64 + received as f64) / duration as f64 };
        self.count += 1;
        self.sent.add(sent);
        self.received.add(received);
        self.duration.add(duration);
        self.rates = Some(self.rates.map_or([rate; 3], |[min, max, sum]| [min.min(rate), max.max(rate), sum + rate]));
    }

    /// In the order of the record's columns.
    fn fields(&self) -> [u64; 13] {
        let (Self { count, sent, received, duration, .. }, [min, max, sum]) = (*self, self.rates.unwrap_or_default());
        let rates = [min, max, sum / count as f64].map(f64::to_bits);
        let [sent, received, duration] = [sent, received, duration].map(|spread| [spread.min, spread.max, spread.sum]);
        let mut fields = [count; 13];
        fields[1..].copy_from_slice([sent, received, rates, duration].as_flattened());
        fields
    }
}

#[derive(Default)]
struct Profiles {
    /// By operation, root and communicator.
    by_key: BTreeMap<[u64; 3], Vec<MemberProfile>>,
    members: usize,
}

impl Profiles {
    fn add(&mut self, instance: &Instance<'_>, statistics: &mut StatisticsFile<'_>) -> Result<()> {
        let key = [instance.operation, instance.root.unwrap_or(0).into(), instance.communicator];
        let profiles = self.by_key.entry(key).or_insert_with(|| {
            self.members += instance.members.len();
            vec![MemberProfile::default(); instance.members.len()]
        });
        profiles.iter_mut().zip(instance.members).for_each(|(profile, member)| profile.add(member));
        // A few operations on a huge communicator must not be written out at every instance.
        if self.members >= MOST_PROFILES && self.by_key.len() > 4 { self.write(statistics) } else { Ok(()) }
    }

    fn write(&mut self, statistics: &mut StatisticsFile<'_>) -> Result<()> {
        for (key, profiles) in std::mem::take(self).by_key {
            let mut columns: [Vec<u64>; 13] = Default::default();
            for profile in profiles {
                columns.iter_mut().zip(profile.fields()).for_each(|(column, field)| column.push(field));
            }
            let columns = columns.iter().map(|column| Cell::Column(column));
            statistics
                .put(Kind::CollectiveProfile, &key.map(Cell::Number).into_iter().chain(columns).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}
