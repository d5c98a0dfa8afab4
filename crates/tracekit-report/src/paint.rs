//! From events to the timeline's rows and the efficiency over time.

use serde::Serialize;
use tracekit_core::observer::Observer;
use tracekit_core::{Batch, Definitions, EventKind, LocationId, LocationKind, Result};

use crate::labels::{Activity, Labeller, Labels};
use crate::text::clip;
use crate::track::{EncodedTrack, Track};

/// More rows than this would be thinner than a pixel or two.
const MOST_ROWS: usize = 256;
/// For all the rows of one timeline. Base64 adds a third.
const TIMELINE_BYTES: usize = 1_800_000;
const MOST_ROW_BYTES: usize = 300_000;
/// Windows should each span a few iterations, or all waiting looks like imbalance.
const WINDOWS: usize = 100;

/// The times that the page covers.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Span {
    pub(crate) start_ns: u64,
    pub(crate) span_ns: u64,
}

/// The locations that the timelines show.
pub(crate) struct Rows {
    /// In order.
    locations: Vec<LocationId>,
    /// Says what is left out, if anything is.
    pub(crate) note: String,
}

impl Rows {
    /// All that were active if they fit, or else the first of each rank, or else an even sample of those.
    pub(crate) fn choose(definitions: &Definitions, lifetimes: &[Option<tracekit_core::walker::Lifetime>]) -> Self {
        let is_active = |id: &LocationId| {
            lifetimes[id.index()].is_some() && definitions.locations[id.index()].kind != LocationKind::Metric
        };
        let active: Vec<_> = (0..lifetimes.len() as u32).map(LocationId).filter(is_active).collect();
        if active.len() <= MOST_ROWS {
            return Self { locations: active, note: String::new() };
        }
        let mut masters = active.clone();
        masters.dedup_by_key(|location| definitions.rank_of(*location));
        let (all, what) = if masters.len() > 1 { (masters, "master threads") } else { (active, "threads") };
        let shown = all.len().min(MOST_ROWS);
        // Not a fixed stride, which could fall on the same core of every node.
        let locations = (0..shown).map(|row| all[row * (all.len() - 1) / (shown - 1)]).collect();
        Self { locations, note: format!("The rows are {shown} of the {} {what}; --ranks selects others.", all.len()) }
    }

    pub(crate) fn position(&self, location: LocationId) -> Option<usize> {
        self.locations.binary_search(&location).ok()
    }

    fn track(&self) -> Track {
        Track::new((TIMELINE_BYTES / self.locations.len()).min(MOST_ROW_BYTES))
    }
}

#[derive(Serialize)]
pub(crate) struct Row {
    /// Short enough for the margin.
    name: String,
    description: String,
    is_gpu: bool,
    track: EncodedTrack,
}

impl Row {
    fn new(definitions: &Definitions, location: LocationId, track: Track) -> Self {
        let location = &definitions.locations[location.index()];
        let name = match (location.thread, location.kind) {
            (thread, LocationKind::Gpu) => format!("GPU {}.{thread}", location.rank),
            (0, _) => format!("rank {}", location.rank),
            (thread, _) => format!("thread {}.{thread}", location.rank),
        };
        let host = &definitions.hosts[definitions.processes[location.rank as usize].host];
        let parts = [&format!("rank {}", location.rank), &location.name, host];
        let description = parts.into_iter().filter(|part| !part.is_empty()).map(|part| clip(part));
        let is_gpu = location.kind == LocationKind::Gpu;
        Self { name, description: description.collect::<Vec<_>>().join(", "), is_gpu, track: track.encode() }
    }
}

/// Useful time by window, over CPU threads as for the POP efficiencies.
pub(crate) struct Usage {
    threads: u64,
    total_ns: [u128; WINDOWS],
    greatest_ns: [u64; WINDOWS],
    /// The busy time of the busiest GPU stream, which is in none of the above.
    pub(crate) busiest_gpu_ns: Option<u64>,
}

#[derive(Serialize)]
pub(crate) struct OverTime {
    #[serde(flatten)]
    span: Span,
    /// The useful share of each window.
    mean: Vec<f32>,
    greatest: Vec<f32>,
}

impl Span {
    /// When a window ends, from the span's start.
    fn window_end(self, window: usize) -> u64 {
        (u128::from(self.span_ns) * (window as u128 + 1) / WINDOWS as u128) as u64
    }
}

impl Usage {
    const NONE: Self = Self { threads: 0, total_ns: [0; WINDOWS], greatest_ns: [0; WINDOWS], busiest_gpu_ns: None };

    fn merge(&mut self, other: &Self) {
        self.threads += other.threads;
        self.busiest_gpu_ns = self.busiest_gpu_ns.max(other.busiest_gpu_ns);
        for window in 0..WINDOWS {
            self.total_ns[window] += other.total_ns[window];
            self.greatest_ns[window] = self.greatest_ns[window].max(other.greatest_ns[window]);
        }
    }

    fn of(kind: LocationKind, useful_ns: [u64; WINDOWS]) -> Self {
        match kind {
            LocationKind::Gpu => Self { busiest_gpu_ns: Some(useful_ns.iter().sum()), ..Self::NONE },
            _ => Self { threads: 1, total_ns: useful_ns.map(u128::from), greatest_ns: useful_ns, ..Self::NONE },
        }
    }

    pub(crate) fn sum(parts: &[Self]) -> Self {
        let mut all = Self::NONE;
        parts.iter().for_each(|part| all.merge(part));
        all
    }

    pub(crate) fn over_time(&self, span: Span) -> Option<OverTime> {
        let length = |window: usize| span.window_end(window) - window.checked_sub(1).map_or(0, |w| span.window_end(w));
        let shares = |time: &dyn Fn(usize) -> f64| (0..WINDOWS).map(|w| (time(w) / length(w) as f64) as f32).collect();
        (self.threads > 1 && span.span_ns >= WINDOWS as u64).then(|| OverTime {
            span,
            mean: shares(&|window| self.total_ns[window] as f64 / self.threads as f64),
            greatest: shares(&|window| self.greatest_ns[window] as f64),
        })
    }
}

/// One location's useful time by window.
struct Windows {
    span: Span,
    current: usize,
    current_end: u64,
    useful_ns: [u64; WINDOWS],
}

impl Windows {
    #[inline]
    fn add(&mut self, mut from: u64, to: u64) {
        while to > self.current_end && self.current + 1 < WINDOWS {
            self.useful_ns[self.current] += self.current_end.saturating_sub(from);
            from = from.max(self.current_end);
            self.current += 1;
            self.current_end = self.span.window_end(self.current);
        }
        self.useful_ns[self.current] += to - from;
    }
}

/// What every painter of one timeline shares.
#[derive(Clone, Copy)]
pub(crate) struct Canvas<'a> {
    pub(crate) definitions: &'a Definitions,
    pub(crate) labels: &'a Labels,
    pub(crate) rows: &'a Rows,
    pub(crate) span: Span,
}

pub(crate) struct Painter<'a> {
    canvas: Canvas<'a>,
    stroke: Option<Stroke<'a>>,
    rows: Vec<Row>,
    usage: Usage,
}

/// The location being painted. Its times count from the span's start.
struct Stroke<'a> {
    location: LocationId,
    labeller: Labeller<'a>,
    track: Option<Track>,
    windows: Windows,
    label: u16,
    since: u64,
    latest: Option<u64>,
}

impl Stroke<'_> {
    #[inline(always)]
    fn change(&mut self, labels: &Labels, time: u64, label: u16) {
        if labels.is_useful(self.label) {
            self.windows.add(self.since, time);
        }
        if let Some(track) = &mut self.track {
            track.change(time, label);
        }
        (self.label, self.since) = (label, time);
    }
}

impl<'a> Painter<'a> {
    pub(crate) fn new(canvas: Canvas<'a>) -> Self {
        Self { canvas, stroke: None, rows: Vec::new(), usage: Usage::NONE }
    }
}

impl Observer for Painter<'_> {
    type Output = (Vec<Row>, Usage);

    fn begin_location(&mut self, location: LocationId) {
        let Canvas { definitions, labels, rows, span } = self.canvas;
        self.stroke = (definitions.locations[location.index()].kind != LocationKind::Metric).then(|| Stroke {
            location,
            labeller: Labeller::new(labels, definitions, location),
            track: rows.position(location).map(|_| rows.track()),
            windows: Windows { span, current: 0, current_end: span.window_end(0), useful_ns: [0; WINDOWS] },
            label: Activity::Absent as u16,
            since: 0,
            latest: None,
        });
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        let Some(stroke) = &mut self.stroke else { return Ok(()) };
        let Canvas { labels, span: Span { start_ns, .. }, .. } = self.canvas;
        let mut latest = stroke.latest;
        for event in batch.iter() {
            let time = event.time.saturating_sub(start_ns);
            // Calls get inlined code of their own, and communication changes no label.
            let label = match event.kind {
                EventKind::Enter(region) => stroke.labeller.after(&EventKind::Enter(region)),
                EventKind::Leave(region) => stroke.labeller.after(&EventKind::Leave(region)),
                EventKind::State(_) | EventKind::Flush(_) | EventKind::Tracing(_) => stroke.labeller.after(&event.kind),
                _ if latest.is_some() => stroke.label,
                _ => stroke.labeller.after(&EventKind::Mark),
            };
            if label != stroke.label {
                stroke.change(labels, time, label);
            }
            latest = Some(time);
        }
        stroke.latest = latest;
        Ok(())
    }

    fn end_location(&mut self) -> Result<()> {
        let Some(mut stroke) = self.stroke.take() else { return Ok(()) };
        let Some(latest) = stroke.latest else { return Ok(()) };
        stroke.change(self.canvas.labels, latest, Activity::Absent as u16);
        self.rows.extend(stroke.track.map(|track| Row::new(self.canvas.definitions, stroke.location, track)));
        let kind = self.canvas.definitions.locations[stroke.location.index()].kind;
        self.usage.merge(&Usage::of(kind, stroke.windows.useful_ns));
        Ok(())
    }

    fn finish(self) -> Result<Self::Output> {
        Ok((self.rows, self.usage))
    }
}
