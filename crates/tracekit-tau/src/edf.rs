//! Event definition files: what each id in a `.trc` file stands for.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use tracekit_core::{Context, Error, Findings, IoContext, Place, Result, limits, text};

const HEADER_WORD: &str = "dynamic_trace_events";
const SEND_TAG: i32 = -7;
const RECEIVE_TAG: i32 = -8;
const COUNTER_TAG: i32 = 1;
const HOST_KEY: &str = "Hostname";
const REMARK_KEY: &str = "tracekit";

pub(crate) const KERNEL_GROUP: &str = "TAU_GPU_KERNEL";
pub(crate) const COPY_GROUP: &str = "TAU_GPU_MEMORY_COPY";

/// Between the key and the value in the name of a metadata event.
pub(crate) const METADATA_SEPARATOR: &str = " | ";
/// The user event before a send, which holds the size in full.
pub(crate) const SENT_SIZE: &str = "Message size sent to all nodes";
pub(crate) const RECEIVED_SIZE: &str = "Message size received from all nodes";
/// Followed by the name of a collective operation.
pub(crate) const COLLECTIVE_SIZE: &str = "Message size for ";
/// tracekit's own, inside a collective call or an `MPI_Irecv` that has no partners, as when a selection cut them.
pub(crate) const PLAIN_CALL: &str = "Call without partners";
/// A placeholder in every node's definitions.
pub(crate) const PLACEHOLDER: &str = ".TAU <unknown event>";

/// One line of an `.edf` file, without its id. TAU declares no encoding, so the text stays bytes.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Entry {
    pub group: Vec<u8>,
    pub tag: i32,
    pub name: Vec<u8>,
    pub kind: Vec<u8>,
}

/// What the records of an entry mean.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Class {
    Init,
    WallClock,
    Close,
    Flush,
    Region,
    /// A region that only a GPU's stream enters.
    StreamRegion,
    Send,
    Receive,
    /// One record with a running total.
    Counter,
    /// One record with a value.
    LoneValue,
    /// Three records: 0, the value, 0.
    UserEvent,
    /// A user event whose name holds a key and a value.
    Metadata,
    /// The metadata that names the node's host.
    Host,
    /// The metadata in which tracekit keeps a line of [`text::remarks`].
    Remark,
    Unknown,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum StreamWork {
    Kernel,
    Copy,
    /// The time in which a host waited for the stream.
    Synchronisation,
}

impl Entry {
    fn new(group: &str, tag: i32, name: &str, kind: &str) -> Self {
        Self { group: group.into(), tag, name: name.into(), kind: kind.into() }
    }

    pub fn region(group: &str, name: &str) -> Self {
        Self::new(group, 0, name, "EntryExit")
    }

    pub fn user_event(name: &str) -> Self {
        Self::new("TAUEVENT", 0, name, "TriggerValue")
    }

    pub fn counter(name: &str) -> Self {
        Self { tag: COUNTER_TAG, ..Self::user_event(name) }
    }

    pub fn host(name: &str) -> Self {
        Self::user_event(&format!("{HOST_KEY}{METADATA_SEPARATOR}{name}"))
    }

    pub fn remark(line: &str) -> Self {
        Self::user_event(&format!("{REMARK_KEY}{METADATA_SEPARATOR}{line}"))
    }

    pub fn is_in_group(&self, group: &str) -> bool {
        self.group.split(|&byte| byte == b'|').any(|part| part.trim_ascii() == group.as_bytes())
    }

    /// For a region. Older versions of TAU have no groups for GPUs, so only their copies and waits are known.
    pub fn stream_work(&self) -> Option<StreamWork> {
        let name = self.name.trim_ascii();
        let is_unified_copy = name.starts_with(b"Unified Memory ") && self.is_in_group(COPY_GROUP);
        let is_wait = matches!(name, b"Context Synchronize" | b"Stream Synchronize" | b"Event Synchronize");
        if name.starts_with(b"Memory copy ") || is_unified_copy {
            Some(StreamWork::Copy)
        } else if is_wait || self.is_in_group("TAU_GPU_SYNCHRONIZATION") {
            Some(StreamWork::Synchronisation)
        } else {
            self.is_in_group(KERNEL_GROUP).then_some(StreamWork::Kernel)
        }
    }

    pub fn class(&self) -> Class {
        match (&self.kind.to_ascii_lowercase()[..], self.tag, &self.name[..]) {
            (b"entryexit", _, b"FLUSH") if self.group == b"TRACER" => Class::Flush,
            (b"entryexit", ..) if self.stream_work().is_some() => Class::StreamRegion,
            (b"entryexit", ..) => Class::Region,
            (b"par", SEND_TAG, _) => Class::Send,
            (b"par", RECEIVE_TAG, _) => Class::Receive,
            (b"none", _, b"EV_INIT" | b"FLUSH_INITM") => Class::Init,
            (b"none", _, b"WALL_CLOCK") => Class::WallClock,
            (b"none", _, b"FLUSH_CLOSE") => Class::Close,
            (b"triggervalue", COUNTER_TAG, _) => Class::Counter,
            (b"triggervalue", _, b"TauTraceClockOffsetStart" | b"TauTraceClockOffsetEnd") => Class::LoneValue,
            (b"triggervalue", _, name) if name.starts_with(b"ONESIDED_MESSAGE") => Class::LoneValue,
            (b"triggervalue", ..) => match self.key_and_value() {
                Some((key, _)) if key == HOST_KEY => Class::Host,
                Some((key, _)) if key == REMARK_KEY => Class::Remark,
                Some(_) => Class::Metadata,
                None => Class::UserEvent,
            },
            _ => Class::Unknown,
        }
    }

    /// The parts of a metadata event's name. A bar in the call path of a context event separates nothing.
    pub fn key_and_value(&self) -> Option<(String, String)> {
        let name = String::from_utf8_lossy(&self.name);
        let (key, value) = name.split_once(METADATA_SEPARATOR).filter(|(key, _)| !key.contains(" : "))?;
        Some((key.to_owned(), value.trim().to_owned()))
    }
}

/// The events that TAU defines for itself, in the order that it lists them. They begin every [`Table`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Tracer {
    Init,
    Flush,
    Close,
    WallClock = 4,
    Send = 6,
    Receive,
}

/// Each with its id in an unmerged trace.
pub(crate) const TRACER_EVENTS: [(u32, &str, i32, &str, &str); 8] = [
    (60000, "TRACER", 0, "EV_INIT", "none"),
    (60001, "TRACER", 0, "FLUSH", "EntryExit"),
    (60003, "TRACER", 0, "FLUSH_CLOSE", "none"),
    (60004, "TRACER", 0, "FLUSH_INITM", "none"),
    (60005, "TRACER", 0, "WALL_CLOCK", "none"),
    (60006, "TRACER", 0, "CONT_EVENT", "none"),
    (60007, "TAU_MESSAGE", SEND_TAG, "MESSAGE_SEND", "par"),
    (60008, "TAU_MESSAGE", RECEIVE_TAG, "MESSAGE_RECV", "par"),
];

/// An index into a [`Table`]; not the id stored in a file.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct EntryId(pub u32);

impl EntryId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<Tracer> for EntryId {
    fn from(event: Tracer) -> Self {
        Self(event as u32)
    }
}

/// The distinct entries of a whole trace.
pub(crate) struct Table {
    entries: IndexSet<Entry, FxBuildHasher>,
    classes: Vec<Class>,
}

impl Table {
    pub fn new() -> Self {
        let mut table = Self { entries: IndexSet::default(), classes: Vec::new() };
        for (_, group, tag, name, kind) in TRACER_EVENTS {
            table.intern(Entry::new(group, tag, name, kind));
        }
        table
    }

    pub fn intern(&mut self, entry: Entry) -> EntryId {
        let (index, is_new) = self.entries.insert_full(entry);
        if is_new {
            self.classes.push(self.entries[index].class());
        }
        EntryId(index as u32)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = EntryId> + use<> {
        (0..self.len() as u32).map(EntryId)
    }

    pub fn entry(&self, id: EntryId) -> &Entry {
        &self.entries[id.index()]
    }

    #[inline]
    pub fn class(&self, id: EntryId) -> Class {
        self.classes[id.index()]
    }

    /// The text of an `.edf` file that gives these entries these ids.
    pub fn format(&self, defined: &[(u32, EntryId)]) -> Vec<u8> {
        let header = format!("{} {HEADER_WORD}\n# FunctionId Group Tag \"Name Type\" Parameters\n", defined.len());
        let mut text = header.into_bytes();
        for &(id, entry) in defined {
            let Entry { group, tag, name, kind } = self.entry(entry);
            let (id, tag) = (format!("{id} "), format!(" {tag} \""));
            text.extend([id.as_bytes(), group, tag.as_bytes(), name, b"\" ", kind, b"\n"].concat());
        }
        text
    }
}

/// Reads the entries of one file, with their ids. Damage goes through [`Context::tolerate`].
pub(crate) fn read(path: &Path, context: &Context, findings: &mut Findings) -> Result<Vec<(u32, Entry)>> {
    let mut entries = Vec::new();
    read_into(&mut entries, path, context, findings).or_else(|error| context.tolerate(error, findings))?;
    Ok(entries)
}

fn read_into(entries: &mut Vec<(u32, Entry)>, path: &Path, context: &Context, findings: &mut Findings) -> Result<()> {
    let mut lines = Lines::open(path)?;
    let (mut declared, mut seen) = (None, 0);
    while let Some(line) = lines.next_definition()? {
        let at = |error: Error| error.at(path, Place::Line(line.number));
        if declared.is_none() {
            text::require_newlines(&line.text).map_err(at)?;
            declared = parse_header(&line.text);
            if declared.is_some() {
                continue;
            }
            declared = Some(0);
            context
                .tolerate(at(Error::malformed(format!("the first line is not `<count> {HEADER_WORD}`"))), findings)?;
        }
        seen += 1;
        limits::check("event definitions", seen, limits::DEFINITIONS).map_err(at)?;
        match parse_entry(&line.text).filter(|(_, entry)| line.is_terminated || is_kind(&entry.kind)) {
            Some((id, entry)) => {
                limits::check("bytes in a name", entry.name.len() as u64, limits::NAME_BYTES).map_err(at)?;
                entries.push((id, entry));
            }
            None if !line.is_terminated => return Err(at(Error::truncated("the file ends inside a definition"))),
            None => {
                context.tolerate(at(Error::malformed("expected `<id> <group> <tag> \"<name>\" <kind>`")), findings)?
            }
        }
    }
    // TAU declares more events than it lists. It lists its own last, so those show that nothing is lost.
    let (last_id, ..) = TRACER_EVENTS[Tracer::Receive as usize];
    match declared {
        Some(declared) if seen >= declared || entries.iter().any(|&(id, _)| id == last_id) => Ok(()),
        _ => Err(Error::truncated("the file ends before its last definition").at(path, Place::Line(lines.number))),
    }
}

fn parse_header(line: &[u8]) -> Option<u64> {
    let (count, word) = str::from_utf8(line).ok()?.split_once([' ', '\t'])?;
    count.parse().ok().filter(|_| word.trim().eq_ignore_ascii_case(HEADER_WORD))
}

/// The id, the group and the tag, and the rest after the opening quote. The group may hold spaces.
fn parse_head(line: &[u8]) -> Option<(u32, &[u8], i32, &[u8])> {
    let number = |digits| str::from_utf8(digits).ok()?.parse::<i32>().ok();
    let quote = line.iter().position(|&byte| byte == b'"')?;
    let head = line[..quote].trim_ascii();
    let (id, rest) = head.split_at(head.iter().position(u8::is_ascii_whitespace)?);
    let (group, tag) = rest.split_at(rest.iter().rposition(u8::is_ascii_whitespace)? + 1);
    Some((number(id)?.try_into().ok()?, group.trim_ascii(), number(tag)?, &line[quote + 1..]))
}

/// Nothing is escaped, so the name runs to the last quote.
fn split_kind(rest: &[u8]) -> Option<(&[u8], &[u8])> {
    let quote = rest.iter().rposition(|&byte| byte == b'"')?;
    Some((&rest[..quote], rest[quote + 1..].trim_ascii()))
}

fn parse_entry(line: &[u8]) -> Option<(u32, Entry)> {
    let (id, group, tag, rest) = parse_head(line)?;
    // Only a name may span lines. A kind that does has swallowed damage.
    let (name, kind) = split_kind(rest).filter(|(_, kind)| !kind.contains(&b'\n'))?;
    Some((id, Entry { group: group.into(), tag, name: name.into(), kind: kind.into() }))
}

fn is_kind(word: &[u8]) -> bool {
    ["EntryExit", "TriggerValue", "par", "none"].iter().any(|kind| word.eq_ignore_ascii_case(kind.as_bytes()))
}

struct Line {
    text: Vec<u8>,
    number: u64,
    is_terminated: bool,
}

struct Lines<'a> {
    path: &'a Path,
    file: BufReader<File>,
    number: u64,
    peeked: Option<Line>,
}

impl<'a> Lines<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        Ok(Self { path, file: BufReader::new(File::open(path).in_component(path)?), number: 0, peeked: None })
    }

    fn next_line(&mut self) -> Result<Option<Line>> {
        if let Some(line) = self.peeked.take() {
            return Ok(Some(line));
        }
        let mut bytes = Vec::new();
        self.number += 1;
        (&mut self.file).take(limits::LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes).in_file(self.path)?;
        self.check_length(&bytes)?;
        let is_terminated = bytes.ends_with(b"\n");
        let text = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
        let text = text::without_bom(text.strip_suffix(b"\r").unwrap_or(text)).to_vec();
        Ok((!bytes.is_empty()).then_some(Line { text, number: self.number, is_terminated }))
    }

    fn check_length(&self, line: &[u8]) -> Result<()> {
        let checked = limits::check("bytes in a line", line.len() as u64, limits::LINE_BYTES);
        checked.map(drop).map_err(|error| error.at(self.path, Place::Line(self.number)))
    }

    /// Skips blank lines and comments, and joins the lines of a name that holds line breaks.
    fn next_definition(&mut self) -> Result<Option<Line>> {
        let mut line = loop {
            match self.next_line()? {
                Some(line) if matches!(line.text.trim_ascii(), [] | [b'#', ..]) => {}
                Some(line) => break line,
                None => return Ok(None),
            }
        };
        let is_complete = |text: &[u8]| split_kind(text).is_some_and(|(_, kind)| is_kind(kind));
        let mut is_open = parse_head(&line.text).is_some_and(|(.., rest)| !is_complete(rest));
        while is_open && let Some(next) = self.next_line()? {
            if parse_head(&next.text).is_some() {
                self.peeked = Some(next);
                break;
            }
            is_open = !is_complete(&next.text);
            line.text.push(b'\n');
            line.text.extend(next.text);
            line.is_terminated = next.is_terminated;
            self.check_length(&line.text)?;
        }
        Ok(Some(line))
    }
}
