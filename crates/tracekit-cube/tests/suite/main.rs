//! The crate's integration tests. The Python package's tests read the same output with pycubexr.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;

use tracekit_core::Code;
use tracekit_core::staging::Destination;
use tracekit_testkit::{Script, tiny_context, with_threads};

/// The members of the archive, by name.
#[derive(PartialEq)]
struct Cube(BTreeMap<String, Vec<u8>>);

impl Cube {
    fn of(timeline: &tracekit_core::Timeline) -> (Self, tracekit_core::Findings) {
        let folder = tempfile::tempdir().unwrap();
        let written = tracekit_cube::write(timeline, &Destination::new(folder.path().join("x.cubex"))).unwrap();
        let mut members = BTreeMap::new();
        for entry in tar::Archive::new(File::open(&written.files[0]).unwrap()).entries().unwrap() {
            let mut entry = entry.unwrap();
            let name = entry.path().unwrap().display().to_string();
            entry.read_to_end(members.entry(name).or_default()).unwrap();
        }
        (Self(members), written.findings)
    }

    fn anchor(&self) -> &str {
        str::from_utf8(&self.0["anchor.xml"]).unwrap()
    }

    fn id_of(&self, metric: &str) -> usize {
        let names =
            self.anchor().lines().filter_map(|line| line.strip_prefix("<uniq_name>")?.strip_suffix("</uniq_name>"));
        names.into_iter().position(|name| name == metric).unwrap()
    }

    /// Each row's position, and its nanoseconds by location.
    fn times(&self, metric: &str) -> Vec<(u32, Vec<u64>)> {
        let id = self.id_of(metric);
        let (rows, _) = self.0[&format!("{id}.index")][22..].as_chunks();
        let (values, _) = self.0[&format!("{id}.data")][10..].as_chunks();
        let nanoseconds = |value: &[u8; 8]| (f64::from_le_bytes(*value) * 1e9).round() as u64;
        let values = values.chunks(values.len() / rows.len()).map(|row| row.iter().map(nanoseconds).collect());
        rows.iter().map(|row| u32::from_le_bytes(*row)).zip(values).collect()
    }
}

/// Rank 0 computes for 30 ns before it sends, and rank 1 waits for that.
fn late_sender() -> Script {
    Script::with_ranks(2)
        .rank(0, |rank| rank.call((0, 30), "compute").send((30, 32), 1, 0, 8))
        .rank(1, |rank| rank.recv((0, 35), 0, 0, 8))
}

#[test]
fn inclusive_rows_list_the_children_of_each_path_together() {
    let script = Script::with_ranks(1).rank(0, |rank| {
        let rank = rank.enter(0, "B").enter(0, "D").call((0, 1), "F").leave(2, "D").leave(3, "B");
        rank.enter(3, "C").call((3, 7), "E").leave(8, "C")
    });
    let (cube, _) = Cube::of(&script.timeline());
    let root_b_c_d_f_e = [8, 3, 5, 2, 1, 4].map(|time| vec![time]);
    assert_eq!(cube.times("time"), Vec::from_iter((0..).zip(root_b_c_d_f_e)));
}

#[test]
fn a_wait_lies_at_its_call_and_its_cause_at_the_late_rank() {
    let (cube, _) = Cube::of(&late_sender().timeline());
    let (receive, compute) = (1, 3);
    for metric in ["waiting", "mpi_latesender"] {
        assert_eq!(cube.times(metric), [(receive, vec![0, 30])]);
    }
    for metric in ["delay", "delay_direct"] {
        assert_eq!(cube.times(metric), [(compute, vec![30, 0])]);
    }
    assert_eq!(cube.times("critical_path").iter().flat_map(|(_, row)| row).sum::<u64>(), 35);
    assert!(!cube.0.contains_key(&format!("{}.index", cube.id_of("delay_indirect"))), "an empty metric has no members");
}

#[test]
fn names_stay_text() {
    let (cube, findings) =
        Cube::of(&Script::with_ranks(1).rank(0, |rank| rank.call((0, 1), "a<b>&\"c\u{1}d")).timeline());
    assert!(cube.anchor().contains("<name>a&lt;b&gt;&amp;&quot;c d</name>"));
    assert!(findings.count(Code::NameChanged) > 0);
}

#[test]
fn threads_and_memory_change_no_byte() {
    let (first, _) = with_threads(1, || Cube::of(&late_sender().timeline()));
    let (second, _) = with_threads(4, || Cube::of(&late_sender().timeline_in(&tiny_context())));
    assert!(first == second);
}
