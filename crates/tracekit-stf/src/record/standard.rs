//! The record types that tracekit writes, with the ids and fields that they have in the collector's traces.
//!
//! `standard.txt` has one a line: its id, name and items. `u16[3]` makes an array of the next three fields, and
//! `>name` says that a field refers to the `id` of another record.

use std::sync::LazyLock;

use super::Kind;
use super::schema::{Definition, Item, Scalar};

/// Added to an id for the type's wide twin. The collector's ids end at 74.
pub(super) const WIDE: u8 = 128;

static BY_KIND: LazyLock<[Vec<Definition>; Kind::COUNT]> = LazyLock::new(|| {
    let mut by_kind: [Vec<Definition>; Kind::COUNT] = std::array::from_fn(|_| Vec::new());
    for line in include_str!("standard.txt").lines() {
        let (kind, definition) = parse(line).expect("standard.txt is well formed");
        by_kind[kind as usize].push(definition);
    }
    for definitions in &mut by_kind {
        definitions.extend(definitions.last().map(widen));
    }
    by_kind
});

/// The types of a kind, narrowest first. The last is tracekit's own, and holds any values.
#[inline]
pub(super) fn of(kind: Kind) -> &'static [Definition] {
    &BY_KIND[kind as usize]
}

pub(super) fn all() -> impl Iterator<Item = &'static Definition> {
    BY_KIND.iter().flatten()
}

fn parse(line: &str) -> Option<(Kind, Definition)> {
    let mut words = line.split(' ');
    let (id, name) = (words.next()?.parse().ok()?, words.next()?);
    let items = words.map(parse_item).collect::<Option<_>>()?;
    Some((Kind::from_name(name)?, Definition { id, name: name.to_owned(), items }))
}

fn parse_item(word: &str) -> Option<Item> {
    let scalar = |name: &str| Scalar::ALL.into_iter().find(|scalar| format!("{scalar:?}").eq_ignore_ascii_case(name));
    if let Some((count, fields)) = word.strip_suffix(']').and_then(|array| array.split_once('[')) {
        return Some(Item::Array { count: scalar(count)?, fields: fields.parse().ok()? });
    }
    let (field, reference) =
        word.split_once('>').map_or((word, String::new()), |(field, to)| (field, format!("{to}.id")));
    let (name, type_name) = field.split_once(':')?;
    Some(Item::Field { scalar: scalar(type_name)?, name: name.to_owned(), reference })
}

fn widen(narrow: &Definition) -> Definition {
    let mut wide = Definition { id: narrow.id + WIDE, ..narrow.clone() };
    for item in &mut wide.items {
        match item {
            Item::Array { count, .. } => *count = Scalar::U32,
            Item::Field { scalar: scalar @ (Scalar::U8 | Scalar::U16 | Scalar::U32), .. } => *scalar = Scalar::U64,
            Item::Field { scalar: scalar @ Scalar::I32, .. } => *scalar = Scalar::I64,
            Item::Field { .. } => {}
        }
    }
    wide
}
