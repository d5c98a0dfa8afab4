//! To be deleted: use [`crate::relations`].

pub use crate::relations::collectives::{InstanceReader, Instances, Member};
use crate::relations::{Relations, Wanted, collectives};
use crate::spool::Spool;
use crate::walker::{Visitor, Walker};
use crate::{Batch, Collective, Definitions, Event, LocationId, Result, Task, Timeline};

pub struct Grouper(Timeline, Spool<Member>);

impl Grouper {
    pub fn new(timeline: &Timeline) -> Self {
        Self(timeline.clone(), Spool::new(timeline.context(), timeline.definitions().processes.len()))
    }
    pub fn recorder(&self, task: &Task) -> Recorder<'_> {
        let definitions = self.0.definitions();
        Recorder(
            definitions,
            Walker::new(definitions, LocationId(0)),
            collectives::Recorder::new(definitions, self.1.writer(task.order())),
        )
    }
    pub fn finish(self) -> Result<Instances> {
        Instances::number(&self.0, self.1.finish()?, &[])
    }
    pub fn collect(timeline: &Timeline) -> Result<Instances> {
        Ok(Relations::collect(timeline, Wanted::COLLECTIVES)?.collectives)
    }
}

pub struct Recorder<'a>(&'a Definitions, Walker<'a>, collectives::Recorder<'a>);

impl Recorder<'_> {
    pub fn begin_location(&mut self, location: LocationId) {
        self.1 = Walker::new(self.0, location);
        self.2.begin_location(location);
    }
    pub fn observe(&mut self, event: &Event<'_>) -> Result<()> {
        self.1.step(*event, |step, walker| self.2.visit(step, walker))
    }
    pub fn observe_all(&mut self, batch: &Batch) -> Result<()> {
        self.1.walk(batch, |step, walker| self.2.visit(step, walker))
    }
    pub fn finish(self) -> Result<()> {
        self.2.finish()
    }
}

pub struct Roots(collectives::Roots);

impl Roots {
    pub fn find(timeline: &Timeline) -> Result<Self> {
        collectives::Roots::find(timeline).map(Self)
    }
    pub fn of(&self, location: LocationId) -> LocationRoots {
        LocationRoots(self.0.of(location), 0)
    }
}

pub struct LocationRoots(collectives::LocationRoots, u64);

impl LocationRoots {
    pub fn resolve(&mut self, collective: &Collective) -> Result<Option<u32>> {
        self.1 += 1;
        self.0.resolve(self.1 - 1, collective)
    }
}
