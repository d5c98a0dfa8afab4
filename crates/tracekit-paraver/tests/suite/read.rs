//! Plain MPI traces, and the syntax of the files.

use std::fs;

use tracekit_core::staging::Destination;
use tracekit_core::{Code, Context, Detail, ErrorKind, EventKind, Input, LocationId, Members, Place, Timeline, Value};
use tracekit_paraver::Reader;
use tracekit_testkit::{Facts, salvaging_context, testdata, tiny_context, with_threads};

use crate::support::{TWO_RANKS, file, gzip, read};

fn body(lines: &str) -> Timeline {
    read("x.prv", format!("{TWO_RANKS}{lines}"), &Context::default()).unwrap()
}

/// A location's calls and message ends, in order.
fn outline(timeline: &Timeline, location: u32) -> String {
    let mut words = Vec::new();
    let scanned = timeline.scan(LocationId(location), |batch| {
        words.extend(batch.iter().filter_map(|event| match event.kind {
            EventKind::Enter(region) => Some(format!("{}(", &timeline.definitions().regions[region.index()].name[4..])),
            EventKind::Leave(_) => Some(")".to_owned()),
            EventKind::Send(send) => Some(format!("send{}", send.tag)),
            EventKind::ReceivePosted(_) => Some("post".to_owned()),
            EventKind::Receive(receive) => Some(format!("receive{}", receive.tag)),
            _ => None,
        }));
        Ok(())
    });
    scanned.unwrap();
    words.join(" ")
}

#[test]
fn ends_at_a_shared_instant_go_to_the_call_that_can_have_them() {
    let timeline = body(
        "2:0:1:1:1:10:50000001:4\n2:0:1:1:1:20:50000001:0:50000001:2\n\
         2:0:1:1:1:30:50000001:0:50000001:1\n2:0:1:1:1:30:50000001:0:50000001:5\n2:0:1:1:1:40:50000001:0\n\
         3:0:1:2:1:1:1:0:1:1:1:20:40:8:1\n3:0:1:2:1:2:2:0:1:1:1:20:30:8:2\n3:0:1:1:1:30:30:0:1:2:1:50:50:8:3\n",
    );
    assert_eq!(outline(&timeline, 0), "Irecv( post ) Recv( receive2 ) Send( send3 ) Wait( receive1 )");
    assert_eq!(outline(&timeline, 1), "send1 send2 receive3");
}

#[test]
fn values_cover_the_signed_and_the_unsigned_range() {
    let timeline = body("2:0:1:1:1:5:7:18446744073709551615:8:-9223372036854775808\n");
    let mut values = Vec::new();
    let scanned = timeline.scan(LocationId(0), |batch| {
        for event in batch.iter() {
            if let EventKind::Samples(samples) = event.kind {
                values.extend(samples.iter().map(|(_, value)| value));
            }
        }
        Ok(())
    });
    scanned.unwrap();
    assert_eq!(values, [Value::Unsigned(u64::MAX), Value::Signed(i64::MIN)]);
}

#[test]
fn states_follow_paraver_where_they_overlap_or_run_backwards() {
    let timeline = body("1:0:1:1:1:0:50:1\n1:0:1:1:1:10:20:3\n1:0:1:1:1:90:60:1\n1:0:1:1:1:60:70:1\n");
    assert_eq!(Facts::of(&timeline).states, [(1, 20), (3, 10)].into());
    assert_eq!([Code::OverlappingState, Code::TimeReversal].map(|code| timeline.findings().count(code)), [1, 1]);
}

#[test]
fn a_trace_in_microseconds_with_obsolete_collectives_and_two_applications_reads() {
    let text = "#Paraver (26/01/04 at 16:35):9:2:2:1(1:1),2(1:2,1:2),1\nc:2:91:2:1:2\n# cut\n\
                4:0:2:1:1:3:91:32:0:11:0\n4:0:2:2:1:4:91:32:0:11:0\n";
    let facts = Facts::of(&read("x.prv", text, &Context::default()).unwrap());
    assert_eq!(facts.collectives[0].operation, "allreduce");
    assert_eq!(facts.collectives[0].members, [(1, 3000, 3000, 32, 0), (2, 4000, 4000, 32, 0)]);
}

#[test]
fn the_two_lines_of_an_extrae_intercommunicator_are_one_communicator() {
    let reader = Reader::open(&testdata("paraver/extrae-intercomm/intercomm.prv"), &Context::default()).unwrap();
    let timeline = reader.timeline(Detail::COMMUNICATION).unwrap();
    let last = timeline.definitions().communicators.last().unwrap();
    assert_eq!(last.members, Members::Inter(vec![0, 2], vec![1, 3]));
    assert!(Facts::of(&timeline).collectives.iter().all(|instance| instance.members.len() == 4));
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    let clean = fs::read_to_string(testdata("paraver/extrae-halo/halo.prv")).unwrap();
    let mut by_thread: Vec<&str> = clean.lines().collect();
    by_thread.sort_by_key(|line| line.starts_with(['1', '2', '3']).then(|| line.split(':').nth(3)));
    let (start, rest) = clean.as_bytes().split_at(999);
    let expected = Facts::of(&read("x.prv", &clean, &Context::default()).unwrap());
    for (name, content) in [
        ("crlf.prv", clean.replace('\n', "\r\n").into_bytes()),
        ("bom.prv", format!("\u{FEFF}{clean}").into_bytes()),
        ("blank.prv", format!("\n{}", clean.replace('\n', " \n\n")).into_bytes()),
        ("unterminated.prv", clean.trim_end().into()),
        ("by-thread.prv", by_thread.join("\n").into_bytes()),
        ("MEMBERS.PRV.GZ", [gzip(start), gzip(rest)].concat()),
    ] {
        assert!(Facts::of(&read(name, content, &tiny_context()).unwrap()) == expected, "{name}");
    }
}

#[test]
fn a_flawed_line_is_named_whichever_block_it_is_in() {
    let good = "2:0:1:1:1:5:7:1\n".repeat(40_000);
    let text = format!("{TWO_RANKS}{good}2:0:1:3:1:5:7:1\n{good}2:0:1:1:1:5:7:0.5\n");
    let error = with_threads(4, || read("x.prv", &text, &tiny_context())).err().unwrap();
    assert_eq!((error.kind(), error.place()), (ErrorKind::Damaged, Some(Place::Line(40_003))));

    let salvaged = with_threads(4, || read("x.prv", &text, &salvaging_context())).unwrap();
    let finding = &salvaged.findings().list(salvaged.definitions())[0];
    assert_eq!((finding.code, finding.count), ("malformed-record", 2));
    assert!(finding.positions[1].ends_with("x.prv:80004"), "{:?}", finding.positions);
    assert_eq!(Facts::of(&salvaged).samples.values().map(Vec::len).sum::<usize>(), 80_000);
}

#[test]
fn a_cut_file_is_truncated_and_salvages_its_start() {
    let clean = fs::read(testdata("paraver/extrae-halo/halo.prv")).unwrap();
    let (compressed, colon) = (gzip(&clean), clean[..clean.len() / 2].iter().rposition(|&byte| byte == b':').unwrap());
    for (name, cut) in [("x.prv", &clean[..=colon]), ("x.prv.gz", &compressed[..compressed.len() / 2])] {
        assert_eq!(read(name, cut, &Context::default()).err().unwrap().damage(), Some(Code::TruncatedFile), "{name}");
        assert!(Facts::of(&read(name, cut, &salvaging_context()).unwrap()).calls.len() > 100, "{name}");
    }
}

#[test]
fn a_line_that_expands_past_the_limit_is_refused() {
    let bomb =
        [gzip(format!("{TWO_RANKS}2:0:1:1:1:5").as_bytes()), gzip(&b":7:1".repeat(1 << 18)).repeat(1000)].concat();
    let error = read("x.prv.gz", bomb, &salvaging_context()).err().unwrap();
    assert_eq!((error.kind(), error.place()), (ErrorKind::Limit, Some(Place::Line(3))));
}

#[test]
fn a_copy_through_gzip_and_back_has_the_original_bytes() {
    let (original, folder) = (testdata("paraver/extrae-hybrid/hybrid.prv"), tempfile::tempdir().unwrap());
    let [compressed, plain] = ["a.prv.gz", "b.prv"].map(|name| folder.path().join(name));
    for (from, to) in [(&original, &compressed), (&compressed, &plain)] {
        Reader::open(from, &Context::default()).unwrap().copy(&Destination::new(to)).unwrap();
    }
    for extension in ["prv", "pcf", "row"] {
        assert!(
            fs::read(plain.with_extension(extension)).unwrap() == fs::read(original.with_extension(extension)).unwrap()
        );
    }
}

#[test]
fn lines_that_end_in_cr_alone_are_refused_in_any_file_and_an_empty_companion_counts_as_missing() {
    let (folder, path) = file("x.prv", TWO_RANKS);
    for (name, clean) in [("x.pcf", "STATES\n1 Busy\n"), ("x.row", "LEVEL NODE SIZE 1\na\n"), ("x.prv", TWO_RANKS)] {
        let changed = folder.path().join(name);
        fs::write(&changed, clean.replace('\n', "\r")).unwrap();
        let error = Reader::open(&path, &Context::default()).err().unwrap();
        assert!(error.path() == Some(&changed) && error.to_string().contains("CR alone"), "{error}");
        fs::write(&changed, clean).unwrap();
    }
    fs::write(path.with_extension("pcf"), "").unwrap();
    let timeline = Reader::open(&path, &Context::default()).unwrap().timeline(Detail::CALLS).unwrap();
    assert_eq!(timeline.findings().count(Code::MissingCompanion), 1);
}

#[test]
fn a_state_of_any_number_keeps_it_when_a_call_follows() {
    for state in [0, 255, 256, 70_000] {
        let timeline = body(&format!("1:0:1:1:1:5:4000000005:{state}\n2:0:1:1:1:5:60000019:7\n"));
        let mut states = Vec::new();
        let scanned = timeline.scan(LocationId(0), |batch| {
            states.extend(batch.iter().filter_map(|event| match event.kind {
                EventKind::State(state) => Some((event.time, state)),
                _ => None,
            }));
            Ok(())
        });
        assert_eq!((scanned.is_ok(), states), (true, vec![(5, Some(state)), (4_000_000_005, None)]));
    }
}

#[test]
fn a_state_and_the_call_on_the_next_line_read_the_same_as_when_apart() {
    let lines = [
        "1:0:1:1:1:0:5:1\n2:0:1:1:1:0:60000019:7",
        "1:0:1:1:1:5:5:1\n2:0:1:1:1:5:50000003:31",
        "1:0:1:1:1:5:9000000000:15\n2:0:1:1:1:5:40000001:1",
        "1:0:1:1:1:9000000000:-1:1\n2:0:1:1:1:9000000000:50000003:0",
        "1:0:1:2:1:3:6000000000:1\n2:0:1:2:1:3:50000001:3",
    ];
    let text = (lines.join("\n") + "\n").repeat(5000);
    let [together, apart] = [text.clone(), text.replace('\n', "\n\n")].map(|text| Facts::of(&body(&text)));
    assert!(together == apart && together.calls.len() == 15_000);
    let error = read("x.prv", format!("{TWO_RANKS}{text}x\n"), &Context::default()).err().unwrap();
    assert_eq!(error.place(), Some(Place::Line(50_003)));
}
