//! What can be told without reading events.

use std::fs;

use crate::support::Output;
use tracekit_core::{Code, Context, Detail, Input};
use tracekit_stf::{Reader, traces_in};
use tracekit_testkit::Script;

const PROTOCOL: &str = r#"# PROGNAME was not set explicitly.
PROGNAME "./my solver"
STATE "*:*" ON
INFO NUMPROCS 3
INFO CLUSTERDEF "b" 0:11 2:13
INFO PROCESS 0 "b" "10.0.0.2" 11
INFO PROCESS 1 "a" "10.0.0.1" 12
INFO PROCESS 2 "b" "10.0.0.2" 13
"#;

fn open_protocol(text: &str) -> tracekit_core::Result<Reader> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("x.prot"), text).unwrap();
    Reader::open(&folder.path().join("x.prot"), &Context::default())
}

#[test]
fn a_lone_protocol_gives_ranks_and_hosts_however_it_was_saved() {
    let saved = [
        PROTOCOL.to_owned(),
        PROTOCOL.replace('\n', "\r\n"),
        PROTOCOL.replace('\n', " \n\n\t"),
        PROTOCOL.to_lowercase(),
        format!("\u{feff}{}", PROTOCOL.split_once('\n').unwrap().1.trim_end()),
    ];
    for text in saved {
        let metadata = open_protocol(&text).unwrap().metadata().unwrap();
        assert_eq!((metadata.processes, metadata.hosts), (3, vec!["b".to_owned(), "a".to_owned()]), "{text}");
        assert_eq!(metadata.properties, [("program".to_owned(), "./my solver".to_owned())]);
        assert!(metadata.missing[0].ends_with("x.stf"));
    }
}

#[test]
fn a_lone_protocol_has_no_events() {
    let error = open_protocol(PROTOCOL).unwrap().timeline(Detail::CALLS).err().unwrap();
    assert!(error.damage() == Some(Code::MissingFile) && error.path().unwrap().ends_with("x.stf"), "{error}");
}

#[test]
fn other_text_is_not_taken_for_a_protocol() {
    assert!(open_protocol("hello\n").err().unwrap().message().contains("NUMPROCS"));
}

#[test]
fn the_index_and_the_protocol_open_the_same_trace() {
    let output = Output::of(&Script::with_threads(&[2, 1, 1]).communicator(&[0, 2]).rank(0, |r| r.call((1, 9), "f")));
    for name in ["x.stf", "x.prot"] {
        let metadata = Reader::open(&output.path(name), &Context::default()).unwrap().metadata().unwrap();
        assert_eq!((metadata.processes, metadata.locations, metadata.duration_ns), (3, 4, Some(9)));
        assert_eq!(metadata.hosts, ["host0", "host1"]);
        assert_eq!(metadata.communicators, ["MPI_COMM_WORLD", "communicator 1"]);
        assert_eq!(metadata.regions, ["f"]);
        assert_eq!(metadata.properties[0], ("collector".to_owned(), "tracekit".to_owned()));
        assert_eq!((metadata.files.len(), metadata.missing.len()), (5, 0));
    }
}

#[test]
fn a_protocol_is_a_trace_of_its_own_only_without_its_index() {
    let output = Output::of(&Script::with_ranks(1));
    fs::write(output.path("lone.prot"), PROTOCOL).unwrap();
    assert_eq!(traces_in(output.folder.path()).unwrap(), [output.path("lone.prot"), output.path("x.stf")]);
}
