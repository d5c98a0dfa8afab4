//! A selection is the same run, live or saved.

use proptest::prelude::*;
use tempfile::TempDir;
use tracekit::{Finding, Network, Selection, Trace};
use tracekit_core::staging::Destination;
use tracekit_testkit::{Script, Shape, proptest_config, testdata, valid_trace};

const FORMATS: [&str; 4] = ["otf2", "prv", "tau", "stf"];

fn open(case: &str) -> Trace {
    Trace::open(testdata(case)).unwrap()
}

/// The trace is readable while the folder exists.
fn saved(trace: &Trace, extension: &str) -> (Trace, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x").with_extension(extension);
    trace.save(&path).unwrap();
    (Trace::open(path).unwrap(), folder)
}

fn opened(script: &Script) -> (Trace, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("whole.otf2");
    tracekit_otf2::write(&script.timeline(), &Destination::new(&path)).unwrap();
    (Trace::open(path).unwrap(), folder)
}

fn count(findings: &[Finding], code: &str) -> u64 {
    findings.iter().filter(|finding| finding.code == code).map(|finding| finding.count).sum()
}

/// What the commands say of a run, apart from their findings.
fn answers(trace: &Trace) -> String {
    let replay = trace.replay(&Network::ideal()).map(|replay| (replay.measured_ns, replay.efficiency, replay.limit));
    let pairs = trace.message_matrix().unwrap().pairs;
    let waiting_ns = trace.waits().unwrap().waiting_ns;
    let regions = trace.profile().unwrap().regions;
    let mpi_calls = regions.iter().filter(|region| region.name.starts_with("MPI_"));
    let mut calls = Vec::from_iter(mpi_calls.map(|region| (&region.name, region.calls, region.mean_exclusive_ns)));
    calls.sort_by_key(|(name, ..)| *name);
    format!("{:?}\n{pairs:?}\n{waiting_ns}\n{calls:?}", replay.map_err(|error| error.kind()))
}

proptest! {
    #![proptest_config(proptest_config(24))]

    #[test]
    fn a_saved_cut_equals_the_live_one(
        script in valid_trace(Shape::default()),
        start in 0..40_u64,
        length in 10..80_u64,
        ranks in 2..4_u32,
        rebase: bool,
    ) {
        let (whole, _folder) = opened(&script);
        let ranks = 0..ranks.min(script.definitions.processes.len() as u32);
        let live = whole.select(&Selection::new().start_ns(start).end_ns(start + length).ranks(ranks).rebase(rebase));
        prop_assert_eq!(answers(&saved(&live, "otf2").0), answers(&live));
    }
}

#[test]
fn a_saved_window_has_the_live_length_and_efficiency_in_every_format() {
    let live = open("paraver/extrae-halo").select(&Selection::new().start_ns(224_000_000).end_ns(336_000_000));
    let expected = live.replay(&Network::ideal()).unwrap();
    assert_eq!(expected.measured_ns, 112_000_000);
    for extension in FORMATS {
        let replay = saved(&live, extension).0.replay(&Network::ideal()).unwrap();
        assert_eq!((replay.measured_ns, replay.limit), (expected.measured_ns, expected.limit), "{extension}");
        assert!((replay.efficiency.parallel - expected.efficiency.parallel).abs() < 0.01, "{extension}");
    }
}

#[test]
fn ranks_that_were_left_out_do_not_count_after_saving() {
    let live = open("otf2/made-ring").select(&Selection::new().ranks(1..3));
    for extension in FORMATS {
        assert_eq!(saved(&live, extension).0.profile().unwrap().ranks, 2, "{extension}");
    }
}

#[test]
fn a_start_inside_a_collective_leaves_the_later_ones_paired() {
    let waits = open("small/barriers").select(&Selection::new().start_ns(955)).waits().unwrap();
    assert_eq!(waits.waiting_ns, 2_400);
    assert_eq!(waits.ranks.iter().max_by_key(|rank| rank.caused_ns).unwrap().rank, 1);
}

#[test]
fn a_window_that_cuts_nothing_hides_nothing() {
    let matrix =
        open("otf2/eztrace-halo").select(&Selection::new().end_ns(1_000_000_000_000)).message_matrix().unwrap();
    assert_eq!((matrix.unmatched_sends, count(&matrix.findings, "message-cut")), (40, 0));
}

#[test]
fn a_window_past_the_end_has_no_verdict() {
    let empty = open("paraver/extrae-halo").select(&Selection::new().start_ns(10_000_000_000));
    let replay = empty.replay(&Network::ideal()).unwrap();
    assert_eq!((replay.limit, count(&replay.findings, "empty-selection")), (tracekit::Limit::Unknown, 1));
}
