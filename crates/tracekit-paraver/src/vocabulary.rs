//! What the event types and values of each producer mean. The facts are in `event-types.tsv` and `event-values.tsv`.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use tracekit_core::{Detail, Paradigm, RegionRole};

/// What a type's values do. Unless a case says otherwise, a value opens a call and 0 closes the innermost.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Meaning {
    /// Named by Extrae's numbers.
    Mpi,
    /// Named by the `.pcf`.
    Function,
    /// A function that ends the previous one of its type.
    Switch,
    /// The function that a thread starts in. Its creator has it too, during `pthread_create`.
    Routine,
    /// The creation of a task that will run the function.
    Creation,
    /// Named by the `.pcf`, or else by the table of values.
    Call,
    /// Named by the table of values, or else by the `.pcf`.
    Construct,
    /// A master's whole parallel construct.
    Fork,
    /// The wait for a lock, and its release.
    Lock,
    /// A copy on a stream, named after the host's call.
    Transfer,
    /// An event, and no call.
    Instant(Instant),
    /// A metric that also says something about the calls of its instant.
    Fact(Fact),
    /// A metric and no more.
    Value,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Instant {
    Acquired,
    Released,
    /// A fork, or with 0 a join.
    Fork,
    /// A thread begins, or with 0 ends.
    Routine,
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) enum Fact {
    Task,
    LockName,
    CopyBytes,
    /// The thread of the stream that a call waits for.
    Stream,
    Descriptor,
    FileBytes,
    FileName,
    RemoteBytes,
    Target,
    /// ovni's, which has no state records.
    ThreadState,
    Caller,
    CallerLine,
    Sampled,
    SampledLine,
}

impl Fact {
    /// In the order of the discriminants.
    pub(crate) const ALL: [Self; 14] = [
        Self::Task,
        Self::LockName,
        Self::CopyBytes,
        Self::Stream,
        Self::Descriptor,
        Self::FileBytes,
        Self::FileName,
        Self::RemoteBytes,
        Self::Target,
        Self::ThreadState,
        Self::Caller,
        Self::CallerLine,
        Self::Sampled,
        Self::SampledLine,
    ];

    /// Which consumers need it.
    #[inline]
    pub(crate) fn detail(self) -> Detail {
        match self {
            Self::Task | Self::LockName => Detail::THREADS,
            Self::CopyBytes | Self::Stream => Detail::DEVICES,
            Self::Descriptor | Self::FileBytes | Self::FileName => Detail::FILES,
            Self::RemoteBytes | Self::Target => Detail::COMMUNICATION,
            Self::ThreadState => Detail::CALLS,
            Self::Caller | Self::CallerLine => Detail::CALLERS,
            Self::Sampled | Self::SampledLine => Detail::SAMPLED_STACKS,
        }
    }

    pub(crate) fn is_of_stack(self) -> bool {
        matches!(self, Self::Caller | Self::CallerLine | Self::Sampled | Self::SampledLine)
    }
}

impl Meaning {
    fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "mpi" => Self::Mpi,
            "function" => Self::Function,
            "switch" => Self::Switch,
            "routine" => Self::Routine,
            "creation" => Self::Creation,
            "call" => Self::Call,
            "construct" => Self::Construct,
            "fork" => Self::Fork,
            "lock" => Self::Lock,
            "transfer" => Self::Transfer,
            "acquired" => Self::Instant(Instant::Acquired),
            "released" => Self::Instant(Instant::Released),
            "task" => Self::Fact(Fact::Task),
            "lock-name" => Self::Fact(Fact::LockName),
            "copy-bytes" => Self::Fact(Fact::CopyBytes),
            "stream" => Self::Fact(Fact::Stream),
            "descriptor" => Self::Fact(Fact::Descriptor),
            "file-bytes" => Self::Fact(Fact::FileBytes),
            "file-name" => Self::Fact(Fact::FileName),
            "remote-bytes" => Self::Fact(Fact::RemoteBytes),
            "target" => Self::Fact(Fact::Target),
            "thread-state" => Self::Fact(Fact::ThreadState),
            "value" => Self::Value,
            _ => return None,
        })
    }

    pub(crate) fn opens_calls(self) -> bool {
        !matches!(self, Self::Instant(_) | Self::Fact(_) | Self::Value)
    }
}

/// How a type is recognised in a trace.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum FoundBy {
    Number,
    Label,
    Either,
    /// It is the type before the previous row's.
    Before,
}

/// A row of `event-types.tsv`.
#[derive(Debug)]
pub(crate) struct TypeRow {
    pub(crate) event_type: u32,
    pub(crate) found_by: FoundBy,
    pub(crate) on_hosts: bool,
    pub(crate) on_streams: bool,
    pub(crate) meaning: Meaning,
    pub(crate) role: RegionRole,
    pub(crate) paradigm: Paradigm,
    pub(crate) labels: Vec<&'static str>,
}

/// A row of `event-values.tsv`.
#[derive(Debug)]
pub(crate) struct ValueRow {
    pub(crate) event_type: u32,
    pub(crate) values: RangeInclusive<u64>,
    /// `None` for a span that is no region.
    pub(crate) name: Option<&'static str>,
    pub(crate) closed_by: u64,
    pub(crate) label: &'static str,
}

/// The five MPI types come first, and then that of user functions.
pub(crate) static TYPES: LazyLock<Vec<TypeRow>> = LazyLock::new(|| parse(include_str!("event-types.tsv"), type_row));
static VALUES: LazyLock<Vec<ValueRow>> = LazyLock::new(|| parse(include_str!("event-values.tsv"), value_row));

fn parse<T>(table: &'static str, row: fn(&[&'static str]) -> Option<T>) -> Vec<T> {
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| row(&Vec::from_iter(line.split('\t'))).expect("each row has the table's columns")).collect()
}

fn type_row(columns: &[&'static str]) -> Option<TypeRow> {
    let &[event_type, found_by, on, meaning, role, paradigm, ref labels @ ..] = columns else { return None };
    let found_by = match found_by {
        "number" => FoundBy::Number,
        "label" => FoundBy::Label,
        "either" => FoundBy::Either,
        "before" => FoundBy::Before,
        _ => return None,
    };
    Some(TypeRow {
        event_type: event_type.parse().ok()?,
        found_by,
        on_hosts: on != "stream",
        on_streams: on != "host",
        meaning: Meaning::from_name(meaning)?,
        role: RegionRole::from_name(role)?,
        paradigm: Paradigm::from_name(paradigm)?,
        labels: labels.to_vec(),
    })
}

fn value_row(columns: &[&'static str]) -> Option<ValueRow> {
    let &[event_type, values, name, closed_by, label] = columns else { return None };
    let (first, last) = values.split_once('-').unwrap_or((values, values));
    Some(ValueRow {
        event_type: event_type.parse().ok()?,
        values: first.parse().ok()?..=last.parse().ok()?,
        name: Some(name).filter(|&name| name != "-"),
        closed_by: closed_by.parse().ok()?,
        label,
    })
}

pub(crate) fn type_of(event_type: u32) -> Option<&'static TypeRow> {
    TYPES.iter().find(|row| row.event_type == event_type)
}

pub(crate) fn values_of(event_type: u32) -> impl Iterator<Item = &'static ValueRow> {
    VALUES.iter().filter(move |row| row.event_type == event_type)
}

pub(crate) fn value_of(event_type: u32, value: u64) -> Option<&'static ValueRow> {
    values_of(event_type).find(|row| row.values.contains(&value))
}

/// The region of a master from the end of its part in a parallel construct to the end of the construct.
pub(crate) const JOIN_REGION: &str = "!$omp join";
/// How the names begin that hold a label in brackets, since the label alone is another region's name.
pub(crate) const CREATION_REGION: &str = "!$omp create task";
pub(crate) const COPY_REGION: &str = "Memcpy";
pub(crate) const FILL_REGION: &str = "Memset";

/// The label in a name that begins with one of those above, or else the whole name.
pub(crate) fn label_in(name: &str) -> &str {
    let in_brackets = |prefix| name.strip_prefix(prefix)?.strip_prefix(" (")?.strip_suffix(')');
    [CREATION_REGION, COPY_REGION, FILL_REGION].into_iter().find_map(in_brackets).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use tracekit_core::Region;

    use super::*;

    /// TAU and STF keep only names.
    #[test]
    fn every_name_in_the_table_implies_a_role_and_its_types_paradigm() {
        for row in VALUES.iter() {
            let Some(name) = row.name else { continue };
            let region = Region::named(name);
            assert_ne!(region.role, RegionRole::Function, "{name}");
            assert_eq!(Some(region.paradigm), type_of(row.event_type).map(|row| row.paradigm), "{name}");
        }
    }

    #[test]
    fn facts_are_listed_in_order() {
        assert!(Fact::ALL.iter().enumerate().all(|(index, &fact)| fact as usize == index));
    }
}
