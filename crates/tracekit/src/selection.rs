use std::ops::Range;

/// A time window and a set of ranks, for [`Trace::select`](crate::Trace::select).
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Selection(pub(crate) tracekit_core::select::Selection);

impl Selection {
    /// The whole trace.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves out what precedes this time.
    pub fn start_ns(mut self, time: u64) -> Self {
        self.0.start_ns = Some(time);
        self
    }

    /// Leaves out what follows this time.
    pub fn end_ns(mut self, time: u64) -> Self {
        self.0.end_ns = Some(time);
        self
    }

    /// Keeps only these world ranks, and those of earlier calls to this method.
    pub fn ranks(mut self, ranks: Range<u32>) -> Self {
        self.0.ranks.get_or_insert_default().extend(Some(ranks).filter(|ranks| !ranks.is_empty()));
        self
    }
}
