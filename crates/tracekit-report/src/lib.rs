//! Writes one self-contained HTML page about a run.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! The page is the files under `assets/` around one JSON value. Every part of that value has a bound, so the page
//! stays under 10 MB whatever the trace.

mod conclusions;
mod labels;
mod page;
mod paint;
mod tables;
mod text;
mod track;

use tracekit_core::staging::{Destination, OutputFile, Staging};
use tracekit_core::{Error, Finding, Result, Timeline};

use crate::page::Page;

const TEMPLATE: &str = include_str!("../assets/page.html");
const STYLE: &str = include_str!("../assets/page.css");
const SCRIPTS: [&str; 5] = [
    include_str!("../assets/format.js"),
    include_str!("../assets/widgets.js"),
    include_str!("../assets/timeline.js"),
    include_str!("../assets/charts.js"),
    include_str!("../assets/page.js"),
];

/// What the page says about the trace's files.
pub struct Subject {
    pub title: String,
    pub format: Option<&'static str>,
    pub producer: Option<String>,
}

/// Needs [`tracekit_core::Detail::COMMUNICATION`]. Returns the findings that the page lists.
pub fn write(timeline: &Timeline, subject: &Subject, destination: &Destination) -> Result<Vec<Finding>> {
    let mut staging = Staging::new(destination)?;
    let staged = staging.claim(destination.name()?)?;
    let (page, findings) = Page::analyse(timeline, subject)?;
    OutputFile::write(&staged, render(&page)?.as_bytes())?;
    staging.commit()?;
    Ok(findings)
}

fn render(page: &Page) -> Result<String> {
    let json = serde_json::to_string(page).map_err(|error| Error::unsupported(error.to_string()))?;
    // Without `<`, no name can end the script element or open a comment in it.
    let data = json.replace('<', "\\u003c");
    // The data goes in last, since a name may look like a placeholder.
    Ok(TEMPLATE.replace("{{style}}", STYLE).replace("{{script}}", &SCRIPTS.join("\n")).replace("{{data}}", &data))
}
