//! What is known of each open request.

use rustc_hash::FxHashMap;

const SLOT_BITS: u32 = 4;

/// A map for a few requests that come and go all the time. Each has a slot, and goes to a hash map only if that is
/// taken. Against a hash map alone, that saves 3 to 4% of a replay or of a Parquet export.
pub struct ByRequest<T> {
    slots: [Option<(u64, T)>; 1 << SLOT_BITS],
    crowded_out: FxHashMap<u64, T>,
    count: usize,
}

impl<T: Copy> Default for ByRequest<T> {
    fn default() -> Self {
        Self { slots: [None; 1 << SLOT_BITS], crowded_out: FxHashMap::default(), count: 0 }
    }
}

/// Tracers number requests or record their addresses. Fibonacci hashing spreads both.
#[inline(always)]
fn slot_of(request: u64) -> usize {
    (request.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SLOT_BITS)) as usize
}

impl<T: Copy> ByRequest<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Returns what the request had before.
    #[inline(always)]
    pub fn insert(&mut self, request: u64, value: T) -> Option<T> {
        let replaced = self.remove(request);
        self.count += 1;
        match &mut self.slots[slot_of(request)] {
            free @ None => *free = Some((request, value)),
            Some(_) => self.crowd_out(request, value),
        }
        replaced
    }

    #[inline(always)]
    pub fn remove(&mut self, request: u64) -> Option<T> {
        let removed = match self.slots[slot_of(request)].take_if(|&mut (owner, _)| owner == request) {
            Some((_, value)) => value,
            None if self.crowded_out.is_empty() => return None,
            None => self.remove_crowded_out(request)?,
        };
        self.count -= 1;
        Some(removed)
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, request: u64) -> Option<&mut T> {
        match &mut self.slots[slot_of(request)] {
            Some((owner, value)) if *owner == request => Some(value),
            _ => self.crowded_out.get_mut(&request),
        }
    }

    /// In no order.
    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, T)> {
        let crowded_out = self.crowded_out.iter().map(|(&request, &value)| (request, value));
        self.slots.iter().flatten().copied().chain(crowded_out)
    }

    #[inline(never)]
    fn crowd_out(&mut self, request: u64, value: T) {
        self.crowded_out.insert(request, value);
    }

    #[inline(never)]
    fn remove_crowded_out(&mut self, request: u64) -> Option<T> {
        self.crowded_out.remove(&request)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use tracekit_testkit::proptest_config;

    use super::*;

    proptest! {
        #![proptest_config(proptest_config(64))]

        #[test]
        fn it_answers_as_a_plain_map_does(steps in prop::collection::vec((0..3, 0..40_u64), 0..300)) {
            let (mut ours, mut plain) = (ByRequest::default(), BTreeMap::new());
            for (value, (action, request)) in steps.into_iter().enumerate() {
                match action {
                    0 => prop_assert_eq!(ours.insert(request, value), plain.insert(request, value)),
                    1 => prop_assert_eq!(ours.remove(request), plain.remove(&request)),
                    _ => prop_assert_eq!(ours.get_mut(request), plain.get_mut(&request)),
                }
                prop_assert_eq!(ours.is_empty(), plain.is_empty());
                prop_assert_eq!(ours.iter().count(), plain.len());
            }
            prop_assert_eq!(ours.iter().collect::<BTreeMap<_, _>>(), plain);
        }
    }
}
