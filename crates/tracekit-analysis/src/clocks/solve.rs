//! Offsets from bounds on their differences: longest paths, found as Bellman and Ford do.
//!
//! A cycle of positive length means that no constant offsets exist. Every bound is then loosened by the cycle's
//! mean, until none is left. That gives the least worst violation, and `centre` takes back the slack where it can.

/// Keeps the time linear in the number of bounds. What is unsettled by then is reported as remaining.
const MOST_SWEEPS: usize = 1024;
const CENTRING_SWEEPS: usize = 64;

/// Something on rank `effect` ends `lead` ns before its cause begins, by the measured clocks.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Bound {
    pub(super) cause: u32,
    pub(super) effect: u32,
    pub(super) lead: i64,
}

impl Bound {
    /// How far the effect still precedes its cause.
    pub(super) fn violation(&self, offsets: &[i64]) -> i64 {
        (offsets[self.cause as usize] - offsets[self.effect as usize]).saturating_add(self.lead)
    }
}

/// An offset for each rank: its `initial` one, and whatever more the bounds need. The least is 0.
pub(super) fn offsets_from(initial: &[i64], bounds: &[Bound]) -> Vec<i64> {
    let mut remaining: Vec<_> = bounds.iter().map(|bound| Bound { lead: bound.violation(initial), ..*bound }).collect();
    remaining.sort_unstable();
    let further = offsets(initial.len(), &remaining);
    let totals: Vec<_> = initial.iter().zip(further).map(|(first, more)| first.saturating_add(more)).collect();
    let least = totals.iter().copied().min().unwrap_or(0);
    totals.iter().map(|total| total - least).collect()
}

/// An offset for each rank, from sorted bounds. None is negative.
fn offsets(ranks: usize, bounds: &[Bound]) -> Vec<i64> {
    let mut offsets = vec![0; ranks];
    let mut raised_by = vec![None; ranks];
    let mut slack = 0;
    for sweep in 0..MOST_SWEEPS {
        let mut settled = true;
        let raise = |bound: &Bound| {
            let excess = bound.violation(&offsets).saturating_sub(slack);
            if excess > 0 {
                let effect = bound.effect as usize;
                (offsets[effect], raised_by[effect]) = (offsets[effect].saturating_add(excess), Some(*bound));
                settled = false;
            }
        };
        // Turning round lets a shift run along a chain of neighbours in either direction at once.
        if sweep % 2 == 0 {
            bounds.iter().for_each(raise);
        } else {
            bounds.iter().rev().for_each(raise);
        }
        if settled {
            break;
        }
        if let Some(mean) = greatest_cycle_mean(&raised_by) {
            slack = mean.max(slack);
            offsets.fill(0);
            raised_by.fill(None);
        }
    }
    if slack > 0 {
        centre(&mut offsets, bounds);
    }
    offsets
}

/// Of the cycles among the bounds that last raised each rank, the greatest mean lead, rounded up.
fn greatest_cycle_mean(raised_by: &[Option<Bound>]) -> Option<i64> {
    let chain = |rank: usize| std::iter::successors(raised_by[rank], |bound| raised_by[bound.cause as usize]);
    let (mut reached_from, mut greatest) = (vec![None; raised_by.len()], None);
    for start in 0..raised_by.len() {
        let seen_before = chain(start).map(|bound| bound.effect as usize).find(|&rank| match reached_from[rank] {
            Some(_) => true,
            None => reached_from[rank].replace(start).is_some(),
        });
        if let Some(rank) = seen_before.filter(|&rank| reached_from[rank] == Some(start)) {
            let length = chain(rank).take_while(|bound| bound.cause as usize != rank).count() + 1;
            let total: i128 = chain(rank).take(length).map(|bound| i128::from(bound.lead)).sum();
            greatest = greatest.max(Some(((total + length as i128 - 1) / length as i128) as i64));
        }
    }
    greatest
}

/// Moves one rank at a time until its bounds hold, or those as a cause and as an effect are violated equally.
fn centre(offsets: &mut [i64], by_cause: &[Bound]) {
    let mut by_effect = by_cause.to_vec();
    by_effect.sort_by_key(|bound| bound.effect);
    let worst = |bounds: &[Bound], end: fn(&Bound) -> u32, rank: u32, offsets: &[i64]| {
        let own = bounds[bounds.partition_point(|bound| end(bound) < rank)..].iter().take_while(|b| end(b) == rank);
        i128::from(own.map(|bound| bound.violation(offsets)).max().unwrap_or(i64::MIN))
    };
    for _ in 0..CENTRING_SWEEPS {
        for rank in 0..offsets.len() {
            let too_early = worst(&by_effect, |bound| bound.effect, rank as u32, offsets);
            let too_late = worst(by_cause, |bound| bound.cause, rank as u32, offsets);
            let step = ((too_early - too_late) / 2).clamp(-too_late.max(0), too_early.max(0));
            offsets[rank] = (i128::from(offsets[rank]) + step).clamp(0, i64::MAX.into()) as i64;
        }
    }
}
