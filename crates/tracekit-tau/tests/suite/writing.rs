//! From the model to TAU, and back.

use proptest::prelude::*;
use tracekit_core::{ErrorKind, EventKind, Metric, MetricKind, Value, ValueType};
use tracekit_testkit::{Facts, Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

use crate::support::{Folder, cases, files, resolved, sample, through_tau, timeline};

/// TAU has no roots for these operations, and cannot tell which of two open receives a wait completes.
fn as_far_as_tau_knows(mut facts: Facts) -> (Facts, Vec<u64>) {
    facts.collectives.iter_mut().for_each(|collective| collective.root = None);
    // The generator gives an all-to-all one block for both sizes, where a run has all blocks for the second.
    let exchanges = facts.collectives.iter_mut().filter(|collective| collective.operation == "alltoall");
    exchanges.flat_map(|collective| &mut collective.members).for_each(|member| member.4 = 0);
    facts.collectives.sort();
    let mut completions: Vec<u64> = facts.messages.iter_mut().map(|it| std::mem::take(&mut it.received)).collect();
    completions.sort_unstable();
    facts.messages.sort();
    (facts, completions)
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn a_valid_trace_survives_both_forms(
        script in valid_trace(Shape { tick_ns: 1000, ties: true, sub_communicators: false, ..Shape::default() }),
        merged: bool,
    ) {
        let (folder, findings) = Folder::written(&script, merged);
        prop_assert!(cases(&findings, "value-changed").is_empty() && cases(&findings, "name-changed").is_empty());
        let back = timeline(&folder.path);
        prop_assert_eq!(&back.definitions().hosts, &script.definitions.hosts);
        prop_assert_eq!(as_far_as_tau_knows(Facts::of(&back)), as_far_as_tau_knows(Facts::of(&script.timeline())));
    }

    #[test]
    fn the_bytes_do_not_depend_on_threads_or_memory(script in valid_trace(Shape::default()), merged: bool) {
        let (usual, _) = with_threads(1, || Folder::written(&script, merged));
        let spilled = Folder::new();
        with_threads(3, || tracekit_tau::write(&script.timeline_in(&tiny_context()), &spilled.destination(), merged)).unwrap();
        prop_assert_eq!(files(&usual.path), files(&spilled.path));
    }
}

#[test]
fn recorded_traces_survive_the_model() {
    for name in ["tau-collectives", "tau-counters", "tau-flush", "tau-limits", "tau-metrics", "tau-split"] {
        let (original, folder) = (timeline(&sample(name)), Folder::new());
        tracekit_tau::write(&original, &folder.destination(), false).unwrap();
        let back = timeline(&folder.path);
        assert_eq!(Facts::of(&back), Facts::of(&original), "{name}");
        assert_eq!(back.definitions().unix_origin_ns, original.definitions().unix_origin_ns);
    }
}

#[test]
fn a_selection_keeps_its_start_its_ranks_and_the_collectives_that_it_did_not_cut() {
    let mut script = Script::with_ranks(3);
    script.thread(0, 0).call((100_400, 120_000), "MPI_Barrier");
    for rank in [0, 2] {
        script.thread(rank, 0).collective((150_000, 160_000), "MPI_Barrier", None, 0, None);
    }
    script.definitions.start_ns = 100_400;
    script.definitions.end_ns = Some(170_000);
    script.definitions.excludes_startup = true;
    script.definitions.processes[1].selected = false;
    for merged in [false, true] {
        let (folder, _) = Folder::written(&script, merged);
        let back = timeline(&folder.path);
        assert_eq!(Facts::of(&back).collectives, Facts::of(&script.timeline()).collectives);
        assert_eq!((back.definitions().start_ns, back.definitions().excludes_startup), (100_000, true));
        assert_eq!(back.definitions().end_ns, Some(170_000));
        assert_eq!(back.definitions().selected_ranks().collect::<Vec<_>>(), [0, 2]);
        assert!(cases(&back.findings(), "time-reversal").is_empty());
    }
}

#[test]
fn a_thread_is_framed_and_named_as_tau_does_it() {
    let script = Script::with_ranks(2).rank(1, |r| r.send((2000, 3000), 0, 10, (1 << 26) + 5));
    let (folder, _) = Folder::written(&script, false);
    let (host, size) =
        ("TAUEVENT 0 \"Hostname | host0\" TriggerValue", "TAUEVENT 0 \"Message size sent to all nodes\" TriggerValue");
    let expected = [
        ("TRACER 0 \"EV_INIT\" none", 3, 0),
        ("TRACER 0 \"WALL_CLOCK\" none", 0, 2),
        (host, 0, 2),
        (host, 1, 2),
        (host, 0, 2),
        ("MPI 0 \"MPI_Send()  \" EntryExit", 1, 2),
        (size, 0, 2),
        (size, (1 << 26) + 5, 2),
        (size, 0, 2),
        ("TAU_MESSAGE -7 \"MESSAGE_SEND\" par", 10 << 16 | 5, 2),
        ("MPI 0 \"MPI_Send()  \" EntryExit", -1, 3),
        ("TRACER 0 \"FLUSH_CLOSE\" none", 0, 3),
        ("TRACER 0 \"WALL_CLOCK\" none", 0, 3),
    ];
    assert_eq!(resolved(&folder.path)[&(1, 0)], expected.map(|(line, value, time)| (line.to_owned(), value, time)));
    assert_eq!(files(&folder.path)["tautrace.1.0.0.trc"][..4], 60000_u32.to_le_bytes());
}

#[test]
fn what_tau_cannot_hold_is_counted() {
    let mut script = Script::with_ranks(2);
    let level = script.definitions.add_metric(Metric::new("heat", MetricKind::Level, ValueType::Float));
    let sent = script.thread(0, 0).send((0, 1499), 1, 70_000, 8);
    [2.75, 3.0, f64::NAN, 1e30].into_iter().fold(sent, |thread, value| thread.sample(2000, level, Value::Float(value)));
    let (folder, findings) = Folder::written(&script, false);
    let changed = cases(&findings, "value-changed");
    assert_eq!(changed["times were rounded to microseconds"], 1);
    assert_eq!(changed["tags were cut to 16 bits"], 1);
    assert_eq!(changed["samples were rounded to 64-bit integers"], 3);
    let samples = &Facts::of(&timeline(&folder.path)).samples[&((0, 0), "heat".to_owned())];
    assert_eq!(samples.iter().map(|sample| sample.1).collect::<Vec<_>>(), [3.0, 3.0, 0.0, i64::MAX as f64]);
}

#[test]
fn increments_become_a_monotonic_counter() {
    let mut script = Script::with_ranks(1);
    let cycles = script.definitions.add_metric(Metric::new("cycles", MetricKind::Increment, ValueType::Unsigned));
    script.thread(0, 0).sample(0, cycles, Value::Unsigned(5)).sample(1000, cycles, Value::Unsigned(7));
    let (_folder, back) = through_tau(&script);
    assert_eq!(Facts::of(&back).samples[&((0, 0), "cycles".to_owned())], [(0, 5.0), (1000, 12.0)]);
}

#[test]
fn names_never_turn_into_the_tracers_events_or_metadata() {
    let mut script = Script::with_ranks(1);
    for name in ["EV_INIT", "Hostname | elsewhere", "twice", "twice"] {
        let metric = script.definitions.add_metric(Metric::new(name, MetricKind::Level, ValueType::Signed));
        script.thread(0, 0).sample(0, metric, Value::Signed(1));
    }
    let flushed = script.thread(0, 0).event(0, EventKind::Flush(true)).event(0, EventKind::Flush(false));
    flushed.call((0, 1000), "FLUSH").call((1000, 2000), "a\n7 G 0 \"b\" EntryExit");
    let (_folder, back) = through_tau(&script);
    let facts = Facts::of(&back);
    assert_eq!(facts.calls.iter().map(|call| &call.name).collect::<Vec<_>>(), ["FLUSH", "a 7 G 0 \"b\" EntryExit"]);
    let metrics: Vec<_> = facts.samples.keys().map(|key| &key.1).collect();
    assert_eq!(metrics, ["EV_INIT (2)", "Hostname / elsewhere", "twice", "twice (2)"]);
    assert_eq!(back.definitions().hosts, ["host0"]);
}

#[test]
fn more_ranks_than_a_record_can_name_are_refused() {
    let folder = Folder::new();
    let error = tracekit_tau::write(&Script::with_ranks(65_537).timeline(), &folder.destination(), true).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn force_replaces_a_trace_of_the_other_form_whole() {
    let folder = Folder::copy_of("tau-ring");
    let (timeline, mut destination) = (Script::with_ranks(1).timeline(), folder.destination());
    assert_eq!(tracekit_tau::write(&timeline, &destination, true).unwrap_err().kind(), ErrorKind::OutputExists);
    destination.force = true;
    tracekit_tau::write(&timeline, &destination, true).unwrap();
    assert_eq!(files(&folder.path).into_keys().collect::<Vec<_>>(), ["tau.edf", "tau.trc"]);
}
