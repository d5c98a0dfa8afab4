//! Writes the records of each thread as a trace of either form.

mod copy;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) use copy::copy;
use rustc_hash::FxHashSet;
use tracekit_core::spool::raw::Slab;
use tracekit_core::spool::{self, Fields, Record as _, Spool, Words};
use tracekit_core::staging::{Destination, OutputFile, Staging, Written};
use tracekit_core::{Context, Findings, Result, ordered};

use crate::edf::{Class, EntryId, TRACER_EVENTS, Table, Tracer};
use crate::files::{self, MERGED_EVENTS, MERGED_RECORDS};
use crate::record::{INIT_PARAMETER, Record, ThreadId};

const WRITE_BYTES: usize = 256 << 10;
/// TAU keeps ids from here on for itself: for the tracer's events and, from 70000, for one-sided messages.
const RESERVED_IDS: std::ops::Range<u32> = 60_000..80_000;

/// A record before it has a thread and an id.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draft {
    entry: EntryId,
    parameter: i64,
    time: u64,
}

/// Consecutive records of one thread.
#[derive(Default)]
pub(crate) struct Drafts(Vec<Draft>);

impl Drafts {
    #[inline]
    pub fn push(&mut self, entry: impl Into<EntryId>, parameter: i64, time: u64) {
        self.0.push(Draft { entry: entry.into(), parameter, time });
    }

    #[inline]
    pub fn user_event(&mut self, entry: EntryId, value: i64, time: u64) {
        self.0.extend([0, value, 0].map(|parameter| Draft { entry, parameter, time }));
    }

    /// Readers tell the layout by this record.
    pub fn init(&mut self, time: u64) {
        self.push(Tracer::Init, INIT_PARAMETER, time);
    }

    pub fn wall_clock(&mut self, time: u64) {
        self.push(Tracer::WallClock, (time / 1_000_000) as i64, time);
    }

    /// `tau_merge` waits for more records until it has seen these.
    pub fn close(&mut self, time: u64) {
        self.push(Tracer::Close, 0, time);
        self.wall_clock(time);
    }

    pub fn drain_into(&mut self, sink: &mut Sink<'_>) -> Result<()> {
        sink(&self.0)?;
        self.0.clear();
        Ok(())
    }
}

pub(crate) type Sink<'a> = dyn FnMut(&[Draft]) -> Result<()> + Send + 'a;

/// A trace to be written.
pub(crate) trait Producer: Sync {
    fn table(&self) -> &Table;

    /// How many of the table's entries are defined even if no record uses them.
    fn always_defined(&self) -> usize {
        self.table().len()
    }

    /// In order.
    fn threads(&self) -> &[ThreadId];

    /// Hands over all records of the thread at this index, from [`Drafts::init`] to [`Drafts::close`].
    fn produce(&self, thread: usize, sink: &mut Sink<'_>) -> Result<Findings>;
}

/// Lets `fill` write into a folder that becomes the destination if all goes well.
pub(crate) fn in_folder(destination: &Destination, fill: impl FnOnce(&Path) -> Result<Findings>) -> Result<Written> {
    let mut staging = Staging::new(destination)?;
    let folder = staging.claim_folder(destination.name()?, files::is_output_name)?;
    let findings = fill(&folder)?;
    Ok(Written { files: staging.commit()?, findings })
}

pub(crate) fn trace(producer: &impl Producer, folder: &Path, merged: bool, context: &Context) -> Result<Findings> {
    if merged { merged_trace(producer, folder, context) } else { unmerged_trace(producer, folder) }
}

/// The tracer's events have their usual ids, by which `tau_merge` finds a file's node.
#[inline]
fn id_of(entry: EntryId) -> u32 {
    match TRACER_EVENTS.get(entry.index()) {
        Some(&(id, ..)) => id,
        None => match entry.0 - TRACER_EVENTS.len() as u32 + 1 {
            id if id < RESERVED_IDS.start => id,
            id => id + RESERVED_IDS.len() as u32,
        },
    }
}

fn write_events(path: &Path, table: &Table, entries: impl Iterator<Item = EntryId>) -> Result<()> {
    let tracer = table.ids().take(TRACER_EVENTS.len());
    let mut defined: Vec<_> = entries.chain(tracer).map(|entry| (id_of(entry), entry)).collect();
    defined.sort_unstable();
    defined.dedup();
    OutputFile::write(path, &table.format(&defined))
}

/// A `.trc` file being written.
struct RecordWriter {
    file: OutputFile,
    buffer: Vec<u8>,
}

impl RecordWriter {
    fn create(path: &Path) -> Result<Self> {
        Ok(Self { file: OutputFile::create(path)?, buffer: Vec::new() })
    }

    fn extend(&mut self, records: impl Iterator<Item = Record>) -> Result<()> {
        records.for_each(|record| self.buffer.extend_from_slice(&record.encode()));
        if self.buffer.len() >= WRITE_BYTES {
            self.file.append(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        self.file.append(&self.buffer)?;
        self.file.finish()
    }
}

/// A node defines only the events that it uses, or the metadata of all would take space quadratic in the nodes.
/// The first node also defines those that none uses.
fn unmerged_trace(producer: &impl Producer, folder: &Path) -> Result<Findings> {
    let table = producer.table();
    let threads: Vec<(usize, ThreadId)> = producer.threads().iter().copied().enumerate().collect();
    let nodes: Vec<_> = threads.chunk_by(|one, next| one.1.node == next.1.node).collect();
    let is_used: Vec<AtomicBool> = table.ids().map(|_| AtomicBool::new(false)).collect();
    let written = ordered::map(&nodes, |threads| {
        let (mut used, mut findings) = (FxHashSet::default(), Findings::default());
        for (entries, found) in ordered::map(threads, |&(index, id)| write_thread(producer, index, id, folder))? {
            used.extend(entries);
            findings.merge(found);
        }
        used.iter().for_each(|entry| is_used[entry.index()].store(true, Relaxed));
        if let node @ 1.. = threads[0].1.node {
            write_events(&folder.join(files::events_name(node)), table, std::mem::take(&mut used).into_iter())?;
        }
        Ok((used, findings))
    })?;
    let (deferred, findings): (Vec<_>, Vec<_>) = written.into_iter().unzip();
    // A host's name would be taken for the first node's.
    let always_defined = table.ids().take(producer.always_defined());
    let unused =
        always_defined.filter(|&entry| !is_used[entry.index()].load(Relaxed) && table.class(entry) != Class::Host);
    write_events(&folder.join(files::events_name(0)), table, deferred.into_iter().flatten().chain(unused))?;
    Ok(findings.into_iter().collect())
}

fn write_thread(
    producer: &impl Producer,
    index: usize,
    thread: ThreadId,
    folder: &Path,
) -> Result<(FxHashSet<EntryId>, Findings)> {
    let mut file = RecordWriter::create(&folder.join(files::records_name(thread)))?;
    let mut used = FxHashSet::default();
    let findings = producer.produce(index, &mut |drafts| {
        file.extend(drafts.iter().map(|&Draft { entry, parameter, time }| {
            used.insert(entry);
            Record { event: id_of(entry), thread, parameter, time }
        }))
    })?;
    file.finish()?;
    Ok((used, findings))
}

/// A record of a merged trace, keyed by the latest time of its thread so far.
struct Merging {
    latest: u64,
    record: Record,
}

impl spool::Record for Merging {
    #[inline(always)]
    fn pack(&self, words: &mut Words) {
        let Record { event, thread, parameter, time } = self.record;
        let thread = u64::from(thread.node) << 16 | u64::from(thread.thread);
        Fields { key: self.latest, kind: 0, small: event, words: [thread, parameter as u64, time] }.write(words);
    }

    #[inline(always)]
    fn unpack(record: &[u64]) -> Self {
        let Fields { key: latest, small: event, words: [thread, parameter, time], .. } = Fields::read(record);
        let thread = ThreadId { node: (thread >> 16) as u16, thread: thread as u16 };
        Self { latest, record: Record { event, thread, parameter: parameter as i64, time } }
    }
}

fn merged_trace(producer: &impl Producer, folder: &Path, context: &Context) -> Result<Findings> {
    let (threads, spool) = (producer.threads(), Spool::new(context, 1));
    let (table, always_defined) = (producer.table(), producer.always_defined());
    let is_defined: Vec<_> = table.ids().map(|entry| AtomicBool::new(entry.index() < always_defined)).collect();
    let findings = ordered::map(&ordered::ranges(threads.len()), |range| {
        let (mut writer, mut findings) = (spool.writer(range.start as u64), Findings::default());
        for index in range.clone() {
            // A thread's records keep their order even where its clock steps back.
            let mut latest = 0;
            findings.merge(producer.produce(index, &mut |drafts| {
                drafts.iter().try_for_each(|&Draft { entry, parameter, time }| {
                    latest = time.max(latest);
                    if entry.index() >= always_defined {
                        is_defined[entry.index()].store(true, Relaxed);
                    }
                    let record = Record { event: id_of(entry), thread: threads[index], parameter, time };
                    writer.push(0, &Merging { latest, record })
                })
            })?);
        }
        writer.finish()?;
        Ok(findings)
    })?;
    let sorted = spool.finish()?;
    let sorted = sorted.raw();
    let mut slabs = sorted.slabs(0, context.buffer_bytes());
    let mut file = OutputFile::create(&folder.join(MERGED_RECORDS))?;
    context.progress().begin("merging", sorted.bytes(0));
    ordered::pipeline(
        || (None, Slab::default(), Vec::new()),
        |(plan, ..)| {
            *plan = slabs.next();
            Ok(plan.is_some())
        },
        |(plan, slab, bytes)| {
            plan.iter().try_for_each(|plan| sorted.load(plan, slab))?;
            bytes.clear();
            for words in slab.records() {
                bytes.extend_from_slice(&Merging::unpack(words).record.encode());
            }
            context.progress().advance(size_of_val(slab.words()) as u64)
        },
        |(.., bytes)| file.append(bytes),
    )?;
    file.finish()?;
    write_events(
        &folder.join(MERGED_EVENTS),
        table,
        table.ids().filter(|entry| is_defined[entry.index()].load(Relaxed)),
    )?;
    Ok(findings.into_iter().collect())
}
