//! The `.prv` file being written, plain or compressed.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use tracekit_core::staging::OutputFile;
use tracekit_core::{IoContext, Result, ordered};

use crate::names;

/// Gzip members begin at multiples of this in the text, so that they compress in parallel and the file's bytes do
/// not depend on how the text was produced.
const MEMBER_BYTES: usize = 512 << 10;
const LEVEL: u32 = 3;
/// Compressed together for each thread, so that few threads idle while the last member is finished.
const MEMBERS_A_THREAD: usize = 8;
/// They wait in memory, so more threads than this do not compress faster.
const MOST_MEMBERS: usize = 64;
/// One thread writes the file, so making more texts at once would only take memory.
const MOST_TEXTS: usize = 16;

pub(crate) struct Sink {
    file: OutputFile,
    /// Text that waits to be compressed; `None` for a plain file.
    pending: Option<Vec<u8>>,
}

impl Sink {
    pub(crate) fn create(staged: &Path, preamble: &[u8]) -> Result<Self> {
        let mut sink = Self { file: OutputFile::create(staged)?, pending: names::is_compressed(staged).then(Vec::new) };
        sink.append(preamble).map(|()| sink)
    }

    /// Runs an [`ordered::pipeline`] whose `work` puts text at the start of a buffer and returns its length.
    /// The text is written if `check` returns true.
    pub(crate) fn pump<S: Default + Send>(
        &mut self,
        mut take: impl FnMut(&mut S) -> Result<bool> + Send,
        work: impl Fn(&mut S, &mut Vec<u8>) -> Result<usize> + Sync,
        mut check: impl FnMut(&mut S) -> Result<bool> + Send,
    ) -> Result<()> {
        ordered::bounded_pipeline(
            MOST_TEXTS.min(ordered::usual_items()),
            <(S, Vec<u8>, usize)>::default,
            |(item, _, _)| take(item),
            |(item, text, length)| work(item, text).map(|written| *length = written),
            |(item, text, length)| if check(item)? { self.append(&text[..*length]) } else { Ok(()) },
        )
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.compress(true)?;
        self.file.finish()
    }

    /// Finishes a plain file, with `preamble` in place of its first `replaced` bytes.
    pub(super) fn finish_with_preamble(mut self, staged: &Path, replaced: usize, preamble: &[u8]) -> Result<()> {
        if preamble.len() != replaced {
            move_tail(staged, replaced as u64, preamble.len() as u64).in_file(self.file.path())?;
        }
        self.file.overwrite(0, preamble)?;
        self.file.finish()
    }

    fn append(&mut self, text: &[u8]) -> Result<()> {
        let Some(pending) = &mut self.pending else { return self.file.append(text) };
        pending.extend_from_slice(text);
        let is_full = pending.len() >= MEMBER_BYTES * MOST_MEMBERS.min(MEMBERS_A_THREAD * rayon::current_num_threads());
        if is_full { self.compress(false) } else { Ok(()) }
    }

    fn compress(&mut self, to_the_end: bool) -> Result<()> {
        let Some(pending) = &mut self.pending else { return Ok(()) };
        let length = if to_the_end { pending.len() } else { pending.len() / MEMBER_BYTES * MEMBER_BYTES };
        let path = self.file.path();
        let members = ordered::map(&Vec::from_iter(pending[..length].chunks(MEMBER_BYTES)), |text| {
            let mut encoder = GzEncoder::new(Vec::with_capacity(text.len() / 4), Compression::new(LEVEL));
            encoder.write_all(text).and_then(|()| encoder.finish()).in_file(path)
        })?;
        pending.drain(..length);
        members.iter().try_for_each(|member| self.file.append(member))
    }
}

/// Moves all that a file has from the offset `from` on, so that it begins at `to`.
fn move_tail(path: &Path, from: u64, to: u64) -> io::Result<()> {
    const PART_BYTES: u64 = 1 << 20;
    let file = File::options().read(true).write(true).open(path)?;
    let length = file.metadata()?.len() - from;
    let parts = length.div_ceil(PART_BYTES);
    let mut buffer = Vec::new();
    for index in 0..parts {
        // No part may be overwritten before it has moved.
        let start = PART_BYTES * if to > from { parts - 1 - index } else { index };
        buffer.resize(PART_BYTES.min(length - start) as usize, 0);
        file.read_exact_at(&mut buffer, from + start)?;
        file.write_all_at(&buffer, to + start)?;
    }
    file.set_len(to + length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preamble_of_any_length_replaces_the_guess() {
        let folder = tempfile::tempdir().unwrap();
        let (path, body) = (folder.path().join("x.prv"), "0123456".repeat(400_000));
        for preamble in ["", "right", "a longer one"] {
            let sink = Sink::create(&path, format!("guess{body}").as_bytes()).unwrap();
            sink.finish_with_preamble(&path, 5, preamble.as_bytes()).unwrap();
            assert!(std::fs::read_to_string(&path).unwrap() == format!("{preamble}{body}"));
        }
    }
}
