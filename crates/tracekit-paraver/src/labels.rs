//! Extrae's conventions for the labels of threads, functions and source lines.

use tracekit_core::LocationKind;

/// How the label of a GPU stream begins.
const GPU_PREFIXES: [&str; 4] = ["GPU", "CUDA", "HIP", "OpenCL"];
pub(crate) const METRIC_PREFIX: &str = "METRIC";

fn begins_with(label: &str, prefix: &str) -> bool {
    label.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// The name and kind of the location with that label in the `.row`.
pub(crate) fn location(label: &str) -> (&str, LocationKind) {
    // As in `THREAD 1.1.2 (METRIC power)`.
    let in_brackets = label.strip_prefix("THREAD ").and_then(|rest| rest.split_once(" (")?.1.strip_suffix(')'));
    let name = in_brackets.filter(|name| name.starts_with(METRIC_PREFIX)).unwrap_or(label);
    if begins_with(name, METRIC_PREFIX) {
        (name, LocationKind::Metric)
    } else if GPU_PREFIXES.iter().any(|prefix| begins_with(name, prefix)) {
        (name, LocationKind::Gpu)
    } else {
        (name, LocationKind::Thread)
    }
}

/// Whether it is the label of a stream as Extrae or nsys2prv writes it.
pub(crate) fn is_of_stream(label: &str) -> bool {
    let has_place = device_number(label).is_some() || device_id(label).is_some() || label.starts_with("OpenCL-");
    has_place && location(label).1 == LocationKind::Gpu
}

/// The device's number as it is written in `CUDA-D1.S2-host`.
pub(crate) fn device_number(label: &str) -> Option<u32> {
    label.split_once("-D")?.1.split_once(".S")?.0.parse().ok()
}

/// The device's id in `GPU_uuid.2`.
pub(crate) fn device_id(label: &str) -> Option<&str> {
    Some(label.strip_prefix("GPU_")?.rsplit_once('.')?.0)
}

/// Extrae labels a long name `short..name [full name]`.
pub(crate) fn in_full(label: &str) -> &str {
    match label.split_once(" [") {
        Some((short, rest)) if short.contains("..") => rest.strip_suffix(']').unwrap_or(label),
        _ => label,
    }
}

/// The file and line in `15 (file.c, program)`. Extrae gives line 0 to what it could not resolve.
pub(crate) fn source(label: &str) -> Option<(&str, u32)> {
    let (line, rest) = in_full(label).split_once(" (")?;
    let place = rest.strip_suffix(')')?;
    let file = place.split_once(", ").map_or(place, |(file, _)| file);
    Some((file, line.parse().ok().filter(|&line| line > 0)?))
}

/// The inverse of [`source`].
pub(crate) fn of_source((file, line): &(String, u32)) -> String {
    format!("{line} ({file})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_lines_are_read_in_each_form() {
        assert_eq!(source("32 (common.h, io)"), Some(("common.h", 32)));
        assert_eq!(source("7 (bou..ry.F90) [7 (boundary.F90, epoch3d)]"), Some(("boundary.F90", 7)));
        assert_eq!([source("0 (Unresolved)"), source("End")], [None, None]);
    }
}
