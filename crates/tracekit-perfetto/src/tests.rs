//! These decode with this crate's own message definitions. The Python package's tests decode with Perfetto's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proptest::prelude::*;
use prost::Message;
use tracekit_core::select::Selection;
use tracekit_core::{
    Attribute, AttributeValue, Definitions, Detail, EventKind, Findings, LocationId, LocationKind, Metric, MetricKind,
    Stack, StackEntry, ThreadEvent, Value, ValueType,
};
use tracekit_testkit::{Facts, Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

use super::*;
use crate::proto::{Trace, TrackDescriptor, TrackEvent, Type};
use crate::tracks::Track;

fn bytes_and_findings(timeline: &Timeline, limit_bytes: u64) -> (Vec<u8>, Findings) {
    let folder = tempfile::tempdir().unwrap();
    let written =
        write_warning_above(timeline, &Destination::new(folder.path().join("x.pftrace")), limit_bytes).unwrap();
    (std::fs::read(&written.files[0]).unwrap(), written.findings)
}

struct Placed {
    time: u64,
    track: u64,
    name: String,
    arguments: BTreeMap<String, i128>,
    event: TrackEvent,
}

#[derive(Default)]
struct Decoded {
    tracks: BTreeMap<u64, TrackDescriptor>,
    events: Vec<Placed>,
    findings: Findings,
}

impl Decoded {
    /// Resolves names and tracks as a viewer must, and panics on one that is used before it is defined.
    fn of(timeline: &Timeline) -> Self {
        let (bytes, findings) = bytes_and_findings(timeline, VIEWER_LIMIT_BYTES);
        let mut decoded = Self { findings, ..Self::default() };
        let (mut names, mut argument_names, mut default_tracks) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for packet in Trace::decode(&bytes[..]).unwrap().packet {
            let sequence = packet.trusted_packet_sequence_id;
            if let Some(defaults) = packet.trace_packet_defaults {
                default_tracks.insert(sequence, defaults.track_event_defaults.unwrap().track_uuid);
            }
            if let Some(track) = packet.track_descriptor {
                assert!(track.parent_uuid.is_none_or(|parent| decoded.tracks.contains_key(&parent)));
                assert!(decoded.tracks.insert(track.uuid, *track).is_none());
            }
            let interned = packet.interned_data.unwrap_or_default();
            names.extend(interned.event_names.into_iter().map(|name| ((sequence, name.iid), name.name)));
            argument_names
                .extend(interned.debug_annotation_names.into_iter().map(|name| ((sequence, name.iid), name.name)));
            let Some(event) = packet.track_event else { continue };
            let track = event.track_uuid.unwrap_or(default_tracks[&sequence]);
            assert!(decoded.tracks.contains_key(&track));
            let name = event.name_iid.map(|iid| names[&(sequence, iid)].clone()).or(event.name.clone());
            let arguments = event.debug_annotations.iter().filter_map(|argument| {
                let value = argument.uint_value.map(i128::from).or(argument.int_value.map(i128::from));
                let name = argument_names[&(sequence, argument.name_iid)].clone();
                Some((name, value?))
            });
            let (time, name, arguments) = (packet.timestamp.unwrap(), name.unwrap_or_default(), arguments.collect());
            decoded.events.push(Placed { time, track, name, arguments, event });
        }
        decoded
    }

    fn on(&self, track_name: &str) -> impl Iterator<Item = &Placed> {
        self.events.iter().filter(move |placed| self.tracks[&placed.track].name.as_deref() == Some(track_name))
    }

    /// Each (track, name, begin, end), sorted.
    fn slices(&self) -> Vec<(u64, &str, u64, u64)> {
        let (mut open, mut slices) = (BTreeMap::<u64, Vec<&Placed>>::new(), Vec::new());
        for placed in &self.events {
            match placed.event.r#type() {
                Type::SliceBegin => open.entry(placed.track).or_default().push(placed),
                Type::SliceEnd => {
                    let begin = open.get_mut(&placed.track).and_then(Vec::pop).unwrap();
                    slices.push((placed.track, begin.name.as_str(), begin.time, placed.time));
                }
                _ => {}
            }
        }
        assert!(open.values().all(Vec::is_empty));
        slices.sort();
        slices
    }

    /// Each (time sent, time received, bytes sent), sorted.
    fn arrows(&self) -> Vec<(u64, u64, u64)> {
        let mut ends = BTreeMap::new();
        for placed in &self.events {
            if let Some(id) = placed.event.flow_ids.or(placed.event.terminating_flow_ids) {
                assert!(ends.insert((id, placed.name.as_str()), placed).is_none());
            }
        }
        let sends = ends.iter().filter(|((_, name), _)| *name == "send");
        let mut arrows: Vec<_> = sends
            .map(|(&(id, _), send)| (send.time, ends[&(id, "receive")].time, send.arguments["bytes"] as u64))
            .collect();
        assert_eq!(arrows.len() * 2, ends.len());
        arrows.sort();
        arrows
    }
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn slices_and_arrows_are_the_calls_and_messages(script in valid_trace(Shape::default())) {
        let (timeline, definitions) = (script.timeline(), &script.definitions);
        let (facts, decoded) = (Facts::of(&timeline), Decoded::of(&timeline));
        let track = |(rank, thread): (u32, u32)| {
            Track::Calls.uuid(definitions, LocationId(definitions.processes[rank as usize].locations.start + thread))
        };
        let mut calls: Vec<_> = facts.calls.iter().map(|call| (track(call.place), &*call.name, call.begin, call.end)).collect();
        let mut messages: Vec<_> = facts.messages.iter().map(|message| (message.sent, message.received, message.bytes)).collect();
        calls.sort();
        messages.sort();
        prop_assert_eq!(decoded.slices(), calls);
        prop_assert_eq!(decoded.arrows(), messages);
    }

    #[test]
    fn bytes_do_not_depend_on_threads_or_memory(script in valid_trace(Shape::hybrid())) {
        let small = with_threads(1, || bytes_and_findings(&script.timeline_in(&tiny_context()), u64::MAX).0);
        prop_assert_eq!(small, with_threads(3, || bytes_and_findings(&script.timeline(), u64::MAX).0));
    }
}

#[test]
fn only_a_receive_that_is_later_than_its_send_terminates_the_arrow() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.recv((1, 5), 1, 0, 8).recv((6, 20), 1, 0, 8).recv((21, 40), 1, 0, 8))
        .rank(1, |r| r.send((10, 11), 0, 0, 8).send((20, 21), 0, 0, 8).send((30, 31), 0, 0, 8));
    let decoded = Decoded::of(&script.timeline());
    assert_eq!(decoded.arrows(), [(10, 5, 8), (20, 20, 8), (30, 40, 8)]);
    let terminating = decoded.events.iter().filter(|placed| placed.event.terminating_flow_ids.is_some());
    assert_eq!(Vec::from_iter(terminating.map(|placed| placed.time)), [40]);
    assert_eq!(decoded.findings.count(Code::ReceiveBeforeSend), 1);
}

#[test]
fn an_unmatched_send_is_shown_without_an_arrow_and_counted() {
    let script = Script::with_ranks(2).rank(0, |r| r.isend((1, 2), 1, -7, 8, 3).wait((3, 4), 3));
    let decoded = Decoded::of(&script.timeline());
    let send = decoded.events.iter().find(|placed| placed.name == "send").unwrap();
    assert_eq!((send.event.flow_ids, send.arguments["receiver"], send.arguments["tag"]), (None, 1, -7));
    assert_eq!([Code::UnmatchedSend, Code::RecordDropped].map(|code| decoded.findings.count(code)), [1, 1]);
}

#[test]
fn launches_and_tasks_get_arrows() {
    let mut script = Script::with_streams(&[2], 1);
    script.thread(0, 0).launch((1, 2), "cudaLaunchKernel", 7).threading(3, ThreadEvent::TaskCreate(9));
    script.thread(0, 1).threading(4, ThreadEvent::TaskBegin(9)).call((4, 5), "task");
    script.thread(0, 2).kernel((6, 9), "saxpy", 7);
    let decoded = Decoded::of(&script.timeline());
    let mut arrows = Vec::new();
    for head in decoded.events.iter().filter(|placed| placed.event.terminating_flow_ids.is_some()) {
        let tail = decoded.events.iter().find(|tail| tail.event.flow_ids == head.event.terminating_flow_ids).unwrap();
        arrows.push((head.name.as_str(), tail.time, head.time));
    }
    assert_eq!(arrows, [("task-start", 3, 4), ("launch", 1, 6)]);
}

#[test]
fn callers_and_attributes_are_arguments_of_their_slice() {
    let mut script = Script::with_ranks(1);
    let source = Some(script.definitions.source("app.c", 12));
    let stack = [StackEntry { function: script.definitions.region("halo"), source }.pack()];
    let grid = Attribute { name: script.definitions.text("grid"), value: AttributeValue::Number(Value::Unsigned(8)) };
    let script = script.rank(0, |r| {
        let r = r.event(1, EventKind::Callers(Stack(&stack))).enter(1, "outer").event(1, EventKind::Attribute(grid));
        r.call((2, 3), "inner").leave(4, "outer").event(5, EventKind::StackSample(Stack(&stack)))
    });
    let decoded = Decoded::of(&script.timeline());
    assert_eq!(decoded.events[0].event.debug_annotations[0].string_value.as_deref(), Some("halo (app.c:12)"));
    let with_grid = decoded.events.iter().filter_map(|placed| Some((placed.time, *placed.arguments.get("grid")?)));
    assert_eq!(Vec::from_iter(with_grid), [(4, 8)]);
    assert_eq!(Vec::from_iter(decoded.on("Sampled stacks").map(|placed| &placed.name)), ["halo"]);
}

#[test]
fn states_flushes_and_pauses_may_cross_calls_and_all_end() {
    let script = Script::with_ranks(1).rank(0, |r| {
        let r = r.state(0, Some(1)).enter(1, "f").event(2, EventKind::Flush(true)).state(3, Some(2)).leave(4, "f");
        r.event(5, EventKind::Tracing(true))
            .event(6, EventKind::Tracing(false))
            .event(7, EventKind::Flush(false))
            .mark(9)
    });
    let decoded = Decoded::of(&script.timeline());
    let slices = Vec::from_iter(decoded.slices().into_iter().map(|(_, name, begin, end)| (name, begin, end)));
    assert_eq!(slices, [("f", 1, 4), ("state 1", 0, 3), ("state 2", 3, 9), ("Flush", 2, 7), ("Tracing off", 6, 9)]);
}

#[test]
fn quantities_are_counters_and_codes_are_labelled_instants() {
    let mut script = Script::with_ranks(1);
    let labels = Arc::new([(1, "assembly".to_owned())].into());
    let [cycles, power, phase] = [
        Metric::new("cycles", MetricKind::Total, ValueType::Unsigned),
        Metric { exponent: -3, ..Metric::new("power", MetricKind::Level, ValueType::Signed) },
        Metric { labels, ..Metric::new("phase", MetricKind::Typed, ValueType::Unsigned) },
    ]
    .map(|metric| script.definitions.add_metric(metric));
    let script = script.rank(0, |r| {
        let r = r.sample(1, cycles, Value::Unsigned(0)).sample(2, cycles, Value::Unsigned(1 << 63));
        r.sample(3, power, Value::Signed(-1500)).sample(4, phase, Value::Unsigned(1)).sample(
            5,
            phase,
            Value::Unsigned(2),
        )
    });
    let decoded = Decoded::of(&script.timeline());
    let values =
        |name| Vec::from_iter(decoded.on(name).map(|at| (at.event.counter_value, at.event.double_counter_value)));
    assert_eq!(values("cycles"), [(Some(0), None), (None, Some(2_f64.powi(63)))]);
    assert_eq!(values("power"), [(None, Some(-1.5))]);
    assert_eq!(Vec::from_iter(decoded.on("phase").map(|placed| &placed.name)), ["assembly", "2"]);
    assert_eq!(decoded.findings.count(Code::ValueChanged), 1);
}

#[test]
fn threads_have_distinct_ids_and_gpu_streams_belong_to_their_process() {
    let mut script = Script::with_threads(&[3, 1, 2]);
    script.definitions.locations[2].kind = LocationKind::Gpu;
    let (decoded, definitions): (_, &Definitions) = (Decoded::of(&script.timeline()), &script.definitions);
    let tids: BTreeSet<_> = decoded.tracks.values().filter_map(|track| Some(track.thread.as_ref()?.tid)).collect();
    assert_eq!(tids.len(), 5);
    let stream = &decoded.tracks[&Track::Calls.uuid(definitions, LocationId(2))];
    assert_eq!(decoded.tracks[&stream.parent_uuid.unwrap()].process.as_ref().unwrap().process_name, "Rank 0");
}

#[test]
fn ranks_outside_a_selection_have_no_tracks() {
    let selection = Selection { ranks: Some(vec![1..2, 3..4]), ..Selection::default() };
    let decoded = Decoded::of(&selection.apply(&Script::with_ranks(4).timeline(), Detail::EVERYTHING).unwrap());
    let processes = decoded.tracks.values().filter_map(|track| Some(&track.process.as_ref()?.process_name));
    assert_eq!(Vec::from_iter(processes), ["Rank 1", "Rank 3"]);
}

#[test]
fn only_a_file_above_the_limit_gets_a_warning() {
    let timeline = Script::with_ranks(1).rank(0, |r| r.call((0, 1), "f")).timeline();
    let size = bytes_and_findings(&timeline, u64::MAX).0.len() as u64;
    assert_eq!([size, size - 1].map(|limit| bytes_and_findings(&timeline, limit).1.count(Code::LargeOutput)), [0, 1]);
}
