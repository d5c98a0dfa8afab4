//! Tells each operation about its partners, so that the simulator never matches or searches.

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::matcher::{Ends, Outcome};
use tracekit_core::spool::raw::{self, Reader, Sorted, Spool};
use tracekit_core::{Findings, LocationId, Result, Root, Timeline, ordered};

use super::groups::Groups;
use crate::op::Op;
use crate::tape::{Recording, TapeWriter, Tapes};

// The kinds of note. The receive of an eager message, by far the most common, needs none.
const EAGER: u8 = 0;
const RENDEZVOUS: u8 = 1;
const UNPAIRED: u8 = 2;

/// What the matcher found, by rank and keyed by ordinal.
pub(super) struct Notes {
    /// The ordinal of the receive, for every send that has one.
    sends: Sorted,
    receives: Sorted,
}

/// How many messages were replayed, and how many could not be. An unmatched end counts as a message.
#[derive(Clone, Default)]
pub(super) struct Census {
    pub replayed: u64,
    pub unmatched: u64,
    pub on_other_threads: u64,
    pub findings: Findings,
}

pub(super) fn annotate(timeline: &Timeline, ends: Ends, eager_limit: u64) -> Result<(Notes, Census)> {
    let definitions = timeline.definitions();
    let is_master = |location: LocationId| definitions.locations[location.index()].thread == 0;
    let [sends, receives] = [(); 2].map(|()| Spool::new(timeline.context(), definitions.processes.len()));
    let parts = ends.map_receivers(|receivers| {
        let [mut sends, mut receives] = [&sends, &receives].map(|spool| spool.writer(receivers.start.into()));
        let mut census = Census::default();
        census.findings = ends.for_each(receivers, |outcome| {
            let (envelope, receive, kind) = match outcome {
                Outcome::Matched(message)
                    if is_master(message.send.location) && is_master(message.receive.location) =>
                {
                    census.replayed += 1;
                    let kind = if message.send.bytes >= eager_limit { RENDEZVOUS } else { EAGER };
                    let note = [message.send.ordinal, raw::header(kind, 3, 0), message.receive.ordinal];
                    sends.push(message.envelope.sender as usize, &note)?;
                    (message.envelope, message.receive, kind)
                }
                Outcome::Matched(message) => {
                    census.on_other_threads += 1;
                    (message.envelope, message.receive, UNPAIRED)
                }
                Outcome::UnmatchedReceive(envelope, receive) => {
                    census.unmatched += 1;
                    (envelope, receive, UNPAIRED)
                }
                Outcome::UnmatchedSend(..) => {
                    census.unmatched += 1;
                    return Ok(());
                }
            };
            if kind == EAGER || !is_master(receive.location) {
                return Ok(());
            }
            receives.push(envelope.receiver as usize, &[receive.ordinal, raw::header(kind, 2, 0)])
        })?;
        sends.finish()?;
        receives.finish().map(|()| census)
    })?;
    drop(ends);
    let mut census = Census::default();
    for part in parts {
        census.replayed += part.replayed;
        census.unmatched += part.unmatched;
        census.on_other_threads += part.on_other_threads;
        census.findings.merge(part.findings);
    }
    Ok((Notes { sends: sends.finish()?, receives: receives.finish()? }, census))
}

/// Everything that the drafts are linked with.
pub(super) struct Partners<'a> {
    pub notes: Notes,
    pub groups: &'a Groups,
    /// By communicator, each Reduce's root, keyed by how many collectives the root had joined there.
    pub roots: Sorted,
}

pub(super) fn link(timeline: &Timeline, drafts: Tapes, partners: Partners<'_>) -> Result<Tapes> {
    let (ranks, progress) = (timeline.definitions().processes.len(), timeline.context().progress());
    let linked = Recording::new(timeline.context(), ranks);
    progress.begin("compiling", ranks as u64);
    ordered::map(&ordered::ranges(ranks), |ranks| {
        let mut tape = linked.writer(ranks.start as u64);
        for rank in ranks.start as u32..ranks.end as u32 {
            tape.begin_rank(rank)?;
            let mut linker = Linker::new(&partners, rank);
            drafts.for_each(rank, |burst, op| linker.link(burst, op, &mut tape))?;
        }
        progress.advance(ranks.len() as u64)?;
        tape.finish()
    })?;
    drop((drafts, partners));
    linked.finish()
}

struct Linker<'a> {
    partners: &'a Partners<'a>,
    rank: u32,
    sends: Reader,
    receives: Reader,
    /// Posted receives that no replayed send answers.
    unpaired: FxHashSet<u64>,
    /// The bursts of posts that were left out.
    carried: u64,
    communicators: FxHashMap<u32, Membership>,
}

struct Membership {
    seat: u32,
    /// The group's number for the rank's next collective.
    instance: u64,
    roots: Option<Box<Reader>>,
}

/// The note for `ordinal`, if there is one. Ordinals must be asked for in order.
#[inline(always)]
fn note(notes: &mut Reader, ordinal: u64) -> Result<Option<&[u64]>> {
    if notes.peek()?.is_some_and(|note| note[0] == ordinal) { notes.next_record() } else { Ok(None) }
}

impl<'a> Linker<'a> {
    fn new(partners: &'a Partners<'a>, rank: u32) -> Self {
        let [sends, receives] = [&partners.notes.sends, &partners.notes.receives].map(|by| by.reader(rank as usize));
        let (unpaired, communicators) = Default::default();
        Self { partners, rank, sends, receives, unpaired, carried: 0, communicators }
    }

    #[inline(always)]
    fn link(&mut self, burst: u64, draft: Op, tape: &mut TapeWriter<'_>) -> Result<()> {
        self.carried += burst;
        let op = match draft {
            Op::Post { id } => match self.receive_kind(id)? {
                RENDEZVOUS => draft,
                kind => {
                    self.unpaired.extend((kind == UNPAIRED).then_some(id));
                    return Ok(());
                }
            },
            Op::Send { peer, id, bytes, blocking, .. } => match note(&mut self.sends, id)? {
                Some(note) => Op::Send { peer, id: note[2], bytes, blocking, rendezvous: raw::kind(note[1]) != EAGER },
                None => Op::Unpaired { peer },
            },
            Op::Receive { peer, id, posts: true } => match self.receive_kind(id)? {
                UNPAIRED => Op::Unpaired { peer },
                kind => Op::Receive { peer, id, posts: kind == RENDEZVOUS },
            },
            Op::Receive { peer, id, .. } if !self.unpaired.is_empty() && self.unpaired.remove(&id) => {
                Op::Unpaired { peer }
            }
            Op::Collective { seat: communicator, mut part } => {
                let needs_root = part.is_blocking_reduce() && part.root == Root::Elsewhere;
                let (seat, root) = self.next_collective(communicator, needs_root)?;
                part.root = root.map_or(part.root, Root::Rank);
                Op::Collective { seat, part }
            }
            Op::AwaitCollective { seat: communicator, nth, guessed } => {
                Op::AwaitCollective { seat: self.partners.groups.seat_of(communicator, self.rank), nth, guessed }
            }
            Op::Compute | Op::Receive { .. } | Op::Unpaired { .. } => draft,
        };
        tape.push(std::mem::take(&mut self.carried), op)
    }

    #[inline(always)]
    fn receive_kind(&mut self, ordinal: u64) -> Result<u8> {
        Ok(note(&mut self.receives, ordinal)?.map_or(EAGER, |note| raw::kind(note[1])))
    }

    /// The rank's seat, and if `needs_root` the member that says it is the root.
    #[inline]
    fn next_collective(&mut self, communicator: u32, needs_root: bool) -> Result<(u32, Option<u32>)> {
        let Partners { groups, roots, .. } = self.partners;
        let instances_of = |seat: u32| &groups.seats[seat as usize].instances;
        let membership = self.communicators.entry(communicator).or_insert_with(|| {
            let seat = groups.seat_of(communicator, self.rank);
            Membership { seat, instance: instances_of(seat).start, roots: None }
        });
        let (seat, instance, mut found) = (membership.seat, membership.instance, None);
        membership.instance += 1;
        if needs_root {
            let reader = membership.roots.get_or_insert_with(|| roots.reader_of_size(communicator as usize, 0).into());
            while let Some(&[nth, header]) = reader.peek()? {
                let root = raw::small(header);
                let root_instance = instances_of(groups.seat_of(communicator, root)).start + nth;
                if root_instance >= instance {
                    found = (root_instance == instance).then_some(root);
                    break;
                }
                reader.next_record()?;
            }
        }
        if membership.instance == instances_of(seat).end {
            self.communicators.remove(&communicator);
        }
        Ok((seat, found))
    }
}
