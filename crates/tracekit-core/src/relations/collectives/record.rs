//! From one location's steps to members of collectives.

use super::number::MemberWriter;
use super::{Member, Scope};
use crate::walker::{Step, Visitor, Walker};
use crate::{
    Collective, CollectiveOp, Definitions, EventKind, LocationId, MpiCall, OneSidedEvent, Payload, RegionRole, Result,
    Root, WindowId,
};

pub(crate) struct Recorder<'a> {
    definitions: &'a Definitions,
    writer: MemberWriter<'a>,
    rank: usize,
    /// Members whose calls have not returned, each with its call's depth.
    pending: Vec<(usize, Member)>,
    /// The window that the open one-sided call has named.
    window: Option<WindowId>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(definitions: &'a Definitions, writer: MemberWriter<'a>) -> Self {
        Self { definitions, writer, rank: 0, pending: Vec::new(), window: None }
    }

    #[inline(always)]
    fn add(&mut self, collective: Collective, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let call = walker.stack().communicating_call();
        let member = Member {
            location: walker.location(),
            scope: Scope::Communicator(collective.communicator),
            ordinal: step.ordinal,
            call: call.map(|call| call.region),
            begin: call.map_or(step.time, |call| call.begin),
            end: step.time,
            collective: Collective { request: collective.request.filter(|_| !step.is_inferred), ..collective },
        };
        match walker.stack().communicating_depth() {
            0 => return self.writer.push(self.rank, member, walker.lifetime()),
            depth => self.pending.push((depth, member)),
        }
        Ok(())
    }

    /// Spools the members of the call that has just returned.
    #[inline]
    fn returned(&mut self, end: u64, walker: &Walker<'_>) -> Result<()> {
        let depth = walker.stack().frames().len();
        let of_callers = self.pending.iter().rposition(|&(own, _)| own <= depth).map_or(0, |last| last + 1);
        self.pending
            .drain(of_callers..)
            .try_for_each(|(_, member)| self.writer.push(self.rank, Member { end, ..member }, walker.lifetime()))
    }

    #[cold]
    fn add_window_call(&mut self, window: Option<WindowId>, step: Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let (scope, call) = (Scope::Window(window), walker.stack().left());
        let collective = Collective {
            operation: CollectiveOp::Barrier,
            communicator: scope.communicator(self.definitions),
            root: Root::None,
            sent: 0,
            received: 0,
            payload: Payload::default(),
            request: None,
        };
        let member = Member {
            location: walker.location(),
            scope,
            ordinal: step.ordinal,
            call: Some(call.region),
            begin: call.begin,
            end: step.time,
            collective,
        };
        self.writer.push(self.rank, member, walker.lifetime())
    }
}

impl Visitor for Recorder<'_> {
    type Output = ();

    fn begin_location(&mut self, location: LocationId) {
        self.rank = self.definitions.rank_of(location) as usize;
        self.window = None;
    }

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        match step.kind {
            EventKind::Collective(collective) => self.add(collective, step, walker)?,
            EventKind::OneSided(OneSidedEvent::Synchronise { window, .. }) => self.window = Some(window),
            EventKind::Leave(_) => {
                if !self.pending.is_empty() {
                    self.returned(step.time, walker)?;
                }
                if let RegionRole::Mpi(MpiCall::OneSided(call)) = walker.stack().left().role {
                    let window = self.window.take();
                    if call.is_collective() {
                        self.add_window_call(window, step.set_aside(), walker)?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn end_location(&mut self, _: &Walker<'_>) -> Result<()> {
        self.writer.end_location();
        Ok(())
    }

    fn finish(self) -> Result<()> {
        self.writer.finish()
    }
}
