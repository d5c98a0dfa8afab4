//! A walk for the paths alone.

use super::{CallPaths, PathTracker};
use crate::walker::{Step, Visitor, Walker};
use crate::{EventKind, LocationId, Result};

/// Puts every path that it meets into the tree, and counts nothing.
pub struct PathFinder<'a>(PathTracker<'a>);

impl<'a> PathFinder<'a> {
    pub fn new(paths: &'a CallPaths) -> Self {
        Self(paths.tracker())
    }
}

impl Visitor for PathFinder<'_> {
    type Output = ();

    fn begin_location(&mut self, location: LocationId) {
        self.0.begin_location(location);
    }

    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        if let EventKind::StackSample(stack) = step.kind {
            self.0.path_of_sample(stack, step.time);
        }
        self.0.observe(&step.event(), walker.stack())
    }

    fn end_location(&mut self, _: &Walker<'_>) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<()> {
        Ok(())
    }
}
