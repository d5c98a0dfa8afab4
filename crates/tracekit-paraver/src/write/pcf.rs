//! The `.pcf` of a written trace.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracekit_core::text::single_line;
use tracekit_core::{Code, CollectiveOp, Definitions, Findings, MetricKind, Position, RegionId, ValueType};

use super::echoes::Opening;
use super::numbering::Numbering;
use super::usage::{self, Usage};
use crate::extrae::{self, state};
use crate::labels;
use crate::vocabulary::{self, Meaning};

const OPTIONS: &str = "\
DEFAULT_OPTIONS

LEVEL               THREAD
UNITS               NANOSEC
LOOK_BACK           100
SPEED               1
FLAG_ICONS          ENABLED
NUM_OF_STATE_COLORS 1000
YMAX_SCALE          37


DEFAULT_SEMANTIC

THREAD_FUNC          State As Is
";

type Labels = BTreeMap<i128, String>;

/// One `EVENT_TYPE` section.
#[derive(Default)]
struct Section {
    /// Each with its label. They share the values.
    types: Vec<(u32, String)>,
    precision: i32,
    values: Labels,
}

impl Section {
    fn new(event_type: u32, label: &str, values: &[(u64, &str)]) -> Self {
        let values = values.iter().map(|&(value, name)| (value.into(), name.to_owned())).collect();
        Self { types: vec![(event_type, label.to_owned())], precision: 0, values }
    }

    /// With the labels of the vocabulary.
    fn usual(event_type: u32) -> Self {
        let Some(row) = vocabulary::type_of(event_type) else { return Self::default() };
        let values: Vec<_> = match row.meaning {
            Meaning::Mpi => vec![(0, "Outside MPI")],
            Meaning::Fork | Meaning::Lock | Meaning::Construct => {
                let listed = vocabulary::values_of(event_type).map(|row| (*row.values.start(), row.label));
                listed.chain([(0, "End")]).collect()
            }
            meaning if meaning.opens_calls() => vec![(0, "End")],
            _ => Vec::new(),
        };
        Self::new(event_type, row.labels[0], &values)
    }
}

/// The types that a trace uses, by the first of each section.
pub(super) struct Declarations(BTreeMap<u32, Section>);

impl Declarations {
    pub(super) fn new(
        definitions: &Definitions,
        numbering: &Numbering,
        usage: &Usage,
        findings: &mut Findings,
    ) -> Self {
        const BEGIN_END: &[(u64, &str)] = &[(0, "End"), (1, "Begin")];
        let mut declarations = Self(BTreeMap::new());
        declarations.add(Section::new(extrae::APPLICATION, "Application", BEGIN_END));
        declarations.add(Section::new(extrae::FLUSH, "Flushing Traces", BEGIN_END));
        declarations.add(Section::new(extrae::TRACING, "Tracing", &[(0, "Disabled"), (1, "Enabled")]));
        declarations.add_regions(definitions, numbering, usage, findings);
        declarations.add_other_types(definitions, usage);
        declarations.add_stacks(definitions, numbering, usage);
        declarations.add_metrics(definitions, numbering, usage);
        declarations
    }

    pub(super) fn has(&self, event_type: u32) -> bool {
        self.0.contains_key(&event_type)
    }

    /// Whether any type is one of threads, GPUs, one-sided calls or files.
    pub(super) fn has_constructs(&self) -> bool {
        let is_construct =
            |event_type| vocabulary::type_of(event_type).is_some_and(|row| row.meaning != Meaning::Value);
        self.has(extrae::LIBRARY_OPERATION)
            || self.0.keys().any(|&event_type| !extrae::is_plain_call(event_type) && is_construct(event_type))
    }

    fn add(&mut self, section: Section) {
        if let Some(&(first, _)) = section.types.first() {
            self.0.insert(first, section);
        }
    }

    fn section(&mut self, event_type: u32) -> &mut Section {
        self.0.entry(event_type).or_insert_with(|| Section::usual(event_type))
    }

    fn add_opening(&mut self, opening: &Opening) {
        self.section(opening.event_type).values.insert(opening.value.into(), opening.label.clone());
    }

    fn add_regions(
        &mut self,
        definitions: &Definitions,
        numbering: &Numbering,
        usage: &Usage,
        findings: &mut Findings,
    ) {
        let regions = definitions.regions.iter().zip(&numbering.openings).enumerate();
        for (index, (region, openings)) in regions.filter(|&(index, _)| usage.is_called(index)) {
            let label = &openings.own[0].label;
            if region.mpi().is_some() && *label != region.name {
                findings.note(Code::NameChanged, &format!("{} became {label}", region.name), Position::Trace);
            }
            if region.source.is_some() && region.mpi().is_some() {
                findings.note(Code::RecordDropped, "source file and line of an MPI call", Position::Trace);
            }
            // The end of a parallel construct is a region, but no value.
            openings.own.iter().filter(|opening| opening.value != 0).for_each(|opening| self.add_opening(opening));
            for (side, echoes) in
                [(usage::CALLED_ON_HOST, &openings.on_host), (usage::CALLED_ON_STREAM, &openings.on_stream)]
            {
                if usage.regions[index] & side != 0 {
                    echoes.iter().for_each(|echo| self.add_opening(echo));
                }
            }
        }
        if self.has(extrae::MPI_COLLECTIVE) {
            self.add_collective_attributes(extrae::COLLECTIVE_SENT, "MPI Global OP");
        }
        if usage.has_library_collectives {
            let operations: Vec<_> = (1..).zip(CollectiveOp::ALL.iter().map(|operation| operation.name())).collect();
            self.add(Section::new(extrae::LIBRARY_OPERATION, "Operation of a library's collective", &operations));
            self.add_collective_attributes(extrae::LIBRARY_SENT, "a library's collective");
        }
    }

    fn add_collective_attributes(&mut self, first_type: u32, whose: &str) {
        for (what, event_type) in ["Send Size", "Recv Size", "Root", "Communicator"].into_iter().zip(first_type..) {
            self.add(Section::new(event_type, &format!("{what} in {whose}"), &[]));
        }
    }

    fn add_other_types(&mut self, definitions: &Definitions, usage: &Usage) {
        for &event_type in usage.types.iter().filter(|&&event_type| vocabulary::type_of(event_type).is_some()) {
            self.section(event_type);
        }
        if usage.types.contains(&extrae::PTHREAD_FUNCTION) {
            self.add_opening(&Opening::new(extrae::PTHREAD_FUNCTION, extrae::ANY_ROUTINE, "Start routine"));
        }
        for file in &usage.files {
            self.add_opening(&Opening::new(extrae::FILE_NAME, u64::from(file.0) + 1, &definitions.texts[file.index()]));
        }
    }

    fn add_stacks(&mut self, definitions: &Definitions, numbering: &Numbering, usage: &Usage) {
        let (mut functions, mut lines) = (Labels::new(), Labels::new());
        let regions = (0..).map(RegionId).zip(&definitions.regions);
        for (id, region) in regions.filter(|(id, _)| usage.regions[id.index()] & usage::ON_STACK != 0) {
            let value = numbering.stack_value(id).into();
            functions.insert(value, region.name.clone());
            lines.extend(region.source.as_ref().map(|source| (value, labels::of_source(source))));
        }
        for &source in &usage.sources {
            lines
                .insert(numbering.source_value(source).into(), labels::of_source(&definitions.sources[source.index()]));
        }
        for (first, name, values) in [
            (extrae::SAMPLED, "Sampled functions at depth", &functions),
            (extrae::SAMPLED_LINE, "Sampled lines at depth", &lines),
            (extrae::CALLER, "Caller at level", &functions),
            (extrae::CALLER_LINE, "Caller line at level", &lines),
        ] {
            let levels = (0..extrae::STACK_LEVELS).filter(|level| usage.types.contains(&(first + level)));
            let types = levels.map(|level| (first + level, format!("{name} {level}"))).collect();
            self.add(Section { types, precision: 0, values: values.clone() });
        }
    }

    fn add_metrics(&mut self, definitions: &Definitions, numbering: &Numbering, usage: &Usage) {
        let mut namesakes = FxHashMap::<&str, usize>::default();
        definitions.metrics.iter().for_each(|metric| *namesakes.entry(&metric.name).or_default() += 1);
        let metrics = definitions.metrics.iter().zip(&numbering.metrics).zip(&usage.metrics);
        for ((metric, number), _) in metrics.filter(|&(_, &is_used)| is_used) {
            let precision = number.decimals.saturating_sub(metric.exponent);
            let scale = if precision < 0 { format!("1e{} ", precision.unsigned_abs()) } else { String::new() };
            let name = match &metric.scope {
                _ if metric.name.trim().is_empty() => "unnamed".to_owned(),
                Some(scope) if namesakes[metric.name.as_str()] > 1 => format!("{} ({scope})", metric.name),
                _ => metric.name.clone(),
            };
            let label = match format!("{scale}{}", metric.unit).trim() {
                "" | "#" if metric.kind == MetricKind::Typed || !name.ends_with(']') => name,
                unit => format!("{name} [{unit}]"),
            };
            // On a host, the type of a stream's kernels is a metric, with the same values.
            let shared = self.0.remove(&number.event_type).filter(|_| vocabulary::type_of(number.event_type).is_some());
            let values = shared.map(|section| section.values).unwrap_or_default();
            self.add(Section { types: vec![(number.event_type, label)], precision, values });
            if number.as_increase && numbering.marks_counter_set {
                self.add(Section::new(extrae::COUNTER_SET, "Active hardware counter set", &[]));
            }
        }
        for &(id, bits) in &usage.labels {
            let metric = &definitions.metrics[id.index()];
            let value = if metric.value_type == ValueType::Signed { (bits as i64).into() } else { bits.into() };
            let section = self.0.get_mut(&numbering.metrics[id.index()].event_type);
            if let (Some(section), Some(label)) = (section, metric.labels.get(&bits)) {
                section.values.insert(value, label.clone());
            }
        }
    }

    pub(super) fn text(&self, definitions: &Definitions, findings: &mut Findings) -> String {
        let mut states: BTreeMap<u32, &str> = (0..).zip(state::NAMES).collect();
        states.extend(definitions.states.iter().map(|(&state, name)| (state, name.as_str())));
        let mut text = format!("{OPTIONS}\n\nSTATES\n");
        text.extend(states.iter().map(|(state, name)| format!("{state}    {}\n", single_line(name, findings))));
        text += "\n\nSTATES_COLOR\n";
        text.extend((0..).zip(state::COLOURS).map(|(state, [r, g, b])| format!("{state}    {{{r},{g},{b}}}\n")));
        // In ascending order, real OpenMP types precede user functions, as BasicAnalysis needs. It also needs three
        // spaces before a type, and must never find them before a label that looks like one.
        for Section { types, precision, values } in self.0.values() {
            text += "\n\nEVENT_TYPE\n";
            for (event_type, label) in types {
                let indent = if is_hidden_from_basic_analysis(*event_type) { " " } else { "   " };
                text += &format!("0{indent}{event_type}    {}\n", single_line(label, findings));
            }
            if *precision > 0 {
                text += &format!("PRECISION {precision}\n");
            }
            if !values.is_empty() {
                text += "VALUES\n";
                text.extend(values.iter().map(|(value, name)| format!("{value} {}\n", single_line(name, findings))));
            }
        }
        text
    }
}

/// BasicAnalysis would take these for signs of OpenMP.
fn is_hidden_from_basic_analysis(event_type: u32) -> bool {
    event_type == extrae::USER_FUNCTION + extrae::TO_LINE || event_type == extrae::PTHREAD_FUNCTION
}
