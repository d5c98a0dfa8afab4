//! Output that appears whole or not at all.
//!
//! Files are written in a hidden folder on the file system of their destination, and renamed into place at the end:
//! the main file last, so that a trace that can be opened is complete. Dropping a [`Staging`] removes what was written.
//!
//! A name that is a symbolic link stays one, and the output goes where it points.

mod commit;
mod file;
mod write_behind;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

pub use file::OutputFile;
use rustc_hash::FxHashSet;
use tempfile::TempDir;

use crate::{Error, ErrorKind, Findings, IoContext, Result};

const PREFIX: &str = ".tracekit-partial-";
/// The parts of a hidden folder: what is being written, and what it replaces.
const NEW: &str = "new";
const OLD: &str = "old";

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
        folder_of(&self.path)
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
    /// One in each folder that output goes into, since a rename cannot leave its file system.
    hidden: Vec<TempDir>,
    /// Where writers find every claimed name side by side, some perhaps as links into other hidden folders.
    workplace: Option<PathBuf>,
    claims: Vec<Claim>,
}

/// One file or folder of the output.
struct Claim {
    /// Beside the destination.
    named: PathBuf,
    /// Where that name leads.
    target: PathBuf,
    /// What the writer was given.
    staged: PathBuf,
    /// Where that leads, and where what it replaces is put aside.
    new: PathBuf,
    old: PathBuf,
    /// Whether the target is a folder that stays, and gets new entries.
    is_refilled: bool,
}

impl Staging {
    /// Creates the output's folder if need be.
    pub fn new(destination: &Destination) -> Result<Self> {
        let folder = destination.folder();
        fs::create_dir_all(follow_links(folder)?).in_file(folder)?;
        Ok(Self {
            destination: destination.clone(),
            inputs: destination.inputs.iter().filter_map(|input| identity(input)).collect(),
            hidden: Vec::new(),
            workplace: None,
            claims: Vec::new(),
        })
    }

    /// Reserves a file beside the destination and returns where to write it. Claim the main file first, and every
    /// name before the work starts. A name that is claimed and never written removes a stale companion.
    pub fn claim(&mut self, name: impl AsRef<OsStr>) -> Result<PathBuf> {
        let named = self.destination.path.with_file_name(&name);
        if let Ok(found) = named.metadata() {
            self.refuse_input(&named)?;
            if found.is_dir() {
                return Err(exists(&named, "is a folder, which a file never replaces"));
            }
            if !found.is_file() {
                return Err(exists(&named, SPECIAL_FILE));
            }
            self.require_force(&named)?;
        }
        self.reserve(name.as_ref(), named).map(|claim| claim.staged.clone())
    }

    /// Reserves and creates a folder. Even by force, it replaces an existing one only if `is_ours` accepts the name
    /// of every file in it, so that a mistyped path never deletes other data.
    pub fn claim_folder(&mut self, name: impl AsRef<OsStr>, is_ours: impl Fn(&str) -> bool) -> Result<PathBuf> {
        let named = self.destination.path.with_file_name(&name);
        if named.exists() {
            self.require_replaceable_folder(&named, is_ours)?;
        }
        // The folder that the user named may be a mount point, the only writable one, or striped for large files.
        if named.is_dir() && (self.claims.is_empty() || named.is_symlink()) {
            return self.reserve_entries(name.as_ref(), named);
        }
        let claim = self.reserve(name.as_ref(), named)?;
        fs::create_dir(&claim.new).in_file(&claim.named)?;
        Ok(claim.staged.clone())
    }

    fn require_replaceable_folder(&self, folder: &Path, is_ours: impl Fn(&str) -> bool) -> Result<()> {
        if !folder.is_dir() {
            let why = if folder.is_file() { "is a file, which a folder never replaces" } else { SPECIAL_FILE };
            return Err(exists(folder, why));
        }
        let files = files_under(folder)?;
        files.iter().try_for_each(|file| self.refuse_input(file))?;
        let has_our_name = |file: &Path| file.file_name().and_then(OsStr::to_str).is_some_and(&is_ours);
        let is_special = |file: &Path| !file.is_file() && !file.is_symlink();
        if let Some(foreign) = files.iter().find(|file| !has_our_name(file) || is_special(file)) {
            let why = format!("holds other files, such as {}; choose another name", foreign.display());
            return Err(exists(folder, &why));
        }
        if files.is_empty() { Ok(()) } else { self.require_force(folder) }
    }

    /// For a file or folder that is renamed into place as a whole.
    fn reserve(&mut self, name: &OsStr, named: PathBuf) -> Result<&Claim> {
        let target = follow_links(&named)?;
        let hidden = self.hidden_in(folder_of(&target))?;
        let (new, old) = (hidden.join(NEW).join(name), hidden.join(OLD).join(name));
        let staged = self.workplace.get_or_insert_with(|| hidden.join(NEW)).join(name);
        self.add(Claim { named, target, staged, new, old, is_refilled: false })
    }

    /// For the entries of a folder that stays.
    fn reserve_entries(&mut self, name: &OsStr, named: PathBuf) -> Result<PathBuf> {
        let hidden = self.hidden_in(&named)?;
        let (new, old) = (hidden.join(NEW), hidden.join(OLD));
        let staged = self.workplace.as_ref().map_or_else(|| new.clone(), |workplace| workplace.join(name));
        let claim = Claim { target: named.clone(), named, staged, new, old, is_refilled: true };
        self.add(claim).map(|claim| claim.staged.clone())
    }

    fn add(&mut self, claim: Claim) -> Result<&Claim> {
        if claim.staged != claim.new {
            symlink(&claim.new, &claim.staged).in_file(&claim.named)?;
        }
        Ok(self.claims.push_mut(claim))
    }

    /// The absolute path of the hidden folder there, which is made at first use.
    fn hidden_in(&mut self, folder: &Path) -> Result<PathBuf> {
        let absolute = std::path::absolute(folder).in_file(folder)?;
        if let Some(known) = self.hidden.iter().find(|hidden| hidden.path().parent() == Some(&absolute)) {
            return Ok(known.path().to_owned());
        }
        let hidden = tempfile::Builder::new().prefix(PREFIX).tempdir_in(&absolute);
        // tempfile's own message names the hidden folder, which would only puzzle.
        let hidden = hidden.map_err(|error| std::io::Error::from(error.kind())).in_file(folder)?;
        for part in [NEW, OLD] {
            fs::create_dir(hidden.path().join(part)).in_file(folder)?;
        }
        Ok(self.hidden.push_mut(hidden).path().to_owned())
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

const SPECIAL_FILE: &str = "is a pipe, a socket or a device, which is never replaced; name a regular file";

fn exists(target: &Path, why: &str) -> Error {
    Error::new(ErrorKind::OutputExists, why).in_file(target)
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where a name leads, even if nothing is there yet.
fn follow_links(path: &Path) -> Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut target = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(next) = target.read_link() else { return Ok(target) };
        // Collecting drops a final slash, which would hide a further link.
        target = folder_of(&target).join(next).components().collect();
    }
    Err(Error::new(ErrorKind::Io, "its symbolic links form a loop").in_file(path))
}

/// The entries of a folder, sorted, without the work of this or another conversion.
fn entries(folder: &Path) -> Result<Vec<fs::DirEntry>> {
    let mut entries = fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>).in_file(folder)?;
    entries.retain(|entry| !is_hidden(&entry.file_name()));
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    Ok(entries)
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in entries(&folder)? {
            let is_folder = entry.file_type().in_file(&folder)?.is_dir();
            if is_folder { &mut folders } else { &mut files }.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}
