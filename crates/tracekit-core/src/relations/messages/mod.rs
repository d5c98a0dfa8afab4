//! Pairs sends with receives: by communicator, sender, receiver and tag, in posting order, and never by size.
//!
//! Each location's events become message ends, which are spooled by receiving rank. [`Ends`] then joins each rank's
//! ends in time order, holding only the messages in flight.

mod end;
mod join;
mod record;
mod windowed;

pub(crate) use end::End;
pub use join::{Ends, Join, Outcome};
pub(crate) use record::Recorder;
pub use windowed::{HeldEnds, Inbox};

use crate::{CommId, LocationId, RegionId};

/// The sending end. Outside any MPI call, both times are the event's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SendEnd {
    pub location: LocationId,
    /// The [ordinal](crate::walker::Step::ordinal) of the send.
    pub ordinal: u64,
    pub call: Option<RegionId>,
    /// When the sending call began.
    pub begin: u64,
    /// When it returned.
    pub end: u64,
    pub bytes: u64,
}

/// The receiving end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ReceiveEnd {
    pub location: LocationId,
    /// The [ordinal](crate::walker::Step::ordinal) of both the post and the completion.
    pub ordinal: u64,
    /// The call that completed the receive.
    pub call: Option<RegionId>,
    /// As in Extrae: when an Irecv returned, or when any other posting call began.
    pub posted: u64,
    /// When the completing call began.
    pub begin: u64,
    /// When it returned.
    pub end: u64,
}

/// What both ends agree on. The ranks are world ranks.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Envelope {
    pub sender: u32,
    pub receiver: u32,
    pub communicator: CommId,
    pub tag: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message {
    pub envelope: Envelope,
    pub send: SendEnd,
    pub receive: ReceiveEnd,
}
