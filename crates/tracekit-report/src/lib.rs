//! Writes one self-contained HTML page about a run, or about a scaling study.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! The page is the files under `assets/` around one JSON value. Every part of that value has a bound, so the page
//! stays under 10 MB whatever the trace.

mod analyses;
mod arrows;
mod conclusions;
mod html;
mod labels;
mod names;
mod numbers;
mod page;
mod paint;
mod rows;
mod study;
mod subject;
mod tables;
mod text;
mod track;
mod usage;

use tracekit_core::staging::{Destination, OutputFile, Staging};
use tracekit_core::{Finding, Result, Timeline};
use tracekit_replay::{Replay, Scaling};

use crate::analyses::Analyses;
pub use crate::analyses::DETAIL;
use crate::page::Page;
use crate::study::StudyPage;
pub use crate::subject::Subject;

/// Needs [`DETAIL`]. Returns the findings that the page lists.
pub fn write(timeline: &Timeline, subject: &Subject, destination: &Destination) -> Result<Vec<Finding>> {
    let mut staging = Staging::new(destination)?;
    let staged = staging.claim(destination.name()?)?;
    let analyses = Analyses::run(timeline)?;
    let page = Page::new(timeline.definitions(), subject, &analyses);
    OutputFile::write(&staged, html::render(&page)?.as_bytes())?;
    staging.commit()?;
    Ok(analyses.findings)
}

/// Compares the `runs`, each replayed on the ideal network. Returns the findings that the page lists.
pub fn write_study(runs: Vec<(Subject, Replay)>, scaling: Scaling, destination: &Destination) -> Result<Vec<Finding>> {
    let mut staging = Staging::new(destination)?;
    let staged = staging.claim(destination.name()?)?;
    let page = StudyPage::new(runs, scaling);
    OutputFile::write(&staged, html::render(&page)?.as_bytes())?;
    staging.commit()?;
    Ok(page.findings)
}
