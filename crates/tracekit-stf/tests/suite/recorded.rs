//! The traces in `testdata/stf`, which tracekit wrote from OTF2 ones, against `otf2-print`'s values for those.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use tracekit_core::{Context, Detail, Input};
use tracekit_stf::Reader;
use tracekit_testkit::{Facts, testdata};

#[test]
fn calls_and_messages_have_the_reference_values() {
    for name in ["stf/from-eztrace-split", "stf/from-made-ring"] {
        let expected: Value = serde_json::from_slice(&fs::read(testdata(name).join("expected.json")).unwrap()).unwrap();
        let reader = Reader::open(&testdata(name).join("trace.stf"), &Context::default()).unwrap();
        let facts = Facts::of(&reader.timeline(Detail::EVERYTHING).unwrap());
        for (region, values) in expected["regions"].as_object().unwrap() {
            let calls = facts.calls.iter().filter(|call| call.name == *region);
            let found = calls.fold([0, 0], |[calls, time], call| [calls + 1, time + call.end - call.begin]);
            assert_eq!(json!(found), *values, "{name}: {region}");
        }
        let mut pairs = BTreeMap::new();
        for message in &facts.messages {
            let (sender, receiver) = (message.sender.into(), message.receiver.into());
            let [_, _, messages, bytes] = pairs.entry((sender, receiver)).or_insert([sender, receiver, 0, 0]);
            (*messages, *bytes) = (*messages + 1, *bytes + message.bytes);
        }
        assert_eq!(json!(Vec::from_iter(pairs.values())), expected["pairs"], "{name}");
    }
}
