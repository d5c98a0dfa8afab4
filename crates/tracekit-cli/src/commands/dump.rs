use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;
use tracekit::{Definitions, Event, EventKind, Lock, StackEntry, TaskSwitch, Transfer, Value};

use crate::failure::Result;
use crate::flags::{Common, TRACE_HELP};
use crate::output::{printable, stdout};

/// Print the events in time order, one a line
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracekit dump app.otf2 --ranks 0 | less
  tracekit dump app.prv --json | grep MPI_Allreduce")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        // The bar is for sorting alone: it would garble the lines.
        let mut opened = None;
        let (trace, mut events) = self.common.with_opener(None, |opener| {
            let trace = &*opened.insert(opener.open(&self.trace)?);
            Ok((trace, trace.events_by_time()?))
        })?;
        let (definitions, mut out) = (trace.definitions()?, stdout());
        for event in &mut events {
            let line = Line::of(&event?, definitions);
            if self.common.json {
                serde_json::to_writer(&mut out, &line).map_err(io::Error::from)?;
            } else {
                line.write_text(&mut out)?;
            }
            writeln!(out)?;
        }
        out.flush()?;
        self.common.print_findings(&events.findings())
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum Field<'a> {
    Text(&'a str),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Flag(bool),
    Ranks(&'a [u32]),
}

impl From<Value> for Field<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::Unsigned(value) => Self::Unsigned(value),
            Value::Signed(value) => Self::Signed(value),
            other => Self::Float(other.to_f64()),
        }
    }
}

#[derive(Serialize)]
struct Line<'a> {
    time_ns: u64,
    location: usize,
    rank: u32,
    thread: u32,
    kind: &'static str,
    #[serde(flatten, serialize_with = "as_map")]
    fields: Vec<(&'static str, Field<'a>)>,
}

fn as_map<S: serde::Serializer>(fields: &[(&str, Field<'_>)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(fields.iter().copied())
}

impl<'a> Line<'a> {
    fn of(event: &Event<'a>, definitions: &'a Definitions) -> Self {
        let (kind, fields) = describe(event.kind, definitions);
        let fields = fields.into_iter().flatten().collect();
        let (time_ns, location) = (event.time_ns, event.location);
        Self { time_ns, location: location.index, rank: location.rank, thread: location.thread, kind, fields }
    }

    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "{:>14} {:>5}.{:<2} {}", self.time_ns, self.rank, self.thread, self.kind)?;
        self.fields.iter().try_for_each(|(name, field)| match field {
            Field::Text(text) => write!(out, " {name}=\"{}\"", printable(text)),
            Field::Unsigned(number) => write!(out, " {name}={number}"),
            Field::Signed(number) => write!(out, " {name}={number}"),
            Field::Float(number) => write!(out, " {name}={number}"),
            Field::Flag(flag) => write!(out, " {name}={flag}"),
            Field::Ranks(ranks) => write!(out, " {name}={ranks:?}"),
        })
    }
}

type Named<'a> = Option<(&'static str, Field<'a>)>;

fn text<'a>(name: &'static str, text: &'a str) -> Named<'a> {
    Some((name, Field::Text(text)))
}

fn number(name: &'static str, number: impl Into<u64>) -> Named<'static> {
    Some((name, Field::Unsigned(number.into())))
}

fn optional(name: &'static str, value: Option<impl Into<u64>>) -> Named<'static> {
    number(name, value?)
}

fn of_transfer<'a>(peer: &'static str, end: Transfer<'a>) -> Vec<Named<'a>> {
    vec![
        number(peer, end.peer),
        number("communicator", end.communicator.index as u64),
        Some(("tag", Field::Signed(end.tag))),
        number("bytes", end.bytes),
        optional("request", end.request),
    ]
}

fn of_lock(lock: Lock) -> Vec<Named<'static>> {
    vec![number("lock", lock.id), optional("order", lock.order)]
}

fn of_task_switch(switch: TaskSwitch) -> Vec<Named<'static>> {
    vec![number("task", switch.task), number("calls", switch.calls)]
}

fn of_stack_entry(entry: StackEntry<'_>) -> Vec<Named<'_>> {
    vec![
        number("level", entry.level),
        text("region", &entry.function.name),
        entry.source.and_then(|source| text("file", &source.file)),
        optional("line", entry.source.map(|source| source.line)),
    ]
}

/// The kind's name, and its fields. Those that the trace lacks are `None`.
fn describe<'a>(kind: EventKind<'a>, definitions: &'a Definitions) -> (&'static str, Vec<Named<'a>>) {
    match kind {
        EventKind::Enter(region) => ("enter", vec![text("region", &region.name)]),
        EventKind::Leave(region) => ("leave", vec![text("region", &region.name)]),
        EventKind::State(None) => ("state_end", vec![]),
        EventKind::State(Some(state)) => {
            let name = definitions.states.get(&state).and_then(|name| text("state", name));
            ("state", vec![name, number("value", state)])
        }
        EventKind::Send(end) => ("send", of_transfer("receiver", end)),
        EventKind::ReceivePosted(request) => ("receive_posted", vec![number("request", request)]),
        EventKind::Receive(end) => ("receive", of_transfer("sender", end)),
        EventKind::RequestCompleted(request) => ("request_completed", vec![number("request", request)]),
        EventKind::RequestCancelled(request) => ("request_cancelled", vec![number("request", request)]),
        EventKind::Collective { operation, communicator, root, bytes_sent, bytes_received, request, .. } => {
            let fields = vec![
                text("operation", operation),
                number("communicator", communicator.index as u64),
                number("bytes_sent", bytes_sent),
                number("bytes_received", bytes_received),
                optional("root", root),
                optional("request", request),
            ];
            ("collective", fields)
        }
        EventKind::Sample(metric, value) => {
            let label = metric.label(value).and_then(|label| text("label", label));
            let scope = metric.scope.as_ref().and_then(|scope| text("scope", scope));
            ("sample", vec![text("metric", &metric.name), Some(("value", value.into())), label, scope])
        }
        EventKind::Flush(begins) => (if begins { "flush_begin" } else { "flush_end" }, vec![]),
        EventKind::Tracing(on) => (if on { "tracing_on" } else { "tracing_off" }, vec![]),
        EventKind::Fork { threads, .. } => ("fork", vec![optional("threads", threads)]),
        EventKind::Join => ("join", vec![]),
        EventKind::TeamBegin(team) => ("team_begin", vec![number("team", team)]),
        EventKind::TeamEnd(team) => ("team_end", vec![number("team", team)]),
        EventKind::LockAcquired(lock) => ("lock_acquired", of_lock(lock)),
        EventKind::LockReleased(lock) => ("lock_released", of_lock(lock)),
        EventKind::TaskCreate(task) => ("task_create", vec![number("task", task)]),
        EventKind::TaskBegin(task) => ("task_begin", vec![number("task", task)]),
        EventKind::TaskEnd(task) => ("task_end", vec![number("task", task)]),
        EventKind::TaskSuspend(switch) => ("task_suspend", of_task_switch(switch)),
        EventKind::TaskResume(switch) => ("task_resume", of_task_switch(switch)),
        EventKind::ThreadCreate(id) => ("thread_create", vec![number("id", id)]),
        EventKind::ThreadBegin(id) => ("thread_begin", vec![number("id", id)]),
        EventKind::ThreadEnd(id) => ("thread_end", vec![number("id", id)]),
        EventKind::ThreadJoined(id) => ("thread_joined", vec![number("id", id)]),
        EventKind::Launch { id, stream, .. } => ("launch", vec![optional("id", id), optional("stream", stream)]),
        EventKind::Launched(id) => ("launched", vec![number("id", id)]),
        EventKind::Copy { direction, bytes, .. } => {
            ("copy", vec![text("direction", direction), number("bytes", bytes)])
        }
        EventKind::AwaitsStream(stream) => ("awaits_stream", vec![number("stream", stream)]),
        EventKind::RemoteTransfer { operation, window, target, bytes_sent, bytes_received, request, .. } => {
            let fields = vec![
                text("operation", operation),
                number("window", window.index as u64),
                number("target", target),
                number("bytes_sent", bytes_sent),
                number("bytes_received", bytes_received),
                optional("request", request),
            ];
            ("remote_transfer", fields)
        }
        EventKind::RemoteCompleted { window, request, .. } => {
            ("remote_completed", vec![number("window", window.index as u64), number("request", request)])
        }
        EventKind::WindowSynchronise { window, peer, group, exclusive, .. } => {
            let fields = vec![
                number("window", window.index as u64),
                optional("peer", peer),
                group.map(|ranks| ("group", Field::Ranks(ranks))),
                exclusive.then_some(("exclusive", Field::Flag(true))),
            ];
            ("window_synchronise", fields)
        }
        EventKind::FileAccess { operation, file, handle, bytes, offset, request, .. } => {
            let fields = vec![
                text("operation", operation),
                file.and_then(|file| text("file", file)),
                optional("handle", handle),
                number("bytes", bytes),
                optional("offset", offset),
                optional("request", request),
            ];
            ("file_access", fields)
        }
        EventKind::FlowBegin(id) => ("flow_begin", vec![number("id", id)]),
        EventKind::FlowEnd(id) => ("flow_end", vec![number("id", id)]),
        EventKind::Caller(entry) => ("caller", of_stack_entry(entry)),
        EventKind::StackSample(entry) => ("stack_sample", of_stack_entry(entry)),
        EventKind::NumberAttribute(name, value) => {
            ("attribute", vec![text("name", name), Some(("value", value.into()))])
        }
        EventKind::TextAttribute(name, value) => ("attribute", vec![text("name", name), text("value", value)]),
        // The library's enum is open to new kinds. A test sees to it that none of them gets here.
        _ => ("other", vec![]),
    }
}
