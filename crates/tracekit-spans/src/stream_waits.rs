//! Finds which work a stream waited for when it waited for another stream's event.
//!
//! Correlations rise with each call of a process. So the event follows the last work of its stream with a lower one,
//! and holds up the first work of the waiting stream with a higher one than the wait.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::StreamWait;
use crate::requests::Call;

/// Of each stream's work. If more has run since the awaited work ended, that did not decide when the waiter began.
const RECENT_WORK: usize = 256;
/// Waits of one stream that no work has followed yet. Past it, the oldest is forgotten.
const MOST_PENDING: usize = 1 << 12;

#[derive(Default)]
struct Stream {
    /// With its correlation, the latest first.
    work: VecDeque<(u64, Call)>,
    /// With the time of the host's call.
    pending: VecDeque<(u64, StreamWait)>,
}

/// By track.
#[derive(Default)]
pub(crate) struct StreamWaits(FxHashMap<u32, Stream>);

impl StreamWaits {
    pub(crate) fn add_wait(&mut self, track: u32, time: u64, wait: StreamWait) {
        let pending = &mut self.0.entry(track).or_default().pending;
        if pending.len() == MOST_PENDING {
            pending.pop_front();
        }
        pending.push_back((time, wait));
    }

    /// Takes work as it begins. Of the work that it waited for and that was unfinished at the wait, returns the last.
    pub(crate) fn add_work(&mut self, track: u32, correlation: u64, work: Call) -> Option<Call> {
        let stream = self.0.entry(track).or_default();
        stream.work.truncate(RECENT_WORK - 1);
        stream.work.push_front((correlation, work));
        let due = stream.pending.iter().take_while(|(_, wait)| wait.correlation < correlation).count();
        let waits: Vec<_> = stream.pending.drain(..due).collect();

        let awaited = |(time, wait): (u64, StreamWait)| {
            let (_, awaited) = self.0.get(&wait.source)?.work.iter().find(|(launch, _)| *launch < wait.recorded)?;
            (wait.source != track && time < awaited.end && awaited.end <= work.begin).then_some(*awaited)
        };
        waits.into_iter().filter_map(awaited).max_by_key(|awaited| awaited.end)
    }
}
