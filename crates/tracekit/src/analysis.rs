//! Totals over a whole trace.

use tracekit_analysis as analysis;
use tracekit_core::collectives::Grouper;
use tracekit_core::matcher::Matcher;
use tracekit_core::{CommId, Context, Detail, Findings, Timeline};

use crate::format::Opened;
use crate::trace::{Origin, Resources};
use crate::{Finding, MessageMatrix, Profile, Result, Trace};

impl Trace {
    /// Time by region and state, and its spread across ranks.
    ///
    /// An STF trace whose event files are missing answers from its stored statistics, with a finding.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let profile = trace.profile()?;
    /// assert_eq!((profile.regions[0].name.as_str(), profile.regions[0].calls), ("compute", 40));
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn profile(&self) -> Result<Profile> {
        match self.statistics()? {
            Some(statistics) => Ok(analysis::profile_from_statistics(&statistics)),
            None => self.with_timeline(Detail::Calls, analysis::profile),
        }
    }

    /// As [`Trace::profile`], with a row for each rank and region too. Those rows are all held in memory.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    pub fn profile_by_rank(&self) -> Result<Profile> {
        match self.statistics()? {
            Some(statistics) => Ok(analysis::profile_by_rank_from_statistics(&statistics)),
            None => self.with_timeline(Detail::Calls, analysis::profile_by_rank),
        }
    }

    /// Who sends how much to whom. Memory grows with the pairs of ranks that communicate.
    ///
    /// An STF trace whose event files are missing answers from its stored statistics, with a finding.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    pub fn message_matrix(&self) -> Result<MessageMatrix> {
        match self.statistics()? {
            Some(statistics) => Ok(analysis::messages_from_statistics(&statistics)),
            None => self.with_timeline(Detail::Communication, analysis::messages),
        }
    }

    /// Reads everything, and lists what is wrong or irregular, the most severe first.
    ///
    /// Damage is listed rather than returned as an error, whether or not the trace was opened to salvage.
    ///
    /// # Errors
    ///
    /// If a file cannot be read at all, or the trace is past a limit.
    pub fn check(&self) -> Result<Vec<Finding>> {
        let checked = self.salvaging().and_then(|trace| trace.with_timeline(Detail::Everything, check));
        checked.or_else(|error| error.to_finding().map(|finding| vec![finding]).ok_or(error))
    }

    fn salvaging(&self) -> Result<Self> {
        let Resources { context, pool } = self.resources();
        let origin = match self.origin() {
            _ if context.salvage() => return Ok(self.clone()),
            Origin::Model(_) => return Ok(self.clone()),
            Origin::Selected(whole, selection) => Origin::Selected(whole.salvaging()?, selection.clone()),
            Origin::Synchronised(skewed) => Origin::Synchronised(skewed.salvaging()?),
            Origin::Files { path, input } => {
                let context =
                    Context::new(context.memory(), context.scratch().into(), true, context.progress().clone());
                let input = Box::new(self.run(|| Opened::new(path, input.format(), &context))?);
                return Ok(Self::new(
                    Origin::Files { path: path.clone(), input },
                    Resources { context, pool: pool.clone() },
                ));
            }
        };
        Ok(self.derive(origin))
    }
}

fn check(timeline: &Timeline) -> Result<Vec<Finding>> {
    let (matcher, grouper) = (Matcher::new(timeline), Grouper::new(timeline));
    let of_requests = timeline.map_tasks("reading", |task| {
        let (mut ends, mut collectives) = (matcher.recorder(task), grouper.recorder(task));
        for location in task.locations() {
            ends.begin_location(location);
            collectives.begin_location(location);
            timeline.scan(location, |batch| ends.observe_all(batch).and_then(|()| collectives.observe_all(batch)))?;
        }
        collectives.finish().and_then(|()| ends.finish())
    })?;
    let ends = matcher.finish()?;
    let of_messages = ends.map_receivers(|receivers| ends.for_each(receivers, |_| Ok(())))?;
    let mut findings: Findings = of_requests.into_iter().chain(of_messages).chain([timeline.findings()]).collect();
    let (instances, mut members) = (grouper.finish()?, Vec::new());
    for communicator in 0..timeline.definitions().communicators.len() as u32 {
        let mut reader = instances.on(CommId(communicator));
        while reader.next_instance(&mut members)? {}
        findings.merge(reader.findings);
    }
    Ok(findings.list(timeline.definitions()))
}
