//! Matched point-to-point messages.

use std::collections::VecDeque;
use std::ops::Range;

use tracekit_core::relations::messages::{self, Ends, Join, Outcome};
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::{Detail, Findings, Timeline};

use crate::{Finding, Result, Trace};

/// A send with its receive. The times are those of Extrae, and of the `messages` table.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Message {
    /// The sender's world rank.
    pub sender: u32,
    /// The receiver's world rank.
    pub receiver: u32,
    /// The index in [`Definitions::communicators`](crate::Definitions::communicators).
    pub communicator: usize,
    /// The message's tag.
    pub tag: i64,
    /// The size that was sent.
    pub bytes: u64,
    /// When the sending call began.
    pub send_ns: u64,
    /// When a blocking receive began, or when `MPI_Irecv` returned.
    pub receive_posted_ns: u64,
    /// When the call that completed the receive returned. With skewed clocks it can precede the send.
    pub receive_ns: u64,
}

/// An iterator over matched messages, by receiver. It ends after an error.
pub struct Messages {
    timeline: Timeline,
    ends: Ends,
    receivers: Range<u32>,
    join: Option<Join>,
    ready: VecDeque<Message>,
    findings: Findings,
}

impl Trace {
    /// Every message, matched as MPI matches: by communicator, sender, receiver and tag, in posting order.
    ///
    /// The trace is read first. The iterator then holds only the messages in flight to one rank.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// for message in trace.messages()? {
    ///     let message = message?;
    ///     assert_eq!(message.receiver, (message.sender + 1) % 4);
    /// }
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn messages(&self) -> Result<Messages> {
        self.with_timeline(Detail::COMMUNICATION, |timeline| {
            let Relations { messages: ends, findings, .. } = Relations::collect(timeline, Wanted::MESSAGES)?;
            let receivers = 0..timeline.definitions().processes.len() as u32;
            Ok(Messages { timeline: timeline.clone(), ends, receivers, join: None, ready: VecDeque::new(), findings })
        })
    }
}

impl Messages {
    /// What reading found, and the ends left unmatched. Complete once the iterator has ended.
    pub fn findings(&self) -> Vec<Finding> {
        [self.timeline.findings(), self.findings.clone()]
            .into_iter()
            .collect::<Findings>()
            .list(self.timeline.definitions())
    }
}

impl Iterator for Messages {
    type Item = Result<Message>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            let mut join = self.join.take().or_else(|| Some(self.ends.join(self.receivers.next()?)))?;
            let stepped = join.step(&mut |outcome| {
                if let Outcome::Matched(messages::Message { envelope, send, receive }) = outcome {
                    self.ready.push_back(Message {
                        sender: envelope.sender,
                        receiver: envelope.receiver,
                        communicator: envelope.communicator.index(),
                        tag: envelope.tag,
                        bytes: send.bytes,
                        send_ns: send.begin,
                        receive_posted_ns: receive.posted,
                        receive_ns: receive.end,
                    });
                }
                Ok(())
            });
            match stepped {
                Ok(true) => self.join = Some(join),
                Ok(false) => self.findings.merge(join.findings),
                Err(error) => {
                    self.receivers = 0..0;
                    return Some(Err(error));
                }
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

impl std::fmt::Debug for Messages {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Messages").finish_non_exhaustive()
    }
}
