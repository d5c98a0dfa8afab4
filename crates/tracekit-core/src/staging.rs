//! Output that appears whole or not at all.
//!
//! Files are written in a hidden folder beside their destination, and renamed into place at the end: the main file
//! last, so that a trace that can be opened is complete. Dropping a [`Staging`] removes what was written.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use tempfile::TempDir;

use crate::{Error, ErrorKind, Findings, IoContext, Result};

const PREFIX: &str = ".tracekit-partial-";

/// Where output goes, and what it may replace.
#[derive(Clone, Debug, Default)]
pub struct Destination {
    /// The main file or folder. Companions go beside it.
    pub path: PathBuf,
    pub force: bool,
    /// Files that are never replaced, even by force.
    pub inputs: Vec<PathBuf>,
}

impl Destination {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// The main file's name.
    pub fn name(&self) -> Result<&OsStr> {
        self.path.file_name().ok_or_else(|| Error::invalid("the output needs a name of its own").in_file(&self.path))
    }

    /// The folder that the output goes into.
    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }
}

/// What a writer returns.
#[derive(Clone, Debug, Default)]
pub struct Written {
    /// The main file or folder first.
    pub files: Vec<PathBuf>,
    /// The writer's own; the timeline keeps those of reading.
    pub findings: Findings,
}

pub struct Staging {
    destination: Destination,
    /// The device and inode of each input, which tell a file under any of its names.
    inputs: FxHashSet<(u64, u64)>,
    hidden: TempDir,
    claimed: Vec<OsString>,
}

impl Staging {
    /// Creates the output's folder if need be.
    pub fn new(destination: &Destination) -> Result<Self> {
        let folder = destination.folder();
        fs::create_dir_all(folder).in_file(folder)?;
        let hidden = tempfile::Builder::new().prefix(PREFIX).tempdir_in(folder);
        // tempfile's own message names the hidden folder, which would only puzzle.
        let hidden = hidden.map_err(|error| std::io::Error::from(error.kind())).in_file(folder)?;
        for part in ["new", "old"] {
            fs::create_dir(hidden.path().join(part)).in_file(folder)?;
        }
        let inputs = destination.inputs.iter().filter_map(|input| identity(input)).collect();
        Ok(Self { destination: destination.clone(), inputs, hidden, claimed: Vec::new() })
    }

    /// Reserves a file beside the destination and returns where to write it. Claim the main file first, and every
    /// name before the work starts. A name that is claimed and never written removes a stale companion.
    pub fn claim(&mut self, name: impl AsRef<OsStr>) -> Result<PathBuf> {
        let target = self.target(name.as_ref());
        if target.symlink_metadata().is_ok() {
            self.refuse_input(&target)?;
            if target.is_dir() {
                return Err(exists(&target, "is a folder, which a file never replaces"));
            }
            self.require_force(&target)?;
        }
        Ok(self.reserve(name.as_ref()))
    }

    /// Reserves and creates a folder. Even by force, it replaces an existing one only if `is_ours` accepts the name
    /// of every file in it, so that a mistyped path never deletes other data.
    pub fn claim_folder(&mut self, name: impl AsRef<OsStr>, is_ours: impl Fn(&str) -> bool) -> Result<PathBuf> {
        let target = self.target(name.as_ref());
        if target.symlink_metadata().is_ok() {
            if !target.is_dir() {
                return Err(exists(&target, "is a file, which a folder never replaces"));
            }
            let files = files_under(&target)?;
            files.iter().try_for_each(|file| self.refuse_input(file))?;
            let is_foreign = |file: &&PathBuf| !file.file_name().and_then(OsStr::to_str).is_some_and(&is_ours);
            if let Some(foreign) = files.iter().find(is_foreign) {
                let why = format!("holds other files, such as {}; choose another name", foreign.display());
                return Err(exists(&target, &why));
            }
            if !files.is_empty() {
                self.require_force(&target)?;
            }
        }
        let staged = self.reserve(name.as_ref());
        fs::create_dir(&staged).in_file(&target)?;
        Ok(staged)
    }

    /// Moves everything into place, or on failure puts back what was there. Returns the paths written.
    pub fn commit(self) -> Result<Vec<PathBuf>> {
        let staged = |part: &str, name: &OsStr| self.hidden.path().join(part).join(name);
        let written: Vec<&OsString> = self.claimed.iter().filter(|name| staged("new", name).exists()).collect();
        let mut moves = Vec::new();
        for name in &self.claimed {
            let target = self.target(name);
            if target.symlink_metadata().is_ok() {
                // Another program may have put it there while this one worked.
                if !fs::read_dir(&target).is_ok_and(|mut entries| entries.next().is_none()) {
                    self.require_force(&target)?;
                }
                moves.push((target, staged("old", name), name));
            }
        }
        moves.extend(written.iter().rev().map(|&name| (staged("new", name), self.target(name), name)));
        for (done, (from, to, name)) in moves.iter().enumerate() {
            if let Err(error) = fs::rename(from, to) {
                if !moves[..done].iter().rev().all(|(from, to, _)| fs::rename(to, from).is_ok()) {
                    let kept = self.hidden.keep().join("old");
                    let message = format!("{error}; the earlier output is in {}", kept.display());
                    return Err(Error::new(ErrorKind::Io, message).in_file(&self.destination.path));
                }
                return Err(error).in_file(&self.target(name));
            }
        }
        Ok(written.into_iter().map(|name| self.target(name)).collect())
    }

    fn target(&self, name: &OsStr) -> PathBuf {
        self.destination.path.with_file_name(name)
    }

    fn reserve(&mut self, name: &OsStr) -> PathBuf {
        self.claimed.push(name.to_owned());
        self.hidden.path().join("new").join(name)
    }

    fn refuse_input(&self, target: &Path) -> Result<()> {
        match identity(target) {
            Some(file) if self.inputs.contains(&file) => {
                Err(exists(target, "is part of the input, which is never replaced; choose another name"))
            }
            _ => Ok(()),
        }
    }

    fn require_force(&self, target: &Path) -> Result<()> {
        if self.destination.force { Ok(()) } else { Err(exists(target, "already exists; use --force to replace it")) }
    }
}

fn exists(target: &Path, why: &str) -> Error {
    Error::new(ErrorKind::OutputExists, why).in_file(target)
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).in_file(&folder)? {
            let entry = entry.in_file(&folder)?;
            let is_folder = entry.file_type().in_file(&folder)?.is_dir();
            if is_folder { &mut folders } else { &mut files }.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// A staged file being written. It is unbuffered, and its errors name the file's final place.
pub struct OutputFile {
    file: File,
    shown: PathBuf,
}

impl OutputFile {
    pub fn create(staged: &Path) -> Result<Self> {
        let mut parts = staged.iter();
        let mut shown: PathBuf =
            parts.by_ref().take_while(|part| !part.as_encoded_bytes().starts_with(PREFIX.as_bytes())).collect();
        shown.extend(parts.skip(1));
        Ok(Self { file: File::create(staged).in_file(&shown)?, shown })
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
        self.file.write_all(bytes).in_file(&self.shown)
    }

    pub fn overwrite(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, offset).in_file(&self.shown)
    }

    /// Network file systems report a full disk or quota only on closing, which dropping would hide.
    pub fn finish(self) -> Result<()> {
        nix::unistd::close(self.file).map_err(std::io::Error::from).in_file(&self.shown)
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.file.flush()
    }
}
