//! An opened trace, and the order of the steps that read it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tracekit_core::spool::{Spool, raw};
use tracekit_core::{
    Context, Definitions, Detail, ErrorKind, Findings, Input, Metadata, Result, SpooledSource, Timeline, ordered,
};

use crate::Recorder;
use crate::emit::Emitter;
use crate::lanes::for_each_item;
use crate::layout::Layout;
use crate::survey::Survey;

/// Gives the recorder everything in one file. It passes damage through [`Context::tolerate`], and counts the file's
/// bytes as progress.
pub type Decode = fn(&Path, &Context, &mut Recorder<'_>) -> Result<()>;

/// An opened trace. Its files declare nothing, so they are read whole when anything is first asked, and only once.
pub struct Reader {
    files: Vec<PathBuf>,
    decode: Decode,
    context: Context,
    read: OnceLock<Read>,
}

struct Read {
    definitions: Definitions,
    events: raw::Sorted,
    properties: BTreeSet<(String, String)>,
    findings: Findings,
    dropped: Findings,
}

impl Reader {
    pub fn new(files: Vec<PathBuf>, decode: Decode, context: &Context) -> Self {
        Self { files, decode, context: context.clone(), read: OnceLock::new() }
    }

    fn read(&self) -> Result<&Read> {
        if let Some(read) = self.read.get() {
            return Ok(read);
        }
        // Not under the lock: a thread that waits inside rayon may be handed work that needs it too.
        let read = self.read_with(&self.context)?;
        Ok(self.read.get_or_init(|| read))
    }

    fn read_with(&self, context: &Context) -> Result<Read> {
        let indices = Vec::from_iter(0..self.files.len());
        let in_file = |file: usize| move |error: tracekit_core::Error| error.in_file(&self.files[file]);
        let bytes = self.files.iter().filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len());
        context.progress().begin("reading", bytes.sum());

        let items = Spool::new(context, self.files.len());
        let parts = ordered::map(&indices, |&file| {
            let mut recorder = Recorder::new(items.writer(file as u64), file);
            (self.decode)(&self.files[file], context, &mut recorder).map_err(in_file(file))?;
            recorder.finish()
        })?;
        let items = items.finish()?;

        let survey = |&file: &usize| Survey::of(&items, file, &parts[file], context).map_err(in_file(file));
        let surveys = ordered::map(&indices, survey)?;
        let mut findings = Findings::default();
        let layout = Layout::new(&parts, &surveys, &self.files, &mut findings)?;

        let events = raw::Spool::new(context, layout.definitions.locations.len());
        let of_emitting = ordered::map(&indices, |&file| {
            let mut emitter = Emitter::new(&parts[file], file, &layout, events.writer(file as u64));
            for_each_item(&items, file, &parts[file], context, |item| emitter.add(item))?;
            emitter.finish()
        })?;
        drop(items);

        findings.merge(of_emitting.into_iter().collect());
        let mut properties = BTreeSet::new();
        let mut dropped = Findings::default();
        for part in parts {
            properties.extend(part.properties);
            findings.merge(part.findings);
            dropped.merge(part.dropped);
        }
        Ok(Read { definitions: layout.definitions, events: events.finish()?, properties, findings, dropped })
    }

    fn metadata_of(&self, read: &Read) -> Metadata {
        Metadata {
            properties: read.properties.iter().cloned().collect(),
            files: self.files.clone(),
            ..Metadata::of(&read.definitions)
        }
    }
}

impl Input for Reader {
    fn metadata(&self) -> Result<Metadata> {
        match self.read() {
            Err(error) if error.kind() == ErrorKind::Damaged => {
                let context = &self.context;
                let salvaging =
                    Context::new(context.memory(), context.scratch().into(), true, context.progress().clone());
                Ok(self.metadata_of(&self.read_with(&salvaging)?))
            }
            read => Ok(self.metadata_of(read?)),
        }
    }

    fn timeline(&self, detail: Detail) -> Result<Timeline> {
        let read = self.read()?;
        let mut findings = read.findings.clone();
        if detail == Detail::EVERYTHING {
            findings.merge(read.dropped.clone());
        }
        let source = SpooledSource { definitions: read.definitions.clone(), events: read.events.clone(), findings };
        Ok(Timeline::new(source, &self.context))
    }
}
