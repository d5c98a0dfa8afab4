//! The replay's tables as CSV. A cell is empty where a factor does not apply.

use std::io::{self, Write};

use tracekit::{RegionEfficiency, Scaling, ScalingRun, ScalingStudy};

use super::{Single, SweepPoint};
use crate::output::{csv, csv_text};

pub(super) fn single(result: &Single, trace: &str, out: &mut dyn Write) -> io::Result<()> {
    match &result.replay.regions {
        Some(rows) => regions(rows, out),
        None if !result.sweep.is_empty() => sweep(&result.sweep, out),
        None => study(&ScalingStudy::new(vec![(trace.to_owned(), result.replay.clone())], Scaling::Strong), out),
    }
}

fn number(value: Option<f64>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn regions(regions: &[RegionEfficiency], out: &mut dyn Write) -> io::Result<()> {
    let rows = regions.iter().map(|region| {
        [
            csv_text(&region.name),
            region.time_ns.to_string(),
            region.parallel.to_string(),
            region.load_balance.to_string(),
            region.communication.to_string(),
            number(region.ipc),
        ]
    });
    csv(out, ["name", "time_ns", "parallel", "load_balance", "communication", "ipc"], rows)
}

fn sweep(points: &[SweepPoint], out: &mut dyn Write) -> io::Result<()> {
    let rows = points.iter().map(|point| {
        [point.latency_ns.to_string(), point.bytes_per_second.to_string(), point.simulated_ns.to_string()]
    });
    csv(out, ["latency_ns", "bytes_per_second", "simulated_ns"], rows)
}

/// A heading, and the cell that a run has under it.
type Column = (&'static str, fn(&ScalingRun) -> String);

/// A factor of a run that has time to judge.
fn factor(run: &ScalingRun, value: f64) -> String {
    number(run.is_judged().then_some(value))
}

const STUDY: [Column; 35] = [
    ("trace", |run| csv_text(&run.trace)),
    ("processes", |run| run.processes.to_string()),
    ("threads", |run| run.threads.to_string()),
    ("measured_ns", |run| run.measured_ns.to_string()),
    ("simulated_ns", |run| run.simulated_ns.to_string()),
    ("limit", |run| run.limit.name().to_owned()),
    ("speedup", |run| factor(run, run.scalability.speedup)),
    ("global_efficiency", |run| factor(run, run.scalability.global_efficiency)),
    ("computation_scalability", |run| factor(run, run.scalability.computation_scalability)),
    ("ipc_scalability", |run| number(run.scalability.ipc_scalability)),
    ("instruction_scalability", |run| number(run.scalability.instruction_scalability)),
    ("frequency_scalability", |run| number(run.scalability.frequency_scalability)),
    ("ipc", |run| number(run.ipc)),
    ("frequency_hz", |run| number(run.frequency_hz)),
    ("parallel", |run| factor(run, run.efficiency.parallel)),
    ("load_balance", |run| factor(run, run.efficiency.load_balance)),
    ("communication", |run| factor(run, run.efficiency.communication)),
    ("serialisation", |run| factor(run, run.efficiency.serialisation)),
    ("transfer", |run| factor(run, run.efficiency.transfer)),
    ("mpi_parallel", |run| number(run.efficiency.mpi.map(|mpi| mpi.parallel))),
    ("mpi_load_balance", |run| number(run.efficiency.mpi.map(|mpi| mpi.load_balance))),
    ("mpi_communication", |run| number(run.efficiency.mpi.map(|mpi| mpi.communication))),
    ("mpi_serialisation", |run| number(run.efficiency.mpi.map(|mpi| mpi.serialisation))),
    ("mpi_transfer", |run| number(run.efficiency.mpi.map(|mpi| mpi.transfer))),
    ("threads_parallel", |run| number(run.efficiency.openmp.map(|quotients| quotients.parallel))),
    ("threads_serial", |run| number(run.efficiency.threads.map(|threads| threads.serial))),
    ("threads_balance", |run| number(run.efficiency.threads.map(|threads| threads.balance))),
    ("threads_scheduling", |run| number(run.efficiency.threads.map(|threads| threads.scheduling))),
    ("threads_barriers", |run| number(run.efficiency.threads.map(|threads| threads.barriers))),
    ("threads_synchronisation", |run| number(run.efficiency.threads.map(|threads| threads.synchronisation))),
    ("offload", |run| number(run.efficiency.offload)),
    ("device_parallel", |run| number(run.efficiency.device.map(|device| device.parallel))),
    ("device_load_balance", |run| number(run.efficiency.device.map(|device| device.load_balance))),
    ("device_communication", |run| number(run.efficiency.device.map(|device| device.communication))),
    ("device_orchestration", |run| number(run.efficiency.device.map(|device| device.orchestration))),
];

pub(super) fn study(study: &ScalingStudy, out: &mut dyn Write) -> io::Result<()> {
    let rows = study.runs.iter().map(|run| STUDY.map(|(_, cell)| cell(run)));
    csv(out, STUDY.map(|(heading, _)| heading), rows)
}
