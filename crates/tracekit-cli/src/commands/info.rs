use std::path::PathBuf;

use tracekit::{Format, Info, Trace};

use crate::failure::Result;
use crate::flags::{Common, TRACE_HELP};
use crate::output::printable;
use crate::units;

/// Show what a trace declares, without reading its events
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracekit info app.otf2 --json")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let info = self.common.with_trace(&self.trace, Trace::info)?;
        self.common.print(&info, &[], |out| {
            let facts = facts(&info);
            let width = facts.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(24);
            facts.iter().try_for_each(|(name, value)| writeln!(out, "{:width$}  {}", printable(name), printable(value)))
        })
    }
}

fn facts(info: &Info) -> Vec<(&str, String)> {
    let mut facts = vec![
        ("format", info.format.map(|format| format.to_string()).unwrap_or_default()),
        ("duration", duration(info)),
        ("processes", units::count(info.processes)),
        ("locations", units::count(info.locations)),
        ("hosts", some_of(&info.hosts)),
        ("communicators", some_of(&info.communicators)),
        ("regions", some_of(&info.regions)),
    ];
    facts.extend(info.properties.iter().map(|(name, value)| (name.as_str(), value.clone())));
    if !info.missing_files.is_empty() {
        let names = info.missing_files.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy().into());
        facts.push(("missing files", some_of(&names.collect::<Vec<_>>())));
    }
    facts
}

fn duration(info: &Info) -> String {
    let Some(duration) = info.duration_ns.map(units::time) else { return "not declared".to_owned() };
    match info.format {
        Some(Format::Chrome | Format::Nsys) => format!("{duration}, from the first event to the last"),
        _ => format!("{duration}, as declared; the events may cover another time"),
    }
}

/// How many there are, and as many as fit on a line.
fn some_of(names: &[String]) -> String {
    const WIDTH: usize = 70;
    let (mut width, mut seen) = (0, std::collections::HashSet::new());
    let mut distinct =
        names.iter().map(String::as_str).filter(|name| !name.is_empty() && seen.insert(*name)).peekable();
    let mut shown = Vec::new();
    while let Some(name) = distinct.next_if(|name| shown.is_empty() || width + name.len() <= WIDTH) {
        width += name.len() + 2;
        shown.push(name);
    }
    shown.extend(distinct.peek().map(|_| "..."));
    let count = units::count(names.len() as u64);
    if shown.is_empty() { count } else { format!("{count}: {}", shown.join(", ")) }
}
