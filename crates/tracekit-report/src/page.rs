//! Runs the analyses, and gathers what the page's script needs.

use serde::Serialize;
use tracekit_analysis::{Survey, Waits};
use tracekit_core::{Definitions, ErrorKind, Finding, LocationKind, Result, Timeline};
use tracekit_replay::{Efficiency, Schedule, SharedReplay};

use crate::Subject;
use crate::conclusions::{Conclusion, Evidence};
use crate::labels::Labels;
use crate::paint::{Canvas, OverTime, Painter, Row, Rows, Span, Usage};
use crate::tables::Tables;
use crate::text::{clip, clip_to, duration};
use crate::track::{EncodedTrack, Track};

const PATH_BYTES: usize = 200_000;
const REASON_CHARACTERS: usize = 600;

#[derive(Serialize)]
pub(crate) struct Page {
    title: String,
    facts: Vec<(&'static str, String)>,
    conclusions: Vec<Conclusion>,
    efficiency: Option<Efficiency>,
    /// Why there is no `efficiency`.
    no_efficiency: Option<String>,
    timelines: Timelines,
    over_time: Option<OverTime>,
    #[serde(flatten)]
    tables: Tables,
}

#[derive(Serialize)]
struct Timelines {
    start_ns: u64,
    labels: Labels,
    rows_note: String,
    measured: Panel,
    ideal: Option<Panel>,
    /// Runs backwards from the end. A label is a row counted from 1, or 0 for a location that has none.
    critical_path: EncodedTrack,
}

#[derive(Serialize)]
struct Panel {
    span_ns: u64,
    rows: Vec<Row>,
}

impl Page {
    pub(crate) fn analyse(timeline: &Timeline, subject: &Subject) -> Result<(Self, Vec<Finding>)> {
        let definitions = timeline.definitions();
        let shared = SharedReplay::new(timeline);
        let (survey, relations, observed) = Survey::new(timeline, |task| shared.observer(task))?;
        let (replay, schedule, no_efficiency) = match shared.finish(observed, relations.messages) {
            Ok((replay, schedule)) => (Some(replay), Some(schedule), None),
            Err(error) if matches!(error.kind(), ErrorKind::Deadlock | ErrorKind::Limit) => {
                let reason = clip_to(error.message(), REASON_CHARACTERS);
                (None, None, Some(format!("They need a replay on an ideal network, which fails: {reason}")))
            }
            Err(error) => return Err(error),
        };
        let last_event_ns = survey.lifetimes().iter().flatten().map(|lifetime| lifetime.last).max().unwrap_or(0);
        let span = Span { start_ns: definitions.start_ns, span_ns: timeline.run_ns(last_event_ns) };
        let (labels, rows) =
            (Labels::new(definitions, survey.profile()), Rows::choose(definitions, survey.lifetimes()));
        let canvas = Canvas { definitions, labels: &labels, rows: &rows, span };
        let Painted { waits, panel, ideal_rows, usage, critical_path } = Painted::new(&survey, schedule, canvas)?;
        let (mut findings, (profile, messages)) = (waits.findings.clone(), survey.finish());

        // Without MPI, the ideal timeline would only repeat the measured one.
        let has_mpi = waits.mpi_ns > 0 || !messages.pairs.is_empty();
        let ideal =
            replay.as_ref().filter(|_| has_mpi).map(|replay| Panel { span_ns: replay.ideal_ns, rows: ideal_rows });
        findings.extend(replay.iter().flat_map(|replay| &replay.findings).cloned());
        // The sort is stable, so where both found the same, the measured run's count is kept.
        findings.sort_by_key(|finding| (finding.severity, finding.code));
        findings.dedup_by_key(|finding| finding.code);

        let (replay, run_ns, busiest_gpu_ns) = (replay.as_ref(), span.span_ns, usage.busiest_gpu_ns);
        let evidence =
            Evidence { run_ns, busiest_gpu_ns, profile: &profile, waits: &waits, replay, findings: &findings };
        let page = Self {
            title: clip(&subject.title),
            facts: facts(definitions, subject, span),
            conclusions: evidence.conclusions(),
            efficiency: replay.map(|replay| replay.efficiency),
            no_efficiency,
            over_time: usage.over_time(span),
            tables: Tables::new(&profile, &messages, &waits, &findings),
            timelines: Timelines {
                start_ns: span.start_ns,
                labels,
                rows_note: rows.note,
                measured: panel,
                ideal,
                critical_path,
            },
        };
        Ok((page, findings))
    }
}

/// What the scan for waits yields.
struct Painted {
    waits: Waits,
    panel: Panel,
    ideal_rows: Vec<Row>,
    usage: Usage,
    critical_path: EncodedTrack,
}

impl Painted {
    fn new(survey: &Survey, ideal: Option<Schedule>, canvas: Canvas<'_>) -> Result<Self> {
        let (mut path, end) = (Track::new(PATH_BYTES), canvas.span.start_ns + canvas.span.span_ns);
        let is_shown = |location| canvas.rows.position(location).is_some();
        let paint_ideal = || Some(ideal.as_ref()?.observer(canvas.definitions, is_shown, Painter::new(canvas)));
        let (waits, painted) = survey.waits(
            |_| (Painter::new(canvas), paint_ideal()),
            |location, stretch| {
                path.change(end - stretch.end, canvas.rows.position(location).map_or(0, |row| row as u16 + 1));
                path.change(end - stretch.start, 0);
            },
        )?;
        let ((rows, usage), ideal): ((Vec<_>, Vec<_>), Vec<_>) = painted.into_iter().unzip();
        let ideal_rows = ideal.into_iter().flatten().flat_map(|(rows, _)| rows).collect();
        let panel = Panel { span_ns: canvas.span.span_ns, rows: rows.into_iter().flatten().collect() };
        Ok(Self { waits, panel, ideal_rows, usage: Usage::sum(&usage), critical_path: path.encode() })
    }
}

fn facts(definitions: &Definitions, subject: &Subject, span: Span) -> Vec<(&'static str, String)> {
    let selected = || definitions.processes.iter().filter(|process| process.selected);
    let count = |kind| {
        let locations = selected().flat_map(|process| process.locations.clone());
        locations.filter(|&location| definitions.locations[location as usize].kind == kind).count()
    };
    let (ranks, all_ranks) = (selected().count(), definitions.processes.len());
    let hosts: std::collections::BTreeSet<_> = selected().map(|process| process.host).collect();
    let date = definitions.unix_origin_ns.and_then(|ns| jiff::Timestamp::from_nanosecond(ns.into()).ok());
    let facts = [
        ("Run time", Some(duration(span.span_ns))),
        ("Selected from", (span.start_ns > 0).then(|| duration(span.start_ns))),
        ("Ranks", Some(if ranks < all_ranks { format!("{ranks} of {all_ranks}") } else { ranks.to_string() })),
        ("Threads", Some(count(LocationKind::Thread).to_string())),
        ("GPU streams", Some(count(LocationKind::Gpu)).filter(|&streams| streams > 0).map(|n| n.to_string())),
        ("Hosts", Some(hosts.len().to_string())),
        ("Recorded", date.map(|date| date.strftime("%Y-%m-%d").to_string())),
        ("Format", subject.format.map(str::to_owned)),
        ("Producer", subject.producer.as_deref().map(clip)),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
