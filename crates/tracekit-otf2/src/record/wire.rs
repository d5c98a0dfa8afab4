//! How fields are stored. A field's Rust type chooses its encoding.

use smallvec::SmallVec;

use super::codes::value_type;

/// The size byte of a compressed integer with every bit set, and the mark of a long record length.
const ALL_ONES: u8 = 0xFF;

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum ByteOrder {
    #[default]
    Little = 0x42,
    Big = 0x23,
}

impl ByteOrder {
    pub fn from_mark(mark: u8) -> Option<Self> {
        [Self::Little, Self::Big].into_iter().find(|&order| order as u8 == mark)
    }

    /// Converts the low `size` bytes of `value` between little-endian and this order.
    #[inline(always)]
    fn convert(self, value: u64, size: usize) -> u64 {
        match self {
            Self::Little => value,
            Self::Big => {
                std::hint::cold_path();
                value.swap_bytes().unbounded_shr(64 - 8 * size as u32)
            }
        }
    }
}

/// Why bytes could not be decoded. The caller knows the file and the place.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Fault {
    /// The bytes ran out.
    Short,
    Invalid,
}

pub type Decoded<T> = Result<T, Fault>;

#[derive(Clone, Copy, Debug)]
pub struct Decoder<'a> {
    /// Runs on past the current record, so that a short integer can be loaded as one word.
    rest: &'a [u8],
    /// How much of `rest` lies past the current record.
    beyond: usize,
    order: ByteOrder,
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { rest: bytes, beyond: 0, order }
    }

    /// What is left of the record, or of all the bytes.
    #[inline(always)]
    pub fn remaining(&self) -> &'a [u8] {
        &self.rest[..self.rest.len().saturating_sub(self.beyond)]
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Decoded<u8> {
        let (&byte, rest) = self.rest.split_first().ok_or(Fault::Short)?;
        self.rest = rest;
        Ok(byte)
    }

    /// An integer of `size` bytes, at most 8.
    #[inline(always)]
    pub fn fixed(&mut self, size: usize) -> Decoded<u64> {
        const MASKS: [u64; 9] = [0, !0 >> 56, !0 >> 48, !0 >> 40, !0 >> 32, !0 >> 24, !0 >> 16, !0 >> 8, !0];
        let word = match self.rest.first_chunk() {
            Some(&word) => u64::from_le_bytes(word),
            None => last_word(self.rest, size)?,
        };
        self.rest = &self.rest[size..];
        Ok(self.order.convert(word & MASKS[size], size))
    }

    #[inline(always)]
    fn compressed(&mut self, widest: u8) -> Decoded<u64> {
        match self.byte()? {
            size if size <= widest => self.fixed(size.into()),
            ALL_ONES => Ok(u64::MAX),
            _ => Err(Fault::Invalid),
        }
    }

    /// Splits off the fields of a record, given a position at its length.
    #[inline(always)]
    pub fn body(&mut self) -> Decoded<Self> {
        let length = match self.byte()? {
            ALL_ONES => usize::try_from(self.fixed(8)?).map_err(|_| Fault::Invalid)?,
            length => length.into(),
        };
        self.split(length)
    }

    /// Splits off the one compressed integer of a record that has no length.
    #[inline(always)]
    pub fn bare_body(&mut self) -> Decoded<Self> {
        match *self.rest.first().ok_or(Fault::Short)? {
            size @ ..=8 => self.split(1 + usize::from(size)),
            ALL_ONES => self.split(1),
            _ => Err(Fault::Invalid),
        }
    }

    #[inline(always)]
    fn split(&mut self, length: usize) -> Decoded<Self> {
        let after = self.rest.get(length..).ok_or(Fault::Short)?;
        let body = Self { beyond: after.len(), ..*self };
        self.rest = after;
        Ok(body)
    }

    /// Decodes fields that must end within the record.
    #[inline(always)]
    pub fn fields<T: Field>(&mut self) -> Decoded<T> {
        T::decode(self).ok().filter(|_| self.rest.len() >= self.beyond).ok_or(Fault::Invalid)
    }

    /// Every item takes a byte at least, which bounds the allocation by the record's size.
    #[inline(always)]
    fn repeat<T: Field, C: Default + Extend<T>>(&mut self, count: u64) -> Decoded<C> {
        if count > self.remaining().len() as u64 {
            return Err(Fault::Invalid);
        }
        let mut items = C::default();
        for _ in 0..count {
            items.extend([T::decode(self)?]);
        }
        Ok(items)
    }
}

#[cold]
fn last_word(bytes: &[u8], size: usize) -> Decoded<u64> {
    let mut word = [0; 8];
    word[..size].copy_from_slice(bytes.get(..size).ok_or(Fault::Short)?);
    Ok(u64::from_le_bytes(word))
}

#[derive(Debug, Default)]
pub struct Encoder {
    pub bytes: Vec<u8>,
    pub order: ByteOrder,
}

impl Encoder {
    pub fn new(order: ByteOrder) -> Self {
        Self { bytes: Vec::new(), order }
    }

    /// An integer of `size` bytes, at most 8.
    #[inline(always)]
    pub fn fixed(&mut self, value: u64, size: usize) {
        let end = self.bytes.len() + size;
        self.bytes.extend_from_slice(&self.order.convert(value, size).to_le_bytes());
        self.bytes.truncate(end);
    }

    /// Replaces the 8 bytes at `offset`.
    pub fn patch(&mut self, offset: usize, value: u64) {
        self.bytes[offset..offset + 8].copy_from_slice(&self.order.convert(value, 8).to_le_bytes());
    }

    #[inline(always)]
    fn compressed(&mut self, value: u64, all_ones: bool) {
        let size = significant_bytes(value, all_ones);
        self.bytes.push(if all_ones { ALL_ONES } else { size as u8 });
        self.fixed(value, size);
    }

    /// Writes a length and the fields that it counts. As in libotf2, the `estimate` chooses the length's form.
    #[inline(always)]
    pub fn body(&mut self, estimate: usize, fields: impl FnOnce(&mut Self)) {
        let start = self.bytes.len();
        let long = length_bytes(estimate) > 1;
        self.bytes.push(ALL_ONES);
        if long {
            self.fixed(0, 8);
        }
        fields(self);
        let length = self.bytes.len() - start - length_bytes(estimate);
        if long { self.patch(start + 1, length as u64) } else { self.bytes[start] = length as u8 }
    }
}

/// The size of the length of a record whose fields are estimated at `estimate` bytes.
#[inline(always)]
pub fn length_bytes(estimate: usize) -> usize {
    if estimate < ALL_ONES.into() { 1 } else { 9 }
}

#[inline(always)]
fn significant_bytes(value: u64, all_ones: bool) -> usize {
    if all_ones { 0 } else { 8 - value.leading_zeros() as usize / 8 }
}

/// How libotf2 estimates a compressed integer before writing it. Estimates decide where chunks end.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Sizing {
    /// In event and marker files.
    WorstCase,
    /// In definition files.
    Actual,
}

pub trait Field: Sized {
    fn decode(from: &mut Decoder<'_>) -> Decoded<Self>;

    fn encode(&self, to: &mut Encoder);

    /// Never less than what `encode` writes.
    fn estimate(&self, sizing: Sizing) -> usize;
}

impl Field for u8 {
    #[inline(always)]
    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        from.byte()
    }

    #[inline(always)]
    fn encode(&self, to: &mut Encoder) {
        to.bytes.push(*self);
    }

    #[inline(always)]
    fn estimate(&self, _: Sizing) -> usize {
        1
    }
}

macro_rules! compressed {
    ($($type:ty as $bits:ty, all ones in one byte: $short:literal;)*) => {$(
        impl Field for $type {
            #[inline(always)]
            fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
                from.compressed(size_of::<Self>() as u8).map(|bits| bits as Self)
            }

            #[inline(always)]
            fn encode(&self, to: &mut Encoder) {
                to.compressed((*self as $bits).into(), $short && *self == !0);
            }

            #[inline(always)]
            fn estimate(&self, sizing: Sizing) -> usize {
                1 + match sizing {
                    Sizing::WorstCase => size_of::<Self>(),
                    Sizing::Actual => significant_bytes((*self as $bits).into(), $short && *self == !0),
                }
            }
        }
    )*};
}

compressed! {
    u32 as u32, all ones in one byte: true;
    u64 as u64, all ones in one byte: true;
    i32 as u32, all ones in one byte: false;
    i64 as u64, all ones in one byte: false;
}

/// An integer of `SIZE` bytes: a time in ticks, or the bits of a double.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fixed<const SIZE: usize = 8>(pub u64);

impl<const SIZE: usize> Field for Fixed<SIZE> {
    #[inline(always)]
    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        from.fixed(SIZE).map(Self)
    }

    #[inline(always)]
    fn encode(&self, to: &mut Encoder) {
        to.fixed(self.0, SIZE);
    }

    #[inline(always)]
    fn estimate(&self, _: Sizing) -> usize {
        SIZE
    }
}

/// Bytes up to a NUL, in no declared character set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text(pub Vec<u8>);

impl Field for Text {
    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let (text, rest) = from.rest.split_at(memchr::memchr(0, from.remaining()).ok_or(Fault::Short)?);
        from.rest = &rest[1..];
        Ok(Self(text.to_vec()))
    }

    fn encode(&self, to: &mut Encoder) {
        to.bytes.extend_from_slice(&self.0);
        to.bytes.push(0);
    }

    fn estimate(&self, _: Sizing) -> usize {
        self.0.len() + 1
    }
}

/// A value after the [`value_type`] that chooses its encoding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Typed {
    pub value_type: u8,
    pub bits: u64,
}

pub enum Encoding {
    Fixed(usize),
    Unsigned32,
    Signed32,
    Unsigned64,
    Signed64,
}

impl Encoding {
    pub fn of(type_id: u8) -> Self {
        use value_type::*;
        match type_id {
            UINT8 | INT8 => Self::Fixed(1),
            UINT16 | INT16 => Self::Fixed(2),
            FLOAT => Self::Fixed(4),
            DOUBLE => Self::Fixed(8),
            INT32 => Self::Signed32,
            INT64 => Self::Signed64,
            LOCATION => Self::Unsigned64,
            UINT32 | STRING..=LOCATION_GROUP => Self::Unsigned32,
            _ => Self::Unsigned64,
        }
    }
}

impl Field for Typed {
    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let value_type = from.byte()?;
        let bits = match Encoding::of(value_type) {
            Encoding::Fixed(size) => from.fixed(size)?,
            Encoding::Unsigned32 | Encoding::Signed32 => u32::decode(from)?.into(),
            Encoding::Unsigned64 | Encoding::Signed64 => u64::decode(from)?,
        };
        Ok(Self { value_type, bits })
    }

    fn encode(&self, to: &mut Encoder) {
        self.value_type.encode(to);
        match Encoding::of(self.value_type) {
            Encoding::Fixed(size) => to.fixed(self.bits, size),
            Encoding::Unsigned32 => (self.bits as u32).encode(to),
            Encoding::Signed32 => (self.bits as i32).encode(to),
            Encoding::Unsigned64 => self.bits.encode(to),
            Encoding::Signed64 => (self.bits as i64).encode(to),
        }
    }

    fn estimate(&self, _: Sizing) -> usize {
        1 + 9
    }
}

/// A field that a later version appended. It is there if the record has bytes left.
impl<T: Field> Field for Option<T> {
    #[inline(always)]
    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        if from.remaining().is_empty() { Ok(None) } else { T::decode(from).map(Some) }
    }

    fn encode(&self, to: &mut Encoder) {
        self.iter().for_each(|field| field.encode(to));
    }

    fn estimate(&self, sizing: Sizing) -> usize {
        self.as_ref().map_or(0, |field| field.estimate(sizing))
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    #[inline(always)]
    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        Ok((A::decode(from)?, B::decode(from)?))
    }

    #[inline(always)]
    fn encode(&self, to: &mut Encoder) {
        self.0.encode(to);
        self.1.encode(to);
    }

    #[inline(always)]
    fn estimate(&self, sizing: Sizing) -> usize {
        self.0.estimate(sizing) + self.1.estimate(sizing)
    }
}

/// Up to 255 items, after a count of one byte. A `Vec` has a compressed count instead.
pub type Few<T> = SmallVec<[T; 8]>;

macro_rules! counted {
    ($($list:ident by $count:ty;)*) => {$(
        impl<T: Field> Field for $list<T> {
            #[inline(always)]
            fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
                let count = <$count>::decode(from)?;
                from.repeat::<T, _>(count.into())
            }

            #[inline(always)]
            fn encode(&self, to: &mut Encoder) {
                (self.len() as $count).encode(to);
                self.iter().for_each(|item| item.encode(to));
            }

            #[inline(always)]
            fn estimate(&self, sizing: Sizing) -> usize {
                (self.len() as $count).estimate(sizing) + self.iter().map(|item| item.estimate(sizing)).sum::<usize>()
            }
        }
    )*};
}

counted! {
    Few by u8;
    Vec by u32;
}

/// From a location's own ids to global ones.
#[derive(Clone, Debug, PartialEq)]
pub enum IdMap {
    Dense(Vec<u64>),
    Sparse(Vec<(u64, u64)>),
}

impl Field for IdMap {
    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        match <(u64, u8)>::decode(from)? {
            (count, 0) => from.repeat::<u64, _>(count).map(Self::Dense),
            (count, 1) => from.repeat::<(u64, u64), _>(count).map(Self::Sparse),
            _ => Err(Fault::Invalid),
        }
    }

    fn encode(&self, to: &mut Encoder) {
        match self {
            Self::Dense(ids) => {
                (ids.len() as u64, 0_u8).encode(to);
                ids.iter().for_each(|id| id.encode(to));
            }
            Self::Sparse(pairs) => {
                (pairs.len() as u64, 1_u8).encode(to);
                pairs.iter().for_each(|pair| pair.encode(to));
            }
        }
    }

    fn estimate(&self, sizing: Sizing) -> usize {
        1 + match self {
            Self::Dense(ids) => ids.estimate(sizing),
            Self::Sparse(pairs) => pairs.estimate(sizing),
        }
    }
}
