//! What a location does over time, in bounded space.
//!
//! A track holds a label and a call depth at every multiple of its step, as runs. The step starts at 1 ns, so a short
//! trace is exact, and doubles whenever the runs outgrow the budget. Unlike keeping the longest calls, sampling favours
//! no label: a pixel that mixes many samples shows their true shares.

use serde::Serialize;

use crate::numbers::Numbers;

/// A run is four numbers of at least a byte each.
const LEAST_RUN_BYTES: usize = 4;

#[derive(Clone, Copy, Default)]
struct Run {
    first_sample: u64,
    label: u16,
    /// How many calls are open.
    depth: u16,
    /// How many of those have been open since the run before. It lets the page find where a call begins and ends.
    kept: u16,
}

impl Run {
    fn continues(&self, before: &Self) -> bool {
        self.label == before.label && self.depth == before.depth && self.kept == self.depth
    }
}

pub(crate) struct Track {
    budget_bytes: usize,
    /// The step is two to this power.
    shift: u32,
    runs: Vec<Run>,
    /// The next sample to take, as it stands so far.
    next: Run,
}

#[derive(Serialize)]
pub(crate) struct EncodedTrack {
    step_ns: u64,
    /// Each run's label, depth, kept calls, and length in steps.
    runs: Numbers,
}

impl Track {
    /// Begins with label 0. The budget must hold a few runs.
    pub(crate) fn new(budget_bytes: usize) -> Self {
        Self { budget_bytes, shift: 0, runs: Vec::new(), next: Run::default() }
    }

    /// Times must not decrease, and every return from a call must be a change.
    #[inline(always)]
    pub(crate) fn change(&mut self, time: u64, label: u16, depth: u16) {
        // In a long trace, most changes are overwritten before the next sample.
        if time > self.next.first_sample << self.shift {
            self.advance(time);
        }
        self.next.label = label;
        self.next.depth = depth;
        self.next.kept = self.next.kept.min(depth);
    }

    fn advance(&mut self, time: u64) {
        self.push(self.next);
        self.next.first_sample = time.div_ceil(1 << self.shift);
        self.next.kept = self.next.depth;
        if self.runs.len() * LEAST_RUN_BYTES > self.budget_bytes {
            self.coarsen();
        }
    }

    #[inline]
    fn push(&mut self, mut run: Run) {
        if let Some(unsampled) = self.runs.pop_if(|last| last.first_sample == run.first_sample) {
            run.kept = run.kept.min(unsampled.kept);
        }
        if self.runs.last().is_none_or(|last| !run.continues(last)) {
            self.runs.push(run);
        }
    }

    #[cold]
    fn coarsen(&mut self) {
        self.shift += 1;
        self.next.first_sample = self.next.first_sample.div_ceil(2);
        let room = Vec::with_capacity(self.runs.capacity());
        for run in std::mem::replace(&mut self.runs, room) {
            self.push(Run { first_sample: run.first_sample.div_ceil(2), ..run });
        }
    }

    /// The last change must have been to label 0 and depth 0.
    pub(crate) fn encode(mut self) -> EncodedTrack {
        self.push(self.next);
        loop {
            let mut runs = Numbers::default();
            for [run, next] in self.runs.array_windows() {
                let length = next.first_sample - run.first_sample;
                runs.extend([run.label.into(), run.depth.into(), run.kept.into(), length]);
            }
            if runs.bytes().len() <= self.budget_bytes {
                return EncodedTrack { step_ns: 1 << self.shift, runs };
            }
            self.coarsen();
        }
    }
}

#[cfg(test)]
mod tests {
    use integer_encoding::VarInt;
    use proptest::prelude::*;

    use super::*;

    /// Each sample's label, depth, and the calls that it shares with the sample before.
    fn decode(track: &EncodedTrack) -> Vec<[u64; 3]> {
        let mut rest = track.runs.bytes();
        let mut numbers = Vec::new();
        while let Some((number, used)) = u64::decode_var(rest) {
            numbers.push(number);
            rest = &rest[used..];
        }
        let mut samples = Vec::new();
        for &[label, depth, kept, length] in numbers.as_chunks().0 {
            samples.push([label, depth, kept]);
            samples.extend((1..length).map(|_| [label, depth, depth]));
        }
        samples
    }

    proptest! {
        #![proptest_config(tracekit_testkit::proptest_config(64))]

        #[test]
        fn every_sample_has_the_label_and_the_calls_of_its_time(
            runs in prop::collection::vec((0..300_u16, 0..4_u16, 0..40_u64), 0..200),
            budget in 32..900_usize,
        ) {
            let mut track = Track::new(budget);
            let mut changes = vec![(0, 0, 0)];
            let mut end = 0;
            for (label, depth, length) in runs.into_iter().chain([(0, 0, 0)]) {
                track.change(end, label, depth);
                changes.push((end, u64::from(label), u64::from(depth)));
                end += length;
            }
            let encoded = track.encode();
            prop_assert!(encoded.runs.bytes().len() <= budget);

            let mut samples = decode(&encoded).into_iter();
            let mut previous = 0;
            for time in (0..end).step_by(encoded.step_ns as usize) {
                let current = changes.partition_point(|change| change.0 <= time) - 1;
                let (_, label, depth) = changes[current];
                let kept = changes[previous..=current].iter().map(|change| change.2).min().unwrap_or(0);
                prop_assert_eq!(samples.next().unwrap_or_default(), [label, depth, kept]);
                previous = current;
            }
        }
    }
}
