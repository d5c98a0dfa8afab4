//! From the model to STF and back.

use crate::support::{Output, contents, details, events};
use proptest::prelude::*;
use tracekit_core::{
    Code, Collective, CollectiveOp, CommId, Context, Detail, ErrorKind, EventKind, Input, Members, Metric, MetricKind,
    Paradigm, Payload, RegionRole, Root, Value, ValueType,
};
use tracekit_testkit::{Facts, Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

/// A rooted collective keeps one direction for the root alone.
fn as_stf_holds(mut facts: Facts) -> Facts {
    for collective in &mut facts.collectives {
        for (_, _, _, sent, received) in
            collective.members.iter_mut().filter(|member| Some(member.0) != collective.root)
        {
            match collective.operation {
                "bcast" => *sent = 0,
                "reduce" => *received = 0,
                _ => {}
            }
        }
    }
    facts.collectives.sort();
    facts
}

proptest! {
    #![proptest_config(proptest_config(40))]

    #[test]
    fn calls_messages_collectives_and_counters_survive(script in valid_trace(Shape::default())) {
        let output = Output::of(&script);
        let timeline = output.timeline();
        prop_assert_eq!(Facts::of(&timeline), as_stf_holds(Facts::of(&script.timeline())));
        let findings = timeline.findings().list(timeline.definitions());
        prop_assert!(findings.iter().all(|finding| finding.code == "assumption"), "{findings:?}");
    }

    #[test]
    fn a_copy_has_the_same_bytes(script in valid_trace(Shape::default())) {
        let original = Output::of(&script);
        prop_assert_eq!(contents(&Output::copy_of(&original.open())), contents(&original));
    }

    #[test]
    fn threads_and_memory_do_not_change_the_bytes(script in valid_trace(Shape::default())) {
        let spilled = with_threads(3, || Output::write(&script.timeline_in(&tiny_context())).unwrap());
        prop_assert_eq!(contents(&spilled), contents(&with_threads(1, || Output::of(&script))));
    }

    #[test]
    fn stored_statistics_agree_with_the_events(script in valid_trace(Shape::default())) {
        let output = Output::of(&script);
        std::fs::remove_file(output.component("f.0")).unwrap();
        let (stored, facts) = (output.open().statistics().unwrap().unwrap(), Facts::of(&script.timeline()));
        for region in &stored.regions {
            let name = &stored.definitions.regions[region.region.index()].name;
            let calls = facts.calls.iter().filter(|call| call.place.0 == region.rank && call.name == *name);
            prop_assert_eq!(region.calls, calls.count() as u64);
        }
        let outermost: u64 = facts.calls.iter().filter(|call| call.depth == 0).map(|call| call.end - call.begin).sum();
        prop_assert_eq!(stored.regions.iter().map(|region| region.exclusive_ns).sum::<u64>(), outermost);
        prop_assert_eq!(stored.pairs.iter().map(|pair| pair.messages).sum::<u64>(), facts.messages.len() as u64);
        let bytes: u64 = facts.messages.iter().map(|message| message.bytes).sum();
        prop_assert_eq!(stored.pairs.iter().map(|pair| pair.bytes).sum::<u64>(), bytes);
    }
}

#[test]
fn simultaneous_calls_each_get_their_own_message() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.call((5, 5), "MPI_Send").send((5, 5), 1, 0, 1).send((5, 9), 1, 0, 2))
        .rank(1, |r| r.recv((3, 9), 0, 0, 1).call((9, 9), "MPI_Recv").recv((9, 9), 0, 0, 2));
    let output = Output::of(&script);
    let timeline = output.timeline();
    assert_eq!(events(&timeline, 0), "5 MPI_Send( 5 ) 5 MPI_Send( 5 send:1 5 ) 5 MPI_Send( 5 send:2 9 )");
    assert_eq!(events(&timeline, 1), "3 MPI_Recv( 9 receive:1 9 ) 9 MPI_Recv( 9 ) 9 MPI_Recv( 9 receive:2 9 )");
}

#[test]
fn an_earlier_message_gets_the_earlier_post_though_it_completes_later() {
    let script = Script::with_ranks(2).rank(0, |r| r.send((1, 2), 1, 0, 8).send((3, 4), 1, 0, 64)).rank(1, |r| {
        r.irecv((1, 2), 7).irecv((3, 4), 9).wait_receive((5, 6), 9, 0, 0, 64).wait_receive((7, 8), 7, 0, 0, 8)
    });
    let output = Output::of(&script);
    let timeline = output.timeline();
    let posts = "1 MPI_Irecv( 1 post#0 2 ) 3 MPI_Irecv( 3 post#1 4 )";
    assert_eq!(events(&timeline, 1), format!("{posts} 5 MPI_Wait( 6 receive:64#1 6 ) 7 MPI_Wait( 8 receive:8#0 8 )"));
    assert_eq!(timeline.findings().count(Code::Assumption), 2);
}

#[test]
fn irecvs_that_were_cut_or_cancelled_do_not_stop_the_pairing() {
    let mut script = Script::with_ranks(2).rank(0, |r| r.send((1, 2), 1, 0, 8));
    let posted = script.thread(1, 0).call((1, 2), "MPI_Irecv").irecv((3, 4), 7).irecv((5, 6), 8);
    posted.wait_receive((7, 8), 8, 0, 0, 8).event(9, EventKind::RequestCancelled(7));
    let output = Output::of(&script);
    assert_eq!(Facts::of(&output.timeline()).messages[0].posted, 6);
}

#[test]
fn receives_are_not_paired_when_a_post_has_no_message() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.send((1, 2), 1, 0, 8))
        .rank(1, |r| r.irecv((1, 2), 5).irecv((3, 4), 0).wait_receive((5, 6), 0, 0, 0, 8));
    let output = Output::of(&script);
    let timeline = output.timeline();
    assert_eq!(events(&timeline, 1), "1 MPI_Irecv( 2 ) 3 MPI_Irecv( 4 ) 5 MPI_Wait( 6 receive:8 6 )");
    assert!(details(&timeline.findings(), Code::Assumption).contains("posted when their wait began"));
}

#[test]
fn a_receive_may_precede_its_send() {
    let script = Script::with_ranks(2).rank(0, |r| r.send((50, 60), 1, 0, 8)).rank(1, |r| r.recv((1, 2), 0, 0, 8));
    let output = Output::of(&script);
    assert_eq!(Facts::of(&output.timeline()), Facts::of(&script.timeline()));
    assert_eq!(output.findings.count(Code::ReceiveBeforeSend), 1);
}

#[test]
fn values_too_wide_for_the_collectors_records_are_kept_and_reported() {
    let (bytes, long_name) = (5 << 30, "f".repeat(70_000));
    let script = Script::with_ranks(2)
        .rank(0, |r| r.send((1, 2), 1, -3, bytes).collective((3, 4), "MPI_Allreduce", None, bytes, None))
        .rank(1, |r| {
            r.recv((1, 2), 0, -3, bytes).collective((3, 4), "MPI_Allreduce", None, bytes, None).call((5, 6), &long_name)
        });
    let output = Output::of(&script);
    assert_eq!(Facts::of(&output.timeline()), Facts::of(&script.timeline()));
    for record in ["one_to_one_communication", "all_to_all_communication", "stf_string"] {
        assert!(details(&output.findings, Code::Assumption).contains(record), "{record}");
    }
}

#[test]
fn more_than_65535_ranks_and_communicators_survive() {
    const LAST: u32 = 65_600;
    let mut threads = vec![1; LAST as usize + 1];
    threads[1] = 2;
    let mut script = Script::with_threads(&threads);
    let alone = script.definitions.add_communicator("MPI_COMM_SELF", Members::EachAlone);
    script.thread(1, 1).send((1, 2), LAST, 0, 8);
    script.thread(LAST, 0).recv((1, 3), 1, 0, 8).on(alone).collective((4, 5), "MPI_Barrier", None, 0, None);
    let output = Output::of(&script);
    let timeline = output.timeline();
    assert_eq!(timeline.definitions().locations, script.definitions.locations);
    assert_eq!(events(&timeline, 2), "1 MPI_Send( 1 send:8 2 )");
    assert_eq!(events(&timeline, LAST + 1), "1 MPI_Recv( 3 receive:8 3 ) 4 MPI_Barrier( 4 barrier 5 )");
}

#[test]
fn definitions_survive() {
    let mut script = Script::with_threads(&[2, 1, 1, 1, 1]).communicator(&[4, 0, 2, 3]);
    script.definitions.add_communicator("bridge", Members::Inter(vec![0, 2, 4], vec![1, 3]));
    let power = Metric { unit: "W".into(), ..Metric::new("power", MetricKind::Level, ValueType::Float) };
    script.definitions.add_metric(power);
    script.definitions.add_metric(Metric::new("balance", MetricKind::Total, ValueType::Signed));
    script.definitions.end_ns = Some(77);
    let output = Output::of(&script);
    let timeline = output.timeline();
    let (read, written) = (timeline.definitions(), &script.definitions);
    assert_eq!((&read.hosts, &read.locations, read.end_ns), (&written.hosts, &written.locations, Some(77)));
    assert_eq!((&read.communicators, &read.metrics), (&written.communicators, &written.metrics));
}

#[test]
fn increments_become_totals_and_other_samples_keep_their_values() {
    let mut script = Script::with_ranks(1);
    let mut add = |name, kind, value_type| script.definitions.add_metric(Metric::new(name, kind, value_type));
    let cycles = add("cycles", MetricKind::Increment, ValueType::Unsigned);
    let (drift, power) =
        (add("drift", MetricKind::Level, ValueType::Signed), add("power", MetricKind::Level, ValueType::Float));
    let thread = script.thread(0, 0).sample(1, cycles, Value::Unsigned(5)).sample(2, cycles, Value::Unsigned(7));
    thread.sample(3, drift, Value::Signed(-4)).sample(4, power, Value::Float(0.25));
    assert_eq!(events(&Output::of(&script).timeline(), 0), "1 =5 2 =12 3 =-4 4 =0.25");
}

#[test]
fn a_location_keeps_its_first_and_last_time() {
    let script = Script::with_ranks(1).rank(0, |r| r.mark(2).call((3, 4), "f").mark(5).mark(9));
    assert_eq!(events(&Output::of(&script).timeline(), 0), "2 mark 3 f( 4 ) 9 mark");
}

#[test]
fn what_stf_cannot_hold_is_counted() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.state(0, Some(1)).send((1, 2), 1, 0, 8).collective((3, 4), "MPI_Barrier", None, 0, None))
        .rank(1, |r| {
            r.event(1, EventKind::Flush(true)).event(2, EventKind::Flush(false)).event(3, EventKind::FlowEnd(1))
        });
    let findings = Output::of(&script).findings;
    let dropped = "collectives that lack members; ends of flows; flushes of the tracer's buffer; states; unmatched sends and receives";
    assert_eq!(details(&findings, Code::RecordDropped), dropped);
    assert_eq!([Code::UnmatchedSend, Code::IncompleteCollective].map(|code| findings.count(code)), [1; 2]);
}

#[test]
fn collectives_of_a_selection_keep_the_selected_ranks() {
    let mut script = Script::with_ranks(3);
    script.definitions.processes[1].selected = false;
    for rank in [0, 2] {
        script.thread(rank, 0).on(CommId::WORLD).collective((1, 2), "MPI_Allreduce", None, 8, None);
    }
    assert_eq!(Facts::of(&Output::of(&script).timeline()), Facts::of(&script.timeline()));
}

#[test]
fn ids_are_the_same_at_every_detail() {
    let script = Script::with_ranks(2).rank(0, |r| r.send((1, 2), 1, 0, 8)).rank(1, |r| r.recv((1, 2), 0, 0, 8));
    let output = Output::of(&script);
    let calls = output.open_in(&Context::default()).timeline(Detail::CALLS).unwrap();
    assert_eq!(calls.definitions(), output.timeline().definitions());
    assert_eq!(events(&calls, 0), "1 MPI_Send( 2 )");
}

#[test]
fn what_stf_cannot_number_is_refused() {
    let month = Script::with_ranks(1).rank(0, |r| r.call((0, 30 * 86_400_000_000_000), "f"));
    for (script, cause) in [(month, "26 days"), (Script::with_threads(&[40_000]), "32768 threads")] {
        let error = Output::write(&script.timeline()).err().unwrap();
        assert!(error.kind() == ErrorKind::Limit && error.message().contains(cause), "{error}");
    }
}

#[test]
fn threads_may_share_the_function_file_of_their_process() {
    let mut script = Script::with_threads(&[2]);
    script.thread(0, 0).call((1, 2), "f");
    let output = Output::of(&script);
    let mut shared = std::fs::read(output.component("f.0")).unwrap();
    // Thread 1 enters function 1 at once, and leaves it 8192 ticks later.
    shared.extend(b"\x1c\0\0\0\x01\0\0\0\0\0\x01\x30\x20\0\0\x01\0\0");
    std::fs::write(output.component("f.0"), shared).unwrap();
    let timeline = output.timeline();
    assert_eq!([0, 1].map(|location| events(&timeline, location)), ["1 f( 2 )", "2 f( 3 )"]);
}

#[test]
fn a_selection_keeps_its_start_and_its_ranks() {
    let mut script = Script::with_ranks(4);
    for rank in [0, 2] {
        script.thread(rank, 0).collective((150, 160), "MPI_Bcast", Some(1), 8, None);
    }
    script.definitions.start_ns = 100;
    script.definitions.processes[1].selected = false;
    script.definitions.processes[3].selected = false;
    let output = Output::of(&script);
    let back = output.timeline();
    let definitions = back.definitions();
    assert_eq!(definitions.start_ns, 100);
    assert_eq!(definitions.selected_ranks().collect::<Vec<_>>(), [0, 2]);
    assert_eq!(definitions.communicators, script.definitions.communicators[..1]);
    let collectives = Facts::of(&back).collectives;
    assert_eq!((collectives.len(), collectives[0].root, collectives[0].members.len()), (1, Some(1), 2));
}

#[test]
fn streams_and_roles_survive() {
    let mut script = Script::with_streams(&[1], 1);
    let body = script.definitions.region("outlined body");
    script.definitions.regions[body.index()].role = RegionRole::Parallel;
    script.definitions.regions[body.index()].paradigm = Paradigm::OpenMp;
    let back = Output::of(&script).timeline();
    assert_eq!(back.definitions().locations, script.definitions.locations);
    assert_eq!(back.definitions().regions, script.definitions.regions);
}

#[test]
fn collectives_are_written_with_their_payloads_and_say_so() {
    let payload = Payload { sent: 400, received: 400 };
    let (operation, communicator) = (CollectiveOp::Allreduce, CommId::WORLD);
    let multiplied =
        Collective { operation, communicator, root: Root::None, sent: 1600, received: 1600, payload, request: None };
    let script = Script::with_ranks(1)
        .rank(0, |r| r.enter(1, "MPI_Allreduce").event(1, EventKind::Collective(multiplied)).leave(2, "MPI_Allreduce"));
    let output = Output::of(&script);
    assert_eq!(Facts::of(&output.timeline()).collectives[0].members, [(0, 1, 2, 400, 400)]);
    assert_eq!(output.timeline().findings().count(Code::Assumption), 0);

    let mut declarations = std::fs::read(output.component("dcl")).unwrap();
    let remark = declarations.windows(10).position(|text| text == b"tracekit: ").unwrap();
    declarations[remark] = b'T';
    std::fs::write(output.component("dcl"), declarations).unwrap();
    assert!(details(&output.timeline().findings(), Code::Assumption).contains("sizes of collectives"));
}
