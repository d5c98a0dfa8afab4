"""The timeline, decoded with Perfetto's own message definitions."""

from collections import Counter, defaultdict

import pyarrow as pa
from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent

import tracekit
from recorded import case, each_case, reference_name


class Timeline:
    """Resolves names and tracks as the viewer must. Using one before it is defined raises KeyError."""

    def __init__(self, trace, folder):
        trace.save(folder / "x.pftrace")
        self.message = Trace.FromString((folder / "x.pftrace").read_bytes())
        self.tracks, self.slices, self.counters, self.arrows = {}, [], [], defaultdict(dict)
        self.links = defaultdict(list)
        self.open, self.default_tracks, self.names, self.argument_names = defaultdict(list), {}, {}, {}
        for packet in self.message.packet:
            self.define(packet)
            if packet.HasField("track_event"):
                self.add(packet)
        assert not any(self.open.values())

    def define(self, packet):
        sequence = packet.trusted_packet_sequence_id
        if packet.sequence_flags & TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
            self.default_tracks[sequence] = packet.trace_packet_defaults.track_event_defaults.track_uuid
            self.names[sequence], self.argument_names[sequence] = {}, {}
        self.names[sequence].update((name.iid, name.name) for name in packet.interned_data.event_names)
        self.argument_names[sequence].update((n.iid, n.name) for n in packet.interned_data.debug_annotation_names)
        if packet.HasField("track_descriptor"):
            self.tracks[packet.track_descriptor.uuid] = packet.track_descriptor

    def add(self, packet):
        sequence, event, time = packet.trusted_packet_sequence_id, packet.track_event, packet.timestamp
        track = self.tracks[event.track_uuid or self.default_tracks[sequence]]
        name = self.names[sequence][event.name_iid] if event.name_iid else event.name
        assert (event.type == TrackEvent.TYPE_COUNTER) == track.HasField("counter")
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            self.open[track.uuid].append((name, time))
        elif event.type == TrackEvent.TYPE_SLICE_END:
            self.slices.append((track, *self.open[track.uuid].pop(), time))
        elif event.type == TrackEvent.TYPE_COUNTER:
            value = getattr(event, event.WhichOneof("counter_value_field"))
            self.counters.append((self.rank(track), track.name, time, value))
        for flow in [*event.flow_ids, *event.terminating_flow_ids]:
            if name not in ("send", "receive"):
                self.links[flow].append((name, time))
                continue
            assert name not in self.arrows[flow]
            arguments = {
                self.argument_names[sequence][argument.name_iid]: getattr(argument, argument.WhichOneof("value"))
                for argument in event.debug_annotations
            }
            self.arrows[flow][name] = {"rank": self.rank(track), "time": time, **arguments}

    def rank(self, track):
        return (track.thread.pid or track.process.pid or self.rank(self.tracks[track.parent_uuid]) + 1) - 1

    def slices_where(self, wanted):
        return Counter((self.rank(track), *rest) for track, *rest in self.slices if wanted(track))

    def is_location(self, track):
        return track.HasField("thread") or self.tracks[track.parent_uuid].HasField("process")


def counted(trace, table, *columns):
    return Counter(tuple(row.values()) for row in pa.table(trace.table(table)).select(columns).to_pylist())


@each_case("otf2", "paraver", "tau")
def test_slices_and_flows_are_the_calls_states_and_messages(case, tmp_path):
    trace = tracekit.open(case.path)
    timeline = Timeline(trace, tmp_path)

    calls = timeline.slices_where(timeline.is_location)
    assert calls == counted(trace, "calls", "rank", "region", "start_ns", "end_ns")
    by_region = Counter(reference_name(region) for _, region, _, _ in calls.elements())
    assert all(by_region[region] == count for region, (count, _) in case.expected["regions"].items())
    states = timeline.slices_where(lambda track: track.name == "State")
    assert states == counted(trace, "states", "rank", "state", "start_ns", "end_ns")

    ends = [(arrow["send"], arrow["receive"]) for arrow in timeline.arrows.values()]
    arrows = Counter((s["rank"], r["rank"], s["tag"], s["bytes"], s["time"], r["time"]) for s, r in ends)
    assert arrows == counted(trace, "messages", "sender", "receiver", "tag", "bytes", "send_ns", "receive_ns")
    drawn = {"launch", "task-start", "thread-start", "flow"}
    links = Counter((kind, max(time, other)) for (kind, time), (_, other) in timeline.links.values())
    assert links == Counter(
        row for row in counted(trace, "relations", "kind", "to_start_ns").elements() if row[0] in drawn
    )
    if "pairs" in case.expected:
        assert len(ends) == sum(messages for _, _, messages, _ in case.expected["pairs"])


def test_counters_are_the_samples(tmp_path):
    trace = tracekit.open(case("tau/tau-counters").path)
    counters = Counter(Timeline(trace, tmp_path).counters)
    assert counters
    assert counters == counted(trace, "metrics", "rank", "metric", "time_ns", "value")


def unknown_fields(message):
    found = [(message.DESCRIPTOR.name, field.field_number) for field in UnknownFieldSet(message)]
    for field, value in message.ListFields():
        if field.message_type:
            found += [each for inner in (value if field.is_repeated else [value]) for each in unknown_fields(inner)]
    return found


def test_perfetto_knows_every_field(tmp_path):
    for number, name in enumerate(["otf2/made-gpu-stream", "paraver/extrae-hybrid", "tau/tau-metrics"]):
        assert unknown_fields(Timeline(tracekit.open(case(name).path), tmp_path / str(number)).message) == []
