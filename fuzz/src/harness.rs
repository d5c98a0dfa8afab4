//! Replaces one file of a real trace with the fuzzer's input, and uses the trace through the public API.
//!
//! An input's first byte chooses the file, and the rest is its content. Errors are fine; a panic, a hang or a large
//! allocation is a find, and so is output that tracekit itself cannot read back.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;
use tracekit::{Format, Network, OpenOptions, ReplayOptions, SaveOptions, Selection, Severity, Trace};

/// A trace under `testdata/`, the name to save it under first (if any), and the files of it to replace.
type Subject = (&'static str, Option<&'static str>, &'static [&'static str]);

const RING: &str = "otf2/made-ring";
const ZOO: &str = "otf2/eztrace-zoo";
const INTERCOMM: &str = "paraver/extrae-intercomm";
const NONBLOCKING: &str = "paraver/extrae-nbcoll-waitall";
const IBSEND: &str = "paraver/extrae-ibsend";
const COUNTERS: &str = "tau/tau-counters";
const MERGED: &str = "tau/tau-threads-merged";
const GPUS: &str = "chrome/made-gpu";
const STF_FILES: &[&str] = &["x.stf", "x.stf.dcl", "x.stf.sts", "x.stf.msg", "x.stf.cop", "x.stf.f.0"];

/// Each target's name and subjects.
pub const TARGETS: &[(&str, &[Subject])] = &[
    ("otf2_anchor", &[(RING, None, &["traces.otf2"])]),
    (
        "otf2_definitions",
        &[
            (RING, None, &["traces.def", "traces/0.def"]),
            (ZOO, None, &["eztrace_log.def"]),
            (INTERCOMM, Some("x.otf2"), &["x.def"]),
        ],
    ),
    ("otf2_events", &[(ZOO, None, &["eztrace_log/0.evt"]), (NONBLOCKING, Some("x.otf2"), &["x/0.evt"])]),
    (
        "prv",
        &[
            (INTERCOMM, None, &["intercomm.prv"]),
            (IBSEND, None, &["ibsend.prv"]),
            (IBSEND, Some("x.prv.gz"), &["x.prv.gz"]),
        ],
    ),
    ("pcf", &[(INTERCOMM, None, &["intercomm.pcf"])]),
    ("row", &[(INTERCOMM, None, &["intercomm.row"])]),
    ("trc", &[(COUNTERS, None, &["tautrace.0.0.0.trc"]), (MERGED, None, &["tau.trc"])]),
    ("edf", &[(COUNTERS, None, &["events.0.edf"]), (MERGED, None, &["tau.edf"])]),
    ("stf", &[(RING, Some("x.stf"), STF_FILES)]),
    ("prot", &[(RING, Some("x.stf"), &["x.prot"])]),
    ("chrome", &[(GPUS, None, &["rank1.json"]), ("chrome/jax-pmap", None, &["localhost.trace.json.gz"])]),
    (
        "nsys",
        &[("nsys/nsys-annotated", None, &["annotated.sqlite"]), ("nsys/nsys-split", None, &["split_rank1.sqlite"])],
    ),
    ("dimemas_cfg", &[("paraver/extrae-ireduce", None, &["contention.cfg", "collectives.txt"])]),
    (
        "pipeline",
        &[
            (ZOO, None, &["eztrace_log/0.evt"]),
            (RING, None, &["traces/1.evt", "traces.def"]),
            (IBSEND, None, &["ibsend.prv"]),
            (NONBLOCKING, None, &["nbcoll-waitall.prv"]),
            (MERGED, None, &["tau.trc"]),
            (RING, Some("x.stf"), &["x.stf.msg", "x.stf.cop", "x.stf.f.0"]),
            (GPUS, None, &["rank1.json"]),
        ],
    ),
];

/// A file that inputs replace, in a private copy of its trace.
struct Victim {
    folder: PathBuf,
    file: PathBuf,
    original: Vec<u8>,
}

pub struct Harness {
    target: &'static str,
    victims: Vec<Victim>,
    scratch: TempDir,
}

impl Harness {
    pub fn new(target: &str) -> Self {
        let &(target, subjects) = TARGETS.iter().find(|known| known.0 == target).expect("a known target");
        let (scratch, mut victims) = (tempfile::tempdir().unwrap(), Vec::new());
        let mut ancestors = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
        let testdata = ancestors.find_map(|folder| folder.join("testdata").canonicalize().ok()).unwrap();
        for (index, &(trace, saved_as, files)) in subjects.iter().enumerate() {
            let (source, folder) = (testdata.join(trace), scratch.path().join(index.to_string()));
            match saved_as {
                Some(name) => drop(Trace::open(source).unwrap().save(folder.join(name)).unwrap()),
                None => copy_folder(&source, &folder),
            }
            victims.extend(files.iter().map(|name| folder.join(name)).map(|file| Victim {
                folder: folder.clone(),
                original: fs::read(&file).unwrap(),
                file,
            }));
        }
        Self { target, victims, scratch }
    }

    /// The inputs that leave each file as it is.
    pub fn seeds(&self) -> Vec<Vec<u8>> {
        self.victims.iter().zip(0..).map(|(victim, choice)| [&[choice], victim.original.as_slice()].concat()).collect()
    }

    pub fn run(&self, input: &[u8]) {
        let Some((&choice, content)) = input.split_first() else { return };
        let victim = &self.victims[usize::from(choice) % self.victims.len()];
        fs::write(&victim.file, content).unwrap();
        let options = OpenOptions::new().salvage(true);
        match (self.target, options.open(&victim.folder)) {
            ("prot", _) => {
                let alone = self.scratch.path().join("alone.prot");
                fs::write(&alone, content).unwrap();
                drop(options.open(alone).and_then(|trace| trace.info()));
            }
            ("dimemas_cfg", Ok(trace)) => {
                drop(
                    Network::from_dimemas_config(victim.folder.join("contention.cfg"))
                        .and_then(|net| trace.replay(&net)),
                );
            }
            // One changed byte can declare thousands of idle ranks, whose files would take all the fuzzer's time.
            (_, Ok(trace)) if trace.info().is_ok_and(|info| info.locations > 200) => drop(trace.profile()),
            ("pipeline", Ok(trace)) => self.convert_and_analyse(&trace),
            (_, Ok(trace)) => {
                drop((trace.check(), trace.profile()));
                if let Ok(Some(format)) = trace.info().map(|info| info.format) {
                    drop(self.save(&trace, format));
                }
            }
            (_, Err(_)) => {}
        }
        fs::write(&victim.file, &victim.original).unwrap();
    }

    fn convert_and_analyse(&self, trace: &Trace) {
        // A selection goes through the model, even into the trace's own format.
        let whole = trace.select(&Selection::new().start_ns(0));
        for format in [Format::Otf2, Format::Paraver, Format::Tau, Format::Stf] {
            let Ok(path) = self.save(&whole, format) else { continue };
            let findings = Trace::open(path).and_then(|written| written.check()).expect("readable output");
            assert!(findings.iter().all(|finding| finding.severity != Severity::Error), "{format}: {findings:?}");
        }
        drop(self.save(&trace.sync_clocks().select(&Selection::new().ranks(0..2).end_ns(5_000_000)), Format::Perfetto));
        let contended = Network::new(Duration::from_micros(2), 1e9).ranks_per_node(2).links(1).buses(1);
        drop(trace.replayer(&ReplayOptions::default()).and_then(|replayer| replayer.predict(&contended)?.profile()));
        drop(trace.report_with(self.scratch.path().join("out.html"), &tracekit::ReportOptions::new().force(true)));
    }

    fn save(&self, trace: &Trace, format: Format) -> tracekit::Result<PathBuf> {
        let path = self.scratch.path().join(format.name()).join("out").with_extension(format.extension());
        trace.save_with(&path, &SaveOptions::new().force(true)).map(|_| path)
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { fs::write(to, fs::read(from).unwrap()).unwrap() }
    }
}
