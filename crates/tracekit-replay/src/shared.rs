//! A replay that shares another analysis' scan.

use tracekit_core::relations::Relations;
use tracekit_core::walker::Visitor;
use tracekit_core::{Findings, Result, Task, Timeline};

use crate::compile::{Compiler, Settings, Survey};
use crate::measure::by_region;
use crate::network::Machine;
use crate::results::{Measured, Simulated, device_times};
use crate::{Network, Replay, ReplayOptions, Schedule};

const SETTINGS: Settings<'static> =
    Settings { eager_limit: ReplayOptions::DEFAULT_EAGER_LIMIT, keeps_anchors: true, paces: None };

/// A replay on the ideal network that shares another analysis' walk and relations, instead of reading the trace itself.
pub struct SharedReplay<'a> {
    timeline: &'a Timeline,
    compiler: Compiler<'a>,
    by_region: bool,
}

impl<'a> SharedReplay<'a> {
    /// The timeline should have [`crate::DETAIL`].
    pub fn new(timeline: &'a Timeline) -> Self {
        Self { timeline, compiler: Compiler::new(timeline, SETTINGS), by_region: false }
    }

    /// As [`ReplayOptions::by_region`].
    #[must_use]
    pub fn by_region(self, by_region: bool) -> Self {
        Self { by_region, ..self }
    }

    /// Must see every location.
    pub fn visitor(&self, task: &Task) -> impl Visitor<Output = Survey> + use<'_> {
        self.compiler.reading(task)
    }

    /// Takes what the visitors finished with, in order, and all relations of the same timeline.
    pub fn conclude(self, surveys: Vec<Survey>, relations: &Relations) -> Result<(Replay, Schedule)> {
        let timeline = self.timeline;
        let compiled = &self.compiler.finish(surveys, relations.clone())?;
        let network = Network::ideal();
        let (ideal, schedule) =
            Schedule::simulate(timeline, compiled, &Machine::new(&network, timeline.definitions())?)?;

        let run = &compiled.run;
        let devices = device_times(timeline, run)?;
        let regions = self.by_region.then(|| by_region(timeline, run)).transpose()?;
        let measured = Measured { timeline, compiled, devices: &devices, regions: regions.as_deref(), ideal: &ideal };
        let simulated =
            Simulated { run, outcome: &ideal, ideal: &ideal, burst_scale: 1.0, findings: Findings::default() };
        Ok((measured.summarise(simulated)?, schedule))
    }
}
