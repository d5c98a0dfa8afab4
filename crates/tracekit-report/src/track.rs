//! A label over time, in bounded space.
//!
//! A track holds the label at every multiple of its step, as runs. The step starts at 1 ns, so a short trace is
//! exact, and doubles whenever the runs outgrow the budget. Unlike keeping the longest calls, sampling favours no
//! label: a pixel that mixes many samples shows their true shares.

use base64::prelude::{BASE64_STANDARD, Engine};
use integer_encoding::VarInt;
use serde::Serialize;

/// A run takes at least a byte for its label and one for its length.
const LEAST_RUN_BYTES: usize = 2;

#[derive(Clone, Copy)]
struct Run {
    first_sample: u64,
    label: u16,
}

pub(crate) struct Track {
    budget_bytes: usize,
    /// The step is two to this power.
    shift: u32,
    runs: Vec<Run>,
    /// The next sample to take, and its label so far.
    next: Run,
}

#[derive(Serialize)]
pub(crate) struct EncodedTrack {
    step_ns: u64,
    /// Base64 of LEB128 numbers: each run's label, and its length in steps.
    runs: String,
}

impl Track {
    /// Begins with label 0. The budget must hold a few runs.
    pub(crate) fn new(budget_bytes: usize) -> Self {
        Self { budget_bytes, shift: 0, runs: Vec::new(), next: Run { first_sample: 0, label: 0 } }
    }

    /// Times must not decrease.
    #[inline(always)]
    pub(crate) fn change(&mut self, time: u64, label: u16) {
        // In a long trace, most changes are overwritten before the next sample.
        if time > self.next.first_sample << self.shift {
            self.advance(time);
        }
        self.next.label = label;
    }

    fn advance(&mut self, time: u64) {
        self.push(self.next);
        self.next.first_sample = (time + (1 << self.shift) - 1) >> self.shift;
        if self.runs.len() * LEAST_RUN_BYTES > self.budget_bytes {
            self.coarsen();
        }
    }

    #[inline]
    fn push(&mut self, run: Run) {
        self.runs.pop_if(|unsampled| unsampled.first_sample == run.first_sample);
        if self.runs.last().is_none_or(|last| last.label != run.label) {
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

    /// The last change must have been to label 0.
    pub(crate) fn encode(mut self) -> EncodedTrack {
        self.push(self.next);
        loop {
            let (mut bytes, mut buffer) = (Vec::new(), [0; 10]);
            for [run, next] in self.runs.array_windows() {
                for number in [run.label.into(), next.first_sample - run.first_sample] {
                    let length = number.encode_var(&mut buffer);
                    bytes.extend_from_slice(&buffer[..length]);
                }
            }
            if bytes.len() <= self.budget_bytes {
                return EncodedTrack { step_ns: 1 << self.shift, runs: BASE64_STANDARD.encode(bytes) };
            }
            self.coarsen();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn decode(track: &EncodedTrack) -> Vec<u64> {
        let bytes = BASE64_STANDARD.decode(&track.runs).expect("base64");
        let (mut rest, mut samples) = (&bytes[..], Vec::new());
        while let Some((label, used)) = u64::decode_var(rest) {
            let (length, also_used) = usize::decode_var(&rest[used..]).expect("a length");
            samples.extend(std::iter::repeat_n(label, length));
            rest = &rest[used + also_used..];
        }
        samples
    }

    proptest! {
        #![proptest_config(tracekit_testkit::proptest_config(64))]

        #[test]
        fn every_sample_is_the_label_at_its_time(
            runs in prop::collection::vec((0..300_u16, 0..40_usize), 0..200),
            budget in 16..600_usize,
        ) {
            let (mut track, mut truth) = (Track::new(budget), Vec::new());
            for (label, length) in runs.into_iter().chain([(0, 0)]) {
                track.change(truth.len() as u64, label);
                truth.extend(std::iter::repeat_n(u64::from(label), length));
            }
            let encoded = track.encode();
            prop_assert!(encoded.runs.len() <= budget.div_ceil(3) * 4);
            let mut samples = decode(&encoded);
            samples.resize(truth.len().div_ceil(encoded.step_ns as usize), 0);
            prop_assert_eq!(samples, truth.into_iter().step_by(encoded.step_ns as usize).collect::<Vec<_>>());
        }
    }
}
