//! The `calls` table. A row is made when its call returns, so a long call holds nothing back.

use std::sync::Arc;

use tracekit_core::paths::PathTracker;
use tracekit_core::walker::Walker;
use tracekit_core::{Event, EventKind, LocationId, RegionId, RegionRole, SourceId, Timeline};

use super::attributes::Attributes;
use crate::columns::{Columns, Row, Rows};
use crate::names::Names;
use crate::paths::Ids;

pub(crate) struct Call {
    location: LocationId,
    region: RegionId,
    depth: u32,
    recursive: bool,
    start: u64,
    end: u64,
    exclusive: u64,
    path: i64,
    extras: Option<Box<Extras<String>>>,
}

/// What few calls have.
#[derive(Default)]
struct Extras<A> {
    call_site: Option<SourceId>,
    is_resumed: bool,
    attributes: Option<A>,
}

impl Row for Call {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        let call_site = |call: &Call| call.extras.as_ref()?.call_site;
        columns
            .id("location", |call| call.location.0)
            .id("rank", |call| names.rank_of(call.location))
            .name("region", &names.regions, |call| call.region.index())
            .id("depth", |call| call.depth)
            .time("start_ns", |call| call.start)
            .time("end_ns", |call| call.end)
            .time("exclusive_ns", |call| call.exclusive)
            .flag("recursive", |call| call.recursive)
            .flag("resumed", |call| call.extras.as_ref().is_some_and(|extras| extras.is_resumed))
            .number("path", |call| call.path)
            .place(names, |call| names.places.position(call.region, call_site(call)))
            .optional_text("attributes", |call| call.extras.as_ref()?.attributes.as_deref())
    }
}

pub(super) struct Calls {
    pub(super) rows: Rows<Call>,
    timeline: Timeline,
    /// By region, how many of its calls are open.
    open: Vec<u32>,
    /// Of the open calls that have any, each with the number of frames up to it.
    extras: Vec<(usize, Extras<Attributes>)>,
    next_call_site: Option<SourceId>,
}

impl Calls {
    pub(super) fn new(timeline: &Timeline, names: &Arc<Names>) -> Self {
        Self {
            rows: Rows::new(names),
            timeline: timeline.clone(),
            open: vec![0; timeline.definitions().regions.len()],
            extras: Vec::new(),
            next_call_site: None,
        }
    }

    #[inline(always)]
    pub(super) fn observe(&mut self, event: &Event<'_>, walker: &Walker<'_>, paths: &PathTracker<'_>, ids: &mut Ids) {
        match event.kind {
            EventKind::Enter(region) => {
                self.open[region.index()] += 1;
                if self.next_call_site.is_some() || !paths.is_new_call() {
                    self.enter_special(walker, paths.is_new_call());
                }
            }
            EventKind::Leave(_) => self.leave(event.time, walker, ids.of(paths.left())),
            EventKind::Callers(callers) => self.next_call_site = callers.iter().next().and_then(|caller| caller.source),
            EventKind::Attribute(attribute) => {
                if let Some(extras) = self.innermost_extras(walker) {
                    extras.attributes.get_or_insert_default().set(attribute);
                }
            }
            _ => {}
        }
    }

    #[cold]
    fn enter_special(&mut self, walker: &Walker<'_>, is_new_call: bool) {
        let is_program = walker.stack().innermost().is_some_and(|call| call.role == RegionRole::Program);
        let call_site = self.next_call_site.take();
        if let Some(extras) = self.innermost_extras(walker) {
            extras.call_site = call_site;
            extras.is_resumed = !is_new_call && !is_program;
        }
    }

    /// `None` outside every call.
    fn innermost_extras(&mut self, walker: &Walker<'_>) -> Option<&mut Extras<Attributes>> {
        walker.stack().innermost()?;
        let frames = walker.stack().frames().len();
        if self.extras.last().is_none_or(|(owner, _)| *owner != frames) {
            self.extras.push((frames, Extras::default()));
        }
        self.extras.last_mut().map(|(_, extras)| extras)
    }

    #[inline(always)]
    fn leave(&mut self, end: u64, walker: &Walker<'_>, path: i64) {
        let (call, depth) = (walker.stack().left(), walker.stack().frames().len());
        self.open[call.region.index()] -= 1;
        let extras = if self.extras.is_empty() { None } else { self.take_extras(depth + 1) };
        self.rows.push(Call {
            location: walker.location(),
            region: call.region,
            depth: depth as u32,
            recursive: self.open[call.region.index()] > 0,
            start: call.begin,
            end,
            exclusive: end - call.begin - call.callees_ns,
            path,
            extras,
        });
    }

    #[inline(never)]
    fn take_extras(&mut self, frames: usize) -> Option<Box<Extras<String>>> {
        let (_, Extras { call_site, is_resumed, attributes }) = self.extras.pop_if(|(owner, _)| *owner == frames)?;
        let attributes = attributes.map(|attributes| attributes.to_json(self.timeline.definitions()));
        Some(Box::new(Extras { call_site, is_resumed, attributes }))
    }
}
