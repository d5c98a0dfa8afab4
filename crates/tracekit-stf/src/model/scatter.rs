//! Sorts the events of files that hold many locations' into a spool, by location.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracekit_core::spool::{Sorted, Spool, Writer, raw};
use tracekit_core::{
    Code, Collective, CommId, Detail, Error, EventKind, Findings, LocationId, MpiCall, Payload, Position, Result, Root,
    Samples, Transfer, ordered,
};

use super::OwnFiles;
use super::calls::{Decoder, SpooledCall, Step};
use super::ends::{self, Anchor};
use crate::read::{Component, Content, StoredCounts, Trace};
use crate::record::{Field, Kind, Record, category};

/// Both spools are by location, and keyed by ticks.
pub(super) struct Scattered {
    /// The enters and leaves of locations that have no file of their own.
    pub(super) calls: Sorted<SpooledCall>,
    /// Everything else.
    pub(super) ends: raw::Sorted,
    /// For each location, how many receives complete in a wait or a test.
    pub(super) waited: Vec<u64>,
}

pub(super) fn scatter(
    trace: &Trace,
    own_files: &OwnFiles,
    stored: &StoredCounts,
    detail: Detail,
    findings: &mut Findings,
) -> Result<Scattered> {
    let (index, locations) = (&trace.index, trace.declarations.definitions.locations.len());
    // Where function files are missing, collectives stand in for their calls.
    let communication = detail.contains(Detail::COMMUNICATION) || index.missing().any(Component::holds_events);
    let is_needed = |component: &&Component| match component.content {
        Content::Events(category::FUNCTIONS) => !own_files.are_used(),
        Content::Events(category::MESSAGES | category::COLLECTIVES) => communication,
        content => matches!(content, Content::Events(_)),
    };
    // A message's link is its offset in all these files laid end to end.
    let (mut files, mut bytes) = (Vec::new(), 0);
    for component in index.components.iter().filter(is_needed) {
        files.extend(component.bytes.map(|_| (component, bytes)));
        bytes += component.bytes.unwrap_or(0);
    }
    let calls = Spool::new(&index.context, locations);
    let ends = raw::Spool::new(&index.context, locations);
    let waited: Vec<AtomicU64> = (0..locations).map(|_| AtomicU64::new(0)).collect();
    index.context.progress().begin("reading", bytes);
    let results = ordered::map(&files, |&(component, first_link)| {
        let (mut findings, samples) = (Findings::default(), &mut Vec::new());
        let Some(mut stream) = index.open(component, &mut findings)? else { return Ok((Counts::default(), findings)) };
        let decoder = Decoder { declarations: &trace.declarations, path: &component.path, detail, samples };
        let (calls, ends, read) = (calls.writer(first_link), ends.writer(first_link), Counts::default());
        let mut file = FileScatter { trace, own_files, decoder, calls, ends, waited: &waited, first_link, read };
        stream.for_each(&mut findings, |record, findings| file.add(record, findings))?;
        file.calls.finish()?;
        file.ends.finish()?;
        index.context.progress().advance(component.bytes.unwrap_or(0))?;
        Ok((file.read, findings))
    })?;
    if communication {
        let read = || files.iter().zip(&results).map(|(&(component, _), (read, found))| (component, read, found));
        let messages = read().map(|(component, read, found)| (component, read.messages, found));
        require_count(trace, (category::MESSAGES, "messages"), stored.messages, messages, findings)?;
        let collectives = read().map(|(component, read, found)| (component, read.collectives, found));
        require_count(trace, (category::COLLECTIVES, "collectives"), stored.collectives, collectives, findings)?;
    }
    if !trace.declarations.has_buffer_sizes {
        let count = results.iter().map(|(read, _)| read.collectives_with_sizes).sum();
        let assumed = "the sizes of collectives are those of each rank's buffers, which the trace does not say";
        findings.note_many(Code::Assumption, assumed, count, Position::Trace);
    }
    results.into_iter().for_each(|(_, found)| findings.merge(found));
    let waited = waited.into_iter().map(AtomicU64::into_inner).collect();
    Ok(Scattered { calls: calls.finish()?, ends: ends.finish()?, waited })
}

/// Fewer records than stored are damage, unless damage that explains it has been reported.
fn require_count<'a>(
    trace: &Trace,
    (category, what): (u64, &str),
    stored: u64,
    files: impl Iterator<Item = (&'a Component, u64, &'a Findings)>,
    findings: &mut Findings,
) -> Result<()> {
    let (mut read, mut path) = (0, None);
    let mut is_reported = trace.index.missing().any(|component| component.holds(category));
    for (component, count, found) in files {
        read += count;
        if component.holds(category) {
            path = Some(&component.path);
            is_reported |= found.count(Code::TruncatedFile) + found.count(Code::MalformedRecord) > 0;
        }
    }
    if read >= stored || is_reported {
        return Ok(());
    }
    let error = StoredCounts::shortfall(what, read, stored);
    trace.index.context.tolerate(error.in_file(path.unwrap_or(&trace.index.path)), findings)
}

#[derive(Default)]
struct Counts {
    messages: u64,
    collectives: u64,
    collectives_with_sizes: u64,
}

struct FileScatter<'a> {
    trace: &'a Trace,
    own_files: &'a OwnFiles,
    decoder: Decoder<'a>,
    calls: Writer<'a, SpooledCall>,
    ends: raw::Writer<'a>,
    waited: &'a [AtomicU64],
    first_link: u64,
    read: Counts,
}

impl FileScatter<'_> {
    #[inline]
    fn add(&mut self, record: &Record<'_>, findings: &mut Findings) -> Result<()> {
        match record.kind() {
            Kind::Message => return self.add_message(record, findings),
            Kind::Barrier | Kind::OneToAll | Kind::AllToOne | Kind::AllToAll => {
                return self.add_collective(record, findings);
            }
            _ => {}
        }
        let Some((location, step)) = self.decoder.step(record, findings) else { return Ok(()) };
        let mut push = |kind| ends::push(&mut self.ends, location, record.ticks, kind, Anchor::None);
        match step {
            Step::Samples => {
                self.decoder.samples.chunks(Samples::MAX).try_for_each(|part| push(EventKind::Samples(Samples(part))))
            }
            Step::Mark => push(EventKind::Mark),
            _ if self.own_files.of(location, self.trace).is_none() => {
                self.calls.push(location.index(), &SpooledCall { ticks: record.ticks, step })
            }
            _ => Err(Error::malformed("a call lies outside the function file of its thread")),
        }
    }

    #[inline]
    fn add_message(&mut self, record: &Record<'_>, findings: &mut Findings) -> Result<()> {
        self.read.messages += 1;
        let (definitions, ids) = (&self.trace.declarations.definitions, &self.trace.declarations.ids);
        let Some(sender) = self.decoder.location(record, Field::Sender, findings) else { return Ok(()) };
        let Some(receiver) = self.decoder.location(record, Field::Receiver, findings) else { return Ok(()) };
        let communicator = self.communicator(record, findings).unwrap_or(CommId::WORLD);
        let (tag, bytes) = (record.get(Field::Tag) as i64, record.get(Field::Size));
        let link = Some(self.first_link + record.offset);
        let transfer =
            |peer| Transfer { peer: definitions.rank_of(peer), communicator, tag, bytes, request: None, link };
        let function = |field| ids.functions.get(&record.get(field)).copied();
        let (sending, receiving) = (function(Field::SenderFunction), function(Field::ReceiverFunction));
        let (sent, received) =
            (record.ticks, record.ticks.saturating_add_signed(record.get(Field::ReceiveTime) as i64));

        let send = EventKind::Send(transfer(receiver));
        ends::push(&mut self.ends, sender, sent, send, sending.map_or(Anchor::None, Anchor::Function))?;
        let receive = EventKind::Receive(transfer(sender));
        if receiving.and_then(|region| definitions.mpi_call(region)).is_some_and(MpiCall::completes_requests) {
            self.waited[receiver.index()].fetch_add(1, Relaxed);
            ends::push(&mut self.ends, receiver, sent.min(received), receive, Anchor::InFlight)?;
        }
        ends::push(&mut self.ends, receiver, received, receive, receiving.map_or(Anchor::None, Anchor::Function))
    }

    fn add_collective(&mut self, record: &Record<'_>, findings: &mut Findings) -> Result<()> {
        self.read.collectives += 1;
        let declarations = &self.trace.declarations;
        let (operation, blocks) = match declarations.ids.operations.get(&record.get(Field::Type)) {
            Some(&Some(MpiCall::Collective(operation))) => (operation, true),
            Some(&Some(MpiCall::NonBlockingCollective(operation))) => (operation, false),
            Some(_) => {
                self.decoder.dropped("collectives of an operation that is not one in MPI", record, findings);
                return Ok(());
            }
            None => {
                self.decoder.undefined::<()>("collective operation", record, findings);
                return Ok(());
            }
        };
        let Some(communicator) = self.communicator(record, findings) else { return Ok(()) };
        let members = &declarations.definitions.communicators[communicator.index()];
        let ranks = || members.ranks().filter(|&rank| declarations.definitions.processes[rank as usize].selected);
        let parts = record.column(Field::Starts).len();
        let size = ranks().count();
        if parts != size {
            return Err(Error::malformed(format!("a collective has {parts} members, but its communicator has {size}")));
        }
        self.read.collectives_with_sizes += u64::from(record.kind() != Kind::Barrier);
        let root = match record.kind() {
            Kind::OneToAll => Some(record.get(Field::Sender)),
            Kind::AllToOne => Some(record.get(Field::Receiver)),
            _ => None,
        };
        let root = root.and_then(|willy| {
            declarations.rank(willy).or_else(|| self.decoder.undefined("process or thread", record, findings))
        });
        let (mut sent, mut received) = (record.column(Field::SendSizes), record.column(Field::ReceiveSizes));
        let spans = record.column(Field::Starts).zip(record.column(Field::Durations));
        for (rank, (start, duration)) in ranks().zip(spans) {
            // A rooted record has one column of sizes. The other direction is the root's alone.
            let as_root = if root == Some(rank) { record.get(Field::RootBytes) } else { 0 };
            let (sent, received) = (sent.next().unwrap_or(as_root), received.next().unwrap_or(as_root));
            let root = root.map_or(Root::None, Root::Rank);
            let payload = Payload { sent, received };
            let collective = Collective { operation, communicator, root, sent, received, payload, request: None };
            let location = declarations.definitions.processes[rank as usize].master();
            let begin = record.ticks.saturating_add(start);
            ends::push(&mut self.ends, location, begin, EventKind::Collective(collective), Anchor::Collective)?;
            if blocks
                && self.lacks_calls(location)
                && let Some(&region) = declarations.ids.collective_regions.get(&operation)
            {
                self.calls.push(location.index(), &SpooledCall { ticks: begin, step: Step::Enter(Some(region)) })?;
                let end = begin.saturating_add(duration);
                self.calls.push(location.index(), &SpooledCall { ticks: end, step: Step::Leave })?;
            }
        }
        Ok(())
    }

    fn lacks_calls(&self, location: LocationId) -> bool {
        self.own_files.of(location, self.trace).is_some_and(|file| file.bytes.is_none())
    }

    #[inline]
    fn communicator(&self, record: &Record<'_>, findings: &mut Findings) -> Option<CommId> {
        let communicator = self.trace.declarations.ids.communicators.get(&record.get(Field::Communicator)).copied();
        communicator.or_else(|| self.decoder.undefined("communicator", record, findings))
    }
}
