//! Stacks that a tracer unwound.

use crate::{RegionId, SourceId};

/// A function on a stack, and where in it the program was.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct StackEntry {
    pub function: RegionId,
    pub source: Option<SourceId>,
}

const NO_SOURCE: u32 = u32::MAX;

impl StackEntry {
    /// The form that a [`Stack`] holds.
    pub fn pack(self) -> u64 {
        u64::from(self.function.0) | u64::from(self.source.map_or(NO_SOURCE, |source| source.0)) << 32
    }

    fn unpack(word: u64) -> Self {
        let source = (word >> 32) as u32;
        Self { function: RegionId(word as u32), source: (source != NO_SOURCE).then_some(SourceId(source)) }
    }
}

/// [Packed](StackEntry::pack) entries, the innermost first. The outer end may be missing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stack<'a>(pub &'a [u64]);

impl<'a> Stack<'a> {
    /// An event keeps this many of the innermost entries.
    pub const MAX: usize = 1 << 12;

    pub fn iter(self) -> impl DoubleEndedIterator<Item = StackEntry> + ExactSizeIterator + 'a {
        self.0.iter().map(|&word| StackEntry::unpack(word))
    }
}
