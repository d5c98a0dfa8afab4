use std::sync::Arc;

use proptest::prelude::*;
use tracekit_core::{Code, Context, Findings, Place, Result};
use tracekit_testkit::{proptest_config, salvaging_context};

use super::schema::{Definition, Item};
use super::*;

/// Names of distinct fields, none of which moves the clock.
const NAMES: [&str; 12] =
    ["id", "name", "text", "type", "stride", "end", "size", "tag", "count", "delta", "values", "function"];

/// Decodes a file, and returns what `view` makes of each record other than the definitions.
fn decode<T>(bytes: &[u8], context: &Context, view: impl Fn(&Record<'_>) -> T) -> Result<(Vec<T>, Findings)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let (mut seen, mut findings) = (Vec::new(), Findings::default());
    Stream::open(file.path(), 0, Arc::default(), context)?.for_each(&mut findings, |record, _| {
        seen.extend((record.kind() != Kind::Definition).then(|| view(record)));
        Ok(())
    })?;
    Ok((seen, findings))
}

fn with_definitions(records: &Encoder) -> Vec<u8> {
    let mut bytes = Vec::new();
    records.types.define(&mut bytes);
    bytes.extend(&records.bytes);
    bytes
}

/// The values of each field of a definition, in order.
fn values(record: &Record<'_>, definition: &Definition) -> Vec<Vec<u64>> {
    let of = |item: &Item| match item {
        Item::Field { name, .. } => Field::from_name(name),
        Item::Array { .. } => None,
    };
    let read = |field| record.find(field).map_or_else(|| record.column(field).collect(), |value| vec![value]);
    definition.items.iter().filter_map(of).map(read).collect()
}

/// Fields of one element count, or a lone field; each with its values.
type Group = (Option<Scalar>, Vec<(Scalar, Vec<u64>)>);

fn group() -> impl Strategy<Value = Group> {
    let column = |length| {
        let fit = |scalar: Scalar, value: u64| scalar.read(&value.to_be_bytes());
        (prop::sample::select(&Scalar::ALL[..]), prop::collection::vec(any::<u64>(), length))
            .prop_map(move |(scalar, values)| (scalar, values.into_iter().map(|value| fit(scalar, value)).collect()))
    };
    let count = prop::sample::select(&[Scalar::U8, Scalar::U16, Scalar::U32][..]).prop_map(Some);
    let columns = (0..5_usize).prop_flat_map(move |length| prop::collection::vec(column(length), 1..4));
    prop_oneof![column(1).prop_map(|field| (None, vec![field])), (count, columns)]
}

proptest! {
    #![proptest_config(proptest_config(128))]

    #[test]
    fn records_of_any_definition_decode_to_their_values(id in 1_u8.., groups in prop::collection::vec(group(), 0..5)) {
        let (mut names, mut items, mut cells, mut expected) = (NAMES.iter(), Vec::new(), Vec::new(), Vec::new());
        for (count, fields) in &groups {
            items.extend(count.map(|count| Item::Array { count, fields: fields.len() as u8 }));
            for ((scalar, values), name) in fields.iter().zip(&mut names) {
                items.push(Item::Field { scalar: *scalar, name: name.to_string(), reference: "other.id".into() });
                cells.push(if count.is_some() { Cell::Column(values) } else { Cell::Number(values[0]) });
                expected.push(values.clone());
            }
        }
        let (definition, mut bytes) = (Definition { id, name: "any".into(), items }, Vec::new());
        definition.encode(&mut bytes);
        prop_assert_eq!(Definition::decode(&bytes[1..]).ok(), Some((definition.clone(), bytes.len() - 1)));
        for _ in 0..2 {
            prop_assert!(encode::encode(&definition, &cells, &mut bytes));
        }
        let (decoded, _) = decode(&bytes, &Context::default(), |record| values(record, &definition)).unwrap();
        prop_assert_eq!(decoded, vec![expected; 2]);
    }

    #[test]
    fn messages_keep_their_times_and_values_at_any_width(
        messages in prop::collection::vec(prop::array::uniform9((any::<u64>(), 8..64_u32)), 1..20),
    ) {
        let (mut records, mut ticks, mut expected) = (Encoder::default(), 0, Vec::new());
        for message in messages {
            let mut fields = message.map(|(value, shift)| value >> shift);
            ticks += fields[0];
            fields[0] = records.step_to(ticks);
            records.put_numbers(Kind::Message, fields);
            expected.push((ticks, fields.map(|field| vec![field]).to_vec()));
        }
        let definition = &standard::of(Kind::Message)[0];
        let view = |record: &Record<'_>| (record.kind() == Kind::Message).then(|| (record.ticks, values(record, definition)));
        let (decoded, _) = decode(&with_definitions(&records), &Context::default(), view).unwrap();
        prop_assert_eq!(decoded.into_iter().flatten().collect::<Vec<_>>(), expected);
    }
}

#[test]
fn records_are_big_endian_with_arrays_column_by_column() {
    let mut records = Encoder::default();
    records
        .put(Kind::WillyList, &[Cell::Number(3), Cell::Column(&[0, 8]), Cell::Column(&[1, 9]), Cell::Column(&[1, 1])]);
    assert_eq!(records.bytes, b"\x49\0\x03\0\x02\0\0\0\0\0\0\0\x08\0\0\0\x01\0\0\0\x09\0\0\0\x01\0\0\0\x01");
}

#[test]
fn fields_are_found_by_name_whatever_their_id_order_and_width() {
    let definition = b"\0\x63\x0eenter_function\x04\xee\x08function\0\xef\x03new\0\xf1\x09willy_gtp\0\xee\x04time\0";
    let bytes = [&definition[..], b"\x63\x07\xff\xff\0\0\0\0\0\0\0\x02\x05"].concat();
    let view =
        |record: &Record<'_>| (record.kind(), record.ticks, record.get(Field::Willy), record.get(Field::Function));
    assert_eq!(decode(&bytes, &Context::default(), view).unwrap().0, [(Kind::Enter, 5, 2, 7)]);
}

#[test]
fn a_known_name_without_its_fields_is_not_taken_for_that_record() {
    let bytes = b"\0\x63\x0eenter_function\x01\xee\x04time\0\x63\x05";
    let view = |record: &Record<'_>| (record.kind(), record.lacks_fields());
    assert_eq!(decode(bytes, &Context::default(), view).unwrap().0, [(Kind::Other, true)]);
}

#[test]
fn sub_time_steps_back() {
    let mut records = Encoder::default();
    records.jump_to(100);
    records.put_numbers(Kind::SubTime, [30]);
    records.put_numbers(Kind::Leave, [2, 0]);
    assert_eq!(
        decode(&with_definitions(&records), &Context::default(), |record| record.ticks).unwrap().0,
        [100, 70, 72]
    );
}

#[test]
fn records_cross_blocks_and_may_be_larger_than_one() {
    let (mut records, lengths) = (Encoder::default(), [65_000, 3, 200_000, 60_000, 0]);
    lengths.iter().for_each(|&length| records.put(Kind::String, &[Cell::Number(1), Cell::Text(&"x".repeat(length))]));
    let view = |record: &Record<'_>| record.text(Field::Text).len();
    assert_eq!(decode(&with_definitions(&records), &Context::default(), view).unwrap().0, lengths);
}

#[test]
fn damage_is_reported_at_its_record_and_ends_a_salvaged_file() {
    let start = b"\0\x09\x01a\x02\xfe\xf0\x01\xf1\x01b\0\x09\0\0\0\0";
    let cases: [(&[u8], Code); 5] = [
        (b"\x09\xff\xff\xff\xff", Code::TruncatedFile),
        (b"\0\x0a\x05ab", Code::TruncatedFile),
        (b"\x0a\x09\0\0\0\0", Code::MalformedRecord),
        (b"\0\x0a\0\x01\x42\0\0", Code::MalformedRecord),
        (b"\0\x0a\0\x01\xfe\xee\x03", Code::MalformedRecord),
    ];
    for (rest, code) in cases {
        let bytes = [start, rest].concat();
        let error = decode(&bytes, &Context::default(), |_| ()).unwrap_err();
        assert_eq!((error.damage(), error.place()), (Some(code), Some(Place::Byte(start.len() as u64))), "{error}");
        let (kept, findings) = decode(&bytes, &salvaging_context(), |_| ()).unwrap();
        assert_eq!((kept.len(), findings.count(code)), (1, 1));
    }
}
