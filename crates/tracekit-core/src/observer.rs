//! Lets several analyses share one scan.

use crate::{Batch, LocationId, Result, Task, Timeline};

/// Watches the events of one task's locations, one location after another.
pub trait Observer: Send {
    type Output: Send;

    fn begin_location(&mut self, location: LocationId);

    fn observe(&mut self, batch: &Batch) -> Result<()>;

    fn end_location(&mut self) -> Result<()>;

    fn finish(self) -> Result<Self::Output>;
}

impl Observer for () {
    type Output = ();

    fn begin_location(&mut self, _: LocationId) {}

    fn observe(&mut self, _: &Batch) -> Result<()> {
        Ok(())
    }

    fn end_location(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<()> {
        Ok(())
    }
}

impl<O: Observer> Observer for Option<O> {
    type Output = Option<O::Output>;

    fn begin_location(&mut self, location: LocationId) {
        self.iter_mut().for_each(|observer| observer.begin_location(location));
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        self.as_mut().map_or(Ok(()), |observer| observer.observe(batch))
    }

    fn end_location(&mut self) -> Result<()> {
        self.as_mut().map_or(Ok(()), O::end_location)
    }

    fn finish(self) -> Result<Self::Output> {
        self.map(O::finish).transpose()
    }
}

/// Both see each batch while it is in the cache.
impl<A: Observer, B: Observer> Observer for (A, B) {
    type Output = (A::Output, B::Output);

    fn begin_location(&mut self, location: LocationId) {
        self.0.begin_location(location);
        self.1.begin_location(location);
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        self.0.observe(batch)?;
        self.1.observe(batch)
    }

    fn end_location(&mut self) -> Result<()> {
        self.0.end_location()?;
        self.1.end_location()
    }

    fn finish(self) -> Result<Self::Output> {
        Ok((self.0.finish()?, self.1.finish()?))
    }
}

/// Reads the locations that are `wanted` in parallel, with one observer a task. The outputs are in the order of the
/// locations, but how many there are depends on the number of threads.
pub fn scan<O: Observer>(
    timeline: &Timeline,
    phase: &'static str,
    wanted: impl Fn(LocationId) -> bool + Sync,
    observer: impl Fn(&Task) -> O + Sync,
) -> Result<Vec<O::Output>> {
    timeline.map_tasks(phase, |task| {
        let mut observer = observer(task);
        for location in task.locations().filter(|&location| wanted(location)) {
            observer.begin_location(location);
            timeline.scan(location, |batch| observer.observe(batch))?;
            observer.end_location()?;
        }
        observer.finish()
    })
}
