//! The index (`.stf`) and the protocol file (`.prot`).

use std::ffi::OsStr;

use tracekit_core::{Code, Definitions, Findings, LocationId, Position, text};

use super::declarations::{ranges, ranks_by_host};
use super::files::Report;
use super::ids::Ids;
use super::{COLLECTIVES, DECLARATIONS, MESSAGES, STATISTICS, function_suffix};
use crate::clock::Clock;
use crate::record::Cell::{Column, Number, Text};
use crate::record::{Encoder, HEADER, Kind, category, filetype};

const NO_ANCHORS: u64 = 0;
/// The willy list of every process. Those of single locations follow it.
const EVERYONE: u64 = 1;

/// Like the collector, it declares no component that has no events.
pub(super) fn index(
    definitions: &Definitions,
    ids: &Ids,
    strings: &[&str],
    has_calls: impl Fn(usize) -> bool,
    report: &mut Report,
) -> Vec<u8> {
    let mut listing = Listing::default();
    listing.file(DECLARATIONS, filetype::DECLARATIONS);
    listing.willies(EVERYONE, 0..definitions.processes.len() as u64);
    listing.data(STATISTICS, category::STATISTICS, EVERYONE);
    if report.counts.messages > 0 {
        listing.data(MESSAGES, category::MESSAGES, EVERYONE);
    }
    if report.counts.collectives > 0 {
        listing.data(COLLECTIVES, category::COLLECTIVES, EVERYONE);
    }
    for (list, location) in (EVERYONE + 1..).zip((0..definitions.locations.len()).filter(|&each| has_calls(each))) {
        listing.willies(list, std::iter::once(ids.willy(LocationId(location as u32))));
        listing.data(&function_suffix(location), category::FUNCTIONS, list);
    }
    let mut records = listing.records;
    (1..).zip(strings).for_each(|(id, string)| records.put(Kind::String, &[Number(id), Text(string)]));
    report.types |= records.types;
    let mut bytes = HEADER.to_vec();
    report.types.define(&mut bytes);
    bytes.append(&mut records.bytes);
    bytes
}

#[derive(Default)]
struct Listing {
    records: Encoder,
    files: u64,
}

impl Listing {
    fn file(&mut self, suffix: &str, file_type: u64) {
        self.files += 1;
        self.records.put(Kind::File, &[Number(self.files), Number(file_type), Text(suffix)]);
    }

    fn data(&mut self, suffix: &str, category: u64, willy_list: u64) {
        self.file(suffix, filetype::DATA);
        self.records.put_numbers(Kind::FileContent, [NO_ANCHORS, self.files, category, willy_list]);
    }

    fn willies(&mut self, id: u64, willies: impl Iterator<Item = u64>) {
        let [firsts, lasts, strides] = ranges(willies);
        self.records.put(Kind::WillyList, &[Number(id), Column(&firsts), Column(&lasts), Column(&strides)]);
    }
}

/// The model has no addresses or process ids, so they are empty and 0.
pub(super) fn protocol(definitions: &Definitions, index_name: &OsStr, findings: &mut Findings) -> String {
    let mut quoted = |name: &str| {
        if name.contains('"') {
            findings.note(Code::NameChanged, "double quotes became single ones in the .prot file", Position::Trace);
        }
        format!("\"{}\"", text::single_line(name, findings).replace('"', "'"))
    };
    let mut lines = vec![
        format!("LOGFILE-NAME {}", quoted(&index_name.to_string_lossy())),
        "LOGFILE-FORMAT \"STF\"".to_owned(),
        format!("EVENT-BITS {}", Clock::USUAL.event_bits),
        format!("INFO NUMPROCS {}", definitions.processes.len()),
    ];
    let hosts: Vec<String> = definitions.hosts.iter().map(|host| quoted(host)).collect();
    for (host, ranks) in hosts.iter().zip(ranks_by_host(definitions)) {
        let ranks: Vec<String> = ranks.iter().map(|rank| format!("{rank}:0")).collect();
        lines.push(format!("INFO CLUSTERDEF {host} {}", ranks.join(" ")));
    }
    for (rank, process) in definitions.processes.iter().enumerate() {
        lines.push(format!("INFO PROCESS {rank} {} \"\" 0", hosts[process.host]));
    }
    lines.join("\n") + "\n"
}
