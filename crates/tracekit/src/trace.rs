//! The handle that everything else hangs on.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::ThreadPool;
use tracekit_core::{Context, Detail, Statistics, Timeline, select};

use crate::format::Opened;
use crate::{Definitions, OpenOptions, Result, Selection};

/// A trace in any format.
///
/// Opening reads only metadata. Each method then streams the events that it needs, in parallel and within the
/// memory budget of [`OpenOptions`]. Clones are cheap, and share what has been read.
#[derive(Clone)]
pub struct Trace(Arc<Shared>);

struct Shared {
    origin: Origin,
    resources: Resources,
    timelines: Mutex<Vec<(Detail, Timeline)>>,
    /// The times and ranks of a selected trace.
    selection: OnceLock<select::Selection>,
    definitions: OnceLock<Definitions>,
}

/// What a trace and those derived from it work with.
#[derive(Clone, Default)]
pub(crate) struct Resources {
    pub(crate) context: Context,
    /// `None` for rayon's global pool.
    pub(crate) pool: Option<Arc<ThreadPool>>,
}

pub(crate) enum Origin {
    Files {
        path: PathBuf,
        input: Box<Opened>,
    },
    /// Built by a program, or predicted.
    Model(Timeline),
    Selected(Trace, Selection),
    Synchronised(Trace),
    RegionsEdited(Trace, select::NewNames),
}

impl Trace {
    /// Opens any file of a trace, or the folder that holds one, with the default [`OpenOptions`].
    ///
    /// # Errors
    ///
    /// If the format is unknown, the metadata cannot be read, or the folder holds no trace or several.
    ///
    /// ```
    /// # let path = tracekit_testkit::testdata("paraver/extrae-halo");
    /// let trace = tracekit::Trace::open(path)?;
    /// assert_eq!(trace.info()?.processes, 8);
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(path)
    }

    /// A part of this trace, which is a valid trace too. Nothing is read yet.
    ///
    /// Calls that are open at its edges are clipped, and messages and collectives that cross them are left out and
    /// counted. Times and ranks keep their values unless it is rebased. A selection that does not fit the trace
    /// fails when it is first used.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let part = trace.select(&tracekit::Selection::new().ranks(0..2).end_ns(50_000));
    /// assert!(part.messages()?.all(|message| message.is_ok_and(|message| message.receiver == 1)));
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn select(&self, selection: &Selection) -> Self {
        if selection.is_whole() { self.clone() } else { self.derive(Origin::Selected(self.clone(), selection.clone())) }
    }

    /// This trace with each process's clock shifted so that receives follow their sends, where that is possible.
    ///
    /// Nothing is read yet. The findings of whatever uses the result give the offsets, and what remains.
    pub fn sync_clocks(&self) -> Self {
        self.derive(Origin::Synchronised(self.clone()))
    }

    /// The locations, regions, communicators and metrics that events refer to.
    ///
    /// # Errors
    ///
    /// If the trace is damaged. Paraver traces declare only some of these, so they are read whole.
    pub fn definitions(&self) -> Result<&Definitions> {
        if let Some(definitions) = self.0.definitions.get() {
            return Ok(definitions);
        }
        let timeline = self.with_timeline(Detail::EVERYTHING, |timeline| Ok(timeline.clone()))?;
        Ok(self.0.definitions.get_or_init(|| Definitions::of(timeline.definitions())))
    }

    pub(crate) fn new(origin: Origin, resources: Resources) -> Self {
        Self(Arc::new(Shared {
            origin,
            resources,
            timelines: Default::default(),
            selection: OnceLock::new(),
            definitions: OnceLock::new(),
        }))
    }

    /// Another trace with the same threads and budget.
    pub(crate) fn derive(&self, origin: Origin) -> Self {
        Self::new(origin, self.0.resources.clone())
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.0.origin
    }

    pub(crate) fn resources(&self) -> &Resources {
        &self.0.resources
    }

    /// The files that this trace, or the one it derives from, was opened from.
    pub(crate) fn files(&self) -> Option<(&Path, &Opened)> {
        match self.origin() {
            Origin::Files { path, input } => Some((path, input)),
            Origin::Model(_) => None,
            Origin::Selected(whole, _) | Origin::Synchronised(whole) | Origin::RegionsEdited(whole, _) => whole.files(),
        }
    }

    /// Runs `work` on this trace's threads. An error that names no file gets the trace's.
    pub(crate) fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let result = match &self.0.resources.pool {
            Some(pool) => pool.install(work),
            None => work(),
        };
        result.map_err(|error| match self.files() {
            Some((path, _)) if error.kind() != crate::ErrorKind::Cancelled => error.in_file(path),
            _ => error,
        })
    }

    /// Runs `work` on this trace's threads, with its events at `detail` or more.
    pub(crate) fn with_timeline<T: Send>(
        &self,
        detail: Detail,
        work: impl FnOnce(&Timeline) -> Result<T> + Send,
    ) -> Result<T> {
        self.run(|| work(&self.timeline(detail)?))
    }

    /// The producer's totals, if they must stand in for missing events.
    pub(crate) fn statistics(&self) -> Result<Option<Statistics>> {
        match self.origin() {
            Origin::Files { input, .. } => self.run(|| input.input().statistics()),
            _ => Ok(None),
        }
    }

    fn resolve(&self, whole: &Self, selection: &Selection) -> Result<&select::Selection> {
        if let Some(resolved) = self.0.selection.get() {
            return Ok(resolved);
        }
        let resolved = selection.resolve(|detail| whole.timeline(detail))?;
        Ok(self.0.selection.get_or_init(|| resolved))
    }

    fn timeline(&self, detail: Detail) -> Result<Timeline> {
        let known = || self.0.timelines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, timeline)) = known().iter().find(|(known, _)| *known == detail) {
            return Ok(timeline.clone());
        }
        // Not under the lock: a thread that waits inside rayon may be handed work that needs it too.
        let timeline = match self.origin() {
            Origin::Files { input, .. } => input.input().timeline(detail)?,
            Origin::Model(timeline) => timeline.clone(),
            Origin::Selected(whole, selection) => {
                self.resolve(whole, selection)?.apply(&whole.timeline(detail)?, detail)?
            }
            Origin::RegionsEdited(whole, new_names) => select::edit_regions(&whole.timeline(detail)?, new_names),
            Origin::Synchronised(skewed) => {
                tracekit_analysis::synchronise_clocks(&skewed.timeline(detail | Detail::COMMUNICATION)?)?
            }
        };
        known().push((detail, timeline.clone()));
        Ok(timeline)
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").field("path", &self.files().map(|(path, _)| path)).finish_non_exhaustive()
    }
}
