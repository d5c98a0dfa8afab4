//! Aligns hosts on the ends of NCCL's and Gloo's collectives.
//!
//! The members of such a collective begin far apart and end together. That places their clocks far more exactly than
//! the rule that none ends before the last has begun.

use std::collections::{BTreeMap, VecDeque};

use tracekit_core::relations::collectives::{Flow, Instances, Member};
use tracekit_core::{Code, Definitions, RegionRole, Result, limits};

/// How many collectives are compared for each pair of ranks.
const SAMPLES: usize = 255;

/// By two ranks or clocks, how much later the first seems to end a collective than the second.
type Leads = BTreeMap<(usize, usize), Vec<i64>>;

/// An offset for each rank, none of them negative.
pub(super) fn align(definitions: &Definitions, collectives: &Instances) -> Result<Vec<i64>> {
    let ranks = definitions.processes.len();
    if !definitions.regions.iter().any(|region| region.role == RegionRole::Collective) {
        return Ok(vec![0; ranks]);
    }
    let (by_ranks, is_contradicted) = leads_of_ranks(definitions, collectives)?;
    // The ranks of one host share a clock. If they contradict each other, the trace does not name their real hosts.
    let has_own_clocks = definitions.hosts.len() == 1 && is_contradicted;
    let clock_of = |rank: usize| if has_own_clocks { rank } else { definitions.processes[rank].host };

    let mut by_clocks = Leads::new();
    for ((first, second), leads) in by_ranks {
        let (first, second) = (clock_of(first), clock_of(second));
        by_clocks.entry((first, second)).or_default().extend(&leads);
        by_clocks.entry((second, first)).or_default().extend(leads.iter().map(|lead| -lead));
    }
    let offsets = spread(by_clocks, ranks.max(definitions.hosts.len()));
    let least = (0..ranks).map(|rank| offsets[clock_of(rank)]).min().unwrap_or(0);
    Ok((0..ranks).map(|rank| offsets[clock_of(rank)].saturating_sub(least).min(limits::TIME_NS as i64)).collect())
}

/// Compares each member with the first. Also says whether any collective ends before a member has begun.
fn leads_of_ranks(definitions: &Definitions, collectives: &Instances) -> Result<(Leads, bool)> {
    let is_library_call =
        |member: &Member| member.call.is_some_and(|call| definitions.role(call) == RegionRole::Collective);
    let rank = |member: &Member| definitions.rank_of(member.location) as usize;
    let parts = collectives.map_scopes(|scopes| {
        let mut leads = Leads::new();
        let findings = collectives.for_each_meeting(scopes, |members, flow| {
            if flow == Flow::AllToAll && members.iter().all(is_library_call) {
                for other in &members[1..] {
                    let samples = leads.entry((rank(&members[0]), rank(other))).or_default();
                    if samples.len() < SAMPLES {
                        samples.push(members[0].end as i64 - other.end as i64);
                    }
                }
            }
            Ok(())
        })?;
        Ok((leads, findings.count(Code::ReceiveBeforeSend) > 0))
    })?;

    let mut all = Leads::new();
    let mut is_contradicted = false;
    for (leads, has_contradiction) in parts {
        is_contradicted |= has_contradiction;
        for (pair, samples) in leads {
            let kept = all.entry(pair).or_default();
            kept.extend(samples.into_iter().take(SAMPLES - kept.len()));
        }
    }
    Ok((all, is_contradicted))
}

/// From each clock that has no offset yet, outwards along the median leads.
fn spread(mut leads: Leads, clocks: usize) -> Vec<i64> {
    let mut offsets = vec![None; clocks];
    for start in 0..clocks {
        if offsets[start].is_some() {
            continue;
        }
        offsets[start] = Some(0_i64);
        let mut reached = VecDeque::from([(start, 0_i64)]);
        while let Some((clock, offset)) = reached.pop_front() {
            for (&(_, other), samples) in leads.range_mut((clock, 0)..(clock + 1, 0)) {
                if offsets[other].is_none() {
                    samples.sort_unstable();
                    let other_offset = offset.saturating_add(samples[samples.len() / 2]);
                    offsets[other] = Some(other_offset);
                    reached.push_back((other, other_offset));
                }
            }
        }
    }
    offsets.into_iter().map(Option::unwrap_or_default).collect()
}
