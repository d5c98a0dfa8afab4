//! Changes one file of a trace as the fuzzer's input says, and uses the trace through the public API.
//!
//! An input's first byte chooses the file, its second the step, and the rest is the file's content. Errors are fine; a
//! panic, a hang or a large allocation is a find, and so is output that tracekit itself cannot read back.

#[path = "targets.rs"]
mod targets;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use targets::TARGETS;
use targets::{Form, Step, Target};
use tempfile::TempDir;
use tracekit::{
    Format, Network, OpenOptions, ProfileOptions, ReplayOptions, ReportOptions, Result, SaveOptions, Selection,
    Severity, Trace,
};

/// One changed byte can declare thousands of idle ranks, whose files would take all the fuzzer's time.
const MOST_LOCATIONS: u64 = 64;

/// A file that inputs change, in a private copy of its trace.
struct Victim {
    trace: PathBuf,
    file: PathBuf,
    original: Vec<u8>,
    is_patched: bool,
}

impl Victim {
    fn content(&self, input: &[u8]) -> Vec<u8> {
        if !self.is_patched {
            return input.to_vec();
        }
        let mut content = self.original.clone();
        for &[low, middle, high, byte] in input.as_chunks().0 {
            content[u32::from_le_bytes([low, middle, high, 0]) as usize % self.original.len()] = byte;
        }
        content
    }
}

pub struct Harness {
    target: &'static Target,
    victims: Vec<Victim>,
    scratch: TempDir,
}

impl Harness {
    pub fn new(name: &str) -> Self {
        let target = TARGETS.iter().find(|target| target.name == name).expect("a known target");
        let scratch = tempfile::tempdir().unwrap();
        let mut ancestors = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
        let testdata = ancestors.find_map(|folder| folder.join("testdata").canonicalize().ok()).unwrap();
        let mut victims = Vec::new();
        for &(source, form, files) in target.subjects {
            for name in files {
                // A copy for each file, so that no run has to undo the one before.
                let folder = scratch.path().join(victims.len().to_string());
                let trace = prepare(&testdata.join(source), form, &folder);
                let file = folder.join(name);
                victims.push(Victim {
                    trace,
                    original: fs::read(&file).unwrap(),
                    file,
                    is_patched: form == Form::Patched,
                });
            }
        }
        Self { target, victims, scratch }
    }

    /// For each file and step, the input that leaves the file as it is.
    pub fn seeds(&self) -> Vec<Vec<u8>> {
        let mut seeds = Vec::new();
        for (victim, file) in self.victims.iter().zip(0..) {
            let content = if victim.is_patched { &[] } else { victim.original.as_slice() };
            seeds.extend((0..self.target.steps.len() as u8).map(|step| [&[file, step], content].concat()));
        }
        seeds
    }

    pub fn run(&self, input: &[u8]) {
        let [file, step, content @ ..] = input else { return };
        let victim = &self.victims[usize::from(*file) % self.victims.len()];
        fs::write(&victim.file, victim.content(content)).unwrap();
        drop(self.take(self.target.steps[usize::from(*step) % self.target.steps.len()], victim));
    }

    fn take(&self, step: Step, victim: &Victim) -> Result<()> {
        let options = OpenOptions::new().salvage(true);
        let trace = options.open(match step {
            Step::InfoAlone => self.copy_alone(&victim.file),
            _ => victim.trace.clone(),
        })?;
        let info = trace.info()?;
        if info.locations > MOST_LOCATIONS {
            return Ok(());
        }
        match step {
            Step::InfoAlone => Ok(()),
            Step::Check => trace.check().map(drop),
            Step::Profile => trace.profile_with(&ProfileOptions::new().paths(true).counters(true)).map(drop),
            Step::Copy => info.format.map_or(Ok(()), |format| self.convert(&trace, format)),
            // A selection goes through the model, even into the trace's own format.
            Step::Convert(format) => self.convert(&trace.select(&Selection::new().start_ns(0)), format),
            Step::ConvertCut(format) => {
                let middle = info.duration_ns.unwrap_or(0) / 2;
                self.convert(&trace.sync_clocks().select(&Selection::new().ranks(0..1).start_ns(middle)), format)
            }
            Step::Waits => trace.waits_by_path().map(drop),
            Step::Iterations => trace.iterations().map(drop),
            Step::Replay => {
                let contended = Network::new(Duration::from_micros(2), 1e9).ranks_per_node(2).links(1).buses(1);
                trace.replayer(&ReplayOptions::default())?.predict(&contended)?.profile().map(drop)
            }
            Step::ReplayConfigured => {
                trace.replay(&Network::from_dimemas_config(victim.trace.join("contention.cfg"))?).map(drop)
            }
            Step::Report => {
                trace.report_with(self.scratch.path().join("out.html"), &ReportOptions::new().force(true)).map(drop)
            }
        }
    }

    fn copy_alone(&self, file: &Path) -> PathBuf {
        let copy = self.scratch.path().join(file.file_name().unwrap());
        // `fs::copy` can fail when libFuzzer's alarm interrupts it.
        fs::write(&copy, fs::read(file).unwrap()).unwrap();
        copy
    }

    fn convert(&self, trace: &Trace, format: Format) -> Result<()> {
        let folder = tempfile::tempdir_in(&self.scratch).unwrap();
        let path = folder.path().join("out").with_extension(format.extension());
        trace.save(&path)?;
        if matches!(format, Format::Otf2 | Format::Paraver | Format::Tau | Format::Stf) {
            let findings = Trace::open(path).and_then(|written| written.check()).expect("readable output");
            assert!(findings.iter().all(|finding| finding.severity != Severity::Error), "{format}: {findings:?}");
        }
        Ok(())
    }
}

/// Puts the trace into `folder`, and returns what to open.
fn prepare(source: &Path, form: Form, folder: &Path) -> PathBuf {
    let path = match form {
        Form::AsIs | Form::Patched => {
            copy_folder(source, folder);
            return folder.to_owned();
        }
        Form::Saved(name) => folder.join(name),
        Form::MergedTau => folder.join("x.tau"),
    };
    Trace::open(source).unwrap().save_with(&path, &SaveOptions::new().merged(form == Form::MergedTau)).unwrap();
    path
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(|entry| entry.unwrap()) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { fs::write(to, fs::read(from).unwrap()).unwrap() }
    }
}
