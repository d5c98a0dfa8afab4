//! Generates workloads, and times tracekit on one thread, on all, and beside whichever peers are on PATH.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::Parser;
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
    Job { name: "OTF2 to Paraver", workload: OTF2, ours: ("convert", "-o out/x.prv"), peers: LIBOTF2 },
    Job { name: "OTF2 to .prv.gz", workload: OTF2, ours: ("convert", "-o out/x.prv.gz"), peers: &[] },
    Job { name: "OTF2 to Parquet", workload: OTF2, ours: ("convert", "-o out/x.parquet"), peers: LIBOTF2 },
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
        let time = |command: &str| median(args.runs, || measure(command, &tracekit, folder));
        let (all, one) = (time(&ours)?, time(&format!("{ours} --threads 1"))?);
        let mut peers = Vec::new();
        for (programs, command) in job.peers {
            peers.push(match programs.iter().find(|program| !is_on_path(program)) {
                Some(missing) => format!("no {missing} on PATH"),
                None => {
                    let Measure { seconds, mebibytes } = time(command)?;
                    format!(
                        "{}: {seconds:.2} s, {mebibytes:.0} MiB ({:.1}x)",
                        programs.join(" + "),
                        seconds / all.seconds
                    )
                }
            });
        }
        let speed_up = one.seconds / all.seconds;
        // Karp and Flatt's measure, which also counts whatever else keeps threads from scaling.
        let serial = ((cores / speed_up - 1.0) / (cores - 1.0)).max(0.0) * 100.0;
        let (Measure { seconds, mebibytes }, peers) = (all, peers.join("; "));
        println!("| {} | {seconds:.2} s | {mebibytes:.0} MiB | {speed_up:.2}x | {serial:.0}% | {peers} |", job.name);
    }
    Ok(())
}

fn is_on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

fn median(runs: u32, measure: impl Fn() -> Result<Measure>) -> Result<Measure> {
    let mut measures = (0..runs).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    measures.sort_by(|first, second| first.seconds.total_cmp(&second.seconds));
    Ok(measures[measures.len() / 2])
}

fn measure(command: &str, tracekit: &Path, folder: &Path) -> Result<Measure> {
    Command::new("sh").args(["-c", "rm -rf out && mkdir out && sync"]).current_dir(folder).status()?;
    let mut timed = Command::new("time");
    timed.args(["-f", "%M", "-o", "peak", "sh", "-c", command]).env("TRACEKIT", tracekit).current_dir(folder);
    let begin = Instant::now();
    let output = timed.output().map_err(|error| format!("cannot run GNU time: {error}"))?;
    let seconds = begin.elapsed().as_secs_f64();
    if !output.status.success() {
        return Err(format!("{command} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(Measure { seconds, mebibytes: fs::read_to_string(folder.join("peak"))?.trim().parse::<f64>()? / 1024.0 })
}
