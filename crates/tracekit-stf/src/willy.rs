//! The numbers of "willies", as the format calls processes, threads and groups of them.

/// Set in the number of a group.
pub(crate) const GROUP: u64 = 1 << 31;

/// The rank lies in the low 16 bits, or as many more as the ranks need, and the thread above it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Numbering {
    rank_bits: u32,
}

impl Numbering {
    pub(crate) fn for_ranks(ranks: usize) -> Self {
        Self { rank_bits: ranks.next_power_of_two().trailing_zeros().max(16) }
    }

    #[inline]
    pub(crate) fn willy(self, rank: u32, thread: u32) -> u64 {
        u64::from(thread) << self.rank_bits | u64::from(rank)
    }

    /// The rank and the thread.
    #[inline]
    pub(crate) fn split(self, willy: u64) -> (usize, u64) {
        ((willy & ((1 << self.rank_bits) - 1)) as usize, willy >> self.rank_bits)
    }
}
