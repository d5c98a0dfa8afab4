//! The ids of one `.edf` file, and stand-ins for those that a damaged one has lost.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use tracekit_core::{Code, Context, Findings, Position, Result, limits, ordered};

use super::file::RecordFile;
use super::guess::{self, Evidence};
use crate::edf::{self, Class, Entry, EntryId, Table};

/// Files parsed before their entries are unified. Nodes mostly repeat each other, so this bounds the memory.
const FILES_AT_ONCE: usize = 64;

/// What the ids of one node, or of a merged trace, stand for.
pub(crate) struct Dictionary {
    pub path: PathBuf,
    /// By id. TAU numbers events from 0, so nearly every look-up ends here.
    low: Vec<Option<EntryId>>,
    high: FxHashMap<u32, EntryId>,
    is_damaged: bool,
}

impl Dictionary {
    /// Reads the files in parallel, and adds their entries to `table`.
    pub fn read_all(
        paths: &[PathBuf],
        table: &mut Table,
        context: &Context,
        findings: &mut Findings,
    ) -> Result<Vec<Self>> {
        let mut dictionaries = Vec::new();
        for paths in paths.chunks(FILES_AT_ONCE) {
            context.progress().advance(0)?;
            let parsed = ordered::map(paths, |path| {
                let mut damage = Findings::default();
                Ok((edf::read(path, context, &mut damage)?, damage))
            })?;
            for (path, (lines, damage)) in paths.iter().zip(parsed) {
                let (low, is_damaged) = (vec![None; lines.len() * 2], !damage.is_empty());
                let mut dictionary = Self { low, is_damaged, ..Self::empty(path.clone()) };
                for (id, entry) in lines {
                    if dictionary.insert(id, table.intern(entry)).is_some() {
                        findings.note(Code::DuplicateDefinition, "event", Position::file(path));
                    }
                }
                limits::check("event definitions", table.len() as u64, limits::DEFINITIONS)?;
                dictionaries.push(dictionary);
                findings.merge(damage);
            }
        }
        Ok(dictionaries)
    }

    /// For a node that has left no file at all.
    pub fn empty(path: PathBuf) -> Self {
        Self { path, low: Vec::new(), high: FxHashMap::default(), is_damaged: false }
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<EntryId> {
        self.low.get(id as usize).copied().unwrap_or_else(|| self.high.get(&id).copied())
    }

    /// Returns what the id stood for before.
    fn insert(&mut self, id: u32, entry: EntryId) -> Option<EntryId> {
        match self.low.get_mut(id as usize) {
            Some(slot) => slot.replace(entry),
            None => self.high.insert(id, entry),
        }
    }

    /// By id.
    pub fn entries(&self) -> Vec<(u32, EntryId)> {
        let low = (0..).zip(&self.low).filter_map(|(id, &entry)| Some((id, entry?)));
        let mut entries: Vec<_> = low.chain(self.high.iter().map(|(&id, &entry)| (id, entry))).collect();
        entries.sort_unstable();
        entries
    }

    /// The entry that names a host, if there is just one.
    pub fn host(&self, table: &Table) -> Option<EntryId> {
        let mut hosts = self.entries().into_iter().filter(|&(_, entry)| table.class(entry) == Class::Host);
        hosts.next().filter(|_| hosts.next().is_none()).map(|(_, entry)| entry)
    }

    /// If the file was damaged, defines the ids that `files` use and it lacks. `suffix` ends their names.
    ///
    /// An event whose parameter is always 1 or -1 is a region; any other is a user event.
    pub fn repair(
        &mut self,
        files: &[RecordFile],
        suffix: &str,
        table: &mut Table,
        context: &Context,
        findings: &mut Findings,
    ) -> Result<()> {
        if !self.is_damaged {
            return Ok(());
        }
        let (mut init_id, mut lost) = (None, BTreeMap::<u32, Evidence>::new());
        for file in files {
            file.scan(0..file.records, context, |records| {
                init_id = init_id.or(records.first().map(|(_, record)| record.event));
                for (number, record) in records.iter().filter(|(_, record)| self.get(record.event).is_none()) {
                    lost.entry(record.event).or_default().add(*number, record);
                }
                limits::check("event definitions", (table.len() + lost.len()) as u64, limits::DEFINITIONS).map(drop)
            })?;
        }
        for (id, index) in guess::tracer_ids(init_id, &lost) {
            self.insert(id, self.get(id).unwrap_or(EntryId(index)));
            lost.remove(&id);
        }
        let detail = "names of events whose definitions are lost";
        findings.note_many(Code::ValueInvented, detail, lost.len() as u64, Position::file(&self.path));
        for (id, Evidence { is_region, .. }) in lost {
            let name = format!("event {id}{suffix}");
            let entry =
                if is_region { Entry::region("TAU_DEFAULT", &format!("{name} ")) } else { Entry::user_event(&name) };
            self.insert(id, table.intern(entry));
        }
        Ok(())
    }
}
