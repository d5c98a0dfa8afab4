//! Ticks and nanoseconds. The lowest bits of a tick count, the event bits, only order simultaneous events.

use tracekit_core::{Error, Result};

const ATTOSECONDS_PER_NS: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Clock {
    pub(crate) event_bits: u32,
    /// The length of one step above the event bits.
    step_attoseconds: u64,
}

impl Clock {
    /// The clock of every trace seen, and of those written: 8192 ticks to the nanosecond.
    pub(crate) const USUAL: Self = Self { event_bits: 13, step_attoseconds: ATTOSECONDS_PER_NS };

    pub(crate) fn new(seconds_per_tick: f64, event_bits: u64) -> Result<Self> {
        // Rounding undoes the error in the stored resolution, which is one bit short of 1 ns / 8192.
        let step = (seconds_per_tick * (event_bits as f64).exp2() * 1e18).round();
        if event_bits >= 64 || !(1.0..=1e18).contains(&step) {
            let clock = format!("{seconds_per_tick:e} seconds a tick, with {event_bits} event bits");
            return Err(Error::unsupported(format!("the timer's resolution is unusable: {clock}")));
        }
        Ok(Self { event_bits: event_bits as u32, step_attoseconds: step as u64 })
    }

    pub(crate) fn seconds_per_tick(self) -> f64 {
        self.step_attoseconds as f64 / 1e18 / f64::from(self.event_bits).exp2()
    }

    #[inline]
    pub(crate) fn ns(self, ticks: u64) -> u64 {
        let steps = ticks >> self.event_bits;
        if self.step_attoseconds == ATTOSECONDS_PER_NS {
            return steps;
        }
        let (attoseconds, ns) = (u128::from(steps) * u128::from(self.step_attoseconds), u128::from(ATTOSECONDS_PER_NS));
        u64::try_from((attoseconds + ns / 2) / ns).unwrap_or(u64::MAX)
    }

    /// The time without its event bits, as the statistics use it.
    #[inline]
    pub(crate) fn floor(self, ticks: u64) -> u64 {
        ticks >> self.event_bits << self.event_bits
    }
}

/// Gives the events of one location increasing ticks of the usual clock.
#[derive(Default)]
pub(crate) struct Stamper {
    next: u64,
}

impl Stamper {
    const BITS: u32 = Clock::USUAL.event_bits;

    /// Events past the 8192nd of one nanosecond share a tick.
    #[inline]
    pub(crate) fn stamp(&mut self, ns: u64) -> Result<u64> {
        let first = Self::first_tick(ns)?;
        let ticks = self.next.clamp(first, first | ((1 << Self::BITS) - 1));
        self.next = ticks.saturating_add(1);
        Ok(ticks)
    }

    #[inline]
    pub(crate) fn first_tick(ns: u64) -> Result<u64> {
        if ns > u64::MAX >> Self::BITS {
            return Err(Error::limit(format!("the trace lasts until {ns} ns, but STF's clock ends after 26 days")));
        }
        Ok(ns << Self::BITS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_collectors_resolution_is_exactly_8192_ticks_a_nanosecond() {
        assert_eq!(Clock::new(1.2207031249999998e-13, 13).unwrap(), Clock::USUAL);
        assert_eq!(Clock::USUAL.ns(117_342_208_000 + 8191), 14_324_000);
    }

    #[test]
    fn other_clocks_round_each_time() {
        let clock = Clock::new(0.1e-9, 2).unwrap();
        assert_eq!([3, 4, 8, 4003].map(|ticks| clock.ns(ticks)), [0, 0, 1, 400]);
    }

    #[test]
    fn unusable_clocks_are_refused() {
        for (resolution, bits) in [(0.0, 13), (-1e-9, 0), (f64::NAN, 13), (1e-30, 64), (1e9, 0)] {
            assert!(Clock::new(resolution, bits).is_err(), "{resolution} {bits}");
        }
    }

    #[test]
    fn simultaneous_events_never_spill_into_the_next_nanosecond() {
        let mut stamper = Stamper::default();
        let ticks: Vec<u64> = (0..9000).map(|_| stamper.stamp(1).unwrap()).collect();
        assert_eq!((ticks[0], ticks[1], ticks[8999], stamper.stamp(2).unwrap()), (8192, 8193, 16383, 16384));
    }
}
