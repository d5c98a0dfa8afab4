//! The readable output.

use std::io::{self, Write};

use tracekit::{Efficiency, Network, Replay};

use super::{Series, Single};
use crate::output::{printable, table};
use crate::units::{count, share, size, time};

fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

pub(super) fn runtimes(result: &Single, network: &Network, out: &mut dyn Write) -> io::Result<()> {
    let Replay { measured_ns, simulated_ns, ideal_ns, .. } = result.replay;
    let mut runtimes = vec![("measured", measured_ns), ("on an ideal network", ideal_ns)];
    if result.sweep.is_empty() && !network.is_ideal() {
        runtimes.push(("on the described machine", simulated_ns));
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

pub(super) fn efficiencies(replay: &Replay, startup_excluded: bool, out: &mut dyn Write) -> io::Result<()> {
    let rows = tree(&replay.efficiency).into_iter().map(|(label, value)| [label.to_owned(), percent(value)]);
    writeln!(out)?;
    table(out, ["<efficiency of the measured run", ""], rows)?;
    writeln!(out)?;
    if replay.startup_share >= 0.001 && !startup_excluded {
        let share = percent(replay.startup_share);
        writeln!(out, "Start-up (MPI_Init and MPI_Finalize) is {share} of the run; --exclude-startup leaves it out.")?;
    }
    writeln!(out, "{}", replay.verdict)
}

/// Each factor is the product of those indented under it.
fn tree(efficiency: &Efficiency) -> Vec<(&'static str, f64)> {
    let Some((mpi, openmp)) = efficiency.mpi.zip(efficiency.openmp) else {
        return vec![
            ("parallel", efficiency.parallel),
            ("  load balance", efficiency.load_balance),
            ("  communication", efficiency.communication),
            ("    serialisation", efficiency.serialisation),
            ("    transfer", efficiency.transfer),
        ];
    };
    vec![
        ("parallel", efficiency.parallel),
        ("  MPI", mpi.parallel),
        ("    load balance", mpi.load_balance),
        ("    communication", mpi.communication),
        ("      serialisation", mpi.serialisation),
        ("      transfer", mpi.transfer),
        ("  OpenMP", openmp.parallel),
        ("    load balance", openmp.load_balance),
        ("    communication", openmp.communication),
    ]
}

pub(super) fn written(file: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\nwrote {}", printable(file))
}

pub(super) fn series(series: &Series, network: &Network, out: &mut dyn Write) -> io::Result<()> {
    let rows = series.runs.iter().map(|run| {
        let [measured, simulated] = [run.measured_ns, run.simulated_ns].map(time);
        let speedup = format!("{:.2}", run.scalability.speedup);
        [count(run.threads), count(run.processes as u64), measured, speedup, simulated, run.trace.clone()]
    });
    let simulated = if network.is_ideal() { "ideal network" } else { "described machine" };
    table(out, ["threads", "ranks", "measured", "speedup", simulated, "<trace"], rows)?;

    let rows = series.runs.iter().map(|run| {
        let Efficiency { parallel, load_balance, communication, serialisation, transfer, .. } = run.efficiency;
        [
            count(run.threads),
            percent(run.scalability.global_efficiency),
            percent(run.scalability.computation_scalability),
            percent(parallel),
            percent(load_balance),
            percent(communication),
            percent(serialisation),
            percent(transfer),
        ]
    });
    #[rustfmt::skip]
    let headings = [
        "threads", "global", "computation", "parallel", "load balance", "communication", "serialisation", "transfer",
    ];
    writeln!(out)?;
    table(out, headings, rows)
}
