//! The definitions of record types, and where they put each field.

use std::sync::Arc;

use super::{Field, Kind, standard};

/// The type byte of a definition.
pub(super) const DEFINITION: u8 = 0;
const ARRAY: u8 = 0xFE;

/// The type of a field. The discriminant is its code in a definition.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[repr(u8)]
pub(super) enum Scalar {
    Char = 0xED,
    U8 = 0xEE,
    U16 = 0xEF,
    U32 = 0xF0,
    U64 = 0xF1,
    I32 = 0xF4,
    I64 = 0xF5,
    Counter = 0xF9,
    F64 = 0xFB,
}

impl Scalar {
    pub(super) const ALL: [Self; 9] =
        [Self::Char, Self::U8, Self::U16, Self::U32, Self::U64, Self::I32, Self::I64, Self::Counter, Self::F64];

    #[inline]
    pub(super) fn size(self) -> usize {
        match self {
            Self::Char | Self::U8 => 1,
            Self::U16 => 2,
            Self::U32 | Self::I32 => 4,
            Self::U64 | Self::I64 | Self::Counter | Self::F64 => 8,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Item {
    Field {
        scalar: Scalar,
        name: String,
        reference: String,
    },
    /// The next `fields` items are stored as an element count, then column by column.
    Array {
        count: Scalar,
        fields: u8,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Definition {
    pub(super) id: u8,
    pub(super) name: String,
    pub(super) items: Vec<Item>,
}

/// Why bytes do not make a record.
pub(super) enum Fault {
    /// The record has at least this many bytes after its type.
    Short(u64),
    Malformed(String),
}

/// Takes the parts of a definition from the front of its bytes.
struct Parts<'a> {
    bytes: &'a [u8],
    taken: usize,
}

impl Parts<'_> {
    fn take(&mut self, length: usize) -> Result<&[u8], Fault> {
        self.taken += length;
        self.bytes.get(self.taken - length..self.taken).ok_or(Fault::Short(self.taken as u64))
    }

    fn byte(&mut self) -> Result<u8, Fault> {
        Ok(self.take(1)?[0])
    }

    fn name(&mut self) -> Result<String, Fault> {
        let length = self.byte()?;
        Ok(String::from_utf8_lossy(self.take(length.into())?).into_owned())
    }

    fn item(&mut self) -> Result<Item, Fault> {
        let scalar = |code: u8| {
            let known = Scalar::ALL.into_iter().find(|&scalar| scalar as u8 == code);
            known.ok_or_else(|| Fault::Malformed(format!("a field has the unknown type {code:#04x}")))
        };
        Ok(match self.byte()? {
            ARRAY => Item::Array { count: scalar(self.byte()?)?, fields: self.byte()? },
            code => Item::Field { scalar: scalar(code)?, name: self.name()?, reference: self.name()? },
        })
    }
}

impl Definition {
    /// Reads what follows the type byte, and returns its length too.
    pub(super) fn decode(bytes: &[u8]) -> Result<(Self, usize), Fault> {
        let mut parts = Parts { bytes, taken: 0 };
        let (id, name) = (parts.byte()?, parts.name()?);
        let items = (0..parts.byte()?).map(|_| parts.item()).collect::<Result<_, _>>()?;
        Ok((Self { id, name, items }, parts.taken))
    }

    pub(super) fn encode(&self, bytes: &mut Vec<u8>) {
        let put_name = |name: &str, bytes: &mut Vec<u8>| {
            bytes.push(name.len() as u8);
            bytes.extend(name.bytes());
        };
        bytes.extend([DEFINITION, self.id]);
        put_name(&self.name, bytes);
        bytes.push(self.items.len() as u8);
        for item in &self.items {
            match item {
                Item::Array { count, fields } => bytes.extend([ARRAY, *count as u8, *fields]),
                Item::Field { scalar, name, reference } => {
                    bytes.push(*scalar as u8);
                    put_name(name, bytes);
                    put_name(reference, bytes);
                }
            }
        }
    }
}

/// An array, and the fixed fields between it and the array before.
#[derive(Clone, Copy, Debug)]
struct Array {
    fixed_before: usize,
    count: Scalar,
    element_size: usize,
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    scalar: Scalar,
    /// How many bits it is short of 64.
    spare_bits: u8,
    is_column: bool,
    arrays_before: u8,
    /// From the end of the array before. For a column, the size of one element of the columns before it.
    offset: u16,
}

/// A definition, arranged for decoding. Methods take a record's bytes after its type, and may be given more.
#[derive(Debug)]
pub(super) struct Layout {
    pub(super) kind: Kind,
    pub(super) name: String,
    arrays: Vec<Array>,
    fixed_after: usize,
    slots: [Option<Slot>; Field::COUNT],
}

impl Layout {
    fn empty(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.to_owned(), arrays: Vec::new(), fixed_after: 0, slots: [None; Field::COUNT] }
    }

    fn of(definition: &Definition) -> Result<Self, Fault> {
        let mut layout = Self::empty(Kind::Other, &definition.name);
        let mut items = definition.items.iter();
        while let Some(item) = items.next() {
            match *item {
                Item::Field { scalar, ref name, .. } => {
                    layout.place(name, scalar, false, layout.fixed_after);
                    layout.fixed_after += scalar.size();
                }
                Item::Array { count, fields } => {
                    let mut element_size = 0;
                    for _ in 0..fields {
                        let Some(Item::Field { scalar, name, .. }) = items.next() else {
                            return Err(Fault::Malformed(format!("an array of {} lacks fields", definition.name)));
                        };
                        layout.place(name, *scalar, true, element_size);
                        element_size += scalar.size();
                    }
                    let fixed_before = std::mem::take(&mut layout.fixed_after);
                    layout.arrays.push(Array { fixed_before, count, element_size });
                }
            }
        }
        Ok(layout)
    }

    fn place(&mut self, name: &str, scalar: Scalar, is_column: bool, offset: usize) {
        if let Some(field) = Field::from_name(name) {
            let (arrays_before, offset) = (self.arrays.len() as u8, offset as u16);
            let spare_bits = 64 - 8 * scalar.size() as u8;
            self.slots[field as usize].get_or_insert(Slot { scalar, spare_bits, is_column, arrays_before, offset });
        }
    }

    /// Whether it has every field that tracekit uses in records of that kind, whatever their order and width.
    fn serves_as(&self, kind: Kind) -> bool {
        let shape = |slot: &Option<Slot>| slot.map(|slot| slot.is_column);
        Self::of(&standard::of(kind)[0]).is_ok_and(|standard| {
            standard
                .slots
                .iter()
                .zip(&self.slots)
                .all(|(needed, slot)| needed.is_none() || shape(needed) == shape(slot))
        })
    }

    #[inline(always)]
    pub(super) fn length(&self, bytes: &[u8]) -> Result<usize, Fault> {
        let arrays_end = if self.arrays.is_empty() { 0 } else { self.skip_arrays(self.arrays.len(), bytes)? };
        let length = arrays_end + self.fixed_after;
        if length <= bytes.len() { Ok(length) } else { Err(Fault::Short(length as u64)) }
    }

    fn skip_arrays(&self, arrays: usize, bytes: &[u8]) -> Result<usize, Fault> {
        self.arrays[..arrays].iter().try_fold(0, |start, array| {
            let data = start + array.fixed_before + array.count.size();
            let count = bytes.get(start + array.fixed_before..data).ok_or(Fault::Short(data as u64))?;
            let end = array.count.read(count).saturating_mul(array.element_size as u64).saturating_add(data as u64);
            if end <= bytes.len() as u64 { Ok(end as usize) } else { Err(Fault::Short(end)) }
        })
    }

    #[inline(always)]
    pub(super) fn scalar(&self, field: Field, bytes: &[u8]) -> Option<u64> {
        let slot = self.slots[field as usize].filter(|slot| !slot.is_column)?;
        let start =
            if slot.arrays_before == 0 { 0 } else { self.skip_arrays(slot.arrays_before.into(), bytes).ok()? };
        let bytes = &bytes[start + usize::from(slot.offset)..];
        // Shifting the bytes that follow out of one load saves a branch on the width, which is hard to predict.
        Some(match bytes.first_chunk() {
            Some(&eight) if slot.scalar != Scalar::I32 => u64::from_be_bytes(eight) >> slot.spare_bits,
            _ => slot.scalar.read(bytes),
        })
    }

    pub(super) fn column<'a>(&self, field: Field, bytes: &'a [u8]) -> Option<(Scalar, &'a [u8])> {
        let slot = self.slots[field as usize].filter(|slot| slot.is_column)?;
        let array = self.arrays[usize::from(slot.arrays_before)];
        let bytes = &bytes[self.skip_arrays(slot.arrays_before.into(), bytes).ok()? + array.fixed_before..];
        let count = array.count.read(bytes) as usize;
        let start = array.count.size() + count * usize::from(slot.offset);
        Some((slot.scalar, &bytes[start..start + count * slot.scalar.size()]))
    }
}

/// The record types defined so far, by id.
#[derive(Clone, Debug)]
pub(crate) struct Schema([Option<Arc<Layout>>; 256]);

impl Default for Schema {
    fn default() -> Self {
        let mut layouts = [const { None }; 256];
        layouts[usize::from(DEFINITION)] = Some(Arc::new(Layout::empty(Kind::Definition, "definition")));
        Self(layouts)
    }
}

impl Schema {
    pub(super) fn define(&mut self, definition: &Definition) -> Result<(), Fault> {
        if definition.id == DEFINITION {
            return Err(Fault::Malformed("a definition takes the id of definitions themselves".to_owned()));
        }
        let mut layout = Layout::of(definition)?;
        layout.kind = Kind::from_name(&definition.name).filter(|&kind| layout.serves_as(kind)).unwrap_or(Kind::Other);
        self.0[usize::from(definition.id)] = Some(Arc::new(layout));
        Ok(())
    }

    #[inline(always)]
    pub(super) fn layout(&self, id: u8) -> Option<&Layout> {
        self.0[usize::from(id)].as_deref()
    }
}
