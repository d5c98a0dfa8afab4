//! Carries what a join found back to the events that it is about.
//!
//! A note is keyed by its event's [ordinal](crate::walker::Step::ordinal), which any scan of the same timeline gives
//! again. The notes in one collection are about one series of ordinals: messages, collectives, or other events.

use super::{Fields, Reader, Record, Sorted, Spool, Words, Writer};
use crate::{LocationId, Result, Timeline};

/// A note whose own key is replaced by an ordinal.
struct Keyed<N> {
    ordinal: u64,
    note: N,
}

impl<N: Record> Record for Keyed<N> {
    #[inline(always)]
    fn pack(&self, words: &mut Words) {
        let start = words.len();
        self.note.pack(words);
        words[start] = self.ordinal;
    }

    #[inline(always)]
    fn unpack(record: &[u64]) -> Self {
        Self { ordinal: record[0], note: N::unpack(record) }
    }
}

/// A note that only marks its event.
impl Record for () {
    fn pack(&self, words: &mut Words) {
        Fields { key: 0, kind: 0, small: 0, words: [] }.write(words);
    }

    fn unpack(_: &[u64]) -> Self {}
}

impl Record for u32 {
    fn pack(&self, words: &mut Words) {
        Fields { key: 0, kind: 0, small: *self, words: [] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        Fields::<0>::read(record).small
    }
}

impl Record for u64 {
    fn pack(&self, words: &mut Words) {
        Fields { key: 0, kind: 0, small: 0, words: [*self] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { words: [number], .. } = Fields::read(record);
        number
    }
}

/// Notes being written. A note must keep nothing in its [key](Fields::key).
pub struct NotesBuilder<N>(Spool<Keyed<N>>);

impl<N: Record> NotesBuilder<N> {
    pub fn new(timeline: &Timeline) -> Self {
        Self(Spool::new(timeline.context(), timeline.definitions().locations.len()))
    }

    /// `order` is as for [`Spool::writer`].
    pub fn writer(&self, order: u64) -> NoteWriter<'_, N> {
        NoteWriter(self.0.writer(order))
    }

    pub fn finish(self) -> Result<Notes<N>> {
        self.0.finish().map(Notes)
    }
}

#[must_use = "notes are lost unless the writer is finished"]
pub struct NoteWriter<'a, N>(Writer<'a, Keyed<N>>);

impl<N: Record> NoteWriter<'_, N> {
    #[inline(always)]
    pub fn push(&mut self, location: LocationId, ordinal: u64, note: N) -> Result<()> {
        self.0.push(location.index(), &Keyed { ordinal, note })
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}

/// Notes by location. Clones are cheap.
pub struct Notes<N>(Sorted<Keyed<N>>);

impl<N> Clone for Notes<N> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<N: Record> Notes<N> {
    pub fn has_any(&self, location: LocationId) -> bool {
        !self.0.is_empty(location.index())
    }

    pub fn of(&self, location: LocationId) -> NoteReader<N> {
        NoteReader(self.0.reader(location.index()))
    }
}

/// One location's notes.
pub struct NoteReader<N>(Reader<Keyed<N>>);

impl<N: Record> NoteReader<N> {
    /// The next note on that event. Notes on earlier events that were not asked for are passed over.
    #[inline(always)]
    pub fn take(&mut self, ordinal: u64) -> Result<Option<N>> {
        while let Some(keyed) = self.0.next_if(|key| key <= ordinal)? {
            if keyed.ordinal == ordinal {
                return Ok(Some(keyed.note));
            }
        }
        Ok(None)
    }
}
