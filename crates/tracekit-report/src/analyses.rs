//! Runs every analysis that the page draws on, in as few scans as they can share.

use serde::Serialize;
use tracekit_analysis::{MessageMatrix, Profile, ProfileOptions, Survey, Waits};
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::{Detail, ErrorKind, Finding, LocationId, Result, Timeline};
use tracekit_replay::{Replay, Schedule, SharedReplay};

use crate::arrows::Arrows;
use crate::labels::Labels;
use crate::names::Names;
use crate::paint::{Canvas, Painter, Painting};
use crate::rows::{Row, Rows};
use crate::text::{clip_to, share, total};
use crate::track::{EncodedTrack, Track};
use crate::usage::{Span, Usage};

/// The events that a report needs.
pub const DETAIL: Detail = Detail::RELATIONS.with(Detail::FILES).with(Detail::STACKS).with(Detail::COUNTERS);

const PATH_BYTES: usize = 200_000;
const REASON_CHARACTERS: usize = 600;
/// If an ideal network saves a smaller share of the run, its timeline would only repeat the measured one.
const VISIBLE_GAIN: f64 = 0.01;

pub(crate) struct Analyses {
    pub(crate) span: Span,
    pub(crate) names: Names,
    pub(crate) profile: Profile,
    pub(crate) messages: MessageMatrix,
    pub(crate) waits: Waits,
    /// On the ideal network, or why that fails.
    pub(crate) replay: Result<Replay, String>,
    pub(crate) timelines: Timelines,
    pub(crate) usage: Usage,
    pub(crate) findings: Vec<Finding>,
}

#[derive(Serialize)]
pub(crate) struct Timelines {
    start_ns: u64,
    labels: Labels,
    rows_note: String,
    measured: Panel,
    ideal: Option<Panel>,
    /// Runs backwards from the end. A label is a row counted from 1, or 0 for a location that has none.
    critical_path: EncodedTrack,
    arrows: Arrows,
}

#[derive(Serialize)]
struct Panel {
    span_ns: u64,
    rows: Vec<Row>,
}

impl Analyses {
    pub(crate) fn run(timeline: &Timeline) -> Result<Self> {
        let definitions = timeline.definitions();
        let shared = SharedReplay::new(timeline);
        let (survey, ends, observed) = Survey::new(timeline, |task| shared.observer(task))?;
        let (replay, schedule) = match shared.finish(observed, ends) {
            Ok((replay, schedule)) => (Ok(replay), Some(schedule)),
            Err(error) if matches!(error.kind(), ErrorKind::Deadlock | ErrorKind::Limit) => {
                (Err(clip_to(error.message(), REASON_CHARACTERS)), None)
            }
            Err(error) => return Err(error),
        };
        let relations = Relations::collect(timeline, Wanted::ALL)?;
        let profile = tracekit_analysis::profile_with(timeline, &ProfileOptions::new().paths(true))?;

        let lifetimes = &relations.lifetimes;
        let last_event_ns = lifetimes.iter().flatten().map(|lifetime| lifetime.last).max().unwrap_or(0);
        let span = Span { start_ns: definitions.start_ns, span_ns: timeline.run_ns(last_event_ns) };
        let names = Names::new(definitions.regions.iter().map(|region| region.name.as_str()));
        let labels = Labels::new(definitions, &profile, &names);
        let rows = Rows::choose(definitions, |location| lifetimes[location.index()].is_some());
        let canvas = Canvas { definitions, labels: &labels, rows: &rows, span };

        let ideal_ns = replay.as_ref().ok().filter(|replay| gains_from_network(replay)).map(|replay| replay.ideal_ns);
        let painted = paint(&survey, schedule.filter(|_| ideal_ns.is_some()), canvas)?;
        let (_, messages) = survey.finish();
        let arrows = Arrows::new(&relations, total(messages.pairs.iter().map(|pair| pair.messages)), canvas)?;

        let timelines = Timelines {
            start_ns: span.start_ns,
            labels,
            rows_note: rows.note,
            measured: Panel { span_ns: span.span_ns, rows: painted.measured.rows },
            ideal: ideal_ns.map(|span_ns| Panel { span_ns, rows: painted.ideal.rows }),
            critical_path: painted.critical_path,
            arrows,
        };
        let findings = merge_findings(&painted.waits, replay.as_ref().ok());
        let usage = painted.measured.usage;
        Ok(Self { span, names, profile, messages, waits: painted.waits, replay, timelines, usage, findings })
    }

    /// Whether the trace, or its selection, has no time in which anything was recorded.
    pub(crate) fn is_empty(&self) -> bool {
        self.span.span_ns == 0 || self.timelines.measured.rows.is_empty()
    }
}

pub(crate) fn gains_from_network(replay: &Replay) -> bool {
    let gain_ns = replay.measured_ns.saturating_sub(replay.ideal_ns);
    share(gain_ns, replay.measured_ns) >= VISIBLE_GAIN
}

/// What the scan for waits yields.
struct Painted {
    waits: Waits,
    measured: Painting,
    ideal: Painting,
    critical_path: EncodedTrack,
}

fn paint(survey: &Survey, ideal: Option<Schedule>, canvas: Canvas<'_>) -> Result<Painted> {
    let is_shown = |location| canvas.rows.position(location).is_some();
    let ideal_painter = || Some(ideal.as_ref()?.observer(canvas.definitions, is_shown, Painter::new(canvas)));
    let mut path = Track::new(PATH_BYTES);
    let end_ns = canvas.span.start_ns + canvas.span.span_ns;
    let on_path = |location: LocationId, stretch: std::ops::Range<u64>| {
        let label = canvas.rows.position(location).map_or(0, |row| row as u16 + 1);
        path.change(end_ns.saturating_sub(stretch.end), label, 0);
        path.change(end_ns.saturating_sub(stretch.start), 0, 0);
    };
    let (waits, parts) = survey.waits(|_| (Painter::new(canvas), ideal_painter()), on_path)?;
    let (measured, ideal): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    let ideal = Painting::join(ideal.into_iter().flatten());
    Ok(Painted { waits, measured: Painting::join(measured), ideal, critical_path: path.encode() })
}

fn merge_findings(waits: &Waits, replay: Option<&Replay>) -> Vec<Finding> {
    let mut findings = waits.findings.clone();
    findings.extend(replay.iter().flat_map(|replay| &replay.findings).cloned());
    // The sort is stable, so where both found the same, the measured run's count is kept.
    findings.sort_by_key(|finding| (finding.severity, finding.code));
    findings.dedup_by_key(|finding| finding.code);
    findings
}
