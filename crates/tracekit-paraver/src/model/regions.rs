//! From the values of call types to regions.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracekit_core::{Definitions, MpiCall, NativeRole, Region, RegionId, RegionRole};

use crate::read::opened::Opened;
use crate::read::seen::SmallSet;
use crate::read::types::CallType;
use crate::record::Pair;
use crate::vocabulary::{self, Meaning, TypeRow};
use crate::{extrae, labels};

/// What a value does.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Effect {
    Opens(RegionId),
    /// Opens a span that is no region.
    OpensSpan,
    Closes,
}

/// One call type of the trace.
pub(super) struct CallRegions {
    pub(super) meaning: Meaning,
    pub(super) row: &'static TypeRow,
    pub(super) is_used: bool,
    /// For a fork, the region that ends the construct. For the end of worksharing, the one without a barrier.
    pub(super) companion: Option<RegionId>,
    small: Vec<Effect>,
    large: FxHashMap<u64, Effect>,
}

impl CallRegions {
    #[inline(always)]
    pub(super) fn effect(&self, value: u64) -> Effect {
        self.small.get(value as usize).or_else(|| self.large.get(&value)).copied().unwrap_or(Effect::Closes)
    }

    /// Defines a region for each of the `values` that opens one.
    pub(super) fn define(
        definitions: &mut Definitions,
        trace: &Opened,
        call_type: &CallType,
        values: &BTreeMap<u64, Option<Pair>>,
    ) -> Self {
        let &CallType { meaning, row, .. } = call_type;
        let is_used = !values.is_empty();
        let small = vec![Effect::Closes; if is_used { SmallSet::SMALL } else { 0 }];
        let mut regions = Self { meaning, row, is_used, companion: None, small, large: FxHashMap::default() };
        let mut definer = Definer { definitions, trace, call_type };
        for (&value, follower) in values.range(1..) {
            let effect = definer.effect_of(value, follower.as_ref());
            match regions.small.get_mut(value as usize) {
                Some(slot) => *slot = effect,
                None => drop(regions.large.insert(value, effect)),
            }
            if meaning == Meaning::Fork && matches!(effect, Effect::Opens(_)) {
                regions.companion = Some(definer.region(vocabulary::JOIN_REGION, 0));
            }
        }
        if is_used && row.event_type == extrae::OPENMP_WORKSHARING_END {
            regions.companion = definer.name_of(extrae::NOWAIT).map(|name| definer.region(&name, extrae::NOWAIT));
        }
        regions
    }
}

struct Definer<'a> {
    definitions: &'a mut Definitions,
    trace: &'a Opened,
    call_type: &'a CallType,
}

impl Definer<'_> {
    fn effect_of(&mut self, value: u64, follower: Option<&Pair>) -> Effect {
        if vocabulary::values_of(self.call_type.row.event_type).any(|row| row.closed_by == value) {
            return Effect::Closes;
        }
        let Some(name) = self.name_of(value) else { return Effect::OpensSpan };
        let region = self.region(&name, value);
        let source = follower.and_then(|pair| self.source_in(pair));
        let defined = &mut self.definitions.regions[region.index()];
        defined.source = defined.source.take().or(source);
        Effect::Opens(region)
    }

    /// `None` for a span that is no region.
    fn name_of(&self, value: u64) -> Option<String> {
        let CallType { event_type, meaning, row, value_shift } = *self.call_type;
        let label = self.trace.pcf.label(event_type, value - value_shift.min(value));
        let listed = vocabulary::value_of(table_of(row), value);
        let unnamed = || match row.event_type {
            extrae::USER_FUNCTION => format!("user function {value}"),
            extrae::OPENMP_FUNCTION => format!("OpenMP parallel function {value}"),
            extrae::OPENMP_TASK_FUNCTION => format!("OpenMP task function {value}"),
            _ if meaning == Meaning::Mpi => format!("MPI_Call_{value}"),
            _ => format!("{} {value}", row.labels[0]),
        };
        let known = match meaning {
            // Extrae's own .pcf swaps two MPI names, so its numbers count for more than its labels.
            Meaning::Mpi => extrae::mpi_by_value(value).map(|number| number.name).or(label),
            Meaning::Construct | Meaning::Fork | Meaning::Lock => match listed {
                Some(listed) => Some(listed.name?),
                None => label.map(|label| label.trim_end_matches("()")),
            },
            Meaning::Creation => {
                let function = label.map_or_else(|| value.to_string(), str::to_owned);
                return Some(format!("{} ({function})", vocabulary::CREATION_REGION));
            }
            Meaning::Transfer => return name_of_copy(label.or(listed.and_then(|listed| listed.name))),
            Meaning::Call => label.or(listed.and_then(|listed| listed.name)),
            _ => label,
        };
        Some(known.map_or_else(unnamed, str::to_owned))
    }

    /// A function that occurs under two types, such as a parallel body and a task, is two regions.
    fn region(&mut self, name: &str, value: u64) -> RegionId {
        let CallType { meaning, row, .. } = *self.call_type;
        let native = NativeRole::Paraver { event_type: row.event_type, value };
        let is_function = matches!(meaning, Meaning::Function | Meaning::Switch | Meaning::Routine);
        let is_of_other_type = |region: RegionId| match self.definitions.regions[region.index()].native {
            Some(NativeRole::Paraver { event_type, .. }) => event_type != row.event_type,
            _ => false,
        };
        let is_taken = is_function
            && MpiCall::from_name(name).is_none()
            && self.definitions.find_region(name).is_some_and(is_of_other_type);
        let noun = if meaning == Meaning::Routine { "thread" } else { row.role.name() };
        let id =
            if is_taken { self.definitions.region(&format!("{name} ({noun})")) } else { self.definitions.region(name) };
        let region = &mut self.definitions.regions[id.index()];
        if region.native.is_some() {
            return id;
        }
        region.native = Some(native);
        // A kernel or a task may well be called `write`.
        let is_decided_by_type =
            is_function && row.role != RegionRole::Function && region.role != RegionRole::Collective;
        if region.role == RegionRole::Function && row.paradigm == tracekit_core::Paradigm::Mpi {
            (region.role, region.paradigm) = (RegionRole::Mpi(MpiCall::Other), row.paradigm);
        } else if region.role == RegionRole::Function || is_decided_by_type || meaning == Meaning::Transfer {
            (region.role, region.paradigm) = (row.role, row.paradigm);
        }
        id
    }

    fn source_in(&self, pair: &Pair) -> Option<(String, u32)> {
        let label = self.trace.pcf.label(pair.event_type, pair.bits);
        labels::source(label?).map(|(file, line)| (file.to_owned(), line))
    }
}

/// The type whose values the table lists. A stream's copies, and the calls of early versions, have those of the host.
fn table_of(row: &TypeRow) -> u32 {
    match row.paradigm {
        tracekit_core::Paradigm::Cuda => extrae::CUDA_CALL,
        tracekit_core::Paradigm::OpenCl => extrae::OPENCL_CALL,
        _ => row.event_type,
    }
}

/// `None` if the stream repeats a host call that copies nothing, such as a launch.
fn name_of_copy(label: Option<&str>) -> Option<String> {
    let Some(label) = label else { return Some(vocabulary::COPY_REGION.to_owned()) };
    let lower = label.to_ascii_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    if Region::named(label).role == RegionRole::Copy {
        Some(label.to_owned())
    } else if mentions(&["memset", "fill"]) {
        Some(format!("{} ({label})", vocabulary::FILL_REGION))
    } else if mentions(&[
        "cpy",
        "copy",
        "transfer",
        "enqueueread",
        "enqueuewrite",
        "map",
        "migrate",
        "to-",
        "tod",
        "toh",
    ]) {
        Some(format!("{} ({label})", vocabulary::COPY_REGION))
    } else {
        None
    }
}
