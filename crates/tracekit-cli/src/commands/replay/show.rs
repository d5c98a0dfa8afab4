//! The readable output.

use std::io::{self, Write};

use tracekit::{Limit, Network, Replay, ScalingStudy};

use super::Single;
use crate::output::{more_rows, printable, table, table_of};
use crate::units::{count, share, size, time};

fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

fn indented(name: &str, depth: usize) -> String {
    format!("{}{name}", "  ".repeat(depth))
}

pub(super) fn runtimes(result: &Single, network: &Network, out: &mut dyn Write) -> io::Result<()> {
    let Replay { measured_ns, simulated_ns, ideal_ns, .. } = result.replay;
    if measured_ns == 0 {
        return Ok(());
    }
    let mut runtimes = vec![("measured", measured_ns), ("on an ideal network", ideal_ns)];
    if result.sweep.is_empty() {
        if !network.clone().unchanged().is_ideal() {
            runtimes.push(("on the described machine", result.unchanged_ns.unwrap_or(simulated_ns)));
        }
        if result.unchanged_ns.is_some() {
            runtimes.push(("  and with the changes", simulated_ns));
        }
    }
    let rows = runtimes.into_iter().map(|(label, ns)| [label.to_owned(), time(ns), share(ns, measured_ns)]);
    table(out, ["<run", "time", "of measured"], rows)?;
    if result.sweep.is_empty() {
        return Ok(());
    }
    let rows = result.sweep.iter().map(|point| {
        let rate = point.bytes_per_second;
        let bandwidth = if rate.is_finite() { format!("{}/s", size(rate as u64)) } else { "infinite".to_owned() };
        [time(point.latency_ns), bandwidth, time(point.simulated_ns), share(point.simulated_ns, measured_ns)]
    });
    writeln!(out)?;
    table(out, ["latency", "bandwidth", "time", "of measured"], rows)
}

pub(super) fn efficiencies(result: &Single, network: &Network, out: &mut dyn Write) -> io::Result<()> {
    let replay = &result.replay;
    let factors = replay.factors();
    if factors.is_empty() {
        return Ok(());
    }
    let rows = factors.iter().map(|factor| [indented(factor.name, factor.depth), percent(factor.value)]);
    writeln!(out)?;
    table(out, ["<efficiency of the measured run", ""], rows)?;

    if result.sweep.is_empty() && !network.is_ideal() {
        let predicted = replay.predicted;
        let mut rows = vec![("parallel", predicted.parallel), ("  load balance", predicted.load_balance)];
        // With threads or GPUs, these would hold more than what the network costs.
        if replay.communicates && replay.efficiency.mpi.is_none() {
            rows.push(("  communication", predicted.communication));
            rows.push(("    serialisation", predicted.serialisation));
            rows.push(("    transfer", predicted.transfer));
        }
        let rows = rows.into_iter().map(|(label, value)| [label.to_owned(), percent(value)]);
        writeln!(out)?;
        table(out, ["<efficiency of the predicted run", ""], rows)?;
    }
    activities(replay, out)
}

/// The tree says it all for a run that only computes and communicates.
fn activities(replay: &Replay, out: &mut dyn Write) -> io::Result<()> {
    let total_ns = replay.threads.saturating_mul(replay.measured_ns);
    let is_plain = |name| matches!(name, "computing" | "mpi" | "idle");
    if replay.activities.iter().all(|activity| is_plain(activity.name) || activity.time_ns < total_ns / 100) {
        return Ok(());
    }
    let shown = replay.activities.iter().filter(|activity| activity.time_ns > total_ns / 2000);
    let rows = shown.map(|activity| [activity.name.to_owned(), share(activity.time_ns, total_ns)]);
    writeln!(out)?;
    table(out, ["<time of the CPU threads", ""], rows)
}

pub(super) fn regions(replay: &Replay, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let Some(regions) = &replay.regions else { return Ok(()) };
    writeln!(out)?;
    if regions.is_empty() {
        return writeln!(out, "The trace has none of the program's own regions.");
    }
    let has_ipc = regions.iter().any(|region| region.ipc.is_some());
    let mut headings = vec!["time", "of run", "parallel", "load balance", "communication"];
    headings.extend(has_ipc.then_some("IPC"));
    headings.push("<region");
    let rows = regions.iter().take(top).map(|region| {
        let mut row = vec![time(region.time_ns), share(region.time_ns, replay.measured_ns)];
        row.extend([region.parallel, region.load_balance, region.communication].map(percent));
        row.extend(has_ipc.then(|| or_dash(region.ipc, two_decimals)));
        row.push(region.name.clone());
        row
    });
    table_of(out, &headings, rows)?;
    more_rows(out, regions.len(), top, "regions")
}

pub(super) fn verdict(replay: &Replay, startup_excluded: bool, out: &mut dyn Write) -> io::Result<()> {
    if replay.measured_ns > 0 {
        writeln!(out)?;
    }
    if let Some((ipc, frequency_hz)) = replay.ipc.zip(replay.frequency_hz) {
        writeln!(out, "Useful computation runs {ipc:.2} instructions a cycle, at {}.", gigahertz(frequency_hz))?;
    }
    if replay.startup_share >= 0.001 && !startup_excluded {
        let share = percent(replay.startup_share);
        match replay.limit {
            Limit::StartUp => return writeln!(out, "{}\n--exclude-startup leaves the start-up out.", replay.verdict),
            _ => writeln!(
                out,
                "Start-up (MPI_Init and MPI_Finalize) is {share} of the run; --exclude-startup leaves it out."
            )?,
        }
    }
    writeln!(out, "{}", replay.verdict)
}

pub(super) fn gain(result: &Single, out: &mut dyn Write) -> io::Result<()> {
    let Some(unchanged_ns) = result.unchanged_ns.filter(|&ns| ns > 0 && result.sweep.is_empty()) else { return Ok(()) };
    let changed_ns = result.replay.simulated_ns;
    let difference = share(changed_ns.abs_diff(unchanged_ns), unchanged_ns);
    let direction = if changed_ns > unchanged_ns { "longer" } else { "shorter" };
    writeln!(out, "On the same machine, the changes would make the run {difference} {direction}.")
}

pub(super) fn written(file: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\nwrote {}", printable(file))
}

pub(super) fn study(study: &ScalingStudy, network: &Network, out: &mut dyn Write) -> io::Result<()> {
    let has_counters = study.runs.iter().any(|run| run.ipc.is_some());
    let simulated = if network.is_ideal() { "ideal network" } else { "predicted" };
    let mut headings = vec!["threads", "ranks", "measured", "speedup", simulated];
    if has_counters {
        headings.extend(["IPC", "frequency"]);
    }
    headings.extend(["<limit", "<trace"]);
    let rows = study.runs.iter().map(|run| {
        let mut row = vec![count(run.threads), count(run.processes as u64), time(run.measured_ns)];
        row.push(or_dash((run.measured_ns > 0).then_some(run.scalability.speedup), two_decimals));
        row.push(time(run.simulated_ns));
        if has_counters {
            row.extend([or_dash(run.ipc, two_decimals), or_dash(run.frequency_hz, gigahertz)]);
        }
        row.extend([run.limit.name().to_owned(), run.trace.clone()]);
        row
    });
    table_of(out, &headings, rows)?;

    let threads: Vec<_> = study.runs.iter().map(|run| count(run.threads)).collect();
    let mut headings = vec!["<efficiency, by threads"];
    headings.extend(threads.iter().map(String::as_str));
    let rows = study.factors().into_iter().map(|factor| {
        let mut row = vec![indented(factor.name, factor.depth)];
        row.extend(factor.values.into_iter().map(|value| or_dash(value, percent)));
        row
    });
    writeln!(out)?;
    table_of(out, &headings, rows)?;
    writeln!(out, "\n{}", study.verdict)
}

fn or_dash(value: Option<f64>, show: fn(f64) -> String) -> String {
    value.map_or_else(|| "-".to_owned(), show)
}

fn two_decimals(value: f64) -> String {
    format!("{value:.2}")
}

fn gigahertz(hertz: f64) -> String {
    format!("{:.2} GHz", hertz / 1e9)
}
