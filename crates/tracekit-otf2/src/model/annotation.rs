//! What the model knows of a metric and OTF2 has no field for. It travels as text in the metric's description:
//!
//! ```text
//! tracekit typed 40000003; 0 End; 1 Begin
//! ```
//!
//! That is the kind, the Paraver event type if there is one, and the labels. A `;` within a label is doubled.
//! `tracekit typed 70000002 like 5` has the labels of the earlier metric 5.
//!
//! A text that is longer than a name may be goes on in the strings with the next ids, each after `tracekit more `.

use std::collections::BTreeMap;

use tracekit_core::Result;
use tracekit_core::limits::NAME_BYTES;

use crate::read::Catalog;

const PREFIX: &str = "tracekit ";
const LIKE: &str = " like ";
const MORE: &str = "tracekit more ";

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Meaning {
    /// A quantity, as the metric's mode says.
    Quantity,
    Typed,
    /// The location's state. A negative value is a gap.
    States,
}

const MEANINGS: [(Meaning, &str); 3] =
    [(Meaning::Quantity, "quantity"), (Meaning::Typed, "typed"), (Meaning::States, "states")];

#[derive(Clone, Debug, PartialEq)]
pub struct Annotation {
    pub meaning: Meaning,
    pub event_type: Option<u32>,
    pub labels: BTreeMap<u64, String>,
    /// The metric whose labels it shares.
    pub like: Option<u32>,
}

impl Annotation {
    /// `None` for any other description.
    pub fn parse(description: &str) -> Option<Self> {
        // OTF2's strings cannot hold a NUL, so it is free to stand for the escaped separator.
        let text = description.strip_prefix(PREFIX)?.replace(";;", "\0");
        let mut parts = text.split("; ");
        let head = parts.next()?;
        let (head, like) = match head.split_once(LIKE) {
            Some((head, like)) => (head, Some(like.parse().ok()?)),
            None => (head, None),
        };
        let mut head = head.split(' ');
        let word = head.next()?;
        let label = |part: &str| {
            let (value, label) = part.split_once(' ')?;
            Some((value.parse().ok()?, label.replace('\0', ";")))
        };
        Some(Self {
            meaning: MEANINGS.iter().find(|(_, name)| *name == word)?.0,
            event_type: head.next().map(str::parse).transpose().ok()?,
            labels: parts.map(label).collect::<Option<_>>()?,
            like,
        })
    }

    pub fn describe(&self) -> String {
        let mut text = PREFIX.to_owned();
        text.extend(MEANINGS.iter().filter(|(meaning, _)| *meaning == self.meaning).map(|(_, name)| *name));
        text.extend(self.event_type.map(|event_type| format!(" {event_type}")));
        text.extend(self.like.map(|like| format!("{LIKE}{like}")));
        text.extend(self.labels.iter().map(|(value, label)| format!("; {value} {}", label.replace(';', ";;"))));
        text
    }
}

/// The strings that hold a description, to be given consecutive ids.
pub fn split(mut text: &str) -> Vec<String> {
    let mut strings = Vec::new();
    while strings.is_empty() || !text.is_empty() {
        let (part, rest) = text.split_at(text.floor_char_boundary(NAME_BYTES - MORE.len()));
        strings.push(if strings.is_empty() { part.to_owned() } else { format!("{MORE}{part}") });
        text = rest;
    }
    strings
}

/// The description that begins with the string `first`.
pub fn join(catalog: &Catalog, first: u32) -> Result<String> {
    let mut text = catalog.text(first)?.to_owned();
    for part in (first..=u32::MAX).skip(1).map_while(|id| catalog.string(id).strip_prefix(MORE)) {
        catalog.copy(MORE.len() + part.len())?;
        text.push_str(part);
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tracekit_testkit::proptest_config;

    use super::*;

    proptest! {
        #![proptest_config(proptest_config(500))]

        #[test]
        fn any_labels_survive(
            event_type in any::<Option<u32>>(),
            like in any::<Option<u32>>(),
            labels in prop::collection::btree_map(any::<u64>(), "[; 1a\n]{0,6}", 0..4),
        ) {
            let annotation = Annotation { meaning: Meaning::Typed, event_type, labels, like };
            prop_assert_eq!(Annotation::parse(&annotation.describe()), Some(annotation));
        }
    }

    #[test]
    fn other_descriptions_are_not_annotations() {
        for description in ["", "Total cycles", "tracekit wrote this", "tracekit typed x", "tracekit typed; a b"] {
            assert_eq!(Annotation::parse(description), None, "{description}");
        }
    }
}
