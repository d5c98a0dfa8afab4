//! A master thread's waits for the collectives that its workers run.
//!
//! PyTorch records no call in which a thread waits for Gloo. But the thread records nothing at all meanwhile, and goes
//! on as soon as the collective has ended.

use tracekit_core::spool::Reader;
use tracekit_core::walker::CallStack;
use tracekit_core::{Activity, Result};

use super::ledger::{Ledger, Slice};
use super::totals::Site;
use crate::WaitKind;
use crate::waits::delays::{CollectiveEnd, Delay};
use crate::waits::segment::Usage;

/// A thread that waited goes on within this time,
const MOST_WAKING_NS: u64 = 2_000_000;
/// and had been silent for this many times as long.
const LEAST_SILENCE_PER_WAKING: u64 = 16;

/// Books the start of the slice, if one of the collectives' `ends` explains it. As in an MPI call, the thread waits
/// only while another member is late. After that, the transfer is the worker's work.
pub(super) fn book(
    ends: &mut Reader<CollectiveEnd>,
    slice: &Slice,
    stack: &CallStack<'_>,
    ledger: &mut Ledger<'_>,
    waited: &mut impl FnMut(Site, &Delay, u64),
) -> Result<()> {
    let mut last = None;
    while let Some(end) = ends.next_if(|time| time <= slice.end)? {
        last = Some(end);
    }
    let (Some(end), [callers @ .., open]) = (last, stack.frames()) else { return Ok(()) };
    let silent_since = ledger.now();
    let waking_ns = slice.end - end.time;
    let is_prompt =
        waking_ns <= MOST_WAKING_NS && waking_ns * LEAST_SILENCE_PER_WAKING < end.time.saturating_sub(silent_since);
    // A call that has just begun is an operator at work.
    let is_between_calls = open.begin < silent_since && open.activity == Activity::Computing;
    if !is_prompt || !is_between_calls {
        return Ok(());
    }

    if let Some(until) = end.waited_until.filter(|&until| until > silent_since) {
        let delay = Delay::new(WaitKind::WaitForThread, until, end.worker);
        let caller = callers.last().map(|caller| caller.region);
        ledger.spend(until, &Slice { usage: Usage::Waiting, ..*slice })?;
        ledger.end_wait(&delay, true)?;
        waited(Site { kind: delay.kind, path: slice.path, caller, call: open.region }, &delay, until - silent_since);
    }
    ledger.spend(end.time, &Slice { usage: Usage::Idle, ..*slice })?;
    ledger.release(end.worker, None, true)
}
