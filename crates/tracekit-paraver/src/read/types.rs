//! The vocabulary, under the numbers that one trace uses.

use rustc_hash::FxHashMap;
use tracekit_core::Detail;

use crate::extrae;
use crate::record::Millions;
use crate::record::pcf::Pcf;
use crate::record::remarks::{Constructs, Remarks};
use crate::vocabulary::{Fact, FoundBy, Instant, Meaning, TYPES, TypeRow};

/// The first call types are those of MPI.
pub(crate) const MPI_TYPES: usize = 5;
/// With user functions, which come next, they are all that plain MPI has.
pub(crate) const PLAIN_TYPES: usize = MPI_TYPES + 1;

/// A type whose values open and close calls, or are [instants](Meaning::Instant).
pub(crate) struct CallType {
    /// In this trace.
    pub(crate) event_type: u32,
    pub(crate) meaning: Meaning,
    pub(crate) row: &'static TypeRow,
    /// What is added to a value to get that of the table.
    pub(crate) value_shift: u64,
}

/// What becomes of the pairs of a type.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Use {
    Metric,
    /// With its index in [`Types::calls`].
    Call(u8),
    /// With its level, if it is part of a stack.
    Fact(Fact, u8),
    Flush,
    Tracing,
    Mode,
    CollectiveAttribute,
    /// It repeats a user function.
    Echo,
}

impl Use {
    #[inline(always)]
    pub(crate) fn is_metric(self) -> bool {
        matches!(self, Self::Metric | Self::Fact(..) | Self::Mode)
    }
}

pub(crate) struct Types {
    pub(crate) constructs: Constructs,
    pub(crate) calls: Vec<CallType>,
    /// On hosts, and on streams.
    uses: FxHashMap<u32, [Use; 2]>,
    /// The newer OpenMP libraries mark the lines of tasks by nothing but their size of 0.
    pub(crate) has_new_tasks: bool,
}

impl Types {
    pub(crate) fn new(pcf: &Pcf, remarks: &Remarks) -> Self {
        let unmarked = if is_early_tracekit_output(pcf) { Constructs::Values } else { Constructs::Calls };
        let constructs = remarks.constructs.unwrap_or(unmarked);
        let mut types = Self { constructs, calls: Vec::new(), uses: FxHashMap::default(), has_new_tasks: false };
        let numbers = find_numbers(pcf);
        let number_of =
            |usual| TYPES.iter().zip(&numbers).find(|(row, _)| row.event_type == usual).and_then(|(_, n)| *n);
        types.has_new_tasks = number_of(extrae::NEW_OPENMP_TASK_FUNCTION).is_some_and(|n| pcf.types.contains_key(&n));
        // Before Extrae 4.3 the functions had lower types, and the values after those of taskwait were one lower.
        let is_before_taskyield =
            number_of(extrae::NEW_OPENMP_FUNCTION).is_some_and(|n| n < extrae::NEW_OPENMP_FUNCTION);
        for (row, number) in TYPES.iter().zip(&numbers) {
            if let &Some(number) = number {
                let is_shifted = is_before_taskyield && matches!(row.event_type, 60_005..=60_008);
                types.add(row, number, is_shifted.into());
            }
        }
        if constructs == Constructs::Echoes {
            let of_libraries = extrae::LIBRARY_OPERATION..=extrae::LIBRARY_COMMUNICATOR;
            types.uses.extend(of_libraries.map(|event_type| (event_type, [Use::CollectiveAttribute; 2])));
        }
        types
    }

    fn add(&mut self, row: &'static TypeRow, event_type: u32, value_shift: u64) {
        let is_plain = self.calls.len() < PLAIN_TYPES;
        let meaning = match (self.constructs, row.meaning) {
            (Constructs::Values, _) if !is_plain => Meaning::Value,
            (Constructs::Echoes, Meaning::Fork) => Meaning::Instant(Instant::Fork),
            (Constructs::Echoes, Meaning::Routine) => Meaning::Instant(Instant::Routine),
            (_, meaning) => meaning,
        };
        let usage = match meaning {
            Meaning::Value => Use::Metric,
            Meaning::Fact(fact) => Use::Fact(fact, 0),
            _ if meaning.opens_calls() && !is_plain && self.constructs == Constructs::Echoes => Use::Echo,
            _ => {
                self.calls.push(CallType { event_type, meaning, row, value_shift });
                Use::Call(self.calls.len() as u8 - 1)
            }
        };
        let uses = self.uses.entry(event_type).or_insert([Use::Metric; 2]);
        for (slot, applies) in uses.iter_mut().zip([row.on_hosts, row.on_streams]) {
            if applies && *slot == Use::Metric {
                *slot = usage;
            }
        }
    }

    /// The types that a scan for `detail` need not convert.
    pub(crate) fn unread_at(&self, detail: Detail) -> Millions {
        let mut unread = Millions::default();
        if detail.contains(Detail::COUNTERS) {
            return unread;
        }
        let counters = Millions::of(extrae::PAPI_PRESETS.start)..Millions::of(extrae::MPI_POINT_TO_POINT);
        let callers = [extrae::CALLER, extrae::CALLER_LINE].map(Millions::of);
        for million in counters.chain(callers.into_iter().filter(|_| !detail.contains(Detail::CALLERS))) {
            // A label can give any type a meaning.
            if !self.uses.keys().any(|&event_type| Millions::of(event_type) == million) {
                unread.insert(million);
            }
        }
        unread
    }

    /// The types of most pairs need no look-up.
    #[inline(always)]
    pub(crate) fn use_of(&self, event_type: u32, is_stream: impl FnOnce() -> bool) -> Use {
        let level_after =
            |first: u32| Some(event_type.wrapping_sub(first)).filter(|&level| level < extrae::STACK_LEVELS);
        let of_stack = |fact, first| level_after(first).map(|level| Use::Fact(fact, level as u8));
        match event_type {
            extrae::COUNTER_SET..extrae::MPI_POINT_TO_POINT => Use::Metric,
            extrae::MPI_POINT_TO_POINT..=extrae::MPI_IO => Use::Call((event_type - extrae::MPI_POINT_TO_POINT) as u8),
            extrae::USER_FUNCTION => Use::Call(MPI_TYPES as u8),
            extrae::COLLECTIVE_SENT..=extrae::COLLECTIVE_COMMUNICATOR => Use::CollectiveAttribute,
            extrae::FLUSH => Use::Flush,
            extrae::TRACING => Use::Tracing,
            extrae::TRACING_MODE => Use::Mode,
            _ => of_stack(Fact::Caller, extrae::CALLER)
                .or_else(|| of_stack(Fact::CallerLine, extrae::CALLER_LINE))
                .or_else(|| of_stack(Fact::Sampled, extrae::SAMPLED))
                .or_else(|| of_stack(Fact::SampledLine, extrae::SAMPLED_LINE))
                .or_else(|| Some(self.uses.get(&event_type)?[usize::from(is_stream())]))
                .unwrap_or(Use::Metric),
        }
    }
}

/// For each row of the table, its type in this trace.
fn find_numbers(pcf: &Pcf) -> Vec<Option<u32>> {
    let is_numbered = |number: u32| TYPES.iter().any(|row| row.found_by == FoundBy::Number && row.event_type == number);
    let by_label = |row: &TypeRow| {
        let has_label = |label: &str| row.labels.iter().any(|known| known.eq_ignore_ascii_case(label));
        let mut labelled =
            pcf.types.iter().filter(|(_, declared)| has_label(&declared.label)).map(|(&number, _)| number);
        labelled.find(|&number| !is_numbered(number))
    };
    let may_be_labelled = |row: &&TypeRow| matches!(row.found_by, FoundBy::Label | FoundBy::Either);
    let labelled: Vec<_> = TYPES.iter().map(|row| Some(row).filter(may_be_labelled).and_then(by_label)).collect();

    let mut numbers: Vec<Option<u32>> = Vec::new();
    for (row, &found) in TYPES.iter().zip(&labelled) {
        let is_free = !labelled.contains(&Some(row.event_type));
        numbers.push(match row.found_by {
            FoundBy::Number => Some(row.event_type),
            FoundBy::Label => found,
            FoundBy::Either => {
                found.or((is_free && could_be_a_runtimes(pcf, row.event_type)).then_some(row.event_type))
            }
            FoundBy::Before => numbers.last().copied().flatten().and_then(|previous| previous.checked_sub(1)),
        });
    }
    numbers
}

/// Programs choose small numbers for types of their own too, and then label them otherwise.
fn could_be_a_runtimes(pcf: &Pcf, event_type: u32) -> bool {
    let Some(declared) = pcf.types.get(&event_type) else { return pcf.types.is_empty() || has_new_openmp(pcf) };
    let label = declared.label.to_ascii_lowercase();
    let is_telling = |word: &str| matches!(word, "openmp" | "omp" | "parallel" | "task" | "function");
    label.split(|character: char| !character.is_ascii_alphabetic()).any(is_telling) && !label.contains("line/file")
}

fn has_new_openmp(pcf: &Pcf) -> bool {
    pcf.types.contains_key(&extrae::NEW_OPENMP_FUNCTION) && could_be_a_runtimes(pcf, extrae::NEW_OPENMP_FUNCTION)
}

/// Before it wrote remarks, tracekit repeated a few user functions under other types, and never wrote source lines.
fn is_early_tracekit_output(pcf: &Pcf) -> bool {
    let declares = |event_type| pcf.types.contains_key(&event_type);
    let usual = [extrae::APPLICATION, extrae::FLUSH, extrae::TRACING, extrae::USER_FUNCTION];
    let of_extrae = [extrae::USER_FUNCTION + extrae::TO_LINE, extrae::OPENMP_FUNCTION, extrae::TRACING_MODE];
    usual.into_iter().all(declares)
        && !of_extrae.into_iter().any(declares)
        && pcf.states.len() >= extrae::state::NAMES.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::spooled::MOST_CALL_TYPES;

    #[test]
    fn the_table_begins_with_the_plain_types_and_fits_a_record() {
        let types = Types::new(&Pcf::default(), &Remarks::default());
        for (index, call) in types.calls.iter().enumerate().take(PLAIN_TYPES) {
            assert_eq!(types.use_of(call.event_type, || false), Use::Call(index as u8));
        }
        let calls = TYPES.iter().filter(|row| !matches!(row.meaning, Meaning::Fact(_) | Meaning::Value));
        assert!(calls.count() <= MOST_CALL_TYPES);
    }
}
