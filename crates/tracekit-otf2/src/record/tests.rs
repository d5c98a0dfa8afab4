use proptest::prelude::*;
use tracekit_testkit::proptest_config;

use super::definitions::{GlobalDefinition, LocalDefinition, MarkerRecord};
use super::events::{Enter, Event, MpiSend};
use super::generate::{Age, Generate};
use super::*;

fn encoded(record: &impl Encode, order: ByteOrder, sizing: Sizing) -> Vec<u8> {
    let mut to = Encoder::new(order);
    record.write(sizing, &mut to);
    to.bytes
}

fn decoded<F: Family>(bytes: &[u8], order: ByteOrder) -> Decoded<Whole<'_, F>> {
    let mut from = Decoder::new(bytes, order);
    let id = from.byte()?;
    Whole::decode(id, F::body(id, &mut from)?)
}

fn of_any_age<F: Generate>() -> impl Strategy<Value = F> {
    prop_oneof![F::strategy(Age::Oldest), F::strategy(Age::Newest)]
}

fn assert_round_trip<F: Family + Generate + PartialEq>(known: F) {
    let sizing = F::SIZING;
    let record = Whole { known, unknown: &[] };
    for order in [ByteOrder::Little, ByteOrder::Big] {
        let bytes = encoded(&record, order, sizing);
        assert!(bytes.len() <= record.room(sizing));
        assert_eq!(decoded(&bytes, order).as_ref(), Ok(&record));
        assert_eq!(decoded::<F>(&bytes[..bytes.len() - 1], order), Err(Fault::Short));
    }
}

proptest! {
    #![proptest_config(proptest_config(1000))]

    #[test]
    fn events_round_trip(record in of_any_age::<Event>()) {
        assert_round_trip(record);
    }

    #[test]
    fn global_definitions_round_trip(record in of_any_age::<GlobalDefinition>()) {
        assert_round_trip(record);
    }

    #[test]
    fn whatever_decodes_encodes_to_the_same_record(id in 5..100_u8, fields in prop::collection::vec(0..10_u8, 0..40)) {
        let bytes = [&[id, fields.len() as u8], &fields[..]].concat();
        if let Ok(record) = decoded::<GlobalDefinition>(&bytes, ByteOrder::Little) {
            let again = encoded(&record, ByteOrder::Little, Sizing::Actual);
            prop_assert_eq!(decoded(&again, ByteOrder::Little), Ok(record));
        }
    }
}

proptest! {
    #![proptest_config(proptest_config(50))]

    #[test]
    fn local_definitions_and_markers_round_trip(local in of_any_age::<LocalDefinition>(), marker in of_any_age::<MarkerRecord>()) {
        assert_round_trip(local);
        assert_round_trip(marker);
    }
}

#[test]
fn byte_order_applies_within_compressed_integers() {
    let enter = Enter { region: 0x01_0203 };
    assert_eq!(encoded(&enter, ByteOrder::Little, Sizing::WorstCase), [12, 3, 3, 2, 1]);
    assert_eq!(encoded(&enter, ByteOrder::Big, Sizing::WorstCase), [12, 3, 1, 2, 3]);
}

#[test]
fn fields_of_a_later_version_are_kept() {
    let bytes = [14, 7, 1, 9, 0, 0xFF, 0, 0xAA, 0xBB];
    let known = Event::MpiSend(MpiSend { receiver: 9, communicator: 0, tag: u32::MAX, bytes: 0 });
    let record = decoded(&bytes, ByteOrder::Little).unwrap();
    assert_eq!(record, Whole { known, unknown: &[0xAA, 0xBB] });
    assert_eq!(encoded(&record, ByteOrder::Little, Sizing::WorstCase), bytes);
}

#[test]
fn fields_may_not_run_into_the_next_record() {
    assert_eq!(decoded::<Event>(&[14, 3, 0, 0, 0, 0, 0, 0], ByteOrder::Little), Err(Fault::Invalid));
}

#[test]
fn a_count_larger_than_its_record_is_invalid() {
    let group = [18, 8, 0, 0, 0, 4, 0xFE, 0xFF, 0xFF, 0xFF];
    assert_eq!(decoded::<GlobalDefinition>(&group, ByteOrder::Little), Err(Fault::Invalid));
}
