//! A call's attributes as one JSON object, since their names and types differ from call to call.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};
use tracekit_core::{Attribute, AttributeValue, Definitions, TextId, Value};

/// The last value of each name.
#[derive(Default)]
pub(super) struct Attributes(BTreeMap<TextId, AttributeValue>);

impl Attributes {
    pub(super) fn set(&mut self, attribute: Attribute) {
        self.0.insert(attribute.name, attribute.value);
    }

    pub(super) fn to_json(&self, definitions: &Definitions) -> String {
        let text = |id: TextId| definitions.texts[id.index()].clone();
        let json = |value: AttributeValue| match value {
            AttributeValue::Text(id) => Json::from(text(id)),
            AttributeValue::Number(Value::Unsigned(number)) => Json::from(number),
            AttributeValue::Number(Value::Signed(number)) => Json::from(number),
            AttributeValue::Number(number) => Json::from(number.to_f64()),
        };
        let object: Map<_, _> = self.0.iter().map(|(&name, &value)| (text(name), json(value))).collect();
        Json::from(object).to_string()
    }
}
