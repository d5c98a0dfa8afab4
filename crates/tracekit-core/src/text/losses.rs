//! Counts what a writer drops or changes on one location, under the names that findings give it.

use crate::{Code, EventKind, Findings, LocationId, Position};

struct Loss {
    code: Code,
    what: &'static str,
    count: u64,
    first_ns: u64,
}

/// Losses are frequent and of few kinds, so this is much cheaper than noting each in [`Findings`].
pub struct Losses {
    location: LocationId,
    losses: Vec<Loss>,
}

impl Losses {
    pub fn new(location: LocationId) -> Self {
        Self { location, losses: Vec::new() }
    }

    #[inline]
    pub fn note(&mut self, code: Code, what: &'static str, time_ns: u64) {
        // A text with two addresses only gets two entries, which the findings add up.
        match self.losses.iter_mut().find(|loss| std::ptr::eq(loss.what, what) && loss.code == code) {
            Some(loss) => loss.count += 1,
            None => self.losses.push(Loss { code, what, count: 1, first_ns: time_ns }),
        }
    }

    /// Counts an event that the output has no record for. A mark, or the end of a state or a flush, is no loss.
    #[inline]
    pub fn drop_event(&mut self, time_ns: u64, kind: &EventKind<'_>) {
        let what = match kind {
            EventKind::Mark | EventKind::State(None) | EventKind::Flush(false) => return,
            EventKind::Enter(_) | EventKind::Leave(_) => "enters and leaves",
            EventKind::Send(_) | EventKind::Receive(_) => "sends and receives",
            EventKind::Collective(_) => "collectives",
            EventKind::Samples(_) => "samples of metrics",
            EventKind::State(Some(_)) => "states",
            EventKind::ReceivePosted(_) | EventKind::RequestCompleted(_) | EventKind::RequestCancelled(_) => {
                "posts, completions and cancellations of requests"
            }
            EventKind::Flush(true) => "flushes of the tracer's buffer",
            EventKind::Tracing(_) => "switches of tracing on and off",
            EventKind::Thread(_) => "events of teams, locks, tasks and threads",
            EventKind::Device(_) => "details of launches, copies and waits for a device",
            EventKind::OneSided(_) => "details of one-sided calls",
            EventKind::File(_) => "details of file operations",
            EventKind::FlowBegin(_) | EventKind::FlowEnd(_) => "ends of flows",
            EventKind::Callers(_) => "callers",
            EventKind::StackSample(_) => "sampled stacks",
            EventKind::Attribute(_) => "attributes",
        };
        self.note(Code::RecordDropped, what, time_ns);
    }

    pub fn finish(self) -> Findings {
        let mut findings = Findings::default();
        for Loss { code, what, count, first_ns } in self.losses {
            findings.note_many(code, what, count, Position::Event(self.location, first_ns));
        }
        findings
    }
}
