//! The declarations (`.dcl`).

use rustc_hash::FxHashMap;
use tracekit_core::text::remarks;
use tracekit_core::{
    Code, CollectiveOp, CommId, Definitions, Findings, LocationId, Members, MetricId, MetricKind, Position, Region,
    RegionId, Result, ValueType,
};

use super::files::{ComponentFile, Counts, Report};
use super::ids::{self, Ids};
use crate::clock::Clock;
use crate::record::Cell::{Column, Number, Text};
use crate::record::{Encoder, Kind, counter_type, remark};
use crate::willy::GROUP;

const APPLICATION_CLASS: u64 = 1;
const MPI_CLASS: u64 = 2;
const INFO_CLASS: u64 = 3;

// The collector's numbers for groups. Those of hosts count up.
const ALL_PROCESSES: u64 = GROUP | 7 << 16 | 1;
const ALL_NODES: u64 = GROUP | 9 << 16 | 1;
const FIRST_HOST: u64 = GROUP | 10 << 16 | 1;

/// Writes the file, and returns the strings that the index must hold. The first has id 1.
pub(super) fn write<'a>(
    definitions: &'a Definitions,
    ids: &Ids,
    mut file: ComponentFile<'_>,
    report: &mut Report,
) -> Result<Vec<&'a str>> {
    let records = &mut file.records;
    let mut writer = Writer { definitions, ids, records, strings: Vec::new(), string_ids: FxHashMap::default() };
    writer
        .records
        .put_numbers(Kind::Clock, [Clock::USUAL.seconds_per_tick().to_bits(), Clock::USUAL.event_bits.into()]);
    writer.records.put_numbers(Kind::Duration, [0, report.end]);
    writer.communicators();
    writer.processes();
    writer.operations();
    writer.functions();
    writer.counters();
    writer.infos(report.counts);
    writer.remarks(report.has_collective_sizes);
    let strings = writer.strings;
    note_losses(definitions, &mut report.findings);
    report.types |= file.finish()?;
    Ok(strings)
}

struct Writer<'a, 'b> {
    definitions: &'a Definitions,
    ids: &'b Ids,
    records: &'b mut Encoder,
    strings: Vec<&'a str>,
    string_ids: FxHashMap<&'a str, u64>,
}

impl<'a> Writer<'a, '_> {
    fn string(&mut self, text: &'a str) -> u64 {
        *self.string_ids.entry(text).or_insert_with(|| {
            self.strings.push(text);
            self.strings.len() as u64
        })
    }

    /// A collective's record needs every member, so ranks that a selection left out are left out here too.
    fn communicators(&mut self) {
        let definitions = self.definitions;
        let is_selected = |&rank: &u32| definitions.processes[rank as usize].selected;
        for (id, communicator) in (0..).map(CommId).zip(&definitions.communicators) {
            let left_size = match &communicator.members {
                Members::Ranks(_) => -1,
                Members::Inter(left, _) => left.iter().copied().filter(is_selected).count() as i64,
                Members::EachAlone => {
                    for rank in 0..definitions.processes.len() as u32 {
                        self.communicator(self.ids.communicator(id, rank), &format!("COMM_SELF [{rank}]"), [rank], -1);
                    }
                    continue;
                }
            };
            let name = if id == CommId::WORLD { "COMM_WORLD" } else { &communicator.name };
            self.communicator(self.ids.communicator(id, 0), name, communicator.ranks().filter(is_selected), left_size);
        }
    }

    fn communicator(&mut self, id: u64, name: &str, ranks: impl IntoIterator<Item = u32>, left_size: i64) {
        let [firsts, lasts, strides] = ranges(ranks.into_iter().map(u64::from));
        let cells =
            [Number(id), Text(name), Column(&firsts), Column(&lasts), Column(&strides), Number(left_size as u64)];
        self.records.put(Kind::Communicator, &cells);
    }

    fn processes(&mut self) {
        let definitions = self.definitions;
        let threads: Vec<u64> = definitions.processes.iter().map(|process| process.locations.len() as u64).collect();
        self.records.put(Kind::Processes, &[Column(&threads)]);
        let hosts: Vec<u64> = (FIRST_HOST..).take(definitions.hosts.len()).collect();
        for ((&id, name), ranks) in hosts.iter().zip(&definitions.hosts).zip(ranks_by_host(definitions)) {
            self.records.put(Kind::Group, &[Number(id), Text(name), Column(&ranks)]);
        }
        let ranks: Vec<u64> = (0..threads.len() as u64).collect();
        self.records.put(Kind::Group, &[Number(ALL_PROCESSES), Text("All_Processes"), Column(&ranks)]);
        self.records.put(Kind::Group, &[Number(ALL_NODES), Text("All_Nodes"), Column(&hosts)]);
        for (id, location) in (0..).map(LocationId).zip(&definitions.locations) {
            let host = &definitions.hosts[definitions.processes[location.rank as usize].host];
            let [host, address, name] = [host, "", &location.name].map(|text| self.string(text));
            self.records.put_numbers(Kind::Willy, [self.ids.willy(id), host, address, 0, location.thread.into(), 0, 0]);
            self.records.put_numbers(Kind::WillyName, [self.ids.willy(id), name]);
        }
    }

    fn operations(&mut self) {
        for &operation in CollectiveOp::ALL {
            let pattern = match operation {
                _ if operation.is_one_to_all() => 1,
                _ if operation.is_all_to_one() => 2,
                CollectiveOp::Barrier => 4,
                _ => 3,
            };
            let (initial, rest) = operation.name().split_at(1);
            let blocking = format!("MPI_{}{rest}", initial.to_ascii_uppercase());
            for (name, blocks) in [(blocking, true), (format!("MPI_I{initial}{rest}"), false)] {
                self.records
                    .put(Kind::Operation, &[Number(ids::operation(operation, blocks)), Text(&name), Number(pattern)]);
            }
        }
    }

    fn functions(&mut self) {
        for (id, name) in [(APPLICATION_CLASS, "Application"), (MPI_CLASS, "MPI"), (INFO_CLASS, "META")] {
            let name = self.string(name);
            self.records.put_numbers(Kind::Class, [id, name, name, 0]);
        }
        for (id, region) in (0..).map(RegionId).zip(&self.definitions.regions) {
            let (name, class) = (self.string(&region.name), region.mpi().map_or(APPLICATION_CLASS, |_| MPI_CLASS));
            self.records.put_numbers(Kind::Function, [ids::function(id), name, class]);
        }
    }

    fn counters(&mut self) {
        for (id, metric) in (0..).map(MetricId).zip(&self.definitions.metrics) {
            let (value_type, lower, upper) = match metric.value_type {
                ValueType::Unsigned => (counter_type::INTEGER, 0, u64::MAX),
                ValueType::Signed => (counter_type::INTEGER, i64::MIN as u64, i64::MAX as u64),
                ValueType::Float => (counter_type::FLOAT, f64::MIN.to_bits(), f64::MAX.to_bits()),
            };
            let is_total = matches!(metric.kind, MetricKind::Total | MetricKind::Increment).into();
            let unit = match metric.exponent {
                0 => metric.unit.clone(),
                exponent => format!("1e{exponent} {}", metric.unit),
            };
            let name = self.string(&metric.name);
            let numbers =
                [ids::counter(id), name, value_type, is_total, lower, upper, ALL_PROCESSES, APPLICATION_CLASS];
            let cells: Vec<_> = numbers.map(Number).into_iter().chain([Text(unit.trim_end())]).collect();
            self.records.put(Kind::Counter, &cells);
        }
    }

    fn infos(&mut self, Counts { calls, messages, collectives, counters }: Counts) {
        let counts = format!(
            "number of events: {calls} functions, {messages} onetoones, {collectives} collectives, 0 scopes, {counters} counters"
        );
        for info in ["tracekit", &counts] {
            self.records.put(Kind::Info, &[Number(INFO_CLASS), Text(info)]);
        }
    }

    fn remarks(&mut self, has_collective_sizes: bool) {
        let mut lines = remarks::lines(self.definitions, Region::named);
        lines.extend(has_collective_sizes.then(|| remark::BUFFER_SIZES.to_owned()));
        for line in lines {
            self.records.put(Kind::Info, &[Number(INFO_CLASS), Text(&format!("{}{line}", remark::PREFIX))]);
        }
    }
}

pub(super) fn ranks_by_host(definitions: &Definitions) -> Vec<Vec<u64>> {
    let mut by_host = vec![Vec::new(); definitions.hosts.len()];
    (0..).zip(&definitions.processes).for_each(|(rank, process)| by_host[process.host].push(rank));
    by_host
}

/// The columns first, last and stride. Strides are positive, as in every trace seen.
pub(super) fn ranges(willies: impl Iterator<Item = u64>) -> [Vec<u64>; 3] {
    let mut ranges: Vec<[u64; 3]> = Vec::new();
    for willy in willies {
        match ranges.last_mut() {
            Some([first, last, stride]) if willy > *last && (first == last || willy - *last == *stride) => {
                (*stride, *last) = (willy - *last, willy);
            }
            _ => ranges.push([willy, willy, 1]),
        }
    }
    std::array::from_fn(|column| ranges.iter().map(|range| range[column]).collect())
}

fn note_losses(definitions: &Definitions, findings: &mut Findings) {
    let mut note = |code, detail, count: usize| findings.note_many(code, detail, count as u64, Position::Trace);
    let Definitions { processes, locations, regions, metrics, .. } = definitions;
    let dropped = Code::RecordDropped;
    note(dropped, "source files and lines of regions", regions.iter().filter(|each| each.source.is_some()).count());
    note(dropped, "labels of metric values", metrics.iter().map(|each| each.labels.len()).sum());
    note(dropped, "the date of the run", definitions.unix_origin_ns.iter().count());
    let renamed = (0..).zip(processes).filter(|(rank, process): &(u32, _)| process.name != format!("Rank {rank}"));
    note(Code::NameChanged, "processes are named by their ranks", renamed.count());
    note(
        Code::NameChanged,
        "a metric's power of ten joins its unit",
        metrics.iter().filter(|each| each.exponent != 0).count(),
    );
    note(dropped, "scopes of metrics", metrics.iter().filter(|each| each.scope.is_some()).count());
    let guessed = "as tracekit guesses that Intel's collector does";
    let (threads, counters) = (format!("threads are numbered {guessed}"), format!("counters are stored {guessed}"));
    note(Code::Assumption, &threads, locations.len() - processes.len());
    note(Code::Assumption, &counters, metrics.len());
}
