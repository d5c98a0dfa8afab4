//! Only little-endian chunks take the short cut, so big-endian ones show what the translator alone would give.

use proptest::prelude::*;
use tracekit_testkit::proptest_config;

use super::*;
use crate::record::events::*;

fn any_length() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..=64_u32, 0..20)
        .prop_map(|(bits, shift, rare)| if rare == 0 { u64::MAX } else { bits.unbounded_shr(shift) })
}

/// Mostly ids that are defined.
fn id(defined: u32) -> impl Strategy<Value = u32> {
    prop_oneof![8 => 0..defined, 1 => any_length().prop_map(|id| id as u32)]
}

fn event() -> impl Strategy<Value = Event> {
    (0..11, id(2), id(1), any_length(), any_length(), any_length()).prop_map(|(kind, peer, id, tag, bytes, request)| {
        let (sender, receiver, communicator, tag) = (peer, peer, id, tag as u32);
        match kind {
            0 => Enter { region: id }.into(),
            1 => Leave { region: id }.into(),
            2 => MpiSend { receiver, communicator, tag, bytes }.into(),
            3 => MpiIsend { receiver, communicator, tag, bytes, request }.into(),
            4 => MpiRecv { sender, communicator, tag, bytes }.into(),
            5 => MpiIrecv { sender, communicator, tag, bytes, request }.into(),
            6 => MpiIsendComplete { request }.into(),
            7 => MpiIrecvRequest { request }.into(),
            8 => MpiRequestTest { request }.into(),
            9 => MpiRequestCancelled { request }.into(),
            _ => MpiCollectiveBegin {}.into(),
        }
    })
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn the_short_cut_gives_the_events_and_findings_of_the_translator(all in prop::collection::vec((0..2_u64, event()), 0..200)) {
        let (mut records, mut ticks) = (Records::with_ranks(2), 0);
        for (step, event) in all {
            ticks += step;
            records.event(0, ticks, event);
        }
        let saved = [ByteOrder::Little, ByteOrder::Big].map(|order| Records { order, ..records.clone() }.save());
        for detail in [Detail::CALLS, Detail::COMMUNICATION, Detail::EVERYTHING] {
            let [short_cut, translator] = saved.each_ref().map(|saved| {
                let timeline = Reader::open(&saved.layout.anchor, &Context::default()).unwrap().timeline(detail).unwrap();
                (events(&timeline, 0).unwrap(), findings(&timeline))
            });
            prop_assert_eq!(short_cut, translator);
        }
    }
}
