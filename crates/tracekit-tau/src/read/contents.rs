//! What a trace holds, short of its events: definitions, threads, hosts and the span of time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;
use tracekit_core::{Code, Context, Error, Findings, Position, Result, limits, ordered};

use super::dictionary::Dictionary;
use super::file::RecordFile;
use crate::edf::{Class, EntryId, Table};
use crate::files::{self, Files, Listing};
use crate::record::{NS_PER_TICK, Numbered, ThreadId};

/// Earlier times do not count from 1970: TAU's clock can be any metric. This is the year 1990.
pub(crate) const EARLIEST_DATE: u64 = 631_152_000_000_000;

pub(crate) struct Thread {
    pub id: ThreadId,
    /// Index into [`Contents::files`].
    pub file: usize,
    /// Index into [`Contents::dictionaries`].
    pub dictionary: usize,
    pub records: u64,
    pub host: Option<EntryId>,
    /// Whether it enters a region that only a GPU's stream does.
    pub is_stream: bool,
}

/// How far into an unmerged thread its first work on a GPU is looked for. On a stream it comes at once.
const OPENING_RECORDS: u64 = 256;

pub(crate) struct Contents {
    pub is_merged: bool,
    pub table: Table,
    /// One for each node, or the merged trace's only one.
    pub dictionaries: Vec<Dictionary>,
    /// One for each thread, or the merged trace's only one.
    pub files: Vec<RecordFile>,
    /// In order. Every node up to the last has a thread 0, if need be without records.
    pub threads: Vec<Thread>,
    /// The earliest first record and the latest last one.
    span: Option<(u64, u64)>,
    pub findings: Findings,
}

/// The two ends of a thread's records.
#[derive(Clone, Copy)]
struct Ends {
    records: u64,
    first: Numbered,
    last: Numbered,
    has_wall_clock: bool,
    has_stream_work: bool,
    host: Option<EntryId>,
}

impl Ends {
    #[inline]
    fn of(record: Numbered, dictionary: &Dictionary, table: &Table) -> Self {
        let entry = dictionary.get(record.1.event);
        let class = entry.map(|entry| table.class(entry));
        Self {
            records: 1,
            first: record,
            last: record,
            has_wall_clock: class == Some(Class::WallClock),
            has_stream_work: class == Some(Class::StreamRegion),
            host: entry.filter(|_| class == Some(Class::Host)),
        }
    }

    /// The result does not depend on the order of the parts.
    #[inline]
    fn include(&mut self, other: Self) {
        self.records += other.records;
        if other.first.0 < self.first.0 {
            self.first = other.first;
        }
        if other.last.0 > self.last.0 {
            self.last = other.last;
        }
        self.has_wall_clock |= other.has_wall_clock;
        self.has_stream_work |= other.has_stream_work;
        self.host = self.host.max(other.host);
    }
}

impl Contents {
    /// Reads the definitions, and the first and last records of each file. A merged file is read whole, since
    /// nothing else lists its threads.
    pub fn load(files: &Files, context: &Context) -> Result<Self> {
        let mut contents = Self {
            is_merged: files.is_merged(),
            table: Table::new(),
            dictionaries: Vec::new(),
            files: Vec::new(),
            threads: Vec::new(),
            span: None,
            findings: Findings::default(),
        };
        match files {
            Files::Unmerged(listing) => contents.load_unmerged(listing, context)?,
            Files::Merged { records, events } => contents.load_merged(records, events, context)?,
        }
        Ok(contents)
    }

    fn load_unmerged(&mut self, listing: &Listing, context: &Context) -> Result<()> {
        let recorded: BTreeSet<u16> = listing.threads.iter().map(|id| id.node).collect();
        let last_node = recorded.last().max(listing.nodes.last()).copied().unwrap_or(0);
        let ids = with_masters(listing.threads.iter().copied(), last_node)?;
        let inspected = ordered::map(&ids, |&id| {
            let mut damage = Findings::default();
            Ok((RecordFile::inspect(listing.folder.join(files::records_name(id)), context, &mut damage)?, damage))
        })?;
        let damage: Vec<Findings>;
        (self.files, damage) = inspected.into_iter().unzip();
        self.findings.merge(damage.into_iter().collect());

        let events_path = |node| listing.folder.join(files::events_name(node));
        let present = &recorded | &listing.nodes;
        let paths: Vec<PathBuf> = present.iter().map(|&node| events_path(node)).collect();
        let mut read = Dictionary::read_all(&paths, &mut self.table, context, &mut self.findings)?.into_iter();
        for node in 0..=last_node {
            let dictionary = if present.contains(&node) { read.next() } else { None };
            let mut dictionary = dictionary.unwrap_or_else(|| Dictionary::empty(events_path(node)));
            let own = ids.partition_point(|id| id.node < node)..ids.partition_point(|id| id.node <= node);
            let suffix = format!(" of rank {node}");
            dictionary.repair(&self.files[own.clone()], &suffix, &mut self.table, context, &mut self.findings)?;
            let gaps = u64::from(ids[own.end - 1].thread) + 1 - own.len() as u64;
            self.findings.note_many(
                Code::MissingCompanion,
                "threads with no .trc file",
                gaps,
                Position::file(&dictionary.path),
            );
            self.dictionaries.push(dictionary);
        }

        let hosts: Vec<_> = self.dictionaries.iter().map(|dictionary| dictionary.host(&self.table)).collect();
        let indices = Vec::from_iter(0..ids.len());
        let has_streams = self.table.ids().any(|entry| self.table.class(entry) == Class::StreamRegion);
        // TAU's first WALL_CLOCK is the second record.
        let opening = |id: ThreadId| if has_streams && id.thread > 0 { OPENING_RECORDS } else { 2 };
        let ends = ordered::map(&indices, |&file| self.ends_of_file(file, ids[file], opening(ids[file]), context))?;
        for (file, (id, ends)) in ids.into_iter().zip(ends).enumerate() {
            let (dictionary, records) = (id.node.into(), self.files[file].records);
            self.add_thread(
                Thread { id, file, dictionary, records, host: hosts[dictionary], is_stream: false },
                ends,
                context,
            )?;
        }
        for stale in listing.other_records.iter().filter(|path| is_named_like_a_thread(path)) {
            self.findings.note(
                Code::StaleFile,
                "a .trc file with no rank, or of a context other than 0",
                Position::file(stale),
            );
        }
        Ok(())
    }

    fn ends_of_file(&self, file: usize, id: ThreadId, opening: u64, context: &Context) -> Result<Option<Ends>> {
        let (file, dictionary) = (&self.files[file], &self.dictionaries[usize::from(id.node)]);
        let mut found = Vec::new();
        for part in [0..opening, file.records.saturating_sub(1).max(opening)..file.records] {
            file.scan(part, context, |records| {
                found.extend(records.iter().map(|&record| Ends::of(record, dictionary, &self.table)));
                Ok(())
            })?;
        }
        Ok(found.into_iter().reduce(|mut ends, part| {
            ends.include(part);
            ends
        }))
    }

    fn load_merged(&mut self, records: &Path, events: &Path, context: &Context) -> Result<()> {
        self.files = vec![RecordFile::inspect(records.to_owned(), context, &mut self.findings)?];
        self.dictionaries = Dictionary::read_all(&[events.to_owned()], &mut self.table, context, &mut self.findings)?;
        self.dictionaries[0].repair(&self.files, "", &mut self.table, context, &mut self.findings)?;
        let mut census = self.census(context)?;
        self.remove_strays(&mut census, context)?;
        let last_node = census.last_key_value().map_or(0, |(id, _)| id.node);
        for id in with_masters(census.keys().copied(), last_node)? {
            let ends = census.get(&id).copied();
            if ends.is_none() {
                self.findings.note(Code::Assumption, "ranks with no records are idle", Position::file(records));
            }
            let (records, host) = ends.map_or((0, None), |ends| (ends.records, ends.host));
            self.add_thread(Thread { id, file: 0, dictionary: 0, records, host, is_stream: false }, ends, context)?;
        }
        Ok(())
    }

    /// Finds the threads of a merged file.
    fn census(&self, context: &Context) -> Result<BTreeMap<ThreadId, Ends>> {
        let (file, dictionary) = (&self.files[0], &self.dictionaries[0]);
        let all = Mutex::new(BTreeMap::<ThreadId, Ends>::new());
        context.progress().begin("finding threads", file.records);
        ordered::map(&blocks(file), |block| {
            let mut found = FxHashMap::<ThreadId, Ends>::default();
            file.scan(block.clone(), context, |records| {
                for &record in records {
                    let part = Ends::of(record, dictionary, &self.table);
                    found.entry(record.1.thread).and_modify(|ends| ends.include(part)).or_insert(part);
                }
                check_threads(found.len())
            })?;
            let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
            for (id, part) in found {
                all.entry(id).and_modify(|ends| ends.include(part)).or_insert(part);
            }
            check_threads(all.len())
        })
        .map_err(|error| error.in_file(&file.path))?;
        Ok(all.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// One changed node number would otherwise add every rank below it. So past the last node on which the tracer
    /// began a thread, only nodes that follow without a gap count.
    fn remove_strays(&mut self, census: &mut BTreeMap<ThreadId, Ends>, context: &Context) -> Result<()> {
        let class = |(_, record): Numbered| self.dictionaries[0].get(record.event).map(|entry| self.table.class(entry));
        let was_begun =
            |ends: &Ends| ends.records > 1 && (ends.has_wall_clock || class(ends.first) == Some(Class::Init));
        let mut last_node = census.iter().rfind(|(_, ends)| was_begun(ends)).map_or(0, |(id, _)| id.node);
        for id in census.keys() {
            if last_node.checked_add(1) == Some(id.node) {
                last_node = id.node;
            }
        }
        for (_, ends) in census.extract_if(.., |id, _| id.node > last_node) {
            let error = Error::malformed("a record names a node that the run did not have");
            context.tolerate(self.files[0].at(ends.first.0, error), &mut self.findings)?;
        }
        Ok(())
    }

    fn add_thread(&mut self, mut thread: Thread, ends: Option<Ends>, context: &Context) -> Result<()> {
        if let Some(Ends { first: (_, first), last: (_, last), has_wall_clock, has_stream_work, .. }) = ends {
            thread.is_stream = has_stream_work && thread.id.thread > 0;
            let (begin, end) = self.span.unwrap_or((first.time, last.time));
            self.span = Some((begin.min(first.time), end.max(last.time)));
            // A killed run leaves whole records, so only the missing close shows it. TAU does not always get to
            // close the other threads, and other programs that write the format need not use the wall clock.
            let last = self.dictionaries[thread.dictionary].get(last.event).map(|entry| self.table.class(entry));
            let is_closed = matches!(last, Some(Class::WallClock | Class::Close));
            if thread.id.thread == 0 && (thread.records <= 2 || has_wall_clock && !is_closed) {
                let file = &self.files[thread.file];
                let error = Error::truncated("a rank's records end before the tracer closed them");
                context.tolerate(file.at(file.records, error), &mut self.findings)?;
            }
        }
        self.threads.push(thread);
        Ok(())
    }

    pub fn is_damaged(&self) -> bool {
        [Code::TruncatedFile, Code::MissingFile, Code::MalformedRecord]
            .iter()
            .any(|&code| self.findings.count(code) > 0)
    }

    /// The threads of each node.
    pub fn nodes(&self) -> impl Iterator<Item = &[Thread]> {
        self.threads.chunk_by(|one, next| one.id.node == next.id.node)
    }

    pub fn host_of(&self, node: &[Thread]) -> Option<String> {
        let (_, host) = self.table.entry(node.iter().find_map(|thread| thread.host)?).key_and_value()?;
        Some(host)
    }

    /// The time, in ticks, that is the model's zero.
    pub fn origin(&self) -> u64 {
        self.span.map_or(0, |span| span.0)
    }

    pub fn unix_origin_ns(&self) -> Option<u64> {
        self.origin().checked_mul(NS_PER_TICK).filter(|_| self.origin() >= EARLIEST_DATE)
    }

    pub fn duration_ns(&self) -> Option<u64> {
        let (begin, end) = self.span?;
        end.checked_sub(begin)?.checked_mul(NS_PER_TICK).filter(|&duration| duration <= limits::TIME_NS)
    }
}

/// Parts of a file to read in parallel.
pub(super) fn blocks(file: &RecordFile) -> Vec<Range<u64>> {
    ordered::ranges(file.records as usize).into_iter().map(|range| range.start as u64..range.end as u64).collect()
}

fn with_masters(threads: impl Iterator<Item = ThreadId>, last_node: u16) -> Result<Vec<ThreadId>> {
    let all: BTreeSet<ThreadId> = threads.chain((0..=last_node).map(ThreadId::master)).collect();
    check_threads(all.len())?;
    Ok(all.into_iter().collect())
}

fn check_threads(count: usize) -> Result<()> {
    limits::check("threads", count as u64, limits::LOCATIONS).map(drop)
}

fn is_named_like_a_thread(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"tautrace."))
}
