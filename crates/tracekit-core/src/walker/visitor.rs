//! Lets several consumers share one walk.

use super::{Step, Walker};
use crate::observer::{Observer, scan};
use crate::{Batch, Definitions, LocationId, Result, Task, Timeline};

/// Takes the steps of one task's locations, one location after another.
pub trait Visitor: Send {
    type Output: Send;

    /// Whether it needs a walker that is [following completions](Walker::following_completions) on this location.
    /// One that does not may still get inferred steps, when it shares a walk.
    fn needs_completions(&self, _: LocationId) -> bool {
        false
    }

    fn begin_location(&mut self, location: LocationId);

    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()>;

    fn end_location(&mut self, walker: &Walker<'_>) -> Result<()>;

    fn finish(self) -> Result<Self::Output>;
}

impl Visitor for () {
    type Output = ();

    fn begin_location(&mut self, _: LocationId) {}

    #[inline(always)]
    fn visit(&mut self, _: &Step<'_>, _: &Walker<'_>) -> Result<()> {
        Ok(())
    }

    fn end_location(&mut self, _: &Walker<'_>) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<()> {
        Ok(())
    }
}

impl<V: Visitor> Visitor for Option<V> {
    type Output = Option<V::Output>;

    fn needs_completions(&self, location: LocationId) -> bool {
        self.as_ref().is_some_and(|visitor| visitor.needs_completions(location))
    }

    fn begin_location(&mut self, location: LocationId) {
        if let Some(visitor) = self {
            visitor.begin_location(location);
        }
    }

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        match self {
            Some(visitor) => visitor.visit(step, walker),
            None => Ok(()),
        }
    }

    fn end_location(&mut self, walker: &Walker<'_>) -> Result<()> {
        self.as_mut().map_or(Ok(()), |visitor| visitor.end_location(walker))
    }

    fn finish(self) -> Result<Self::Output> {
        self.map(V::finish).transpose()
    }
}

impl<A: Visitor, B: Visitor> Visitor for (A, B) {
    type Output = (A::Output, B::Output);

    fn needs_completions(&self, location: LocationId) -> bool {
        self.0.needs_completions(location) || self.1.needs_completions(location)
    }

    fn begin_location(&mut self, location: LocationId) {
        self.0.begin_location(location);
        self.1.begin_location(location);
    }

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        self.0.visit(step, walker)?;
        self.1.visit(step, walker)
    }

    fn end_location(&mut self, walker: &Walker<'_>) -> Result<()> {
        self.0.end_location(walker)?;
        self.1.end_location(walker)
    }

    fn finish(self) -> Result<Self::Output> {
        Ok((self.0.finish()?, self.1.finish()?))
    }
}

/// A visitor with its walker, as an observer of batches.
pub struct Walking<'a, V> {
    definitions: &'a Definitions,
    walker: Walker<'a>,
    visitor: V,
}

impl<'a, V: Visitor> Walking<'a, V> {
    pub fn new(definitions: &'a Definitions, visitor: V) -> Self {
        Self { definitions, walker: Walker::new(definitions, LocationId(0)), visitor }
    }
}

impl<V: Visitor> Observer for Walking<'_, V> {
    type Output = V::Output;

    fn begin_location(&mut self, location: LocationId) {
        let walker = Walker::new(self.definitions, location);
        self.walker = if self.visitor.needs_completions(location) { walker.following_completions() } else { walker };
        self.visitor.begin_location(location);
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        self.walker.walk(
            batch,
            #[inline(always)]
            |step, walker| self.visitor.visit(step, walker),
        )
    }

    fn end_location(&mut self) -> Result<()> {
        self.visitor.end_location(&self.walker)
    }

    fn finish(self) -> Result<V::Output> {
        self.visitor.finish()
    }
}

/// Walks every location in parallel, with one visitor a task. The outputs are as for [`scan`].
pub fn walk<V: Visitor>(
    timeline: &Timeline,
    phase: &'static str,
    visitor: impl Fn(&Task) -> V + Sync,
) -> Result<Vec<V::Output>> {
    scan(timeline, phase, |_| true, |task| Walking::new(timeline.definitions(), visitor(task)))
}
