mod as_csv;
pub(crate) mod network;
mod show;
mod what_if;

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use tracekit::{Finding, Format, Network, Replay, ReplayOptions, SaveOptions, Scaling, ScalingStudy, Trace};

use self::network::NetworkFlags;
use self::what_if::WhatIfFlags;
use crate::failure::{Failure, Result};
use crate::flags::Common;
use crate::units;

/// Simulate the run on an ideal or a described network, and give its POP efficiencies
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracekit replay app.otf2 --ideal-network -o ideal.prv
  tracekit replay app.prv --config machine.cfg
  tracekit replay app.otf2 --latency 1us,5us,25us --bandwidth 1GiB/s,10GiB/s
  tracekit replay app.otf2 --by-region --iterations all
  tracekit replay app.otf2 --speed-up forces=2 --balance solve
  tracekit replay app-16.prv app-32.prv app-64.prv --exclude-startup")]
pub(crate) struct Args {
    /// Any file of the trace, or its folder; several traces give a scaling table
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
    /// Messages of this size or more wait for their receive to be posted
    #[arg(long, value_name = "SIZE", value_parser = parse_eager_limit)]
    #[arg(default_value_t = ReplayOptions::DEFAULT_EAGER_LIMIT)]
    eager_limit: u64,
    /// Also give the efficiencies inside each region
    #[arg(long)]
    by_region: bool,
    /// How many regions the readable table shows
    #[arg(long, value_name = "N", default_value_t = 20, requires = "by_region")]
    top: usize,
    /// Print the regions, the sweep or else the scaling table as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// With several traces: whether the problem stays the same, or grows with the threads
    #[arg(long, value_parser = scalings(), default_value = "strong")]
    scaling: Scaling,
    /// Write the predicted trace, in the format that the extension names
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace existing output
    #[arg(long, requires = "output")]
    force: bool,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    what_if: WhatIfFlags,
}

/// As in Dimemas, `32k` is 32 KiB.
fn parse_eager_limit(text: &str) -> Result<u64, String> {
    let binary = if text.trim().ends_with(['k', 'm', 'g', 'K', 'M', 'G']) { "iB" } else { "" };
    units::parse_size(&format!("{}{binary}", text.trim())).map(|bytes| bytes as u64)
}

pub(super) fn scalings() -> impl TypedValueParser<Value = Scaling> {
    PossibleValuesParser::new(["strong", "weak"])
        .map(|name| if name == "weak" { Scaling::Weak } else { Scaling::Strong })
}

/// The results for one trace. In a sweep, `replay` is that of the first network.
#[derive(Serialize)]
struct Single {
    #[serde(flatten)]
    replay: Replay,
    /// If regions are changed, the runtime on the same machine without that.
    #[serde(skip_serializing_if = "Option::is_none")]
    unchanged_ns: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sweep: Vec<SweepPoint>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<String>,
}

#[derive(Serialize)]
struct SweepPoint {
    latency_ns: u64,
    /// Null in JSON if it is infinite.
    bytes_per_second: f64,
    simulated_ns: u64,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let networks = self.network.sweep(self.what_if.apply(self.network.base()?)?);
        let usage = |problem: &str| Err(Failure::Usage(problem.to_owned()));
        match (&self.traces[..], &networks[..], &self.output) {
            (_, _, Some(output)) if Format::of_output(output).is_none() => {
                usage("the output's extension names no format; use one such as .prv, .otf2 or .pftrace")
            }
            ([_, _, ..], _, Some(_)) | (_, [_, _, ..], Some(_)) => usage("-o needs one trace and one network"),
            ([_, _, ..], _, _) if self.by_region => usage("--by-region needs one trace"),
            ([trace], _, _) => self.replay_one(trace, &networks),
            (_, [network], _) => self.compare(network),
            _ => usage("a list of latencies or bandwidths needs one trace"),
        }
    }

    fn options(&self) -> ReplayOptions {
        ReplayOptions::default().eager_limit(self.eager_limit).by_region(self.by_region)
    }

    fn replay_one(&self, path: &Path, networks: &[Network]) -> Result {
        let result =
            self.common.with_opener(self.output.as_deref(), |opener| self.simulate(&opener.open(path)?, networks))?;
        self.common.print(&result, &result.replay.findings, |out| {
            if self.csv {
                return as_csv::single(&result, &path.display().to_string(), out);
            }
            show::runtimes(&result, &networks[0], out)?;
            show::efficiencies(&result, &networks[0], out)?;
            show::regions(&result.replay, self.top, out)?;
            show::verdict(&result.replay, self.common.exclude_startup, out)?;
            show::gain(&result, out)?;
            result.files.first().filter(|_| !self.common.quiet).map_or(Ok(()), |file| show::written(file, out))
        })
    }

    fn simulate(&self, trace: &Trace, networks: &[Network]) -> Result<Single> {
        // The gain of a change shows against the same machine without it.
        let unchanged = Some(networks[0].clone().unchanged()).filter(|unchanged| *unchanged != networks[0]);
        let all: Vec<_> = networks.iter().cloned().chain(unchanged).collect();
        let (mut replays, saved) = match &self.output {
            None => (trace.sweep(&all, &self.options())?, None),
            Some(output) => {
                keep_apart(output, trace)?;
                let replayer = trace.replayer(&self.options())?;
                let replays = replayer.sweep(&all)?;
                let saved = replayer.predict(&networks[0])?.save_with(output, &SaveOptions::new().force(self.force))?;
                (replays, Some(saved))
            }
        };

        let points = networks.iter().zip(&replays).map(|(network, replay)| SweepPoint {
            latency_ns: network.inter_node_latency().as_nanos() as u64,
            bytes_per_second: network.inter_node_bandwidth(),
            simulated_ns: replay.simulated_ns,
        });
        let sweep = if networks.len() > 1 { points.collect() } else { Vec::new() };
        let unchanged_ns = replays.get(networks.len()).map(|replay| replay.simulated_ns);
        let mut result = Single { replay: replays.swap_remove(0), unchanged_ns, sweep, files: Vec::new() };
        if let Some(saved) = saved {
            result.files = saved.files.iter().map(|file| file.display().to_string()).collect();
            let findings = &mut result.replay.findings;
            let of_writing = Vec::from_iter(saved.findings.into_iter().filter(|saved| !findings.contains(saved)));
            findings.extend(of_writing);
        }
        Ok(result)
    }

    fn compare(&self, network: &Network) -> Result {
        let replays = self.common.with_opener(None, |opener| {
            let mut replays = Vec::new();
            for path in &self.traces {
                let replay = opener.open(path)?.sweep(std::slice::from_ref(network), &self.options())?.swap_remove(0);
                replays.push((path.display().to_string(), replay));
            }
            Ok(replays)
        })?;
        let study = ScalingStudy::new(replays, self.scaling);
        self.common.print(&study, &named_findings(&study), |out| {
            if self.csv { as_csv::study(&study, out) } else { show::study(&study, network, out) }
        })
    }
}

/// Every run's findings, each with its trace's name.
fn named_findings(study: &ScalingStudy) -> Vec<Finding> {
    let mut findings = Vec::new();
    for run in &study.runs {
        for mut finding in run.findings.iter().cloned() {
            finding.message = format!("{}: {}", run.trace, finding.message);
            findings.push(finding);
        }
    }
    findings
}

/// A predicted trace has no files of its own for saving to protect, and its companions share its name.
fn keep_apart(output: &Path, trace: &Trace) -> Result {
    let resolve = |path: &Path| {
        let absolute = path.canonicalize().or_else(|_| std::path::absolute(path)).ok()?;
        Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?))
    };
    let name = |path: &Path| {
        let is_compressed = path.extension().is_some_and(|last| last.eq_ignore_ascii_case("gz"));
        if is_compressed { path.with_extension("").with_extension("") } else { path.with_extension("") }
    };
    if let Some((input, resolved)) = trace.path().and_then(resolve).zip(resolve(output))
        && (input.starts_with(&resolved)
            || name(&input) == name(&resolved) && Format::of_output(output) == trace.info()?.format)
    {
        return Err(Failure::Usage(format!("{} would replace files of the measured trace", output.display())));
    }
    Ok(())
}
