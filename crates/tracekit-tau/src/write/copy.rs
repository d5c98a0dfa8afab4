//! TAU to TAU, through the native records.

use std::path::Path;
use std::sync::Arc;

use tracekit_core::staging::{Destination, OutputFile, Written};
use tracekit_core::{Code, Context, Findings, Position, Result, ordered};

use super::{Drafts, Producer, RecordWriter, Sink};
use crate::edf::{Class, Table};
use crate::files::{self, MERGED_EVENTS, MERGED_RECORDS};
use crate::read::{Contents, Streams};
use crate::record::ThreadId;

pub(crate) fn copy(
    contents: Arc<Contents>,
    context: &Context,
    destination: &Destination,
    merged: bool,
) -> Result<Written> {
    super::in_folder(destination, |folder| {
        let mut findings = contents.findings.clone();
        let records = contents.files.iter().map(|file| file.records).sum();
        if merged == contents.is_merged && !contents.is_damaged() {
            context.progress().begin("copying", records);
            file_by_file(&contents, folder, context)?;
        } else {
            let threads = contents.threads.iter().map(|thread| thread.id).collect();
            let producer = Renumbered { streams: Streams::new(contents, context)?, threads, context };
            context.progress().begin("copying", records);
            findings.merge(super::trace(&producer, folder, merged, context)?);
        }
        Ok(findings)
    })
}

/// Keeps the ids and the order of the records.
fn file_by_file(contents: &Contents, folder: &Path, context: &Context) -> Result<()> {
    ordered::map(&Vec::from_iter(contents.files.iter().zip(&contents.threads)), |(input, thread)| {
        let name = if contents.is_merged { MERGED_RECORDS.to_owned() } else { files::records_name(thread.id) };
        let mut output = RecordWriter::create(&folder.join(name))?;
        input.scan(0..input.records, context, |records| output.extend(records.iter().map(|&(_, record)| record)))?;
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
        let mut last = None;
        while stream.read(&mut records)? {
            for &(number, record) in &records {
                let Some(entry) = dictionary.get(record.event) else {
                    findings.note(Code::UndefinedReference, "event", Position::at(&file.path, file.place(number)));
                    continue;
                };
                if last.is_none() && table.class(entry) != Class::Init {
                    findings.note(Code::ValueInvented, "the first record of a thread", Position::file(&file.path));
                    drafts.init(record.time);
                }
                drafts.push(entry, record.parameter, record.time);
                last = Some((entry, record.time));
            }
            drafts.drain_into(sink)?;
            self.context.progress().advance(records.len() as u64)?;
        }
        if thread.records <= 2 || last.is_none_or(|(entry, _)| table.class(entry) != Class::WallClock) {
            findings.note(Code::ValueInvented, "the last records of a thread", Position::file(&file.path));
            let time = last.map_or(contents.origin(), |(_, time)| time);
            if last.is_none() {
                drafts.init(time);
            }
            // TAU fires its metadata last, so a cut takes it away.
            thread.host.into_iter().for_each(|host| drafts.user_event(host, 1, time));
            drafts.close(time);
            drafts.drain_into(sink)?;
        }
        Ok(findings)
    }
}
