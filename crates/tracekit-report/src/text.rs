//! Numbers and names as the page's sentences give them.

const MOST_CHARACTERS: usize = 160;

/// A text of bounded length, which keeps the page small whatever the trace holds.
pub(crate) fn clip(text: &str) -> String {
    clip_to(text, MOST_CHARACTERS)
}

pub(crate) fn clip_to(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Without its folders, which would say where the author keeps files.
pub(crate) fn file_name(path: &str) -> String {
    clip(path.rsplit(['/', '\\']).next().unwrap_or(path))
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

/// Rounding never turns some into none, or most into all.
pub(crate) fn percent(part: u64, whole: u64) -> String {
    match (100.0 * share(part, whole)).round() {
        0.0 if part > 0 => "under 1%".to_owned(),
        100.0 if part < whole => "over 99%".to_owned(),
        rounded => format!("{rounded}%"),
    }
}

/// Adds times that can pass 2^64 in a trace with absurd clocks.
pub(crate) fn total(times: impl IntoIterator<Item = u64>) -> u64 {
    times.into_iter().fold(0, u64::saturating_add)
}
