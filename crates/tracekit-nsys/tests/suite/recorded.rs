//! Exports that Nsight Systems wrote.

use tracekit_core::{Code, Context};
use tracekit_testkit::{Facts, testdata};

use crate::support::open;

fn facts(trace: &str) -> Facts {
    let timeline = open(&testdata(trace), &Context::default()).unwrap();
    let facts = Facts::of(&timeline);
    assert_eq!(timeline.findings().count(Code::Assumption), 0);
    facts
}

#[test]
fn a_waitall_is_one_call_that_completes_all_its_requests() {
    let facts = facts("nsys/nsys-halo");
    assert_eq!(facts.calls.iter().filter(|call| call.name == "MPI_Waitall").count(), 80);
    assert_eq!((facts.messages.len(), facts.unmatched), (160, 0));
    assert_eq!(facts.messages.iter().map(|message| message.bytes).sum::<u64>(), 80 * (4096 + 200_000));
}

#[test]
fn a_file_for_each_rank_gives_the_communicators_of_a_split() {
    let facts = facts("nsys/nsys-split");
    assert_eq!((facts.messages.len(), facts.unmatched), (20, 0));
    assert!(facts.messages.iter().all(|message| message.sender.abs_diff(message.receiver) == 2));
    for collective in &facts.collectives {
        let ranks: Vec<_> = collective.members.iter().map(|member| member.0).collect();
        match collective.operation {
            "barrier" => assert_eq!(ranks, [0, 1, 2, 3]),
            "bcast" => assert_eq!((collective.root, collective.members[0].3), (Some(ranks[0]), 20_000)),
            _ => assert_eq!((ranks.len(), collective.members[0].3), (2, 800)),
        }
    }
    assert_eq!(facts.collectives.len(), 43);
}

#[test]
fn a_sendrecv_is_one_call_with_two_ends() {
    let facts = facts("nsys/nsys-annotated");
    assert_eq!(facts.calls.iter().filter(|call| call.name == "MPI_Sendrecv").count(), 24);
    assert_eq!((facts.messages.len(), facts.unmatched), (24, 0));
}

#[test]
fn a_range_that_the_profiler_closed_lies_within_the_run() {
    let calls = facts("nsys/nsys-annotated").calls;
    let closed = calls.iter().filter(|call| call.name == "never closed");
    assert_eq!(closed.map(|call| call.end - call.begin).sum::<u64>(), 337_368_168);
    assert!(calls.iter().all(|call| call.end < 2_000_000_000));
}
