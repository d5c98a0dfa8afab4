//! Gives each region its types and values.

use rustc_hash::FxHashSet;
use tracekit_core::{Definitions, NativeRole, Paradigm, Region, RegionRole};

use super::echoes::{self, Opening};
use super::texts::{self, TextId, Texts};
use crate::extrae::{self, state};
use crate::record::remarks::Constructs;
use crate::vocabulary::{self, FoundBy, Meaning};

/// What every call of a region needs.
#[derive(Clone, Copy)]
pub(super) struct RegionNumber {
    pub(super) enter: TextId,
    pub(super) leave: TextId,
    /// For a region that communicates.
    pub(super) state: u32,
    /// Whether the two texts are all that a call on a host writes.
    pub(super) is_plain: bool,
}

/// What a region's calls write, with labels.
#[derive(Default)]
pub(super) struct Openings {
    /// Those in its texts. A reader takes the region from the first.
    pub(super) own: Vec<Opening>,
    pub(super) on_host: Vec<Opening>,
    pub(super) on_stream: Vec<Opening>,
}

/// A selection from a trace in Extrae's classic types keeps them. In any other trace, each call is a user function.
pub(super) fn constructs_of(definitions: &Definitions) -> Constructs {
    let mut types =
        definitions.regions.iter().filter_map(native_construct).map(|(event_type, _)| event_type).peekable();
    let has_fixed_number =
        |event_type| vocabulary::type_of(event_type).is_some_and(|row| row.found_by == FoundBy::Number);
    if types.peek().is_some() && types.all(has_fixed_number) { Constructs::Calls } else { Constructs::Echoes }
}

fn native(region: &Region) -> Option<(u32, u64)> {
    match region.native? {
        NativeRole::Paraver { event_type, value } => Some((event_type, value)),
        _ => None,
    }
}

/// The type and value of a region from a Paraver trace, unless it was a user function or an MPI call there.
pub(super) fn native_construct(region: &Region) -> Option<(u32, u64)> {
    native(region).filter(|&(event_type, _)| !extrae::is_plain_call(event_type))
}

fn native_function(region: &Region) -> Option<u64> {
    native(region).filter(|&(event_type, _)| event_type == extrae::USER_FUNCTION).map(|(_, value)| value)
}

/// Numbers the regions of one trace, in order.
pub(super) struct RegionNumberer<'a> {
    constructs: Constructs,
    derives_callers: bool,
    metric_types: &'a FxHashSet<u32>,
    native_functions: FxHashSet<u64>,
    last_function: u64,
    last_mpi_value: u64,
}

impl<'a> RegionNumberer<'a> {
    pub(super) fn new(
        definitions: &Definitions,
        constructs: Constructs,
        derives_callers: bool,
        metric_types: &'a FxHashSet<u32>,
    ) -> Self {
        Self {
            constructs,
            derives_callers,
            metric_types,
            native_functions: definitions.regions.iter().filter_map(native_function).collect(),
            last_function: 0,
            last_mpi_value: extrae::MPI_NUMBERS.len() as u64,
        }
    }

    pub(super) fn number(&mut self, region: &Region, texts: &mut Texts) -> (RegionNumber, Openings) {
        let mut openings = self.openings(region);
        for list in [&mut openings.on_host, &mut openings.on_stream] {
            list.retain(|echo| !self.metric_types.contains(&echo.event_type));
        }
        let text = |own: &[Opening], value: fn(&Opening) -> u64| -> String {
            own.iter().map(|opening| format!(":{}:{}", opening.event_type, value(opening))).collect()
        };
        let has_line_as_metric = self.metric_types.contains(&(extrae::USER_FUNCTION + extrae::TO_LINE));
        if has_line_as_metric || text(&openings.own, |opening| opening.value).len() > texts::MOST_BYTES {
            openings.own.truncate(1);
        }
        let number = RegionNumber {
            enter: texts.add(text(&openings.own, |opening| opening.value)),
            leave: texts.add(text(&openings.own, |opening| opening.closed_by)),
            state: region.mpi().map_or(state::GROUP_COMMUNICATION, |call| extrae::mpi_state(&region.name, call)),
            is_plain: self.is_plain(region, &openings),
        };
        (number, openings)
    }

    fn is_plain(&self, region: &Region, openings: &Openings) -> bool {
        match region.role {
            _ if self.constructs == Constructs::Calls => !is_part_of_fork(region),
            RegionRole::Mpi(_) => !self.derives_callers,
            role => role == RegionRole::Function && openings.on_host.is_empty(),
        }
    }

    fn openings(&mut self, region: &Region) -> Openings {
        if region.mpi().is_some() {
            return Openings { own: vec![self.mpi_call(region)], ..Openings::default() };
        }
        if self.constructs == Constructs::Calls
            && let Some((event_type, value)) = native_construct(region)
        {
            return Openings { own: vec![as_recorded(region, event_type, value)], ..Openings::default() };
        }
        let value = native_function(region).unwrap_or_else(|| self.next_function());
        let own = Opening::of_function(extrae::USER_FUNCTION, value, region);
        match self.constructs {
            Constructs::Echoes => {
                Openings { own, on_host: echoes::on_host(region, value), on_stream: echoes::on_stream(region, value) }
            }
            Constructs::Calls | Constructs::Values => Openings { own, ..Openings::default() },
        }
    }

    fn mpi_call(&mut self, region: &Region) -> Opening {
        if let Some(known) = extrae::mpi_by_name(&region.name) {
            return Opening::new(known.event_type, known.value.into(), known.name);
        }
        self.last_mpi_value += 1;
        Opening::new(extrae::MPI_OTHER, self.last_mpi_value, &region.name)
    }

    fn next_function(&mut self) -> u64 {
        self.last_function += 1;
        while self.native_functions.contains(&self.last_function) {
            self.last_function += 1;
        }
        self.last_function
    }
}

fn as_recorded(region: &Region, event_type: u32, value: u64) -> Opening {
    let is_named_by_table = vocabulary::type_of(event_type)
        .is_some_and(|row| matches!(row.meaning, Meaning::Construct | Meaning::Fork | Meaning::Lock));
    let listed = Opening::listed(event_type, value).filter(|_| is_named_by_table);
    listed.unwrap_or_else(|| Opening::new(event_type, value, vocabulary::label_in(&region.name)))
}

/// Whether it is the time before or after the body of a parallel construct, which Extrae records as one span.
pub(super) fn is_part_of_fork(region: &Region) -> bool {
    native_construct(region).is_some_and(|(event_type, _)| event_type == extrae::OPENMP_PARALLEL)
}

/// Whether Extrae's type for the state of a lock describes the region.
pub(super) fn is_openmp_lock(region: &Region) -> bool {
    let is_lock =
        matches!(region.role, RegionRole::Critical | RegionRole::CriticalBlock | RegionRole::Lock | RegionRole::Unlock);
    is_lock && region.paradigm != Paradigm::Pthread
}
