//! Runs every analysis that the page draws on, in as few scans as they can share.

use serde::Serialize;
use tracekit_analysis::{Iterations, MessageMatrix, Profile, ProfileOptions, Survey, Waits};
use tracekit_core::{Detail, ErrorKind, Finding, LocationId, RegionRole, Result, Timeline};
use tracekit_replay::{Replay, Schedule, SharedReplay};

use crate::arrows::Arrows;
use crate::conclusions::RootCause;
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
    pub(crate) root_cause: Option<RootCause>,
    pub(crate) iterations: Iterations,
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
        let has_teams = definitions.regions.iter().any(|region| region.role == RegionRole::Parallel);
        let shared = SharedReplay::new(timeline).by_region(has_teams);
        let (survey, relations, observed) = Survey::new(timeline, |task| shared.visitor(task))?;
        let (replay, schedule) = match shared.conclude(observed, &relations) {
            Ok((replay, schedule)) => (Ok(replay), Some(schedule)),
            Err(error) if matches!(error.kind(), ErrorKind::Deadlock | ErrorKind::Limit) => {
                (Err(clip_to(error.message(), REASON_CHARACTERS)), None)
            }
            Err(error) => return Err(error),
        };
        let options = ProfileOptions::new().paths(true).counters(!definitions.metrics.is_empty());
        let profile = tracekit_analysis::profile_with(timeline, &options)?;

        let span = Span::of_run(&relations.lifetimes, replay.as_ref().ok());
        let names = Names::new(definitions.regions.iter().map(|region| region.name.as_str()));
        let labels = Labels::new(definitions, &profile, &names);
        let rows = Rows::choose(definitions, |location| relations.lifetimes[location.index()].is_some());
        let canvas = Canvas { definitions, labels: &labels, rows: &rows, span, has_teams };
        let message_count = total(survey.messages().pairs.iter().map(|pair| pair.messages));
        let arrows = Arrows::new(&relations, message_count, canvas)?;
        drop(relations);

        let faster = replay.as_ref().ok().filter(|replay| gains_from_network(replay));
        // Both spans include the time in which nothing was traced.
        let ideal_span_ns = faster.map(|replay| span.span_ns.saturating_sub(replay.measured_ns - replay.ideal_ns));
        let Painted { waits, measured, ideal, critical_path } =
            paint(&survey, schedule.filter(|_| faster.is_some()), canvas)?;
        let messages = survey.finish();
        let timelines = Timelines {
            start_ns: span.start_ns,
            labels,
            rows_note: rows.note,
            measured: Panel { span_ns: span.span_ns, rows: measured.rows },
            ideal: ideal_span_ns.map(|span_ns| Panel { span_ns, rows: ideal.rows }),
            critical_path,
            arrows,
        };

        let root_cause = match &replay {
            Ok(replay) => RootCause::find(timeline, &waits, replay)?,
            Err(_) => None,
        };
        let iterations = tracekit_analysis::iterations(timeline)?;
        let findings = merge_findings(&waits, &profile, replay.as_ref().ok());
        let usage = measured.usage;
        Ok(Self { span, names, profile, messages, waits, replay, root_cause, iterations, timelines, usage, findings })
    }

    /// As the replay gives it, without the time in which nothing was traced.
    pub(crate) fn run_ns(&self) -> u64 {
        self.replay.as_ref().map_or(self.span.span_ns, |replay| replay.measured_ns)
    }

    /// Whether the trace, or its selection, has no time in which anything was recorded.
    pub(crate) fn is_empty(&self) -> bool {
        self.span.span_ns == 0 || self.timelines.measured.rows.is_empty()
    }
}

pub(crate) fn gains_from_network(replay: &Replay) -> bool {
    let gain_ns = replay.measured_ns.saturating_sub(replay.ideal_ns);
    replay.communicates && share(gain_ns, replay.measured_ns) >= VISIBLE_GAIN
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

fn merge_findings(waits: &Waits, profile: &Profile, replay: Option<&Replay>) -> Vec<Finding> {
    let mut findings = waits.findings.clone();
    findings.extend(replay.iter().flat_map(|replay| &replay.findings).cloned());
    findings.extend(profile.findings.iter().cloned());
    // The sort is stable, so where several found the same, the measured run's count is kept.
    findings.sort_by_key(|finding| (finding.severity, finding.code));
    findings.dedup_by_key(|finding| finding.code);
    findings
}
