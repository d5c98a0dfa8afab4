//! What tracekit says about a trace in comments after the communicator lines. Paraver's tools skip them.

use tracekit_core::text::remarks;

pub(crate) const PREFIX: &str = "#tracekit:";

/// What the types of threads, GPUs and files are in a trace.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Constructs {
    /// Calls of their own, as in Extrae.
    Calls,
    /// Every call is a user function or MPI's. The other types repeat them, for Paraver's views.
    Echoes,
    /// Metrics.
    Values,
}

impl Constructs {
    const ALL: [Self; 3] = [Self::Calls, Self::Echoes, Self::Values];

    pub(crate) fn remark(self) -> &'static str {
        match self {
            Self::Calls => "constructs calls",
            Self::Echoes => "constructs echoes",
            Self::Values => "constructs values",
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Remarks {
    pub(crate) constructs: Option<Constructs>,
    /// Those that other formats have too.
    pub(crate) common: remarks::Remarks,
}

impl Remarks {
    /// A line that cannot be read is a comment like any other.
    pub(crate) fn add_line(&mut self, line: &str) {
        let Some(remark) = line.strip_prefix(PREFIX) else { return };
        if !self.common.add(remark) {
            let constructs = Constructs::ALL.into_iter().find(|constructs| constructs.remark() == remark);
            self.constructs = constructs.or(self.constructs);
        }
    }
}
