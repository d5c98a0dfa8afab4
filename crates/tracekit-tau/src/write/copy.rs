//! TAU to TAU, through the native records.

use std::path::Path;
use std::sync::Arc;

use tracekit_core::staging::{Destination, OutputFile, Written};
use tracekit_core::{Code, Context, Error, ErrorKind, Findings, Position, Result, ordered};

use super::{Drafts, Producer, RecordWriter, Sink};
use crate::edf::{Class, Table};
use crate::files::{self, MERGED_EVENTS, MERGED_RECORDS};
use crate::read::{Contents, Streams};
use crate::record::{INIT_PARAMETER, Layout, Record, ThreadId};

/// Never passes damage on: it is an error, or when salvaging it is left out.
pub(crate) fn copy(
    contents: Arc<Contents>,
    context: &Context,
    destination: &Destination,
    merged: bool,
) -> Result<Written> {
    let records = contents.files.iter().map(|file| file.records).sum();
    if merged == contents.is_merged && !contents.is_damaged() {
        context.progress().begin("copying", records);
        let copy = |folder: &Path| file_by_file(&contents, folder, context).map(|()| contents.findings.clone());
        match super::in_folder(destination, copy) {
            // Without its damaged records, a thread may need a new beginning or end.
            Err(error) if context.salvage() && error.kind() == ErrorKind::Damaged => {}
            outcome => return outcome,
        }
    }
    super::in_folder(destination, |folder| {
        let mut findings = contents.findings.clone();
        let threads = contents.threads.iter().map(|thread| thread.id).collect();
        let producer = Renumbered { streams: Streams::new(contents, context)?, threads, context };
        context.progress().begin("copying", records);
        findings.merge(super::trace(&producer, folder, merged, context)?);
        Ok(findings)
    })
}

/// Refuses what would make the copy unreadable.
#[inline]
fn check(class: Class, record: &Record, origin: u64) -> Result<(), &'static str> {
    if has_a_time(class) {
        record.time_ns(origin)?;
    } else if class == Class::Init && Layout::is_hidden_by(record.time) {
        return Err("a first time that readers would take for the mark of another layout");
    }
    if matches!(class, Class::Region | Class::StreamRegion | Class::Flush) {
        record.enters()?;
    }
    Ok(())
}

fn has_a_time(class: Class) -> bool {
    !matches!(class, Class::Init | Class::Unknown)
}

/// Keeps the ids and the order of the records.
fn file_by_file(contents: &Contents, folder: &Path, context: &Context) -> Result<()> {
    ordered::map(&Vec::from_iter(contents.files.iter().zip(&contents.threads)), |(input, thread)| {
        let name = if contents.is_merged { MERGED_RECORDS.to_owned() } else { files::records_name(thread.id) };
        let mut output = RecordWriter::create(&folder.join(name))?;
        let (dictionary, origin) = (&contents.dictionaries[thread.dictionary], contents.origin());
        input.scan(0..input.records, context, |records| {
            for (number, record) in records {
                let class = dictionary.get(record.event).map_or(Class::Unknown, |entry| contents.table.class(entry));
                check(class, record, origin).map_err(|why| input.at(*number, Error::malformed(why)))?;
            }
            output.extend(records.iter().map(|&(_, record)| record))
        })?;
        output.finish()
    })?;
    ordered::map(&Vec::from_iter(contents.dictionaries.iter().zip(0..=u16::MAX)), |&(dictionary, node)| {
        let name = if contents.is_merged { MERGED_EVENTS.to_owned() } else { files::events_name(node) };
        OutputFile::write(&folder.join(name), &contents.table.format(&dictionary.entries()))
    })
    .map(drop)
}

/// Each thread's records under ids that all nodes share, with a beginning and an end where it lacks them.
struct Renumbered<'a> {
    streams: Streams,
    threads: Vec<ThreadId>,
    context: &'a Context,
}

impl Producer for Renumbered<'_> {
    fn table(&self) -> &Table {
        &self.streams.contents.table
    }

    fn threads(&self) -> &[ThreadId] {
        &self.threads
    }

    fn produce(&self, index: usize, sink: &mut Sink<'_>) -> Result<Findings> {
        let contents = &self.streams.contents;
        let (thread, table) = (&contents.threads[index], self.table());
        let (file, dictionary) = (&contents.files[thread.file], &contents.dictionaries[thread.dictionary]);
        let (mut stream, mut records) = (self.streams.open(index), Vec::new());
        let (mut drafts, mut findings) = (Drafts::default(), Findings::default());
        let origin = contents.origin() + u64::from(Layout::is_hidden_by(contents.origin()));
        let (mut kept, mut last_class, mut last_time) = (0, Class::Init, origin);
        while stream.read(&mut records)? {
            for &(number, record) in &records {
                let Some(entry) = dictionary.get(record.event) else {
                    findings.note(Code::UndefinedReference, "event", Position::at(&file.path, file.place(number)));
                    continue;
                };
                let class = table.class(entry);
                if let Err(why) = check(class, &record, origin) {
                    self.context.tolerate(file.at(number, Error::malformed(why)), &mut findings)?;
                    continue;
                }
                let begins_thread = class == Class::Init && record.parameter == INIT_PARAMETER && record.time >= origin;
                if kept == 0 && !begins_thread {
                    findings.note(Code::ValueInvented, "the first record of a thread", Position::file(&file.path));
                    drafts.init(origin);
                }
                drafts.push(entry, record.parameter, record.time);
                kept += 1;
                last_class = class;
                if has_a_time(class) {
                    last_time = record.time;
                }
            }
            drafts.drain_into(sink)?;
            self.context.progress().advance(records.len() as u64)?;
        }
        if kept <= 2 || last_class != Class::WallClock {
            findings.note(Code::ValueInvented, "the last records of a thread", Position::file(&file.path));
            if kept == 0 {
                drafts.init(origin);
            }
            // TAU fires its metadata last, so a cut takes it away.
            thread.host.into_iter().for_each(|host| drafts.user_event(host, 1, last_time));
            drafts.close(last_time);
            drafts.drain_into(sink)?;
        }
        Ok(findings)
    }
}
