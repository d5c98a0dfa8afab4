//! A short trace that has the same window as a long one.
//!
//! A selection with communication reads its trace several times. If most of that precedes the window, one light pass
//! takes their place. It follows each location to its last *quiet* point before the window, where no request and no
//! communicating call is open, and keeps the events from there to the first quiet point after the window. Of all that
//! came before, it keeps what is still open, and a [placeholder](placeholders) for each message end or part of a
//! collective whose partners come later.

mod pass;
mod placeholders;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use self::pass::{Pass, Summary};
use super::Bounds;
use crate::spool::raw::Spool;
use crate::{Definitions, Result, SpooledSource, Timeline};

/// `None` if it would not pay, or if counting cannot stand for what precedes the window. A selection has the same
/// events either way.
pub(super) fn abridge(whole: &Timeline, selected: &Definitions, bounds: Bounds) -> Result<Option<Timeline>> {
    let definitions = whole.definitions();
    let window_ns = selected.end_ns.unwrap_or(u64::MAX) - bounds.start;
    if (bounds.start - definitions.start_ns) / 2 <= window_ns {
        return Ok(None);
    }

    let spool = Spool::new(whole.context(), definitions.locations.len());
    let has_failed = AtomicBool::new(false);
    let tasks = whole.map_tasks("selecting", |task| {
        // The placeholders have order 0, so that they precede events of the same time.
        let mut writer = spool.writer(1 + task.order());
        let mut summaries = Vec::new();
        for location in task.locations().filter(|&location| selected.is_selected(selected.rank_of(location))) {
            if has_failed.load(Relaxed) {
                break;
            }
            match Pass::new(whole, location, bounds).read(&mut writer)? {
                Some(summary) => summaries.push(summary),
                None => has_failed.store(true, Relaxed),
            }
        }
        writer.finish()?;
        Ok(summaries)
    })?;
    let summaries: Vec<Summary> = tasks.into_iter().flatten().collect();
    if has_failed.into_inner() || !placeholders::are_enough(selected, &summaries) {
        return Ok(None);
    }

    let mut writer = spool.writer(0);
    placeholders::make(selected, &summaries, |location, kind| writer.push_event(location, definitions.start_ns, kind))?;
    writer.finish()?;
    let of_reading = summaries.into_iter().map(|summary| summary.findings);
    let findings = of_reading.chain([whole.findings_of_opening()]).collect();
    let source = SpooledSource { definitions: definitions.clone(), events: spool.finish()?, findings };
    Ok(Some(Timeline::new(source, whole.context())))
}
