//! A table by id that is quick for the usual small ids, and small for the scattered ids of some producers.

use rustc_hash::FxHashMap;

#[derive(Debug)]
pub struct Lookup<T> {
    dense: Vec<Option<T>>,
    sparse: FxHashMap<u32, T>,
}

impl<T> Default for Lookup<T> {
    fn default() -> Self {
        Self { dense: Vec::new(), sparse: FxHashMap::default() }
    }
}

impl<T> Lookup<T> {
    #[inline(always)]
    pub fn get(&self, id: u32) -> Option<&T> {
        match self.dense.get(id as usize) {
            Some(entry) => entry.as_ref(),
            None if self.sparse.is_empty() => None,
            None => self.get_sparse(id),
        }
    }

    #[inline(never)]
    fn get_sparse(&self, id: u32) -> Option<&T> {
        self.sparse.get(&id)
    }
}

impl<T> From<Vec<(u32, T)>> for Lookup<T> {
    fn from(entries: Vec<(u32, T)>) -> Self {
        let (mut lookup, dense_below) = (Self::default(), entries.len() * 4 + 256);
        for (id, value) in entries {
            let index = id as usize;
            if index < dense_below {
                lookup.dense.resize_with(lookup.dense.len().max(index + 1), || None);
                lookup.dense[index] = Some(value);
            } else {
                lookup.sparse.insert(id, value);
            }
        }
        lookup
    }
}

impl<T> FromIterator<(u32, T)> for Lookup<T> {
    fn from_iter<I: IntoIterator<Item = (u32, T)>>(entries: I) -> Self {
        Vec::from_iter(entries).into()
    }
}
