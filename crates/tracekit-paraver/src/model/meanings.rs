//! A scanned trace's definitions, and which of them each of its numbers stands for.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::{Code, CommId, Definitions, Detail, Findings, MetricId, Position, Result, TextId, WindowId};

use super::communicators::CommunicatorIds;
use super::regions::CallRegions;
use super::stacks::StackNames;
use super::threads::{self, Creations};
use super::{metrics, processes};
use crate::extrae::{self, state};
use crate::read::opened::Opened;
use crate::read::scan::Scanned;
use crate::read::types::PLAIN_TYPES;
use crate::record::remarks::Constructs;
use crate::vocabulary::{Fact, Instant, Meaning};

pub(super) struct Meanings {
    pub(super) definitions: Definitions,
    pub(super) scanned: Arc<Scanned>,
    pub(super) detail: Detail,
    /// Whether calls, states and messages are all that has to be lifted.
    pub(super) is_plain: bool,
    /// Whether user functions stand for the calls of threads, GPUs and files too.
    pub(super) has_echoes: bool,
    pub(super) has_forks: bool,
    /// Whether ovni's thread states take the place of state records.
    pub(super) derives_states: bool,
    /// Whether a collective call with no attributes at all is taken to be on the world.
    pub(super) assumes_world: bool,
    /// By call type.
    pub(super) calls: Vec<CallRegions>,
    /// The types whose samples are wanted.
    pub(super) metrics: FxHashMap<u32, MetricId>,
    pub(super) communicators: CommunicatorIds,
    /// The first rank of each application.
    pub(super) applications: Vec<u32>,
    /// Extrae does not say which window a call is on, so there is one.
    pub(super) window: Option<WindowId>,
    pub(super) file_names: FxHashMap<u64, TextId>,
    /// The attribute of `pthread_create` that names the thread's function, and the text of each such function.
    pub(super) routines: Option<(TextId, FxHashMap<u64, TextId>)>,
    pub(super) stacks: StackNames,
    pub(super) creations: Creations,
}

impl Meanings {
    pub(super) fn new(trace: &Opened, scanned: Arc<Scanned>, detail: Detail, findings: &mut Findings) -> Result<Self> {
        let (mut definitions, communicators) = processes::declared(trace, findings);
        let seen = &scanned.seen;
        let call_types = trace.types.calls.iter().zip(&seen.calls);
        let calls: Vec<_> = call_types
            .map(|(call_type, values)| CallRegions::define(&mut definitions, trace, call_type, values))
            .collect();
        trace.preamble.remarks.common.apply(&mut definitions);
        processes::verify_selection(&mut definitions, &scanned)?;
        // tracekit declares the communicator's type even where a cut has removed every collective.
        let declares_communicators = trace.pcf.types.contains_key(&extrae::COLLECTIVE_COMMUNICATOR);
        let is_fork = |call: &CallRegions| match call.meaning {
            Meaning::Fork => call.companion.is_some(),
            meaning => call.is_used && meaning == Meaning::Instant(Instant::Fork),
        };
        let mut meanings = Self {
            definitions,
            detail,
            is_plain: false,
            has_echoes: trace.types.constructs == Constructs::Echoes,
            has_forks: calls.iter().any(is_fork),
            derives_states: seen.states.is_empty() && seen.traits.has(Fact::ThreadState),
            assumes_world: detail.contains(Detail::COMMUNICATION)
                && !declares_communicators
                && !seen.traits.has_communicators,
            calls,
            metrics: FxHashMap::default(),
            communicators,
            applications: trace.preamble.header.applications.iter().map(|ranks| ranks.start).collect(),
            window: None,
            file_names: FxHashMap::default(),
            routines: None,
            stacks: StackNames::default(),
            creations: Creations::default(),
            scanned,
        };
        meanings.define_states(trace);
        meanings.note_what_cannot_be_judged(trace, findings);
        meanings.define_details(trace)?;
        meanings.is_plain = meanings.has_only_plain_calls();
        Ok(meanings)
    }

    #[inline(always)]
    pub(super) fn wants(&self, detail: Detail) -> bool {
        self.detail.contains(detail)
    }

    pub(super) fn has(&self, fact: Fact) -> bool {
        self.wants(fact.detail()) && self.scanned.seen.traits.has(fact)
    }

    fn uses(&self, event_type: u32) -> bool {
        self.calls.iter().any(|call| call.is_used && call.row.event_type == event_type)
    }

    fn define_states(&mut self, trace: &Opened) {
        let mut states: Vec<u32> = self.scanned.seen.states.iter().map(|&state| state as u32).collect();
        if self.derives_states {
            let regions = self.definitions.regions.iter();
            states.extend(regions.filter_map(|region| Some(extrae::mpi_state(&region.name, region.mpi()?))));
            states.push(state::RUNNING);
        }
        for state in states {
            let usual = || state::NAMES.get(state as usize).map(|&name| name.to_owned());
            let name = trace.pcf.states.get(&state).cloned().or_else(usual);
            self.definitions.states.insert(state, name.unwrap_or_else(|| format!("State {state}")));
        }
    }

    fn note_what_cannot_be_judged(&self, trace: &Opened, findings: &mut Findings) {
        if self.scanned.seen.traits.has_bursts {
            findings.note(Code::BurstMode, "", Position::file(&trace.path));
        }
        let records = &self.scanned.records;
        let has_events = (0..records.partitions()).step_by(2).any(|partition| records.bytes(partition) > 0);
        if has_events && !self.definitions.has_states() && self.definitions.regions.is_empty() {
            findings.note(Code::UnknownVocabulary, "", Position::file(&trace.path));
        }
    }

    /// What depends on the detail comes last, so that no id does.
    fn define_details(&mut self, trace: &Opened) -> Result<()> {
        if self.uses(extrae::MPI_ONE_SIDED) {
            self.window = Some(self.definitions.add_window("MPI window", CommId::WORLD));
        }
        if let Some(declared) = trace.pcf.types.get(&extrae::FILE_NAME) {
            let names = declared.values.range(1..);
            self.file_names = names.map(|(&value, name)| (value, self.definitions.text(name))).collect();
        }
        if self.wants(Detail::ATTRIBUTES) {
            self.define_routines(trace);
        }
        if self.wants(Detail::COUNTERS) {
            for (&event_type, &is_signed) in &self.scanned.seen.metrics {
                let id = self.definitions.add_metric(metrics::metric(&trace.pcf, event_type, is_signed));
                if self.wants(Detail::EVERYTHING) || extrae::is_counter(event_type) {
                    self.metrics.insert(event_type, id);
                }
            }
        }
        let detail = self.detail;
        let stack_values = self.scanned.seen.stack_values.iter().filter(|(fact, ..)| detail.contains(fact.detail()));
        self.stacks = StackNames::define(&mut self.definitions, &trace.pcf, stack_values.copied());
        if self.wants(Detail::THREADS) {
            self.creations = threads::pair_creations(&self.definitions, &self.calls, &self.scanned)?;
        }
        Ok(())
    }

    fn define_routines(&mut self, trace: &Opened) {
        let mut call_types = self.calls.iter().zip(&self.scanned.seen.calls);
        let Some((_, values)) = call_types.find(|(call, _)| call.is_used && call.meaning == Meaning::Routine) else {
            return;
        };
        let name = self.definitions.text("start routine");
        let text_of = |(&value, _): (&u64, _)| {
            let label =
                trace.pcf.label(extrae::PTHREAD_FUNCTION, value).map_or_else(|| value.to_string(), str::to_owned);
            (value, self.definitions.text(&label))
        };
        self.routines = Some((name, values.range(1..).map(text_of).collect()));
    }

    fn has_only_plain_calls(&self) -> bool {
        let wants_lines = self.wants(Detail::THREADS) || self.wants(Detail::DEVICES);
        let has_more = self.calls[PLAIN_TYPES..].iter().any(|call| call.is_used)
            || Fact::ALL.into_iter().any(|fact| self.has(fact))
            || (wants_lines && (self.has_echoes || self.scanned.seen.traits.has_lines))
            || (self.wants(Detail::FILES) && self.uses(extrae::MPI_IO));
        !has_more
    }
}
