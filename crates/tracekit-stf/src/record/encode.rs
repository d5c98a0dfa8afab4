//! Writes records of the standard types.

use std::ops::BitOrAssign;

use super::schema::{Definition, Item};
use super::{Kind, standard};

/// The value of one field. Signed numbers and floats are given as their 64 bits.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cell<'a> {
    Number(u64),
    /// The columns of one array must be equally long.
    Column(&'a [u64]),
    Text(&'a str),
}

impl Cell<'_> {
    fn len(self) -> usize {
        match self {
            Self::Number(_) => 1,
            Self::Column(values) => values.len(),
            Self::Text(text) => text.len(),
        }
    }
}

/// Which wide types were needed, for values that do not fit the collector's.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TypesUsed(u128);

impl TypesUsed {
    fn wide(self) -> impl Iterator<Item = &'static Definition> {
        standard::all()
            .filter(move |wide| wide.id.checked_sub(standard::WIDE).is_some_and(|bit| self.0 >> bit & 1 != 0))
    }

    pub(crate) fn wide_names(self) -> impl Iterator<Item = &'static str> {
        self.wide().map(|definition| definition.name.as_str())
    }

    /// Appends the definitions that an index needs.
    pub(crate) fn define(self, bytes: &mut Vec<u8>) {
        let mut definitions: Vec<_> = standard::all().filter(|narrow| narrow.id < standard::WIDE).collect();
        definitions.sort_by_key(|definition| definition.id);
        definitions.into_iter().chain(self.wide()).for_each(|definition| definition.encode(bytes));
    }
}

impl BitOrAssign for TypesUsed {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The records of one file.
#[derive(Default)]
pub(crate) struct Encoder {
    pub(crate) bytes: Vec<u8>,
    pub(crate) types: TypesUsed,
    ticks: u64,
}

impl Encoder {
    /// Appends a record in the narrowest type that holds it. `cells` are in the order of `standard.txt`.
    #[inline]
    pub(crate) fn put(&mut self, kind: Kind, cells: &[Cell<'_>]) {
        let start = self.bytes.len();
        for definition in standard::of(kind) {
            if encode(definition, cells, &mut self.bytes) {
                self.types.0 |= definition.id.checked_sub(standard::WIDE).map_or(0, |bit| 1 << bit);
                return;
            }
            self.bytes.truncate(start);
        }
        unreachable!("the wide type of {kind:?} holds any values");
    }

    #[inline]
    pub(crate) fn put_numbers<const N: usize>(&mut self, kind: Kind, numbers: [u64; N]) {
        self.put(kind, &numbers.map(Cell::Number));
    }

    /// Moves the file's clock on, and returns the `time` field of the record that must follow.
    #[inline]
    pub(crate) fn step_to(&mut self, ticks: u64) -> u64 {
        if ticks - self.ticks > u16::MAX.into() {
            self.jump_to(ticks);
        }
        ticks - std::mem::replace(&mut self.ticks, ticks)
    }

    /// Moves the file's clock on with a record of its own.
    #[inline]
    pub(crate) fn jump_to(&mut self, ticks: u64) {
        if ticks > self.ticks {
            self.put_numbers(Kind::AddTime, [ticks - self.ticks]);
            self.ticks = ticks;
        }
    }
}

/// Says whether every value fitted.
#[inline(always)]
pub(super) fn encode(definition: &Definition, cells: &[Cell<'_>], bytes: &mut Vec<u8>) -> bool {
    bytes.push(definition.id);
    let mut next = 0;
    for item in &definition.items {
        let fitted = match (item, cells[next]) {
            (Item::Field { scalar, .. }, Cell::Number(value)) => scalar.write(value, bytes),
            (Item::Field { scalar, .. }, Cell::Column(values)) => {
                values.iter().all(|&value| scalar.write(value, bytes))
            }
            (Item::Field { .. }, Cell::Text(text)) => {
                bytes.extend_from_slice(text.as_bytes());
                true
            }
            (Item::Array { count, .. }, first) => count.write(first.len() as u64, bytes),
        };
        if !fitted {
            return false;
        }
        next += usize::from(matches!(item, Item::Field { .. }));
    }
    debug_assert_eq!(next, cells.len(), "{}", definition.name);
    true
}
