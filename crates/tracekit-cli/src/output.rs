//! Printing: results to stdout, findings to stderr. Text from a trace never acts on a terminal or a spreadsheet.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use comfy_table::CellAlignment;
use serde::Serialize;
use tracekit::Finding;

use crate::failure::Result;
use crate::flags::Common;
use crate::units;

/// Buffered, so the caller must flush it.
pub(crate) fn stdout() -> impl Write {
    BufWriter::with_capacity(64 << 10, io::stdout().lock())
}

/// The text with control characters, and those that reverse the direction of writing, spelled out.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect())
}

/// The name of a templated kernel can fill a screen.
pub(crate) fn shortened(name: &str) -> String {
    const MOST_CHARACTERS: usize = 100;
    match name.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.to_owned(),
    }
}

/// A region's name, shortened, with its file's name and its line.
pub(crate) fn with_place(region: &str, place: Option<(&str, u32)>) -> String {
    let place = place.map(|(file, line)| (file.rsplit('/').next().unwrap_or(file), line));
    match place {
        // The name of an OpenMP construct has its place already.
        Some((file_name, line)) if !region.contains(file_name) => format!("{}  {file_name}:{line}", shortened(region)),
        _ => shortened(region),
    }
}

impl Common {
    /// Prints `result` as JSON or else through `readable`, and then the findings.
    pub(crate) fn print(
        &self,
        result: &impl Serialize,
        findings: &[Finding],
        readable: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result {
        let mut out = stdout();
        if self.json {
            serde_json::to_writer_pretty(&mut out, result).map_err(io::Error::from)?;
            writeln!(out)?;
        } else {
            readable(&mut out)?;
        }
        out.flush()?;
        self.print_findings(findings)
    }

    /// One line each, on stderr.
    pub(crate) fn print_findings(&self, findings: &[Finding]) -> Result {
        for finding in findings.iter().filter(|_| !self.quiet) {
            writeln!(io::stderr(), "{}", headline(finding))?;
        }
        Ok(())
    }
}

pub(crate) fn headline(finding: &Finding) -> String {
    let times = if finding.count > 1 { format!(" x{}", units::count(finding.count)) } else { String::new() };
    format!("{} [{}]{times}: {}", finding.severity, finding.code, printable(&finding.message))
}

/// Aligned columns. A heading that begins with `<` marks a column of text; the others hold numbers.
pub(crate) fn table<const N: usize>(
    out: &mut dyn Write,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    table_of(out, &headings, rows.into_iter().map(Vec::from))
}

/// As [`table`], where the columns depend on the trace.
pub(crate) fn table_of(
    out: &mut dyn Write,
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<()> {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(headings.iter().map(|heading| heading.trim_start_matches('<')));
    for row in rows {
        table.add_row(row.iter().map(|cell| printable(cell)));
    }
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        column.set_cell_alignment(if heading.starts_with('<') { CellAlignment::Left } else { CellAlignment::Right });
    }
    writeln!(out, "{}", table.trim_fmt())
}

/// Says how many `rows` (a plural noun) a table that shows `top` of them has left out.
pub(crate) fn more_rows(out: &mut dyn Write, all: usize, top: usize, rows: &str) -> io::Result<()> {
    match all.saturating_sub(top) {
        0 => Ok(()),
        more => writeln!(out, "and {} more {rows}; --top shows them", units::count(more as u64)),
    }
}

/// Rows of numbers, and of names that went through [`csv_text`].
pub(crate) fn csv<const N: usize>(
    out: &mut dyn Write,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(headings)?;
    rows.into_iter().try_for_each(|row| writer.write_record(row))?;
    // Through a buffer, because the csv crate would hide that an error is a closed pipe.
    out.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
}

/// A spreadsheet would run a cell that begins like a formula, unless an apostrophe precedes it.
pub(crate) fn csv_text(name: &str) -> String {
    let guard = if name.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", printable(name))
}
