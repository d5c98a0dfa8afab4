//! Shifts each process's clock so that effects follow their causes.

mod ends;
mod solve;

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use solve::Bound;
use tracekit_core::relations::collectives::{Flow, Instances, Member};
use tracekit_core::relations::messages::{Ends, Outcome};
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::walker::Lifetime;
use tracekit_core::{
    Batch, Code, Cursor, Definitions, Events, Findings, LocationId, Position, Result, Source, Timeline,
};

/// How often the collectives are read again for the bounds that the offsets so far violate.
const COLLECTIVE_ROUNDS: usize = 16;
/// How many offsets the finding lists one by one.
const OFFSETS_LISTED: usize = 100;

/// The same trace with each process moved later by the least constant that lets every receive end after its send
/// begins, and every collective end after the members that it needs have arrived. Where clocks drift and no
/// constants do, the worst contradiction is made as small as it can be.
///
/// Hosts that share NCCL or Gloo collectives are first aligned on the ends of those.
///
/// Needs [`tracekit_core::Detail::COMMUNICATION`]. Otherwise, a consistent trace is returned as it is.
pub fn synchronise_clocks(timeline: &Timeline) -> Result<Timeline> {
    let definitions = timeline.definitions();
    let wanted = Wanted { links: false, ..Wanted::ALL };
    let Relations { messages, collectives, lifetimes, .. } = Relations::collect(timeline, wanted)?;
    let aligned = ends::align(definitions, &collectives)?;
    let mut bounds = message_bounds(&messages)?;
    let mut offsets = solve::offsets_from(&aligned, &bounds);
    // A collective of n ranks implies n² bounds, so only those that turn out to matter are added.
    for _ in 0..COLLECTIVE_ROUNDS {
        let known = bounds.len();
        bounds.extend(violated_by_collectives(&collectives, definitions, &offsets)?);
        bounds.sort_unstable();
        bounds.dedup();
        if bounds.len() == known {
            break;
        }
        offsets = solve::offsets_from(&aligned, &bounds);
    }
    let worst = bounds.iter().map(|bound| bound.violation(&offsets)).max().unwrap_or(0);
    if offsets.iter().all(|&offset| offset == 0) && worst <= 0 {
        return Ok(timeline.clone());
    }
    let mut findings = list_offsets(&offsets);
    if worst > 0 {
        let early = count_early_receives(&messages, &offsets)?;
        let detail = format!("{early} receives remain early, and the clocks still disagree by up to {worst} ns");
        findings.note(Code::ClockShifted, &detail, Position::Trace);
    }
    let delay_ns = delay_of_last_event(definitions, &lifetimes, &offsets);
    let mut definitions = definitions.clone();
    definitions.end_ns = definitions.end_ns.map(|end| end.saturating_add(delay_ns));
    Ok(Timeline::new(Shifted { measured: timeline.clone(), definitions, offsets, findings }, timeline.context()))
}

fn delay_of_last_event(definitions: &Definitions, lifetimes: &[Option<Lifetime>], offsets: &[i64]) -> u64 {
    let (mut measured, mut shifted) = (0, 0);
    for (location, lifetime) in definitions.locations.iter().zip(lifetimes) {
        let Some(Lifetime { last, .. }) = *lifetime else { continue };
        measured = last.max(measured);
        shifted = last.saturating_add(offsets[location.rank as usize] as u64).max(shifted);
    }
    shifted - measured
}

/// The tightest bound for each pair of ranks that communicate.
fn message_bounds(ends: &Ends) -> Result<Vec<Bound>> {
    let parts = ends.map_receivers(|receivers| {
        let mut leads = FxHashMap::default();
        ends.for_each(receivers, |outcome| {
            if let Outcome::Matched(message) = outcome {
                let lead = leads.entry((message.envelope.sender, message.envelope.receiver)).or_insert(i64::MIN);
                *lead = (message.send.begin as i64 - message.receive.end as i64).max(*lead);
            }
            Ok(())
        })?;
        Ok(leads)
    })?;
    let bounds = parts.into_iter().flatten().map(|((cause, effect), lead)| Bound { cause, effect, lead });
    Ok(bounds.filter(|bound| bound.cause != bound.effect).collect())
}

/// For each rank, the bound from a collective that `offsets` violate the most.
fn violated_by_collectives(
    collectives: &Instances,
    definitions: &Definitions,
    offsets: &[i64],
) -> Result<impl Iterator<Item = Bound> + use<>> {
    let keep_worst = |worst: &mut FxHashMap<u32, Bound>, bound: Bound| {
        let kept = worst.entry(bound.effect).or_insert(bound);
        *kept = std::cmp::max_by_key(*kept, bound, |bound| (bound.violation(offsets), *bound));
    };
    let rank = |member: &Member| definitions.rank_of(member.location);
    let parts = collectives.map_scopes(|scopes| {
        let mut worst = FxHashMap::default();
        collectives.for_each_meeting(scopes, |members, flow| {
            let arrival = |member: &&Member| offsets[rank(member) as usize].saturating_add(member.begin as i64);
            let (cause, effects) = match flow {
                Flow::AllToAll => (members.iter().max_by_key(arrival), members),
                Flow::FromRoot(root) => (members.get(root), members),
                Flow::ToRoot(root) => (members.iter().max_by_key(arrival), &members[root..=root]),
                Flow::Prefix | Flow::Unknown => return Ok(()),
            };
            let Some(cause) = cause.filter(|_| Flow::is_binding(definitions, members)) else { return Ok(()) };
            for effect in effects {
                let lead = cause.begin as i64 - effect.end as i64;
                let bound = Bound { cause: rank(cause), effect: rank(effect), lead };
                if bound.violation(offsets) > 0 {
                    keep_worst(&mut worst, bound);
                }
            }
            Ok(())
        })?;
        Ok(worst)
    })?;
    let mut worst = FxHashMap::default();
    parts.into_iter().flatten().for_each(|(_, bound)| keep_worst(&mut worst, bound));
    Ok(worst.into_values())
}

fn count_early_receives(ends: &Ends, offsets: &[i64]) -> Result<u64> {
    let counts = ends.map_receivers(|receivers| {
        let mut early = 0;
        ends.for_each(receivers, |outcome| {
            if let Outcome::Matched(message) = outcome {
                let sent = message.send.begin + offsets[message.envelope.sender as usize] as u64;
                early += u64::from(message.receive.end + (offsets[message.envelope.receiver as usize] as u64) < sent);
            }
            Ok(())
        })?;
        Ok(early)
    })?;
    Ok(counts.into_iter().sum())
}

fn list_offsets(offsets: &[i64]) -> Findings {
    let mut shifted: Vec<_> = offsets.iter().enumerate().filter(|&(_, &offset)| offset > 0).collect();
    shifted.sort_by_key(|&(_, offset)| Reverse(offset));
    let (listed, rest) = shifted.split_at(shifted.len().min(OFFSETS_LISTED));
    let mut findings = Findings::default();
    for (rank, offset) in listed {
        findings.note(Code::ClockShifted, &format!("rank {rank} by +{offset} ns"), Position::Trace);
    }
    if let Some((_, offset)) = rest.first() {
        let detail = format!("other ranks by at most +{offset} ns");
        findings.note_many(Code::ClockShifted, &detail, rest.len() as u64, Position::Trace);
    }
    findings
}

struct Shifted {
    measured: Timeline,
    definitions: Definitions,
    /// By rank, and never negative.
    offsets: Vec<i64>,
    findings: Findings,
}

impl Source for Shifted {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        let offset = self.offsets[self.definitions.rank_of(location) as usize] as u64;
        Ok(Box::new(ShiftedCursor { events: self.measured.events(location)?, input: Batch::default(), offset }))
    }

    fn weight(&self, location: LocationId) -> u64 {
        self.measured.weight(location)
    }

    fn findings(&self) -> Findings {
        [self.measured.findings(), self.findings.clone()].into_iter().collect()
    }
}

struct ShiftedCursor {
    events: Events,
    input: Batch,
    offset: u64,
}

impl Cursor for ShiftedCursor {
    fn fill(&mut self, batch: &mut Batch, _: &mut Findings) -> Result<bool> {
        let more = self.events.next(&mut self.input)?;
        self.input.iter().for_each(|event| batch.push(event.time + self.offset, event.kind));
        Ok(more)
    }
}
