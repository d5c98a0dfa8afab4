//! Native records. A trace defines its own record types, so records are decoded by those definitions, and their
//! fields are found by name.

mod encode;
mod names;
mod schema;
mod standard;
mod stream;
#[cfg(test)]
mod tests;

use byteorder::{BigEndian, ByteOrder};
pub(crate) use encode::{Cell, Encoder, TypesUsed};
pub(crate) use names::{Field, Kind};
pub(crate) use schema::Schema;
use schema::{Layout, Scalar};
pub(crate) use stream::Stream;

/// How an index begins. Seven more bytes of header follow.
pub(crate) const MAGIC: &[u8] = b"STF@";
pub(crate) const HEADER: &[u8] = b"STF@\0\0\0\0\0\0\x14";

/// The values of `filetype` in a file declaration.
pub(crate) mod filetype {
    pub(crate) const DATA: u64 = 0;
    pub(crate) const ANCHORS: u64 = 1;
    pub(crate) const DECLARATIONS: u64 = 2;
}

/// The bits that say what a data file holds.
pub(crate) mod category {
    pub(crate) const FUNCTIONS: u64 = 4;
    pub(crate) const MESSAGES: u64 = 128;
    pub(crate) const COLLECTIVES: u64 = 256;
    pub(crate) const STATISTICS: u64 = 16384;
}

/// The values of `type` in a counter definition, as tracekit takes them. No sample has a counter.
pub(crate) mod counter_type {
    pub(crate) const FLOAT: u64 = 1;
    pub(crate) const INTEGER: u64 = 2;
}

/// The texts of `info` and `comment` records in which tracekit keeps what STF has no record for.
pub(crate) mod remark {
    pub(crate) const PREFIX: &str = "tracekit: ";
    /// Says that the sizes of collectives are the model's payloads.
    pub(crate) const BUFFER_SIZES: &str = "sizes buffers";
    /// Begins a comment that numbers, from 0, an earlier `MPI_Irecv` of its thread that gets no receive.
    pub(crate) const NO_POST: &str = "tracekit: no receive for MPI_Irecv ";
}

/// A view of one whole record.
///
/// A record of a known [`Kind`] has every [`Field`] of that kind's standard definition. Numbers come as 64 bits:
/// signed ones extended, and floats as their bits.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    layout: &'a Layout,
    /// From the type byte on, and perhaps past the record's end.
    bytes: &'a [u8],
    length: usize,
    /// Where it begins in its file.
    pub(crate) offset: u64,
    /// The file's running clock, after this record's step.
    pub(crate) ticks: u64,
}

impl<'a> Record<'a> {
    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        self.layout.kind
    }

    /// As in the file.
    pub(crate) fn bytes(&self) -> &'a [u8] {
        &self.bytes[..self.length]
    }

    pub(crate) fn name(&self) -> &'a str {
        &self.layout.name
    }

    /// Whether its name is known, but its definition lacks fields that tracekit needs.
    pub(crate) fn lacks_fields(&self) -> bool {
        self.kind() == Kind::Other && Kind::from_name(self.name()).is_some()
    }

    #[inline(always)]
    pub(crate) fn get(&self, field: Field) -> u64 {
        self.find(field).unwrap_or(0)
    }

    /// A field outside the arrays, if the record has it.
    #[inline(always)]
    pub(crate) fn find(&self, field: Field) -> Option<u64> {
        self.layout.scalar(field, &self.bytes[1..])
    }

    /// The values of a field of an array.
    pub(crate) fn column(&self, field: Field) -> impl ExactSizeIterator<Item = u64> + Clone + use<'a> {
        let (scalar, bytes) = self.layout.column(field, &self.bytes[1..]).unwrap_or((Scalar::U8, &[]));
        bytes.chunks_exact(scalar.size()).map(move |bytes| scalar.read(bytes))
    }

    pub(crate) fn text(&self, field: Field) -> &'a [u8] {
        self.layout.column(field, &self.bytes[1..]).map_or(&[], |(_, bytes)| bytes)
    }

    /// The (first, last, stride) of each range of willies.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = (u64, u64, i64)> + use<'a> {
        let bounds = self.column(Field::First).zip(self.column(Field::Last));
        bounds.zip(self.column(Field::Stride)).map(|((first, last), stride)| (first, last, stride as i64))
    }
}

impl Scalar {
    #[inline(always)]
    fn read(self, bytes: &[u8]) -> u64 {
        match self {
            Self::Char | Self::U8 => bytes[0].into(),
            Self::U16 => BigEndian::read_u16(bytes).into(),
            Self::U32 => BigEndian::read_u32(bytes).into(),
            Self::I32 => i64::from(BigEndian::read_i32(bytes)) as u64,
            Self::U64 | Self::I64 | Self::F64 | Self::Counter => BigEndian::read_u64(bytes),
        }
    }

    /// Appends the value, and says whether it fitted.
    #[inline(always)]
    fn write(self, value: u64, bytes: &mut Vec<u8>) -> bool {
        match self {
            Self::Char | Self::U8 => u8::try_from(value).map(|value| bytes.push(value)).is_ok(),
            Self::U16 => u16::try_from(value).map(|value| bytes.extend(value.to_be_bytes())).is_ok(),
            Self::U32 => u32::try_from(value).map(|value| bytes.extend(value.to_be_bytes())).is_ok(),
            Self::I32 => i32::try_from(value as i64).map(|value| bytes.extend(value.to_be_bytes())).is_ok(),
            Self::U64 | Self::I64 | Self::F64 | Self::Counter => {
                bytes.extend(value.to_be_bytes());
                true
            }
        }
    }
}
