//! From events to the timeline's rows and the useful time by window.

use tracekit_core::observer::Observer;
use tracekit_core::walker::CallStack;
use tracekit_core::{Batch, Definitions, EventKind, LocationId, LocationKind, RegionRole, Result};

use crate::labels::{Labels, Mark};
use crate::rows::{Row, Rows};
use crate::track::Track;
use crate::usage::{Span, Usage, Windows};

/// What every painter of one timeline shares.
#[derive(Clone, Copy)]
pub(crate) struct Canvas<'a> {
    pub(crate) definitions: &'a Definitions,
    pub(crate) labels: &'a Labels,
    pub(crate) rows: &'a Rows,
    pub(crate) span: Span,
    /// Whether the run has parallel regions.
    pub(crate) has_teams: bool,
}

/// What painters made of some locations.
pub(crate) struct Painting {
    pub(crate) rows: Vec<Row>,
    pub(crate) usage: Usage,
}

impl Painting {
    const EMPTY: Self = Self { rows: Vec::new(), usage: Usage::NONE };

    pub(crate) fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::EMPTY;
        for part in parts {
            whole.rows.extend(part.rows);
            whole.usage.merge(&part.usage);
        }
        whole
    }
}

pub(crate) struct Painter<'a> {
    canvas: Canvas<'a>,
    current: Option<LocationPainter<'a>>,
    painting: Painting,
}

/// Follows one location. Its times count from the span's start.
struct LocationPainter<'a> {
    location: LocationId,
    is_gpu: bool,
    stack: CallStack<'a>,
    /// `None` if the location has no row.
    track: Option<Track>,
    windows: Windows,
    time_by_mark: [u64; Mark::COUNT],
    mark: Mark,
    marked_since: u64,
    last_event: u64,
    /// Only for a master in a run with teams.
    serial: Option<SerialTime>,
}

/// The computation outside parallel regions.
#[derive(Default)]
struct SerialTime {
    total_ns: u64,
    since: Option<u64>,
}

impl SerialTime {
    fn follow(&mut self, time: u64, stack: &CallStack<'_>, mark: Mark) {
        self.total_ns += self.since.map_or(0, |since| time - since);
        let is_in_team = stack.frames().iter().any(|frame| frame.role == RegionRole::Parallel);
        self.since = (mark == Mark::COMPUTING && !is_in_team).then_some(time);
    }
}

impl LocationPainter<'_> {
    /// Paints what the stack says from `time` on.
    #[inline(always)]
    fn follow_stack(&mut self, labels: &Labels, time: u64) {
        let mark = Mark::at(&self.stack, self.is_gpu);
        if mark != self.mark {
            self.change_mark(time, mark);
        }
        if let Some(serial) = &mut self.serial {
            serial.follow(time, &self.stack, mark);
        }
        if let Some(track) = &mut self.track {
            let depth = u16::try_from(self.stack.frames().len()).unwrap_or(u16::MAX);
            track.change(time, labels.at(&self.stack, mark), depth);
        }
    }

    #[inline(always)]
    fn change_mark(&mut self, time: u64, mark: Mark) {
        self.time_by_mark[self.mark.index()] += time - self.marked_since;
        if self.mark == Mark::COMPUTING {
            self.windows.add(self.marked_since, time);
        }
        self.mark = mark;
        self.marked_since = time;
    }
}

impl<'a> Painter<'a> {
    pub(crate) fn new(canvas: Canvas<'a>) -> Self {
        Self { canvas, current: None, painting: Painting::EMPTY }
    }
}

impl Observer for Painter<'_> {
    type Output = Painting;

    fn begin_location(&mut self, location: LocationId) {
        let Canvas { definitions, rows, span, has_teams, .. } = self.canvas;
        let kind = definitions.locations[location.index()].kind;
        self.current = (kind != LocationKind::Metric).then(|| LocationPainter {
            location,
            is_gpu: kind == LocationKind::Gpu,
            stack: CallStack::new(definitions, location),
            track: rows.position(location).map(|_| rows.track()),
            windows: Windows::new(span),
            time_by_mark: [0; Mark::COUNT],
            mark: Mark::ABSENT,
            marked_since: 0,
            last_event: 0,
            serial: (has_teams && definitions.locations[location.index()].is_master()).then(SerialTime::default),
        });
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        use EventKind::{Enter, Flush, Leave, State, Tracing};
        let Some(current) = &mut self.current else { return Ok(()) };
        let Canvas { labels, span, .. } = self.canvas;
        batch.for_each(
            #[inline(always)]
            |event| {
                let time = event.time.saturating_sub(span.start_ns);
                let changes_stack = matches!(event.kind, Enter(_) | Leave(_) | State(_) | Flush(_) | Tracing(_));
                if changes_stack || current.mark == Mark::ABSENT {
                    current.stack.observe(&event);
                    current.follow_stack(labels, time);
                }
                current.last_event = time;
                Ok(())
            },
        )
    }

    fn end_location(&mut self) -> Result<()> {
        let Some(mut current) = self.current.take() else { return Ok(()) };
        let definitions = self.canvas.definitions;
        current.change_mark(current.last_event, Mark::ABSENT);
        if let Some(serial) = &mut current.serial {
            serial.follow(current.last_event, &current.stack, Mark::ABSENT);
        }
        if !definitions.locations[current.location.index()].is_overflow {
            self.painting.usage.add_thread(&current.windows, current.serial.map_or(0, |serial| serial.total_ns));
        }
        if let Some(mut track) = current.track {
            track.change(current.last_event, Labels::ABSENT, 0);
            self.painting.rows.push(Row::new(definitions, current.location, current.time_by_mark, track));
        }
        Ok(())
    }

    fn finish(self) -> Result<Painting> {
        Ok(self.painting)
    }
}
