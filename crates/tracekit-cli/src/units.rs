//! Quantities as people type and read them.

use std::ops::Range;

/// A time with its unit, such as `1.5s` or `200ms`, in nanoseconds.
pub(crate) fn parse_time(text: &str) -> Result<u64, String> {
    if text.trim() == "0" {
        return Ok(0);
    }
    // The Greek letter looks like the micro sign, which is the one that jiff knows.
    let text = text.trim().to_lowercase().replace('\u{3bc}', "u");
    // jiff takes a comma as a decimal mark, but "1,500ms" may as well mean 1500.
    let nanoseconds = duration_ns(&text).or_else(|| scientific_ns(&text)).filter(|_| !text.contains(','));
    nanoseconds.ok_or_else(|| "expected a time with its unit, such as 1.5s, 200ms, 40us or 100ns".to_owned())
}

/// Exact, and also of several parts: `1m30s`.
fn duration_ns(text: &str) -> Option<u64> {
    text.parse::<jiff::SignedDuration>().ok()?.as_nanos().try_into().ok()
}

/// A number as programs print it, and a unit: `1e-6s` or `.1s`. It is rounded to nanoseconds.
fn scientific_ns(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let nanoseconds = number.trim().parse::<f64>().ok()? * duration_ns(&format!("1{unit}"))? as f64;
    (0.0..u64::MAX as f64).contains(&nanoseconds).then(|| nanoseconds.round() as u64)
}

/// A size such as `512MiB` or `2GB`, in bytes.
pub(crate) fn parse_size(text: &str) -> Result<usize, String> {
    let size = text.trim().parse::<bytesize::ByteSize>().map_err(|_| "expected a size such as 512MiB or 2GB")?;
    Ok(usize::try_from(size.as_u64()).unwrap_or(usize::MAX))
}

/// One rank, or a range that includes both ends: `8` or `0-3`.
pub(crate) fn parse_ranks(text: &str) -> Result<Range<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = || Some(first.trim().parse().ok()?..last.trim().parse::<u32>().ok()?.checked_add(1)?);
    range().filter(|range| !range.is_empty()).ok_or_else(|| "expected ranks such as 0-3,8".to_owned())
}

/// A number from 0 to 100, with or without `%`.
pub(crate) fn parse_percentage(text: &str) -> Result<f64, String> {
    let percentage = text.trim().trim_end_matches('%').parse().ok();
    let valid = percentage.filter(|percentage| (0.0..=100.0).contains(percentage));
    valid.ok_or_else(|| "expected a percentage from 0 to 100".to_owned())
}

/// Four significant digits, in the unit that suits them.
pub(crate) fn time(nanoseconds: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let Some((value, unit)) =
        units.map(|(size, unit)| (nanoseconds as f64 / size, unit)).into_iter().find(|u| u.0 >= 1.0)
    else {
        return format!("{nanoseconds} ns");
    };
    format!("{value:.*} {unit}", 3_usize.saturating_sub(value.log10() as usize))
}

pub(crate) fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

pub(crate) fn count(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// `part` as a percentage of `whole`.
pub(crate) fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_need_a_unit_and_no_ambiguous_comma() {
        assert_eq!(["1.5s", "200 MS", "2µs", "0"].map(parse_time), [1_500_000_000, 200_000_000, 2000, 0].map(Ok));
        assert!(["15", "1,500ms", "-1s", "soon"].iter().all(|text| parse_time(text).is_err()));
    }

    #[test]
    fn times_may_be_spelled_as_programs_print_them() {
        let spellings = ["1e-6s", "1E3 ns", ".001ms", "1.us", "1\u{3bc}s", "1\u{b5}s", "+1.0e+0us"];
        assert_eq!(spellings.map(parse_time), [1000; 7].map(Ok));
        assert_eq!([".1s", "1m30s"].map(parse_time), [100_000_000, 90_000_000_000].map(Ok));
        assert!(
            ["1e3", "-1e-6s", "1e99s", "infs", "nan s", ".s", "1e-6x"].iter().all(|text| parse_time(text).is_err())
        );
    }

    #[test]
    fn rank_ranges_include_both_ends() {
        assert_eq!(["0-3", " 8"].map(parse_ranks), [Ok(0..4), Ok(8..9)]);
        assert!(["3-0", "-1", "4294967295"].iter().all(|text| parse_ranks(text).is_err()));
    }

    #[test]
    fn times_show_four_digits() {
        assert_eq!([999, 1000, 12_345_678, 5_000_000_000_000].map(time), ["999 ns", "1.000 us", "12.35 ms", "5000 s"]);
    }
}
