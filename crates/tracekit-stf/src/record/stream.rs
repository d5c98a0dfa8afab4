//! The records of one file, in order.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracekit_core::{Context, Error, Findings, IoContext, Place, Result, limits};

use super::schema::{DEFINITION, Definition, Fault};
use super::{Field, Kind, Record, Schema};

const BLOCK_BYTES: u64 = 64 << 10;
/// Holds a collective of as many ranks as a trace may have.
const RECORD_BYTES: usize = 256 << 20;

/// It opens the file for each block, so that any number of streams can be in use at once.
pub(crate) struct Stream {
    path: PathBuf,
    context: Context,
    schema: Arc<Schema>,
    file_length: u64,
    block: Vec<u8>,
    block_offset: u64,
    /// Where in the block the current record begins and ends.
    start: usize,
    end: usize,
    ticks: u64,
    was_cut_short: bool,
}

impl Stream {
    /// Records begin at `offset`. The collector declares no empty file, so one with no records was cut short.
    pub(crate) fn open(path: &Path, offset: u64, schema: Arc<Schema>, context: &Context) -> Result<Self> {
        let file_length = path.metadata().in_component(path)?.len();
        if file_length <= offset {
            return Err(Error::truncated("the file has no records").in_file(path));
        }
        let (path, context) = (path.to_owned(), context.clone());
        Ok(Self {
            path,
            context,
            schema,
            file_length,
            block: Vec::new(),
            block_offset: offset,
            start: 0,
            end: 0,
            ticks: 0,
            was_cut_short: false,
        })
    }

    /// With the types that this file has defined so far.
    pub(crate) fn schema(&self) -> Arc<Schema> {
        Arc::clone(&self.schema)
    }

    /// Whether damage ended the records, when salvaging.
    pub(crate) fn was_cut_short(&self) -> bool {
        self.was_cut_short
    }

    /// As [`Context::tolerate`], for an error in the current record.
    pub(crate) fn tolerate(&self, error: Error, findings: &mut Findings) -> Result<()> {
        let place = Place::Byte(self.block_offset + self.start as u64);
        self.context.tolerate(error.at(&self.path, place), findings)
    }

    /// Moves to the next record, if there is one, and returns it. Records carry no length, so when salvaging, the
    /// first that cannot be decoded ends the file.
    #[inline(always)]
    pub(crate) fn next(&mut self, findings: &mut Findings) -> Result<Option<Record<'_>>> {
        self.start = self.end;
        let bytes = &self.block[self.start..];
        let measure =
            |(&id, body): (&u8, &[u8])| self.schema.layout(id).filter(|_| id != DEFINITION)?.length(body).ok();
        let length = match bytes.split_first().and_then(measure) {
            Some(length) => length,
            None => match self.measure_slowly() {
                Ok(Some(length)) => length,
                Ok(None) => return Ok(None),
                Err(error) => return self.stop(error, findings).map(|()| None),
            },
        };
        self.end = self.start + 1 + length;
        let bytes = &self.block[self.start..];
        let Some(layout) = self.schema.layout(bytes[0]) else { return Ok(None) };
        let step = layout.scalar(Field::Time, &bytes[1..]).unwrap_or(0);
        self.ticks = if layout.kind == Kind::SubTime {
            self.ticks.saturating_sub(step)
        } else {
            self.ticks.saturating_add(step)
        };
        Ok(Some(Record {
            layout,
            bytes,
            length: 1 + length,
            offset: self.block_offset + self.start as u64,
            ticks: self.ticks,
        }))
    }

    /// Visits every record, and adds its place to errors. When salvaging, a record that `visit` finds damaged is skipped.
    pub(crate) fn for_each(
        &mut self,
        findings: &mut Findings,
        mut visit: impl FnMut(&Record<'_>, &mut Findings) -> Result<()>,
    ) -> Result<()> {
        while let Some(record) = self.next(findings)? {
            match visit(&record, findings) {
                Err(error) if error.path().is_none() => self.tolerate(error, findings)?,
                other => other?,
            }
        }
        Ok(())
    }

    #[cold]
    fn stop(&mut self, error: Error, findings: &mut Findings) -> Result<()> {
        self.tolerate(error, findings)?;
        self.was_cut_short = true;
        (self.block, self.block_offset, self.start, self.end) = (Vec::new(), self.file_length, 0, 0);
        Ok(())
    }

    /// Handles the ends of blocks, definitions and damage.
    #[cold]
    fn measure_slowly(&mut self) -> Result<Option<usize>> {
        loop {
            let offset = self.block_offset + self.start as u64;
            if offset == self.file_length {
                return Ok(None);
            }
            let needed = match self.measure() {
                Ok(length) => return Ok(Some(length)),
                Err(Fault::Malformed(message)) => return Err(Error::malformed(message)),
                Err(Fault::Short(length)) => length.saturating_add(1),
            };
            let left = self.file_length - offset;
            if needed > left {
                return Err(Error::truncated("the file ends inside a record"));
            }
            limits::check("bytes in a record", needed, RECORD_BYTES)?;
            self.load(offset, (needed + BLOCK_BYTES).min(left))?;
        }
    }

    fn measure(&mut self) -> Result<usize, Fault> {
        let (&id, body) = self.block[self.start..].split_first().ok_or(Fault::Short(0))?;
        if id == DEFINITION {
            let (definition, length) = Definition::decode(body)?;
            return Arc::make_mut(&mut self.schema).define(&definition).map(|()| length);
        }
        let undefined =
            || Fault::Malformed(format!("record type {id} is not defined, so the rest of the file is unreadable"));
        self.schema.layout(id).ok_or_else(undefined)?.length(body)
    }

    fn load(&mut self, offset: u64, length: u64) -> Result<()> {
        self.context.progress().advance(0)?;
        (self.block_offset, self.start, self.end) = (offset, 0, 0);
        self.block.resize(length as usize, 0);
        File::open(&self.path).and_then(|file| file.read_exact_at(&mut self.block, offset)).in_file(&self.path)
    }
}
