use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;
use tracekit::{Definitions, Event, EventKind, Transfer, Value};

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
        })
    }
}

fn describe<'a>(kind: EventKind<'a>, definitions: &'a Definitions) -> (&'static str, Vec<(&'static str, Field<'a>)>) {
    let text = |name, text: &'a str| Some((name, Field::Text(text)));
    let number = |name, number: u64| Some((name, Field::Unsigned(number)));
    let request = |request: Option<u64>| number("request", request?);
    let transfer = |peer, end: Transfer<'a>| {
        let (communicator, tag) =
            (number("communicator", end.communicator.index as u64), Some(("tag", Field::Signed(end.tag))));
        vec![number(peer, end.peer.into()), communicator, tag, number("bytes", end.bytes), request(end.request)]
    };
    let (kind, fields) = match kind {
        EventKind::Enter(region) => ("enter", vec![text("region", &region.name)]),
        EventKind::Leave(region) => ("leave", vec![text("region", &region.name)]),
        EventKind::State(None) => ("state_end", vec![]),
        EventKind::State(Some(state)) => {
            let name = definitions.states.get(&state).and_then(|name| text("state", name));
            ("state", vec![name, number("value", state.into())])
        }
        EventKind::Send(end) => ("send", transfer("receiver", end)),
        EventKind::ReceivePosted(id) => ("receive_posted", vec![request(Some(id))]),
        EventKind::Receive(end) => ("receive", transfer("sender", end)),
        EventKind::RequestCompleted(id) => ("request_completed", vec![request(Some(id))]),
        EventKind::RequestCancelled(id) => ("request_cancelled", vec![request(Some(id))]),
        EventKind::Collective { operation, communicator, root, bytes_sent, bytes_received, request: id, .. } => {
            let what = [text("operation", operation), number("communicator", communicator.index as u64)];
            let sizes = [number("bytes_sent", bytes_sent), number("bytes_received", bytes_received)];
            ("collective", [what, sizes, [root.and_then(|root| number("root", root.into())), request(id)]].concat())
        }
        EventKind::Sample(metric, value) => {
            let exact = match value {
                Value::Unsigned(value) => Field::Unsigned(value),
                Value::Signed(value) => Field::Signed(value),
                other => Field::Float(other.to_f64()),
            };
            let label = metric.label(value).and_then(|label| text("label", label));
            ("sample", vec![text("metric", &metric.name), Some(("value", exact)), label])
        }
        EventKind::Flush(begins) => (if begins { "flush_begin" } else { "flush_end" }, vec![]),
        EventKind::Tracing(on) => (if on { "tracing_on" } else { "tracing_off" }, vec![]),
        _ => ("other", vec![]),
    };
    (kind, fields.into_iter().flatten().collect())
}
