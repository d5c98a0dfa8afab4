//! Signals, and outputs that are not plain new files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, SystemTime};

use tracekit_testkit::testdata;

/// The command, after the shell has run `setup`.
fn tracekit(folder: &Path, setup: &str, subcommand: &str, trace: &str, flags: &str) -> Command {
    let mut command = Command::new("sh");
    command.current_dir(folder).args(["-c", &format!("{setup}\nexec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_tracekit")]);
    command.arg(subcommand).arg(testdata(trace)).args(flags.split_whitespace());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn convert(folder: &Path, flags: &str) -> Output {
    tracekit(folder, "", "convert", "otf2/made-ring", flags).output().unwrap()
}

#[track_caller]
fn assert_fails(output: &Output, status: i32, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && message.contains(cause), "{output:?}");
}

fn send(signal: &str, child: &Child) {
    let kill = format!("kill -s {signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

fn names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_signal_stops_the_work_unless_it_was_ignored() {
    for (setup, signal, status) in [("trap '' HUP", "HUP", 0), ("trap '' USR1", "USR1", 0), ("", "USR1", 130)] {
        // It prints more than a pipe holds, so it cannot end before the signal.
        let mut child = tracekit(Path::new("."), setup, "dump", "small/grid-16x16", "--json").spawn().unwrap();
        let mut printed = child.stdout.take().unwrap();
        printed.read_exact(&mut [0]).unwrap();
        send(signal, &child);
        if status == 0 {
            assert!(io::copy(&mut printed, &mut io::sink()).unwrap() > 200_000);
        }
        assert_eq!(child.wait().unwrap().code(), Some(status), "{signal} after {setup:?}");
    }
}

#[test]
fn signals_of_batch_systems_leave_whole_output_or_none() {
    for signal in ["TERM", "XCPU", "USR1", "USR2", "ALRM"] {
        let folder = tempfile::tempdir().unwrap();
        // As another conversion would hold it. This one cannot end meanwhile.
        let lock_path = folder.path().join(".tracekit-partial-lock");
        let lock = File::create(&lock_path).unwrap();
        lock.lock().unwrap();
        let mut child = tracekit(folder.path(), "", "convert", "small/grid-16x16", "-o x.tau").spawn().unwrap();
        while names(folder.path()).len() == 1 {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(1));
        }
        // SIGXCPU comes every second.
        (0..2).for_each(|_| send(signal, &child));
        fs::remove_file(lock_path).unwrap();
        drop(lock);
        let (status, left) = (child.wait().unwrap().code(), names(folder.path()));
        let is_clean = status == Some(130) && left.is_empty() || status == Some(0) && left == ["x.tau"];
        assert!(is_clean, "{signal}: {status:?}, {left:?}");
    }
}

#[test]
fn the_limit_on_file_sizes_is_an_error_that_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let output = tracekit(folder.path(), "ulimit -f 1", "convert", "otf2/made-ring", "-o x.prv").output().unwrap();
    assert_fails(&output, 1, "too large");
    assert!(names(folder.path()).is_empty());
}

#[test]
fn output_goes_through_a_link() {
    for (flags, written) in
        [("--to tau", "events.0.edf"), ("--to paraver", "traces.prv"), ("--to otf2", "traces/0.evt")]
    {
        for target_exists in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            fs::create_dir_all(folder.path().join(if target_exists { "scratch/x" } else { "scratch" })).unwrap();
            symlink("scratch/x", folder.path().join("near")).unwrap();
            let output = convert(folder.path(), &format!("{flags} -o near/"));
            assert!(output.status.success(), "{output:?}");
            assert!(folder.path().join("near").is_symlink() && folder.path().join("scratch/x").join(written).is_file());
        }
    }
}

#[test]
fn a_pipe_is_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let pipes = ["pipe", "x.prv", "y.pcf"];
    assert!(Command::new("mkfifo").current_dir(&folder).args(pipes).status().unwrap().success());
    for flags in ["--to paraver -o pipe", "--to tau -o pipe", "-o x.prv", "-o y.prv"] {
        assert_fails(&convert(folder.path(), &format!("{flags} --force")), 1, "is a pipe");
    }
    assert_eq!(names(folder.path()), pipes);
    assert!(pipes.iter().all(|pipe| folder.path().join(pipe).metadata().unwrap().file_type().is_fifo()));
}

/// By the parent's time of change, since permissions would not bind a test that runs as root.
#[test]
fn output_into_a_folder_leaves_its_parent_alone() {
    for flags in ["--to tau -o mine/", "--to tau -o mine", "--to paraver -o mine/", "--to stf -o mine"] {
        let parent = tempfile::tempdir().unwrap();
        fs::create_dir(parent.path().join("mine")).unwrap();
        File::open(&parent).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert!(convert(parent.path(), &format!("{flags} --memory 0")).status.success());
        assert_eq!(parent.path().metadata().unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH, "{flags}");
    }
}

#[test]
fn the_current_folder_can_be_the_output() {
    let folder = tempfile::tempdir().unwrap();
    assert!(convert(folder.path(), "--to tau --merged -o .").status.success());
    assert_eq!(names(folder.path()), ["tau.edf", "tau.trc"]);
}

#[test]
fn standard_output_is_refused_as_the_output() {
    let folder = tempfile::tempdir().unwrap();
    for (subcommand, flags) in [("convert", "--to paraver -o -"), ("convert", "--to tau -o -"), ("report", "-o -")] {
        let output = tracekit(folder.path(), "", subcommand, "otf2/made-ring", flags).output().unwrap();
        assert_fails(&output, 2, "standard output");
    }
    assert!(names(folder.path()).is_empty());
}

#[test]
fn the_absent_member_of_a_collective_is_named() {
    for (subcommand, flags) in [("check", ""), ("waits", ""), ("replay", "--ideal-network")] {
        let output = tracekit(Path::new("."), "", subcommand, "small/absent-member", flags).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(printed.contains("rank 3 is absent"), "{subcommand}: {printed}");
    }
}
