//! Whatever the damage, a conversion gives a valid trace or an error.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use tracekit::{ErrorKind, Format, OpenOptions, Result, Severity, Trace};
use tracekit_testkit::{proptest_config, testdata};

const TRACE_FORMATS: [Format; 4] = [Format::Otf2, Format::Paraver, Format::Tau, Format::Stf];

#[derive(Clone, Debug)]
enum Damage {
    Remove,
    Cut(Index),
    /// From there to the end, as a crash leaves a file.
    ZeroTail(Index),
    Fill(Index, usize, u8),
    FlipBits(Vec<(Index, u8)>),
}

impl Damage {
    fn any() -> impl Strategy<Value = Self> {
        prop_oneof![
            1 => Just(Self::Remove),
            2 => any::<Index>().prop_map(Self::Cut),
            2 => any::<Index>().prop_map(Self::ZeroTail),
            2 => (any::<Index>(), 1..100_usize, select(&[0, 0xff])).prop_map(|(at, n, byte)| Self::Fill(at, n, byte)),
            5 => prop::collection::vec((any::<Index>(), 0..8_u8), 1..8).prop_map(Self::FlipBits),
        ]
    }

    fn apply(&self, file: &Path) {
        let mut bytes = fs::read(file).unwrap();
        let length = bytes.len();
        match self {
            Self::Remove => return fs::remove_file(file).unwrap(),
            Self::Cut(at) => bytes.truncate(at.index(length)),
            Self::ZeroTail(at) => bytes[at.index(length)..].fill(0),
            Self::Fill(at, count, byte) => {
                bytes.iter_mut().skip(at.index(length)).take(*count).for_each(|it| *it = *byte)
            }
            Self::FlipBits(bits) => bits.iter().for_each(|(at, bit)| *at.get_mut(&mut bytes) ^= 1 << bit),
        }
        fs::write(file, bytes).unwrap();
    }
}

/// Copies the trace's own files, and returns the copies in order.
fn copy_trace(from: &Path, to: &Path) -> Vec<PathBuf> {
    fs::create_dir_all(to).unwrap();
    let mut copies = Vec::new();
    for entry in from.read_dir().unwrap().map(|entry| entry.unwrap()) {
        let name = entry.file_name().into_string().unwrap();
        let is_foreign =
            name.starts_with("profile.") || [".json", ".cfg", ".txt"].iter().any(|end| name.ends_with(end));
        if entry.path().is_dir() {
            copies.extend(copy_trace(&entry.path(), &to.join(name)));
        } else if !is_foreign {
            fs::write(copies.push_mut(to.join(name)), fs::read(entry.path()).unwrap()).unwrap();
        }
    }
    copies.sort();
    copies
}

/// Asserts that the output is valid, if there is any.
fn convert(trace: &Path, salvage: bool, format: Format) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out").with_extension(format.extension());
    let saved = OpenOptions::new().salvage(salvage).open(trace).and_then(|trace| trace.save(&output));
    if let Err(error) = saved {
        assert_eq!(folder.path().read_dir().unwrap().count(), 0, "{error}");
        return Err(error);
    }
    let findings = Trace::open(&output).and_then(|written| written.check());
    let is_valid = findings.as_ref().is_ok_and(|all| all.iter().all(|finding| finding.severity != Severity::Error));
    assert!(is_valid, "to {format}, salvage {salvage}: {findings:?}");
    Ok(())
}

#[test]
fn a_copy_refuses_damage_or_salvages_it() {
    for (name, format) in [("damaged-tau", Format::Tau), ("damaged-stf", Format::Stf)] {
        let trace = testdata("small").join(name);
        assert_eq!(convert(&trace, false, format).unwrap_err().kind(), ErrorKind::Damaged, "{name}");
        convert(&trace, true, format).unwrap();
    }
}

proptest! {
    #![proptest_config(proptest_config(160))]

    #[test]
    fn damage_gives_valid_output_or_an_error(
        (name, own_format) in select(&[
            ("otf2/made-ring", Format::Otf2),
            ("otf2/scorep-omp-tasks", Format::Otf2),
            ("paraver/extrae-ibsend", Format::Paraver),
            ("paraver/extrae-omp-locks", Format::Paraver),
            ("tau/tau-counters", Format::Tau),
            ("tau/tau-ring-merged", Format::Tau),
            ("stf/from-made-ring", Format::Stf),
            ("stf/from-eztrace-split", Format::Stf),
        ]),
        file: Index,
        damage in Damage::any(),
        other_format in select(&TRACE_FORMATS),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let mut files = copy_trace(&testdata(name), folder.path());
        files.retain(|file| file.metadata().unwrap().len() > 0);
        damage.apply(file.get::<PathBuf>(&files));
        for (salvage, format) in [(false, own_format), (true, own_format), (true, other_format)] {
            // An error is one of the two right outcomes.
            let _ = convert(folder.path(), salvage, format);
        }
    }
}
