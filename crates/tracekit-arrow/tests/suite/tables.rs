//! What the tables hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proptest::prelude::*;
use tracekit_arrow::{MessageEnd, Table, message_ends, reader};
use tracekit_core::select::Selection;
use tracekit_core::{Code, Detail, EventKind, Members, Metric, MetricKind, Value, ValueType};
use tracekit_testkit::{Facts, Script, Shape, proptest_config, valid_trace};

use crate::support::{pull, rows, table};

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

proptest! {
    #![proptest_config(proptest_config(32))]

    #[test]
    fn rows_are_the_calls_messages_and_collectives(script in valid_trace(Shape::default())) {
        let timeline = script.timeline();
        let facts = Facts::of(&timeline);
        let calls = facts.calls.iter().map(|c| format!("{} {} {} {} {}", c.place.0, c.name, c.depth, c.begin, c.end));
        prop_assert_eq!(sorted(table(&timeline, Table::Calls, "rank region depth start_ns end_ns")), sorted(calls));

        let columns = "sender receiver tag bytes send_ns receive_posted_ns receive_ns";
        let messages = facts.messages.iter().map(|m| {
            format!("{} {} {} {} {} {} {}", m.sender, m.receiver, m.tag, m.bytes, m.sent, m.posted, m.received)
        });
        prop_assert_eq!(sorted(table(&timeline, Table::Messages, columns)), sorted(messages));

        let mut instances = BTreeMap::<_, Vec<_>>::new();
        let batches = pull(reader(&timeline, Table::Collectives).unwrap());
        let parts = rows(&batches, "operation root rank start_ns end_ns bytes_sent bytes_received");
        rows(&batches, "instance").into_iter().zip(parts).for_each(|(id, part)| instances.entry(id).or_default().push(part));
        let expected = facts.collectives.iter().map(|instance| {
            let (operation, root) = (instance.operation, instance.root.map_or("-".to_owned(), |root| root.to_string()));
            Vec::from_iter(instance.members.iter().map(|m| format!("{operation} {root} {} {} {} {} {}", m.0, m.1, m.2, m.3, m.4)))
        });
        prop_assert_eq!(sorted(instances.into_values()), sorted(expected));
    }

    #[test]
    fn ends_read_rank_by_rank_join_into_the_messages(script in valid_trace(Shape::default()), cut in 0..3_u32) {
        let (timeline, ranks) = (script.timeline(), script.definitions.processes.len() as u32);
        let keyed = |end, columns| {
            let batches = [0..cut, cut..ranks].map(|ranks| pull(message_ends(&timeline, end, ranks).unwrap())).concat();
            BTreeMap::from_iter(rows(&batches, "communicator sender receiver tag sequence").into_iter().zip(rows(&batches, columns)))
        };
        let (sends, receives) = (keyed(MessageEnd::Send, "sender bytes send_ns"), keyed(MessageEnd::Receive, "receive_ns"));
        let joined = sends.iter().map(|(key, send)| format!("{send} {}", receives[key]));
        prop_assert_eq!(sorted(joined), sorted(table(&timeline, Table::Messages, "sender bytes send_ns receive_ns")));
    }
}

#[test]
fn calls_come_as_they_return_with_exclusive_time_and_recursion_marked() {
    let script = Script::with_ranks(1)
        .rank(0, |r| r.enter(0, "f").enter(10, "g").call((20, 25), "f").leave(40, "g").leave(100, "f"));
    let calls = table(&script.timeline(), Table::Calls, "region depth exclusive_ns recursive");
    assert_eq!(calls, ["f 2 5 true", "g 1 25 false", "f 0 70 false"]);
}

#[test]
fn a_state_ends_at_the_next_or_with_its_location() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.state(0, Some(1)).state(5, None).state(7, Some(3)).mark(9))
        .rank(1, |r| r.state(2, Some(3)).state(4, None));
    let states = table(&script.timeline(), Table::States, "rank state state_value start_ns end_ns");
    assert_eq!(states, ["0 state 1 1 0 5", "0 state 3 3 7 9", "1 state 3 3 2 4"]);
}

#[test]
fn metric_values_are_exact_and_labelled() {
    let mut script = Script::with_ranks(1);
    let labelled = |name, label: &str| Metric {
        labels: Arc::new([(7, "seven".to_owned()), (-1_i64 as u64, label.to_owned())].into()),
        ..Metric::new(name, MetricKind::Typed, ValueType::Signed)
    };
    let [first, second] =
        [labelled("a", "none"), labelled("a", "unset")].map(|metric| script.definitions.add_metric(metric));
    let script = script.rank(0, |r| {
        let r = r.sample(1, first, Value::Signed(-1)).sample(2, second, Value::Signed(-1));
        let r = r.sample(3, first, Value::Unsigned((1 << 63) - 1)).sample(4, first, Value::Unsigned(u64::MAX - 1));
        r.sample(5, first, Value::Float(0.1)).sample(6, second, Value::Unsigned(7))
    });
    let expected =
        ["-1 - none", "-1 - unset", "9223372036854775807 - -", "- 18446744073709551614 -", "- - -", "7 - seven"];
    for name in [Table::Metrics, Table::Events] {
        assert_eq!(table(&script.timeline(), name, "value_int64 value_uint64 label"), expected);
        assert_eq!(table(&script.timeline(), name, "metric value")[4], "a 0.1");
    }
}

#[test]
fn events_fill_only_the_columns_of_their_kind() {
    let script = Script::with_ranks(2).rank(0, |r| {
        r.isend((1, 2), 1, -3, 8, 5).event(3, EventKind::RequestCancelled(5)).event(4, EventKind::Flush(true))
    });
    let expected = [
        "1 enter MPI_Isend - - - -",
        "1 send - 1 -3 8 5",
        "2 leave MPI_Isend - - - -",
        "3 request_cancelled - - - - 5",
        "4 flush_begin - - - - -",
        "4 flush_end - - - - -",
    ];
    assert_eq!(table(&script.timeline(), Table::Events, "time_ns kind region peer tag bytes request"), expected);
}

#[test]
fn instances_are_distinct_and_keep_their_numbers_in_a_selection_of_ranks() {
    let mut script = Script::with_ranks(2);
    let alone = script.definitions.add_communicator("self", Members::EachAlone);
    for rank in 0..2 {
        let thread = script.thread(rank, 0).collective((0, 1), "MPI_Barrier", None, 0, None).on(alone);
        thread.collective((2, 3), "MPI_Barrier", None, 0, None).collective((4, 5), "MPI_Barrier", None, 0, None);
    }
    let whole = script.timeline();
    assert_eq!(BTreeSet::from_iter(table(&whole, Table::Collectives, "instance")).len(), 5);
    let part = Selection { ranks: Some(std::iter::once(1..2).collect()), ..Selection::default() };
    let part = part.apply(&whole, Detail::EVERYTHING).unwrap();
    let mut of_rank = table(&whole, Table::Collectives, "rank instance");
    of_rank.retain(|row| row.starts_with("1 "));
    assert_eq!(table(&part, Table::Collectives, "rank instance"), of_rank);
    assert_eq!(table(&part, Table::Locations, "location rank thread name kind host"), ["1 1 0 thread 0 thread host0"]);
}

#[test]
fn a_reader_keeps_what_matching_found() {
    let script = Script::with_ranks(2).rank(0, |r| r.send((0, 1), 1, 0, 8).irecv((2, 3), 1));
    let mut batches = reader(&script.timeline(), Table::Messages).unwrap();
    assert_eq!(batches.by_ref().count(), 0);
    assert_eq!([Code::UnmatchedSend, Code::UnfinishedRequest].map(|code| batches.findings().count(code)), [1, 1]);
}

#[test]
fn a_reader_hands_on_the_error_and_then_ends() {
    let timeline = Script::with_ranks(1).rank(0, |r| r.call((0, 1), "f")).timeline();
    let mut batches = reader(&timeline, Table::Calls).unwrap();
    timeline.context().progress().cancel();
    assert!(batches.next().unwrap().unwrap_err().to_string().contains("interrupted"));
    assert!(batches.next().is_none());
}

#[test]
fn an_unknown_name_lists_the_tables() {
    assert_eq!(" Calls".parse::<Table>().unwrap(), Table::Calls);
    assert!("call".parse::<Table>().unwrap_err().message().contains("locations, calls, messages"));
}
