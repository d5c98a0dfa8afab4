//! From a location's ticks to nanoseconds since the trace's zero.

use tracekit_core::limits::TIME_NS;
use tracekit_core::{Error, Result};

pub const NS_PER_SECOND: u64 = 1_000_000_000;

/// The archive's clock.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub scale: Scale,
    /// The trace's zero, in corrected ticks.
    pub origin: u64,
}

impl Clock {
    /// Takes [corrected](Drift::correct) ticks. `None` past [`TIME_NS`].
    #[inline(always)]
    pub fn time(&self, ticks: u64) -> Option<u64> {
        self.scale.nanoseconds(ticks.saturating_sub(self.origin))
    }
}

/// Scales ticks to the nearest nanosecond, exactly and without dividing.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    resolution: u64,
    /// Nanoseconds per tick: the whole part, and the rest in units of 2^-64, rounded down.
    whole: u64,
    fraction: u64,
    /// The ticks in [`TIME_NS`].
    most_ticks: u64,
}

impl Scale {
    pub const NANOSECONDS: Self = Self { resolution: NS_PER_SECOND, whole: 1, fraction: 0, most_ticks: TIME_NS };

    /// `None` for a resolution of 0, or one so large that it must be a mistake.
    pub fn new(resolution: u64) -> Option<Self> {
        (1..1 << 62).contains(&resolution).then(|| {
            let most_ticks = u128::from(TIME_NS) * u128::from(resolution) / u128::from(NS_PER_SECOND);
            Self {
                resolution,
                whole: NS_PER_SECOND / resolution,
                fraction: ((u128::from(NS_PER_SECOND % resolution) << 64) / u128::from(resolution)) as u64,
                most_ticks: most_ticks.try_into().unwrap_or(u64::MAX),
            }
        })
    }

    /// `None` past [`TIME_NS`].
    #[inline(always)]
    pub fn nanoseconds(&self, ticks: u64) -> Option<u64> {
        if ticks > self.most_ticks {
            return None;
        }
        if self.resolution == NS_PER_SECOND {
            return Some(ticks);
        }
        // The estimate is less than 2 below the true quotient. So the remainder fits 64 bits, even if its terms do not.
        let estimate = ticks * self.whole + ((u128::from(ticks) * u128::from(self.fraction)) >> 64) as u64;
        let remainder = ticks.wrapping_mul(NS_PER_SECOND).wrapping_sub(estimate.wrapping_mul(self.resolution));
        let remainder = remainder + self.resolution / 2;
        Some(estimate + u64::from(remainder >= self.resolution) + u64::from(remainder >= 2 * self.resolution))
    }
}

#[derive(Clone, Copy, Debug)]
struct Segment {
    start: u64,
    end: u64,
    offset: i64,
    slope: f64,
}

/// A location's clock offsets, interpolated to the same tick as libotf2.
#[derive(Clone, Debug, Default)]
pub struct Drift {
    latest: Option<(u64, i64)>,
    segments: Vec<Segment>,
}

impl Drift {
    /// Fails, and ignores the point, unless it is later than the one before.
    pub fn add(&mut self, end: u64, end_offset: i64) -> Result<()> {
        if let Some((start, offset)) = self.latest {
            if end <= start {
                return Err(Error::malformed("a clock offset is not later than the one before it"));
            }
            let slope = end_offset.wrapping_sub(offset) as f64 / (end - start) as f64;
            self.segments.push(Segment { start, end, offset, slope });
        }
        self.latest = Some((end, end_offset));
        Ok(())
    }

    #[inline(always)]
    pub fn correct(&self, ticks: u64) -> u64 {
        let Some((_, earlier)) = self.segments.split_last() else { return ticks };
        let segment = &self.segments[earlier.partition_point(|segment| segment.end < ticks)];
        let drift = round_ties_even(segment.slope * ticks.wrapping_sub(segment.start) as i64 as f64);
        ticks.wrapping_add_signed(segment.offset.wrapping_add(drift))
    }
}

/// Baseline x86-64 has no rounding instruction, and the library call would double the time per event.
#[inline(always)]
fn round_ties_even(value: f64) -> i64 {
    // Doubles near this one are a whole number apart, so adding to it rounds.
    const UNIT_STEPS: f64 = (3_u64 << 51) as f64;
    if value.abs() < (1_u64 << 51) as f64 {
        (value + UNIT_STEPS).to_bits() as i64 - UNIT_STEPS.to_bits() as i64
    } else {
        std::hint::cold_path();
        value.round_ties_even() as i64
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tracekit_testkit::proptest_config;

    use super::*;

    fn any_magnitude() -> impl Strategy<Value = u64> {
        (any::<u64>(), 0..64).prop_map(|(bits, shift)| bits >> shift)
    }

    proptest! {
        #![proptest_config(proptest_config(20_000))]

        #[test]
        fn scaling_equals_rounded_division(ticks in any_magnitude(), resolution in any_magnitude()) {
            let resolution = (resolution >> 2).max(1);
            let product = u128::from(ticks) * 1_000_000_000;
            let exact = (product + u128::from(resolution / 2)) / u128::from(resolution);
            let fits = product <= u128::from(TIME_NS) * u128::from(resolution);
            prop_assert_eq!(Scale::new(resolution).unwrap().nanoseconds(ticks), fits.then_some(exact as u64));
        }

        #[test]
        fn rounding_equals_the_standard_librarys(quarters in any_magnitude(), sign in prop::sample::select(&[-1.0, 1.0])) {
            let value = sign * quarters as f64 / 4.0;
            prop_assert_eq!(round_ties_even(value), value.round_ties_even() as i64);
        }
    }

    #[test]
    fn offsets_are_interpolated_and_extrapolated_but_a_lone_one_is_ignored() {
        let mut drift = Drift::default();
        drift.add(100, 10).unwrap();
        assert_eq!(drift.correct(100), 100);
        drift.add(200, 20).unwrap();
        drift.add(300, 0).unwrap();
        assert!(drift.add(300, 5).is_err());
        assert_eq!([0, 105, 115, 200, 250, 400].map(|ticks| drift.correct(ticks)), [0, 115, 127, 220, 260, 380]);
    }
}
