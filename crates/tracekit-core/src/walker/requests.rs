//! A location's open requests.

use super::ByRequest;
use super::unfinished::Unfinished;
use crate::{Code, Findings, LocationId, MpiCall, Position};

/// A non-blocking operation, by the ordinal of the event that started it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Started {
    Send(u64),
    Collective(u64),
}

impl Started {
    /// The request of an operation that the trace gives none. The top bit keeps it apart from recorded ones.
    pub(super) fn invented_request(self) -> u64 {
        match self {
            Self::Send(ordinal) => 1 << 63 | ordinal << 1,
            Self::Collective(ordinal) => 1 << 63 | ordinal << 1 | 1,
        }
    }
}

/// A receive that has been posted.
#[derive(Clone, Copy)]
pub(super) struct Post {
    pub(super) ordinal: u64,
    pub(super) time: u64,
}

#[derive(Default)]
pub(super) struct Posts {
    by_request: ByRequest<Post>,
    /// Posted by an Irecv that has not returned.
    returning: Vec<u64>,
}

impl Posts {
    /// Returns the post that had the same request, and so was never completed.
    #[inline(always)]
    pub(super) fn add(&mut self, request: u64, post: Post, call: Option<MpiCall>) -> Option<Post> {
        if call == Some(MpiCall::Irecv) {
            self.returning.push(request);
        }
        self.by_request.insert(request, post)
    }

    #[inline(always)]
    pub(super) fn take(&mut self, request: u64) -> Option<Post> {
        self.by_request.remove(request)
    }

    /// As in Extrae, a receive counts as posted when its Irecv returns.
    #[inline(always)]
    pub(super) fn irecv_returned(&mut self, time: u64) {
        while let Some(request) = self.returning.pop() {
            if let Some(post) = self.by_request.get_mut(request) {
                post.time = time;
            }
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Post> {
        self.by_request.iter().map(|(_, post)| post)
    }

    pub(super) fn report_unfinished(&self, location: LocationId, findings: &mut Findings) {
        for post in self.iter() {
            post.report_unfinished(location, findings);
        }
    }
}

impl Post {
    pub(super) fn report_unfinished(self, location: LocationId, findings: &mut Findings) {
        findings.note(Code::UnfinishedRequest, "receive", Position::Event(location, self.time));
    }
}

/// Sends and collectives that have started and not completed.
#[derive(Default)]
pub(super) struct Operations {
    pub(super) by_request: ByRequest<Started>,
    pub(super) without_request: Unfinished<Started>,
    /// Whether the current MPI call has completed a receive.
    pub(super) has_received: bool,
}
