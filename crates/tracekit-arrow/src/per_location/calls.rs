//! The `calls` table. A row is made when its call returns, so a long call holds nothing back.

use tracekit_core::{Event, EventKind, LocationId, RegionId};

use super::Tracker;
use crate::columns::{Columns, Row, Rows};
use crate::names::Names;

pub(crate) struct Call {
    location: LocationId,
    region: RegionId,
    depth: u32,
    recursive: bool,
    start: u64,
    end: u64,
    exclusive: u64,
}

impl Row for Call {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        columns
            .id("location", |call| call.location.0)
            .id("rank", |call| names.rank_of(call.location))
            .name("region", &names.regions, |call| call.region.index())
            .id("depth", |call| call.depth)
            .time("start_ns", |call| call.start)
            .time("end_ns", |call| call.end)
            .time("exclusive_ns", |call| call.exclusive)
            .flag("recursive", |call| call.recursive)
    }
}

struct Frame {
    start: u64,
    in_callees: u64,
}

#[derive(Default)]
pub(super) struct Stack {
    frames: Vec<Frame>,
    /// By region, how many of its calls are open.
    open: Vec<u32>,
}

impl Tracker for Stack {
    type Row = Call;

    #[inline(always)]
    fn observe(&mut self, location: LocationId, event: Event<'_>, rows: &mut Rows<Call>) {
        match event.kind {
            EventKind::Enter(region) => {
                if self.open.len() <= region.index() {
                    self.open.resize(region.index() + 1, 0);
                }
                self.open[region.index()] += 1;
                self.frames.push(Frame { start: event.time, in_callees: 0 });
            }
            EventKind::Leave(region) => {
                let Some(Frame { start, in_callees }) = self.frames.pop() else { return };
                let inclusive = event.time - start;
                if let Some(caller) = self.frames.last_mut() {
                    caller.in_callees += inclusive;
                }
                self.open[region.index()] -= 1;
                let (depth, recursive) = (self.frames.len() as u32, self.open[region.index()] > 0);
                let (end, exclusive) = (event.time, inclusive - in_callees);
                rows.push(Call { location, region, depth, recursive, start, end, exclusive });
            }
            _ => {}
        }
    }
}
