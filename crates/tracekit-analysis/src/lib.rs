//! Analyses of a measured run.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! Each analysis reads events through an [`Observer`](tracekit_core::observer::Observer), so that several can share
//! one scan of the trace.

mod clocks;
mod iterations;
mod messages;
mod place;
mod profile;
mod survey;
mod waits;

pub use clocks::synchronise_clocks;
pub use iterations::{ITERATIONS_DETAIL, Iteration, Iterations, iterations, select_iterations};
pub use messages::{CollectiveTraffic, MessageMatrix, PairTraffic, messages, messages_from_statistics};
pub use place::{Launcher, Placement, place};
pub use profile::*;
pub use survey::Survey;
pub use waits::*;

use tracekit_core::{Finding, Findings, Timeline};

/// What reading found, with an analysis' own findings.
fn all_findings(timeline: &Timeline, own: Findings) -> Vec<Finding> {
    let mut findings = timeline.findings();
    findings.merge(own);
    findings.list(timeline.definitions())
}

/// Times summed over many locations can pass 2^64 in a trace with absurd clocks.
#[inline(always)]
fn add(total: &mut u64, amount: u64) {
    *total = total.saturating_add(amount);
}
