//! What producers really write, and what it means in the model.

use smallvec::smallvec;
use tracekit_core::staging::Destination;
use tracekit_core::{
    Collective, CollectiveOp, CommId, Findings, LocationKind, Members, MetricId, MetricKind, OneSidedEvent, RegionId,
    RegionRole, RemoteOperation, RemoteTransfer, Root, Samples, Source, Stack, StackEntry, Transfer, Value, WindowId,
};
use tracekit_testkit::with_threads;

use super::*;
use crate::model::ArchiveSource;
use crate::read::Archive;
use crate::record::codes::{collective, domain, mapping, metric, parameter_type, value_type};
use crate::record::events::*;
use crate::record::{Fixed, IdMap, Typed};

const MAIN: RegionId = RegionId(0);
const BCAST: u8 = 1;

fn transfer(peer: u32, communicator: u32, request: Option<u64>) -> Transfer {
    Transfer { peer, communicator: CommId(communicator), tag: 7, bytes: 8, request, link: None }
}

fn send(receiver: u32, communicator: u32) -> MpiSend {
    MpiSend { receiver, communicator, tag: 7, bytes: 8 }
}

fn completion(root: u32, request: u64) -> NonBlockingCollectiveComplete {
    NonBlockingCollectiveComplete { operation: BCAST, communicator: 0, root, sent: 1, received: 2, request }
}

fn broadcast(communicator: u32, root: Root, request: Option<u64>) -> EventKind<'static> {
    let (operation, communicator) = (CollectiveOp::Bcast, CommId(communicator));
    EventKind::Collective(Collective {
        operation,
        communicator,
        root,
        sent: 1,
        received: 2,
        request,
        payload: tracekit_core::Payload { sent: 1, received: 2 },
    })
}

#[test]
fn local_ids_and_clock_offsets_apply_in_either_byte_order() {
    for order in [ByteOrder::Little, ByteOrder::Big] {
        let mut records = Records { order, ..Records::with_ranks(1) };
        records.clock(2_000_000_000, 1000, 5000);
        records.region(900_000, "far", paradigm::USER, role::FUNCTION);
        let table = MappingTable { mapping_type: mapping::REGION, id_map: IdMap::Sparse(vec![(300, 900_000)]) };
        let offset = |ticks, offset| ClockOffset { time: Fixed(ticks), offset, standard_deviation: Fixed(0) }.into();
        records.local.insert(0, vec![table.into(), offset(2000, -1000), offset(3000, -900)]);
        records.event(0, 2010, Enter { region: 300 });
        records.event(0, 4000, Leave { region: 900_000 });
        let far = RegionId(1);
        assert_events(&records.save().timeline(), 0, &[(6, EventKind::Enter(far)), (1100, EventKind::Leave(far))]);
    }
}

#[test]
fn time_counts_from_the_first_event_if_the_declared_span_misses_it() {
    let mut records = Records::with_ranks(2);
    records.clock(1_000_000_000, 0, 50);
    records.calls(0, 7000..7002);
    records.calls(1, 6000..6002);
    let saved = records.save();
    let timeline = saved.timeline();
    assert_events(&timeline, 0, &[(1000, EventKind::Enter(MAIN)), (1001, EventKind::Leave(MAIN))]);
    assert_eq!((findings(&timeline), timeline.definitions().end_ns), (vec![("unset-clock-origin", 1)], None));
}

#[test]
fn ranks_follow_mpis_list_and_streams_join_their_process_on_its_host() {
    let mut records = Records::default();
    records.clock(1, 0, 0);
    for (id, name, parent, domain) in
        [(0, "cluster", UNDEFINED, domain::MACHINE), (1, "n01", 0, 1), (2, "socket", 1, 3)]
    {
        let name = records.string(name);
        records.global.push(SystemTreeNode { id, name, class_name: UNDEFINED, parent }.into());
        records.global.push(SystemTreeNodeDomain { system_tree_node: id, system_tree_domain: domain }.into());
    }
    (0..3).for_each(|id| records.location_group(id, location_group_type::PROCESS, 2, UNDEFINED));
    records.location_group(3, 2, 2, 1);
    for (id, kind, group) in [(10, 1, 0), (11, 2, 3), (12, 1, 1), (13, 1, 1), (14, 1, 2)] {
        records.location(id, kind, group);
    }
    records.group(0, group::COMM_LOCATIONS, &[14, 13], 0);
    let timeline = records.save().timeline();
    let model = timeline.definitions();
    let places: Vec<_> =
        model.locations.iter().map(|location| (location.name.as_str(), location.rank, location.kind)).collect();
    let (thread, gpu) = (LocationKind::Thread, LocationKind::Gpu);
    assert_eq!(places, [("14", 0, thread), ("13", 1, thread), ("12", 1, thread), ("11", 1, gpu), ("10", 2, thread)]);
    assert_eq!(model.hosts, ["n01"]);
    assert_eq!(model.communicators[0].members, Members::Ranks(vec![0, 1]));
}

#[test]
fn peers_and_roots_become_world_ranks_on_every_kind_of_communicator() {
    let mut records = Records::with_ranks(4);
    records.group(2, group::COMM_GROUP, &[3, 1], 0);
    records.group(3, group::COMM_GROUP, &[3, 1], group::GLOBAL_MEMBERS);
    records.group(4, group::COMM_SELF, &[], 0);
    records.group(5, group::COMM_GROUP, &[2, 0], 0);
    (1..4).for_each(|id| records.communicator(id, id + 1));
    let inter = InterComm { id: 4, name: UNDEFINED, group_a: 5, group_b: 2, common_communicator: 0, flags: 0 };
    records.global.push(inter.into());
    for (rank, communicator) in [(0, 1), (3, 2), (0, 3), (0, 4), (2, 1), (-2_i32 as u32, 0), (0, 99)] {
        records.event(1, 0, send(rank, communicator));
    }
    for root in [1, collective::ROOT_SELF, collective::ROOT_THIS_GROUP] {
        records.event(1, 0, MpiCollectiveEnd { operation: BCAST, communicator: 4, root, sent: 1, received: 2 });
    }
    let saved = records.save();
    let timeline = saved.timeline();
    let sends = [(3, 1), (3, 2), (1, 3), (2, 4)].map(|(peer, on)| (0, EventKind::Send(transfer(peer, on, None))));
    let collectives = [Root::Rank(0), Root::Rank(1), Root::Elsewhere].map(|root| (0, broadcast(4, root, None)));
    assert_events(&timeline, 1, &[&sends[..], &collectives].concat());
    assert_eq!(
        findings(&timeline),
        [("peer-outside-communicator", 1), ("undefined-reference", 1), ("assumption", 3), ("null-peer", 1)]
    );
}

#[test]
fn groups_from_before_version_1_2_are_mpis() {
    let mut records = Records::with_ranks(2);
    records.global.retain(|record| !matches!(record, GlobalDefinition::Group(_)));
    for (id, old_type) in [(0, 6), (1, 4)] {
        let (members, group_type, paradigm, group_flags) = (vec![1, 0], None, None, None);
        records.global.push(Group { id, name: UNDEFINED, old_type, members, group_type, paradigm, group_flags }.into());
    }
    records.event(1, 0, send(0, 0));
    assert_events(&records.save().timeline(), 0, &[(0, EventKind::Send(transfer(1, 1, None)))]);
}

#[test]
fn the_paradigm_decides_what_a_barrier_is_and_equal_names_are_one_region() {
    let mut records = Records::with_ranks(1);
    records.region(1, "sync", paradigm::OPENMP, role::IMPLICIT_BARRIER);
    records.region(2, "cuMemcpy", paradigm::CUDA, role::IMPLICIT_BARRIER);
    records.region(3, " main ", paradigm::USER, role::FUNCTION);
    records.region(4, b"caf\xE9", paradigm::USER, role::FUNCTION);
    let saved = records.save();
    let timeline = saved.timeline();
    let regions: Vec<_> =
        timeline.definitions().regions.iter().map(|region| (region.name.as_str(), region.role)).collect();
    let function = RegionRole::Function;
    assert_eq!(
        regions,
        [
            ("main", function),
            ("sync", RegionRole::ImplicitBarrier),
            ("cuMemcpy", RegionRole::DeviceWait),
            ("caf\u{FFFD}", function)
        ]
    );
    assert_eq!(findings(&timeline), [("invalid-text", 1)]);
}

#[test]
fn a_non_blocking_collective_is_described_where_it_starts() {
    let mut records = Records::with_ranks(2);
    for (ticks, request) in [(1, 5), (2, 6), (3, 7)] {
        records.event(0, ticks, NonBlockingCollectiveRequest { request });
    }
    for (ticks, root, request) in [(4, 0, 6), (5, 1, 5), (6, 1, 8)] {
        records.event(0, ticks, completion(root, request));
    }
    let saved = records.save();
    let timeline = saved.timeline();
    let expected = [
        (1, broadcast(0, Root::Rank(1), Some(5))),
        (2, broadcast(0, Root::Rank(0), Some(6))),
        (4, EventKind::RequestCompleted(6)),
        (5, EventKind::RequestCompleted(5)),
        (6, broadcast(0, Root::Rank(1), None)),
    ];
    assert_events(&timeline, 0, &expected);
    assert_eq!(findings(&timeline), [("unfinished-request", 1), ("assumption", 3)]);
}

#[test]
fn matched_probes_are_ordinary_receives() {
    let mut records = Records::with_ranks(3);
    records.event(0, 1, MpiProbe { sender: 1, communicator: 0, tag: 7, message: 50 });
    records.event(0, 2, MpiProbe { sender: 2, communicator: 0, tag: 7, message: 51 });
    records.event(0, 3, MpiImrecvRequest { message: 50, request: 51 });
    records.event(0, 4, MpiMrecv { message: 51, bytes: 8 });
    records.event(0, 5, MpiImrecv { request: 51, bytes: 8 });
    let expected = [
        (3, EventKind::ReceivePosted(51)),
        (4, EventKind::Receive(transfer(2, 0, None))),
        (5, EventKind::Receive(transfer(1, 0, Some(51)))),
    ];
    assert_events(&records.save().timeline(), 0, &expected);
}

#[test]
fn a_flush_ends_at_its_stop_time_even_after_the_last_record() {
    let mut records = Records::with_ranks(1);
    records.event(0, 10, BufferFlush { stop_time: Fixed(20) });
    records.event(0, 10, Enter { region: 0 });
    records.event(0, 30, Leave { region: 0 });
    records.event(0, 30, BufferFlush { stop_time: Fixed(45) });
    let (begins, ends) = (EventKind::Flush(true), EventKind::Flush(false));
    let (enter, leave) = (EventKind::Enter(MAIN), EventKind::Leave(MAIN));
    assert_events(
        &records.save().timeline(),
        0,
        &[(10, begins), (10, enter), (20, ends), (30, leave), (30, begins), (45, ends)],
    );
}

#[test]
fn metrics_parameters_and_samples_become_samples() {
    let mut records = Records::with_ranks(1);
    let (name, unused) = (records.string("fast"), UNDEFINED);
    for (id, metric_mode, value_type) in
        [(0, metric::ACCUMULATED_START, value_type::UINT64), (1, metric::ABSOLUTE_POINT, value_type::DOUBLE)]
    {
        let (description, unit, base) = (unused, unused, metric::BASE_DECIMAL);
        let member =
            MetricMember { id, name, description, metric_type: 0, metric_mode, value_type, base, exponent: -3, unit };
        records.global.push(member.into());
    }
    records.global.extend([
        MetricClass { id: 0, members: smallvec![1, 0], metric_occurrence: 0, recorder_kind: None }.into(),
        MetricInstance { id: 1, metric_class: 0, recorder: 0, metric_scope: 0, scope: 0 }.into(),
        Parameter { id: 0, name, parameter_type: parameter_type::STRING }.into(),
        RmaWin { id: 0, name, comm: 0, flags: None }.into(),
        CallingContext { id: 4, region: 0, source_code_location: unused, parent: unused }.into(),
        InterruptGenerator { id: 0, name, interrupt_generator_mode: 0, base: 1, exponent: 0, period: 1 }.into(),
    ]);
    records.event(0, 1, CallingContextEnter { calling_context: 4, unwind_distance: 2 });
    records.event(
        0,
        2,
        Metric { metric: 1, values: smallvec![(value_type::DOUBLE, 1.5_f64.to_bits()), (value_type::UINT64, !0)] },
    );
    records.event(0, 3, ParameterString { parameter: 0, string: name });
    records.event(0, 4, RmaPut { win: 0, remote: 0, bytes: 64, matching_id: 0 });
    records.event(0, 5, CallingContextSample { calling_context: 4, unwind_distance: 1, interrupt_generator: 0 });
    records.event(0, 6, CallingContextLeave { calling_context: 4 });
    let saved = records.save();
    let timeline = saved.timeline();

    let unsigned = |metric, value| Samples::pack(MetricId(metric), Value::Unsigned(value));
    let both = [Samples::pack(MetricId(1), Value::Float(1.5)), unsigned(0, u64::MAX)];
    let typed = [[unsigned(2, u64::from(name) + 1)], [unsigned(3, 64)], [unsigned(4, 1)]];
    let put = RemoteTransfer {
        window: WindowId(0),
        operation: RemoteOperation::Put,
        target: 0,
        sent: 64,
        received: 0,
        request: Some(0),
    };
    let stack = [StackEntry { function: MAIN, source: None }.pack()];
    let expected = [
        (1, EventKind::Enter(MAIN)),
        (2, EventKind::Samples(Samples(&both))),
        (3, EventKind::Samples(Samples(&typed[0]))),
        (4, EventKind::Samples(Samples(&typed[1]))),
        (4, EventKind::OneSided(OneSidedEvent::Transfer(put))),
        (5, EventKind::StackSample(Stack(&stack))),
        (5, EventKind::Samples(Samples(&typed[2]))),
        (6, EventKind::Leave(MAIN)),
    ];
    assert_events(&timeline, 0, &expected);
    let metrics = &timeline.definitions().metrics;
    assert_eq!((metrics[0].kind, metrics[1].kind, metrics[1].exponent), (MetricKind::Total, MetricKind::Level, -3));
    assert_eq!(metrics[2].labels.values().chain(metrics[4].labels.values()).collect::<Vec<_>>(), ["fast", "main"]);
}

#[test]
fn records_with_no_counterpart_are_counted_and_still_bound_the_location() {
    let mut records = Records::with_ranks(1);
    records.global.push(GlobalDefinition::Unknown(200));
    records.event(0, 5, AttributeList { attributes: vec![(0, Typed { value_type: value_type::UINT8, bits: 1 })] });
    records.event(0, 5, MpiRequestTest { request: 3 });
    records.event(0, 9, Event::Unknown(200));
    let saved = records.save();
    let timeline = saved.timeline();
    let mut batch = Batch::default();
    timeline.events(LocationId(0)).unwrap().next(&mut batch).unwrap();
    assert_eq!(batch.iter().map(|event| event.time).collect::<Vec<_>>(), [5, 9]);
    assert_eq!(findings(&timeline), [("unknown-record", 2), ("record-dropped", 2)]);
}

#[test]
fn chunks_read_in_parallel_give_the_same_events_when_operations_span_them() {
    let mut records = Records::with_ranks(1);
    records.calls(0, 0..30_000);
    records.event(0, 30_000, NonBlockingCollectiveRequest { request: 1 });
    records.event(0, 30_000, BufferFlush { stop_time: Fixed(60_000) });
    records.calls(0, 30_000..80_000);
    records.event(0, 80_000, completion(0, 1));
    records.calls(0, 80_000..130_000);
    let saved = records.save();
    let archive = Archive::open(&saved.layout.anchor).unwrap().into();
    let source = std::sync::Arc::new(ArchiveSource::new(&archive, &Context::default(), Detail::EVERYTHING).unwrap());
    let open = || source.clone().open(LocationId(0)).unwrap();
    let (mut cursor, mut in_turn, mut more) = (open(), Vec::<u64>::new(), true);
    let mut count = 0;
    while more {
        let mut batch = Batch::default();
        more = cursor.fill(&mut batch, &mut Findings::default()).unwrap();
        in_turn.extend(batch.words());
        count += batch.iter().count();
    }
    let mut at_once = Vec::<u64>::new();
    let mut keep = |batch: &mut Batch| {
        at_once.extend(batch.words());
        Ok(())
    };
    with_threads(3, || open().drain(&mut Findings::default(), &mut keep)).unwrap();
    assert!(in_turn == at_once);
    // The calls, two marks, the ends of the flush, and the collective with its completion.
    assert_eq!(count, 130_000 + 2 + 2 + 2);
}

#[test]
fn a_copy_keeps_byte_order_unknown_records_markers_snapshots_and_thumbnails() {
    let mut records = Records { order: ByteOrder::Big, ..Records::with_ranks(1) };
    records.global.push(GlobalDefinition::Unknown(200));
    records.event(0, 300, Event::Unknown(201));
    records
        .markers
        .push(Marker { time: 300, duration: 1, kind: 0, scope: 0, scope_id: 0, text: Text(b"here".into()) }.into());
    let saved = records.save();
    fs::write(saved.layout.thumbnail(0), "thumbnail").unwrap();
    fs::write(saved.layout.of_location(0, crate::read::SNAPSHOTS), "snapshots").unwrap();
    let folder = tempfile::tempdir().unwrap();
    let destination = Destination { force: true, ..Destination::new(folder.path().join("x.otf2")) };
    Reader::open(&saved.layout.anchor, &Context::default()).unwrap().copy(&destination).unwrap();
    assert_eq!(contents(folder.path()), contents(saved.layout.anchor.parent().unwrap()));

    crate::write(&saved.timeline(), &destination).unwrap();
    assert_eq!(contents(folder.path()).into_keys().collect::<Vec<_>>(), ["x.def", "x.otf2", "x/0.def", "x/0.evt"]);
}

#[test]
fn a_record_may_be_longer_than_the_part_of_a_chunk_that_is_loaded() {
    let mut records = Records::with_ranks(1);
    records.calls(0, 0..2);
    records.event(0, 2, ProgramBegin { program_name: 0, arguments: vec![1 << 24; 40_000] });
    records.calls(0, 3..5);
    let calls =
        [(0, 1), (3, 4)].map(|(enter, leave)| [(enter, EventKind::Enter(MAIN)), (leave, EventKind::Leave(MAIN))]);
    assert_events(&records.save().timeline(), 0, calls.as_flattened());
}
