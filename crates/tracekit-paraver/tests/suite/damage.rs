//! Files as crashes and careless commands leave them.

use std::fs;

use tracekit_core::staging::Destination;
use tracekit_core::{Code, Context, Detail, ErrorKind, Input, Place, limits};
use tracekit_paraver::Reader;
use tracekit_testkit::{Facts, salvaging_context, with_threads};

use crate::support::{TWO_RANKS, file, gzip, prv_in, read, stored};

fn halo() -> Vec<u8> {
    fs::read(prv_in("paraver/extrae-halo")).unwrap()
}

#[test]
fn a_zero_filled_tail_longer_than_any_line_is_damage_that_can_be_salvaged() {
    let calls = format!("{TWO_RANKS}2:0:1:1:1:5:60000019:1\n2:0:1:1:1:9:60000019:0\n2:0:1:2:1:");
    let (_folder, plain) = file("x.prv", &calls);
    fs::File::options().write(true).open(&plain).unwrap().set_len(limits::LINE_BYTES as u64 + (1 << 20)).unwrap();
    let zeros = gzip(&[0; 1 << 20]).repeat((limits::LINE_BYTES >> 20) + 1);
    let (_other_folder, compressed) = file("x.prv.gz", [gzip(calls.as_bytes()), zeros].concat());
    for path in [plain, compressed] {
        let open = |context: &Context| Reader::open(&path, context)?.timeline(Detail::CALLS);
        let error = open(&Context::default()).err().unwrap();
        assert_eq!((error.damage(), error.place()), (Some(Code::TruncatedFile), Some(Place::Line(5))), "{error}");
        let salvaged = open(&salvaging_context()).unwrap();
        assert_eq!((Facts::of(&salvaged).calls.len(), salvaged.findings().count(Code::TruncatedFile)), (1, 1));
    }
}

#[test]
fn nul_bytes_in_a_pcf_cost_only_their_lines_when_salvaging() {
    let (folder, path) = file("x.prv", format!("{TWO_RANKS}2:0:1:1:1:5:60000019:1\n2:0:1:1:1:9:60000019:0\n"));
    let pcf = "EVENT_TYPE\n0 60000019 User function\nVALUES\n1 solve\n2 cut\0\0\0\0";
    fs::write(path.with_extension("pcf"), pcf).unwrap();
    let error = Reader::open(&path, &Context::default()).err().unwrap();
    assert_eq!((error.kind(), error.place()), (ErrorKind::Damaged, Some(Place::Line(5))));

    let copy = folder.path().join("copy.prv");
    Reader::open(&path, &salvaging_context()).unwrap().copy(&Destination::new(&copy)).unwrap();
    let timeline = Reader::open(&copy, &Context::default()).unwrap().timeline(Detail::CALLS).unwrap();
    assert_eq!(Facts::of(&timeline).calls[0].name, "solve");
}

#[test]
fn two_traces_in_one_file_are_damage_and_the_first_is_salvaged() {
    let (once, thrice) = (halo(), halo().repeat(3));
    let second_header = Place::Line(once.iter().filter(|&&byte| byte == b'\n').count() as u64 + 1);
    let error = read("x.prv", &thrice, &Context::default()).err().unwrap();
    assert_eq!((error.kind(), error.place()), (ErrorKind::Damaged, Some(second_header)));

    let salvaged = with_threads(3, || read("x.prv", &thrice, &salvaging_context())).unwrap();
    assert!(Facts::of(&salvaged) == Facts::of(&read("x.prv", &once, &Context::default()).unwrap()));

    let (folder, path) = file("x.prv", &thrice);
    let copy = folder.path().join("copy.prv");
    Reader::open(&path, &salvaging_context()).unwrap().copy(&Destination::new(&copy)).unwrap();
    assert!(fs::read(copy).unwrap() == once);
}

#[test]
fn a_salvaged_copy_passes_no_damage_on() {
    let records = "x\nc:1:nonsense\n2:0:1:1:1:18446744073709551615:7:1\n2:0:1:1:1:5:7:1\n";
    let (folder, path) = file("x.prv", format!("{TWO_RANKS}{records}"));
    let copy = folder.path().join("copy.prv");
    Reader::open(&path, &salvaging_context()).unwrap().copy(&Destination::new(&copy)).unwrap();
    assert_eq!(fs::read_to_string(copy).unwrap(), format!("{TWO_RANKS}2:0:1:1:1:5:7:1\n"));
}

#[test]
fn a_task_without_threads_is_an_idle_rank() {
    let timeline = stored("small/no-threads");
    assert_eq!(timeline.definitions().processes.len(), 2);
    assert_eq!(Facts::of(&timeline).states, [(1, 1000)].into());
}

#[test]
fn a_type_that_is_written_as_a_negative_number_keeps_its_name() {
    let (_folder, path) = file("x.prv", format!("{TWO_RANKS}2:0:1:1:1:5:4294967293:1\n2:0:1:1:1:6:-3:2\n"));
    fs::write(path.with_extension("pcf"), "EVENT_TYPE\n0 -3 Phase\n").unwrap();
    let timeline = Reader::open(&path, &Context::default()).unwrap().timeline(Detail::EVERYTHING).unwrap();
    let metrics: Vec<_> =
        timeline.definitions().metrics.iter().map(|metric| (metric.name.as_str(), metric.event_type)).collect();
    assert_eq!(metrics, [("Phase", Some(4_294_967_293))]);
}

#[test]
fn zeros_after_compressed_data_are_padding() {
    let padded = [gzip(&halo()), vec![0; 5000]].concat();
    let [plain, compressed] = [("x.prv", halo()), ("x.prv.gz", padded)]
        .map(|(name, content)| Facts::of(&read(name, content, &Context::default()).unwrap()));
    assert!(plain == compressed);
}
