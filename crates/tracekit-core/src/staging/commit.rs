//! Moving staged output into place.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Claim, OLD, PREFIX, Staging, entries, files_under, folder_of, identity};
use crate::{Error, ErrorKind, IoContext, Result};

struct Move {
    from: PathBuf,
    to: PathBuf,
    /// The name that an error gives.
    named: PathBuf,
}

impl Staging {
    /// Moves everything into place, or on failure puts back what was there. Returns the paths written.
    ///
    /// Of two conversions to one destination, one moves all its files before the other moves any.
    pub fn commit(mut self) -> Result<Vec<PathBuf>> {
        let Some(hidden) = self.hidden.first() else { return Ok(Vec::new()) };
        let _lock = FolderLock::take(folder_of(hidden.path())).in_file(&self.destination.path)?;
        let mut moves = Vec::new();
        for claim in &self.claims {
            // Another program may have put something there while this one worked.
            if claim.is_occupied()? {
                self.require_force(&claim.named)?;
            }
            claim.put_aside(&mut moves)?;
        }
        let written: Vec<&Claim> = self.claims.iter().filter(|claim| claim.staged.exists()).collect();
        for claim in written.iter().rev() {
            claim.put_in_place(&mut moves)?;
        }
        let written = written.into_iter().map(|claim| claim.named.clone()).collect();
        self.make_all_or_none(&moves)?;
        Ok(written)
    }

    fn make_all_or_none(&mut self, moves: &[Move]) -> Result<()> {
        for (done, Move { from, to, named }) in moves.iter().enumerate() {
            let Err(error) = fs::rename(from, to) else { continue };
            if moves[..done].iter().rev().all(|made| fs::rename(&made.to, &made.from).is_ok()) {
                return Err(error).in_file(named);
            }
            let kept: Vec<_> =
                self.hidden.drain(..).map(|hidden| hidden.keep().join(OLD).display().to_string()).collect();
            let message = format!("{error}; the earlier output is in {}", kept.join(" and "));
            return Err(Error::new(ErrorKind::Io, message).in_file(&self.destination.path));
        }
        Ok(())
    }
}

impl Claim {
    /// A folder that holds no file may be replaced freely.
    fn is_occupied(&self) -> Result<bool> {
        if self.target.is_dir() { Ok(!files_under(&self.target)?.is_empty()) } else { Ok(self.target.exists()) }
    }

    fn put_aside(&self, moves: &mut Vec<Move>) -> Result<()> {
        if self.is_refilled {
            let old_entries = entries(&self.target)?.into_iter();
            moves.extend(old_entries.map(|entry| self.moving(entry.path(), self.old.join(entry.file_name()))));
        } else if self.target.exists() {
            moves.push(self.moving(self.target.clone(), self.old.clone()));
        }
        Ok(())
    }

    /// A folder's first entry comes last, as it left first: a TAU trace without it shows that it is incomplete.
    fn put_in_place(&self, moves: &mut Vec<Move>) -> Result<()> {
        if self.is_refilled {
            let new_entries = entries(&self.new)?.into_iter().rev();
            moves.extend(new_entries.map(|entry| self.moving(entry.path(), self.target.join(entry.file_name()))));
        } else {
            moves.push(self.moving(self.new.clone(), self.target.clone()));
        }
        Ok(())
    }

    fn moving(&self, from: PathBuf, to: PathBuf) -> Move {
        Move { from, to, named: self.named.clone() }
    }
}

/// A file that one process at a time holds. The system releases it if that process is killed.
struct FolderLock {
    path: PathBuf,
    _file: File,
}

impl FolderLock {
    fn take(folder: &Path) -> std::io::Result<Self> {
        let path = folder.join(format!("{PREFIX}lock"));
        loop {
            let file = File::options().append(true).create(true).open(&path)?;
            // Some clusters mount their file systems without locks, and must still get output.
            let is_locked = file.lock().is_ok();
            // The previous holder removes the file, and a lock on a removed file excludes nobody.
            let held = file.metadata()?;
            if !is_locked || identity(&path) == Some((held.dev(), held.ino())) {
                return Ok(Self { path, _file: file });
            }
        }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // A file that stays behind is only taken over by the next conversion.
        let _ = fs::remove_file(&self.path);
    }
}
