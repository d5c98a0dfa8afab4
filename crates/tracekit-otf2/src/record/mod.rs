//! OTF2's own records. Each is described once, and its decoder, encoder and test strategy follow from that.

mod anchor;
pub mod codes;
pub mod definitions;
pub mod events;
#[cfg(test)]
pub mod generate;
#[cfg(test)]
mod tests;
mod wire;

pub use anchor::Anchor;
pub use wire::{
    ByteOrder, Decoded, Decoder, Encoder, Fault, Few, Field, Fixed, IdMap, Sizing, Text, Typed, length_bytes,
};

/// A reference to nothing, and the root of a collective that has none.
pub const UNDEFINED: u32 = u32::MAX;

// Ids that structure a file. They have no length.
pub const END_OF_CHUNK: u8 = 0;
pub const END_OF_BUFFER: u8 = 1;
pub const END_OF_FILE: u8 = 2;
pub const CHUNK_HEADER: u8 = 3;
/// Only in event files.
pub const TIMESTAMP: u8 = 5;

pub const CHUNK_HEADER_BYTES: usize = 18;
pub const TIMESTAMP_BYTES: usize = 9;

/// What can be written as one record.
pub trait Encode {
    fn id(&self) -> u8;

    /// Whether a length follows the id. Without one, the fields are a single compressed integer.
    fn has_length(&self) -> bool;

    fn estimate_fields(&self, sizing: Sizing) -> usize;

    fn encode_fields(&self, to: &mut Encoder);

    /// The room that libotf2 wants in a chunk before it writes the record.
    #[inline(always)]
    fn room(&self, sizing: Sizing) -> usize {
        let fields = self.estimate_fields(sizing);
        1 + fields + if self.has_length() { length_bytes(fields) } else { 0 }
    }

    #[inline(always)]
    fn write(&self, sizing: Sizing, to: &mut Encoder) {
        to.bytes.push(self.id());
        if self.has_length() {
            to.body(self.estimate_fields(sizing), |to| self.encode_fields(to));
        } else {
            self.encode_fields(to);
        }
    }
}

/// One kind of record.
pub trait Record: Field {
    const ID: u8;
    const HAS_LENGTH: bool;

    /// Reads the record that follows its id, and skips any fields that later versions add.
    #[inline(always)]
    fn read(from: &mut Decoder<'_>) -> Decoded<Self> {
        if Self::HAS_LENGTH { from.body()?.fields() } else { Self::decode(from) }
    }
}

impl<R: Record> Encode for R {
    #[inline(always)]
    fn id(&self) -> u8 {
        R::ID
    }

    #[inline(always)]
    fn has_length(&self) -> bool {
        R::HAS_LENGTH
    }

    #[inline(always)]
    fn estimate_fields(&self, sizing: Sizing) -> usize {
        self.estimate(sizing)
    }

    #[inline(always)]
    fn encode_fields(&self, to: &mut Encoder) {
        self.encode(to);
    }
}

/// Any record of one kind of file.
pub trait Family: Encode + Sized {
    const SIZING: Sizing;

    /// The record's name, if this version knows it.
    fn name(id: u8) -> Option<&'static str>;

    /// Splits off the fields of the record that follows `id`.
    fn body<'a>(id: u8, from: &mut Decoder<'a>) -> Decoded<Decoder<'a>>;

    /// Decodes the fields that this version knows, and leaves the others in `body`.
    fn decode(id: u8, body: &mut Decoder<'_>) -> Decoded<Self>;
}

/// A record without loss.
#[derive(Clone, Debug, PartialEq)]
pub struct Whole<'a, F> {
    pub known: F,
    /// Fields of a later version: all of them, if the record is unknown.
    pub unknown: &'a [u8],
}

impl<'a, F: Family> Whole<'a, F> {
    pub fn decode(id: u8, mut body: Decoder<'a>) -> Decoded<Self> {
        Ok(Self { known: F::decode(id, &mut body)?, unknown: body.remaining() })
    }
}

impl<F: Family> Encode for Whole<'_, F> {
    fn id(&self) -> u8 {
        self.known.id()
    }

    fn has_length(&self) -> bool {
        self.known.has_length()
    }

    fn estimate_fields(&self, sizing: Sizing) -> usize {
        self.known.estimate_fields(sizing) + self.unknown.len()
    }

    fn encode_fields(&self, to: &mut Encoder) {
        self.known.encode_fields(to);
        to.bytes.extend_from_slice(self.unknown);
    }
}

/// Defines a struct for each record, and a [`Family`] of them all. `bare` marks a record without a length.
macro_rules! records {
    (@has_length) => { true };
    (@has_length bare) => { false };
    (
        $(#[$doc:meta])*
        $family:ident, sized by $sizing:ident;
        $($id:literal $name:ident $($bare:ident)? { $($field:ident: $type:ty),* $(,)? })*
    ) => {
        $(
            #[derive(Clone, Debug, PartialEq)]
            pub struct $name {
                $(pub $field: $type,)*
            }

            // A record without fields uses none of the arguments.
            #[allow(unused_variables)]
            impl $crate::record::Field for $name {
                #[inline(always)]
                fn decode(from: &mut $crate::record::Decoder<'_>) -> $crate::record::Decoded<Self> {
                    Ok(Self { $($field: $crate::record::Field::decode(from)?,)* })
                }

                #[inline(always)]
                fn encode(&self, to: &mut $crate::record::Encoder) {
                    $($crate::record::Field::encode(&self.$field, to);)*
                }

                #[inline(always)]
                fn estimate(&self, sizing: $crate::record::Sizing) -> usize {
                    0 $(+ $crate::record::Field::estimate(&self.$field, sizing))*
                }
            }

            #[cfg(test)]
            impl From<$name> for $family {
                fn from(record: $name) -> Self {
                    Self::$name(record)
                }
            }

            impl $crate::record::Record for $name {
                const ID: u8 = $id;
                const HAS_LENGTH: bool = records!(@has_length $($bare)?);
            }
        )*

        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $family {
            $($name($name),)*
            Unknown(u8),
        }

        #[cfg(test)]
        impl $crate::record::generate::Generate for $family {
            fn strategy(age: $crate::record::generate::Age) -> proptest::strategy::BoxedStrategy<Self> {
                use proptest::strategy::{Just, Strategy, Union};
                Union::new([$(
                    (Just(()), $(<$type>::strategy(age),)*)
                        .prop_map(|((), $($field,)*)| Self::$name($name { $($field),* }))
                        .boxed(),
                )*])
                .boxed()
            }
        }

        impl $crate::record::Family for $family {
            const SIZING: $crate::record::Sizing = $crate::record::Sizing::$sizing;

            fn name(id: u8) -> Option<&'static str> {
                match id {
                    $($id => Some(stringify!($name)),)*
                    _ => None,
                }
            }

            #[inline(always)]
            fn body<'a>(
                id: u8,
                from: &mut $crate::record::Decoder<'a>,
            ) -> $crate::record::Decoded<$crate::record::Decoder<'a>> {
                match id {
                    $($id if !<$name as $crate::record::Record>::HAS_LENGTH => from.bare_body(),)*
                    _ => from.body(),
                }
            }

            fn decode(id: u8, body: &mut $crate::record::Decoder<'_>) -> $crate::record::Decoded<Self> {
                match id {
                    $($id => body.fields().map(Self::$name),)*
                    _ => Ok(Self::Unknown(id)),
                }
            }
        }

        impl $crate::record::Encode for $family {
            fn id(&self) -> u8 {
                match self {
                    $(Self::$name(_) => $id,)*
                    Self::Unknown(id) => *id,
                }
            }

            fn has_length(&self) -> bool {
                match self {
                    $(Self::$name(record) => record.has_length(),)*
                    Self::Unknown(_) => true,
                }
            }

            fn estimate_fields(&self, sizing: $crate::record::Sizing) -> usize {
                match self {
                    $(Self::$name(record) => record.estimate_fields(sizing),)*
                    Self::Unknown(_) => 0,
                }
            }

            fn encode_fields(&self, to: &mut $crate::record::Encoder) {
                match self {
                    $(Self::$name(record) => record.encode_fields(to),)*
                    Self::Unknown(_) => {}
                }
            }
        }
    };
}

use records;
