//! The order in which a file's tables are read, and what they share.

use std::path::Path;

use rustc_hash::FxHashMap;
use tracekit_core::{Code, Context, Error, Findings, Position, Result, limits};
use tracekit_spans::{Placement, Recorder, Span};

use crate::communicators::{self, Communicators};
use crate::database::{Cell, Database};
use crate::session::Session;
use crate::tracks::Tracks;
use crate::{cuda, mpi, nvtx};

pub(crate) fn decode(path: &Path, context: &Context, recorder: &mut Recorder<'_>) -> Result<()> {
    let database = match Database::open(path, context) {
        Ok(database) => database,
        Err(error) => return context.tolerate(error, &mut recorder.part.findings),
    };
    let mut damage = Findings::default();
    database.check_length().or_else(|error| context.tolerate(error, &mut damage))?;
    if !database.is_export() && damage.is_empty() {
        return Err(Error::unsupported("not a trace: this database is not an export of Nsight Systems"));
    }
    let session = Session::read(&database, &mut damage)?;
    let mut decoder = Decoder::new(path, recorder);
    decoder.read_strings(&database, &mut damage)?;
    communicators::read(&database, &mut decoder, &mut damage)?;
    // Of two spans with the same times, the one that is read first is the caller.
    let unclosed = nvtx::read(&database, &session, &mut decoder, &mut damage)?;
    mpi::read(&database, &mut decoder, &mut damage)?;
    cuda::read(&database, &mut decoder, &mut damage)?;
    nvtx::close(unclosed, &mut decoder)?;
    decoder.tracks.finish(&session, recorder);
    count_other_tables(&database, recorder, &mut damage)?;

    recorder.part.zero_ns = session.zero_ns;
    recorder.part.properties = session.properties;
    recorder.part.findings.merge(damage);
    context.progress().advance(database.bytes)
}

fn count_other_tables(database: &Database<'_>, recorder: &mut Recorder<'_>, damage: &mut Findings) -> Result<()> {
    let read = [communicators::TABLES, nvtx::TABLES, mpi::TABLES, cuda::TABLES].concat();
    for table in database.tables_of_events().filter(|table| !read.contains(table)) {
        let mut rows = 0;
        database.for_each(table, [], damage, |[]| {
            rows += 1;
            Ok(())
        })?;
        recorder.count_dropped(&format!("rows of {table}"), rows);
    }
    Ok(())
}

pub(crate) struct Decoder<'a, 'b> {
    path: &'a Path,
    pub recorder: &'a mut Recorder<'b>,
    pub tracks: Tracks,
    pub communicators: Communicators,
    /// `StringIds`. It also holds what must reach no output, so only what an event refers to becomes a name.
    strings: FxHashMap<i64, Vec<u8>>,
    names_by_id: FxHashMap<i64, u32>,
    names_by_text: FxHashMap<Vec<u8>, u32>,
    /// The end of the latest span so far.
    pub last_time: i64,
}

impl<'a, 'b> Decoder<'a, 'b> {
    fn new(path: &'a Path, recorder: &'a mut Recorder<'b>) -> Self {
        Self {
            path,
            recorder,
            tracks: Tracks::default(),
            communicators: Communicators::default(),
            strings: FxHashMap::default(),
            names_by_id: FxHashMap::default(),
            names_by_text: FxHashMap::default(),
            last_time: i64::MIN,
        }
    }

    fn read_strings(&mut self, database: &Database<'_>, damage: &mut Findings) -> Result<()> {
        database.for_each("StringIds", ["id", "value"], damage, |[id, value]| {
            self.strings.insert(id.required()?, value.bytes().unwrap_or_default().to_vec());
            limits::check("strings", self.strings.len() as u64, limits::DEFINITIONS).map(drop)
        })
    }

    pub(crate) fn note(&mut self, code: Code, detail: &str) {
        self.recorder.part.findings.note(code, detail, Position::file(self.path));
    }

    /// The name that a key into `StringIds` stands for.
    pub(crate) fn name_by_id(&mut self, id: Cell<'_>) -> Result<u32> {
        let id = id.required()?;
        if let Some(&name) = self.names_by_id.get(&id) {
            return Ok(name);
        }
        let text = self.strings.remove(&id).unwrap_or_else(|| {
            self.note(Code::UndefinedReference, "a name that StringIds lacks");
            format!("string {id}").into_bytes()
        });
        let name = self.name_by_text(&text)?;
        self.names_by_id.insert(id, name);
        Ok(name)
    }

    pub(crate) fn name_by_text(&mut self, text: &[u8]) -> Result<u32> {
        if let Some(&name) = self.names_by_text.get(text) {
            return Ok(name);
        }
        if str::from_utf8(text).is_err() {
            self.note(Code::InvalidText, "");
        }
        let name = self.recorder.add_name(String::from_utf8_lossy(text).into_owned())?;
        self.names_by_text.insert(text.to_vec(), name);
        Ok(name)
    }

    pub(crate) fn text_of(&self, name: u32) -> &str {
        &self.recorder.part.names[name as usize]
    }

    pub(crate) fn thread(&mut self, global_tid: Cell<'_>) -> Result<u32> {
        self.tracks.thread(global_tid.required()?, self.recorder)
    }

    /// A nested span without a correlation, yet to be recorded.
    pub(crate) fn span(&mut self, track: u32, name: u32, begin: i64, end: i64) -> Span {
        self.last_time = self.last_time.max(begin).max(end);
        Span { track, name, begin, end, placement: Placement::Nested, correlation: None }
    }
}
