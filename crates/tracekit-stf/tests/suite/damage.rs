//! Incomplete, damaged and hostile traces.

use std::fs;
use std::path::Path;

use crate::support::{Output, contents, events};
use proptest::prelude::*;
use proptest::sample::Index;
use tracekit_core::staging::Destination;
use tracekit_core::{Code, Context, Detail, ErrorKind, Findings, Input, LocationId, PairStatistics, Result};
use tracekit_stf::Reader;
use tracekit_testkit::{Script, proptest_config, salvaging_context};

const RANK_1: &str =
    "0 main( 1 MPI_Recv( 3 receive:8 3 ) 4 MPI_Barrier( 4 barrier 6 ) 7 MPI_Recv( 9 receive:16 9 ) 10 )";

fn trace() -> Output {
    let barrier = "MPI_Barrier";
    let mut script = Script::with_ranks(2);
    let sender = script.thread(0, 0).enter(0, "main").send((1, 2), 1, 0, 8);
    sender.collective((5, 6), barrier, None, 0, None).send((7, 8), 1, 0, 16).leave(10, "main");
    let receiver = script.thread(1, 0).enter(0, "main").recv((1, 3), 0, 0, 8);
    receiver.collective((4, 6), barrier, None, 0, None).recv((7, 9), 0, 0, 16).leave(10, "main");
    Output::of(&script)
}

fn read_all(output: &Output, context: &Context) -> Result<Findings> {
    let timeline = Reader::open(&output.path("x.stf"), context)?.timeline(Detail::EVERYTHING)?;
    for location in 0..timeline.definitions().locations.len() as u32 {
        timeline.scan(LocationId(location), |_| Ok(()))?;
    }
    Ok(timeline.findings())
}

fn rewrite(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn replace(path: &Path, from: &[u8], to: &[u8]) {
    rewrite(path, |bytes| {
        let at = bytes.windows(from.len()).rposition(|window| window == from).unwrap();
        bytes.splice(at..at + from.len(), to.iter().copied());
    });
}

#[test]
fn a_missing_function_file_is_named_and_its_messages_and_collectives_are_salvaged() {
    let output = trace();
    fs::remove_file(output.component("f.1")).unwrap();
    assert_eq!(output.open().metadata().unwrap().missing, [output.component("f.1")]);
    let error = read_all(&output, &Context::default()).unwrap_err();
    assert_eq!((error.damage(), error.path()), (Some(Code::MissingFile), Some(&*output.component("f.1"))));
    let salvaged = output.open_in(&salvaging_context()).timeline(Detail::EVERYTHING).unwrap();
    assert_eq!(events(&salvaged, 1), "3 receive:8 4 MPI_Barrier( 4 barrier 6 ) 9 receive:16");
    assert_eq!(salvaged.findings().count(Code::MissingFile), 1);
}

#[test]
fn statistics_answer_only_when_event_files_are_missing() {
    let output = trace();
    assert!(output.open().statistics().unwrap().is_none());
    ["f.0", "f.1", "msg"].iter().for_each(|suffix| fs::remove_file(output.component(suffix)).unwrap());
    let stored = output.open().statistics().unwrap().unwrap();
    assert_eq!(stored.pairs, [PairStatistics { sender: 0, receiver: 1, messages: 2, bytes: 24 }]);
    let main = stored.regions.iter().filter(|each| stored.definitions.regions[each.region.index()].name == "main");
    let main: Vec<_> = main.map(|each| (each.rank, each.calls, each.inclusive_ns, each.exclusive_ns)).collect();
    assert_eq!(main, [(0, 1, 10, 7), (1, 1, 10, 4)]);
    assert_eq!(stored.findings.count(Code::StatisticsOnly), 3);
}

#[test]
fn missing_statistics_and_protocol_are_at_most_a_warning() {
    let output = trace();
    fs::remove_file(output.component("sts")).unwrap();
    fs::remove_file(output.path("x.prot")).unwrap();
    assert_eq!(read_all(&output, &Context::default()).unwrap().count(Code::MissingCompanion), 1);
    assert_eq!(events(&output.timeline(), 1), RANK_1);
}

#[test]
fn without_declarations_the_protocol_gives_ranks_for_the_messages() {
    let output = trace();
    fs::remove_file(output.component("dcl")).unwrap();
    assert_eq!(output.open().metadata().unwrap().processes, 2);
    let salvaged = output.open_in(&salvaging_context()).timeline(Detail::EVERYTHING).unwrap();
    assert_eq!(events(&salvaged, 1).matches("receive:").count(), 2);
    assert_eq!(salvaged.findings().count(Code::MissingFile), 1);
}

#[test]
fn no_cut_of_an_event_file_goes_unnoticed() {
    let output = trace();
    for file in ["f.1", "msg", "cop"].map(|suffix| output.component(suffix)) {
        let whole = fs::read(&file).unwrap();
        for length in 0..whole.len() {
            fs::write(&file, &whole[..length]).unwrap();
            let salvaged = read_all(&output, &salvaging_context()).unwrap();
            match read_all(&output, &Context::default()) {
                Err(error) => assert_eq!((error.path(), salvaged.count(Code::TruncatedFile)), (Some(&*file), 1)),
                // The statistics count calls, so they cannot tell that only leaves are lost.
                Ok(findings) => assert!(findings.count(Code::UnclosedRegion) > 0, "{file:?} cut at {length}"),
            }
        }
        fs::write(&file, whole).unwrap();
    }
}

#[test]
fn calls_left_open_by_a_cut_do_not_enclose_later_messages() {
    let output = trace();
    rewrite(&output.component("f.1"), |bytes| bytes.truncate(24));
    let salvaged = output.open_in(&salvaging_context()).timeline(Detail::EVERYTHING).unwrap();
    assert_eq!(events(&salvaged, 1), "0 main( 1 MPI_Recv( 1 ) 1 ) 3 receive:8 4 barrier 9 receive:16");
}

#[test]
fn a_salvaged_copy_is_a_whole_trace() {
    let output = trace();
    fs::remove_file(output.component("f.0")).unwrap();
    rewrite(&output.component("msg"), |bytes| bytes.truncate(bytes.len() - 1));
    let copy = Output::copy_of(&output.open_in(&salvaging_context()));
    assert_eq!([Code::MissingFile, Code::TruncatedFile].map(|code| copy.findings.count(code)), [1, 1]);
    assert!(read_all(&copy, &Context::default()).unwrap().is_empty());
    assert_eq!(events(&copy.timeline(), 1), RANK_1.replace("9 receive:16 ", ""));
}

#[test]
fn a_components_name_cannot_leave_the_folder() {
    let output = trace();
    fs::create_dir(output.component("d")).unwrap();
    fs::rename(output.component("f.1"), output.path("other")).unwrap();
    replace(&output.path("x.stf"), b"\0\x03f.1", b"\0\x0ad/../other");
    assert_eq!(read_all(&output, &Context::default()).unwrap_err().damage(), Some(Code::MalformedRecord));
    let salvaged = output.open_in(&salvaging_context());
    assert!(!events(&salvaged.timeline(Detail::EVERYTHING).unwrap(), 1).contains("main"));
    assert_eq!(contents(&Output::copy_of(&salvaged)).len(), 7);
}

#[test]
fn other_encodings_are_refused_by_name() {
    let refusal = |output: &Output| {
        let error = read_all(output, &salvaging_context()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        error.message().to_owned()
    };
    let output = trace();
    fs::copy(output.path("x.stf"), output.path("x.single.stf")).unwrap();
    let single = Reader::open(&output.path("x.single.stf"), &Context::default()).err().unwrap();
    assert!(single.message().contains("single-file STF"));
    rewrite(&output.path("x.prot"), |bytes| bytes.extend(b"COMPRESS-TRACE ON\n"));
    assert!(refusal(&output).contains("compressed STF"));
    fs::write(output.path("x.stf"), "a spreadsheet's .stf").unwrap();
    assert!(refusal(&output).contains("not an Intel STF index"));
}

#[test]
fn a_timer_resolution_of_zero_is_an_error() {
    let output = trace();
    rewrite(&output.component("dcl"), |bytes| bytes[1..9].fill(0));
    assert!(read_all(&output, &salvaging_context()).unwrap_err().message().contains("resolution"));
}

#[test]
fn a_small_file_cannot_declare_millions_of_threads() {
    let output = trace();
    replace(&output.component("dcl"), b"\x41\0\x02\0\0\0\x01", b"\x41\0\x02\0\x20\0\0");
    assert!(read_all(&output, &salvaging_context()).unwrap_err().message().contains("2097153 threads"));
}

#[test]
fn output_never_replaces_its_input_or_leaves_stale_anchors() {
    let output = trace();
    let (reader, path) = (output.open(), output.path("x.stf"));
    let onto_itself = Destination { path: path.clone(), force: true, inputs: reader.metadata().unwrap().files };
    assert_eq!(reader.copy(&onto_itself).unwrap_err().kind(), ErrorKind::OutputExists);
    fs::write(output.component("f.0.anc"), "").unwrap();
    let replacing = Destination { force: true, ..Destination::new(path) };
    tracekit_stf::write(&Script::with_ranks(2).timeline(), &replacing).unwrap();
    assert_eq!(Vec::from_iter(contents(&output).into_keys()), ["x.prot", "x.stf", "x.stf.dcl", "x.stf.sts"]);
}

proptest! {
    #![proptest_config(proptest_config(100))]

    #[test]
    fn what_salvaging_reads_of_changed_bytes_converts_to_a_whole_trace(
        file in any::<Index>(),
        changes in prop::collection::vec((any::<Index>(), any::<u8>()), 1..4),
    ) {
        let output = trace();
        let names = Vec::from_iter(contents(&output).into_keys());
        rewrite(&output.folder.path().join(file.get(&names)), |bytes| {
            changes.iter().for_each(|(at, byte)| *at.get_mut(bytes) = *byte);
        });
        let reader = Reader::open(&output.path("x.stf"), &salvaging_context());
        match reader.and_then(|reader| Output::write(&reader.timeline(Detail::EVERYTHING)?)) {
            Ok(converted) => prop_assert!(read_all(&converted, &Context::default()).is_ok()),
            Err(error) => prop_assert!(matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Limit), "{error}"),
        }
    }

    #[test]
    fn a_copy_of_changed_or_cut_files_is_whole_or_refused(
        file in any::<Index>(),
        changes in prop::collection::vec((any::<Index>(), any::<u8>()), 0..4),
        cut in prop::option::of((any::<Index>(), any::<bool>())),
        salvage: bool,
    ) {
        let output = trace();
        let names = Vec::from_iter(contents(&output).into_keys());
        rewrite(&output.folder.path().join(file.get(&names)), |bytes| {
            changes.iter().for_each(|(at, byte)| *at.get_mut(bytes) = *byte);
            if let Some((at, is_zero_filled)) = cut {
                let length = bytes.len();
                bytes.truncate(at.index(length));
                bytes.resize(if is_zero_filled { length } else { bytes.len() }, 0);
            }
        });
        let context = if salvage { salvaging_context() } else { Context::default() };
        let reader = Reader::open(&output.path("x.stf"), &context);
        match reader.and_then(|reader| Output::new(|destination| reader.copy(destination))) {
            Ok(copy) => prop_assert!(read_all(&copy, &Context::default()).is_ok()),
            Err(error) => prop_assert!(!salvage || error.kind() != ErrorKind::Damaged, "{error}"),
        }
    }
}
