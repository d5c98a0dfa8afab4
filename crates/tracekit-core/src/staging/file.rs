//! Writing one staged file.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::is_hidden;
use super::write_behind::WriteBehind;
use crate::{IoContext, Result};

/// A staged file being written. It is unbuffered, and its errors name the file's final place.
pub struct OutputFile {
    file: File,
    shown: PathBuf,
    behind: WriteBehind,
}

impl OutputFile {
    pub fn create(staged: &Path) -> Result<Self> {
        let mut parts = staged.iter();
        let mut shown: PathBuf = parts.by_ref().take_while(|part| !is_hidden(part)).collect();
        shown.extend(parts.skip(1));
        Ok(Self { file: File::create(staged).in_file(&shown)?, shown, behind: WriteBehind::default() })
    }

    /// Writes a whole small file.
    pub fn write(staged: &Path, bytes: &[u8]) -> Result<()> {
        let mut file = Self::create(staged)?;
        file.append(bytes)?;
        file.finish()
    }

    /// Where the file will be, for errors.
    pub fn path(&self) -> &Path {
        &self.shown
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).in_file(&self.shown)
    }

    pub fn overwrite(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, offset).in_file(&self.shown)
    }

    /// Network file systems report a full disk or quota only on closing, which dropping would hide.
    pub fn finish(self) -> Result<()> {
        drop(self.behind);
        nix::unistd::close(self.file).map_err(std::io::Error::from).in_file(&self.shown)
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.file.write(bytes).inspect(|&count| self.behind.add(&self.file, count as u64))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_leaves_the_cache_while_it_is_written_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("large");
        let part = |index: u8| vec![index; 1_000_003];
        let mut file = OutputFile::create(&path).unwrap();
        for index in 0..60 {
            file.append(&part(index)).unwrap();
        }
        file.overwrite(0, &part(99)).unwrap();
        file.finish().unwrap();

        let expected: Vec<_> = [99].into_iter().chain(1..60).map(part).collect();
        assert!(std::fs::read(&path).unwrap() == expected.concat());
    }
}
