//! The repeating structure of a run.
//!
//! [`search`] reads a few master threads for a *marker*: a call that is made once in each iteration. [`cuts`] finds
//! when every rank makes it, and [`measure`] what the threads do between those times. Each streams.

mod candidate;
mod cuts;
mod measure;
mod search;
mod sites;

use std::ops::Range;

use serde::Serialize;
use tracekit_core::select::Selection;
use tracekit_core::{Definitions, Detail, Error, Finding, Findings, Result, Timeline};

use self::search::Structure;
use crate::all_findings;

/// What a timeline needs for its iterations: callers tell apart the calls of one function.
pub const ITERATIONS_DETAIL: Detail = Detail::CALLERS;
/// Beyond this many iterations, a row holds several.
const MOST_ROWS: u64 = 100_000;
const NO_STRUCTURE: &str = "no sequence of calls repeats over most of the run";

/// The iterations of a run: the smallest repeating unit that covers most of it after start-up.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Iterations {
    /// What was found, or that nothing was, in a few sentences.
    pub summary: String,
    /// How many iterations there are; 0 if the run has no such structure.
    pub count: u64,
    /// The region at whose entry each one begins.
    pub region: Option<String>,
    /// The median duration of a row.
    pub typical_ns: u64,
    /// The share of the run that lies in iterations, from 0 to 1. `MPI_Init` and `MPI_Finalize` are left out of it.
    pub coverage: f64,
    /// In order and without gaps. Above 100,000 iterations, each row holds several.
    pub iterations: Vec<Iteration>,
    /// What was irregular in the trace.
    pub findings: Vec<Finding>,
}

/// One iteration, as a window of time over all ranks.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Iteration {
    /// Its number, from 0.
    pub index: u64,
    /// How many iterations the row holds, from `index` on.
    pub count: u64,
    /// When the first rank begins it. Where ranks drift more than an iteration apart, when the last one does.
    pub start_ns: u64,
    /// When the next one starts.
    pub end_ns: u64,
    /// The difference of the two.
    pub duration_ns: u64,
    /// The mean useful time of a thread over the duration.
    pub parallel: f64,
    /// The mean useful time of a thread over the greatest.
    pub load_balance: f64,
    /// The greatest useful time of a thread over the duration.
    pub communication: f64,
    /// The lowest rank with a thread that has the greatest useful time.
    pub busiest_rank: u32,
    /// The share of the duration in which the mean GPU computes, in a run that has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_parallel: Option<f64>,
    /// Whether its duration is far from the typical one, by the spread of the others.
    pub unusual: bool,
}

/// Needs [`ITERATIONS_DETAIL`].
pub fn iterations(timeline: &Timeline) -> Result<Iterations> {
    let Some(structure) = search::find(timeline)? else {
        return Ok(Iterations {
            summary: format!("The run has no iterations: {NO_STRUCTURE}."),
            count: 0,
            region: None,
            typical_ns: 0,
            coverage: 0.0,
            iterations: Vec::new(),
            findings: all_findings(timeline, Findings::default()),
        });
    };
    let per_row = structure.count.div_ceil(MOST_ROWS);
    let mut indices: Vec<_> = (0..structure.count).step_by(per_row as usize).collect();
    indices.push(structure.count);
    let times = cuts::find(timeline, &structure, &indices)?;
    let (mut rows, events) = measure::rows(timeline, &indices, &times)?;
    let typical_ns = mark_unusual(&mut rows, structure.wraps);

    let run_start = structure.after_init.unwrap_or(events.start);
    let run_ns = structure.before_finalize.unwrap_or(events.end).saturating_sub(run_start);
    let covered_ns: u64 = rows.iter().map(|row| row.duration_ns).sum();
    let mut result = Iterations {
        summary: String::new(),
        count: structure.count,
        region: Some(structure.region_name(timeline.definitions())),
        typical_ns,
        coverage: (covered_ns as f64 / run_ns.max(1) as f64).min(1.0),
        iterations: rows,
        findings: all_findings(timeline, Findings::default()),
    };
    result.summary = summarise(&result, &structure, timeline.definitions());
    Ok(result)
}

/// The time from the start of the first of `which` iterations to the end of the last; `None` means all. Needs
/// [`ITERATIONS_DETAIL`].
pub fn select_iterations(timeline: &Timeline, which: Option<Range<usize>>) -> Result<Selection> {
    let structure = search::find(timeline)?
        .ok_or_else(|| Error::invalid(format!("the run has no iterations to select: {NO_STRUCTURE}")))?;
    let which = which.map_or(0..structure.count, |which| which.start as u64..which.end as u64);
    if which.is_empty() || which.end > structure.count {
        return Err(Error::invalid(format!("the run's iterations are numbered from 0 to {}", structure.count - 1)));
    }
    let times = cuts::find(timeline, &structure, &[which.start, which.end])?;
    Ok(Selection { start_ns: Some(times[0]), end_ns: Some(times[1]), is_focus: true, ..Selection::default() })
}

/// Returns the median duration. Unless a region `wraps` each iteration, the last may be short for lack of an end.
fn mark_unusual(rows: &mut [Iteration], wraps: bool) -> u64 {
    /// With fewer there is no telling what is usual.
    const LEAST_ROWS: usize = 4;
    /// In upper quartiles of the distance from the median, so that at most a quarter are unusual. For a normal
    /// distribution it is 3.5 standard deviations.
    const FAR: u64 = 3;

    let typical_ns = median(rows.iter().map(|row| row.duration_ns).collect());
    let spread_ns = quartile(3, rows.iter().map(|row| row.duration_ns.abs_diff(typical_ns)).collect());
    let tolerance_ns = spread_ns.saturating_mul(FAR).max(typical_ns / 4);
    let (row_count, per_row) = (rows.len(), rows[0].count);
    for (position, row) in rows.iter_mut().enumerate() {
        let may_be_cut_short = position + 1 == row_count && (!wraps || row.count < per_row);
        let is_excused = row_count < LEAST_ROWS || (may_be_cut_short && row.duration_ns < typical_ns);
        row.unusual = row.duration_ns.abs_diff(typical_ns) > tolerance_ns && !is_excused;
    }
    typical_ns
}

fn median(values: Vec<u64>) -> u64 {
    quartile(2, values)
}

fn quartile(nth: usize, mut values: Vec<u64>) -> u64 {
    let position = (values.len() - 1) * nth / 4;
    *values.select_nth_unstable(position).1
}

fn summarise(result: &Iterations, structure: &Structure, definitions: &Definitions) -> String {
    let marker = structure.describe(definitions);
    let run = if structure.after_init.is_some() { "the run after MPI_Init" } else { "the run" };
    let percentage = 100.0 * result.coverage;
    let found = match result.count {
        1 => format!("1 iteration covers {percentage:.0}% of {run}. It begins at {marker}."),
        count => format!("{count} iterations cover {percentage:.0}% of {run}. Each begins at {marker}."),
    };
    let unusual = || result.iterations.iter().filter(|row| row.unusual);
    let Some(oddest) = unusual().rev().max_by_key(|row| row.duration_ns.abs_diff(result.typical_ns)) else {
        return found;
    };
    let subject = match unusual().count() {
        1 => format!("Iteration {} is unusual", oddest.index),
        count => format!("{count} are unusual, above all iteration {}", oddest.index),
    };
    let factor = oddest.duration_ns as f64 / result.typical_ns.max(1) as f64;
    let mut summary = format!("{found} {subject}: it takes {factor:.2} times the typical time");
    let usual_balance = median(result.iterations.iter().map(|row| (100.0 * row.load_balance) as u64).collect());
    if factor > 1.0 && 100.0 * oddest.load_balance < 0.9 * usual_balance as f64 {
        summary += &format!(", and rank {} has the most work in it", oddest.busiest_rank);
    }
    summary + "."
}
