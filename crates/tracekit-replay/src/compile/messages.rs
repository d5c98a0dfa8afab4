//! Tells each message end about the other.

use tracekit_core::relations::messages::{Ends, Outcome};
use tracekit_core::spool::{Fields, Notes, NotesBuilder, Record, Words};
use tracekit_core::{Findings, Result, Timeline};

/// Where a send goes.
pub(super) struct Destination {
    pub location: u32,
    /// The ordinal of the receive.
    pub id: u64,
    pub rendezvous: bool,
}

impl Record for Destination {
    #[inline(always)]
    fn pack(&self, words: &mut Words) {
        Fields { key: 0, kind: self.rendezvous.into(), small: self.location, words: [self.id] }.write(words);
    }

    #[inline(always)]
    fn unpack(record: &[u64]) -> Self {
        let Fields { kind, small, words: [id], .. } = Fields::read(record);
        Self { location: small, id, rendezvous: kind != 0 }
    }
}

/// What answers a receive.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Answer {
    /// By far the most common, so it gets no note.
    Eager,
    Rendezvous,
    Nothing,
}

impl Record for Answer {
    #[inline(always)]
    fn pack(&self, words: &mut Words) {
        Fields { key: 0, kind: *self as u8, small: 0, words: [] }.write(words);
    }

    #[inline(always)]
    fn unpack(record: &[u64]) -> Self {
        [Self::Eager, Self::Rendezvous, Self::Nothing][usize::from(Fields::<0>::read(record).kind)]
    }
}

/// They are kept apart, because a Sendrecv posts before it sends, whichever has the lower ordinal.
pub(super) struct MessageNotes {
    pub sends: Notes<Destination>,
    pub receives: Notes<Answer>,
}

/// How many messages are replayed, and how many ends have no partner.
#[derive(Clone, Copy, Default)]
pub(super) struct Census {
    pub replayed: u64,
    pub unmatched: u64,
}

pub(super) fn annotate(
    timeline: &Timeline,
    ends: Ends,
    eager_limit: u64,
    findings: &mut Findings,
) -> Result<(MessageNotes, Census)> {
    let sends = NotesBuilder::new(timeline);
    let receives = NotesBuilder::new(timeline);
    let parts = ends.map_receivers(|receivers| {
        let mut sends = sends.writer(receivers.start.into());
        let mut receives = receives.writer(receivers.start.into());
        let mut census = Census::default();
        let findings = ends.for_each(receivers, |outcome| match outcome {
            Outcome::Matched(message) => {
                census.replayed += 1;
                let (send, receive) = (message.send, message.receive);
                let rendezvous = send.bytes >= eager_limit;
                if rendezvous {
                    receives.push(receive.location, receive.ordinal, Answer::Rendezvous)?;
                }
                let destination = Destination { location: receive.location.0, id: receive.ordinal, rendezvous };
                sends.push(send.location, send.ordinal, destination)
            }
            Outcome::UnmatchedReceive(_, receive) => {
                census.unmatched += 1;
                receives.push(receive.location, receive.ordinal, Answer::Nothing)
            }
            Outcome::UnmatchedSend(..) => {
                census.unmatched += 1;
                Ok(())
            }
        })?;
        sends.finish()?;
        receives.finish()?;
        Ok((census, findings))
    })?;
    drop(ends);
    let mut census = Census::default();
    for (part, of_part) in parts {
        census.replayed += part.replayed;
        census.unmatched += part.unmatched;
        findings.merge(of_part);
    }
    Ok((MessageNotes { sends: sends.finish()?, receives: receives.finish()? }, census))
}
