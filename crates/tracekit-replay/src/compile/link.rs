//! Tells each operation about its partners, so that the simulator never matches or searches.

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::spool::{NoteReader, Sorted};
use tracekit_core::{CommId, LocationId, Result, Timeline, ordered};

use super::collectives::Memberships;
use super::messages::{Answer, Destination, MessageNotes};
use super::timing::Timing;
use crate::hybrid::Cue;
use crate::op::{Membership, Op, Series};
use crate::tape::{Recording, TapeWriter, Tapes};

/// Everything that the drafts are linked with.
pub(super) struct Partners {
    pub messages: MessageNotes,
    pub memberships: Memberships,
    /// By location.
    pub cues: Option<Sorted<Cue>>,
    /// Where the simulated clock starts. The drafts start where the timeline does.
    pub origin_ns: u64,
}

pub(super) fn link(
    timeline: &Timeline,
    drafts: Tapes,
    partners: Partners,
    is_timed: bool,
    keeps_anchors: bool,
) -> Result<Tapes> {
    let definitions = timeline.definitions();
    let progress = timeline.context().progress();
    let linked = Recording::new(timeline.context(), definitions.locations.len());
    progress.begin("compiling", definitions.locations.len() as u64);
    ordered::map(&ordered::ranges(definitions.locations.len()), |locations| {
        let mut tape = linked.writer(locations.start as u64);
        for location in locations.start as u32..locations.end as u32 {
            tape.begin_location(location)?;
            let mut linker = Linker::new(&partners, LocationId(location), &mut tape);
            if is_timed {
                let cues = partners.cues.as_ref().map(|cues| cues.reader(location as usize));
                let mut timing = Timing::new(cues, definitions.start_ns, partners.origin_ns, keeps_anchors);
                let mut emit = |burst, op| linker.link(burst, op);
                drafts.for_each(location, |burst, op| timing.take(burst, op, &mut emit))?;
                let is_master = definitions.locations[location as usize].is_master();
                timing.finish(is_master, drafts.is_empty(location), &mut emit)?;
            } else {
                let mut lead_ns = partners.origin_ns - definitions.start_ns;
                drafts.for_each(
                    location,
                    #[inline(always)]
                    |burst, op| linker.link(burst.saturating_sub(std::mem::take(&mut lead_ns)), op),
                )?;
            }
        }
        progress.advance(locations.len() as u64)?;
        tape.finish()
    })?;
    drop((drafts, partners));
    linked.finish()
}

struct Linker<'a, 'b> {
    tape: &'a mut TapeWriter<'b>,
    sends: NoteReader<Destination>,
    receives: NoteReader<Answer>,
    on_communicators: NoteReader<Membership>,
    on_windows: NoteReader<Membership>,
    at_init: Membership,
    /// Posted receives that no send answers.
    unpaired: FxHashSet<u64>,
    /// By ordinal, the non-blocking collectives that have yet to complete.
    started: FxHashMap<u64, (u64, CommId)>,
    /// The bursts of operations that were left out.
    carried: u64,
}

impl<'a, 'b> Linker<'a, 'b> {
    fn new(partners: &Partners, location: LocationId, tape: &'a mut TapeWriter<'b>) -> Self {
        Self {
            tape,
            sends: partners.messages.sends.of(location),
            receives: partners.messages.receives.of(location),
            on_communicators: partners.memberships.on_communicators.of(location),
            on_windows: partners.memberships.on_windows.of(location),
            at_init: partners.memberships.at_init,
            unpaired: FxHashSet::default(),
            started: FxHashMap::default(),
            carried: 0,
        }
    }

    #[inline(always)]
    fn link(&mut self, burst: u64, draft: Op) -> Result<()> {
        self.carried = self.carried.saturating_add(burst);
        let op = match draft {
            Op::Post { id } => match self.answer(id)? {
                Answer::Rendezvous => draft,
                Answer::Eager => return Ok(()),
                Answer::Nothing => {
                    self.unpaired.insert(id);
                    return Ok(());
                }
            },
            Op::Send { peer, id, bytes, blocking, .. } => match self.sends.take(id)? {
                Some(Destination { location, id, rendezvous }) => {
                    Op::Send { peer: location, id, bytes, blocking, rendezvous }
                }
                None => Op::Unpaired { peer },
            },
            Op::Receive { peer, id, posts: true } => match self.answer(id)? {
                Answer::Nothing => Op::Unpaired { peer },
                answer => Op::Receive { peer, id, posts: answer == Answer::Rendezvous },
            },
            Op::Receive { peer, id, .. } if !self.unpaired.is_empty() && self.unpaired.remove(&id) => {
                Op::Unpaired { peer }
            }
            Op::Join { series, ordinal } => match self.membership(series, ordinal)? {
                Some(membership) => Op::Collective(membership),
                None => return Ok(()),
            },
            Op::Complete { ordinal, guessed } => match self.started.remove(&ordinal) {
                Some((meeting, communicator)) => Op::AwaitCollective { meeting, communicator, guessed },
                None => return Ok(()),
            },
            _ => draft,
        };
        self.tape.push(std::mem::take(&mut self.carried), op)
    }

    #[inline(always)]
    fn answer(&mut self, ordinal: u64) -> Result<Answer> {
        Ok(self.receives.take(ordinal)?.unwrap_or(Answer::Eager))
    }

    /// `None` for a collective that is not replayed.
    fn membership(&mut self, series: Series, ordinal: u64) -> Result<Option<Membership>> {
        let membership = match series {
            Series::Communicator => self.on_communicators.take(ordinal)?,
            Series::Window => self.on_windows.take(ordinal)?,
            Series::Init => Some(self.at_init),
        };
        if let Some(membership) = membership.filter(|membership| !membership.part.blocking) {
            self.started.insert(ordinal, (membership.meeting, membership.communicator));
        }
        Ok(membership)
    }
}
