//! Who needs whom: the one set of relations that writers, waits, clocks, the replay and selections read.
//!
//! - [`messages`] pairs sends with receives.
//! - [`collectives`] groups the parts of collectives, fences and the creation of windows.
//! - [`links`] finds teams, barriers, locks, tasks, launches, waits for a device, and one-sided epochs.
//!
//! One scan records the ends of all that are wanted, into spools. Each kind is joined when it is read.

pub mod collectives;
pub mod links;
pub mod messages;

use self::collectives::{Instances, Numbering};
use self::links::{Links, Marker};
use self::messages::{End, Ends};
use crate::spool::Spool;
use crate::walker::{Lifetime, Step, Visitor, Walker, walk};
use crate::{Findings, LocationId, Result, Task, Timeline};

/// Which relations to record. The others come out empty.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub messages: bool,
    pub collectives: bool,
    pub links: bool,
}

impl Wanted {
    pub const ALL: Self = Self { messages: true, collectives: true, links: true };
    pub const MESSAGES: Self = Self { messages: true, collectives: false, links: false };
    pub const COLLECTIVES: Self = Self { messages: false, collectives: true, links: false };
    pub const LINKS: Self = Self { messages: false, collectives: false, links: true };
}

/// The relations of a timeline. Clones share the spools.
#[derive(Clone)]
pub struct Relations {
    pub messages: Ends,
    pub collectives: Instances,
    pub links: Links,
    /// By location.
    pub lifetimes: Vec<Option<Lifetime>>,
    /// What was irregular about requests, if messages were wanted.
    pub findings: Findings,
}

impl Relations {
    /// Reads a timeline, which should have [`crate::Detail::RELATIONS`].
    pub fn collect(timeline: &Timeline, wanted: Wanted) -> Result<Self> {
        Ok(Self::collect_with(timeline, wanted, |_| ())?.0)
    }

    /// As [`Relations::collect`], and lets another visitor share the walk.
    pub fn collect_with<V: Visitor>(
        timeline: &Timeline,
        wanted: Wanted,
        other: impl Fn(&Task) -> V + Sync,
    ) -> Result<(Self, Vec<V::Output>)> {
        let recording = Recording::new(timeline, wanted);
        let outputs = walk(timeline, "reading", |task| (recording.recorder(task), other(task)))?;
        let (recorded, outputs) = outputs.into_iter().unzip();
        Ok((recording.finish(recorded)?, outputs))
    }

    /// Joins everything, for what is irregular alone.
    pub fn check(&self) -> Result<Findings> {
        let of_messages = self.messages.map_receivers(|receivers| self.messages.for_each(receivers, |_| Ok(())))?;
        let of_collectives =
            self.collectives.map_scopes(|scopes| self.collectives.for_each_meeting(scopes, |_, _| Ok(())))?;
        Ok(of_messages.into_iter().chain(of_collectives).chain([self.findings.clone()]).collect())
    }
}

/// Relations being recorded, for a caller that drives the scan itself.
pub struct Recording {
    timeline: Timeline,
    wanted: Wanted,
    ends: Spool<End>,
    members: Numbering,
    markers: Spool<Marker>,
}

impl Recording {
    pub fn new(timeline: &Timeline, wanted: Wanted) -> Self {
        let (context, ranks) = (timeline.context(), timeline.definitions().processes.len());
        Self {
            timeline: timeline.clone(),
            wanted,
            ends: Spool::new(context, ranks),
            members: Numbering::new(timeline),
            markers: Spool::new(context, Links::partitions(timeline.definitions())),
        }
    }

    /// It must see every location of the task.
    pub fn recorder(&self, task: &Task) -> Recorder<'_> {
        let (definitions, order) = (self.timeline.definitions(), task.order());
        let Wanted { messages, collectives, links } = self.wanted;
        let messages = messages.then(|| messages::Recorder::new(definitions, self.ends.writer(order)));
        let collectives =
            collectives.then(|| collectives::Recorder::new(definitions, self.members.writer(definitions, order)));
        let links = links.then(|| links::Recorder::new(definitions, self.markers.writer(order)));
        Recorder { parts: (messages, (collectives, links)), lifetimes: Vec::new() }
    }

    /// Takes what each recorder finished with, in the order of the tasks.
    pub fn finish(self, recorded: Vec<Recorded>) -> Result<Relations> {
        let (mut lifetimes, mut findings) = (Vec::new(), Findings::default());
        for part in recorded {
            lifetimes.extend(part.lifetimes);
            findings.merge(part.findings);
        }
        Ok(Relations {
            messages: Ends::new(self.timeline.clone(), self.ends.finish()?),
            collectives: self.members.finish(&self.timeline, &lifetimes)?,
            links: Links::new(self.timeline, self.markers.finish()?),
            lifetimes,
            findings,
        })
    }
}

type Parts<'a> = (Option<messages::Recorder<'a>>, (Option<collectives::Recorder<'a>>, Option<links::Recorder<'a>>));

/// Records the ends of relations on one task's locations.
pub struct Recorder<'a> {
    parts: Parts<'a>,
    lifetimes: Vec<Option<Lifetime>>,
}

/// What a [`Recorder`] leaves for [`Recording::finish`].
pub struct Recorded {
    lifetimes: Vec<Option<Lifetime>>,
    findings: Findings,
}

impl Visitor for Recorder<'_> {
    type Output = Recorded;

    fn begin_location(&mut self, location: LocationId) {
        self.parts.begin_location(location);
    }

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        self.parts.visit(step, walker)
    }

    fn end_location(&mut self, walker: &Walker<'_>) -> Result<()> {
        self.lifetimes.push(walker.lifetime());
        self.parts.end_location(walker)
    }

    fn finish(self) -> Result<Recorded> {
        let (findings, _) = self.parts.finish()?;
        Ok(Recorded { lifetimes: self.lifetimes, findings: findings.unwrap_or_default() })
    }
}
