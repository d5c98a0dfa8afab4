//! The `:type:value` texts that rows refer to, so that the most frequent pairs are formatted only once.

use rustc_hash::FxHashMap;

use crate::extrae;

/// Index into [`Texts::all`].
pub(super) type TextId = u32;

pub(super) const NO_TEXT: TextId = 0;
pub(super) const APPLICATION_BEGINS: TextId = 1;
pub(super) const APPLICATION_ENDS: TextId = 2;
pub(super) const FLUSH_BEGINS: TextId = 3;
pub(super) const FLUSH_ENDS: TextId = 4;
pub(super) const TRACING_ON: TextId = 5;
pub(super) const TRACING_OFF: TextId = 6;
pub(super) const FORK: TextId = 7;
pub(super) const JOIN: TextId = 8;

/// Any one pair fits.
pub(super) const MOST_BYTES: usize = 32;

pub(super) struct Texts {
    pub(super) all: Vec<String>,
    ids: FxHashMap<String, TextId>,
}

impl Texts {
    /// With the texts that the constants stand for.
    pub(super) fn new() -> Self {
        let mut texts = Self { all: Vec::new(), ids: FxHashMap::default() };
        texts.add(String::new());
        let switches = [extrae::APPLICATION, extrae::FLUSH, extrae::TRACING].map(|event_type| (event_type, 1));
        for (event_type, on) in switches.into_iter().chain([(extrae::OPENMP_PARALLEL, extrae::PARALLEL_REGION)]) {
            texts.add(format!(":{event_type}:{on}"));
            texts.add(format!(":{event_type}:0"));
        }
        texts
    }

    pub(super) fn add(&mut self, text: String) -> TextId {
        *self.ids.entry(text).or_insert_with_key(|text| {
            self.all.push(text.clone());
            self.all.len() as TextId - 1
        })
    }
}
