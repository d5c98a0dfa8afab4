//! Generates workloads, and times tracekit on one thread, on all, and beside whichever peers are on PATH.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::Parser;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use tracekit_benches::Halo;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Times tracekit beside the peers on PATH, and prints a Markdown table. Needs GNU time.
#[derive(Parser)]
struct Args {
    /// The tracekit binary to time
    #[arg(default_value = "target/release/tracekit")]
    tracekit: PathBuf,
    /// Run only the jobs whose name contains this
    #[arg(long, default_value = "")]
    only: String,
    /// Runs of each command; the median counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Multiplies the length of every workload
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
}

struct Job {
    name: &'static str,
    /// The trace's file name, and its content.
    workload: (&'static str, Halo),
    /// tracekit's command, and what follows the trace.
    ours: (&'static str, &'static str),
    /// The programs that a peer needs, and its shell command.
    peers: &'static [(&'static [&'static str], &'static str)],
}

const fn halo(ranks: u32, steps: u64) -> Halo {
    Halo { ranks, steps, counters: false }
}

const OTF2: (&str, Halo) = ("halo.otf2", halo(64, 13_021));
const ONE_LOCATION: (&str, Halo) = ("one.otf2", halo(1, 833_344));
const PARAVER: (&str, Halo) = ("small.prv", halo(8, 16_000));
const COUNTERS: (&str, Halo) = ("counters.prv", Halo { ranks: 16, steps: 7000, counters: true });
const TAU: (&str, Halo) = ("halo.tau", halo(64, 7000));
const STF: (&str, Halo) = ("halo.stf", halo(64, 13_021));

const LIBOTF2: &[(&[&str], &str)] = &[(&["otf2-print"], "otf2-print --silent halo.otf2")];
const PARAMEDIR: &[(&[&str], &str)] = &[(&["paramedir"], "paramedir counters.prv states.cfg out/states")];
const SIMULATORS: &[(&[&str], &str)] = &[
    (&["clocktalk"], "clocktalk small.prv"),
    (&["prv2dim", "Dimemas"], "prv2dim small.prv out/x.dim && Dimemas -S 32k --dim out/x.dim ideal.cfg"),
];
const TAU_TOOLS: &[(&[&str], &str)] = &[(
    &["tau_merge", "tau2otf2"],
    "cd halo.tau && tau_merge -m ../out/m.edf -e $(ls -v events.*.edf) $(ls -v tautrace.*.trc) ../out/m.trc \
     && cd ../out && tau2otf2 m.trc m.edf x",
)];

const JOBS: &[Job] = &[
    Job { name: "OTF2 profile", workload: OTF2, ours: ("profile", ""), peers: LIBOTF2 },
    Job { name: "OTF2 profile, last 1%", workload: OTF2, ours: ("profile", "--start 1289ms"), peers: &[] },
    Job {
        name: "OTF2 to Paraver, last 1%",
        workload: OTF2,
        ours: ("convert", "--start 1289ms -o out/x.prv"),
        peers: &[],
    },
    Job { name: "OTF2 to Paraver", workload: OTF2, ours: ("convert", "-o out/x.prv"), peers: LIBOTF2 },
    Job { name: "OTF2 to .prv.gz", workload: OTF2, ours: ("convert", "-o out/x.prv.gz"), peers: &[] },
    Job { name: "OTF2 to Parquet", workload: OTF2, ours: ("convert", "-o out/x.parquet"), peers: LIBOTF2 },
    Job { name: "OTF2 to Perfetto", workload: OTF2, ours: ("convert", "-o out/x.pftrace"), peers: &[] },
    Job { name: "OTF2 waits", workload: OTF2, ours: ("waits", ""), peers: LIBOTF2 },
    Job { name: "OTF2 replay", workload: OTF2, ours: ("replay", "--ideal-network"), peers: LIBOTF2 },
    Job { name: "OTF2 report", workload: OTF2, ours: ("report", "-o out/x.html"), peers: &[] },
    Job { name: "One location, profile", workload: ONE_LOCATION, ours: ("profile", ""), peers: &[] },
    Job { name: "One location to Paraver", workload: ONE_LOCATION, ours: ("convert", "-o out/x.prv"), peers: &[] },
    Job { name: "One location to Parquet", workload: ONE_LOCATION, ours: ("convert", "-o out/x.parquet"), peers: &[] },
    Job { name: "One location, replay", workload: ONE_LOCATION, ours: ("replay", "--ideal-network"), peers: &[] },
    Job { name: "Paraver profile", workload: COUNTERS, ours: ("profile", ""), peers: PARAMEDIR },
    Job { name: "Paraver replay", workload: PARAVER, ours: ("replay", "--ideal-network"), peers: SIMULATORS },
    Job { name: "Paraver to OTF2", workload: COUNTERS, ours: ("convert", "-o out/x.otf2"), peers: &[] },
    Job { name: "TAU to OTF2", workload: TAU, ours: ("convert", "-o out/x.otf2"), peers: TAU_TOOLS },
    Job { name: "STF to Paraver", workload: STF, ours: ("convert", "-o out/x.prv"), peers: &[] },
];

#[derive(Clone, Copy)]
struct Measure {
    seconds: f64,
    cpu_seconds: f64,
    mebibytes: f64,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let (tracekit, folder) = (args.tracekit.canonicalize()?, tempfile::tempdir()?);
    let (folder, cores) = (folder.path(), std::thread::available_parallelism()?.get() as f64);
    fs::write(folder.join("states.cfg"), include_str!("../states.cfg"))?;
    let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata/paraver/extrae-halo");
    for name in ["ideal.cfg", "collectives.txt"] {
        fs::copy(recorded.join(name), folder.join(name))?;
    }
    println!(
        "| Job | Time | Peak memory | Speed-up over one thread | Serial fraction | Peers |\n|---|--:|--:|--:|--:|---|"
    );
    for job in JOBS.iter().filter(|job| job.name.contains(&args.only)) {
        let (input, halo) = job.workload;
        if !folder.join(input).exists() {
            Halo { steps: (halo.steps as f64 * args.scale) as u64, ..halo }.trace()?.save(folder.join(input))?;
        }
        let ours = format!("\"$TRACEKIT\" {} {input} {}", job.ours.0, job.ours.1);
        let (present, absent): (Vec<_>, Vec<_>) =
            job.peers.iter().copied().partition(|(programs, _)| programs.iter().all(|program| is_on_path(program)));
        let mut commands = vec![ours.clone(), format!("{ours} --threads 1")];
        commands.extend(present.iter().map(|(_, command)| (*command).to_owned()));
        // In turns, so that a change in the machine's load affects all alike. The run that does not count keeps the
        // first from paying alone for memory that a virtual machine gave back to its host in the meantime.
        let round = |_| {
            measure(&ours, &tracekit, folder)?;
            commands.iter().map(|command| measure(command, &tracekit, folder)).collect()
        };
        let rounds: Vec<Vec<Measure>> = (0..args.runs).map(round).collect::<Result<_>>()?;
        let typical = |of: &dyn Fn(&[Measure]) -> f64| median(rounds.iter().map(|round| of(round)).collect());
        let times_as_long = |index: usize| typical(&|round| round[index].seconds / round[0].seconds);
        let describe =
            |index: usize| (typical(&|round| round[index].seconds), typical(&|round| round[index].mebibytes));

        let timed = present.iter().zip(2..).map(|((programs, _), index)| {
            let (seconds, mebibytes) = describe(index);
            format!("{}: {seconds:.2} s, {mebibytes:.0} MiB ({:.1}x)", programs.join(" + "), times_as_long(index))
        });
        let peers = timed.chain(absent.iter().map(|(programs, _)| format!("no {} on PATH", programs.join(" + "))));
        // By Amdahl's law, from how long cores stood idle. Unlike the speed-up, it does not count slower cores.
        let serial = typical(&|round| (cores * round[0].seconds / round[0].cpu_seconds - 1.0) / (cores - 1.0));
        let ((seconds, mebibytes), peers) = (describe(0), peers.collect::<Vec<_>>().join("; "));
        let (speed_up, serial) = (times_as_long(1), 100.0 * serial.max(0.0));
        println!("| {} | {seconds:.2} s | {mebibytes:.0} MiB | {speed_up:.2}x | {serial:.0}% | {peers} |", job.name);
    }
    Ok(())
}

fn is_on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Of every child so far.
fn cpu_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

fn measure(command: &str, tracekit: &Path, folder: &Path) -> Result<Measure> {
    Command::new("sh").args(["-c", "rm -rf out && mkdir out && sync"]).current_dir(folder).status()?;
    let mut timed = Command::new("time");
    timed.args(["-f", "%M", "-o", "peak", "sh", "-c", command]).env("TRACEKIT", tracekit).current_dir(folder);
    let (cpu_before, begin) = (cpu_seconds()?, Instant::now());
    let output = timed.output().map_err(|error| format!("cannot run GNU time: {error}"))?;
    let seconds = begin.elapsed().as_secs_f64();
    if !output.status.success() {
        return Err(format!("{command} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    let mebibytes = fs::read_to_string(folder.join("peak"))?.trim().parse::<f64>()? / 1024.0;
    Ok(Measure { seconds, cpu_seconds: cpu_seconds()? - cpu_before, mebibytes })
}
