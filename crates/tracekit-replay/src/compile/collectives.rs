//! Tells each member of a collective which instance it is in, so that the simulator holds only the instances in progress.

use tracekit_core::relations::collectives::{Flow, Instances, Member, Scope, sort_as_in_communicator};
use tracekit_core::spool::{Notes, NotesBuilder};
use tracekit_core::{Code, CollectiveOp, CommId, Definitions, Findings, Position, Result, Root, Timeline};

use crate::op::{Membership, Part};

/// A meeting is named after its first member: the location, whether it is on a window, and the ordinal.
const ORDINAL_BITS: u32 = 39;
const INIT_MEETING: u64 = (1 << 62) - 1;

pub(super) struct Memberships {
    pub on_communicators: Notes<Membership>,
    pub on_windows: Notes<Membership>,
    /// Every master's place in the barrier that ends `MPI_Init`.
    pub at_init: Membership,
}

impl Memberships {
    pub fn new(timeline: &Timeline, instances: Instances, initialising: u32, findings: &mut Findings) -> Result<Self> {
        let definitions = timeline.definitions();
        let on_communicators = NotesBuilder::new(timeline);
        let on_windows = NotesBuilder::new(timeline);
        let irregular = instances.map_scopes(|scopes| {
            let mut on_communicators = on_communicators.writer(scopes.start as u64);
            let mut on_windows = on_windows.writer(scopes.start as u64);
            let irregular = instances.for_each(scopes, |members| {
                // Score-P also records collectives in calls such as MPI_Comm_split, which Dimemas does not replay.
                members.retain(|member| member.call.is_none() || member.is_own_call(definitions));
                for_each_membership(definitions, members, |member, membership| match member.scope {
                    Scope::Communicator(_) => on_communicators.push(member.location, member.ordinal, membership),
                    Scope::Window(_) => on_windows.push(member.location, member.ordinal, membership),
                })
            })?;
            on_communicators.finish()?;
            on_windows.finish()?;
            Ok(irregular)
        })?;
        let irregular = Findings::from_iter(irregular);
        let detail = "collectives that lack members wait only for those that come";
        let incomplete = irregular.count(Code::IncompleteCollective);
        findings.note_many(Code::ApproximateReplay, detail, incomplete, Position::Trace);
        findings.merge(irregular);

        let operation = CollectiveOp::Barrier;
        let part = Part { operation, blocking: true, certain: true, root: None, sent: 0, received: 0 };
        Ok(Self {
            on_communicators: on_communicators.finish()?,
            on_windows: on_windows.finish()?,
            at_init: Membership {
                meeting: INIT_MEETING,
                communicator: CommId::WORLD,
                attendance: initialising,
                position: 0,
                part,
            },
        })
    }
}

fn for_each_membership(
    definitions: &Definitions,
    members: &mut [Member],
    mut visit: impl FnMut(&Member, Membership) -> Result<()>,
) -> Result<()> {
    let Some(&first) = members.first() else { return Ok(()) };
    if first.collective.operation == CollectiveOp::Exscan {
        sort_as_in_communicator(definitions, members);
    }
    let is_on_window = matches!(first.scope, Scope::Window(_));
    let origin = u64::from(first.location.0) << 1 | u64::from(is_on_window);
    let meeting = origin << ORDINAL_BITS | first.ordinal & ((1 << ORDINAL_BITS) - 1);
    let root = root_location(definitions, members);
    let is_binding = Flow::is_binding(definitions, members);
    for (position, member) in (0..).zip(members.iter()) {
        let collective = &member.collective;
        let blocking = member.is_blocking(definitions) || member.call.is_none() && collective.request.is_none();
        let part = Part {
            operation: collective.operation,
            blocking,
            certain: is_binding && member.synchronises(definitions),
            root,
            sent: collective.payload.sent,
            received: collective.payload.received,
        };
        let attendance = members.len() as u32;
        visit(member, Membership { meeting, communicator: collective.communicator, attendance, position, part })?;
    }
    Ok(())
}

/// The thread on which the root takes part, or its master if it does not come.
fn root_location(definitions: &Definitions, members: &[Member]) -> Option<u32> {
    let root = members.iter().find_map(|member| match member.collective.root {
        Root::Rank(rank) => Some(rank),
        Root::None | Root::Elsewhere => None,
    })?;
    let present = members.iter().find(|member| definitions.rank_of(member.location) == root);
    Some(present.map_or_else(|| definitions.processes[root as usize].master(), |member| member.location).0)
}
