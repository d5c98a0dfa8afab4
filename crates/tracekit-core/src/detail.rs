//! Which events a consumer needs.

use std::ops::BitOr;

/// A set of needs. A reader may leave out the events that are not asked for, apart from the first and last time of
/// each location, and reports records with no counterpart only at [`Detail::EVERYTHING`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Detail(u16);

impl Detail {
    /// Enters, leaves, states, flushes, and tracing on and off. Every set includes them.
    pub const CALLS: Self = Self(0);
    /// Messages, requests, collectives and one-sided events.
    pub const COMMUNICATION: Self = Self(1);
    /// Teams, locks, tasks, thread creation and flows.
    pub const THREADS: Self = Self(1 << 1);
    /// Launches and copies.
    pub const DEVICES: Self = Self(1 << 2);
    pub const FILES: Self = Self(1 << 3);
    pub const CALLERS: Self = Self(1 << 4);
    pub const SAMPLED_STACKS: Self = Self(1 << 6);
    pub const STACKS: Self = Self::CALLERS.with(Self::SAMPLED_STACKS);
    /// Samples of the metrics that are running totals or increases.
    pub const COUNTERS: Self = Self(1 << 5);
    pub const ATTRIBUTES: Self = Self(1 << 7);
    /// Whatever [relations](crate::relations) are made of.
    pub const RELATIONS: Self = Self::COMMUNICATION.with(Self::THREADS).with(Self::DEVICES);
    /// Also the samples of every metric.
    pub const EVERYTHING: Self = Self(u16::MAX);

    #[must_use]
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Detail {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.with(other)
    }
}
