//! Arranges rows by their call paths, and folds what is small.

use std::cmp::Reverse;

use crate::output::shortened;

/// A row of a table, or a line of a tree.
#[derive(Clone)]
pub(super) struct Row {
    pub(super) time_ns: u64,
    /// Empty on a line that sums others.
    pub(super) cells: Vec<String>,
    pub(super) label: String,
    pub(super) path: Vec<String>,
}

impl Row {
    fn sum_of(rows: &[Self], label: String) -> Self {
        Self { time_ns: time_of(rows), cells: Vec::new(), label, path: Vec::new() }
    }

    fn indented(self, depth: usize) -> Self {
        Self { label: format!("{}{}", "  ".repeat(depth), self.label), ..self }
    }
}

pub(super) fn time_of(rows: &[Row]) -> u64 {
    rows.iter().fold(0, |total, row| total.saturating_add(row.time_ns))
}

/// The longest first. A caller's line sums all below it, and what takes less than `least_ns` shares a line.
pub(super) fn lines(mut rows: Vec<Row>, least_ns: f64) -> Vec<Row> {
    rows.sort_by(|one, other| one.path.cmp(&other.path));
    let mut lines = Vec::new();
    add_level(&rows, 0, least_ns, &mut lines);
    lines
}

/// The rows' paths are equal up to `depth`. The library limits their length.
fn add_level(rows: &[Row], depth: usize, least_ns: f64, lines: &mut Vec<Row>) {
    let is_same_callee =
        |first: &Row, second: &Row| first.path.get(depth).is_some_and(|name| second.path.get(depth) == Some(name));
    let mut branches: Vec<_> = rows.chunk_by(is_same_callee).collect();
    branches.sort_by_key(|branch| Reverse(time_of(branch)));
    let (large, small) = branches.split_at(branches.partition_point(|branch| time_of(branch) as f64 >= least_ns));

    for &branch in large {
        if branch.iter().any(|row| row.path.len() > depth + 1) {
            lines.push(Row::sum_of(branch, shortened(&branch[0].path[depth])).indented(depth));
            add_level(branch, depth + 1, least_ns, lines);
        } else if depth > 0 && branch[0].path.len() == depth {
            lines.push(Row { label: "(itself)".to_owned(), ..branch[0].clone() }.indented(depth));
        } else {
            lines.extend(branch.iter().map(|row| row.clone().indented(depth)));
        }
    }
    if !small.is_empty() {
        lines.push(Row::sum_of(&small.concat(), format!("({} smaller)", small.len())).indented(depth));
    }
}
