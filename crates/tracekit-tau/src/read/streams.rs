//! The records of each thread, whichever form the trace has.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::spool::{self, Fields, Reader, Sorted, Spool, Words};
use tracekit_core::{Context, Error, Result, ordered};

use super::contents::{Contents, blocks};
use super::file::Chunks;
use crate::record::{Numbered, Record, ThreadId};

/// Clones are cheap.
#[derive(Clone)]
pub(crate) struct Streams {
    pub contents: Arc<Contents>,
    /// A merged file's records, with a partition for each thread.
    spooled: Option<Sorted<Spooled>>,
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

/// A record whose thread is its partition.
pub(crate) struct Spooled {
    number: u64,
    event: u32,
    parameter: i64,
    time: u64,
}

/// Most parameters are 1, -1 or 0, and take no word of their own.
impl spool::Record for Spooled {
    #[inline(always)]
    fn pack(&self, words: &mut Words) {
        let Self { number: key, event: small, parameter, time } = *self;
        match i8::try_from(parameter) {
            Ok(short) if short != LONG_PARAMETER => {
                Fields { key, kind: short as u8, small, words: [time] }.write(words)
            }
            _ => Fields { key, kind: LONG_PARAMETER as u8, small, words: [time, parameter as u64] }.write(words),
        }
    }

    #[inline(always)]
    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small, words: [time] } = Fields::read(record);
        let parameter = match kind as i8 {
            LONG_PARAMETER => Fields::<2>::read(record).words[1] as i64,
            short => short.into(),
        };
        Self { number: key, event: small, parameter, time }
    }
}

const LONG_PARAMETER: i8 = i8::MIN;

/// Keyed by position rather than time, so that each thread's records keep their order even if its clock does not.
fn split_by_thread(contents: &Contents, context: &Context) -> Result<Sorted<Spooled>> {
    let file = &contents.files[0];
    let partitions: FxHashMap<ThreadId, usize> = contents.threads.iter().map(|thread| thread.id).zip(0..).collect();
    let last_node = contents.threads.last().map_or(0, |thread| thread.id.node);
    let spool = Spool::new(context, partitions.len());
    context.progress().begin("separating threads", file.records);
    ordered::map(&blocks(file), |block| {
        let mut writer = spool.writer(block.start);
        file.scan(block.clone(), context, |records| {
            records.iter().try_for_each(|&(number, Record { event, thread, parameter, time })| {
                match partitions.get(&thread) {
                    Some(&partition) => writer.push(partition, &Spooled { number, event, parameter, time }),
                    // Finding the threads has reported these.
                    None if thread.node > last_node => Ok(()),
                    None => Err(file.at(number, Error::unsupported("the file changed while it was read"))),
                }
            })
        })?;
        writer.finish()
    })?;
    spool.finish()
}

pub(crate) enum Stream {
    File(Chunks),
    Spooled(Box<Reader<Spooled>>, ThreadId),
}

impl Stream {
    /// Replaces `records` with the next ones. Returns false at the end.
    pub fn read(&mut self, records: &mut Vec<Numbered>) -> Result<bool> {
        match self {
            Self::File(chunks) => chunks.read(records),
            Self::Spooled(reader, thread) => {
                records.clear();
                let Some(slab) = reader.next_slab()? else { return Ok(false) };
                records.extend(slab.map(|Spooled { number, event, parameter, time }| {
                    (number, Record { event, thread: *thread, parameter, time })
                }));
                Ok(true)
            }
        }
    }
}
