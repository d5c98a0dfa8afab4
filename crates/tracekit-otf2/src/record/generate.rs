//! Proptest strategies for every field, from which `records!` derives those of the records.

use std::fmt::Debug;

use proptest::prelude::*;

use super::wire::Encoding;
use super::{Few, Fixed, IdMap, Text, Typed};

/// Whether records have the fields that later versions appended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Age {
    Oldest,
    Newest,
}

pub trait Generate: Clone + Debug + 'static {
    fn strategy(age: Age) -> BoxedStrategy<Self>;
}

/// Every size of compressed integer is as likely as any other, and the extremes are common.
macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Generate for $type {
            fn strategy(_: Age) -> BoxedStrategy<Self> {
                let sized = (any::<Self>(), 0..Self::BITS).prop_map(|(bits, shift)| bits >> shift);
                prop_oneof![4 => sized, 1 => prop::sample::select(vec![0, !0, !1, Self::MIN, Self::MAX])].boxed()
            }
        }
    )*};
}

integers!(u8, u32, u64, i64);

impl Generate for Fixed {
    fn strategy(age: Age) -> BoxedStrategy<Self> {
        u64::strategy(age).prop_map(Self).boxed()
    }
}

impl Generate for Text {
    fn strategy(_: Age) -> BoxedStrategy<Self> {
        prop::collection::vec(1..=u8::MAX, 0..300).prop_map(Self).boxed()
    }
}

impl Generate for Typed {
    fn strategy(age: Age) -> BoxedStrategy<Self> {
        let value = |(value_type, bits): (u8, u64)| {
            let bytes = match Encoding::of(value_type) {
                Encoding::Fixed(size) => size,
                Encoding::Unsigned32 | Encoding::Signed32 => 4,
                Encoding::Unsigned64 | Encoding::Signed64 => 8,
            };
            Self { value_type, bits: bits & u64::MAX >> (64 - 8 * bytes) }
        };
        (1..=super::codes::value_type::LOCATION_GROUP, u64::strategy(age)).prop_map(value).boxed()
    }
}

impl Generate for IdMap {
    fn strategy(age: Age) -> BoxedStrategy<Self> {
        let dense = prop::collection::vec(u64::strategy(age), 1..80);
        let sparse = prop::collection::btree_map(u64::strategy(age), u64::strategy(age), 1..40);
        prop_oneof![dense.prop_map(Self::Dense), sparse.prop_map(|pairs| Self::Sparse(pairs.into_iter().collect()))]
            .boxed()
    }
}

impl<T: Generate> Generate for Option<T> {
    fn strategy(age: Age) -> BoxedStrategy<Self> {
        T::strategy(age).prop_map(move |field| (age == Age::Newest).then_some(field)).boxed()
    }
}

impl<A: Generate, B: Generate> Generate for (A, B) {
    fn strategy(age: Age) -> BoxedStrategy<Self> {
        (A::strategy(age), B::strategy(age)).boxed()
    }
}

/// Long enough that some records need the long form of the length.
impl<T: Generate> Generate for Vec<T> {
    fn strategy(age: Age) -> BoxedStrategy<Self> {
        prop::collection::vec(T::strategy(age), 0..70).boxed()
    }
}

impl<T: Generate> Generate for Few<T> {
    fn strategy(age: Age) -> BoxedStrategy<Self> {
        Vec::strategy(age).prop_map(Self::from_vec).boxed()
    }
}
