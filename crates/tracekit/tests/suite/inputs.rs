//! How traces are recognised, and what is said about files that are none.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use tracekit::{ErrorKind, Format, Network, SaveOptions, Severity, Trace};
use tracekit_testkit::testdata;

const CHROME: &str = r#"{"traceEvents":[{"ph":"X","name":"a","pid":1,"tid":1,"ts":0,"dur":1}]}"#;

fn format_of(path: &Path) -> Format {
    Trace::open(path).unwrap().info().unwrap().format.unwrap()
}

fn refusal(path: &Path) -> String {
    let error = Trace::open(path).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    error.message().to_owned()
}

fn copy_files(from: &Path, to: &Path) {
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}

#[test]
fn a_pipe_is_refused_without_being_opened() {
    for name in ["halo.prv", "halo.pcf", "halo.row"] {
        let folder = tempfile::tempdir().unwrap();
        copy_files(&testdata("paraver/extrae-halo"), folder.path());
        let pipe = folder.path().join(name);
        fs::remove_file(&pipe).unwrap();
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        for path in [&pipe, &folder.path().join("halo.prv"), folder.path()] {
            assert!(refusal(path).contains("a pipe"), "{name} through {}", path.display());
        }
    }
}

#[test]
fn packed_data_is_named_with_the_command_that_unpacks_it() {
    let tar = [&[b'x'; 257][..], b"ustar\x0000"].concat();
    let kinds: [(&[u8], &str, &str); 4] = [
        (b"\xfd7zXZ\0\0\x04\r", "xz data", "xz -d"),
        (b"BZh91AY&SY\r", "bzip2 data", "bzip2 -d"),
        (b"\x28\xb5\x2f\xfd\r", "zstd data", "zstd -d"),
        (&tar, "a tar archive", "tar -xf"),
    ];
    for (content, kind, command) in kinds {
        for name in ["x.prv", "x.prv.gz", "x.otf2", "x.json", "x.prv.packed"] {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join(name), content).unwrap();
            for message in [refusal(&folder.path().join(name)), refusal(folder.path())] {
                assert!(message.contains(kind) && message.contains(command), "{name}: {message}");
            }
        }
    }
}

#[test]
fn a_gzip_padded_with_zeros_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ring.prv.gz");
    Trace::open(testdata("otf2/made-ring")).unwrap().save(&path).unwrap();
    let expected = Trace::open(&path).unwrap().profile().unwrap();
    fs::write(&path, [fs::read(&path).unwrap(), vec![0; 10_240]].concat()).unwrap();
    assert_eq!(Trace::open(&path).unwrap().profile().unwrap(), expected);
}

#[test]
fn a_report_of_nsight_systems_gets_the_command_that_exports_it() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("run.nsys-rep"), "NVIDIA Tegra Profiler Report").unwrap();
    for path in [&folder.path().join("run.nsys-rep"), folder.path()] {
        assert!(refusal(path).contains("nsys export --type sqlite run.nsys-rep"));
    }
}

#[test]
fn chrome_json_is_told_by_its_content() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("trace.txt"), CHROME).unwrap();
    assert_eq!(format_of(&folder.path().join("trace.txt")), Format::Chrome);
}

#[test]
fn other_json_in_a_folder_confuses_no_format() {
    let traces = [
        ("paraver/extrae-halo", Format::Paraver),
        ("tau/tau-ring", Format::Tau),
        ("chrome/gloo-4-ranks", Format::Chrome),
        ("chrome/jax-pmap", Format::Chrome),
        #[cfg(feature = "nsys")]
        ("nsys/nsys-split", Format::Nsys),
    ];
    for (trace, format) in traces {
        let folder = tempfile::tempdir().unwrap();
        copy_files(&testdata(trace), folder.path());
        fs::write(folder.path().join("config.json"), r#"{"steps": 3}"#).unwrap();
        fs::write(folder.path().join("losses.json"), "[0.5, 0.25]").unwrap();
        if !matches!(format, Format::Chrome | Format::Nsys) {
            fs::write(folder.path().join("exported.json"), CHROME).unwrap();
        }
        let info = Trace::open(folder.path()).unwrap().info().unwrap();
        let processes = Trace::open(testdata(trace)).unwrap().info().unwrap().processes;
        assert_eq!((info.format, info.processes), (Some(format), processes));
    }
}

#[test]
fn a_format_that_is_only_read_is_refused_as_output() {
    let folder = tempfile::tempdir().unwrap();
    let trace = Trace::open(testdata("chrome/jax-pmap")).unwrap();
    let error = trace.save_with(folder.path().join("x.json"), &SaveOptions::new().format(Format::Chrome)).unwrap_err();
    assert_eq!(error.message(), "chrome can be read, but not written");
}

#[cfg(feature = "nsys")]
#[test]
fn an_export_is_told_by_its_content() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(testdata("nsys/nsys-halo/halo.sqlite"), folder.path().join("halo.db")).unwrap();
    assert_eq!([format_of(&folder.path().join("halo.db")), format_of(folder.path())], [Format::Nsys; 2]);
}

#[test]
fn every_command_and_writer_works_on_gpu_traces() {
    let traces = [
        "chrome/made-gpu",
        "chrome/gloo-4-ranks",
        #[cfg(feature = "nsys")]
        "nsys/nsys-annotated",
    ];
    for name in traces {
        let folder = tempfile::tempdir().unwrap();
        let trace = Trace::open(testdata(name)).unwrap();
        assert!(trace.check().unwrap().iter().all(|finding| finding.severity != Severity::Error), "{name}");
        assert!(trace.waits().unwrap().waiting_ns > 0, "{name}");
        assert!(!trace.iterations().unwrap().iterations.is_empty(), "{name}");
        trace.messages().unwrap();
        trace.replay(&Network::ideal()).unwrap();
        for &format in Format::ALL {
            let path = folder.path().join(format.name()).join("x").with_extension(format.extension());
            match trace.save(&path) {
                Err(error) => assert!(error.message().contains("cargo feature"), "{name} to {format}: {error}"),
                Ok(_) if Format::INPUTS.contains(&format) => {
                    assert_eq!(calls(&Trace::open(&path).unwrap()), calls(&trace), "{name} to {format}");
                }
                Ok(_) => assert!(path.exists()),
            }
        }
    }
}

fn calls(trace: &Trace) -> BTreeMap<String, u64> {
    trace.profile().unwrap().regions.into_iter().map(|region| (region.name, region.calls)).collect()
}

#[test]
fn the_rank_that_loads_longer_holds_up_the_all_reduce() {
    let waits = Trace::open(testdata("chrome/made-gpu")).unwrap().waits().unwrap();
    assert_eq!((waits.waiting_ns, waits.ranks[1].caused_ns), (900_000, 900_000));
    assert_eq!((waits.causes[0].region.as_str(), waits.causes[0].ranks[0].rank), ("load", 1));
}

#[test]
fn collectives_align_the_clocks_of_hosts() {
    let folder = tempfile::tempdir().unwrap();
    copy_files(&testdata("chrome/made-gpu"), folder.path());
    let late = folder.path().join("rank1.json");
    let text = fs::read_to_string(&late).unwrap();
    fs::write(&late, text.replacen('{', r#"{"baseTimeNanoseconds":5000000,"#, 1)).unwrap();
    let trace = Trace::open(folder.path()).unwrap();
    assert!(trace.check().unwrap().iter().any(|finding| finding.code == "receive-before-send"));
    let waits = trace.sync_clocks().waits().unwrap();
    assert_eq!((waits.waiting_ns, waits.ranks[1].caused_ns), (900_000, 900_000));
}
