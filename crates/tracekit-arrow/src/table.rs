//! Which tables there are.

use std::fmt;
use std::str::FromStr;

use tracekit_core::{Detail, Error, Result, paths};

/// One of the tables that a trace gives. `docs/tables.md` lists their columns.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum Table {
    /// The threads, GPU streams and metric locations.
    Locations,
    /// Each call of a region, with its depth and times.
    Calls,
    /// Each point-to-point message whose two ends were recorded.
    Messages,
    /// Each rank's part in each collective operation.
    Collectives,
    /// Each stay in a state. Empty for a format without states.
    States,
    /// Each sample of a counter or other value.
    Metrics,
    /// Every event, neither paired nor matched.
    Events,
    /// The call paths that calls and samples refer to.
    Paths,
    /// Each copy of a GPU, and each one-sided transfer.
    Transfers,
    /// Each operation on a file.
    Io,
    /// Each sampled stack.
    Samples,
    /// Who needs whom among threads, tasks and GPU streams, and in one-sided synchronisation.
    Relations,
}

impl Table {
    /// Every table.
    pub const ALL: &[Table] = &[
        Self::Locations,
        Self::Calls,
        Self::Messages,
        Self::Collectives,
        Self::States,
        Self::Metrics,
        Self::Events,
        Self::Paths,
        Self::Transfers,
        Self::Io,
        Self::Samples,
        Self::Relations,
    ];

    /// The name of the table and of its folder, such as `calls`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Locations => "locations",
            Self::Calls => "calls",
            Self::Messages => "messages",
            Self::Collectives => "collectives",
            Self::States => "states",
            Self::Metrics => "metrics",
            Self::Events => "events",
            Self::Paths => "paths",
            Self::Transfers => "transfers",
            Self::Io => "io",
            Self::Samples => "samples",
            Self::Relations => "relations",
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Table {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|table| table.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|table| table.name()).collect();
            Error::invalid(format!("there is no table {name:?}; the tables are {}", names.join(", ")))
        })
    }
}

/// The tables that a list asks for, each once. An empty list means all but the events.
pub(crate) fn chosen(tables: &[Table]) -> Vec<Table> {
    let wanted = |table: &Table| if tables.is_empty() { *table != Table::Events } else { tables.contains(table) };
    Table::ALL.iter().copied().filter(wanted).collect()
}

/// How much of a trace must be read for these tables. An empty list means what it does to [`crate::write()`].
pub fn detail(tables: &[Table]) -> Detail {
    let needed = |table| match table {
        Table::Locations | Table::States => Detail::CALLS,
        Table::Messages | Table::Collectives => Detail::COMMUNICATION,
        Table::Paths | Table::Samples => paths::DETAIL,
        Table::Transfers => Detail::COMMUNICATION | Detail::DEVICES,
        Table::Io => Detail::FILES,
        Table::Relations => Detail::RELATIONS,
        Table::Calls => paths::DETAIL | Detail::ATTRIBUTES,
        Table::Metrics | Table::Events => Detail::EVERYTHING,
    };
    chosen(tables).into_iter().map(needed).fold(Detail::CALLS, Detail::with)
}
