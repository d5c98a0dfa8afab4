use std::fs;
use std::path::Path;

use assert_cmd::Command;
use assert_cmd::cargo::cargo_bin_cmd;
use tracekit_testkit::testdata;

fn report_in(folder: &Path, trace: &Path) -> Command {
    let mut command = cargo_bin_cmd!("tracekit");
    command.current_dir(folder).arg("report").arg(trace);
    command
}

#[test]
fn the_page_goes_to_the_current_folder_and_is_replaced_only_by_force() -> std::io::Result<()> {
    let (folder, ring) = (tempfile::tempdir()?, testdata("otf2/made-ring"));
    let page = folder.path().join("traces.html");
    fs::write(&page, "mine")?;
    report_in(folder.path(), &ring).assert().code(1);
    assert_eq!(fs::read_to_string(&page)?, "mine");

    report_in(folder.path(), &ring).arg("--force").assert().success().stdout("wrote traces.html\n");
    let text = fs::read_to_string(&page)?;
    assert!(text.contains(r#""title":"made-ring/traces.otf2""#) && text.contains("Others wait for rank 3"));
    assert_eq!(folder.path().read_dir()?.count(), 1);
    Ok(())
}

#[test]
fn the_trace_itself_is_never_replaced() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let (trace, text) = (folder.path().join("x.prv"), "#Paraver (01/01/2026 at 00:00):9_ns:1(1):1:1(1:1)\n");
    fs::write(&trace, text)?;
    report_in(folder.path(), &trace).args(["-o", "x.prv", "--force"]).assert().code(1);
    assert_eq!(fs::read_to_string(trace)?, text);
    Ok(())
}

#[test]
fn several_traces_give_a_study_that_replaces_none_of_them() -> std::io::Result<()> {
    let (folder, ring) = (tempfile::tempdir()?, testdata("otf2/made-ring"));
    let (trace, text) = (folder.path().join("x.prv"), "#Paraver (01/01/2026 at 00:00):9_ns:1(1):1:1(1:1)\n");
    fs::write(&trace, text)?;
    report_in(folder.path(), &ring).arg(&trace).assert().success().stdout("wrote scaling.html\n");
    assert!(fs::read_to_string(folder.path().join("scaling.html"))?.contains(r#""title":"Scaling study""#));

    report_in(folder.path(), &ring).arg(&trace).args(["-o", "x.prv", "--force"]).assert().code(1);
    assert_eq!(fs::read_to_string(trace)?, text);
    Ok(())
}

#[test]
fn every_format_gives_the_same_page_for_any_threads_and_memory() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    for trace in ["otf2/eztrace-zoo", "paraver/extrae-hybrid", "tau/tau-threads"] {
        let page_with = |flags: &[&str]| {
            report_in(folder.path(), &testdata(trace)).args(["-o", "x.html", "--force"]).args(flags).assert().success();
            fs::read(folder.path().join("x.html"))
        };
        assert!(page_with(&["--threads", "1"])? == page_with(&["--threads", "7", "--memory", "1MiB"])?, "{trace}");
    }
    Ok(())
}
