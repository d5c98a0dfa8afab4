//! Access to the records of one `.trc` file.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tracekit_core::{Context, Error, Findings, IoContext, Place, Result};

use crate::record::{Layout, Numbered};

/// Records read at once: enough to hide the system call, and few enough to stay in the cache.
const CHUNK_RECORDS: u64 = 2048;

/// A file whose layout and length are known. It is not held open.
#[derive(Clone, Debug)]
pub(crate) struct RecordFile {
    pub path: PathBuf,
    pub layout: Layout,
    /// Whole records only.
    pub records: u64,
}

impl RecordFile {
    /// When salvaging, a file that is missing has no records.
    pub fn inspect(path: PathBuf, context: &Context, findings: &mut Findings) -> Result<Self> {
        let mut file = Self { path, layout: Layout::default(), records: 0 };
        file.measure(context, findings).or_else(|error| context.tolerate(error, findings))?;
        Ok(file)
    }

    fn measure(&mut self, context: &Context, findings: &mut Findings) -> Result<()> {
        let file = File::open(&self.path).in_component(&self.path)?;
        let bytes = file.metadata().in_file(&self.path)?.len();
        if bytes == 0 {
            return Err(self.at(0, Error::truncated("the file is empty")));
        }
        let mut prefix = [0; Layout::PREFIX];
        if bytes >= prefix.len() as u64 {
            file.read_exact_at(&mut prefix, 0).in_file(&self.path)?;
            match Layout::detect(&prefix) {
                Some(layout) => self.layout = layout,
                None => {
                    context.tolerate(self.at(0, Error::malformed("the first record is not TAU's EV_INIT")), findings)?
                }
            }
        }
        self.records = bytes / self.layout.record_size();
        let zeros = self.zero_records_at_end(&file, context)?;
        if zeros > 0 {
            self.records -= zeros;
            return Err(self.at(self.records, Error::truncated("the rest of the file is zeros, as after a crash")));
        }
        match bytes % self.layout.record_size() {
            0 => Ok(()),
            _ => Err(self.at(self.records, Error::truncated("the file ends inside a record"))),
        }
    }

    fn zero_records_at_end(&self, file: &File, context: &Context) -> Result<u64> {
        let size = self.layout.record_size();
        // The last record alone settles it for a whole file.
        let (mut end, mut count, mut bytes) = (self.records, 1, Vec::new());
        while end > 0 {
            let start = end.saturating_sub(count);
            bytes.resize(((end - start) * size) as usize, 0);
            file.read_exact_at(&mut bytes, start * size).in_file(&self.path)?;
            if let Some(last) = bytes.iter().rposition(|&byte| byte != 0) {
                return Ok(self.records - (start + last as u64 / size + 1));
            }
            context.progress().advance(0)?;
            (end, count) = (start, CHUNK_RECORDS);
        }
        Ok(self.records)
    }

    pub fn place(&self, record: u64) -> Place {
        Place::Byte(record * self.layout.record_size())
    }

    pub fn at(&self, record: u64, error: Error) -> Error {
        error.at(&self.path, self.place(record))
    }

    /// The part of `records` that the file has.
    pub fn chunks(&self, records: Range<u64>) -> Chunks {
        let unread = records.start..records.end.min(self.records);
        Chunks { path: self.path.clone(), layout: self.layout, unread, file: None, bytes: Vec::new() }
    }

    /// Visits the records in order, a chunk at a time, and counts them as progress.
    pub fn scan(
        &self,
        records: Range<u64>,
        context: &Context,
        mut visit: impl FnMut(&[Numbered]) -> Result<()>,
    ) -> Result<()> {
        let (mut chunks, mut chunk) = (self.chunks(records), Vec::new());
        while chunks.read(&mut chunk)? {
            visit(&chunk)?;
            context.progress().advance(chunk.len() as u64)?;
        }
        Ok(())
    }
}

pub(crate) struct Chunks {
    path: PathBuf,
    layout: Layout,
    unread: Range<u64>,
    file: Option<File>,
    bytes: Vec<u8>,
}

impl Chunks {
    /// Replaces `records` with the next ones. Returns false at the end.
    pub fn read(&mut self, records: &mut Vec<Numbered>) -> Result<bool> {
        records.clear();
        if self.unread.is_empty() {
            return Ok(false);
        }
        let (path, size): (&Path, _) = (&self.path, self.layout.record_size());
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(File::open(path).in_component(path)?),
        };
        let count = CHUNK_RECORDS.min(self.unread.end - self.unread.start);
        self.bytes.resize((count * size) as usize, 0);
        file.read_exact_at(&mut self.bytes, self.unread.start * size).in_file(path)?;
        self.layout.decode(&self.bytes, self.unread.start, records);
        self.unread.start += count;
        Ok(true)
    }
}
