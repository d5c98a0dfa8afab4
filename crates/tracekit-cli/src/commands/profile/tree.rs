//! The call tree, with what is small folded.

use std::io::{self, Write};

use tracekit::{PathProfile, Profile};

use super::show::{Sections, sum, thread_time};
use crate::output::{shortened, table_of, with_place};
use crate::units::{count, share, time};

/// Shows the paths that have at least `least_share` of the time in any path, or of the samples.
pub(super) fn show(profile: &Profile, least_share: f64, sections: &mut Sections<'_>) -> io::Result<()> {
    let (of_hosts, of_devices) = profile.paths.split_at(profile.paths.partition_point(|path| !path.on_device));
    if profile.paths.is_empty() {
        return writeln!(sections.next()?, "The trace has no call paths.");
    }
    if !of_hosts.is_empty() {
        let out = sections.next()?;
        thread_time(profile, time_in(of_hosts), out)?;
        Tree::new(of_hosts, profile.thread_ns, least_share).print(out)?;
    }
    if !of_devices.is_empty() {
        let out = sections.next()?;
        writeln!(out, "On the GPUs. Shares are of {}, the sum of all calls on streams.", time(time_in(of_devices)))?;
        Tree::new(of_devices, time_in(of_devices), least_share).print(out)?;
    }
    Ok(())
}

fn time_in(paths: &[PathProfile]) -> u64 {
    sum(paths.iter().map(|path| path.exclusive_ns))
}

/// One row: a path, or all the small callees of one.
struct Line {
    depth: usize,
    inclusive_ns: u64,
    samples: u64,
    exclusive: String,
    calls: String,
    label: String,
}

struct Tree {
    /// What shares are of, and the part of it that is in any path.
    total_ns: u64,
    in_paths_ns: u64,
    total_samples: u64,
    least_share: f64,
    lines: Vec<Line>,
    is_folded: bool,
}

impl Tree {
    /// `paths` are depth first.
    fn new(paths: &[PathProfile], total_ns: u64, least_share: f64) -> Self {
        let total_samples = sum(paths.iter().filter(|path| path.caller.is_none()).map(|path| path.samples));
        let mut tree = Self {
            total_ns,
            in_paths_ns: time_in(paths),
            total_samples,
            least_share,
            lines: Vec::new(),
            is_folded: false,
        };
        tree.add_siblings(paths, 1);
        tree
    }

    /// Adds the paths of that depth, each with those that follow it. The library limits the depth.
    fn add_siblings(&mut self, paths: &[PathProfile], depth: usize) {
        let mut small = Vec::new();
        for subtree in paths.chunk_by(|_, next| next.path.len() > depth) {
            let [path, callees @ ..] = subtree else { continue };
            if self.is_small(path) {
                small.push(path);
            } else {
                self.add_path(path, depth);
                self.add_siblings(callees, depth + 1);
            }
        }
        let label = match small[..] {
            [] => return,
            [only] => format!("({})", shortened(&only.region)),
            _ => format!("({} smaller)", small.len()),
        };
        self.is_folded = true;
        let inclusive_ns = sum(small.iter().map(|path| path.inclusive_ns));
        let samples = sum(small.iter().map(|path| path.samples));
        self.lines.push(Line { depth, inclusive_ns, samples, exclusive: String::new(), calls: String::new(), label });
    }

    fn is_small(&self, path: &PathProfile) -> bool {
        let is_below = |part: u64, whole: u64| (part as f64) < self.least_share * whole.max(1) as f64;
        is_below(path.inclusive_ns, self.in_paths_ns) && is_below(path.samples, self.total_samples)
    }

    fn add_path(&mut self, path: &PathProfile, depth: usize) {
        let label = with_place(&path.region, path.file.as_deref().zip(path.line));
        // Of a mere caller, the trace has neither calls nor time of its own.
        let if_entered = |cell| if path.calls > 0 || path.exclusive_ns > 0 { cell } else { String::new() };
        self.lines.push(Line {
            depth,
            inclusive_ns: path.inclusive_ns,
            samples: path.samples,
            exclusive: if_entered(time(path.exclusive_ns)),
            calls: if_entered(count(path.calls)),
            label,
        });
    }

    fn print(self, out: &mut dyn Write) -> io::Result<()> {
        let has_samples = self.total_samples > 0;
        let mut headings = vec!["inclusive", "share", "exclusive", "calls"];
        if has_samples {
            headings.push("samples");
        }
        headings.push("<call path");
        let rows = self.lines.into_iter().map(|line| {
            let mut row =
                vec![time(line.inclusive_ns), share(line.inclusive_ns, self.total_ns), line.exclusive, line.calls];
            if has_samples {
                row.push(count(line.samples));
            }
            row.push(format!("{}{}", "  ".repeat(line.depth - 1), line.label));
            row
        });
        table_of(out, &headings, rows)?;
        if self.is_folded {
            writeln!(out, "Rows in brackets are folded; --fold 0 shows every path.")?;
        }
        Ok(())
    }
}
