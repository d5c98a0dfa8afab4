use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracekit_core::Context;

use crate::format::{self, Opened};
use crate::trace::{Origin, Resources};
use crate::{Error, ErrorKind, Progress, Result, Trace};

/// How a trace is read, and what its work may use. No result depends on the threads or the memory.
///
/// ```
/// # let path = tracekit_testkit::testdata("otf2/made-ring");
/// let trace = tracekit::OpenOptions::new().threads(4).memory(64 << 20).salvage(true).open(path)?;
/// # Ok::<(), tracekit::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    threads: usize,
    memory: Option<usize>,
    scratch: Option<PathBuf>,
    salvage: bool,
    progress: Progress,
}

impl OpenOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many threads to use. The default, 0, uses rayon's global pool: every core that is allowed.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// How many bytes of intermediate data to hold in memory before using the scratch folder. The default is
    /// 256 MiB. Definitions, and a few mebibytes of buffers for each thread, come on top.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Where intermediate data goes past the memory budget. The default is the system's temporary folder.
    pub fn scratch(self, folder: impl Into<PathBuf>) -> Self {
        Self { scratch: Some(folder.into()), ..self }
    }

    /// Whether to use what is readable of a damaged or incomplete trace. The damage then becomes findings of
    /// severity [`Error`](crate::Severity::Error), instead of an error of kind [`ErrorKind::Damaged`].
    pub fn salvage(self, salvage: bool) -> Self {
        Self { salvage, ..self }
    }

    /// Lets another thread watch and cancel the trace's work.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Opens any file of a trace, or the folder that holds one.
    ///
    /// # Errors
    ///
    /// As for [`Trace::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Trace> {
        let (path, format) = format::find(path.as_ref())?;
        let resources = self.resources()?;
        let open = || Opened::new(&path, format, &resources.context);
        let input = resources.pool.as_ref().map_or_else(open, |pool| pool.install(open));
        Ok(Trace::new(Origin::Files { input: Box::new(input.map_err(|error| error.in_file(&path))?), path }, resources))
    }

    pub(crate) fn resources(&self) -> Result<Resources> {
        let pool = (self.threads > 0).then(|| rayon::ThreadPoolBuilder::new().num_threads(self.threads).build());
        let pool =
            pool.transpose().map_err(|error| Error::new(ErrorKind::Io, format!("cannot start threads: {error}")))?;
        let memory = self.memory.unwrap_or(Context::DEFAULT_MEMORY);
        let scratch = self.scratch.clone().unwrap_or_else(std::env::temp_dir);
        Ok(Resources {
            context: Context::new(memory, scratch, self.salvage, self.progress.clone()),
            pool: pool.map(Arc::new),
        })
    }
}
