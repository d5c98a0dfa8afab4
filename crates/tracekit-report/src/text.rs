//! Numbers and names as the page's sentences give them.

const MOST_CHARACTERS: usize = 160;

/// A name of bounded length, which keeps the page small whatever the trace holds.
pub(crate) fn clip(name: &str) -> String {
    clip_to(name, MOST_CHARACTERS)
}

pub(crate) fn clip_to(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Three significant digits, as the page's script prints them.
pub(crate) fn duration(ns: u64) -> String {
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1000, "µs")];
    let Some((size, unit)) = units.into_iter().find(|&(size, _)| ns >= size) else { return format!("{ns} ns") };
    let decimals = 2_u32.saturating_sub((ns / size).ilog10()) as usize;
    format!("{:.decimals$} {unit}", ns as f64 / size as f64)
}

pub(crate) fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

pub(crate) fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * share(part, whole))
}
