//! The records of each thread, whichever form the trace has.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::spool::raw::{self, Records, Sorted, Spool};
use tracekit_core::{Context, Error, Result, ordered};

use super::contents::{Contents, blocks};
use super::file::Chunks;
use crate::record::{Numbered, Record, ThreadId};

/// Clones are cheap.
#[derive(Clone)]
pub(crate) struct Streams {
    pub contents: Arc<Contents>,
    /// A merged file's records, with a partition for each thread.
    spooled: Option<Sorted>,
}

impl Streams {
    pub fn new(contents: Arc<Contents>, context: &Context) -> Result<Self> {
        let spooled = contents.is_merged.then(|| split_by_thread(&contents, context)).transpose()?;
        Ok(Self { contents, spooled })
    }

    /// `thread` is an index into [`Contents::threads`].
    pub fn open(&self, thread: usize) -> Stream {
        let definition = &self.contents.threads[thread];
        match &self.spooled {
            Some(spooled) => Stream::Spooled(Box::new(spooled.reader(thread)), definition.id),
            None => Stream::File(self.contents.files[definition.file].chunks(0..definition.records)),
        }
    }
}

/// Keyed by position rather than time, so that each thread's records keep their order even if its clock does not.
fn split_by_thread(contents: &Contents, context: &Context) -> Result<Sorted> {
    let file = &contents.files[0];
    let partitions: FxHashMap<ThreadId, usize> = contents.threads.iter().map(|thread| thread.id).zip(0..).collect();
    let spool = Spool::new(context, partitions.len());
    context.progress().begin("separating threads", file.records);
    ordered::map(&blocks(file), |block| {
        let mut writer = spool.writer(block.start);
        file.scan(block.clone(), context, |records| {
            records.iter().try_for_each(|&(number, Record { event, thread, parameter, time })| {
                let changed = || file.at(number, Error::unsupported("the file changed while it was read"));
                let partition = *partitions.get(&thread).ok_or_else(changed)?;
                // Most parameters are 1, -1 or 0, and fit in the header.
                match i8::try_from(parameter) {
                    Ok(short) => writer.push(partition, &[number, raw::header(short as u8, 3, event), time]),
                    Err(_) => writer.push(partition, &[number, raw::header(0, 4, event), time, parameter as u64]),
                }
            })
        })?;
        writer.finish()
    })?;
    spool.finish()
}

pub(crate) enum Stream {
    File(Chunks),
    Spooled(Box<raw::Reader>, ThreadId),
}

impl Stream {
    /// Replaces `records` with the next ones. Returns false at the end.
    pub fn read(&mut self, records: &mut Vec<Numbered>) -> Result<bool> {
        match self {
            Self::File(chunks) => chunks.read(records),
            Self::Spooled(reader, thread) => {
                records.clear();
                records.extend(Records::new(reader.next_slab()?).map(|words| {
                    let parameter = words.get(3).map_or((raw::kind(words[1]) as i8).into(), |&long| long as i64);
                    (words[0], Record { event: raw::small(words[1]), thread: *thread, parameter, time: words[2] })
                }));
                Ok(!records.is_empty())
            }
        }
    }
}
