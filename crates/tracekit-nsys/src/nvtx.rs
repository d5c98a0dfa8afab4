//! The ranges, marks and names that a program gives through NVTX.

use tracekit_core::{Code, Findings, Result, limits};
use tracekit_spans::{Placement, Point, Span};

use crate::database::{Cell, Database};
use crate::model::Decoder;
use crate::mpi;
use crate::session::Session;

const EVENTS: &str = "NVTX_EVENTS";
pub(crate) const TABLES: &[&str] = &[EVENTS];

// The values of `eventType`. Those "from a file" are imported from NVTXT.
const MARK: i64 = 34;
const THREAD_NAME: i64 = 39;
const PUSHED_RANGE: i64 = 59;
const STARTED_RANGE: i64 = 60;
const PUSHED_RANGE_FROM_A_FILE: i64 = 70;
const STARTED_RANGE_FROM_A_FILE: i64 = 71;
const CATEGORY_NAME: i64 = 33;
const DOMAIN_CREATED: i64 = 75;
const DOMAIN_DESTROYED: i64 = 76;

/// Returns the ranges that never end, for [`close`].
pub(crate) fn read(
    database: &Database<'_>,
    session: &Session,
    decoder: &mut Decoder<'_, '_>,
    damage: &mut Findings,
) -> Result<Vec<Span>> {
    let mut unclosed = Vec::new();
    // Beside MPI's own tables, a range with the name of a call is only the program's label for it.
    let may_be_mpi = !mpi::TABLES.iter().any(|table| database.has_table(table));
    let mut calls = mpi::CallsByName::default();
    let columns = ["start", "end", "eventType", "globalTid", "text", "textId"];
    database.for_each(EVENTS, columns, damage, |[start, end, kind, thread, text, text_id]| {
        let placement = match kind.required()? {
            PUSHED_RANGE | PUSHED_RANGE_FROM_A_FILE => Placement::Nested,
            STARTED_RANGE | STARTED_RANGE_FROM_A_FILE => Placement::Detached,
            MARK => {
                let (track, name) = (decoder.thread(thread)?, name_of(text, text_id, decoder)?);
                return decoder.recorder.point(track, start.required()?, Point::Instant(name));
            }
            THREAD_NAME => {
                let name = name_of(text, text_id, decoder)?;
                let name = decoder.text_of(name).to_owned();
                return decoder.tracks.name_thread(thread.required()?, name);
            }
            CATEGORY_NAME | DOMAIN_CREATED | DOMAIN_DESTROYED => return Ok(()),
            other => {
                decoder.recorder.count_dropped(&format!("NVTX events of type {other}"), 1);
                return Ok(());
            }
        };
        let (begin, end) = on_session_clock(start.required()?, end.integer(), session);
        let (track, name) = (decoder.thread(thread)?, name_of(text, text_id, decoder)?);
        let span = Span { placement, ..decoder.span(track, name, begin, end.unwrap_or(begin)) };
        if end.is_none() {
            unclosed.push(span);
            return limits::check("ranges that never end", unclosed.len() as u64, limits::CALL_DEPTH).map(drop);
        }
        let fact = match calls.get(name, decoder).filter(|_| may_be_mpi) {
            Some(call) => mpi::fact_without_arguments(call, thread.required()?, decoder)?,
            None => None,
        };
        decoder.recorder.span(span, fact)
    })?;
    Ok(unclosed)
}

/// Records ranges that never end, as lasting until the file's last span does.
pub(crate) fn close(unclosed: Vec<Span>, decoder: &mut Decoder<'_, '_>) -> Result<()> {
    for span in unclosed {
        decoder.note(Code::UnclosedRegion, "");
        decoder.recorder.span(Span { end: decoder.last_time, ..span }, None)?;
    }
    Ok(())
}

fn name_of(text: Cell<'_>, text_id: Cell<'_>, decoder: &mut Decoder<'_, '_>) -> Result<u32> {
    match text.bytes() {
        None if text_id.integer().is_some() => decoder.name_by_id(text_id),
        text => decoder.name_by_text(text.unwrap_or_default()),
    }
}

/// The profiler closes a range that is still open when its process exits, and leaves its times on the host's clock.
fn on_session_clock(begin: i64, end: Option<i64>, session: &Session) -> (i64, Option<i64>) {
    let Some((duration, host_clock_at_zero)) = session.extent else { return (begin, end) };
    let convert = |time: i64| {
        let converted = time.saturating_sub(host_clock_at_zero);
        if time > duration && (0..=duration).contains(&converted) { converted } else { time }
    };
    let begin = convert(begin);
    let is_far_beyond = |end: i64| begin <= duration && end / 2 > duration;
    (begin, end.map(convert).filter(|&end| !is_far_beyond(end)))
}
